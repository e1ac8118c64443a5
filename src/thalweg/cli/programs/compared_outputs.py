"""Finds the output for each observation in what a program wrote: by label and by name."""

import math
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any

import numpy as np

from thalweg import Measurement
from thalweg.cli.config import Config
from thalweg.cli.observations.labels import Label, Labels, written
from thalweg.cli.observations.reader import Observation, ObservedTable
from thalweg.cli.programs.named_numbers import NamedNumbers
from thalweg.cli.programs.printed_tables import PrintedRow, TableScanner
from thalweg.cli.programs.scores import Unreadable
from thalweg.cli.tables.headings import columns_in
from thalweg.cli.tables.spaced import number_in
from thalweg.cli.text import MAX_QUOTED, listed, unknown

MAX_ROWS = 2_000_000  # that are kept for interpolation: about 1 GB
REMEMBERED = 200_000  # cells of a label column, which are the same in each trial
Key = tuple[Label, ...]


class ComparedOutputs:
    """The `Reader` of a calibration."""

    def __init__(self, observations: ObservedTable, config: Config) -> None:
        self.observations, self.take = observations, config.take
        self.assumed, roles = config.output_columns, observations.roles
        own = [*roles.labels, *roles.compared]
        places = columns_in(own, list(config.rename))
        if stray := [name for name in config.rename if name not in places]:
            raise ValueError(f"rename: {unknown('column', stray[0], own)}")
        renamed = {own[places[name][0]]: theirs for name, theirs in config.rename.items()}
        self.labels = [renamed.get(name, name) for name in roles.labels]
        self.columns = {name: renamed.get(name, name) for name in roles.compared}
        if self.assumed and (lacking := self._scanner().lacking(self.assumed)):
            raise ValueError(f"output_columns needs {lacking[0]!r}, or a rename for it")
        columns = zip(*(each.labels for each in observations.found), strict=True)
        self._match = [lru_cache(REMEMBERED)(Labels(column).match) for column in columns]
        self.across = None if config.interpolate is None else observations.along
        self.identity: dict[str, Any] = {
            "rename": sorted(renamed.items()),
            "output_columns": self.assumed,
            "interpolate": config.interpolate,
        }

    def _scanner(self) -> TableScanner:
        return TableScanner(self.labels, list(dict.fromkeys(self.columns.values())), self.assumed)

    def read(self, lines: Iterable[str], source: str) -> Measurement:
        scanner = self._scanner()
        try:
            found = (_ByLabel if self.labels else _InOrder)(self, scanner.rows(lines))
            if not scanner.headers and self._named is not None:
                values = list(self._by_name(self._named, lines))
            else:
                self._check_columns(scanner, lines)
                values = list(map(found.value, self.observations.ordered))
        except Unreadable as error:
            raise Unreadable(f"in {source}, {error}") from None
        return Measurement(np.array(values))

    def _check_columns(self, scanner: TableScanner, lines: Iterable[str]) -> None:
        if not scanner.headers:
            number, text = scanner.nearest[1:] if scanner.nearest[0] else _first_of(lines)
            wanted = listed([*self.labels, *self.columns.values()])
            if not text:
                raise Unreadable(f"there is nothing, where a table of {wanted} should be")
            if self.assumed:
                raise Unreadable(
                    f"no line has the {len(self.assumed)} output_columns; line {number} is {text!r}"
                )
            raise Unreadable(
                f"no header has {wanted}; line {number} is {text!r}. For other columns, set labels"
                " or rename; for a table with no header, output_columns"
            )
        present = {name for header in scanner.headers for name in header.places}
        if lacking := [name for name in self.columns.values() if name not in present]:
            header = max(scanner.headers, key=lambda header: len(header.places))
            raise Unreadable(
                f"line {header.line}: the header has no {lacking[0]!r}, but {listed(header.cells)}."
                " For another name, set rename; to leave a column out, compare"
            )

    @cached_property
    def _named(self) -> NamedNumbers | None:
        """Where each observation has one name, as summary statistics do, no table is needed."""
        ordered = self.observations.ordered
        if self.labels:
            alone = len(self.labels) == len(self.columns) == 1
            alone = alone and all(isinstance(each.labels[0], str) for each in ordered)
        else:
            alone = self.observations.positions == 1
        names = list(dict.fromkeys(map(self._name, ordered)))
        return NamedNumbers(names, self.take) if alone and not self.assumed else None

    def _name(self, each: Observation) -> str:
        return written(each.labels[0]) if each.labels else self.columns[each.column]

    def _by_name(self, named: NamedNumbers, lines: Iterable[str]) -> Iterator[float]:
        stated = named.read(lines)
        for name in map(self._name, self.observations.ordered):
            if name not in stated:
                raise named.absence(name, lines)
            yield _finite(stated[name].value, name, stated[name].line)

    def key(self, row: PrintedRow) -> tuple[Key, float] | None:
        """The labels that a row stands for, but for the one interpolated; and how far off it is."""
        key, distance = [], 0.0
        for i, (name, match) in enumerate(zip(self.labels, self._match, strict=True)):
            if i != self.across:
                if (found := match(row.cell(name))) is None:
                    return None
                key.append(found[0])
                distance += found[1]
        return tuple(key), distance

    def where(self, each: Observation) -> str:
        pairs = zip(self.labels, each.labels, strict=True)
        return ", ".join(f"{name} {written(label)}" for name, label in pairs)


