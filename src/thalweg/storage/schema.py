"""The tables of a study, and the way from format 1 to 2. docs/study-format.md describes them."""

import hashlib
import json
from dataclasses import dataclass, field
from typing import Any

from thalweg.storage.connection import Connection
from thalweg.storage.plain import TYPE

APPLICATION_ID = 0x54484C57  # "THLW"
FORMAT = 2
FIRST_TABLES = {
    "facts": "name TEXT PRIMARY KEY, checksum INTEGER, value TEXT NOT NULL, data BLOB NOT NULL",
    "trials": "id INTEGER PRIMARY KEY, state TEXT NOT NULL, source TEXT NOT NULL,"
    " started REAL NOT NULL, seed INTEGER, told INTEGER, finished REAL, value REAL, err REAL,"
    " constraints TEXT, error TEXT, checksum INTEGER, x_checksum INTEGER, x BLOB NOT NULL",
}
NEW_COLUMNS = {
    "lease": "INTEGER",
    "cost": "REAL",
    "notes": "TEXT",
    "details": "TEXT",
    "outputs": "BLOB",
    "errors": "BLOB",
}
NEW_TABLES = {
    "reports": "(trial INTEGER, number INTEGER, step REAL NOT NULL, value REAL, checksum INTEGER,"
    " PRIMARY KEY (trial, number)) WITHOUT ROWID",
    "late_results": "(trial INTEGER, started REAL, finished REAL, value REAL, err REAL,"
    " constraints TEXT, error TEXT, cost REAL, notes TEXT, outputs BLOB, errors BLOB, x BLOB)",
}
# These leave a search as it is: it goes on with the batch size that it was planned for.
INCIDENTAL = ("batch_size", "target")


@dataclass
class Head:
    """The small fact that every write changes."""

    maximize: bool
    seeds: list[int]
    settings: str
    paired: bool = False
    keeps_model: bool = True
    status: str | None = None
    identity: str | None = None
    constraints: int | None = None
    trials: int = 0
    told: int = 0
    late: int = 0
    set_aside: int = 0
    epoch: int = 0
    issued: int = 0
    revision: int = 0
    leases: int = 0
    runs: dict[str, str] = field(default_factory=dict)
    release: str | None = None
    queue: list[list[Any]] = field(default_factory=list)
    needs: list[str] = field(default_factory=list)


def digest(settings: dict[str, Any], *without: str) -> str:
    essential = {k: v for k, v in settings.items() if k not in (*INCIDENTAL, *without)}
    return hashlib.sha256(json.dumps(essential, sort_keys=True).encode()).hexdigest()[:32]


def create(file: Connection, facts: dict[str, Any]) -> None:
    for name, columns in FIRST_TABLES.items():
        file.execute(f"CREATE TABLE {name} ({columns})")
    file.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    _add_tables(file)
    for name, value in facts.items():
        file.set(name, value)


def migrate(file: Connection) -> None:
    """Within the caller's transaction, so a kill undoes it all. No trial is rewritten."""
    _add_tables(file)
    _migrate_facts(file)


def view_as_migrated(file: Connection) -> None:
    """For reading only: tables in memory hide those of the file, which stays as it is."""
    file.execute("PRAGMA temp_store = MEMORY")
    file.execute(f"CREATE TEMP TABLE facts ({FIRST_TABLES['facts']})")
    file.execute("INSERT INTO temp.facts SELECT * FROM main.facts WHERE name != 'search'")
    blanks = ", ".join(f"NULL AS {name}" for name in NEW_COLUMNS)
    file.execute(f"CREATE TEMP VIEW trials AS SELECT *, {blanks} FROM main.trials")
    for name, definition in NEW_TABLES.items():
        file.execute(f"CREATE TEMP TABLE {name} {definition}")
    _migrate_facts(file)


def _add_tables(file: Connection) -> None:
    for name, kind in NEW_COLUMNS.items():
        file.execute(f"ALTER TABLE trials ADD COLUMN {name} {kind}")
    for name, definition in NEW_TABLES.items():
        file.execute(f"CREATE TABLE {name} {definition}")
    file.execute(f"PRAGMA user_version = {FORMAT}")


def _migrate_facts(file: Connection) -> None:
    file.drop("search")  # it was private to its release
    head, settings = file.fact("head"), file.fact("settings")
    before = digest(settings)
    if isinstance(settings["method_settings"], list):
        settings["method_settings"] = _method_settings(settings["method_settings"][0], [])
    file.set("settings", settings)
    file.set("head", head | {"settings": digest(settings), "runs": {"0": "thalweg 0.1.0"}})
    if (answer := file.spare_fact("answer")) and answer["settings"] == before:
        file.set("answer", answer | {"settings": digest(settings)})


def _method_settings(outline: Any, seen: list[Any]) -> Any:
    """Format 1 wrote [tag, *parts], and "same" for the nth value that it had finished."""
    match outline:
        case ["same", number]:
            return seen[number]
        case ["record", [_, name], values]:
            named = {key: _method_settings(value, seen) for key, value in values.items()}
            seen.append({TYPE: name.rpartition(".")[2], **named})
        case ["list" | "tuple", items]:
            seen.append([_method_settings(item, seen) for item in items])
        case list():
            seen.append({TYPE: outline[0]})  # of no class, so the settings have to be given again
        case _:
            return outline
    return seen[-1]
