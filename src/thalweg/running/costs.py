"""The one place that says what a trial costs, and what `max_cost` still pays for."""

import math
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from thalweg.base.trial import Trial
from thalweg.methods.protocol import Funds
from thalweg.running.settings import Settings
from thalweg.space.declaration import Declaration
from thalweg.space.parameters import Fidelity

UNLIMITED = sys.maxsize // 4  # the budget of a run that only its cost ends
ROUNDING = 1e-9  # of max_cost: twenty-seven 27ths must fit into 1


@dataclass(frozen=True)
class Tariff:
    """How trials are paid for.

    Attributes
    ----------
    limit, steps
        `max_cost`, and the last step of a trial that reports as it goes.
    column, levels, given
        Where a row has the fidelity, if it does; its number of levels; and their stated costs.
    """

    limit: float | None
    steps: int | None
    column: int | None
    levels: int
    given: tuple[float, ...] | None

    @classmethod
    def of(cls, table: Declaration, limit: float | None, steps: int | None) -> "Tariff":
        levels = 1 if table.fidelity is None else len(table.offered(table.fidelity))
        tariff = cls(limit, steps, table.fidelity, levels, table.costs)
        if limit is not None and tariff.in_advance:
            least = max(map(tariff.whole, range(levels))) / (steps or 1)
            if least > limit * (1 + ROUNDING):
                what = "one step" if steps else "one trial at every level"
                raise ValueError(f"max_cost is {limit:g}, but must pay for {what}: {least:g}")
        elif limit == 0:
            raise ValueError("max_cost must be above 0")
        return tariff

    @property
    def counts(self) -> bool:
        """Whether costs matter to the run."""
        return self.limit is not None or self.column is not None or self.steps is not None

    @property
    def in_advance(self) -> bool:
        return self.given is not None or self.steps is not None

    def level(self, trial: Trial) -> int:
        last = self.levels - 1
        if self.column is None or trial.row is None:
            return last
        return min(round(trial.row[self.column]), last)

    def coarse(self, trial: Trial) -> bool:
        return self.levels > 1 and self.level(trial) < self.levels - 1

    def whole(self, level: int) -> float:
        """Of a trial that runs to its end, where that is known in advance."""
        return float(self.steps or 1) if self.given is None else self.given[level]

    def known(self, trial: Trial, ahead: int = 0) -> float | None:
        """By its steps, with so many more, or else by its level."""
        if reports := trial.reports:
            steps = max(reports[-1].step, len(reports)) + ahead
        elif ahead or (self.steps and trial.error is not None):
            steps = 1  # the first, which is under way or has failed
        else:
            return self.whole(self.level(trial)) if self.in_advance else None
        if self.given is None:
            return float(steps)
        return self.given[self.level(trial)] * (steps / self.steps if self.steps else 1)

    def cost(self, trial: Trial) -> float | None:
        """As it is `known`, or else as its `Measurement` says."""
        return trial.cost if (known := self.known(trial)) is None else known


def seconds_of(trial: Trial) -> float | None:
    return trial.outcome.details.seconds or trial.duration


def timed(settings: Settings) -> bool:
    """Whether the seconds of each call may be needed, without those that it waited."""
    entries = settings.space.values() if isinstance(settings.space, Mapping) else ()
    costs = [entry.cost for entry in entries if isinstance(entry, Fidelity)]
    return None in costs if costs else settings.max_cost is not None


