"""The part of a range that an edit has added, which a search that has settled would not visit."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from optuna.distributions import CategoricalDistribution
from optuna.trial import FrozenTrial

from thalweg.integrations.optuna.axes import Coordinate, position_of
from thalweg.space.parameters import Parameter

SETTLED_USES = 5  # of the earlier range; with fewer, the first design still covers the new one
PER_PARAMETER, TRICKLE = 5, 0.15  # the trials that a whole new range is owed, at once and later on
TURNS = 3  # of so many trials, one stays with the search of the whole range
WIDE = 30  # the ratio of a part's ends from which half of its trials are on a log scale


class NewPart(NamedTuple):
    name: str
    low: float
    high: float

    def has(self, trial: FrozenTrial) -> bool:
        return self.name in trial.params and self.low <= trial.params[self.name] <= self.high

    def of(self, parameter: Any, number: int) -> Parameter:
        """The parameter within the part, for the trial with this number."""
        wide = 0 < WIDE * self.low < self.high and parameter.step in (None, 1)
        log = parameter.log or (wide and number % TURNS == 1)
        return replace(parameter, low=self.low, high=self.high, log=log)


def owed_part(
    axes: Mapping[str, Coordinate], edited: set[str], trials: Sequence[FrozenTrial], number: int
) -> NewPart | None:
    """The new part, of an `edited` range, that is furthest short of its trials."""
    debts = dict(_debts(axes, edited, trials)) if number % TURNS else {}
    part = max(debts, key=debts.__getitem__, default=None)
    return part if part is not None and debts[part] > 0 else None


def _debts(
    axes: Mapping[str, Coordinate], edited: set[str], trials: Sequence[FrozenTrial]
) -> Iterator[tuple[NewPart, float]]:
    for name in sorted(edited & axes.keys()):
        if (now := axes[name].distribution) is None or isinstance(now, CategoricalDistribution):
            continue
        uses = [trial for trial in trials if name in trial.params]
        before: list[Any] = [t.distributions[name] for t in uses if t.distributions[name] != now]
        if len(before) < SETTLED_USES:
            continue
        low, high = min(old.low for old in before), max(old.high for old in before)
        whole = PER_PARAMETER * (len(uses[-1].params) + 1) + TRICKLE * (len(uses) - len(before))
        for part in _beyond(name, now, low, high):
            share = position_of(now, part.high) - position_of(now, part.low)
            yield part, 1 + whole * share - sum(map(part.has, uses))


def _beyond(name: str, now: Any, low: float, high: float) -> Iterator[NewPart]:
    """The parts of the range that lie below `low` and above `high`, on its grid."""
    if step := now.step:
        low = now.low + step * math.ceil((low - now.low) / step - 1 - 1e-9)
        high = now.low + step * math.floor((high - now.low) / step + 1 + 1e-9)
    for ends in ((now.low, min(low, now.high)), (max(high, now.low), now.high)):
        if ends[0] < ends[1] or (step and ends[0] == ends[1]):
            yield NewPart(name, *ends)
