"""Which levels are worth a search, and how much each may spend."""

import math

import numpy as np

from thalweg.base.calibration.misfit import Misfit
from thalweg.methods.protocol import Funds, Task

CHEAP = 0.45  # of the next level's price: a dearer level could not pay for its own checks
MOST_RUNGS = 4  # each needs trials of its own, to be matched to its neighbours
GUESSED_RATIO = 4.0  # between the prices of neighbours, until they have been timed
# What the coarse levels get before they have shown any worth, in trials at the last level. A search
# there takes at least four times as many, which bounds the loss to a level that misleads.
ON_TRUST, ON_TRUST_PER_PARAMETER = 1.0, 0.25
FRONTS = 2.5  # times as much, since a front takes that much longer to find than a minimum
MOST_STEPS = 15  # for each parameter, on trust: by then a descent has ended, however cheap it is
MOST_AVERAGED = 100  # for each parameter, under noise: more would lower it below any discrepancy
MOST_SHARE = 0.4  # of the budget, for all the coarse levels
KEPT = 3  # trials at the last level: the best point, a step from it, and a repeat for the noise
AMPLE = 6  # trials at the last level, of which one can be spared for the start


class Allowance:
    """After trials at these `levels`, with `room` for so many more.

    Attributes
    ----------
    rungs
        The levels from `lowest` up that are much cheaper than the next, and the last.
    ample
        Whether the start can be measured at the last level.
    """

    def __init__(
        self, task: Task, levels: np.ndarray, funds: Funds, room: int, lowest: int
    ) -> None:
        self.task, self.left, self.room = task, funds.left, room
        self.prices = prices = _guessed(funds.prices)
        self.last, self.counts = len(prices) - 1, np.bincount(levels, minlength=len(prices))
        self.total, self.trials = funds.left + self.counts @ prices, room + len(levels)
        whole = min(self.total / prices[-1], self.trials)
        self.ample = whole >= AMPLE
        # The posterior of a calibration needs the last level's slope in every direction.
        wanted = KEPT + task.domain.dim * isinstance(task.goal, Misfit)
        self._kept = max(min(wanted, whole // 2), 1)
        self.rungs = self._rungs(lowest, np.isnan(funds.prices))

    def _rungs(self, lowest: int, untimed: np.ndarray) -> list[int]:
        levels, prices, rungs = np.arange(self.last + 1), self.prices, [self.last]
        if untimed.any():
            levels = _evenly(levels)
        for level in levels[levels >= lowest][::-1].tolist():
            if prices[level] <= CHEAP * prices[rungs[0]]:
                rungs.insert(0, level)
        rungs = _evenly(np.array(rungs)).tolist()
        # A first design at the lowest, and then one trial at the last.
        design = self.task.domain.dim + 3
        paid = design * prices[rungs[0]] + prices[-1] <= self.total and design < self.trials
        return rungs if paid or self.counts[:lowest].any() else [self.last]

    def steps(self, level: int) -> int:
        """How many trials this level gets on trust."""
        dim, factor = self.task.domain.dim, 1 if self.task.goal.scalar else FRONTS
        trusted = (ON_TRUST + ON_TRUST_PER_PARAMETER * dim) * self.prices[-1] / self._sharers
        steps = factor * min(trusted / self.prices[level], MOST_STEPS * (dim + 1))
        return min(int(steps), self.share(level))

    def share(self, level: int) -> int:
        """How many it gets where every one counts, as under noise."""
        steps = MOST_SHARE * min(self.total / self.prices[level], self.trials) / self._sharers
        return int(min(steps, MOST_AVERAGED * (self.task.domain.dim + 1)))

    @property
    def _sharers(self) -> int:
        return max(len({*self.rungs, *np.flatnonzero(self.counts > 1).tolist()}) - 1, 1)

    @property
    def lavish(self) -> bool:
        """Whether the coarse levels have had their share."""
        counts, prices = self.counts[:-1], self.prices[:-1]
        return bool(max(counts @ prices / self.total, counts.sum() / self.trials) >= MOST_SHARE)

    def spare(self, level: int) -> int:
        """How many trials at this level would leave enough for the last."""
        owed = max(self._kept - (self.counts[-1] - self.ample), 1)
        count = min((self.left - owed * self.prices[-1]) / self.prices[level], self.room - owed)
        return int(max(count, 0))


def _evenly(levels: np.ndarray) -> np.ndarray:
    return levels[np.unique(np.linspace(0, len(levels) - 1, MOST_RUNGS).round().astype(int))]


def _guessed(prices: np.ndarray) -> np.ndarray:
    """For a level without a price, one from the nearest that has. None is quite free."""
    levels, known = np.arange(len(prices)), np.flatnonzero(~np.isnan(prices))
    if not len(known) or not np.nanmax(prices) > 0:
        return math.ulp(1.0) * GUESSED_RATIO ** (levels - levels[-1])
    nearest = known[abs(levels[:, None] - known).argmin(1)]
    prices = prices[nearest] * GUESSED_RATIO ** (levels - nearest)
    return np.asarray(np.maximum(prices, 1e-6 * prices.max()))
