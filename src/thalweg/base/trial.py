"""What is recorded about each evaluation."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from enum import StrEnum
from itertools import islice
from operator import attrgetter
from typing import Any, overload

import numpy as np

from thalweg.base.arrays import Array, to_numpy
from thalweg.base.outcome import NOTHING_YET, Outcome, Report, as_count

# What a trial shows beside its id and its point.
FACTS = (
    *("started", "seed", "added", "state", "finished", "value", "err", "constraints", "error"),
    *("reports", "cost", "notes"),
)


class TrialState(StrEnum):
    PENDING = "pending"
    COMPLETE = "complete"
    FAILED = "failed"
    COMPARED = "compared"  # half of a pair: its value is by how much it beat the other half


@dataclass(slots=True, eq=False, repr=False)  # not frozen, for speed; never changed
class Trial:
    """One evaluation, as it stood when this record was made.

    Attributes
    ----------
    row
        The parameters as numbers, a choice being its index. Read `x` instead.
    started, finished
        Seconds since the epoch.
    seed
        For the objective's random numbers, under ``pass_seed=True``.
    added
        Whether it came from `Optimizer.add`, outside the budget.
    outcome
        All that it has told. The properties read it.
    """

    id: int
    row: Array | None
    present: Callable[[Array | None], Any]
    started: float
    seed: int | None = None
    added: bool = False
    state: TrialState = TrialState.PENDING
    finished: float | None = None
    outcome: Outcome = field(default_factory=lambda: NOTHING_YET)

    def closed(self, state: TrialState, finished: float, outcome: Outcome) -> "Trial":
        """The finished record, which keeps the details and the reports that came on the way."""
        if (so_far := self.outcome) is not NOTHING_YET:
            details = so_far.details._replace(**outcome.details.given())
            outcome = replace(outcome, reports=so_far.reports or outcome.reports, details=details)
        return Trial(
            self.id, self.row, self.present, self.started, self.seed, self.added,
            state, finished, outcome,
        )  # fmt: skip

    @property
    def x(self) -> Any:
        """A fresh copy of the point; None where the history was too large and had no study."""
        return self.present(self.row)

    @property
    def value(self) -> float:
        """NaN unless the trial is complete or compared. In a calibration, this run's χ²."""
        return self.outcome.value

    @property
    def values(self) -> np.ndarray:
        """All that were measured, in the order of the goals or of the observations."""
        return np.array(self.outcome.values, float)

    @property
    def err(self) -> float | None:
        """The standard error that came with the value."""
        return self.outcome.err

    @property
    def constraints(self) -> tuple[float, ...]:
        return self.outcome.constraints

    @property
    def reports(self) -> tuple[Report, ...]:
        """The (step, value) pairs from `Optimizer.report`."""
        return self.outcome.reports

    @property
    def stopped(self) -> bool:
        """Whether it was ended before its last step."""
        return self.outcome.details.stopped

    @property
    def best_step(self) -> float | None:
        """The step of its `reports` at which it had its value."""
        step = self.outcome.details.best_step
        return None if step is None else as_count(step)

    @property
    def reason(self) -> str | None:
        """Why it was suggested, where the method says."""
        return self.outcome.details.reason

    @property
    def censored(self) -> tuple[int, ...]:
        """For each of `values`, if any is a limit: −1 for `Below`, 1 for `Above`, and else 0."""
        return tuple(self.outcome.details.censored)

    @property
    def plate(self) -> int | str | None:
        return self.outcome.details.plate

    @property
    def cost(self) -> float | None:
        return self.outcome.cost

    @property
    def notes(self) -> dict[str, Any]:
        """A fresh copy of the `Measurement`'s."""
        return deepcopy(dict(self.outcome.notes or {}))

    @property
    def error(self) -> str | None:
        """Why it failed."""
        return self.outcome.error

    @property
    def duration(self) -> float | None:
        return None if self.finished is None else self.finished - self.started

    def __repr__(self) -> str:
        return f"Trial(id={self.id}, x={self.x!r}, value={self.value}, state='{self.state}')"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Trial):
            return NotImplemented
        return (self.id, self.started, self.state) == (other.id, other.started, other.state)

    def __hash__(self) -> int:
        return hash((self.id, self.started, self.state))


@dataclass(frozen=True)
class Pair:
    """Two points to be compared with each other."""

    trials: tuple[Trial, Trial]

    @property
    def id(self) -> int:
        return self.trials[0].id

    @property
    def plus(self) -> Any:
        return self.trials[0].x

    @property
    def minus(self) -> Any:
        return self.trials[1].x


