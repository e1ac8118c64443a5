"""Monotone transforms of the values, so that a stationary process can describe them."""

import numpy as np

# Box–Cox transforms of 1 + gap/shift, as (power, shift). The shift is a multiple of a typical gap,
# or where it is negative, of a gap among the best points. The first changes nothing.
WARPS = ((1, 1), (0, -1), (0, 1), (0, 5), (0.5, -1), (0.5, 1), (2, -0.3), (2, 1), (-1, 3))
POWERS, SHIFTS = np.array(WARPS, float).T[:, :, None]
CEILING = 1e6  # in typical gaps; higher values are squeezed, since their squares would drown all
LEAST_GAP = 1e-250  # smaller ones, as where a tail underflows, are ties: nothing can divide by them


def typical(gaps: np.ndarray) -> float:
    """A size of the gaps, which are ≥ 0, that neither a few huge ones nor many ties can spoil."""
    positive = np.sort(gaps[gaps > LEAST_GAP])
    return float(positive[(len(positive) - 1) // 2]) if len(positive) else 1.0


def squeezed(gaps: np.ndarray, ceiling: float) -> np.ndarray:
    return np.minimum(gaps, ceiling) + ceiling * np.log1p(np.log(np.maximum(gaps / ceiling, 1)))


class Warps:
    """Every candidate transform of values like these gaps, (n,), in units of a typical gap."""

    def __init__(self, gaps: np.ndarray, least_shift: float) -> None:
        near = max(np.sort(gaps)[min(len(gaps) // 4 + 1, len(gaps) - 1)], 1e-3)
        self._shifts = np.maximum(np.where(SHIFTS < 0, -SHIFTS * near, SHIFTS), least_shift)
        self._shifts[0] = 1  # a model takes the first for the gaps themselves

    def __call__(self, gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The transformed gaps, and the logs of their derivatives by the gaps; each (k, n)."""
        log = np.log1p(squeezed(np.maximum(gaps, 0), CEILING) / self._shifts)
        values = np.where(POWERS == 0, log, np.expm1(POWERS * log) / np.where(POWERS, POWERS, 1))
        return values, (POWERS - 1) * log - np.log(self._shifts)


def evidences(log_slopes: np.ndarray, misfits: np.ndarray) -> np.ndarray:
    """Each warp's log evidence but for −½ log det A, given zᵀA⁻¹z and a free amplitude."""
    n = log_slopes.shape[1]
    return log_slopes.sum(1) * (n - 1) / n - n / 2 * np.log(misfits + 1e-300)
