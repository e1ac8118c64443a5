"""Marks a study as having a live `minimize`, in a way that ends with its process.

The mark is SQLite's own lock on an empty file beside the study. So it works wherever the study
does, and the objective's child processes do not inherit it.
"""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from thalweg.base.errors import StudyError
from thalweg.running.study.store import Store, is_busy

PROBE_SECONDS = 0.3  # `is_claimed` holds the file for far less than this


def _path(store: Store) -> Path:
    return store.path.with_name(store.path.name + "-lock")


def is_claimed(store: Store) -> bool:
    try:
        uri = f"{_path(store).as_uri()}?mode=ro"
        with closing(sqlite3.connect(uri, timeout=0, uri=True)) as probe:
            probe.execute("PRAGMA schema_version")
    except sqlite3.Error as error:
        return is_busy(error)
    return False


class Lock:
    """Taken and removed within transactions on the study, so that the two cannot race."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._connection: sqlite3.Connection | None = None

    def acquire(self) -> None:
        with self._store.writing():
            connection = sqlite3.connect(
                _path(self._store), timeout=PROBE_SECONDS, isolation_level=None
            )
            try:
                connection.execute("PRAGMA journal_mode = OFF")
                connection.execute("BEGIN EXCLUSIVE")
            except sqlite3.Error as error:
                connection.close()
                if not is_busy(error):
                    raise
                raise self._store.error(
                    "is in use by another minimize. Wait for it, or choose another file;"
                    " thalweg.load can read it meanwhile"
                ) from None
            self._connection = connection

    def close(self) -> None:
        if self._connection is not None:
            # A file that stays behind is harmless: only the lock on it counts.
            with closing(self._connection), suppress(StudyError, OSError), self._store.writing():
                self._connection.close()
                _path(self._store).unlink()
