"""Exact inference for a zero-mean Gaussian process, on the array API, with no input checks.

The values y, (n,), at the points X, (n, d), have the covariance amplitude · A, where
A = k(X, X) + diag(noise_variance). Queries are (m, d).
"""

import math
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

from thalweg.base.arrays import Array, namespace, zeros
from thalweg.base.linalg import Cholesky, cholesky
from thalweg.gp.kernels import Gram, Kernel


class Design:
    """The factorised A: all the work that does not depend on the values."""

    def __init__(
        self, kernel: Kernel, X: Array, noise_variance: Array, factor: Cholesky | None = None
    ) -> None:
        self.kernel, self.X, self.noise_variance = kernel, X, noise_variance
        self.factor = factor or cholesky(self.gram.matrix, noise_variance)

    @cached_property
    def gram(self) -> Gram:
        return self.kernel.gram(self.X, self.X)

    def extended(self, points: Array, noise_variance: Array) -> "Design":
        """The design with k more points, (k, d), in O(n²k)."""
        xp, X = namespace(points), self.X
        joined = xp.concat([X, points])
        added = zeros(points.shape[:1], X) + noise_variance
        variances = xp.concat([zeros(X.shape[:1], X) + self.noise_variance, added])
        factor = self.factor.extended(self.kernel.gram(points, joined).matrix, added)
        return Design(self.kernel, joined, variances, factor)


class Belief(ABC):
    """A process with the mean k(x, points) · weights and a covariance of the form
    amplitude · (k(x, x′) − k(x, points) M k(points, x′)). Subclasses say what M is."""

    kernel: Kernel
    points: Array
    weights: Array
    y: Array
    misfit: float  # yᵀA⁻¹y
    amplitude: float = 1.0

    @property
    @abstractmethod
    def log_det(self) -> float:
        """log det A."""

    @property
    @abstractmethod
    def value_weights(self) -> Array:
        """A⁻¹y, (n,)."""

    @abstractmethod
    def precisions(self) -> Array:
        """The diagonal of A⁻¹, (n,)."""

    @abstractmethod
    def whiten(self, B: Array, *, transpose: bool = False) -> Array:
        """RB, or RᵀB, where M = RᵀR."""

    @property
    def xp(self) -> Any:
        return namespace(self.y)

    @property
    def log_evidence(self) -> float:
        volume = self.y.shape[0] * math.log(2 * math.pi * self.amplitude)
        return -0.5 * (self.misfit / self.amplitude + self.log_det + volume)

    def mean(self, queries: Array) -> Array:
        return self.kernel.gram(queries, self.points).matrix @ self.weights

    def mean_gradient(self, queries: Array) -> Array:
        """The gradient of the mean, (m, d)."""
        return self.kernel.gram(queries, self.points).input_gradient(self.weights[None, :])

    def mean_hessian(self, queries: Array) -> Array:
        """The Hessian of the mean, (m, d, d)."""
        W = zeros((queries.shape[0], 1), queries) + self.weights
        return self.kernel.derivatives(queries, self.points).hessian(W)

    def predict(self, queries: Array) -> tuple[Array, Array]:
        """The mean and standard deviation of the latent function, each (m,)."""
        K = self.kernel.gram(queries, self.points).matrix
        return K @ self.weights, self._std(queries, self.whiten(K.T))

    def predict_with_gradients(self, queries: Array) -> tuple[Array, Array, Array, Array]:
        """The mean and standard deviation, (m,), and their gradients, (m, d)."""
        gram = self.kernel.gram(queries, self.points)
        white = self.whiten(gram.matrix.T)
        std = self._std(queries, white)
        explained = gram.input_gradient(self.whiten(white, transpose=True).T)
        slope = 0.5 * self.kernel.diagonal_gradient(queries) - explained
        mean_gradient = gram.input_gradient(self.weights[None, :])
        return (
            gram.matrix @ self.weights,
            std,
            mean_gradient,
            slope * (self.amplitude / std)[:, None],
        )

    def cov(self, queries: Array) -> Array:
        """The joint covariance of the latent function, (m, m)."""
        white = self.whiten(self.kernel.gram(queries, self.points).matrix.T)
        return self.amplitude * (self.kernel.gram(queries, queries).matrix - white.T @ white)

    def leave_one_out(self) -> tuple[Array, Array]:
        """The mean and standard deviation of each value, noise included, given the others."""
        precision = self.precisions()
        return self.y - self.value_weights / precision, (self.amplitude / precision) ** 0.5

    def _std(self, queries: Array, white: Array) -> Array:
        xp, prior = namespace(queries), self.kernel.diagonal(queries)
        variance, limits = prior - xp.vecdot(white.T, white.T), xp.finfo(prior.dtype)
        # What is left after the subtraction is known only to the precision of its terms.
        return xp.sqrt(self.amplitude * xp.maximum(variance, limits.eps * prior + limits.tiny))


class Conditioned(Belief):
    """The process given y. An `amplitude` of None takes the most likely one, yᵀA⁻¹y / n."""

    def __init__(self, design: Design, y: Array, amplitude: float | None = 1.0) -> None:
        self.design, self.y = design, y
        self.kernel, self.points = design.kernel, design.X
        self.weights = design.factor.solve(y)
        self.misfit = float(y @ self.weights)
        self.amplitude = max(self.misfit / y.shape[0], 1e-300) if amplitude is None else amplitude

    @property
    def log_det(self) -> float:
        return self.design.factor.log_det

    @cached_property
    def sensitivity(self) -> Array:
        """∂ log evidence / ∂A, (n, n): the W that the functions of `Design.gram` take."""
        W = self.weights[:, None] * (self.weights / self.amplitude)
        W -= self.design.factor.inverse
        W *= 0.5
        return W

    def whiten(self, B: Array, *, transpose: bool = False) -> Array:
        return self.design.factor.whiten(B, transpose=transpose)

    @property
    def value_weights(self) -> Array:
        return self.weights

    def precisions(self) -> Array:
        return self.design.factor.inverse.diagonal()


def regression(kernel: Kernel, X: Array, K: Array, noise_variance: Array, y: Array) -> Conditioned:
    """The process given y, where the prior covariance K of X is at hand. K is not kept."""
    return Conditioned(Design(kernel, X, noise_variance, cholesky(K, noise_variance)), y)
