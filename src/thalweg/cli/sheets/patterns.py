"""What the settings in an unknown sheet show of their parameters, for `thalweg init`."""

import math
from typing import Any

from thalweg.cli.described import key_column, values_in
from thalweg.cli.settings import MARK
from thalweg.cli.tables.columns import Columns, is_numeral
from thalweg.cli.tables.options import OptionIndex
from thalweg.cli.text import is_missing, plain

MOST_LEVELS = 8  # a column with more numbers is a range
GEOMETRIC = 50  # the ratio of its ends, from which it gets a log scale
MIXTURES, WEIGHING = (1, 100), 0.005  # the totals of shares, and by how much of them a row may miss
FEWEST_MIXED, MOST_MIXED = 4, 100  # rows that have to add up
BLANK = {"", "-"}


def tried(columns: Columns, heading: str, listing: bool) -> tuple[dict[str, Any], str]:
    """An entry for [parameters] that allows what the sheet has, and what to check in it."""
    if not (values := values_in(columns, heading)):
        return {"low": MARK, "high": MARK}, 'or { choices = ["…", "…"] }'
    if not columns.is_numeric(heading):
        return {"choices": values}, "those tried: add any others"
    if len(values) == 1:
        return {"levels": values}, "it has not been varied: to do so, give low and high"
    if len(values) <= MOST_LEVELS and (listing or 2 * len(values) <= len(columns.rows)):
        return {"levels": values}, "those tried: for any between, give low and high"
    entry = {"low": values[0], "high": values[-1]}
    entry |= {"log": True} if 0 < GEOMETRIC * values[0] <= values[-1] else {}
    entry |= {"step": 1} if isinstance(values[0], int) else {}
    return entry, "the range tried: widen it if you can"


def condition_of(columns: Columns, heading: str, settings: list[str]) -> dict[str, list[Any]]:
    """The options of another column with which this one is filled in, if only with those."""
    cells, numeric = columns.cells, columns.is_numeric(heading)
    absent = [is_missing(cell) if numeric else cell in BLANK for cell in cells[heading]]
    choices = [h for h in settings if not columns.is_numeric(h) and BLANK.isdisjoint(cells[h])]
    for parent in sorted(choices, key=lambda own: len(set(cells[own]))) if any(absent) else ():
        index = OptionIndex(options := values_in(columns, parent))
        pairs = set(zip(cells[parent], absent, strict=True))
        filled = {option for cell, blank in pairs if not blank for option in index.matching(cell)}
        left = {option for cell, blank in pairs if blank for option in index.matching(cell)}
        no_slip = sum(absent) > len(left) or "none" in map(plain, left)
        if filled and no_slip and filled.isdisjoint(left):
            return {parent: [option for option in options if option in filled]}
    return {}


def describes(table: Columns, name: str, options: list[Any], settings: list[str]) -> bool:
    """Whether it has one row for each option, with numbers that are no other settings."""
    key = key_column(table, name, options)
    index = OptionIndex(names := table.filled(key))
    return (
        len(names) == len(table.rows)
        and all(map(index.matching, options))
        and sum(map(table.is_numeric, table.cells.keys() - {key})) > 1
        and not table.headings(set(settings) - {name})
    )


def mixture_in(columns: Columns, settings: list[str]) -> str | None:
    """The constraint on neighbouring settings that add up in every row."""
    rows = {h: columns.cells[h][:MOST_MIXED] for h in settings if len(columns.rows) >= FEWEST_MIXED}
    names = [heading for heading, cells in rows.items() if all(map(is_numeral, cells))]
    numbers = [[columns.number(heading, cell) for cell in rows[heading]] for heading in names]
    for first, sums in enumerate(numbers):
        for last in range(first + 1, len(names)) if len(set(sums)) > 1 else ():
            sums = list(map(sum, zip(sums, numbers[last], strict=True)))
            for total in MIXTURES:
                if all(math.isclose(own, total, rel_tol=WEIGHING) for own in sums):
                    return f"{' + '.join(names[first : last + 1])} = {total}"
    return None
