"""`thalweg show` for a sheet, in the words of its experiments, rows and columns."""

import math
from collections.abc import Iterator
from typing import Any

from thalweg import GoalsResult, Result
from thalweg.base.censored import Censored, limit_and_side
from thalweg.base.result import likeness, with_error
from thalweg.cli.config import Config
from thalweg.cli.effects import print_effects
from thalweg.cli.output import MOST_SETTINGS, print_front, print_labelled, print_table
from thalweg.cli.sheets.model import Analysis
from thalweg.cli.sheets.reader import Experiment
from thalweg.cli.terminal import echo
from thalweg.cli.text import numbered, spelled

BEST_ROWS, MOST_PENDING, MOST_PLATES, MOST_OTHERS = 5, 12, 12, 6  # that are printed
LONGEST_CELL = 40


def print_analysis(found: Analysis) -> None:
    config, result, experiments = found.config, found.result, found.sheet.experiments
    print_labelled(_answer(found))
    if isinstance(result, GoalsResult) and len(result.front) > 1:
        others = _other_columns(experiments)
        cells = {name: [_cell(e.others.get(name)) for e in experiments] for name in others}
        print_front(result, [e.row for e in experiments], cells)
    elif config.maximize is not None:
        _print_best_rows(config, experiments)
    for name in config.results:
        print_effects(found.optimizer, name, "experiments", name if config.goals else None)
    _print_sources(result, config)
    if waiting := [e for e in experiments if e.result is None and e.reason]:
        echo("\nUnder way:")
        shown = waiting[:MOST_PENDING]
        table = [[str(e.row), *_settings(config, e), e.reason or ""] for e in shown]
        print_table([["row", *list(config.parameters)[:MOST_SETTINGS], "why"], *table])
        if rest := [e.row for e in waiting[len(shown) :]]:
            echo(f"And {numbered('row', rest)}.")


def remarks(found: Analysis) -> str:
    """What the report says of the answer, beside its numbers."""
    lines = list(_answer(found))
    said = [": ".join(lines[0]), *(text for label, text in lines[1:] if label == "caution")]
    if today := [f"{name} at {_cell(value)}" for name, value in found.fixed.items()]:
        said.append(f"that is with {' and '.join(today)}, as today")
    return " ".join(f"{text[0].upper()}{text[1:]}." for text in said)


def _answer(found: Analysis) -> Iterator[tuple[str, str]]:
    config, result, experiments = found.config, found.result, found.sheet.experiments
    same = [e for e in experiments if e.measured and e.x == result.x]
    tried = f"the settings of {numbered('row', [e.row for e in same])}"
    if not same:
        tried = "settings that have not been tried: run them to confirm the prediction"
    if isinstance(result, GoalsResult) and not len(result.front):
        yield "nearest", f"{tried}. No experiment meets all the limits yet"
    elif not any(e.measured and config.within_parameters(e.x) for e in experiments) and same:
        yield "nearest", f"{tried}. No experiment lies within today's settings yet"
    elif isinstance(result, GoalsResult) and len(result.front) > 1:
        yield "best balance", tried
    else:
        yield "best so far", tried
    for name in config.parameters:
        if name in result.x:
            out = "  (excluded today)" * (result.x[name] in config.today.exclude.get(name, ()))
            yield name, _setting(result, name) + "  (as it is today)" * (name in found.fixed) + out
    verb = "maximize" if config.maximize else "minimize"
    results = {config.objective: result}
    if isinstance(result, GoalsResult):
        results = {name: result.of(name) for name in config.goals}
    for name, own in results.items():
        measured = [e.values(config.objective).get(name) for e in same]
        yield name, _value(own, [value for value in measured if value is not None])
    if same and (cells := list(same[0].others.items())[:MOST_SETTINGS]):
        yield f"also in row {same[0].row}", "; ".join(f"{n}: {_cell(c)}" for n, c in cells)
    if same and same[0].reason:
        yield "why it was run", same[0].reason
    wanted = [f"{name}: {goal.kind}" for name, goal in config.goals.items()]
    yield "goal", "; ".join(wanted) or f"{verb} {config.objective}"
    if scatter := [f"{own.noise:.2g} in {name}" for name, own in results.items() if own.noise > 0]:
        yield "scatter", f"one experiment is typically off by {', '.join(scatter)}"
    if result.message.startswith("No trend") or " No trend" in result.message:
        yield (
            "caution",
            "no setting has been seen to matter yet, so this may be no better than others",
        )
    failed, pending = sum(e.failed for e in experiments), sum(not e.result for e in experiments)
    counts = {"with a result": len(experiments) - failed - pending, "under way": pending}
    counts["failed"] = failed
    yield "experiments", ", ".join(f"{count} {state}" for state, count in counts.items() if count)