class History(Sequence[Trial]):
    """Every trial in the order of its id. It does not change when the run goes on."""

    def __init__(
        self,
        trials: Sequence[Trial] = (),
        pending: Mapping[int, Trial] | None = None,
        goals: Sequence[str] = (),
    ) -> None:
        self._goals = goals
        # A run only appends trials and replaces pending ones, so the rest need no copy.
        self._trials, self._length, self._pending = trials, len(trials), dict(pending or {})

    def __len__(self) -> int:
        return self._length

    @overload
    def __getitem__(self, index: int) -> Trial: ...
    @overload
    def __getitem__(self, index: slice) -> list[Trial]: ...
    def __getitem__(self, index: int | slice) -> Trial | list[Trial]:
        if isinstance(index, slice):
            return [self[i] for i in range(self._length)[index]]
        position = range(self._length)[index]
        return self._pending.get(position, self._trials[position])

    def __iter__(self) -> Iterator[Trial]:
        return (self._pending.get(t.id, t) for t in islice(self._trials, self._length))

    def __repr__(self) -> str:
        return f"<History of {self._length} trials>"

    def to_frame(self) -> Any:
        """A pandas DataFrame with a row per trial, indexed by id, the parameters first.

        Unnamed parameters are ``x[0]``, ``x[1]``, …, and one that is named like another column,
        say "value", is ``x[value]``. Times are in UTC, and `duration` is in seconds.
        Costs, plates, reasons and each of the notes, as ``notes[name]``, have a column where any
        trial has them. So has "limit", or ``limit[goal]``: "<" or ">" where a value is only that.
        Reports give "steps", which is their number, "stopped" and "best_step".
        Goals take the place of "value" and "err", as their names and ``err[name]``; one that is
        named like another column, say "error", is ``value[error]``.
        """
        import pandas as pd

        facts = pd.DataFrame(map(attrgetter(*FACTS), self), columns=FACTS)
        limits = pd.DataFrame([dict(enumerate(c)) for c in facts["constraints"]], dtype=float)
        started, finished = (facts[name].astype(float) for name in ("started", "finished"))
        columns = {
            "value": facts["value"].astype(float),
            "err": facts["err"].astype(float),
            **{f"constraints[{j}]": limits[j] for j in limits},
            "state": facts["state"].map(str),
            "error": facts["error"],
            "started": pd.to_datetime(started, unit="s", utc=True),
            "finished": pd.to_datetime(finished, unit="s", utc=True),
            "duration": finished - started,
            "seed": facts["seed"].astype("Int64"),
            "added": facts["added"],
        }
        if facts["cost"].notna().any():
            columns["cost"] = facts["cost"].astype(float)
        if any(trial.reports or trial.stopped for trial in self):
            columns["steps"] = facts["reports"].map(len)
            columns["stopped"] = pd.Series([trial.stopped for trial in self])
            columns["best_step"] = pd.Series([trial.best_step for trial in self], dtype=float)
        columns |= {name: pd.Series(cells, dtype=object) for name, cells in self._details().items()}
        columns |= dict(pd.DataFrame(list(facts["notes"])).rename(columns="notes[{}]".format))
        if self._goals:
            del columns["value"], columns["err"]
            columns = self._goal_columns(columns) | columns
        points = [trial.x for trial in self]
        if points and isinstance(points[0], Mapping):
            x = pd.DataFrame(points).rename(columns={name: f"x[{name}]" for name in columns})
        else:
            kept = {i: to_numpy(point) for i, point in enumerate(points) if point is not None}
            x = (
                pd.DataFrame(np.array(list(kept.values())), index=list(kept))
                if kept
                else limits[[]]
            )
            x = x.rename(columns="x[{}]".format)
        return pd.concat([x, pd.DataFrame(columns)], axis=1).sort_index().rename_axis("id")

    def _details(self) -> dict[str, list[Any]]:
        details = [trial.outcome.details for trial in self]
        columns: dict[str, list[Any]] = {}
        for j, name in enumerate([f"limit[{goal}]" for goal in self._goals] or ["limit"]):
            sides = (own.censored[j] if own.censored else 0 for own in details)
            columns[name] = [{-1: "<", 1: ">"}.get(side) for side in sides]
        columns |= {name: list(map(attrgetter(name), details)) for name in ("plate", "reason")}
        return {name: cells for name, cells in columns.items() if set(cells) - {None}}

    def _goal_columns(self, others: Mapping[str, Any]) -> dict[str, np.ndarray]:
        values, errors = np.full((2, len(self._goals), len(self)), np.nan)
        for i, trial in enumerate(self):
            values[: len(trial.outcome.values), i] = trial.outcome.values
            errors[: len(trial.outcome.errors), i] = trial.outcome.errors
        names = [f"value[{name}]" if name in others else name for name in self._goals]
        stated = zip(self._goals, errors, strict=True)
        return dict(zip(names, values, strict=True)) | {
            f"err[{name}]": column for name, column in stated if not np.isnan(column).all()
        }
