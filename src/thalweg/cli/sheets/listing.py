"""A sheet that lists every candidate, with PENDING for the results that nobody has measured."""

import math
from typing import Any

from thalweg.cli.campaign import LISTED
from thalweg.cli.config import Config
from thalweg.cli.meanings import WAITING
from thalweg.cli.parameters import ParameterSpec
from thalweg.cli.sheets.records import PRIORITY, Record, TableLayout, derived_results
from thalweg.cli.tables.headings import columns_in
from thalweg.cli.tables.numerals import readings
from thalweg.cli.text import plain

# More rows than these are hardly under way: with PENDING typed in, and as --append leaves them.
MOST_TYPED, MOST_EMPTY = 96, 1000
QUESTION = (
    f'if they are candidates to choose from, put candidates = "{LISTED}" at the top of the TOML'
    " file, and if they are all being run, candidates = false"
)


def listed_records(layout: TableLayout, config: Config) -> list[Record]:
    """The rows that are only candidates. There are none in an ordinary sheet."""
    if config.candidates not in (None, LISTED) or layout.header is None:
        return []
    results = list(config.results)
    waiting = [r for r in layout.records if _is_waiting(r, layout, config, results)]
    if config.candidates == LISTED:
        return waiting
    typed = sum(any(plain(r.cells[name]) == LISTED for name in results) for r in waiting)
    ranked = PRIORITY not in config.columns and columns_in(layout.header.cells, [PRIORITY])
    if typed and (ranked or is_whole(layout, config)):
        return waiting
    if typed > MOST_TYPED or len(waiting) > MOST_EMPTY:
        raise ValueError(f"{layout.table} has {len(waiting):,} rows without a result: {QUESTION}")
    return []


def _is_waiting(record: Record, layout: TableLayout, config: Config, results: list[str]) -> bool:
    known = derived_results(record, layout.table, config) if layout.table.formulas else ()
    return all(plain(record.cells[n]) in WAITING for n in results if n not in known)


def is_whole(layout: TableLayout, config: Config) -> bool:
    """Whether it has a row for every combination."""
    size = math.prod(map(_count, config.parameters.values()))
    if len(layout.records) < size:
        return False
    columns = []
    for name, parameter in config.parameters.items():
        cells = [record.cells[name] for record in layout.records]
        columns.append(map({cell: _allowed(cell, parameter) for cell in set(cells)}.get, cells))
    return sum(None not in row for row in set(zip(*columns, strict=True))) >= size


def _allowed(cell: Any, parameter: ParameterSpec) -> Any:
    values = parameter.index.matching(cell) if parameter.options else readings(cell).values()
    return next(filter(parameter.allows, values), None)


def _count(parameter: ParameterSpec) -> float:
    if listed := parameter.options or parameter.levels:
        return len(listed)
    (low, high), step = parameter.bounds, getattr(parameter.kind, "step", None)
    if low == high:
        return 1
    return (
        math.floor((high - low) / step + 1e-9) + 1 if step and high - low < math.inf else math.inf
    )
