"""Prints a result, for a person or as JSON."""

import dataclasses
import json
import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from thalweg import CalibrationResult, GoalsResult, Maximize, Minimize, Result
from thalweg.base.calibration.misfit import Misfit
from thalweg.base.multiobjective.front import Tradeoff
from thalweg.base.multiobjective.kinds import Kind, in_words
from thalweg.base.result import PRINTED_WIDTH, with_error
from thalweg.cli.config import Config
from thalweg.cli.json_data import as_data, goal_in, result_as_data
from thalweg.cli.results import LEVEL, by_name, intervals, place_of
from thalweg.cli.terminal import echo, inform, printable
from thalweg.cli.text import spelled

PAIRED, FITTING = (
    "Moving towards the winner of each pair",
    "Fitting the outputs to the observations",
)
MOST_ROWS, MOST_SETTINGS = 40, 12  # of a printed table; an export has them all
Labelled = list[tuple[str, str]]


def aim_of(config: Config) -> str:
    """Which way the search goes. Every command says so."""
    if config.engine is not None or config.observed is not None:
        return FITTING if config.engine is None else PAIRED
    kinds = {name: goal.kind for name, goal in config.goals.items()}
    return in_words(kinds or {config.objective: Maximize() if config.maximize else Minimize()})


def aim_in(result: Result, objective: str) -> str:
    goal = goal_in(result)
    if isinstance(result, GoalsResult):
        return in_words(dict(zip(result.goals.names, result.goals.kinds, strict=True)))
    if goal.paired or isinstance(result, CalibrationResult):
        return PAIRED if goal.paired else FITTING
    return in_words({objective: Maximize() if goal.maximize else Minimize()})


def print_result(result: Result, objective: str, as_json: bool) -> None:
    if as_json:
        echo(json.dumps(result_as_data(result)))
    elif goal_in(result).paired:
        for name, value in by_name(result.x).items():
            echo(f"{name}, {value:.6g}" if isinstance(value, float) else f"{name}, {value}")
        inform(f"{PAIRED}: {result.nfev} matches. {result.message}")
    elif isinstance(result, GoalsResult):
        rows, count = _own_rows(result), len(result.goals.names)
        print_labelled([*rows[:count], *_settings(result), *rows[count:]])
        print_front(result)
    elif isinstance(result, CalibrationResult):
        _print_calibration(result)
    else:
        (fun, *facts), goal = _own_rows(result), ("goal", f"{goal_in(result).verb} {objective}")
        print_labelled([fun, *_settings(result), goal, *facts])


def _own_rows(result: Result) -> Labelled:
    """The result's table without the parameters, of which it would show only some."""
    return dataclasses.replace(result, x={}, x_err=None).table()


def _settings(result: Result) -> Labelled:
    errors = {} if result.x_err is None else by_name(result.x_err)
    return [(name, with_error(v, errors.get(name))) for name, v in by_name(result.x).items()]


def print_front(
    result: GoalsResult,
    sheet_rows: Sequence[int] | None = None,
    others: Mapping[str, list[str]] = {},
) -> None:
    """Where the trials come from a sheet, each has a row, and a cell in its `others` columns."""
    if len(front := result.front) < 2:
        return
    answer = next((i for i, point in enumerate(front) if _same(point.x, result.x)), 0)
    shown = sorted({answer, *np.linspace(0, len(front) - 1, MOST_ROWS, dtype=int).tolist()})
    names = list(dict.fromkeys(name for i in shown for name in by_name(front[i].x)))
    settings = names[:MOST_SETTINGS]
    table = [
        ["", "trial" if sheet_rows is None else "row", *result.goals.names, *settings, *others]
    ]
    for i in shown:
        point, x = front[i], by_name(front[i].x)
        values = map(_cell, front.values[i].tolist(), front.errors[i].tolist())
        place = str(place_of(point.trial, sheet_rows))
        cells = [_cell(x.get(name)) for name in settings]
        cells += ["" if point.trial is None else own[point.trial] for own in others.values()]
        table.append(["*" * (i == answer), place, *values, *cells])
    echo("\nThe best trade-offs, by their expected values; * is the one above.")
    print_table(table)
    if len(shown) < len(front) or len(settings) < len(names):
        echo(f"This is a part. thalweg export --table front writes all {len(front)} in full.")


