"""The SQLite file. Its format is permanent, and docs/studies.md describes it."""

import errno
import json
import os
import sqlite3
import struct
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

from thalweg.base.errors import StudyError
from thalweg.base.trial import Trial

APPLICATION_ID = 0x54484C57  # "THLW"
FORMAT = 1
PATIENCE_SECONDS = 3600  # for others' transactions: giving up would cost a result
MAX_BYTES = 900_000_000  # in one value: SQLite stops at 10⁹
SCHEMA = (
    """CREATE TABLE facts (
    name TEXT PRIMARY KEY,
    checksum INTEGER,
    value TEXT NOT NULL,
    data BLOB NOT NULL
)""",
    """CREATE TABLE trials (
    id INTEGER PRIMARY KEY,
    state TEXT NOT NULL,
    source TEXT NOT NULL,
    started REAL NOT NULL,
    seed INTEGER,
    told INTEGER,
    finished REAL,
    value REAL,
    err REAL,
    constraints TEXT,
    error TEXT,
    checksum INTEGER,
    x_checksum INTEGER,
    x BLOB NOT NULL
)""",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT}",
)
DISPENSABLE = ("search", "answer")  # facts that the trials can stand in for


class Row(NamedTuple):
    id: int
    state: str
    source: str
    started: float
    seed: int | None
    told: int | None
    finished: float | None
    value: float | None
    err: float | None
    constraints: str | None
    error: str | None
    checksum: int | None
    x_checksum: int | None
    x: bytes | None


def _checksum(id: int, state: str, value: Any, err: Any, constraints: str | None) -> int:
    """SQLite notices damage to its own structure, but not to the numbers in it."""
    return crc32(
        struct.pack("<qdd", id, value or 0, err or 0) + (state + (constraints or "")).encode()
    )


def is_busy(error: sqlite3.Error) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY


class Transaction:
    """Raises ValueError where what it reads is not what was written."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection

    def patiently(self, statement: str) -> sqlite3.Cursor:
        """Waits in short spells, between which Ctrl-C gets through."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                return self.connection.execute(statement)
            except sqlite3.OperationalError as error:
                if not is_busy(error) or time.monotonic() > deadline:
                    raise

    def fact(self, name: str) -> Any:
        return self.fact_and_data(name)[0]

    def fact_and_data(self, name: str) -> tuple[Any, bytes]:
        query = "SELECT checksum, CAST(value AS BLOB), CAST(data AS BLOB) FROM facts WHERE name = ?"
        found = self.connection.execute(query, (name,)).fetchone()
        with suppress(ValueError, TypeError):
            checksum, text, data = found
            if checksum in (None, crc32(data, crc32(text))):
                return json.loads(text), data
        if name not in DISPENSABLE:
            raise ValueError(f"its {name!r} entry cannot be read")
        return None, b""

    def set(self, name: str, value: Any, data: bytes = b"") -> None:
        text = json.dumps(value, separators=(",", ":"))
        if name in DISPENSABLE and len(text) + len(data) > MAX_BYTES:
            text, data = "null", b""
        self.connection.execute(
            "INSERT INTO facts VALUES (:name, :checksum, :text, :data)"
            " ON CONFLICT (name) DO UPDATE SET checksum = :checksum, value = :text, data = :data",
            {
                "name": name,
                "checksum": crc32(data, crc32(text.encode())),
                "text": text,
                "data": data,
            },
        )

    def rows(self, start: int, pending: Iterable[int], kept: int) -> list[Row]:
        """Those `pending`, and all from `start` on. Finished ones from `kept` on lack their x."""
        columns = ", ".join(Row._fields[:-1])
        select = f"SELECT {columns}, CASE WHEN id < ? OR told IS NULL THEN x END FROM trials"
        execute = self.connection.execute
        old = [execute(f"{select} WHERE id = ?", (kept, i)).fetchone() for i in pending]
        new = execute(f"{select} WHERE id >= ? ORDER BY id", (kept, start)).fetchall()
        if None in old or any(row[0] != i for i, row in enumerate(new, start)):
            raise ValueError("trials are missing")
        return list(map(Row._make, old + new))

    def point(self, trial: int) -> bytes:
        query = "SELECT x, x_checksum FROM trials WHERE id = ?"
        x, checksum = self.connection.execute(query, (trial,)).fetchone()
        if checksum not in (None, crc32(x)):
            raise ValueError(f"trial {trial} fails its checksum")
        return x

    def put(self, trial: Trial, source: str, x: bytes) -> None:
        """Write a trial as pending."""
        checksum = _checksum(trial.id, "pending", None, None, None)
        self.connection.execute(
            "INSERT OR REPLACE INTO trials"
            " (id, state, source, started, seed, checksum, x_checksum, x)"
            " VALUES (?, 'pending', ?, ?, ?, ?, ?, ?)",
            (trial.id, source, trial.started, trial.seed, checksum, crc32(x), x),
        )

    def finish(self, trial: Trial, told: int) -> None:
        value, state = trial.value if trial.error is None else None, trial.state.value
        constraints = json.dumps(trial.constraints) if trial.constraints else None
        error = trial.error and trial.error.encode(errors="backslashreplace").decode()
        checksum = _checksum(trial.id, state, value, trial.err, constraints)
        self.connection.execute(
            "UPDATE trials SET state = ?, told = ?, finished = ?, value = ?, err = ?,"
            " constraints = ?, error = ?, checksum = ? WHERE id = ?",
            (state, told, trial.finished, value, trial.err, constraints, error, checksum, trial.id),
        )

    def check(self) -> None:
        (verdict,) = self.connection.execute("PRAGMA quick_check(1)").fetchone()
        if verdict != "ok":
            raise ValueError(verdict.splitlines()[-1])


