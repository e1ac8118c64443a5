"""Finds the rows of a table among the other lines that a program prints."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from thalweg.cli.programs.scores import Unreadable
from thalweg.cli.tables.delimited import DELIMITERS
from thalweg.cli.tables.headings import BRACKETED, columns_in, without_unit
from thalweg.cli.tables.spaced import SPACE, number_in, uncommented, without_index, words
from thalweg.cli.text import MAX_QUOTED, plain

RULE = re.compile(r"[-=+|:\s]*")


class PrintedHeader(NamedTuple):
    """`places` has the index among `cells` of each name that it holds."""

    line: int
    delimiter: str
    cells: list[str]
    places: dict[str, int]


class PrintedRow(NamedTuple):
    line: int
    cells: list[str]
    header: PrintedHeader

    @property
    def fits(self) -> bool:
        return len(self.cells) == len(self.header.cells)

    @property
    def is_numeric(self) -> bool:
        """Whether it is a row of numbers, perhaps with names, and no sentence."""
        count = sum(number_in(cell) is not None for cell in self.cells)
        return count >= max(len(self.cells) - 1 if self.header.delimiter == SPACE else 1, 1)

    def cell(self, name: str) -> str:
        place = self.header.places[name]
        return self.cells[place] if place < len(self.cells) else ""


def split(line: str, delimiter: str) -> list[str]:
    if delimiter == SPACE:
        return words(line)
    cells = line.split(delimiter)
    if '"' in line:
        with suppress(csv.Error):
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _row(number: int, line: str, header: PrintedHeader, position: int) -> PrintedRow:
    cells, width = split(line, header.delimiter), len(header.cells)
    if header.delimiter == SPACE and header.line:
        cells = without_index(cells, width, position)
    return PrintedRow(number, cells if any(cells[width:]) else cells[:width], header)


class TableScanner:
    """Reads one output. A header has all the `labels` and some of the `columns`.

    With `assumed` headings, a table needs no header of its own.
    """

    def __init__(
        self, labels: Sequence[str], columns: Sequence[str], assumed: Sequence[str] = ()
    ) -> None:
        self.labels, self.columns, self.assumed = list(labels), list(columns), list(assumed)
        self.headers: list[PrintedHeader] = []
        self.nearest = (0, 0, "")  # of the lines that are no header: its names, number and text
        stems = (plain(without_unit(name)) for name in (*labels, *columns))
        self._mention = re.compile("|".join(map(re.escape, stems)))  # spares most lines the rest

    def rows(self, lines: Iterable[str]) -> Iterator[PrintedRow]:
        """Every line under a header that is no comment, whether or not it fits."""
        header, count = None, 0
        for number, whole in enumerate(lines, 1):
            line, comment = uncommented(whole.rstrip("\r\n"))
            if RULE.fullmatch(line):
                continue
            row = None if header is None or comment else _row(number, line, header, count)
            if row is None or not self._is_data(row):
                if self.assumed:
                    if not comment and (found := self._assume(number, line, count)) is not None:
                        row, header = found, found.header
                        self.headers = [header]
                elif (heading := self._header(number, line)) is not None:
                    self.headers.append(heading)
                    header, count, row = heading, 0, None
                elif header is not None and self._begins_another(line, header):
                    header = row = None
            if row is not None:
                count += row.fits
                yield row

    def lacking(self, headings: list[str]) -> list[str]:
        found = self._places(headings)
        return [name for name in (*self.labels, *self.columns) if name not in found]

    def _is_data(self, row: PrintedRow) -> bool:
        *_, last = row.header.places.values()
        fits = row.fits and row.cells != row.header.cells
        return fits and number_in(row.cells[last]) is not None

    def _places(self, cells: list[str]) -> dict[str, list[int]]:
        """A unit may be left out on either side, but not differ."""
        names = [*self.labels, *self.columns]
        found = columns_in(cells, names)
        lacking = {without_unit(name): name for name in names if name not in found}
        bare = ["" if BRACKETED.search(cell) else cell for cell in cells]
        found |= {lacking[name]: at for name, at in columns_in(bare, list(lacking)).items()}
        return {name: found[name] for name in names if name in found}

    def _header(self, number: int, line: str) -> PrintedHeader | None:
        if not self._mention.search(plain(line)):
            return None
        splits = [(d, split(line, d)) for d in (*(d for d in DELIMITERS if d in line), SPACE)]
        # Tabs that only line the headings up are white space.
        splits = [(d, cells) for d, cells in splits if d != "\t" or "" not in cells[1:-1]]
        options = ((self._places(cells), delimiter, cells) for delimiter, cells in splits)
        found, delimiter, cells = max(options, key=lambda option: len(option[0]))
        numbered = any(number_in(name) is not None for name in self.columns)
        prose = not numbered and any(number_in(cell) is not None for cell in cells)
        if prose or not found.keys() > set(self.labels):
            if not prose and len(found) > self.nearest[0]:
                self.nearest = len(found), number, line.strip()[:MAX_QUOTED]
            return None
        if twice := [name for name, places in found.items() if len(places) > 1]:
            if delimiter == SPACE:  # a sentence may say a word twice
                return None
            raise Unreadable(f"line {number}: it has two columns for {twice[0]!r}")
        while not cells[-1] and delimiter != "|":
            cells.pop()
        return PrintedHeader(number, delimiter, cells, {name: i for name, (i,) in found.items()})

    @cached_property
    def _assumed_headers(self) -> list[PrintedHeader]:
        places = {name: i for name, (i, *_) in self._places(self.assumed).items()}
        return [PrintedHeader(0, delimiter, self.assumed, places) for delimiter in f";\t|,{SPACE}"]

    def _assume(self, number: int, line: str, count: int) -> PrintedRow | None:
        rows = (_row(number, line, header, count) for header in self._assumed_headers)
        return next(filter(self._is_data, rows), None)

    def _begins_another(self, line: str, header: PrintedHeader) -> bool:
        """Whether it heads a table with the same labels, but of other quantities."""
        cells = split(line, header.delimiter)
        if not self.labels or any(number_in(cell) is not None for cell in cells):
            return False
        found = columns_in(cells, self.labels)
        return all(found.get(label) == [header.places[label]] for label in self.labels)
