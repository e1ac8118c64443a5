"""Reads earlier campaigns: tables of other results, with today's names for their columns."""

import math
import reprlib
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from thalweg.base.arrays import is_missing
from thalweg.base.censored import Censored, as_told, limit_and_side, limit_in
from thalweg.base.goal import Goal
from thalweg.base.multiobjective.goals import Goals
from thalweg.base.trial import History, TrialState
from thalweg.space.domain import Domain
from thalweg.space.parameters import position
from thalweg.space.space import Space
from thalweg.storage.layout import label, option_from
from thalweg.surrogate.observations import Observations
from thalweg.surrogate.related import MAX_PARAMETERS, Related
from thalweg.surrogate.samples import best_and_drawn

Table: TypeAlias = dict[str, list[Any]]  # by column

MOST_CAMPAIGNS = 30  # each has a model, and a weight that few results have to settle
MOST_ROWS = 600  # of each that are kept: its best, and a draw from the rest
VALUE = "value"  # the result's column where there are no goals


class Past(NamedTuple):
    """An earlier run."""

    history: History
    goal: Goal


def _table_of(history: History, earlier: Goal, today: Goal) -> Table:
    """A run's results. A single one is turned, if need be, so that good is good today too."""
    names, records = earlier.names or (VALUE,), []
    by_name = len(names) > 1 or len(today.names) > 1 or bool(set(earlier.names) & set(today.names))
    sign = 1 if by_name or earlier.maximize == today.maximize else -1
    for trial in history:
        if trial.state is TrialState.COMPLETE and (x := trial.x) is not None:
            x = x if isinstance(x, Mapping) else {f"x[{i}]": float(v) for i, v in enumerate(x)}
            values = trial.outcome.values if earlier.names else [trial.value]
            sides = trial.outcome.details.censored or [0] * len(values)
            told = (as_told(sign * v, sign * side) for v, side in zip(values, sides, strict=True))
            records.append({**x, **dict(zip(names if by_name else [VALUE], told, strict=True))})
    return _columns(records)


def read_related(
    campaigns: Mapping[str, Any], space: Space, goal: Goal
) -> tuple[tuple[Related, ...], dict[str, Table]]:
    """The campaigns for the models; and by name, as much of each table as those need."""
    if campaigns and (count := space.domain.dim) > MAX_PARAMETERS:
        raise ValueError(f"related takes at most {MAX_PARAMETERS} free parameters, not {count}")
    if len(campaigns) > MOST_CAMPAIGNS:
        raise ValueError(f"related takes at most {MOST_CAMPAIGNS} campaigns, not {len(campaigns)}")
    read = [_Reader(name, given, space, goal) for name, given in campaigns.items()]
    read = [reader for reader in read if reader.table]
    return tuple(reader.related() for reader in read), {r.name: r.table for r in read}


def best_point(related: Sequence[Related], domain: Domain) -> np.ndarray:
    """Of the first campaign, as near as today allows."""
    seen = related[0].seen
    return domain.admit(seen.points[seen.outputs[:, 0].argmin()], np.random.default_rng(0))


def saved(table: Table, choices: Container[str]) -> Table:
    """As JSON holds it."""

    def plain(name: str, cell: Any) -> Any:
        if _blank(cell):
            return None
        if name in choices:
            return label(cell)
        return str(cell) if isinstance(cell, Censored) else float(cell)

    return {name: [plain(name, cell) for cell in cells] for name, cells in table.items()}


def restored(table: Table, choices: Container[str]) -> Table:
    return {
        name: [cell and option_from(cell) for cell in cells] if name in choices else cells
        for name, cells in table.items()
    }


