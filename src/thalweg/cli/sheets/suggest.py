"""`thalweg suggest`: reads the sheet, proposes a batch, and adds it to the sheet if asked to."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

from thalweg.cli.config import Config
from thalweg.cli.meanings import RUNNING
from thalweg.cli.sheets.append import Additions, SavedMeanwhile, append_rows, sole_appender
from thalweg.cli.sheets.cells import Point
from thalweg.cli.sheets.model import Planner
from thalweg.cli.sheets.notes import notes_on
from thalweg.cli.sheets.others import Others, read_others
from thalweg.cli.sheets.reader import Sheet, read_sheet
from thalweg.cli.sheets.records import PREDICTED, WHY, Record
from thalweg.cli.tables.delimited import csv_text
from thalweg.cli.tables.headings import columns_in
from thalweg.cli.terminal import echo, inform
from thalweg.cli.text import is_number, numbered

ATTEMPTS = 3  # a sheet that is saved during each of them is being worked on


class Batch(NamedTuple):
    """The suggestions for a sheet, as a table."""

    sheet: Sheet
    new: Additions
    notes: list[str]

    def show(self) -> None:
        header, rows, places = self.new
        if self.sheet.is_listing:
            header = ["row" + "_" * ("row" in header), *header]
            rows = [[place, *row] for place, row in zip(places, rows, strict=True)]
        echo(csv_text([header, *rows]), nl=False)
        inform(*self.notes)


def suggest_next(config: Config, path: Path | None, count: int, plate: str | None = None) -> None:
    if path is not None and not path.exists():
        raise ValueError(f"there is no {path}. To begin it with a starting design, add --append")
    _next_batch(config, path, count, plate).show()


def suggest_and_append(config: Config, path: Path, count: int, plate: str | None = None) -> None:
    """The suggestions are printed whether or not the sheet can take them."""
    with sole_appender(path):
        for attempt in range(1, ATTEMPTS + 1):
            batch = _next_batch(config, path, count, plate)
            try:
                written = append_rows(path, batch.sheet, config, batch.new)
                break
            except (ValueError, OSError) as error:
                if isinstance(error, SavedMeanwhile) and attempt < ATTEMPTS:
                    inform(f"{path} was saved meanwhile, so it is read again.")
                    continue
                batch.show()
                advice = "paste the rows in from the output above"
                if batch.sheet.is_listing:
                    advice = f"write {RUNNING} as the result of the rows above"
                error.add_note(f"{path} is unchanged: {advice}.")
                raise
    batch.show()
    if marked := sorted(filter(None, batch.new.places)):
        inform(
            f"Marked {numbered('row', marked)} of {path} as {RUNNING}: type the results over that."
        )
    if (added := [experiment.row for experiment in written[len(marked) :]]) or not marked:
        rows = f", as {numbered('row', added)}" * bool(added)
        inform(f"Added {len(added)} rows to {path}{rows}.")
    if any(row[-1] for row in batch.new.rows) and not any(e.reason for e in written):
        inform(f"To keep the reasons in it from now on, give it a column headed {WHY!r}.")


def _next_batch(config: Config, path: Path | None, count: int, plate: str | None) -> Batch:
    for name, value in config.today.fixed.items():
        if value is None:
            raise ValueError(
                f"{name!r} is measured and not set: give today's, as --fixed '{name}=…'"
            )
    sheet = read_sheet(path, config) if path is not None and path.exists() else Sheet()
    others, plate = read_others(config, sheet), _next_plate(config, sheet, plate)
    planner = Planner(config, sheet, others, count, plate)
    suggestions = planner.propose()
    points = [own.x for own in suggestions]
    columns: dict[str, list[Any]] = {name: [x.get(name) for x in points] for name in config.columns}
    if config.plate is not None:
        columns[config.plate] = [
            int(plate) if plate and re.fullmatch(r"[1-9]\d*", plate) else plate
        ] * len(points)
    if sheet.is_listing:
        columns |= {name: [RUNNING] * len(points) for name in config.results}
    for name, formula in config.formulas.items():
        computed = map(formula, points)
        columns[name] = [float(f"{v:.6g}") if is_number(v) else None for v in computed]
    records = _listed(points, others)
    copied = [record.others() if record else {} for record in records]
    headings = list(dict.fromkeys(name for own in copied for name in own))
    taken = {i for places in columns_in(headings, list(columns)).values() for i in places}
    for name in (name for i, name in enumerate(headings) if i not in taken):
        columns[name] = [None if (cell := own.get(name)) == "" else cell for own in copied]
    for name in config.results:
        heading = f"{PREDICTED}_{name}" if len(config.goals) > 1 else PREDICTED
        for own, values in zip(
            (heading, f"{heading}_std"), planner.predictions(points, name), strict=True
        ):
            columns[own + "_" * (own in columns)] = values
    # Without commas, for scripts that split lines at them.
    reasons = [own.reason and own.reason.replace(", ", " ") for own in suggestions]
    columns[WHY + "_" * (WHY in columns)] = reasons
    header, rows = list(columns), list(map(list, zip(*columns.values(), strict=True)))
    notes = [*notes_on(sheet, config), *others.notes]
    if len(points) < count:
        notes.append(f"Only {len(points)} untried settings are left.")
    if repeats := [e.row for e in sheet.experiments if e.x in points]:
        notes.append(f"Repeats of {numbered('row', repeats)} are meant: they measure the noise.")
    places = [record.row if record and sheet.is_listing else None for record in records]
    return Batch(sheet, Additions(header, rows, places), notes)


def _listed(points: list[Point], others: Others) -> list[Record | None]:
    """The candidate's row for each, if there is one that has not been taken."""
    wanted, rows = [tuple(map(x.get, others.columns)) for x in points], defaultdict(list)
    keys = set(wanted)
    for candidate in others.candidates or ():
        if (key := tuple(map(candidate.x.get, others.columns))) in keys:
            rows[key].append(candidate.record)
    return [rows[key].pop(0) if rows[key] else None for key in wanted]


def _next_plate(config: Config, sheet: Sheet, given: str | None) -> str | None:
    """P08 follows P07. After a date or a word, it is left to the user."""
    if config.plate is None and given is not None:
        raise ValueError(
            '--plate needs the column of plates in the TOML file, as in plate = "plate"'
        )
    if config.plate is None or given is not None:
        return given
    if not (plates := [e.plate for e in sheet.experiments if e.plate is not None]):
        return "1"
    if not (last := re.fullmatch(r"(\D*)(\d{1,4})", plates[-1])):
        return None
    alike = (re.fullmatch(rf"{re.escape(last[1])}(\d+)", plate) for plate in plates)
    return f"{last[1]}{max(int(own[1]) for own in alike if own) + 1:0{len(last[2])}}"
