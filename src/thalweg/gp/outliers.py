"""Wild values, such as a code for "missing" or a slip of units, which would swamp a fit."""

import numpy as np
from scipy.spatial import KDTree

from thalweg.gp.kernels.base import spread

# A suspect lies beyond the other values by this many times their whole range. It must then miss
# their prediction by as much, and by so many standard deviations.
BEYOND, DEVIATIONS = 3.0, 10.0
# Suspects are at most this share of the values. Among fewer than its inverse there are none.
MOST = 0.1
# A value leans if it is this many median deviations from the median: 3.4 σ, were they normal.
LEANING = 5.0


def suspects(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The rows of a few values that lie far from all the others, each on its own.

    One is borne out, as on a narrow peak, if its nearest neighbour is as far, or one near it leans
    the same way.
    """
    most, none = int(MOST * len(y)), np.empty(0, int)
    y = y - np.median(y)
    order = np.argsort(np.abs(y))
    ranges = np.maximum.accumulate(y[order]) - np.minimum.accumulate(y[order])
    last = ranges[len(y) - most - 1 :]
    leaps = np.flatnonzero((last[1:] > (1 + BEYOND) * last[:-1]) & (last[:-1] > 0))
    if not len(leaps):
        return none
    rows, scaled = np.sort(order[len(y) - most + leaps[0] :]), X / spread(X)
    near = KDTree(scaled).query(scaled[rows], k=min(2 * X.shape[1] + 3, len(y)))[1]
    suspect = np.isin(near, rows)
    leaning = y[near] * np.sign(y[rows, None]) > LEANING * np.median(np.abs(y))
    return none if suspect[:, :2].all(axis=1).any() or (leaning & ~suspect).any() else rows


def are_wild(misses: np.ndarray, std: np.ndarray, others: np.ndarray) -> bool:
    """Whether the suspects' `misses` of a fit to the `others` are beyond all that it allows."""
    return bool(np.all(misses > np.maximum(DEVIATIONS * std, BEYOND * np.ptp(others))))
