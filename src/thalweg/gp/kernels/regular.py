"""Shapes that few coefficients describe, and that objectives often have near a minimum."""

from dataclasses import dataclass

import numpy as np

from thalweg.base.buffers import matmul
from thalweg.gp.kernels.base import UNSET, Derivatives, Gram, Kernel, inner

SATURATION = 3.5  # typical coordinates, beyond which the powers level off
POWERS = np.array([2, 3, 4])[:, None]
WEIGHTS = np.array([1.0, 0.55, 0.26])[:, None]


@dataclass(frozen=True)
class Regular(Kernel):
    """variance · φ(a)·φ(b), for inputs of length about 1: a round bowl with its bottom anywhere.

    That has d + 1 coefficients, where a quadratic has d²/2. Under `separable` a quartic in each
    input is added, which has 3d more.
    """

    variance: float = UNSET
    separable: bool = False

    def gram(self, A: np.ndarray, B: np.ndarray) -> Gram:
        F = self._features(A)
        G = (F if A is B else self._features(B)) * self.variance
        K = matmul(F, G.T)
        return Gram(K, lambda W: np.array([inner(W, K)]), lambda W: self._slope(A, W @ G))

    def diagonal(self, A: np.ndarray) -> np.ndarray:
        F = self._features(A)
        return self.variance * np.vecdot(F, F)

    def diagonal_gradient(self, A: np.ndarray) -> np.ndarray:
        return self._slope(A, 2 * self.variance * self._features(A))

    def derivatives(self, A: np.ndarray, B: np.ndarray) -> Derivatives:
        G, d = self._features(B) * self.variance, A.shape[1]

        def hessian(W: np.ndarray) -> np.ndarray:
            C = W @ G
            bends = 2 * C[:, d, None] + 0 * A
            if self.separable:
                bends += (_powers(A, 2) * C[:, d + 1 :].reshape(len(A), -1, d)).sum(1)
            return bends[:, :, None] * np.eye(d)

        return Derivatives(np.array([self._slope(a[None], G) for a in A]), hessian)

    def _features(self, A: np.ndarray) -> np.ndarray:
        parts = [2**0.5 * A, np.vecdot(A, A)[:, None]]
        return np.hstack([*parts, _powers(A, 0).reshape(len(A), -1)] if self.separable else parts)

    def _slope(self, A: np.ndarray, C: np.ndarray) -> np.ndarray:
        """The gradient of φ(a)·c, (n, d), for the rows of A and C."""
        d = A.shape[1]
        slope = 2**0.5 * C[:, :d] + 2 * A * C[:, d, None]
        if self.separable:
            slope += (_powers(A, 1) * C[:, d + 1 :].reshape(len(C), -1, d)).sum(1)
        return slope


def _powers(A: np.ndarray, order: int) -> np.ndarray:
    """Of each coordinate, (n, 3, d); or their first or second derivatives."""
    root = A.shape[1] ** 0.5
    w = root * A[:, None, :]
    r = 1 / np.sqrt(1 + (w / SATURATION) ** 2)
    u = w * r
    lower = WEIGHTS * np.concatenate([np.ones_like(u), u, u * u], axis=1)
    if order == 0:
        return lower * (u * u / root)
    if order == 1:
        return lower * POWERS * (u * r * r * r)
    return lower * POWERS * root * r**4 * ((POWERS - 1) * r * r - 3 * (u / SATURATION) ** 2)
