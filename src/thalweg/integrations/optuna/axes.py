"""Optuna's distributions as thalweg's parameters. Values are Optuna's internal ones: floats."""

import math
from dataclasses import dataclass
from typing import Any

from optuna.distributions import CategoricalDistribution, IntDistribution
from optuna.trial import FrozenTrial

from thalweg.space.declaration import LARGEST_INTEGER
from thalweg.space.parameters import Choice, Integer, Parameter, Real

# Two changes of range within so many uses are the objective's doing, not an edit between runs.
RECENT_USES = 10


@dataclass(frozen=True)
class Coordinate:
    """How one of Optuna's parameters is searched.

    Attributes
    ----------
    distribution
        The latest that a trial gave it. None where that varies from trial to trial: the search is
        then over the position, from 0 to 1, within whatever range a trial gives.
    """

    distribution: Any

    @property
    def parameter(self) -> Parameter:
        given = self.distribution
        if given is None:
            return Real(0, 1)
        if isinstance(given, CategoricalDistribution):
            return Choice(range(len(given.choices)))
        kind = Integer if isinstance(given, IntDistribution) else Real
        return kind(given.low, given.high, log=given.log, step=given.step)

    @property
    def middle(self) -> float:
        return 0.5 if self.distribution is None else value_at(self.distribution, 0.5)

    def coordinate(self, value: float, distribution: Any) -> float:
        return position_of(distribution, value) if self.distribution is None else value

    def value(self, coordinate: float, distribution: Any) -> float:
        if self.distribution is None:
            return value_at(distribution, coordinate)
        if distribution == self.distribution:
            return coordinate
        return value_at(distribution, position_of(self.distribution, coordinate))


class Axes:
    """Learns the parameters from trials, which need not all have the same ones."""

    def __init__(self) -> None:
        self.by_name: dict[str, Coordinate] = {}
        self.edited: set[str] = set()
        self._steady_uses: dict[str, float] = {}  # since the range last changed

    def note(self, name: str, distribution: Any) -> None:
        axis, uses = self.by_name.get(name), self._steady_uses.get(name, math.inf)
        if axis is None:
            self.by_name[name] = Coordinate(None if _too_wide(distribution) else distribution)
        elif axis.distribution is None or axis.distribution == distribution:
            self._steady_uses[name] = uses + 1
        else:
            varies = uses < RECENT_USES or _too_wide(distribution)
            self.by_name[name] = Coordinate(None if varies else distribution)
            self._steady_uses[name] = 0
            self.edited.add(name)


def internal_values(trial: FrozenTrial) -> dict[str, float]:
    return {name: trial.distributions[name].to_internal_repr(v) for name, v in trial.params.items()}


def value_at(distribution: Any, position: float) -> float:
    """The allowed value that lies this share of the way through the range, on its own scale."""
    if isinstance(distribution, CategoricalDistribution):
        count = len(distribution.choices)
        return min(int(position * count), count - 1)
    first, last = _ends(distribution)
    value = first + position * (last - first)
    value = math.exp(value) if distribution.log else value
    low, step = distribution.low, distribution.step
    if step is not None:
        value = low + round((value - low) / step) * step
    return min(max(value, low), distribution.high)


def position_of(distribution: Any, value: float) -> float:
    if isinstance(distribution, CategoricalDistribution):
        return (value + 0.5) / len(distribution.choices)
    first, last = _ends(distribution)
    value = math.log(value) if distribution.log else value
    return (value - first) / (last - first) if last > first else 0.5


def _ends(distribution: Any) -> tuple[float, float]:
    """Half a step beyond the bounds, so that the outer levels get their full share."""
    half = (distribution.step or 0) / 2
    low, high = distribution.low - half, distribution.high + half
    return (math.log(low), math.log(high)) if distribution.log else (low, high)


def _too_wide(distribution: Any) -> bool:
    """For an `Integer`, as a range of seeds may be."""
    whole = isinstance(distribution, IntDistribution)
    return whole and max(-distribution.low, distribution.high) > LARGEST_INTEGER
