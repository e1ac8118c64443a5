"""Finds the table in a file of observations, whose headings are not known beforehand."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from thalweg.cli.files import decode, read_bytes
from thalweg.cli.observations.labels import DATE
from thalweg.cli.tables.formats import candidate_tables, named_worksheets
from thalweg.cli.tables.headings import BRACKETED, MAX_TITLE_ROWS, UNIT, columns_in
from thalweg.cli.tables.numerals import readings, without_percent
from thalweg.cli.tables.spaced import SPACE, from_fortran, uncommented, without_index, words
from thalweg.cli.tables.table import Table
from thalweg.cli.text import is_missing, is_summary_label, listed, spelled

A_UNIT = re.compile(rf"{UNIT}|{BRACKETED.pattern}|(?:year|month|week|count)s?|a\.?u\.?|-")


class Line(NamedTuple):
    number: int
    cells: list[Any]
    comment: bool = False

    @property
    def filled(self) -> list[Any]:
        return [cell for cell in self.cells if cell != ""]

    @property
    def numeric(self) -> list[int]:
        return [i for i, cell in enumerate(self.cells) if is_numeral(cell)]


class ObservationGrid(NamedTuple):
    """`lines` are those under the header that hold anything, each as wide as it."""

    table: Table
    header: Line
    lines: list[Line]
    skipped: list[int]

    def place(self, number: int, column: str | None = None) -> str:
        noun = "line" if self.table.delimiter == SPACE else "row"
        return f"{self.table}, {noun} {number}" + f", column {column!r}" * (column is not None)


def numeral(cell: Any) -> Any:
    return from_fortran(without_percent(cell))


def is_numeral(cell: Any) -> bool:
    return bool(readings(numeral(cell)))


def read_grid(path: Path, worksheet: str | None, names: list[str]) -> ObservationGrid:
    """Its header has all the `names`."""
    data = read_bytes(path)
    tables = named_worksheets(candidate_tables(path, data), worksheet)
    found = [(table, header) for table in tables if (header := _header(table, names))]
    if tables[0].worksheet is None:
        found = [(table, header) for table, header in found if _is_split(table, header)]
        if not found:
            spaced = _spaced(path, data)
            found = [(spaced, header)] if (header := _header(spaced, names)) else []
    elif len(found) > 1:
        titles = listed(table.worksheet for table, _ in found)
        raise ValueError(f"{path} has numbers in {titles}: choose with --worksheet")
    if not found:
        tables[0].check()
        heading = f"has {listed(names)}" if names else "names the columns"
        raise ValueError(f"{path} needs a header that {heading}, and numbers under it")
    table, header = max(found, key=lambda pair: len(pair[1].filled))
    table.check()
    return _under(table, header)


def _spaced(path: Path, data: bytes) -> Table:
    rows = []
    for line in io.StringIO(decode(data)[0], newline=None):
        text, comment = uncommented(line)
        cells = words(text)
        rows.append(["# " + cells[0], *cells[1:]] if comment and cells else cells)
    return Table(path, rows, delimiter=SPACE)


def _is_split(table: Table, header: Line) -> bool:
    """Tabs that only line the headings up are white space."""
    headings = "".join("x" if cell else " " for cell in header.cells).strip()
    return len(header.filled) > 1 and not (table.delimiter == "\t" and " " in headings)


def _lines(table: Table) -> Iterator[Line]:
    for number, cells in enumerate(table.rows, 1):
        if any(cell != "" for cell in cells):
            text, comment = uncommented(first := spelled(cells[0]))
            # In a workbook, "#1" is the name of a sample.
            if comment and (table.worksheet is None or first.startswith("# ")):
                yield Line(number, [text, *cells[1:]], True)
            else:
                yield Line(number, cells)


def _header(table: Table, names: list[str]) -> Line | None:
    """Of the rows of words that stand over numbers, the widest."""
    blocks: list[tuple[list[Line], list[Line]]] = []  # such rows, and the numbers under them
    for line in _lines(table):
        if line.number > 2 * MAX_TITLE_ROWS:
            break
        named = len(columns_in(line.cells, names)) == len(names)
        if named and (names or not (line.numeric or all(map(is_missing, line.cells[1:] or "x")))):
            if not blocks or blocks[-1][1]:
                blocks.append(([], []))
            blocks[-1][0].append(line)
        elif blocks and not line.comment and line.numeric:
            blocks[-1][1].append(line)
    best, rank = None, (0, 0)
    for above, below in blocks:
        numeric = {i for line in below for i in line.numeric}
        if table.delimiter == SPACE:
            above = [a for a in above if any(_fits(b, a, i) for i, b in enumerate(below))]

        def merit(line: Line, numeric: set[int] = numeric) -> tuple[Any, ...]:
            covered = sum(cell != "" for i, cell in enumerate(line.cells) if i in numeric)
            return covered * (table.delimiter != SPACE), not _is_units(line), line.number

        if above and below:
            header = max(above, key=merit)
            own = len(header.filled), len(below)
            if own > rank and (best is None or best.cells != header.cells):
                best, rank = header, own
    return best


def _fits(line: Line, header: Line, position: int) -> bool:
    return len(without_index(line.cells, len(header.cells), position)) == len(header.cells)


def _is_units(line: Line) -> bool:
    filled = list(map(spelled, line.filled))
    units = sum(A_UNIT.fullmatch(cell) is not None for cell in filled)
    return 2 * units > len(filled) or len(set(filled)) < len(filled)


def _under(table: Table, header: Line) -> ObservationGrid:
    width, grid = len(header.cells), ObservationGrid(table, header, [], [])
    for line in _lines(table):
        cells, spaced = line.cells, table.delimiter == SPACE
        if line.number <= header.number or line.filled == header.filled:
            continue
        if line.comment:
            grid.skipped.extend([line.number] * (len(line.numeric) > 1))
            continue
        if spaced:
            cells = without_index(cells, width, len(grid.lines))
        overflows = table.worksheet is None and any(cells[width:])
        misfit = overflows or (spaced and len(cells) < width)
        if (misfit or not grid.lines) and not (line.numeric or _has_several(line)):
            grid.skipped.append(line.number)  # units, or a remark
        elif misfit or _has_several(line):
            advice = "write NA for one that is missing" if spaced else "check its separators"
            raise ValueError(
                f"{grid.place(line.number)} does not have the {width} cells of the header: {advice}"
            )
        else:
            grid.lines.append(Line(line.number, (cells + [""] * width)[:width]))
    return _without_summaries(grid)


def _without_summaries(grid: ObservationGrid) -> ObservationGrid:
    """A mean, a total or a remark under a column of times. Among names, it may be data."""
    timed = [bool(is_numeral(c := line.cells[0]) or DATE.match(spelled(c))) for line in grid.lines]
    if 2 * sum(timed) <= len(timed):
        return grid
    others = (line for line, has_time in zip(grid.lines, timed, strict=True) if not has_time)
    rows = {o.number for o in others if is_summary_label(o.cells[0]) or not o.numeric}
    lines = [line for line in grid.lines if line.number not in rows]
    return grid._replace(lines=lines, skipped=[*grid.skipped, *rows])


def _has_several(line: Line) -> bool:
    """Whether a row with another separator was pasted in, and so fills one cell."""
    if len(line.filled) != 1 or line.numeric:
        return False
    parts = re.split(r"[\s,;|]+", spelled(line.filled[0]))
    return len(parts) > 1 and sum(map(is_numeral, parts)) >= max(len(parts) - 1, 2)
