"""Reads the experiments in a spreadsheet."""

import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from thalweg import Measurement
from thalweg.cli.config import Config
from thalweg.cli.files import read_bytes
from thalweg.cli.sheets.records import (
    FAILED,
    PENDING,
    Record,
    TableLayout,
    find_records,
    matching_options,
)
from thalweg.cli.sheets.summaries import Summaries, find_summaries
from thalweg.cli.tables.numerals import Numerals, readings, without_percent
from thalweg.cli.tables.table import UNCOMPUTED, Table
from thalweg.cli.text import listed, plain, spelled

NO_OPTION = re.compile(r"#.*[!?]|#?n/a|[-–—?]+", re.IGNORECASE)  # such as #REF!
Point = dict[str, Any]


class Experiment(NamedTuple):
    """`result` is None while it is pending, and has the value NaN if it failed.

    `x` may hold an option that is no longer listed, and numbers outside the bounds.
    """

    row: int
    x: Point
    result: Measurement | None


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
        self._percent: bool | None = None
        self._retired: dict[tuple[str, str], str] = {}  # the first spelling of each

    def experiment(self, record: Record) -> Experiment:
        config, values = self.config, {}
        for name, cell in record.cells.items():
            try:
                values[name] = self._value(name, cell)
            except ValueError as error:
                reason = f"it has {UNCOMPUTED}" if cell is UNCOMPUTED else error
                where = f"{self.table}, row {record.row}, column {name!r}"
                raise ValueError(f"{where}: {reason}") from None
        value, err = values[config.objective], values[config.error] if config.error else None
        x = {name: values[name] for name in config.parameters}
        result = None if value is None else Measurement(value, err)
        return Experiment(record.row, x, result)

    def _value(self, name: str, cell: Any) -> Any:
        if name in self.config.parameters:
            return self._setting(name, cell)
        if name == self.config.objective:
            return self._result(cell)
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

    def _result(self, cell: Any) -> float | None:
        if plain(cell) in PENDING:
            return None
        if plain(cell) in FAILED:
            return math.nan
        number = without_percent(cell)
        if not readings(number):
            raise ValueError(f"{cell!r} is not a number, 'failed', 'pending' or empty")
        if self._percent not in (None, percent := number != cell):
            raise ValueError(f"{cell!r} is unlike the rows above: only some results have a % sign")
        self._percent = percent
        return self.numerals.read(number)