def _same(x: Any, other: Any) -> bool:
    return by_name(x) == by_name(other)


def print_best(
    best: Tradeoff,
    result: GoalsResult,
    wish: Mapping[str, Kind],
    as_json: bool,
    sheet_rows: Sequence[int] | None,
) -> None:
    """The answer to a `wish`, from the models of the `result`."""
    place = place_of(best.trial, sheet_rows)
    if as_json:
        extras = {"goal": {name: str(kind) for name, kind in wish.items()}}
        return echo(json.dumps(extras | as_data(best) | ({"row": place} if sheet_rows else {})))
    numbers = (by_name(own).values() for own in (best.values, best.errors))
    rows = [
        (name, _cell(value, error) + f"  ({wish.get(name)})" * (name in wish))
        for name, value, error in zip(result.goals.names, *numbers, strict=True)
    ]
    rows += [(name, _cell(value)) for name, value in by_name(best.x).items()]
    tried = f"yes, {'as trial' if sheet_rows is None else 'in row'} {place}"
    untried = "no: the model predicts these values, so run it to confirm them"
    print_labelled([*rows, ("tried", untried if place is None else tried)])


def _print_calibration(result: CalibrationResult) -> None:
    (_, misfit), *facts = _own_rows(result)
    goal = goal_in(result)
    assert isinstance(goal, Misfit)
    facts = [(label, text) for label, text in facts if label != "noise"]  # of χ², not of an output
    print_labelled([(goal.label, misfit), *_with_intervals(result), *facts])
    frame = result.to_frame().dropna(subset="residuals")
    if frame.empty:
        return
    table = [["series", "points", "rms residual", "furthest at", "observed", "fitted", "residual"]]
    for series, part in list(frame.groupby("series", sort=False))[:MOST_ROWS]:
        far, rms = (
            part.loc[part["residuals"].abs().idxmax()],
            (part["residuals"] ** 2).mean() ** 0.5,
        )
        numbers = _cell(far["at"]), _cell(far["observed"]), _cell(far["fitted"], far["band"])
        residual = f"{far['residuals']:+.1f} σ"
        table.append([series or "all", str(len(part)), f"{rms:.2f} σ", *numbers, residual])
    echo("")
    print_table(table)
    if frame["series"].nunique() > MOST_ROWS:
        echo("This is a part. thalweg export --table fit writes every observation.")


def _with_intervals(result: CalibrationResult) -> Labelled:
    if (fit := result.posterior) is None or fit.poor:
        return [(name, _cell(value)) for name, value in by_name(result.x).items()]
    texts, ends = dict(_settings(result)), intervals(fit)
    flat = dict(zip(fit.names, fit.flat, strict=True))  # with those that are inactive
    for name, value in by_name(result.x).items():
        texts[name] = f"{value:.4g} ± ∞" if flat[name] else texts[name]
    width = max(map(len, texts.values())) + 3
    for name, (low, high) in ends.items():
        span = (with_error(float(end), (high - low) / 4).split(" ±")[0] for end in (low, high))
        texts[name] = f"{texts[name].ljust(width)}{LEVEL:.0%}: {' to '.join(span)}"
    return list(texts.items())


def _cell(value: Any, error: float = 0.0) -> str:
    if not isinstance(value, float):
        return spelled(value)
    return with_error(float(value), error) if 0 < error < math.inf else f"{value:.6g}"


def print_labelled(rows: Iterable[tuple[str, str]]) -> None:
    rows = [(printable(label), printable(text)) for label, text in rows]
    margin = max(len(label) for label, _ in rows) + 2
    for label, text in rows:
        lines = textwrap.wrap(text, PRINTED_WIDTH, break_long_words=False)
        echo(label.ljust(margin) + ("\n" + " " * margin).join(lines))


def print_table(rows: list[list[str]]) -> None:
    rows = [[" ".join(printable(cell).split()) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        echo("  ".join(map(str.ljust, row, widths)).rstrip())
