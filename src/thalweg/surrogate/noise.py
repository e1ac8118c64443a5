"""Whether measurements are noisy, and how much. Every method judges that here."""

import math
from dataclasses import dataclass
from enum import Enum
from typing import TypeVar

import numpy as np

from thalweg.surrogate.warps import typical

ROUNDING = 1e-14  # repeats that differ by less than this share of their size differ by rounding
LARGEST = 1e100  # differences are cut here, so that sums of their squares stay finite
ENOUGH_REPEATS = 3  # give the size of noise well enough to decide how to search
TRIALS_PER_REPEAT = 10  # while there is reason to doubt equal repeats
FEW_VALUES = 3  # with no more, a repeat of noise is equal about half the time
MOST_GAMES = 100  # that a value may be a count or a share of, and still often repeat by chance
ROUND_VALUES = 8  # that must all have few digits; round parameters give a few by themselves
TIED = 0.8  # the share of distinct values below which ties are no accident
RESOLUTION = 1e-5  # of the values' usual gaps: a global model resolves no smaller noise
UNREPEATED = "Too few points were measured twice, so the noise is not known."

Numbers = TypeVar("Numbers", float, np.ndarray)


class Doubt(Enum):
    """Why equal repeats might hide noise, and so how many of them it takes to rule that out."""

    NONE = 1
    WHOLE = 4  # the values could be counts, two of which are equal now and then
    ROUGH = 8  # the values are not those of a smooth function, as if a coin's flip were added
    TIES = 20  # different points give the same value
    COUNTS = 24  # a chance of 1 in 5 stays hidden from so many in under 1% of runs


@dataclass(frozen=True)
class Noise:
    """An estimate of the standard deviation of one measurement.

    Attributes
    ----------
    size
        0 while there is no sign of any.
    repeats
        How many measurements of a point there have been beyond its first.
    stated
        Whether the user or the objective gave it.
    rounded
        Whether the values have so few digits that one pair of repeats may agree by luck.
    """

    size: float = 0.0
    repeats: int = 0
    stated: bool = False
    doubt: Doubt = Doubt.NONE
    rounded: bool = False

    @property
    def known(self) -> bool:
        """Whether anything at all shows its size."""
        return self.stated or self.size > 0 or self.repeats > self.rounded

    def ruled_out(self, least_repeats: int = 1) -> bool:
        enough = self.repeats >= max(least_repeats, self.doubt.value, 1 + self.rounded)
        return self.size == 0 and (self.stated or enough)

    def resolved(self, gaps: np.ndarray) -> bool:
        """Whether a global model can see it, in values that lie so far above the lowest."""
        return self.size > RESOLUTION * typical(gaps)

    def hidden(self, values: np.ndarray) -> float:
        """How far the mean may lie from equal repeats of what could be counts, given the values.

        After n equal ones, another outcome has a chance of 1 in n + 2.
        """
        if self.size or self.ruled_out() or self.doubt not in (Doubt.WHOLE, Doubt.COUNTS):
            return 0.0
        return float(np.diff(np.unique(values)).min(initial=1)) / (self.repeats + 2)

    def wants_repeat(self, values: np.ndarray, dim: int) -> bool:
        """Whether a search that has these values, one a point, should measure a point again."""
        if self.stated or self.ruled_out():
            return False
        if self.size:
            return self.repeats < ENOUGH_REPEATS
        rounds = len(values) // TRIALS_PER_REPEAT
        if self.doubt is Doubt.COUNTS and len(set(values.tolist())) <= FEW_VALUES < len(values):
            return self.repeats < len(values)
        # Exact functions are often rough too, so a short run is spared.
        return self.repeats <= (max(rounds - dim, 0) if self.doubt is Doubt.ROUGH else rounds + 1)

    def loudness(self, values: np.ndarray, dim: int) -> float:
        """The size as a share of the gaps between the best few of the values."""
        if not self.size or len(values) < 2:
            return 0.0
        lowest = np.sort(values)[[0, min(len(values) // 2, dim + 1)]]
        return self.size / gap if (gap := float(lowest[1] - lowest[0])) else math.inf


def beyond_rounding(differences: Numbers, sizes: Numbers) -> Numbers:
    """The sizes of differences between repeats; 0 where floating point explains them."""
    return np.minimum(abs(differences), LARGEST) * (abs(differences) > ROUNDING * abs(sizes))


def doubt_of(values: np.ndarray, *, grid: bool = False, rough: bool = False) -> Doubt:
    """From the values at different points. On a `grid`, ties may come of symmetry."""
    distinct = len(set(values.tolist()))
    tied = distinct < min(TIED * len(values), len(values) - 1) or distinct == 1 < len(values)
    binary = 0 < distinct <= 2 and set(values.tolist()) <= {-1, 0, 1}
    if binary or ((tied or grid) and _like_counts(values)):
        return Doubt.COUNTS
    if tied and not grid:
        return Doubt.TIES
    if rough:
        return Doubt.ROUGH
    whole = distinct > 1 and not grid and (values == values.round()).all()
    return Doubt.WHOLE if whole else Doubt.NONE


def look_rounded(values: np.ndarray) -> bool:
    """Whether they have at most three digits within their range."""
    if len(values) < ROUND_VALUES:
        return False
    with np.errstate(all="ignore"):
        steps = values / 10 ** (np.floor(np.log10(np.ptp(values))) - 2)
        return bool((abs(steps - steps.round()) < 1e-6).all())


def _like_counts(values: np.ndarray) -> bool:
    """Whether they could all be small counts, or shares of a few games."""
    counts = np.outer(np.arange(1, MOST_GAMES + 1), np.unique(values).clip(-1e6, 1e6))
    whole = np.isclose(counts, counts.round(), rtol=1e-7, atol=0) & (abs(counts) <= MOST_GAMES)
    return bool(whole.all(1).any())
