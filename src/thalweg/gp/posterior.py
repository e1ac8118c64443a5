"""A Gaussian process after it has seen data."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from thalweg.base.arrays import Array, blocks, like, zeros
from thalweg.base.linalg import square_root, threads_for
from thalweg.gp.data import Data
from thalweg.gp.exact import ExactPosterior, KernelPosterior
from thalweg.gp.inputs import as_points, finite, matched
from thalweg.gp.kernels import Kernel
from thalweg.gp.means import mean_derivative, mean_values

if TYPE_CHECKING:
    from thalweg.gp.process import GaussianProcess

BLOCK_ENTRIES = 2**16  # kernel values computed at a time: few enough to stay in the cache
LEAST_BLOCK = 512  # queries at a time, below which triangular solves lose speed
MOST_JOINT = 30_000  # queries in one joint covariance, which then takes 7 GB


class Posterior:
    """What `GaussianProcess.condition` and `GaussianProcess.fit` return.

    Queries are (m, d), and results have the back end, device and precision of the training
    inputs. Everything describes the latent function unless it says otherwise.

    Attributes
    ----------
    prior : GaussianProcess
        With the hyperparameters in use, so that ``prior.condition`` applies them to other data.
    X, y : (n, d) and (n,) arrays
    log_evidence : float
        The log marginal likelihood of y, in its own units and without the hyperparameters' priors.
    """

    def __init__(
        self,
        prior: "GaussianProcess",
        data: Data,
        kernel_posterior: KernelPosterior,
        names: list | None,
    ) -> None:
        self.prior, self.data, self.kernel_posterior = prior, data, kernel_posterior
        self.X, self.y, self.names = data.X, data.y, names

    @property
    def log_evidence(self) -> float:
        return self.kernel_posterior.log_evidence

    @property
    def kernel(self) -> Kernel:
        return self.prior.kernel

    @property
    def noise(self) -> float:
        """The standard deviation of the noise that all points share."""
        return self.prior.shared_noise

    @property
    def hyperparameters(self) -> dict[str, np.ndarray]:
        """The kernel's, and "noise", as NumPy arrays. `fit` takes them as its `start`."""
        return self.kernel.hyperparameters | {"noise": np.array(self.noise)}

    def predict(self, queries: Array, *, noise: bool = False) -> tuple[Array, Array]:
        """The mean and standard deviation, each (m,); with `noise`, of a new measurement."""
        queries = self._checked(queries)
        mean, std = self._in_blocks(self.kernel_posterior.predict, queries)
        mean += mean_values(self.prior.mean, queries)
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
            self.kernel_posterior.predict_with_gradients, queries
        )
        mean += mean_values(self.prior.mean, queries)
        return mean, std, slope + mean_derivative(self.prior.mean, "gradient", queries), std_slope

    def mean(self, queries: Array) -> Array:
        """The mean, (m,), at O(n) a query where `predict` takes O(n²)."""
        queries = self._checked(queries)
        (mean,) = self._in_blocks(lambda block: (self.kernel_posterior.mean(block),), queries)
        return mean + mean_values(self.prior.mean, queries)

    def mean_gradient(self, queries: Array) -> Array:
        """The gradient of the mean, (m, d)."""
        queries = self._checked(queries)
        (gradient,) = self._in_blocks(
            lambda block: (self.kernel_posterior.mean_gradient(block),), queries
        )
        return gradient + mean_derivative(self.prior.mean, "gradient", queries)

    def mean_hessian(self, queries: Array) -> Array:
        """The Hessian of the mean, (m, d, d)."""
        queries = self._checked(queries)
        (hessian,) = self._in_blocks(
            lambda block: (self.kernel_posterior.mean_hessian(block),), queries, queries.shape[1]
        )
        return hessian + mean_derivative(self.prior.mean, "hessian", queries)

    def cov(self, queries: Array) -> Array:
        """The joint covariance, (m, m)."""
        queries = self._checked(queries)
        if (m := queries.shape[0]) > MOST_JOINT:
            raise ValueError(f"a joint covariance takes at most {MOST_JOINT:,} points, not {m:,}")
        with threads_for(m * max(m, self.kernel_posterior.points.shape[0]) ** 2):
            return self.kernel_posterior.cov(queries)

    def sample(
        self, queries: Array, size: int = 1, rng: int | np.random.Generator | None = None
    ) -> Array:
        """Joint draws of the function, (size, m)."""
        queries = self._checked(queries)
        cov, m = self.cov(queries), queries.shape[0]
        draws = like(np.random.default_rng(rng).standard_normal((size, m)), cov)
        rounding = self.data.least_noise() * self.kernel.diagonal(queries)
        with threads_for(m * m * (m + size)):
            return self.mean(queries) + draws @ square_root(cov, rounding).T

    def leave_one_out(self) -> tuple[Array, Array]:
        """The mean and standard deviation of each y, noise included, given the others: (n,) each.

        The hyperparameters stay as they are. For labels and counts, it is the latent function.
        """
        with threads_for(self.data.size * self.kernel_posterior.points.shape[0] ** 2):
            mean, std = self.kernel_posterior.leave_one_out()
        return mean + mean_values(self.prior.mean, self.X), std

    def add(self, X: Array, y: Array, *, err: Array | None = None) -> "Posterior":
        """A new posterior with one more point or several, and the same hyperparameters.

        Exact regression takes O(n²) a point. The arguments are those of `condition`.
        """
        if err is None and np.ndim(self.prior.noise):
            raise ValueError("the noise was given point by point, so new points need err=")
        new = self.prior._data(matched(X, self.names), y, err, self.X)
        prior, data = self.prior, self.data.joined(new)
        if type(self.kernel_posterior) is not ExactPosterior:
            return prior._posterior(data, self.names)
        variance = new.noise_variance(self.noise, self.kernel.diagonal(new.X))
        with threads_for(new.size * data.size**2):
            factorisation = self.kernel_posterior.factorisation.extended(new.X, variance)
            kernel_posterior = ExactPosterior(
                factorisation, data.y - mean_values(prior.mean, data.X)
            )
        return Posterior(self.prior, data, kernel_posterior, self.names)

    def __repr__(self) -> str:
        facts = f"{self.data.size} points, log_evidence={self.log_evidence:.6g}"
        return f"Posterior({facts}, prior={self.prior})"

    def _checked(self, queries: Array) -> Array:
        return finite(as_points(matched(queries, self.names), self.X, "the query"), "the query")

    def _in_blocks(
        self, function: Callable[[Array], tuple[Array, ...]], queries: Array, depth: int = 1
    ) -> tuple[Array, ...]:
        """function(queries) in bounded memory, where it needs `depth` numbers for each pair."""
        m, n = queries.shape[0], self.kernel_posterior.points.shape[0]
        size = max(BLOCK_ENTRIES // n, LEAST_BLOCK) // depth + 1
        with threads_for(min(m, size) * n * n):
            if m <= size:
                return function(queries)
            results = tuple(zeros((m, *part.shape[1:]), part) for part in function(queries[:1]))
            for rows in blocks(m, size):
                for result, part in zip(results, function(queries[rows]), strict=True):
                    result[rows] = part
        return results
