"""A Gaussian process after it has seen data."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Generic

import numpy as np

from thalweg.base.arrays import Array, blocks, like, zeros
from thalweg.base.linalg import square_root, threads_for
from thalweg.gp.data import Data
from thalweg.gp.doubt import Doubt
from thalweg.gp.exact import ExactPosterior, KernelPosterior
from thalweg.gp.inputs import as_points, finite, matched
from thalweg.gp.kernels import Kernel
from thalweg.gp.means import mean_derivative, mean_values
from thalweg.gp.model import Model

BLOCK_ENTRIES = 2**16  # kernel values computed at a time: few enough to stay in the cache
LEAST_BLOCK = 512  # queries at a time, below which triangular solves lose speed
MOST_JOINT = 30_000  # queries in one joint covariance, which then takes 7 GB


class Posterior(Generic[Model]):
    """What `GaussianProcess.condition` and `GaussianProcess.fit` return.

    Queries are (m, d), and results have the back end, device and precision of the training
    inputs. Everything describes the latent function unless it says otherwise. Shapes are for
    flat values: with k outputs, an axis of k follows those of the queries, as in (m, k, d).

    Attributes
    ----------
    prior : GaussianProcess
        With the hyperparameters in use, so that ``prior.condition`` applies them to other data.
    X, y : (n, d) and (n,) or (n, k) arrays
    log_evidence : float
        The log marginal likelihood of y, in its own units and without the hyperparameters' priors.
        For many outputs, it is the sum.
    outliers : array of int
        The rows whose values `fit` found wild, and set aside.
    """

    def __init__(
        self,
        prior: Model,
        kernel_posterior: KernelPosterior,
        data: Data,
        names: list | None,
        output_names: list | None,
        doubt: Doubt = Doubt(),  # noqa: B008
        outliers: Sequence[int] = (),
    ) -> None:
        self.doubt, self.outliers = doubt, np.array(outliers, int)
        kernel_posterior.unknown = doubt.trend(kernel_posterior)
        self.prior, self.kernel_posterior, self.data = prior, kernel_posterior, data
        self.X, self.y, self.names, self.output_names = data.X, data.y, names, output_names

    @property
    def log_evidence(self) -> float:
        return self.kernel_posterior.log_evidence

    @property
    def kernel(self) -> Kernel:
        return self.prior.kernel

    @property
    def amplitude(self) -> Array:
        """The factor on the kernel: 1, unless it was given, or (k,) for many outputs."""
        return self.kernel_posterior.amplitude

    @property
    def noise(self) -> Array:
        """The standard deviation of the noise that all points share: a float, or (k,)."""
        return self.prior.shared_noise * self.amplitude**0.5

    @property
    def hyperparameters(self) -> dict[str, np.ndarray]:
        """The kernel's, and "noise", as NumPy arrays. `fit` takes them as its `start`."""
        return self.kernel.hyperparameters | {"noise": np.array(self.prior.shared_noise)}

    def predict(self, queries: Array, *, noise: bool = False) -> tuple[Array, Array]:
        """The mean and standard deviation, each (m,); with `noise`, of a new measurement."""
        queries = self._checked(queries)
        mean, std = self._in_blocks(self.kernel_posterior.predict, queries)
        mean += self._prior_mean(queries)
        std *= self.doubt.widening
        if noise and self.prior.likelihood:
            return self.prior.likelihood.moments(mean, std)
        return (mean, (std**2 + self.noise**2) ** 0.5) if noise else (mean, std)

    def expected(self, queries: Array) -> Array:
        """The mean of a new measurement, (m,): the probability of label 1, or the mean count."""
        return self.predict(queries, noise=True)[0] if self.prior.likelihood else self.mean(queries)

    def predict_with_gradients(self, queries: Array) -> tuple[Array, Array, Array, Array]:
        """The mean and standard deviation, (m,), and their gradients, (m, d)."""
        queries = self._checked(queries)
        mean, std, slope, std_slope = self._in_blocks(
            self.kernel_posterior.predict_with_gradients, queries, self._gradient_depth
        )
        mean += self._prior_mean(queries)
        slope, wider = slope + self._prior_derivative(1, queries), self.doubt.widening
        return mean, wider * std, slope, wider * std_slope

    def mean(self, queries: Array) -> Array:
        """The mean, (m,), at O(n) a query where `predict` takes O(n²)."""
        queries = self._checked(queries)
        (mean,) = self._in_blocks(lambda block: (self.kernel_posterior.mean(block),), queries)
        return mean + self._prior_mean(queries)

    def mean_gradient(self, queries: Array) -> Array:
        """The gradient of the mean, (m, d)."""
        queries = self._checked(queries)
        (gradient,) = self._in_blocks(
            lambda block: (self.kernel_posterior.mean_gradient(block),),
            queries,
            self._gradient_depth,
        )
        return gradient + self._prior_derivative(1, queries)

    def mean_hessian(self, queries: Array) -> Array:
        """The Hessian of the mean, (m, d, d)."""
        queries = self._checked(queries)
        (hessian,) = self._in_blocks(
            lambda block: (self.kernel_posterior.mean_hessian(block),), queries, queries.shape[1]
        )
        return hessian + self._prior_derivative(2, queries)

    def cov(self, queries: Array) -> Array:
        """The joint covariance, (m, m)."""
        queries = self._checked(queries)
        with self._joint(queries, math.prod(self.data.outputs)):
            cov = self.kernel_posterior.cov(queries)
        cov *= self.doubt.widening**2
        return cov

    def sample(
        self, queries: Array, size: int = 1, rng: int | np.random.Generator | None = None
    ) -> Array:
        """Joint draws of the function, (size, m)."""
        queries = self._checked(queries)
        m, outputs = queries.shape[0], self.data.outputs
        with self._joint(queries, 1):
            cov = self.kernel_posterior.shared_cov(queries)
        count = size * math.prod(outputs)
        draws = like(np.random.default_rng(rng).standard_normal((count, m)), cov)
        rounding = self.data.least_noise() * self.kernel.diagonal(queries)
        with threads_for(m * m * (m + count)):
            draws = (draws @ square_root(cov, rounding).T).reshape(size, *outputs, m)
            scale = self.doubt.widening * self.amplitude**0.5
            return self.mean(queries) + (draws.mT if outputs else draws) * scale

    def leave_one_out(self) -> tuple[Array, Array]:
        """The mean and standard deviation of each y, noise included, given the others: (n,) each.

        The hyperparameters stay as they are. For labels and counts, it is the latent function.
        """
        with threads_for(self.data.size * self.kernel_posterior.points.shape[0] ** 2):
            mean, std = self.kernel_posterior.leave_one_out()
        return mean + self._prior_mean(self.X), std

    def add(self, X: Array, y: Array, *, err: Array | None = None) -> "Posterior[Model]":
        """A new posterior with one more point or several, and the same hyperparameters.

        Exact regression takes O(n²) a point. The arguments are those of `condition`.
        """
        if err is None and np.ndim(self.prior.noise):
            raise ValueError("the noise was given point by point, so new points need err=")
        kept = self.names, self.output_names, self.doubt, self.outliers.tolist()
        y = matched(y, self.output_names) if self.data.outputs else y
        new = self.prior._data(matched(X, self.names), y, err, self.data)
        data, old = self.data.joined(new), self.kernel_posterior
        if not isinstance(old, ExactPosterior):
            prior, inferred = self.prior._inferred(data)
            return Posterior(prior, inferred, data, *kept)
        variance = new.noise_variance(self.prior.shared_noise, self.kernel.diagonal(new.X))
        with threads_for((new.size + sum(data.outputs)) * data.size**2):
            factorisation = old.factorisation.extended(new.X, variance)
            extended = ExactPosterior(
                factorisation, data.y - self._prior_mean(data.X), old.amplitude
            )
        return Posterior(self.prior, extended, data, *kept)

    def __repr__(self) -> str:
        outputs = "".join(f"{count} outputs, " for count in self.data.outputs)
        facts = f"{self.data.size} points, {outputs}log_evidence={self.log_evidence:.6g}"
        return f"Posterior({facts}, prior={self.prior})"

    def _checked(self, queries: Array) -> Array:
        return finite(as_points(matched(queries, self.names), self.X, "the query"), "the query")

    def _prior_mean(self, points: Array) -> Array:
        return mean_values(self.prior.mean, points, self.data.outputs)

    def _prior_derivative(self, order: int, points: Array) -> Array:
        return mean_derivative(self.prior.mean, order, points, self.data.outputs)

    @property
    def _gradient_depth(self) -> int:
        """The gradients of many outputs go through the kernel's Jacobian."""
        return self.X.shape[1] if self.data.outputs else 1

    def _joint(self, queries: Array, matrices: int) -> AbstractContextManager[None]:
        """The threads for so many covariance `matrices` of the queries, if they fit in memory."""
        if (m := queries.shape[0]) > (most := math.isqrt(MOST_JOINT**2 // matrices)):
            what = "a joint covariance" + (f" of {matrices:,} outputs" if matrices > 1 else "")
            raise ValueError(f"{what} takes at most {most:,} points, not {m:,}")
        return threads_for(m * max(m, self.kernel_posterior.points.shape[0]) ** 2)

    def _in_blocks(
        self, function: Callable[[Array], tuple[Array, ...]], queries: Array, depth: int = 1
    ) -> tuple[Array, ...]:
        """function(queries) in bounded memory, where it needs `depth` numbers for each pair."""
        m, n = queries.shape[0], self.kernel_posterior.points.shape[0]
        size = max(BLOCK_ENTRIES // n, LEAST_BLOCK) // depth + 1
        with threads_for(min(m, size) * n * (n + sum(self.data.outputs))):
            if m <= size:
                return function(queries)
            results = tuple(zeros((m, *part.shape[1:]), part) for part in function(queries[:1]))
            for rows in blocks(m, size):
                for result, part in zip(results, function(queries[rows]), strict=True):
                    result[rows] = part
        return results
