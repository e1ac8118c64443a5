"""Finds the header in a spreadsheet, and the rows under it that may hold experiments."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from thalweg.cli.config import Config
from thalweg.cli.meanings import FAILED, PENDING, meant
from thalweg.cli.tables.columns import Place
from thalweg.cli.tables.delimited import DELIMITERS
from thalweg.cli.tables.formats import candidate_tables, named_worksheets
from thalweg.cli.tables.headings import MAX_TITLE_ROWS, columns_in
from thalweg.cli.tables.numerals import readings
from thalweg.cli.tables.table import UNCOMPUTED, Table
from thalweg.cli.text import is_comment, listed, nearest, plain, spelled

PREDICTED, WHY = "predicted", "why"  # the columns that come with suggestions
PRIORITY = "priority"  # and that in which EDBO+ marks its own
OF_SUGGESTIONS = re.compile(rf"(.*_)?{PREDICTED}(_.*)?|{WHY}|{PRIORITY}", re.IGNORECASE)
BEGINS_A_NUMBER = re.compile(r"[-+<>≤≥~]?\d")


class Header(NamedTuple):
    """`columns` has the index among `cells` of each name that is read, and `others` of the rest."""

    row: int
    cells: list[Any]
    columns: dict[str, int]
    others: dict[str, int]
    why: int | None

    @classmethod
    def of(cls, row: int, cells: list[Any], columns: dict[str, int]) -> "Header":
        rest = {spelled(c): i for i, c in enumerate(cells) if c != "" and i not in columns.values()}
        others = {name: i for name, i in rest.items() if not OF_SUGGESTIONS.fullmatch(name)}
        why = next((i for name, i in rest.items() if plain(name) == WHY), None)
        return cls(row, cells, columns, others, why)


class Record(NamedTuple):
    """One row: the `cells` that are read, by name, and the `whole` of it."""

    row: int
    cells: dict[str, Any]
    whole: list[Any]
    header: Header

    def at(self, index: int | None) -> Any:
        cell = self.whole[index] if index is not None and index < len(self.whole) else ""
        return "" if cell is UNCOMPUTED else cell

    def others(self) -> dict[str, Any]:
        return {name: self.at(i) for name, i in self.header.others.items()}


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
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(
            f"the results, their errors and the parameters need different names, but {twice[0]!r}"
            " is two of them: is it under [parameters] by mistake?"
        )
    tables = candidate_tables(path, data)
    table, start = _locate(_not_others(tables, config), names, config.worksheet)
    words = {name: own for name in names if (own := config.words_for(name))}
    if start is None:
        return TableLayout(table, tables)
    layout = TableLayout(table, tables, skipped=_unread(table, start, names))
    for number, row in enumerate(table.rows[start:], start + 1):
        header = layout.header
        columns = {} if header is None else header.columns
        cells = {name: row[i] if i < len(row) else "" for name, i in columns.items()}
        if header is not None and _has_values(record := Record(number, cells, row, header), config):
            if table.worksheet is None and any(row[len(header.cells) :]):
                raise table.overflow(number)
            for name, own in words.items():
                cells[name] = meant(cells[name], own)
            layout.records.append(record)
        elif len(found := columns_in(row, names)) == len(names):
            if twice := [name for name, places in found.items() if len(places) > 1]:
                raise ValueError(f"{table}, row {number} has two columns for {twice[0]!r}")
            layout.header = Header.of(number, row, {name: i for name, (i,) in found.items()})
        elif _has_other_separator(row, len(names)):
            raise ValueError(f"{table}, row {number} has several values in one cell")
        elif any(cell != "" for cell in cells.values()):
            layout.skipped.append(number)
    return layout


def _not_others(tables: list[Table], config: Config) -> list[Table]:
    """The candidates and earlier campaigns in the same workbook have the same columns."""
    places = [place for place in (config.candidates, *config.related) if isinstance(place, Place)]
    own = (p for p in places if p.worksheet and p.file.resolve() == tables[0].path.resolve())
    taken = {plain(place.worksheet) for place in own} - {plain(config.worksheet or "")}
    return [table for table in tables if plain(table.worksheet or "") not in taken] or tables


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
    if is_comment(next((cell for cell in record.whole if cell != ""), "")):
        return False
    values = (cell for name, cell in cells.items() if name != config.plate)
    return (
        any(readings(cell) or BEGINS_A_NUMBER.match(str(cell)) for cell in values)
        or any(cells[n] != "" and p.index.matching(cells[n]) for n, p in config.parameters.items())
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
