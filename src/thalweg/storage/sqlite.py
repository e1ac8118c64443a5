"""The storage of a study, which any number of processes may share.

The search is saved when trials are issued, and a result is saved alone. So a run is brought up to
date by taking the last checkpoint, and showing it the later results in their order.

A proposal is made with no lock held, and saved only if no other has come in between. A run that
loses that race joins a queue, so that a slow one is not overtaken for ever.
"""

import os
import secrets
import socket
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from thalweg.base.errors import IdentityError, ObjectiveError, StudyError
from thalweg.base.outcome import NOTHING_YET, Measurement, Outcome, Report
from thalweg.base.result import Status
from thalweg.base.trial import Trial, TrialState
from thalweg.space.space import Space
from thalweg.storage import leases, records
from thalweg.storage.connection import MAX_BYTES, Connection, serialised
from thalweg.storage.database import Database
from thalweg.storage.layout import Columns, layout_of, mismatch
from thalweg.storage.protocol import Changes, Checkpoint, Storage
from thalweg.storage.schema import INCIDENTAL, Head, digest

CUT_SHORT = (Status.TIME_SPENT, Status.STOPPED, Status.INTERRUPTED)
STATES = {state.value: state for state in TrialState}
# The first in the queue may have been suspended or killed. It is waited for so many seconds, and
# so many times as long as its last proposal took.
TURN_SECONDS, TURN_MARGIN = 1.0, 3


def saved_settings(database: Database) -> dict[str, Any]:
    database.path.stat()  # for the usual error where there is no such file
    with database.reading() as file:
        _head(database, file)
        return dict(file.fact("settings"))


def _head(database: Database, file: Connection) -> Head:
    with database.understanding():
        head = file.fact("head")
        if needs := head.get("needs"):
            raise database.error(f"uses {', '.join(needs)}, which needs a later release of thalweg")
        return Head(**head)


@dataclass(frozen=True)
class Wanted:
    """What a run asks of a study once, when it registers. `seeds` are for one with no proposals."""

    identity: str | None = None
    previously: Mapping[Any, Any] = field(default_factory=dict)
    seeds: list[int] | None = None


