"""Tells a summary row, such as a mean or a total, from an experiment, whatever its language.

Its formulas show it for certain. Its numbers alone do not, since the centre point of a design is
the mean of the others too: the row must also stand out from the experiments.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from typing import Any, NamedTuple

from thalweg import Integer
from thalweg.cli.config import Config
from thalweg.cli.meanings import PENDING
from thalweg.cli.sheets.records import Record
from thalweg.cli.sheets.statistics import COPY, Block, Number, Numbers
from thalweg.cli.tables.numerals import Numerals, rounding, without_percent
from thalweg.cli.tables.table import Table
from thalweg.cli.text import form_of, is_summary_label, plain

# As labels of a row that fits no statistic, these may be a summary that is out of date, or a name.
DOUBTFUL = ("max", "maximum", "min", "minimum", "best", "worst", "sd", "sem", "var", "variance")
MAX_TOGETHER = 12  # summary rows at the top of the sheet

# How a row stands out, as the greatest chance of a coincidence at which it is then a summary.
REMARK = 0.002  # a new word after its settings, or an empty row above it
MIDWAY = 0.003  # a NAME, but with ordinary experiments after it
NAME = 0.05  # a new word where other rows have words too; an empty setting; a summary beside it
LABEL = math.inf  # a word where other rows have none, or settings that no experiment has


class Label(NamedTuple):
    """A word that is new to its column, from 0, and how that makes its row stand out."""

    sign: float
    column: int
    word: str


class Summaries(NamedTuple):
    """By the number of the row: why it is left out, and why one that stays is in doubt."""

    skipped: dict[int, str]
    doubts: dict[int, str]


def find_summaries(
    records: list[Record], table: Table, config: Config, numerals: Numerals
) -> Summaries:
    skipped: dict[int, str] = {}
    if not records:
        return Summaries({}, {})
    for record in records:
        if reason := by_label(record, config) or _by_formulas(record, table, config, skipped):
            skipped[record.row] = reason
    numbers = {record.row: _numbers(record, config, numerals) for record in records}
    down = Scan(config, numbers, skipped, "above")
    down.run(records)
    up = Scan(config, numbers, dict(skipped), "below")
    up.run(records[::-1], first=len(records) - MAX_TOGETHER)
    for record in takewhile(lambda record: record.row in up.skipped, records):
        skipped[record.row] = up.skipped[record.row]
    for record in down.kept:
        label = down.labels.get(record.row)
        if label and record.row not in skipped and _is_among(record, label, skipped, table):
            raise ValueError(
                f"{table}, row {record.row}: is {label.word!r} a summary? If so,"
                " begin the row with '# '. If not, label it like the other experiments"
            )
    return Summaries(skipped, {row: why for row, why in down.doubts.items() if row not in skipped})


def _is_among(record: Record, label: Label, skipped: dict[int, str], table: Table) -> bool:
    beside = [row for row in (record.row - 1, record.row + 1) if row in skipped]
    worded = any(_is_word(table.cell(row, label.column + 1)) for row in beside)
    return label.sign == LABEL and (worded or plain(label.word).rstrip(".:") in DOUBTFUL)


def by_label(record: Record, config: Config) -> str | None:
    first = next((cell for cell in record.whole if cell != ""), "")
    if not is_summary_label(first):
        return None
    is_option = any(parameter.index.matching(first) for parameter in config.parameters.values())
    return None if is_option else f"it begins with {first!r}"


def _by_formulas(record: Record, table: Table, config: Config, known: dict[int, str]) -> str | None:
    """A setting may be computed from the settings above it, but a result never is."""
    columns = {name: i + 1 for name, i in record.header.columns.items()}
    formulas = {name for name in columns if (record.row, columns[name]) in table.formulas}
    if not formulas:
        return None
    filled = {name for name, cell in record.cells.items() if cell != ""}
    complete = filled >= config.unconditional.keys()
    for name in formulas & (config.results.keys() if complete else filled):
        if _sums_up(table, record, columns[name], known):
            return f"its formula for {name!r} sums up other rows"
    if filled <= formulas and not complete:
        return "it has only formulas, and lacks a setting"
    return None


def _sums_up(table: Table, record: Record, column: int, known: dict[int, str]) -> bool:
    """Whether it reads nothing of its own row, but several rows or a summary in its column."""
    from thalweg.cli.tables.formulas import Area, references

    found = references(table.formulas[record.row, column], table.worksheet, table.worksheet)
    areas = [area for area in found if isinstance(area, Area)]
    if any(record.row in area.rows for area in areas):
        return False
    if names := [name for name in found if isinstance(name, str)]:
        own = plain(f"[{record.header.cells[column - 1]}]")
        return all(plain(name).replace("'", "").endswith(own) for name in names)
    own_column = {area for area in areas if column in area.columns}
    count = sum(len(area.rows) for area in own_column)
    return count > 1 or any(area.top in known for area in own_column)


def _numbers(record: Record, config: Config, numerals: Numerals) -> Numbers:
    numbers, errors = {}, config.results.values()
    for name in config.numeric_columns:
        if name not in errors and (cell := without_percent(record.cells[name])) != "":
            with suppress(ValueError):  # the row's reader reports it, if the row stays
                numbers[name] = Number(value := numerals.read(cell), rounding(cell, value))
    return numbers


def _is_word(cell: Any) -> bool:
    """Runs are told apart by their digits, as in R7 or a date."""
    return isinstance(cell, str) and cell != "" and not re.search(r"\d", cell)


class Scan:
    """Goes through the records in one direction, and holds each against those that it has kept."""

    def __init__(
        self, config: Config, numbers: dict[int, Numbers], skipped: dict[int, str], side: str
    ) -> None:
        self.config, self.numbers, self.skipped, self.side = config, numbers, skipped, side
        self.result = next(iter(config.results))  # of several, the others only have to agree
        self.kept: list[Record] = []
        self.labels: dict[int, Label] = {}
        self.doubts: dict[int, str] = {}
        self._words: dict[int, set[str]] = defaultdict(set)  # by the index of the column
        self._forms: dict[int, set[str]] = defaultdict(set)  # of its numbers and run names
        self._all, self._measured, self._section = (Block(self.result) for _ in range(3))
        self._groups: dict[tuple[str, str], Block] = defaultdict(lambda: Block(self.result))

    def run(self, records: list[Record], first: int = 0) -> None:
        """The records before the `first` are kept unjudged."""
        for i, record in enumerate(records):
            apart = bool(self.kept) and abs(record.row - self.kept[-1].row) > 1
            under_way = plain(record.cells[self.result]) in PENDING[1:]  # as no summary is
            if i >= first and len(self.kept) > 1 and not (under_way or record.row in self.skipped):
                self._judge(record, apart, self._closes(record, records[i + 1 : i + 2]))
            if record.row not in self.skipped:
                self._keep(record, apart)

    def _keep(self, record: Record, apart: bool) -> None:
        self.kept.append(record)
        if apart:
            self._section = Block(self.result)
        numbers = self.numbers[record.row]
        measured = [self._measured] * (self.result in numbers)
        for block in (self._all, self._section, *measured, *self._groups_of(record)):
            block.add(numbers)
        for i, cell in enumerate(record.whole):
            if _is_word(cell):
                self._words[i].add(cell)
            elif cell != "":
                self._forms[i].add(form_of(cell))

    def _groups_of(self, record: Record) -> list[Block]:
        parameters = self.config.parameters.items()
        return [self._groups[name, str(record.cells[name])] for name, p in parameters if p.options]

    def _closes(self, record: Record, following: list[Record]) -> bool:
        """Whether the experiments so far could end here, as they do at a summary."""
        return all(
            abs(other.row - record.row) > 1
            or other.row in self.skipped
            or self.config.results.keys().isdisjoint(self.numbers[other.row])
            or self._all.statistic(self.numbers[other.row], mixed=False) not in (None, COPY)
            for other in following
        )

    def _judge(self, record: Record, apart: bool, closes: bool) -> None:
        numbers, incomplete = self.numbers[record.row], self._is_incomplete(record)
        label = max(self._labels(record, closes), default=None)
        labelled = label is not None and label.sign > REMARK
        beside = any(record.row + step in self.skipped for step in (-1, 1))
        limit = max(label.sign if label else 0, REMARK * apart, NAME * (beside or incomplete))
        # A run whose setting was forgotten is an error, so one empty cell proves little.
        if (incomplete and labelled) or self._has_no_settings(record) or self._is_absurd(numbers):
            limit = LABEL
        # With no sign at all, a row is only doubted, and not if it names an option.
        if not limit and (not closes or self._groups_of(record)):
            return
        groups = self._groups_of(record) if incomplete else []
        for block in (self._all, self._measured, self._section, *groups):
            if statistic := block.statistic(numbers, mixed=incomplete and labelled):
                reason = f"it holds the {statistic} of rows {self.side}"
                if block.chance(numbers, statistic) < limit:
                    self.skipped[record.row] = reason
                    return
                if self.result in numbers and len(numbers) > 1 and statistic != COPY:
                    self.doubts.setdefault(record.row, reason)
        if label is not None and labelled and incomplete and beside:
            self.skipped[record.row] = f"it is labelled {label.word!r}, beside a summary"
        elif label is not None and label.sign == LABEL:
            self.labels[record.row] = label
            self.doubts.setdefault(record.row, f"no row above it has a label like {label.word!r}")

    def _labels(self, record: Record, closes: bool) -> Iterator[Label]:
        names = {i: name for name, i in record.header.columns.items() if name != self.config.plate}
        among_words = NAME if closes else MIDWAY
        for i, cell in enumerate(record.whole):
            if i == record.header.why:
                continue
            if not (cell not in self._words[i] if _is_word(cell) else self._is_phrase(cell, i)):
                continue
            parameter = self.config.parameters.get(names.get(i, ""))
            if parameter is not None and not _is_word(cell):  # such as "about 55"
                continue
            if parameter is None and i >= min(names):
                if i not in names:
                    yield Label(REMARK, i, cell)
            elif parameter is not None and parameter.options:
                if not parameter.index.matching(cell):
                    yield Label(among_words, i, cell)  # or an option that is no longer listed
            elif not self._words[i] and (closes or self._forms[i]):
                yield Label(LABEL, i, cell)
            else:
                yield Label(among_words, i, cell)

    def _is_phrase(self, cell: Any, column: int) -> bool:
        """Such as "Max (n = 8)", under run names that all have one other form."""
        forms = self._forms[column]
        worded = isinstance(cell, str) and re.match(r"[^\W\d]+\s", cell) is not None
        return worded and len(forms) == 1 and form_of(cell) not in forms

    def _is_incomplete(self, record: Record) -> bool:
        numbers = self.numbers[record.row]
        return any(
            record.cells[name] == "" if parameter.options else name not in numbers
            for name, parameter in self.config.unconditional.items()
        )

    def _has_no_settings(self, record: Record) -> bool:
        return all(record.cells[name] == "" for name in self.config.parameters)

    def _is_absurd(self, numbers: Numbers) -> bool:
        """A fraction of an integer, or a setting beyond both its bounds and all the others."""
        for name in numbers.keys() & self.config.parameters.keys():
            parameter, value = self.config.parameters[name], numbers[name].value
            low, high = parameter.bounds
            if isinstance(parameter.kind, Integer) and value % 1:
                return True
            if not low <= value <= high and self._all.lies_beyond(name, value):
                return True
        return False
