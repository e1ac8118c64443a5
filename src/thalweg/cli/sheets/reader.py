"""Reads the experiments in a spreadsheet."""

import math
import re
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any, NamedTuple

from thalweg import Measurement
from thalweg.cli.conditions import is_active
from thalweg.cli.config import Config
from thalweg.cli.files import read_bytes
from thalweg.cli.sheets.records import (
    FAILED,
    PENDING,
    Record,
    TableLayout,
    derived_results,
    find_records,
)
from thalweg.cli.sheets.summaries import Summaries, find_summaries
from thalweg.cli.tables.numerals import Numerals, readings, without_percent
from thalweg.cli.tables.options import matching_options
from thalweg.cli.tables.table import UNCOMPUTED, Table
from thalweg.cli.text import is_missing, listed, plain, spelled

NO_OPTION = re.compile(r"#.*[!?]|#?n/a|[-–—?]+", re.IGNORECASE)  # such as #REF!
Point = dict[str, Any]


class Experiment(NamedTuple):
    """`result` is None while it is pending, and has the value NaN if it failed.

    With goals, its value and its error are dicts, with None for what was not measured.
    `x` may hold an option that is no longer listed, and numbers outside the bounds.
    """

    row: int
    x: Point
    result: Measurement | None

    @property
    def failed(self) -> bool:
        return self.result is not None and self.result.value != self.result.value

    def lacks(self, goal: str) -> bool:
        """Whether it has results, but not this one."""
        values = self.result and self.result.value
        return isinstance(values, dict) and values[goal] is None


@dataclass
class Sheet:
    """`data` is the file as it was read. It and `layout` are None where there is no file."""

    data: bytes | None = None
    layout: TableLayout | None = None
    decimal: str = "."
    experiments: list[Experiment] = field(default_factory=list)
    summaries: Summaries = field(default_factory=lambda: Summaries({}, {}))


def read_sheet(path: Path, config: Config) -> Sheet:
    return parse_sheet(path, read_bytes(path), config)


def parse_sheet(path: Path, data: bytes, config: Config) -> Sheet:
    layout = find_records(path, data, config)
    table, records, numeric = layout.table, layout.records, config.numeric_columns
    cells = (without_percent(record.cells[name]) for record in records for name in numeric)
    numerals = Numerals(cells, config.decimal, table.points_usual)
    summaries = find_summaries(records, table, config, numerals)
    reader = Reader(config, table, numerals)
    experiments = [reader.experiment(r) for r in records if r.row not in summaries.skipped]
    decimal = numerals.mark or ("," if table.delimiter == ";" else ".")
    return Sheet(data, layout, decimal, experiments, summaries)


class Reader:
    """Reads records, and names the row and the column of whatever it cannot read."""

    def __init__(self, config: Config, table: Table, numerals: Numerals) -> None:
        self.config, self.table, self.numerals = config, table, numerals
        self.parameters, self.results = config.parameters, config.results
        parents = {name: parameter.when for name, parameter in self.parameters.items()}
        self._parents_first = list(TopologicalSorter(parents).static_order())
        self._percent: dict[str, bool] = {}
        self._retired: dict[tuple[str, str], str] = {}  # the first spelling of each

    def experiment(self, record: Record) -> Experiment:
        config, x = self.config, self.point(record)
        cells = record.cells | self._unmeasured(record)
        values = {n: self._read(record, n, c) for n, c in cells.items() if n not in self.parameters}
        for name, value in values.items() if config.goals else ():  # a limit of 3 means 3%
            place = record.row, record.header.columns[name] + 1
            values[name] = value and self.table.as_shown(*place, value)
        found = {name: values[name] for name in self.results}
        errors = {name: error and values[error] for name, error in self.results.items()}
        if all(value is None for value in found.values()):
            return Experiment(record.row, x, None)
        if not config.goals:
            return Experiment(record.row, x, Measurement(*found.values(), *errors.values()))
        failed = any(value != value for value in found.values())
        result = Measurement(math.nan) if failed else Measurement(found, errors)
        return Experiment(record.row, x, result)

    def point(self, record: Record) -> Point:
        """The cell of an inactive parameter is not read: people leave anything there."""
        x: Point = {}
        for name in self._parents_first:
            if is_active(name, x, self.parameters):
                x[name] = self._read(record, name, record.cells[name])
        return {name: x[name] for name in self.parameters if name in x}

    def _read(self, record: Record, name: str, cell: Any) -> Any:
        try:
            return self._value(name, cell)
        except ValueError as error:
            reason = f"it has {UNCOMPUTED}" if cell is UNCOMPUTED else error
            raise ValueError(f"{self.table}, row {record.row}, column {name!r}: {reason}") from None

    def _unmeasured(self, record: Record) -> dict[str, str]:
        """Of several results, the cells to take as empty."""
        if len(self.results) < 2:
            return {}
        cells = {name: record.cells[name] for name in self.results}
        known = derived_results(record, self.table, self.config)
        measured = [cell for name, cell in cells.items() if name not in known]
        words = set(map(plain, measured))
        if words == {""} or words & set(PENDING[1:]):
            return dict.fromkeys(cells, "")
        if all(map(is_missing, measured)):  # the reader decides between a failure and an error
            return {}
        errors = filter(None, self.results.values())
        return {name: "" for name in (*cells, *errors) if is_missing(record.cells[name])}

    def _value(self, name: str, cell: Any) -> Any:
        if name in self.config.parameters:
            return self._setting(name, cell)
        if name in self.results:
            return self._result(name, cell)
        err = None if cell == "" else self.numerals.read(without_percent(cell))
        if err is not None and err < 0:
            raise ValueError(f"an error cannot be negative, but is {err:g}")
        return err

    def _setting(self, name: str, cell: Any) -> Any:
        parameter = self.config.parameters[name]
        if parameter.options and (matches := matching_options(cell, parameter.options)):
            if len(matches) > 1:
                raise ValueError(f"{cell!r} could be any of {listed(matches)}")
            return matches[0]
        if cell == "":
            raise ValueError("it is empty. To leave the row out, begin it with '# '")
        if parameter.options:
            if cell is UNCOMPUTED or NO_OPTION.fullmatch(text := spelled(cell)):
                raise ValueError(f"{cell!r} does not say which option was used")
            return self._retired.setdefault((name, plain(text)), text)
        value = self.numerals.read(cell)
        if getattr(parameter.kind, "log", False) and value <= 0:
            raise ValueError(f"{value:g} cannot lie on a log scale")
        return value

    def _result(self, name: str, cell: Any) -> float | None:
        if plain(cell) in PENDING:
            return None
        if plain(cell) in FAILED:
            return math.nan
        number = without_percent(cell)
        if not readings(number):
            raise ValueError(f"{cell!r} is not a number, 'failed', 'pending' or empty")
        if self._percent.setdefault(name, number != cell) != (number != cell):
            raise ValueError(f"{cell!r} is unlike the rows above: only some results have a % sign")
        return self.numerals.read(number)
