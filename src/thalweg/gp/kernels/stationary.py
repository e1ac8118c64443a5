"""Kernels that depend on the scaled distance between two points."""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from thalweg.base.arrays import Array, copied, identity, like, namespace, row_sums
from thalweg.base.buffers import exp, spare, times
from thalweg.gp.kernels.base import (
    UNSET,
    Derivatives,
    Gram,
    Kernel,
    inner,
    outer_sum,
    shaped,
    spread,
    tied,
)
from thalweg.gp.kernels.separations import separations

# At this many spreads times √d, two random points are about one lengthscale apart.
TYPICAL_LENGTH = 1.5


@dataclass(frozen=True)
class Stationary(Kernel):
    """variance · profile(r), with r = ‖(a − b) / lengthscale‖ and one lengthscale or d."""

    LEARNED: ClassVar[tuple[str, ...]] = ("lengthscale", "variance")

    lengthscale: float | np.ndarray = UNSET
    variance: float = UNSET

    @abstractmethod
    def profile(self, r: Array) -> tuple[Array, Array]:
        """The correlation k(r), and its slope −k′(r)/r: two arrays, one of which may reuse r."""

    @abstractmethod
    def bend(self, r: Array) -> Array:
        """−slope′(r)/r."""

    def shape_gradient(self, W: Array, distances: Callable[[], Array]) -> list[float]:
        """The gradient by the logs of any hyperparameters that follow `variance`."""
        return []

    def gram(self, A: Array, B: Array) -> Gram:
        rate = 1 / like(self.lengthscale, A)
        apart = separations(A, B, rate)
        K, slope = self.profile(apart.distances())
        K *= self.variance

        def parameter_gradient(W: Array) -> np.ndarray:
            lengths = tied(self.variance * apart.squares(times(W, slope)), self.lengthscale)
            return np.concatenate(
                [lengths, [inner(W, K), *self.shape_gradient(W, apart.distances)]]
            )

        def input_gradient(W: Array) -> Array:
            return apart.pulls(times(W, slope)) * (self.variance * rate)

        return Gram(K, parameter_gradient, input_gradient)

    def derivatives(self, A: Array, B: Array) -> Derivatives:
        xp, rate = namespace(A), 1 / like(self.lengthscale, A)
        steps = (A[:, None, :] - B) * rate
        r = xp.sqrt(xp.vecdot(steps, steps))
        slope = self.variance * self.profile(copied(r))[1]
        steps *= rate

        def hessian(W: Array) -> Array:
            bend, metric = self.variance * self.bend(r), identity(A.shape[1], A) * rate**2
            return outer_sum(W * bend, steps, steps) - row_sums(W * slope)[:, None, None] * metric

        return Derivatives(-slope[..., None] * steps, hessian)

    def typical(self, X: np.ndarray, y: np.ndarray, variance: float) -> Kernel:
        lengths = TYPICAL_LENGTH * math.sqrt(X.shape[1]) * spread(X)
        return self.updated(lengthscale=shaped(lengths, self.lengthscale), variance=variance)


class RBF(Stationary):
    """variance · exp(−r²/2), with r = ‖(a − b) / lengthscale‖: infinitely smooth.

    Parameters
    ----------
    lengthscale : float or (d,) array
        One for all inputs, or one each. Left out, it is 1, and `fit` learns one for each input.
    variance : float
    """

    def profile(self, r: Array) -> tuple[Array, Array]:
        r *= r
        r *= -0.5
        slope = exp(r)
        r[...] = slope
        return r, slope

    def bend(self, r: Array) -> Array:
        return namespace(r).exp(-0.5 * r * r)


@dataclass(frozen=True)
class Matern(Stationary):
    """The Matérn kernel, by default variance · (1 + s + s²/3) exp(−s) with s = √5 r.

    Parameters
    ----------
    lengthscale, variance
        As for `RBF`.
    nu : {0.5, 1.5, 2.5}
        The functions are continuous, once differentiable or twice differentiable.
    """

    nu: float = 2.5

    def __post_init__(self) -> None:
        if self.nu not in (0.5, 1.5, 2.5):
            raise ValueError(f"Matern's nu must be 0.5, 1.5 or 2.5, not {self.nu}")

    def profile(self, r: Array) -> tuple[Array, Array]:
        if self.nu == 0.5:
            decay = namespace(r).exp(-r)
            return decay, decay * _reciprocal(r)
        # In place, with r = −s: a fresh array costs more than the arithmetic on it.
        r *= -math.sqrt(2 * self.nu)
        decay = exp(r)
        if self.nu == 1.5:
            r -= 1
            r *= decay
            r *= -1
            decay *= 3
            return r, decay
        product = times(r, decay)
        decay -= product
        r *= product
        r *= 1 / 3
        r += decay
        decay *= 5 / 3
        return r, decay

    def bend(self, r: Array) -> Array:
        decay = namespace(r).exp(-math.sqrt(2 * self.nu) * r)
        if self.nu == 0.5:
            return decay * (1 + r) * _reciprocal(r) ** 3
        return decay * (25 / 3 if self.nu == 2.5 else math.sqrt(27) * _reciprocal(r))


@dataclass(frozen=True)
class RationalQuadratic(Stationary):
    """variance · (1 + r²/2α)^−α: a mixture of RBF kernels of many lengthscales.

    Parameters
    ----------
    lengthscale, variance
        As for `RBF`.
    alpha : float
        The smaller it is, the wider the mixture.
    """

    LEARNED: ClassVar[tuple[str, ...]] = ("lengthscale", "variance", "alpha")

    alpha: float = UNSET

    def profile(self, r: Array) -> tuple[Array, Array]:
        base, logarithm = self._terms(r)
        correlation = self._correlation(logarithm)
        base **= -1
        base *= correlation
        return correlation, base

    def bend(self, r: Array) -> Array:
        base, logarithm = self._terms(copied(r))
        return (1 + 1 / self.alpha) * self._correlation(logarithm) / base**2

    def shape_gradient(self, W: Array, distances: Callable[[], Array]) -> list[float]:
        base, logarithm = self._terms(distances())
        base **= -1
        base += logarithm
        base -= 1  # −∂ log correlation / ∂α
        base *= self._correlation(logarithm)
        return [-self.variance * self.alpha * inner(W, base)]

    def _terms(self, r: Array) -> tuple[Array, Array]:
        """1 + r²/2α in place of r, and its logarithm."""
        r *= r
        r *= 0.5 / self.alpha
        logarithm = namespace(r).log1p(r, out=spare(r))
        r += 1
        return r, logarithm

    def _correlation(self, logarithm: Array) -> Array:
        """In place of the `logarithm`."""
        logarithm *= -self.alpha
        return namespace(logarithm).exp(logarithm, out=logarithm)


class InverseQuadratic(Stationary):
    """`RationalQuadratic` with α = 1, which has less to learn and needs no logarithm."""

    def profile(self, r: Array) -> tuple[Array, Array]:
        correlation = 1 / (1 + 0.5 * r * r)
        return correlation, correlation * correlation

    def bend(self, r: Array) -> Array:
        return 2 / (1 + 0.5 * r * r) ** 3


def _reciprocal(r: Array) -> Array:
    """1/r, but 0 at the kink where two points coincide to rounding."""
    xp = namespace(r)
    return 1 / xp.where(r > 1e3 * xp.finfo(r.dtype).eps, r, math.inf)
