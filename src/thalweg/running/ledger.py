"""The trials of a run."""

import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from thalweg.base.arrays import Array
from thalweg.base.errors import ObjectiveError
from thalweg.base.goal import Goal
from thalweg.base.outcome import NO_DETAILS, NOTHING_YET, Outcome, Report
from thalweg.base.outputs import ONE_VALUE
from thalweg.base.trial import History, Trial, TrialState
from thalweg.methods.protocol import Estimate, Plan
from thalweg.running.costs import Costs, Tariff
from thalweg.running.curves import Curves
from thalweg.space.space import Space
from thalweg.surrogate.observations import Observations, Observer

# Points with more parameters than the first are kept until they total the second, in numbers.
ALWAYS_KEPT_PARAMETERS = 1_000
MAX_KEPT_NUMBERS = 10_000_000

PENDING, COMPLETE = TrialState.PENDING, TrialState.COMPLETE


def _recalled(recall: Callable[[int], Any], trial: int, row: None) -> Any:
    return recall(trial)


class Ledger:
    """Records trials in the user's terms.

    Trials whose ids are in `ignored` stay in the history, but count as neither successes nor
    failures, and tell a search nothing. So do those at a coarse level of a fidelity, which only
    `all_levels` shows. `recall(id)` gives the `x` of a point that is not kept.
    """

    def __init__(
        self, space: Space, goal: Goal, recall: Callable[[int], Any], tariff: Tariff
    ) -> None:
        self.space, self.goal = space, goal
        self.trials: list[Trial] = []
        self.pending: dict[int, Trial] = {}
        self.costs = Costs(tariff, self.trials, self.pending)
        self.curves = Curves(tariff.steps, goal, space)
        self.ignored: set[int] = set()
        self.told = self.added = self.failures = self.successes = self.ignored_failures = 0
        self.many = goal.outputs is not ONE_VALUE
        self.constraint_count: int | None = None  # of the measured ones
        self.width = 0  # how many outputs, if `many`
        self.limits = goal.limit_count  # how many constraints, with the goal's
        self.scalar = goal.scalar  # whether the losses and constraints say all that matters
        self.adjusted = False  # whether any result is a limit, or names its plate
        self.last_error: str | None = None
        size = len(space.start)
        self.kept = sys.maxsize if size <= ALWAYS_KEPT_PARAMETERS else MAX_KEPT_NUMBERS // size
        self.recall = recall
        self.watched = True  # if nobody sees pending records, they can be finished in place
        self.last_opened: tuple[list[Trial], Array] = [], None  # with their rows in one array
        self.present = space.present
        self._observer = Observer(space)

    @property
    def asked(self) -> int:
        return len(self.trials) - self.added

    def open(
        self, rows: Array, seed_for: Callable[[int], int] | None = None, added: bool = False
    ) -> list[Trial]:
        """A pending trial for each of the rows, (n, p)."""
        trials, pending, present, now = self.trials, self.pending, self.present, time.time()
        first, opened = len(trials), []
        for number in range(first, first + len(rows)):  # quicker than iterating over an array
            t = pending[number] = object.__new__(Trial)  # in half the time of its constructor
            t.id, t.row, t.present = number, rows[number - first], present
            t.started, t.added, t.state = now, added, PENDING
            t.seed = None if seed_for is None else seed_for(number)
            t.finished, t.outcome = None, NOTHING_YET
            opened.append(t)
        trials += opened
        self.added += added and len(rows)
        self.last_opened = opened, rows
        return opened

    def follow(self, number: int, plan: Plan) -> None:
        """Complete a trial that has just been opened, and that nobody has seen."""
        trial = self.pending[number]
        if plan.details != NO_DETAILS:
            trial.outcome = Outcome(details=plan.details)
        if plan.level is not None and trial.row is not None:
            trial.row[self.space.declared.fidelity] = plan.level

    def enter(self, trial: Trial) -> None:
        """Put in a pending trial that was made elsewhere: the next, or in place of any other."""
        if trial.id == len(self.trials):
            self.trials.append(trial)
            self.added += trial.added
        elif trial.id not in self.pending:
            self._count(self.trials[trial.id], -1)
            self.curves.forget(trial.id)
        self.trials[trial.id] = self.pending[trial.id] = trial
        self._observer.forget(trial.id)

    def withdraw(self, trials: list[Trial]) -> None:
        """Undo the last `open`."""
        for trial in reversed(trials):
            del self.pending[self.trials.pop().id]
            self.added -= trial.added

    def find(self, trial: Trial | int) -> Trial:
        """The pending trial that a record or an id refers to."""
        if isinstance(trial, Trial) and self.pending.get(trial.id) is trial:
            return trial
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

    def with_reports(self, trial: Trial, reports: Sequence[Report]) -> Trial:
        """Note all the values that a pending trial has reached on its way."""
        self.enter(trial := replace(trial, outcome=replace(trial.outcome, reports=tuple(reports))))
        return trial

    def check_shape(self, outcome: Outcome, expected: int | None) -> int | None:
        """Returns how many measured constraints every success must have from here on."""
        expected = self.constraint_count if expected is None else expected
        if outcome.error is not None:
            return expected
        if (width := self.width) and len(outcome.values) != width:
            raise ObjectiveError(f"got {len(outcome.values)} values, but earlier ones had {width}")
        if expected not in (None, count := len(outcome.constraints)):
            raise ObjectiveError(f"got {count} constraints, but earlier ones had {expected}")
        return count

    def close_plain(self, batch: list[Trial], outcomes: list[Outcome]) -> list[Trial] | None:
        """Close and settle bare successes, at once. For any other batch, nothing and None."""
        if self.constraint_count != 0 or self.many or self.ignored or len(self.trials) > self.kept:
            return None
        if self.costs.tariff.levels > 1:
            return None
        pending, now = self.pending, time.time()
        for outcome in outcomes:
            if outcome.error is not None or outcome.constraints or outcome.details.censored:
                return None
            if outcome.reports:
                return None
        for trial in batch:
            if pending.get(trial.id) is not trial or trial.outcome is not NOTHING_YET:
                return None
        if self.watched:
            batch = [
                Trial(t.id, t.row, t.present, t.started, t.seed, t.added, PENDING, None, t.outcome)
                for t in batch
            ]
        closed, trials = batch, self.trials
        for i, t in enumerate(closed):
            del pending[t.id]
            trials[t.id], t.state, t.finished, t.outcome = t, COMPLETE, now, outcomes[i]
        if self._observer.count:
            for trial in closed:
                self._observer.forget(trial.id)
        self.successes += len(closed)
        self.told += len(closed)
        return closed

    def settle(self, trial: Trial) -> Trial:
        """Replace a pending trial by its finished record."""
        number, outcome = trial.id, trial.outcome
        if self.many and (outcome := self.goal.completed(outcome, trial)) is not trial.outcome:
            trial = replace(trial, outcome=outcome)  # a formula may have changed since it was saved
        if number >= self.kept and number not in self.ignored:
            trial = replace(trial, row=None, present=partial(_recalled, self.recall, number))
        if outcome.error is not None:
            self.last_error = outcome.error
        elif number not in self.ignored:
            self.constraint_count = len(outcome.constraints)
            if (details := outcome.details) is not NO_DETAILS:
                self.adjusted |= bool(details.censored) or details.plate is not None
            self.limits = len(self.goal.constraints(outcome))
            if outcome.reports:
                self.curves.take(trial)
            if self.many:
                self.width = len(outcome.values)
                self.scalar &= self.goal.is_scalar_in(outcome)
        self._count(trial, 1)
        self.trials[number] = trial
        del self.pending[number]
        if number < self._observer.count:
            self._observer.forget(number)
        return trial

    def _count(self, finished: Trial, sign: int) -> None:
        self.told += sign
        if finished.id in self.ignored or self.costs.tariff.coarse(finished):
            self.ignored_failures += sign * (finished.outcome.error is not None)
        elif finished.outcome.error is None:
            self.successes += sign
        else:
            self.failures += sign

    def recommended_row(self, estimate: Estimate) -> Array:
        """The very numbers that were evaluated, where the recommendation is a trial."""
        row = None if estimate.trial is None else self.trials[estimate.trial].row
        return self.space.decode(estimate.point[None, :])[0] if row is None else row

    def history(self) -> History:
        return History(self.trials, self.pending, self.goal.names)

    def observations(self) -> Observations:
        if (last := self.costs.tariff.levels - 1) == 0:
            return self._observed()
        seen, levels = self.all_levels()
        return seen.only(levels == last)

    @property
    def fidelity_context(self) -> int:
        """Which of the fixed parameters it is."""
        return int((~self.space.free[: self.costs.tariff.column]).sum())

    def all_levels(self) -> tuple[Observations, np.ndarray]:
        """With a fidelity: every trial as if it had been at the last level, and its level."""
        seen, tariff = self._observed(), self.costs.tariff
        context, column = seen.context.copy(), self.fidelity_context
        below = np.minimum(context[:, column], 0)
        context[:, column] -= below
        return replace(seen, context=context), tariff.levels - 1 + below.astype(int)

    def _observed(self) -> Observations:
        widths = self.limits, self.goal.modelled_count(self.width)
        seen = self._observer(self.trials, self.goal, widths, self.ignored)
        return self.curves.revised(seen) if self.curves.trials else seen
