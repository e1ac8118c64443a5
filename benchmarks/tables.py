"""Prints rows as they come, so that a long run that is stopped has shown what it found."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from numbers import Integral
from typing import Any

Row = dict[str, Any]
Rows = Iterator[Row]
LABEL_WIDTH, CELL_WIDTH = 34, 10


def show(rows: Iterable[Row]) -> bool:
    """The keys are the headings, and other keys start a new table. False if there was no row."""
    headings = []
    for headings, table in groupby(rows, key=list):
        print("\n" + _line(headings, headings))
        for row in table:
            print(_line(headings, [_text(cell) for cell in row.values()]), flush=True)
    return bool(headings)


def _line(headings: list[str], cells: list[str]) -> str:
    widths = (max(len(heading), CELL_WIDTH) for heading in headings[1:])
    return "  ".join([cells[0].ljust(LABEL_WIDTH), *map(str.rjust, cells[1:], widths)])


def _text(cell: Any) -> str:
    if cell is None:
        return "-"
    if isinstance(cell, str):
        return cell
    return f"{cell:,.0f}" if isinstance(cell, Integral) or 1e3 <= cell < 1e9 else f"{cell:.4g}"
