"""Starts the search at the right moment, and passes it the trials that are its own."""

from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from thalweg.base.arrays import Array, like, namespace, to_numpy
from thalweg.base.trial import Trial
from thalweg.methods.choose import is_laboratory
from thalweg.methods.grid import least_repeated, used_up
from thalweg.methods.plain import best_measurement, best_trial
from thalweg.methods.plates.reasons import CHECK, FOR_NOISE, as_plans
from thalweg.methods.protocol import Estimate, Method, Plan, Search, Task
from thalweg.methods.spreading import spread_point
from thalweg.running.analysis import analysis_of
from thalweg.running.audit import Audit
from thalweg.running.auditor import Auditor
from thalweg.running.budget import horizon, remaining
from thalweg.running.coarse_levels import CoarseLevels
from thalweg.running.ledger import Ledger
from thalweg.running.method_settings import method_from, state_type
from thalweg.running.selection import Selection
from thalweg.running.verdict import premature, stands
from thalweg.space.restrictions import Restrictions
from thalweg.storage.plain import structure, unstructure

NO_MODEL = "{} keeps no model: added results can only choose where it starts."


class Driver:
    """The search is made on the first `propose`, so that it starts from any results added before.

    While every evaluation has failed there is no search: points are spread over the whole box, and
    the search begins anew at the first one that works. While a claim of success is being audited,
    the audit's trials come first.
    """

    def __init__(self, method: Method | None, task: Task, ledger: Ledger) -> None:
        task = replace(task, laboratory=is_laboratory(task, method))
        self.task, self.ledger = task, ledger
        self.search: Search | None = None
        self.first = self.asked_before = 0  # the id of the search's first trial, and its number
        self.informed = False  # whether a trial of the search's own has succeeded
        self.own_task = task  # as it stood when the search began
        self.blind = False  # whether it began before anything was known of the costs
        self.inherited: Estimate | None = None  # the answer of the search before this one
        self.levels = CoarseLevels(ledger) if ledger.costs.tariff.levels > 1 else None
        self.selection = Selection(method, task, ledger, self.levels)
        self.auditor, self.analysis = Auditor(task, ledger), analysis_of(task, ledger)
        self.plans: dict[int, Plan] = {}  # for trials that have just been proposed
        self._claims = 0  # the search's, as last seen
        # Made once now, so that a method that does not suit is refused before any evaluation.
        self.selection.build(replace(task, budget=horizon(task, ledger)))

    def require_plates(self) -> None:
        """Restrictions show only when a batch is asked for, after `auto` has chosen."""
        if not self.selection.handles_plates:
            self.selection.build_for_plates(self._task_from_now())
            self.search = None
        self.selection.by_plates = True

    def require_constraints(self) -> None:
        """Measured constraints show only with the first result."""
        if not self.selection.handles_constraints:
            self.selection.build_for_constraints(self.task)
            self.search = None

    def _task_from_now(self) -> Task:
        task, start = self.task, self.task.start
        if (earlier := self._earlier) is not None:
            start = task.domain.admit(earlier.point, np.random.default_rng(0))
        elif self.ledger.successes and not task.paired:
            seen = task.observations()
            if (best := best_trial(task.domain, seen)) is not None:
                # Its own generator, since looking at a result must not change the run.
                start = task.domain.admit(seen.points[best], np.random.default_rng(best))
        return replace(task, start=start, budget=self._ahead)

    @property
    def _ahead(self) -> int:
        """How many more trials a search should plan for."""
        return max(remaining(self.task, self.ledger), 1)

    @property
    def _earlier(self) -> Estimate | None:
        """The answer that was reached before the present search."""
        if (audit := self.auditor.latest) is None:
            return self.inherited
        value, err, noise = audit.value, audit.value_err, audit.noise
        return Estimate(point=audit.point, value=value, value_err=err, noise=noise, steps=0)

    @property
    def batch(self) -> int:
        if (audit := self.auditor.running) is not None and audit.queue:
            return len(audit.queue)
        if self._lost:
            return 1
        return (self.search or self.selection.build(self._task_from_now())).batch

    @property
    def _lost(self) -> bool:
        """Whether every evaluation has failed."""
        return self.ledger.failures > 0 and not (self.ledger.successes or self.task.paired)

    def propose(self, count: int, restrictions: Restrictions | None = None) -> Array:
        """An audit's trials wait for a batch that can have them."""
        first, audit = len(self.ledger.trials), self.auditor.running
        if count > 1 and self.selection.outgrown_by(count):
            self.require_plates()
        if audit is None or not audit.queue or not audit.fits(self.task, restrictions):
            return self._searched(first, count, restrictions)
        points = audit.propose(self.task, range(first, first + count))
        self._explain(first, len(points), CHECK)
        if self.search is not None:
            self.search.cede(range(first, first + len(points)))
        if len(points) == count:
            return points
        rest = self._searched(first + len(points), count - len(points), restrictions)
        return namespace(rest).concat([like(points, rest), rest])

    def _searched(self, first: int, count: int, restrictions: Restrictions | None) -> Array:
        if self._lost and self.task.domain.dim and not self.selection.by_plates:
            self.search = None
            return self._spread(count)
        if self.exhausted:
            return np.empty((0, self.task.domain.dim))
        if self.levels is None or restrictions is not None:
            return self._at_last_level(first, count, restrictions)
        if len(points := self._climbing(self.levels, range(first, first + count))) == count:
            return points
        rest = self._at_last_level(first + len(points), count - len(points), None)
        return np.vstack([points, rest])

    def _climbing(self, levels: CoarseLevels, ids: range) -> np.ndarray:
        """The first of these trials, as far as they serve the coarse levels of a fidelity."""
        if not levels.begun:
            task = self._task_from_now()
            modelled = self.selection.build(task).keeps_model and task.domain.dim
            levels.begin(task, self.selection.chosen[0] if modelled else None)
        lenders = levels.lenders
        points, plans = levels.propose(ids, self.task.budget - self.ledger.asked)
        self.plans |= plans
        if levels.lenders != lenders:
            self.search = None  # all that it has learned is from other data
        elif self.search is not None and len(points):
            self.search.cede(ids[: len(points)])
        return points

    def _at_last_level(self, first: int, count: int, restrictions: Restrictions | None) -> Array:
        if self.search is not None and self.ledger.costs.tariff.limit is not None:
            self._replan(self.search)
        if self.search is None or self.search.successor is not None:
            self.search = self._begin(first)
        ids, search = range(first, first + count), self.search
        points = search.propose_within(ids, restrictions) if restrictions else search.propose(ids)
        self.plans |= search.plans()
        if len(points) == count:
            return points
        self.plans = {i: plan for i, plan in self.plans.items() if i < first + len(points)}
        if self.selection.tries_each_once and restrictions is None:
            # It has run out of new points. Whether that is the end is for `exhausted` to say.
            self.search = None
            if not len(points):
                self._explain(first, len(points := least_repeated(self.task, count)), FOR_NOISE)
        return points

    def _explain(self, first: int, count: int, reason: str) -> None:
        """Trials that the search has not chosen get a reason where its own do."""
        if self.selection.handles_plates:
            self.plans |= as_plans(dict.fromkeys(range(first, first + count), reason))

    def _replan(self, search: Search) -> None:
        """Tell the search how many trials the cost that is left will come to."""
        if self.blind and self.ledger.costs.expected() is not None:
            self.search = None  # its method and its settings were chosen for a guess
        else:
            search.replan(self.ledger.asked - self.asked_before + self._ahead)

    def _begin(self, first: int) -> Search:
        """The first search, or the one to which the last hands over its answer."""
        task, successor = self._task_from_now(), getattr(self.search, "successor", None)
        if successor is not None:
            self.selection.chosen, self.inherited = successor, self.estimate()
            task = replace(task, start=task.domain.snap(self.inherited.point))
        self.own_task, self.first, self.informed, self._claims = task, first, False, 0
        costs, self.asked_before = self.ledger.costs, first - self.ledger.added
        self.blind = costs.tariff.limit is not None and costs.expected() is None
        return self.selection.build(task) if successor is None else self.selection.start(task)

    @property
    def exhausted(self) -> bool:
        """Whether a search with a model has nothing left to learn of a finite domain."""
        listed = self.task.domain.pool is not None
        if not (listed or (self.selection.tries_each_once and self.ledger.successes)):
            return False
        return used_up(self.task, len(self.ledger.trials))

    def _spread(self, count: int) -> np.ndarray:
        taken = self.task.observations().points
        for _ in range(count):
            taken = np.vstack([taken, spread_point(self.task.domain, taken, self.task.rng)])
        return taken[-count:]

    def observe(self, trials: Iterable[Trial]) -> None:
        if self.selection.outgrown:
            self.search = None
            self.auditor.hold(None)
            self.selection.build(self.task)
            if self.levels is not None:
                self.levels.adopt(self.selection.chosen[0])
        search, audit, goal = self.search, self.auditor.running, self.ledger.goal
        for trial in trials:
            number = trial.id
            if self.levels is not None and self.ledger.costs.tariff.coarse(trial):
                self.levels.observe(trial)
            elif audit is not None and number in audit.awaited:
                audit.awaited.remove(number)
            elif search is not None and number >= self.first and not trial.added:
                outcome = trial.outcome
                curved = outcome.reports and not search.keeps_model
                loss = self.ledger.curves.loss(trial) if curved else goal.loss(outcome)
                search.observe(number, loss, goal.loss_err(outcome))
                if not self.informed:
                    self.informed = outcome.error is None
        if audit is not None:
            self._follow_audit()
        elif search is not None and search.claims != self._claims:
            self._claims = search.claims
            self._audit_minimum(search)

    def wants_whole(self, trial: int) -> bool:
        """Whether a forecast will not do for this trial, as for one of an audit."""
        search = self.search
        return self.auditor.awaits(trial) or not (search is None or search.takes_forecast(trial))

    def seed_group(self, trial: int) -> int:
        search = self.search
        return trial if search is None or self.auditor.awaits(trial) else search.seed_group(trial)

    def _audit_minimum(self, search: Search) -> None:
        if self.task.domain.limits_ingredients and not self.selection.handles_plates:
            return  # a descent keeps to its ingredients, and no small step would show that up
        if self.auditor.has_history and self.ledger.successes:
            claim, count = self.analysis.revised(self._claimed()), len(self.ledger.trials)
            if stands(self.auditor.latest, found := self._judged(claim)):
                return
            early = not self.ledger.many and premature(claim, self.task.tolerance)
            if early and search.reopen(count):
                self._claims = search.claims
            elif claim.converged and not self.task.domain.ran_away(to_numpy(claim.point)):
                self.auditor.hold(Audit.of(found, count))
                self._follow_audit()

    def audit_target(self, found: Estimate, target: float) -> None:
        if not self.selection.by_goals:
            self.auditor.consider_target(found, target)
            self._follow_audit()

    def _follow_audit(self) -> None:
        if (refuting := self.auditor.advance(self.estimate)) and self.search is not None:
            if self.search.reopen(refuting.first):
                self._claims = self.search.claims
            else:
                self.search, self.informed = None, False

    def estimate(self) -> Estimate:
        """The search's answer, as far as the evidence bears it out."""
        if self.selection.by_goals:
            steps = getattr(getattr(self.search, "state", None), "steps", 0)
            found = self.analysis.answer().estimate(steps)
        else:
            found = self._judged(self.analysis.revised(self._claimed()))
        return replace(found, notes=(*found.notes, *self.levels.notes)) if self.levels else found

    def _claimed(self) -> Estimate:
        search = self.search or self.selection.build(self._task_from_now())
        if not self.ledger.successes or not (search.keeps_model or self.informed):
            earlier = self._earlier
            if earlier is not None and self.task.domain.allows(earlier.point):
                return earlier
            return best_measurement(self.task)
        with self.levels.withheld() if self.levels else nullcontext():
            estimate = search.estimate()
        if self.ledger.added and not search.keeps_model:
            note = NO_MODEL.format(self.selection.name)
            return replace(estimate, notes=(*estimate.notes, note))
        return estimate

    def _judged(self, claim: Estimate) -> Estimate:
        return claim if claim is self.inherited else self.auditor.judged(claim, self.search)

    def snapshot(self) -> dict[str, Any]:
        """All that decides later proposals, beyond the settings and the trials, as plain data."""
        snapshot: dict[str, Any] = {
            "start": self.task.start,
            "rng": self.task.rng.bit_generator.state,
            "audit": self.auditor.latest,
            "levels": self.levels and self.levels.snapshot(self.selection.given),
            "plates": self.selection.by_plates,
        }
        if self.search is not None:
            own, chosen = self.own_task, self.selection.chosen
            snapshot |= {
                "chosen": None if chosen[0] is self.selection.given else chosen,
                "task": {"start": own.start, "budget": own.budget, "batch_size": own.batch_size},
                "course": (self.first, self.informed, self._claims),
                "outlook": (self.asked_before, self.blind),
                "state": self.search.state,
            }
        return unstructure(snapshot)

    def restore(self, snapshot: dict[str, Any]) -> None:
        """Raises NotPlain where the state does not fit its annotations."""
        self.task = self.analysis.task = replace(self.task, start=snapshot["start"])
        self.selection.by_plates = snapshot["plates"]
        if snapshot["audit"] is not None:
            self.auditor.hold(structure(snapshot["audit"], Audit))
        if self.levels is not None:
            self.levels.restore(snapshot["levels"], self.task, self.selection.given)
        if "state" in snapshot:
            if chosen := snapshot["chosen"]:
                self.selection.chosen = method_from(chosen[0]), chosen[1]
            self.own_task = replace(self.task, **snapshot["task"])
            self.first, self.informed, self._claims = snapshot["course"]
            self.asked_before, self.blind = snapshot["outlook"]
            self.search = search = self.selection.start(self.own_task)
            search.state = structure(snapshot["state"], state_type(search), self.task.template)
        self.task.rng.bit_generator.state = snapshot["rng"]
