"""Kernels whose functions are polynomials."""

import math
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from thalweg.base.arrays import Array, like, namespace, row_sums, to_numpy, zeros
from thalweg.base.buffers import matmul, times
from thalweg.gp.kernels.base import (
    UNSET,
    Derivatives,
    Gram,
    Kernel,
    flat_derivatives,
    inner,
    shaped,
    spread,
    tied,
)


@dataclass(frozen=True)
class Linear(Kernel):
    """variance · (1 + u·v), with u = (a − centre) / lengthscale: a random plane.

    Parameters
    ----------
    lengthscale, variance
        As for `RBF`.
    centre : float or (d,) array, optional
        Left out, it is 0, and `fit` takes the mean of the inputs.
    """

    LEARNED: ClassVar[tuple[str, ...]] = ("lengthscale", "variance")

    lengthscale: float | np.ndarray = UNSET
    variance: float = UNSET
    centre: float | np.ndarray | None = None

    def gram(self, A: Array, B: Array) -> Gram:
        U, V = self._scaled(A), self._scaled(B)
        K = _one_plus_products(U, V)
        K *= self.variance

        def parameter_gradient(W: Array) -> np.ndarray:
            shares = self.variance * to_numpy(row_sums((U * (W @ V)).T))
            return np.append(tied(-2 * shares, self.lengthscale), inner(W, K))

        return Gram(K, parameter_gradient, lambda W: zeros(A.shape, A) + W @ self._slopes(B))

    def diagonal(self, A: Array) -> Array:
        return self.variance * (1 + row_sums(self._scaled(A) ** 2))

    def diagonal_gradient(self, A: Array) -> Array:
        return 2 * self._slopes(A)

    def derivatives(self, A: Array, B: Array) -> Derivatives:
        flat = flat_derivatives(A, B)
        return Derivatives(flat.jacobian + self._slopes(B), flat.hessian)

    def typical(self, X: np.ndarray, y: np.ndarray, variance: float) -> Kernel:
        centre = X.mean(axis=0) if self.centre is None else self.centre
        lengths = math.sqrt(X.shape[1]) * np.hypot(spread(X), X.mean(axis=0) - centre)
        return Linear(shaped(lengths, self.lengthscale), variance / 2, centre)

    def _scaled(self, A: Array) -> Array:
        return (A if self.centre is None else A - like(self.centre, A)) / like(self.lengthscale, A)

    def _slopes(self, B: Array) -> Array:
        return self._scaled(B) * (self.variance / like(self.lengthscale, B))


@dataclass(frozen=True)
class Quadratic(Kernel):
    """variance · (1 + u·v)², with u = (a − centre) / scale: a random polynomial of degree two.

    Parameters
    ----------
    variance : float
    frame : (centre, scale), optional
        Left out, it is (0, 1), and `fit` takes it from the mean and spread of the inputs.
    """

    variance: float = UNSET
    frame: tuple[Array, Array] | None = field(default=None, kw_only=True)

    def gram(self, A: Array, B: Array) -> Gram:
        U, V = self._scaled(A), self._scaled(B)
        S = _one_plus_products(U, V)
        K = times(S, S)
        K *= self.variance
        return Gram(
            K, lambda W: np.array([inner(W, K)]), lambda W: (times(W, S) @ V) * self._gain(A, 2)
        )

    def diagonal(self, A: Array) -> Array:
        U = self._scaled(A)
        return self.variance * (1 + namespace(A).vecdot(U, U)) ** 2

    def diagonal_gradient(self, A: Array) -> Array:
        U = self._scaled(A)
        return (1 + namespace(A).vecdot(U, U))[:, None] * U * self._gain(A, 4)

    def derivatives(self, A: Array, B: Array) -> Derivatives:
        U, V = self._scaled(A), self._scaled(B)
        slopes = V * self._gain(A, 2)
        rates = V if self.frame is None else V / like(self.frame[1], A)
        jacobian = _one_plus_products(U, V)[..., None] * slopes
        return Derivatives(jacobian, lambda W: (W[:, None, :] * slopes.T) @ rates)

    def typical(self, X: np.ndarray, y: np.ndarray, variance: float) -> Kernel:
        frame = self.frame or (X.mean(axis=0), math.sqrt(X.shape[1]) * spread(X))
        return Quadratic(variance / Quadratic(frame=frame).diagonal(X).mean(), frame=frame)

    def _scaled(self, A: Array) -> Array:
        return A if self.frame is None else (A - like(self.frame[0], A)) / like(self.frame[1], A)

    def _gain(self, A: Array, factor: float) -> Array:
        """factor · variance · ∂u/∂a."""
        return factor * self.variance / (1 if self.frame is None else like(self.frame[1], A))


def _one_plus_products(U: Array, V: Array) -> Array:
    # NumPy takes U @ U.T by a symmetric routine that is slower for few columns.
    S = matmul(U + 0 if U is V else U, V.T)
    S += 1
    return S
