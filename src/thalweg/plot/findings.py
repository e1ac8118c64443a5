"""A run as the plots see it: its trials as arrays, its answer, and a model of its values."""

import os
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import TypeAlias

import numpy as np

from thalweg.base.calibration.misfit import Misfit
from thalweg.base.goal import ranking
from thalweg.base.multiobjective.kinds import Kind, Maximize, Minimize
from thalweg.base.result import Result
from thalweg.plot import wishes
from thalweg.plot.canvas import MOST_TICKS
from thalweg.plot.model import MOST_MODELLED, Model
from thalweg.plot.scales import Scale, scales_for
from thalweg.plot.sources import Sheet, as_numbers, opened, positions
from thalweg.plot.trials import Trials
from thalweg.running.effects import OptionEffect, by_parameter, option_effects
from thalweg.running.expectation import Expectation, alike, alone
from thalweg.running.goal_result import GoalsResult
from thalweg.running.optimizer import Optimizer
from thalweg.surrogate.prediction import MAX_PARAMETERS

Source: TypeAlias = "Result | Optimizer | Findings | str | os.PathLike[str]"

MOST_DRAWN = 2000  # points in a panel; more only hide each other
LEAST_MODELLED = 3  # values
MOST_GOALS = 12  # that are drawn unless others are asked for


