"""The differences within pairs of probes, and their usual size."""

import math
from dataclasses import dataclass, field

RECENT_RISES = 24  # enough for a steady median, and few enough to follow a fast descent
LARGEST_RISE = 3.0  # in typical rises: one wild value or failure moves x no more than this


def rises_of(values: list[float]) -> list[float]:
    """Half the difference within each pair: ±∞ if one failed, NaN if both did or one is missing."""
    return [values[i - 1] / 2 - values[i] / 2 for i in range(1, len(values), 2)]


@dataclass
class Rises:
    """A unit for rises that neither a few huge ones nor many ties can spoil.

    Attributes
    ----------
    recent
        The sizes of the last rises that were not 0.
    typical
        Their root mean square, by way of their median. Rises are measured in this unit.
    """

    recent: list[float] = field(default_factory=list)
    typical: float = 0.0

    def standardised(self, rises: list[float]) -> list[float]:
        """The rises in typical units and limited, with 0 for those that are unknown."""
        sizes = [size for size in map(abs, rises) if 0 < size < math.inf]
        self.recent = (self.recent + sizes)[-max(RECENT_RISES, len(sizes)) :]
        if sizes:
            self.typical = 1.48 * sorted(self.recent)[(len(self.recent) - 1) // 2]
        unit = self.typical or 1.0
        return [
            ratio if abs(ratio := rise / unit) <= LARGEST_RISE else _limit(rise) for rise in rises
        ]


def _limit(rise: float) -> float:
    return math.copysign(LARGEST_RISE, rise) if rise == rise else 0.0
