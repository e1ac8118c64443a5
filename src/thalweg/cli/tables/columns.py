"""A table whose headings are not known beforehand, column by column."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from thalweg.cli.files import read_bytes
from thalweg.cli.tables.formats import candidate_tables, named_worksheets
from thalweg.cli.tables.headings import MAX_TITLE_ROWS, columns_in
from thalweg.cli.tables.numerals import Numerals, readings, without_percent
from thalweg.cli.tables.table import Table
from thalweg.cli.text import is_comment, is_missing, is_summary_label, listed, spelled


class Place(NamedTuple):
    """Where the TOML file says that a table is. `objective` is its own name for the result."""

    file: Path
    worksheet: str | None = None
    objective: str | None = None

    def __str__(self) -> str:
        return self.worksheet or self.file.name


@dataclass
class Columns:
    """`cells` has those of each heading, in the `rows` that hold data."""

    table: Table
    rows: list[int]
    cells: dict[str, Sequence[Any]]
    decimal: str | None

    @cached_property
    def numerals(self) -> Numerals:
        distinct = {cell for cells in self.cells.values() for cell in set(cells)}
        return Numerals(map(without_percent, distinct), self.decimal, self.table.points_usual)

    def headings(self, names: Iterable[str]) -> dict[str, str]:
        """Of those names that have a column."""
        own = list(self.cells)
        return {name: own[places[0]] for name, places in columns_in(own, list(names)).items()}

    def filled(self, heading: str) -> list[Any]:
        """Its distinct cells, in order."""
        return [cell for cell in dict.fromkeys(self.cells[heading]) if cell != ""]

    def is_numeric(self, heading: str) -> bool:
        """Mostly, so that a stray word is an error and does not make all the numbers words."""
        return heading in self._numeric

    @cached_property
    def _numeric(self) -> set[str]:
        def vote(cell: Any) -> int:
            return 1 if is_numeral(cell) else 0 if is_missing(cell) else -1

        counts = ((heading, Counter(cells).items()) for heading, cells in self.cells.items())
        return {heading for heading, own in counts if sum(n * vote(cell) for cell, n in own) > 0}

    def number(self, heading: str, cell: Any) -> float:
        try:
            return self.numerals.read(without_percent(cell))
        except ValueError as error:
            row = self.rows[self.cells[heading].index(cell)]
            raise ValueError(f"{self.table}, row {row}, column {heading!r}: {error}") from None


def is_numeral(cell: Any) -> bool:
    return bool(readings(without_percent(cell)))


class Headed(NamedTuple):
    """A table, the number of its header's row, and how much that looks like one."""

    table: Table
    row: int
    score: tuple[int, ...]

    @property
    def has_numbers(self) -> bool:
        """In two rows under a header of two columns, as a page of notes has not."""
        rows = self.table.rows[self.row : self.row + MAX_TITLE_ROWS]
        return self.score[-1] > 1 and sum(any(map(is_numeral, row)) for row in rows) > 1


def read_columns(place: Place, decimal: str | None, names: Sequence[str] = ()) -> Columns:
    return columns_of(*located(place, names), decimal)


def located(place: Place, names: Sequence[str]) -> tuple[Table, int]:
    """The table with the most of the `names`, and the row of its header."""
    found = headed_tables(place, names)
    if found[0].table.worksheet is not None:
        found = [own for own in found if own.score[0] or own.has_numbers] or found
    best, *others = found
    if best.table.worksheet is not None and others and others[0].score[0] == best.score[0]:
        rivals = [own.table.worksheet for own in (best, *others) if own.score[0] == best.score[0]]
        raise ValueError(
            f"{place.file} has tables in {listed(rivals)}: name one, as in"
            f' {{ file = "{place.file.name}", worksheet = "{rivals[0]}" }}'
        )
    return best.table, best.row


def headed_tables(place: Place, names: Sequence[str] = ()) -> list[Headed]:
    """Those that are not empty, the likeliest first."""
    tables = named_worksheets(candidate_tables(place.file, read_bytes(place.file)), place.worksheet)
    score = attrgetter("score")
    found = [max(rows, key=score) for table in tables if (rows := list(_headers(table, names)))]
    if not found:
        tables[0].check()
        raise ValueError(f"{tables[0]} is empty")
    return sorted(found, key=score, reverse=True)


def _headers(table: Table, names: Sequence[str]) -> Iterator[Headed]:
    """A header has the most distinct words. That of fingerprints counts their bits instead."""
    for number, row in enumerate(table.rows[:MAX_TITLE_ROWS], 1):
        if filled := [cell for cell in row if cell != ""]:
            counts = len(row) > 4 and all(spelled(c) == str(i) for i, c in enumerate(row[1:]))
            words = {cell for cell in filled if counts or not is_numeral(cell)}
            known = len(columns_in(row, list(names))) if names else 0
            yield Headed(table, number, (known, len(words), len(filled)))


def columns_of(table: Table, start: int, decimal: str | None) -> Columns:
    """Without remarks, units, repeats of the header and rows that are labelled as summaries."""
    table.check()
    header, lines = table.rows[start - 1], dict(enumerate(table.rows[start:], start + 1))
    width = max([len(header), *map(len, lines.values())] if table.worksheet else [len(header)])
    sizes = {number: len(row) - row.count("") for number, row in lines.items()}
    usual = Counter(filter(None, sizes.values())).most_common(1)
    least = min(2, usual[0][0]) if usual else 1
    firsts = {n: next(c for c in lines[n] if c != "") for n, size in sizes.items() if size >= least}
    counts = Counter(firsts.values())
    rows = [
        number
        for number, first in firsts.items()
        if lines[number] != header
        and not is_comment(first)
        and not (counts[first] == 1 and is_summary_label(first))
    ]
    if rows[1:] and not any(map(is_numeral, lines[rows[0]])):  # units, over numbers
        rows = rows[all(any(map(is_numeral, lines[number])) for number in rows[1:4]) :]
    for number in rows if table.worksheet is None else ():
        if any(lines[number][width:]):
            raise table.overflow(number)
    columns = list(zip(*((lines[n] + [""] * width)[:width] for n in rows), strict=True))
    cells: dict[str, Sequence[Any]] = {}
    for i, heading in enumerate(map(spelled, [*header, *[""] * width][:width])):
        own = columns[i] if columns else ()
        heading = re.sub(r"^#\s+", "", heading) if i == 0 else heading  # as NumPy writes it
        if heading in cells and heading:
            raise ValueError(f"{table}, row {start} has two columns for {heading!r}")
        if heading or ("" not in cells and any(cell != "" for cell in own)):  # a frame's index
            cells[heading] = own
    return Columns(table, rows, cells, decimal)
