"""The course of a search with a model of each goal: a first design, repeats, then steps."""

import math
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from thalweg.base.linalg import one_thread
from thalweg.base.multiobjective.goals import Goals, undominated
from thalweg.methods.model_based.designs import LatinHypercube
from thalweg.methods.model_based.parts import Situation
from thalweg.methods.model_based.repeats import SPARING, twin_if_wanted
from thalweg.methods.model_based.state import Episode, State
from thalweg.methods.multiobjective.answer import GoalSearch, best_measured
from thalweg.methods.multiobjective.plate import HypervolumeJudge
from thalweg.methods.multiobjective.step import LEAST_MODELLED, HypervolumeStep
from thalweg.methods.plates import reasons
from thalweg.methods.plates.choosing import Judge, Plate, by_plate, first_by_plate, noise_check
from thalweg.methods.plates.hunch import Hunch, has_hunch
from thalweg.methods.protocol import Method, Plan, Task
from thalweg.methods.spreading import among, spread_point, untried_point
from thalweg.space.restrictions import Restrictions
from thalweg.surrogate.anomalies import RawTrials
from thalweg.surrogate.goal_data import GoalData
from thalweg.surrogate.hyperparameters import Hyperparameters
from thalweg.surrogate.noise import ENOUGH_REPEATS, TRIALS_PER_REPEAT, Doubt

DESIGN = LatinHypercube(spare=7)  # a front in pieces needs more first points than a minimum does
TWINS = 3  # the last trials, of which one shows if a seed is frozen, and the others confirm it


@dataclass(kw_only=True)
class HypervolumeState(State):
    """`learned` has the hyperparameters of each goal's model, and of failure's, by position."""

    learned: dict[str, Hyperparameters] = field(default_factory=dict)


class HypervolumeSearch(GoalSearch):
    """`handover` says after how many trials which method takes over."""

    state: HypervolumeState
    handles_plates = True

    def __init__(
        self, task: Task, goals: Goals, handover: tuple[int, tuple[Method, str]] | None
    ) -> None:
        super().__init__(task, goals)
        self._handover, self.state = handover, HypervolumeState(Episode(0, task.start))
        self.reasons: dict[int, str] = {}

    def plans(self) -> dict[int, Plan]:
        given, self.reasons = self.reasons, {}
        return reasons.as_plans(given)

    @property
    def successor(self) -> tuple[Method, str] | None:
        if self._handover is None or len(self.task.observations().values) < self._handover[0]:
            return None
        return self._handover[1]

    def propose(self, ids: range) -> np.ndarray:
        task, state, data = self.task, self.state, self.data()
        unmodelled = task.related or first_by_plate(task.domain, len(ids))
        first = unmodelled and self._lacking(data) == math.inf
        if first or by_plate(task, len(ids)):
            return self.propose_within(ids, Restrictions.none(task.domain))
        points: list[np.ndarray] = []
        step = None  # one fit serves all the points of a call
        with one_thread():
            for trial in ids:
                reason: str | None = reasons.FOR_NOISE
                # A repeat comes last in a batch, since people may run only the first rows.
                point = _repeat(data) if trial == ids[-1] else None
                if point is None and (point := _twin(task, data)) is None:
                    reason = reasons.unmodelled(len(data.samples))
                    if (point := self._opening(data)) is None:
                        step = step or HypervolumeStep(task, data, state.learned)
                        point, reason = step.point(), None
                        state.steps += 1
                    if among(point, data.trials.taken) and not (step and step.noisy):
                        point = untried_point(task.domain, data.trials.taken, task.rng)
                if point is None:
                    break
                self.reasons[trial] = reason or self._reason(step, point)
                points.append(point)
                data.trials.take(point)
                state.proposed += 1
        return np.reshape(points, (len(points), task.domain.dim))

    def propose_within(self, ids: range, restrictions: Restrictions) -> np.ndarray:
        task, state, data = self.task, self.state, self.data()
        judge: Judge | None = None
        with one_thread():
            repeat = noise_check(restrictions, partial(_repeat, data))
            spread = int(min(self._lacking(data), count := len(ids) - len(repeat)))
            if has_hunch(task, data.trials) and self._lacking(data) == math.inf:
                judge, spread = Hunch(task, data.trials), 0
            elif spread < count:
                judge = HypervolumeJudge(HypervolumeStep(task, data, state.learned), restrictions)
                state.steps += count - spread
            plate = Plate(restrictions, data.trials, task.start, self._design_size(data), task.rng)
            points, why = plate.chosen(judge, count, spread, repeat)
        self.reasons = dict(zip(ids, why, strict=False))
        state.proposed += len(points)
        return points

    def _reason(self, step: HypervolumeStep | None, point: np.ndarray) -> str:
        assert step is not None
        domain, U = self.task.domain, point[None]
        prospects = HypervolumeJudge(step, Restrictions.none(domain)).prospects(U)
        return reasons.explained(domain, U, step.data.trials.taken, prospects)[0]

    def _design(self, data: GoalData) -> tuple[LatinHypercube, Situation]:
        design = DESIGN if len(data.goals.optimised) > 1 else LatinHypercube()
        return design, Situation(self.task, data.trials, self.state, False, data.samples, None)

    def _design_size(self, data: GoalData) -> int:
        design, now = self._design(data)
        return design.size(now)

    def _lacking(self, data: GoalData) -> float:
        """How many more points need no model; infinitely many while there is too little for one."""
        needed = self._design_size(data)
        informative = (
            len(column.samples) >= LEAST_MODELLED and np.ptp(column.samples.values) > 0
            for j, column in enumerate(data.columns)
            if j not in data.goals.formulas
        )
        if 2 * len(data.samples) < needed or not any(informative):
            return math.inf
        return max(needed - len(data.samples) - len(data.trials.waiting), 0)

    def _opening(self, data: GoalData) -> np.ndarray | None:
        """A point that needs no model, while there is too little for one."""
        (design, now), trials = self._design(data), data.trials
        if len(data.samples) + len(trials.waiting) < design.size(now):
            return design.point(now)
        if self._lacking(data):
            return spread_point(self.task.domain, trials.taken, self.task.rng)
        return None


