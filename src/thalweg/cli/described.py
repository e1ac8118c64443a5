"""Parameters that a table describes: by the values of its candidates, or by descriptors."""

import math
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from thalweg import Choice
from thalweg.cli.campaign import place_of
from thalweg.cli.parameters import ParameterSpec, declare
from thalweg.cli.tables.columns import Columns, Place, is_numeral, read_columns
from thalweg.cli.tables.options import OptionIndex
from thalweg.cli.text import form_of, is_missing, listed, numbered, plain, spelled

MOST_LEVELS = 30  # with more values, a column is a range
FEWEST_NAMED = 12  # rows, from which a column that differs in each of them is taken for their names
DRESSED = re.compile(r"\([\d.,]+\)|-?[\d.,]+(-|°| \D+)")  # numbers that are not read, nor ignored
OTHER_COLUMNS = ("objective", "error", "plate")
DECLARING = {"low", "high", "start", "levels", "choices", "fidelity"}


def declared_with_tables(
    settings: dict[str, Any], folder: Path, sheet: Path | None
) -> dict[str, ParameterSpec]:
    """The parameters among the `settings`, with what their tables say of them."""
    entries, decimal = settings.get("parameters", {}), settings.get("decimal")
    open_ = [e for e in entries.values() if isinstance(e, dict) and not e.keys() & DECLARING]
    if isinstance(place := settings.get("candidates"), Place) and (open_ or not entries):
        results = [*settings.get("goals", ()), *(settings.get(key) for key in OTHER_COLUMNS)]
        columns = read_columns(place, decimal, list(entries))
        entries = _from_candidates(entries, columns, filter(None, results))
    parameters = {}
    for name, entry in entries.items():
        if not isinstance(entry, dict) or "features" not in entry:
            parameters[name] = declare(name, entry)
            continue
        entry = dict(entry)
        try:
            columns = read_columns(place_of(entry.pop("features"), folder, sheet), decimal)
            if not entry.keys() & DECLARING:
                entry["choices"] = values_in(columns, key_column(columns, name))
            parameters[name] = _with_features(name, declare(name, entry), columns)
        except ValueError as error:
            raise ValueError(f"the features of {name!r}: {error}") from None
    return parameters


def values_in(columns: Columns, heading: str) -> list[Any]:
    """Its numbers in order, or else its options, each in its first spelling."""
    cells = columns.filled(heading)
    if columns.is_numeric(heading):
        numbers = sorted({columns.number(heading, cell) for cell in cells if is_numeral(cell)})
        return list(map(int, numbers)) if all(map(float.is_integer, numbers)) else numbers
    options: dict[str, Any] = {}
    for cell in cells:
        # Case tells Co from CO, and benzene from cyclohexane in SMILES.
        cased = len(text := spelled(cell)) < 3 or re.search(r"[A-Za-z]\d.*[A-Za-z]\d$|[=\[]", text)
        key = text if cased else plain(text).rstrip(".,;")
        options.setdefault(key, cell if isinstance(cell, bool) else text)
    return list(options.values())


def names_rows(columns: Columns, heading: str) -> bool:
    """Whether it only numbers or names the rows."""
    cells, count = columns.filled(heading), len(columns.rows)
    if len(cells) < max(count, 3) or len(columns.cells) < 2:
        return False
    if columns.is_numeric(heading):
        numbers = values_in(columns, heading) if heading == next(iter(columns.cells)) else []
        return any(numbers == list(range(first, first + count)) for first in (0, 1) if numbers)
    return count >= FEWEST_NAMED or len(set(map(form_of, cells))) == 1


def _is_setting(columns: Columns, heading: str) -> bool:
    """Not if it never changes, or is a remark on some rows."""
    remark = "" in columns.cells[heading] and not columns.is_numeric(heading)
    return len(columns.filled(heading)) > 1 and not (remark or names_rows(columns, heading))


def _from_candidates(
    entries: dict[str, Any], columns: Columns, results: Iterable[str]
) -> dict[str, Any]:
    """An entry that says nothing of its values gets the table's. With none, each column is one."""
    if not entries:
        taken = ["", *columns.headings(results).values()]
        own = [heading for heading in columns.cells if heading not in taken]
        entries = {h: {} for h in [h for h in own if _is_setting(columns, h)] or own}
    headings, filled = columns.headings(entries), dict(entries)
    for name, entry in entries.items():
        if isinstance(entry, dict) and not entry.keys() & DECLARING:
            if name not in headings and "features" in entry:
                continue
            if name not in headings:
                raise ValueError(
                    f"{columns.table} has no column {name!r}, but {listed(columns.cells)}"
                )
            if not (values := values_in(columns, headings[name])):
                raise ValueError(f"{columns.table} has nothing under {name!r}")
            if "features" in entry or not columns.is_numeric(headings[name]):
                filled[name] = entry | {"choices": values}
            elif len(values) <= MOST_LEVELS:
                filled[name] = entry | {"levels": values}
            else:
                filled[name] = entry | {"low": values[0], "high": values[-1]}
    return filled


def key_column(columns: Columns, name: str, options: Iterable[Any] = ()) -> str:
    """That which names the most options; else that of its name, or the first of words."""
    index, own = OptionIndex(options), columns.headings([name]).get(name)

    def merit(heading: str) -> tuple[int, bool, bool]:
        named = {o for cell in columns.filled(heading) for o in index.matching(cell)}
        return len(named), heading == own, not columns.is_numeric(heading)

    words = [h for h, cells in columns.cells.items() if not all(map(is_numeral, cells[:3]))]
    # Options that are numbers stand first, or under the parameter's name.
    return max([*list(columns.cells)[:2], *words, *filter(None, [own])], key=merit)


def _with_features(name: str, spec: ParameterSpec, columns: Columns) -> ParameterSpec:
    """Columns of words, such as SMILES or a supplier, are no descriptors."""
    import pandas as pd

    if not isinstance(spec.kind, Choice):
        raise ValueError("they describe options, so the parameter needs choices")
    key, rows = key_column(columns, name, spec.options), dict[Any, int]()
    for i, cell in enumerate(columns.cells[key]):
        option = next(iter(spec.index.matching(cell)), spelled(cell))
        if cell != "" and (first := rows.setdefault(option, i)) != i:
            twice = numbered("row", [columns.rows[first], columns.rows[i]])
            raise ValueError(f"{columns.table} has {option!r} twice, in {twice}")
    if lacking := [option for option in spec.options if option not in rows]:
        raise ValueError(
            f"{columns.table} has no row for {listed(lacking)}. It needs a column of the options,"
            " and one for each descriptor"
        )
    numbers = {}
    for heading, cells in columns.cells.items():
        numeric = columns.is_numeric(heading) and not names_rows(columns, heading)
        dressed = all(DRESSED.fullmatch(str(cell)) for cell in cells[:3])
        if heading not in ("", key) and (numeric or dressed):
            numbers[heading] = [
                math.nan if is_missing(cells[i]) else columns.number(heading, cells[i])
                for i in rows.values()
            ]
    if not numbers:
        raise ValueError(f"{columns.table} has no column of numbers")
    return replace(spec, kind=replace(spec.kind, features=pd.DataFrame(numbers, list(rows))))
