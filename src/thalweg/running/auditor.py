"""Decides which claims get an audit, and what the audit and the history make of an estimate."""

import math
from collections.abc import Callable
from dataclasses import replace

from thalweg.base.arrays import Array, to_numpy
from thalweg.base.calibration.misfit import Misfit
from thalweg.base.memo import Memo
from thalweg.methods.protocol import Estimate, Search, Task
from thalweg.running.audit import Audit
from thalweg.running.ledger import ALWAYS_KEPT_PARAMETERS, Ledger
from thalweg.running.verdict import judged, meets, stands
from thalweg.surrogate.anomalies import RawTrials
from thalweg.surrogate.observations import Observations
from thalweg.surrogate.training import TrainingData

_NO_TRIALS = Observations.blank(0, 0, 0, 0)


class Auditor:
    """`latest` is the last audit to be opened, and `running` the same until it ends."""

    def __init__(self, task: Task, ledger: Ledger) -> None:
        self.task, self.ledger = task, ledger
        self.latest: Audit | None = None
        self.running: Audit | None = None
        # Whether the trials have values of their own, and all their points are kept:
        self.has_history = not task.paired and 0 < len(ledger.space.start) <= ALWAYS_KEPT_PARAMETERS
        self._read = Memo[RawTrials]()

    def hold(self, audit: Audit | None) -> None:
        self.latest = audit
        self.running = audit if audit is not None and audit.upheld is None else None

    def awaits(self, trial: int) -> bool:
        return self.running is not None and trial in self.running.awaited

    def reached(self, target: float) -> bool:
        return self.latest is not None and self.latest.target == target and bool(self.latest.upheld)

    def consider_target(self, found: Estimate, target: float) -> None:
        """If the answer seems to meet this loss, have measurements settle it."""
        limits = self._limits_at(found.point)
        if len(limits.values) and not self.task.training_data().noise.size:
            found = replace(found, value=limits.values.max(), value_err=0.0, noise=0.0)
        if not (limits.censored > 0).any() and meets(found, target):
            audit = Audit.of(found, len(self.ledger.trials), target)
            testable = self.has_history and self.task.domain.dim
            self.hold(audit if testable else replace(audit, upheld=True))

    def advance(self, estimate: Callable[[], Estimate]) -> Audit | None:
        """Go on once all its results are in. Returns the audit if it shows the search mistaken."""
        if (audit := self.running) is None or audit.queue or audit.awaited:
            return None
        audit.advance(self.task.measured())
        if audit.upheld is None:
            return None
        self.running = None
        if audit.upheld:  # it takes limits for their numbers, which only a target can bear
            sides = self._limits_at(audit.point).censored
            audit.upheld = not (sides.any() if audit.target is None else (sides > 0).any())
        if audit.upheld and audit.noise and audit.target is None:
            audit.upheld = stands(audit, estimate())  # its trials may have moved the answer
        # That a noisy target is not met yet is no reason to search in another way.
        return audit if not audit.upheld and (audit.target is None or not audit.noise) else None

    def judged(self, claim: Estimate, search: Search | None) -> Estimate:
        """The claim, as far as the evidence bears it out."""
        # Spikes and drift in single runs' misfits are no part of the misfit of their mean.
        averaged = claim.value_err > 0 and isinstance(self.task.goal, Misfit)
        history = None if averaged or math.isnan(claim.value_err) else self._history(search)
        return judged(claim, history, self.latest, bool(self.task.domain.guessed.any()))

    def _history(self, search: Search | None) -> RawTrials | None:
        """Reading all of a long one would cost a search without a model more than its own work."""
        task, count = self.task, len(self.ledger.trials)
        if not (self.has_history and task.domain.dim and self.ledger.successes):
            return None
        needed = count if search is None else search.unreviewed(count)
        if not (needed := max(needed, self.latest.end if self.latest else 0)):
            return None
        seen = task.observations().measured()[:needed]
        key = needed, int(seen.pending.sum())
        return self._read.get(key, lambda: RawTrials(TrainingData(task.domain, seen, task.noise)))

    def _limits_at(self, point: Array) -> Observations:
        """The trials there whose loss is only a limit."""
        if not (self.ledger.adjusted and self.has_history):
            return _NO_TRIALS
        seen = self.task.observations()
        return seen[(seen.censored != 0) & (seen.points == to_numpy(point)).all(1)]