class SQLiteStorage(Storage):
    """`settings` describes the run. The file takes them at `register`, and at every `issue`."""

    def __init__(
        self, database: Database, space: Space, settings: dict[str, Any], wanted: Wanted
    ) -> None:
        if 8 * len(space.start) > MAX_BYTES:
            raise database.error(f"can hold at most {MAX_BYTES // 8:,} parameters")
        self.database, self.space, self._wanted = database, space, wanted
        self.settings, self.digest = settings, digest(settings)
        self.shared, self.uncommitted = True, False
        self.identity: str | None = None
        self.answer: dict[str, Any] | None = None
        self.late, self.columns = 0, Columns(space, layout_of(space), {})
        self._seen: Head | None = None  # as of the last `changes`, and our own writes since
        self._behind = self._search_spoilt = self._registered = False
        self._lease: int | None = None
        self._leased: dict[int, int] = {}  # others' pending trials, and their leases
        self._ticket: int | None = None
        self._turn_began, self._turn_seconds = time.monotonic(), 0.0
        self._open: tuple[ExitStack, Connection, Head] | None = None

    def __getstate__(self) -> dict[str, Any]:
        """A copy is one more reader and writer, without the lease."""
        self.commit()
        copied = {"_lease": None, "_ticket": None}
        return vars(self) | copied | ({} if self._lease is None else {"_seen": None})

    def create(self, seeds: list[int]) -> None:
        head = Head(self.settings["maximize"], seeds, self.digest)
        layout = layout_of(self.space)
        self.database.create({"head": vars(head), "layout": layout, "settings": self.settings})

    def register(self, release: str | None = None, broken: int = 0) -> None:
        """Give the file these settings. A `minimize` names its `release`, and gets a lease.

        Failures among the first `broken` trials are set aside, unless another `minimize` is on.
        """
        with self._writing() as (file, head):
            self._check_identity(head)
            columns = self._columns_for(file.fact("layout"))
            gains = columns.layout.get("gained") != columns.saved.get("gained")
            seeds = (not head.issued and self._wanted.seeds) or head.seeds
            if company := self._bury_dead(head):
                self._check_company(file, head, company[0], release, gains)
                seeds, broken = head.seeds, 0
            if gains or broken or seeds != head.seeds:
                head.seeds, head.set_aside = seeds, broken or head.set_aside
                head.epoch += 1
                file.execute("DELETE FROM facts WHERE name = 'search'")
            if gains and (answer := _answer(file)):
                file.set("answer", answer | {"settings": None})
            self._save_layout(file)
            self._save_settings(file, head)
            if self._wanted.identity is not None:
                self.identity = head.identity = self._wanted.identity
            if release is not None:
                head.leases += 1
                while not leases.acquire(self.database.path, head.leases):
                    head.leases += 1  # it belongs to an earlier study of the same name
                self._lease, head.release, head.status = head.leases, release, Status.RUNNING
                self._sign(head)
        self._wanted = Wanted()

    def _sign(self, head: Head) -> None:
        head.runs = head.runs | {
            str(self._lease): f"process {os.getpid()} on {socket.gethostname()}"
        }

    def leave(self) -> None:
        """Give up the lease. Its pending trials are then those of a dead run."""
        lease, self._lease = self._lease, None
        if lease is not None and leases.is_held_here(self.database.path, lease):  # not in a fork
            leases.release(self.database.path, lease)

    def _bury_dead(self, head: Head) -> list[str]:
        """Returns the other runs, which are alive."""
        living = self._living(head)
        for number in head.runs.keys() - living.keys() - {str(self._lease)}:
            leases.release(self.database.path, int(number))
        head.runs = {n: who for n, who in head.runs.items() if n in (*living, str(self._lease))}
        return list(living.values())

    def _living(self, head: Head) -> dict[str, str]:
        others = ((n, who) for n, who in head.runs.items() if int(n) != self._lease)
        return {n: who for n, who in others if leases.is_held(self.database.path, int(n))}

    def _check_identity(self, head: Head) -> None:
        saved, given = head.identity, self._wanted.identity
        if saved is not None and given not in (None, saved) and (head.trials or self._living(head)):
            error = IdentityError(
                f"{self.database.name!r} measured {saved!r}, not {given!r}. Use another study, or"
                " if they are the same, set Optimizer(study=...).identity"
            )
            error.saved, error.given = saved, str(given)
            raise error

    def _check_company(
        self, file: Connection, head: Head, who: str, release: str | None, gains: bool
    ) -> None:
        """Runs that share a study share one search, which has to mean the same to them all."""
        differing = ["parameters"] * gains
        if release is not None and not gains:
            saved, free = file.fact("settings"), (*INCIDENTAL, "budget")
            differing += [k for k, v in self.settings.items() if k not in free and v != saved[k]]
            differing += ["release of thalweg"] * (release != head.release)
        if differing:
            words = ", ".join(dict.fromkeys(KEYWORDS.get(name, name) for name in differing))
            raise self.database.error(
                f"is in use by a minimize ({who}) that differs in: {words}."
                " Give the same settings to join it, or wait for it to end"
            )

    def _columns_for(self, saved: dict[str, Any]) -> Columns:
        if difference := mismatch(saved, layout_of(self.space), self._wanted.previously):
            raise self.database.error(difference)
        return Columns(self.space, saved, self._wanted.previously)

    def _save_layout(self, file: Connection) -> None:
        if not self.columns.complete:
            file.set("layout", layout := self._columns_for(file.fact("layout")).layout)
            self.columns = Columns(self.space, layout, {})

    def _save_settings(self, file: Connection, head: Head) -> None:
        file.set("settings", self.settings)
        head.settings, self._registered = self.digest, True

    def changes(self, count: int, pending: Collection[int], kept: int) -> Changes | None:
        self.commit()
        self._turn_began = time.monotonic()
        with self.database.reading() as file:
            head, seen = _head(self.database, file), self._seen
            if head == seen and not (self._behind or self._search_spoilt):
                return None
            self._check_identity(head)
            columns = self._columns_for(file.fact("layout"))
            if head.maximize != self.settings["maximize"]:
                goal = "maximize" if head.maximize else "minimize"
                raise self.database.error(f"was made to {goal}; the opposite needs another study")
            afresh = seen is None or (head.epoch, head.seeds) != (seen.epoch, seen.seeds)
            resume = afresh or self._search_spoilt or head.issued != (seen or head).issued
            checkpoint, lost = _checkpoint(file) if resume else (None, None)
            start, some = 0 if afresh else count, set(pending)
            if checkpoint is not None:
                start, some = min(start, checkpoint.trials), some.union(checkpoint.pending)
            earlier = sorted(i for i in some if i < start)
            rows = records.rows(file, earlier, start, head.trials, kept)
            reports, answer = records.reports(file, earlier, start), _answer(file)
        self._seen, self.columns = None, columns
        with self.database.understanding():  # outside the transaction, so that writers do not wait
            started, finished, ignored = self._trials(rows, reports, head)
            if afresh and len(finished) != head.told:
                raise ValueError("results are missing")
        if answer is not None:
            answer["x"] = columns.read([np.array(answer["x"], "<f8").tobytes()])[0]
        self.identity, self.answer = head.identity, answer
        self._behind = self._search_spoilt = False
        self._see(head)
        company = bool(self._living(head))
        return Changes(
            *(afresh, started, finished, ignored, resume, checkpoint, lost),
            *(head.seeds, head.paired, head.keeps_model, company),
        )

    def _trials(
        self, rows: list[records.Row], reports: dict[int, list[Report]], head: Head
    ) -> tuple[list[Trial], list[Trial], set[int]]:
        points = self.columns.read([row.x for row in rows if row.x is not None])
        known = zip(points, np.isnan(points).any(1).tolist(), strict=True)
        started, finished, ignored, usual = [], {}, set(), self.space.present
        self._leased = {}
        for row in rows:
            records.verify(row)
            point, foreign = (None, False) if row.x is None else next(known)
            present: Callable[[Any], Any] = usual
            if foreign and row.x is not None:
                point, present = None, self.columns.as_saved(row.x)
            if foreign or (row.id < head.set_aside and row.stored.error is not None):
                ignored.add(row.id)
            so_far = Outcome(reports=tuple(reports[row.id])) if row.id in reports else NOTHING_YET
            trial = Trial(
                row.id, point, present, row.started, row.seed, row.source == "add",
                TrialState.PENDING, None, so_far,
            )  # fmt: skip
            started.append(trial)
            if row.told is not None and row.finished is not None:
                outcome = records.outcome_of(row.stored)
                finished[row.told] = trial.closed(STATES[row.state], row.finished, outcome)
            elif row.source == "minimize" and (row.lease or 0) != self._lease:
                self._leased[row.id] = row.lease or 0
        return started, [finished[told] for told in sorted(finished)], ignored

    def _see(self, head: Head) -> None:
        self._seen, self.late = head, head.late
        company = head.runs.keys() - {str(self._lease)}
        self.shared = bool(self._behind or company or head.queue or self._leased)

    def forget(self) -> None:
        self._seen, self.shared = None, True

    def recall(self, trial: int) -> Any:
        self.commit()
        with self.database.reading() as file:
            return self.columns.as_saved(records.point(file, trial))(None)

    @contextmanager
    def _writing(self) -> Iterator[tuple[Connection, Head]]:
        """The transaction that `issue` left open, or else a new one."""
        (stack, file, head), self._open = self._open or self._begin(), None
        self.uncommitted = False
        with stack:
            yield file, head
            if self.uncommitted:
                self._open = stack.pop_all(), file, head

    def _begin(self) -> tuple[ExitStack, Connection, Head]:
        stack = ExitStack()
        return stack, *stack.enter_context(self._transaction())

    @contextmanager
    def _transaction(self) -> Iterator[tuple[Connection, Head]]:
        seen = self._seen
        try:
            with self.database.writing() as file:
                head = _head(self.database, file)
                self._behind |= head != seen
                yield file, head
                head.revision += 1
                file.set("head", vars(head))
        except BaseException:
            self.forget()
            raise
        if self._seen is None or seen is None or head.epoch != seen.epoch:
            self.forget()
        else:  # of others' proposals, the run hears only through `changes`
            self._see(replace(head, issued=self._seen.issued, seeds=seen.seeds))

    def commit(self) -> None:
        if self._open is not None:
            with self._writing():
                pass

    def await_turn(self) -> bool:
        queue, since, first = self._seen.queue if self._seen else [], 0.0, None
        while queue and (ticket := queue[0])[0] != self._ticket:
            if ticket != first:
                first, since = ticket, time.monotonic()
            waited, (number, seconds) = time.monotonic() - since, ticket
            gone = waited > seconds or (
                number > 0 and not leases.is_held(self.database.path, number)
            )
            if gone or self._ticket not in dict(queue):
                with self._writing() as (_, head):
                    head.queue = [t for t in head.queue if not (gone and t == ticket)]
                    self._enqueue(head)
            else:
                time.sleep(min(0.002 + waited / 10, TURN_SECONDS / 10))
                with self.database.reading() as file:
                    head = _head(self.database, file)
            queue = head.queue
        return self._ticket is not None

    def _enqueue(self, head: Head) -> None:
        self._ticket = self._ticket or self._lease or -1 - secrets.randbits(50)
        seconds = TURN_SECONDS + TURN_MARGIN * self._turn_seconds
        head.queue = list(map(list, (dict(head.queue) | {self._ticket: seconds}).items()))

    def issue(
        self, trials: list[Trial], checkpoint: Callable[[], Checkpoint] | None, linger: bool
    ) -> bool:
        if not trials and self._ticket is None:
            return True
        state = checkpoint() if trials and checkpoint is not None else None
        saved = None if state is None else _fitting(state)
        self._turn_seconds = time.monotonic() - self._turn_began
        with self._writing() as (file, head):
            seen = self._seen
            if trials and (
                seen is None
                or (head.issued, head.epoch, head.trials) != (seen.issued, seen.epoch, trials[0].id)
                or (head.queue and head.queue[0][0] != self._ticket)
            ):
                self._enqueue(head)
                self._search_spoilt, self._behind = state is not None, True
                return False
            head.queue, self._ticket = [t for t in head.queue if t[0] != self._ticket], None
            self._insert(file, head, trials)
            head.trials += len(trials)
            self._finish(file, head, [t for t in trials if t.finished is not None])
            if state is not None and saved is not None and seen is not None:
                file.put("search", *saved)
                head.paired, head.keeps_model = state.paired, state.keeps_model
                seen.issued = head.issued = head.issued + 1
                if head.settings != self.digest or not self._registered:
                    self._save_settings(file, head)
            self.uncommitted = linger and not (self.shared or self._behind)
        return True

    def _insert(self, file: Connection, head: Head, trials: list[Trial]) -> None:
        self._save_layout(file)
        for trial in trials:
            lease = None if trial.added else self._lease
            records.insert(file, trial, self.columns.write(trial.row), lease)
        if self._lease is None and head.status and not self._bury_dead(head):
            head.status = None  # the study goes on by ask and tell

    def report(self, trial: Trial, report: Report) -> None:
        with self._writing() as (file, _):
            if not records.is_pending(file, trial):
                raise ValueError(f"trial {trial.id} has been told")
            records.add_report(file, trial.id, report)

    def finish(self, trials: list[Trial]) -> list[Trial]:
        if self._lease is None and (running := self.leased().get(trials[0].id)):
            raise ValueError(f"trial {trials[0].id} is being evaluated by a minimize ({running})")
        try:
            with self._writing() as (file, head):
                counted = self._finish(file, head, trials)
        except StudyError as error:  # the result goes into the error, to be told later
            for trial in trials:
                result = trial.error or Measurement(trial.value, trial.err, trial.constraints)
                error.add_note(f"Not saved: trial {trial.id} gave {result}")
            raise
        for trial in counted:
            self._leased.pop(trial.id, None)
        self._turn_began = time.monotonic()
        return counted

    def _finish(self, file: Connection, head: Head, trials: list[Trial]) -> list[Trial]:
        counted = []
        for trial in trials:
            if trial.error is None:
                count, expected = len(trial.constraints), head.constraints
                if expected not in (None, count):
                    raise ObjectiveError(f"got {count} constraints, but other runs have {expected}")
                head.constraints = count
            if records.finish(file, trial, head.told):
                counted.append(trial)
                head.told += 1
            elif self._lease is None:
                raise ValueError(f"trial {trial.id} has been told")
            else:
                records.keep_late(file, trial, self.columns.write(trial.row))
                head.late += 1
        if len(counted) < len(trials) and self._lease is not None:  # the lease was lost
            leases.release(self.database.path, self._lease)
            leases.acquire(self.database.path, self._lease)
            self._sign(head)
        return counted

    def leased(self) -> dict[int, str | None]:
        path, runs = self.database.path, self._seen.runs if self._seen else {}
        holders = {
            n: f"{runs.get(str(n), 'a process')}, by the lock on {leases.lease_path(path, n).name}"
            for n in set(self._leased.values())
            if leases.is_held(path, n)
        }
        # A minimize within another's objective would wait for ever for the outer one's trial.
        outer = {n for n in holders if self._lease is not None and leases.is_held_here(path, n)}
        return {trial: holders.get(n) for trial, n in self._leased.items() if n not in outer}

    def reissue(self, orphans: list[Trial], trials: list[Trial], stale: bool) -> bool:
        with self._writing() as (file, head):
            if not all(records.is_pending(file, orphan) for orphan in orphans):
                return False
            for orphan in orphans:
                records.delete(file, orphan)
                del self._leased[orphan.id]
            self._insert(file, head, trials)
            self._bury_dead(head)
            if stale:
                file.execute("DELETE FROM facts WHERE name = 'search'")
        return True

    def ending(self) -> Status | None:
        head = self._seen
        if head is None or self._lease is not None or self._living(head):
            return None
        if head.status == Status.RUNNING:
            return Status.INTERRUPTED
        return Status(head.status) if head.status in CUT_SHORT else None

    def identify(self, identity: str | None) -> None:
        with self._writing() as (_, head):
            self._check_identity(head)
            self.identity = head.identity = identity
        self._wanted = Wanted()

    def conclude(self, answer: Callable[[], dict[str, Any]], status: Status) -> None:
        """Every trial is safe already, so a failure here is not worth the result."""
        if not self._registered:
            return
        own = answer()
        with suppress(StudyError), self._writing() as (file, head):
            if own["told"] == head.told:
                self._save_layout(file)
                point = np.frombuffer(self.columns.write(own["x"]), "<f8")
                file.set("answer", own | {"x": point.tolist()})
                self.answer = own
            if self._lease is not None and not self._bury_dead(head):
                head.status = None if status is Status.RUNNING else status
            head.runs.pop(str(self._lease), None)


# The keyword that an entry of the settings comes from.
KEYWORDS = {
    **dict.fromkeys(
        ("count", "names", "options", "step", "log", "periodic", "whole"), "parameters"
    ),
    **dict.fromkeys(("low", "high"), "bounds"),
    **dict.fromkeys(("linear", "nonlinear"), "constraints"),
    **dict.fromkeys(("start", "tensor"), "x0"),
    "method_settings": "method",
}


def _fitting(checkpoint: Checkpoint) -> tuple[str, bytes]:
    text, data = serialised(vars(checkpoint))
    if len(text) + len(data) > MAX_BYTES:
        return serialised({"lost": f"it was over {MAX_BYTES // 10**6} MB"})
    return text, data


def _checkpoint(file: Connection) -> tuple[Checkpoint | None, str | None]:
    """Or why it is lost. The trials can stand in for it."""
    try:
        fact = file.fact("search")
        if fact is None or "lost" in fact:
            return None, fact and fact["lost"]
        return Checkpoint(**fact), None
    except (ValueError, TypeError):
        return None, "it is damaged"


def _answer(file: Connection) -> dict[str, Any] | None:
    with suppress(ValueError):  # the trials can stand in for a damaged one
        return file.fact("answer")
    return None
