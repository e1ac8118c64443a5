"""Results that are only limits, as when a peak is too small to integrate."""

import math
import re
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar

LESS, MORE = "<≤⩽≦＜", ">≥⩾≧＞"
# A spreadsheet may have ' or = before the sign.
LIMIT = re.compile(rf"'?=?([{LESS}{MORE}])=?\s*(.+)")


@dataclass(frozen=True, repr=False)
class Censored:
    """A value of which only a `limit` is known, and on which `side` of that it lies."""

    limit: float
    side: ClassVar[int]

    def __post_init__(self) -> None:
        if not isinstance(self.limit, Real) or not math.isfinite(self.limit):
            raise ValueError(f"{type(self).__name__} takes a finite number, not {self.limit!r}")
        object.__setattr__(self, "limit", float(self.limit))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.limit!r})"

    def __str__(self) -> str:
        return f"{'<' if self.side < 0 else '>'}{self.limit!r}".removesuffix(".0")


class Below(Censored):
    """In place of a measured number: the value is under `limit`, as in "<1"."""

    side = -1


class Above(Censored):
    """In place of a measured number: the value is over `limit`, as in ">99"."""

    side = 1


def limit_and_side(value: Any) -> tuple[Any, int]:
    """The side is 0 for anything but a limit."""
    return (value.limit, value.side) if isinstance(value, Censored) else (value, 0)


def limit_in(cell: Any) -> tuple[type[Censored], str] | None:
    """The kind of limit that a text such as "<0.5" states, and what follows its sign."""
    if not isinstance(cell, str) or not (found := LIMIT.fullmatch(cell.strip())):
        return None
    return Below if found[1] in LESS else Above, found[2]


def as_told(value: float, side: int) -> float | Censored:
    return Below(value) if side < 0 else Above(value) if side > 0 else value
