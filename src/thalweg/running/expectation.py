"""One goal's model, for those who look at a run. A plain `Result` gets a new fit."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from thalweg.base.multiobjective.goals import Goals
from thalweg.base.outcome import Outcome
from thalweg.base.result import Result
from thalweg.base.trial import Trial
from thalweg.methods.bayesian import Bayesian
from thalweg.running.goal_result import GoalsResult, predicted
from thalweg.running.optimizer import Optimizer
from thalweg.running.related import VALUE
from thalweg.space.declaration import Declaration
from thalweg.space.space import Space
from thalweg.surrogate.error_bars import widening
from thalweg.surrogate.prediction import Predictor

LEAST_FREEDOM = 2


@dataclass(frozen=True)
class Expectation:
    """It takes rows, (m, p), in the user's units. An inactive parameter may be anything, or NaN.

    Attributes
    ----------
    column, sign
        The goal's position, and −1 if it is maximised. None stands for a run's one objective.
    """

    space: Space
    column: int | None
    sign: float
    _predict: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
    _predictor: Callable[[], Predictor]

    @classmethod
    def of(cls, source: Optimizer | Result, goal: str | int | None = None) -> Self:
        """Left out, `goal` is the first to optimise."""
        if isinstance(source, GoalsResult):
            space, goals, answer = source._space, source.goals, source._answer
        else:
            optimizer = source if isinstance(source, Optimizer) else _replayed(source)
            with optimizer._turn.lock:
                run = optimizer._run.refreshed()
                if not isinstance(own := run.goal, Goals):
                    if goal is not None:
                        raise ValueError(f"there is no goal {goal!r}: the run was not given goals")
                    predictor = run.driver.analysis.predictor()
                    predict = partial(_of_one, predictor, run.space, sign := own.to_losses(1.0))
                    return cls(run.space, None, sign, predict, lambda: predictor)
                space, goals, answer = run.space, own, run.driver.analysis.answer()
        j = goals.lead if goal is None else goals.index(goal)
        predict = partial(predicted, answer, goals, space, goal=j)
        predict = partial(_where_defined, predict) if j in goals.formulas else predict
        return cls(space, j, goals.signs[j], predict, lambda: answer.predictor._models(j)[0])

    def predict(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The expected values and their standard errors, each (m,); NaN where undefined."""
        return self._predict(_whole(self.space, rows))

    def covariance(self, rows: np.ndarray, std: np.ndarray) -> np.ndarray:
        """The process gives the correlations. `std` allows for its warp and its other doubts."""
        if not std.any():  # a formula
            return np.zeros((len(rows),) * 2)
        own = self._predictor().model.joint(self.space.encode(_whole(self.space, rows)))[1]
        factors = std / np.sqrt(np.maximum(own.diagonal(), np.finfo(float).tiny))
        return np.asarray(own * factors * factors[:, None])

    def bias(self, rows: np.ndarray) -> np.ndarray:
        """The part of the error that comes of stopped trials, and that no average lessens; (m,)."""
        return self._predictor().bias(self.space.encode(_whole(self.space, rows)))

    @property
    def widening(self) -> float:
        """For errors of differences, which rest on a scale that few results leave in doubt."""
        predictor = self._predictor()
        if predictor.data.campaign:  # whose errors allow for that
            return 1.0
        results, coefficients = predictor.model.targets.features.shape
        return widening(max(results - min(coefficients, results // 2) - 1, LEAST_FREEDOM))


def _of_one(
    predictor: Predictor, space: Space, sign: float, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    mean, std = predictor.predict(space.encode(rows), space.context(rows))
    return sign * mean, std


def _where_defined(
    formula: Callable[..., Any], points: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A view reaches points that the search never tried, where a user's formula may raise."""
    try:
        with np.errstate(all="ignore"):
            return formula(points)
    except (ArithmeticError, LookupError, ValueError):
        if (half := len(points) // 2) == 0:
            return np.full(1, np.nan), np.zeros(1)
    parts = (_where_defined(formula, some) for some in (points[:half], points[half:]))
    mean, std = map(np.concatenate, zip(*parts, strict=True))
    return mean, std


def _whole(space: Space, rows: np.ndarray) -> np.ndarray:
    return np.asarray(space.at_rest(np.where(np.isnan(rows), space.start, rows)))


def _replayed(result: Result) -> Optimizer:
    """With the parameters and the results of a run that has one objective."""
    assert result.problem is not None
    declared, goal = result.problem
    complete = [t for t in result.history if math.isfinite(t.value) and t.row is not None]
    rows = np.reshape([t.row for t in complete], (len(complete), len(declared.low)))
    space, unbounded = declared.parameters(), np.isinf(declared.high - declared.low)
    middle = np.clip(np.median(rows, axis=0), declared.low, declared.high)
    x0 = {name: middle[j] for j, name in enumerate(space) if unbounded[j]}
    outcomes = (alone(t, t.value, t.err) for t in complete)
    return told(
        rows, outcomes, declared, x0=x0 or None, space=space, **alike(result, goal.maximize)
    )


def alike(result: Result, maximize: bool, goal: str | None = None) -> dict[str, Any]:
    """The keywords that give an optimizer of this one goal the run's kind of model."""
    if result._campaign is None or result.problem is None:
        return {"maximize": maximize}
    others = set(result.problem.goal.names) - {goal}
    related = {
        campaign: {
            VALUE if name == goal else name: table[name] for name in table if name not in others
        }
        for campaign, table in result._campaign.items()
        if goal is None or goal in table
    }
    return {"maximize": maximize, "related": related, "method": Bayesian(laboratory=True)}


def alone(trial: Trial, value: float, err: float | None, column: int = 0) -> Outcome:
    """One of the trial's values, with all else that a model of it would use."""
    details, errors = trial.outcome.details, () if err is None or math.isnan(err) else (err,)
    details = details._replace(censored=tuple(details.censored[column : column + 1]))
    return Outcome((value,), errors, reports=trial.reports, details=details)


def labels_in(declared: Declaration) -> list[int]:
    """The parameters that only name candidates: choices that offer nothing but None."""
    listed = declared.options.items()
    return [
        j for j, options in listed if options[0] is None and options[1:] and not declared.high[j]
    ]


def told(
    rows: np.ndarray, outcomes: Iterable[Outcome], declared: Declaration, **keywords: Any
) -> Optimizer:
    """An optimizer with these results, whose rows may have options that were `declared` retired."""
    optimizer, rows = Optimizer(**keywords, rng=0), rows.copy()
    labels = labels_in(declared)
    rows[:, labels] = 0
    retired = {j: options for j, options in declared.options.items() if j not in labels}
    optimizer.space.declared.options.update(retired)
    for row, outcome in zip(_whole(optimizer.space, rows), outcomes, strict=True):
        optimizer._run.add(row, outcome)
    return optimizer
