"""A campaign of experiments that is kept in a spreadsheet."""

import math
from pathlib import Path
from typing import Any

import click
import numpy as np

from thalweg import Optimizer, Real, TrialState
from thalweg.cli.config import Config
from thalweg.cli.parameters import ParameterSpec
from thalweg.cli.sheets.reader import Experiment, Sheet, columns_in, read_sheet
from thalweg.cli.tables.files import append_rows, csv_text, write_table
from thalweg.cli.text import listed

# A sheet holds nothing of a search but its results, and this method needs nothing else.
METHOD = "bo"
DIGITS = (4, 6, 9, 12)  # of a range: the fewest that keep the constraints
MIN_FOR_PREDICTION = 3  # fewer results say nothing about how much the objective varies
PREDICTIONS = ["predicted", "predicted_std"]
Point = dict[str, Any]


def modelled(config: Config, sheet: Sheet) -> Optimizer:
    """The experiments in the user's units and order, to look at. Levels become their range."""
    keywords = config.keywords()
    keywords["space"] |= {
        name: Real(*p.bounds) for name, p in config.parameters.items() if p.levels
    }
    keywords["constraints"] = [
        constraint.for_scipy(config.parameters, None) for constraint in config.constraints
    ]
    return _informed(config, keywords, sheet.experiments)


def _informed(config: Config, keywords: dict[str, Any], experiments: list[Experiment]) -> Optimizer:
    # The count is in the seed, so that a second starting design differs from the first.
    rng = np.random.default_rng([config.seed or 0, len(experiments)])
    optimizer = Optimizer(**keywords, method=config.method or METHOD, rng=rng)
    for _, x, result in experiments:
        optimizer.add(x, *([] if result is None else [result]))
    return optimizer


class Planner:
    """Searches among the ranks of uneven levels, so that it proposes no value between them."""

    def __init__(self, config: Config, sheet: Sheet, count: int) -> None:
        self.config, self.count = config, count
        self.levelled = {name: p for name, p in config.parameters.items() if p.levels}
        keywords: dict[str, Any] = config.keywords() | {"batch_size": count}
        for name, parameter in self.levelled.items():
            keywords["space"][name] = Real(0, len(parameter.levels) - 1, step=1)
        keywords["x0"] = keywords["x0"] and self._ranks(keywords["x0"])
        keywords["constraints"] = [
            c.for_scipy(config.parameters, self._values) for c in config.constraints
        ]
        # Sorted, so that the order of the rows has no effect.
        rows = sorted(sheet.experiments, key=lambda e: repr((e.x, e.result)))
        self.optimizer = _informed(config, keywords, [e._replace(x=self._ranks(e.x)) for e in rows])

    def _ranks(self, x: Point) -> Point:
        return x | {name: p.rank(x[name]) for name, p in self.levelled.items() if name in x}

    def _values(self, x: Point) -> Point:
        return x | {name: p.levels[round(x[name])] for name, p in self.levelled.items()}

    def propose(self) -> list[Point]:
        return [self._readable(self._values(trial.x)) for trial in self.optimizer.ask(self.count)]

    def _readable(self, x: Point) -> Point:
        for digits in DIGITS:
            short = {
                name: _rounded(x[name], p, digits) for name, p in self.config.parameters.items()
            }
            short = self._balanced(short)
            if all(constraint.holds(short) for constraint in self.config.constraints):
                return short
        return x

    def _balanced(self, x: Point) -> Point:
        """Rounded shares of a mixture add up again, if one of them can take the difference."""
        for constraint in self.config.constraints:
            for name, weight in constraint.weights.items():
                if not constraint.holds(x) and _is_smooth(
                    parameter := self.config.parameters[name]
                ):
                    value = float(
                        f"{x[name] + (constraint.bound - constraint.total(x)) / weight:.12g}"
                    )
                    if parameter.bounds[0] <= value <= parameter.bounds[1]:
                        x = x | {name: value}
        return x

    def predictions(self, points: list[Point]) -> list[list[float | None]]:
        known = sum(trial.state is TrialState.COMPLETE for trial in self.optimizer.history)
        if known < MIN_FOR_PREDICTION or not points:
            return [[None, None]] * len(points)
        means, stds = self.optimizer.predict([self._ranks(x) for x in points])
        return list(map(_to_two_digits, means.tolist(), stds.tolist()))


