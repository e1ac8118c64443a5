"""Sums over the scaled differences δᵢⱼ = (aᵢ − bⱼ) · rate, without an (n, m, d) array of them."""

from collections.abc import Iterator

import numpy as np

from thalweg.base.arrays import Array, namespace, row_sums, to_numpy
from thalweg.base.buffers import full
from thalweg.base.linalg import distances

FARTHEST = 1e15  # lengthscales: no kernel tells more apart, and its square fits single precision
MOST_MEAN_SQUARE = {8: 2.0**26, 4: 2.0**12, 2: 2.0**5}  # 1/√ε, by the bytes in a number


class Expanded:
    """By matrix products, from (u − v)² = u² − 2uv + v², which cancels far from the origin."""

    def __init__(self, U: Array, V: Array) -> None:
        self.U, self.V = U, V

    def distances(self) -> Array:
        """‖δᵢⱼ‖, (n, m), in a new array."""
        return distances(self.U, self.V)

    def squares(self, S: Array) -> np.ndarray:
        """Σᵢⱼ Sᵢⱼ δᵢⱼ², (d,)."""
        U, V = self.U, self.V
        # Products with ones are quicker than sums.
        across, down = S @ full(V.shape[:1], 1.0, V), (ones := full(U.shape[:1], 1.0, U)) @ S
        return to_numpy(across @ (U * U) + down @ (V * V) - 2 * (ones @ (U * (S @ V))))

    def pulls(self, S: Array) -> Array:
        """−Σⱼ Sᵢⱼ δᵢⱼ, (n, d)."""
        return S @ self.V - row_sums(S)[:, None] * self.U


class Subtracted:
    """The same sums an input at a time: slower, and accurate wherever the points lie."""

    def __init__(self, A: Array, B: Array, rate: Array) -> None:
        self.A, self.B, self.xp = A, B, namespace(A)
        self.rates = self.xp.broadcast_to(rate, A.shape[1:])

    def distances(self) -> Array:
        return self.xp.sqrt(sum(step * step for step in self._steps()))

    def squares(self, S: Array) -> np.ndarray:
        return np.array([float((S * step * step).sum()) for step in self._steps()])

    def pulls(self, S: Array) -> Array:
        return -self.xp.stack([row_sums(S * step) for step in self._steps()], axis=1)

    def _steps(self) -> Iterator[Array]:
        for a, b, rate in zip(self.A.T, self.B.T, self.rates, strict=True):
            yield ((a[:, None] - b) * rate).clip(-FARTHEST, FARTHEST)


def separations(A: Array, B: Array, rate: Array) -> Expanded | Subtracted:
    """The quick way, unless B is so spread out that it would lose half the digits."""
    V = (B - B[0, :]) * rate
    squares = np.vdot(V, V) if isinstance(V, np.ndarray) else (V * V).sum()
    if squares > len(V) * MOST_MEAN_SQUARE[V.itemsize]:
        return Subtracted(A, B, rate)
    return Expanded(V if A is B else (A - B[0, :]) * rate, V)
