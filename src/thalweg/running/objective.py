"""The one gateway to the user's function. Workers import it, so it imports little."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

from thalweg.base.errors import ObjectiveError
from thalweg.base.outcome import Outcome
from thalweg.base.outputs import Outputs
from thalweg.running.outcomes import read_outcome, read_outcomes

Call: TypeAlias = tuple[tuple[Any, ...], dict[str, Any], int]
"""The points and the keywords for one call of the objective, and how many values it must give."""


class RunningTrial:
    """What an objective gets as ``trial=`` under ``pass_trial=True``.

    Attributes
    ----------
    id, seed
        Those of the trial: for a pair, of its `plus` trial, and for a vectorised call, its first.
    cancelled
        A `threading.Event`, set when the evaluation has timed out or the run is being interrupted.
        It reaches threads and local processes, but not the processes of an executor or a cluster.
    """

    def __init__(self, id: int, seed: int | None) -> None:
        self.id, self.seed, self.cancelled = id, seed, threading.Event()
        self._actions: list[Callable[[], Any]] = []
        self._lock = threading.RLock()

    def on_cancel(self, action: Callable[[], Any]) -> None:
        """Call `action()` once on cancellation, from any thread. It must be quick and not raise."""
        with self._lock:
            self._actions.append(action)
            if self.cancelled.is_set():
                self.cancel()

    def cancel(self) -> None:
        with self._lock:
            self.cancelled.set()
            while self._actions:
                self._actions.pop()()

    def __reduce__(self) -> tuple[Any, ...]:
        return RunningTrial, (self.id, self.seed)


def cancel(call: Call) -> None:
    if "trial" in call[1]:
        call[1]["trial"].cancel()


class Failure(NamedTuple):
    """A call that gave no values. It is `fatal` where the run cannot go on."""

    outcome: Outcome
    exception: BaseException
    fatal: bool = False


def failure(exception: BaseException, fatal: bool = False) -> Failure:
    return Failure(read_outcome(exception), exception, fatal)


def _lasting(outcome: Outcome, seconds: float) -> Outcome:
    return replace(outcome, details=outcome.details._replace(seconds=seconds))


Reply: TypeAlias = list[Outcome] | Failure


@dataclass(frozen=True)
class Objective:
    f: Callable[..., Any]
    args: tuple[Any, ...]
    vectorized: bool
    paired: bool
    pass_trial: bool
    outputs: Outputs
    timed: bool = False

    def __post_init__(self) -> None:
        if self.vectorized and self.paired:
            raise ValueError("an objective cannot be both vectorized and paired")

    def evaluate(self, call: Call) -> Reply:
        if not self.timed:
            return self._evaluate(call)
        start, reply = time.perf_counter(), self._evaluate(call)
        seconds = (time.perf_counter() - start) / call[2]
        if isinstance(reply, Failure):
            return reply._replace(outcome=_lasting(reply.outcome, seconds))
        return [_lasting(outcome, seconds) for outcome in reply]

    def _evaluate(self, call: Call) -> Reply:
        points, keywords, count = call
        try:
            returned = self.f(*points, *self.args, **keywords)
        except Exception as error:
            return failure(error)
        try:
            if self.vectorized:
                return read_outcomes(returned, count, self.outputs)
            return [read_outcome(returned, self.outputs)]
        except ObjectiveError as error:
            return failure(error, fatal=True)
