"""Exact inference for a zero-mean Gaussian process, on the array API, with no input checks.

The values y, (n,), at the points X, (n, d), have the covariance amplitude · A, where
A = k(X, X) + diag(noise_variance). Queries are (m, d).

Values of shape (n, k) are k independent outputs that share A, each with its own amplitude. Every
result then has an axis of k after its axes of points and before its axes of inputs.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

from thalweg.base.arrays import Array, identity, namespace, zeros
from thalweg.base.buffers import matmul, outer
from thalweg.base.linalg import Cholesky, cholesky
from thalweg.gp.kernels import Gram, Kernel

LEAST_AMPLITUDE = 1e-300  # of values that are all zero, so that it can divide


class Factorisation:
    """The factorised A: all the work that does not depend on the values."""

    def __init__(
        self, kernel: Kernel, X: Array, noise_variance: Array, factor: Cholesky | None = None
    ) -> None:
        self.kernel, self.X, self.noise_variance = kernel, X, noise_variance
        self.factor = factor or cholesky(self.gram.matrix, noise_variance)

    @cached_property
    def gram(self) -> Gram:
        return self.kernel.gram(self.X, self.X)

    def __getstate__(self) -> dict[str, Any]:
        """Without the `gram`, whose functions cannot be pickled. It is computed again if needed."""
        return {name: value for name, value in vars(self).items() if name != "gram"}

    def extended(self, points: Array, noise_variance: Array) -> "Factorisation":
        """The factorisation with k more points, (k, d), in O(n²k)."""
        xp, X = namespace(points), self.X
        joined = xp.concat([X, points])
        added = zeros(points.shape[:1], X) + noise_variance
        variances = xp.concat([zeros(X.shape[:1], X) + self.noise_variance, added])
        factor = self.factor.extended(self.kernel.gram(points, joined).matrix, added)
        return Factorisation(self.kernel, joined, variances, factor)


class UnknownTrend(NamedTuple):
    """A trend whose q coefficients have the covariance root · rootᵀ, (q, r), given the values.

    `span`, (n, r), is the whitened `basis` at the points times `root`. `slopes`, (d, r), is the
    gradient of basis · root, unless that is level.
    """

    basis: Callable[[Array], Array]
    root: Array
    span: Array
    slopes: Array | None

    def doubt(self, queries: Array, white: Array) -> Array:
        """A root, (r, m), of what it adds to the covariance, from the whitened k(points, x)."""
        return (self.basis(queries) @ self.root).T - self.span.T @ white


class KernelPosterior(ABC):
    """A process with the mean k(x, points) · weights and a covariance of the form
    amplitude · (k(x, x′) − k(x, points) M k(points, x′)). Subclasses say what M is.

    An `unknown` trend adds to that covariance.
    """

    kernel: Kernel
    points: Array
    weights: Array
    y: Array
    misfit: Array  # yᵀA⁻¹y: a float, or (k,)
    amplitude: Array = 1.0  # likewise
    unknown: UnknownTrend | None = None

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
    def freedom(self) -> int:
        """How many values tell of the amplitude."""
        return int(self.y.shape[0])

    @property
    def log_evidence(self) -> float:
        """Of all the outputs together."""
        if self.y.ndim == 2:
            volumes = self.y.shape[0] * self.xp.log(2 * math.pi * self.amplitude)
            return -0.5 * float((self.misfit / self.amplitude + self.log_det + volumes).sum())
        volume = self.y.shape[0] * math.log(2 * math.pi * self.amplitude)
        return -0.5 * (self.misfit / self.amplitude + self.log_det + volume)

    def mean(self, queries: Array) -> Array:
        return self.kernel.gram(queries, self.points).matrix @ self.weights

    def mean_gradient(self, queries: Array) -> Array:
        """The gradient of the mean, (m, d)."""
        if self.y.ndim == 2:
            return self.weights.T @ self.kernel.derivatives(queries, self.points).jacobian
        return self.kernel.gram(queries, self.points).input_gradient(self.weights[None, :])

    def mean_hessian(self, queries: Array) -> Array:
        """The Hessian of the mean, (m, d, d)."""
        hessian = self.kernel.derivatives(queries, self.points).hessian
        rows = zeros((queries.shape[0], 1), queries)
        if self.y.ndim == 1:
            return hessian(rows + self.weights)
        (m, d), (n, k) = queries.shape, self.weights.shape
        if k <= n:
            return self.xp.stack([hessian(rows + weights) for weights in self.weights.T], axis=1)
        by_point = self.xp.stack([hessian(rows + unit) for unit in identity(n, queries)], axis=1)
        return (self.weights.T @ by_point.reshape(m, n, d * d)).reshape(m, k, d, d)

    def predict(self, queries: Array) -> tuple[Array, Array]:
        """The mean and standard deviation of the latent function, each (m,)."""
        K = self.kernel.gram(queries, self.points).matrix
        white = self.whiten(K.T)
        doubt = self.unknown and self.unknown.doubt(queries, white)
        return K @ self.weights, self._std(queries, white, doubt)

    def predict_with_gradients(self, queries: Array) -> tuple[Array, Array, Array, Array]:
        """The mean and standard deviation, (m,), and their gradients, (m, d)."""
        gram = self.kernel.gram(queries, self.points)
        white = self.whiten(gram.matrix.T)
        doubt = (trend := self.unknown) and trend.doubt(queries, white)
        std = self._std(queries, white, doubt)
        white = white + trend.span @ doubt if trend else white
        explained = gram.input_gradient(self.whiten(white, transpose=True).T)
        slope = 0.5 * self.kernel.diagonal_gradient(queries) - explained
        if trend and trend.slopes is not None:
            slope = slope + (trend.slopes @ doubt).T
        if self.y.ndim == 2:
            mean_gradient, slope = KernelPosterior.mean_gradient(self, queries), slope[:, None, :]
        else:
            mean_gradient = gram.input_gradient(self.weights[None, :])
        std_gradient = slope * (self.amplitude / std)[..., None]
        return gram.matrix @ self.weights, std, mean_gradient, std_gradient

    def cov(self, queries: Array) -> Array:
        """The joint covariance of the latent function, (m, m)."""
        cov = self.shared_cov(queries)
        if self.y.ndim == 2:
            return cov[..., None] * self.amplitude
        cov *= self.amplitude
        return cov

    def shared_cov(self, queries: Array) -> Array:
        """The joint covariance at an amplitude of 1, (m, m), which is the same for all outputs."""
        white = self.whiten(self.kernel.gram(queries, self.points).matrix.T)
        cov = matmul(white.T, white)
        cov *= -1
        cov += self.kernel.gram(queries, queries).matrix
        if self.unknown:
            doubt = self.unknown.doubt(queries, white)
            cov += doubt.T @ doubt
        return cov

    def leave_one_out(self) -> tuple[Array, Array]:
        """The mean and standard deviation of each value, noise included, given the others."""
        precision = self.precisions()[:, None] if self.y.ndim == 2 else self.precisions()
        return self.y - self.value_weights / precision, (self.amplitude / precision) ** 0.5

    def _std(self, queries: Array, white: Array, doubt: Array | None) -> Array:
        added = 0.0 if doubt is None else (doubt * doubt).sum(0)
        xp, prior = namespace(queries), self.kernel.diagonal(queries)
        variance, limits = prior - xp.vecdot(white.T, white.T) + added, xp.finfo(prior.dtype)
        # What is left after the subtraction is known only to the precision of its terms.
        variance = xp.maximum(variance, limits.eps * prior + limits.tiny)
        if self.y.ndim == 2:  # the product of a tiny amplitude and a tiny variance would vanish
            return xp.sqrt(variance)[:, None] * xp.sqrt(self.amplitude)
        return xp.sqrt(self.amplitude * variance)

    def set_amplitude(self, amplitude: Array | None) -> None:
        """As given, or else the most likely one, yᵀA⁻¹y / n."""
        likeliest = self.misfit / self.freedom
        if self.y.ndim == 1:
            self.amplitude = max(likeliest, LEAST_AMPLITUDE) if amplitude is None else amplitude
        elif amplitude is None:
            least = max(LEAST_AMPLITUDE, float(self.xp.finfo(self.y.dtype).tiny))
            self.amplitude = self.xp.clip(likeliest, min=least)
        else:
            self.amplitude = zeros(self.y.shape[1:], self.y) + amplitude


class ExactPosterior(KernelPosterior):
    """The process given y. An `amplitude` of None takes the most likely one, yᵀA⁻¹y / n."""

    def __init__(
        self, factorisation: Factorisation, y: Array, amplitude: Array | None = 1.0
    ) -> None:
        self.factorisation, self.y = factorisation, y
        self.kernel, self.points = factorisation.kernel, factorisation.X
        self.weights = factorisation.factor.solve(y)
        self.misfit = products(y, self.weights)
        self.set_amplitude(amplitude)

    @property
    def log_det(self) -> float:
        return self.factorisation.factor.log_det

    @cached_property
    def sensitivity(self) -> Array:
        """∂ log evidence / ∂A, (n, n): the W that the functions of `Factorisation.gram` take."""
        weights, inverse = self.weights, self._inverse
        if self.y.ndim == 2:
            outputs = weights.shape[1]
            W = matmul(weights / (outputs * self.amplitude), weights.T)
        else:
            outputs, W = 1, outer(weights, weights / self.amplitude)
        W -= inverse
        W *= 0.5 * outputs
        return W

    def whiten(self, B: Array, *, transpose: bool = False) -> Array:
        return self.factorisation.factor.whiten(B, transpose=transpose)

    @property
    def value_weights(self) -> Array:
        return self.weights

    def precisions(self) -> Array:
        return self._inverse.diagonal()

    @property
    def _inverse(self) -> Array:
        return self.factorisation.factor.inverse


def products(a: Array, b: Array) -> Array:
    """aᵀb for each output: a float, or (k,)."""
    return float(a @ b) if a.ndim == 1 else (a * b).sum(0)


def regression(
    kernel: Kernel, X: Array, K: Array, noise_variance: Array, y: Array
) -> ExactPosterior:
    """The process given y, where the prior covariance K of X is at hand. K is not kept."""
    return ExactPosterior(Factorisation(kernel, X, noise_variance, cholesky(K, noise_variance)), y)
