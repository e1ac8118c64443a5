"""The course of a search with a model of each goal: a first design, repeats, then steps."""

from dataclasses import dataclass, field

import numpy as np

from thalweg.base.linalg import one_thread
from thalweg.base.multiobjective.goals import Goals
from thalweg.methods.model_based.designs import LatinHypercube
from thalweg.methods.model_based.parts import Situation
from thalweg.methods.model_based.state import Episode, State
from thalweg.methods.multiobjective.answer import GoalSearch, best_measured
from thalweg.methods.multiobjective.step import LEAST_MODELLED, HypervolumeStep
from thalweg.methods.protocol import Method, Task
from thalweg.methods.spreading import among, spread_point, untried_point
from thalweg.surrogate.goal_data import GoalData
from thalweg.surrogate.hyperparameters import Hyperparameters
from thalweg.surrogate.noise import ENOUGH_REPEATS, TRIALS_PER_REPEAT, Doubt

DESIGN = LatinHypercube(spare=7)  # a front in pieces needs more first points than a minimum does


@dataclass(kw_only=True)
class HypervolumeState(State):
    """`learned` has the hyperparameters of each goal's model, and of failure's, by position."""

    learned: dict[str, Hyperparameters] = field(default_factory=dict)


class HypervolumeSearch(GoalSearch):
    """`handover` says after how many trials which method takes over."""

    state: HypervolumeState

    def __init__(
        self, task: Task, goals: Goals, handover: tuple[int, tuple[Method, str]] | None
    ) -> None:
        super().__init__(task, goals)
        self._handover, self.state = handover, HypervolumeState(Episode(0, task.start))

    @property
    def successor(self) -> tuple[Method, str] | None:
        if self._handover is None or len(self.task.observations().values) < self._handover[0]:
            return None
        return self._handover[1]

    def propose(self, ids: range) -> np.ndarray:
        task, state, data = self.task, self.state, self.data()
        points: list[np.ndarray] = []
        step = None  # one fit serves all the points of a call
        with one_thread():
            for trial in ids:
                # A repeat comes last in a batch, since people may run only the first rows.
                if (point := _repeat(data) if trial == ids[-1] else None) is None:
                    if (point := self._opening(data)) is None:
                        step = step or HypervolumeStep(task, data, state.learned)
                        point = step.point()
                        state.steps += 1
                    if among(point, data.trials.taken) and not (step and step.noisy):
                        point = untried_point(task.domain, data.trials.taken, task.rng)
                if point is None:
                    break
                points.append(point)
                data.trials.take(point)
                state.proposed += 1
        return np.reshape(points, (len(points), task.domain.dim))

    def _opening(self, data: GoalData) -> np.ndarray | None:
        """A point that needs no model, while there is too little for one."""
        task, trials = self.task, data.trials
        design = DESIGN if len(data.goals.optimised) > 1 else LatinHypercube()
        now = Situation(task, trials, self.state, False, data.samples, None)
        if len(data.samples) + len(trials.waiting) < (needed := design.size(now)):
            return design.point(now)
        informative = (
            len(column.samples) >= LEAST_MODELLED and np.ptp(column.samples.values) > 0
            for j, column in enumerate(data.columns)
            if j not in data.goals.formulas
        )
        if 2 * len(data.samples) < needed or not any(informative):
            return spread_point(task.domain, trials.taken, task.rng)
        return None


def _repeat(data: GoalData) -> np.ndarray | None:
    """A point to measure again, which tells of every goal at once whether it has noise."""
    samples, trials, dim = data.samples, data.trials, data.domain.dim
    repeats = len(trials.taken) - len(np.unique(trials.taken, axis=0))
    if len(samples) < min(dim + 3, TRIALS_PER_REPEAT, data.domain.size):
        return None
    if repeats > ENOUGH_REPEATS + len(samples) // TRIALS_PER_REPEAT:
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
