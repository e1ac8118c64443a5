"""Shapes that few coefficients describe, and that objectives often have near a minimum."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from thalweg.base.buffers import matmul, outer, times
from thalweg.gp.kernels.base import Derivatives, Gram, Kernel, inner

SATURATION = 3.5  # typical coordinates, beyond which the powers level off
POWERS = np.array([2, 3, 4])[:, None]
WEIGHTS = np.array([1.0, 0.55, 0.26])[:, None]


@dataclass(frozen=True)
class Bowl(Kernel):
    """variance · ((1 + a·b)² + roundness · (2 a·b + |a|²|b|²)): a quadratic, which may be round.

    A round bowl has d + 1 coefficients, where a quadratic has d²/2.
    """

    LEARNED: ClassVar[tuple[str, ...]] = ("variance", "roundness")

    variance: float
    roundness: float

    def gram(self, A: np.ndarray, B: np.ndarray) -> Gram:
        q, r = self.variance, self.roundness
        S, a, b = matmul(A + 0 if A is B else A, B.T), np.vecdot(A, A), np.vecdot(B, B)
        K = outer(r * a, b)
        K += times(S, S + (2 + 2 * r))
        K += 1
        K *= q
        return Gram(
            K,
            lambda W: np.array([inner(W, K), q * r * (2 * inner(W, S) + a @ W @ b)]),
            lambda W: 2 * q * (times(W, S + (1 + r)) @ B + r * (W @ b)[:, None] * A),
        )

    def diagonal(self, A: np.ndarray) -> np.ndarray:
        a = np.vecdot(A, A)
        return self.variance + self.variance * (1 + self.roundness) * a * (2 + a)

    def diagonal_gradient(self, A: np.ndarray) -> np.ndarray:
        return (4 * self.variance * (1 + self.roundness) * (1 + np.vecdot(A, A)))[:, None] * A

    def derivatives(self, A: np.ndarray, B: np.ndarray) -> Derivatives:
        q, r, b = 2 * self.variance, self.roundness, np.vecdot(B, B)
        jacobian = q * ((A @ B.T + (1 + r))[..., None] * B + r * b[:, None] * A[:, None, :])

        def hessian(W: np.ndarray) -> np.ndarray:
            return q * ((W[:, None, :] * B.T) @ B + r * (W @ b)[:, None, None] * np.eye(B.shape[1]))

        return Derivatives(jacobian, hessian)


@dataclass(frozen=True)
class Quartics(Kernel):
    """variance · φ(a)·φ(b), with 3d features: the powers of each input, for |a| about 1."""

    variance: float

    def gram(self, A: np.ndarray, B: np.ndarray) -> Gram:
        F = _powers(A, 0).reshape(len(A), -1)
        G = (F if A is B else _powers(B, 0).reshape(len(B), -1)) * self.variance
        K = matmul(F, G.T)
        return Gram(K, lambda W: np.array([inner(W, K)]), lambda W: _weighed(A, 1, W @ G))

    def diagonal(self, A: np.ndarray) -> np.ndarray:
        return self.variance * (_powers(A, 0) ** 2).sum((1, 2))

    def diagonal_gradient(self, A: np.ndarray) -> np.ndarray:
        return _weighed(A, 1, 2 * self.variance * _powers(A, 0))

    def derivatives(self, A: np.ndarray, B: np.ndarray) -> Derivatives:
        G, identity = _powers(B, 0).reshape(len(B), -1) * self.variance, np.eye(A.shape[1])
        jacobian = np.array([_weighed(a[None], 1, G) for a in A])
        return Derivatives(jacobian, lambda W: _weighed(A, 2, W @ G)[:, :, None] * identity)


def _weighed(A: np.ndarray, order: int, C: np.ndarray) -> np.ndarray:
    """The derivative of φ(a)·c along each input, (n, d), for the rows of A and C."""
    return (_powers(A, order) * C.reshape(len(C), -1, A.shape[1])).sum(1)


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
