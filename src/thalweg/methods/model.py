"""One Gaussian process over the whole domain: Matérn 5/2 plus a quadratic, on warped values.

Shapes: n distinct points with d parameters and f features, and m queries. The warped values z are
standardised, and every prediction here is in their units.
"""

import copy
import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize

from thalweg.base.linalg import add_to_diagonal
from thalweg.gp.data import LEAST_NOISE
from thalweg.gp.exact import ExactPosterior, Factorisation, KernelPosterior
from thalweg.gp.kernels import Kernel, Matern, Quadratic
from thalweg.methods.features import Features
from thalweg.methods.samples import Samples
from thalweg.methods.warps import Warps, typical

# Normal priors on the logs of the hyperparameters, as (median, width in e-folds):
LENGTHSCALE = 0.4, 0.9  # times √d, as the distance between random points grows
VARIANCE = 0.5, 2.0  # z has a variance of 1, which the two kernels share
QUADRATIC = 0.15, 2.5
NOISE = 0.2, 2.0  # where there is noise of unknown size
ROUGHNESS = 1e-3, 3.0  # elsewhere: what is too fine for the kernel counts as noise
REACH = 5.0  # widths of its prior that a hyperparameter may stray
LINEAR_REACH = 5.0  # noise levels above the lowest value, within which no warp bends much
MOST_FITTED = 400  # points that hyperparameters are learned from; more hardly move them


@dataclass
class Tuning:
    """What a fit has learned, and hands on to the next.

    Attributes
    ----------
    logs
        Of d lengthscales, the variances of the two kernels, and the noise. None before a fit.
    warp
        The number of the transform of the values.
    """

    logs: np.ndarray | None = None
    warp: int = 0


class Targets(NamedTuple):
    """What the process is conditioned on, with n rows each."""

    X: np.ndarray
    z: np.ndarray
    slopes: np.ndarray  # of z by the value
    known: np.ndarray  # the variance of z that was stated
    counts: np.ndarray
    freedom: np.ndarray  # the repeats that tell of noise which was not stated
    scatter: np.ndarray  # and their sum of squares

    def rows(self, rows: np.ndarray) -> "Targets":
        return Targets(*(column[rows] for column in self))

    def variance(self, kernel: Kernel, noise: float) -> np.ndarray:
        return self.known + noise**2 / self.counts + LEAST_NOISE * kernel.diagonal(self.X)


