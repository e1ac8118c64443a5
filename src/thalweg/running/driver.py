"""Starts the search at the right moment, and passes it the trials that are its own."""

import math
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from thalweg.base.arrays import Array, like, namespace, to_numpy
from thalweg.base.calibration.misfit import Misfit
from thalweg.base.multiobjective.goals import Goals
from thalweg.base.trial import Trial
from thalweg.methods.bayesian import Bayesian
from thalweg.methods.calibration.assessment import Assessment
from thalweg.methods.choose import FEW_PARAMETERS, choose, is_laboratory
from thalweg.methods.gp_newton import GPNewton
from thalweg.methods.grid import least_repeated, used_up
from thalweg.methods.multiobjective import ExpectedHypervolume, for_goals
from thalweg.methods.multiobjective.answer import Answer
from thalweg.methods.plain import Fixed, best_measurement, best_trial
from thalweg.methods.plates.choosing import LARGE, first_by_plate
from thalweg.methods.plates.reasons import CHECK, as_plans
from thalweg.methods.protocol import Estimate, Method, Plan, Search, Task
from thalweg.methods.spreading import spread_point
from thalweg.running.audit import Audit
from thalweg.running.coarse_levels import CoarseLevels
from thalweg.running.costs import UNLIMITED
from thalweg.running.ledger import ALWAYS_KEPT_PARAMETERS, Ledger
from thalweg.running.method_settings import method_from, state_type
from thalweg.running.verdict import judged, meets, premature, stands
from thalweg.space.domain import Domain
from thalweg.space.restrictions import Restrictions
from thalweg.storage.plain import structure, unstructure
from thalweg.surrogate.anomalies import RawTrials
from thalweg.surrogate.observations import Observations
from thalweg.surrogate.prediction import MAX_PARAMETERS, Predictor
from thalweg.surrogate.training import TrainingData


def default_budget(domain: Domain) -> int:
    return 100 + 50 * domain.dim


_NO_TRIALS = Observations.blank(0, 0, 0, 0)


