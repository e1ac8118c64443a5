"""The run's side of the trials that report as they go."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from thalweg.base.outcome import Report
from thalweg.base.trial import Trial
from thalweg.running.interrupts import Interrupts
from thalweg.running.objective import NO_CURVE, Objective
from thalweg.running.reporting import Answer, Message, Reporter
from thalweg.running.run import Run
from thalweg.running.workers import Inline, Pool

OUT_OF_REACH = (
    "A trial's reports came only with its result, so it could not be stopped early. An executor's"
    " workers must be on this machine for that; a Dask cluster's may be anywhere."
)


@dataclass
class Conversation:
    """With a trial under way. Once it has been told to stop, that stands."""

    trial: Trial
    attempt: int | None = None
    heard: int = 0
    go_on: bool = True


class Listener:
    """Takes each report once and in order, however its line delivers it.

    Attributes
    ----------
    live
        Whether trials get a line. Until reports are expected they do not, as most runs have none.
    """

    def __init__(self, run: Run, pool: Pool, objective: Objective, interrupts: Interrupts) -> None:
        self.run, self.pool, self.interrupts = run, pool, interrupts
        if run.curves.steps is not None and not objective.single:
            raise ValueError(NO_CURVE)
        at_hand = objective.pass_trial and isinstance(pool, Inline) and objective.single
        self.live = run.curves.steps is not None or objective.yields or at_hand
        self._open: dict[int, Conversation] = {}
        self._explained = False

    def reporter(self, trial: Trial) -> Reporter:
        if not self.live:
            return Reporter()
        self._open[trial.id] = Conversation(trial)
        steps = self.run.curves.steps
        paid = self.run.ledger.costs.paid_steps(trial) if steps else math.inf
        return Reporter(trial.id, steps, self.pool.line(self.hear), paid)

    def hear(self, message: Message) -> Answer:
        if (talk := self._open.get(message.trial)) is None:  # it has timed out, or ended
            return Answer(0, False)
        with self.interrupts.holding():
            if (pending := self._pending(talk.trial)) is None:
                return Answer(0, False)
            if message.attempt != talk.attempt:
                if talk.heard:
                    self._start_afresh(pending)
                talk.attempt, talk.heard, talk.go_on = message.attempt, 0, True
            if message.first <= talk.heard:
                for report in message.reports[talk.heard - message.first :]:
                    talk.go_on &= self.run.report(pending.id, report)
                    talk.heard += 1
        return Answer(talk.heard, talk.go_on)

    def catch_up(self, trial: Trial, reports: Sequence[Report]) -> None:
        """Take whichever of a finished trial's reports its line has not brought."""
        talk = self._open.pop(trial.id, None)
        if talk and talk.attempt is None and len(reports) > 1 and not self._explained:
            logging.getLogger("thalweg").warning(OUT_OF_REACH)
            self._explained = True
        self.live |= bool(reports)
        if not reports or (pending := self._pending(trial)) is None:
            return
        heard = pending.reports
        if heard and not np.array_equal(heard, reports[: len(heard)], equal_nan=True):
            pending, heard = self._start_afresh(pending), ()
        for report in reports[len(heard) :]:
            self.run.storage.report(pending, report)
        self.run.ledger.with_reports(pending, reports)

    def _start_afresh(self, trial: Trial) -> Trial:
        self.run.storage.drop_reports(trial)
        return self.run.ledger.with_reports(trial, ())

    def _pending(self, trial: Trial) -> Trial | None:
        """Its latest record, unless another run has taken it over."""
        latest = self.run.refreshed().ledger.pending.get(trial.id)
        return latest if latest is not None and latest.started == trial.started else None
