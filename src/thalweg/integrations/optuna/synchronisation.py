"""An `Optimizer` that follows an Optuna study. The study is the record; this can be rebuilt."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from optuna.trial import FrozenTrial, TrialState

from thalweg.base.errors import NoMoreTrials
from thalweg.base.trial import Trial
from thalweg.integrations.optuna.axes import Axes, Coordinate, internal_values
from thalweg.integrations.optuna.conditions import Needs, as_when, conditions_of, contradicts
from thalweg.integrations.optuna.outcomes import measurement
from thalweg.integrations.optuna.widening import NewPart, owed_part
from thalweg.methods.protocol import Method
from thalweg.methods.spreading import untried_point
from thalweg.running.optimizer import Optimizer
from thalweg.space.parameters import Parameter, Real

ENOUGH_COMPLETE = 10  # trials, beyond which more would hardly move a pruned one's value


class Options(NamedTuple):
    """The sampler's, checked."""

    seed: int | None
    planned: int
    periodic: frozenset[str]
    method: str | Method
    noise: float | Sequence[float] | None


class SearchSpace(NamedTuple):
    """What is searched, the names of the constraints, and the values that another sampler fixes.

    `reporting` says that trials report as they go, as training runs do. `yardsticks` is about how
    many complete trials the pruned ones have been placed among.
    """

    axes: dict[str, Coordinate]
    constraints: list[str]
    pinned: dict[str, float]
    needs: Needs
    reporting: bool = False
    yardsticks: int = 0


@dataclass
class Proposal:
    """A coordinate on each axis that is active. `taken` are those that Optuna has asked for."""

    space: SearchSpace
    x: dict[str, float]
    taken: set[str] = field(default_factory=set)

    def value(self, name: str, distribution: Any) -> float | None:
        axis = self.space.axes.get(name)
        return (
            None if axis is None or name not in self.x else axis.value(self.x[name], distribution)
        )

    def describes(self, trial: FrozenTrial) -> bool:
        """Whether the trial ran here, and not where a queue or another sampler sent it."""
        for name, actual in internal_values(trial).items():
            value = self.space.pinned.get(name, self.value(name, trial.distributions[name]))
            if value is None or not math.isclose(value, actual, rel_tol=1e-14):
                return False
        return True


