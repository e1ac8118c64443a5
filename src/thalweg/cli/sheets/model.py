"""The search that a sheet's experiments inform, for looking at and for the next batch."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from thalweg import Optimizer, Real, Result, TrialState
from thalweg.cli.config import Config
from thalweg.cli.parameters import ParameterSpec
from thalweg.cli.sheets.reader import Experiment, Point, Sheet

# A sheet holds nothing of a search but its results, and this method needs nothing else.
METHOD = "bo"
DIGITS = (4, 6, 9, 12)  # of a range: the fewest that keep the constraints
MIN_FOR_PREDICTION = 3  # fewer results say nothing about how much the objective varies


def findings(config: Config, sheet: Sheet) -> Optimizer | Result:
    """What to show. Uneven levels are plotted as a range, but the answer is one of them."""
    shown = _modelled(config, sheet)
    if not any(parameter.levels for parameter in config.parameters.values()):
        return shown
    answer = Planner(config, sheet, 1).answer()
    problem = answer.problem and answer.problem._replace(declared=shown.space.declared)
    return replace(answer, history=shown.history, problem=problem)


def _modelled(config: Config, sheet: Sheet) -> Optimizer:
    """The experiments in the user's units and order. Levels become their range."""
    keywords = config.keywords()
    keywords["space"] |= {
        name: Real(*p.bounds) for name, p in config.parameters.items() if p.levels
    }
    keywords["constraints"] = [
        constraint.for_scipy(config.parameters, None) for constraint in config.constraints
    ]
    return _informed(config, keywords, sheet.experiments)


def broken_constraints(config: Config, sheet: Sheet) -> Iterator[tuple[int, str]]:
    """The rows that miss a constraint by more than their rounding, each with its text."""
    space = _modelled(config, Sheet()).space if config.constraints else None
    for row, x, _ in sheet.experiments:
        missed = [constraint.text for constraint in config.constraints if not constraint.holds(x)]
        if missed and space is not None and (region := space.domain.region) is not None:
            space.retire(x)
            if not region.holds(space.encode_recorded(space.read(x))):
                yield row, missed[0]


def _informed(config: Config, keywords: dict[str, Any], experiments: list[Experiment]) -> Optimizer:
    # The count is in the seed, so that a second starting design differs from the first.
    rng = np.random.default_rng([config.seed or 0, len(experiments)])
    optimizer = Optimizer(**keywords, method=config.method or METHOD, rng=rng)
    for _, x, result in experiments:
        optimizer.add(x, *([] if result is None else [result]), retired=True)
    return optimizer


class Planner:
    """Searches among the ranks of uneven levels, so that it proposes no value between them."""

    def __init__(self, config: Config, sheet: Sheet, count: int) -> None:
        self.config, self.count = config, count
        self.pending = [e.x for e in sheet.experiments if e.result is None]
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
        return x | {name: p.level(x[name]) for name, p in self.levelled.items()}

    def answer(self) -> Result:
        """Without the errors of the ranks, which mean nothing to the user."""
        found = self.optimizer.result()
        x_err = found.x_err and found.x_err | dict.fromkeys(self.levelled, math.nan)
        return replace(found, x=self._values(found.x), x_err=x_err, cov=None)

    def propose(self) -> list[Point]:
        """The search cannot see that a point, once it is rounded, is under way already."""
        points = self._ask(self.count)
        new = [x for x in points if x not in self.pending]
        return new + self._ask(len(points) - len(new))

    def _ask(self, count: int) -> list[Point]:
        return [self._readable(self._values(trial.x)) for trial in self.optimizer.ask(count)]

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
                if not constraint.holds(x) and (parameter := self.config.parameters[name]).smooth:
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


def _rounded(value: Any, parameter: ParameterSpec, digits: int) -> Any:
    low, high = parameter.bounds if parameter.smooth else (0, 0)
    logarithmic = getattr(parameter.kind, "log", False)
    size = min(high - low, abs(value) if logarithmic or math.isinf(high - low) else math.inf)
    if not size:
        return value
    return min(max(round(value, digits - 1 - math.floor(math.log10(size))) + 0.0, low), high)


def _to_two_digits(mean: float, std: float) -> list[float | None]:
    places = 1 - math.floor(math.log10(std)) if 0 < std < math.inf else 15
    return [round(mean, places) + 0.0, round(std, places)]
