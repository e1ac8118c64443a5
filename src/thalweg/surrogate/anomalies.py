"""Signs that an objective is not exact although its repeats are equal: outliers, and jumps."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from thalweg.surrogate.training import TrainingData
from thalweg.surrogate.warps import typical

FARTHER = 7  # samples, beyond each, with which it is compared
ODD = 10.0  # times their gap above the best value, from which a value stands out
MOST_OUTLIERS = 2
NEGLIGIBLE = 1e-5  # of the first values' gap
# Twins differ by less than these shares of each parameter's size, and of its unit.
TWIN, TWIN_UNITS = 1e-10, 1e-7
NUDGE = 1e-12  # of each parameter's size, which makes a twin


def first_gap(data: TrainingData) -> float:
    """A scale for gains: how far the first values lie above the best. Some may be high on walls."""
    values = data.seen.values[data.seen.complete & ~data.bad]
    gaps = values[: 2 * data.domain.dim + 2] - values.min()
    return min(typical(gaps), float(gaps[0]) or np.inf)


def outliers(data: TrainingData, odd: float = ODD) -> list[np.ndarray]:
    """The points, measured once, whose values lie highest above those of points farther out.

    If a rare large value is among the results, measuring its point again shows it at once.
    """
    samples, domain = data.samples, data.domain
    if len(samples) <= FARTHER or (best := data.best(samples)) is None:
        return []
    offsets = abs(domain.offsets(samples.points, samples.points[best]))
    order = np.argsort((offsets / [typical(column) for column in offsets.T]).sum(1))
    gaps = abs(samples.values[order] - samples.values[best])
    farther = np.median(sliding_window_view(gaps[1:], FARTHER), axis=1)
    scores = gaps[: len(farther)] / (farther + NEGLIGIBLE * first_gap(data))
    ranked = np.argsort(-scores)
    rows = order[ranked[scores[ranked] > odd]]
    rows = rows[(samples.counts[rows] == 1) & ~samples.context[rows].any(1)]
    return list(filter(domain.allows, samples.points[rows[:MOST_OUTLIERS]]))


def twin_of(data: TrainingData, point: np.ndarray) -> np.ndarray:
    """A point that only a hash could tell from this one."""
    domain = data.domain
    nudge = np.minimum(NUDGE * _sizes(data, point), TWIN_UNITS / 10) * ~domain.discrete
    return point + np.where(point + 2 * nudge < domain.upper, nudge, -nudge)


def twin_differences(data: TrainingData) -> np.ndarray:
    """Between the values of points that are almost the same."""
    samples, dim = data.samples, data.domain.dim
    order = np.argsort(samples.points @ np.cos(np.arange(1, dim + 1)))  # twins end up side by side
    points = samples.points[order]
    reach = np.minimum(TWIN * _sizes(data, points[1:]), TWIN_UNITS)
    twins = (abs(np.diff(points, axis=0)) <= reach).all(1)
    twins &= ~np.diff(samples.context[order], axis=0).any(1)
    return abs(np.diff(samples.values[order]))[twins]


def jump(data: TrainingData) -> float:
    """The noise that twins show, where repeats show none. At a cliff only a few of them differ."""
    differences = twin_differences(data)
    if (
        data.noise.size
        or len(differences) < 2
        or np.quantile(differences, 0.2, method="lower") == 0
    ):
        return 0.0
    return float(np.median(differences))


def matters(data: TrainingData, difference: float) -> bool:
    return difference > NEGLIGIBLE * first_gap(data)


def _sizes(data: TrainingData, U: np.ndarray) -> np.ndarray:
    """The parameters' own sizes, in search units."""
    transform = data.domain.transform
    return abs(transform.to_user(U, rounded=False) / transform.slope(U))
