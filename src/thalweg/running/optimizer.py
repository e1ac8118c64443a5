"""The ask-and-tell interface, over which `minimize` is a loop."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, overload

import numpy as np

from thalweg.base.errors import NoMoreTrials, ObjectiveError
from thalweg.base.records import Pair, Trial
from thalweg.base.result import Result, Status
from thalweg.base.space import Space
from thalweg.methods.choose import named
from thalweg.methods.protocol import Method, Task
from thalweg.methods.surrogate import Surrogate
from thalweg.running import checks
from thalweg.running.driver import Driver
from thalweg.running.ledger import Ledger
from thalweg.running.outcomes import Outcome, read_outcome
from thalweg.running.summary import summarise

MAX_BLIND_FAILURES = 10  # well spread and with no success: the objective itself is broken
TARGET_STANDARD_ERRORS = 3  # the target is tested again and again, so two would often be luck
_UNDER_WAY: Any = object()


class Optimizer:
    """Proposes points and takes their results, in any order, for a loop of your own.

    Parameters
    ----------
    x0
        The start: numbers, or a dict for a `space`. The middle of the bounds if left out.
    bounds
        A ``(low, high)``, `Real` or `Integer` for each parameter, one for all, or SciPy's `Bounds`.
        None leaves a side open.
    space
        A dict from names to `Real`, `Integer` or `Choice`. Points are then dicts.
    budget
        The most trials that `ask` gives. Left out, the search plans for 100 + 50 per free parameter
        and is `done` then, but can be asked for more.
    method
        A name or a settings object.
    scale
        A sensible first step: one number, one per parameter, or a dict.
    noise
        The standard deviation of a measurement; 0 for an exact objective. Learned if left out.
    constraints
        SciPy's `LinearConstraint` or `NonlinearConstraint`, or a list. No proposal breaks them.
    batch_size
        How many points will be in flight at once.
    target
        Stop once the expected value at `x` is surely this good.
    tolerance
        Stop once less than this is left to gain nearby, in the units of the objective.
    pass_seed
        Give each trial a `seed`, shared within a pair of probes.
    maximize
        Look for the largest value.
    rng
        A seed or a NumPy `Generator`.
    """

    def __init__(
        self,
        x0: Any = None,
        *,
        bounds: Any = None,
        space: Mapping[str, Any] | None = None,
        budget: int | None = None,
        method: str | Method = "auto",
        scale: Any = None,
        noise: float | None = None,
        constraints: Any = (),
        batch_size: int | None = None,
        target: float | None = None,
        tolerance: float | None = None,
        pass_seed: bool = False,
        maximize: bool = False,
        rng: int | np.random.Generator | None = None,
    ) -> None:
        self.space = Space(x0, bounds, space, scale, constraints)
        domain, generator = self.space.domain, np.random.default_rng(rng)
        self._cap, self._target = checks.count("budget", budget), checks.number("target", target)
        self.budget = self._cap or 100 + 50 * domain.dim
        self._sign = -1.0 if maximize else 1.0
        self._ledger = Ledger(self.space, self._sign)
        self._seed = int(generator.integers(2**63))
        start = np.zeros(domain.dim)
        task = Task(
            domain=domain,
            start=start if domain.region is None else domain.admit(start, generator),
            budget=self.budget,
            noise=checks.number("noise", noise, minimum=0),
            tolerance=checks.number("tolerance", tolerance, minimum=0),
            batch_size=checks.count("batch_size", batch_size),
            paired=False,
            seeded=pass_seed,
            template=self.space.template,
            rng=np.random.default_rng(generator.integers(2**63)),
            observations=self._ledger.observations,
        )
        self._driver = Driver(named(method), task, self._ledger)
        self._trials_per_evaluation = 1  # a comparison takes two
        self._ended: Status | None = None
        self._target_checked = 0
        self._surrogate: tuple[int, Surrogate] | None = None

    @overload
    def ask(self) -> Trial: ...
    @overload
    def ask(self, count: int) -> list[Trial]: ...
    def ask(self, count: int | None = None) -> Trial | list[Trial]:
        """The next trial, or a list of `count` trials: fewer if the budget or the grid runs out.

        Raises `NoMoreTrials` where a single trial is asked for and none is left.
        """
        if self._driver.task.paired:
            raise ValueError("this run compares pairs: use ask_pair")
        if count is not None:
            return self._issue(checks.count("count", count) or 0) if count else []
        return self._issue_exactly(1)[0]

    def tell(self, trial: Trial | int, value: Any) -> None:
        """Report a number or a `Measurement`. NaN, an infinity or an exception means failure."""
        pending = self._ledger.find(trial)
        if self._driver.task.paired:
            raise ValueError("this run compares pairs: use tell_pair")
        self._record(pending, self._read(value))

    def add(self, x: Any, value: Any = _UNDER_WAY) -> Trial:
        """Add a result obtained elsewhere, or with no value, a trial under way, to `tell` later.

        It does not use the budget, and may lie outside the bounds.
        """
        if self._driver.task.paired:
            raise ValueError("this run compares pairs, and cannot take single results")
        row, outcome = self.space.read(x), None if value is _UNDER_WAY else self._read(value)
        trial = self._ledger.open(row, added=True)
        return trial if outcome is None else self._record(trial, outcome)

    def ask_pair(self) -> Pair:
        """Two points to compare, which count as one evaluation. A run has only pairs, or none."""
        driver = self._driver
        if not driver.task.paired:
            if self._ledger.trials:
                raise ValueError("this run has single trials, and cannot also compare pairs")
            task = replace(driver.task, paired=True, budget=2 * self.budget)
            self._driver = Driver(driver.method, task, self._ledger)
            self._trials_per_evaluation = 2
        plus, minus = self._issue_exactly(2)
        return Pair((plus, minus))

    def tell_pair(self, pair: Pair | int, advantage: Any) -> None:
        """Report by how much `pair.plus` was better, such as its wins minus its losses."""
        plus = self._ledger.find(pair.trials[0] if isinstance(pair, Pair) else pair)
        if not self._driver.task.paired or plus.id % 2:
            raise ValueError(f"trial {plus.id} is not a pair")
        minus, outcome = self._ledger.find(plus.id + 1), self._read(advantage)
        for trial, side in ((plus, 1), (minus, -1)):
            own = outcome._replace(value=side * outcome.value)
            self._driver.observe(self._ledger.close(trial, own, compared=True), -own.value / 2)

    def predict(self, xs: Any) -> tuple[np.ndarray, np.ndarray]:
        """The mean and standard deviation of the expected value at each of `xs`, both (n,).

        They come from a Gaussian process fitted to the results so far, whatever the method.
        """
        points = self.space.encode(self.space.read_many(xs))
        count = self._ledger.successes
        if self._surrogate is None or self._surrogate[0] != count:
            self._surrogate = count, Surrogate(self._driver.task)
        mean, std = self._surrogate[1].predict(points)
        return self._sign * mean, std

    @property
    def pending(self) -> list[Trial]:
        """The trials that have not been told yet."""
        return list(self._ledger.pending.values())

    @property
    def batch(self) -> int:
        """How many trials to ask for at once: `batch_size`, or as many as the method has ready."""
        return self._driver.task.batch_size or self._driver.batch

    @property
    def done(self) -> bool:
        """Whether there is no more to ask. Trials may still be pending."""
        return self._reason() is not None

    def stop(self, status: Status = Status.STOPPED) -> None:
        """End the run, for the reason that its result will give."""
        self._ended = status

    def result(self) -> Result:
        """The answer so far. Looking does not change the run."""
        ledger, estimate, status = self._ledger, self._driver.estimate(), self._reason()
        natural = status in (Status.BUDGET_SPENT, Status.EXHAUSTED, Status.STALLED)
        if status is None or (natural and ledger.pending):
            status = Status.RUNNING
        elif natural and not ledger.successes:
            status = Status.FAILED
        elif natural and not estimate.feasible:
            status = Status.INFEASIBLE
        elif natural and estimate.converged and status is not Status.EXHAUSTED:
            status = Status.CONVERGED
        method = self._driver.description
        return summarise(ledger, estimate, status, method, self._trials_per_evaluation)

    def _reason(self) -> Status | None:
        ledger, search = self._ledger, self._driver.search
        if self._ended is not None:
            return self._ended
        if not ledger.successes and ledger.failures - ledger.added >= MAX_BLIND_FAILURES:
            return Status.FAILED
        if not self.space.domain.dim and ledger.trials:
            return Status.EXHAUSTED
        if search is not None and search.finished:
            return Status.EXHAUSTED if search.exhausted else Status.STALLED
        return Status.BUDGET_SPENT if ledger.asked >= self._driver.task.budget else None

    def _issue(self, count: int) -> list[Trial]:
        ledger, driver = self._ledger, self._driver
        if self._cap is not None:
            count = min(count, driver.task.budget - ledger.asked)
        if count <= 0:
            return []
        rows = self.space.decode(driver.propose(count))
        if not driver.task.seeded:
            return [ledger.open(row) for row in rows]
        return [ledger.open(row, self._seed_for(len(ledger.trials))) for row in rows]

    def _issue_exactly(self, count: int) -> list[Trial]:
        if trials := self._issue(count):
            return trials
        if self._ledger.asked >= self._driver.task.budget:
            raise NoMoreTrials(f"the budget of {self.budget} is spent")
        raise NoMoreTrials("every allowed point has been tried")

    def _seed_for(self, trial: int) -> int:
        search = self._driver.search
        group = trial if search is None else search.seed_group(trial)
        # 31 bits suit every generator, those that take a C int included.
        return int(np.random.SeedSequence([self._seed, group]).generate_state(1)[0] >> 1)

    def _read(self, value: Any) -> Outcome:
        outcome, expected = read_outcome(value), self._ledger.constraint_count
        if outcome.error is None and len(outcome.constraints) != expected:
            if expected is not None:
                raise ObjectiveError(
                    f"got {len(outcome.constraints)} constraints, but earlier ones had {expected}"
                )
            if outcome.constraints:
                self._driver.require_constraints()
        return outcome

    def _record(self, pending: Trial, outcome: Outcome) -> Trial:
        trial = self._ledger.close(pending, outcome)
        self._driver.observe(trial, self._sign * trial.value)
        if self._target is not None and self._ended is None and outcome.error is None:
            self._check_target(self._sign * trial.value, self._sign * self._target)
        return trial

    def _check_target(self, value: float, target: float) -> None:
        # An estimate can be costly, so it is made every tenth of the way, or more often on a hint.
        count = self._ledger.successes
        if count < self._target_checked * (1.01 if value <= target else 1.1):
            return
        self._target_checked, estimate = count, self._driver.estimate()
        surely = estimate.value + TARGET_STANDARD_ERRORS * estimate.value_err
        if estimate.feasible and math.isfinite(surely) and surely <= target:
            self._ended = Status.TARGET_REACHED
