"""Reading the cells of an xlsx workbook, and making a new one."""

import io
import re
import warnings
import zipfile
import zlib
from functools import cache
from pathlib import Path
from typing import Any

import openpyxl
from lxml import etree
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

from thalweg.cli.tables.package import Package
from thalweg.cli.tables.table import UNCOMPUTED, Table

# What zipfile, the XML parsers and openpyxl's checks of each field raise for a broken file.
DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError),
    *(SyntaxError, LookupError, TypeError, ValueError),
)


def worksheets(path: Path, data: bytes) -> list[Table]:
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions
            tables = _read(path, Package(data).transitional())
    except DAMAGE as error:
        raise ValueError(
            f"{path} is not an xlsx workbook, or is damaged or encrypted ({error})"
        ) from error
    if not tables:
        raise ValueError(f"{path} has no worksheet")
    return tables


def _read(path: Path, data: bytes) -> list[Table]:
    values, formulas = (
        openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=saved, keep_links=False)
        for saved in (True, False)
    )
    tables = []
    for shown, typed in zip(values.worksheets, formulas.worksheets, strict=True):
        for sheet in (shown, typed):
            sheet.reset_dimensions()  # some programs state them wrongly
        tables.append(table := Table(path, [], shown.title))
        for shown_row, typed_row in zip(shown.iter_rows(), typed.iter_rows(), strict=True):
            table.rows.append(list(map(_content, shown_row, typed_row)))
            numbers = (cell for cell in shown_row if isinstance(cell.value, int | float))
            table.percents.update(
                (c.row, c.column) for c in numbers if _is_percentage(c.number_format)
            )
            for cell in typed_row:
                if cell.data_type == "f":  # an array formula is an object, with its text
                    text = (
                        cell.value if isinstance(cell.value, str) else vars(cell.value).get("text")
                    )
                    table.formulas[cell.row, cell.column] = text or "="
    return tables


@cache
def _is_percentage(number_format: str | None) -> bool:
    """A % in quotes or after a backslash is only text."""
    return "%" in re.sub(r'"[^"]*"|\\.', "", number_format or "")


def _content(shown: Any, typed: Any) -> Any:
    if shown.value is None:
        return UNCOMPUTED if (shown.data_type, typed.data_type) == ("n", "f") else ""
    return shown.value if isinstance(shown.value, int | float) else str(shown.value).strip()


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
        sheet, _ = package.worksheet(
            package.root(package.workbook).find("{*}sheets")[0].get("name")
        )
        styles = package.related(package.workbook, "styles").values()
        looks = [etree.tostring(package.root(part), method="c14n") for part in styles]
        return sorted(package.names), [element.tag for element in package.root(sheet)], looks

    return outline(Package(data)) == outline(Package(like))
