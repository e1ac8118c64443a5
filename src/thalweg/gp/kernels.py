"""Covariance functions with analytic derivatives, on the array API.

Shapes: A is (n, d), B is (m, d), and both k(A, B) and the weights W are (n, m). Derivatives are
those of the scalar Σᵢⱼ Wᵢⱼ k(aᵢ, bⱼ), which costs O(nmd) and never forms an (n, m, d) array.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from thalweg.base.arrays import Array, like, namespace, to_numpy
from thalweg.base.linalg import distances


class Gram(NamedTuple):
    """k(A, B), with functions of W that reuse the work done for it."""

    matrix: Array
    parameter_gradient: Callable[[Array], np.ndarray]  # by the logs of the hyperparameters
    input_gradient: Callable[[Array], Array]  # by A, (n, d)


class Kernel(ABC):
    @abstractmethod
    def gram(self, A: Array, B: Array) -> Gram: ...

    @abstractmethod
    def diagonal(self, A: Array) -> Array:
        """k(aᵢ, aᵢ), (n,)."""

    def diagonal_gradient(self, A: Array) -> Array:
        """The gradient of k(aᵢ, aᵢ) by aᵢ, (n, d), or 0 where it is constant."""
        return 0.0

    def __call__(self, A: Array, B: Array | None = None) -> Array:
        return self.gram(A, A if B is None else B).matrix

    def __add__(self, other: "Kernel") -> "Sum":
        return Sum(self, other)


@dataclass(frozen=True)
class Stationary(Kernel):
    """variance · profile(r), with r = ‖(a − b) / lengthscale‖ and one lengthscale or d."""

    lengthscale: float | np.ndarray = 1.0
    variance: float = 1.0

    @abstractmethod
    def profile(self, r: Array) -> tuple[Array, Array]:
        """The correlation k(r), and its slope −k′(r)/r."""

    def gram(self, A: Array, B: Array) -> Gram:
        xp, scale = namespace(A), like(self.lengthscale, A)
        # Far from the origin, the expansions of (a − b)² below would cancel.
        U, V = (A - B[0, :]) / scale, (B - B[0, :]) / scale
        correlation, slope = self.profile(distances(U, V))
        K = self.variance * correlation

        def parameter_gradient(W: Array) -> np.ndarray:
            S = W * slope
            squares = xp.sum(S, axis=1) @ (U * U) + xp.sum(S, axis=0) @ (V * V)
            lengths = self.variance * to_numpy(squares - 2 * xp.sum(U * (S @ V), axis=0))
            return np.append(lengths if scale.ndim else lengths.sum(), inner(W, K))

        def input_gradient(W: Array) -> Array:
            S = W * slope
            return (S @ V - xp.sum(S, axis=1, keepdims=True) * U) * (self.variance / scale)

        return Gram(K, parameter_gradient, input_gradient)

    def diagonal(self, A: Array) -> Array:
        return namespace(A).full_like(A[:, 0], self.variance)


class RBF(Stationary):
    """exp(−r²/2): infinitely smooth."""

    def profile(self, r: Array) -> tuple[Array, Array]:
        correlation = namespace(r).exp(-0.5 * r * r)
        return correlation, correlation


class Matern(Stationary):
    """Matérn 5/2, (1 + s + s²/3) exp(−s) with s = √5 r: twice differentiable."""

    def profile(self, r: Array) -> tuple[Array, Array]:
        s = math.sqrt(5) * r
        decay = namespace(r).exp(-s)
        linear = (1 + s) * decay
        return linear + s * s * decay / 3, linear * (5 / 3)


@dataclass(frozen=True)
class Quadratic(Kernel):
    """variance · (1 + a·b)²: a random polynomial of degree two."""

    variance: float = 1.0

    def gram(self, A: Array, B: Array) -> Gram:
        S = 1 + A @ B.T
        K = self.variance * S * S
        return Gram(K, lambda W: np.array([inner(W, K)]), lambda W: 2 * self.variance * (W * S) @ B)

    def diagonal(self, A: Array) -> Array:
        return self.variance * (1 + namespace(A).vecdot(A, A)) ** 2

    def diagonal_gradient(self, A: Array) -> Array:
        return 4 * self.variance * (1 + namespace(A).vecdot(A, A))[:, None] * A


@dataclass(frozen=True)
class Sum(Kernel):
    left: Kernel
    right: Kernel

    def gram(self, A: Array, B: Array) -> Gram:
        left, right = self.left.gram(A, B), self.right.gram(A, B)
        return Gram(
            left.matrix + right.matrix,
            lambda W: np.append(left.parameter_gradient(W), right.parameter_gradient(W)),
            lambda W: left.input_gradient(W) + right.input_gradient(W),
        )

    def diagonal(self, A: Array) -> Array:
        return self.left.diagonal(A) + self.right.diagonal(A)

    def diagonal_gradient(self, A: Array) -> Array:
        return self.left.diagonal_gradient(A) + self.right.diagonal_gradient(A)


def inner(W: Array, K: Array) -> float:
    """Σᵢⱼ Wᵢⱼ Kᵢⱼ."""
    xp = namespace(K)
    return float(xp.reshape(W, (-1,)) @ xp.reshape(K, (-1,)))
