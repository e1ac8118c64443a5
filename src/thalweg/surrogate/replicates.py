"""What a search without a model can honestly say about its answer.

Probes lie away from the recommendation, and the lowest of them is lucky, so neither gives its
value. A *check* measures the recommendation itself, a few times over. The answer is always a
checked point, with the mean and standard error of measurements that played no part in finding it.
"""

import math
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Self

import numpy as np

from thalweg.base.arrays import Array, copied
from thalweg.surrogate.error_bars import replicates_error
from thalweg.surrogate.noise import LARGEST, Doubt, Noise, beyond_rounding
from thalweg.surrogate.trend import Residuals, shows_trend

ENOUGH_FREEDOM = 8  # a check with fewer repeats borrows the rest from earlier ones
LEAST_BORROWED = 3  # since a check that misses the rare large values has a low mean and a short bar
STATED_FREEDOM = 30  # the worth, in repeats, of a noise level that the user states
MEMORY = 0.6  # the weight that earlier repeats keep at each check: noise changes along the way
SURE = 3.0  # standard errors
# Of the squared way from the start, the share that the second half of a run covers: it is at most
# a quarter with steady progress, and about all of it where noise alone moves the search.
STEADY, WANDERING = 0.2, 0.7


@dataclass
class Check:
    """The mean of `count` measurements at one point, made after `spent` evaluations."""

    point: Array
    spent: int
    value: float
    err: float
    noise: float
    count: int = 1


@dataclass
class Moments:
    """The count, mean and summed squared deviations of some values."""

    count: float = 0
    mean: float = 0.0
    scatter: float = 0.0

    def merged(self, values: list[float]) -> "Moments":
        count, mean, scatter = self.count, self.mean, self.scatter
        for value in values:
            count += 1
            deviation = value - mean
            mean += deviation / count
            scatter += deviation * (value - mean)
        return Moments(count, mean, min(scatter, count * LARGEST * LARGEST))


