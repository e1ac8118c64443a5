"""Signs in the history that values are not what their repeats suggest: outliers, and jumps."""

from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from thalweg.space.domain import Domain
from thalweg.surrogate.spikes import SPIKE, Spikes, spikes_by_repeats
from thalweg.surrogate.training import TrainingData
from thalweg.surrogate.warps import LEAST_GAP, typical

FARTHER = 7  # samples, beyond each, with which it is compared
NEGLIGIBLE = 1e-5  # of the first values' gap
# Twins differ by less than these shares of each parameter's size, and of its unit.
TWIN, TWIN_UNITS = 1e-10, 1e-7
NUDGE = 1e-12  # of each parameter's size, which makes a twin


class RawTrials:
    """What the trials show without a model."""

    def __init__(self, data: TrainingData) -> None:
        self.data = data

    @cached_property
    def first_gap(self) -> float:
        """A scale for gains: how far the first values, some high on walls, lie above the best."""
        values = self.data.seen.values[self.data.seen.complete & ~self.data.bad]
        gaps = values[: 2 * self.data.domain.dim + 2] - values.min()
        return min(typical(gaps), float(gaps[0]) if gaps[0] > LEAST_GAP else np.inf)

    def matters(self, difference: float) -> bool:
        return difference > NEGLIGIBLE * self.first_gap

    @cached_property
    def spikes(self) -> Spikes:
        return spikes_by_repeats(self.data)

    def outliers(self, most: int, noise: float = 0.0, least: float = 0.0) -> list[np.ndarray]:
        """The points, measured once, whose values lie highest above those of points farther out.

        If a rare large value is among the results, measuring its point again shows it at once.
        `least` is the ratio of those gaps above the best value from which a point counts.
        """
        samples, domain = self.data.samples, self.data.domain
        if len(samples) <= FARTHER * bool(least) or (best := self.data.best(samples)) is None:
            return []
        offsets = abs(domain.offsets(samples.points, samples.points[best]))
        order = np.argsort((offsets / [typical(column) for column in offsets.T]).sum(1))
        gaps = abs(samples.values[order] - samples.values[best])
        around = np.median(sliding_window_view(gaps, min(FARTHER, len(gaps))), axis=1)
        farther = around[np.minimum(np.arange(len(gaps)) + 1, len(around) - 1)]
        scores = gaps / (farther + NEGLIGIBLE * self.first_gap + noise) * (gaps > SPIKE * noise)
        scores[len(around) - 1 :] *= not least  # nothing lies beyond the outermost
        ranked = np.argsort(-scores)
        rows = order[ranked[scores[ranked] > least]]
        rows = rows[~self.data.seen.stopped[samples.ids[rows]]]
        rows = rows[(samples.counts[rows] == 1) & ~samples.context[rows].any(1)]
        return list(filter(domain.allows, samples.points[rows[:most]]))

    @cached_property
    def twin_differences(self) -> np.ndarray:
        """Between the values of points that are almost the same."""
        samples, domain = self.data.samples, self.data.domain
        # Twins end up side by side.
        order = np.argsort(samples.points @ np.cos(np.arange(1, domain.dim + 1)))
        points = samples.points[order]
        reach = np.minimum(TWIN * _sizes(domain, points[1:]), TWIN_UNITS)
        twins = (abs(np.diff(points, axis=0)) <= reach).all(1)
        twins &= ~np.diff(samples.context[order], axis=0).any(1)
        return abs(np.diff(samples.values[order]))[twins]

    @cached_property
    def jump(self) -> float:
        """The noise that twins show, where repeats show none. At a cliff only a few differ."""
        if self.data.noise.size or len(differences := self.twin_differences) < 2:
            return 0.0
        return float(np.median(differences) * (np.quantile(differences, 0.2, method="lower") > 0))


def twin_of(domain: Domain, point: np.ndarray) -> np.ndarray:
    """A point that only a hash could tell from this one."""
    nudge = np.minimum(NUDGE * _sizes(domain, point), TWIN_UNITS / 10) * ~domain.discrete
    return point + np.where(point + 2 * nudge < domain.upper, nudge, -nudge)


def _sizes(domain: Domain, U: np.ndarray) -> np.ndarray:
    """The parameters' own sizes, in search units."""
    return abs(domain.transform.to_user(U, rounded=False) / domain.transform.slope(U))
