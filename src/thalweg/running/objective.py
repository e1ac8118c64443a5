"""The one gateway to the user's function. Workers import it, so it imports little."""

import inspect
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from thalweg.base.errors import ObjectiveError
from thalweg.base.outcome import Outcome
from thalweg.base.outputs import Outputs
from thalweg.running.outcomes import read_outcome, read_outcomes
from thalweg.running.reporting import Follower, Reporter

NO_CURVE = "a vectorized or paired objective cannot report as it goes: a curve belongs to one trial"

Call: TypeAlias = tuple[tuple[Any, ...], dict[str, Any], int]
"""The points and the keywords for one call of the objective, and how many values it must give.

The keyword "trial" is there for a trial that may report, even if the objective does not take it.
"""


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

    def __init__(self, id: int, seed: int | None, reporter: Reporter | None = None) -> None:
        self.id, self.seed, self.cancelled = id, seed, threading.Event()
        self._actions: list[Callable[[], Any]] = []
        self._lock, self.reporter = threading.RLock(), reporter or Reporter()

    def report(self, step: float, value: float) -> bool:
        """Tell the run the value at a step, as after an epoch. Returns whether to go on.

        That is False at the last of the run's `steps` too. An objective that has reported may
        return None, and the trial then has the best of its reports.
        """
        return self.reporter.report(step, value)

    def on_cancel(self, action: Callable[[], Any]) -> None:
        """Call `action()` once on cancellation, from any thread. It must be quick and not raise."""
        with self._lock:
            self._actions.append(action)
            if self.cancelled.is_set():
                self.cancel()

    def cancel(self) -> None:
        with self._lock:
            self.cancelled.set()
            self.reporter.halted = True
            while self._actions:
                self._actions.pop()()

    def __reduce__(self) -> tuple[Any, ...]:
        return RunningTrial, (self.id, self.seed, self.reporter)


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
    follower: Follower
    timed: bool = False

    def __post_init__(self) -> None:
        if self.vectorized and self.paired:
            raise ValueError("an objective cannot be both vectorized and paired")
        if self.yields and not self.single:
            raise ValueError(NO_CURVE)

    @property
    def yields(self) -> bool:
        """As far as can be told before a call."""
        return any(map(inspect.isgeneratorfunction, (self.f, type(self.f).__call__)))

    @property
    def single(self) -> bool:
        return not (self.vectorized or self.paired)

    @property
    def evaluate(self) -> Callable[[Call], Reply]:
        return self._timed if self.timed else self._evaluate

    def _timed(self, call: Call) -> Reply:
        start, reply = time.perf_counter(), self._evaluate(call)
        seconds = (time.perf_counter() - start) / call[2]
        if isinstance(reply, Failure):
            return reply._replace(outcome=_lasting(reply.outcome, seconds))
        return [_lasting(outcome, seconds) for outcome in reply]

    def _evaluate(self, call: Call) -> Reply:
        points, keywords, count = call
        if "trial" in keywords:
            trial = keywords["trial"]
            if not self.pass_trial:
                keywords = {name: value for name, value in keywords.items() if name != "trial"}
            start = partial(self.f, *points, *self.args, **keywords)
            return self._with_reports(start, trial.reporter, count)
        try:
            returned = self.f(*points, *self.args, **keywords)
        except Exception as error:
            return failure(error)
        if not isinstance(returned, float) and isinstance(returned, Iterator):
            return self._with_reports(lambda: returned, Reporter(), count)
        return self._read(returned, count)

    def _with_reports(self, start: Callable[[], Any], reporter: Reporter, count: int) -> Reply:
        reply: Reply
        try:
            returned, rest = start(), Outcome()
            if followed := self.single and isinstance(returned, Iterator):
                returned, rest = self.follower.follow(returned, reporter)
        except Exception as error:
            reply = failure(error)
        else:
            as_reported = returned is None and (followed or reporter.reports)
            reply = [rest] if as_reported else self._read(returned, count)
            if isinstance(reply, list) and reply[0].cost is None and rest.cost is not None:
                reply = [replace(reply[0], cost=rest.cost)]
        finally:
            reporter.hang_up()
        if reporter.reports and not self.single:
            reporter.fault = ObjectiveError(NO_CURVE)
        if reporter.fault is not None:
            return failure(reporter.fault, fatal=True)
        if isinstance(reply, Failure):
            return reply._replace(outcome=reporter.completed(reply.outcome))
        return list(map(reporter.completed, reply))

    def _read(self, returned: Any, count: int) -> Reply:
        try:
            if self.vectorized:
                return read_outcomes(returned, count, self.outputs)
            return [read_outcome(returned, self.outputs)]
        except ObjectiveError as error:
            return failure(error, fatal=True)
