"""Trials as rows of a study's tables. Reading raises ValueError where a row is not as written."""

import json
import math
import struct
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

from thalweg.base.outcome import NO_DETAILS, NOTHING_YET, Details, Outcome, Report
from thalweg.base.trial import Trial, TrialState
from thalweg.storage.connection import Connection
from thalweg.storage.layout import Columns

STATES = {state.value: state for state in TrialState}


class Stored(NamedTuple):
    """An `Outcome` as columns."""

    value: float | None = None
    err: float | None = None
    constraints: str | None = None
    error: str | None = None
    cost: float | None = None
    notes: str | None = None
    outputs: bytes | None = None
    errors: bytes | None = None
    details: str | None = None


class Row(NamedTuple):
    id: int
    state: str
    source: str
    started: float
    seed: int | None
    lease: int | None
    told: int | None
    finished: float | None
    checksum: int | None
    x_checksum: int | None
    x: bytes | None
    stored: Stored


OUTCOME = ", ".join(Stored._fields)
SELECT = (
    f"SELECT {', '.join(Row._fields[:-2])}, CASE WHEN id < ? OR told IS NULL THEN x END, {OUTCOME}"
    " FROM trials"
)
# A trial that is issued again has a new start, so this finds one attempt at it and no other.
ATTEMPT = "id = ? AND started = ? AND told IS NULL"
MERGED_DETAILS = "coalesce(json_patch(details, ?), ?, details)"  # which keeps a later release's


def _stored(outcome: Outcome) -> Stored:
    many, value = outcome.many, outcome.value
    constraints = json.dumps(outcome.constraints).replace("Infinity", "1e999")  # JSON has none
    return Stored(
        None if math.isnan(value) else float(value),
        None if outcome.err is None else float(outcome.err),
        constraints if outcome.constraints else None,
        outcome.error and outcome.error.encode(errors="backslashreplace").decode(),
        outcome.cost,
        json.dumps(outcome.notes) if outcome.notes else None,
        _doubles(outcome.values) if many else None,
        _doubles(outcome.errors) if many and len(outcome.errors) else None,
        None if outcome.details == NO_DETAILS else json.dumps(outcome.details.given()),
    )


def _outcome(stored: Stored) -> Outcome:
    value, err, constraints, error, cost, notes, outputs, errors, _ = stored
    return Outcome(
        _numbers(value, outputs),
        _numbers(None if outputs else err, errors),  # of several, `err` may be their summary's
        tuple(json.loads(constraints)) if constraints else (),
        (),
        cost,
        json.loads(notes) if notes else None,
        error,
        details=_details(stored),
    )


def _details(stored: Stored) -> Details:
    """Those of a later release are left out."""
    if stored.details is None:
        return NO_DETAILS
    known = {k: v for k, v in json.loads(stored.details).items() if k in Details._fields}
    return Details(**known)._replace(censored=tuple(known.get("censored", ())))


def _doubles(numbers: Sequence[float]) -> bytes:
    return np.asarray(numbers, "<f8").tobytes()


def _numbers(first: float | None, packed: bytes | None) -> Any:
    if packed is not None:
        return np.frombuffer(packed, "<f8")
    return () if first is None else (first,)


def _checksum(id: int, state: str, stored: Stored) -> int:
    """SQLite notices damage to its own structure, but not to the numbers in it."""
    value, err, constraints, _, cost, notes, outputs, errors, _ = stored
    parts = (
        struct.pack("<qdd", id, value or 0, err or 0),
        (state + (constraints or "") + (notes or "")).encode(),
        b"" if cost is None else struct.pack("<d", cost or 0),
        outputs or b"",
        errors or b"",
    )
    return crc32(b"".join(parts))


def _report_checksum(trial: int, step: float, value: float | None) -> int:
    return crc32(struct.pack("<qdd", trial, step or 0, value or 0))


def insert(file: Connection, trial: Trial, x: bytes, lease: int | None) -> None:
    """Write a trial as pending."""
    source = "add" if trial.added else "ask" if lease is None else "minimize"
    details = None if trial.outcome is NOTHING_YET else _stored(trial.outcome).details
    checksum = _checksum(trial.id, "pending", Stored())
    file.execute(
        "INSERT INTO trials (id, state, source, started, seed, lease, checksum, x_checksum, x,"
        " details) VALUES (?, 'pending', ?, ?, ?, ?, ?, ?, ?, ?)",
        (trial.id, source, trial.started, trial.seed, lease, checksum, crc32(x), x, details),
    )


def is_pending(file: Connection, trial: Trial) -> bool:
    query = f"SELECT 1 FROM trials WHERE {ATTEMPT}"
    return file.execute(query, (trial.id, trial.started)).fetchone() is not None


