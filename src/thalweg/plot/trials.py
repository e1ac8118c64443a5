"""A run's trials as arrays, whichever goal is in view."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from thalweg.base.arrays import to_numpy
from thalweg.base.goal import infeasible
from thalweg.base.multiobjective.kinds import AtMost, Limit
from thalweg.base.result import Result
from thalweg.base.trial import TrialState
from thalweg.plot.scales import Scale
from thalweg.plot.sources import Sheet, as_numbers
from thalweg.running.costs import Tariff, seconds_of
from thalweg.running.expectation import labels_in
from thalweg.running.goal_result import GoalsResult
from thalweg.running.learning_curves import LearningCurves
from thalweg.space.conditions import Conditions
from thalweg.space.parameters import Choice, position
from thalweg.surrogate.prediction import MAX_PARAMETERS
from thalweg.surrogate.samples import penalised


class Trials:
    """Arrays have a row for each of the n `trials`: of a paired run, the first of each pair.

    Attributes
    ----------
    outcomes
        (n, k): the values of every goal.
    penalty
        Whether a value is a stand-in for failure, such as 1e30.
    labels
        The parameters that only name candidates. Their numbers are 0, and their text is in `x`.
    levels, coarse
        The index of the fidelity's level, and whether that is not the last.
    constraints
        (n, c), as measured.
    """

    def __init__(self, whole: Result, sheet: Sheet | None) -> None:
        if whole.problem is None:
            raise ValueError("this Result has no trials to draw")
        self.whole, self.sheet, (declared, self.goal) = whole, sheet, whole.problem
        self.goals = whole.goals if isinstance(whole, GoalsResult) else None
        parameters, self.declared = declared.parameters(retired=True), declared
        self._labels = [j for j in labels_in(declared) if j < MAX_PARAMETERS]
        self.labels: list[str] = [declared.names[j] for j in self._labels]
        parameters |= dict.fromkeys(self.labels, Choice([None]))
        self.paired, self.size = self.goal.paired, len(parameters)
        self.parameters = dict(islice(parameters.items(), MAX_PARAMETERS))
        self.trials = trials = list(whole.history)[:: 1 + self.paired]
        self.noun = "comparison" if self.paired else "experiment" if sheet else "trial"
        self.infeasible_label = "outside the limits" if sheet else "infeasible"
        complete = self.size <= MAX_PARAMETERS
        self._conditions = Conditions(declared) if declared.when and complete else None
        self.kept = np.array([t.row is not None for t in trials], bool)
        self.stopped = np.array([t.stopped for t in trials], bool)
        self.fidelity: int | None = declared.fidelity if complete else None
        self.levels, self.coarse = np.zeros(len(trials)), np.zeros(len(trials), bool)
        if self.fidelity is not None:
            self.levels = self.rows(np.arange(len(trials)))[:, self.fidelity]
            self.coarse = self.levels < declared.high[self.fidelity]
        self._read_outcomes()

    def _read_outcomes(self) -> None:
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
        signed = self.outcomes * (self.goals.signs if self.goals else self.goal.to_losses(1.0))
        self.penalty = np.any([*map(penalised, signed.T)], axis=0) & (not self.paired)
        self.bad = self.failed | self.penalty
        self.bad_label = "failed or penalised" if self.penalty.any() else "failed"
        limits = [self.goal.constraints(t.outcome) if len(t.outcome.values) else () for t in trials]
        excess = _fill(np.full((len(trials), max(map(len, limits), default=0)), np.nan), limits)
        self.infeasible = infeasible(excess)
        self.constraints = excess[:, : max(excess.shape[1] - self.goal.limit_count, 0)]
        self._censored = _fill(np.zeros(self.outcomes.shape), [t.censored[:count] for t in trials])

    @property
    def constraint_names(self) -> list[str]:
        count = self.constraints.shape[1]
        names = getattr(self.whole.details, "constraint_names", range(count))
        return [f"constraints[{name}]" for name in names[:count]]

    @cached_property
    def costs(self) -> tuple[np.ndarray, str] | None:
        """What each trial cost, and what to call that, where costs matter to the run."""
        trials, stated = self.trials, any(t.cost is not None for t in self.trials)
        if self.whole.cost is None and not (stated or self.stopped.any()):
            return None
        steps = max((max(t.reports[-1].step, 1) for t in trials if t.reports), default=0)
        tariff = Tariff.of(self.declared, None, math.ceil(steps) or None)
        costs = np.array([tariff.cost(t) for t in trials], float)
        name = "steps" if steps and tariff.given is None else "cost"
        if np.isnan(costs).all() and self.whole.cost is not None:
            costs, name = np.array([seconds_of(t) for t in trials], float), "seconds"
        added = np.array([t.added for t in trials], bool)
        costs[(added & ~added.all()) | (self.pending & [not t.reports for t in trials])] = 0
        if not np.nansum(costs):
            return None
        return np.where(np.isnan(costs), np.nanmean(costs), costs), name

    @cached_property
    def learning(self) -> LearningCurves:
        return LearningCurves.of(self.whole)

    def number(self, trial: int) -> int:
        """What the user knows the trial with this id by."""
        return self.sheet.rows[trial] if self.sheet else trial

    @property
    def limits(self) -> list[tuple[str, Limit, np.ndarray]]:
        """The name, kind and values of each goal that is a limit, and each measured constraint."""
        goals, measured = self.goals, zip(self.constraint_names, self.constraints.T, strict=True)
        own = (
            [(goals.names[j], k, self.outcomes[:, j]) for j, k in goals.limits.items()]
            if goals
            else []
        )
        return [*own, *((name, AtMost(0), values) for name, values in measured)]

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
            if (own := self.whole.history[self.trials[i].id + side].row) is not None:
                row[:] = to_numpy(own[: len(row)])
        rows[:, self._labels] = 0
        if self._conditions:
            rows[~self._conditions.active(rows)] = np.nan
        return rows

    def rows_of(self, settings: Sequence[Any]) -> np.ndarray:
        """Some points, as the user gets them, as numbers; (m, p)."""
        parameters = self.parameters
        if not (settings and isinstance(settings[0], Mapping)):
            return np.array([as_numbers(x)[: len(parameters)] for x in settings])
        rows = np.full((len(settings), len(parameters)), np.nan)
        rows[:, self._labels] = 0
        for j, (name, parameter) in enumerate(parameters.items()):
            options = Scale.of_bounds(name, parameter).options
            for row, x in zip(rows, settings, strict=True):
                if name in x and name not in self.labels:
                    row[j] = position(options, x[name]) if options else x[name]
        return rows


def _fill(table: np.ndarray, rows: Sequence[Any]) -> np.ndarray:
    """With those of the rows that are not empty."""
    if present := [i for i, row in enumerate(rows) if len(row)]:
        table[present] = [rows[i] for i in present]
    return table