def verify(rows: list[Row]) -> None:
    for row in rows:
        whole = row.checksum in (None, _checksum(row.id, row.state, *row[7:10]))
        if not whole or (row.x is not None and row.x_checksum not in (None, crc32(row.x))):
            raise ValueError(f"trial {row.id} fails its checksum")


class Store:
    """Each transaction has its own connection: nothing is held, or cached by NFS, in between."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        if not isinstance(path, str | os.PathLike) or not os.fspath(path):
            raise TypeError(f"study must be the path of a file, not {path!r}")
        self.name, self.path = os.fspath(path), Path(path).expanduser().resolve()
        self._uri = self.path.as_uri()

    def reading(self) -> AbstractContextManager[Transaction]:
        return self._transaction("BEGIN")

    def writing(self) -> AbstractContextManager[Transaction]:
        return self._transaction("BEGIN IMMEDIATE")

    @contextmanager
    def _transaction(
        self, begin: str, facts: dict[str, Any] | None = None
    ) -> Iterator[Transaction]:
        uri = f"{self._uri}?mode={'rw' if facts is None else 'rwc'}"
        try:
            with closing(
                sqlite3.connect(uri, timeout=0.5, isolation_level=None, uri=True)
            ) as connection:
                file = Transaction(connection)
                file.patiently(begin)
                self._recognise(file, facts)
                yield file
                file.patiently("COMMIT")
        except sqlite3.Error as error:
            raise self._explain(error) from error

    def _recognise(self, file: Transaction, facts: dict[str, Any] | None) -> None:
        (application,) = file.patiently("PRAGMA application_id").fetchone()
        if application == APPLICATION_ID:
            (version,) = file.connection.execute("PRAGMA user_version").fetchone()
            if version > FORMAT:
                raise self.error(f"has format {version}, which needs a later release of thalweg")
        elif facts is not None and not self.path.stat().st_size:
            for statement in SCHEMA:
                file.connection.execute(statement)
            for name, value in facts.items():
                file.set(name, value)
        else:
            raise self.error("is not a thalweg study")

    def create(self, facts: dict[str, Any]) -> None:
        """Make the study, unless there is one. It appears whole, so that a kill leaves no stub."""
        if not self.path.parent.is_dir():
            raise FileNotFoundError(errno.ENOENT, "there is no folder for the study", self.name)
        if not self.path.exists():
            draft = Store(f"{self.path}-{uuid.uuid4().hex[:8]}")
            draft.name = self.name
            try:
                with draft._transaction("BEGIN IMMEDIATE", facts):
                    pass
                with suppress(OSError):  # another was quicker, or the file system has no links
                    os.link(draft.path, self.path)
            finally:
                with suppress(OSError):
                    draft.path.unlink()
        with self._transaction("BEGIN IMMEDIATE", facts) as file, self.understanding():
            file.check()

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

    def _explain(self, error: sqlite3.Error) -> Exception:
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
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
