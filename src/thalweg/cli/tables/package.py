"""A workbook as the zip of XML parts that it is, for changing a few and keeping the rest."""

import io
import posixpath
import re
import zipfile
from collections.abc import Container, Iterator
from copy import copy
from itertools import chain, pairwise
from typing import Any
from urllib.parse import unquote

from lxml import etree

MAX_UNPACKED_BYTES = 2_000_000_000
ROW = re.compile(rb'<row r="(\d+)"(?:[^>]*/>|.*?</row>)', re.DOTALL)  # as spreadsheets write it
FOLD = b"<?folded rows?>"
Element = Any  # lxml's


class Package:
    """A part is written anew only if `edit` was asked for it. The others keep every byte."""

    def __init__(self, data: bytes) -> None:
        self._zip = zipfile.ZipFile(io.BytesIO(data))
        if sum(entry.file_size for entry in self._zip.infolist()) > MAX_UNPACKED_BYTES:
            raise ValueError(f"it unpacks to more than {MAX_UNPACKED_BYTES // 10**9} GB")
        self._roots: dict[str, Element] = {}
        self._edited: set[str] = set()
        self._folded: dict[str, tuple[bytes, list[bytes]]] = {}  # the rest of a part, and its rows
        self.names = self._zip.namelist()

    def root(self, part: str) -> Element:
        if part not in self._roots:
            parser = etree.XMLParser(resolve_entities=False)
            try:
                xml = self._folded[part][0] if part in self._folded else self._zip.read(part)
                self._roots[part] = etree.fromstring(xml, parser)
            except (KeyError, etree.XMLSyntaxError) as error:
                raise ValueError(f"its part {part} is missing or damaged") from error
        return self._roots[part]

    def fold(self, part: str, needed: Container[int]) -> None:
        """Leaves the other rows of a worksheet out of its tree, which takes 5 kB for each."""
        xml = self._zip.read(part)
        rows, runs = list(ROW.finditer(xml)), list[list[int]]()
        if len(rows) != xml.count(b"<row") - xml.count(b"<rowBreaks") or FOLD in xml:
            return
        if not (xml.isascii() or b"utf-8" in xml[:100].lower()):
            return
        for start, end in (row.span() for row in rows if int(row[1]) not in needed):
            if runs and runs[-1][1] == start:
                runs[-1][1] = end
            else:
                runs.append([start, end])
        edges = [0, *chain.from_iterable(runs), len(xml)]
        pieces = [xml[start:end] for start, end in pairwise(edges)]
        self._folded[part] = FOLD.join(pieces[::2]), pieces[1::2]

    def stream(self, part: str, tag: str) -> Iterator[Element]:
        """The elements with this tag, each of which is dropped when the next is read."""
        with self._zip.open(part) as file:
            for _, element in etree.iterparse(file, tag=f"{{*}}{tag}", resolve_entities=False):
                yield element
                element.clear()
                while element.getprevious() is not None:
                    del element.getparent()[0]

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

    def _sheets(self) -> list[Element]:
        return self.root(self.workbook).findall("{*}sheets/{*}sheet")

    def worksheets(self) -> list[tuple[str, str]]:
        """The title and the part of each. Other sheets hold only a chart."""
        parts = self.related(self.workbook, "worksheet")
        return [
            (sheet.get("name"), parts[link])
            for sheet in self._sheets()
            for key, link in sheet.items()
            if key.endswith("}id") and link in parts
        ]

    def worksheet(self, title: str) -> tuple[str, int]:
        """Its part, and its position among all the sheets."""
        position = [sheet.get("name") for sheet in self._sheets()].index(title)
        return dict(self.worksheets())[title], position

    def to_bytes(self) -> bytes:
        def serialised(part: str) -> bytes:
            tree = self._roots[part].getroottree()
            xml = etree.tostring(tree, encoding="UTF-8", xml_declaration=True, standalone=True)
            if part not in self._folded:
                return bytes(xml)
            pairs = zip(xml.split(FOLD), [*self._folded[part][1], b""], strict=True)
            return b"".join(chain.from_iterable(pairs))

        return self._with({part: serialised(part) for part in self._edited})

    def _with(self, parts: dict[str, bytes]) -> bytes:
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            archive.comment = self._zip.comment
            for entry in self._zip.infolist():
                archive.writestr(copy(entry), parts.get(entry.filename) or self._zip.read(entry))
        return buffer.getvalue()
