"""The kernel of functions that repeat."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from thalweg.base.arrays import Array, identity, like, namespace, row_sums, to_numpy
from thalweg.base.buffers import times
from thalweg.gp.kernels.base import (
    UNSET,
    Derivatives,
    Gram,
    Kernel,
    Unset,
    outer_sum,
    shaped,
    spread,
    tied,
)
from thalweg.gp.kernels.stationary import RBF

OVERSAMPLING = 8  # frequencies tried for each cycle over the data's span, so that no peak is missed
MOST_CYCLES = 500  # bounds the cost of the periodogram


@dataclass(frozen=True)
class Periodic(Kernel):
    """variance · exp(−2 Σₖ sin²(π (aₖ − bₖ) / periodₖ) / lengthscaleₖ²).

    Parameters
    ----------
    lengthscale, variance
        As for `RBF`, but the lengthscale is an angle in radians.
    period : float or (d,) array
        Left out, it is 1, and `fit` starts from the peak of each input's periodogram.
    """

    LEARNED: ClassVar[tuple[str, ...]] = ("lengthscale", "variance", "period")

    lengthscale: float | np.ndarray = UNSET
    variance: float = UNSET
    period: float | np.ndarray = UNSET

    def gram(self, A: Array, B: Array) -> Gram:
        """An RBF kernel between points on circles."""
        xp, d = namespace(A), A.shape[1]
        frequency, lengths = self._frequency(A), np.broadcast_to(self.lengthscale, d)
        # Measured from the value nearest zero, no point loses digits that it had.
        origin = B[abs(B).argmin(0), list(range(d))]
        alpha, beta = (A - origin) * frequency, (B - origin) * frequency
        U, V = (xp.concat([xp.cos(angle), xp.sin(angle)], axis=1) for angle in (alpha, beta))
        circles = RBF(np.tile(lengths, 2), self.variance).gram(U, V)

        def turning(P: Array, pull: Array) -> Array:
            """The gradient by the angles of the points P, from that by their coordinates."""
            return P[:, :d] * pull[:, d:] - P[:, d:] * pull[:, :d]

        def parameter_gradient(W: Array) -> np.ndarray:
            gradient, S = circles.parameter_gradient(W), times(W, circles.matrix)
            turns = row_sums((alpha * turning(U, S @ V)).T) + row_sums(
                (beta * turning(V, S.T @ U)).T
            )
            by_length = tied(gradient[:d] + gradient[d:-1], self.lengthscale)
            by_period = tied(-to_numpy(turns) / lengths**2, self.period)
            return np.concatenate([by_length, gradient[-1:], by_period])

        return Gram(
            circles.matrix,
            parameter_gradient,
            lambda W: turning(U, circles.input_gradient(W)) * frequency,
        )

    def derivatives(self, A: Array, B: Array) -> Derivatives:
        xp, frequency, K = namespace(A), self._frequency(A), self.gram(A, B).matrix
        angles, gain = (A[:, None, :] - B) * frequency, frequency / like(self.lengthscale, A) ** 2
        log_slopes = -gain * xp.sin(angles)

        def hessian(W: Array) -> Array:
            bends = (W * K)[:, None, :] @ xp.cos(angles) * (gain * frequency)
            return outer_sum(W * K, log_slopes, log_slopes) - bends * identity(A.shape[1], A)

        return Derivatives(K[..., None] * log_slopes, hessian)

    def typical(self, X: np.ndarray, y: np.ndarray, variance: float) -> Kernel:
        period = self.period
        if isinstance(period, Unset):
            period = np.array([_strongest_period(column, y) for column in X.T])
        lengths = np.full(X.shape[1], math.sqrt(X.shape[1]))
        return Periodic(shaped(lengths, self.lengthscale), variance, period)

    def _frequency(self, A: Array) -> Array:
        return 2 * math.pi / like(self.period, A)


def _strongest_period(x: np.ndarray, y: np.ndarray) -> float:
    """The peak of the Lomb–Scargle periodogram of y, once its trend in x is taken out."""
    from scipy.signal import lombscargle  # slow to import, and needed only here

    cycles = min(len(np.unique(x)) / 2, MOST_CYCLES)
    if cycles <= 2 or np.ptp(y) == 0:
        return 4 * float(spread(x))
    time = (x - x.min()) / np.ptp(x)
    powers = np.vander(2 * time - 1, 3)
    wave = y - powers @ np.linalg.lstsq(powers, y)[0]
    tried = np.arange(1, cycles - 0.5, 1 / OVERSAMPLING)
    batches = np.array_split(2 * math.pi * tried, 1 + len(tried) * len(x) // 2**20)
    power = np.concatenate([lombscargle(time, wave, batch) for batch in batches])
    return float(np.ptp(x) / tried[np.argmax(power)])
