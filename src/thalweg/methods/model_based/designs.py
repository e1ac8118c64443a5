"""First designs: the points that open a search, before there is a model."""

from dataclasses import dataclass

import numpy as np

from thalweg.base.domain import FIRST_STEP
from thalweg.methods.model_based.fair_trial import FIRST, opening
from thalweg.methods.model_based.parts import Situation
from thalweg.methods.spreading import among, spread_point
from thalweg.space.tree import tree_of

RESTART_CANDIDATES = 4  # a restart keeps away from where the others have been, and from corners
# First points, where trials can be stopped early. Each that beats a poor leader runs to its end, so
# the model takes over soon; but branches need a wider look, which stopping makes cheap.
STOPPABLE, MOST_STOPPABLE = 5, 20
CLOUD = 0.17  # under noise all parameters move at once, by about this much
LEAST_MODELLED = 2  # results
SCREENED = 4  # factors for each further first point of a screen, whose model spreads well itself


@dataclass(frozen=True)
class AxisSteps:
    """The start, the middle of the box, then steps from the best point. A restart is anywhere."""

    step: float = FIRST_STEP

    def size(self, now: Situation) -> int:
        dim = now.task.domain.dim
        if now.best is None and not now.state.noisy:  # a descent needs a point to descend from
            return now.task.budget + len(now.data.seen.values)
        return 2 * dim + 3 if now.state.noisy else dim + 2

    def point(self, now: Situation) -> np.ndarray:
        task, state, taken = now.task, now.state, now.data.taken
        domain, rng = task.domain, task.rng
        if state.episode.first:
            return spread_point(domain, taken, rng, RESTART_CANDIDATES)
        anywhere = domain.from_cube(rng.random(domain.dim))
        if not among(task.start, taken):
            return task.start
        point = domain.middle
        if state.proposed > 1 or among(domain.snap(point), taken):
            point = point if now.best is None else now.own.points[now.best]
            move, size = rng.standard_normal(domain.dim), CLOUD
            if not state.noisy:
                side = np.where(domain.upper - point < self.step, -1, np.sign(move))
                side = np.where(point - domain.lower < self.step, 1, side)
                move, size = (
                    side * (np.arange(domain.dim) == state.proposed % domain.dim),
                    self.step,
                )
            point = point + move * np.maximum(size, domain.spacing(point))
        return domain.admit(np.where(domain.categorical, anywhere, point), rng)


@dataclass(frozen=True)
class LatinHypercube:
    """The start, then a Latin hypercube, which spreads over the options of a choice too."""

    most: int = 30
    spare: int = 3  # beyond one for each parameter

    def size(self, now: Situation) -> int:
        """Enough to see each parameter vary, yet most of a small budget is left to the model."""
        domain = now.task.domain
        if now.task.related:  # which choose the first points, and no design does
            return LEAST_MODELLED
        size = min(domain.dim + self.spare, self.most)
        if now.task.laboratory and domain.size < np.inf:
            size = min(size, domain.dim // SCREENED + self.spare + 1)
        if domain.conditions is not None:
            wider = min(2 * domain.dim, MOST_STOPPABLE) if now.task.steps else 0
            size = max(size, wider, FIRST * tree_of(domain).broadest)
        elif now.task.steps:
            size = min(size, STOPPABLE)
        return max(min(size, now.task.budget // 3), 3)

    def point(self, now: Situation) -> np.ndarray:
        task, state, domain = now.task, now.state, now.task.domain
        if not among(task.start, now.data.taken) and not len(now.own):
            return task.start
        if domain.conditions is not None and (point := opening(now.data, task.rng)) is not None:
            return point
        if not state.design:
            cube = _latin_hypercube(self.size(now) - 1, domain.dim, task.rng.integers(2**63))
            state.design = list(domain.from_cube(cube))
        return domain.admit(state.design.pop(), task.rng)


def _latin_hypercube(count: int, dim: int, seed: np.integer) -> np.ndarray:
    """As `scipy.stats.qmc` draws it. Importing that takes longer than a hundred proposals."""
    rng = np.random.default_rng(seed).spawn(1)[0]
    within = rng.uniform(size=(count, dim))
    return (rng.permuted(np.tile(np.arange(1, count + 1), (dim, 1)), axis=1).T - within) / count
