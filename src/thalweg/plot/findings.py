"""A run as the plots see it: its trials as arrays, its answer, and a model of its values."""

import os
from collections.abc import Mapping, Sequence
from copy import copy
from functools import cached_property, partial
from itertools import islice
from typing import Any, TypeAlias

import numpy as np

from thalweg.base.arrays import to_numpy
from thalweg.base.calibration.misfit import Misfit
from thalweg.base.goal import infeasible
from thalweg.base.multiobjective.kinds import AtMost, Kind, Limit, Maximize, Minimize
from thalweg.base.result import Result
from thalweg.base.trial import TrialState
from thalweg.plot.model import MOST_MODELLED, Model
from thalweg.plot.scales import scales_for
from thalweg.running.goal_result import GoalsResult
from thalweg.running.optimizer import Optimizer
from thalweg.space.parameters import Choice, Real
from thalweg.space.space import Space
from thalweg.surrogate.prediction import MAX_PARAMETERS
from thalweg.surrogate.samples import penalised

Source: TypeAlias = "Result | Optimizer | Findings | str | os.PathLike[str]"

MOST_DRAWN = 2000  # points in a panel; more only hide each other
LEAST_MODELLED = 3  # values
MOST_GOALS = 12  # that are drawn unless others are asked for


class Findings:
    """A snapshot of a run. Give one to several plots, and they share one fit of the model.

    Parameters
    ----------
    source
        A `Result`, an `Optimizer`, or the path of a study, which may still be running.
    objective
        What the axes call the objective. Goals have their own names.

    Attributes
    ----------
    whole, result
        The run's result, and that of the goal in view: at first the first to optimise, and in
        what `for_goal` returns any other. So are `kind`, `values`, `errors` and `model`.
    trials
        Those of the history; of a paired run, the first of each pair. Arrays are in their order.
    values
        (n,), NaN for a trial without one.
    outcomes
        (n, k): the values of every goal.
    penalty
        (n,): whether a value is a stand-in for failure, such as 1e30.
    constraints
        (n, c), as measured.
    x, x_err
        (p,), the answer as numbers, of the first 1,000 parameters; NaN where it has no error.
    drawn, points
        The positions of the trials that are drawn, (m,), and their parameters, (m, p).
    """

    def __init__(self, source: Source, objective: str = "objective") -> None:
        self.whole, self._optimizer = opened(source)
        if self.whole.problem is None:
            raise ValueError("this Result has no trials to draw")
        declared, self.goal = self.whole.problem
        self.goals = self.whole.goals if isinstance(self.whole, GoalsResult) else None
        self.objective, self.result = objective, self.whole
        self.calibration = isinstance(self.goal, Misfit)
        if isinstance(self.goal, Misfit) and objective == "objective":
            self.objective = self.goal.label
        self.kind: Kind = Maximize() if self.goal.maximize else Minimize()
        parameters = declared.parameters(retired=True)
        self.paired, self.size = self.goal.paired, len(parameters)
        self.parameters = dict(islice(parameters.items(), MAX_PARAMETERS))
        self.trials = list(self.whole.history)[:: 1 + self.paired]
        self._views: dict[int, Findings] = {}
        self._read_trials()
        self._focus(self.goals.lead if self.goals else 0)
        self._read_answer()

    @classmethod
    def of(cls, source: Source, goal: str | int | None = None) -> "Findings":
        run = source if isinstance(source, cls) else cls(source)
        return run if goal is None else run.for_goal(goal)

    def for_goal(self, goal: str | int) -> "Findings":
        """The same run with another goal in view, given by its name or position."""
        if (column := self.with_goals().goals.index(goal)) not in self._views:
            view = copy(self)
            for cached in ("model", "why_no_model"):
                vars(view).pop(cached, None)
            view._focus(column)
        return self._views[column]

    def with_goals(self) -> GoalsResult:
        if not isinstance(self.whole, GoalsResult):
            raise ValueError("this run has one objective: goals are those of thalweg.optimize")
        return self.whole

    def leading_goals(self) -> list[int]:
        """The positions of the first 12: those to optimise, and then the limits."""
        goals = self.with_goals().goals
        return [*goals.optimised, *goals.limits][:MOST_GOALS]

    def goal_columns(self, names: Sequence[str | int] | str) -> list[int]:
        """The positions of the goals with these names or positions."""
        goals, listed = self.with_goals().goals, [names] if isinstance(names, str) else names
        columns = list(dict.fromkeys(map(goals.index, listed)))
        if never := [j for j in columns if not self.for_goal(j).measured.any()]:
            raise ValueError(f"{goals.names[never[0]]!r} has never been measured")
        return columns

    def _read_trials(self) -> None:
        trials, count = self.trials, len(self.goals.names) if self.goals else 1
        self.outcomes, self._errors = np.full((2, len(trials), count), np.nan)
        if self.goals:
            for table, part in ((self.outcomes, "values"), (self._errors, "errors")):
                _fill(table, [getattr(t.outcome, part) for t in trials])
        else:  # a calibration's values are its trials' misfits
            self.outcomes[:, 0] = [t.value for t in trials]
            self._errors[:, 0] = np.array([t.err for t in trials], float)
        self.failed = np.array([t.state is TrialState.FAILED for t in trials], bool)
        self.pending = np.array([t.state is TrialState.PENDING for t in trials], bool)
        self.outcomes[self.failed] = np.nan
        signed = self.outcomes * (self.goals.signs if self.goals else self.kind.sign)
        self.penalty = np.any([*map(penalised, signed.T)], axis=0) & (not self.paired)
        self.bad = self.failed | self.penalty
        self.bad_label = "failed or penalised" if self.penalty.any() else "failed"
        limits = [self.goal.constraints(t.outcome) if len(t.outcome.values) else () for t in trials]
        excess = _fill(np.full((len(trials), max(map(len, limits), default=0)), np.nan), limits)
        self.infeasible = infeasible(excess)
        self.constraints = excess[:, : max(excess.shape[1] - self.goal.limit_count, 0)]
        self.kept = np.array([t.row is not None for t in trials], bool)

    def _focus(self, column: int) -> None:
        self.column, self._views[column] = column, self
        if self.goals:
            self.objective, self.kind = self.goals.names[column], self.goals.kinds[column]
            self.result = self.with_goals().of(column)
        self.maximize = self.kind.sign < 0
        self.values, self.errors = self.outcomes[:, column], self._errors[:, column]
        self.measured = np.isfinite(self.values) & ~self.penalty

    @property
    def limits(self) -> list[tuple[str, Limit, np.ndarray]]:
        """The name, kind and values of each goal that is a limit, and each measured constraint."""
        goals, measured = self.goals, enumerate(self.constraints.T)
        own = (
            [(goals.names[j], k, self.outcomes[:, j]) for j, k in goals.limits.items()]
            if goals
            else []
        )
        return [*own, *((f"constraints[{k}]", AtMost(0), values) for k, values in measured)]

    def _read_answer(self) -> None:
        x, x_err, count = self.result.x, self.result.x_err, len(self.parameters)
        self.x = self.rows_of([x])[0]
        self.x_err = np.full(count, np.nan) if x_err is None else as_numbers(x_err)[:count]
        self.drawn = self.some(self.kept, MOST_DRAWN, early=not self.paired)
        self.points = self.rows(self.drawn)
        self.scales = scales_for(self.parameters, np.vstack([self.points, self.x]))
        self.free = sum(scale.free for scale in self.scales)
        if self.paired:  # the search itself lies between the two sides
            middle = (self.points + self.rows(self.drawn, side=1)) / 2
            between = [not (scale.options or scale.periodic) for scale in self.scales]
            self.points = np.where(between & np.isfinite(middle), middle, self.points)

    def some(self, marked: np.ndarray, most: int, early: bool = False) -> np.ndarray:
        """The positions of the `marked` trials, or of a fixed random sample of `most` of them.

        With `early`, each doubling of the run gets the same share: its start ranges most widely.
        """
        found = np.flatnonzero(marked)
        if len(found) <= most:
            return found
        waits = np.random.default_rng(0).exponential(size=len(found))
        return np.sort(found[np.argsort(waits * (found + 1) ** early)[:most]])

    def rows(self, positions: np.ndarray, side: int = 0) -> np.ndarray:
        """Those trials' parameters, (m, p), or the minus `side` of their pairs; NaN if not kept."""
        rows = np.full((len(positions), len(self.parameters)), np.nan)
        for row, i in zip(rows, positions.tolist(), strict=True):
            if (own := self.result.history[self.trials[i].id + side].row) is not None:
                row[:] = to_numpy(own[: len(row)])
        return rows

    def rows_of(self, settings: Sequence[Any]) -> np.ndarray:
        """Some points, as the user gets them, as numbers; (m, p)."""
        parameters = self.parameters
        if not (settings and isinstance(settings[0], Mapping)):
            return np.array([as_numbers(x)[: len(parameters)] for x in settings])
        kinds = {name: p if isinstance(p, Choice) else Real(0, 1) for name, p in parameters.items()}
        read = Space(space=kinds).read
        return np.array([read({name: x[name] for name in parameters}) for x in settings])

    @cached_property
    def why_no_model(self) -> str | None:
        if self.paired:
            return "comparisons say which of two points is better, but not how good either is"
        if self.size > MAX_PARAMETERS:
            return f"it takes at most {MAX_PARAMETERS:,} parameters"
        if not self.free:
            return "every parameter is fixed"
        if (self.measured & self.kept).sum() < LEAST_MODELLED:
            return f"it needs {LEAST_MODELLED} trials with a value"
        return None

    @cached_property
    def model(self) -> Model:
        if self.why_no_model:
            raise ValueError(f"this run has no model to draw: {self.why_no_model}")
        # Several goals share the work of one.
        most = int(MOST_MODELLED / min(self.outcomes.shape[1], MOST_GOALS) ** 0.5)
        chosen = self.some(self.measured & self.kept, most, early=True)
        # The optimizer's own model sets aside only the flat penalties.
        same, computed = len(self.trials) <= most, self.kind.formula is not None
        own: Any = self._optimizer and self._optimizer.predict
        if self.goals:
            own = partial(self.with_goals().predict, goal=self.column)
        data = self.rows(chosen), self.values[chosen], self.errors[chosen]
        return Model(self.scales, *data, self.maximize, own if same or computed else None, computed)

    def columns(self, names: Sequence[str | int] | str) -> list[int]:
        """The positions of the parameters with these names or indices."""
        known = list(self.parameters)
        columns = positions(names, known, "parameter") if len(names) else []
        if fixed := [j for j in columns if not self.scales[j].free]:
            raise ValueError(f"parameter {known[fixed[0]]!r} is fixed, so there is nothing to draw")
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


