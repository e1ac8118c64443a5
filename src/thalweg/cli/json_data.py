"""Results as JSON holds them."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

from thalweg import CalibrationResult, Fit, Front, GoalsResult, History, Result, Trial
from thalweg.base.calibration.misfit import Misfit
from thalweg.base.goal import Goal
from thalweg.base.multiobjective.goals import Goals
from thalweg.base.trial import FACTS
from thalweg.cli.results import intervals

TRIAL_FIELDS = (
    "id",
    "x",
    *FACTS,
    "duration",
    "stopped",
    "best_step",
    "censored",
    "plate",
    "reason",
)
FIT_FIELDS = (
    *("names", "std", "correlation", "at_bound", "undetermined", "chi2", "dof", "p_value"),
    *("sigma_estimated", "poor", "message"),
)


def as_data(value: Any) -> Any:
    """Lists, dicts, text and numbers. JSON has no NaN, so that becomes null."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Trial):
        return {name: as_data(getattr(value, name)) for name in TRIAL_FIELDS}
    if isinstance(value, Goals):
        return dict(zip(value.names, map(str, value.kinds), strict=True))
    if isinstance(value, Misfit):
        return {"loss": value.robust}
    if isinstance(value, Fit):
        fields = {name: getattr(value, name) for name in FIT_FIELDS}
        return as_data(fields | {"intervals": intervals(value)})
    if dataclasses.is_dataclass(value):
        public = [field.name for field in dataclasses.fields(value) if field.name[0] != "_"]
        public += ["posterior"] * isinstance(value, CalibrationResult)  # made on demand
        return {name: as_data(getattr(value, name)) for name in public}
    if isinstance(value, Mapping):
        return {str(key): as_data(item) for key, item in value.items()}
    if isinstance(value, list | tuple | History | Front):
        return list(map(as_data, value))
    return as_data(value.tolist()) if hasattr(value, "tolist") else repr(value)


def goal_in(result: Result) -> Goal:
    return Goal() if result.problem is None else result.problem.goal


def trials_as_data(result: Result) -> list[dict[str, Any]]:
    """Where a trial has several values, they are there by name, or else in a list."""
    trials = as_data(result.history)
    if isinstance(result, GoalsResult | CalibrationResult):
        labels = goal_in(result).outputs.labels
        for data, trial in zip(trials, result.history, strict=True):
            for key in ("values", "errors"):
                own = list(getattr(trial.outcome, key))
                data[key] = as_data(dict(zip(labels, own, strict=False)) if labels else own)
            if isinstance(result, GoalsResult):
                del data["value"], data["err"]
    return trials


def result_as_data(result: Result) -> dict[str, Any]:
    goal = goal_in(result)
    verb = "maximize" if goal.paired else goal.verb  # the wins of a match
    data = as_data(dataclasses.replace(result, history=History()))
    data["history"] = trials_as_data(result)
    if isinstance(result, CalibrationResult):
        data["series"], data["at"] = (result.to_frame()[key].tolist() for key in ("series", "at"))
    return {"success": result.success, "goal": data.get("goals", verb), **data}
