"""Finds the header in a spreadsheet, and the rows under it that may hold experiments."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from thalweg.cli.config import Config
from thalweg.cli.tables.delimited import DELIMITERS
from thalweg.cli.tables.formats import candidate_tables, named_worksheets
from thalweg.cli.tables.headings import MAX_TITLE_ROWS, columns_in
from thalweg.cli.tables.numerals import readings
from thalweg.cli.tables.options import matching_options
from thalweg.cli.tables.table import UNCOMPUTED, Table
from thalweg.cli.text import listed, nearest, plain

PENDING, FAILED = ("", "pending"), ("failed", "fail", "failure", "nan")


class Header(NamedTuple):
    """`columns` has the index among `cells` of each name that is read."""

    row: int
    cells: list[Any]
    columns: dict[str, int]


class Record(NamedTuple):
    """One row: the `cells` that are read, by name, and the `whole` of it."""

    row: int
    cells: dict[str, Any]
    whole: list[Any]
    header: Header


@dataclass
class TableLayout:
    """`header` is the last one in the table, and is None if the table is blank."""

    table: Table
    all_tables: list[Table]
    header: Header | None = None
    records: list[Record] = field(default_factory=list)
    skipped: list[int] = field(default_factory=list)


def find_records(path: Path, data: bytes, config: Config) -> TableLayout:
    """A header may come again, with its columns in any order."""
    names = config.columns
    if len(set(names)) < len(names):
        raise ValueError("the results, their errors and the parameters need different names")
    table, start = _locate(tables := candidate_tables(path, data), names, config.worksheet)
    if start is None:
        return TableLayout(table, tables)
    layout = TableLayout(table, tables, skipped=_unread(table, start, names))
    for number, row in enumerate(table.rows[start:], start + 1):
        header = layout.header
        columns = {} if header is None else header.columns
        cells = {name: table.cell(number, i + 1) for name, i in columns.items()}
        if header is not None and _has_values(record := Record(number, cells, row, header), config):
            if table.worksheet is None and any(row[len(header.cells) :]):
                raise ValueError(
                    f"{table}, row {number} has more cells than the header: does a number or a"
                    f" note hold a {table.delimiter!r} outside quotes?"
                )
            layout.records.append(record)
        elif len(found := columns_in(row, names)) == len(names):
            if twice := [name for name, places in found.items() if len(places) > 1]:
                raise ValueError(f"{table}, row {number} has two columns for {twice[0]!r}")
            layout.header = Header(number, row, {name: i for name, (i,) in found.items()})
        elif _has_other_separator(row, len(names)):
            raise ValueError(f"{table}, row {number} has several values in one cell")
        elif any(cell != "" for cell in cells.values()):
            layout.skipped.append(number)
    return layout


def _locate(
    tables: list[Table], names: list[str], worksheet: str | None
) -> tuple[Table, int | None]:
    """The table that has these columns, and the index of its header; None if it is blank."""
    path, tables = tables[0].path, named_worksheets(tables, worksheet)
    headers = [header for table in tables for header in _headers(table, names)]
    if not headers:
        tables[0].check()
        return tables[0], None
    count, table, start = max(headers, key=lambda header: header[0])
    table.check()
    if count < len(names):
        row = table.rows[start]
        missing = [name for name in names if name not in columns_in(row, names)]
        raise ValueError(
            f"{table} has no column {listed(missing)}. Row {start + 1} comes nearest to a header,"
            f" with {listed(cell for cell in row if cell != '')}"
        )
    if len(rivals := {t.worksheet: None for found, t, _ in headers if found == count}) > 1:
        raise ValueError(f"{path} has experiments in {listed(rivals)}: choose with --worksheet")
    for found, other, at in headers:
        if found == count and other.delimiter != table.delimiter and at != start:
            raise ValueError(
                f"{path} has a header with {table.delimiter!r} in row {start + 1}, and one with"
                f" {other.delimiter!r} in row {at + 1}: use one separator, or --append to add rows"
            )
    return table, start


def _unread(table: Table, start: int, names: list[str]) -> list[int]:
    """The rows above the header that have enough cells, and a number, to be experiments."""
    unread = []
    for number, row in enumerate(table.rows[:start], 1):
        missing = [name for name in names if name not in columns_in(row, names)]
        if len(missing) == 1 and (close := nearest(missing[0], map(str, row), 0.8)):
            raise ValueError(f"{table}, row {number}: is {close!r} meant to be {missing[0]!r}?")
        if sum(cell != "" for cell in row) >= len(names) and any(map(readings, row)):
            unread.append(number)
    return unread


def _headers(table: Table, names: list[str]) -> Iterator[tuple[int, Table, int]]:
    """How many of the names each row has, down to the first that has them all."""
    for i, row in enumerate(table.rows[:MAX_TITLE_ROWS]):
        if any(cell != "" for cell in row):
            yield (count := len(columns_in(row, names))), table, i
            if count == len(names):
                return


def _has_other_separator(row: list[Any], count: int) -> bool:
    """Whether a row was pasted in whole from another file, and so fills one cell."""
    filled = [str(cell) for cell in row if cell != ""]
    if len(filled) != 1 or filled[0].startswith("#"):
        return False
    splits = (filled[0].split(delimiter) for delimiter in DELIMITERS)
    return any(
        len(parts) >= count and any(map(readings, parts)) and " " not in parts[0]
        for parts in splits
    )


def _has_values(record: Record, config: Config) -> bool:
    """Comments have none, nor have units and remarks, in which nothing reads as a value."""
    cells = record.cells
    first = next((cell for cell in record.whole if cell != ""), "")
    if isinstance(first, str) and re.match(r"#(\s|$)", first):
        return False
    options = [(cells[name], p.options) for name, p in config.parameters.items() if p.options]
    return (
        any(readings(cell) or re.match(r"[-+<>~]?\d", str(cell)) for cell in cells.values())
        or any(cell != "" and matching_options(cell, choices) for cell, choices in options)
        or any(cells[name] is UNCOMPUTED for name in config.parameters)
        or any(plain(cells[name]) in (*PENDING[1:], *FAILED) for name in config.results)
    )


def _follows_from_settings(record: Record, name: str, table: Table, config: Config) -> bool:
    """Whether a cell is a formula that reads settings and nothing else of its row, like a price."""
    columns = {name: i + 1 for name, i in record.header.columns.items()}
    if (formula := table.formulas.get((record.row, columns[name]))) is None:
        return False
    from thalweg.cli.tables.formulas import references

    read: set[int] = set()
    for area in references(formula, table.worksheet, table.worksheet):
        if isinstance(area, str):  # a table's column is named in brackets
            headings = enumerate(record.header.cells, 1)
            read |= {i for i, heading in headings if plain(f"[{heading}]") in plain(area)}
        elif record.row in area.rows:
            read |= set(area.columns)
    return bool(read) and read <= {columns[name] for name in config.parameters}


def derived_results(record: Record, table: Table, config: Config) -> list[str]:
    """Those that the workbook knows before the experiment is made, unless that is all of them."""
    names = [name for name in config.results if _follows_from_settings(record, name, table, config)]
    return names if len(names) < len(config.results) else []
