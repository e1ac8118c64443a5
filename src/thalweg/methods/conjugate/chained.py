"""One search that hands the rest of the budget to another once it has stalled."""

from dataclasses import dataclass, replace

import numpy as np

from thalweg.base.arrays import Array
from thalweg.methods.conjugate.search import ConjugateSearch
from thalweg.methods.conjugate.search import State as LocalState
from thalweg.methods.protocol import Estimate, Search, Task
from thalweg.methods.variational import Variational
from thalweg.methods.variational.search import State as GlobalState
from thalweg.methods.variational.search import VariationalSearch


@dataclass
class State:
    """`start` is where the second search began."""

    first: LocalState
    second: GlobalState | None = None
    start: np.ndarray | None = None


class ChainedSearch(Search):
    """Conjugate SPSA, and then variational optimisation, which sees past ripples and plateaus."""

    keeps_replicates = True

    def __init__(self, task: Task) -> None:
        self.task, self.first = task, ConjugateSearch(task)
        self.second: VariationalSearch | None = None

    @property
    def state(self) -> State:
        if self.second is None:
            return State(self.first.state)
        return State(self.first.state, self.second.state, self.second.task.start)

    @state.setter
    def state(self, state: State) -> None:
        self.first.state, self.second = state.first, None
        if state.second is not None and state.start is not None:
            self.second = self._follower(state.start)
            self.second.state = state.second

    def _follower(self, start: np.ndarray) -> VariationalSearch:
        budget = max(self.task.budget - self.first.state.issued - self.first.state.ceded, 1)
        task = replace(self.task, start=start, budget=budget, template=None)
        return VariationalSearch(task, Variational())

    def _owner(self, trial: int) -> Search:
        return self.first if self.second is None or trial in self.first.state.slots else self.second

    @property
    def finished(self) -> bool:
        return (self.second or self.first).state.converged

    @property
    def batch(self) -> int:
        return (self.second or self.first).batch

    def propose(self, ids: range) -> Array:
        return (self.second or self.first).propose(ids)

    def observe(self, trial: int, value: float, err: float | None) -> None:
        self._owner(trial).observe(trial, value, err)
        if self.second is None and self.first.state.stalled and not self.finished:
            self.second = self._follower(self.first.estimate().point)

    def cede(self, ids: range) -> None:
        (self.second or self.first).cede(ids)

    def seed_group(self, trial: int) -> int:
        owner = self._owner(trial)
        return owner.seed_group(trial) + (owner is self.second) * self.first.state.issued

    def estimate(self) -> Estimate:
        first = self.first.estimate()
        if self.second is None:
            return first
        second = self.second.estimate()
        better = second if second.value < first.value or second.value_err > 0 else first
        note = f"After {self.first.state.issued} evaluations 'vo' looked for a lower minimum."
        return replace(
            better,
            steps=first.steps + second.steps,
            converged=second.converged,
            notes=(note, *better.notes),
            details=first.details,
        )
