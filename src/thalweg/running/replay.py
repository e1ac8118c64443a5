"""A run's results in a new optimizer, since a `Result` keeps no model."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from thalweg.base.outcome import Outcome
from thalweg.base.result import Result
from thalweg.base.trial import Trial, TrialState
from thalweg.running.optimizer import Optimizer


def replayed(result: Result) -> Optimizer:
    """With the named parameters and the results of a run that has one objective."""
    assert result.problem is not None
    declared, goal = result.problem
    complete = [t for t in result.history if t.state is TrialState.COMPLETE and t.row is not None]
    rows = np.reshape([t.row for t in complete], (len(complete), len(declared.low)))
    space, unbounded = declared.parameters(retired=True), np.isinf(declared.high - declared.low)
    middle = np.clip(np.median(rows, axis=0), declared.low, declared.high)
    x0 = {name: middle[j] for j, name in enumerate(space) if unbounded[j]}
    outcomes = (alone(t, t.value, t.err) for t in complete)
    return told(rows, outcomes, x0=x0 or None, space=space, maximize=goal.maximize)


def alone(trial: Trial, value: float, err: float | None, column: int = 0) -> Outcome:
    """One of the trial's values, with all else that a model of it would use."""
    details, errors = trial.outcome.details, () if err is None or math.isnan(err) else (err,)
    details = details._replace(censored=tuple(details.censored[column : column + 1]))
    return Outcome((value,), errors, reports=trial.reports, details=details)


def told(rows: np.ndarray, outcomes: Iterable[Outcome], **keywords: Any) -> Optimizer:
    optimizer = Optimizer(**keywords, rng=0)
    for row, outcome in zip(rows, outcomes, strict=True):
        optimizer._run.add(row, outcome)
    return optimizer