class Costs:
    """The account of a ledger's trials, without those that were added.

    A trial costs 1 for each step that it reported, or else what its level does, or else what its
    `Measurement` says, or else the seconds it took. Seconds are not mixed with other units: where
    any trial has a cost of another kind, one without, such as a failure, costs the usual.
    """

    def __init__(
        self, tariff: Tariff, trials: Sequence[Trial], pending: Mapping[int, Trial]
    ) -> None:
        self.tariff, self._trials, self._pending = tariff, trials, pending
        self.paired = False
        self._read, self._open = 0, list[int]()  # how many trials, and which were pending then
        # For each level: how many trials have a cost, and its sum; the same for seconds.
        self._sums = [[0.0] * 4 for _ in range(tariff.levels)]

    def _tally(self) -> list[list[float]]:
        count, tariff = len(self._trials), self.tariff
        unread = [*(i for i in self._open if i < count), *range(self._read, count)]
        self._read, self._open = count, [i for i in unread if i in self._pending]
        for trial in map(self._trials.__getitem__, unread):
            if trial.id not in self._pending and self._pays(trial):
                cost = tariff.cost(trial)
                sums, at = self._sums[tariff.level(trial)], 2 * (cost is None)
                sums[at] += 1
                sums[at + 1] += (seconds_of(trial) or 0.0) if cost is None else cost
        return self._sums

    def _pays(self, trial: Trial) -> bool:
        return not (trial.added or (self.paired and trial.id % 2))  # a pair is paid for once

    def _finished(self) -> tuple[float, list[float]]:
        """What the finished trials have cost, and the mean at each level; NaN where unknown."""
        sums = self._tally()
        at = 0 if any(level[0] for level in sums) else 2
        means = [level[at + 1] / level[at] if level[at] else math.nan for level in sums]
        spent = sum(level[at + 1] for level in sums)
        if at == 0:
            spent += sum(s[2] * mean for s, mean in zip(sums, _filled(means), strict=True))
        return spent, means

    def _prices(self, means: list[float]) -> list[float]:
        """What to set aside for a trial at each level."""
        tariff = self.tariff
        return (
            list(map(tariff.whole, range(tariff.levels))) if tariff.in_advance else _filled(means)
        )

    def _under_way(self) -> list[Trial]:
        return [trial for trial in self._pending.values() if self._pays(trial)]

    @property
    def spent(self) -> float:
        """By the finished trials, and by the steps of those that are running."""
        steps = (self.tariff.known(t) or 0.0 for t in self._under_way() if t.reports)
        return self._finished()[0] + sum(steps)

    def _left(self, spent: float, prices: list[float]) -> float:
        if (limit := (tariff := self.tariff).limit) is None:
            return math.inf
        held = sum(
            max(prices[tariff.level(t)], (t.reports and tariff.known(t, ahead=1)) or 0.0)
            for t in self._under_way()
        )
        return limit * (1 + ROUNDING) - spent - (0 if math.isnan(held) else held)

    def affordable(self) -> int:
        """How many trials can start now, at any levels; UNLIMITED while none costs anything."""
        spent, means = self._finished()
        left, price = self._left(spent, prices := self._prices(means)), max(prices)
        if not price > 0:
            return UNLIMITED
        # The last curve gets the steps that are left.
        spare = price * (1 - 1 / self.tariff.steps) if self.tariff.steps else 0.0
        return int(np.clip((left + spare) // price, 0, UNLIMITED)) * (1 + self.paired)

    def expected(self) -> int | None:
        """How many more trials at the last level it should pay for; None while that is unknown."""
        spent, means = self._finished()
        prices = self._prices(means)
        # Curves that are stopped cost less than the whole.
        usual = means[-1] if self.tariff.steps and means[-1] > 0 else prices[-1]
        if self.tariff.limit is None or not usual > 0:
            return None
        count = int(np.clip(self._left(spent, prices) // usual, 0, UNLIMITED)) * (1 + self.paired)
        return max(count, self.affordable())

    def allows_step(self, trial: Trial) -> bool:
        """Whether a running trial's next step is paid for."""
        return (self.tariff.known(trial, ahead=1) or 0.0) <= self._left_for(trial)

    def paid_steps(self, trial: Trial) -> float:
        """Of a trial that is starting, where `steps` is given."""
        tariff = self.tariff
        step = tariff.whole(tariff.level(trial)) / (tariff.steps or 1)
        return self._left_for(trial) / step if step else math.inf

    def _left_for(self, trial: Trial) -> float:
        """Earlier trials may run to their end, and later ones take a step."""
        tariff = self.tariff
        if tariff.limit is None or trial.added:
            return math.inf
        left = tariff.limit * (1 + ROUNDING) - self._finished()[0]
        for other in self._under_way():
            whole = tariff.whole(tariff.level(other)) if other.id < trial.id else 0.0
            left -= max(tariff.known(other, ahead=1) or 0.0, whole) * (other.id != trial.id)
        return left

    def funds(self) -> Funds:
        spent, means = self._finished()
        prices = self._prices(means)
        usual = means if self.tariff.given is None else prices
        return Funds(np.array(usual), spent, self._left(spent, prices))


def _filled(means: list[float]) -> list[float]:
    """A level that has not been tried costs at least as much as the dearest that has."""
    dearest = max((mean for mean in means if not math.isnan(mean)), default=math.nan)
    return [dearest if math.isnan(mean) else mean for mean in means]
