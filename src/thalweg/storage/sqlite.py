"""The storage of a study, which any number of processes may share.

The search is saved when trials are issued, and a result is saved alone. So a run is brought up to
date by taking the last checkpoint, and showing it the later results in their order.
"""

from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

import numpy as np

from thalweg.base.errors import ObjectiveError, StudyError
from thalweg.base.outcome import Report
from thalweg.base.result import Status
from thalweg.base.trial import Trial
from thalweg.space.space import Space
from thalweg.storage import named_values, records
from thalweg.storage.admission import Request
from thalweg.storage.connection import MAX_BYTES, Connection, serialised
from thalweg.storage.layout import Columns, layout_of
from thalweg.storage.protocol import Changes, Checkpoint, Storage
from thalweg.storage.schema import Head, digest
from thalweg.storage.transactions import Transactions

CUT_SHORT = (Status.TIME_SPENT, Status.STOPPED, Status.INTERRUPTED)


class SQLiteStorage(Transactions, Storage):
    """The file takes the run's settings at `register`, and whenever the run has trials issued."""

    def __init__(self, request: Request, space: Space) -> None:
        super().__init__(request.database)
        self.request, self.space = request, space
        if 8 * len(space.start) > MAX_BYTES:
            raise self.database.error(f"can hold at most {MAX_BYTES // 8:,} parameters")
        self.private = self._search_spoilt = self._registered = False
        self.identity: str | None = None
        self.answer: dict[str, Any] | None = None
        self.columns = Columns(space, layout_of(space), {})
        self._names = named_values.names_of(request.goal)
        self._digest = digest(request.settings)

    def create(self, seeds: list[int]) -> None:
        settings, layout = self.request.settings, self.columns.layout
        head = Head(settings["maximize"], seeds, self._digest)
        facts = {"head": vars(head), "layout": layout, "settings": settings}
        self.database.create(facts | ({"goal": goal} if (goal := self.request.goal) else {}))

    def register(self, release: str | None = None, broken: int = 0) -> None:
        """Give the file the request. A `minimize` names its `release`, and gets a lease.

        Failures among the first `broken` trials are set aside, unless another `minimize` is on.
        """
        with self._writing() as (file, head):
            self.leases.bury_dead(head)
            columns = self.request.columns(file, head, self.space)
            self.request.enter(file, head, columns, self.leases.company(head), release, broken)
            self._save_layout(file, columns)
            self._save_settings(file, head)
            self.identity = head.identity
            if release is not None:
                self.leases.take(head)
                head.release, head.status = release, Status.RUNNING
        self.request = self.request.granted()

    def _save_layout(self, file: Connection, columns: Columns) -> None:
        if not columns.complete:
            file.set("layout", columns.layout)
        self.columns = Columns(self.space, columns.layout, {})

    def _point(self, file: Connection, head: Head, row: Any) -> bytes:
        if not self.columns.complete:  # the space has gained an option
            self._save_layout(file, self.request.columns(file, head, self.space))
        return self.columns.write(row)

    def _save_settings(self, file: Connection, head: Head) -> None:
        file.set("settings", self.request.settings)
        if self.request.goal is not None:
            file.set("goal", self.request.goal)
        head.settings, self._registered = self._digest, True

    def changes(self, count: int, pending: Collection[int], kept: int) -> Changes | None:
        self.commit()
        self._turn.begin()
        with self.database.reading() as file:
            head, seen = self.database.head(file), self._seen
            if head == seen and not self._behind:
                return None
            columns = self.request.columns(file, head, self.space)
            afresh = seen is None or (head.epoch, head.seeds) != (seen.epoch, seen.seeds)
            afresh |= head.revision < (seen or head).revision  # an older copy has been put back
            resume = afresh or self._search_spoilt or head.issued != (seen or head).issued
            checkpoint, lost = _checkpoint(file) if resume else (None, None)
            start, some = 0 if afresh else count, set(pending)
            if checkpoint is not None:
                start, some = min(start, checkpoint.trials), some.union(checkpoint.pending)
            earlier = sorted(i for i in some if i < start)
            rows = records.rows(file, earlier, start, head.trials, kept)
            reports, answer = records.reports(file, earlier, start), file.spare_fact("answer")
            self._unsaved.add_to(reports, rows)
            names = named_values.saved_names(file) if self._names else []
        with self.database.understanding():  # outside the transaction, so that writers do not wait
            started, finished = records.trials(rows, reports, columns)
            finished = [named_values.rearranged(t, names, self._names) for t in finished]
            if afresh and len(finished) != head.told:
                raise ValueError("results are missing")
            if answer is not None:
                answer["x"] = columns.read([np.array(answer["x"], "<f8").tobytes()])[0]
        ignored = {t.id for t in finished if t.id < head.set_aside and t.error is not None}
        ignored |= {t.id for t, r in zip(started, rows, strict=True) if t.row is None and r.x}
        leased = {r.id: r.lease or 0 for r in rows if r.told is None and r.source == "minimize"}
        self._leased = {trial: n for trial, n in leased.items() if n != self.leases.own}
        self.columns, self.identity, self.answer = columns, head.identity, answer
        self._behind = self._search_spoilt = False
        self._see(head)
        company = resume and bool(self.leases.company(head))
        return Changes(
            *(afresh, started, finished, ignored, resume, checkpoint, lost),
            *(head.seeds, head.paired, head.keeps_model, company),
        )

    def recall(self, trial: int) -> Any:
        self.commit()
        with self.database.reading() as file:
            return self.columns.as_saved(records.point(file, trial))(None)

    def issue(
        self, trials: list[Trial], checkpoint: Callable[[], Checkpoint] | None, linger: bool
    ) -> bool:
        if not trials:
            if self._turn.ticket is not None:
                with self._writing() as (_, head):
                    self._turn.leave(head)
            return True
        state = checkpoint and checkpoint()
        saved = state and _fitting(state)
        self._turn.end()
        with self._writing() as (file, head):
            if (
                (seen := self._seen) is None
                or (head.issued, head.epoch, head.trials) != (seen.issued, seen.epoch, trials[0].id)
                or not self._turn.has_come(head)
            ):
                self._turn.join(head)
                self._search_spoilt, self._behind = state is not None, True
                return False
            self._turn.leave(head)
            self._insert(file, head, trials)
            head.trials += len(trials)
            self._finish(file, head, [trial for trial in trials if trial.finished is not None])
            if state and saved:
                file.put("search", *saved)
                head.paired, head.keeps_model = state.paired, state.keeps_model
                seen.issued = head.issued = head.issued + 1
                if head.settings != self._digest or not self._registered:
                    self._save_settings(file, head)
            self.uncommitted = linger and not (self.shared or self._behind)
        return True

    def _insert(self, file: Connection, head: Head, trials: list[Trial]) -> None:
        for trial in trials:
            lease = None if trial.added else self.leases.own
            records.insert(file, trial, self._point(file, head, trial.row), lease)
        self.leases.bury_dead(head)
        if not head.runs:
            head.status = None  # the study goes on by ask and tell

    def report(self, trial: Trial, report: Report) -> None:
        if self.leases.own is not None:
            self._unsaved.add(trial, report)
            return self.commit()
        with self._writing() as (file, _):
            if not records.is_pending(file, trial):
                raise ValueError(f"trial {trial.id} has been told")
            records.add_report(file, trial.id, report)

    def drop_reports(self, trial: Trial) -> None:
        with self._writing() as (file, _):
            if records.is_pending(file, trial):
                records.drop_reports(file, trial)

    def finish(self, trials: list[Trial]) -> list[Trial]:
        if self.leases.own is None and (holder := self.leased().get(trials[0].id)):
            raise ValueError(f"trial {trials[0].id} is being evaluated by {holder}")
        try:
            with self._writing() as (file, head):
                counted = self._finish(file, head, trials)
                if self._behind:
                    reports = records.reports(file, [trial.id for trial in trials], head.trials)
                    if any(len(reports[trial.id]) != len(trial.reports) for trial in trials):
                        self.forget()  # others have reported on them, unseen
        except StudyError as error:  # the result goes into the error, to be told later
            for t in trials:
                result = t.outcome.as_measurement()
                error.add_note(f"Not saved: trial {t.id} gave {t.error or result}")
            raise
        self._turn.begin()
        return counted

    def _finish(self, file: Connection, head: Head, trials: list[Trial]) -> list[Trial]:
        counted, names = [], named_values.saved_names(file, self._names) if self._names else []
        for trial in trials:
            saved = named_values.rearranged(trial, self._names, names)
            if trial.error is None:
                count, expected = len(trial.constraints), head.constraints
                if expected not in (None, count):
                    raise ObjectiveError(f"got {count} constraints, but other runs have {expected}")
                head.constraints = count
            if records.finish(file, saved, head.told):
                counted.append(trial)
                head.told += 1
                self._leased.pop(trial.id, None)
            elif self.leases.own is None:
                raise ValueError(f"trial {trial.id} has been told")
            else:
                records.keep_late(file, saved, self._point(file, head, trial.row))
                head.late += 1
        if len(counted) < len(trials):
            self.leases.renew(head)
        return counted

    def leased(self) -> dict[int, str | None]:
        return self.leases.holders(self._leased, self._seen.runs if self._seen else {})

    def reissue(self, orphans: list[Trial], trials: list[Trial], stale: bool) -> bool:
        with self._writing() as (file, head):
            if not all(records.is_pending(file, orphan) for orphan in orphans):
                self._behind = True
                return False
            for orphan in orphans:
                records.delete(file, orphan)
                del self._leased[orphan.id]
            self._insert(file, head, trials)
            if stale:
                file.drop("search")
        return True

    def ending(self) -> Status | None:
        head = self._seen
        if head is None or self.leases.own is not None or self.leases.company(head):
            return None
        if head.status == Status.RUNNING:
            return Status.INTERRUPTED
        return Status(head.status) if head.status in CUT_SHORT else None

    def identify(self, identity: str | None) -> None:
        with self._writing() as (_, head):
            self.request.check_identity(head)
            self.identity = head.identity = identity
        self.request = self.request.granted()

    def conclude(self, answer: Callable[[], dict[str, Any]], status: Status) -> None:
        """Every trial is safe already, so a failure here is not worth the result."""
        if not self._registered:
            return
        own = answer()
        with suppress(StudyError), self._writing() as (file, head):
            if own["told"] == head.told:
                point = np.frombuffer(self._point(file, head, own["x"]), "<f8")
                file.set("answer", own | {"x": point.tolist()})
                self.answer = own
            if self.leases.own is not None:
                self.leases.bury_dead(head)
                head.runs.pop(str(self.leases.own), None)
                if not head.runs:
                    head.status = None if status is Status.RUNNING else status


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
