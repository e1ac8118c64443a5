"""The objective's side of a trial that reports as it goes. Workers import it."""

import math
import os
import reprlib
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple, Protocol, TypeAlias

from thalweg.base.arrays import holds_many
from thalweg.base.errors import ObjectiveError, RunError
from thalweg.base.goal import Goal
from thalweg.base.outcome import NO_DETAILS, NOTHING_YET, Measurement, Outcome, Report
from thalweg.base.outputs import ONE_VALUE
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
    paid
        The steps that `max_cost` surely pays for. Each further one needs the run's word.
    halted
        Whether the run has said to stop.
    fault
        An error that ends the run, even if the objective catches it.
    """

    def __init__(
        self,
        trial: int = 0,
        steps: int | None = None,
        line: Line | None = None,
        paid: float = math.inf,
    ) -> None:
        self.trial, self.steps, self.line, self.paid = trial, steps, line, paid
        self.reports: list[Report] = []
        self.fault: RunError | None = None
        self.halted, self._heard = False, 0
        self._attempt, self._last_report = int.from_bytes(os.urandom(6)), time.monotonic()

    def __reduce__(self) -> tuple[Any, ...]:
        return Reporter, (self.trial, self.steps, self.line, self.paid)

    @property
    def at_end(self) -> bool:
        return self.reports[-1].step >= (self.steps or math.inf)

    @property
    def unpaid(self) -> bool:
        return max(self.reports[-1].step, len(self.reports)) + 1 > self.paid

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
        self.halted |= self.unpaid and self._heard < len(reports)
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

    def __init__(self, goal: Goal) -> None:
        self._sign, self._endless = -1 if goal.maximize else 1, False
        self._column, self._labels = goal.curved, goal.names
        self._outputs = goal.outputs if goal.names and goal.curved is not None else ONE_VALUE

    def follow(self, items: Iterator[Any], reporter: Reporter) -> tuple[Any, Outcome]:
        """What it returned; and the rest of its best `Measurement`, with the cost of them all.

        Other goals have the values that it returned, or yielded at its best step, or else last.
        """
        best, least, costs, returned, going = Outcome(), math.inf, [], None, True
        latest = Outcome()
        try:
            while going:
                item = next(items)
                with reporter.guarded():
                    step, value, rest = self._read(item, len(reporter.reports) + 1)
                going, latest = reporter.report(step, value), _filled(rest, latest)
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
        rest = replace(_filled(best, latest), cost=sum(costs) if costs else None)
        if returned is None or self._outputs is ONE_VALUE:
            return returned, rest
        with reporter.guarded():
            last = read_outcome(returned, self._outputs)
        cost = rest.cost if last.cost is None else last.cost
        last = replace(last, constraints=last.constraints or rest.constraints, cost=cost)
        return None, last if last.error else _filled(last, rest)

    def _read(self, item: Any, count: int) -> tuple[Any, Any, Outcome]:
        """The step and the value of what was yielded, and whatever else it tells."""
        several, column = self._outputs is not ONE_VALUE, self._column or 0
        paired = isinstance(item, tuple | list) and len(item) == 2
        paired = paired and (not several or isinstance(item[0], Integral) or _holds_many(item[1]))
        step, value = item if paired else (count, item)
        if several and _holds_many(value):
            if (found := read_outcome(value, self._outputs)).error is not None:
                return step, math.nan, Outcome(cost=found.cost)
            values = list(found.values)
            value, values[column] = values[column], math.nan
            return step, value, replace(found, values=tuple(values))
        if isinstance(value, Measurement):
            rest = replace(found := read_outcome(value), values=())
            if several:
                errors = [found.err if j == column else None for j in range(len(self._labels))]
                rest = replace(
                    rest, errors=tuple(e or math.nan for e in errors), details=NO_DETAILS
                )
            return step, found.value, rest
        if value is None or hasattr(value, "keys"):
            raise ObjectiveError(
                "an objective yields a number, a Measurement, or a pair of a step and one of those,"
                f" not {reprlib.repr(item)}"
            )
        return step, value, NOTHING_YET


def _holds_many(value: Any) -> bool:
    return holds_many(value.value if isinstance(value, Measurement) else value)


def _filled(own: Outcome, other: Outcome) -> Outcome:
    """With the other's values of the goals that it lacks."""
    if not (count := len(other.values)):
        return own

    def columns(outcome: Outcome) -> list[tuple[float, float, int]]:
        values, errors = (part or [math.nan] * count for part in (outcome.values, outcome.errors))
        return list(zip(values, errors, outcome.details.censored or [0] * count, strict=True))

    pairs = zip(columns(own), columns(other), strict=True)
    chosen = (theirs if math.isnan(ours[0]) else ours for ours, theirs in pairs)
    values, errors, sides = zip(*chosen, strict=True)
    errors = () if all(map(math.isnan, errors)) else errors
    details = own.details._replace(censored=sides * any(sides))
    return replace(own, values=values, errors=errors, details=details)
