"""Errors that a caller may want to catch. Bad arguments raise ValueError or TypeError."""

from typing import Any


class RunError(Exception):
    """A run cannot go on. Where it had begun, `result` holds it up to that point."""

    result: Any = None  # a `Result`


class ObjectiveError(RunError, TypeError):
    """The objective returned something that is not a measurement."""


class StudyError(RunError, ValueError):
    """A study's file is damaged, made or in use for another problem, or cannot be written."""


class IdentityError(StudyError):
    """A study's trials measured something else: `saved` is its identity, and `given` today's."""

    saved: str
    given: str


class WorkerError(RunError, RuntimeError):
    """The workers cannot evaluate anything: they fail to start, are broken, or all hang."""


class Terminated(SystemExit):
    """SIGTERM ended a run. Uncaught, it ends the program quietly with status 143."""

    result: Any = None  # a `Result`


class NoMoreTrials(RuntimeError):
    """`ask` has nothing to give: the budget is spent, or every point has been tried."""
