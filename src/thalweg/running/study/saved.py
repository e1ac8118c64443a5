"""A run that saves each change to its file as it happens."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import Any, Self

import numpy as np

from thalweg.base.arrays import Array, to_numpy
from thalweg.base.errors import ObjectiveError, StudyError
from thalweg.base.outcome import Measurement, Outcome
from thalweg.base.result import Result, Status
from thalweg.base.trial import Trial
from thalweg.methods.protocol import Estimate
from thalweg.running.run import Run
from thalweg.running.settings import Settings
from thalweg.running.study.answers import write_answer
from thalweg.running.study.columns import Columns, extended
from thalweg.running.study.lock import Lock, is_claimed
from thalweg.running.study.mirror import Mirror
from thalweg.running.study.store import MAX_BYTES, Store, Transaction
from thalweg.space.space import Space

# Reasons for which a search ends by itself, and which a later release does not reopen.
SETTLED = (Status.CONVERGED, Status.EXHAUSTED, Status.STALLED)
CUT_SHORT = (Status.TIME_SPENT, Status.STOPPED, Status.INTERRUPTED)


@contextmanager
def _noting(trials: Sequence[Trial | int], outcomes: list[Outcome]) -> Iterator[None]:
    """A result that the file cannot take goes into the error, from where it can be told later."""
    try:
        yield
    except StudyError as error:
        for trial, outcome in zip(trials, outcomes, strict=True):
            result = outcome.error or Measurement(outcome.value, outcome.err, outcome.constraints)
            error.add_note(f"Not saved: trial {getattr(trial, 'id', trial)} gave {result}")
        raise


def _allowed(space: Space, row: Array | None) -> bool:
    if row is None:
        return False
    row, table = to_numpy(row), space.declared
    inside = np.all((row >= table.low) & (row <= table.high))  # of fixed parameters too
    return bool(inside) and space.domain.allows(space.encode(row))


class SavedRun(Mirror):
    """With a `lock` it is the run of a `minimize`. With `missing`, opening writes nothing."""

    uncommitted: tuple[ExitStack, Transaction, dict[str, Any]] | None

    def __init__(
        self,
        settings: Settings,
        store: Store,
        lock: Lock | None,
        missing: dict[str, str] | None = None,
        saved: Any = None,
    ) -> None:
        super().__init__(settings, store, missing or {}, saved)
        if 8 * self.layout["count"] > MAX_BYTES:
            raise store.error(f"can hold at most {MAX_BYTES // 8:,} parameters")
        self._source = "ask" if lock is None else "minimize"
        self._taken_over = False  # whether the file has been given these settings
        self._own: set[int] = set()  # the pending trials that this run issued
        if missing is None or lock is not None:
            self._take_over(lock)
        self.refreshed()

    def _take_over(self, lock: Lock | None) -> None:
        self._require_settings()
        self.store.create(self._first_facts())
        if lock is not None:
            lock.acquire()
        self.refreshed()  # the long read, during which others may write
        with self._writing() as (file, head):
            self._save_settings(file, head)
            if lock is not None:
                self._begin(file, head)

    def _first_facts(self) -> dict[str, Any]:
        head = {
            "maximize": self.goal.maximize,
            "paired": False,
            "seeds": [self.seed, self.search_seed],
            "settings": self.digest,
            "keeps_model": True,
            "status": None,
            **dict.fromkeys(("trials", "told", "set_aside", "issued", "revision"), 0),
        }
        return {"head": head, "layout": self.layout, "settings": self.description}

    def _require_settings(self) -> None:
        if self.missing:
            lacking = " or ".join(self.missing.values())
            raise self.store.error(f"does not hold {lacking}: give the settings to get new trials")

    def _begin(self, file: Transaction, head: dict[str, Any]) -> None:
        head["status"] = Status.RUNNING
        ledger = self.ledger
        if not ledger.successes and ledger.failures and Run.reason(self) is not None:
            # The objective was broken. Once it is mended, those failures say nothing about it.
            head["set_aside"] = len(ledger.trials)
            file.set("search", None)

    @contextmanager
    def _writing(self) -> Iterator[tuple[Transaction, dict[str, Any]]]:
        """The transaction that `issue` left open, or else a new one."""
        if self.uncommitted is None:
            with self._transaction() as opened:
                yield opened
            return
        (stack, file, head), self.uncommitted = self.uncommitted, None
        with stack:
            try:
                yield file, head
            except (ValueError, TypeError, ObjectiveError):
                stack.close()  # a refused result must not undo the trials that are under way
                raise

    def commit(self) -> None:
        if self.uncommitted is not None:
            with self._writing():
                pass

    def refreshed(self) -> Self:
        self.commit()
        return super().refreshed()

    @contextmanager
    def _transaction(self) -> Iterator[tuple[Transaction, dict[str, Any]]]:
        """A transaction on an up-to-date run, with the head that it will leave."""
        with self.store.writing() as file:
            self.absorb(self.fetch(file))
            seen, ledger = self.head or {}, self.ledger
            head, counts, self.head = dict(seen), (len(ledger.trials), ledger.told), None
            try:
                yield file, head
            except (ValueError, TypeError):
                if counts == (len(ledger.trials), ledger.told) and head == seen:
                    self.head = seen  # a refusal, which changed nothing
                raise
            head |= {"trials": len(ledger.trials), "told": ledger.told}
            head["revision"] += 1
            file.set("head", head)
        self.head = head if head["set_aside"] == seen["set_aside"] else None

    def _save_settings(self, file: Transaction, head: dict[str, Any]) -> None:
        if (layout := extended(self.columns.layout, self.layout)) != self.columns.layout:
            file.set("layout", layout)
            self.columns = Columns(self.space, layout)
        if not self.missing and (head["settings"] != self.digest or not self._taken_over):
            file.set("settings", self.description)
        head |= {"settings": self.digest, "seeds": [self.seed, self.search_seed]}
        if not self._taken_over and self.settings.identity is not None:
            self.identity = head["identity"] = self.settings.identity
        self._taken_over = True

    def identify(self, identity: str | None) -> None:
        with self._writing() as (_, head):
            self.identity = head["identity"] = identity
        self.settings = replace(self.settings, identity=identity)

    def issue(self, count: int, paired: bool, capped: bool = False) -> list[Trial]:
        self._require_settings()
        self.commit()
        with ExitStack() as stack:
            file, head = stack.enter_context(self._transaction())
            self.expect(paired)
            head["issued"] += 1  # from here on, an error may have spoilt the search
            trials, search = super().issue(count, paired, capped), self.driver.search
            if head["settings"] != self.digest or not self._taken_over:
                self._save_settings(file, head)
            self._put(file, head, trials)
            file.set("search", *self.snapshot())
            head |= {"paired": paired, "keeps_model": search is None or search.keeps_model}
            if self.may_linger:
                self.uncommitted = stack.pop_all(), file, head
        return trials

    def _put(self, file: Transaction, head: dict[str, Any], trials: list[Trial]) -> None:
        for trial in trials:
            file.put(trial, self._source, self.columns.write(trial.row))
            self._own.add(trial.id)
        if self._source == "ask" and head["status"] and not is_claimed(self.store):
            head["status"] = None

    def _orphans(self) -> list[int]:
        """The trials of a dead `minimize`, as far as the budget still covers them."""
        if not self.left_running or (self._source == "ask" and is_claimed(self.store)):
            return []
        ledger = self.ledger
        orphans = sorted(self.left_running & ledger.pending.keys() - self._own)
        excess = max(ledger.asked - self.driver.task.budget, 0)
        return orphans[: max(len(orphans) - excess, 0)]

    def reissue(self, count: int, paired: bool) -> list[Trial]:
        if not self.refreshed()._orphans():
            return []
        self._require_settings()
        with self._writing() as (file, head):
            self.expect(paired)
            trials = [self._renewed(file, number) for number in self._orphans()[:count]]
            self._put(file, head, trials)
            for trial in trials:
                self.ledger.enter(trial)
                self.ledger.ignored.discard(trial.id)
                self.left_running.discard(trial.id)
        return trials

    def _renewed(self, file: Transaction, number: int) -> Trial:
        """The trial with a new start, and moved if today's settings do not allow its point."""
        space, driver, trial = self.space, self.driver, self.ledger.pending[number]
        row, seed = trial.row, trial.seed
        # The present search's own proposals were made under today's settings.
        if (driver.search is None or number < driver.first) and not _allowed(space, row):
            point = space.encode(space.start if row is None else to_numpy(row))
            row = space.decode(space.domain.admit(point, np.random.default_rng(number))[None, :])[0]
            file.set("search", None)
        if seed is None and self.driver.task.seeded:
            seed = self._seed_for(number)
        return Trial(number, row, self.ledger.present, time.time(), seed)

    def close(self, trial: Trial | int, outcome: Outcome, paired: bool) -> Trial:
        with _noting([trial], [outcome]), self._writing() as (file, _):
            return self._close(file, trial, outcome, paired)

    def _close(
        self, file: Transaction, trial: Trial | int, outcome: Outcome, paired: bool
    ) -> Trial:
        if self._source == "ask" and self.left_running:
            number = self.ledger.find(trial).id
            if number in self.left_running and is_claimed(self.store):
                raise ValueError(f"trial {number} is being evaluated by a running minimize")
        if (
            isinstance(trial, Trial)
            and trial.id in self._own
            and trial.id >= len(self.ledger.trials)
        ):
            raise self.store.error(f"could not save the start of trial {trial.id}")
        told, closed = self.ledger.told, Run.close(self, trial, outcome, paired)
        for k in range(1 + paired):
            file.finish(self.ledger.trials[closed.id + k], told + k)
            self._own.discard(closed.id + k)
        return closed

    def tell_all(self, trials: list[Trial], outcomes: list[Outcome]) -> list[Trial]:
        """In one transaction, so that a kill cannot split the batch."""
        closed = []
        with _noting(trials, outcomes), self._writing() as (file, _):
            for trial, outcome in zip(trials, outcomes, strict=True):
                closed.append(self._close(file, trial, outcome, False))
                self.learn(closed[-1])
        return closed

    def enter(self, row: np.ndarray, outcome: Outcome | None) -> Trial:
        with self._writing() as (file, _):
            trial = super().enter(row, outcome)
            file.put(trial, "add", self.columns.write(row))
            if outcome is not None:
                file.finish(trial, self.ledger.told - 1)
        return trial

    def reason(self) -> Status | None:
        reason = super().reason()
        if reason is None and (answer := self.standing_answer()) and answer["status"] in SETTLED:
            return Status.EXHAUSTED if answer["status"] == Status.EXHAUSTED else Status.STALLED
        if self.ended is None and self.left_running and self._orphans():
            return None
        return reason

    def status(self, estimate: Estimate) -> Status:
        status, left = super().status(estimate), self.head and self.head["status"]
        if status is not Status.RUNNING or self._source == "minimize" or not left:
            return status
        if left in CUT_SHORT:
            return Status(left)
        return Status.INTERRUPTED if left == status and not is_claimed(self.store) else status

    def result(self) -> Result:
        estimate = self.estimate()
        result = self.summary(estimate)
        ended = result.status not in (Status.RUNNING, *CUT_SHORT)
        if ended and self._source == "ask" and self._taken_over and not self._current_answer():
            self._save_answer(estimate, result)
        return result

    def conclude(self) -> Result:
        estimate = self.refreshed().estimate()
        result = self.summary(estimate)
        self._save_answer(estimate, result)
        return result

    def _save_answer(self, estimate: Estimate, result: Result) -> None:
        """Every trial is safe already, so a failure here is not worth the result."""
        answer = write_answer(self, self.columns, estimate, result) | {"settings": self.digest}
        with suppress(StudyError), self._writing() as (file, head):
            file.set("answer", answer)
            self.answer = answer
            if self._source == "minimize":
                head["status"] = None if result.status is Status.RUNNING else result.status
