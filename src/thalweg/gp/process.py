"""The Gaussian process that users build: a prior, to be conditioned on data or fitted to it."""

import math
from collections.abc import Collection, Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from numbers import Integral, Real
from types import MappingProxyType
from typing import Any

import numpy as np

from thalweg.base.arrays import Array, copied, namespace, to_numpy
from thalweg.base.linalg import threads_for
from thalweg.gp.data import Data
from thalweg.gp.exact import regression
from thalweg.gp.fitting import learn
from thalweg.gp.inputs import as_deviations, as_points, finite, header
from thalweg.gp.kernels import Kernel, Matern
from thalweg.gp.laplace import LaplacePosterior, Regress, Steps
from thalweg.gp.likelihoods import Likelihood
from thalweg.gp.means import Mean, mean_values
from thalweg.gp.posterior import Posterior
from thalweg.gp.priors import Priors
from thalweg.gp.problem import HyperparameterFit
from thalweg.gp.sparse import SparsePosterior, choose_inducing, default_count

EXACT_UP_TO = 10_000  # points: there, exact inference takes 2.4 GB and several seconds
LAPLACE_PASSES = 12  # over the data, in a typical search for the mode
MOST_EXACT = 40_000  # points, which take 38 GB
MOST_INDUCING = 8192  # points, which take 4 GB


