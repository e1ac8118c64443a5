"""What stands in for a search whose state is gone: its last answer, or its last trials."""

import math
from typing import Any

import numpy as np

from thalweg.base.arrays import to_numpy
from thalweg.base.result import Result
from thalweg.base.trial import TrialState
from thalweg.methods.plain import best_measurement
from thalweg.methods.protocol import Estimate
from thalweg.running.run import Run
from thalweg.running.study.columns import Columns
from thalweg.running.summary import recommended_row

RECENT_SHARE, MAX_RECENT = 0.1, 20  # few enough that the search has hardly moved across them
NUMBERS = ("fun", "fun_err", "noise")


def write_answer(run: Run, columns: Columns, estimate: Estimate, result: Result) -> dict[str, Any]:
    """In the user's terms, which mean the same in every release."""
    x = np.frombuffer(columns.write(recommended_row(run.ledger, estimate)), "<f8")
    numbers = {name: getattr(result, name) for name in NUMBERS}
    usable = result.cov is not None and np.isfinite(result.cov).all()
    return {
        "told": run.ledger.told,
        "x": x.tolist(),
        "trial": None if estimate.trial is None else int(estimate.trial),
        **{name: value if math.isfinite(value) else None for name, value in numbers.items()},
        "cov": result.cov.tolist() if usable else None,
        "nit": int(estimate.steps),
        "converged": bool(estimate.converged),
        "feasible": bool(estimate.feasible),
        "notes": estimate.notes,
        "method": result.method,
        "status": result.status,
    }


def read_answer(run: Run, columns: Columns, answer: Any, same_settings: bool) -> Estimate | None:
    space, row = run.space, columns.read([np.array(answer["x"], "<f8").tobytes()])[0]
    if np.isnan(row).any():
        return None
    point, cov = space.encode(row), None
    if same_settings and answer["cov"] is not None:
        slope = space.domain.transform.slope(point)
        cov = np.array(answer["cov"])[np.ix_(space.free, space.free)] / np.outer(slope, slope)
    fun, fun_err, noise = np.array([answer[name] for name in NUMBERS], float).tolist()
    return Estimate(
        point=point,
        value=run.goal.to_losses(fun),
        value_err=fun_err,
        noise=noise,
        steps=answer["nit"],
        cov=cov,
        converged=same_settings and answer["converged"],
        feasible=answer["feasible"],
        notes=tuple(answer["notes"]),
        trial=answer["trial"],
    )


def recent_centre(run: Run) -> Estimate | None:
    """Where a search without a model had got to. Under noise, the best value is only luck."""
    ledger, space, domain = run.ledger, run.space, run.space.domain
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
    note = f"x is the centre of the last {len(recent)} trials, and its value is not known."
    return Estimate(
        point=centre, value=math.nan, value_err=math.nan, noise=0.0, steps=0, notes=(note,)
    )


def best_evaluated(run: Run) -> Estimate:
    """The most promising of the points that were proposed, which meet even unsaved constraints."""
    seen = run.ledger.observations()
    own = np.flatnonzero(seen.feasible & [not trial.added for trial in run.ledger.trials])
    if not len(own):
        return best_measurement(run.driver.task)
    mean, std = run.predict(seen.points[own])
    mean = run.goal.to_losses(mean)
    best = int(mean.argmin())
    return Estimate(
        point=seen.points[own[best]],
        value=mean[best],
        value_err=std[best],
        noise=run.driver.task.noise or math.nan,
        steps=0,
        notes=("x is the most promising trial, since nonlinear constraints are not saved.",),
        trial=int(own[best]),
    )
