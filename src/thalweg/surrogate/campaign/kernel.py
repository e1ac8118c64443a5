"""A campaign's covariance: main effects, their interactions, and what is peculiar to each setting.

Shapes: n and m points with f features, of which the first q are numbers.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from thalweg.base.arrays import blocks
from thalweg.gp.exact import ExactPosterior, Factorisation
from thalweg.gp.kernels import Gram, Kernel, Matern

LEVEL = 30.0  # the variance of the overall level, which is as good as unknown
SAME = 1e-11  # a squared distance that is only rounding
AT_ONCE = 2**16  # entries of the curves, few enough to stay in the cache
_CURVE = Matern().profile


@dataclass(frozen=True, eq=False)
class CampaignKernel(Kernel):
    """Matérn in all the features + a curve in each number + a plane + a part for equal points.

    Its `parameter_gradient` is by the logs of `rates`, `slopes`, `heights`, a factor on all the
    `bends`, and `peculiar`.

    Attributes
    ----------
    rates, slopes
        (f,): each feature's weight in the squared distance, and the variance of its coefficient.
    heights, bends
        (q,): the variance of each curve, and the inverse of its lengthscale.
    trend
        (f,): the expected coefficients, which only a `TrendPosterior` reads.
    """

    rates: np.ndarray
    slopes: np.ndarray
    heights: np.ndarray
    bends: np.ndarray
    peculiar: float
    nu: float
    trend: np.ndarray

    def gram(self, A: np.ndarray, B: np.ndarray) -> Gram:
        rates, q = self.rates, len(self.heights)
        squares = A @ (B * (-2 * rates)).T
        squares += ((A * A) @ rates)[:, None]
        squares += (B * B) @ rates
        same = squares < SAME
        squares[same] = 0
        K, slope = Matern(nu=self.nu).profile(np.sqrt(squares, out=squares))
        K += A @ (B * self.slopes).T
        K += LEVEL
        K[same] += self.peculiar
        kept = list(self._curves(A, B)) if 0 < q * K.size <= AT_ONCE else None
        for columns, _, correlations, _ in kept or ():
            K += (self.heights[columns] @ correlations.reshape(-1, K.size)).reshape(K.shape)
        for j in range(q if kept is None else 0):  # most numbers have only a few levels
            levels, rows = np.unique(A[:, j] * self.bends[j], return_inverse=True)
            table = _CURVE(abs(levels[:, None] - B[:, j] * self.bends[j]))[0]
            table *= self.heights[j]
            K += table[rows]

        def parameter_gradient(W: np.ndarray) -> np.ndarray:
            """Where A is B, and W is symmetric."""
            S = W * slope
            by_rates = ((S @ A) * A).sum(0) - S.sum(1) @ (A * A)
            by_heights, by_bends = np.zeros(q), 0.0
            for columns, steps, correlations, falls in kept or self._curves(A, B):
                by_heights[columns] = correlations.reshape(-1, W.size) @ W.ravel()
                moved = (falls * steps * steps).reshape(-1, W.size) @ W.ravel()
                by_bends -= self.heights[columns] @ moved
            by_slopes, by_peculiar = ((W @ A) * A).sum(0), self.peculiar * W[same].sum()
            parts = rates * by_rates, self.slopes * by_slopes, self.heights * by_heights
            return np.concatenate([*parts, [by_bends, by_peculiar]])

        def input_gradient(W: np.ndarray) -> np.ndarray:
            S = W * slope
            gradient = rates * (S @ B - S.sum(1)[:, None] * A) + self.slopes * (W @ B)
            for columns, steps, _, falls in kept or self._curves(A, B):
                pulls = (falls * steps * W).sum(2).T
                gradient[:, :q][:, columns] -= (self.heights * self.bends)[columns] * pulls
            return np.asarray(gradient)

        return Gram(K, parameter_gradient, input_gradient)

    def _curves(
        self, A: np.ndarray, B: np.ndarray
    ) -> Iterator[tuple[slice, np.ndarray, np.ndarray, np.ndarray]]:
        """For a few numbers at a time: the scaled steps, their correlations and their slopes."""
        q = len(self.bends)
        a, b = (A[:, :q] * self.bends).T, (B[:, :q] * self.bends).T
        for columns in blocks(q, max(AT_ONCE // max(len(A) * len(B), 1), 1)):
            steps = a[columns, :, None] - b[columns, None, :]
            yield columns, steps, *_CURVE(abs(steps))

    def diagonal(self, A: np.ndarray) -> np.ndarray:
        return np.asarray(1 + LEVEL + self.peculiar + self.heights.sum() + (A * A) @ self.slopes)

    def diagonal_gradient(self, A: np.ndarray) -> np.ndarray:
        return np.asarray(2 * self.slopes * A)


class TrendPosterior(ExactPosterior):
    """The process about the plane that its `CampaignKernel` expects."""

    def __init__(self, factorisation: Factorisation, y: np.ndarray, amplitude: float = 1.0) -> None:
        assert isinstance(factorisation.kernel, CampaignKernel)
        self.trend = factorisation.kernel.trend
        super().__init__(factorisation, y - factorisation.X @ self.trend, amplitude)
        self.y = y

    def mean(self, queries: np.ndarray) -> np.ndarray:
        return np.asarray(super().mean(queries) + queries @ self.trend)

    def mean_gradient(self, queries: np.ndarray) -> np.ndarray:
        return np.asarray(super().mean_gradient(queries) + self.trend)

    def predict(self, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean, std = super().predict(queries)
        return mean + queries @ self.trend, std

    def predict_with_gradients(
        self, queries: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        mean, std, slope, std_slope = super().predict_with_gradients(queries)
        return mean + queries @ self.trend, std, slope + self.trend, std_slope
