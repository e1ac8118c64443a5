"""The surrogate: a Gaussian process, Matérn 5/2 plus a quadratic, in a learned metric.

Shapes: n samples with d parameters, and m queries. It predicts z, the warped gap above the lowest
value. With k outputs, which share the kernel and one factorisation, results have a last axis of k.
"""

import copy
from collections.abc import Callable
from functools import cached_property
from typing import Self

import numpy as np

from thalweg.base.arrays import blocks
from thalweg.gp.data import Data
from thalweg.gp.exact import ExactPosterior, Factorisation, KernelPosterior
from thalweg.gp.kernels import Constant, Kernel, Quadratic
from thalweg.gp.kernels.additive import Additive
from thalweg.gp.kernels.regular import Bowl, Quartics
from thalweg.gp.sparse import SparsePosterior, choose_inducing
from thalweg.gp.universal import UniversalPosterior
from thalweg.surrogate.hyperparameters import (
    ADDITIVE,
    LENGTH,
    NOISES,
    QUADRATIC,
    REGULAR,
    Hyperparameters,
)
from thalweg.surrogate.inputs import InputTransform
from thalweg.surrogate.samples import Samples
from thalweg.surrogate.targets import WIDEST_GAP, Targets
from thalweg.surrogate.trend import Residuals, shows_trend
from thalweg.surrogate.warps import evidences, typical

BLOCK = 4096  # points at a time, which bounds the memory
JITTER = 1e-13  # of the prior variance
UNSTATED_SHARE = 0.1  # of the usual noise, which a measurement has however small its stated error
STATED_ERROR_WEIGHT = 4.0  # an error that the objective states counts like this many repeats
WILD = 10.0  # times the usual variance, at which a robust model cuts the scatter of repeats
# Shares of the Matérn part. All the samples may show it to be less than the fitted ones could.
SMOOTHER = (0.03, 0.001)
WARP_EVIDENCE = 3.0  # nats by which a transform must beat the plain values, where the mean matters


