"""A grid of cells, whichever kind of file it came from."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

UNCOMPUTED = "a formula with no saved value; open the workbook and save it"


@dataclass
class Table:
    """A worksheet, or a text file as one delimiter splits it. An empty cell is "".

    Attributes
    ----------
    formulas
        By the numbers of the row and the column, both from 1.
    percents
        Where, likewise, a number is shown as a percentage: 0.45 as 45%.
    fault
        Why the rest of the file cannot be split in this way.
    """

    path: Path
    rows: list[list[Any]]
    worksheet: str | None = None
    delimiter: str = ","
    fault: str | None = None
    formulas: dict[tuple[int, int], str] = field(default_factory=dict)
    percents: set[tuple[int, int]] = field(default_factory=set)

    @property
    def points_usual(self) -> bool:
        return self.delimiter in ", "

    def __str__(self) -> str:
        return f"{self.path}" + (f", sheet {self.worksheet!r}" if self.worksheet else "")

    def check(self) -> None:
        if self.fault:
            raise ValueError(f"{self}, {self.fault}")

    def overflow(self, row: int) -> ValueError:
        return ValueError(
            f"{self}, row {row} has more cells than the header: does a number or a note hold a"
            f" {self.delimiter!r} outside quotes?"
        )

    def as_shown(self, row: int, column: int, value: float) -> float:
        """45 for a cell that shows 45%, which is how a CSV of it would be read."""
        return float(f"{100 * value:.14g}") if (row, column) in self.percents else value

    def with_percent(self, row: int, column: int, cell: Any) -> Any:
        """The text "45%" for a cell that shows this, and any other as it is."""
        is_share = (row, column) in self.percents and type(cell) in (int, float)
        return f"{self.as_shown(row, column, cell):.12g}%" if is_share else cell

    def cell(self, row: int, column: int) -> Any:
        """By its numbers, from 1."""
        cells = self.rows[row - 1] if row <= len(self.rows) else []
        return cells[column - 1] if column <= len(cells) else ""
