"""Writes a table of a result, over nothing but an earlier export that it extends."""

import json
from pathlib import Path
from typing import Any

from thalweg import Result
from thalweg.cli.files import holds_data, write_bytes
from thalweg.cli.json_data import as_data, trials_as_data
from thalweg.cli.results import Rows
from thalweg.cli.tables.delimited import csv_text
from thalweg.cli.tables.formats import candidate_tables, is_workbook, new_file
from thalweg.cli.terminal import echo

FORMATS = (".csv", ".tsv", ".xlsx", ".json")
Fields = dict[str, Any]  # of one trial
# These change when a pending trial ends, or is issued again.
PROGRESS = ("state", "started", "reports", "steps", "stopped")


def export_table(result: Result, name: str, rows: Rows, out: Path | None, force: bool) -> None:
    if out is None or out == Path("-"):
        return echo(csv_text(rows), nl=False)
    if (suffix := out.suffix.lower()) not in FORMATS:
        raise ValueError(f"{out} must end in one of {', '.join(FORMATS)}")
    if suffix != ".json":
        data = new_file(out, rows)
    elif name == "trials":
        data = json.dumps(trials_as_data(result)).encode()
    else:
        data = json.dumps(as_data([dict(zip(rows[0], r, strict=True)) for r in rows[1:]])).encode()
    if holds_data(out) and not force and not _is_earlier_export(out, data):
        raise ValueError(
            f"{out} exists, and holds what this export would not, as after an edit or from another"
            " study: --force replaces it"
        )
    write_bytes(out, data)


def _is_earlier_export(path: Path, fresh: bytes) -> bool:
    """Whether the `fresh` export has all that the file has."""
    try:
        old = path.read_bytes()
        before, now = (_trials_in(path, data) for data in (old, fresh))
        if is_workbook(path):
            from thalweg.cli.tables.workbook import has_only_cells

            if not has_only_cells(old, like=fresh):
                return False
    except ValueError:
        return False
    names, trials = before
    return (
        (set(names) <= set(now[0]) if "state" in names else names == now[0])
        and len(trials) <= len(now[1])
        and all(map(_is_same_trial, trials, now[1]))
    )


def _trials_in(path: Path, data: bytes) -> tuple[list[str], list[Fields]]:
    """The names of the fields, and the trials. Raises ValueError for what no export looks like."""
    if path.suffix.lower() == ".json":
        trials = json.loads(data)
        if not isinstance(trials, list) or not all(isinstance(t, dict) and t for t in trials):
            raise ValueError("it is no list of trials")
        return [], trials
    tables = candidate_tables(path, data)
    delimiter = "\t" if path.suffix.lower() == ".tsv" else ","
    (table,) = (table for table in tables if table.delimiter == delimiter)
    table.check()
    header, *rows = table.rows
    if table.formulas or any(len(row) > len(header) for row in rows):
        raise ValueError("it has other contents")
    return header, [dict(zip(header, row, strict=False)) for row in rows]


def _is_same_trial(before: Fields, now: Fields) -> bool:
    if before.get("state") == "pending":
        filled = {name: value for name, value in before.items() if value not in ("", None, [], {})}
        before = {name: value for name, value in filled.items() if name not in PROGRESS}
    return all(now.get(name, "") == value for name, value in before.items())
