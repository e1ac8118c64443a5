"""Observations as a model wants them: repeats merged, and penalty values set aside."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from thalweg.surrogate.observations import Observations

# A flat top this many times higher than all other values spread is a stand-in for failure.
PENALTY_JUMP = 1e4
HUGE, GRADED_JUMP = 1e9, 1e6  # an uneven one's least size, and least ratio to all ordinary values
# Repeats that differ by less than this share of their size differ by rounding in double precision.
ROUNDING = 1e-14


@dataclass(frozen=True)
class Samples:
    """One row per distinct point.

    Attributes
    ----------
    ids
        The latest trial there.
    values, constraints
        Means over `counts` trials.
    scatter
        The sum of squared differences between those trials' values and their mean.
    variance
        The variance of the mean by the objective's own errors; NaN without them.
    """

    ids: np.ndarray
    points: np.ndarray
    values: np.ndarray
    counts: np.ndarray
    scatter: np.ndarray
    variance: np.ndarray
    constraints: np.ndarray

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(*(getattr(self, name)[rows] for name in self.__match_args__))

    @cached_property
    def violation(self) -> np.ndarray:
        """By how much each point breaks the measured constraints, each on its own scale."""
        if not self.constraints.size:
            return np.zeros(len(self))
        size = np.median(abs(self.constraints), axis=0)
        return (np.maximum(self.constraints, 0) / np.where(size > 0, size, 1)).sum(1)

    @property
    def repeats(self) -> int:
        return int(self.counts.sum()) - len(self)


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


def merge(seen: Observations, usable: np.ndarray) -> Samples:
    """The trials marked `usable`, with those at one point averaged."""
    ids = np.flatnonzero(usable)
    points, values = seen.points[ids] + 0.0, seen.values[ids]
    keys = points.view(f"V{points.shape[1] * points.itemsize}").ravel()
    _, latest, group, counts = np.unique(
        keys[::-1], return_index=True, return_inverse=True, return_counts=True
    )
    order = np.argsort(-latest)
    latest, counts = len(ids) - 1 - latest[order], counts[order]
    group = np.argsort(order)[group[::-1]]

    def mean(column: np.ndarray) -> np.ndarray:
        # Relative to one member, so that equal repeats give exactly their value.
        return column[latest] + np.bincount(group, column - column[latest][group]) / counts

    means = mean(values)
    deviations = values - means[group]
    deviations[abs(deviations) <= ROUNDING * abs(values)] = 0
    constraints = [mean(column) for column in seen.constraints[ids].T]
    return Samples(
        ids=ids[latest],
        points=points[latest],
        values=means,
        counts=counts,
        scatter=np.bincount(group, np.minimum(abs(deviations), 1e150) ** 2),
        variance=mean(seen.errors[ids] ** 2) / counts,
        constraints=np.reshape(constraints, (len(constraints), len(latest))).T,
    )
