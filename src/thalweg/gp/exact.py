"""Exact inference for a zero-mean Gaussian process, on the array API, with no input checks.

The values y, (n,), at the points X, (n, d), have the covariance amplitude · A, where
A = k(X, X) + diag(noise_variance). Queries are (m, d).
"""

import math
from functools import cached_property

from thalweg.base.arrays import Array, namespace
from thalweg.base.linalg import cholesky
from thalweg.gp.kernels import Kernel


class Design:
    """The factorised A: all the work that does not depend on the values."""

    def __init__(self, kernel: Kernel, X: Array, noise_variance: Array) -> None:
        self.kernel, self.X, self.noise_variance = kernel, X, noise_variance
        self.gram = kernel.gram(X, X)
        self.factor = cholesky(self.gram.matrix, noise_variance)


class Conditioned:
    """The process given y. An `amplitude` of None takes the most likely one, yᵀA⁻¹y / n."""

    def __init__(self, design: Design, y: Array, amplitude: float | None = 1.0) -> None:
        self.design, self.y, self.xp = design, y, namespace(y)
        self.weights = design.factor.solve(y)
        self.misfit = float(y @ self.weights)
        self.amplitude = max(self.misfit / y.shape[0], 1e-300) if amplitude is None else amplitude

    @property
    def log_evidence(self) -> float:
        volume = self.y.shape[0] * math.log(2 * math.pi * self.amplitude)
        return -0.5 * (self.misfit / self.amplitude + self.design.factor.log_det + volume)

    @cached_property
    def sensitivity(self) -> Array:
        """∂ log evidence / ∂A, (n, n): the W that the functions of `Design.gram` take."""
        W = self.weights[:, None] * (self.weights / self.amplitude)
        W -= self.design.factor.inverse
        W *= 0.5
        return W

    def mean(self, queries: Array) -> Array:
        return self.design.kernel(queries, self.design.X) @ self.weights

    def predict(self, queries: Array) -> tuple[Array, Array]:
        """The mean and standard deviation of the latent function, each (m,)."""
        K = self.design.kernel(queries, self.design.X)
        return K @ self.weights, self._std(queries, self.design.factor.whiten(K.T))

    def predict_with_gradients(self, queries: Array) -> tuple[Array, Array, Array, Array]:
        """The mean and standard deviation, (m,), and their gradients, (m, d)."""
        kernel, factor = self.design.kernel, self.design.factor
        gram = kernel.gram(queries, self.design.X)
        white = factor.whiten(gram.matrix.T)
        std = self._std(queries, white)
        explained = gram.input_gradient(factor.whiten(white, transpose=True).T)
        slope = (0.5 * kernel.diagonal_gradient(queries) - explained) * self.amplitude
        mean_gradient = gram.input_gradient(self.weights[None, :])
        return gram.matrix @ self.weights, std, mean_gradient, slope / std[:, None]

    def cov(self, queries: Array) -> Array:
        """The joint covariance of the latent function, (m, m)."""
        white = self.design.factor.whiten(self.design.kernel(queries, self.design.X).T)
        return self.amplitude * (self.design.kernel(queries) - white.T @ white)

    def leave_one_out(self) -> tuple[Array, Array]:
        """The mean and standard deviation of each value, noise included, given the others."""
        precision = self.xp.linalg.diagonal(self.design.factor.inverse)
        return self.y - self.weights / precision, self.xp.sqrt(self.amplitude / precision)

    def _std(self, queries: Array, white: Array) -> Array:
        xp, prior = self.xp, self.design.kernel.diagonal(queries)
        variance = prior - xp.vecdot(white, white, axis=0)
        # What is left after the subtraction is known only to the precision of its terms.
        return xp.sqrt(self.amplitude * xp.maximum(variance, xp.finfo(prior.dtype).eps * prior))
