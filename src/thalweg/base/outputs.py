"""Finds the values in what an objective returned. Workers import it, so it imports little."""

import math
import reprlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from thalweg.base.arrays import floating, is_tensor, to_numpy
from thalweg.base.censored import limit_and_side
from thalweg.base.errors import ObjectiveError
from thalweg.base.outcome import NO_DETAILS, Details, Measurement, Outcome


@dataclass(frozen=True)
class Outputs:
    """What an evaluation gives: here one number, and in a subclass several.

    Attributes
    ----------
    labels
        A name for each value, in their order. Empty where they have none.
    """

    labels: tuple[str, ...] = ()

    def read(self, measured: Measurement) -> Outcome:
        """The values and their errors, with any notes among them; or why it is a failure."""
        value, side = limit_and_side(measured.value)
        value = read_number(value, "the objective's value")
        if not math.isfinite(value):
            return Outcome(error=f"the value was {value}")
        err = math.nan if measured.err is None else read_number(measured.err, "a Measurement's err")
        errors = (err,) if math.isfinite(err) or err < 0 else ()
        return Outcome((value,), errors, details=Details(censored=(side,)) if side else NO_DETAILS)

    def split(self, returned: Any) -> Sequence[Any]:
        """What a vectorised objective returned, point by point."""
        if isinstance(returned, list | tuple):
            return returned
        return read_numbers(returned, "a vectorised objective's values").tolist()

    def __reduce_ex__(self, protocol: Any) -> Any:
        return "ONE_VALUE" if self is ONE_VALUE else super().__reduce_ex__(protocol)


def read_numbers(values: Any, what: str) -> np.ndarray:
    """As a flat array. `what` they are goes into the error."""
    try:
        array = to_numpy(values) if is_tensor(values) else np.asarray(values)
        if array.dtype.kind in "biuf":
            return floating(values if np.ma.isMA(values) else array).ravel()
        if array.dtype == object:  # such as Decimal and Fraction, but not None or text
            return np.array([item.__float__() for item in array.ravel()])
    except (AttributeError, TypeError, ValueError):
        pass
    raise ObjectiveError(f"{what} must be numeric, not {reprlib.repr(values)}")


def read_number(value: Any, what: str) -> float:
    array = read_numbers(value, what)
    if array.size != 1:
        raise ObjectiveError(f"{what} must be one number, not {array.size}: {reprlib.repr(value)}")
    return float(array[0])


ONE_VALUE = Outputs()
