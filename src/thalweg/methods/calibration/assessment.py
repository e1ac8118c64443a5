"""What the runs say of the simulator's mean at an answer, whichever search made them."""

import math
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag, null_space

from thalweg.acquisition.least_squares import LeastSquares
from thalweg.base.calibration.misfit import Misfit
from thalweg.base.linalg import one_thread
from thalweg.methods.calibration.local import most_samples, noise_in, window, window_size
from thalweg.methods.calibration.rounding import rounding_in
from thalweg.methods.protocol import Estimate
from thalweg.space.tree import Branch
from thalweg.surrogate.emulator import EXACT, NOISY, Emulator
from thalweg.surrogate.error_bars import widening
from thalweg.surrogate.hyperparameters import EVEN, Hyperparameters
from thalweg.surrogate.samples import Samples
from thalweg.surrogate.training import TrainingData

LEARNING_STEPS = 12  # twice over
ROUGH = -12.0  # the log of the noise from which both rounded and exact outputs are in reach
DIFFERENCE = 0.02  # of the samples' spread, over which the doubt of a slope is read
NOISE_DOUBT = 0.25  # the relative error of what noise is thought to add to the misfit
# Distances between samples count the change of the outputs in σ, and of the point in this unit.
UNIT = 0.1
REACH, CLOSEST = 20.0, 0.2  # the range of them that tells of the posterior
FROZEN = (
    "Runs repeat exactly, yet jump between points that are almost the same, as with a frozen seed."
    " The fit is that of their smooth mean."
)


class Doubts(NamedTuple):
    """Covariances, (1 + d, 1 + d), of the mean and of its slopes: in all, and by noise alone.

    They multiply those of the outputs that the emulator's `doubt` and `noise` give.
    """

    whole: np.ndarray
    noise: np.ndarray


class Assessment:
    """At `point`, in search coordinates. Everything is computed when it is first asked for.

    Attributes
    ----------
    moving
        (d,): the parameters that can have an error, being numbers that vary on the point's branch.
    """

    def __init__(self, data: TrainingData, goal: Misfit, point: np.ndarray) -> None:
        self.data, self.goal, self.point, self.domain = data, goal, point, data.domain
        self.noise = noise_in(data, goal)
        self.noisy = self.noise > 0 or bool(data.noisy_constraints.any())
        self.moving = ~self.domain.categorical
        if self.domain.conditions is not None:  # another branch is another simulator
            branch = Branch(self.domain, point)
            self.moving = self.moving & branch.free
            if (inside := branch.contains(data.seen.points) & data.seen.complete).any():
                self.data = TrainingData(self.domain, data.seen.only(inside), data.stated)

    @cached_property
    def misfit(self) -> LeastSquares:
        data, point, prior = self.data, self.point, NOISY if self.noisy else EXACT
        learned = Hyperparameters.initial(self.domain, prior)
        with one_thread():
            if self.noisy:  # the metric decides which samples are near
                near = window(data, data.samples, point, learned, self.noise)
                learned = Emulator(data, prior, near, point, learned, LEARNING_STEPS).learned
                near = window(data, data.samples, point, learned, self.noise)
            else:
                near = self._spread_out(data.samples)
                learned = replace(learned, ascent=learned.ascent.moved(EVEN, ROUGH))
            steps = LEARNING_STEPS * (2 - self.noisy)
            return LeastSquares(Emulator(data, prior, near, point, learned, steps), self.goal)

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
    def allowed_moves(self) -> np.ndarray:
        """As orthonormal columns: those that change no choice and keep to the known equalities."""
        basis, region = np.eye(self.domain.dim)[:, self.moving], self.domain.region
        if region is None or not (region.equality.any() and basis.size):
            return basis
        return basis @ null_space(region.jacobian(self.point)[region.equality] @ basis)

    @cached_property
    def doubts(self) -> Doubts:
        emulator, basis = self.misfit.emulator, self.allowed_moves
        step, metric = DIFFERENCE * emulator.inputs.spread, emulator.inputs.metric
        triangle = np.linalg.qr(metric @ basis[~self.domain.categorical]).R
        moves, slopes = step * np.linalg.solve(triangle.T, basis.T), basis @ triangle.T / (2 * step)
        contrasts = block_diag(1.0, np.hstack([slopes, -slopes]))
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
        span = np.linalg.qr(jacobian[:, self.moving & ~self.domain.discrete]).Q
        added, followed = share * np.sum(noise**2), np.sum((errors @ span) ** 2)
        added = max(added - share * np.sum((noise @ span) ** 2), 0)
        variance = 4 * np.sum((errors @ residuals) ** 2) + (NOISE_DOUBT * added) ** 2
        variance += 2 * np.sum(((errors @ span).T @ (errors @ span)) ** 2) + followed**2
        one_run = 4 * np.sum((noise @ residuals) ** 2) + 2 * np.sum(np.sum(noise**2, 0) ** 2)
        runs, rounding = int(emulator.samples.counts.sum()), rounding_in(self.data, self.goal)
        why = rounding.note(self.goal) if rounding.dent == self.noise else FROZEN
        return replace(
            found,
            value=float(max(value - added, 0) + followed),
            value_err=math.sqrt(variance)
            * widening(runs - self.domain.active(self.point).sum() - 1),
            noise=math.sqrt(one_run) or self.noise,
            trend=self._shows_trend(),
            drift=0.0,
            notes=(*found.notes, *[why] * (not self.data.noise.size and self.noise > 0)),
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
        dim, seen, size = self.domain.dim, self.data.seen, window_size(self.domain.dim)
        offsets = self.domain.offsets(samples.points, self.point)
        offsets = np.hstack([offsets, samples.context]) / UNIT
        row = int(np.linalg.norm(offsets, axis=1).argmin())
        outputs = seen.outputs[samples.ids] - (own := seen.outputs[samples.ids[row]])
        outputs /= math.sqrt(self.goal.variance(own))
        places = np.hstack([offsets, outputs.clip(-1e50, 1e50)])
        gaps = np.linalg.norm(places - places[row], axis=1)
        reach = max(REACH, np.sort(gaps)[min(size, len(gaps)) - 1])
        gaps, rows, huddled = np.where(gaps <= reach, gaps, 0), [row], 0
        while gaps.any() and len(rows) < min(2 * size, most_samples(dim)):
            huddled += gaps.max() < CLOSEST
            if huddled > dim and len(rows) > 2 * dim + 1:
                break
            rows.append(row := int(gaps.argmax()))
            gaps = np.minimum(gaps, np.linalg.norm(places - places[row], axis=1))
        return samples[np.array(rows)]
