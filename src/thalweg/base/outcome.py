"""What one evaluation tells."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

from thalweg.base.censored import as_told


@dataclass(frozen=True)
class Measurement:
    """A value of the objective, with what else is known about it.

    Parameters
    ----------
    value
        NaN or an infinity means that the evaluation failed.
    err
        The standard error of `value`, where the objective knows it.
    constraints
        Measured constraints: the point is feasible when all are at most 0.
    cost
        What the evaluation cost, in the unit of `max_cost`. It is kept with the trial.
    notes
        Anything else to keep with the trial, by name: text, numbers, lists and dicts of them.
    """

    value: Any
    err: Any = None
    constraints: Sequence[float] = ()
    _: KW_ONLY
    cost: float | None = None
    notes: Mapping[str, Any] | None = None


class Report(NamedTuple):
    """A value that a trial reached on its way."""

    step: float
    value: float


def as_count(step: float) -> float:
    """A whole step as an int, which `range` and a trainer's `epochs` take."""
    return int(step) if float(step).is_integer() else step


class Details(NamedTuple):
    """Further facts about a trial. The first two are known when it is issued.

    Attributes
    ----------
    reason
        Why it was suggested, in words for the user.
    plate
        Names the batch that it was measured in, where results may shift from one to the next.
    stopped, best_step
        Whether it was ended before its last step, and the step at which it had its value.
    censored
        For each value, if any is only a limit: −1 where the truth is below it, 1 above, else 0.
    seconds
        How long the call took, where that may be its cost.
    """

    reason: str | None = None
    plate: int | str | None = None
    stopped: bool = False
    best_step: float | None = None
    censored: Sequence[int] = ()
    seconds: float | None = None

    def given(self) -> dict[str, Any]:
        pairs = zip(self._fields, self, NO_DETAILS, strict=True)
        return {name: value for name, value, default in pairs if value != default}


NO_DETAILS = Details()


@dataclass(slots=True)  # not frozen, which would triple the time to make one; never changed
class Outcome:
    """A checked record of an evaluation, in the user's units and signs. A `Goal` interprets it.

    Attributes
    ----------
    values
        One for each output, NaN where it was not measured; none while pending, or after a failure.
    errors
        Their stated standard errors, NaN where unknown; none if none was stated.
    error
        Why the evaluation failed, if it did.
    summary
        Where the goal makes one number of all the values, as a χ²: that, and its error or NaN.
    """

    values: Sequence[float] = ()
    errors: Sequence[float] = ()
    constraints: tuple[float, ...] = ()
    reports: tuple[Report, ...] = ()
    cost: float | None = None
    notes: Mapping[str, Any] | None = None
    error: str | None = None
    summary: tuple[float, float] | None = None
    details: Details = NO_DETAILS

    @property
    def value(self) -> float:
        """The summary, or the first of the values, or NaN."""
        if self.summary is not None:
            return self.summary[0]
        return self.values[0] if len(self.values) else math.nan

    @property
    def err(self) -> float | None:
        """Its stated error."""
        errors = self.errors if self.summary is None else self.summary[1:]
        return errors[0] if len(errors) and not math.isnan(errors[0]) else None

    @property
    def many(self) -> bool:
        """Whether `value` does not say all that was measured."""
        return len(self.values) > 1 or self.summary is not None

    def as_measurement(self) -> Measurement:
        """What to tell, in order to get this outcome."""
        value: Any = self.value
        err: Any = self.err
        if self.many:
            value, err = (list(map(float, each)) or None for each in (self.values, self.errors))
        if sides := self.details.censored:
            value = list(map(as_told, value, sides)) if self.many else as_told(value, sides[0])
        return Measurement(value, err, self.constraints, cost=self.cost, notes=self.notes)


NOTHING_YET = Outcome()
