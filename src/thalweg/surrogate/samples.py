"""Observations as a model wants them: repeats merged, and penalty values set aside."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from thalweg.base.goal import violation
from thalweg.surrogate.noise import beyond_rounding
from thalweg.surrogate.observations import Observations

# A flat top this many times higher than all other values spread is a stand-in for failure.
PENALTY_JUMP = 1e4
HUGE, GRADED_JUMP = 1e9, 1e6  # an uneven one's least size, and least ratio to all ordinary values


@dataclass(frozen=True)
class Samples:
    """One row per distinct point.

    Attributes
    ----------
    ids
        The latest trial there.
    values, constraints
        Means over `counts` trials. Stated errors weigh the values.
    scatter, constraint_scatter
        The sums of squared differences between those trials and their means.
    variance
        The variance of the mean value by stated errors; NaN without them.
    doubt
        As in `Observations`.
    """

    ids: np.ndarray
    points: np.ndarray
    context: np.ndarray
    values: np.ndarray
    counts: np.ndarray
    scatter: np.ndarray
    variance: np.ndarray
    constraints: np.ndarray
    constraint_scatter: np.ndarray
    doubt: np.ndarray

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return type(self)(*(getattr(self, name)[rows] for name in self.__match_args__))

    @cached_property
    def violation(self) -> np.ndarray:
        return violation(self.constraints)

    @property
    def repeats(self) -> int:
        return int(self.counts.sum()) - len(self)

    def some(self, most: int) -> Self:
        """At most so many rows: the same every time, and in step with no pattern of probes."""
        if len(self) <= most:
            return self
        return self[np.sort(np.random.default_rng(0).choice(len(self), most, replace=False))]

    def at(self, point: np.ndarray) -> np.ndarray:
        """Which row, if any, is this point with today's fixed parameters."""
        return np.asarray((self.points == point).all(1) & ~self.context.any(1))


def penalised(values: np.ndarray) -> np.ndarray:
    """Which trials returned a huge value, such as 1e30, that says nothing of the slope."""
    gaps = values - np.nanmin(values, initial=np.inf)
    top = gaps >= 0.99 * np.nanmax(gaps, initial=0)
    rest = np.nanmax(gaps[~top], initial=0)
    return (top & (rest > 0) & (gaps / PENALTY_JUMP > rest)) | _graded_penalty(values)


def _graded_penalty(values: np.ndarray) -> np.ndarray:
    """Penalties of several sizes, such as 1e30 times a violation.

    Convergence leaves such jumps too, but then the first trials all lie above them.
    """
    if not (values >= HUGE).any():
        return np.zeros(len(values), bool)
    sizes = abs(values[np.isfinite(values)])
    start, sizes = sizes[:3].min(), np.sort(sizes)
    below, above = sizes[:-1], sizes[1:]
    jumps = (above >= HUGE) & (above / GRADED_JUMP > below) & (below >= start) & (below > 0)
    return values >= above[jumps].min(initial=np.inf)


def best_and_drawn(ranks: np.ndarray, most: int) -> np.ndarray:
    """Up to `most` rows, in order: a quarter are the lowest in rank, and the rest a fixed draw."""
    if len(ranks) <= most:
        return np.arange(len(ranks))
    luck = np.random.default_rng(0).random(len(ranks))
    luck[ranks.argsort()[: most // 4]] = 0
    return np.sort(luck.argsort()[:most])


def places(seen: Observations, ids: np.ndarray) -> np.ndarray:
    """A key for each of these trials, which is equal between repeats."""
    rows = np.hstack([seen.points[ids], seen.context[ids]]) + 0.0
    return rows.view(f"V{rows.shape[1] * rows.itemsize}").ravel()


def merge(seen: Observations, usable: np.ndarray) -> Samples:
    """The trials marked `usable`, with those at one point averaged. Values may be (n, k)."""
    ids = np.flatnonzero(usable)
    points, context = seen.points[ids] + 0.0, seen.context[ids] + 0.0
    _, latest, group, counts = np.unique(
        places(seen, ids)[::-1], return_index=True, return_inverse=True, return_counts=True
    )
    order = np.argsort(-latest)
    latest, counts = len(ids) - 1 - latest[order], counts[order]
    group = np.argsort(order)[group[::-1]]

    by_group, starts = np.argsort(group, kind="stable"), np.cumsum(counts) - counts

    def moments(values: np.ndarray, weights: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        if len(latest) == len(ids):
            return values, np.zeros(values.shape)
        # Relative to one member, so that equal repeats give exactly their value.
        own = values.T
        above = np.add.reduceat((weights * (own - own[..., latest[group]])).T[by_group], starts)
        means = own[..., latest] + above.T / counts
        squares = weights * beyond_rounding(own - means[..., group], own) ** 2
        return means.T, np.add.reduceat(squares.T[by_group], starts)

    weights, variance = _weights(seen.errors[ids], group, counts)
    values, scatter = moments(seen.values[ids], weights)
    constraints, constraint_scatter = moments(seen.constraints[ids], 1.0)
    return Samples(
        ids=ids[latest],
        points=points[latest],
        context=context[latest],
        values=values,
        counts=counts,
        scatter=scatter,
        variance=variance,
        constraints=constraints,
        constraint_scatter=constraint_scatter,
        doubt=seen.doubt[ids[latest]],
    )


def _weights(
    errors: np.ndarray, group: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray | float, np.ndarray]:
    """Inverse variances, scaled to average 1 at each point, and the variances of the means.

    A repeat without an error counts as the average of those with one. So does an error of 0,
    which is what a formula gives for a count of 0.
    """
    if not (stated := errors > 0).any():
        return 1.0, np.full(len(counts), np.nan)
    variances = np.where(stated, errors.clip(1e-150, 1e150) ** 2, 0)
    number = np.bincount(group, stated)
    usual = np.where(number > 0, np.bincount(group, variances) / np.maximum(number, 1), 1)
    precisions = 1 / np.where(stated, variances, usual[group])
    total = np.bincount(group, precisions)
    return precisions / total[group] * counts[group], np.where(number > 0, 1 / total, np.nan)
