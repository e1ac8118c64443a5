"""Every trial as a row of arrays, in search coordinates and losses."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, fields, replace
from typing import Self
from zlib import crc32

import numpy as np

from thalweg.base.arrays import to_numpy
from thalweg.base.goal import Goal, infeasible
from thalweg.base.trial import Trial, TrialState
from thalweg.space.recorded import encode_recorded
from thalweg.space.space import Space


@dataclass(frozen=True)
class Observations:
    """Every trial of the study, whoever proposed it. Row i is trial i. Read only.

    Attributes
    ----------
    points
        (n, d), where they were evaluated, which for past results may be outside the bounds.
    context
        (n, c), how far they lay from today's values of the fixed parameters. Mostly 0.
    values, errors
        (n,), the losses. NaN unless complete; NaN unless the objective gave its own standard error.
    constraints
        (n, m), measured; NaN unless complete.
    outputs, output_errors
        (n, k), the same for each output as the goal has it modelled; k is 0 for a single value.
    pending, failed
        (n,) masks.
    stopped, doubt, leeway
        (n,): the trials that were ended early, whose `values` are forecasts or NaN; each
        forecast's variance, as a share of that between trials; and its error upward, as a loss.
        See `measured`.
    censored, output_censored
        (n,) and (n, k): −1 where the truth lies below the number, 1 where above, and else 0.
    plates
        (n,): a number for each plate, and 0 for a trial that names none.
    """

    points: np.ndarray
    context: np.ndarray
    values: np.ndarray
    errors: np.ndarray
    constraints: np.ndarray
    outputs: np.ndarray
    output_errors: np.ndarray
    pending: np.ndarray
    failed: np.ndarray
    stopped: np.ndarray
    doubt: np.ndarray
    leeway: np.ndarray
    censored: np.ndarray
    output_censored: np.ndarray
    plates: np.ndarray

    @classmethod
    def blank(cls, count: int, dim: int, fixed: int, constraints: int, outputs: int = 0) -> Self:
        """Rows that tell nothing."""
        return cls(
            points=np.zeros((count, dim)),
            context=np.zeros((count, fixed)),
            values=np.full(count, np.nan),
            errors=np.full(count, np.nan),
            constraints=np.full((count, constraints), np.nan),
            outputs=np.full((count, outputs), np.nan),
            output_errors=np.full((count, outputs), np.nan),
            pending=np.zeros(count, bool),
            failed=np.zeros(count, bool),
            stopped=np.zeros(count, bool),
            doubt=np.zeros(count),
            leeway=np.zeros(count),
            censored=np.zeros(count),
            output_censored=np.zeros((count, outputs)),
            plates=np.zeros(count, np.int64),
        )

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        return type(self)(*(column[rows] for column in vars(self).values()))

    def only(self, rows: np.ndarray) -> Self:
        """A copy in which the trials outside this mask tell nothing."""
        kept = self._blank(len(rows))
        for name, column in vars(self).items():
            getattr(kept, name)[rows] = column[rows]
        return kept

    def measured(self) -> Self:
        """Without the forecasts, which may steer a search but prove nothing."""
        if not self.stopped.any():
            return self
        return replace(self, values=np.where(self.stopped, np.nan, self.values))

    def awaiting(self, points: np.ndarray) -> Self:
        """With pending trials at these points, (m, d), after the others."""
        new = replace(self._blank(len(points)), points=points, pending=np.ones(len(points), bool))
        columns = zip(vars(self).values(), vars(new).values(), strict=True)
        return type(self)(*map(np.concatenate, columns))

    def _blank(self, count: int) -> Self:
        columns = self.points, self.context, self.constraints, self.outputs
        return self.blank(count, *(column.shape[1] for column in columns))

    @property
    def complete(self) -> np.ndarray:
        return ~np.isnan(self.values)

    @property
    def feasible(self) -> np.ndarray:
        return self.complete & ~infeasible(self.constraints)

    @property
    def current(self) -> np.ndarray:
        """Which trials count, and had the fixed parameters as they are today."""
        return (self.complete | self.pending | self.failed | self.stopped) & ~self.context.any(1)


class Observer:
    """Converts each trial once, when it is first asked for or has changed.

    Attributes
    ----------
    count
        How many trials have been converted.
    """

    def __init__(self, space: Space) -> None:
        self.space, self.count = space, 0
        self._table = Observations.blank(0, space.domain.dim, len(space.domain.fixed_choices), 0)
        self._changed: list[int] = []

    def forget(self, trial: int) -> None:
        if trial < self.count:
            self._changed.append(trial)

    def __call__(
        self, trials: Sequence[Trial], goal: Goal, widths: tuple[int, int], ignored: Container[int]
    ) -> Observations:
        """`widths` are the numbers of constraints and of outputs."""
        count, table, domain = len(trials), self._table, self.space.domain
        known = table.constraints.shape[1], table.outputs.shape[1]
        if count > len(table.values) or widths != known:
            table = Observations.blank(2 * count, domain.dim, len(domain.fixed_choices), *widths)
            self._table, self.count = table, 0
        if changed := [*self._changed, *range(self.count, count)]:
            converted = self._converted([trials[i] for i in changed], goal, widths, ignored)
            for column in fields(table):
                getattr(table, column.name)[changed] = getattr(converted, column.name)
        self.count, self._changed = count, []
        return _with_finite_constraints(table[:count]) if widths[0] else table[:count]

    def _converted(
        self, trials: list[Trial], goal: Goal, widths: tuple[int, int], ignored: Container[int]
    ) -> Observations:
        space, domain = self.space, self.space.domain
        seen = Observations.blank(len(trials), domain.dim, len(domain.fixed_choices), *widths)
        if kept := [i for i, trial in enumerate(trials) if trial.row is not None]:
            rows = np.array([to_numpy(trials[i].row) for i in kept])
            seen.points[kept] = space.encode(rows)
            if seen.context.size:
                seen.context[kept] = space.context(rows)
        for i, trial in enumerate(trials):
            if trial.id in ignored:
                continue
            if trial.row is None:
                seen.points[i] = np.nan
            elif trial.added and domain.region is not None:
                seen.points[i] = encode_recorded(space, trial.row)
            seen.pending[i] = trial.state is TrialState.PENDING
            seen.failed[i] = trial.state is TrialState.FAILED
            if trial.plate is not None:
                seen.plates[i] = plate_number(trial.plate)
            if trial.state is TrialState.COMPLETE:
                outcome = trial.outcome
                seen.values[i], seen.errors[i] = goal.loss(outcome), goal.loss_err(outcome)
                seen.constraints[i] = goal.constraints(outcome)
                if widths[1]:
                    seen.outputs[i], seen.output_errors[i] = goal.modelled(outcome, trial.row)
                if outcome.details.censored:
                    seen.censored[i], seen.output_censored[i] = goal.sides(outcome)
        return seen


def plate_number(plate: int | str) -> int:
    return 1 + crc32(str(plate).encode())


def _with_finite_constraints(seen: Observations) -> Observations:
    """−∞ counts as the most room that has been seen, or as much as any value has been off 0."""
    if not (endless := np.isneginf(seen.constraints)).any():
        return seen
    reach = np.nanmax(np.where(endless, 0, abs(seen.constraints)), axis=0)
    room = np.where(reach > 0, reach, 1)
    return replace(seen, constraints=np.where(endless, -room, seen.constraints))
