"""Numbers in a table, whichever of the point and the comma is its decimal mark."""

import math
import re
from collections.abc import Iterable, Mapping
from decimal import Decimal
from functools import lru_cache
from typing import Any

from thalweg.cli.text import is_number

SPELLINGS = str.maketrans({"−": "-", "–": "-", "’": "'", "\xa0": " ", "\u202f": " ", "\u2009": " "})
SPELLINGS |= {ord(c) + 0xFEE0: c for c in "0123456789.,-+"}  # their full-width forms
# Most numbers, which is worth a short way: their point cannot stand between thousands.
COMMON = re.compile(r"-?(?:0\.\d+|\d{1,99}\.(?:\d\d?|\d{4,}))(?:[eE][+-]?\d\d?)?")
FORMS = {
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?\d)"
        rf"(?:\d*|[1-9]\d{{0,2}}(?P<group>[{other} '])\d{{3}}(?:(?P=group)\d{{3}})*)"
        rf"(?:[{mark}]\d*)?(?:[eE][+-]?\d+)?"
    )
    for mark, other in (".,", ",.")
}


@lru_cache(2**14, typed=True)  # a long sheet has the same few settings over and over
def readings(cell: Any) -> Mapping[str, float]:
    """The cell's value under each decimal mark that makes it a number."""
    if not isinstance(cell, str):
        return dict.fromkeys(FORMS, float(cell)) if is_number(cell) else {}
    if COMMON.fullmatch(cell):
        return {".": float(cell)}
    text, values = cell.translate(SPELLINGS).strip().removeprefix("'"), {}
    for mark, form in FORMS.items():
        if found := form.fullmatch(text):
            value = float(text.replace(found["group"] or " ", "").replace(mark, "."))
            if math.isfinite(value):
                values[mark] = value
    return values


def without_percent(cell: Any) -> Any:
    return cell.removesuffix("%") if isinstance(cell, str) else cell


def rounding(cell: Any, value: float) -> float:
    """Half a unit in the last digit of `cell`, which was read as `value`."""
    written = re.sub(r"[eE].*|\D", "", cell) if isinstance(cell, str) else ""
    shortest = Decimal(repr(value).removesuffix(".0"))
    # Digits are counted from the left, which needs no decimal mark: 33.30 has four.
    digits = len(written.lstrip("0")) or len(shortest.as_tuple().digits)
    return 0.5 * 10.0 ** (shortest.adjusted() + 1 - digits)


class Numerals:
    """Reads 1,234 or 1.234 only where the setting `decimal` or the other `cells` say how.

    Parameters
    ----------
    points_usual
        Whether the file's form suggests decimal points, as commas between its cells do.
    """

    def __init__(self, cells: Iterable[Any], decimal: str | None, points_usual: bool) -> None:
        telling = [(cell, *values) for cell in cells if len(values := readings(cell)) == 1]
        marks = {mark for _, mark in telling} or ({"."} if points_usual else set())
        self.stated, self.mark = decimal, decimal or (marks.pop() if len(marks) == 1 else None)
        # Without a sign of grouping, 2.345 among decimal commas may have been pasted in.
        grouped = any("." in cell and "," in cell for cell, _ in telling)
        self.groups = bool(decimal or grouped or (telling and points_usual and self.mark == "."))

    def read(self, cell: Any) -> float:
        values = readings(cell)
        if not values or (self.stated and self.stated not in values):
            raise ValueError(f"{cell!r} is not a number")
        if len(values) == 1 or len(set(values.values())) == 1:
            return next(iter(values.values()))
        if self.mark is not None and (self.mark in cell or self.groups):
            return values[self.mark]
        small, large = sorted(values.values(), key=abs)
        raise ValueError(
            f'{cell!r} could be {small:g} or {large:g}: put decimal = "." or decimal = ","'
            " at the top of the TOML file"
        )