class Surrogate:
    """The process given `targets`, under these hyperparameters.

    Parameters
    ----------
    levels, outliers
        (n,): each sample's gap as far as it is known, and a factor on its variance.

    Attributes
    ----------
    exact, posterior
        The process given the targets; and the one that predicts, which may know of more points.
    z, offset
        The samples' values in the model's units, and its mean far from them.
    noise, even
        (n,): the variance of one measurement at each sample, and the part of it that does not
        grow with the value. Like `nugget`, the variance of their means, they are in amplitudes.
    evidence
        Its log, up to a constant, and comparable between warps.
    """

    def __init__(
        self, targets: Targets, learned: Hyperparameters, levels: np.ndarray, outliers: np.ndarray
    ) -> None:
        self.targets, self.learned, self.levels, self.outliers = targets, learned, levels, outliers
        self.domain, self.prior, self.samples = targets.domain, targets.prior, targets.samples
        self.inputs = InputTransform(targets.encoding, learned, targets.features)
        self._even, self._growing = np.exp(learned.ascent.logs[NOISES])
        self.kernel = self._kernel()
        self._floor = levels.min()
        self._typical_level = typical(levels - self._floor)
        self.warp = learned.warp if len(targets.warped) > 1 else 0
        self.even = self._even_noise(targets.stated, targets.log_slopes[self.warp])
        self.noise = self.even + self._growing * self._growth(levels)
        self.nugget = self.noise * outliers / (self.samples.counts if self.prior.noisy else 1)
        self.nugget += self.samples.doubt
        V, self._counts = self.inputs.samples, self.samples.counts
        variance = self.nugget + JITTER * self.kernel.diagonal(V)
        self.factorisation = Factorisation(self.kernel, V, variance)
        offsets = targets.warped.max(1) if self.prior.pessimistic else targets.warped.mean(1)
        if self.prior.warped:
            self._choose_warp(offsets)
        self.z, self.offset = targets.warped[self.warp], offsets[self.warp]
        kind = UniversalPosterior if self.prior.sloped else ExactPosterior
        self.exact = kind(self.factorisation, self.z - self.offset, amplitude=None)
        self.posterior: KernelPosterior = self.exact
        self.by_repeats = self._heed_repeats() if self.prior.noisy else 0.0

    def _kernel(self, matern: float = 1.0) -> Kernel:
        length, quadratic, regular = np.exp(self.learned.ascent.logs[[LENGTH, QUADRATIC, REGULAR]])
        kernel: Kernel = self.prior.kernel(length, matern)
        kernel += Bowl(quadratic, regular) if self.prior.regular else Quadratic(quadratic)
        if self.prior.regular and self.prior.noisy:
            kernel += Quartics(quadratic * regular)
        if self.prior.noisy:
            kernel += Constant(self._offset_variance())
        if self.prior.additive:
            kernel += Additive(*np.exp(self.learned.ascent.logs[ADDITIVE]))
        return kernel

    def _offset_variance(self) -> float:
        """The highest of some noisy values lies a few noise levels above their mean."""
        return float(1 + self._even)

    def _heed_repeats(self) -> np.ndarray:
        """Give repeats and stated errors their say in the amplitude, which scales the noise too.

        Returns the gradient of their log likelihood by the log of each sample's noise.
        """
        samples, targets, posterior = self.samples, self.targets, self.exact
        repeats, stated = samples.counts - 1, STATED_ERROR_WEIGHT * (targets.stated > 0)
        scale = np.exp(2 * targets.log_slopes[self.warp]) / (self.noise * self.outliers)
        # With the samples last, so that several outputs broadcast.
        scatter = (np.minimum(np.sqrt(samples.scatter) / targets.unit, WIDEST_GAP) ** 2).T * scale
        if self.prior.robust:
            scatter = np.minimum(scatter, np.multiply.outer(posterior.amplitude, WILD * repeats))
        squares, freedom = scatter + stated * targets.stated * scale, repeats + stated
        total = posterior.amplitude * len(samples) + squares.sum(-1)
        posterior.amplitude = total / (len(samples) + freedom.sum())
        by_output = ((squares.T / posterior.amplitude).T - freedom) / 2
        return np.asarray(by_output.reshape(-1, len(samples)).sum(0))

    def _choose_warp(self, offsets: np.ndarray) -> None:
        factor, targets = self.factorisation.factor, self.targets
        white = factor.whiten((targets.warped - offsets[:, None]).T)
        scores = evidences(targets.log_slopes, (white * white).sum(0))
        scores[1:] -= WARP_EVIDENCE * (not self.prior.pessimistic)
        self.warp = int(scores.argmax())
        self.evidence = scores[self.warp] - factor.log_det / 2

    def _even_noise(self, stated: np.ndarray, log_slopes: np.ndarray) -> np.ndarray:
        """Stated errors say how the samples' noise compares. Its size is learned, from them too."""
        if not (known := stated > 0).any():
            return np.full(len(stated), self._even)
        stated = stated * np.exp(2 * log_slopes * self.prior.noisy)
        shares = UNSTATED_SHARE + (1 - UNSTATED_SHARE) * stated / np.median(stated[known])
        return self._even * np.where(known, shares, 1)

    def _growth(self, levels: np.ndarray) -> np.ndarray:
        return np.minimum(np.maximum((levels - self._floor) / self._typical_level, 0), 1e4) ** 2

    def predict(
        self, U: np.ndarray, context: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean and standard deviation of z."""
        mean, std = self.posterior.predict(self.inputs(U, context))
        return mean + self.offset, std

    def mean(self, U: np.ndarray) -> np.ndarray:
        return self.posterior.mean(self.inputs(U)) + self.offset

    def joint(self, U: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean, (m,), and the covariance, (m, m)."""
        V = self.inputs(U)
        return self.posterior.mean(V) + self.offset, self.posterior.cov(V)

    def covariances(self, U: np.ndarray) -> Callable[[int], np.ndarray]:
        """Any row of `joint`'s covariance, in O(mn). For a prior that is not sloped."""
        V, posterior = self.inputs(U), self.posterior
        white = posterior.whiten(posterior.kernel.gram(V, posterior.points).matrix.T)

        def row(i: int) -> np.ndarray:
            prior = posterior.kernel.gram(V[[i]], V).matrix[0]
            return np.asarray(posterior.amplitude * (prior - white[:, i] @ white))

        return row

    def predict_with_gradients(self, u: np.ndarray) -> tuple[np.ndarray, ...]:
        """At one point: the mean and standard deviation, each (1,), and their gradients by the
        model's own coordinates, which `inputs.pull_back` takes."""
        mean, std, slope, std_slope = self.posterior.predict_with_gradients(self.inputs(u[None, :]))
        return mean + self.offset, std, slope[0], std_slope[0]

    def mean_with_gradient(self, u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """At one point, and by u. It costs far less than the standard deviation does."""
        V, posterior = self.inputs(u[None, :]), self.posterior
        gradient = self.inputs.pull_back(u, posterior.mean_gradient(V)[0])
        return posterior.mean(V)[0] + self.offset, gradient

    @cached_property
    def fitted(self) -> np.ndarray:
        """The mean at each sample."""
        return self.z - (self.nugget * self.exact.weights.T).T

    def noise_variance(self, z: np.ndarray) -> np.ndarray:
        """The variance of one measurement of a single output, where the model expects z."""
        return self.posterior.amplitude * (self._even + self._growing * self._growth(z))

    @property
    def roughness(self) -> float:
        """The share of the values' spread that an exact model puts down to noise."""
        if self.prior.noisy:
            return 0.0
        noise = np.partition(self.noise, middle := len(self.noise) // 2)[middle]
        return float(np.sqrt(noise * np.mean(self.posterior.amplitude / (self.z.var(0) + 1e-300))))

    def shows_trend(self) -> bool:
        """Whether it predicts each sample from the others clearly better than a constant does."""
        z, held_out, counts = self.posterior.y, self.posterior.leave_one_out()[0], self._counts
        squares = counts @ (z - np.average(z, weights=counts)) ** 2
        return shows_trend(squares, Residuals(len(z), counts @ (z - held_out) ** 2))

    def outlier_factors(self, surprise: np.ndarray) -> np.ndarray:
        """On the variances of samples with these squared standard scores, as in Student's t."""
        if not self.prior.robust:
            return np.ones(len(surprise))
        return np.maximum(1, (4 + surprise) / 6) ** 0.8

    def slopes(self) -> np.ndarray:
        """The derivative of z by the value at each sample, (n,)."""
        return np.exp(self.targets.log_slopes[self.warp]) / self.targets.unit

    def to_values(self, z: np.ndarray) -> np.ndarray:
        """z in the units of the values. A warp is undone by interpolation, and beyond in a line."""
        if not self.warp:
            return self.targets.lowest + self.targets.unit * z
        order = np.argsort(self.z)
        knots, (low, high) = self.z[order], self.slopes()[order[[0, -1]]]
        inside = np.interp(z, knots, self.samples.values[order])
        return inside + np.minimum(z - knots[0], 0) / low + np.maximum(z - knots[-1], 0) / high

    def from_values(self, values: np.ndarray) -> np.ndarray:
        """Values in the units of a model that is not warped."""
        return self.targets.gaps_of(values)

    def fantasised(self, U: np.ndarray, at_least: float = -np.inf) -> Self:
        """The model once the points U have turned out as it expects, or else as `at_least`."""
        if not len(U):
            return self
        V, known = self.inputs(U), self.posterior
        expected = np.maximum(known.mean(V), at_least - self.offset)
        levels = expected + self.offset if expected.ndim == 1 else np.zeros(len(U))
        noise = self._even + self._growing * self._growth(levels) + JITTER * self.kernel.diagonal(V)
        y = np.concatenate([known.y, expected])
        if isinstance(known, ExactPosterior):
            return self._with(type(known)(known.factorisation.extended(V, noise), y))
        assert isinstance(known, SparsePosterior)
        V, noise = np.concatenate([known.X, V]), np.append(known.noise_variance, noise)
        return self._with(SparsePosterior(known.kernel, known.points, V, noise, y))

    def conditioned_on(self, samples: Samples, sparse: bool) -> Self:
        """The same process given these samples instead, through inducing points if `sparse`."""
        targets, kernel = self.targets, self.kernel
        V = self.inputs(samples.points, samples.context)
        warped, log_slopes = targets.warp(targets.gaps_of(samples.values))
        y = warped[self.warp] - self.offset
        noise = self._even_noise(targets.stated_in(samples), log_slopes[self.warp])
        counts = samples.counts if self.prior.noisy else 1
        if self.prior.local:
            expected = np.concatenate([self.exact.mean(V[rows]) for rows in blocks(len(V), BLOCK)])
            noise = noise + self._growing * self._growth(expected + self.offset)
            surprise = (y - expected) ** 2 * counts / (noise * self.exact.amplitude)
            noise = noise * self.outlier_factors(surprise)
        noise = noise / counts + samples.doubt + JITTER * kernel.diagonal(V)
        if sparse:
            own = Data(self.inputs.samples, self.exact.y, self.nugget**0.5)
            points = choose_inducing(kernel, own, own.size, float(noise.min()))
            model = self._with(SparsePosterior(kernel, points, V, noise, y))
            for share in SMOOTHER if self.prior.local else ():
                smoother = self._kernel(share)
                other = self._with(SparsePosterior(smoother, points, V, noise, y))
                if other.posterior.log_evidence < model.posterior.log_evidence:
                    break
                model = other
        else:
            model = self._with(ExactPosterior(Factorisation(kernel, V, noise), y))
        model._counts = samples.counts
        return model

    def _with(self, posterior: KernelPosterior) -> Self:
        model = copy.copy(self)
        model.posterior, posterior.amplitude = posterior, self.exact.amplitude
        return model