def opened(source: Source) -> tuple[Result, Optimizer | None]:
    """Its result, and its optimizer if it has one."""
    if isinstance(source, str | os.PathLike):
        source = Optimizer(study=source)
    if isinstance(source, Findings):
        return source.whole, source._optimizer
    if not isinstance(source, Result | Optimizer):
        kind = type(source).__name__
        raise TypeError(f"expected a Result, an Optimizer or the path of a study, not a {kind}")
    return (source, None) if isinstance(source, Result) else (source.result(), source)


def positions(names: Sequence[str | int] | str, known: Sequence[str], what: str) -> list[int]:
    """Among the `known`, of those that are given by name or by position."""
    found = []
    for name in [names] if isinstance(names, str) else names:
        if name not in known and name not in range(len(known)):
            listed = ", ".join(map(str, known[:10])) + ", …" * (len(known) > 10)
            raise ValueError(f"there is no {what} {name!r}; they are {listed}")
        found.append(known.index(name) if isinstance(name, str) else name)
    if not found:
        raise ValueError(f"there is no {what} to draw")
    return found


def as_numbers(x: Any) -> np.ndarray:
    return np.array(list(x.values()) if isinstance(x, Mapping) else to_numpy(x), float).ravel()


def _fill(table: np.ndarray, rows: Sequence[Any]) -> np.ndarray:
    """With those of the rows that are not empty."""
    if present := [i for i, row in enumerate(rows) if len(row)]:
        table[present] = [rows[i] for i in present]
    return table
