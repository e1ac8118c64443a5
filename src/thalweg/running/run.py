"""One run: its trials, its search and their storage. `Optimizer` and `minimize` both drive it."""

import time
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from thalweg.base.errors import StudyError
from thalweg.base.goal import Goal
from thalweg.base.outcome import NO_DETAILS, Details, Outcome, Report
from thalweg.base.outputs import ONE_VALUE
from thalweg.base.result import Status
from thalweg.base.trial import Trial, TrialState
from thalweg.methods.choose import named
from thalweg.methods.protocol import Estimate, Plan
from thalweg.running import answers, checks, orphans
from thalweg.running.budget import affordable, default_budget
from thalweg.running.checkpoints import Checkpoints
from thalweg.running.costs import UNLIMITED, Tariff
from thalweg.running.curves import Curves
from thalweg.running.driver import Driver
from thalweg.running.goals import check_goal, goal_of
from thalweg.running.ledger import Ledger
from thalweg.running.related import read_related
from thalweg.running.settings import Settings
from thalweg.running.stops import Stops
from thalweg.running.task import task_of
from thalweg.space.restrictions import Restrictions
from thalweg.space.space import Space
from thalweg.storage.memory import MemoryStorage
from thalweg.storage.protocol import Changes, Checkpoint, Storage

COMPLETE, COMPARED, FAILED = TrialState.COMPLETE, TrialState.COMPARED, TrialState.FAILED


class Order(NamedTuple):
    """What is asked of one batch."""

    restrictions: Restrictions | None
    plate: int | str | None

    def plan(self, own: Plan | None) -> Plan:
        """A search's plan for a trial, with the name of the plate."""
        plan = own or Plan()
        return plan._replace(details=plan.details._replace(plate=self.plate))


