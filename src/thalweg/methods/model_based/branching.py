"""A search of a domain with conditions: a survey of the whole tree, and descents on its branches.

The survey's one model shares what the branches share. A descent is the usual local search, in the
parameters of one branch, so its steps, restarts and error bars need know nothing of conditions.
"""

import copy
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import cycle, groupby, islice

import numpy as np

from thalweg.acquisition.functions import ExpectedImprovement
from thalweg.base.linalg import one_thread
from thalweg.methods.model_based.designs import LatinHypercube
from thalweg.methods.model_based.fair_trial import FIRST, HOPE, TURN, FairlyExploring, contenders
from thalweg.methods.model_based.parts import Parts
from thalweg.methods.model_based.regime import LOUD, QUIET, situation
from thalweg.methods.model_based.rescaled import RescaledSearch, RescaledState
from thalweg.methods.model_based.restarts import reopen
from thalweg.methods.model_based.search import ModelSearch
from thalweg.methods.model_based.state import Episode, State
from thalweg.methods.protocol import Estimate, Search, Task
from thalweg.space.domain import Domain
from thalweg.space.tree import Branch, tree_of
from thalweg.surrogate.noise import Doubt
from thalweg.surrogate.observations import Observations
from thalweg.surrogate.training import TrainingData

FIRST_TRIALS = 6  # that are spread without a model, unless the arms need more
LAST_SHARE = 0.08  # of the budget, which is all for the best branch
FAINT_HOPE = 10.0  # in place of HOPE, once the best branch has nothing left to gain
MOST_DESCENTS = 12  # that are remembered, the latest
EQUAL_REPEATS = 2  # after which ties, which error rates are full of, are not taken for noise

_EXPLORING = partial(FairlyExploring.fitted, ExpectedImprovement())
SURVEY = Parts(
    LatinHypercube(FIRST_TRIALS), local=False, exact=_EXPLORING, noisy=_EXPLORING, confirming=0
)


@dataclass
class Descent:
    """The local search of the branch at `point`. `claims` are those that have been heard."""

    point: np.ndarray
    state: RescaledState | None = None
    claims: int = 0
    cornered: bool = False

    @property
    def settled(self) -> bool:
        """Whether it has been to a minimum, or has no point left to try."""
        return self.cornered or bool(self.state and (self.state.minima or self.state.converged))

    def take_up(self, value: float) -> None:
        """Go on, if it had ended above this value, which another has found on its branch."""
        state = self.state
        if state and state.converged and state.minima and state.minima[0].value > value:
            reopen(state, 0)


@dataclass
class BranchingState:
    """The last of the `descents` is on the best branch."""

    survey: State
    descents: list[Descent] = field(default_factory=list)
    proposed: int = 0
    claims: int = 0
    finished: bool = False


