"""`thalweg suggest`: reads the sheet, proposes a batch, and adds it to the sheet if asked to."""

from pathlib import Path
from typing import Any, NamedTuple

from thalweg.cli.config import Config
from thalweg.cli.sheets.append import SavedMeanwhile, append_rows, sole_appender
from thalweg.cli.sheets.model import Planner
from thalweg.cli.sheets.notes import notes_on
from thalweg.cli.sheets.reader import Sheet, read_sheet
from thalweg.cli.tables.delimited import csv_text
from thalweg.cli.terminal import echo, inform
from thalweg.cli.text import is_number, numbered

ATTEMPTS = 3  # a sheet that is saved during each of them is being worked on


class Batch(NamedTuple):
    """The suggestions for a sheet, as a table."""

    sheet: Sheet
    header: list[str]
    rows: list[list[Any]]
    notes: list[str]

    def show(self) -> None:
        echo(csv_text([self.header, *self.rows]), nl=False)
        inform(*self.notes)


def suggest_next(config: Config, path: Path | None, count: int) -> None:
    if path is not None and not path.exists():
        raise ValueError(f"there is no {path}. To begin it with a starting design, add --append")
    _next_batch(config, path, count).show()


def suggest_and_append(config: Config, path: Path, count: int) -> None:
    """The suggestions are printed whether or not the sheet can take them."""
    with sole_appender(path):
        for attempt in range(1, ATTEMPTS + 1):
            batch = _next_batch(config, path, count)
            try:
                added = append_rows(path, batch.sheet, config, batch.header, batch.rows)
                break
            except (ValueError, OSError) as error:
                if isinstance(error, SavedMeanwhile) and attempt < ATTEMPTS:
                    inform(f"{path} was saved meanwhile, so it is read again.")
                    continue
                batch.show()
                error.add_note(f"{path} is unchanged: paste the rows in from the output above.")
                raise
    batch.show()
    inform(
        f"Added {len(added)} rows to {path}" + f", as {numbered('row', added)}" * bool(added) + "."
    )


def _next_batch(config: Config, path: Path | None, count: int) -> Batch:
    sheet = read_sheet(path, config) if path is not None and path.exists() else Sheet()
    planner = Planner(config, sheet, count)
    points = planner.propose()
    read = config.columns
    columns: dict[str, list[Any]] = {name: [x.get(name) for x in points] for name in read}
    for name, formula in config.formulas.items():
        computed = map(formula, points)
        columns[name] = [float(f"{v:.6g}") if is_number(v) else None for v in computed]
    for name in config.results:
        heading = f"predicted_{name}" if len(config.goals) > 1 else "predicted"
        for own, values in zip(
            (heading, f"{heading}_std"), planner.predictions(points, name), strict=True
        ):
            columns[own + "_" * (own in columns)] = values
    header, rows = list(columns), list(map(list, zip(*columns.values(), strict=True)))
    notes = list(notes_on(sheet, config))
    if len(points) < count:
        notes.append(f"Only {len(points)} untried settings are left.")
    if repeats := [e.row for e in sheet.experiments if e.x in points]:
        notes.append(f"Repeats of {numbered('row', repeats)} are meant: they measure the noise.")
    return Batch(sheet, header, rows, notes)