class Run:
    """Counts are in trials, of which a comparison takes two, except `budget`: evaluations.

    Attributes
    ----------
    ledger
        Its own copy of the trials in `storage`.
    may_linger
        Whether `issue` may leave its trials uncommitted, until the storage's next write.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = s = settings
        self.space = Space(s.x0, s.bounds, s.space, s.scale, s.constraints, s.candidates)
        domain, generator = self.space.domain, np.random.default_rng(s.rng)
        self.cap = checks.count("budget", s.budget)
        self.stops = Stops(checks.number("target", s.target))
        max_cost = checks.number("max_cost", s.max_cost, minimum=0)
        self.tariff = Tariff.of(self.space.declared, max_cost, checks.count("steps", s.steps))
        self.budget = self.cap or (default_budget(domain) if max_cost is None else UNLIMITED)
        self.storage: Storage = MemoryStorage(checks.text("identity", s.identity))
        self.checkpoints, self.may_linger = Checkpoints(), False
        self.previously = checks.previously(self.space, s.previously)
        self.ledger = Ledger(self.space, goal_of(s), self.storage.recall, self.tariff)
        self.outputs = self.goal.outputs
        check_goal(self.goal, self.space)
        related, self.related_tables = read_related(s.related or {}, self.space, self.goal)
        self.seed = int(generator.integers(2**63))  # from which the trials' seeds are made
        task, self.search_seed = task_of(s, self.ledger, self.budget, related, generator)
        self.driver = Driver(named(s.method), task, self.ledger)

    @property
    def goal(self) -> Goal:
        return self.ledger.goal

    @property
    def curves(self) -> Curves:
        return self.ledger.curves

    @property
    def paired(self) -> bool:
        return self.ledger.goal.paired

    def refreshed(self) -> Self:
        """This run, with whatever other processes have done to its storage."""
        ledger = self.ledger
        try:
            if changes := self.storage.changes(len(ledger.trials), ledger.pending, ledger.kept):
                self._follow(changes)
        except BaseException:
            self.storage.forget()
            raise
        return self

    def _follow(self, changes: Changes) -> None:
        if changes.afresh:
            self.ledger = Ledger(self.space, self.goal, self.storage.recall, self.tariff)
            self.seed, self.search_seed = changes.seeds
        ledger = self.ledger
        for trial in changes.started:
            ledger.enter(trial)
            ledger.ignored.discard(trial.id)
        ledger.ignored |= changes.ignored
        if not changes.resume:
            return self._take(changes.finished)
        heard, unheard = self.checkpoints.split(changes)
        for trial in heard:
            ledger.settle(trial)
        self.restart(changes.paired)
        if saved := self.checkpoints.restore(self.driver, changes, self.budget):
            self.stops.resume(saved["stops"])
            self._take(unheard)
        else:
            for trial in unheard:
                ledger.settle(trial)
            self._rebuild(changes)
        answer = answers.current(self.storage.answer, ledger)
        if ledger.successes and (
            not saved or (answer and answer["status"] == Status.TARGET_REACHED)
        ):
            self.stops.check_target(self.driver, self.estimate)

    def _take(self, finished: list[Trial]) -> None:
        for trial in finished:
            if trial.id not in self.ledger.ignored:
                self._check_shape(trial.outcome)
            self.learn(self.ledger.settle(trial))

    def _rebuild(self, changes: Changes) -> None:
        """Have the next search start from the trials, or from where the last one had got to."""
        ledger, seed = self.ledger, self.search_seed
        rng = np.random.default_rng([seed, ledger.asked] if ledger.asked else seed)
        self.driver.task = replace(self.driver.task, rng=rng)
        self.restart(changes.paired)
        answers.inherit(self.driver, self.storage.answer, self.checkpoints.settings, changes)

    def _checkpoint(self) -> Checkpoint:
        return self.checkpoints.make(self.driver, self.budget, {"stops": self.stops.snapshot()})

    def expect(self, paired: bool) -> None:
        """Check that the run is of this kind, which its first trial decides."""
        if paired == self.paired:
            return
        if self.paired:
            raise ValueError("this run compares pairs: use ask_pair and tell_pair, or paired=True")
        if self.ledger.trials:
            raise ValueError("this run has single trials, and cannot also compare pairs")
        if self.curves.steps is not None:
            raise ValueError("a comparison has no curve of its own, so it takes no steps")
        if self.outputs is not ONE_VALUE:
            raise ValueError("a comparison gives one value, so it cannot serve this goal")
        self.restart(paired)

    def restart(self, paired: bool) -> None:
        """Forget the search. The next one starts from the trials."""
        budget, observations = self.budget * (1 + paired), self.ledger.observations
        task = replace(self.driver.task, paired=paired, budget=budget, observations=observations)
        self.ledger.costs.paired = paired
        self.driver = Driver(self.driver.selection.given, task, self.ledger)
        self.ledger.goal = replace(self.goal, paired=paired)

    def awaited(self) -> dict[int, str | None]:
        """Others' leased trials within the budget: by id, who runs each; None for an orphan."""
        return orphans.covered(self.storage.leased(), self.driver)

    def reissue(self, count: int, paired: bool) -> list[Trial]:
        """Up to `count` trials that a dead `minimize` left unfinished."""
        while self.refreshed().storage.shared:
            if not (numbers := [i for i, who in self.awaited().items() if not who][:count]):
                break
            self.expect(paired)
            if trials := orphans.adopt(numbers, self.driver, self.storage, self._seed_for):
                return trials
        return []

    def issue(
        self, count: int, paired: bool, capped: bool = False, order: Order | None = None
    ) -> list[Trial]:
        """Up to `count` new trials. Unless `capped`, a default budget or a stop is no limit."""
        storage = self.storage
        if storage.uncommitted:
            storage.commit()
        while True:
            if storage.shared:
                stopped = storage.await_turn() and self.refreshed().reason() is not None
                count = 0 if stopped and capped else count
            if paired != self.ledger.goal.paired:
                self.expect(paired)
            ledger, driver, most, trials = self.ledger, self.driver, count, []
            if capped or self.cap is not None:
                most = min(count, driver.task.budget - len(ledger.trials) + ledger.added)
            if self.tariff.limit is not None:
                most = min(most, affordable(driver.task, ledger))
            restrictions = order.restrictions if order and driver.task.domain.dim else None
            if restrictions is not None:
                driver.require_plates()
            try:
                if most > 0:
                    rows = self.space.decode(driver.propose(most, restrictions))
                    rows = restrictions.exact(self.space, rows) if restrictions else rows
                    trials = ledger.open(rows, self._seed_for if driver.task.seeded else None)
                    if order is not None and order.plate is not None:
                        driver.plans |= {t.id: order.plan(driver.plans.get(t.id)) for t in trials}
                    while driver.plans:
                        ledger.follow(*driver.plans.popitem())
                if storage.issue(trials, self._checkpoint, self.may_linger):
                    return trials
            except BaseException:
                storage.forget()  # the search may be half way through a step
                raise
            ledger.withdraw(trials)

    def add(self, row: np.ndarray, outcome: Outcome | None, details: Details = NO_DETAILS) -> Trial:
        while True:
            self.storage.await_turn()
            if self.refreshed().paired:
                raise ValueError("this run compares pairs, and cannot take single results")
            if outcome is not None:
                self._check_shape(outcome)
            (trial,) = opened = self.ledger.open([row], added=True)
            self.ledger.follow(trial.id, Plan(details=details))
            if outcome is not None:
                state = COMPLETE if outcome.error is None else FAILED
                trial = trial.closed(state, time.time(), self.goal.completed(outcome, trial))
            if self.storage.issue([trial], None, False):
                break
            self.ledger.withdraw(opened)
        if outcome is not None:
            self.learn(trial := self.ledger.settle(trial))
        return trial

    def report(self, trial: Trial | int, report: Report) -> bool:
        """Record a value along the way. Returns whether the trial is still worth running."""
        pending = self.refreshed().ledger.find(trial)
        self.storage.report(pending, report)
        pending = self.ledger.with_reports(pending, (*pending.reports, report))
        ended = self.stops.ended is not None or not self.ledger.costs.allows_step(pending)
        whole = self.driver.wants_whole(pending.id)
        return self.curves.go_on(pending, ended, whole, self.driver.analysis.to_beat)

    def tell(self, trial: Trial | int, outcome: Outcome, paired: bool) -> None:
        """Record the outcome of a trial, or of the pair whose first trial it is."""
        pending = self.ledger.pending.get(trial.id) if isinstance(trial, Trial) else None
        if pending is None or pending is not trial or self.storage.shared:
            pending = self.refreshed().ledger.find(trial)
        job = [pending]
        if self.ledger.goal.paired and not paired:
            raise ValueError("this run compares pairs: use tell_pair")
        if paired:
            if not self.paired or pending.id % 2:
                raise ValueError(f"trial {pending.id} is not a pair")
            job.append(self.ledger.find(pending.id + 1))
        self.record(job, [outcome])

    def record(self, job: list[Trial], outcomes: list[Outcome]) -> list[Trial]:
        """Save the outcomes of one call, all or none: one for each trial, or one for a pair.

        Returns the finished trials that count; of a pair, the first.
        """
        ledger, driver, paired = self.ledger, self.driver, self.ledger.goal.paired
        if len(job) == 1 and not paired:
            latest, outcome = ledger.pending.get(job[0].id, job[0]), outcomes[0]
            if latest.outcome.reports or outcome.reports or not len(outcome.values):
                outcomes = [ledger.curves.completed(latest, outcome, ledger.goal)]
        # A search that keeps a model reads the ledger, which must not run ahead of it.
        at_once = len(job) == 1 or not (paired or getattr(driver.search, "keeps_model", True))
        plain = at_once and self.stops.target is None and not self.storage.shared
        if plain and (closed := ledger.close_plain(job, outcomes)):
            if len(counted := self.storage.finish(closed)) < len(closed):
                self.storage.forget()
            driver.observe(closed)
            return counted
        state = COMPARED if paired else COMPLETE
        outcomes = [outcomes[0], ledger.goal.reversed(outcomes[0])] if paired else outcomes
        closed, now, expected = [], time.time(), ledger.constraint_count
        for trial, outcome in zip(job, outcomes):  # noqa: B905, as `strict` is slow
            if len(outcome.constraints) != expected or ledger.many:
                expected = self._check_shape(outcome, expected)
                outcome = ledger.goal.completed(outcome, trial)
            latest = ledger.pending.get(trial.id, trial)  # which has the reports
            trial = latest if latest.started == trial.started else trial
            closed.append(trial.closed(state if outcome.error is None else FAILED, now, outcome))
        try:
            closed = self.storage.finish(closed)
        except StudyError:  # the error's result is to have what the file could not take
            self._take([trial for trial in closed if trial.id in ledger.pending])
            raise
        for trial in closed:
            self.learn(ledger.settle(trial))
        return closed[:1] if paired else closed

    def learn(self, trial: Trial) -> None:
        """Pass a finished trial on to the search."""
        self.driver.observe((trial,))
        if self.stops.target is not None and trial.error is None and not self.paired:
            self.stops.check_target(self.driver, self.estimate, trial)

    @property
    def batch(self) -> int:
        return self.driver.task.batch_size or self.driver.batch

    def reason(self) -> Status | None:
        """Why there is no more to ask, if so."""
        driver = self.driver
        return self.stops.reason(driver, self._standing() if driver.search is None else None)

    def _standing(self) -> dict[str, Any] | None:
        return answers.standing(self.driver, self.storage.answer, self.checkpoints.settings)

    def estimate(self) -> Estimate:
        if (driver := self.driver).selection.by_goals:
            return driver.estimate()
        if (answer := self._standing()) is not None and driver.inherited is not None:
            driver.selection.description = answer["method"]
            return driver.inherited
        if "constraints" in self.checkpoints.missing and self.ledger.successes:
            return answers.without_constraints(driver)
        return driver.estimate()

    def _seed_for(self, trial: int) -> int:
        group = self.driver.seed_group(trial)
        # 31 bits suit every generator, those that take a C int included.
        return int(np.random.SeedSequence([self.seed, group]).generate_state(1)[0] >> 1)

    def _check_shape(self, outcome: Outcome, expected: int | None = None) -> int | None:
        count = self.ledger.check_shape(outcome, expected)
        first = expected is None and self.ledger.constraint_count is None
        if first and outcome.error is None and self.goal.constraints(outcome):
            self.driver.require_constraints()
        return count
