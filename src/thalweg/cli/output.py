"""Prints a result, for a person or as JSON."""

import dataclasses
import json
import math
import textwrap
from collections.abc import Mapping
from typing import Any

from thalweg import History, Result, Trial
from thalweg.base.goal import Goal
from thalweg.base.result import PRINTED_WIDTH, with_error
from thalweg.base.trial import FACTS
from thalweg.cli.terminal import echo, inform, printable

TRIAL_FIELDS = ("id", "x", *FACTS, "duration")


def as_data(value: Any) -> Any:
    """Lists, dicts, text and numbers. JSON has no NaN, so that becomes null."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Trial):
        return {name: as_data(getattr(value, name)) for name in TRIAL_FIELDS}
    if dataclasses.is_dataclass(value):
        return {f.name: as_data(getattr(value, f.name)) for f in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {str(key): as_data(item) for key, item in value.items()}
    if isinstance(value, list | tuple | History):
        return list(map(as_data, value))
    return as_data(value.tolist()) if hasattr(value, "tolist") else repr(value)


def direction(maximize: bool, objective: str, paired: bool = False) -> str:
    """Which way the search goes. Every command says so."""
    if paired:
        return "Moving towards the winner of each pair"
    return f"{'Maximising' if maximize else 'Minimising'} {objective}"


def direction_of(result: Result, objective: str) -> str:
    return direction(_goal(result).maximize, objective, _goal(result).paired)


def _goal(result: Result) -> Goal:
    return Goal() if result.problem is None else result.problem.goal


def print_result(result: Result, objective: str, as_json: bool) -> None:
    goal = _goal(result)
    if as_json:
        verb = "maximize" if goal.paired else goal.verb  # the wins of a match
        echo(json.dumps({"success": result.success, "goal": verb, **as_data(result)}))
    elif goal.paired:
        for name, value in by_name(result.x).items():
            echo(f"{name}, {value:.6g}" if isinstance(value, float) else f"{name}, {value}")
        inform(
            f"{direction_of(result, objective)}: {result.nfev} matches. Status: {result.status}."
        )
    else:
        rows = [(printable(label), printable(text)) for label, text in _all_rows(result, objective)]
        margin = max(len(label) for label, _ in rows) + 2
        for label, text in rows:
            lines = textwrap.wrap(text, PRINTED_WIDTH, break_long_words=False)
            echo(label.ljust(margin) + ("\n" + " " * margin).join(lines))


def by_name(x: Any) -> Mapping[str, Any]:
    return x if isinstance(x, Mapping) else {f"x[{i}]": v for i, v in enumerate(x.tolist())}


def _all_rows(result: Result, objective: str) -> list[tuple[str, str]]:
    """The result's own table, but with every parameter."""
    errors = {} if result.x_err is None else by_name(result.x_err)
    parameters = [(name, with_error(v, errors.get(name))) for name, v in by_name(result.x).items()]
    fun, *facts = dataclasses.replace(result, x={}, x_err=None).table()
    return [fun, *parameters, ("goal", f"{_goal(result).verb} {objective}"), *facts]
