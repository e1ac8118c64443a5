"""A run as the plots see it: its trials as arrays, its answer, and a model of its values."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import Any, Self, TypeAlias

import numpy as np

from thalweg.base.arrays import to_numpy
from thalweg.base.goal import infeasible
from thalweg.base.result import Result
from thalweg.base.trial import TrialState
from thalweg.plot.model import MOST_MODELLED, Model
from thalweg.plot.scales import scales_for
from thalweg.running.goal_result import GoalsResult
from thalweg.running.optimizer import Optimizer
from thalweg.space.parameters import Choice, Parameter, Real
from thalweg.space.space import Space
from thalweg.surrogate.prediction import MAX_PARAMETERS
from thalweg.surrogate.samples import penalised

Source: TypeAlias = "Result | Optimizer | Findings | str | os.PathLike[str]"

MOST_DRAWN = 2000  # points in a panel; more only hide each other
LEAST_MODELLED = 3  # values


class Findings:
    """A snapshot of a run. Give one to several plots, and they share one fit of the model.

    Parameters
    ----------
    source
        A `Result`, an `Optimizer`, or the path of a study, which may still be running.
    objective
        What the axes call the objective.

    Attributes
    ----------
    trials
        Those of the history; of a paired run, the first of each pair. Arrays are in their order.
    values
        (n,), NaN for a trial without one.
    penalty
        (n,): whether the value is a stand-in for failure, such as 1e30.
    constraints
        (n, k), as measured.
    x, x_err
        (p,), the answer as numbers, of the first 1,000 parameters; NaN where it has no error.
    drawn, points
        The positions of the trials that are drawn, (m,), and their parameters, (m, p).
    """

    def __init__(self, source: Source, objective: str = "objective") -> None:
        if isinstance(source, str | os.PathLike):
            source = Optimizer(study=source)
        if not isinstance(source, Result | Optimizer):
            kind = type(source).__name__
            raise TypeError(f"expected a Result, an Optimizer or the path of a study, not a {kind}")
        self.objective = objective
        self.result = source if isinstance(source, Result) else source.result()
        if self.result.problem is None:
            raise ValueError("this Result has no trials to draw")
        self.trials = list(self.result.history)
        self._optimizer = source if isinstance(source, Optimizer) else None
        declared, self.goal = self.result.problem
        self.column = 0  # of the trials' values: with several goals, the first to optimise
        if isinstance(result := self.result, GoalsResult):
            self.column, self._optimizer = result.goals.lead, None
            self.result = result.of(self.column)
            self.objective = (
                result.goals.names[self.column] if objective == "objective" else objective
            )
        parameters = declared.parameters(retired=True)
        self.paired, self.size = self.goal.paired, len(parameters)
        self.parameters = dict(islice(parameters.items(), MAX_PARAMETERS))
        self.trials = self.trials[:: 1 + self.paired]
        self._read_trials()
        self._read_answer()

    @classmethod
    def of(cls, source: Source) -> Self:
        return source if isinstance(source, cls) else cls(source)

    def _read_trials(self) -> None:
        trials = self.trials
        self.values, self.errors = (
            np.array([own[self.column] if len(own) else np.nan for own in numbers], float)
            for numbers in ([t.outcome.values for t in trials], [t.outcome.errors for t in trials])
        )
        if not self.goal.names:  # a calibration's values are its trials' misfits
            self.values = np.array([t.value for t in trials], float)
            self.errors = np.array([t.err for t in trials], float)
        self.failed = np.array([t.state is TrialState.FAILED for t in trials], bool)
        self.pending = np.array([t.state is TrialState.PENDING for t in trials], bool)
        self.values[self.failed] = np.nan
        limits = [self.goal.constraints(t.outcome) if len(t.outcome.values) else () for t in trials]
        self.constraints = np.full((len(trials), max(map(len, limits), default=0)), np.nan)
        if measured := [i for i, own in enumerate(limits) if own]:
            self.constraints[measured] = [limits[i] for i in measured]
        self.infeasible = infeasible(self.constraints)
        self.penalty = penalised(self.goal.to_losses(self.values)) & (not self.paired)
        self.measured = np.isfinite(self.values) & ~self.penalty
        self.bad = self.failed | self.penalty
        self.bad_label = "failed or penalised" if self.penalty.any() else "failed"
        self.kept = np.array([t.row is not None for t in trials], bool)

    def _read_answer(self) -> None:
        x, x_err, count = self.result.x, self.result.x_err, len(self.parameters)
        self.x = _row(x, self.parameters)
        self.x_err = np.full(count, np.nan) if x_err is None else _numbers(x_err)[:count]
        self.drawn = self.some(self.kept, MOST_DRAWN, early=not self.paired)
        self.points = self.rows(self.drawn)
        self.scales = scales_for(self.parameters, np.vstack([self.points, self.x]))
        if self.paired:  # the search itself lies between the two sides
            middle = (self.points + self.rows(self.drawn, side=1)) / 2
            between = [not (scale.options or scale.periodic) for scale in self.scales]
            self.points = np.where(between & np.isfinite(middle), middle, self.points)

    def some(self, marked: np.ndarray, most: int, early: bool = False) -> np.ndarray:
        """The positions of the `marked` trials, or of a fixed random sample of `most` of them.

        With `early`, each doubling of the run gets the same share: its start ranges most widely.
        """
        positions = np.flatnonzero(marked)
        if len(positions) <= most:
            return positions
        waits = np.random.default_rng(0).exponential(size=len(positions))
        return np.sort(positions[np.argsort(waits * (positions + 1) ** early)[:most]])

    def rows(self, positions: np.ndarray, side: int = 0) -> np.ndarray:
        """Those trials' parameters, (m, p), or the minus `side` of their pairs; NaN if not kept."""
        rows = np.full((len(positions), len(self.parameters)), np.nan)
        for row, i in zip(rows, positions.tolist(), strict=True):
            if (own := self.result.history[self.trials[i].id + side].row) is not None:
                row[:] = to_numpy(own[: len(row)])
        return rows

    @cached_property
    def why_no_model(self) -> str | None:
        if self.paired:
            return "comparisons say which of two points is better, but not how good either is"
        if self.size > MAX_PARAMETERS:
            return f"it takes at most {MAX_PARAMETERS:,} parameters"
        if not any(scale.free for scale in self.scales):
            return "every parameter is fixed"
        if (self.measured & self.kept).sum() < LEAST_MODELLED:
            return f"it needs {LEAST_MODELLED} trials with a value"
        return None

    @cached_property
    def model(self) -> Model:
        if self.why_no_model:
            raise ValueError(f"this run has no model to draw: {self.why_no_model}")
        chosen = self.some(self.measured & self.kept, MOST_MODELLED, early=True)
        # The optimizer's own model sets aside only the flat penalties.
        same = len(self.trials) <= MOST_MODELLED
        own = self._optimizer if same else None
        data = self.rows(chosen), self.values[chosen], self.errors[chosen]
        return Model(self.scales, *data, maximize=self.goal.maximize, optimizer=own)

    def columns(self, names: Sequence[str | int] | str) -> list[int]:
        """The positions of the parameters with these names or indices."""
        known, columns = list(self.parameters), []
        for name in [names] if isinstance(names, str) else names:
            if name not in known and name not in range(len(known)):
                listed = ", ".join(known[:10]) + ", …" * (len(known) > 10)
                raise ValueError(f"there is no parameter {name!r}; the run has {listed}")
            columns.append(known.index(name) if isinstance(name, str) else name)
            if not self.scales[columns[-1]].free:
                raise ValueError(f"parameter {name!r} is fixed, so there is nothing to draw")
        if not columns:
            raise ValueError("there is no free parameter to draw")
        return columns

    def leading(self, most: int) -> list[int]:
        """The free parameters in their own order, or if there are more, those that matter most.

        Without a model, those are the ones that have moved furthest.
        """
        free = np.array([j for j, scale in enumerate(self.scales) if scale.free], int)
        if len(free) > most:
            weights = self._moves() if self.why_no_model else self.model.effects
            free = free[np.argsort(-weights[free], kind="stable")[:most]]
        return free.tolist()

    def _moves(self) -> np.ndarray:
        start = self.points[:2].mean(0) if len(self.points) else self.x
        moves = (s.to_unit(self.x[j]) - s.to_unit(start[j]) for j, s in enumerate(self.scales))
        return abs(np.fromiter(moves, float))


def _numbers(x: Any) -> np.ndarray:
    return np.array(list(x.values()) if isinstance(x, Mapping) else to_numpy(x), float).ravel()


def _row(x: Any, parameters: Mapping[str, Parameter]) -> np.ndarray:
    if not isinstance(x, Mapping):
        return _numbers(x)[: len(parameters)]
    shown = {name: x[name] for name in parameters}
    kinds = {name: p if isinstance(p, Choice) else Real(0, 1) for name, p in parameters.items()}
    return Space(space=kinds).read(shown)
