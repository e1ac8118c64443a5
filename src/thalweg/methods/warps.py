"""Monotone transforms of the values, so that a stationary process can describe them."""

import numpy as np

# Box–Cox transforms of 1 + gap/shift, as (power, shift). The shift is a multiple of a typical gap,
# or where it is negative, of a gap among the best points.
WARPS = ((1, 1), (0, -1), (0, 1), (0, 5), (0.5, -1), (0.5, 1), (2, -0.3), (2, 1), (-1, 3))
CEILING = 1e6  # in typical gaps; higher values are squeezed, since their squares would drown all


def typical(gaps: np.ndarray) -> float:
    """A size of the gaps, which are ≥ 0, that neither a few huge ones nor many ties can spoil."""
    positive = np.sort(gaps[gaps > 0])
    return float(positive[(len(positive) - 1) // 2]) if len(positive) else 1.0


def squeezed(gaps: np.ndarray, ceiling: float) -> np.ndarray:
    return np.minimum(gaps, ceiling) + ceiling * np.log1p(np.log(np.maximum(gaps / ceiling, 1)))


class Warps:
    """Every candidate transform of the gaps, (n,), which are in units of a typical gap.

    Attributes
    ----------
    values
        (k, n), the transformed gaps.
    log_slopes
        (k, n), the logs of their derivatives by the gaps.
    """

    def __init__(self, gaps: np.ndarray, least_shift: float = 0.0) -> None:
        near = max(np.sort(gaps)[min(len(gaps) // 4 + 1, len(gaps) - 1)], 1e-3)
        power, shift = np.array(WARPS, float).T[:, :, None]
        shift = np.maximum(np.where(shift < 0, -shift * near, shift), least_shift)
        log = np.log1p(squeezed(gaps, CEILING) / shift)
        self.values = np.where(power == 0, log, np.expm1(power * log) / np.where(power, power, 1))
        self.log_slopes = (power - 1) * log - np.log(shift)

    def evidences(self, misfits: np.ndarray) -> np.ndarray:
        """Each one's log evidence but for −½ log det A, given zᵀA⁻¹z and a free amplitude."""
        n = self.values.shape[1]
        return self.log_slopes.sum(1) * (n - 1) / n - n / 2 * np.log(misfits + 1e-300)

    def likeliest(self, misfits: np.ndarray) -> int:
        return int(self.evidences(misfits).argmax())
