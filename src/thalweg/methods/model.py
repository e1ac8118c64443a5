"""One Gaussian process over the whole domain: Matérn 5/2 plus a quadratic, on warped values.

Shapes: n distinct points with d parameters and f features, and m queries. The warped values z are
standardised, and every prediction here is in their units.
"""

import copy
import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize

from thalweg.base.linalg import add_to_diagonal
from thalweg.gp.data import LEAST_NOISE
from thalweg.gp.exact import Belief, Conditioned, Design
from thalweg.gp.kernels import Kernel, Matern, Quadratic
from thalweg.methods.features import Features
from thalweg.methods.samples import Samples
from thalweg.methods.warps import Warps, typical

# Normal priors on the logs of the hyperparameters, as (median, width in e-folds):
LENGTHSCALE = 0.3, 1.0  # times √d, the distance between random points
VARIANCE = 0.5, 2.0
QUADRATIC = 0.5, 3.0
NOISE = 0.2, 2.0  # where repeats differ
ROUGHNESS = 1e-4, 4.0  # elsewhere: what is too fine for the kernel counts as noise
REACH = 5.0  # widths of its prior that a hyperparameter may stray
LINEAR_REACH = 5.0  # noise levels above the lowest value, within which no warp bends much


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


class Model:
    """The process given `samples`. `tuning` is where a fit starts, and is updated in place.

    Parameters
    ----------
    iterations
        Of the search for hyperparameters.
    noise
        The size of the noise, if any is known. It only steers the priors and the warps.
    warp
        Whether the values may be transformed.
    """

    belief: Belief

    def __init__(
        self,
        features: Features,
        samples: Samples,
        tuning: Tuning,
        iterations: int,
        *,
        noise: float = 0.0,
        warp: bool = False,
    ) -> None:
        self.features, self.samples, self.tuning = features, samples, tuning
        self.X, self.stated = features(samples.points), ~np.isnan(samples.variance)
        self.lowest = samples.values.min()
        self.gap = typical(samples.values - self.lowest)
        self.warps = Warps(
            (samples.values - self.lowest) / self.gap, LINEAR_REACH * noise / self.gap
        )
        self._set_prior(noise > 0 and not self.stated.all())
        self._set_values()
        if tuning.logs is None:
            tuning.logs = self.centre
        self.logs = np.clip(tuning.logs, *self.limits)
        if iterations and len(samples) > 1 and self.z.any():
            if warp:
                self._choose_warp()
            self._learn(iterations)
        else:
            self.belief = self._conditioned(self.logs)

    def _set_prior(self, noisy: bool) -> None:
        d = len(self.features.width)
        lengths = [(LENGTHSCALE[0] * math.sqrt(d), LENGTHSCALE[1])] * d
        priors = [*lengths, VARIANCE, QUADRATIC, NOISE if noisy else ROUGHNESS]
        medians, self.widths = np.array(priors).T
        self.centre = np.log(medians)
        self.limits = self.centre - REACH * self.widths, self.centre + REACH * self.widths

    def _set_values(self) -> None:
        """Set z, its slopes by the values, and what is known of its noise."""
        samples, warped = self.samples, self.warps.values[self.tuning.warp]
        size = float(warped.std()) or 1.0
        self.z = (warped - warped.mean()) / size
        self.slopes = np.exp(self.warps.log_slopes[self.tuning.warp]) / (size * self.gap)
        self.known = np.where(self.stated, samples.variance, 0) * self.slopes**2
        telling = ~self.stated & samples.scatter.any()
        self.repeats = int((samples.counts - 1) @ telling)
        self.scatter = float((np.sqrt(samples.scatter) * self.slopes) ** 2 @ telling)

    def _choose_warp(self) -> None:
        factor, values = self._conditioned(self.logs).design.factor, self.warps.values
        white = factor.whiten((values - values.mean(1)[:, None]).T)
        self.tuning.warp = self.warps.likeliest((white**2).sum(0))
        self._set_values()

    def kernel(self, logs: np.ndarray) -> Kernel:
        values = np.exp(logs)
        frame = 0.0, math.sqrt(len(logs) - 3) / 3
        return Matern(values[self.features.parameter], values[-3]) + Quadratic(
            values[-2], frame=frame
        )

    def _conditioned(self, logs: np.ndarray) -> Conditioned:
        kernel = self.kernel(logs)
        variance = self.known + math.exp(2 * logs[-1]) / self.samples.counts
        variance += LEAST_NOISE * kernel.diagonal(self.X)
        return Conditioned(Design(kernel, self.X, variance), self.z)

    def _learn(self, iterations: int) -> None:
        """Maximise evidence times prior, in which repeats have their say on the noise."""
        least = math.inf

        def loss(logs: np.ndarray) -> tuple[float, np.ndarray]:
            nonlocal least
            belief, variance = self._conditioned(logs), math.exp(2 * logs[-1])
            W, pull = belief.sensitivity, (logs - self.centre) / self.widths
            by_noise = 2 * variance * (W.diagonal() / self.samples.counts).sum()
            by_noise += self.scatter / variance - self.repeats
            add_to_diagonal(W, LEAST_NOISE * W.diagonal())
            by_kernel = belief.design.gram.parameter_gradient(W)
            by_length = np.bincount(self.features.parameter, by_kernel[:-2])
            gradient = np.concatenate([by_length, by_kernel[-2:], [by_noise]])
            value = (pull @ pull + self.scatter / variance) / 2 + self.repeats * logs[-1]
            if (value := value - belief.log_evidence) < least:
                least, self.logs, self.belief = value, logs.copy(), belief
            return value, pull / self.widths - gradient

        options = {"maxiter": iterations, "maxfun": 2 * iterations, "ftol": 1e-5, "gtol": 0.05}
        bounds = np.transpose(self.limits)
        minimize(loss, self.logs, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
        self.tuning.logs = self.logs

    @property
    def noise(self) -> float:
        """The standard deviation of one more z."""
        known = np.median(self.known * self.samples.counts) if self.stated.any() else 0.0
        return math.sqrt(known + math.exp(2 * self.logs[-1]))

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

    def supposing(self, U: np.ndarray, z: np.ndarray) -> Self:
        """A copy that has also measured z at the points U."""
        assert isinstance(self.belief, Conditioned)
        model, X, design = copy.copy(self), self.features(U), self.belief.design
        variance = self.noise**2 + LEAST_NOISE * design.kernel.diagonal(X)
        model.belief = Conditioned(design.extended(X, variance), np.append(self.belief.y, z))
        return model

    def to_values(self, z: np.ndarray) -> np.ndarray:
        """The warp undone: between the samples by interpolation, and beyond them in a line."""
        order = np.argsort(self.z)
        knots, (low, high) = self.z[order], self.slopes[order[[0, -1]]]
        inside = np.interp(z, knots, self.samples.values[order])
        return inside + np.minimum(z - knots[0], 0) / low + np.maximum(z - knots[-1], 0) / high
