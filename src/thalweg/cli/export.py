"""Writes the trials of a study as a table."""

import json
from pathlib import Path
from typing import Any

import click

from thalweg import History
from thalweg.cli.output import as_data
from thalweg.cli.tables.files import candidate_tables, csv_text, replacing, write_table

FORMATS = (".csv", ".tsv", ".xlsx", ".json")


def export_trials(history: History, out: Path | None, force: bool) -> None:
    if out is None or out == Path("-"):
        return click.echo(csv_text(_rows(history)), nl=False)
    if (suffix := out.suffix.lower()) not in FORMATS:
        raise ValueError(f"{out} must end in one of {', '.join(FORMATS)}")
    rows = _rows(history)
    if out.exists() and out.stat().st_size and not force and not _is_export(out, rows[0]):
        raise ValueError(f"{out} exists, and is not an export of this study: --force replaces it")
    if suffix != ".json":
        return write_table(out, rows)
    with replacing(out) as draft:
        draft.write_text(json.dumps(as_data(history)))


def _rows(history: History) -> list[list[Any]]:
    frame = history.to_frame().reset_index(names="id" + "_" * _has_parameter_id(history))
    for name in ("started", "finished"):
        frame[name] = frame[name].dt.strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    cells = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    simple = (str, int, float, type(None))
    return [list(frame), *([c if isinstance(c, simple) else str(c) for c in row] for row in cells)]


def _has_parameter_id(history: History) -> bool:
    return any(isinstance(trial.x, dict) and "id" in trial.x for trial in history[:1])


def _is_export(path: Path, header: list[Any]) -> bool:
    if path.suffix.lower() == ".json":
        return path.read_bytes().startswith((b'[{"id": 0, "x": ', b"[]"))
    tables = candidate_tables(path)
    alone = len({table.worksheet for table in tables}) == 1
    return alone and any(table.rows[:1] == [header] for table in tables)
