"""Without noise: the least misfit of the emulator in a trust region."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from thalweg.acquisition.candidates import scatter
from thalweg.acquisition.least_squares import LeastSquares
from thalweg.methods.calibration.assessment import Assessment
from thalweg.methods.calibration.local import best_near, local_misfit
from thalweg.methods.calibration.rounding import LUCK, rounding_in
from thalweg.methods.calibration.survey import unsurveyed
from thalweg.methods.model_based.parts import Situation
from thalweg.methods.model_based.restarts import (
    LEAST_RADIUS,
    PRECISION,
    STRICTER,
    Progress,
    is_over,
    restart,
)
from thalweg.methods.model_based.state import OutputStep, StepRecord
from thalweg.methods.spreading import among
from thalweg.surrogate.models import Models

LEARNING_STEPS = 3
FIRST_RADIUS, FIRST_IN_BOX = 2.0, 0.4  # even a step that misses teaches the model the curvature
GOOD, POOR = 0.6, 0.05  # shares of its forecast gain that a step delivers
GROW, KEEP, SHRINK = 2.0, 0.6, 0.5  # of a good step's length; of the radius, after a hit and a miss
ALIKE, SHORTER = 0.4, 0.5  # ratios of two steps' errors, and of their lengths, that suggest noise
MOST_FORECAST = 100  # outputs
EARLY, WALL = 3, 0.6  # so many first steps go only this share of the way to a bound
PATIENCE = 3  # misses in a row, after which the samples' geometry is looked at
SPANNED = 0.1  # of a distance: the least that samples within it must spread in every direction
CHECKED = 1e-8, 1e-4  # the range of distances at which they must, before a minimum is claimed
ROUGH, ROUGH_RADIUS = 6, 1e-5  # so many signs of noise, at such a radius, come of rounded outputs
SHORTEST = 1e-11  # a shorter step is none
PERFECT = 1e-18  # of the first misfits: no other minimum can be better
SMALL_GAIN = 0.1  # of the misfit: while some directions are untried, a new one promises more
OTHER_RADII = 2.5, 0.4  # for a batch, in lengths of the step
APART = 0.2  # the distance between a batch's points, in the same


@dataclass(frozen=True)
class Descent:
    """The misfit about an episode's best sample, and how far it is trusted."""

    misfit: LeastSquares
    progress: Progress

    @classmethod
    def adapted(cls, now: Situation) -> Self:
        assert now.best is not None
        episode, domain = now.state.episode, now.task.domain
        episode.centre, episode.misses = now.own.points[now.best], 0
        if episode.radius is None:
            boxed = (domain.upper - domain.lower <= 1.01).all()
            episode.radius = FIRST_IN_BOX if boxed else FIRST_RADIUS
        judge_forecasts(now)
        misfit = local_misfit(now, episode.centre, LEARNING_STEPS)
        progress = Progress.of(now, now.own[np.argsort(now.own.values)], episode.radius)
        rough = episode.record.suspicions >= ROUGH and episode.radius < ROUGH_RADIUS
        return cls(misfit, replace(progress, converged=False, stalled=progress.stalled or rough))

    @property
    def models(self) -> Models:
        return Models(self.misfit.model, list(self.misfit.constraints), [], {})

    def recommendation(self, now: Situation) -> np.ndarray:
        return self.progress.point

    def point(self, now: Situation, trial: int, wanted: int) -> np.ndarray | None:
        state, domain, progress = now.state, now.task.domain, self.progress
        episode, over = state.episode, is_over(state, domain, progress)
        for point, forecast in () if over else self._options(now, trial):
            if not among(point, now.data.taken):
                state.episode.record.forecasts += [forecast] if forecast else []
                return point
        lowest = all(progress.value < other.value for other in state.minima)
        if lowest and not (episode.record.surveyed or self._is_perfect(now)):
            episode.record.surveyed = True
            assessment = Assessment(now.data, self.misfit.goal, progress.point)
            if ends := list(unsurveyed(assessment, now.task.rng)):
                state.plan = ends[1:]
                return ends[0]
        if lowest and not episode.record.smoothed and (last := self._smoothed(now)) is not None:
            return last
        restart(now, progress, trial, cornered=not over)
        state.converged |= not over and self._is_perfect(now)
        state.quiet = 0
        return None

    def _smoothed(self, now: Situation) -> np.ndarray | None:
        """With rounded outputs, the minimum of their smooth mean. If that promises more than
        luck could, the descent was only caught in a dent, and goes on."""
        episode, domain, centre = now.state.episode, now.task.domain, self.progress.point
        if not (dent := rounding_in(now.data, self.misfit.goal).dent):
            return None
        smooth = Assessment(now.data, self.misfit.goal, centre).misfit
        point = best_near(now, smooth, FIRST_IN_BOX, np.array([domain.lower, domain.upper]))
        here, there = smooth.losses(np.array([centre, point]))
        if among(point, now.data.taken):
            return None
        if here - there > LUCK * dent and not self.progress.stalled:
            episode.radius = float(self.misfit.model.learned.lengths(domain, point, centre))
            episode.record = StepRecord()
        else:
            episode.record.smoothed = True
        return point

    def _options(
        self, now: Situation, trial: int
    ) -> Iterator[tuple[np.ndarray, OutputStep | None]]:
        """From the most promising on. There are none at a minimum."""
        state, episode, dim = now.state, now.state.episode, now.task.domain.dim
        radius, (centre, value) = episode.radius or 0.0, (self.progress.point, self.progress.value)
        point, forecast = self._step(now, trial, radius)
        episode.record.gain, length = forecast.gain, forecast.length
        tolerance = PRECISION * value if now.task.tolerance is None else now.task.tolerance
        held_back = length > 0.9 * radius and not episode.record.setbacks
        lost = rounding_in(now.data, self.misfit.goal).dent
        worthwhile = forecast.gain > max(tolerance, lost) * STRICTER**state.refuted * (
            not held_back
        )
        moves = (point != centre)[now.task.domain.categorical].any() or length > SHORTEST
        if (worthwhile or not self.progress.feasible) and moves and radius > LEAST_RADIUS:
            state.quiet = 0
            if (
                episode.record.setbacks
                and not episode.record.setbacks % PATIENCE
                and not len(now.data.waiting)
            ):
                episode.record.setbacks += 1
                yield from self._spanning(now, centre, min(radius, length))
            if len(now.data.taken) <= dim and forecast.gain < SMALL_GAIN * value:
                yield from self._spanning(now, centre, self.misfit.emulator.inputs.spread)
            yield from self._batch(now, trial, point, forecast)
        # A slope that was read far away, or not at all, may hide a way down.
        reach = float(np.clip(self.misfit.emulator.inputs.spread, *CHECKED))
        state.quiet += not len(now.data.waiting)
        if state.quiet <= dim + 1 and value > tolerance and not lost:  # there, the survey looks
            episode.radius = max(radius, reach)
            yield from self._spanning(now, centre, reach)
        yield from self._other_levels(now)

    def _is_perfect(self, now: Situation) -> bool:
        first = np.median(now.data.samples.values[: now.task.domain.dim + 1])
        return self.progress.feasible and bool(self.progress.value <= PERFECT * first)

    def _step(self, now: Situation, trial: int, radius: float) -> tuple[np.ndarray, OutputStep]:
        domain, centre = now.task.domain, self.progress.point
        limits = np.array([domain.lower, domain.upper])
        if len(now.own) <= domain.dim + EARLY:  # many a simulator degenerates on its bounds
            limits = centre + WALL * (limits - centre)
        point = best_near(now, self.misfit, radius, limits)
        means = self.misfit.emulator.mean(np.array([centre, point]))
        before, after = self.misfit.goal.weighed(means)[0].tolist()
        length = float(self.misfit.model.learned.lengths(domain, point, centre))
        return point, OutputStep(
            trial, self.progress.value, before - after, length, _some(means[1])
        )

    def _batch(
        self, now: Situation, trial: int, point: np.ndarray, forecast: OutputStep
    ) -> Iterator[tuple[np.ndarray, OutputStep | None]]:
        """The step; if that is under way, a longer and a shorter one; then slopes at its end."""
        domain, waiting, length = now.task.domain, now.data.waiting, forecast.length
        distances = self.misfit.model.learned.distances

        def is_new(option: np.ndarray) -> bool:
            return bool(distances(domain, waiting, option).min(initial=np.inf) > APART * length / 2)

        if is_new(point):
            yield point, forecast
        if len(waiting):
            for factor in OTHER_RADII if len(now.state.episode.record.forecasts) <= 2 else ():
                if is_new((other := self._step(now, trial, factor * length))[0]):
                    yield other
            yield from self._spanning(now, point, APART * length)
            around = scatter(self.misfit.model, point, length / 2, 3, 0.5, now.task.rng, hop=0.3)
            yield from ((domain.admit(option, now.task.rng), None) for option in around)

    def _spanning(
        self, now: Situation, around: np.ndarray, reach: float
    ) -> Iterator[tuple[np.ndarray, None]]:
        """A point at this distance, in any direction that the points so near leave unexplored."""
        domain, emulator, rng = now.task.domain, self.misfit.emulator, now.task.rng
        if not (smooth := ~domain.discrete).any() or not reach:
            return
        triangle = np.linalg.qr(emulator.inputs.metric[:, smooth[~domain.categorical]]).R
        offsets = domain.offsets(np.vstack([emulator.samples.points, now.data.waiting]), around)
        offsets = offsets[~offsets[:, ~smooth].any(1)][:, smooth] @ triangle.T / reach
        offsets = offsets[np.linalg.norm(offsets, axis=1) < 3]
        spreads, axes = np.linalg.eigh(offsets.T @ offsets)
        if not (unexplored := axes[:, spreads < SPANNED**2]).size:
            return
        move, mixture = np.zeros(domain.dim), rng.standard_normal(unexplored.shape[1])
        move[smooth] = np.linalg.solve(triangle, unexplored @ mixture / np.linalg.norm(mixture))
        sides = np.array([domain.admit(around + side * reach * move, rng) for side in (1, -1)])
        gone = np.linalg.norm(domain.offsets(sides, around), axis=1)
        yield self.misfit.ranked(sides[gone >= 0.9 * gone.max()])[0], None

    def _other_levels(self, now: Situation) -> Iterator[tuple[np.ndarray, None]]:
        """Each neighbouring level and option that the episode has not tried, at its likely best."""
        domain, centre, rng = now.task.domain, self.progress.point, now.task.rng
        if not (discrete := domain.discrete).any():
            return
        tried = np.vstack([now.own.points, now.data.waiting])[:, discrete]
        hops = scatter(self.misfit.model, centre, 0, 20 * int(discrete.sum()), 0, rng, hop=1.0)
        limits = np.array([domain.lower, domain.upper])
        for hop in self.misfit.ranked(np.unique(hops, axis=0)):
            if not among(hop[discrete], tried):
                point = self.misfit.descended(hop, hop, FIRST_IN_BOX, limits, ~discrete)
                yield domain.admit(point, rng), None


