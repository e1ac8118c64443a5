"""Finds the experiments in a spreadsheet."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from thalweg import Measurement
from thalweg.cli.config import Config
from thalweg.cli.parameters import ParameterSpec
from thalweg.cli.tables.files import DELIMITERS, UNCOMPUTED, Table, candidate_tables
from thalweg.cli.tables.numerals import Numerals, readings
from thalweg.cli.text import listed, nearest, plain, spelled, unknown

PENDING, FAILED = ("", "pending"), ("failed", "fail", "failure", "nan")
UNIT = re.compile(r"\s*(\([^()]*\)|\[[^\[\]]*\])$")
SUMMARIES = ("total", "sum", "mean", "average", "median", "stdev", "std", "standarddeviation")
MAX_TITLE_ROWS = 200


class Experiment(NamedTuple):
    """`result` is None while it is pending, and has the value NaN if it failed."""

    row: int
    x: dict[str, Any]
    result: Measurement | None


class Record(NamedTuple):
    """The cells of one row, by the name of the column."""

    row: int
    cells: dict[str, Any]


@dataclass
class Sheet:
    """`header` is the last one in the table, and is empty if the table is."""

    table: Table | None = None
    header: list[Any] = field(default_factory=list)
    decimal: str = "."
    experiments: list[Experiment] = field(default_factory=list)
    skipped: list[int] = field(default_factory=list)


def columns_in(row: list[Any], names: list[str]) -> dict[str, list[int]]:
    """Where each name stands: as written, else loosely, else before a unit such as "(°C)"."""
    found: dict[str, list[int]] = {}
    texts = {i: cell for i, cell in enumerate(row) if isinstance(cell, str)}
    for form in (str, _loose, lambda text: _loose(UNIT.sub("", text))):
        places: dict[str, list[int]] = {}
        for i, text in texts.items():
            places.setdefault(form(text), []).append(i)
        for name in names:
            if name not in found and (key := name if form is str else _loose(name)) in places:
                found[name] = places.pop(key)
                texts = {i: text for i, text in texts.items() if i not in found[name]}
    return found


def _loose(header: str) -> str:
    return plain(header.lstrip("'#"))  # NumPy writes its header as a comment


def read_sheet(path: Path, config: Config) -> Sheet:
    names = [*config.parameters, config.objective, *([config.error] if config.error else [])]
    if len(set(names)) < len(names):
        raise ValueError("the objective, its error and the parameters need different names")
    table, start = _locate(path, names, config.worksheet)
    sheet = Sheet(table)
    if start is None:
        return sheet
    sheet.skipped = _unread(table, start, names)
    records = _records(sheet, table, start, names, config)
    numeric = [n for n in names if n not in config.parameters or not config.parameters[n].options]
    cells = (_without_percent(record.cells[name]) for record in records for name in numeric)
    reader = Reader(config, table, Numerals(cells, config.decimal, table.points_usual))
    sheet.experiments = [reader.experiment(record) for record in records]
    sheet.decimal = reader.numerals.mark or ("," if table.delimiter == ";" else ".")
    return sheet


def _locate(path: Path, names: list[str], worksheet: str | None) -> tuple[Table, int | None]:
    """The table that has these columns, and the index of its header; None if it is blank."""
    tables = candidate_tables(path)
    if worksheet is not None and tables[0].worksheet is not None:
        titles = [str(table.worksheet) for table in tables]
        if not (tables := [t for t in tables if plain(t.worksheet) == plain(worksheet)]):
            raise unknown("worksheet", worksheet, titles)
    headers = [header for table in tables for header in _headers(table, names)]
    if not headers:
        tables[0].check()
        return tables[0], None
    count, table, start = max(headers, key=lambda header: header[0])
    table.check()
    if count < len(names):
        row = table.rows[start]
        missing = [name for name in names if name not in columns_in(row, names)]
        raise ValueError(
            f"{table} has no column {listed(missing)}. Row {start + 1} comes nearest to a header,"
            f" with {listed(cell for cell in row if cell != '')}"
        )
    if len(rivals := {t.worksheet: None for found, t, _ in headers if found == count}) > 1:
        raise ValueError(f"{path} has experiments in {listed(rivals)}: choose with --worksheet")
    for found, other, at in headers:
        if found == count and other.delimiter != table.delimiter and at != start:
            raise ValueError(
                f"{path} has a header with {table.delimiter!r} in row {start + 1}, and one with"
                f" {other.delimiter!r} in row {at + 1}: use one separator, or --append to add rows"
            )
    return table, start


def _unread(table: Table, start: int, names: list[str]) -> list[int]:
    """The rows above the header that have enough cells, and a number, to be experiments."""
    unread = []
    for number, row in enumerate(table.rows[:start], 1):
        missing = [name for name in names if name not in columns_in(row, names)]
        if len(missing) == 1 and (close := nearest(missing[0], map(str, row), 0.8)):
            raise ValueError(f"{table}, row {number}: is {close!r} meant to be {missing[0]!r}?")
        if sum(cell != "" for cell in row) >= len(names) and any(map(readings, row)):
            unread.append(number)
    return unread


def _headers(table: Table, names: list[str]) -> Iterator[tuple[int, Table, int]]:
    """How many of the names each row has, down to the first that has them all."""
    for i, row in enumerate(table.rows[:MAX_TITLE_ROWS]):
        if any(cell != "" for cell in row):
            yield (count := len(columns_in(row, names))), table, i
            if count == len(names):
                return


def _records(
    sheet: Sheet, table: Table, start: int, names: list[str], config: Config
) -> list[Record]:
    """The rows that hold experiments. A header may come again, with its columns in any order."""
    records: list[Record] = []
    columns: dict[str, list[int]] = {}
    for number, row in enumerate(table.rows[start:], start + 1):
        cells = {name: row[i] if i < len(row) else "" for name, (i,) in columns.items()}
        if columns and _is_experiment(cells, row, config):
            if table.worksheet is None and any(row[len(sheet.header) :]):
                raise ValueError(
                    f"{table}, row {number} has more cells than the header: does a number or a"
                    f" note hold a {table.delimiter!r} outside quotes?"
                )
            records.append(Record(number, cells))
        elif len(found := columns_in(row, names)) == len(names):
            if twice := [name for name, places in found.items() if len(places) > 1]:
                raise ValueError(f"{table}, row {number} has two columns for {twice[0]!r}")
            columns, sheet.header = found, row
        elif _has_other_separator(row, len(names)):
            raise ValueError(f"{table}, row {number} has several values in one cell")
        elif any(cell != "" for cell in cells.values()):
            sheet.skipped.append(number)
    return records


def _has_other_separator(row: list[Any], count: int) -> bool:
    """Whether a row was pasted in whole from another file, and so fills one cell."""
    filled = [str(cell) for cell in row if cell != ""]
    if len(filled) != 1 or filled[0].startswith("#"):
        return False
    splits = (filled[0].split(delimiter) for delimiter in DELIMITERS)
    return any(
        len(parts) >= count and any(map(readings, parts)) and " " not in parts[0]
        for parts in splits
    )


def _is_experiment(cells: dict[str, Any], row: list[Any], config: Config) -> bool:
    """Comments and totals are not, nor units and remarks, in which nothing reads as a value."""
    first = next((cell for cell in row if cell != ""), "")
    if isinstance(first, str) and re.match(r"#(\s|$)", first):
        return False
    options = [(cells[name], p.options) for name, p in config.parameters.items() if p.options]
    if plain(first).rstrip(":") in SUMMARIES and not any(_matches(first, o) for _, o in options):
        return False
    return (
        any(readings(cell) or re.match(r"[-+<>~]?\d", str(cell)) for cell in cells.values())
        or any(cell != "" and _matches(cell, choices) for cell, choices in options)
        or any(cells[name] is UNCOMPUTED for name in config.parameters)
        or plain(cells[config.objective]) in (*PENDING[1:], *FAILED)
    )


def _matches(cell: Any, options: tuple[Any, ...]) -> list[Any]:
    """The options that a cell names: exactly, else loosely, else as the same number."""
    text = spelled(cell)
    numbers = set(readings(cell).values())
    return (
        [o for o in options if spelled(o) in (text, text.removeprefix("'"))]
        or [o for o in options if plain(spelled(o)) == plain(text)]
        or [o for o in options if numbers & set(readings(o).values())]
    )


def _without_percent(cell: Any) -> Any:
    return cell.removesuffix("%") if isinstance(cell, str) else cell


class Reader:
    """Reads records, and names the row and the column of whatever it cannot read."""

    def __init__(self, config: Config, table: Table, numerals: Numerals) -> None:
        self.config, self.table, self.numerals = config, table, numerals
        self._percent: bool | None = None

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
        return Experiment(record.row, x, None if value is None else Measurement(value, err))

    def _value(self, name: str, cell: Any) -> Any:
        if name in self.config.parameters:
            return self._setting(self.config.parameters[name], cell)
        if name == self.config.objective:
            return self._result(cell)
        err = None if cell == "" else self.numerals.read(_without_percent(cell))
        if err is not None and err < 0:
            raise ValueError(f"an error cannot be negative, but is {err:g}")
        return err

    def _setting(self, parameter: ParameterSpec, cell: Any) -> Any:
        if parameter.options and (matches := _matches(cell, parameter.options)):
            if len(matches) > 1:
                raise ValueError(f"{cell!r} could be any of {listed(matches)}")
            return matches[0]
        if cell == "":
            raise ValueError("it is empty. To leave the row out, begin it with '# '")
        if parameter.options:
            raise unknown("choice", spelled(cell), map(spelled, parameter.options))
        value = self.numerals.read(cell)
        if getattr(parameter.kind, "log", False) and value <= 0:
            raise ValueError(f"{value:g} cannot lie on a log scale")
        return value

    def _result(self, cell: Any) -> float | None:
        if plain(cell) in PENDING:
            return None
        if plain(cell) in FAILED:
            return math.nan
        number = _without_percent(cell)
        if not readings(number):
            raise ValueError(f"{cell!r} is not a number, 'failed', 'pending' or empty")
        if self._percent not in (None, percent := number != cell):
            raise ValueError(f"{cell!r} is unlike the rows above: only some results have a % sign")
        self._percent = percent
        return self.numerals.read(number)
