"""The parameter lines of fishtest and OpenBench."""

from pathlib import Path
from typing import Any

from thalweg import SPSA, Integer, Real
from thalweg.cli.parameters import TYPES, ParameterSpec
from thalweg.cli.tables.files import Table, candidate_tables
from thalweg.cli.tables.numerals import Numerals, readings
from thalweg.cli.text import plain

FIELDS = ("start", "min", "max", "c_end", "r_end")
FORM = f"name, {', '.join(FIELDS)}, with or without int or float after the name"


def read_engine(path: Path, decimal: str | None) -> tuple[dict[str, ParameterSpec], SPSA]:
    """The parameters, and SPSA with their gains."""
    table = max(candidate_tables(path), key=lambda t: sum(map(_numbers_in, t.rows)))
    lines = _parameter_lines(table)
    cells = (cell for line in lines.values() for cell in line[1:])
    numerals = Numerals(cells, decimal, table.points_usual)
    parameters: dict[str, ParameterSpec] = {}
    gains = []
    for number, (name, *fields) in lines.items():
        try:
            if name in parameters:
                raise ValueError("it is given twice")
            parameters[name], c_end, r_end = _parameter(fields, numerals)
        except ValueError as error:
            raise ValueError(f"{path}, line {number}, {name!r}: {error}") from None
        low, high = parameters[name].bounds
        gains += [(c_end, r_end)] * (low < high)
    if not gains:
        raise ValueError(f"{path} has no parameter to tune. A line is: {FORM}")
    c_ends, r_ends = zip(*gains, strict=True)
    return parameters, SPSA(c_end=c_ends, r_end=r_ends)


def _numbers_in(row: list[Any]) -> int:
    return sum(bool(readings(cell)) for cell in row[1:])


def _parameter_lines(table: Table) -> dict[int, list[Any]]:
    """By line number. Comments are dropped, and so is a heading or the engine's greeting."""
    table.check()
    lines: dict[int, list[Any]] = {}
    for number, row in enumerate(table.rows, 1):
        cells = _without_comment(row)
        if cells and (_numbers_in(cells) > 1 or lines or _numbers_in(str(cells[0]).split()) > 3):
            lines[number] = cells
    return lines


def _without_comment(row: list[Any]) -> list[Any]:
    cells = []
    for cell in row:
        text, *comment = f" {cell}".replace(" //", " #").split(" #", 1)
        cells.append(text.strip())
        if comment:
            break
    while cells and not cells[-1]:
        cells.pop()
    return cells[next((i for i, cell in enumerate(cells) if cell), 0) :]


def _parameter(fields: list[Any], numerals: Numerals) -> tuple[ParameterSpec, float, float]:
    stated = TYPES.get(plain(fields[0])) if fields else None
    fields = fields[stated is not None :]
    if len(fields) != len(FIELDS):
        raise ValueError(f"a line is: {FORM}")
    start, low, high, c_end, r_end = map(numerals.read, fields)
    if not low <= start <= high:
        raise ValueError(f"it needs min <= start <= max, but has {low:g}, {start:g}, {high:g}")
    if low < high and min(c_end, r_end) <= 0:
        raise ValueError(f"c_end and r_end must be above 0, not {c_end:g} and {r_end:g}")
    if stated is False:
        return ParameterSpec(Real(low, high), start), c_end, r_end
    # A fractional start alone is usual: it is where an earlier tune ended.
    if low % 1 or high % 1 or (stated is None and start % 1 and c_end < 0.5):
        raise ValueError("it has fractions, but is an integer; write float after its name")
    return ParameterSpec(Integer(int(low), int(high)), round(start)), c_end, r_end