def _some(outputs: np.ndarray) -> np.ndarray:
    return outputs[:: 1 + len(outputs) // MOST_FORECAST].copy()


def judge_forecasts(now: Situation) -> None:
    """Let the radius follow the best of the steps whose results have come."""
    episode, seen = now.state.episode, now.data.seen
    known = len(seen.values)
    done = [f for f in episode.record.forecasts if f.trial < known and not seen.pending[f.trial]]
    if not done or (radius := episode.radius) is None:
        return
    episode.record.forecasts = [f for f in episode.record.forecasts if f not in done]
    for step in done:
        error = float(np.linalg.norm(_some(seen.outputs[step.trial]) - step.outputs))
        least, length = episode.record.surest
        missed = abs(step.before - seen.values[step.trial] - step.gain) > step.gain
        alike = ALIKE * least < error < least / ALIKE
        episode.record.suspicions += bool(missed and alike and step.length < SHORTER * length)
        if error < ALIKE * least or (error < least and step.length > length):
            episode.record.surest = error, step.length
    step = min(done, key=lambda f: seen.values[f.trial] if seen.feasible[f.trial] else np.inf)
    gain = step.before - seen.values[step.trial] if seen.feasible[step.trial] else -np.inf
    newly_best = now.best is not None and now.own.ids[now.best] == step.trial
    if gain > POOR * abs(step.gain) or (newly_best and now.own.violation.any()):
        growth = GROW if gain > GOOD * step.gain else 1
        episode.radius, episode.record.setbacks = max(KEEP * radius, growth * step.length), 0
    else:
        episode.radius = max(SHRINK * min(radius, 2 * step.length), radius / 10)
        episode.record.setbacks += 1
