"""Searches of which each hands the rest of the budget to the next once it has stalled."""

from dataclasses import dataclass, replace

import numpy as np

from thalweg.base.arrays import Array
from thalweg.methods.conjugate.search import ConjugateSearch
from thalweg.methods.conjugate.search import State as LocalState
from thalweg.methods.conjugate.survey import State as SurveyState
from thalweg.methods.conjugate.survey import Survey
from thalweg.methods.protocol import Estimate, Search, Task
from thalweg.methods.rounds import RoundSearch
from thalweg.methods.variational import Variational
from thalweg.methods.variational.search import State as GlobalState
from thalweg.methods.variational.search import VariationalSearch
from thalweg.space.rescaling import Rescaling, Scales


@dataclass
class State:
    """`start` is where the second search began."""

    survey: SurveyState | None
    first: LocalState
    second: GlobalState | None = None
    start: np.ndarray | None = None


class ChainedSearch(Search):
    """Conjugate SPSA, and then variational optimisation, which sees past ripples and plateaus.

    Where a survey comes before them, both work in the scales that it has found.
    """

    def __init__(self, task: Task) -> None:
        self.task = task
        self.survey = Survey(task) if Survey.pays(task) else None
        self.first = ConjugateSearch(task)
        self.second: VariationalSearch | None = None
        self.active: RoundSearch = self.survey or self.first

    @property
    def state(self) -> State:
        state = State(self.survey.state if self.survey else None, self.first.state)
        if self.second is not None:
            state.second, state.start = self.second.state, self.second.task.start
        return state

    @state.setter
    def state(self, state: State) -> None:
        if self.survey is not None and state.survey is not None:
            self.survey.state = state.survey
            if state.survey.stalled:
                self._after_survey(self.survey)
        self.first.state = state.first
        if state.second is not None and state.start is not None:
            self._after_first(state.start).state = state.second

    def _after_survey(self, survey: Survey) -> None:
        task = self.task
        scales = replace(Scales.unchanged(survey.dim), factors=survey.state.factors)
        rescaling = Rescaling(task.domain, scales)
        task = replace(_rest(survey), domain=rescaling.inner, start=rescaling.inward(task.start))
        self.active = self.first = ConjugateSearch(task)

    def _after_first(self, start: np.ndarray) -> VariationalSearch:
        task = replace(_rest(self.first), start=start, template=None)
        self.active = self.second = VariationalSearch(task, Variational())
        return self.second

    @property
    def _stages(self) -> list[RoundSearch]:
        return [stage for stage in (self.survey, self.first, self.second) if stage is not None]

    def _owner(self, trial: int) -> RoundSearch:
        if trial in self.active.state.slots:
            return self.active
        return next(stage for stage in self._stages if trial in stage.state.slots)

    def _outward(self, stage: RoundSearch, points: Array) -> Array:
        return points if self.survey in (None, stage) else points * self.survey.state.factors

    @property
    def finished(self) -> bool:
        return self.active.state.converged

    def unreviewed(self, trials: int) -> int:
        return max(stage.unreviewed(trials) for stage in self._stages)

    @property
    def batch(self) -> int:
        return self.active.batch

    def propose(self, ids: range) -> Array:
        return self._outward(self.active, self.active.propose(ids))

    def observe(self, trial: int, value: float, err: float | None) -> None:
        self._owner(trial).observe(trial, value, err)
        if (active := self.active).state.stalled and not self.finished:
            if isinstance(active, Survey):
                self._after_survey(active)
            elif active is self.first:
                self._after_first(active.estimate().point)

    def replan(self, budget: int) -> None:
        super().replan(budget)
        used = (s.state.issued + s.state.ceded for s in self._stages if s is not self.active)
        self.active.replan(max(budget - sum(used), 1))

    def cede(self, ids: range) -> None:
        self.active.cede(ids)

    def seed_group(self, trial: int) -> int:
        owner, stages = self._owner(trial), self._stages
        return owner.seed_group(trial) + sum(s.state.issued for s in stages[: stages.index(owner)])

    def estimate(self) -> Estimate:
        found = [(stage, stage.estimate()) for stage in self._stages]
        stage, better = found[0]
        for later, its in found[1:]:
            if its.value < better.value or its.value_err > 0:
                stage, better = later, its
        note = f"After {self.first.state.issued} evaluations 'vo' looked for a lower minimum."
        return replace(
            better,
            point=self._outward(stage, better.point),
            steps=sum(its.steps for _, its in found),
            converged=self.finished,
            notes=(*[note] * (self.second is not None), *better.notes),
            details=found[self.survey is not None][1].details,
        )


def _rest(search: RoundSearch) -> Task:
    """Its task, with the budget that it has left."""
    return replace(search.task, budget=max(search.left, 1))
