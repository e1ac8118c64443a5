"""The differences within pairs of probes, and their usual size."""

import math
from dataclasses import dataclass, field

RECENT_DIFFERENCES = 24  # enough for a steady median, and few enough to follow a fast descent
LARGEST_DIFFERENCE = 3.0  # in typical ones: a wild value or failure moves x no more than this


def central_differences(values: list[float]) -> list[float]:
    """Half the difference within each pair: ±∞ if one failed, NaN if both did or one is missing."""
    return [values[i - 1] / 2 - values[i] / 2 for i in range(1, len(values), 2)]


@dataclass
class DifferenceScale:
    """A unit for differences that neither a few huge ones nor many ties can spoil.

    Attributes
    ----------
    recent
        The sizes of the last differences that were not 0.
    typical
        Their root mean square, by way of their median. It is the unit of differences.
    """

    recent: list[float] = field(default_factory=list)
    typical: float = 0.0

    def standardised(self, differences: list[float]) -> list[float]:
        """The differences in typical units and limited, with 0 for those that are unknown."""
        sizes = [size for size in map(abs, differences) if 0 < size < math.inf]
        self.recent = (self.recent + sizes)[-max(RECENT_DIFFERENCES, len(sizes)) :]
        if sizes:
            self.typical = 1.48 * sorted(self.recent)[(len(self.recent) - 1) // 2]
        unit = self.typical or 1.0
        return [
            ratio if abs(ratio := difference / unit) <= LARGEST_DIFFERENCE else _limit(difference)
            for difference in differences
        ]


def _limit(difference: float) -> float:
    return math.copysign(LARGEST_DIFFERENCE, difference) if difference == difference else 0.0
