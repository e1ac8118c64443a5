"""Reads a campaign's other tables: its candidates, and earlier campaigns."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from thalweg.cli.campaign import LISTED
from thalweg.cli.config import Config
from thalweg.cli.files import read_bytes
from thalweg.cli.parameters import ParameterSpec
from thalweg.cli.sheets.reader import Candidate, Sheet, parse_sheet
from thalweg.cli.tables.columns import Place, located
from thalweg.cli.tables.delimited import csv_cell
from thalweg.cli.tables.headings import columns_in
from thalweg.cli.text import listed, numbered

STUDY = b"SQLite format 3"


@dataclass
class Others:
    """`candidates` are those within today's parameters, or None where any setting will do."""

    candidates: list[Candidate] | None = None
    columns: list[str] = field(default_factory=list)  # the parameters that they have
    related: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def keywords(self, tried: list[dict[str, Any]]) -> dict[str, Any]:
        """For `Optimizer`. The `tried` settings count as candidates too."""
        keywords: dict[str, Any] = {"related": self.related} if self.related else {}
        if self.candidates is not None:
            points = [*(candidate.x for candidate in self.candidates), *tried]
            keywords["candidates"] = {name: [x.get(name) for x in points] for name in self.columns}
        return keywords


def read_others(config: Config, sheet: Sheet) -> Others:
    others = Others()
    if isinstance(config.candidates, Place):
        table, parameters = _read(config.candidates, replace(config, objective="", goals={}))
        others.notes += _unused(table, parameters)
        _enter_candidates(others, table, parameters)
    elif sheet.is_listing or config.candidates == LISTED:
        _enter_candidates(others, sheet, config.parameters)
    for place in config.related:
        name = str(place) if str(place) not in others.related else f"{place.file} {place}"
        others.related[name] = _earlier(place, config, sheet, others.notes)
    return others


def _read(place: Place, config: Config) -> tuple[Sheet, dict[str, ParameterSpec]]:
    """With only those parameters and goals that the table has a column for."""
    table, header = located(place, config.columns)
    found = columns_in(cells := table.rows[header - 1], config.columns)
    parameters = {name: p for name, p in config.parameters.items() if name in found}
    if not parameters:
        raise ValueError(
            f"{table} has no column for any of {listed(config.parameters)}, but {listed(cells)}"
        )
    for _ in config.parameters:  # a condition cannot be read without its own columns
        parameters |= {n: config.parameters[n] for p in parameters.values() for n in p.when}
    goals = {name: replace(goal, error=None) for name, goal in config.goals.items()}
    goals = {name: goal for name, goal in goals.items() if name in found} or goals
    own = replace(config, parameters=parameters, goals=goals, worksheet=table.worksheet)
    own = replace(own, error=None, plate=None, noise=None, candidates=LISTED, related=[])
    return parse_sheet(place.file, read_bytes(place.file), own), parameters


def _unused(table: Sheet, parameters: dict[str, ParameterSpec]) -> Iterator[str]:
    """A column that was forgotten in [parameters] would be chosen at random."""
    if table.layout is None or not table.candidates:
        return
    records = [candidate.record for candidate in table.candidates]
    if unused := list(records[0].others()):
        points = {tuple(candidate.x.values()) for candidate in table.candidates}
        if 2 * len(points) <= len(records) and 2 * len(points) <= len(
            {tuple(r.whole) for r in records}
        ):
            raise ValueError(
                f"{table.layout.table} has {len(records):,} rows, but only {len(points):,} that"
                f" differ in {listed(parameters)}. Of {listed(unused)}, add those that you set to"
                f' [parameters], as in "{unused[-1]}" = {{}}'
            )
        yield f"The candidates' other columns are copied, and are no settings: {listed(unused)}."


def _enter_candidates(others: Others, table: Sheet, parameters: dict[str, ParameterSpec]) -> None:
    where = table.layout.table if table.layout else "the sheet"
    kept = table.candidates
    for name, parameter in parameters.items():
        values = dict.fromkeys(c.x[name] for c in kept if name in c.x)
        if beyond := {value for value in values if not parameter.allows(value)}:
            rows = [c.record.row for c in kept if c.x.get(name) in beyond]
            kept = [c for c in kept if c.x.get(name) not in beyond]
            others.notes.append(
                f"Left out the candidates in {numbered('row', rows)}: [parameters] does not allow"
                f" {listed(csv_cell(value) for value in values if value in beyond)} for {name!r}."
            )
    if not kept and (table.candidates or not table.experiments):
        raise ValueError(" ".join([f"{where} has no candidates.", *others.notes]))
    given = {name for candidate in kept for name in candidate.x} or parameters
    others.candidates, others.columns = kept, [name for name in parameters if name in given]
    others.notes.append(f"Choosing among {len(kept):,} candidates from {where}.")


def _earlier(place: Place, config: Config, sheet: Sheet, notes: list[str]) -> Path | list[Any]:
    with place.file.open("rb") as file:
        if file.read(len(STUDY)) == STUDY:
            notes.append(f"Learning from the study {place.file}.")
            return place.file
    names = {name: name for name in config.results}
    if place.objective is not None:
        if len(names) > 1:
            raise ValueError(f"{place}: with several goals, its columns need the goals' names")
        names = dict.fromkeys([place.objective], *names)
        goals = {own: config.goals[name] for own, name in names.items() if config.goals}
        config = replace(config, objective=place.objective, goals=goals)
    earlier, parameters = _read(place, config)
    assert earlier.layout is not None
    table, own = earlier.layout.table, sheet.layout and sheet.layout.table
    if own and own.worksheet == table.worksheet and own.path.samefile(table.path):
        raise ValueError(f"related names {table}, which holds today's results")
    rows = [
        e.x | {names[name]: value for name, value in e.values(config.objective).items()}
        for e in earlier.experiments
        if e.measured
    ]
    lacking = [name for name in config.parameters if name not in parameters]
    without = f", which has no column for {listed(lacking)}" * bool(lacking)
    notes.append(f"Learning from {len(rows):,} earlier results in {table}{without}.")
    return rows
