"""The kernel of inputs that are labels, with no order."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from thalweg.base.arrays import Array, zeros
from thalweg.base.buffers import exp, full, times
from thalweg.gp.kernels.base import (
    UNSET,
    Derivatives,
    Gram,
    Kernel,
    flat_derivatives,
    inner,
    shaped,
    tied,
)


@dataclass(frozen=True)
class Categorical(Kernel):
    """variance · exp(−Σₖ [aₖ ≠ bₖ] / lengthscaleₖ), for categories coded as numbers.

    Parameters
    ----------
    lengthscale, variance
        As for `RBF`. The longer the lengthscale, the more alike that input's categories are.
    """

    LEARNED: ClassVar[tuple[str, ...]] = ("lengthscale", "variance")

    lengthscale: float | np.ndarray = UNSET
    variance: float = UNSET

    def gram(self, A: Array, B: Array) -> Gram:
        rates, shape = 1 / np.broadcast_to(self.lengthscale, A.shape[1]), (len(A), len(B))

        def distance(column: int) -> Array:
            result = full(shape, float(rates[column]), A)
            result *= A[:, column, None] != B[:, column]
            return result

        columns, exponent = range(A.shape[1]), full(shape, 0.0, A)
        for column in columns:
            exponent -= distance(column)
        K = exp(exponent)
        K *= self.variance

        def parameter_gradient(W: Array) -> np.ndarray:
            S = times(W, K)
            lengths = np.array([inner(S, distance(column)) for column in columns])
            return np.append(tied(lengths, self.lengthscale), inner(W, K))

        return Gram(K, parameter_gradient, lambda W: zeros(A.shape, A))

    def derivatives(self, A: Array, B: Array) -> Derivatives:
        return flat_derivatives(A, B)

    def typical(self, X: np.ndarray, y: np.ndarray, variance: float) -> Kernel:
        lengths = np.full(X.shape[1], float(X.shape[1]))
        return Categorical(shaped(lengths, self.lengthscale), variance)