class Findings(Trials):
    """A snapshot of a run. Give one to several plots, and they share one fit of the model.

    Parameters
    ----------
    source
        A `Result`, an `Optimizer`, the path of a study, which may still be running, or an Optuna
        study or its file.
    objective
        What the axes call the objective. Goals have their own names.
    sheet
        The spreadsheet that the trials come from, if they do.

    Attributes
    ----------
    whole, result
        The run's result, and that of the goal in view: at first the first to optimise, and in
        what `for_goal` returns any other. So are `kind`, `values`, `errors` and `model`.
    trials
        Those of the history; of a paired run, the first of each pair. Arrays are in their order.
    values
        (n,), NaN for a trial without one.
    valued, measured, plain
        (n,): whether a trial has a value that is no penalty; is also neither `stopped` early nor
        at a `coarse` level; and is also feasible and not `censored`.
    x, x_err
        (p,), the answer as numbers, of the first 1,000 parameters; NaN where it has no error.
    drawn, points
        The positions of the trials that are drawn, (m,), and their parameters, (m, p). Here and
        in `x`, one that is inactive is NaN.
    """

    def __init__(
        self, source: Source, objective: str = "objective", *, sheet: Sheet | None = None
    ) -> None:
        self._optimizer: Optimizer | None
        given = (source.whole, source._optimizer) if isinstance(source, Findings) else None
        self.result, self._optimizer = given or opened(source)
        self._optimizer = sheet.optimizer if sheet else self._optimizer
        super().__init__(self.result, sheet)
        self.objective, self.calibration = objective, isinstance(self.goal, Misfit)
        if objective == "objective":  # a misfit has a name, and an Optuna study may give one
            named = getattr(self.whole.details, "objective", objective)
            self.objective = self.goal.label if isinstance(self.goal, Misfit) else named
        self.kind: Kind = Maximize() if self.goal.maximize else Minimize()
        self._views: dict[int, Findings] = {}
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
            for cached in ("model", "why_no_model", "options", "_merit"):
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

    def _focus(self, column: int) -> None:
        self.column, self._views[column] = column, self
        if self.goals:
            self.objective, self.kind = self.goals.names[column], self.goals.kinds[column]
            self.result = self.with_goals().of(column)
        self.maximize = self.kind.sign < 0
        self.values, self.errors = self.outcomes[:, column], self._errors[:, column]
        self.censored = self._censored[:, column]
        self.valued = np.isfinite(self.values) & ~self.penalty
        self.measured = self.valued & ~self.stopped & ~self.coarse
        self.plain = self.measured & ~self.infeasible & (self.censored == 0)

    @property
    def contending(self) -> np.ndarray:
        """Which trials can be the best. A limit can, if the truth is on its good side."""
        better = (self.kind.sign * self.censored < 0) & (wishes.ideal(self.kind) is None)
        return self.plain | (self.measured & ~self.infeasible & better)

    def _read_answer(self) -> None:
        x, x_err, count = self.result.x, self.result.x_err, len(self.parameters)
        self.x = self.rows_of([x])[0]
        x_err = list(map(x_err.get, self.parameters)) if isinstance(x_err, Mapping) else x_err
        self.x_err = np.full(count, np.nan) if x_err is None else as_numbers(x_err)[:count]
        self.drawn = self.some(self.kept, MOST_DRAWN, early=not self.paired)
        self.points = self.rows(self.drawn)
        self.scales = scales_for(self.parameters, np.vstack([self.points, self.x]))
        self.fixed = np.array([not scale.free for scale in self.scales])
        self.seen = ~np.isnan(self.points).all(0) | ~np.isnan(self.x)  # whether ever active
        self.unused = bool((self.seen & np.isnan(self.x)).any())  # by the answer
        self.free = int((self.seen & ~self.fixed).sum())
        if self.paired:  # the search itself lies between the two sides
            middle = (self.points + self.rows(self.drawn, side=1)) / 2
            between = [not (scale.options or scale.periodic) for scale in self.scales]
            self.points = np.where(between & np.isfinite(middle), middle, self.points)

    @cached_property
    def _merit(self) -> np.ndarray:
        """The answer and then the drawn trials from best to worst, as rows."""
        losses = np.nan_to_num(wishes.losses(self.kind, self.values[self.drawn]), nan=np.inf)
        return np.vstack([self.x, self.points[ranking(losses, ~self.contending[self.drawn])]])

    def having(self, columns: Sequence[int]) -> np.ndarray:
        """Of the answer and the trials, those in which these parameters are all active."""
        return self._merit[~np.isnan(self._merit[:, list(columns)]).any(1)]

    def centre(self, columns: Sequence[int] = ()) -> np.ndarray:
        """The answer or, if it lacks one of these parameters, the best trial that has them all.

        What is inactive there is as in the best trial that has it, in case it comes to life.
        """
        own, rows = self.having(columns)[0], self._merit
        best = rows[np.isnan(rows).argmin(0), np.arange(len(own))]
        return np.where(self.fixed, self.x, np.where(np.isnan(own), best, own))

    def axis(self, j: int) -> Scale:
        """Its scale. Of many options, that has those of the best trials."""
        if len((scale := self.scales[j]).options) <= MOST_TICKS:
            return scale
        tried = self.having([j])[:, j].tolist()
        best = [*dict.fromkeys([*tried, *range(len(scale.options))])][:MOST_TICKS]
        return replace(scale, values=tuple(best))

    @cached_property
    def why_no_model(self) -> str | None:
        if self.paired:
            return "comparisons say which of two points is better, but not how good either is"
        if self.size > MAX_PARAMETERS:
            return f"it takes at most {MAX_PARAMETERS:,} parameters"
        if not self.free:
            return "every parameter is fixed"
        if (self.valued & ~self.coarse & self.kept).sum() < LEAST_MODELLED:
            return f"it needs {LEAST_MODELLED} {self.noun}s with a value"
        return None

    @cached_property
    def model(self) -> Model:
        if self.why_no_model:
            raise ValueError(f"this run has no model to draw: {self.why_no_model}")
        # Several goals share the work of one.
        most = int(MOST_MODELLED / min(self.outcomes.shape[1], MOST_GOALS) ** 0.5)
        chosen = self.some(self.valued & ~self.coarse & self.kept, most, early=True)
        # The optimizer's own model sets aside only the flat penalties.
        same, computed = len(self.trials) <= most, self.kind.formula is not None
        own = None
        if (same or computed) and (source := self.whole if self.goals else self._optimizer):
            own = Expectation.of(source, self.column if self.goals else None).predict
        outcomes = [
            alone(self.trials[i], self.values[i], self.errors[i], self.column) for i in chosen
        ]
        whole = (self.measured & (self.censored == 0))[chosen]
        data = self.rows(chosen), outcomes, whole
        keywords = alike(self.whole, self.maximize, self.objective if self.goals else None)
        return Model(self.scales, *data, own, computed, self.declared, **keywords)

    @cached_property
    def options(self) -> dict[str, list[OptionEffect]]:
        """The effects of each parameter's options or levels."""
        if self.why_no_model:
            return {}
        source = self.whole if self.goals else self._optimizer or self.whole
        return by_parameter(option_effects(source, self.column if self.goals else None))

    def columns(self, names: Sequence[str | int] | str) -> list[int]:
        """The positions of the parameters with these names or indices."""
        known = list(self.parameters)
        columns = positions(names, known, "parameter") if len(names) else []
        if fixed := [j for j in columns if not self.scales[j].free]:
            raise ValueError(f"parameter {known[fixed[0]]!r} is fixed, so there is nothing to draw")
        if never := [j for j in columns if not self.seen[j]]:
            raise ValueError(f"parameter {known[never[0]]!r} has been active in no trial")
        if not columns:
            raise ValueError("there is no free parameter to draw")
        return columns

    def leading(self, most: int) -> list[int]:
        """The free parameters in their own order, or if there are more, those that matter most.

        Without a model, those are the ones that have moved furthest.
        """
        free = np.flatnonzero(self.seen & ~self.fixed)
        if len(free) > most:
            weights = self._moves() if self.why_no_model else self.model.effects
            free = free[np.argsort(-weights[free], kind="stable")[:most]]
        return free.tolist()

    def _moves(self) -> np.ndarray:
        start = self.points[:2].mean(0) if len(self.points) else self.x
        moves = (s.to_unit(self.x[j]) - s.to_unit(start[j]) for j, s in enumerate(self.scales))
        return np.nan_to_num(abs(np.fromiter(moves, float)))
