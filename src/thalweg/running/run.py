"""One run in memory: ids, budget, failures and stops. `Optimizer` and `minimize` both drive it."""

import math
from dataclasses import replace
from typing import Any, Self

import numpy as np

from thalweg.base.errors import ObjectiveError
from thalweg.base.goal import Goal
from thalweg.base.outcome import Outcome, Report
from thalweg.base.result import Result, Status
from thalweg.base.trial import Trial, TrialState
from thalweg.methods.choose import named
from thalweg.methods.protocol import Estimate, Task
from thalweg.methods.surrogate import Surrogate
from thalweg.running import checks
from thalweg.running.driver import Driver
from thalweg.running.ledger import Ledger
from thalweg.running.settings import Settings
from thalweg.running.summary import summarise
from thalweg.space.space import Space

MAX_BLIND_FAILURES = 10  # well spread and with no success: the objective itself is broken
TARGET_STANDARD_ERRORS = 3  # the target is tested again and again, so two would often be luck


class Run:
    """Counts are in trials, of which a comparison takes two, except `budget`: evaluations."""

    may_linger = False  # whether `issue` may leave its trials uncommitted, until `commit` or `tell`
    uncommitted: Any = None  # the transaction, if it has

    def __init__(self, settings: Settings) -> None:
        self.settings = s = settings
        self.space = Space(s.x0, s.bounds, s.space, s.scale, s.constraints)
        domain, generator = self.space.domain, np.random.default_rng(s.rng)
        self.cap, self.target = checks.count("budget", s.budget), checks.number("target", s.target)
        self.budget = self.cap or 100 + 50 * domain.dim
        self.ledger = Ledger(self.space, Goal(bool(s.maximize)))
        self.seed = int(generator.integers(2**63))  # from which the trials' seeds are made
        start = np.zeros(domain.dim)
        start = start if domain.region is None else domain.admit(start, generator)
        self.search_seed = int(generator.integers(2**63))
        task = Task(
            domain=domain,
            start=start,
            budget=self.budget,
            noise=checks.number("noise", s.noise, minimum=0),
            tolerance=checks.number("tolerance", s.tolerance, minimum=0),
            batch_size=checks.count("batch_size", s.batch_size),
            paired=False,
            seeded=bool(s.pass_seed),
            template=self.space.template,
            rng=np.random.default_rng(self.search_seed),
            observations=self.ledger.observations,
        )
        self.driver = Driver(named(s.method), task, self.ledger)
        self.identity = checks.text("identity", s.identity)
        self.ended: Status | None = None
        self.target_checked = 0
        self._surrogate: tuple[int, Surrogate] | None = None

    @property
    def goal(self) -> Goal:
        return self.ledger.goal

    @property
    def paired(self) -> bool:
        return self.ledger.goal.paired

    def refreshed(self) -> Self:
        """This run, with whatever other processes have done to it."""
        return self

    def commit(self) -> None:
        """Save what `issue` has left uncommitted."""

    def identify(self, identity: str | None) -> None:
        self.identity = identity

    def expect(self, paired: bool) -> None:
        """Check that the run is of this kind, which its first trial decides."""
        if paired == self.paired:
            return
        if self.paired:
            raise ValueError("this run compares pairs: use ask_pair and tell_pair, or paired=True")
        if self.ledger.trials:
            raise ValueError("this run has single trials, and cannot also compare pairs")
        self.restart(paired)

    def restart(self, paired: bool) -> None:
        """Forget the search. The next one starts from the trials."""
        budget, observations = self.budget * (1 + paired), self.ledger.observations
        task = replace(self.driver.task, paired=paired, budget=budget, observations=observations)
        self.driver = Driver(self.driver.method, task, self.ledger)
        self.ledger.goal = replace(self.goal, paired=paired)

    def reissue(self, count: int, paired: bool) -> list[Trial]:
        """Up to `count` trials that a dead `minimize` left unfinished."""
        return []

    def issue(self, count: int, paired: bool, capped: bool = False) -> list[Trial]:
        """Up to `count` new trials. Unless `capped`, a default budget is no limit."""
        if paired != self.paired:
            self.expect(paired)
        ledger, driver = self.ledger, self.driver
        if capped or self.cap is not None:
            count = min(count, driver.task.budget - len(ledger.trials) + ledger.added)
        if count <= 0:
            return []
        rows = self.space.decode(driver.propose(count))
        return ledger.open(rows, self._seed_for if driver.task.seeded else None)

    def tell(self, trial: Trial | int, outcome: Outcome, paired: bool) -> Trial:
        """Record the outcome of a trial, or of the pair whose first trial it is."""
        closed = self.close(trial, outcome, paired)
        self.learn(closed)
        if paired:
            self.learn(self.ledger.trials[closed.id + 1])
        return closed

    def tell_all(self, trials: list[Trial], outcomes: list[Outcome]) -> list[Trial]:
        """Record the outcomes of one vectorised call."""
        # A search that keeps a model reads the ledger, which must not run ahead of it.
        plain = self.target is None and not getattr(self.driver.search, "keeps_model", True)
        if plain and (closed := self.ledger.close_plain(trials, outcomes)):
            self.driver.observe(closed)
            return closed
        return [self.tell(trial, outcomes[i], False) for i, trial in enumerate(trials)]

    def report(self, trial: Trial | int, report: Report) -> bool:
        """Record a value along the way. Returns whether the trial is still worth running."""
        self.ledger.report(self.ledger.find(trial), report)
        return self.ended is None

    def add(self, row: np.ndarray, outcome: Outcome | None) -> Trial:
        trial = self.enter(row, outcome)
        if outcome is not None:
            self.learn(trial)
        return trial

    def close(self, trial: Trial | int, outcome: Outcome, paired: bool) -> Trial:
        """The part of `tell` that changes the ledger."""
        ledger = self.ledger
        pending = trial
        if not isinstance(pending, Trial) or ledger.pending.get(pending.id) is not pending:
            pending = ledger.find(trial)
        if len(outcome.constraints) != ledger.constraint_count:
            self._check_constraints(outcome)
        if not (paired or self.paired):
            return ledger.close(pending, outcome)
        if not paired:
            raise ValueError("this run compares pairs: use tell_pair")
        if not self.paired or pending.id % 2:
            raise ValueError(f"trial {pending.id} is not a pair")
        plus = ledger.close(pending, outcome, TrialState.COMPARED)
        ledger.close(ledger.find(plus.id + 1), self.goal.reversed(outcome), TrialState.COMPARED)
        return plus

    def enter(self, row: np.ndarray, outcome: Outcome | None) -> Trial:
        """The part of `add` that changes the ledger."""
        if self.paired:
            raise ValueError("this run compares pairs, and cannot take single results")
        if outcome is not None:
            self._check_constraints(outcome)
        (trial,) = self.ledger.open([row], added=True)
        return trial if outcome is None else self.ledger.close(trial, outcome)

    def learn(self, trial: Trial) -> None:
        """Pass a finished trial on to the search."""
        self.driver.observe((trial,))
        if self.target is not None and trial.error is None and not self.paired:
            self.check_target(self.goal.meets(self.goal.loss(trial.outcome), self.target))

    def check_target(self, hint: bool) -> None:
        # An estimate can be costly, so it is made every tenth of the way, or more often on a hint.
        count, due = self.ledger.successes, self.target_checked * (1.01 if hint else 1.1)
        if self.target is None or self.ended is not None or count < due:
            return
        self.target_checked, estimate = count, self.estimate()
        surely = estimate.value + TARGET_STANDARD_ERRORS * estimate.value_err
        if estimate.feasible and math.isfinite(surely) and self.goal.meets(surely, self.target):
            self.ended = Status.TARGET_REACHED

    @property
    def batch(self) -> int:
        return self.driver.task.batch_size or self.driver.batch

    def reason(self) -> Status | None:
        """Why there is no more to ask, if so."""
        ledger, driver = self.ledger, self.driver
        if self.ended is not None:
            return self.ended
        if not ledger.successes:
            blind = (ledger.failures - ledger.added) // (1 + self.paired)
            if blind >= MAX_BLIND_FAILURES:
                return Status.FAILED
        if (not self.space.domain.dim and ledger.trials) or driver.exhausted:
            return Status.EXHAUSTED
        if driver.search is not None and driver.search.finished:
            return Status.STALLED
        spent = len(ledger.trials) - ledger.added >= driver.task.budget
        return Status.BUDGET_SPENT if spent else None

    def estimate(self) -> Estimate:
        return self.driver.estimate()

    def result(self) -> Result:
        return self.summary(self.estimate())

    def conclude(self) -> Result:
        """The result, at the end of `minimize`."""
        return self.result()

    def summary(self, estimate: Estimate) -> Result:
        status = self.status(estimate)
        return summarise(self.ledger, estimate, status, self.driver.description)

    def status(self, estimate: Estimate) -> Status:
        status = self.reason()
        natural = status in (Status.BUDGET_SPENT, Status.EXHAUSTED, Status.STALLED)
        if status is None or (natural and self.ledger.pending):
            return Status.RUNNING
        if natural and not self.ledger.successes:
            return Status.FAILED
        if natural and not estimate.feasible:
            return Status.INFEASIBLE
        if natural and estimate.converged and status is not Status.EXHAUSTED:
            return Status.CONVERGED
        return status

    def predict(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        count = self.ledger.successes
        if self._surrogate is None or self._surrogate[0] != count:
            self._surrogate = count, Surrogate(self.driver.task)
        mean, std = self._surrogate[1].predict(points)
        return self.goal.to_values(mean), std

    def _seed_for(self, trial: int) -> int:
        search = self.driver.search
        group = trial if search is None else search.seed_group(trial)
        # 31 bits suit every generator, those that take a C int included.
        return int(np.random.SeedSequence([self.seed, group]).generate_state(1)[0] >> 1)

    def _check_constraints(self, outcome: Outcome) -> None:
        count, expected = len(outcome.constraints), self.ledger.constraint_count
        if outcome.error is None and count != expected:
            if expected is not None:
                raise ObjectiveError(f"got {count} constraints, but earlier ones had {expected}")
            if count:
                self.driver.require_constraints()