@dataclass(frozen=True, eq=False)
class GaussianProcess:
    """A prior over functions, and a model of how they are measured.

    Parameters
    ----------
    kernel : Kernel
        By default Matérn 5/2, for which `fit` learns a lengthscale for each input.
    noise : float or (n,) array, optional
        The known standard deviation of the measurements, or of each one. Left out, `fit` learns
        it and `condition` takes the values as exact.
    mean : float, callable, "constant" or "linear", optional
        A number, a function from (n, d) to (n,), or the kind of trend for `fit` to learn. Left
        out, `fit` learns a constant and `condition` takes 0.
    likelihood : Bernoulli or Poisson, optional
        For labels or counts in place of values with Gaussian noise. The posterior is then Laplace's
        approximation, computed in NumPy.
    inducing : int, (m, d) array or False, optional
        The most inducing points to use, the points themselves, or False for exact inference. Left
        out, inference is exact up to 10,000 points and beyond takes as many inducing points as
        help, up to 4,096.
    """

    kernel: Kernel = field(default_factory=Matern)
    noise: Array = None
    _: KW_ONLY
    mean: Mean = None
    likelihood: Likelihood | None = None
    inducing: Array = None

    def __post_init__(self) -> None:
        if not isinstance(self.kernel, Kernel):
            raise TypeError(f"kernel must be a kernel such as gp.RBF(), not {self.kernel!r}")
        if not np.ndim(self.noise) and not 0 <= self.shared_noise < math.inf:
            raise ValueError(f"noise must be a finite standard deviation, not {self.noise}")
        if not isinstance(self.likelihood, Likelihood | None):
            raise TypeError(
                f"likelihood must be one such as gp.Bernoulli(), not {self.likelihood!r}"
            )
        if self.likelihood and self.noise is not None:
            raise ValueError(f"{self.likelihood} has its own noise: leave out noise")
        known = callable(self.mean) or (isinstance(self.mean, Real) and math.isfinite(self.mean))
        if not (known or self.mean is None or str(self.mean) in ("constant", "linear")):
            kinds = 'a number, a function, "constant" or "linear"'
            raise ValueError(f"mean must be {kinds}, not {self.mean!r}")
        count = self.inducing
        if not (count is None or count is False or np.ndim(count) or _is_count(count)):
            kinds = f"points, False or a count from 1 to {MOST_INDUCING}"
            raise ValueError(f"inducing must be {kinds}, not {count!r}")

    @property
    def shared_noise(self) -> float:
        return 0.0 if self.noise is None or np.ndim(self.noise) else float(self.noise)

    def condition(self, X: Array, y: Array, *, err: Array | None = None) -> Posterior:
        """The posterior under exactly these hyperparameters.

        Parameters
        ----------
        X : (n, d) array, tensor or table, or (n,) for one input
        y : (n,) array or tensor
        err : float or (n,) array, optional
            Known standard errors of y, which add to `noise` in quadrature.
        """
        if isinstance(self.mean, str):
            raise ValueError(f"mean={self.mean!r} has to be learned: call fit, or give a function")
        return self._posterior(self._data(X, y, err), header(X))

    def fit(
        self,
        X: Array,
        y: Array,
        *,
        err: Array | None = None,
        priors: Priors = MappingProxyType({}),
        fixed: str | Collection[str] = (),
        start: Posterior | Mapping[str, Any] | None = None,
        max_iterations: int = 200,
    ) -> Posterior:
        """The posterior under the hyperparameters that maximise evidence times prior.

        Values given to the kernel are one of the starting points. The others, and the default
        priors, come from the spread of the data, so the answer does not depend on units.

        Parameters
        ----------
        X, y, err
            As for `condition`.
        priors : dict of LogNormal or None, optional
            By name, as in `Posterior.hyperparameters`. None in place of a prior, or of the
            dictionary, is a flat one.
        fixed : names, optional
            The hyperparameters that keep the values given to the kernel.
        start : Posterior or dict, optional
            Search only from these hyperparameters, as after a few more points have come in.
        max_iterations : int
            A cap on the quasi-Newton iterations.
        """
        if not isinstance(max_iterations, Integral) or max_iterations < 0:
            raise ValueError(f"max_iterations must be 0, 1, 2, ..., not {max_iterations!r}")
        data = self._data(X, y, err)
        self._inducing_count(data.size)  # refuses too many points before the search
        first = start.hyperparameters if isinstance(start, Posterior) else start
        held = [fixed] if isinstance(fixed, str) else fixed
        problem = HyperparameterFit(self, data, priors, held)
        return problem.solution(*learn(problem, first, max_iterations))._posterior(data, header(X))

    def _data(self, X: Array, y: Array, err: Array | None, known: Array | None = None) -> Data:
        """Checked data: the first for this process, or more to go with the `known` points."""
        if self.likelihood and err is not None:
            raise ValueError(f"{self.likelihood} has its own noise: leave out err")
        data = Data.checked(X, y, err, known)
        self.kernel.check(data.X.shape[1])
        if self.likelihood:
            data = Data(*(to_numpy(array).astype(float) for array in data))
            return data._replace(y=self.likelihood.checked(data.y))
        if known is not None or not np.ndim(self.noise):
            return data
        noise = as_deviations(self.noise, data.X, "noise")
        return data._replace(err=namespace(noise).hypot(data.err, noise))

    def _posterior(self, data: Data, names: list | None) -> Posterior:
        offset, count = mean_values(self.mean, data.X), self._inducing_count(data.size)
        with threads_for(data.size * (count or data.size) ** 2):
            regress: Regress
            K = None if count else self.kernel(data.X)
            if count:
                regress = partial(SparsePosterior, self.kernel, self._inducing(data, count), data.X)
            else:
                regress = partial(regression, self.kernel, data.X, K)
            if not self.likelihood:
                variance = data.noise_variance(self.shared_noise, self.kernel.diagonal(data.X))
                return Posterior(self, data, regress(variance, data.y - offset), names)
            latent = LaplacePosterior(Steps(regress, K), self.likelihood, data.y, offset)
        if not latent.outcome.success:
            raise RuntimeError(f"the mode of the posterior was not found: {latent.outcome.message}")
        return Posterior(self, data, latent, names)

    def _inducing_count(self, size: int) -> int:
        """How many inducing points serve `size` points; 0 for exact inference."""
        if self.inducing is None:
            passes = LAPLACE_PASSES if self.likelihood else 1
            return default_count(size, passes) if size > EXACT_UP_TO else 0
        if self.inducing is False and size > MOST_EXACT:
            raise ValueError(f"exact inference takes at most {MOST_EXACT:,} points, not {size:,}")
        return len(self.inducing) if np.ndim(self.inducing) else int(self.inducing)

    def _inducing(self, data: Data, count: int) -> Array:
        if np.ndim(self.inducing):
            return copied(finite(as_points(self.inducing, data.X, "inducing"), "inducing"))
        if self.inducing is not None:
            return choose_inducing(self.kernel, data, count, 0.0)
        if self.likelihood:
            noise_variance = self.likelihood.noise_variance(data.y)
        else:
            noise_variance = data.err**2 + self.shared_noise**2
        return choose_inducing(self.kernel, data, count, float(noise_variance.min()))


def _is_count(value: object) -> bool:
    return isinstance(value, Integral) and value is not True and 1 <= int(value) <= MOST_INDUCING
