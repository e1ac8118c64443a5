"""The search that a sheet's experiments inform, for looking at and for the next batch."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from thalweg import Bayesian, Optimizer, Result
from thalweg.base.multiobjective.kinds import Limit
from thalweg.cli.config import Config
from thalweg.cli.parameters import ParameterSpec
from thalweg.cli.sheets.cells import Point
from thalweg.cli.sheets.others import Others
from thalweg.cli.sheets.reader import Experiment, Sheet
from thalweg.space.recorded import encode_recorded, retire

# A sheet holds nothing of a search but its results, and this method needs nothing else.
METHOD = Bayesian(laboratory=True)
DIGITS = (4, 6, 9, 12)  # of a range: the fewest that keep the constraints
MIN_FOR_PREDICTION = 3  # fewer results say nothing about how much the objective varies


def _informed(config: Config, experiments: list[Experiment], **keywords: Any) -> Optimizer:
    # The number of rows is in the seed, so that a second starting design differs from the first.
    rng = np.random.default_rng([config.seed or 0, len(experiments)])
    optimizer = Optimizer(
        **config.keywords(),
        **keywords,
        method=METHOD if config.method in (None, "bo") else config.method,
        rng=rng,
    )
    for e in experiments:
        told = [] if e.result is None else [replace(e.result, notes=e.others or None)]
        optimizer.add(e.x, *told, retired=True, plate=e.plate, reason=e.reason)
    return optimizer


def _tried(config: Config, sheet: Sheet) -> list[Point]:
    return [e.x for e in sheet.experiments if config.within_parameters(e.x)]


class Analysis:
    """The experiments in the sheet's order. A covariate that is not given has its last value."""

    def __init__(self, config: Config, sheet: Sheet, others: Others) -> None:
        self.config, self.sheet, experiments = config, sheet, sheet.experiments
        self.optimizer = _informed(config, experiments, **others.keywords(_tried(config, sheet)))
        latest = {name: value for e in experiments for name, value in e.x.items()}
        given = {name: value for name, value in config.today.fixed.items() if value is not None}
        self.fixed = {name: latest[name] for name in config.today.fixed if name in latest} | given

    @cached_property
    def result(self) -> Result:
        return self.optimizer.result(fixed=self.fixed or None)


def broken_constraints(config: Config, sheet: Sheet) -> Iterator[tuple[int, str]]:
    """The rows that miss a constraint by more than their rounding, each with its text."""
    space = _informed(config, []).space if config.constraints else None
    for e in sheet.experiments:
        missed = [constraint.text for constraint in config.constraints if not constraint.holds(e.x)]
        if missed and space is not None and (region := space.domain.region) is not None:
            retire(space, e.x)
            if not region.holds(encode_recorded(space, space.read(e.x))):
                yield e.row, missed[0]


class Suggestion(NamedTuple):
    x: Point
    reason: str | None


class Planner:
    """Proposes a batch, in numbers that a person can weigh out."""

    def __init__(
        self, config: Config, sheet: Sheet, others: Others, count: int, plate: str | None
    ) -> None:
        self.config, self.count, self.experiments = config, count, sheet.experiments
        self.plate = plate
        self.pending = [e.x for e in sheet.experiments if e.result is None]
        self.exact = {*others.columns, *config.today.fixed}  # which are never rounded
        # Sorted, so that the order of the rows has no effect.
        rows = sorted(sheet.experiments, key=lambda e: repr((e.x, e.result, e.plate)))
        # A listed row stays a candidate once it has been run, as noise may call for a repeat.
        tried = _tried(config, replace(sheet, experiments=rows)) if sheet.is_listing else []
        self.optimizer = _informed(config, rows, batch_size=count, **others.keywords(tried))

    def propose(self) -> list[Suggestion]:
        """The search cannot see that a point, once it is rounded, is under way already."""
        today = self.config.today
        batch = self._ask(self.count, today.fixed, today.shared)
        new = [own for own in batch if own.x not in self.pending]
        if len(new) < len(batch):
            shared = {name: batch[0].x[name] for name in today.shared if name in batch[0].x}
            new += self._ask(len(batch) - len(new), today.fixed | shared, [])
        return new

    def _ask(self, count: int, fixed: Point, shared: list[str]) -> list[Suggestion]:
        given = {"fixed": fixed, "shared": shared, "exclude": self.config.today.exclude}
        keywords: dict[str, Any] = {key: own for key, own in given.items() if own}
        trials = self.optimizer.ask(count, **keywords, plate=self.plate)
        if not shared:
            return [Suggestion(self._readable([t.x])[0], t.reason) for t in trials]
        points = self._readable([trial.x for trial in trials])  # alike, to stay the same
        return [Suggestion(x, trial.reason) for x, trial in zip(points, trials, strict=True)]

    def _readable(self, points: list[Point]) -> list[Point]:
        for digits in DIGITS:
            shorter = [self._balanced(self._rounded(x, digits)) for x in points]
            if all(map(self._within, shorter, points)):
                return shorter
        return points

    def _rounded(self, x: Point, digits: int) -> Point:
        parameters = self.config.parameters
        return {
            n: v if n in self.exact else _rounded(v, parameters[n], digits) for n, v in x.items()
        }

    def _within(self, short: Point, x: Point) -> bool:
        """Whether rounding keeps the constraints, and the limits on formulas that `x` meets."""
        config = self.config
        kinds = (goal.kind for goal in config.goals.values())
        return (
            all(constraint.holds(short) for constraint in config.constraints)
            and not config.forbids(short)
            and not any(
                kind.excess(kind.sign * kind.formula(x))
                <= 0
                < kind.excess(kind.sign * kind.formula(short))
                for kind in kinds
                if kind.formula and isinstance(kind, Limit)
            )
        )

    def _balanced(self, x: Point) -> Point:
        """Rounded shares of a mixture add up again, if one in it can take the difference."""
        held = {*self.exact, *self.config.today.shared}
        for constraint in self.config.constraints:
            for name, weight in constraint.weights.items():
                parameter = self.config.parameters[name]
                if (
                    not constraint.holds(x)
                    and parameter.smooth
                    and x.get(name)
                    and name not in held
                ):
                    value = float(
                        f"{x[name] + (constraint.bound - constraint.total(x)) / weight:.12g}"
                    )
                    if parameter.bounds[0] <= value <= parameter.bounds[1]:
                        x = x | {name: value}
        return x

    def predictions(self, points: list[Point], name: str) -> list[list[float | None]]:
        """Of one result: the column of means, and that of their errors."""
        known = sum(e.measured and not e.lacks(name) for e in self.experiments)
        if known < MIN_FOR_PREDICTION or not points:
            return [[None] * len(points)] * 2
        means, stds = self.optimizer.predict(points, name if self.config.goals else None)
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
