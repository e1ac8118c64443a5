"""Which points set the scale, when some lie far from the rest.

A mistyped input, or a second cluster, makes the spread of a column say nothing of the distances
over which the function changes. But a factor that was set to two levels, and recorded with small
errors, looks just the same. So these functions only offer readings, and the evidence decides.
"""

import math

import numpy as np

MOST, CLUSTER = 0.75, 0.25  # shares of the points: all but the strays, and one of a few clusters
LEAST_CORE = 6  # points: fewer often lie close together by chance
REACH = 1.5  # beyond the core, in widths that all the points would fill at the core's density
INFLATION = 4.0  # of a spread, up to which the usual starts and priors cope
LEAST_NEAR = 4  # points to take a scale from


def readings(X: np.ndarray) -> list[np.ndarray]:
    """Masks, (n,), of each set short of all the points that might set the scale."""
    found: list[np.ndarray] = []
    for near in (near_rows(X, MOST), near_rows(X, CLUSTER)):
        if LEAST_NEAR <= near.sum() < len(X) and not any((near == old).all() for old in found):
            found.append(near)
    return found


def near_rows(X: np.ndarray, share: float) -> np.ndarray:
    """Which rows, (n,), lie near the densest `share` of the values in every column."""
    near = np.ones(len(X), dtype=bool)
    if len(X) <= LEAST_NEAR:
        return near
    low, high = _surroundings(X, share)
    for column in X.T[((low > X) | (high < X)).any(axis=0)]:
        # Among the rows that are left, so that columns with the same clusters keep the same one.
        if len(values := column[near]) > LEAST_NEAR:
            low, high = _surroundings(values[:, None], share)
            inside = (low <= column) & (column <= high)
            if np.std(values) > INFLATION * np.std(column[near & inside]):
                near &= inside
    return near


def _surroundings(X: np.ndarray, share: float) -> tuple[np.ndarray, np.ndarray]:
    """The ends, (d,), of what is near each column's core: the shortest range with that `share`."""
    n, ordered = len(X), np.sort(X.T)
    count = min(max(math.ceil(share * n), LEAST_CORE), n - 1)
    lows = ordered[:, : n - count + 1]
    widths = ordered[:, count - 1 :] - lows
    widths[widths == 0] = math.inf  # repeats of one value have no scale
    first = np.arange(X.shape[1]), widths.argmin(axis=1)
    reach = REACH * n / count * widths[first]
    return lows[first] - reach, lows[first] + widths[first] + reach
