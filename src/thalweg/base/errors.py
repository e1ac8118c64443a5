"""Errors that a caller may want to catch. Bad arguments raise ValueError or TypeError."""

from thalweg.base.result import Result


class ObjectiveError(TypeError):
    """The objective returned something that is not a measurement.

    Where `minimize` raises it, `result` holds the run up to that point.
    """

    result: Result | None = None


class NoMoreTrials(RuntimeError):
    """`ask` has nothing to give: the budget is spent, or every point has been tried."""
