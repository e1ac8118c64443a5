"""Tells Optuna's studies from thalweg's own, whether or not Optuna is installed."""

import json
import os
import re
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import Literal

from thalweg.storage.connection import uri

URL, SQLITE, NO_APPLICATION = "sqlite:///", b"SQLite format 3\0", bytes(4)
TABLES = {"studies", "trials", "trial_params"}
HEAD = 4096  # bytes


def path_of(given: str | os.PathLike[str]) -> Path:
    """Optuna's users know a file by its URL."""
    return Path(os.fspath(given).removeprefix(URL)).expanduser()


def optuna_format(path: Path) -> Literal["sqlite", "journal"] | None:
    with suppress(OSError, sqlite3.Error), path.open("rb") as file:
        if not (head := file.read(HEAD)).startswith(SQLITE):
            text = head.decode(json.detect_encoding(head), "replace")
            return "journal" if re.match(r'\s*\{[^\n]*"op_code"', text) else None
        if head[68:72] == NO_APPLICATION:
            with closing(sqlite3.connect(f"{uri(path.resolve())}?immutable=1", uri=True)) as tables:
                names = {name for (name,) in tables.execute("SELECT name FROM sqlite_master")}
            return "sqlite" if names >= TABLES else None
    return None