@dataclass
class Replicates:
    """All that the checks and probes have shown.

    Attributes
    ----------
    first, midway, best, latest
        Checks; `midway` at about half of the budget, and `best` by the top of its error bar.
    lowest
        The lowest single measurement: the answer if there is no noise.
    variance, freedom
        Of one measurement, pooled over recent checks, and its degrees of freedom.
    repeats
        The degrees of freedom of all checks.
    tied
        Whether different probes have tied, so that equal repeats do not rule out noise.
    drift
        By how much every value changes from one evaluation to the next.
    trail
        [spent, value, err] of the checks in the last three quarters of the run, and one before.
    opening, probes
        Of the probes before the second check, and of all of them.
    """

    first: Check | None = None
    midway: Check | None = None
    best: Check | None = None
    latest: Check | None = None
    lowest: Check | None = None
    variance: float = 0.0
    freedom: float = 0.0
    repeats: int = 0
    tied: bool = False
    drift: float = 0.0
    trail: list[list[float]] = field(default_factory=list)
    opening: Moments = field(default_factory=Moments)
    probes: Moments = field(default_factory=Moments)

    @property
    def noisy(self) -> bool:
        return self.variance > 0

    @property
    def noise(self) -> Noise:
        return _noise(self.variance, self.repeats, self.tied)

    def note_probes(self, points: Array, values: list[float], spent: int) -> None:
        """Take a round's values, in which NaN is missing and infinity is failed."""
        finite = [value for value in values if value < math.inf]
        if not finite:
            return
        self.probes = self.probes.merged(finite)
        if self.latest is None or self.first is None or self.latest.spent == self.first.spent:
            self.opening = self.probes
        if not self.noisy:
            self.tied = self.tied or len(set(finite)) < len(finite)
        least = min(finite)
        if self.lowest is None or (not self.noisy and least < self.lowest.value):
            point = copied(points[values.index(least)])  # a view would keep the whole round
            self.lowest = Check(point, spent, least, 0.0, 0.0)

    def with_check(self, point: Array, values: list[float], stated: float, spent: int) -> Self:
        """This and measurements at one point. `stated` is their variance, or NaN if unknown."""
        own = Moments().merged(values)
        freedom = len(values) - 1
        scatter = own.scatter if beyond_rounding(max(values) - min(values), own.mean) else 0.0
        if math.isnan(stated):
            wanted = max(ENOUGH_FREEDOM - freedom, LEAST_BORROWED) if scatter else ENOUGH_FREEDOM
            prior, weight = self.variance, min(self.freedom, wanted)
        else:
            prior, weight = stated, STATED_FREEDOM
        variance = (scatter + weight * prior) / (freedom + weight or 1)
        err = replicates_error(math.sqrt(variance), len(values), freedom + weight)
        check = Check(point, spent, own.mean, err, math.sqrt(variance), len(values))
        kept = MEMORY * self.freedom if math.isnan(stated) else STATED_FREEDOM
        pooled = replace(
            self,
            # A run of wins does not show that the noise has gone.
            variance=(scatter + kept * prior) / (freedom + kept) if scatter else prior,
            freedom=freedom + kept,
            repeats=self.repeats + freedom,
        )
        if pooled.noisy and not self.noisy:  # what was taken for exact was not
            pooled.best, pooled.trail = None, []
            if self.first is not None:
                pooled.first = replace(self.first, err=math.sqrt(pooled.variance))
        pooled._file(check)
        return pooled

    def _file(self, check: Check) -> None:
        if self.lowest is None or (not self.noisy and check.value < self.lowest.value):
            self.lowest = check
        if self.latest is not None and check.spent < self.latest.spent:
            return
        self.first, self.latest = self.first or check, check
        if self.best is None or _top(check) <= _top(self._aged(self.best)):
            self.best = check
        self.trail = [*self.trail, [check.spent, check.value, check.err]]
        while len(self.trail) > 1 and self.trail[1][0] <= check.spent / 4:
            self.trail = self.trail[1:]

    @property
    def answer(self) -> Check | None:
        """The lowest point if there is no noise; else the last checked, unless surely worse."""
        if not self.noisy and self.latest is not None:
            return self.lowest
        if self.best is not None and self.latest is not None:
            best = self._aged(self.best)
            return self.best if _above(self.latest, best.value, best.err) else self.latest
        return None

    def supported(self, point: Array) -> Array:
        """`point`, drawn back to the start if no gain shows and it seems to have wandered there."""
        first, midway, latest = self.first, self.midway, self.latest
        if not (first and midway and latest) or first.value - latest.value > 2 * first.noise:
            return point
        whole, late = (float(((point - check.point) ** 2).sum()) for check in (first, midway))
        if late <= STEADY * whole:
            return point
        share = max(WANDERING - late / (whole or late), 0) / (WANDERING - STEADY)
        return first.point + share * (point - first.point)

    @property
    def diverged(self) -> bool:
        """Whether the last check has surely lost most of what was gained since the first."""
        if self.first is None or self.best is None or self.latest is None:
            return False
        best = self._aged(self.best)
        gained = max(self._aged(self.first).value - best.value, 0)
        return _above(self.latest, best.value + 0.7 * gained, best.err)

    def _aged(self, check: Check) -> Check:
        """As it would have turned out at the time of the latest."""
        if not self.drift or self.latest is None:
            return check
        return replace(check, value=check.value + self.drift * (self.latest.spent - check.spent))

    @property
    def shows_trend(self) -> bool:
        """Whether the values vary more than noise does, or have fallen."""
        probes, opening, latest = self.probes, self.opening, self.latest
        if latest is None or probes.count < 2:
            return True
        if not self.noisy:
            return probes.scatter > 0 or probes.mean != latest.value
        noise, later = (
            Residuals(self.freedom, self.freedom * self.variance),
            probes.count - opening.count,
        )
        spread = Residuals(probes.count - 1, probes.scatter)
        louder = spread.squares > spread.freedom * self.variance
        if louder and shows_trend(noise.squares + spread.squares, noise, spread):
            return True
        # Or two levels explain more than one: the opening and the rest, or the probes and x.
        fall = max(opening.mean - probes.mean, 0) ** 2 * opening.count * probes.count / (later or 1)
        if shows_trend(spread.squares, Residuals(spread.freedom, max(spread.squares - fall, 0))):
            return True
        drop = (max(probes.mean - latest.value, 0) / (latest.err or math.inf)) ** 2
        return shows_trend(spread.freedom + drop, Residuals(spread.freedom, spread.freedom))

    def gained_under(self, tolerance: float) -> bool:
        """Whether the last three quarters of the run surely gained less than `tolerance`.

        Where the gap to the minimum falls at least as fast as 1/√n, less than that is left. A
        run whose first quarter gained no more than the rest is on a gentle slope, not at its end.
        """
        if self.first is None or len(self.trail) < 6 or self.trail[0][0] == self.first.spent:
            return False
        if not self.shows_trend:
            return False
        _, values, errs = np.array(self.trail).T
        early = abs(self.first.value - values[0]) + 2 * math.hypot(self.first.err, errs[0])
        if not self.noisy:
            return bool(np.ptp(values) <= min(tolerance, early / 2))
        half = len(values) // 2
        # Halves are compared, since single checks are too noisy. They differ by half the gain.
        gain = abs(values[:half].mean() - values[-half:].mean())
        err = math.hypot(*errs[:half], *errs[-half:]) / half
        return bool(2 * (gain + err) <= tolerance and 2 * gain <= early)


def _top(check: Check) -> float:
    return check.value + SURE * check.err


def _above(check: Check, level: float, err: float) -> bool:
    return check.value - level > SURE * math.hypot(check.err, err)


@lru_cache(16)  # it is asked for in every round, and changes only with a check
def _noise(variance: float, repeats: int, tied: bool) -> Noise:
    return Noise(math.sqrt(variance), repeats, doubt=Doubt.TIES if tied else Doubt.NONE)
