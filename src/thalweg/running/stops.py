"""When a run ends."""

from collections.abc import Callable
from typing import Any

from thalweg.base.result import Status
from thalweg.base.trial import Trial
from thalweg.methods.protocol import Estimate
from thalweg.running.budget import affordable
from thalweg.running.driver import Driver

MAX_BLIND_FAILURES = 10  # well spread and with no success: the objective itself is broken
# Reasons for which a search ends by itself, and which a later release does not reopen.
SETTLED = (Status.CONVERGED, Status.EXHAUSTED, Status.STALLED)
UNFINISHED = (Status.RUNNING, Status.TIME_SPENT, Status.STOPPED, Status.INTERRUPTED)


class Stops:
    """`ended` is why the run was ended from outside its search, or by its target."""

    def __init__(self, target: float | None) -> None:
        self.target = target
        self.ended: Status | None = None
        self._checked = 0  # the number of successes when the target was last tested

    def snapshot(self) -> dict[str, Any]:
        return {"target": self.target, "checked": self._checked}

    def resume(self, snapshot: dict[str, Any]) -> None:
        self._checked = snapshot["checked"] if snapshot["target"] == self.target else 0

    def check_target(
        self, driver: Driver, estimate: Callable[[], Estimate], latest: Trial | None = None
    ) -> None:
        """An estimate can be costly, so after a `latest` result it is made only at intervals."""
        if self.target is None or self.ended is not None:
            return
        ledger, goal, auditor = driver.ledger, driver.ledger.goal, driver.auditor
        target, due = goal.to_losses(self.target), 0.0
        if latest is not None:
            due = self._checked * (
                1.01 if goal.meets(goal.loss(latest.outcome), self.target) else 1.1
            )
        if ledger.successes >= due and not (auditor.running or auditor.reached(target)):
            self._checked = ledger.successes
            driver.audit_target(estimate(), target)
        if auditor.reached(target):
            self.ended = Status.TARGET_REACHED

    def reason(self, driver: Driver, standing: dict[str, Any] | None) -> Status | None:
        """Why there is no more to ask, if so. `standing` is an answer in place of a search."""
        if self.ended is not None:
            return self.ended
        ledger, task = driver.ledger, driver.task
        if not ledger.successes:
            blind = (ledger.failures - ledger.added) // (1 + task.paired)
            if blind >= MAX_BLIND_FAILURES:
                return Status.FAILED
        if (not task.domain.dim and ledger.trials) or driver.exhausted:
            return Status.EXHAUSTED
        if driver.search is not None and driver.search.finished and not driver.auditor.running:
            return Status.STALLED
        if standing is not None and standing["status"] in SETTLED:
            return Status.EXHAUSTED if standing["status"] == Status.EXHAUSTED else Status.STALLED
        if len(ledger.trials) - ledger.added >= task.budget:
            return Status.BUDGET_SPENT
        return None if affordable(task, ledger) else Status.COST_SPENT
