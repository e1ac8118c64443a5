"""A model of each goal, and the point that they expect to add most to the front."""

from functools import partial

import numpy as np

from thalweg.acquisition.hypervolume import HypervolumeGain, Shortfall, open_boxes
from thalweg.acquisition.maximise import maximise
from thalweg.base.goal import ranking
from thalweg.base.multiobjective.goals import undominated
from thalweg.methods.model_based.exploring import MOST_FANTASISED, TRIES, box_about
from thalweg.methods.multiobjective.answer import best_measured
from thalweg.methods.multiobjective.offspring import offspring
from thalweg.methods.protocol import Task
from thalweg.methods.spreading import among
from thalweg.surrogate.goal_data import GoalData
from thalweg.surrogate.goal_models import (
    Computed,
    GoalModel,
    Learned,
    eligible,
    fit_failure,
    fit_goal,
)
from thalweg.surrogate.hyperparameters import Hyperparameters

LEAST_MODELLED = 2  # samples of a goal; with fewer, it is left out for now
FAR, NEAR, REFINED = 100, 200, 100  # candidates: anywhere, bred from the front, and from the best
LEADERS = 8  # of the candidates that are bred from, and of the trials while none is feasible
STARTS, ITERATIONS, RADIUS = 2, 10, 0.5  # of the ascents
WIDE, WIDE_SHARE = 2.0, 0.3  # how far out the reference lies now and then, so that the front widens
NARROW = 0.1
LEAST_EXTENT = 0.3  # of a goal's range over all trials: a front of a few points says little
UNMEASURED = 1.0  # standard deviations by which a value that is only predicted counts as worse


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
        self.levels, self.noisy = data.measured.copy(), False
        self._centre = points[best_measured(data, task.rng) or 0]
        for j, column in enumerate(data.columns):
            if j in data.goals.formulas:
                unit = float(np.ptp(column.samples.values)) if len(column.samples) else 0.0
                self.models[j] = Computed(partial(self._computed, j), unit or 1.0)
            elif len(column.samples) >= LEAST_MODELLED:
                self.models[j] = model = fit_goal(column, learned, str(j), self._centre)
                self.noisy |= model.model.prior.noisy
                if model.model.prior.noisy:
                    self.levels[:, j] = model.expected(points)
                elif (lacking := np.isnan(self.levels[:, j])).any():
                    self.levels[lacking, j] = model.expected(points[lacking], UNMEASURED)
        self.failure = fit_failure(data, learned, self._centre)
        optimised = [j for j in data.goals.optimised if j in self.models]
        self._columns = optimised + [j for j in data.goals.limits if j in self.models]
        self.goals = data.goals.only(self._columns)

    def _computed(self, j: int, U: np.ndarray) -> np.ndarray:
        return self.task.computed(U)[:, j]

    def point(self) -> np.ndarray:
        domain, rng = self.task.domain, self.task.rng
        acquisition, parents = self._acquisition()
        points = self._ranked(acquisition, parents)
        for point in points[:TRIES] if domain.region else points:
            point = domain.admit(point, rng)
            if not among(point, self._barred):
                break
        return point

    @property
    def _barred(self) -> np.ndarray:
        trials = self.data.trials
        if not self.noisy:
            return trials.taken
        return np.vstack([trials.waiting, trials.seen.points[trials.bad]])

    def _acquisition(self) -> tuple[HypervolumeGain, np.ndarray]:
        """With the points to breed from. Pending points are taken to turn out as expected."""
        data, goals, rng = self.data, self.goals, self.task.rng
        models = [self.models[j] for j in self._columns]
        points, levels = data.samples.points, self.levels[:, self._columns]
        allowed = eligible(data, self.failure)
        if len(waiting := data.trials.waiting[-MOST_FANTASISED:]):
            expected = np.column_stack([model.expected(waiting) for model in models])
            points, levels = np.vstack([points, waiting]), np.vstack([levels, expected])
            allowed = np.append(allowed, np.ones(len(waiting), bool))
        failed = data.trials.seen.points[data.trials.bad & data.trials.seen.current]
        if len(settled := np.vstack([failed[-MOST_FANTASISED:], waiting])):
            models = [model.fantasised(settled) for model in models]
        losses, broken = goals.losses(levels), goals.violation(levels)
        known = np.isfinite(losses).all(1)
        feasible = np.flatnonzero(allowed & known & (broken == 0))
        rows, boxes, shortfalls = ranking(broken, ~allowed)[:LEADERS], None, []
        if len(feasible) and goals.optimised:
            rows = feasible[undominated(losses[feasible])]
            beyond = WIDE if rng.random() < WIDE_SHARE else NARROW
            least = LEAST_EXTENT * np.ptp(losses[known], axis=0)
            boxes = open_boxes(losses[rows], goals.reference(losses[rows], beyond, least), rng)
            pairs = zip(goals.optimised.items(), boxes.edges.T, strict=True)
            shortfalls = [Shortfall(models[j], kind, edges) for (j, kind), edges in pairs]
        limits = {models[j]: kind for j, kind in goals.limits.items()}
        # An ascent moves every goal, so it takes the metric that neglects no parameter.
        fitted = (model.model for model in models if isinstance(model, Learned))
        guide = min(fitted, key=lambda model: np.ptp(np.log(model.learned.relevance)))
        return HypervolumeGain(guide, boxes, shortfalls, limits, self.failure), points[rows]

    def _ranked(self, acquisition: HypervolumeGain, parents: np.ndarray) -> np.ndarray:
        """Many points, the best first."""
        domain, rng = self.task.domain, self.task.rng
        parents, box = domain.snap(parents), box_about(domain, self._centre)
        far = domain.approach(domain.from_cube(rng.random((FAR, domain.dim)), box), parents[0])
        U = self._new(offspring(domain, parents, NEAR, rng), domain.snap(far))
        if not len(U):
            return parents
        U = acquisition.ranked(U)
        top = acquisition.ranked(self._new(U[:TRIES], offspring(domain, U[:LEADERS], REFINED, rng)))
        if domain.discrete.all():
            bred = offspring(domain, top[:LEADERS], REFINED, rng)
            return acquisition.ranked(self._new(top[:TRIES], bred))
        ends = [
            domain.admit(maximise(acquisition, start, start, RADIUS, ITERATIONS), rng)
            for start in [top[0], *U[1:STARTS]]
        ]
        return np.vstack([acquisition.ranked(np.vstack([*ends, top[:TRIES]])), U])

    def _new(self, *points: np.ndarray) -> np.ndarray:
        """Those that may be proposed, each once; all, if none is seen to meet known constraints."""
        barred = {(point + 0.0).tobytes() for point in self._barred}
        distinct = {point.tobytes(): point for point in np.vstack(points) + 0.0}
        domain = self.task.domain
        U = np.reshape([u for key, u in distinct.items() if key not in barred], (-1, domain.dim))
        if domain.region is not None and len(U) and (holding := domain.region.holding(U)).any():
            return U[holding]
        return U
