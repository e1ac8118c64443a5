"""Shows that a `minimize` is alive, for exactly as long as its process is.

A lease is SQLite's own lock on an empty file beside the study. So it works wherever the study does,
from other hosts too, and child processes do not inherit it. Unlike a heartbeat it needs no clock
or thread: it holds while its process is suspended or busy in C, and ends the moment that it dies.
"""

import os
import shutil
import socket
import sqlite3
import threading
from contextlib import closing, suppress
from pathlib import Path

from thalweg.storage.connection import connect, is_busy
from thalweg.storage.schema import Head

PROBE_SECONDS = 0.3  # `is_held` keeps the file for far less than this

_held: dict[Path, tuple[sqlite3.Connection, int, int]] = {}  # with the holder's process and thread


class Leases:
    """Those of a study, as one run sees them. They are taken within its transactions."""

    def __init__(self, study: Path) -> None:
        self.study = study
        self.own: int | None = None

    def take(self, head: Head) -> None:
        head.leases += 1
        while not self._acquire(head, head.leases):
            head.leases += 1  # that belongs to an earlier study of the same name

    def renew(self, head: Head) -> None:
        """After the lock was lost, as when its file was deleted."""
        if self.own is not None:
            _release(self.study, self.own)
            self._acquire(head, self.own)

    def give_up(self) -> None:
        own, self.own = self.own, None
        if own is not None and self._is_held_here(own):  # a forked child gives up nothing
            _release(self.study, own)

    def _acquire(self, head: Head, number: int) -> bool:
        _drop_inherited()
        connection = connect(path := _path(self.study, number), "rwc", PROBE_SECONDS)
        try:
            connection.execute("PRAGMA journal_mode = OFF")
            connection.execute("BEGIN EXCLUSIVE")
        except sqlite3.Error as error:
            connection.close()
            if not is_busy(error):
                raise
            return False
        _held[path], self.own = (connection, os.getpid(), threading.get_ident()), number
        with suppress(OSError):  # whoever can read the study must be able to test the lease
            shutil.copymode(self.study, path)
        head.runs[str(number)] = f"process {os.getpid()} on {socket.gethostname()}"
        return True

    def others(self, head: Head) -> list[int]:
        return [number for number in map(int, head.runs) if number != self.own]

    def company(self, head: Head) -> list[str]:
        """The other runs that are alive."""
        return [head.runs[str(n)] for n in self.others(head) if is_held(self.study, n)]

    def bury_dead(self, head: Head) -> None:
        for number in self.others(head):
            if not is_held(self.study, number):
                _release(self.study, number)
                del head.runs[str(number)]

    def holders(self, trials: dict[int, int], runs: dict[str, str]) -> dict[int, str | None]:
        """For trials with their leases, who runs each; None if that is dead."""
        alive = {
            n: f"{runs.get(str(n), 'a process')}, which holds {_path(self.study, n).name}"
            for n in set(trials.values())
            if is_held(self.study, n)
        }
        # A minimize within another's objective would wait for ever for the outer one's trial.
        outer = {n for n in alive if self.own is not None and self._is_held_here(n)}
        return {trial: alive.get(n) for trial, n in trials.items() if n not in outer}

    def _is_held_here(self, number: int) -> bool:
        held = _held.get(_path(self.study, number))
        return held is not None and held[1:] == (os.getpid(), threading.get_ident())


def is_held(study: Path, number: int) -> bool:
    _drop_inherited()
    try:
        with closing(connect(_path(study, number), "ro", 0)) as probe:
            probe.execute("PRAGMA schema_version")
    except sqlite3.Error as error:
        return is_busy(error)
    return False


def _path(study: Path, number: int) -> Path:
    """Number 0 is the lock of format 1, which allowed one `minimize`."""
    return study.with_name(f"{study.name}-lock" + (f"-{number}" if number else ""))


def _release(study: Path, number: int) -> None:
    """A file that stays behind is harmless: only the lock on it counts."""
    if held := _held.pop(path := _path(study, number), None):
        held[0].close()
    with suppress(OSError):
        path.unlink()


def _drop_inherited() -> None:
    """A forked child has no lock, but its copy of SQLite's records would say so for ever."""
    for path, (connection, process, _) in list(_held.items()):
        if process != os.getpid():
            _held.pop(path, None)
            connection.close()