class _Reader:
    """`table` has only the columns and rows that are used. It is empty if there are no results."""

    def __init__(self, name: str, given: Any, space: Space, goal: Goal) -> None:
        self.name, self.space, self.goal = name, space, goal
        self.parameters = list(space.names or map(space.declared.label, range(len(space.start))))
        self.results = list(goal.names or [VALUE])
        self.signs = goal.signs if isinstance(goal, Goals) else goal.to_losses(np.ones(1))
        self.options = dict(space.declared.options)
        self._found: dict[tuple[Any, ...], float] = {}
        table = self._given(given)
        self.table = self._used(table) if any(table.values()) else {}

    def _error(self, what: str) -> ValueError:
        return ValueError(f"the related campaign {self.name!r} {what}")

    def _given(self, given: Any) -> Table:
        if isinstance(given, Past):
            return _table_of(*given, self.goal)
        if isinstance(given, Sequence) and all(isinstance(row, Mapping) for row in given):
            return _columns(given)
        try:
            table = {str(name).strip(): list(column) for name, column in given.items()}
        except (AttributeError, TypeError):
            raise TypeError(
                "related takes a list of data frames, Results or paths of studies, not"
                f" {reprlib.repr(given)}"
            ) from None
        if len(set(map(len, table.values()))) > 1:
            raise self._error("has columns of different lengths")
        return table

    def _used(self, table: Table) -> Table:
        known = [name for name in self.parameters if not all(map(_blank, table.get(name, ())))]
        if not set(known) & set(np.array(self.parameters)[self.space.free]):
            raise self._error(
                f"has no column for any of the parameters {reprlib.repr(self.parameters)}, but"
                f" {reprlib.repr(list(table))}"
            )
        used = {name: table[name] for name in known} | self._result_columns(table)
        losses = self._values(used)[0]
        rows = np.flatnonzero(np.isfinite(self._rows(used)).all(1) & np.isfinite(losses).any(1))
        if len(rows) > MOST_ROWS:
            ranks = np.where(np.isnan(losses[rows]), len(rows), losses[rows].argsort(0).argsort(0))
            rows = rows[best_and_drawn(ranks.min(1), MOST_ROWS)]
        return {name: [cells[i] for i in rows] for name, cells in used.items() if len(rows)}

    def _result_columns(self, table: Table) -> Table:
        """By today's names. A single result may have had another."""
        found = {name: name for name in self.results if name in table}
        if not found:
            others = [name for name in table if name not in self.parameters]
            numeric = [n for n in others if any(_result(cell) is not None for cell in table[n])]
            numeric = [VALUE] if VALUE in others else numeric
            formulas = self.goal.formulas if isinstance(self.goal, Goals) else {}
            measured = [name for j, name in enumerate(self.results) if j not in formulas]
            if len(numeric) != 1 or len(measured) != 1:
                raise self._error(
                    f"needs a column of results named {' or '.join(map(repr, measured))}; beside"
                    f" the parameters it has {reprlib.repr(others)}"
                )
            found = {measured[0]: numeric[0]}
        return {name: list(map(_result, table[column])) for name, column in found.items()}

    def _values(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        """The signed values, (n, k), and the sides of those that are limits."""
        blank = [None] * len(next(iter(table.values())))
        cells = [list(map(limit_and_side, table.get(name, blank))) for name in self.results]
        values, sides = np.array(cells, float).T
        return values * self.signs, sides * self.signs

    def _rows(self, table: Table) -> np.ndarray:
        """(n, p). A parameter without a column is at its start, and a gap is NaN."""
        space = self.space
        rows = np.tile(space.start, (len(next(iter(table.values()))), 1))
        for i, name in enumerate(self.parameters):
            if name in table and not space.labels[i]:
                read = self._number if i not in self.options else self._option
                rows[:, i] = [read(i, cell) for cell in table[name]]
        return np.asarray(space.at_rest(rows))

    def _option(self, i: int, cell: Any) -> float:
        """Options that today's choice lacks are numbered on from its own."""
        if not isinstance(cell, str | int | float):
            return self._position(i, cell)
        if (key := (i, type(cell), cell)) not in self._found:
            self._found[key] = self._position(i, cell)
        return self._found[key]

    def _position(self, i: int, cell: Any) -> float:
        for form in (cell, cell.strip()) if isinstance(cell, str) else (cell,):
            try:
                return position(self.options[i], form)
            except (TypeError, ValueError):
                continue
        if _blank(cell):
            return math.nan
        self.options[i] += (cell,)
        return len(self.options[i]) - 1

    def _number(self, i: int, cell: Any) -> float:
        try:
            number = math.nan if _blank(cell) else float(cell)
        except (TypeError, ValueError):
            name = self.parameters[i]
            raise self._error(f"has {cell!r} for {name!r}, which is not a number") from None
        return math.nan if self.space.declared.log[i] and number <= 0 else number

    def related(self) -> Related:
        space, rows = self.space, self._rows(self.table)
        values, sides = self._values(self.table)
        seen = Observations.blank(len(rows), 0, 0, 0, len(self.results))
        points, context = space.encode(rows), space.context(rows)
        seen = replace(seen, points=points, context=context, outputs=values, output_censored=sides)
        known = np.array([name in self.table for name in self.parameters])[space.free]
        return Related(self.name, seen, known, space.descriptors(self.options))


def _columns(records: Sequence[Mapping[str, Any]]) -> Table:
    names = dict.fromkeys(name for record in records for name in record)
    return {name: [record.get(name) for record in records] for name in names}


def _blank(cell: Any) -> bool:
    return not cell.strip() if isinstance(cell, str) else is_missing(cell)


def _result(cell: Any) -> float | Censored | None:
    """None for what is neither a number nor a limit, such as a failure or "pending"."""
    try:
        if limit := limit_in(cell):
            return limit[0](float(limit[1]))
        if isinstance(cell, Censored):
            return cell
        return float(cell) if math.isfinite(float(cell)) else None
    except (TypeError, ValueError):
        return None
