"""The trials of a run, and their view in search coordinates."""

import time
from collections.abc import Sequence

import numpy as np

from thalweg.base.arrays import Array, to_numpy
from thalweg.base.records import History, Trial, TrialState
from thalweg.base.space import Space
from thalweg.methods.protocol import Observations
from thalweg.running.outcomes import Outcome

# Points with more parameters than the first are kept until they total the second, in numbers.
ALWAYS_KEPT_PARAMETERS = 1_000
MAX_KEPT_NUMBERS = 10_000_000


class Ledger:
    """Records trials in the user's terms. `sign` is −1 where the user maximises."""

    def __init__(self, space: Space, sign: float) -> None:
        self.space, self.sign = space, sign
        self.trials: list[Trial] = []
        self.pending: dict[int, Trial] = {}
        self.added = self.failures = self.successes = 0
        self.constraint_count: int | None = None
        self.last_error: str | None = None
        size = len(space.start)
        self.kept = np.inf if size <= ALWAYS_KEPT_PARAMETERS else MAX_KEPT_NUMBERS // size
        self._present = space.present
        # Rows of `_table` are the point, value, error, pending and failed flags, and constraints.
        self._table, self._converted = np.empty((0, 0)), 0
        self._stale: list[int] = []

    @property
    def asked(self) -> int:
        return len(self.trials) - self.added

    def open(self, row: Array, seed: int | None = None, *, added: bool = False) -> Trial:
        trial = Trial(len(self.trials), row, self._present, time.time(), seed, added)
        self.trials.append(trial)
        self.pending[trial.id] = trial
        self.added += added
        return trial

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

    def close(self, trial: Trial, outcome: Outcome, *, compared: bool = False) -> Trial:
        number, row, *rest = trial[:6]
        state = TrialState.COMPARED if compared else TrialState.COMPLETE
        if outcome.error is None:
            self.successes += 1
            self.constraint_count = len(outcome.constraints)
        else:
            self.failures += 1
            self.last_error, state = outcome.error, TrialState.FAILED
        row = row if number < self.kept else None
        closed = Trial._make((number, row, *rest, state, time.time(), *outcome))
        self.trials[number] = closed
        del self.pending[number]
        if number < self._converted:
            self._stale.append(number)
        return closed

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
        for line, trial in zip(table, trials, strict=True):
            if trial.row is not None:
                line[:dim] = self.space.encode(to_numpy(trial.row))
            line[dim + 2 : dim + 4] = trial.id in self.pending, trial.state is TrialState.FAILED
            if trial.state is TrialState.COMPLETE:
                line[dim : dim + 2] = self.sign * trial.value, trial.err
                line[dim + 4 :] = trial.constraints
        return table
