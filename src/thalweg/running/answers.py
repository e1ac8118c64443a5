"""What stands in for a search whose state is gone: its last answer, or its last trials."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from thalweg.base.arrays import to_numpy
from thalweg.base.result import Result
from thalweg.base.trial import TrialState
from thalweg.methods.plain import best_measurement
from thalweg.methods.protocol import Estimate
from thalweg.running.driver import Driver
from thalweg.running.goal_result import GoalsResult
from thalweg.running.ledger import Ledger
from thalweg.storage.protocol import Changes

RECENT_SHARE, MAX_RECENT = 0.1, 20  # few enough that the search has hardly moved across them
NUMBERS = ("fun", "fun_err", "noise")


def write(ledger: Ledger, estimate: Estimate, result: Result, settings: str) -> dict[str, Any]:
    """In the user's terms, which mean the same in every release."""
    one = result.of(result.goals.lead) if isinstance(result, GoalsResult) else result
    numbers = {name: getattr(one, name) for name in NUMBERS}
    usable = result.cov is not None and np.isfinite(result.cov).all()
    return {
        "told": ledger.told,
        "x": ledger.recommended_row(estimate),
        "trial": None if estimate.trial is None else int(estimate.trial),
        **{name: value if math.isfinite(value) else None for name, value in numbers.items()},
        "cov": result.cov.tolist() if usable else None,
        "nit": int(estimate.steps),
        "converged": bool(estimate.converged),
        "feasible": bool(estimate.feasible),
        "notes": estimate.notes,
        "method": result.method,
        "status": result.status,
        "settings": settings,
    }


def current(answer: dict[str, Any] | None, ledger: Ledger) -> dict[str, Any] | None:
    """The saved answer, if no result has come since."""
    return answer if answer is not None and answer["told"] == ledger.told else None


def standing(driver: Driver, answer: dict[str, Any] | None, settings: str) -> dict[str, Any] | None:
    """The saved answer, if it has these settings too, and no search knows better."""
    if driver.search is not None or driver.inherited is None:
        return None
    answer = current(answer, driver.ledger)
    return answer if answer is not None and answer["settings"] == settings else None


def inherit(driver: Driver, answer: dict[str, Any] | None, settings: str, changes: Changes) -> None:
    """Give a driver that has no search the point that the last one had got to."""
    if (ledger := driver.ledger).successes:
        if (answer := current(answer, ledger)) is not None:
            driver.inherited = _read(ledger, answer, answer["settings"] == settings)
        if driver.inherited is None and not changes.keeps_model:
            driver.inherited = _recent_centre(ledger)


def _read(ledger: Ledger, answer: dict[str, Any], same_settings: bool) -> Estimate | None:
    space, row = ledger.space, to_numpy(answer["x"])
    if np.isnan(row).any():
        return None
    point, cov = space.encode(row), None
    if space.context(row[None]).any():
        return _unmeasured(point, "x is an answer for other values of the fixed parameters")
    if same_settings and answer["cov"] is not None:
        slope = space.domain.transform.slope(point)
        cov = np.array(answer["cov"])[np.ix_(space.free, space.free)] / np.outer(slope, slope)
    fun, fun_err, noise = np.array([answer[name] for name in NUMBERS], float).tolist()
    return Estimate(
        point=point,
        value=ledger.goal.to_losses(fun),
        value_err=fun_err,
        noise=noise,
        steps=answer["nit"],
        cov=cov,
        converged=same_settings and answer["converged"],
        feasible=answer["feasible"],
        notes=tuple(answer["notes"]),
        trial=answer["trial"],
    )


def _unmeasured(point: np.ndarray, origin: str) -> Estimate:
    notes = (f"{origin}, and its value is not known.",)
    return Estimate(point=point, value=math.nan, value_err=math.nan, noise=0, steps=0, notes=notes)


def _recent_centre(ledger: Ledger) -> Estimate | None:
    """Where a search without a model had got to. Under noise, the best value is only luck."""
    space, domain = ledger.space, ledger.space.domain
    wanted, recent = min(2 * math.ceil(RECENT_SHARE * ledger.asked / 2), MAX_RECENT), []
    for trial in reversed(ledger.trials):
        usable = trial.state in (TrialState.COMPLETE, TrialState.COMPARED)
        if usable and not trial.added and trial.id not in ledger.ignored:
            recent.append(trial)
        if len(recent) >= wanted:
            break
    if len(recent) < 2:
        return None
    rows = [space.read(t.x) if t.row is None else to_numpy(t.row) for t in recent]
    points = space.encode(np.array(rows))
    centre = points[0] + domain.offsets(points, points[0]).mean(0)
    for j in np.flatnonzero(domain.categorical):
        options, counts = np.unique(points[:, j], return_counts=True)
        centre[j] = options[counts.argmax()]
    centre = np.where(domain.discrete | (domain.period > 0), domain.snap(centre), centre)
    return _unmeasured(centre, f"x is the centre of the last {len(recent)} trials")


def without_constraints(driver: Driver) -> Estimate:
    """The estimate of a run that lacks its nonlinear constraints, and so must not break them."""
    estimate = driver.estimate()
    if estimate.trial is None or driver.ledger.trials[estimate.trial].added:
        return _best_evaluated(driver)
    return replace(estimate, cov=None)


def _best_evaluated(driver: Driver) -> Estimate:
    """The most promising of the points that were proposed, which meet even unsaved constraints."""
    seen = driver.ledger.observations()
    own = np.flatnonzero(seen.feasible & [not trial.added for trial in driver.ledger.trials])
    if not len(own):
        return best_measurement(driver.task)
    mean, std = driver.analysis.predictor().predict(seen.points[own], seen.context[own])
    best = int(mean.argmin())
    return Estimate(
        point=seen.points[own[best]],
        value=mean[best],
        value_err=std[best],
        noise=driver.task.noise or math.nan,
        steps=0,
        notes=("x is the most promising trial, since nonlinear constraints are not saved.",),
        trial=int(own[best]),
    )
