"""One connection to an SQLite file, and the named facts that a study keeps in it."""

import io
import json
import os
import sqlite3
import time
from contextlib import suppress
from functools import lru_cache
from pathlib import PurePath
from typing import Any
from urllib.parse import quote
from zlib import crc32

import numpy as np

PATIENCE_SECONDS = 3600  # for others' transactions: giving up would cost a result
MAX_BYTES = 900_000_000  # in one value: SQLite stops at 10⁹
ARRAY = "$array"


def uri(path: PurePath) -> str:
    """SQLite refuses an authority, so a Windows share's host goes into the path."""
    text = path.as_posix()
    return "file://" + quote(os.fsencode(text if text.startswith("/") else f"/{text}"), safe="/:")


def connect(path: PurePath, mode: str, timeout: float) -> "Connection":
    return sqlite3.connect(
        f"{uri(path)}?mode={mode}",
        timeout=timeout,
        isolation_level=None,
        check_same_thread=False,
        factory=Connection,
        uri=True,
    )


def error_code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT)


def is_busy(error: sqlite3.Error) -> bool:
    return error_code(error) & 0xFF == sqlite3.SQLITE_BUSY


class Connection(sqlite3.Connection):
    def patiently(self, statement: str) -> sqlite3.Cursor:
        """Waits for a lock in short spells, between which Ctrl-C gets through."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                return self.execute(statement)
            except sqlite3.OperationalError as error:
                if not is_busy(error) or time.monotonic() > deadline:
                    raise

    def for_reading(self) -> "Connection":
        """Itself, holding the read lock."""
        self.execute("BEGIN")
        self.patiently("PRAGMA application_id").fetchone()
        return self

    def fact(self, name: str) -> Any:
        """None where there is none. Raises ValueError where it is not what was written."""
        query = "SELECT checksum, CAST(value AS BLOB), CAST(data AS BLOB) FROM facts WHERE name = ?"
        if (found := self.execute(query, (name,)).fetchone()) is None:
            return None
        checksum, text, data = found
        if None in (text, data) or checksum not in (None, crc32(data, crc32(text))):
            raise ValueError(f"its {name!r} entry fails its checksum")
        if not data:
            return json.loads(text)
        arrays, stream = [], io.BytesIO(data)
        while stream.tell() < len(data):
            arrays.append(np.lib.format.read_array(stream, allow_pickle=False))
        return json.loads(text, object_hook=lambda d: arrays[d[ARRAY]] if ARRAY in d else d)

    def spare_fact(self, name: str) -> Any:
        """One that the trials can stand in for, so None if it is damaged."""
        with suppress(ValueError):
            return self.fact(name)
        return None

    def drop(self, name: str) -> None:
        self.execute("DELETE FROM facts WHERE name = ?", (name,))

    def set(self, name: str, value: Any) -> None:
        self.put(name, *serialised(value))

    def put(self, name: str, text: str, data: bytes) -> None:
        self.execute(
            "INSERT INTO facts VALUES (?, ?, ?, ?) ON CONFLICT (name) DO UPDATE"
            " SET checksum = excluded.checksum, value = excluded.value, data = excluded.data",
            (name, crc32(data, crc32(text.encode())), text, data),
        )


def serialised(value: Any) -> tuple[str, bytes]:
    """JSON, and its arrays one after another in NumPy's format."""
    stream, count = io.BytesIO(), 0

    def reference(array: np.ndarray) -> dict[str, int]:
        nonlocal count
        by_columns = array.flags.fnc
        stream.write(_header(array.dtype, array.shape, by_columns))
        stream.write(array.tobytes("F" if by_columns else "C"))
        count += 1
        return {ARRAY: count - 1}

    return json.dumps(value, separators=(",", ":"), default=reference), stream.getvalue()


@lru_cache(256)
def _header(dtype: np.dtype, shape: tuple[int, ...], by_columns: bool) -> bytes:
    """Making one takes longer than writing a small array, and a state's shapes recur."""
    stream, descr = io.BytesIO(), np.lib.format.dtype_to_descr(dtype)
    about = {"descr": descr, "fortran_order": by_columns, "shape": shape}
    np.lib.format.write_array_header_1_0(stream, about)
    return stream.getvalue()
