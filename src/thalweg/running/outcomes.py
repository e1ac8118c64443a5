"""Reads what an objective returned."""

import math
import reprlib
from typing import Any, NamedTuple

import numpy as np

from thalweg.base.arrays import floating, is_tensor, to_numpy
from thalweg.base.errors import ObjectiveError
from thalweg.base.records import Measurement

_new = tuple.__new__  # a microsecond quicker than a NamedTuple's own constructor


class Outcome(NamedTuple):
    """A checked measurement. `error` is set if, and only if, the evaluation failed."""

    value: float
    err: float | None = None
    constraints: tuple[float, ...] = ()
    error: str | None = None


def read_outcome(returned: Any) -> Outcome:
    """Check a number, a one-element array, a `Measurement` or an exception."""
    if isinstance(returned, float) and math.isfinite(returned):
        return _new(Outcome, (float(returned), None, (), None))
    if isinstance(returned, BaseException):
        return Outcome(math.nan, error=f"{type(returned).__name__}: {returned}")
    measured = returned if isinstance(returned, Measurement) else Measurement(returned)
    value = _number(measured.value, "the objective's value")
    if not math.isfinite(value):
        return Outcome(math.nan, error=f"the value was {value}")
    err = None if measured.err is None else _number(measured.err, "a Measurement's err")
    if err is not None and err < 0:
        raise ObjectiveError(f"a Measurement's err cannot be negative, but is {err}")
    constraints = _numbers(measured.constraints, "a Measurement's constraints")
    if len(constraints) and _has_truth_value(measured.constraints):
        raise ObjectiveError(
            "a Measurement's constraints are numbers, at most 0 where feasible, not True or False:"
            " for g <= limit, give g - limit"
        )
    if not np.isfinite(constraints).all():
        return Outcome(math.nan, error=f"the constraints were {constraints.tolist()}")
    known = err is not None and math.isfinite(err)
    return Outcome(value, err if known else None, tuple(constraints.tolist()))


def read_outcomes(returned: Any, count: int) -> list[Outcome]:
    """Check what a vectorised objective returned for `count` points."""
    if type(returned) is np.ndarray and returned.shape == (count,) and returned.dtype == float:
        returned = returned.tolist()
        if math.isfinite(sum(returned)):
            return [_new(Outcome, (value, None, (), None)) for value in returned]
    elif isinstance(returned, Measurement):
        raise ObjectiveError("a vectorised objective must return a list of one Measurement a point")
    elif not isinstance(returned, list | tuple):
        returned = _numbers(returned, "a vectorised objective's values").tolist()
    if len(returned) != count:
        raise ObjectiveError(f"the objective returned {len(returned)} values for {count} points")
    return list(map(read_outcome, returned))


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