def _is_smooth(parameter: ParameterSpec) -> bool:
    return isinstance(parameter.kind, Real) and parameter.kind.step is None


def _rounded(value: Any, parameter: ParameterSpec, digits: int) -> Any:
    low, high = parameter.bounds if _is_smooth(parameter) else (0, 0)
    logarithmic = getattr(parameter.kind, "log", False)
    size = min(high - low, abs(value) if logarithmic or math.isinf(high - low) else math.inf)
    if not size:
        return value
    return min(max(round(value, digits - 1 - math.floor(math.log10(size))) + 0.0, low), high)


def _to_two_digits(mean: float, std: float) -> list[float | None]:
    places = 1 - math.floor(math.log10(std)) if 0 < std < math.inf else 15
    return [round(mean, places) + 0.0, round(std, places)]


def suggest_next(config: Config, path: Path | None, count: int, append: bool) -> None:
    if path is not None and not path.exists() and not append:
        raise ValueError(f"there is no {path}. To begin it with a starting design, add --append")
    sheet = read_sheet(path, config) if path is not None and path.exists() else Sheet()
    planner = Planner(config, sheet, count)
    points = planner.propose()
    header = [*config.parameters, config.objective, *([config.error] if config.error else [])]
    blanks = [None] * (len(header) - len(config.parameters))
    predictions = planner.predictions(points)
    rows = [[*x.values(), *blanks, *more] for x, more in zip(points, predictions, strict=True)]
    header += [name + "_" * (name in header) for name in PREDICTIONS]
    click.echo(csv_text([header, *rows]), nl=False)
    print_notes(config, sheet)
    if len(points) < count:
        click.echo(f"Only {len(points)} untried settings are left.", err=True)
    if repeats := [e.row for e in sheet.experiments if e.x in points]:
        click.echo(f"Repeats of {_rows(repeats)} are meant: they measure the noise.", err=True)
    if append and path is not None:
        _append(path, sheet, header, rows)
        click.echo(f"Added {len(rows)} rows to {path}.", err=True)


def _append(path: Path, sheet: Sheet, header: list[str], rows: list[list[Any]]) -> None:
    if sheet.table is None:
        return write_table(path, [header, *rows])
    if not sheet.header:
        return append_rows(sheet.table, [header, *rows], sheet.decimal)
    source = {at[0]: header.index(name) for name, at in columns_in(sheet.header, header).items()}
    places = range(len(sheet.header))
    laid_out = [[row[source[i]] if i in source else None for i in places] for row in rows]
    append_rows(sheet.table, laid_out, sheet.decimal)


def print_notes(config: Config, sheet: Sheet) -> None:
    """What was read, so that a row that was taken in another sense than meant gets noticed."""
    results = [experiment.result for experiment in sheet.experiments]
    pending = results.count(None)
    failed = sum(result is not None and math.isnan(result.value) for result in results)
    counts = f"Read {len(results) - pending - failed} results, {pending} pending, {failed} failed."
    notes = [counts if results else "There are no experiments yet."]
    if sheet.skipped:
        notes.append(f"Skipped {_rows(sheet.skipped)}: no experiment there.")
    for name, parameter in config.parameters.items():
        if not parameter.options:
            low, high = parameter.bounds
            if rows := [e.row for e in sheet.experiments if not low <= e.x[name] <= high]:
                notes.append(f"{name!r} is out of bounds in {_rows(rows)}, which the model uses.")
    click.echo("\n".join(notes), err=True)


def _rows(numbers: list[int]) -> str:
    return f"row{'s' * (len(numbers) > 1)} {listed(numbers)}"
