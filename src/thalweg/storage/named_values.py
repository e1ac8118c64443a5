"""Values that a study keeps by name, so that goals can be reordered, added and dropped.

The fact `outputs` lists the names in the order of the saved values. It only grows, at its end.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from thalweg.base.trial import Trial
from thalweg.storage.connection import Connection

FACT = "outputs"


def names_of(goal: dict[str, Any] | None) -> list[str]:
    """Empty where the values go by position."""
    return goal["labels"] if goal and goal.get("by_name") else []


def saved_names(file: Connection, adding: Sequence[str] = ()) -> list[str]:
    saved = file.fact(FACT) or []
    if new := [name for name in adding if name not in saved]:
        file.set(FACT, saved + new)
    return saved + new


def rearranged(trial: Trial, old: list[str], new: list[str]) -> Trial:
    """With its values in the order of other names, and NaN for those that it lacks."""
    if old == new or not len(trial.outcome.values):
        return trial

    def moved(numbers: Sequence[float]) -> tuple[float, ...]:
        by_name = dict(zip(old, map(float, numbers), strict=False))  # it may predate the last
        return tuple(by_name.get(name, math.nan) for name in new) if by_name else ()

    outcome = trial.outcome
    outcome = replace(outcome, values=moved(outcome.values), errors=moved(outcome.errors))
    if sides := outcome.details.censored:
        censored = tuple(0 if math.isnan(side) else int(side) for side in moved(sides))
        outcome = replace(outcome, details=outcome.details._replace(censored=censored))
    return replace(trial, outcome=outcome)
