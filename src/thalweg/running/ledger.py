"""The trials of a run, and their view in search coordinates."""

import math
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from thalweg.base.arrays import Array, to_numpy
from thalweg.base.records import History, Trial, TrialState
from thalweg.base.space import Space
from thalweg.methods.protocol import Observations
from thalweg.running.outcomes import Outcome

# Points with more parameters than the first are kept until they total the second, in numbers.
ALWAYS_KEPT_PARAMETERS = 1_000
MAX_KEPT_NUMBERS = 10_000_000

# A cheap objective feels the microsecond that a NamedTuple's own constructor takes.
_record = tuple.__new__
PENDING, COMPLETE, FAILED = TrialState.PENDING, TrialState.COMPLETE, TrialState.FAILED


def _forgotten(row: None) -> None:
    return None


class Ledger:
    """Records trials in the user's terms. `sign` is −1 where the user maximises.

    Trials whose ids are in `ignored` stay in the history, but count as neither successes nor
    failures, and tell a search nothing. `recall(id)` gives what presents a point that is not kept.
    """

    def __init__(
        self, space: Space, sign: float, recall: Callable[[int], Callable[[Any], Any]] | None = None
    ) -> None:
        self.space, self.sign = space, sign
        self.trials: list[Trial] = []
        self.pending: dict[int, Trial] = {}
        self.ignored: set[int] = set()
        self.told = self.added = self.failures = self.successes = self.ignored_failures = 0
        self.constraint_count: int | None = None
        self.last_error: str | None = None
        size = len(space.start)
        self.kept = sys.maxsize if size <= ALWAYS_KEPT_PARAMETERS else MAX_KEPT_NUMBERS // size
        self.recall = recall
        self.present = space.present
        # Rows of `_table` are the point, value, error, pending and failed flags, and constraints.
        self._table, self._converted = np.empty((0, 0)), 0
        self._stale: list[int] = []

    @property
    def asked(self) -> int:
        return len(self.trials) - self.added

    def open(
        self, rows: Array, seed_for: Callable[[int], int] | None = None, added: bool = False
    ) -> list[Trial]:
        """A pending trial for each of the rows, (n, p)."""
        trials, pending, present, now = self.trials, self.pending, self.present, time.time()
        first, nan = len(trials), math.nan
        for number, row in enumerate(rows, first):
            seed = seed_for and seed_for(number)
            fields = (number, row, present, now, seed, added, PENDING, None, nan, None, (), None)
            pending[number] = trial = _record(Trial, fields)
            trials.append(trial)
        self.added += added and len(rows)
        return trials[first:]

    def enter(self, trial: Trial) -> None:
        """Put in a pending trial that was made elsewhere: the next, or one that it replaces."""
        if trial.id == len(self.trials):
            self.trials.append(trial)
            self.added += trial.added
        self.trials[trial.id] = self.pending[trial.id] = trial
        if trial.id < self._converted:
            self._stale.append(trial.id)

    def find(self, trial: Trial | int) -> Trial:
        """The pending trial that a record or an id refers to."""
        number = trial.id if isinstance(trial, Trial) else trial
        if not isinstance(number, (int, np.integer)):
            raise TypeError(f"expected a trial or its id, not {trial!r}; `add` takes a point")
        found = self.pending.get(number)
        if found is None:
            known = 0 <= number < len(self.trials)
            raise ValueError(f"trial {number} " + ("has been told" if known else "is unknown"))
        if isinstance(trial, Trial) and trial.started != found.started:
            raise ValueError(f"trial {number} is unknown: it comes from another optimizer")
        return found

    def close(self, trial: Trial, outcome: Outcome, state: TrialState = COMPLETE) -> Trial:
        closing = (state if outcome.error is None else FAILED, time.time())
        return self.settle(_record(Trial, trial[:6] + closing + outcome))

    def close_plain(self, batch: list[Trial], outcomes: list[Outcome]) -> list[Trial] | None:
        """`close` for a batch of bare successes, at once. For any other, nothing and None."""
        if self.constraint_count != 0 or self.ignored or len(self.trials) > self.kept:
            return None
        trials, pending, closing, closed = self.trials, self.pending, (COMPLETE, time.time()), []
        for i, outcome in enumerate(outcomes):
            if outcome.error is not None or outcome.constraints or batch[i].id not in pending:
                return None
            closed.append(_record(Trial, batch[i][:6] + closing + outcome))
        for trial in closed:
            trials[number := trial.id] = trial
            del pending[number]
        if self._converted:
            self._stale += [trial.id for trial in closed if trial.id < self._converted]
        self.successes += len(closed)
        self.told += len(closed)
        return closed

    def settle(self, trial: Trial) -> Trial:
        """Replace a pending trial by its finished record."""
        number = trial.id
        if number >= self.kept and number not in self.ignored:
            present = _forgotten if self.recall is None else self.recall(number)
            trial = _record(Trial, (number, None, present, *trial[3:]))
        if trial.error is not None:
            self.last_error = trial.error
        if number in self.ignored:
            self.ignored_failures += trial.error is not None
        elif trial.error is None:
            self.successes += 1
            self.constraint_count = len(trial.constraints)
        else:
            self.failures += 1
        self.told += 1
        self.trials[number] = trial
        del self.pending[number]
        if number < self._converted:
            self._stale.append(number)
        return trial

    def history(self) -> History:
        return History(self.trials, self.pending)

    def observations(self) -> Observations:
        count, dim = len(self.trials), self.space.domain.dim
        width = dim + 4 + (self.constraint_count or 0)
        if count > len(self._table) or width != self._table.shape[1]:
            self._table, self._converted = np.empty((2 * count, width)), 0
        if changed := [*self._stale, *range(self._converted, count)]:
            self._table[changed] = self._convert([self.trials[i] for i in changed], width)
        self._converted, self._stale = count, []
        table = self._table[:count]
        values, errors, pending, failed = table[:, dim : dim + 4].T
        constraints = table[:, dim + 4 :]
        return Observations(table[:, :dim], values, errors, constraints, pending > 0, failed > 0)

    def _convert(self, trials: Sequence[Trial], width: int) -> np.ndarray:
        table, dim = np.full((len(trials), width), np.nan), self.space.domain.dim
        if kept := [i for i, trial in enumerate(trials) if trial.row is not None]:
            table[kept, :dim] = self.space.encode(np.array([to_numpy(trials[i].row) for i in kept]))
        for line, trial in zip(table, trials, strict=True):
            if trial.id in self.ignored:
                line[:dim], line[dim + 2 : dim + 4] = np.nan_to_num(line[:dim]), 0
                continue
            line[dim + 2 : dim + 4] = trial.state is PENDING, trial.state is FAILED
            if trial.state is COMPLETE:
                line[dim : dim + 2] = self.sign * trial.value, trial.err
                line[dim + 4 :] = trial.constraints
        return table
