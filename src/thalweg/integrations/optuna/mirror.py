"""An `Optimizer` that follows an Optuna study. The study is the record; this can be rebuilt."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from optuna.trial import FrozenTrial, TrialState

from thalweg.base.errors import NoMoreTrials
from thalweg.base.records import Trial
from thalweg.integrations.optuna.axes import Axes, Axis
from thalweg.integrations.optuna.outcomes import measurement
from thalweg.methods.protocol import Method
from thalweg.running.optimizer import Optimizer


class Point(NamedTuple):
    """A coordinate on every axis known when it was made, whether or not its trial uses them all."""

    axes: dict[str, Axis]
    x: dict[str, float]

    def value(self, name: str, distribution: Any) -> float | None:
        return self.axes[name].value(self.x[name], distribution) if name in self.x else None

    def describes(self, trial: FrozenTrial) -> bool:
        """Whether the trial ran here, and not where a queue or another sampler sent it."""
        for name, distribution in trial.distributions.items():
            value = self.value(name, distribution)
            if value is None or not math.isclose(value, _internal(trial, name), rel_tol=1e-14):
                return False
        return True


class Mirror:
    """The search is over every parameter that any trial has had.

    It starts afresh from all the trials when a parameter or constraint is new or changed, when a
    trial ran elsewhere than proposed, and when the planned trials are used up.
    """

    def __init__(
        self,
        maximize: bool,
        planned: int,
        method: str | Method,
        noise: float | None,
        seed: int | None,
    ) -> None:
        self.maximize, self.planned, self.method = maximize, planned, method
        self.noise, self.seed = noise, seed
        self.finished: dict[int, FrozenTrial] = {}
        self._axes, self._limits = Axes(), set[str]()
        self._shapes: set[frozenset[str]] = set()  # the sets of parameters that trials have had
        self._optimizer: Optimizer | None = None
        self._built_for: tuple[dict[str, Axis], list[str]] = {}, []
        self._open: dict[int, tuple[Trial, Point]] = {}

    def propose(
        self, trial: FrozenTrial, trials: Sequence[FrozenTrial], rng: np.random.Generator
    ) -> Point:
        """The point for a trial, given all those of its study. It is empty until one has ended."""
        fresh = [t for t in trials if t.number not in self.finished and t.state.is_finished()]
        for ended in fresh:
            self._note(ended)
        if not self._axes.by_name:
            return Point({}, {})
        optimizer = self._optimizer
        if optimizer is None or self._outdated(fresh) or trial.number >= self.planned:
            optimizer, fresh = self._rebuild(trial.number, rng), list(self.finished.values())
        for ended in fresh:
            self._tell(optimizer, ended)
        for other in trials:
            if self._runs_elsewhere(other) and other.number != trial.number:
                point = self._point_of(other)
                self._open[other.number] = optimizer.add(point.x), point
        try:
            asked = optimizer.ask()
        except NoMoreTrials:  # Optuna has no way to decline a trial
            return Point(self._built_for[0], optimizer.result().x)
        self._open[trial.number] = asked, Point(self._built_for[0], asked.x)
        return self._open[trial.number][1]

    def _note(self, trial: FrozenTrial) -> None:
        self.finished[trial.number] = trial
        self._shapes.add(frozenset(trial.params))
        self._limits.update(trial.constraints)
        for name, distribution in trial.distributions.items():
            self._axes.note(name, distribution)

    def _outdated(self, fresh: list[FrozenTrial]) -> bool:
        strayed = (
            not self._open[t.number][1].describes(t) for t in fresh if t.number in self._open
        )
        return self._built_for != (self._axes.by_name, sorted(self._limits)) or any(strayed)

    def _rebuild(self, number: int, rng: np.random.Generator) -> Optimizer:
        while self.planned <= number:
            self.planned *= 2
        self._built_for, self._open = (dict(self._axes.by_name), sorted(self._limits)), {}
        self._optimizer = self._from_first_trial(number) or self._new(None, number, rng)
        return self._optimizer

    def _from_first_trial(self, number: int) -> Optimizer | None:
        """In a new study the first trial serves as `x0`, so that the search is `minimize`'s own."""
        if number != 1 or list(self.finished) != [0]:
            return None
        start = self._point_of(self.finished[0])
        try:
            optimizer = self._new(start.x, 0, self.seed)
        except ValueError:  # it was enqueued outside the bounds
            return None
        if (asked := optimizer.ask()).x != start.x:
            return None
        self._open[0] = asked, start
        return optimizer

    def _new(self, x0: Any, spent: int, rng: np.random.Generator | int | None) -> Optimizer:
        return Optimizer(
            x0,
            space={name: axis.parameter for name, axis in self._axes.by_name.items()},
            budget=self.planned - spent,
            # `auto` might choose a method that cannot take them, before it hears of constraints.
            method="gp-newton" if self._limits and self.method == "auto" else self.method,
            noise=self.noise,
            maximize=self.maximize,
            rng=rng,
        )

    def _tell(self, optimizer: Optimizer, trial: FrozenTrial) -> None:
        value = measurement(trial, self.finished.values(), self._built_for[1], self.maximize)
        if trial.number in self._open:
            optimizer.tell(self._open.pop(trial.number)[0], value)
        elif trial.params:
            optimizer.add(self._point_of(trial).x, value)

    def _runs_elsewhere(self, trial: FrozenTrial) -> bool:
        """Whether it is news that this trial is under way, and it has all its parameters."""
        running = trial.state is TrialState.RUNNING and trial.number not in self._open
        return running and bool(trial.params) and frozenset(trial.params) in self._shapes

    def _point_of(self, trial: FrozenTrial) -> Point:
        axes = self._built_for[0]
        x = {name: axis.middle for name, axis in axes.items()}
        for name, distribution in trial.distributions.items():
            x[name] = axes[name].coordinate(_internal(trial, name), distribution)
        return Point(axes, x)


def _internal(trial: FrozenTrial, name: str) -> float:
    return trial.distributions[name].to_internal_repr(trial.params[name])
