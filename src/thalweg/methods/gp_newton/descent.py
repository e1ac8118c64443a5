"""Without noise: one step of a trust-region search on the local model."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from thalweg.methods.gp_newton.frame import numeric_distances
from thalweg.methods.gp_newton.limits import total_excess
from thalweg.methods.gp_newton.local import fit_exact, fit_limits
from thalweg.methods.gp_newton.model import LocalModel
from thalweg.methods.gp_newton.scene import Scene
from thalweg.methods.gp_newton.state import Episode
from thalweg.methods.gp_newton.step import HOP, better, polish, ranked, scatter
from thalweg.methods.samples import Samples
from thalweg.methods.warps import typical

FIRST_RADIUS = 0.2  # a longer first step throws the search against the walls
SHRINK = 0.55  # of the radius, after (d + 1)/2 steps in a row that miss
ROUGH_SLOWDOWN = 50  # a miss says less about the radius where the function is rough
KAPPA = 0.9  # the mean of the confidence bound's random weight
CANDIDATES, DECADES = 60, 1.5  # starts for the descent, and the range of their distances
MOST_LEARNING = 8  # the model takes a step for each new result, up to this many
GROW = 2.0  # times the length of a step that succeeded
LEAP = 0.12  # the share of steps that repeat the recent course, which the model cannot foresee
LEAP_LAG, LEAP_BALL = 3, 0.3  # that course's trials per parameter; how far the model corrects it
TEMPERATURE = 4.0  # a step is jolted until the model rises by this many times the roughness
HOT_SHARE = 0.9  # of the steps; the rest test the model's own minimum
WARM_UP, COOL_DOWN = 6, 2.5  # trials per parameter with no jolts, first and last
JOLTS = np.append(0, np.geomspace(1e-3, 1, 20))  # in spreads of the samples
PRECISION = 1e-10  # of the first values' spread: what is left to gain at convergence
PLATEAU_RADIUS, SETTLED_RADIUS, LEAST_RADIUS = 1e-2, 1e-8, 1e-12
PATIENCE = 25  # trials per parameter without a better value, after which a search has stalled


class Descent:
    """The local model around an episode's best sample. Making it adapts the trust region."""

    def __init__(self, scene: Scene, episode: Episode, own: Samples, best: int) -> None:
        self.scene, self.domain, self.episode = scene, scene.domain, episode
        self.own, self.best, self.rng = own, best, scene.task.rng
        self.point, self.value = own.points[best], float(own.values[best])
        steps = min(max(episode.misses, 1), MOST_LEARNING)
        self.model = fit_exact(scene, own, self.point, episode.shape, steps)
        self.limits = fit_limits(scene, self.model, episode)
        self.radius = episode.radius = self._adapted_radius()
        episode.centre, episode.misses = self.point, 0

    def _adapted_radius(self) -> float:
        episode, d = self.episode, self.domain.dim
        if (radius := episode.radius) is None:
            return min(FIRST_RADIUS, 4 * self.model.frame.spread)
        misses = episode.misses
        if np.any(self.point != episode.centre):
            moved = numeric_distances(self.domain, self.point, episode.centre, episode.shape.metric)
            widest = min(float(np.linalg.norm(self.domain.upper - self.domain.lower)), 1e12)
            radius, misses = min(max(0.9 * radius, GROW * float(moved)), widest), max(misses - 1, 0)
        slowdown = 1 + ROUGH_SLOWDOWN * self.model.roughness
        return radius * SHRINK ** (2 * misses / (d + 1) / slowdown)

    @cached_property
    def left(self) -> float:
        """How far the best few values nearby lie above the best: a bound on what is left."""
        gaps = np.sort(abs(self.model.samples.values - self.value))
        mature = len(self.own) > 6 * self.domain.dim
        return float(gaps[min(len(gaps) - 1, 2 * self.domain.dim)]) if mature else math.inf

    @property
    def converged(self) -> bool:
        if (tolerance := self.scene.task.tolerance) is None:
            first = self.own.values[: 2 * self.domain.dim + 2]
            tolerance = PRECISION * typical(abs(first - self.value))
            if self.radius > SETTLED_RADIUS:  # the first values may lie high up on steep walls
                tolerance = min(tolerance, PRECISION * abs(self.value))
        # Ties are a plateau, not a minimum, until the region is small.
        level = self.left <= tolerance and (self.left > 0 or self.radius < PLATEAU_RADIUS)
        return level or self.radius < LEAST_RADIUS

    @property
    def stalled(self) -> bool:
        own, near = self.own, self.model.samples
        if np.ptp(near.values) == 0 and not near.violation.any():
            return True
        first_as_good = np.flatnonzero(own.values == self.value)[0]
        return bool(len(own) - first_as_good > PATIENCE * (self.domain.dim + 1))

    def step(self, remaining: int) -> np.ndarray | None:
        """The next point, with `remaining` trials left; None if all nearby have been tried."""
        domain, scene = self.domain, self.scene
        for option in self._options(remaining):
            point = domain.admit(option, self.rng)
            if self.episode.shape.distances(domain, scene.taken, point).min() > 1e-4 * self.radius:
                return point
        return None

    def _options(self, remaining: int) -> Iterator[np.ndarray]:
        d, rng, limits = self.domain.dim, self.rng, self.limits
        model = self.model.expecting(self.scene.waiting)
        hot = not 0 < remaining <= COOL_DOWN * d
        centre = self._smoothed_best() if hot else self.point
        # Pending points already cover what looks best, so the others explore more.
        kappa = KAPPA * rng.exponential() * math.sqrt(1 + len(self.scene.waiting))
        radius = self.radius
        if rng.random() < LEAP and (course := self._course(centre)).any():
            centre, hot = self.domain.snap(centre + course), False
            radius = LEAP_BALL * float(np.linalg.norm(model.frame.metric @ course[model.numeric]))
            kappa = 0.0
        candidates = scatter(model, centre, radius, CANDIDATES, DECADES, rng, hop=HOP)
        candidates = candidates[ranked(model, limits, candidates, kappa)]
        point = polish(model, limits, candidates[0], centre, radius, kappa)
        simple = not (limits or self.domain.discrete.any())
        if not simple:
            point = better(model, limits, point, candidates[0], kappa)
        if hot and len(self.own) > WARM_UP * d and rng.random() < HOT_SHARE:
            jolted = self._jolted(model, point)
            if not total_excess(limits, jolted[None, :]).any():
                yield jolted
        yield point
        if simple:
            yield from scatter(model, centre, 0.3 * self.radius, 3, 0, rng)
        yield from candidates
        yield from scatter(model, self.point, self.radius, 10 * d, DECADES, rng, hop=1.0)

    def _smoothed_best(self) -> np.ndarray:
        """The best sample once roughness is averaged out."""
        near = self.model.samples
        lowest = np.lexsort((self.model.fitted, near.violation))[0]
        return near.points[lowest] if self.domain.allows(near.points[lowest]) else self.point

    def _course(self, centre: np.ndarray) -> np.ndarray:
        """From the best point of a while ago to `centre`."""
        d = self.domain.dim
        if len(self.own) <= (LEAP_LAG + 2) * d:
            return np.zeros(d)
        past = self.own[np.arange(len(self.own) - int(LEAP_LAG * d * self.rng.uniform(0.5, 1.5)))]
        then = past.points[np.lexsort((past.values, past.violation))[0]]
        return self.domain.offsets(centre, then) * ~self.domain.categorical

    def _jolted(self, model: LocalModel, point: np.ndarray) -> np.ndarray:
        """A point nearby whose expected rise stands out from the roughness.

        Without this, points crowd into one dent of a rough function and the model loses the valley.
        """
        spread = model.frame.spread
        arms = JOLTS[:, None] * (scatter(model, point, spread, 1, 0, self.rng)[0] - point)
        mean = model.belief.mean(model.frame(np.vstack([point + arms, point - arms])))
        rise = mean.reshape(2, -1).mean(0) - mean[0]
        roughness = math.sqrt(model.noise_variance(np.zeros(1))[0])
        reach = (
            np.append(rise > TEMPERATURE * roughness * self.rng.exponential(), True).argmax() - 1
        )
        self.episode.radius = max(self.episode.radius or 0, JOLTS[reach] * spread)
        return point + arms[reach]
