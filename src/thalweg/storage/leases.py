"""Shows that a `minimize` is alive, for exactly as long as its process is.

A lease is SQLite's own lock on an empty file beside the study. So it works wherever the study does,
from other hosts too, and child processes do not inherit it. Unlike a heartbeat it needs no clock
or thread: it holds while its process is suspended or busy in C, and ends the moment that it dies.
"""

import os
import shutil
import sqlite3
import threading
from contextlib import closing, suppress
from pathlib import Path

from thalweg.storage.connection import connect, is_busy

PROBE_SECONDS = 0.3  # `is_held` keeps the file for far less than this

_held: dict[Path, tuple[sqlite3.Connection, int, int]] = {}  # with the holder's process and thread


def lease_path(study: Path, number: int) -> Path:
    """Number 0 is the lock of format 1, which allowed one `minimize`."""
    return study.with_name(f"{study.name}-lock" + (f"-{number}" if number else ""))


def acquire(study: Path, number: int) -> bool:
    _drop_inherited()
    connection = connect(path := lease_path(study, number), "rwc", PROBE_SECONDS)
    try:
        connection.execute("PRAGMA journal_mode = OFF")
        connection.execute("BEGIN EXCLUSIVE")
    except sqlite3.Error as error:
        connection.close()
        if not is_busy(error):
            raise
        return False
    _held[path] = connection, os.getpid(), threading.get_ident()
    with suppress(OSError):
        shutil.copymode(study, path)  # whoever can read the study must be able to test the lease
    return True


def release(study: Path, number: int) -> None:
    """Also tidies up after a dead holder. A file that stays behind is harmless."""
    if held := _held.pop(path := lease_path(study, number), None):
        held[0].close()
    with suppress(OSError):
        path.unlink()


def is_held(study: Path, number: int) -> bool:
    _drop_inherited()
    try:
        with closing(connect(lease_path(study, number), "ro", 0)) as probe:
            probe.execute("PRAGMA schema_version")
    except sqlite3.Error as error:
        return is_busy(error)
    return False


def is_held_here(study: Path, number: int) -> bool:
    """Whether by this very thread."""
    held = _held.get(lease_path(study, number))
    return held is not None and held[1:] == (os.getpid(), threading.get_ident())


def _drop_inherited() -> None:
    """A forked child has no lock, but its copy of SQLite's records would say so for ever."""
    for path, (connection, process, _) in list(_held.items()):
        if process != os.getpid():
            del _held[path]
            connection.close()
