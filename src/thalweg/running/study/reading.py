"""Turns the rows of a file into the trials of a ledger."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from thalweg.base.outcome import Outcome
from thalweg.base.trial import Trial, TrialState
from thalweg.running.ledger import Ledger
from thalweg.running.study.columns import Columns
from thalweg.running.study.store import Row, Store, verify

STATES = {state.value: state for state in TrialState}


def enter_rows(ledger: Ledger, columns: Columns, rows: list[Row], set_aside: int) -> list[Trial]:
    """Enter every row as pending, and return the finished ones in the order they were told.

    Failures among the first `set_aside` trials are ignored, like points that today's space lacks.
    """
    verify(rows)
    points = columns.read([row.x for row in rows if row.x is not None])
    known = zip(points, np.isnan(points).any(1).tolist(), strict=True)
    finished = []
    for row in rows:
        point, foreign = (None, False) if row.x is None else next(known)
        present: Callable[[Any], Any] = ledger.present
        if foreign and row.x is not None:
            point, present = None, columns.as_saved(row.x)
        if foreign or (row.id < set_aside and row.error is not None):
            ledger.ignored.add(row.id)
        ledger.enter(
            trial := Trial(row.id, point, present, row.started, row.seed, row.source == "add")
        )
        if row.told is not None and row.finished is not None:
            outcome = Outcome(
                values=() if row.value is None else (row.value,),
                errors=() if row.err is None else (row.err,),
                constraints=tuple(json.loads(row.constraints)) if row.constraints else (),
                error=row.error,
            )
            finished.append((row.told, trial.closed(STATES[row.state], row.finished, outcome)))
    finished.sort(key=lambda entry: entry[0])
    return [trial for _, trial in finished]


def recaller(store: Store, columns: Columns, trial: int) -> Callable[[Any], Any]:
    """What presents a point that is too large to keep in memory."""
    return partial(_recall, store, columns, trial)


def _recall(store: Store, columns: Columns, trial: int, row: None) -> Any:
    with store.reading() as file, store.understanding():
        point = file.point(trial)
    own = columns.read([point])[0]
    return columns.as_saved(point)(None) if np.isnan(own).any() else columns.space.present(own)
