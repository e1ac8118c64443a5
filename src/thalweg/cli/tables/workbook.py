"""Reading the cells of an xlsx workbook, and making a new one.

The cells come from one pass over the XML. openpyxl needs two, for values and formulas, and takes
far longer.
"""

import io
import re
import zipfile
import zlib
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import openpyxl
from lxml import etree
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.formula.tokenizer import TokenizerError
from openpyxl.formula.translate import Translator, TranslatorError
from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format, is_timedelta_format
from openpyxl.utils.cell import column_index_from_string
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel

from thalweg.cli.tables.formulas import MAX_ROW, address
from thalweg.cli.tables.package import Element, Package
from thalweg.cli.tables.table import UNCOMPUTED, Table
from thalweg.cli.tables.worksheet import is_set

# What zipfile, the XML parser and the reading of each field raise for a broken file.
DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError),
    *(SyntaxError, LookupError, TypeError, ValueError),
)


@lru_cache(2)  # one workbook may hold the results, the candidates and the descriptors
def worksheets(path: Path, data: bytes) -> list[Table]:
    try:
        package = Package(data)
        book = _Book(package)
        tables = [book.read(Table(path, [], title), part) for title, part in package.worksheets()]
    except DAMAGE as error:
        raise ValueError(
            f"{path} is not an xlsx workbook, or is damaged or encrypted ({error})"
        ) from error
    if not tables:
        raise ValueError(f"{path} has no worksheet")
    return tables


class _Book:
    """What the worksheets share: their texts, and the number format of each style."""

    def __init__(self, package: Package) -> None:
        self.package, main = package, package.workbook
        parts = package.related(main, "sharedStrings").values()
        self.texts = [_text(item) for part in parts for item in package.stream(part, "si")]
        formats: dict[str | None, str] = {}
        for styles in map(package.root, package.related(main, "styles").values()):
            own = styles.iterfind("{*}numFmts/{*}numFmt")
            codes = BUILTIN_FORMATS | {int(f.get("numFmtId")): f.get("formatCode") for f in own}
            for i, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf")):
                formats[str(i)] = codes.get(int(style.get("numFmtId", 0))) or ""
        self.dates = {style: code for style, code in formats.items() if is_date_format(code)}
        self.percents = {style for style, code in formats.items() if _is_percentage(code)}
        mac = is_set(package.root(main).find("{*}workbookPr"), "date1904")
        self.epoch = MAC_EPOCH if mac else WINDOWS_EPOCH

    def read(self, table: Table, part: str) -> Table:
        number, shared = 0, dict[str, Translator]()
        for row in self.package.stream(part, "row"):
            if not 0 < (number := int(row.get("r", number + 1))) <= MAX_ROW:
                raise ValueError(f"it has a row {number}")
            if cells := self._cells(row, number, table, shared):
                table.rows.extend([] for _ in range(number - len(table.rows)))
                table.rows[number - 1] = cells
        return table

    def _cells(
        self, row: Element, number: int, table: Table, shared: dict[str, Translator]
    ) -> list[Any]:
        cells: list[Any] = []
        column = 0
        for cell in row.iterchildren("{*}c"):
            place, kind = cell.get("r"), cell.get("t", "n")
            column = _column(place.rstrip("0123456789")) if place else column + 1
            value: Any = ""
            for child in cell:
                if (tag := _name(child.tag)) == "v" and (text := child.text):
                    value = self._value(kind, text)
                elif tag == "is":
                    value = _text(child)
                elif tag == "f":  # which comes before the value
                    table.formulas[number, column] = _formula(child, number, column, shared)
                    value = UNCOMPUTED if kind == "n" else ""
            if value == "":
                continue
            if kind == "n" and value is not UNCOMPUTED:
                if (style := cell.get("s", "0")) in self.percents:
                    table.percents.add((number, column))
                elif style in self.dates:
                    value = self._date(value, self.dates[style])
            if column > len(cells):
                cells += [""] * (column - len(cells))
            cells[column - 1] = value
        return cells

    def _value(self, kind: str, text: str) -> Any:
        if kind == "n":
            return int(text) if text.lstrip("-").isdigit() else float(text)
        if kind == "s":
            return self.texts[int(text)]
        return text in ("1", "true") if kind == "b" else text.strip()

    def _date(self, value: float, code: str) -> str:
        with suppress(OverflowError, ValueError):
            date = from_excel(value, self.epoch, timedelta=is_timedelta_format(code))
            return str(date).removesuffix(" 00:00:00")
        return "#VALUE!"


_column = cache(column_index_from_string)


@cache
def _name(tag: Any) -> str:
    return str(tag).rpartition("}")[2]


def _text(item: Element) -> str:
    """Of all its runs, without their pronunciation."""
    if len(item) == 1 and _name((only := item[0]).tag) == "t":
        return (only.text or "").strip()
    runs = (*item.iterfind("{*}t"), *item.iterfind("{*}r/{*}t"))
    return "".join(run.text or "" for run in runs).strip()


def _formula(element: Element, row: int, column: int, shared: dict[str, Translator]) -> str:
    """One that was filled down is written only in its first cell."""
    text = f"={element.text or ''}"
    if element.get("t") == "shared":
        with suppress(TokenizerError, TranslatorError, LookupError):
            if not element.text:
                return shared[element.get("si")].translate_formula(address(row, column))
            shared[element.get("si")] = Translator(text, address(row, column))
    return text


def _is_percentage(number_format: str) -> bool:
    """A % in quotes or after a backslash is only text."""
    return "%" in re.sub(r'"[^"]*"|\\.', "", number_format)


def new_file(rows: list[list[Any]]) -> bytes:
    book = openpyxl.Workbook()
    for number, row in enumerate(rows, 1):
        for column, value in enumerate(row, 1):
            if isinstance(value, str):
                text = ILLEGAL_CHARACTERS_RE.sub("", value)  # XML cannot hold them
                book.active.cell(number, column, text).data_type = "s"
            elif value is not None:
                book.active.cell(number, column, value)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def has_only_cells(data: bytes, like: bytes) -> bool:
    """Whether it has no more than the `new_file` given: no chart, comment, colour or filter."""

    def outline(package: Package) -> tuple[Any, ...]:
        _, sheet = package.worksheets()[0]
        styles = package.related(package.workbook, "styles").values()
        looks = [etree.tostring(package.root(part), method="c14n") for part in styles]
        return sorted(package.names), [element.tag for element in package.root(sheet)], looks

    return outline(Package(data)) == outline(Package(like))
