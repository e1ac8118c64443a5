"""CSV and its relatives."""

import csv
import io
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from thalweg.cli.files import decode
from thalweg.cli.tables.numerals import readings
from thalweg.cli.tables.table import Table
from thalweg.cli.text import spelled

DELIMITERS = ",;\t|"


def splits(path: Path, data: bytes, by_line: bool) -> list[Table]:
    """A table for each delimiter that the text has. Under `by_line`, a quote ends with its line."""
    text = decode(data)[0]
    if "\0" in text:
        raise ValueError(f"{path} is not a text file; use .csv or .xlsx")
    return [_split(path, text, d, by_line) for d in DELIMITERS if d == "," or d in text]


def _split(path: Path, text: str, delimiter: str, by_line: bool) -> Table:
    table = Table(path, [], delimiter=delimiter)
    lines = io.StringIO(text, newline=None)
    try:
        for piece in ([line] for line in lines) if by_line else [lines]:
            # Else strictly, since a stray quote would swallow the rows after it.
            rows = csv.reader(piece, delimiter=delimiter, skipinitialspace=True, strict=not by_line)
            table.rows.extend([sys.intern(cell.strip()) for cell in row] for row in rows)
    except csv.Error as error:
        table.fault = f"row {len(table.rows) + 1}: its quotes do not pair up ({error})"
    return table


def csv_text(
    rows: Iterable[Iterable[Any]], delimiter: str = ",", decimal: str = ".", newline: str = "\n"
) -> str:
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator=newline)
    writer.writerows((csv_cell(value, decimal) for value in row) for row in rows)
    return text.getvalue()


def csv_cell(value: Any, decimal: str = ".") -> str:
    """Text that a spreadsheet would take for a formula gets an apostrophe."""
    if isinstance(value, float):
        return str(value).removesuffix(".0").replace(".", decimal)
    formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return "'" * (formula and not readings(value)) + spelled(value)


def new_file(rows: list[list[Any]], delimiter: str) -> bytes:
    text = csv_text(rows, delimiter)
    # Excel takes a file without the mark for its local encoding.
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")


def with_rows(data: bytes, rows: list[list[Any]], delimiter: str, decimal: str) -> bytes:
    """`data` and then the rows, in its encoding and with its line ends."""
    text, encoding = decode(data)
    newline = next((end for end in ("\r\n", "\n", "\r") if end in text), "\n")
    added = newline * (text[-1:] not in "\r\n") + csv_text(rows, delimiter, decimal, newline)
    return data + _encoded(added, encoding)


def with_cells(
    data: bytes, edits: dict[int, dict[int, Any]], delimiter: str, decimal: str
) -> bytes:
    """`data` with these values, by the numbers of their rows and columns. Other rows stay as is."""
    text, encoding = decode(data)
    if not data.endswith(encoded := _encoded(text, encoding)):
        raise ValueError(f"it could not be written back as {encoding}")
    lines, start = io.StringIO(text, newline="").readlines(), 0
    rows, written = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), io.StringIO()
    for number, cells in enumerate(rows, 1):
        own, start = "".join(lines[start : rows.line_num]), rows.line_num
        if not edits.get(number):
            written.write(own)
            continue
        cells += [""] * (max(edits[number]) - len(cells))
        for column, value in edits[number].items():
            cells[column - 1] = csv_cell(value, decimal)
        csv.writer(line := io.StringIO(), delimiter=delimiter).writerow(cells)
        written.write(line.getvalue().removesuffix("\r\n") + own[len(own.rstrip("\r\n")) :])
    return data[: len(data) - len(encoded)] + _encoded(written.getvalue(), encoding)


def _encoded(text: str, encoding: str) -> bytes:
    try:
        return text.encode(encoding)
    except UnicodeEncodeError as error:
        raise ValueError(f"its encoding, {encoding}, has no {text[error.start]!r}") from None
