"""The cells of CSV and xlsx files: reading them, and writing them so that text stays text."""

import csv
import io
import os
import shutil
import tempfile
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from thalweg.cli.tables.numerals import readings
from thalweg.cli.text import decode, spelled

DELIMITERS = ",;\t|"
WORKBOOKS, OTHER_WORKBOOKS = (".xlsx", ".xlsm"), (".xls", ".xlsb", ".ods", ".numbers")
UNCOMPUTED = "a formula with no saved value; open the workbook and save it"
# Parts of a workbook that openpyxl would not write back whole.
FRAGILE = ("xl/drawings/drawing", "xl/pivot", "xl/vba", "xl/threaded", "xl/embed", "xl/rich")


@dataclass
class Table:
    """A worksheet, or a text file as one delimiter splits it. An empty cell is ""."""

    path: Path
    rows: list[list[Any]]
    worksheet: str | None = None
    delimiter: str = ","
    fault: str | None = None

    @property
    def points_usual(self) -> bool:
        return self.delimiter == ","

    def __str__(self) -> str:
        return f"{self.path}" + (f", sheet {self.worksheet!r}" if self.worksheet else "")

    def check(self) -> None:
        if self.fault:
            raise ValueError(f"{self}, {self.fault}")


def is_workbook(path: Path) -> bool:
    if path.suffix.lower() in OTHER_WORKBOOKS:
        raise ValueError(f"{path}: {path.suffix} files are not supported; use .xlsx or .csv")
    return path.suffix.lower() in WORKBOOKS


def candidate_tables(path: Path) -> list[Table]:
    """Every way to read the file. The caller knows which columns to look for."""
    if is_workbook(path):
        return _worksheets(path)
    text = decode(path)[0]
    if "\0" in text:
        raise ValueError(f"{path} is not a text file; use .csv or .xlsx")
    return [_split(path, text, d) for d in DELIMITERS if d == "," or d in text]


def _split(path: Path, text: str, delimiter: str) -> Table:
    table = Table(path, [], delimiter=delimiter)
    lines = io.StringIO(text, newline=None)
    try:
        # Strictly, since a stray quote would else swallow the rows after it.
        for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True):
            table.rows.append([cell.strip() for cell in row])
    except csv.Error as error:
        table.fault = f"row {len(table.rows) + 1}: its quotes do not pair up ({error})"
    return table


def _open_workbook(path: Path, **how: bool) -> Any:
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions
            return openpyxl.load_workbook(path, **how)
    except (zipfile.BadZipFile, KeyError, SyntaxError):
        raise ValueError(f"{path} is not an xlsx workbook, or is damaged or encrypted") from None


def _worksheets(path: Path) -> list[Table]:
    tables = []
    with (
        closing(_open_workbook(path, read_only=True, data_only=True)) as values,
        closing(_open_workbook(path, read_only=True)) as formulas,
        warnings.catch_warnings(action="ignore"),
    ):
        for shown, typed in zip(values.worksheets, formulas.worksheets, strict=True):
            for sheet in (shown, typed):
                sheet.reset_dimensions()  # some programs state them wrongly
            pairs = zip(shown.iter_rows(), typed.iter_rows(), strict=True)
            tables.append(Table(path, [list(map(_content, *pair)) for pair in pairs], shown.title))
    return tables


def _content(shown: Any, typed: Any) -> Any:
    if shown.value is None:
        return UNCOMPUTED if (shown.data_type, typed.data_type) == ("n", "f") else ""
    return shown.value if isinstance(shown.value, int | float) else str(shown.value).strip()


def csv_text(
    rows: Iterable[Iterable[Any]], delimiter: str = ",", decimal: str = ".", newline: str = "\n"
) -> str:
    def cell(value: Any) -> str:
        if isinstance(value, float):
            return str(value).removesuffix(".0").replace(".", decimal)
        formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        return "'" * (formula and not readings(value)) + spelled(value)

    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator=newline)
    writer.writerows(map(cell, row) for row in rows)
    return text.getvalue()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write, which takes the place of `path` only once it is whole."""
    path = path.resolve()
    if not path.parent.is_dir():
        raise ValueError(f"there is no folder {path.parent}")
    if path.exists():
        path.open("ab").close()  # a rename would ignore that it is read-only
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        yield (draft := Path(folder, path.name))
        if path.exists():
            shutil.copymode(path, draft)
        os.replace(draft, path)


def write_table(path: Path, rows: list[list[Any]]) -> None:
    with replacing(path) as draft:
        if is_workbook(path):
            import openpyxl

            book = openpyxl.Workbook()
            _fill(book.active, rows, 1)
            book.save(draft)
        else:
            text = csv_text(rows, "\t" if path.suffix.lower() == ".tsv" else ",")
            # Excel takes a file without the mark for its local encoding.
            draft.write_text(text, "utf-8" if text.isascii() else "utf-8-sig")


def append_rows(table: Table, rows: list[list[Any]], decimal: str) -> None:
    """Add rows after the last that has anything in it, in the file's own style."""
    with replacing(table.path) as draft:
        if table.worksheet is not None:
            book = _workbook_to_change(table.path)
            used = [n for n, row in enumerate(table.rows, 1) if any(cell != "" for cell in row)]
            _fill(book[table.worksheet], rows, max(used, default=0) + 1)
            book.save(draft)
            return
        text, encoding = decode(table.path)
        newline = next((end for end in ("\r\n", "\n", "\r") if end in text), "\n")
        added = newline * (text[-1:] not in "\r\n") + csv_text(
            rows, table.delimiter, decimal, newline
        )
        draft.write_bytes(table.path.read_bytes() + added.encode(encoding))


def _workbook_to_change(path: Path) -> Any:
    book = _open_workbook(path, rich_text=True)
    with zipfile.ZipFile(path) as archive:
        fragile = any(name.startswith(FRAGILE) for name in archive.namelist())
    cells = (cell for sheet in book.worksheets for row in sheet.iter_rows() for cell in row)
    if fragile or any(cell.data_type == "f" for cell in cells):
        raise ValueError(
            f"{path} has formulas, charts or macros that saving it here would spoil, so it is"
            " unchanged: paste the rows in"
        )
    return book


def _fill(sheet: Any, rows: list[list[Any]], first: int) -> None:
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    for number, row in enumerate(rows, first):
        for column, value in enumerate(row, 1):
            if isinstance(value, str):
                sheet.cell(number, column, ILLEGAL_CHARACTERS_RE.sub("", value)).data_type = "s"
            elif value is not None:
                sheet.cell(number, column, value)
