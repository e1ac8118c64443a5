"""The settings of a Gaussian process, and the inference that they call for."""

import math
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial
from numbers import Integral
from typing import Self, TypeVar

import numpy as np

from thalweg.base.arrays import Array, copied, namespace, to_numpy
from thalweg.base.linalg import add_to_diagonal, threads_for
from thalweg.gp.data import Data
from thalweg.gp.exact import KernelPosterior, regression
from thalweg.gp.inputs import as_deviations, as_points, finite
from thalweg.gp.kernels import Kernel, Matern
from thalweg.gp.kernels.base import spread
from thalweg.gp.laplace import LaplacePosterior, Regress, Steps
from thalweg.gp.likelihoods import Likelihood
from thalweg.gp.means import Mean, Trend, average, for_each_output, mean_values
from thalweg.gp.sparse import SparsePosterior, choose_inducing, default_count

EXACT_UP_TO = 10_000  # points: there, exact inference takes 2.4 GB and several seconds
LAPLACE_PASSES = 12  # over the data, in a typical search for the mode
MOST_EXACT = 40_000  # points, which take 38 GB
MOST_INDUCING = 8192  # points, which take 4 GB

Model = TypeVar("Model", bound="ProcessModel")


@dataclass(frozen=True, eq=False)
class ProcessModel:
    """What fits and posteriors need of a `GaussianProcess`, which documents the fields."""

    kernel: Kernel = field(default_factory=Matern)
    noise: Array = None
    _: KW_ONLY
    mean: Mean = None
    amplitude: Array = None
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
        if not (callable(self.mean) or _is_setting(self.mean, "constant", "linear")):
            kinds = 'a number, one for each output, a function, "constant" or "linear"'
            raise ValueError(f"mean must be {kinds}, not {self.mean!r}")
        if not _is_setting(self.amplitude, "learned", above=0):
            kinds = 'a positive number, one for each output, or "learned"'
            raise ValueError(f"amplitude must be {kinds}, not {self.amplitude!r}")
        if self.likelihood and self.amplitude is not None:
            raise ValueError(f"{self.likelihood} has no amplitude: give the kernel a variance")
        count = self.inducing
        if not (count is None or count is False or np.ndim(count) or _is_count(count)):
            kinds = f"points, False or a count from 1 to {MOST_INDUCING}"
            raise ValueError(f"inducing must be {kinds}, not {count!r}")

    @property
    def shared_noise(self) -> float:
        return 0.0 if self.noise is None or np.ndim(self.noise) else float(self.noise)

    def _data(self, X: Array, y: Array, err: Array | None, known: Data | None = None) -> Data:
        """Checked data: the first for this process, or more to go with the `known` data."""
        if self.likelihood and err is not None:
            raise ValueError(f"{self.likelihood} has its own noise: leave out err")
        data = Data.checked(X, y, err, known)
        self.kernel.check(data.X.shape[1])
        if self.likelihood and data.outputs:
            raise ValueError(
                f"y has {data.outputs[0]} outputs, but under {self.likelihood} each needs a "
                "factorisation of its own: model them one at a time"
            )
        if self.amplitude is not None and data.err.any():
            raise ValueError(
                "err is in the units of y, but here noise is in proportion to each output's "
                "amplitude: leave out err, or give all the data to a process without amplitude"
            )
        if self.likelihood:
            data = Data(*(to_numpy(array).astype(float) for array in data))
            return data._replace(y=self.likelihood.checked(data.y))
        if known is not None or not np.ndim(self.noise):
            return data
        noise = as_deviations(self.noise, data.X, "noise")
        return data._replace(err=namespace(noise).hypot(data.err, noise))

    def _amplitude(self, data: Data) -> Array | None:
        """A number or (k,); None if it is to be learned, which a noise in units of y rules out."""
        if self.amplitude is None:
            return None if data.outputs and not (self.shared_noise or data.err.any()) else 1.0
        if isinstance(self.amplitude, str):
            return None
        return for_each_output(self.amplitude, data.X, data.outputs, "amplitude")

    def _inferred(self, data: Data) -> tuple[Self, KernelPosterior]:
        """This model with any mean and amplitude taken from the data, and its posterior."""
        model = self
        if data.outputs and self.mean is None:
            model = replace(self, mean=Trend(average(to_numpy(data.y))))
        offset = mean_values(model.mean, data.X, data.outputs)
        count = self._inducing_count(data.size)
        rank = count or data.size
        with threads_for(data.size * rank * (rank + sum(data.outputs))):
            regress: Regress
            K = None if count else self.kernel(data.X)
            if count:
                regress = partial(SparsePosterior, self.kernel, self._inducing(data, count), data.X)
            else:
                regress = partial(regression, self.kernel, data.X, K)
            if self.likelihood:
                if K is not None:
                    add_to_diagonal(K, data.least_noise() * K.diagonal())
                return model, _laplace(Steps(regress, K), self.likelihood, data.y, offset)
            prior_variance = self.kernel.diagonal(data.X)
            posterior = regress(
                data.noise_variance(self.shared_noise, prior_variance), data.y - offset
            )
        posterior.set_amplitude(amplitude := self._amplitude(data))
        if amplitude is None:
            # With nothing to explain, the likeliest amplitude, zero, would claim too much.
            vague = spread(to_numpy(data.y)) ** 2 / (float(prior_variance.mean()) or 1.0)
            learned = np.where(to_numpy(posterior.misfit) > 0, to_numpy(posterior.amplitude), vague)
            model = replace(model, amplitude=learned if data.outputs else float(learned))
            posterior.set_amplitude(model._amplitude(data))
        return model, posterior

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


def _laplace(steps: Steps, likelihood: Likelihood, y: Array, offset: Array) -> LaplacePosterior:
    posterior = LaplacePosterior(steps, likelihood, y, offset)
    if not posterior.found:
        raise RuntimeError(f"the mode of the posterior was not found: {posterior.outcome.message}")
    return posterior


def _is_setting(value: object, *words: str, above: float = -math.inf) -> bool:
    """Whether it is None, one of the `words`, a finite number or a flat array of them."""
    if value is None or isinstance(value, str):
        return value in (None, *words)
    numbers = to_numpy(value)
    real = numbers.dtype.kind in "biuf" and numbers.ndim <= 1
    return real and bool(np.all(np.isfinite(numbers) & (numbers > above)))


def _is_count(value: object) -> bool:
    return isinstance(value, Integral) and value is not True and 1 <= int(value) <= MOST_INDUCING
