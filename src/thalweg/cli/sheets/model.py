"""The search that a sheet's experiments inform, for looking at and for the next batch."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from thalweg import Optimizer
from thalweg.base.multiobjective.kinds import Limit
from thalweg.cli.config import Config
from thalweg.cli.parameters import ParameterSpec
from thalweg.cli.sheets.reader import Experiment, Point, Sheet

# A sheet holds nothing of a search but its results, and this method needs nothing else.
METHOD = "bo"
DIGITS = (4, 6, 9, 12)  # of a range: the fewest that keep the constraints
MIN_FOR_PREDICTION = 3  # fewer results say nothing about how much the objective varies


def broken_constraints(config: Config, sheet: Sheet) -> Iterator[tuple[int, str]]:
    """The rows that miss a constraint by more than their rounding, each with its text."""
    space = informed(config, []).space if config.constraints else None
    for row, x, _ in sheet.experiments:
        missed = [constraint.text for constraint in config.constraints if not constraint.holds(x)]
        if missed and space is not None and (region := space.domain.region) is not None:
            space.retire(x)
            if not region.holds(space.encode_recorded(space.read(x))):
                yield row, missed[0]


def informed(config: Config, experiments: list[Experiment], count: int | None = None) -> Optimizer:
    # The number of rows is in the seed, so that a second starting design differs from the first.
    rng = np.random.default_rng([config.seed or 0, len(experiments)])
    method = config.method or METHOD
    optimizer = Optimizer(**config.keywords(), method=method, batch_size=count, rng=rng)
    for _, x, result in experiments:
        optimizer.add(x, *([] if result is None else [result]), retired=True)
    return optimizer


class Planner:
    """Proposes a batch, in numbers that a person can weigh out."""

    def __init__(self, config: Config, sheet: Sheet, count: int) -> None:
        self.config, self.count, self.experiments = config, count, sheet.experiments
        self.pending = [e.x for e in sheet.experiments if e.result is None]
        # Sorted, so that the order of the rows has no effect.
        rows = sorted(sheet.experiments, key=lambda e: repr((e.x, e.result)))
        self.optimizer = informed(config, rows, count)

    def propose(self) -> list[Point]:
        """The search cannot see that a point, once it is rounded, is under way already."""
        points = self._ask(self.count)
        new = [x for x in points if x not in self.pending]
        return new + self._ask(len(points) - len(new))

    def _ask(self, count: int) -> list[Point]:
        return [self._readable(trial.x) for trial in self.optimizer.ask(count)]

    def _readable(self, x: Point) -> Point:
        for digits in DIGITS:
            short = {name: _rounded(x[name], self.config.parameters[name], digits) for name in x}
            short = self._balanced(short)
            if all(c.holds(short) for c in self.config.constraints) and self._within(short, x):
                return short
        return x

    def _within(self, short: Point, x: Point) -> bool:
        """Whether rounding keeps the limits on formulas that `x` meets."""
        kinds = (goal.kind for goal in self.config.goals.values())
        return not any(
            kind.excess(kind.sign * kind.formula(x))
            <= 0
            < kind.excess(kind.sign * kind.formula(short))
            for kind in kinds
            if kind.formula and isinstance(kind, Limit)
        )

    def _balanced(self, x: Point) -> Point:
        """Rounded shares of a mixture add up again, if one of them can take the difference."""
        for constraint in self.config.constraints:
            for name, weight in constraint.weights.items():
                parameter = self.config.parameters[name]
                if not constraint.holds(x) and parameter.smooth and name in x:
                    value = float(
                        f"{x[name] + (constraint.bound - constraint.total(x)) / weight:.12g}"
                    )
                    if parameter.bounds[0] <= value <= parameter.bounds[1]:
                        x = x | {name: value}
        return x

    def predictions(self, points: list[Point], name: str) -> list[list[float | None]]:
        """Of one result: the column of means, and that of their errors."""
        known = sum(not (e.result is None or e.failed or e.lacks(name)) for e in self.experiments)
        if known < MIN_FOR_PREDICTION or not points:
            return [[None] * len(points)] * 2
        goal = name if self.config.goals else None
        means, stds = self.optimizer.predict(points, goal)
        pairs = map(_to_two_digits, means.tolist(), stds.tolist())
        return list(map(list, zip(*pairs, strict=True)))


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
