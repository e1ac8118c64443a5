"""A model of each goal, and the point that they expect to add most to the front."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from thalweg.acquisition.hypervolume import Boxes, HypervolumeGain, Shortfall, open_boxes
from thalweg.acquisition.maximise import maximise
from thalweg.base.goal import ranking
from thalweg.base.multiobjective.goals import undominated
from thalweg.methods.model_based.exploring import TRIES, box_about
from thalweg.methods.model_based.fair_trial import neglected, spread_on
from thalweg.methods.multiobjective.answer import best_measured
from thalweg.methods.offspring import offspring
from thalweg.methods.plates.menu import distinct, unseen
from thalweg.methods.protocol import Task
from thalweg.methods.spreading import among
from thalweg.space.tree import tree_of
from thalweg.surrogate.goal_data import GoalData
from thalweg.surrogate.goal_models import (
    Computed,
    GoalModel,
    Learned,
    eligible,
    fit_goal,
    fit_setbacks,
)
from thalweg.surrogate.hyperparameters import Hyperparameters
from thalweg.surrogate.windows import MOST_FANTASISED

LEAST_MODELLED = 2  # samples of a goal; with fewer, it is left out for now
FAR, NEAR, REFINED = 150, 150, 100  # candidates: of each far kind, near the front, and the best
LEADERS = 8  # of the candidates that are bred from, and of the trials while none is feasible
ITERATIONS, RADIUS = 10, 0.5  # of the ascents
# How far past the front the reference lies, in its extents: usually, and now and then to widen it.
NARROW, WIDE, WIDE_EVERY = 0.1, 3.0, 5
# A goal often has a floor, such as no impurity, below which a model keeps hoping to get. Each trial
# that ends within so much of the front's extent of it, and is no gain, lowers the hope by a power.
FLOOR, FADING = 0.02, 3.0
SHORT_LEAP = 0.6  # the chance that a leap ends after each parameter that it draws afresh
LEAST_EXTENT = 0.3  # of a goal's range over all trials: a front of a few points says little
UNMEASURED = 1.0  # standard deviations by which a value that is only predicted counts as worse


@dataclass(frozen=True)
class Standing:
    """The models of the goals that count, and the points so far with their values, (n, k)."""

    models: list[GoalModel]
    points: np.ndarray
    levels: np.ndarray
    allowed: np.ndarray

    def joined(self, points: np.ndarray, levels: np.ndarray) -> Self:
        allowed = np.append(self.allowed, np.ones(len(points), bool))
        points, levels = np.vstack([self.points, points]), np.vstack([self.levels, levels])
        return replace(self, points=points, levels=levels, allowed=allowed)


class HypervolumeStep:
    """Fits the models, going on from what is `learned`, and changes that.

    Attributes
    ----------
    models
        By the goals' positions.
    levels
        Each sample's signed values, (n, k): as measured, or under noise as expected.
    """

    def __init__(self, task: Task, data: GoalData, learned: dict[str, Hyperparameters]) -> None:
        self.task, self.data, points = task, data, data.samples.points
        self.models: dict[int, GoalModel] = {}
        self._arm: int | None = None
        self.levels, self.noisy = data.measured.copy(), False
        self._centre = points[best_measured(data, task.rng) or 0]
        for j, column in enumerate(data.columns):
            if j in data.goals.formulas:
                unit = float(np.ptp(column.samples.values)) if len(column.samples) else 0.0
                self.models[j] = Computed(partial(self._computed, j), unit or 1.0)
            elif len(column.samples) >= LEAST_MODELLED:
                self.models[j] = model = fit_goal(column, learned, str(j), self._centre)
                self.noisy |= model.model.prior.noisy and column.noise.size > 0
                if model.model.prior.noisy:
                    self.levels[:, j] = model.expected(points)
                elif (lacking := np.isnan(self.levels[:, j])).any():
                    self.levels[lacking, j] = model.expected(points[lacking], UNMEASURED)
        self.failure = fit_setbacks(data, learned, self._centre)
        optimised = [j for j in data.goals.optimised if j in self.models]
        self.columns = optimised + [j for j in data.goals.limits if j in self.models]
        self.goals = data.goals.only(self.columns)

    def _computed(self, j: int, U: np.ndarray) -> np.ndarray:
        return self.task.computed(U)[:, j]

    def point(self) -> np.ndarray:
        domain, rng = self.task.domain, self.task.rng
        wide = not len(self.data.trials.taken) % WIDE_EVERY
        acquisition, parents = self.gain(self.standing(), wide)
        self._arm = arm = neglected(self.data.trials)
        if arm is not None:
            tried = self._on_arm(self.data.samples.points)
            parents = np.vstack([tried, spread_on(arm, self.data.trials, rng)])
        points = self._ranked(acquisition, parents)
        for point in points[:TRIES] if domain.region else points:
            point = domain.admit(point, rng)
            if not among(point, self.barred):
                break
        return point

    @property
    def barred(self) -> np.ndarray:
        return self.data.trials.barred(self.noisy)

    def standing(self) -> Standing:
        """Pending points are taken to turn out as expected."""
        data, models = self.data, [self.models[j] for j in self.columns]
        levels, allowed = self.levels[:, self.columns], eligible(data, self.failure)
        standing = Standing(models, data.samples.points, levels, allowed)
        if len(waiting := data.trials.waiting[-MOST_FANTASISED:]):
            expected = np.column_stack([model.expected(waiting) for model in models])
            standing = standing.joined(waiting, expected)
        settled = np.vstack([data.trials.failed[-MOST_FANTASISED:], waiting])
        limited = (data.columns[j].limited[-MOST_FANTASISED:] for j in self.columns)
        pairs = zip(models, limited, strict=True)
        return replace(standing, models=[m.fantasised(np.vstack([settled, U])) for m, U in pairs])

    def losses(self, levels: np.ndarray) -> np.ndarray:
        """From the signed values of the goals that count."""
        return self.goals.losses(np.maximum(levels, self.data.floors[self.columns]))

    def gain(self, standing: Standing, wide: bool) -> tuple[HypervolumeGain, np.ndarray]:
        """With the points to breed from. It is to widen the front, if `wide`."""
        goals, (models, points, levels, allowed) = self.goals, vars(standing).values()
        losses, broken = self.losses(levels), goals.violation(levels)
        feasible = np.flatnonzero(allowed & np.isfinite(losses).all(1) & (broken == 0))
        rows, boxes = ranking(broken, ~allowed)[:LEADERS], None
        shortfalls: list[Shortfall] = []
        if len(feasible) and goals.optimised:
            rows = feasible[undominated(losses[feasible])]
            others = np.delete(losses, rows, axis=0)
            boxes, shortfalls = self._open(models, losses[rows], others, WIDE if wide else NARROW)
        limits = {models[j]: kind for j, kind in goals.limits.items()}
        # An ascent moves every goal, so it takes the metric that neglects no parameter.
        fitted = (model.model for model in self.models.values() if isinstance(model, Learned))
        guide = min(fitted, key=lambda model: np.ptp(np.log(model.learned.relevance)))
        return HypervolumeGain(guide, boxes, shortfalls, limits, self.failure), points[rows]

    def _open(
        self, models: list[GoalModel], front: np.ndarray, others: np.ndarray, beyond: float
    ) -> tuple[Boxes, list[Shortfall]]:
        """What is left to gain, given the losses of the front and of the other points."""
        goals, rng, others = self.goals, self.task.rng, others[np.isfinite(others).all(1)]
        least = LEAST_EXTENT * np.ptp(np.vstack([front, others]), axis=0)
        boxes = open_boxes(front, goals.reference(front, beyond, least), rng)
        noise = [self.data.columns[self.columns[j]].noise.size for j in goals.optimised]
        band = FLOOR * np.maximum(np.ptp(front, axis=0), least) + noise
        hopes = (1.0 + (abs(others - boxes.edges[0]) <= band).sum(0)) ** -FADING
        floors = self.data.floors[self.columns][list(goals.optimised)]
        hopes[boxes.edges[0] <= floors] = 0
        parts = zip(goals.optimised.items(), boxes.edges.T, hopes, strict=True)
        return boxes, [Shortfall(models[j], kind, edges, hope) for (j, kind), edges, hope in parts]

    def _ranked(self, acquisition: HypervolumeGain, parents: np.ndarray) -> np.ndarray:
        """Some points, the best first: found near the front, by leaps off it, and anywhere."""
        domain, rng, parents = self.task.domain, self.task.rng, self.task.domain.snap(parents)
        pools = [offspring(domain, parents, NEAR, rng), *self._far(parents)]
        if not (pools := [acquisition.ranked(U) for U in map(self._new, pools) if len(U)]):
            return parents
        top = np.vstack([U[:LEADERS] for U in pools])
        top = acquisition.ranked(self._new(top, offspring(domain, top, REFINED, rng)))
        if domain.discrete.all():
            ends = list(offspring(domain, top[:LEADERS], REFINED, rng))
        else:
            starts = np.unique([top[0], *(U[0] for U in pools[1:])], axis=0)
            climbed = (maximise(acquisition, u, u, RADIUS, ITERATIONS) for u in starts)
            ends = [domain.admit(u, rng) for u in climbed]
        return acquisition.ranked(self._new(np.array(ends), top[:TRIES]))

    def _far(self, parents: np.ndarray) -> list[np.ndarray]:
        """Parents with a few parameters drawn afresh, and new points. Fronts favour bounds."""
        domain, rng, shape = self.task.domain, self.task.rng, (FAR, self.task.domain.dim)
        box, cube = box_about(domain, self._centre), rng.random((2, *shape))
        bounded = rng.random(cube.shape) < rng.random((2, FAR, 1))
        cube = np.where(bounded & ~domain.categorical, cube.round(), cube)
        redrawn = rng.random(shape).argsort(1) < rng.geometric(SHORT_LEAP, (FAR, 1))
        leaps = np.where(redrawn, domain.from_cube(cube[0], box), rng.choice(parents, FAR))
        drawn = leaps, domain.from_cube(cube[1], box)
        return [domain.snap(domain.approach(U, parents[0])) for U in drawn]

    def _on_arm(self, U: np.ndarray) -> np.ndarray:
        """Those on the arm whose turn it is, if there is one and it has any."""
        if self._arm is None:
            return U
        inside = tree_of(self.task.domain).members(U)[:, self._arm]
        return U[inside] if inside.any() else U

    def _new(self, *points: np.ndarray) -> np.ndarray:
        """Those that may be proposed, each once; all, if none is seen to meet known constraints."""
        domain, U = self.task.domain, distinct(np.vstack(points) + 0.0)
        U = self._on_arm(unseen(U, self.barred))
        if domain.region is not None and len(U) and (holding := domain.region.holding(U)).any():
            return U[holding]
        return U