class Driver:
    """The search is made on the first `propose`, so that it starts from any results added before.

    While every evaluation has failed there is no search: points are spread over the whole box, and
    the search begins anew at the first one that works. While a claim of success is being audited,
    the audit's trials come first.
    """

    def __init__(self, method: Method | None, task: Task, ledger: Ledger) -> None:
        task = replace(task, laboratory=is_laboratory(task, method))
        self.method, self.task, self.ledger = method, task, ledger
        self.search: Search | None = None
        self.first = self.asked_before = 0  # the id of the search's first trial, and its number
        self.informed = False  # whether a trial of the search's own has succeeded
        self.own_task = task  # as it stood when the search began
        self.blind = False  # whether it began before anything was known of the costs
        self.inherited: Estimate | None = None  # the answer of the search before this one
        self.audit: Audit | None = None  # the latest
        self.auditing: Audit | None = None  # the same, until it ends
        self.levels = CoarseLevels(ledger) if ledger.costs.tariff.levels > 1 else None
        self.plans: dict[int, Plan] = {}  # for trials that have just been proposed
        self._claims = 0  # the search's, as last seen
        self._predictor: tuple[int, Predictor] | None = None
        self._answer: tuple[int, Answer] | None = None
        self._assessment: tuple[Any, Assessment] | None = None
        self._read: tuple[tuple[int, int], RawTrials] | None = None  # by its length and gaps
        # Whether the search must handle them:
        guided = bool(task.related) and not isinstance(task.goal, Misfit)
        self.by_plates = task.domain.pool is not None or guided
        # Made once now, so that a method that does not suit is refused before any evaluation.
        self._build(replace(task, budget=self.horizon))

    @property
    def horizon(self) -> int:
        """How many trials the run is expected to ask for in all."""
        costs, task = self.ledger.costs, self.task
        if costs.tariff.limit is None:
            return task.budget
        if (left := costs.expected()) is not None:
            return min(self.ledger.asked + left, task.budget)
        usual = default_budget(task.domain) * (1 + task.paired)
        return task.budget if task.budget < UNLIMITED else usual

    def affordable(self) -> int:
        """How many trials `max_cost` lets start now. Those that are free get the default budget."""
        costs = self.ledger.costs
        if costs.tariff.limit is None:
            return UNLIMITED
        return self._ahead if (count := costs.affordable()) == UNLIMITED else count

    @property
    def _ahead(self) -> int:
        return max(self.horizon - self.ledger.asked, 0)

    @property
    def _needs_adjusting(self) -> bool:
        """Whether `auto` has met limits or plates, which only a campaign's model allows for."""
        task = self.task
        suits = 0 < task.domain.dim <= FEW_PARAMETERS and not isinstance(task.goal, Misfit)
        return self.ledger.adjusted and self.method is None and suits and not task.paired

    def _build(self, task: Task, constrained: bool = False) -> Search:
        method: Method
        self.by_plates |= self._needs_adjusting
        constrained |= task.domain.region is not None or bool(self.ledger.limits)
        if not task.domain.dim:
            method, reason = Fixed(), "nothing to search"
        elif not self.ledger.scalar:
            method, reason = for_goals(task, self.method)
        else:
            method, reason = choose(task, constrained) if self.method is None else (self.method, "")
        self.chosen = method, reason
        return self._start(task)

    def _start(self, task: Task) -> Search:
        method, reason = self.chosen
        if self.by_plates and task.paired:
            return self._start_for_plates(task, method)
        lent = task if self.levels is None else replace(task, observations=self.levels.observations)
        search = method.search(lent)
        if search.successor is not None:
            self.chosen = search.successor
            return self._start(task)
        if self.by_plates and not search.handles_plates and task.domain.dim:
            return self._start_for_plates(task, method)
        if task.paired and not search.handles_pairs:
            raise ValueError(f"method {method.name!r} cannot use comparisons; use 'spsa'")
        self.name, self.handles_constraints = method.name, search.handles_constraints
        self.handles_plates = search.handles_plates
        self.by_goals = search.handles_goals or not self.ledger.scalar
        self._tries_each_once = search.keeps_model and 1 < task.domain.size < math.inf
        self.description = f"{method.name} ({reason})" if reason else method.name
        if task.domain.region is not None or self.ledger.limits:
            self.require_constraints()
        return search

    def _start_for_plates(self, task: Task, unable: Method) -> Search:
        what = "candidates" if task.domain.pool is not None else "fixed, shared or exclude"
        if task.related and (task.paired or unable is self.method):
            who = "comparisons" if task.paired else f"method {unable.name!r}"
            raise ValueError(f"{who} cannot use related campaigns; 'auto' and 'bo' can, on values")
        if task.paired:
            raise ValueError(f"comparisons cannot be kept to {what}")
        if unable is self.method:
            raise ValueError(f"method {unable.name!r} cannot keep to {what}; use 'auto' or 'bo'")
        method = Bayesian() if self.ledger.scalar else ExpectedHypervolume()
        self.chosen = method, "a campaign" if task.laboratory or self.ledger.adjusted else "plates"
        return self._start(task)

    def _outgrown_by(self, count: int) -> bool:
        """Local steps would fill a large plate with near copies, and try few options."""
        domain, single = self.task.domain, self.ledger.space.declared.fidelity is None
        local = self.name == GPNewton.name and domain.conditions is None and single
        return local and count >= LARGE and first_by_plate(domain, count)

    def require_plates(self) -> None:
        """Restrictions show only when a batch is asked for, after `auto` has chosen."""
        before, self.by_plates = (self.by_plates, self.chosen), True
        if not self.handles_plates:
            try:
                self._build(self._task_from_now())
            except ValueError:
                self.by_plates, self.chosen = before
                raise
            self.search = None

    def require_constraints(self) -> None:
        if self.handles_constraints:
            return
        if self.method is not None or self.task.paired:
            raise ValueError(f"method {self.name!r} cannot honour constraints; use 'gp-newton'")
        # Measured constraints show only with the first result, after `auto` has chosen.
        self._build(self.task, constrained=True)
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
        return replace(task, start=start, budget=max(self._ahead, 1))

    @property
    def _earlier(self) -> Estimate | None:
        """The answer that was reached before the present search."""
        if (audit := self.audit) is None:
            return self.inherited
        value, err, noise = audit.value, audit.value_err, audit.noise
        return Estimate(point=audit.point, value=value, value_err=err, noise=noise, steps=0)

    @property
    def batch(self) -> int:
        if self.auditing is not None and self.auditing.queue:
            return len(self.auditing.queue)
        if self.ledger.failures and self._lost:
            return 1
        return (self.search or self._build(self._task_from_now())).batch

    @property
    def _lost(self) -> bool:
        return not self.ledger.successes and not self.task.paired

    def propose(self, count: int, restrictions: Restrictions | None = None) -> Array:
        """An audit's trials wait for a batch that can have them."""
        first, audit = len(self.ledger.trials), self.auditing
        if count > 1 and self.method is None and self._outgrown_by(count):
            self.require_plates()
        if audit is None or not audit.queue or not audit.fits(self.task, restrictions):
            return self._searched(first, count, restrictions)
        points = audit.propose(self.task, range(first, first + count))
        if self.handles_plates:
            self.plans = as_plans(dict.fromkeys(range(first, first + len(points)), CHECK))
        if self.search is not None:
            self.search.cede(range(first, first + len(points)))
        if len(points) == count:
            return points
        rest = self._searched(first + len(points), count - len(points), restrictions)
        return namespace(rest).concat([like(points, rest), rest])

    def _searched(self, first: int, count: int, restrictions: Restrictions | None) -> Array:
        if self.ledger.failures and self._lost and self.task.domain.dim and not self.by_plates:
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
            modelled = self._build(task).keeps_model and task.domain.dim
            levels.begin(task, self.chosen[0] if modelled else None)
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
        if len(points) < count and self._tries_each_once and restrictions is None:
            # It has run out of new points. Whether that is the end is for `exhausted` to say.
            self.search = None
            return points if len(points) else least_repeated(self.task, count)
        return points

    def _replan(self, search: Search) -> None:
        """Tell the search how many trials the cost that is left will come to."""
        if self.blind and self.ledger.costs.expected() is not None:
            self.search = None  # its method and its settings were chosen for a guess
        else:
            search.replan(self.ledger.asked - self.asked_before + max(self._ahead, 1))

    def _begin(self, first: int) -> Search:
        """The first search, or the one to which the last hands over its answer."""
        task, successor = self._task_from_now(), getattr(self.search, "successor", None)
        if successor is not None:
            self.chosen, self.inherited = successor, self.estimate()
            task = replace(task, start=task.domain.snap(self.inherited.point))
        self.own_task, self.first, self.informed, self._claims = task, first, False, 0
        costs, self.asked_before = self.ledger.costs, first - self.ledger.added
        self.blind = costs.tariff.limit is not None and costs.expected() is None
        return self._build(task) if successor is None else self._start(task)

    @property
    def exhausted(self) -> bool:
        """Whether a search with a model has nothing left to learn of a finite domain."""
        listed = self.task.domain.pool is not None
        if not (listed or (self._tries_each_once and self.ledger.successes)):
            return False
        return used_up(self.task, len(self.ledger.trials))

    def _spread(self, count: int) -> np.ndarray:
        taken = self.task.observations().points
        for _ in range(count):
            taken = np.vstack([taken, spread_point(self.task.domain, taken, self.task.rng)])
        return taken[-count:]

    def observe(self, trials: Iterable[Trial]) -> None:
        outgrown = self.ledger.adjusted and not self.handles_plates and self._needs_adjusting
        if outgrown or not (self.ledger.scalar or self.by_goals):  # as with an unmeasured goal
            self.search = self.audit = self.auditing = None
            self._build(self.task)
            if self.levels is not None:
                self.levels.adopt(self.chosen[0])
        search, audit, goal = self.search, self.auditing, self.ledger.goal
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
            self._advance(audit)
        elif search is not None and search.claims != self._claims:
            self._claims = search.claims
            self._audit_minimum(search)

    def wants_whole(self, trial: int) -> bool:
        """Whether a forecast will not do for this trial, as for one of an audit."""
        audited = self.auditing is not None and trial in self.auditing.awaited
        return audited or not (self.search is None or self.search.takes_forecast(trial))

    def to_beat(self, trial: Trial) -> float | None:
        """Among trade-offs, the loss in the first goal below which this trial would be one."""
        goal = self.ledger.goal
        if not (isinstance(goal, Goals) and len(goal.optimised) > 1):
            return None
        return self.answer().to_beat(self.ledger.space.encode(to_numpy(trial.row)[None])[0])

    def seed_group(self, trial: int) -> int:
        audited = self.auditing is not None and trial in self.auditing.awaited
        return trial if self.search is None or audited else self.search.seed_group(trial)

    @property
    def _has_history(self) -> bool:
        """Whether the trials have values of their own, and all their points are kept."""
        return not self.task.paired and 0 < len(self.ledger.space.start) <= ALWAYS_KEPT_PARAMETERS

    def _audit_minimum(self, search: Search) -> None:
        if self.task.domain.limits_ingredients and not self.handles_plates:
            return  # a descent keeps to its ingredients, and no small step would show that up
        if self._has_history and self.ledger.successes:
            claim, count = self._believed(), len(self.ledger.trials)
            if stands(self.audit, found := self._judged(claim)):
                return
            early = not self.ledger.many and premature(claim, self.task.tolerance)
            if early and search.reopen(count):
                self._claims = search.claims
            elif claim.converged:
                self._open(Audit.of(found, count))

    def audit_target(self, found: Estimate, target: float) -> None:
        """If the answer seems to meet this loss, have measurements settle it."""
        limits = self._limits_at(found.point)
        if len(limits.values) and not self.task.training_data().noise.size:
            found = replace(found, value=limits.values.max(), value_err=0.0, noise=0.0)
        if not (self.by_goals or (limits.censored > 0).any()) and meets(found, target):
            audit = Audit.of(found, len(self.ledger.trials), target)
            if self._has_history and self.task.domain.dim:
                self._open(audit)
            else:
                self.audit = replace(audit, upheld=True)

    def _limits_at(self, point: Array) -> Observations:
        """The trials there whose loss is only a limit."""
        if not (self.ledger.adjusted and self._has_history):
            return _NO_TRIALS
        seen = self.task.observations()
        return seen[(seen.censored != 0) & (seen.points == to_numpy(point)).all(1)]

    def reached(self, target: float) -> bool:
        return self.audit is not None and self.audit.target == target and bool(self.audit.upheld)

    def _open(self, audit: Audit) -> None:
        self.audit = self.auditing = audit
        self._advance(audit)

    def _advance(self, audit: Audit) -> None:
        if audit.queue or audit.awaited:
            return
        audit.advance(self.task.measured())
        if audit.upheld is None:
            return
        self.auditing = None
        if audit.upheld:  # it takes limits for their numbers, which only a target can bear
            sides = self._limits_at(audit.point).censored
            audit.upheld = not (sides.any() if audit.target is None else (sides > 0).any())
        if audit.upheld and audit.noise and audit.target is None:
            audit.upheld = stands(audit, self.estimate())  # its trials may have moved the answer
        # That a noisy target is not met yet is no reason to search in another way.
        mistaken = not audit.upheld and (audit.target is None or not audit.noise)
        if mistaken and self.search is not None:
            if self.search.reopen(audit.first):
                self._claims = self.search.claims
            else:
                self.search, self.informed = None, False

    def estimate(self) -> Estimate:
        """The search's answer, as far as the evidence bears it out."""
        if self.by_goals:
            found = self.answer().estimate(getattr(getattr(self.search, "state", None), "steps", 0))
        else:
            found = self._judged(self._believed())
        return replace(found, notes=(*found.notes, *self.levels.notes)) if self.levels else found

    def answer(self) -> Answer:
        """What the results so far say of each goal."""
        goal, told = self.ledger.goal, self.ledger.told
        assert isinstance(goal, Goals)
        if self._answer is None or self._answer[0] != told:
            self._answer = told, Answer(self.task, goal)
        return self._answer[1]

    def assessment(self, point: Array) -> Assessment | None:
        """What the runs of a calibration say of this point, once there are any."""
        goal, point = self.ledger.goal, to_numpy(point)
        if not (isinstance(goal, Misfit) and self.ledger.successes):
            return None
        key = self.ledger.told, point.tobytes()
        if self._assessment is None or self._assessment[0] != key:
            self._assessment = key, Assessment(self.task.training_data(), goal, point)
        return self._assessment[1]

    def _believed(self) -> Estimate:
        claim = self._claimed()
        assessment = self.assessment(claim.point) if self.ledger.many else None
        return claim if assessment is None else assessment.revised(claim)

    def _claimed(self) -> Estimate:
        search = self.search or self._build(self._task_from_now())
        if not self.ledger.successes or not (search.keeps_model or self.informed):
            earlier = self._earlier
            if earlier is not None and self.task.domain.allows(earlier.point):
                return earlier
            return best_measurement(self.task)
        with self.levels.withheld() if self.levels else nullcontext():
            estimate = search.estimate()
        if self.ledger.added and not search.keeps_model:
            note = f"{self.name} keeps no model: added results can only choose where it starts."
            return replace(estimate, notes=(*estimate.notes, note))
        return estimate

    def _judged(self, claim: Estimate) -> Estimate:
        if claim is self.inherited:
            return claim
        # Spikes and drift in single runs' misfits are no part of the misfit of their mean.
        averaged = claim.value_err > 0 and isinstance(self.ledger.goal, Misfit)
        history = None if averaged or math.isnan(claim.value_err) else self._history()
        return judged(claim, history, self.audit, bool(self.task.domain.guessed.any()))

    def _history(self) -> RawTrials | None:
        """Reading all of a long one would cost a search without a model more than its own work."""
        task, count = self.task, len(self.ledger.trials)
        if not (self._has_history and task.domain.dim and self.ledger.successes):
            return None
        needed = count if self.search is None else self.search.unreviewed(count)
        if not (needed := max(needed, self.audit.end if self.audit else 0)):
            return None
        seen = task.observations().measured()[:needed]
        key = needed, int(seen.pending.sum())
        if self._read is None or self._read[0] != key:
            self._read = key, RawTrials(TrainingData(task.domain, seen, task.noise))
        return self._read[1]

    def predictor(self) -> Predictor:
        """The surrogate of all the results so far."""
        task, count = self.task, self.ledger.successes
        if task.paired:
            raise ValueError(
                "predict needs values, but this run has only comparisons, which do not say how good"
                " any point is; result() gives its answer"
            )
        if not 0 < task.domain.dim <= MAX_PARAMETERS:
            raise ValueError(
                f"predict takes 1 to {MAX_PARAMETERS} free parameters, not {task.domain.dim}"
            )
        if not count:
            raise ValueError("there is nothing to predict from: no trial has a value yet")
        if self._predictor is None or self._predictor[0] != count:
            self._predictor = count, Predictor(task.training_data())
        return self._predictor[1]

    def snapshot(self) -> dict[str, Any]:
        """All that decides later proposals, beyond the settings and the trials, as plain data."""
        snapshot: dict[str, Any] = {
            "start": self.task.start,
            "rng": self.task.rng.bit_generator.state,
            "audit": self.audit,
            "levels": self.levels and self.levels.snapshot(self.method),
            "plates": self.by_plates,
        }
        if self.search is not None:
            own = self.own_task
            snapshot |= {
                "chosen": None if self.chosen[0] is self.method else self.chosen,
                "task": {"start": own.start, "budget": own.budget, "batch_size": own.batch_size},
                "course": (self.first, self.informed, self._claims),
                "outlook": (self.asked_before, self.blind),
                "state": self.search.state,
            }
        return unstructure(snapshot)

    def restore(self, snapshot: dict[str, Any]) -> None:
        """Raises NotPlain where the state does not fit its annotations."""
        self.task = replace(self.task, start=snapshot["start"])
        self.by_plates = snapshot["plates"]
        if snapshot["audit"] is not None:
            self.audit = audit = structure(snapshot["audit"], Audit)
            self.auditing = audit if audit.upheld is None else None
        if self.levels is not None:
            self.levels.restore(snapshot["levels"], self.task, self.method)
        if "state" in snapshot:
            if chosen := snapshot["chosen"]:
                self.chosen = method_from(chosen[0]), chosen[1]
            self.own_task = replace(self.task, **snapshot["task"])
            self.first, self.informed, self._claims = snapshot["course"]
            self.asked_before, self.blind = snapshot["outlook"]
            self.search = search = self._start(self.own_task)
            search.state = structure(snapshot["state"], state_type(search), self.task.template)
        self.task.rng.bit_generator.state = snapshot["rng"]