class _InOrder:
    def __init__(self, outputs: ComparedOutputs, rows: Iterable[PrintedRow]) -> None:
        self.outputs, self.rows = outputs, defaultdict[str, list[PrintedRow]](list)
        for row in islice((row for row in rows if row.is_numeric), MAX_ROWS):
            for name in row.header.places:
                self.rows[name].append(row)

    def value(self, each: Observation) -> float:
        name, count = self.outputs.columns[each.column], self.outputs.observations.positions
        rows, take = self.rows[name], self.outputs.take
        if len(rows) < count or (len(rows) > count and take is None):
            lines = f", in lines {rows[0].line} to {rows[-1].line}," if rows else ""
            raise Unreadable(
                f"{name!r} has {len(rows)} rows{lines} and the observations have {count}: with no"
                " labels, they are matched in order"
            )
        return _number(rows[each.position + (len(rows) - count) * (take == "last")], name)


class _ByLabel:
    def __init__(self, outputs: ComparedOutputs, rows: Iterable[PrintedRow]) -> None:
        self.outputs, self.rows = outputs, defaultdict[Key, list[tuple[float, PrintedRow]]](list)
        self.lines: list[int] = []  # the first and the last of the table
        self.misfit: PrintedRow | None = None
        self._curves: dict[tuple[Key, str], tuple[list[float], dict[float, list[PrintedRow]]]] = {}
        kept = 0
        for row in rows:
            if row.fits:
                self.lines[1:] = [row.line]
            elif self.misfit is None and row.is_numeric:
                self.misfit = row
            if (found := outputs.key(row)) is not None:
                self.rows[found[0]].append((found[1], row))
                if (kept := kept + 1) > MAX_ROWS:
                    raise Unreadable(f"line {row.line}: that is over {MAX_ROWS:,} rows")

    def value(self, each: Observation) -> float:
        name, across = self.outputs.columns[each.column], self.outputs.across
        if across is not None:
            return self._interpolated(each, name, across)
        own = [pair for pair in self.rows.get(each.labels, ()) if name in pair[1].header.places]
        if not own:
            between = self.lines and not self.misfit and float in map(type, each.labels)
            raise self._lack(each, "; to go between rows, set interpolate" * bool(between))
        least = min(distance for distance, _ in own)
        return self._one([row for distance, row in own if distance == least], name, each)

    def _one(self, rows: list[PrintedRow], name: str, each: Observation) -> float:
        """A sentence may begin with the same number as a row."""
        rows = rows if len(rows) == 1 else [row for row in rows if row.is_numeric] or rows[:1]
        if self.outputs.take is not None:
            return _number(rows[-1 if self.outputs.take == "last" else 0], name)
        first = _number(rows[0], name)
        for row in rows[1:]:
            if _number(row, name) != first:
                raise Unreadable(
                    f"lines {rows[0].line} and {row.line} differ in {name!r} for"
                    f" {self.outputs.where(each)}: add to labels, or let --take choose"
                )
        return first

    def _interpolated(self, each: Observation, name: str, across: int) -> float:
        key, label = each.labels[:across] + each.labels[across + 1 :], self.outputs.labels[across]
        if (key, name) not in self._curves:
            rows = defaultdict(list)
            for _, row in self.rows.get(key, ()):
                if name in row.header.places and (row.is_numeric or row.fits):
                    rows[number_in(row.cell(label))].append(row)
            curve = {at: own for at, own in rows.items() if at is not None and math.isfinite(at)}
            self._curves[key, name] = sorted(curve), curve
        (places, curve), at = self._curves[key, name], float(each.labels[across])
        after = bisect(places, at)
        if at in curve:
            return self._one(curve[at], name, each)
        if 0 < after < len(places):
            ends = places[after - 1 : after + 1]
            values = [self._one(curve[end], name, each) for end in ends]
            return float(np.interp(at, ends, values))
        if places:
            end = places[0 if not after else -1]
            if Labels([at]).match(repr(end)):
                return self._one(curve[end], name, each)
        raise self._lack(each, f"; it runs from {places[0]:g} to {places[-1]:g}" if places else "")

    def _lack(self, each: Observation, advice: str) -> Unreadable:
        lines = "lines " + " to ".join(map(str, self.lines)) if self.lines else "an empty table"
        if self.misfit is not None:
            advice += f"; {_misfit(self.misfit)}"
        observed = self.outputs.observations.grid.place(each.row)
        return Unreadable(
            f"{lines}: there is no row for {self.outputs.where(each)} ({observed}){advice}"
        )


def _first_of(lines: Iterable[str]) -> tuple[int, str]:
    texts = ((number, line.strip()[:MAX_QUOTED]) for number, line in enumerate(lines, 1))
    return next((pair for pair in texts if pair[1]), (0, ""))


def _misfit(row: PrintedRow) -> str:
    return f"line {row.line} has {len(row.cells)} cells, and not {len(row.header.cells)}"


def _number(row: PrintedRow, name: str) -> float:
    if not row.fits:
        raise Unreadable(_misfit(row))
    return _finite(row.cell(name), name, row.line)


def _finite(cell: str, name: str, line: int) -> float:
    if (value := number_in(cell)) is None or not math.isfinite(value):
        raise Unreadable(f"line {line}: {name!r} is {cell!r}, which is no finite number")
    return value
