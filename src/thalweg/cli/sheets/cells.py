"""Reads the cells of a row, and names the row and the column of whatever it cannot read."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Container
from functools import partial
from graphlib import TopologicalSorter
from statistics import median
from typing import Any

from thalweg.base.censored import Censored, limit_in
from thalweg.cli.conditions import is_active
from thalweg.cli.config import Config
from thalweg.cli.meanings import FAILED, PENDING, request, unexplained
from thalweg.cli.sheets.records import Record, derived_results
from thalweg.cli.tables.numerals import Numerals, without_percent
from thalweg.cli.tables.table import UNCOMPUTED, Table
from thalweg.cli.text import is_missing, listed, plain, spelled

NO_OPTION = re.compile(r"#.*[!?]|#?n/a|[-–—?]+", re.IGNORECASE)  # such as #REF!
FAR_BELOW = 0.1  # of the largest result: a limit or target that is less may be meant as a fraction
BEYOND = 2  # times the end of a range: numbers that are larger are on another scale
Point = dict[str, Any]


class CellReader:
    def __init__(self, config: Config, table: Table, numerals: Numerals) -> None:
        self.config, self.table, self.numerals = config, table, numerals
        self.parameters, self._results = config.parameters, config.results
        parents = {name: parameter.when for name, parameter in self.parameters.items()}
        self._conditional = {name for name, when in parents.items() if when}
        self._parents_first = list(TopologicalSorter(parents).static_order())
        self._settings: dict[tuple[str, Any, type], Any] = {}  # each cell is read once
        self._retired: dict[tuple[str, str], str] = {}  # the first spelling of each
        self._percent: dict[str, bool] = {}
        self._percent_limits: dict[str, int] = {}  # a row with one
        self._numbers: dict[str, list[float]] = defaultdict(list)
        self._shown: set[str] = set()  # the results that have the format of a percentage
        self._headed: set[str] = set()  # and those that have a % in their heading
        self._shown_settings: dict[str, list[tuple[float, int]]] = defaultdict(list)  # with rows

    def point(self, record: Record, without: Container[str] = ()) -> Point:
        """The cell of an inactive parameter is not read: people leave anything there."""
        x: Point = {}
        for name in self._parents_first:
            if name in without:
                continue
            if name not in self._conditional or is_active(name, x, self.parameters):
                if (key := (name, cell := record.cells[name], type(cell))) not in self._settings:
                    self._settings[key] = self._read(self._setting, record, name, cell)
                x[name] = self._settings[key]
        return {name: x[name] for name in self.parameters if name in x} if self._conditional else x

    def results(self, record: Record) -> tuple[dict[str, Any], dict[str, float | None]]:
        """The value of each, and its standard error."""
        cells, names = record.cells | self._unmeasured(record), self._results
        found = {name: self._read(self._result, record, name, cells[name]) for name in names}
        errors = {
            name: self._read(partial(self._error, name), record, own, cells[own])
            if own and isinstance(found[name], float) and not math.isnan(found[name])
            else None
            for name, own in names.items()
        }
        return found, errors

    def plate(self, record: Record, needed: bool) -> str | None:
        if (name := self.config.plate) is None or (record.cells[name] == "" and not needed):
            return None
        return str(self._read(self._option, record, name, record.cells[name]))

    def _read(self, how: Callable[..., Any], record: Record, name: str, cell: Any) -> Any:
        try:
            return how(record, name, cell)
        except ValueError as error:
            reason = f"it has {UNCOMPUTED}" if cell is UNCOMPUTED else error
            raise ValueError(f"{self.table}, row {record.row}, column {name!r}: {reason}") from None

    def _unmeasured(self, record: Record) -> dict[str, str]:
        """Of several results, the cells to take as empty."""
        if len(self._results) < 2:
            return {}
        cells = {name: record.cells[name] for name in self._results}
        known = derived_results(record, self.table, self.config)
        measured = [cell for name, cell in cells.items() if name not in known]
        words = set(map(plain, measured))
        if words == {""} or words & set(PENDING[1:]):
            return dict.fromkeys(cells, "")
        if all(map(is_missing, measured)):  # the reader decides between a failure and an error
            return {}
        errors = filter(None, self._results.values())
        return {name: "" for name in (*cells, *errors) if is_missing(record.cells[name])}

    def _setting(self, record: Record, name: str, cell: Any) -> Any:
        parameter = self.parameters[name]
        column, index = record.header.columns[name] + 1, parameter.index
        shown = self.table.with_percent(record.row, column, cell)
        if parameter.options and (matches := index.matching(cell) or index.matching(shown)):
            if len(matches) > 1:
                raise ValueError(f"{cell!r} could be any of {listed(matches)}")
            return matches[0]
        if parameter.options and shown != cell and index.matching(without_percent(shown)):
            raise ValueError(_as_fraction(self._as_shown(record, name, cell)))
        if parameter.options or cell == "":
            return self._option(record, name, cell)
        value = self.numerals.read(without_percent(cell))
        if (shown := self._as_shown(record, name, value)) != value:
            self._shown_settings[name].append((shown, record.row))
            if not parameter.spans(value) and parameter.spans(shown):
                raise ValueError(_as_fraction(shown))
        if getattr(parameter.kind, "log", False) and value <= 0:
            raise ValueError(f"{value:g} cannot lie on a log scale")
        return value

    def _option(self, record: Record, name: str, cell: Any) -> str:
        """One that is not listed."""
        if cell == "":
            raise ValueError("it is empty. To leave the row out, begin it with '# '")
        if cell is UNCOMPUTED or NO_OPTION.fullmatch(text := spelled(cell)):
            raise ValueError(f"{cell!r} does not say which option was used")
        return self._retired.setdefault((name, plain(text)), text)

    def _as_shown(self, record: Record, name: str, value: float) -> float:
        return self.table.as_shown(record.row, record.header.columns[name] + 1, value)

    def _error(self, result: str, record: Record, name: str, cell: Any) -> float | None:
        if cell == "":
            return None
        if (err := self.numerals.read(without_percent(cell))) < 0:
            raise ValueError(f"an error cannot be negative, but is {err:g}")
        own, its = (self._as_shown(record, column, 1) != 1 for column in (name, result))
        if own != its and (own or 0 < err < 1) and not str(cell).endswith("%"):
            raise ValueError(
                f"only one of {result!r} and its error has the format of a percentage, so they may"
                " differ by a factor of 100. Give both columns the same format"
            )
        return self._as_shown(record, name, err)

    def _result(self, record: Record, name: str, cell: Any) -> float | Censored | None:
        if plain(cell) in PENDING:
            return None
        if plain(cell) in FAILED:
            return math.nan
        if cell != self.table.cell(record.row, record.header.columns[name] + 1):  # from [words]
            return cell if isinstance(cell, Censored) else float(cell)
        if word := unexplained(cell):
            raise request(cell, word)
        if limit := limit_in(cell):
            if cell.endswith("%"):
                self._percent_limits[name] = record.row
            return limit[0](self.numerals.read(without_percent(limit[1])))
        value = self.numerals.read(number := without_percent(cell))
        shown = self._as_shown(record, name, value)
        percent = number != cell or shown != value
        if value and self._percent.setdefault(name, percent) != percent:
            raise ValueError(
                f"{cell!r} is unlike the rows above: only some results are in %. Give the whole"
                " column one format"
            )
        if "%" in str(record.header.cells[record.header.columns[name]]):
            self._headed.add(name)
        if shown != value:
            self._shown.add(name)
        self._numbers[name].append(shown)
        return shown

    def check_percentages(self) -> None:
        """Refuses what may be a mix of percentages and fractions."""
        for name, row in self._percent_limits.items():
            if self._percent.get(name) is False and max(self._numbers[name]) <= 1:
                raise ValueError(
                    f"{self.table}, row {row}, column {name!r}: this limit has a % sign, and the"
                    " numbers may be fractions. Write them all in one way"
                )
        for name, cells in self._shown_settings.items():
            parameter, (shown, row) = self.parameters[name], max(cells)
            if (high := parameter.bounds[1]) > 1 and median(n for n, _ in cells) <= BEYOND * high:
                raise ValueError(f"{self.table}, row {row}, column {name!r}: {_as_fraction(shown)}")
        for name, numbers in self._numbers.items():
            self._check_units(name, max(map(abs, numbers)))

    def _check_units(self, name: str, largest: float) -> None:
        """What the TOML file says of a result must be on the scale on which its cells are read."""
        goal, signed = self.config.goals.get(name), self.config.with_percent_sign(name)
        given = {"noise": goal.noise if goal else self.config.noise}
        given |= goal.kind.numbers() if goal else {}
        is_percent = self._percent.get(name) or name in self._headed or 1 < largest <= 100 * BEYOND
        for key, number in given.items():
            if not number or key == "weight":
                continue
            what = key if key in ("noise", "target", "reference", "scale") else "limit"
            small = max(1, largest / 100) if key == "noise" else min(1, FAR_BELOW * largest)
            if abs(number) in signed and largest and not is_percent:
                raise ValueError(
                    f"{self.table} has {name!r} without %, up to {largest:g}, but its {what} is"
                    f" {number:g}%. Write that in the units of the cells, without the sign"
                )
            if name in self._shown and abs(number) <= small and abs(number) not in signed:
                example = f': noise = "{100 * number:g}%"' * (key == "noise")
                raise ValueError(
                    f"{self.table} shows {name!r} in %, and it is read as shown. Is its {what}"
                    f" {number:g}% or {100 * number:g}%? Write it with the sign, in quotes{example}"
                )


def _as_fraction(shown: float) -> str:
    return (
        f"it shows {shown:g}% and holds {shown / 100:g}. Give this parameter's values as"
        " fractions too, or type the column as plain numbers"
    )