class BranchingSearch(Search):
    """`descend` starts a local search, and `scouts` says how many trials the survey has first."""

    keeps_model = handles_constraints = True
    state: BranchingState

    def __init__(
        self, task: Task, descend: Callable[[Task], RescaledSearch], scouts: Callable[[Task], int]
    ) -> None:
        self.task, self._descend, self._scouts = task, descend, scouts
        self.state = BranchingState(State(Episode(0, task.start), scouted=True))
        self._branches: dict[bytes, tuple[Branch, Domain | None]] = {}

    @property
    def finished(self) -> bool:
        return self.state.finished

    @property
    def claims(self) -> int:
        return self.state.claims + self.finished

    def cede(self, ids: range) -> None:
        self.state.proposed += len(ids)
        if search := self._leader():
            search.cede(ids)

    def reopen(self, first: int) -> bool:
        self.state.finished = False
        if search := self._leader():
            search.reopen(first)
            self.state.descents[-1].claims = search.state.claims
        return True

    def observe(self, trial: int, value: float, err: float | None) -> None:
        for descent in self.state.descents:
            if descent.state is not None:
                descent.state.episode.note_result(trial)

    def propose(self, ids: range) -> np.ndarray:
        points, data = np.empty((0, self.task.domain.dim)), self.task.training_data()
        task = self.task
        if data.noise.doubt is Doubt.TIES and data.noise.repeats >= EQUAL_REPEATS:
            task = replace(task, noise=0.0)
        takers = self._takers(data, ids)
        for _, group in groupby(takers, id):
            own = ids[len(points) :][: len(list(group))]
            now = replace(task, observations=partial(_with_pending, self.task, points))
            if (descent := takers[len(points)]) is not None:
                points = np.vstack([points, self._descended(now, descent, own)])
            if rest := range(ids.start + len(points), own.stop):
                now = replace(task, observations=partial(_with_pending, self.task, points))
                points = np.vstack([points, self._survey(now, self.state).propose(rest)])
            if len(points) < own.stop - ids.start:
                break
        self.state.proposed += len(points)
        return points

    def estimate(self) -> Estimate:
        task, state = replace(self.task, rng=np.random.default_rng(0)), copy.deepcopy(self.state)
        task = task.measured()
        data, point = task.training_data(), None
        closing = state.descents and self._left <= LAST_SHARE * task.budget
        if data.loudness > QUIET and closing:  # the last trials have measured this one's answer
            point = state.descents[-1].point
        elif (row := self._best(task, data, state, QUIET)[0]) is not None:
            point = data.samples.points[row]
        if point is not None and self._branch(point)[1] is not None:
            branch, descent = self._branch(point)[0], self._descent_at(state, point)
            own = _on_branch(task, branch, self._branch(point)[1]).training_data()
            if data.noise.known and not own.noise.known:
                task = replace(task, noise=data.noise.size)
            if len(own.samples) > branch.free.sum() + 1 or not data.noise.size:
                found = _outward(branch, self._search(task, descent).estimate())
                # The survey may have beaten the minimum, by less than the tolerance.
                return replace(found, converged=found.converged or (state.finished and found.trend))
        found = self._survey(task, state).estimate()
        return replace(found, converged=False)

    @property
    def _left(self) -> int:
        return self.task.budget - self.state.proposed

    def _takers(self, data: TrainingData, ids: range) -> list[Descent | None]:
        """Which descent is to take each of these trials; None for the survey."""
        task, state = self.task, self.state
        if self._closing and data.loudness > QUIET:
            return [state.descents[-1]] * len(ids)
        if len(data.samples) < FIRST * tree_of(task.domain).broadest:
            return [None] * len(ids)
        row, values = self._best(task, data, state, LOUD)
        if row is None:
            return [None] * len(ids)
        leader = self._descent_at(state, data.samples.points[row])
        leader.take_up(values[row] + (task.tolerance or math.inf))
        rivals = list(islice(self._rivals(data, values, leader.settled), len(ids)))
        others = [descent for descent in state.descents if descent is not leader]
        state.descents = [*others[-MOST_DESCENTS:], leader]
        state.finished = not rivals and bool(leader.state and leader.state.converged)
        # A claim is tested with further trials: not while rivals need them, or all points get one.
        if leader.state and not rivals and task.domain.size > task.budget:
            state.claims += leader.state.claims != leader.claims
            leader.claims = leader.state.claims
        usual = leader if len(data.samples) >= self._scouts(task) else None
        if self._closing:
            return [leader] * len(ids)
        turns = 1 if not rivals else TURN if leader.settled else 1 + rivals[0][1]
        queue = cycle([descent for descent, _ in rivals] or [None])
        return [next(queue) if trial % TURN < turns else usual for trial in ids]

    @property
    def _closing(self) -> bool:
        return bool(self.state.descents) and 0 < self._left <= LAST_SHARE * self.task.budget

    def _best(
        self, task: Task, data: TrainingData, state: BranchingState, loud: float
    ) -> tuple[int | None, np.ndarray]:
        """The row of the best sample, and the value of each; by the model if noise is `loud`."""
        samples = data.samples
        if data.loudness <= loud or not np.ptp(samples.values):
            return data.best(samples), samples.values
        with one_thread():
            now = situation(task, data, state.survey, SURVEY, 0)
            values = _EXPLORING(now).expected(now)
        return data.best(replace(samples, values=values)), values

    def _rivals(
        self, data: TrainingData, values: np.ndarray, idle: bool
    ) -> Iterator[tuple[Descent | None, bool]]:
        """For each contender, who is to take its trial and whether that is urgent.

        When the best branch has reached its minimum and so is `idle`, far less hope is enough.
        """
        hope = FAINT_HOPE if idle and data.loudness <= QUIET else HOPE
        for contender in contenders(data, values, hope, self.task.tolerance or 0):
            own = replace(data.samples, values=values)[contender.rows]
            if not contender.known or (row := data.best(own)) is None:
                yield None, False
            elif not (descent := self._descent_at(self.state, own.points[row])).settled:
                yield descent, contender.urgent

    def _descent_at(self, state: BranchingState, point: np.ndarray) -> Descent:
        for descent in state.descents:
            if self._branch(descent.point)[0].contains(point):
                return descent
        state.descents.append(Descent(point, cornered=self._branch(point)[1] is None))
        return state.descents[-1]

    def _descended(self, task: Task, descent: Descent, ids: range) -> np.ndarray:
        """Fewer points than trials, if the branch has no more."""
        branch = self._branch(descent.point)[0]
        if descent.cornered and not (branch.free.any() and task.training_data().noise.size):
            return np.empty((0, task.domain.dim))
        search = self._search(task, descent)
        points = search.propose(ids)
        descent.state, descent.cornered = search.state, len(points) < len(ids)
        return branch.outward(points)

    def _leader(self) -> RescaledSearch | None:
        descents = self.state.descents
        return self._search(self.task, descents[-1]) if descents and descents[-1].state else None

    def _search(self, task: Task, descent: Descent) -> RescaledSearch:
        """It counts only its own trials, and plans for all that are left."""
        spent = descent.state.proposed if descent.state else 0
        task = _on_branch(task, *self._branch(descent.point))
        start = descent.point[self._branch(descent.point)[0].free]
        search = self._descend(replace(task, start=start, budget=spent + max(self._left, 0)))
        search.state = descent.state or search.state
        return search

    def _survey(self, task: Task, state: BranchingState) -> ModelSearch:
        search = ModelSearch(task, SURVEY)
        search.state, state.survey.proposed = state.survey, state.proposed
        return search

    def _branch(self, point: np.ndarray) -> tuple[Branch, Domain | None]:
        """With its domain, unless that has nothing to search or no point that can be found."""
        if (key := point.tobytes()) not in self._branches:
            branch = Branch(self.task.domain, point)
            try:
                domain = branch.domain() if branch.free.any() else None
            except ValueError:
                domain = None
            self._branches[key] = branch, domain
        return self._branches[key]


def _on_branch(task: Task, branch: Branch, domain: Domain | None) -> Task:
    assert domain is not None

    def observations() -> Observations:
        seen = task.observations()
        return replace(seen.only(branch.contains(seen.points)), points=seen.points[:, branch.free])

    return replace(task, domain=domain, observations=observations, related=())


def _with_pending(task: Task, points: np.ndarray) -> Observations:
    """The trials, and after them these points, which are being proposed."""
    return task.observations().awaiting(points) if len(points) else task.observations()


def _outward(branch: Branch, found: Estimate) -> Estimate:
    cov = None
    if found.cov is not None:
        cov = np.zeros((len(branch.free),) * 2)
        cov[np.ix_(branch.free, branch.free)] = found.cov
    return replace(found, point=branch.outward(found.point), cov=cov)
