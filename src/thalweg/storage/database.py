"""A study's file: its transactions, its creation, and what its errors mean to the user."""

import errno
import os
import shutil
import sqlite3
import struct
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from thalweg.base.errors import StudyError
from thalweg.storage import leases, schema
from thalweg.storage.connection import Connection, connect, error_code

SPELL_SECONDS = 0.5  # of waiting for a lock


class Database:
    """Outside `connected`, each transaction has its own connection: the file is not kept open."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        if not isinstance(path, str | os.PathLike) or not os.fspath(path):
            raise TypeError(f"study must be the path of a file, not {path!r}")
        self.name, self.path = os.fspath(path), Path(path).expanduser().resolve()
        self._spare: dict[tuple[int, int], Connection] | None = None  # by process and inode

    def __reduce__(self) -> tuple[Any, ...]:
        return Database, (self.path,), {"name": self.name}

    @contextmanager
    def connected(self) -> Iterator[None]:
        """For a writer: its transactions share a connection, which halves their CPU time."""
        outer = self._spare
        spare = self._spare = {} if outer is None else outer
        try:
            yield
        finally:
            self._spare = outer
            while spare:
                spare.popitem()[1].close()

    def _connection(self, mode: str, stack: ExitStack) -> Connection:
        if (spare := self._spare) is None or not os.path.exists(self.path):
            return stack.enter_context(closing(connect(self.path, mode, SPELL_SECONDS)))
        key = os.getpid(), os.stat(self.path).st_ino  # neither a fork's, nor a replaced file's
        file = spare.pop(key, None) or connect(self.path, "rw", SPELL_SECONDS)
        stack.callback(spare.__setitem__, key, file)
        stack.callback(file.rollback)
        return file

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Any format reads as the present one. What fails within it counts as damage."""
        with self._explaining(), self.understanding(), ExitStack() as stack:
            file = self._begin_reading(stack)
            if self._format(file) < schema.FORMAT:
                schema.view_as_migrated(file)
            yield file

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self._explaining(), ExitStack() as stack:
            (file := self._connection("rw", stack)).patiently("BEGIN IMMEDIATE")
            if self._format(file) < schema.FORMAT:
                if leases.is_held(self.path, 0):
                    raise self.error(
                        "is in use by a minimize of thalweg 0.1.0. Wait for it, or stop it;"
                        " thalweg.load can read the study meanwhile"
                    )
                with self.understanding():
                    schema.migrate(file)
            yield file
            file.patiently("COMMIT")

    def _begin_reading(self, stack: ExitStack) -> Connection:
        while True:
            try:
                return self._connection("ro", stack).for_reading()
            except sqlite3.Error as error:
                if error_code(error) != sqlite3.SQLITE_READONLY_ROLLBACK:
                    raise
            if (copy := self._recovered_copy(stack)) is not None:
                if self._format(copy) == schema.FORMAT:  # a file of format 1 is never touched
                    with suppress(sqlite3.Error), ExitStack() as recovery:
                        self._connection("rw", recovery).for_reading()
                return copy

    def _recovered_copy(self, stack: ExitStack) -> Connection | None:
        """A kill left a journal, which only a writer can roll back. None if one just has."""
        journal = Path(f"{self.path}-journal")
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        with suppress(FileNotFoundError):
            pages = journal.read_bytes()
            shutil.copyfile(self.path, folder / "study")
            if journal.read_bytes() == pages:
                (folder / "study-journal").write_bytes(pages)
                copy = connect(folder / "study", "rw", SPELL_SECONDS)
                return stack.enter_context(closing(copy)).for_reading()
        return None

    def _format(self, file: Connection) -> int:
        if file.execute("PRAGMA application_id").fetchone()[0] != schema.APPLICATION_ID:
            raise self.error("is not a thalweg study")
        (version,) = file.execute("PRAGMA user_version").fetchone()
        if version > schema.FORMAT:
            raise self.error(f"has format {version}, which needs a later release of thalweg")
        return version

    def head(self, file: Connection) -> schema.Head:
        with self.understanding():
            head = file.fact("head")
            if needs := head.get("needs"):
                raise self.error(f"uses {', '.join(needs)}, which needs a later release of thalweg")
            return schema.Head(**head)

    def settings(self) -> tuple[dict[str, Any], dict[str, Any] | None]:
        """With the goal, where that is more than one value's."""
        self.path.stat()  # for the usual error where there is no such file
        with self.reading() as file:
            self.head(file)
            return dict(file.fact("settings")), file.fact("goal")

    def create(self, facts: dict[str, Any]) -> None:
        """Make the study, unless there is one. It appears whole, so that a kill leaves no stub."""
        if not self.path.parent.is_dir():
            raise FileNotFoundError(errno.ENOENT, "there is no folder for the study", self.name)
        if not self.path.exists():
            draft = Path(f"{self.path}-{uuid.uuid4().hex[:8]}")
            try:
                self._fill(draft, facts)
                with suppress(OSError):  # another was quicker, or the file system has no links
                    os.link(draft, self.path)
            finally:
                with suppress(OSError):
                    draft.unlink()
        self._fill(self.path, facts)
        with self.reading() as file:
            (verdict,) = file.execute("PRAGMA main.quick_check(1)").fetchone()
            if verdict != "ok":
                raise ValueError(verdict.splitlines()[-1])

    def _fill(self, path: Path, facts: dict[str, Any]) -> None:
        with self._explaining(), closing(connect(path, "rwc", SPELL_SECONDS)) as file:
            file.patiently("BEGIN IMMEDIATE")
            if not path.stat().st_size:
                schema.create(file, facts)
                file.patiently("COMMIT")

    @contextmanager
    def understanding(self) -> Iterator[None]:
        """Around code that can only fail on what it reads if that is damaged."""
        try:
            yield
        except StudyError:
            raise
        except (ValueError, TypeError, LookupError, AttributeError, struct.error) as error:
            raise self._damaged(error) from error

    def error(self, what: str) -> StudyError:
        return StudyError(f"{self.name!r} {what}")

    def _damaged(self, error: Exception) -> StudyError:
        return self.error(f"is damaged ({error}); it is left as it is, so restore a copy of it")

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise self._explained(error) from error

    def _explained(self, error: sqlite3.Error) -> StudyError:
        code = error_code(error) & 0xFF
        if code == sqlite3.SQLITE_NOTADB or self.path.is_dir():
            return self.error("is not a thalweg study, or its header is damaged")
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CONSTRAINT):
            return self._damaged(error)
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            return self.error(
                f"cannot be written ({error}): is the disk or the quota full?"
                " What was saved before is safe, and the same call resumes from it"
            )
        if code == sqlite3.SQLITE_BUSY:
            return self.error("stays locked by another program")
        if not self.path.exists():
            return self.error(f"has gone, or cannot be made ({error})")
        return self.error(f"cannot be used: {error}")
