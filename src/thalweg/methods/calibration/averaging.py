"""Under noise: the least misfit of the emulator's mean, and the runs that best pin it down.

The fit errs by the error of the mean there, and by that of the slopes times the residuals. Runs at
the fit lower the first; runs far enough for the outputs to move by many noise levels lower both,
until curvature blurs them. The emulator's covariance says which of some candidates helps most.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from thalweg.acquisition.candidates import HOP, scatter
from thalweg.acquisition.least_squares import LeastSquares
from thalweg.methods.calibration.local import best_near, local_misfit, most_samples
from thalweg.methods.calibration.rounding import rounding_in
from thalweg.methods.model_based.parts import Situation
from thalweg.methods.model_based.probing import plan_size
from thalweg.methods.model_based.state import Episode
from thalweg.surrogate.constraints import total_excess
from thalweg.surrogate.models import Models
from thalweg.surrogate.windows import MOST_FANTASISED

LEARNING_STEPS = 2
RADIUS = 0.5  # of a move and of a probe; the emulator's own doubt holds both back further
SHARES = np.array([1, 0.7, 0.4, 0.2, 0])  # of the step, among which the surest is taken
CANDIDATES, REACH, DECADES = 40, 100.0, 1.3  # by how many noise levels they move the outputs
LEVER = 15.0  # and at least so many times the length of residuals that are as large as the noise
DIFFERENCE = 5.0  # noise levels, over which a slope is read
TRIALS_PER_POINT = 25  # one fit serves more points as each matters less
SETTLED, POOR = 1e-3, 10.0  # the share of χ² that is left to gain; and χ² for each observation
ANEW = 3.0  # errors of rounding, taken as the noise: runs that lie closer would round alike
RESERVE = 0.5  # the last share of the budget, which keeps to the best minimum


@dataclass(frozen=True)
class Averaging:
    """The misfit about the last recommendation; its minimum; and the new recommendation."""

    misfit: LeastSquares
    aim: np.ndarray
    centre: np.ndarray

    @classmethod
    def fitted(cls, now: Situation) -> Self:
        episode, domain = now.state.episode, now.task.domain
        misfit = local_misfit(now, episode.centre, LEARNING_STEPS)
        aim = best_near(
            now, misfit, _radius(episode.centre), np.array([domain.lower, domain.upper])
        )
        episode.centre = surest(misfit, aim, now.task.rng)
        return cls(misfit, aim, episode.centre)

    @property
    def models(self) -> Models:
        return Models(self.misfit.model, list(self.misfit.constraints), [], {})

    def recommendation(self, now: Situation) -> np.ndarray:
        return self.centre

    def point(self, now: Situation, trial: int, wanted: int) -> np.ndarray | None:
        task, state, data, emulator = now.task, now.state, now.data, self.misfit.emulator
        count, repeats = plan_size(len(data.taken), wanted, TRIALS_PER_POINT, data.noise.size > 0)
        _, error, coarse = rounding_in(now.data, self.misfit.goal)
        rounded = error if coarse and not now.data.noise.size else 0.0
        axes, units, noise, residual = self._axes(ANEW * rounded)
        targets, contrasts = self._errors(axes, units, residual / noise)
        waiting, candidates = data.waiting[-MOST_FANTASISED:], self._candidates(now, axes, units)
        candidates = candidates[bool(rounded) :]  # the first is at the fit, and would round alike
        cov = emulator.shared_cov(np.vstack([targets, waiting, candidates]))
        effects, cov = contrasts @ cov[: len(targets)], cov[len(targets) :, len(targets) :]
        left = np.vdot(effects[:, : len(targets)], contrasts) / emulator.nugget * noise**2
        rows = _most_telling(effects[:, len(targets) :], cov, emulator.nugget, len(waiting), count)
        state.plan = [task.domain.admit(candidates[row], task.rng) for row in rows] * repeats
        here, there = self.misfit.losses(np.array([self.centre, self.aim]))
        left = len(axes) * left + here - there if len(now.own) > 5 * (len(axes) + 1) else np.inf
        if task.tolerance is not None:
            state.converged |= bool(left < task.tolerance)
        elif left < SETTLED * here and self._is_worth_leaving(now, here):
            state.noisy, state.plan, state.episode = False, [], Episode(trial, self.centre)
            return None
        return state.plan.pop(0)

    def _is_worth_leaving(self, now: Situation, value: float) -> bool:
        """Whether χ² is so high that another minimum is worth more than the last of this one."""
        count, known = self.misfit.emulator.outputs.shape[1], self.misfit.goal.sigma is not None
        able = now.remaining > RESERVE * now.task.budget and not now.data.noisy_constraints.any()
        return known and able and value > POOR * count

    def _axes(self, least_noise: float) -> tuple[np.ndarray, np.ndarray, float, float]:
        """The misfit's axes of curvature, as rows; the distance along each at which the outputs
        move by the noise of one; that noise; and the length of the residuals."""
        emulator, goal = self.misfit.emulator, self.misfit.goal
        numeric, inverse = ~emulator.domain.categorical, emulator.inputs.inverse_metric
        _, residuals, jacobian = self.misfit.linearised(self.centre)
        factors = goal.weighed(emulator.mean(self.centre[None])[0])[1]
        sizes = goal.parted(factors * np.linalg.norm(emulator.noise, axis=0))[0]
        noise = max(
            float(np.sqrt(np.mean(sizes**2))), 1e-12 * abs(jacobian).max(), least_noise, 1e-150
        )
        slopes = jacobian[:, numeric] @ inverse / noise
        curvatures, turn = np.linalg.eigh(slopes.T @ slopes)
        axes = np.zeros((len(turn), len(numeric)))
        axes[:, numeric] = (inverse @ turn).T
        units = np.maximum(curvatures, 1e-30) ** -0.5
        return axes, units, noise, float(np.linalg.norm(residuals))

    def _errors(
        self, axes: np.ndarray, units: np.ndarray, residual: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Points, and contrasts of the mean there whose variances add up to what the fit loses."""
        radius, count = _radius(self.centre), len(axes)
        arms = np.minimum(DIFFERENCE * units, 0.3 * radius)
        lever = np.sqrt(residual**2 / max(count, 1) + 0.3)
        slopes = np.diag(np.minimum(lever * units, radius) / (2 * arms))
        contrasts = np.eye(count + 1, 2 * count + 1)
        contrasts[1:, 1:] = np.hstack([slopes, -slopes])
        moves = arms[:, None] * axes
        return np.vstack([self.aim, self.centre + moves, self.centre - moves]), contrasts

    def _candidates(self, now: Situation, axes: np.ndarray, units: np.ndarray) -> np.ndarray:
        domain, rng, emulator = now.task.domain, now.task.rng, self.misfit.emulator
        directions = rng.standard_normal((CANDIDATES, len(axes)))
        directions /= np.linalg.norm(directions, axis=1)[:, None]
        shares = 10 ** rng.uniform(-DECADES, 0, (CANDIDATES, 1))
        reach = max(REACH, LEVER * emulator.outputs.shape[1] ** 0.5)
        reaches = np.minimum(reach * shares * units, _radius(self.centre) * np.sqrt(shares))
        points = self.centre + (directions * reaches) @ axes
        points = scatter(self.misfit.model, points, 0, CANDIDATES, 0, rng, HOP)
        if len(emulator.samples) >= 0.9 * most_samples(domain.dim) and now.data.noise.size:
            # A new point would push an old one out of the model, and a repeat does not.
            known = rng.permutation(emulator.samples.points)[: 2 * CANDIDATES]
            points = np.vstack([points[: CANDIDATES // 10], domain.snap(known)])
        excess = total_excess(self.misfit.constraints, points)
        return np.vstack([self.aim, points[excess <= np.quantile(excess, 0.25)]])


def surest(misfit: LeastSquares, aim: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The point on the way to `aim` with the least expected misfit, doubt included."""
    emulator, domain = misfit.emulator, misfit.emulator.domain
    way = aim - (1 - SHARES[:, None]) * domain.offsets(aim, emulator.centre)
    way = np.where(domain.categorical, np.where(SHARES[:, None], aim, emulator.centre), way)
    way = np.array([domain.admit(point, rng) for point in way])
    factors = misfit.goal.weighed(emulator.mean(way[-1:])[0])[1]
    doubt = emulator.shared_cov(way).diagonal() * np.sum((emulator.doubt * factors) ** 2)
    excess = total_excess(misfit.constraints, way).round(6)
    return np.asarray(way[np.lexsort((misfit.losses(way) + doubt, excess))[0]])


def _radius(centre: np.ndarray) -> float:
    return RADIUS * max(float(abs(centre).max()), 1.0)


def _most_telling(
    effects: np.ndarray, cov: np.ndarray, noise: float, waiting: int, count: int
) -> list[int]:
    """The candidates that lower some variances most, each given those before it.

    `effects` are those quantities' covariances with the `waiting` points and then the candidates.
    """
    rows = []
    for turn in range(waiting + count):
        variances = np.maximum(cov.diagonal(), 0) + noise
        row = turn
        if turn >= waiting:
            rows.append(int(((effects**2).sum(0) / variances)[waiting:].argmax()))
            row = waiting + rows[-1]
        gains = cov[row] / variances[row]
        effects, cov = effects - np.outer(effects[:, row], gains), cov - np.outer(cov[row], gains)
    return rows
