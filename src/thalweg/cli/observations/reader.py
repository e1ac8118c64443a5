"""Reads a table of observations, and names the row and the column of whatever it cannot read."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from thalweg.cli.config import Config
from thalweg.cli.observations.grid import Line, ObservationGrid, is_numeral, numeral, read_grid
from thalweg.cli.observations.labels import Label, as_text, written
from thalweg.cli.observations.roles import Roles, Share, find_roles
from thalweg.cli.tables.headings import columns_in
from thalweg.cli.tables.numerals import Numerals
from thalweg.cli.tables.table import UNCOMPUTED
from thalweg.cli.text import is_missing, listed, numbered, spelled, unknown

CODES = (-999, -9999, -99999, -999.9, -9999.9)  # that loggers write for a missing value


class Observation(NamedTuple):
    """`position` counts the rows of data, and `row` those of the file."""

    column: str
    labels: tuple[Label, ...]
    value: float
    sigma: float | None
    position: int
    row: int


@dataclass
class ObservedTable:
    """`along` is the index of the label along which a series runs, such as time."""

    grid: ObservationGrid
    roles: Roles
    found: list[Observation]
    positions: int
    along: int | None
    skipped: list[int]

    @cached_property
    def series(self) -> dict[str, list[Observation]]:
        """A column at each value of the other labels, in an order that sorting the file keeps."""
        series: dict[str, list[Observation]] = {}
        for each in sorted(self.found, key=self._order):
            others = (
                f"{name} {written(label)}"
                for i, (name, label) in enumerate(zip(self.roles.labels, each.labels, strict=True))
                if i != self.along
            )
            series.setdefault(", ".join([each.column, *others]), []).append(each)
        return series

    def _order(self, each: Observation) -> tuple[Any, ...]:
        return each.column, [(isinstance(label, str), label) for label in each.labels]

    @cached_property
    def ordered(self) -> list[Observation]:
        """As the search has them, and as a trial gives its outputs."""
        return [each for series in self.series.values() for each in series]

    def keywords(self) -> dict[str, Any]:
        import pandas as pd

        def at(each: Observation) -> Label:
            return each.position + 1 if self.along is None else each.labels[self.along]

        observed: dict[str, Any] = {
            name: pd.Series([each.value for each in series], list(map(at, series)))
            for name, series in self.series.items()
        }
        if self.along is None and self.positions == 1:
            observed = {each.column: each.value for each in self.ordered}
        sigma = np.array([each.sigma for each in self.ordered]) if self.roles.sigmas else None
        return {"observed": observed, "sigma": sigma}

    def notes(self) -> Iterator[str]:
        """So that a column that was taken in another sense than meant gets noticed."""
        places, labels, compared, sigmas = self.roles
        missing = self.positions * len(compared) - len(self.found)
        by = f"by {listed(labels)}" if labels else "in their order"
        yield (
            f"Read {len(self.found):,} observations of {listed(compared)} from {self.grid.table},"
            f" with {missing:,} missing. Rows are matched {by}."
        )
        if columns := dict.fromkeys(own for own in sigmas.values() if isinstance(own, str)):
            yield f"Their standard deviations are in {listed(columns)}."
        elif not sigmas:
            advice = " If the columns' units differ, set sigma for each." * (len(compared) > 1)
            yield f"There is no sigma, so one for all is estimated from the residuals.{advice}"
        if unused := [name for name in places if name not in (*labels, *compared, *columns)]:
            yield f"Not used: {listed(unused)}."
        if self.skipped:
            yield f"Skipped {numbered('row', sorted(self.skipped))}: no observation there."


def read_observations(config: Config) -> ObservedTable:
    assert config.observed is not None
    grid = read_grid(config.observed, config.worksheet, [*(config.labels or ()), *config.compare])
    if not grid.lines:
        raise ValueError(f"{grid.table} has no numbers under its header")
    roles = find_roles(grid, config)
    reader, found, skipped, positions = _Reader(grid, roles, config), [], list(grid.skipped), 0
    for line in grid.lines:
        if reader.is_remark(line):
            skipped.append(line.number)
            continue
        found += reader.observations(line, positions)
        positions += 1
    if not found:
        raise ValueError(f"{grid.table} has no observations under {listed(roles.compared)}")
    return ObservedTable(grid, roles, found, positions, _along(roles, found, config), skipped)


def _along(roles: Roles, found: list[Observation], config: Config) -> int | None:
    distinct = [set(column) for column in zip(*(each.labels for each in found), strict=True)]
    numeric = [all(isinstance(label, float) for label in labels) for labels in distinct]
    if (name := config.interpolate) is None:
        return max(
            range(len(distinct)), key=lambda i: (numeric[i], len(distinct[i]), i), default=None
        )
    if not (places := columns_in(roles.labels, [name])):
        raise ValueError(f"interpolate: {unknown('label', name, roles.labels)}")
    if not numeric[along := places[name][0]]:
        raise ValueError(f"interpolate needs numbers, but {name!r} has text or dates")
    return along


class _Reader:
    def __init__(self, grid: ObservationGrid, roles: Roles, config: Config) -> None:
        self.grid, self.roles, self.codes = grid, roles, config.missing
        errors = (own for own in roles.sigmas.values() if isinstance(own, str))
        places = [roles.places[name] for name in (*roles.labels, *roles.compared, *errors)]
        cells = (numeral(line.cells[i]) for line in grid.lines for i in places)
        self.numerals = Numerals(cells, config.decimal, grid.table.points_usual)
        self._percent: dict[str, bool] = {}

    def is_remark(self, line: Line) -> bool:
        """Words, and no observation."""
        places = self.roles.places
        valued = self.roles.compared[0 if self.roles.labels else 1 :]
        empty = all(line.cells[places[name]] == "" for name in valued)
        return empty and not line.numeric and not all(map(is_missing, line.cells))

    def observations(self, line: Line, position: int) -> list[Observation]:
        values = {name: self._read(self._value, line, name) for name in self.roles.compared}
        if all(value is None for value in values.values()):
            return []
        labels = tuple(self._read(self._label, line, name) for name in self.roles.labels)
        return [
            Observation(name, labels, value, self._sigma(line, name, value), position, line.number)
            for name, value in values.items()
            if value is not None
        ]

    def _read(self, how: Any, line: Line, name: str) -> Any:
        cell = line.cells[self.roles.places[name]]
        if (place := (line.number, self.roles.places[name] + 1)) in self.grid.table.percents:
            cell = f"{self.grid.table.as_shown(*place, cell)}%"
        try:
            if cell is UNCOMPUTED:
                raise ValueError(f"it has {UNCOMPUTED}")
            return how(name, cell)
        except ValueError as error:
            raise ValueError(f"{self.grid.place(line.number, name)}: {error}") from None

    def _label(self, name: str, cell: Any) -> Label:
        if is_missing(cell) and not spelled(cell).isalpha():  # NA may be a region
            raise ValueError(f"each row needs its labels, which are {listed(self.roles.labels)}")
        return self.numerals.read(numeral(cell)) if is_numeral(cell) else as_text(spelled(cell))

    def _value(self, name: str, cell: Any) -> float | None:
        if is_missing(cell) or cell in (self.codes or ()):
            return None
        if not is_numeral(cell):
            raise ValueError(
                f"{cell!r} is not a number. If it was not measured, leave it empty; if the column"
                " holds no observations, name those that do in compare"
            )
        percent = isinstance(cell, str) and cell.endswith("%")
        if self._percent.setdefault(name, percent) != percent:
            raise ValueError(f"{cell!r} is unlike the rows above: only some have a % sign")
        if (value := self.numerals.read(numeral(cell))) in CODES and self.codes is None:
            raise ValueError(
                f"{value:g} looks like a code for a missing value. If it is, set missing ="
                f" {value:g}, and if it was measured, missing = []"
            )
        return None if value in (self.codes or ()) else value

    def _in_percent(self, name: str) -> bool:
        return self._percent[name] or "%" in name

    def _sigma(self, line: Line, name: str, value: float) -> float | None:
        own = self.roles.sigmas.get(name)
        if not isinstance(own, str | Share):
            return own
        if isinstance(own, Share):
            sigma, fault = own.of_value * abs(value), "a share of 0 is no sigma: give it a column"
        else:
            sigma = self._read(self._value, line, own)
            if sigma and self._in_percent(own) and not self._in_percent(name):
                sigma *= abs(value) / 100
            fault, name = "each observation needs a sigma above 0", own
        if sigma is None or sigma <= 0:
            raise ValueError(f"{self.grid.place(line.number, name)}: {fault}")
        return sigma
