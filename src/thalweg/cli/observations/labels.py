"""When a row of an output and a row of the observations are about the same time or place."""

import re
from bisect import bisect
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime

from thalweg.cli.tables.spaced import number_in
from thalweg.cli.text import plain

Label = float | str
DATE = re.compile(r"\d{4}[-/]\d\d[-/]\d\d")
NEAR = 2e-4  # of a label and of their range: four digits, as programs print them, agree
ROUNDING = 1e-12  # of the largest, so that a sum of steps that should be 0 counts as that


def written(label: Label) -> str:
    return label if isinstance(label, str) else f"{label:.12g}"


def as_text(cell: str) -> str:
    """A date in one form, since a workbook adds midnight to it."""
    if DATE.match(cell):
        with suppress(ValueError):
            moment = datetime.fromisoformat(cell.replace("/", "-"))
            return moment.isoformat(" ").removesuffix(" 00:00:00")
    return cell


class Labels:
    """Those of one column of the observations."""

    def __init__(self, labels: Iterable[Label]) -> None:
        self.known = set(labels)
        self.numbers = sorted(label for label in self.known if isinstance(label, float))
        self._alike: dict[str, list[str]] = {}
        for label in self.known:
            if isinstance(label, str):
                self._alike.setdefault(_loose(label), []).append(label)

    def match(self, cell: str) -> tuple[Label, float] | None:
        """The label that an output's cell stands for, and how far from it that is."""
        if (value := number_in(cell)) is None or value != value:
            text = as_text(cell)
            alike = [text] if text in self.known else self._alike.get(_loose(text), [])
            return (alike[0], float(alike[0] != text)) if len(alike) == 1 else None
        if value in self.known:
            return value, 0.0
        if not (numbers := self.numbers):
            return None
        after = bisect(numbers, value)
        nearest = min(numbers[max(after - 1, 0) : after + 1], key=lambda own: abs(own - value))
        size = min(abs(nearest), numbers[-1] - numbers[0] or abs(nearest))
        allowed = NEAR * size + ROUNDING * max(-numbers[0], numbers[-1])
        whole = value.is_integer() and nearest.is_integer()
        distance = abs(nearest - value)
        return (nearest, distance) if distance <= allowed and not whole else None


def _loose(label: str) -> str:
    """Between digits a mark stays, since 1-12 is not 11-2."""
    return plain(re.sub(r"(?<=\d)[\s_-]+(?=\d)", "/", label))
