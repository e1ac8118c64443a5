"""Which columns of the observations are labels, which are compared, and which hold their errors."""

import math
import re
from typing import Any, NamedTuple

from thalweg.cli.config import Config
from thalweg.cli.observations.grid import ObservationGrid, is_numeral
from thalweg.cli.tables.headings import UNIT, columns_in, without_unit
from thalweg.cli.text import is_missing, listed, spelled, unknown

ERROR_WORDS = {
    *("sigma", "σ", "sd", "std", "stdev", "stddev", "se", "sem", "stderr", "err", "error", "±"),
    *("uncertainty", "unc", "deviation"),
}
FILLERS = {"standard", "dev", "of"}
USUAL_LABEL = re.compile(
    r"t|(?i:date|datetime|(?:time|year|month|week|day|hour|minute|step)s?|site)"
)
MEASURED = re.compile(rf"[<>~≈]?\s*[-+−]?\d[\d.,]*\s*(?:{UNIT}|(?:±|\+/?-).*)?")
SHARE = re.compile(r"(\d*\.?\d+)\s*%")


class Share(NamedTuple):
    """A standard deviation as a part of each observation."""

    of_value: float


class Roles(NamedTuple):
    """By heading. A sigma is a number, a `Share` or a heading; there are none or all."""

    places: dict[str, int]
    labels: list[str]
    compared: list[str]
    sigmas: dict[str, float | Share | str]


def find_roles(grid: ObservationGrid, config: Config) -> Roles:
    headings = [spelled(cell) for cell in grid.header.cells]
    places = {heading: i for i, heading in enumerate(headings) if heading}
    lines = [line for line in grid.lines if any(map(_is_measured, line.cells))]

    def cells(heading: str) -> list[Any]:
        return [line.cells[places[heading]] for line in lines]

    def named(name: str) -> str:
        if not (found := columns_in(headings, [name])):
            raise ValueError(f"{grid.table}: {unknown('column', name, places)}")
        return headings[found[name][0]]

    numeric = [heading for heading in places if any(map(_is_measured, cells(heading)))]
    stated = config.sigma if isinstance(config.sigma, dict) else {None: config.sigma}
    given = {name and named(name): _sigma(value, named) for name, value in stated.items()}
    chosen = [named(name) for name in config.compare]
    errors = [
        h for h in numeric if h not in chosen and (h in given.values() or _is_error(h, places))
    ]
    measured = [heading for heading in numeric if heading not in errors]
    if config.labels is not None:
        labels = list(map(named, config.labels))
    else:
        rest = [heading for heading in places if heading not in (*errors, *chosen)]
        labels = _likely_labels({heading: cells(heading) for heading in rest}, measured, chosen)
    compared = chosen or [heading for heading in measured if heading not in labels]
    if not compared:
        raise ValueError(f"{grid.table} has no numbers to compare, beside {listed(labels)}")
    if twice := [h for h in (*labels, *compared, *errors) if headings.count(h) > 1]:
        raise ValueError(f"{grid.place(grid.header.number)} has two columns for {twice[0]!r}")
    sigmas: dict[str, Any] = {}
    for heading in compared:
        own = given.get(heading, given.get(None)) or _own_error(heading, errors, measured, places)
        sigmas |= {heading: own} if own else {}
    if sigmas and (lacking := [heading for heading in compared if heading not in sigmas]):
        raise ValueError(
            f"{grid.table} has a sigma for {next(iter(sigmas))!r}, but none for {lacking[0]!r}."
            f' Give it one, as in sigma = {{ "{lacking[0]}" = 0.5 }}, or if it is not to be'
            " fitted, set labels or compare"
        )
    return Roles(places, labels, compared, sigmas)


def _sigma(value: Any, named: Any) -> Any:
    if not isinstance(value, str):
        return value
    return Share(float(found[1]) / 100) if (found := SHARE.fullmatch(value)) else named(value)


def _is_measured(cell: Any) -> bool:
    """Also "5 mg" and "<0.1", which are then errors, so that no such column is passed over."""
    return is_numeral(cell) or MEASURED.fullmatch(spelled(cell)) is not None


def _likely_labels(
    columns: dict[str, list[Any]], measured: list[str], chosen: list[str]
) -> list[str]:
    """Those named like a time, or else the first; and what more it takes to tell rows apart.

    That is a column of names, or one of numbers that come again and stand before the data.
    """
    usual = [h for h in columns if USUAL_LABEL.fullmatch(without_unit(h).strip())]
    spare = [heading for heading in measured if heading not in usual]
    if not chosen:  # something has to be compared
        kept = (spare or measured)[-1:]
        columns = {heading: cells for heading, cells in columns.items() if heading not in kept}
    labels = [heading for heading in usual if heading in columns]
    count = max(map(len, columns.values()), default=0)
    if count == 1:
        return labels if usual else [h for h in list(columns)[:1] if h not in measured]
    labels, leading = labels or list(columns)[:1], True

    def distinct(headings: list[str]) -> int:
        return len(set(zip(*(columns[heading] for heading in headings), strict=True)))

    for heading, cells in columns.items():
        if heading not in labels:
            repeats = leading and 2 * len(set(cells)) <= count + 1
            complete = "" not in cells and (
                heading not in measured or not any(map(is_missing, cells))
            )
            fits = complete and (repeats or heading not in measured)
            if fits and distinct([*labels, heading]) > distinct(labels):
                labels.append(heading)
            leading = leading and (heading in labels or heading not in measured)
    return [heading for heading in columns if heading in labels]


def _words(heading: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=\S)(?=[±σ])", " ", heading.replace("+/-", "±"))
    return re.findall(r"[^\W_]+|±", spaced.casefold())


def _subjects(heading: str) -> set[str]:
    """What "prey SD (n)" or "sd(prey)" could be the error of; "" if it does not say."""
    forms = (_words(text) for text in (heading, without_unit(heading)))
    worded = (words for words in forms if ERROR_WORDS.intersection(words))
    return {"".join(w for w in words if w not in ERROR_WORDS | FILLERS) for words in worded}


def _names(heading: str) -> set[str]:
    return {"".join(_words(text)) for text in (heading, without_unit(heading))}


def _is_error(heading: str, places: dict[str, int]) -> bool:
    if not (subjects := _subjects(heading)) or without_unit(heading) == "Se":  # selenium
        return False
    return "" in subjects or any(subjects & _names(other) for other in places if other != heading)


def _own_error(
    heading: str, errors: list[str], measured: list[str], places: dict[str, int]
) -> str | None:
    """The column that is named after it, or else one such as "SD" that follows it."""
    named = [error for error in errors if _subjects(error) & _names(heading)]
    end = min((places[h] for h in measured if places[h] > places[heading]), default=math.inf)
    following = [e for e in errors if "" in _subjects(e) and places[heading] < places[e] < end]
    if len(found := named or following) > 1:
        raise ValueError(f"{listed(found)} could each be the sigma of {heading!r}: set sigma")
    return next(iter(found), None)
