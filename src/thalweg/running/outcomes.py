"""Reads what an objective returned."""

import math
import reprlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from thalweg.base.arrays import floating, is_tensor, to_numpy
from thalweg.base.errors import ObjectiveError
from thalweg.base.outcome import Measurement, Outcome, Report


def read_outcome(returned: Any) -> Outcome:
    """Check a number, a one-element array, a `Measurement` or an exception."""
    if isinstance(returned, float) and math.isfinite(returned):
        return Outcome((float(returned),))
    if isinstance(returned, BaseException):
        return Outcome(error=f"{type(returned).__name__}: {returned}")
    measured = returned if isinstance(returned, Measurement) else Measurement(returned)
    value = _number(measured.value, "the objective's value")
    cost, notes = _cost(measured.cost), _notes(measured.notes)
    if not math.isfinite(value):
        return Outcome(cost=cost, notes=notes, error=f"the value was {value}")
    err = math.nan if measured.err is None else _number(measured.err, "a Measurement's err")
    if err < 0:
        raise ObjectiveError(f"a Measurement's err cannot be negative, but is {err}")
    constraints = _numbers(measured.constraints, "a Measurement's constraints")
    if len(constraints) and _has_truth_value(measured.constraints):
        raise ObjectiveError(
            "a Measurement's constraints are numbers, at most 0 where feasible, not True or False:"
            " for g <= limit, give g - limit"
        )
    if not (constraints < math.inf).all():  # −∞ is as feasible as can be
        return Outcome(cost=cost, notes=notes, error=f"the constraints were {constraints.tolist()}")
    errors = (err,) if math.isfinite(err) else ()
    return Outcome((value,), errors, tuple(constraints.tolist()), cost=cost, notes=notes)


def read_report(step: Any, value: Any) -> Report:
    """Check a value along the way, which may be NaN or infinite."""
    report = Report(_number(step, "a report's step"), _number(value, "a report's value"))
    if not math.isfinite(report.step):
        raise ObjectiveError(f"a report's step must be finite, not {report.step}")
    return report


def read_outcomes(returned: Any, count: int) -> list[Outcome]:
    """Check what a vectorised objective returned for `count` points."""
    if type(returned) is np.ndarray and returned.shape == (count,) and returned.dtype == float:
        returned = returned.tolist()
        if math.isfinite(sum(returned)):
            return list(map(Outcome, zip(returned)))
    elif isinstance(returned, Measurement):
        raise ObjectiveError("a vectorised objective must return a list of one Measurement a point")
    elif not isinstance(returned, list | tuple):
        returned = _numbers(returned, "a vectorised objective's values").tolist()
    if len(returned) != count:
        raise ObjectiveError(f"the objective returned {len(returned)} values for {count} points")
    return list(map(read_outcome, returned))


def _cost(cost: Any) -> float | None:
    if cost is None:
        return None
    if not 0 <= (number := _number(cost, "a Measurement's cost")) < math.inf:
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


def _numbers(values: Any, what: str) -> np.ndarray:
    try:
        array = to_numpy(values) if is_tensor(values) else np.asarray(values)
        if array.dtype.kind in "biuf":
            return floating(values if np.ma.isMA(values) else array).ravel()
        if array.dtype == object:  # such as Decimal and Fraction, but not None or text
            return np.array([item.__float__() for item in array.ravel()])
    except (AttributeError, TypeError, ValueError):
        pass
    raise ObjectiveError(f"{what} must be numeric, not {reprlib.repr(values)}")


def _number(value: Any, what: str) -> float:
    array = _numbers(value, what)
    if array.size != 1:
        raise ObjectiveError(f"{what} must be one number, not {array.size}: {reprlib.repr(value)}")
    return float(array[0])
