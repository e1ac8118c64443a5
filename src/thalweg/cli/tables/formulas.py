"""Areas of a worksheet, and those that a formula refers to."""

import re
from typing import NamedTuple, Self

from openpyxl.formula.tokenizer import Token, Tokenizer, TokenizerError
from openpyxl.utils.cell import get_column_letter, range_boundaries

MAX_ROW, MAX_COLUMN = 1_048_576, 16_384
A1 = re.compile(r"[A-Z]{1,3}\d+(:[A-Z]{1,3}\d+)?|[A-Z]{1,3}:[A-Z]{1,3}|\d+:\d+")


class Area(NamedTuple):
    """A rectangle, by the numbers of its first and last columns and rows, from 1."""

    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def of(cls, reference: str) -> Self:
        left, top, right, bottom = range_boundaries(reference)
        return cls(left or 1, top or 1, right or MAX_COLUMN, bottom or MAX_ROW)

    def __str__(self) -> str:
        return f"{address(self.top, self.left)}:{address(self.bottom, self.right)}"

    @property
    def rows(self) -> range:
        return range(self.top, self.bottom + 1)

    @property
    def columns(self) -> range:
        return range(self.left, self.right + 1)

    def overlaps(self, other: "Area") -> bool:
        across = self.left <= other.right and other.left <= self.right
        return across and self.top <= other.bottom and other.top <= self.bottom


def address(row: int, column: int) -> str:
    return f"{get_column_letter(column)}{row}"


def references(formula: str, home: str | None, worksheet: str | None) -> list[Area | str]:
    """The areas of `worksheet` that a formula on the sheet `home` reads.

    A name or a table's column, such as `Runs[yield]`, stays text, and so does a broken formula.
    """
    try:
        tokens = Tokenizer(formula).items
    except (TokenizerError, IndexError):  # the latter for a bracket that closes nothing
        return [formula]
    found: list[Area | str] = []
    for token in tokens:
        if token.subtype == Token.RANGE:
            sheet, _, cells = token.value.replace("$", "").rpartition("!")
            if not A1.fullmatch(cells):
                found.append(token.value)
            elif (sheet.strip("'").replace("''", "'") or home) == worksheet:
                found.append(Area.of(cells))
    return found