class SynchronisedSearch:
    """The search is over every parameter that any trial has had.

    It starts afresh from all the trials when the problem changes, when a trial ran elsewhere than
    proposed, when pruned trials can be valued better, and when the planned trials are used up.
    """

    def __init__(self, options: Options, maximize: Sequence[bool]) -> None:
        """`maximize` has an entry for each of the study's directions."""
        self.options, self.maximize, self.planned = options, maximize, options.planned
        self.finished: dict[int, FrozenTrial] = {}
        self._axes, self._constraints, self._pinned = Axes(), set[str](), dict[str, float]()
        self._parameter_sets: set[frozenset[str]] = set()  # that trials have had
        self._space = SearchSpace({}, [], {}, {})
        self._optimizer: Optimizer | None = None
        self._open: dict[int, tuple[Trial, Proposal]] = {}
        self._keywords: dict[str, Any] = {"method": options.method, "noise": options.noise}
        if len(maximize) == 1:
            self._keywords["maximize"] = maximize[0]
        else:
            self._keywords["goals"] = ["max" if each else "min" for each in maximize]
            Optimizer(bounds=[(0, 1)], **self._keywords)  # what does not suit is refused at once

    def propose(
        self, trial: FrozenTrial, trials: Sequence[FrozenTrial], rng: np.random.Generator
    ) -> Proposal:
        """The point for a trial, given all those of its study. It is empty until one has ended."""
        fresh = [t for t in trials if t.number not in self.finished and t.state.is_finished()]
        if self._absorb(fresh) or trial.number >= self.planned:
            self._rebuild(trial.number, rng)
            fresh = list(self.finished.values())
        if (optimizer := self._optimizer) is None:
            return Proposal(self._space, {})
        for ended in fresh:
            self._tell(optimizer, ended)
        for other in trials:
            if self._runs_elsewhere(other) and other.number != trial.number:
                proposal = self._proposal_of(other)
                self._open[other.number] = optimizer.add(proposal.x), proposal
        part = owed_part(self._space.axes, self._axes.edited, trials, trial.number)
        try:
            x = None if part is None else self._within(part, trial.number, trials, rng)
            asked = optimizer.ask() if x is None else optimizer.add(x)
        except NoMoreTrials:  # Optuna has no way to decline a trial
            space = optimizer.space
            taken = space.encode(np.array([tried.row for tried in optimizer.history]))
            if (point := untried_point(space.domain, taken, rng)) is None:
                return Proposal(self._space, optimizer.result().x)
            asked = optimizer.add(space.present(space.decode(point)))
        self._open[trial.number] = asked, Proposal(self._space, asked.x)
        return self._open[trial.number][1]

    def _absorb(self, fresh: list[FrozenTrial]) -> bool:
        """Learn the problem from trials that have just ended. Is the search out of date?"""
        strayed = False
        for trial in fresh:
            self.finished[trial.number] = trial
            self._parameter_sets.add(frozenset(trial.params))
            self._constraints.update(trial.constraints)
            for name, distribution in trial.distributions.items():
                self._axes.note(name, distribution)
            if trial.number in self._open:
                proposal = self._open[trial.number][1]
                strayed = strayed or not proposal.describes(trial)
                self._pin(trial, proposal.taken)
        axes = {name: axis for name, axis in self._axes.by_name.items() if name not in self._pinned}
        before, needs = self._space, self._space.needs
        if axes != before.axes or any(contradicts(trial, axes, needs) for trial in fresh):
            steady = {name: axis.distribution for name, axis in axes.items() if axis.distribution}
            needs = conditions_of(self.finished.values(), steady)
        reporting = before.reporting or any(trial.intermediate_values for trial in fresh)
        constraints, yardsticks = sorted(self._constraints), self._yardsticks()
        self._space = SearchSpace(axes, constraints, self._pinned, needs, reporting, yardsticks)
        return strayed or self._space != before

    def _yardsticks(self) -> int:
        """It changes, so that pruned trials are placed anew, as the first complete ones double."""
        if (count := self._space.yardsticks) < ENOUGH_COMPLETE:
            states = [trial.state for trial in self.finished.values()]
            doubled = states.count(TrialState.COMPLETE) >= max(2 * count, 1)
            if doubled and TrialState.PRUNED in states:
                return states.count(TrialState.COMPLETE)
        return count

    def _pin(self, trial: FrozenTrial, taken: set[str]) -> None:
        """A value that came from neither this sampler nor the queue is `PartialFixedSampler`'s."""
        if taken:
            values = self._pinned | internal_values(trial)
            free = {name for name, given in trial.distributions.items() if given.single()}
            free |= taken | trial.system_attrs.get("fixed_params", {}).keys()
            self._pinned = {name: value for name, value in values.items() if name not in free}

    def _rebuild(self, number: int, rng: np.random.Generator) -> None:
        while self.planned <= number:
            self.planned *= 2
        self._optimizer, self._open = None, {}
        if self._space.axes:
            self._optimizer = self._from_first_trial(number) or self._new(None, number, rng)

    def _from_first_trial(self, number: int) -> Optimizer | None:
        """In a new study the first trial serves as `x0`, so that the search is `minimize`'s own."""
        if number != 1 or list(self.finished) != [0]:
            return None
        start = self._proposal_of(self.finished[0])
        try:
            optimizer = self._new(start.x, 0, self.options.seed)
        except ValueError:  # it was enqueued outside the bounds
            return None
        if (asked := optimizer.ask()).x != start.x:
            return None
        self._open[0] = asked, start
        return optimizer

    def _within(
        self, part: NewPart, number: int, trials: Sequence[FrozenTrial], rng: np.random.Generator
    ) -> dict[str, float] | None:
        """A point from a search of the part alone, on the branch of the best trial."""
        sign = -1 if self.maximize[0] else 1
        having = (t for t in self.finished.values() if part.name in t.params)
        best = min(having, key=lambda t: sign * t.values[0] if t.values else math.inf)
        space, x = self._parameters(), self._proposal_of(best).x
        parents = {parent for needs in self._space.needs.values() for parent in needs} - {part.name}
        free = {name: space[name] for name in space if name in best.params and name not in parents}
        free[part.name] = part.of(space[part.name], number)
        start = {name: x[name] for name in free if name != part.name}
        keywords: dict[str, Any] = self._chosen_keywords() | {"method": "bo"}
        try:
            search = Optimizer(start, space=free, budget=self.planned, rng=rng, **keywords)
        except ValueError:  # the best trial lies outside a range that was narrowed
            search = Optimizer(space=free, budget=self.planned, rng=rng, **keywords)
        for other in filter(part.has, trials):
            own = self._proposal_of(other).x
            if all(own[name] == x[name] for name in parents & best.params.keys()):
                added = search.add({name: own[name] for name in free})
                if other.number in self.finished:
                    search.tell(added, self._measurement(other))
        return None if search.done else x | search.ask().x

    def _new(self, x0: Any, spent: int, rng: np.random.Generator | int | None) -> Optimizer:
        space, budget = self._parameters(), self.planned - spent
        for name, needs in self._space.needs.items():
            if name in space:
                when = {parent: as_when(need) for parent, need in needs.items()}
                space[name] = replace(space[name], when=when)
        return Optimizer(x0, space=space, budget=budget, rng=rng, **self._chosen_keywords())

    def _chosen_keywords(self) -> dict[str, Any]:
        """No model is trained twice to look for noise: Optuna keeps the luckiest trial anyway."""
        tuning = self._space.needs or self._space.reporting
        return self._keywords | ({"noise": 0} if tuning and self.options.noise is None else {})

    def _parameters(self) -> dict[str, Any]:
        space: dict[str, Parameter] = {n: axis.parameter for n, axis in self._space.axes.items()}
        for name in self.options.periodic & space.keys():
            if not isinstance(parameter := space[name], Real):
                raise ValueError(f"parameter {name!r} is periodic, so it needs suggest_float")
            space[name] = replace(parameter, periodic=True)
        return space

    def _measurement(self, trial: FrozenTrial) -> Any:
        return measurement(trial, self.finished.values(), self._space.constraints, self.maximize)

    def _tell(self, optimizer: Optimizer, trial: FrozenTrial) -> None:
        value = self._measurement(trial)
        if trial.number in self._open:
            optimizer.tell(self._open.pop(trial.number)[0], value)
        elif self._is_relevant(trial):
            optimizer.add(self._proposal_of(trial).x, value)

    def _is_relevant(self, trial: FrozenTrial) -> bool:
        values = internal_values(trial)
        return bool(values) and all(values.get(name, v) == v for name, v in self._pinned.items())

    def _runs_elsewhere(self, trial: FrozenTrial) -> bool:
        """Whether it is news that this trial is under way, and it has all its parameters."""
        running = trial.state is TrialState.RUNNING and trial.number not in self._open
        declared = frozenset(trial.params) in self._parameter_sets
        return running and declared and self._is_relevant(trial)

    def _proposal_of(self, trial: FrozenTrial) -> Proposal:
        values, given = internal_values(trial), trial.distributions
        x = {
            name: axis.coordinate(values[name], given[name]) if name in values else axis.middle
            for name, axis in self._space.axes.items()
        }
        return Proposal(self._space, x)
