"""A workbook as the zip of XML parts that it is, for changing a few and keeping the rest."""

import io
import posixpath
import zipfile
from copy import copy
from typing import Any
from urllib.parse import unquote

from lxml import etree

MAX_UNPACKED_BYTES = 2_000_000_000
STRICT = b"http://purl.oclc.org/ooxml/"
TRANSITIONAL = {
    STRICT + kind + b"/" + name: b"http://schemas.openxmlformats.org/" + kind + b"/2006/" + name
    for kind, name in ((b"spreadsheetml", b"main"), (b"officeDocument", b"relationships"))
}
Element = Any  # lxml's


class Package:
    """A part is written anew only if `edit` was asked for it. The others keep every byte."""

    def __init__(self, data: bytes) -> None:
        self._data, self._zip = data, zipfile.ZipFile(io.BytesIO(data))
        if sum(entry.file_size for entry in self._zip.infolist()) > MAX_UNPACKED_BYTES:
            raise ValueError(f"it unpacks to more than {MAX_UNPACKED_BYTES // 10**9} GB")
        self._roots: dict[str, Element] = {}
        self._edited: set[str] = set()
        self.names = self._zip.namelist()

    def root(self, part: str) -> Element:
        if part not in self._roots:
            parser = etree.XMLParser(resolve_entities=False)
            try:
                self._roots[part] = etree.fromstring(self._zip.read(part), parser)
            except (KeyError, etree.XMLSyntaxError) as error:
                raise ValueError(f"its part {part} is missing or damaged") from error
        return self._roots[part]

    def edit(self, part: str) -> Element:
        self._edited.add(part)
        return self.root(part)

    def related(self, part: str, kind: str) -> dict[str, str]:
        """The parts of one kind that `part` refers to, by the id of the reference."""
        folder, name = posixpath.split(part)
        if (listing := posixpath.join(folder, "_rels", f"{name}.rels")) not in self.names:
            return {}
        links = self.root(listing).iterchildren("{*}Relationship")
        return {
            link.get("Id"): posixpath.normpath(
                posixpath.join("/", folder, unquote(link.get("Target")))
            ).lstrip("/")
            for link in links
            if link.get("Type").endswith(f"/{kind}")
        }

    @property
    def workbook(self) -> str:
        (part,) = self.related("", "officeDocument").values()
        return part

    def worksheet(self, title: str) -> tuple[str, int]:
        """Its part, and its position among all the sheets."""
        sheets = self.root(self.workbook).findall("{*}sheets/{*}sheet")
        position = [sheet.get("name") for sheet in sheets].index(title)
        (link,) = (value for key, value in sheets[position].items() if key.endswith("}id"))
        return self.related(self.workbook, "worksheet")[link], position

    def to_bytes(self) -> bytes:
        def serialised(part: str) -> bytes:
            tree = self._roots[part].getroottree()
            return etree.tostring(tree, encoding="UTF-8", xml_declaration=True, standalone=True)

        return self._with({part: serialised(part) for part in self._edited})

    def transitional(self) -> bytes:
        """With Strict Open XML's namespaces changed to those that openpyxl knows."""
        if STRICT not in self._zip.read("_rels/.rels"):
            return self._data
        parts = {n: self._zip.read(n) for n in self.names if n.endswith((".xml", ".rels"))}
        for strict, usual in TRANSITIONAL.items():
            parts = {name: xml.replace(strict, usual) for name, xml in parts.items()}
        return self._with(parts)

    def _with(self, parts: dict[str, bytes]) -> bytes:
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            archive.comment = self._zip.comment
            for entry in self._zip.infolist():
                archive.writestr(copy(entry), parts.get(entry.filename) or self._zip.read(entry))
        return buffer.getvalue()