class Model:
    """The process given `samples`, under `tuning`, which `learn` updates in place.

    Parameters
    ----------
    noise
        The size of the noise, if any is known. It only steers the priors and the warps.
    rough
        Expect noise even so.
    pessimism
        By how much z is expected to exceed the samples' mean, far from them.
    """

    def __init__(
        self,
        features: Features,
        samples: Samples,
        tuning: Tuning,
        noise: float = 0.0,
        *,
        rough: bool = False,
        pessimism: float = 0.0,
    ) -> None:
        self.features, self.samples, self.tuning = features, samples, tuning
        self._pessimism = pessimism
        gaps = samples.values - samples.values.min()
        self._X, self._gap = features(samples.points), typical(gaps)
        self._warps = Warps(gaps / self._gap, LINEAR_REACH * noise / self._gap)
        self.stated = ~np.isnan(samples.variance)
        self._set_prior(noisy=rough or (noise > 0 and not self.stated.all()))
        self._set_targets()
        self.logs = self._centre if tuning.logs is None else np.clip(tuning.logs, *self._limits)
        self.fitness = -math.inf  # the log of evidence times prior, comparable between warps

    def _set_prior(self, noisy: bool) -> None:
        d = len(self.features.width)
        lengths = [(LENGTHSCALE[0] * math.sqrt(d), LENGTHSCALE[1])] * d
        priors = [*lengths, VARIANCE, QUADRATIC, NOISE if noisy else ROUGHNESS]
        medians, self._widths = np.array(priors).T
        self._centre = np.log(medians)
        self._limits = self._centre - REACH * self._widths, self._centre + REACH * self._widths

    def _set_targets(self) -> None:
        samples, warped = self.samples, self._warps.values[self.tuning.warp]
        size = float(warped.std()) or 1.0
        self.z = (warped - warped.mean()) / size - self._pessimism
        self.slopes = np.exp(self._warps.log_slopes[self.tuning.warp]) / (size * self._gap)
        known = (np.sqrt(np.where(self.stated, samples.variance, 0)) * self.slopes) ** 2
        telling = ~self.stated & samples.scatter.any()
        repeats = (
            (samples.counts - 1) * telling,
            (np.sqrt(samples.scatter) * self.slopes * telling) ** 2,
        )
        self.targets = Targets(self._X, self.z, self.slopes, known, samples.counts, *repeats)

    @cached_property
    def belief(self) -> KernelPosterior:
        return self._conditioned(self.logs, self.targets)

    def kernel(self, logs: np.ndarray) -> Kernel:
        values, frame = np.exp(logs), (0.0, math.sqrt(len(logs) - 3) / 3)
        rough = Matern(values[self.features.parameter], values[-3])
        return rough + Quadratic(values[-2], frame=frame)

    def _conditioned(self, logs: np.ndarray, targets: Targets) -> ExactPosterior:
        kernel = self.kernel(logs)
        factorisation = Factorisation(
            kernel, targets.X, targets.variance(kernel, math.exp(logs[-1]))
        )
        return ExactPosterior(factorisation, targets.z)

    def learn(self, iterations: int, *, warp: bool = False) -> Self:
        """Improve the hyperparameters, having first chosen the likeliest transform if `warp`."""
        if iterations and self.z.any():
            rows = evenly(len(self.z), MOST_FITTED)
            if warp:
                factor = self._conditioned(self.logs, self.targets.rows(rows)).factorisation.factor
                warps = self._warps_at(rows)
                white = factor.whiten((warps.values - warps.values.mean(1)[:, None]).T)
                self.tuning.warp = warps.likeliest((white**2).sum(0))
                self._set_targets()
            belief = self._ascend(self.targets.rows(rows), iterations)
            if len(self.z) <= MOST_FITTED:
                self.belief = belief
            self.tuning.logs = self.logs
        return self

    def _warps_at(self, rows: np.ndarray) -> Warps:
        warps = copy.copy(self._warps)
        warps.values, warps.log_slopes = warps.values[:, rows], warps.log_slopes[:, rows]
        return warps

    def _ascend(self, targets: Targets, iterations: int) -> ExactPosterior:
        """Maximise evidence times prior, in which repeats have their say on the noise."""
        freedom, scatter, least = targets.freedom.sum(), targets.scatter.sum(), math.inf
        best: ExactPosterior | None = None

        def loss(logs: np.ndarray) -> tuple[float, np.ndarray]:
            nonlocal least, best
            belief, variance = self._conditioned(logs, targets), math.exp(2 * logs[-1])
            W, pull = belief.sensitivity, (logs - self._centre) / self._widths
            by_noise = 2 * variance * (W.diagonal() / targets.counts).sum()
            by_noise += scatter / variance - freedom
            add_to_diagonal(W, LEAST_NOISE * W.diagonal())
            by_kernel = belief.factorisation.gram.parameter_gradient(W)
            by_length = np.bincount(self.features.parameter, by_kernel[:-2])
            gradient = np.concatenate([by_length, by_kernel[-2:], [by_noise]])
            value = (pull @ pull + scatter / variance) / 2 + freedom * logs[-1]
            if (value := value - belief.log_evidence) < least:
                least, best, self.logs = value, belief, logs.copy()
            return value, pull / self._widths - gradient

        options = {"maxiter": iterations, "maxfun": 2 * iterations, "ftol": 1e-5, "gtol": 0.05}
        bounds = np.transpose(self._limits)
        minimize(loss, self.logs, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
        least += math.log(self._widths[-1])
        self.fitness = (1 + targets.freedom) @ np.log(targets.slopes) - least
        assert best is not None
        return best

    @property
    def unexplained(self) -> float:
        """The standard deviation of a z, beyond what was stated: noise, or roughness."""
        return math.exp(self.logs[-1])

    @property
    def noise(self) -> float:
        """The standard deviation of one more z, with the noise that is usually stated."""
        stated = np.median(self.targets.known * self.samples.counts)
        return math.sqrt(stated + self.unexplained**2)

    @property
    def lengths(self) -> np.ndarray:
        """The lengthscales in search coordinates, (d,)."""
        return np.exp(self.logs[:-3]) * self.features.width

    def predict(self, U: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.belief.predict(self.features(U))

    def predict_with_gradients(self, U: np.ndarray) -> tuple[np.ndarray, ...]:
        """The mean and standard deviation, (m,), and their gradients, (m, d)."""
        X, pull_back = self.features(U), self.features.pull_back
        mean, std, mean_gradient, std_gradient = self.belief.predict_with_gradients(X)
        return mean, std, pull_back(X, mean_gradient), pull_back(X, std_gradient)

    @property
    def _errors(self) -> np.ndarray:
        """The variance of each z about its true value. Roughness is part of the truth."""
        return np.where(self.stated, self.targets.known, self.unexplained**2 / self.samples.counts)

    def denoised(self) -> np.ndarray:
        """The expected true z of each sample, (n,)."""
        return self.z - self._errors * self.belief.value_weights

    def denoised_std(self) -> np.ndarray:
        return np.sqrt(self._errors * np.maximum(1 - self._errors * self.belief.precisions(), 0))

    def supposing(self, U: np.ndarray, z: np.ndarray) -> Self:
        """A copy that has also measured z at the points U."""
        assert isinstance(self.belief, ExactPosterior)
        model, X, factorisation = copy.copy(self), self.features(U), self.belief.factorisation
        variance = self.noise**2 + LEAST_NOISE * factorisation.kernel.diagonal(X)
        model.belief = ExactPosterior(
            factorisation.extended(X, variance), np.append(self.belief.y, z)
        )
        return model

    def to_values(self, z: np.ndarray) -> np.ndarray:
        """The warp undone: between the samples by interpolation, and beyond them in a line."""
        knots, values, (low, high) = self._knots
        inside = np.interp(z, knots, values)
        return inside + np.minimum(z - knots[0], 0) / low + np.maximum(z - knots[-1], 0) / high

    @cached_property
    def _knots(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        order = np.argsort(self.z)
        return self.z[order], self.samples.values[order], self.slopes[order[[0, -1]]]


def evenly(size: int, most: int) -> np.ndarray:
    """Up to `most` of `size` rows: the same every time, and in step with no pattern of probes."""
    if size <= most:
        return np.arange(size)
    return np.sort(np.random.default_rng(0).choice(size, most, replace=False))
