"""An Optuna study as a `Result`, for the plots, the report and the commands that look at one."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import optuna
from optuna.trial import FrozenTrial

from thalweg.base.goal import Goal, ranking, violation
from thalweg.base.multiobjective.front import Front
from thalweg.base.outcome import Details, Measurement, Outcome, Report
from thalweg.base.result import Problem, Result, Status
from thalweg.base.trial import History, Trial, TrialState
from thalweg.integrations.files import path_of
from thalweg.integrations.optuna.spaces import Searchable, as_number, space_of
from thalweg.integrations.optuna.storages import opened
from thalweg.running.expectation import told
from thalweg.running.goal_result import GoalsResult
from thalweg.running.goals import goal_of
from thalweg.running.outcomes import read_outcome
from thalweg.running.settings import Settings
from thalweg.space.declaration import declare
from thalweg.space.parameters import Choice

PRUNED, COMPLETE = optuna.trial.TrialState.PRUNED, optuna.trial.TrialState.COMPLETE
NEARBY = 0.5  # of the values' range: reports that end further from them are of something else
AS_MEASURED = "Its values are as measured, so under noise they are partly luck."


@dataclass(frozen=True)
class Names:
    """What the study calls itself, its one objective, and its constraints."""

    study: str
    objective: str
    constraint_names: tuple[str, ...]


def read_study(source: optuna.Study | str | os.PathLike[str], name: str | None = None) -> Result:
    """An Optuna study as a `Result`, or with several directions a `GoalsResult`.

    Its `x` is the best trial as measured. A pruned trial is `stopped`, intermediate values are
    `reports`, and user attributes are `notes`.

    Parameters
    ----------
    source
        A `Study`, or the path of an SQLite or journal file, which is not changed and may be in use.
    name
        Which study, where the file has several.
    """
    if not isinstance(source, optuna.Study):
        with opened(path_of(source), name) as study:
            return read_study(study)
    frozen = source.get_trials(deepcopy=False)
    if not (space := space_of(frozen)):
        raise ValueError(f"the study {source.study_name!r} has no trial with a parameter yet")
    senses = ["max" if each.name == "MAXIMIZE" else "min" for each in source.directions]
    labels = source.metric_names or [f"values[{k}]" for k in range(len(senses))]
    goals = dict(zip(labels, senses, strict=True)) if len(senses) > 1 else None
    goal = goal_of(Settings(goals=goals, maximize=senses == ["max"]))
    constraints = tuple(sorted({key for trial in frozen for key in trial.constraints}))
    names = Names(source.study_name, (source.metric_names or ["objective"])[0], constraints)
    comparable = _reports_are_values(frozen)
    trials = [
        _trial(i, own, space, _outcome(own, goal, constraints, comparable))
        for i, own in enumerate(frozen)
    ]
    result = _best(trials, space, goal) if goals is None else _front(trials, space, goals)
    status, whole = Status.IDLE, [t for t in trials if _is_whole(t)]
    if any(trial.state is TrialState.PENDING for trial in trials):
        status = Status.RUNNING
    elif whole and all(max(trial.constraints, default=0) > 0 for trial in whole):
        status = Status.INFEASIBLE
    return replace(
        result,
        status=status,
        message=f"{result.message} {AS_MEASURED}" if whole else "No trial has run to its end.",
        method=f"Optuna, in the study {names.study!r}",
        nfev=sum(trial.state is not TrialState.PENDING for trial in trials),
        details=names,
        history=History(trials, goals=goal.names),
    )


def _reports_are_values(trials: Sequence[FrozenTrial]) -> bool:
    """An objective may report a loss, and return an accuracy."""
    ended = (t for t in trials if t.state is COMPLETE and t.last_step is not None)
    pairs = [(t.values[0], t.intermediate_values[t.last_step or 0]) for t in ended]
    if not len(pairs := [pair for pair in pairs if np.isfinite(pair).all()]):
        return True
    values, last = np.transpose(pairs)
    kept = [t.values[0] in t.intermediate_values.values() for t in trials if t.state is COMPLETE]
    return bool(np.mean(kept) > 0.5 or np.median(abs(values - last)) <= NEARBY * np.ptp(values))


def _outcome(
    trial: FrozenTrial, goal: Goal, constraints: Sequence[str], comparable: bool
) -> Outcome:
    """A pruned trial has its best report for a value, if the reports are `comparable` to values."""
    reports = tuple(Report(*map(float, pair)) for pair in sorted(trial.intermediate_values.items()))
    values, finite = trial.values or [], [own for own in reports if math.isfinite(own.value)]
    if trial.state is PRUNED:
        best = min(finite, key=lambda own: goal.to_losses(own.value), default=None)
        values = [best.value] if best and comparable else []
    measured = dict(zip(goal.names, values, strict=False)) if goal.names else (*values, math.nan)[0]
    excess = [trial.constraints.get(name, 0.0) for name in constraints]
    given = Measurement(measured if values else math.nan, None, excess, notes=trial.user_attrs)
    outcome = read_outcome(given, goal.outputs)
    if not values:
        failure = "Optuna recorded it as failed" if trial.state.name == "FAIL" else None
        outcome = Outcome(notes=outcome.notes, error=failure)
    step = next((own.step for own in finite if own.value == outcome.value), None)
    details = Details(stopped=trial.state is PRUNED, best_step=step)
    return replace(outcome, reports=reports, details=details)


def _trial(i: int, trial: FrozenTrial, space: dict[str, Searchable], outcome: Outcome) -> Trial:
    """Its row has NaN for a parameter that it did not ask for."""
    row, x = np.full(len(space), np.nan), {}
    for j, (name, own) in enumerate(space.items()):
        if name in trial.params:
            row[j] = as_number(own, trial.params[name])
            x[name] = own.options[round(row[j])] if isinstance(own, Choice) else trial.params[name]
    state = TrialState.COMPLETE if outcome.error is None else TrialState.FAILED
    state = state if trial.state.is_finished() else TrialState.PENDING
    started = trial.datetime_start.timestamp() if trial.datetime_start else math.nan
    finished = trial.datetime_complete.timestamp() if trial.datetime_complete else None
    return Trial(i, row, partial(_fresh, x), started, None, False, state, finished, outcome)


def _fresh(x: dict[str, Any], row: Any) -> dict[str, Any]:
    return dict(x)


def _is_whole(trial: Trial) -> bool:
    return trial.state is TrialState.COMPLETE and not trial.stopped


def _best(trials: list[Trial], space: dict[str, Searchable], goal: Goal) -> Result:
    problem, nan = Problem(declare(None, None, space), goal), math.nan
    result = Result(
        x={}, fun=nan, fun_err=nan, status=Status.IDLE, message="", method="", nfev=0, nit=0,
        problem=problem,
    )  # fmt: skip
    if not (whole := [trial for trial in trials if _is_whole(trial)]):
        return result
    excess = np.array([trial.constraints for trial in whole])
    best = whole[ranking(np.array([goal.loss(t.outcome) for t in whole]), violation(excess))[0]]
    message = f"This is trial {best.id}, the best of the {len(whole):,} that ran to their end."
    if max(best.constraints, default=0) > 0:
        message = f"No trial meets the constraints; trial {best.id} comes nearest."
    return replace(result, x=best.x, fun=best.value, message=message)


def _front(trials: list[Trial], space: dict[str, Searchable], goals: dict[str, str]) -> Result:
    outcomes = [t.outcome if _is_whole(t) else Outcome(error="no values") for t in trials]
    rows = np.array([trial.row for trial in trials])
    result = told(
        rows, outcomes, declare(None, None, space), space=space, goals=goals, noise=0
    ).result()
    assert isinstance(result, GoalsResult)
    # The optimizer has made up a value for each parameter that a trial lacks.
    same = (own for own, made in zip(trials, result.history, strict=True) if made.x == result.x)
    answer = next(filter(_is_whole, same), None)
    points = [replace(point, x=trials[point.trial or 0].x) for point in result.front]
    front = Front(result.goals, points, result.front._reference)
    message = "No trial meets the constraints."
    if points and answer:
        message = f"This is trial {answer.id}, the most balanced of {len(points):,} on the front."
    return replace(result, x=answer.x if answer else {}, front=front, message=message)
