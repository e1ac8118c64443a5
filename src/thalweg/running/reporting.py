"""The objective's side of a trial that reports as it goes. Workers import it."""

import math
import os
import reprlib
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple, Protocol, TypeAlias

from thalweg.base.errors import ObjectiveError, RunError
from thalweg.base.outcome import NOTHING_YET, Measurement, Outcome, Report
from thalweg.running.outcomes import read_outcome, read_report

# A worker waits for a decision for this share of its last step, or these seconds if that is more.
# The run may be busy with a proposal; the word to stop then comes with a later report.
PATIENCE_SHARE, PATIENCE_SECONDS = 0.05, 0.05
MOST_AT_ONCE = 200  # reports in a message, which then fits a datagram


class Message(NamedTuple):
    """A trial's reports from number `first` on. They are sent until they have been heard.

    `attempt` tells two runs of one trial apart, as when Dask repeats that of a lost worker.
    """

    trial: int
    attempt: int
    first: int
    reports: list[Report]


class Answer(NamedTuple):
    heard: int  # how many of the trial's reports the run has
    go_on: bool


Hear: TypeAlias = Callable[[Message], Answer]


class Line(Protocol):
    """From one trial to its run. It may lose or delay anything, since the result repeats it all."""

    def send(self, message: Message) -> None: ...

    def receive(self, seconds: float) -> Answer | None:
        """The next answer, or None if there is none in that time."""

    def close(self) -> None: ...


class Reporter:
    """One trial's reports. Without a `line`, the run gets them only with the result.

    Attributes
    ----------
    halted
        Whether the run has said to stop.
    fault
        An error that ends the run, even if the objective catches it.
    """

    def __init__(self, trial: int = 0, steps: int | None = None, line: Line | None = None) -> None:
        self.trial, self.steps, self.line = trial, steps, line
        self.reports: list[Report] = []
        self.fault: RunError | None = None
        self.halted, self._heard = False, 0
        self._attempt, self._last_report = int.from_bytes(os.urandom(6)), time.monotonic()

    def __reduce__(self) -> tuple[Any, ...]:
        return Reporter, (self.trial, self.steps, self.line)

    @property
    def at_end(self) -> bool:
        return self.reports[-1].step >= (self.steps or math.inf)

    def report(self, step: Any, value: Any) -> bool:
        """Returns whether to go on."""
        with self.guarded():
            self.reports.append(read_report(step, value))
            if self.line is not None:
                self._consult(self.line)
        return not (self.halted or self.at_end)

    @contextmanager
    def guarded(self) -> Iterator[None]:
        try:
            yield
        except RunError as error:
            self.fault = self.fault or error
            raise

    def _consult(self, line: Line) -> None:
        now, reports, first = time.monotonic(), self.reports, self._heard
        deadline = now + max(PATIENCE_SHARE * (now - self._last_report), PATIENCE_SECONDS)
        line.send(Message(self.trial, self._attempt, first, reports[first : first + MOST_AT_ONCE]))
        while self._heard < len(reports) and not (self.halted or self.at_end):
            if (answer := line.receive(max(deadline - time.monotonic(), 0))) is None:
                break
            self._heard = max(answer.heard, self._heard)
            self.halted |= not answer.go_on
        self._last_report = time.monotonic()

    def hang_up(self) -> None:
        if self.line is not None:
            self.line.close()

    def completed(self, outcome: Outcome) -> Outcome:
        """With all the reports, and whether the trial was cut short."""
        if not self.reports:
            return outcome
        stopped = self.halted and not self.at_end and outcome.error is None
        details = outcome.details._replace(stopped=stopped)
        return replace(outcome, reports=tuple(self.reports), details=details)


class Follower:
    """Runs the generators that one objective returns.

    After the last step a generator is resumed, so that the code after its loop runs and it can
    return. If it yields again instead, it has no end there, and later ones are spared that step.
    """

    def __init__(self, maximize: bool) -> None:
        self._sign, self._endless = -1 if maximize else 1, False

    def follow(self, items: Iterator[Any], reporter: Reporter) -> tuple[Any, Outcome]:
        """What it returned; and the rest of its best `Measurement`, with the cost of them all."""
        best, least, costs, returned, going = Outcome(), math.inf, [], None, True
        try:
            while going:
                item = next(items)
                with reporter.guarded():
                    step, value, rest = _read(item, len(reporter.reports) + 1)
                going = reporter.report(step, value)
                if rest.cost is not None:
                    costs.append(rest.cost)
                if -math.inf < (loss := self._sign * reporter.reports[-1].value) < least:
                    best, least = rest, loss
            if reporter.at_end and not self._endless:
                next(items)
                self._endless = True
        except StopIteration as end:
            returned = end.value
        finally:
            if hasattr(items, "close"):
                items.close()
        return returned, replace(best, values=(), cost=sum(costs) if costs else None)


def _read(item: Any, count: int) -> tuple[Any, Any, Outcome]:
    """The step and the value of what was yielded, and whatever else it tells."""
    step, value = item if isinstance(item, tuple | list) and len(item) == 2 else (count, item)
    if isinstance(value, Measurement):
        return step, (outcome := read_outcome(value)).value, outcome
    if value is None or hasattr(value, "keys"):
        raise ObjectiveError(
            "an objective yields a number, a Measurement, or a pair of a step and one of those,"
            f" not {reprlib.repr(item)}"
        )
    return step, value, NOTHING_YET
