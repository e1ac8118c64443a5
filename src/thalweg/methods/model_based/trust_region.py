"""Without noise: a confidence bound of the local surrogate, minimised in a trust region."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from thalweg.acquisition.candidates import HOP, scatter
from thalweg.acquisition.constrained import ConstrainedAcquisition, confidence_bound
from thalweg.acquisition.maximise import maximise
from thalweg.base.goal import ranking
from thalweg.methods.model_based.parts import Situation
from thalweg.methods.model_based.restarts import Progress, is_over, restart
from thalweg.surrogate.constraints import total_excess
from thalweg.surrogate.model import Surrogate
from thalweg.surrogate.models import OBJECTIVE, Models

FIRST_RADIUS = 0.2  # a longer first step throws the search against the walls
SHRINK = 0.48  # of the radius, after (d + 1)/2 steps in a row that miss
ROUGH_SLOWDOWN = 50  # a miss says less about the radius where the function is rough
GROW = 1.85  # times the length of a step that succeeded
STREAK = 1.5  # and more by this factor for each one in a row after the second
MOST_LEARNING = 8  # the model takes a step for each new result, up to this many
KAPPA = 1.4  # the mean of the confidence bound's random weight, times the fourth root of d
CANDIDATES, DECADES = 60, 1.5  # starts for the descent, and the range of their distances
LEAP = 0.12  # the share of steps that repeat the recent course, which the model cannot foresee
LEAP_LAG, LEAP_BALL = 3, 0.3  # that course's trials per parameter; how far the model corrects it
TEMPERATURE = 4.0  # a step is jolted until the model rises by this many times the roughness
HOT_SHARE = 0.9  # of the steps; the rest test the model's own minimum
WARM_UP, COOL_DOWN = 6, 2.5  # trials per parameter with no jolts, first and last
JOLTS = np.append(0, np.geomspace(1e-3, 1, 20))  # in spreads of the samples


@dataclass(frozen=True)
class TrustRegion:
    """The local models about an episode's best sample, and how far they are trusted."""

    models: Models
    progress: Progress
    radius: float

    @classmethod
    def adapted(cls, now: Situation) -> Self:
        """Fit the models, and let the radius follow the steps since the last fit."""
        assert now.best is not None
        episode, point = now.state.episode, now.own.points[now.best]
        models = now.fit(point, min(max(episode.misses, 1), MOST_LEARNING))
        radius = episode.radius = _adapted_radius(now, models, point)
        episode.centre, episode.misses = point, 0
        return cls(models, Progress.of(now, models.objective.samples, radius), radius)

    def recommendation(self, now: Situation) -> np.ndarray:
        return self.progress.point

    def point(self, now: Situation, trial: int, wanted: int) -> np.ndarray | None:
        domain, learned = now.task.domain, self.models.learned[OBJECTIVE]
        over = is_over(now.state, domain, self.progress)
        for option in () if over else self._options(now):
            point = domain.admit(option, now.task.rng)
            if learned.distances(domain, now.data.taken, point).min() > 1e-4 * self.radius:
                now.state.episode.underway.append(trial)
                return point
        restart(now, self.progress, trial, cornered=not over)
        return None

    def _options(self, now: Situation) -> Iterator[np.ndarray]:
        domain, rng, waiting = now.task.domain, now.task.rng, now.data.waiting
        d, constraints = domain.dim, self.models.constraints
        model = self.models.objective.fantasised(waiting)
        hot = not 0 < now.remaining <= COOL_DOWN * d
        centre = self._smoothed_best if hot else self.progress.point
        # Pending points already cover what looks best, so the others explore more.
        kappa = KAPPA / d**0.25 * rng.exponential() * math.sqrt(1 + len(waiting))
        radius = self.radius
        if rng.random() < LEAP and (course := _course(now, centre)).any():
            centre, hot, kappa = domain.snap(centre + course), False, 0.0
            length = np.linalg.norm(model.inputs.metric @ course[~domain.categorical])
            radius = LEAP_BALL * float(length)
        acquisition = ConstrainedAcquisition(model, confidence_bound(kappa), constraints)
        candidates = acquisition.ranked(
            scatter(model, centre, radius, CANDIDATES, DECADES, rng, HOP)
        )
        point = maximise(acquisition, candidates[0], centre, radius)
        simple = not (constraints or domain.discrete.any())
        if not simple:
            point = acquisition.ranked(point, candidates[0])[0]
        if hot and len(now.own) > WARM_UP * d and rng.random() < HOT_SHARE:
            jolted = _jolted(now, model, point)
            if not total_excess(constraints, jolted[None, :]).any():
                yield jolted
        yield point
        if simple:
            yield from scatter(model, centre, 0.3 * self.radius, 3, 0, rng)
        yield from candidates
        yield from scatter(model, self.progress.point, self.radius, 10 * d, DECADES, rng, hop=1.0)

    @cached_property
    def _smoothed_best(self) -> np.ndarray:
        """The best sample once roughness is averaged out."""
        model = self.models.objective
        near, lowest = model.samples, ranking(model.fitted, model.samples.violation)[0]
        allowed = model.domain.allows(near.points[lowest]) and not near.context[lowest].any()
        return near.points[lowest] if allowed else self.progress.point


