"""Names, numbers and text as people type them."""

import difflib
import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any

MAX_LISTED, MAX_QUOTED = 12, 120  # names, and characters, in a message
MISSING = re.compile(r"#?n/?a|nan|null|none|missing|[-–—?.]*", re.IGNORECASE)
# A row that begins with one of these is left out even if its numbers are out of date.
SUMMARY_LABELS = {
    *("total", "sum", "mean", "average", "avg", "median", "stdev", "std", "standarddeviation"),
    *("summe", "gesamt", "mittelwert", "durchschnitt", "somme", "moyenne", "promedio", "totale"),
    *("平均", "合計", "合计"),
}


@lru_cache(2**14, typed=True)
def plain(name: Any) -> str:
    """A name without what people vary: case, spaces, underscores and invisible characters."""
    return re.sub(r"[\s_\u200b\ufeff]+|(?<=\w)-(?=\w)", "", _folded(name))


def _folded(name: Any) -> str:
    return unicodedata.normalize("NFKC", str(name)).casefold()


def listed(names: Iterable[Any]) -> str:
    quoted = [repr(name) for name in names]
    return ", ".join(quoted[:MAX_LISTED] + ["…"] * (len(quoted) > MAX_LISTED))


def nearest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    by_plain = {plain(other): other for other in known}
    close = difflib.get_close_matches(plain(name), by_plain, 1, cutoff)
    return by_plain[close[0]] if close else None


def unknown(what: str, name: str, known: Iterable[str]) -> ValueError:
    close = nearest(name, known := list(known))
    advice = f"did you mean {close!r}?" if close else f"use one of {listed(known)}"
    return ValueError(f"unknown {what} {name!r}: {advice}")


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)


def is_missing(cell: Any) -> bool:
    """Not "n.d.", which may as well mean that none was detected."""
    return isinstance(cell, str) and MISSING.fullmatch(cell) is not None


def is_summary_label(cell: Any) -> bool:
    return plain(cell).rstrip(":") in SUMMARY_LABELS


def is_comment(cell: Any) -> bool:
    """Of the first cell in a row. "#1" is the name of a sample."""
    return isinstance(cell, str) and (cell == "#" or (cell[:1] == "#" and cell[1].isspace()))


def spelled(value: Any) -> str:
    """A parameter's value for a program or a person. Numbers keep every digit."""
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)


def numbered(noun: str, numbers: Sequence[int]) -> str:
    """Such as "row 3", or "rows 3, 5 to 9"."""
    runs = [
        [number for _, number in run]
        for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    ]
    spans = [f"{run[0]} to {run[-1]}" if len(run) > 2 else listed(run) for run in runs]
    shown = spans[:MAX_LISTED] + ["…"] * (len(spans) > MAX_LISTED)
    return f"{noun}{'s' * (len(numbers) > 1)} {', '.join(shown)}"


def form_of(cell: Any) -> str:
    """What the names R9 and R10 have in common."""
    return re.sub(r"\d+", "0", str(cell))