def _twin(task: Task, data: GoalData) -> np.ndarray | None:
    """Beside a point that is off the front, which would otherwise hold it twice."""
    due = task.budget >= SPARING and 0 < task.budget - len(data.trials.taken) <= TWINS
    if not (due and data.goals.optimised) or task.laboratory or len(data.trials.waiting):
        return None
    losses = data.goals.losses(data.measured)
    rows = np.flatnonzero(data.allowed & np.isfinite(losses).all(1))
    exact = [c for c in data.columns if c.noise.known and not (c.noise.stated or c.noise.size)]
    for row in np.delete(rows, undominated(losses[rows]))[-1:] if len(rows) else ():
        for column in exact:
            for point in twin_if_wanted(RawTrials(column), data.samples.points[row]):
                return point
    return None


def _repeat(data: GoalData) -> np.ndarray | None:
    """A point to measure again, which tells of every goal at once whether it has noise."""
    samples, trials, dim = data.samples, data.trials, data.domain.dim
    repeats = len(trials.taken) - len(np.unique(trials.taken, axis=0))
    if len(samples) < min(dim + 3, TRIALS_PER_REPEAT, data.domain.size):
        return None
    if repeats > ENOUGH_REPEATS + len(samples) // TRIALS_PER_REPEAT or not trials.spares_repeat:
        return None
    # Ties are usual here, as in a price that few parameters decide, and no sign of hidden noise.
    wanted = (
        len(column.samples)
        and not (column.noise.doubt is Doubt.TIES and column.noise.repeats)
        and column.noise.wants_repeat(column.samples.values, dim)
        for column in data.columns
    )
    if not any(wanted) or any(samples.at(point).any() for point in trials.waiting):
        return None
    row = best_measured(data)
    return None if row is None else samples.points[row]
