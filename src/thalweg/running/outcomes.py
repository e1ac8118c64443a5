"""Reads what an objective returned."""

import math
import reprlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from thalweg.base.arrays import to_numpy
from thalweg.base.errors import ObjectiveError
from thalweg.base.outcome import Measurement, Outcome, Report
from thalweg.base.outputs import ONE_VALUE, Outputs, read_number, read_numbers


def read_outcome(returned: Any, outputs: Outputs = ONE_VALUE) -> Outcome:
    """Check the values that `outputs` expects, a `Measurement` of them, or an exception."""
    if isinstance(returned, float) and outputs is ONE_VALUE and math.isfinite(returned):
        return Outcome((float(returned),))
    if isinstance(returned, BaseException):
        return Outcome(error=f"{type(returned).__name__}: {returned}")
    measured = returned if isinstance(returned, Measurement) else Measurement(returned)
    found = outputs.read(measured)
    cost, notes = _cost(measured.cost), _notes(measured.notes)
    if found.notes:
        notes = _plain(found.notes) | (notes or {})
    if found.error is not None:
        return Outcome(cost=cost, notes=notes, error=found.error)
    if len(found.errors) and (least := np.nanmin(found.errors, initial=0)) < 0:
        raise ObjectiveError(f"a Measurement's err cannot be negative, but is {least}")
    constraints = read_numbers(measured.constraints, "a Measurement's constraints")
    if len(constraints) and _has_truth_value(measured.constraints):
        raise ObjectiveError(
            "a Measurement's constraints are numbers, at most 0 where feasible, not True or False:"
            " for g <= limit, give g - limit"
        )
    if not (constraints < math.inf).all():  # −∞ is as feasible as can be
        return Outcome(cost=cost, notes=notes, error=f"the constraints were {constraints.tolist()}")
    return Outcome(
        found.values,
        found.errors,
        tuple(constraints.tolist()),
        cost=cost,
        notes=notes,
        details=found.details,
    )


def read_report(step: Any, value: Any) -> Report:
    """Check a value along the way, which may be NaN or infinite."""
    report = Report(read_number(step, "a report's step"), read_number(value, "a report's value"))
    if not math.isfinite(report.step):
        raise ObjectiveError(f"a report's step must be finite, not {report.step}")
    return report


def read_outcomes(returned: Any, count: int, outputs: Outputs) -> list[Outcome]:
    """Check what a vectorised objective returned for `count` points."""
    plain = type(returned) is np.ndarray and returned.shape == (count,) and returned.dtype == float
    if plain and outputs is ONE_VALUE:
        returned = returned.tolist()
        if math.isfinite(sum(returned)):
            return list(map(Outcome, zip(returned)))
    elif isinstance(returned, Measurement):
        raise ObjectiveError("a vectorised objective must return a list of one Measurement a point")
    else:
        returned = outputs.split(returned)
    if len(returned) != count:
        raise ObjectiveError(f"the objective returned {len(returned)} values for {count} points")
    return [read_outcome(each, outputs) for each in returned]


def _cost(cost: Any) -> float | None:
    if cost is None:
        return None
    if not 0 <= (number := read_number(cost, "a Measurement's cost")) < math.inf:
        raise ObjectiveError(f"a Measurement's cost must be finite and at least 0, not {number}")
    return number


def _notes(notes: Any) -> dict[str, Any] | None:
    """A copy as JSON holds it, so that notes are the same with a study and without.

    A result must not be lost for its notes, so what JSON lacks is kept as its text.
    """
    if notes is None:
        return None
    if not isinstance(notes, Mapping):
        raise ObjectiveError(f"a Measurement's notes must be a dict, not {reprlib.repr(notes)}")
    return _plain(notes) or None


def _plain(note: Any) -> Any:
    if isinstance(note, Mapping):
        return {str(name): _plain(item) for name, item in note.items()}
    if hasattr(note, "tolist"):
        note = note.tolist()
    if isinstance(note, list | tuple):
        return list(map(_plain, note))
    return note if isinstance(note, str | int | float | None) else str(note)


def _has_truth_value(values: Any) -> bool:
    items = values if isinstance(values, list | tuple) else [values]
    return any(to_numpy(item).dtype == bool for item in items)
