"""What is recorded about each evaluation."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import islice
from typing import Any, NamedTuple, overload

import numpy as np

from thalweg.base.arrays import Array, to_numpy


@dataclass(frozen=True)
class Measurement:
    """A value of the objective, with what else is known about it.

    Parameters
    ----------
    value
        NaN or an infinity means that the evaluation failed.
    err
        The standard error of `value`, where the objective knows it.
    constraints
        Measured constraints: the point is feasible when all are at most 0.
    """

    value: float
    err: float | None = None
    constraints: Sequence[float] = ()


class TrialState(StrEnum):
    PENDING = "pending"
    COMPLETE = "complete"
    FAILED = "failed"
    COMPARED = "compared"  # half of a pair: its value is by how much it beat the other half


class Trial(NamedTuple):
    """One evaluation, as it stood when this record was made.

    Attributes
    ----------
    row
        The parameters as numbers, a choice being its index. Read `x` instead.
    started, finished
        Seconds since the epoch.
    value
        NaN unless the trial is complete or compared.
    error
        Why it failed.
    seed
        For the objective's random numbers, under ``pass_seed=True``.
    added
        Whether it came from `Optimizer.add`, outside the budget.
    """

    id: int
    row: Array | None
    present: Callable[[Array | None], Any]
    started: float
    seed: int | None = None
    added: bool = False
    state: TrialState = TrialState.PENDING
    finished: float | None = None
    value: float = float("nan")
    err: float | None = None
    constraints: tuple[float, ...] = ()
    error: str | None = None

    @property
    def x(self) -> Any:
        """A fresh copy of the point; None where the history was too large and had no study."""
        return self.present(self.row)

    @property
    def duration(self) -> float | None:
        return None if self.finished is None else self.finished - self.started

    def __repr__(self) -> str:
        return f"Trial(id={self.id}, x={self.x!r}, value={self.value}, state='{self.state}')"

    def __eq__(self, other: object) -> bool:
        # Tuples would compare the arrays, which have no single truth value.
        if not isinstance(other, Trial):
            return NotImplemented
        return (self.id, self.started, self.state) == (other.id, other.started, other.state)

    def __ne__(self, other: object) -> bool:
        return not self == other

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
        self, trials: Sequence[Trial] = (), pending: Mapping[int, Trial] | None = None
    ) -> None:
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
        """
        import pandas as pd

        facts = pd.DataFrame(list(self), columns=Trial._fields)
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
