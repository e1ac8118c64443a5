"""A sum of functions of one input each."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from thalweg.base.arrays import Array, namespace
from thalweg.gp.kernels.base import UNSET, Gram, Kernel, inner
from thalweg.gp.kernels.stationary import Matern

_PROFILE = Matern().profile


@dataclass(frozen=True)
class Additive(Kernel):
    """variance · the mean over the inputs of Matérn 5/2 in that input alone.

    What it learns along one input holds at all values of the others. It forms a (d, n, m) array.
    """

    LEARNED: ClassVar[tuple[str, ...]] = ("lengthscale", "variance")

    lengthscale: float = UNSET
    variance: float = UNSET

    def gram(self, A: Array, B: Array) -> Gram:
        xp, share = namespace(A), self.variance / A.shape[1]
        steps = (A.T / self.lengthscale)[:, :, None] - (B.T / self.lengthscale)[:, None, :]
        correlations, slopes = _PROFILE(xp.abs(steps))
        K = share * xp.sum(correlations, axis=0)

        def parameter_gradient(W: Array) -> np.ndarray:
            return np.array([share * inner(W, xp.sum(slopes * steps**2, axis=0)), inner(W, K)])

        def input_gradient(W: Array) -> Array:
            return xp.sum(slopes * steps * W, axis=2).T * (-share / self.lengthscale)

        return Gram(K, parameter_gradient, input_gradient)
