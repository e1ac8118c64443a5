"""Whether values depend on the point at all, and whether they depend on the time."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

EVIDENCE = 5.0  # nats; the freedom of a fitted description buys a few on pure noise
# The chances that noise alone looks so much like drift, at which it is suspected and believed.
SUSPECTED_DRIFT, SURE_DRIFT = 0.05, 2e-4


class Residuals(NamedTuple):
    """What a description leaves of some values: their degrees of freedom, and sum of squares."""

    freedom: float
    squares: float


def shows_trend(squares: float, *explained: Residuals) -> bool:
    """Whether a description is clearly likelier than one level and one noise for all values.

    That leaves these `squares`. The description leaves groups of residuals, each with its noise.
    """
    if not squares > 0:
        return False
    variance = squares / sum(part.freedom for part in explained)
    gains = (n / 2 * math.log(variance / (left / n + 1e-300)) for n, left in explained if n)
    return sum(gains) > EVIDENCE


class Drift(NamedTuple):
    """The change in value from one trial to the next, or 0; and whether there may be any."""

    slope: float = 0.0
    suspected: bool = False


def drift_of(times: np.ndarray, values: np.ndarray, group: np.ndarray) -> Drift:
    """From repeats alone, which `group` numbers by their point: no progress can pass for drift.

    It is believed only if it stands without the measurement that speaks most for it.
    """
    repeated = np.bincount(group)[group] > 1
    times, values, group = times[repeated], values[repeated], group[repeated]
    slope, chance, support = _slope_within(times, values, group)
    if chance > SURE_DRIFT:
        return Drift(suspected=chance < SUSPECTED_DRIFT)
    rest = np.arange(len(times)) != support.argmax()
    sure = _slope_within(times[rest], values[rest], group[rest])[1] < 10 * SURE_DRIFT
    return Drift(slope * sure, suspected=True)


def _slope_within(
    times: np.ndarray, values: np.ndarray, group: np.ndarray
) -> tuple[float, float, np.ndarray]:
    """The slope within the groups, the chance of so steep a one, and each value's part in it."""
    _, group, counts = np.unique(group, return_inverse=True, return_counts=True)
    t, y = (column - (np.bincount(group, column) / counts)[group] for column in (times, values))
    if (freedom := len(t) - len(counts) - 1) < 1 or not y.any():
        return 0.0, 1.0, t
    unit = abs(y).max()
    slope, leverage = t @ (y := y / unit) / (t @ t), np.bincount(group, t * t)
    # Values that tie are few, and a line can pass through them by luck.
    tied = len(np.unique(values)) < len(values)
    squares = np.bincount(group, (y if tied else y - slope * t) ** 2)
    # The noise may be larger than usual at the very point that spans the time.
    own = leverage @ (squares / np.maximum(counts - 1, 1)) / leverage.sum()
    error = math.sqrt(max(squares.sum() / freedom, own) / leverage.sum()) + 1e-300
    return slope * unit, float(2 * special.stdtr(freedom, -abs(slope) / error)), slope * t * y
