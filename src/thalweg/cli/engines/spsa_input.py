"""The parameter lines of fishtest and OpenBench."""

import math
import re
from pathlib import Path
from typing import Any, NamedTuple

from thalweg import SPSA, Integer, Real
from thalweg.cli.files import read_bytes
from thalweg.cli.parameters import TYPES, ParameterSpec
from thalweg.cli.tables.formats import candidate_tables
from thalweg.cli.tables.numerals import Numerals, readings, rounding
from thalweg.cli.tables.table import Table
from thalweg.cli.text import MAX_QUOTED, plain

FIELDS = ("start", "min", "max", "c_end", "r_end")
FORM = f"name, {', '.join(FIELDS)}, with or without int or float after the name"
COMMENT = re.compile(r"(?:^|\s)(?:#|//)|^```")  # the last, where the lines come from a chat


class SpsaInput(NamedTuple):
    """The parameters, SPSA with their gains, and what was not taken as a parameter to tune."""

    parameters: dict[str, ParameterSpec]
    method: SPSA
    notes: list[str]


def read_engine(path: Path, decimal: str | None) -> SpsaInput:
    tables = candidate_tables(path, read_bytes(path), by_line=True)
    table = max(tables, key=lambda t: sum(map(_numbers_in, _lines(t).values())))
    table.check()
    lines, notes = _lines(table), []
    cells = (cell for line in lines.values() for cell in line[1:])
    numerals = Numerals(cells, decimal, table.points_usual)
    parameters: dict[str, ParameterSpec] = {}
    gains = []
    above: list[list[float]] = []
    for number, (name, *fields) in lines.items():
        try:
            if not parameters and _is_heading([name, *fields]):
                notes.append(f"Skipped line {number}, {name[:MAX_QUOTED]!r}: no parameter there.")
                continue
            if number == max(lines) and _is_total(fields, above, numerals):
                notes.append(f"Skipped line {number}, {name!r}: it adds up the lines above.")
                continue
            if name in parameters:
                raise ValueError("it is given twice")
            whole, numbers = _numbers(fields, numerals)
            parameters[name] = _parameter(whole, *numbers)
        except ValueError as error:
            raise ValueError(f"{path}, line {number}, {name!r}: {error}") from None
        above.append(numbers)
        low, high = parameters[name].bounds
        gains += [numbers[-2:]] * (low < high)
    if not gains:
        raise ValueError(f"{path} has no parameter to tune. A line is: {FORM}")
    c_ends, r_ends = zip(*gains, strict=True)
    return SpsaInput(parameters, SPSA(c_end=c_ends, r_end=r_ends), notes)


def _numbers_in(row: list[Any]) -> int:
    return sum(bool(readings(cell)) for cell in row[1:])


def _lines(table: Table) -> dict[int, list[Any]]:
    """The cells, by the number of the line."""
    lines = enumerate(map(_without_comment, table.rows), 1)
    return {number: cells for number, cells in lines if cells}


def _without_comment(row: list[Any]) -> list[Any]:
    cells = []
    for cell in row:
        text, *comment = COMMENT.split(str(cell), maxsplit=1)
        cells.append(text.strip())
        if comment:
            break
    while cells and not cells[-1]:
        cells.pop()
    return cells[next((i for i, cell in enumerate(cells) if cell), 0) :]


def _is_heading(cells: list[Any]) -> bool:
    """A heading or the engine's greeting, as against a parameter's line with a mistake in it."""
    named = [word for cell in cells if (word := plain(cell)) in map(plain, FIELDS)]
    if named != sorted(named, key=[*map(plain, FIELDS)].index):
        raise ValueError(f"the columns must be in this order: {FORM}")
    words = re.split(r"[\s,;|]+", " ".join(cells))
    typed = len(cells) > 1 and plain(cells[1]) in TYPES
    return not (typed or _numbers_in(cells) or 2 * _numbers_in(words) >= len(words))


def _is_total(fields: list[Any], above: list[list[float]], numerals: Numerals) -> bool:
    """A spreadsheet's sums. No parameter has the gains of all the others added up."""
    cells = fields[not (fields and readings(fields[0])) :][: len(FIELDS)]
    if len(above) < 2 or sum(bool(readings(cell)) for cell in cells) < len(FIELDS) - 1:
        return False
    return all(
        math.isclose(value := numerals.read(cell), total, abs_tol=rounding(cell, value))
        and (name != "r_end" or value > max(line[-1] for line in above))
        for name, cell, total in zip(
            FIELDS, cells, map(sum, zip(*above, strict=True)), strict=False
        )
        if readings(cell)
    )


def _numbers(fields: list[Any], numerals: Numerals) -> tuple[bool | None, list[float]]:
    """Whether the line says that it is an integer, and its FIELDS."""
    whole = TYPES.get(plain(fields[0])) if fields else None
    fields = fields[whole is not None :]
    if len(fields) < len(FIELDS):
        raise ValueError(f"a line is: {FORM}")
    numbers = list(map(numerals.read, fields[: len(FIELDS)]))
    # One more column holds a remark, or the Elo of a simulated tune. But 0,002 is two cells too.
    r_end, *more = fields[len(FIELDS) - 1 :]
    split = r_end.isdigit() and any(any(readings(cell).values()) for cell in more[:1])
    if split or _numbers_in(more):
        raise ValueError(f"it has too many numbers: is a comma inside one? A line is: {FORM}")
    return whole, numbers


def _parameter(
    whole: bool | None, start: float, low: float, high: float, c_end: float, r_end: float
) -> ParameterSpec:
    if not low <= start <= high:
        raise ValueError(f"it needs min <= start <= max, but has {low:g}, {start:g}, {high:g}")
    if low < high and (r_end < 0 or (c_end <= 0 < r_end)):
        raise ValueError(f"it needs c_end > 0 and r_end >= 0, but has {c_end:g} and {r_end:g}")
    # Fractions are usual in an integer's line, after an earlier tune or as shares of its start.
    if whole is None and c_end < 0.5 and (start % 1 or low % 1 or high % 1):
        raise ValueError("it has fractions, but is an integer; write float after its name")
    if whole is False:
        return ParameterSpec(Real(low, high) if r_end else Real(start, start), start)
    least, most = math.ceil(low), math.floor(high)
    if least > most:
        raise ValueError(f"no integer lies from {low:g} to {high:g}; write float after its name")
    first = min(max(round(start), least), most)
    return ParameterSpec(Integer(least, most) if r_end else Integer(first, first), first)
