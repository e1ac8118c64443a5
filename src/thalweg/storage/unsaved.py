"""Reports that wait for the next write, so that a fast step does not cost a commit."""

import time

from thalweg.base.outcome import Report
from thalweg.base.trial import Trial
from thalweg.storage import records
from thalweg.storage.connection import Connection

WAIT_SECONDS = 1.0  # of steps, which is all that a kill can lose


class UnsavedReports:
    def __init__(self) -> None:
        self._waiting: dict[Trial, list[Report]] = {}
        self._written = time.monotonic()

    def add(self, trial: Trial, report: Report) -> None:
        self._waiting.setdefault(trial, []).append(report)

    def due(self, at_once: bool) -> bool:
        return bool(self._waiting) and (at_once or time.monotonic() > self._written + WAIT_SECONDS)

    def write(self, file: Connection) -> None:
        """But for those of a trial that another run has taken over."""
        waiting, self._waiting, self._written = self._waiting, {}, time.monotonic()
        for trial, reports in waiting.items():
            for report in reports if records.is_pending(file, trial) else ():
                records.add_report(file, trial.id, report)

    def add_to(self, saved: dict[int, list[Report]], rows: list[records.Row]) -> None:
        """Complete what has been read from the file."""
        for trial, reports in self._waiting.items():
            if any((r.id, r.started, r.told) == (trial.id, trial.started, None) for r in rows):
                saved.setdefault(trial.id, []).extend(reports)
