"""Reads the experiments in a spreadsheet."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from thalweg import Measurement
from thalweg.base.censored import limit_in
from thalweg.cli.campaign import LISTED
from thalweg.cli.config import Config
from thalweg.cli.files import read_bytes
from thalweg.cli.sheets.cells import CellReader, Point
from thalweg.cli.sheets.listing import listed_records
from thalweg.cli.sheets.records import Record, TableLayout, find_records
from thalweg.cli.sheets.summaries import Summaries, by_label, find_summaries
from thalweg.cli.tables.numerals import Numerals, without_percent
from thalweg.cli.text import spelled

MOST_EXPERIMENTS = 100_000  # which take about 20 s, although the model keeps only some


class Experiment(NamedTuple):
    """`result` is None while it is pending, and has the value NaN if it failed.

    With goals, its value and its error are dicts, with None for what was not measured.
    `x` may hold an option that is no longer listed, and numbers outside the bounds.
    `others` are the cells of the columns that are not read, by their headings.
    """

    row: int
    x: Point
    result: Measurement | None
    plate: str | None
    reason: str | None
    others: dict[str, Any]

    @property
    def failed(self) -> bool:
        return self.result is not None and self.result.value != self.result.value

    @property
    def measured(self) -> bool:
        return self.result is not None and not self.failed

    def values(self, objective: str) -> dict[str, Any]:
        """Of one that was `measured`, by the name of the column."""
        value = self.result and self.result.value
        return value if isinstance(value, dict) else {objective: value}

    def lacks(self, goal: str) -> bool:
        """Whether it has results, but not this one."""
        values = self.result and self.result.value
        return isinstance(values, dict) and values[goal] is None


class Candidate(NamedTuple):
    record: Record
    x: Point


@dataclass
class Sheet:
    """`data` is the file as it was read. It and `layout` are None where there is no file."""

    data: bytes | None = None
    layout: TableLayout | None = None
    decimal: str = "."
    experiments: list[Experiment] = field(default_factory=list)
    summaries: Summaries = field(default_factory=lambda: Summaries({}, {}))
    candidates: list[Candidate] = field(default_factory=list)
    is_listing: bool = False  # whether its rows without a result are `candidates`


def read_sheet(path: Path, config: Config) -> Sheet:
    return parse_sheet(path, read_bytes(path), config)


def parse_sheet(path: Path, data: bytes, config: Config) -> Sheet:
    layout = find_records(path, data, config)
    table, numeric = layout.table, config.numeric_columns
    cells = {record.cells[name] for record in layout.records for name in numeric}
    numbers = (without_percent(limit[1] if (limit := limit_in(c)) else c) for c in cells)
    numerals = Numerals(numbers, config.decimal, table.points_usual)
    listed = {record.row: record for record in listed_records(layout, config)}
    records = [record for record in layout.records if record.row not in listed]
    if len(records) > MOST_EXPERIMENTS:
        raise ValueError(
            f"{table} has {len(records):,} experiments, and the limit is {MOST_EXPERIMENTS:,}"
        )
    summaries = find_summaries(records, table, config, numerals)
    for row, record in listed.items():
        if reason := by_label(record, config):
            summaries.skipped[row] = reason
    reader = CellReader(config, table, numerals)
    experiments = [_experiment(r, reader) for r in records if r.row not in summaries.skipped]
    reader.check_percentages()
    rows = [record for row, record in listed.items() if row not in summaries.skipped]
    # A covariate is not known until the day.
    later = [name for name in config.today.fixed if all(r.cells.get(name) == "" for r in rows)]
    candidates = [Candidate(record, reader.point(record, later)) for record in rows]
    is_listing = bool(candidates) or config.candidates == LISTED
    decimal = numerals.mark or ("," if table.delimiter == ";" else ".")
    return Sheet(data, layout, decimal, experiments, summaries, candidates, is_listing)


def _experiment(record: Record, reader: CellReader) -> Experiment:
    x, (found, errors), config = reader.point(record), reader.results(record), reader.config
    result: Measurement | None
    if all(value is None for value in found.values()):
        result = None
    elif not config.goals:
        result = Measurement(*found.values(), *errors.values())
    elif any(value != value for value in found.values()):
        result = Measurement(math.nan)
    else:
        result = Measurement(found, errors)
    plate = reader.plate(record, needed=result is not None)
    reason = spelled(record.at(record.header.why)) or None
    others = {
        name: reader.table.with_percent(record.row, record.header.others[name] + 1, cell)
        for name, cell in record.others().items()
        if cell != ""
    }
    return Experiment(record.row, x, result, plate, reason, others)