def delete(file: Connection, trial: Trial) -> None:
    file.execute("DELETE FROM trials WHERE id = ?", (trial.id,))
    drop_reports(file, trial)


def drop_reports(file: Connection, trial: Trial) -> None:
    file.execute("DELETE FROM reports WHERE trial = ?", (trial.id,))


def finish(file: Connection, trial: Trial, told: int) -> bool:
    """Whether this attempt at the trial was still pending."""
    stored, state = _stored(trial.outcome), trial.state.value
    checksum = _checksum(trial.id, state, stored)
    cursor = file.execute(
        f"UPDATE trials SET (state, told, finished, checksum, {OUTCOME})"
        f" = (?, ?, ?, {'?, ' * len(stored)}{MERGED_DETAILS}) WHERE {ATTEMPT}",
        (state, told, trial.finished, checksum, *stored, stored.details, trial.id, trial.started),
    )
    return cursor.rowcount > 0


def keep_late(file: Connection, trial: Trial, x: bytes) -> None:
    row = (trial.id, trial.started, trial.finished, *_stored(trial.outcome)[:-1], x)
    file.execute(f"INSERT INTO late_results VALUES (?{', ?' * (len(row) - 1)})", row)


def add_report(file: Connection, trial: int, report: Report) -> None:
    step, value = report.step, None if math.isnan(report.value) else report.value
    file.execute(
        "INSERT INTO reports VALUES"
        " (?, (SELECT coalesce(max(number) + 1, 0) FROM reports WHERE trial = ?), ?, ?, ?)",
        (trial, trial, step, value, _report_checksum(trial, step, value)),
    )


def _selected(
    file: Connection, query: str, key: str, some: Collection[int], start: int, *first: Any
) -> list[Any]:
    """The rows whose `key` is one of `some`, or at least `start`."""
    old = (row for i in some for row in file.execute(f"{query} WHERE {key} = ?", (*first, i)))
    return [*old, *file.execute(f"{query} WHERE {key} >= ? ORDER BY {key}", (*first, start))]


def rows(file: Connection, some: list[int], start: int, stop: int, kept: int) -> list[Row]:
    """`some`, and all from `start` on. Finished ones from `kept` on lack their x."""
    found, split = _selected(file, SELECT, "id", some, start, kept), len(Row._fields) - 1
    if [row[0] for row in found] != [*some, *range(start, stop)]:
        raise ValueError("trials are missing")
    return [Row._make((*row[:split], Stored._make(row[split:]))) for row in found]


def trials(
    rows: list[Row], reports: dict[int, list[Report]], columns: Columns
) -> tuple[list[Trial], list[Trial]]:
    """Each as it was while pending; and those that have finished, in the order they were told.

    One whose point today's space cannot express has no row.
    """
    points = columns.read([row.x for row in rows if row.x is not None])
    known = zip(points, np.isnan(points).any(1).tolist(), strict=True)
    started, finished, usual = [], {}, columns.space.present
    for row in rows:
        _verify(row)
        point, foreign = (None, False) if row.x is None else next(known)
        present: Callable[[Any], Any] = usual
        if foreign and row.x is not None:
            point, present = None, columns.as_saved(row.x)
        so_far = NOTHING_YET
        if row.id in reports or row.stored.details:
            so_far = Outcome(reports=tuple(reports.get(row.id, ())), details=_details(row.stored))
        added, state = row.source == "add", TrialState.PENDING
        started.append(
            trial := Trial(
                row.id, point, present, row.started, row.seed, added, state, None, so_far
            )
        )
        if row.told is not None and row.finished is not None:
            finished[row.told] = trial.closed(STATES[row.state], row.finished, _outcome(row.stored))
    return started, [finished[told] for told in sorted(finished)]


def _verify(row: Row) -> None:
    whole = row.checksum in (None, _checksum(row.id, row.state, row.stored))
    if not whole or (row.x is not None and row.x_checksum not in (None, crc32(row.x))):
        raise ValueError(f"trial {row.id} fails its checksum")


def reports(file: Connection, some: list[int], start: int) -> dict[int, list[Report]]:
    found = defaultdict(list)
    query = "SELECT trial, number, step, value, checksum FROM reports"
    for trial, _, step, value, checksum in sorted(_selected(file, query, "trial", some, start)):
        if checksum not in (None, _report_checksum(trial, step, value)):
            raise ValueError(f"a report of trial {trial} fails its checksum")
        found[trial].append(Report(step, math.nan if value is None else value))
    return found


def point(file: Connection, trial: int) -> bytes:
    x, checksum = file.execute("SELECT x, x_checksum FROM trials WHERE id = ?", (trial,)).fetchone()
    if checksum not in (None, crc32(x)):
        raise ValueError(f"trial {trial} fails its checksum")
    return x