def _adapted_radius(now: Situation, models: Models, point: np.ndarray) -> float:
    episode, domain, model = now.state.episode, now.task.domain, models.objective
    if (radius := episode.radius) is None:
        return min(FIRST_RADIUS, 4 * model.inputs.spread)
    # Steps that were under way together could not heed one another, so they shrink it once at most.
    enough, together = (domain.dim + 1) / 2, episode.misses + len(episode.underway)
    misses = episode.misses * min(enough / max(together, 1), 1)
    if np.any(point != episode.centre):
        moved = models.learned[OBJECTIVE].lengths(domain, point, episode.centre)
        widest = min(float(np.linalg.norm(domain.upper - domain.lower)), 1e12)
        # Whole steps that succeed time after time show that the minimum is far.
        episode.streak = episode.streak + 1 if episode.misses <= 1 and moved > 0.8 * radius else 0
        growth = GROW * STREAK ** max(episode.streak - 2, 0)
        radius, misses = min(max(0.9 * radius, growth * float(moved)), widest), max(misses - 1, 0)
    elif misses:
        episode.streak = 0
    slowdown = 1 + ROUGH_SLOWDOWN * model.roughness
    return radius * SHRINK ** (2 * misses / (domain.dim + 1) / slowdown)


def _course(now: Situation, centre: np.ndarray) -> np.ndarray:
    """From the best point of a while ago to `centre`."""
    domain, own = now.task.domain, now.own
    if len(own) <= (LEAP_LAG + 2) * domain.dim:
        return np.zeros(domain.dim)
    past = own[: len(own) - int(LEAP_LAG * domain.dim * now.task.rng.uniform(0.5, 1.5))]
    then = past.points[ranking(past.values, past.violation)[0]]
    return domain.offsets(centre, then) * ~domain.categorical


def _jolted(now: Situation, model: Surrogate, point: np.ndarray) -> np.ndarray:
    """A point nearby whose expected rise stands out from the roughness.

    Without this, points crowd into one dent of a rough function and the model loses the valley.
    """
    spread, rng, episode = model.inputs.spread, now.task.rng, now.state.episode
    arms = JOLTS[:, None] * (scatter(model, point, spread, 1, 0, rng)[0] - point)
    mean = model.mean(np.vstack([point + arms, point - arms]))
    rise = mean.reshape(2, -1).mean(0) - mean[0]
    roughness = math.sqrt(model.noise_variance(np.zeros(1))[0])
    reach = np.append(rise > TEMPERATURE * roughness * rng.exponential(), True).argmax() - 1
    episode.radius = max(episode.radius or 0, float(JOLTS[reach] * spread))
    return point + arms[reach]
