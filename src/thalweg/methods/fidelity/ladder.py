"""Which level each trial is at.

The run's method searches the cheapest level, and its best point is then checked at the next. While
the search still descends and the checks bear its gains out, a trial there tells as much of the last
level as a dearer one would, so it goes on. After that the next level is searched, on a model that
has the lower one's trials too. Some of its points are also measured below, which shows whether the
lower level misleads.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from thalweg.base.goal import ranking
from thalweg.base.multiobjective.goals import Goals
from thalweg.methods.fidelity.allowance import Allowance
from thalweg.methods.fidelity.lending import Lending
from thalweg.methods.model_based.regime import LOUD
from thalweg.methods.multiobjective.answer import best_measured
from thalweg.methods.protocol import Funds, Method, Search, Task
from thalweg.methods.spreading import among, separation
from thalweg.surrogate.goal_data import GoalData
from thalweg.surrogate.observations import Observations
from thalweg.surrogate.prediction import Predictor
from thalweg.surrogate.training import TrainingData

SLOWING = 0.2  # of the gain in the third of its trials before: with less, a descent is ending
CONFIRMED = 0.4  # of a level's gain since the last check, that the next level must show
LONGER = 1.5  # times its trials so far, at which a level is checked again
LOWER_EXTENSION = 2  # times its allowance, for a level that only another coarse one has checked
PAIRS = 4  # by which a level is judged; while in doubt, one more for every two parameters
FAITHFUL, MISLEADING = 0.3, 0.8  # sizes of a discrepancy, between which a level is in doubt
LUCK = 4.0  # noise levels, by which a check may be worse than the best before it
APART = 0.05  # of the box, between the points that a batch takes up to the next level
PLANNED = 4  # times its allowance, for a coarse search: it must not wind up as if at the run's end

MISLED = "it did not predict the level above"
NO_TREND = "its values show no trend"
FAILING = "its trials failed"
DEAR = "it is not cheap enough to pay"

Placed = tuple[np.ndarray, int]


class Trials(NamedTuple):
    """All so far, as if at the last level; their `levels`; and the room for more."""

    seen: Observations
    levels: np.ndarray
    funds: Funds
    room: int

    def at(self, level: int) -> Observations:
        return self.seen.only(self.levels == level)

    def issued(self, level: int) -> np.ndarray:
        return self.seen.points[self.seen.current & (self.levels == level)]


@dataclass
class LadderState:
    """
    Attributes
    ----------
    start
        Measured at every level, to time them and to match them.
    level, lenders
        The level that is searched, and those whose trials it borrows.
    origin, budget
        Of its search, once there is one.
    check, until
        The trial of its best point at the next level, until that is judged; and how many trials it
        has before another is due.
    dropped
        Why, by level.
    """

    start: np.ndarray
    level: int = 0
    lenders: list[int] = field(default_factory=list)
    origin: np.ndarray | None = None
    budget: int = 0
    check: int | None = None
    until: int = 0
    dropped: dict[int, str] = field(default_factory=dict)


class Ladder:
    """`column` is the fidelity's among the fixed parameters. The run searches the last level."""

    def __init__(self, task: Task, method: Method, state: LadderState, column: int) -> None:
        self.task, self.method, self.state, self.column = task, method, state, column
        self.search: Search | None = None
        self._view: Observations | None = None

    def view(self, trials: Trials) -> Observations:
        """The trials as the search on the present level sees them."""
        return self._lending(trials).view(self.column)

    def _lending(self, trials: Trials) -> Lending:
        rungs = [*self.state.lenders, self.state.level]
        return Lending(self.task, trials.seen, trials.levels, rungs)

    def start_search(self) -> Search:
        state, task = self.state, self.task
        assert state.origin is not None
        noise = None if task.noise else task.noise  # a stated size is that of the last level
        task = replace(task, start=state.origin, budget=state.budget, noise=noise, tolerance=None)
        self.search = self.method.search(replace(task, observations=self._seen))
        return self.search

    def _seen(self) -> Observations:
        assert self._view is not None
        return self._view

    def propose(self, ids: range, trials: Trials) -> list[Placed]:
        """For the first of these ids. The others are for the search on the last level."""
        planned: list[Placed] = []
        while len(planned) < len(ids):
            allowance = Allowance(self.task, *trials[1:], self.state.level)
            if (more := self._next(ids[len(planned) :], trials, allowance)) is None:
                break
            if more:
                points, levels = map(np.array, zip(*more, strict=True))
                left = trials.funds.left - allowance.prices[levels].sum()
                trials = Trials(
                    trials.seen.awaiting(points),
                    np.append(trials.levels, levels),
                    trials.funds._replace(left=left),
                    trials.room - len(more),
                )
                planned += more
        return planned

    def _next(self, ids: range, trials: Trials, allowance: Allowance) -> list[Placed] | None:
        """Nothing where only the state has changed; None where the last level's search is due."""
        state, rungs = self.state, allowance.rungs
        if state.level < rungs[0]:
            return self._climb(trials, rungs[0], None if state.lenders or len(rungs) > 1 else DEAR)
        doubt = bool(state.lenders) and self._doubt(trials)
        checks = state.lenders and allowance.spare(state.lenders[-1])
        if checks and (twin := self._twin(trials, doubt)) is not None:
            return self._aside(ids, twin, state.lenders[-1])
        if state.level == allowance.last:
            return None
        for level in rungs[::-1][not allowance.ample :]:
            if allowance.spare(level) and not among(state.start, trials.issued(level)):
                return self._aside(ids, state.start, level)
        return self._on_level(ids, trials, allowance)

    def _aside(self, ids: range, point: np.ndarray, level: int) -> list[Placed]:
        if self.search is not None:
            self.search.cede(ids[:1])
        return [(point, level)]

    def _climb(self, trials: Trials, level: int, fault: str | None = None) -> list[Placed]:
        state = self.state
        if fault is not None:
            state.dropped |= dict.fromkeys([*state.lenders, state.level], fault)
        useful = [state.level] * (len(trials.issued(state.level)) > 1)
        state.lenders = [] if fault else [*state.lenders, *useful]
        state.level, state.until = level, 0
        state.origin = state.check = self.search = None
        return []

    def _doubt(self, trials: Trials) -> bool:
        """Whether more pairs are needed to judge the lenders. Those that mislead are dropped."""
        state, lending = self.state, self._lending(trials)
        if lending.size * min(lending.pairs / PAIRS, 1) > MISLEADING:
            state.dropped |= dict.fromkeys(state.lenders, MISLED)
            state.lenders, state.origin, self.search = [], None, None
        return lending.size > FAITHFUL

    def _twin(self, trials: Trials, doubt: bool) -> np.ndarray | None:
        """A point of this level, to be measured at the one below too."""
        state, below = self.state, self.state.lenders[-1]
        own, issued = trials.at(state.level), trials.issued(below)
        points = np.unique(own.points[own.complete & own.current], axis=0)
        lone = [point for point in points if not among(point, issued)]
        wanted = PAIRS + (self.task.domain.dim // 2 + 1) * doubt
        if len(points) - len(lone) >= wanted or not lone:
            return None
        return lone[int(separation(self.task.domain, np.array(lone), issued).argmax())]

    def _on_level(self, ids: range, trials: Trials, allowance: Allowance) -> list[Placed]:
        state, dim, above = self.state, self.task.domain.dim, allowance.rungs[1]
        own, steps = trials.at(state.level), allowance.steps(state.level)
        data = TrainingData(self.task.domain, own, None)
        steps = max(steps, 2 if state.lenders else dim + 3)
        done, self._view = int((own.current & ~own.pending).sum()), self.view(trials)
        if self.search is None:
            best = data.best(data.samples)
            state.origin = state.start if best is None else data.samples.points[best]
            state.budget = PLANNED * steps
        search = self.search or self.start_search()
        if done >= dim + 3 and not len(data.samples):
            return self._climb(trials, above, FAILING)
        short = not allowance.spare(state.level)
        if short or not allowance.spare(above):
            above = allowance.last
        ended = short or search.finished or allowance.lavish
        if state.check is not None:
            return self._after_check(ids, trials, data, allowance, above, ended)
        if (ended and len(data.samples)) or done >= max(steps, state.until):
            return self._check(ids, trials, data, above)
        if short:
            return self._climb(trials, above)
        return self._searched(ids, allowance) or self._check(ids, trials, data, above)

    def _searched(self, ids: range, allowance: Allowance) -> list[Placed]:
        """As many as are sure to leave enough for the last level."""
        assert self.search is not None
        level = self.state.level
        count = max(min(len(ids), allowance.spare(level)), 1)
        return [(point, level) for point in self.search.propose(ids[:count])]

    def _check(self, ids: range, trials: Trials, data: TrainingData, above: int) -> list[Placed]:
        """The best point of this level, at the one above."""
        state, task = self.state, self.task
        if not len(data.samples) or self.search is None:
            return self._climb(trials, above)
        if not (state.until or state.lenders or _has_trend(data)):
            return self._climb(trials, above, NO_TREND)
        best = None if data.noise.size or not task.goal.scalar else data.best(data.samples)
        point = self.search.estimate().point if best is None else data.samples.points[best]
        point = task.domain.admit(point, task.rng)
        if among(point, trials.issued(above)):
            return self._climb(trials, above)
        state.check, state.until = ids.start, len(data.taken)
        return self._aside(ids, point, above)

    def _after_check(
        self,
        ids: range,
        trials: Trials,
        data: TrainingData,
        allowance: Allowance,
        above: int,
        ended: bool,
    ) -> list[Placed]:
        """Go on at this level, or climb. Until the check is in, a batch gets other useful work."""
        state, count, upper = self.state, len(data.taken), trials.at(above)
        assert state.check is not None
        most = np.inf if above == allowance.last else LOWER_EXTENSION * allowance.steps(state.level)
        more = not ended and self.task.goal.scalar
        descending = more and count < most and _descends(data)
        averaging = more and data.loudness > LOUD and count < allowance.share(state.level)
        if trials.seen.pending[state.check]:
            waits = (descending or averaging) and count < LONGER * state.until
            if waits and (planned := self._searched(ids, allowance)):
                return planned
            if (other := self._runner_up(data, trials.issued(above))) is not None:
                return self._aside(ids, other, above)
        elif averaging and upper.complete[state.check]:
            # Where the level above is noisy too, this one averages at no higher a price.
            stated = self.task.noise if above == allowance.last else None
            if not (noise := TrainingData(self.task.domain, upper, stated).noise).known:
                point, state.check = upper.points[state.check], ids.start
                return self._aside(ids, point, above)
            rise = upper.values[state.check] - np.nanmin(upper.values)
            if noise.size and rise <= LUCK * noise.size:
                state.check, state.until = None, allowance.share(state.level)
                return []
        elif descending and _confirmed(data, upper):
            # So many that the checks take at most half of the cost.
            worth = int(allowance.prices[above] / allowance.prices[state.level])
            state.check, state.until = None, max(round(LONGER * count), count + worth)
            return []
        return self._climb(trials, above)

    def _runner_up(self, data: TrainingData, taken: np.ndarray) -> np.ndarray | None:
        """Another of this level's best points, for a batch that has room."""
        task, samples = self.task, data.samples
        distances = separation(task.domain, samples.points, taken)
        if isinstance(task.goal, Goals) and not task.goal.scalar:
            rest = np.isin(np.arange(len(data.bad)), samples.ids[distances > APART])
            goals = GoalData(task.domain, task.goal, data.seen.only(rest))
            row = best_measured(goals, task.rng) if rest.any() else None
            return None if row is None else goals.samples.points[row]
        order = ranking(samples.values, samples.violation)
        row = data.first_allowed(samples, order[distances[order] > APART])
        return None if row is None else samples.points[row]


def _has_trend(data: TrainingData) -> bool:
    """Or whether there are too few points to tell."""
    if len(data.samples) < 2 * data.domain.dim + 6:
        return True
    flat = np.ptp(data.samples.values) == 0
    return data.samples.constraints.size > 0 or (not flat and Predictor(data).model.shows_trend())


def _descends(data: TrainingData) -> bool:
    values = data.seen.values[data.seen.feasible & ~data.bad]
    if not (third := len(values) // 3):
        return False
    early, middle, late = np.minimum.accumulate(values)[[-1 - 2 * third, -1 - third, -1]]
    return bool(middle - late > SLOWING * (early - middle))


def _confirmed(data: TrainingData, above: Observations) -> bool:
    """Whether the level above has gained much as this one has, between its last two trials."""
    samples, checks = data.samples, above[above.current & ~above.pending][-2:]
    values = np.concatenate([samples.values[samples.at(point)] for point in checks.points])
    return len(values) == 2 and bool(np.diff(checks.values) < CONFIRMED * np.diff(values) < 0)
