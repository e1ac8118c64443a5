"""The search that a sheet's experiments inform, for looking at and for the next batch."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from thalweg import Optimizer, Real, Result
from thalweg.base.multiobjective.front import Front, Tradeoff
from thalweg.base.multiobjective.kinds import Limit
from thalweg.cli.config import Config
from thalweg.cli.parameters import ParameterSpec
from thalweg.cli.sheets.reader import Experiment, Point, Sheet
from thalweg.running.goal_result import GoalsResult

# A sheet holds nothing of a search but its results, and this method needs nothing else.
METHOD = "bo"
DIGITS = (4, 6, 9, 12)  # of a range: the fewest that keep the constraints
MIN_FOR_PREDICTION = 3  # fewer results say nothing about how much the objective varies


def findings(config: Config, sheet: Sheet) -> Optimizer | Result:
    """What to show. Uneven levels are plotted as a range, but the answer is one of them."""
    shown = _modelled(config, sheet)
    if not any(parameter.levels for parameter in config.parameters.values()):
        return shown
    planner = Planner(config, sheet, 1, sort=not config.goals)  # a front names its trials
    ranked = planner.optimizer.result()
    # The errors of the ranks mean nothing to the user.
    x_err = ranked.x_err and ranked.x_err | dict.fromkeys(planner.levelled, math.nan)
    problem = ranked.problem and ranked.problem._replace(declared=shown.space.declared)
    own = {"x": planner.values(ranked.x), "x_err": x_err, "cov": None, "problem": problem}
    answer = replace(ranked, **own, history=shown.history)
    if not isinstance(ranked, GoalsResult):
        return answer
    points = [replace(point, x=planner.values(point.x)) for point in ranked.front]
    fields: dict[str, Any] = dict(vars(answer))
    fields["front"] = Front(ranked.goals, points, ranked.front._reference)
    return InLevels(**fields, _ranked=ranked, _planner=planner, _shown=shown)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class InLevels(GoalsResult):
    """A result among the ranks of uneven levels, which takes and gives the levels themselves."""

    _ranked: GoalsResult
    _planner: "Planner"
    _shown: Optimizer

    def predict(self, xs: Any, goal: str | int | None = None) -> tuple[np.ndarray, np.ndarray]:
        points = map(self._shown.space.present, self._shown.space.read_many(xs))
        return self._ranked.predict(list(map(self._planner.ranks, points)), goal)

    def best(self, goals: Mapping[str | int, Any], *, tried: bool = False) -> Tradeoff:
        found = self._ranked.best(goals, tried=tried)
        return replace(found, x=self._planner.values(found.x))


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

    def __init__(self, config: Config, sheet: Sheet, count: int, sort: bool = True) -> None:
        self.config, self.count, self.experiments = config, count, sheet.experiments
        self.pending = [e.x for e in sheet.experiments if e.result is None]
        self.levelled = {name: p for name, p in config.parameters.items() if p.levels}
        keywords: dict[str, Any] = config.keywords() | {"batch_size": count}
        for name, parameter in self.levelled.items():
            keywords["space"][name] = Real(0, len(parameter.levels) - 1, step=1)
        keywords["x0"] = keywords["x0"] and self.ranks(keywords["x0"])
        keywords["constraints"] = [
            c.for_scipy(config.parameters, self.values) for c in config.constraints
        ]
        for name, formula in config.formulas.items():
            kind = keywords["goals"][name]
            keywords["goals"][name] = replace(kind, formula=lambda x, f=formula: f(self.values(x)))
        rows = sheet.experiments
        if sort:  # so that the order of the rows has no effect
            rows = sorted(rows, key=lambda e: repr((e.x, e.result)))
        self.optimizer = _informed(config, keywords, [e._replace(x=self.ranks(e.x)) for e in rows])

    def ranks(self, x: Point) -> Point:
        return x | {name: p.rank(x[name]) for name, p in self.levelled.items() if name in x}

    def values(self, x: Point) -> Point:
        return x | {name: p.level(x[name]) for name, p in self.levelled.items()}

    def propose(self) -> list[Point]:
        """The search cannot see that a point, once it is rounded, is under way already."""
        points = self._ask(self.count)
        new = [x for x in points if x not in self.pending]
        return new + self._ask(len(points) - len(new))

    def _ask(self, count: int) -> list[Point]:
        return [self._readable(self.values(trial.x)) for trial in self.optimizer.ask(count)]

    def _readable(self, x: Point) -> Point:
        for digits in DIGITS:
            short = {
                name: _rounded(x[name], p, digits) for name, p in self.config.parameters.items()
            }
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
                if not constraint.holds(x) and (parameter := self.config.parameters[name]).smooth:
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
        means, stds = self.optimizer.predict(list(map(self.ranks, points)), goal)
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