def _setting(result: Result, name: str) -> str:
    value, error = result.x[name], (result.x_err or {}).get(name)
    text = f"{value:.6g}" if isinstance(value, float) else spelled(value)
    return (
        f"{text}  (the best is within about {error:.2g} of this)"
        if 0 < (error or 0) < math.inf
        else text
    )


def _value(own: Result, measured: list[Any]) -> str:
    cells = ", ".join(map(_cell, measured[:BEST_ROWS])) + ", …" * (len(measured) > BEST_ROWS)
    if math.isnan(own.fun):
        return "not known yet"
    if measured and all(isinstance(value, Censored) for value in measured):
        return f"{cells} measured"  # the model's error is that of a value beyond the limit
    if 0 < own.fun_err < math.inf:
        return f"{with_error(own.fun, own.fun_err)} expected" + f"; measured {cells}" * bool(cells)
    doubt = "; repeat an experiment to learn how much of this is luck" * math.isnan(own.fun_err)
    return f"{cells} measured{doubt}" if cells else f"{own.fun:.6g}"


def _print_best_rows(config: Config, experiments: list[Experiment]) -> None:
    name, sign = config.objective, -1 if config.maximize else 1
    measured = [(e.values(name)[name], e) for e in experiments if e.measured]
    measured.sort(key=lambda pair: [sign * part for part in limit_and_side(pair[0])])
    if len(best := measured[:BEST_ROWS]) < 2:
        return
    others = _other_columns([e for _, e in best])
    table = [["row", name, *list(config.parameters)[:MOST_SETTINGS], *others]]
    for value, e in best:
        cells = (_cell(e.others.get(other)) for other in others)
        table.append([str(e.row), _cell(value), *_settings(config, e), *cells])
    echo(f"\nThe {'highest' if config.maximize else 'lowest'} measured {name}:")
    print_table(table)


def _print_sources(result: Result, config: Config) -> None:
    if result.related:
        echo("\nHow alike each earlier campaign is so far, from -1 to 1:")
        print_table([[name, *likeness(own)] for name, own in result.related.items()])
    if result.plates:
        name = result.goals.names[result.goals.lead] if isinstance(result, GoalsResult) else None
        echo(f"\nHow far {name or config.objective} lies above the average on each plate:")
        shifts = list(result.plates.items())[-MOST_PLATES:]
        print_table([[spelled(plate), f"{shift:+.2g}"] for plate, shift in shifts])


def _other_columns(experiments: list[Experiment]) -> list[str]:
    fullest = sorted(experiments, key=lambda e: -len(e.others))  # has them in the sheet's order
    return list(dict.fromkeys(name for e in fullest for name in e.others))[:MOST_OTHERS]


def _settings(config: Config, experiment: Experiment) -> list[str]:
    return [_cell(experiment.x.get(name)) for name in config.parameters][:MOST_SETTINGS]


def _cell(value: Any) -> str:
    text = f"{value:.6g}" if isinstance(value, float) else spelled(value)
    return text if len(text) <= LONGEST_CELL else f"{text[: LONGEST_CELL - 1]}…"
