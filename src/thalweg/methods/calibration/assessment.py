"""What the runs say of the simulator's mean at an answer, whichever search made them."""

import math
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from thalweg.acquisition.least_squares import LeastSquares
from thalweg.base.calibration.misfit import Misfit
from thalweg.base.linalg import one_thread
from thalweg.methods.calibration.local import window, window_size
from thalweg.methods.protocol import Estimate
from thalweg.surrogate.emulator import EXACT, NOISY, Emulator
from thalweg.surrogate.error_bars import widening
from thalweg.surrogate.hyperparameters import Hyperparameters
from thalweg.surrogate.samples import Samples
from thalweg.surrogate.training import TrainingData

LEARNING_STEPS = 12  # in each of two rounds; the second takes the samples that the first finds near
DIFFERENCE = 0.02  # of the samples' spread, over which the doubt of a slope is read
NOISE_DOUBT = 0.25  # the relative error of what noise is thought to add to the misfit
# Distances between samples count the change of the outputs in σ, and of the point in this unit.
UNIT = 0.1
REACH, CLOSEST = 20.0, 0.01  # the range of them that tells of the posterior


class Doubts(NamedTuple):
    """Covariances, (1 + d, 1 + d), of the mean and of its slopes: in all, and by noise alone.

    They multiply those of the outputs that the emulator's `doubt` and `noise` give.
    """

    whole: np.ndarray
    noise: np.ndarray


class Assessment:
    """At `point`, in search coordinates. Everything is computed when it is first asked for."""

    def __init__(self, data: TrainingData, goal: Misfit, point: np.ndarray) -> None:
        self.data, self.goal, self.point, self.domain = data, goal, point, data.domain
        self.noisy = data.noise.size > 0 or bool(data.noisy_constraints.any())

    @cached_property
    def misfit(self) -> LeastSquares:
        data, prior = self.data, NOISY if self.noisy else EXACT
        learned, samples = Hyperparameters.initial(self.domain, prior), data.samples
        samples = samples if self.noisy else self._spread_out(samples)
        with one_thread():
            for _ in range(2):
                near = window(data, samples, self.point, learned, self.noisy)
                emulator = Emulator(data, prior, near, self.point, learned, LEARNING_STEPS)
                learned = emulator.learned
        return LeastSquares(emulator, self.goal)

    @cached_property
    def residuals(self) -> np.ndarray:
        """The mean ones, whitened, with the prior's."""
        samples = self.data.samples
        if not self.noisy and (here := samples.at(self.point)).any():
            return np.asarray(self.data.seen.outputs[samples.ids[here][0]])
        return np.asarray(self.misfit.emulator.mean(self.point[None])[0])

    @cached_property
    def errors(self) -> np.ndarray:
        """(j, k): a root of the covariance of their errors."""
        if not self.noisy and self.data.samples.at(self.point).any():
            return np.zeros((1, len(self.residuals)))
        return self.misfit.emulator.doubt * math.sqrt(self.doubts.whole[0, 0])

    @cached_property
    def doubts(self) -> Doubts:
        emulator, numeric, dim = self.misfit.emulator, ~self.domain.categorical, self.domain.dim
        inputs = emulator.inputs
        step, moves = DIFFERENCE * inputs.spread, np.zeros((len(inputs.metric), dim))
        moves[:, numeric] = step * inputs.inverse_metric.T
        contrasts = np.eye(1 + dim, 1 + 2 * len(moves))
        contrasts[1:] = 0
        contrasts[1:][numeric, 1:] = np.hstack([inputs.metric.T, -inputs.metric.T]) / (2 * step)
        points = np.vstack([self.point, self.point + moves, self.point - moves])
        noise = contrasts @ emulator.noise_cov(points) @ contrasts.T
        sizes, axes = np.linalg.eigh(contrasts @ emulator.shared_cov(points) @ contrasts.T)
        return Doubts((axes * abs(sizes)) @ axes.T, noise)

    def revised(self, found: Estimate) -> Estimate:
        """With the misfit of the mean in place of that of noisy runs, which is higher."""
        if not self.noisy or len(self.data.samples) < 2:
            return found
        emulator, (value, factors) = self.misfit.emulator, self.goal.weighed(self.residuals)
        _, residuals, jacobian = self.misfit.linearised(self.point)
        noise, errors, share = (
            emulator.noise * factors,
            self.errors * factors,
            self.doubts.noise[0, 0],
        )
        # Errors add to the misfit; but those that the fit could follow, it has taken away.
        span = np.linalg.qr(jacobian[:, ~self.domain.discrete]).Q
        added, followed = share * np.sum(noise**2), np.sum((errors @ span) ** 2)
        added = max(added - share * np.sum((noise @ span) ** 2), 0)
        variance = 4 * np.sum((errors @ residuals) ** 2) + (NOISE_DOUBT * added) ** 2
        variance += 2 * np.sum(((errors @ span).T @ (errors @ span)) ** 2) + followed**2
        one_run = 4 * np.sum((noise @ residuals) ** 2) + 2 * np.sum(np.sum(noise**2, 0) ** 2)
        runs = int(emulator.samples.counts.sum())
        return replace(
            found,
            value=float(max(value - added, 0) + followed),
            value_err=math.sqrt(variance) * widening(runs - self.domain.dim - 1),
            noise=math.sqrt(one_run) or self.data.noise.size,
            trend=self._shows_trend(),
            drift=0.0,
        )

    def _shows_trend(self) -> bool:
        """Whether the outputs differ between the samples by clearly more than noise makes them."""
        outputs = self.goal.parted(self.misfit.emulator.outputs)[0]
        noise = self.goal.parted(self.misfit.emulator.noise)[0]
        rise = np.var(outputs, axis=0, ddof=1).sum() / (np.sum(noise**2) + 1e-300) - 1
        return bool(self.data.varies or rise > 5 * math.sqrt(2 / outputs.size))

    def _spread_out(self, samples: Samples) -> Samples:
        """Those that cover the posterior evenly, farthest first.

        A converged search leaves a huddle, which hides the curvature, and if rough even the slope.
        """
        dim, seen = self.domain.dim, self.data.seen
        offsets = self.domain.offsets(samples.points, self.point) / UNIT
        row = int(np.linalg.norm(offsets, axis=1).argmin())
        outputs = seen.outputs[samples.ids] - (own := seen.outputs[samples.ids[row]])
        outputs /= math.sqrt(self.goal.variance(own)) or 1.0
        places = np.hstack([offsets, outputs.clip(-1e50, 1e50)])
        gaps = np.linalg.norm(places - places[row], axis=1)
        size = window_size(dim)
        reach = max(REACH, np.sort(gaps)[min(size, len(gaps)) - 1])
        gaps, rows = np.where(gaps <= reach, gaps, 0), [row]
        while len(rows) < 2 * size and gaps.max() > CLOSEST * (len(rows) >= size):
            rows.append(row := int(gaps.argmax()))
            gaps = np.minimum(gaps, np.linalg.norm(places - places[row], axis=1))
        return samples[np.array(rows)]
