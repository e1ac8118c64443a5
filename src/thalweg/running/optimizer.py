"""The ask-and-tell interface."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn, Self, overload

import numpy as np

from thalweg.base.errors import NoMoreTrials
from thalweg.base.outcome import Details, Outcome
from thalweg.base.result import Result, Status
from thalweg.base.trial import History, Pair, Trial
from thalweg.methods.protocol import Method
from thalweg.running import checks
from thalweg.running.budget import affordable, horizon
from thalweg.running.outcomes import read_outcome, read_report
from thalweg.running.restricted_result import result_within
from thalweg.running.run import Order, Run
from thalweg.running.settings import Settings
from thalweg.running.study import open_study, with_related
from thalweg.running.summary import concluded
from thalweg.running.turns import Turn, in_turn
from thalweg.space.parameters import Parameter
from thalweg.space.recorded import read_recorded
from thalweg.space.restrictions import read_restrictions
from thalweg.space.space import Space

_UNDER_WAY: Any = object()
_AS_REPORTED: Any = object()


class Optimizer:
    """Proposes points and takes their results, in any order, for a loop of your own.

    Several threads may share one.

    Parameters
    ----------
    x0
        The start: numbers, or a dict for a `space`. The middle of the bounds if left out.
    bounds
        A ``(low, high)``, `Real` or `Integer` for each parameter, one for all, or SciPy's `Bounds`.
        None leaves a side open.
    space
        A dict from names to `Real`, `Integer` or `Choice`. Points are then dicts.
    candidates
        A data frame, a dict of columns or a list of dicts: only its rows are proposed. Its columns
        are the parameters. `space` may describe some of them further, or add others.
    budget
        The most trials that `ask` gives. Left out, the search plans for 100 + 50 per free parameter
        and is `done` then, but can be asked for more.
    max_cost
        What all trials together may cost. A reported step costs 1, a level what its `Fidelity`
        says, and any other trial its `Measurement`'s cost, or else the seconds that it took. There
        is then no default `budget`.
    method
        A name or a settings object.
    scale
        A sensible first step: one number, one per parameter, or a dict.
    noise
        The standard deviation of a measurement; 0 for an exact objective. Learned if left out.
        With `goals`, 0 or one for each, in a dict or a list.
    constraints
        SciPy's `LinearConstraint` or `NonlinearConstraint`, `Forbidden` or `AtMostOf`, or a list.
        No proposal breaks them.
    batch_size
        How many points will be in flight at once.
    steps
        The last step of a trial that reports as it goes, such as the number of epochs.
    target
        Stop once the expected value at `x` is surely this good.
    tolerance
        Stop once less than this is left to gain nearby, in the units of the objective.
    pass_seed
        Give each trial a `seed`, shared within a pair of probes.
    maximize
        Look for the largest value.
    goals
        For several values: a dict from their names to "min", "max", `Match`, `AtMost`, `AtLeast`,
        `Between`, `Minimize` or `Maximize`; or a list of those. See `thalweg.optimize`.
    related
        Earlier campaigns on something similar: a list of data frames, `Result`s or paths of
        studies, or a dict of them by name. They guide the search as far as they prove to be like
        this one, and never count as trials.
    observed, sigma, prior, loss
        To calibrate a simulator, whose outputs are then told: see `thalweg.calibrate`. `noise` is
        then that of its outputs, and `target` and `tolerance` are in χ².
    rng
        A seed or a NumPy `Generator`. A study that has trials keeps its own.
    study
        A file in which every `ask`, `tell` and `add` is saved at once, and which other processes
        may share. With no `x0`, `bounds` or `space`, the settings are those that it holds.
    identity
        Text that says what is being measured, such as a simulator's version. A study keeps the
        first that it is given, and once it has trials, raises `IdentityError` for another.
    previously
        For each parameter that the study does not have yet, by name or index, the value that it
        had in the trials so far.
    """

    def __init__(
        self,
        x0: Any = None,
        *,
        bounds: Any = None,
        space: Mapping[str, Any] | None = None,
        candidates: Any = None,
        budget: int | None = None,
        max_cost: float | None = None,
        method: str | Method = "auto",
        scale: Any = None,
        noise: float | Mapping[str, float] | Sequence[float] | None = None,
        constraints: Any = (),
        batch_size: int | None = None,
        steps: int | None = None,
        target: float | None = None,
        tolerance: float | None = None,
        pass_seed: bool = False,
        maximize: bool = False,
        goals: Any = None,
        related: Any = None,
        observed: Any = None,
        sigma: Any = None,
        prior: Any = None,
        loss: str = "linear",
        rng: int | np.random.Generator | None = None,
        study: str | os.PathLike[str] | None = None,
        identity: str | None = None,
        previously: Mapping[Any, Any] | None = None,
    ) -> None:
        settings = with_related(Settings.among(locals()), study)
        self._run = Run(settings) if study is None else open_study(study, settings)
        self._turn = Turn()

    @classmethod
    def _of(cls, run: Run) -> Self:
        optimizer = cls.__new__(cls)
        optimizer._run, optimizer._turn = run, Turn()
        return optimizer

    @overload
    def ask(self, **keywords: Any) -> Trial: ...
    @overload
    def ask(self, count: int, **keywords: Any) -> list[Trial]: ...
    def ask(  # type: ignore[misc]
        self,
        count: int | None = None,
        *,
        fixed: Mapping[Any, Any] | None = None,
        shared: Sequence[Any] | str | None = None,
        exclude: Mapping[Any, Any] | None = None,
        plate: int | str | None = None,
    ) -> Trial | list[Trial]:
        """The next trial, or a list of `count` trials: fewer if the budget or the grid runs out.

        Raises `NoMoreTrials` where a single trial is asked for and none is left.

        Parameters
        ----------
        fixed
            Values that these trials must have, such as today's humidity.
        shared
            Parameters that have one value in all these trials, which the search chooses.
        exclude
            By parameter, options or levels that these trials must not have.
        plate
            Names the batch. Results with different names may differ by a shift, which is learned.
        """
        order = None
        if not (fixed is None and shared is None and exclude is None and plate is None):
            with self._turn.lock:
                restrictions = read_restrictions(self.space, fixed, shared, exclude)
            order = Order(restrictions, checks.plate(plate))
        if count is None:
            return (self._issue(1, False, order) or self._refuse())[0]
        return self._issue(checks.count("count", count) or 0, False, order) if count else []

    def tell(self, trial: Trial | int, value: Any = _AS_REPORTED) -> None:
        """Report a number or a `Measurement`. NaN, an infinity or an exception means failure.

        With `goals`, report a dict of those, whose other keys are kept as the trial's notes.
        With no value, the trial has the best of its reports.
        """
        with self._turn.lock:  # as `in_turn` does, but sooner
            run = self._run
            if value is not _AS_REPORTED:
                return run.tell(trial, read_outcome(value, run.outputs), False)
            if not (pending := run.refreshed().ledger.find(trial)).reports:
                raise ValueError(f"trial {pending.id} has no reports, so tell needs its value")
            run.tell(pending, Outcome(), False)

    @in_turn
    def report(self, trial: Trial | int, step: float, value: float) -> bool:
        """Keep a value that a pending trial has reached on its way, as after an epoch.

        Returns whether to go on with the trial. Either way, end it with `tell`.
        """
        return self._run.report(trial, read_report(step, value))

    @in_turn
    def add(
        self,
        x: Any,
        value: Any = _UNDER_WAY,
        *,
        retired: bool = False,
        plate: int | str | None = None,
        reason: str | None = None,
    ) -> Trial:
        """Add a result obtained elsewhere, or with no value, a trial under way, to `tell` later.

        It does not use the budget. It may lie outside the bounds, have another value of a fixed
        parameter, or under `retired`, have an option that its `Choice` no longer lists. It then
        informs the model, but is not the answer. A row that misses a known constraint only by the
        rounding of its digits, as 33.3 three times misses 100, counts as meeting it. It need not
        be among the candidates. `plate` is as for `ask`, and `reason` is kept as the trial's.
        """
        row = read_recorded(self.space, x, retired)
        details = Details(checks.text("reason", reason), checks.plate(plate))
        outcome = None if value is _UNDER_WAY else read_outcome(value, self._run.outputs)
        return self._run.add(row, outcome, details)

    def ask_pair(self) -> Pair:
        """Two points to compare, which count as one evaluation. A run has only pairs, or none."""
        plus, minus = self._issue(2, paired=True) or self._refuse()
        return Pair((plus, minus))

    @in_turn
    def tell_pair(self, pair: Pair | int, advantage: Any) -> None:
        """Report by how much `pair.plus` was better, such as its wins minus its losses."""
        plus = pair.trials[0] if isinstance(pair, Pair) else pair
        self._run.tell(plus, read_outcome(advantage), paired=True)

    @in_turn
    def predict(self, xs: Any, goal: str | int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The mean and standard deviation of the expected value at each of `xs`, both (n,).

        They come from a Gaussian process fitted to the results so far, whatever the method.
        With k `goals` they are (n, k), unless k is 1 or the name or position of a `goal` is given.
        """
        return self._run.refreshed().driver.analysis.predict(self.space.read_many(xs), goal)

    @property
    def space(self) -> Space:
        return self._run.space

    @property
    def parameters(self) -> dict[str, Parameter]:
        """Each parameter by name, in the declared order. Unnamed ones are "x[0]", "x[1]", …"""
        return self.space.declared.parameters()

    @property
    def maximize(self) -> bool:
        return self._run.goal.maximize

    @property
    @in_turn
    def paired(self) -> bool:
        """Whether the run compares pairs."""
        return self._run.refreshed().paired

    @property
    @in_turn
    def identity(self) -> str | None:
        """What is being measured. Setting it says that the trials so far measured that too."""
        return self._run.refreshed().storage.identity

    @identity.setter
    @in_turn
    def identity(self, identity: str | None) -> None:
        self._run.storage.identify(checks.text("identity", identity))

    @property
    def budget(self) -> int:
        """The most trials; under `max_cost`, as many as that is expected to pay for."""
        run = self._run
        return horizon(run.driver.task, run.ledger) // (1 + run.paired)

    @property
    def max_cost(self) -> float | None:
        return self._run.tariff.limit

    @property
    @in_turn
    def cost(self) -> float:
        """What the trials have cost so far, as `max_cost` counts it."""
        return self._run.refreshed().ledger.costs.spent

    @property
    @in_turn
    def history(self) -> History:
        """Every trial so far, without the cost of an estimate."""
        return self._run.refreshed().ledger.history()

    @property
    @in_turn
    def pending(self) -> list[Trial]:
        """The trials that have not been told yet."""
        return list(self._run.refreshed().ledger.pending.values())

    @property
    @in_turn
    def batch(self) -> int:
        """How many trials to ask for at once: `batch_size`, or as many as the method has ready."""
        return self._run.refreshed().batch

    @property
    @in_turn
    def done(self) -> bool:
        """Whether there is no more to ask. Trials may still be pending."""
        run = self._run.refreshed()
        return run.reason() is not None and (
            run.stops.ended is not None or all(run.awaited().values())
        )

    def stop(self, status: Status = Status.STOPPED) -> None:
        """End the run, for the reason that its result will give."""
        self._run.stops.ended = status

    @in_turn
    def result(
        self, *, fixed: Mapping[Any, Any] | None = None, exclude: Mapping[Any, Any] | None = None
    ) -> Result:
        """The answer so far. Looking does not change the run.

        With `fixed` or `exclude`, as for `ask`, it is what the models expect to be best then.
        """
        restrictions = read_restrictions(self.space, fixed, None, exclude)
        if restrictions is not None and self.space.domain.dim:
            return result_within(self._run.refreshed(), restrictions)
        return concluded(self._run, unless_running=True)

    def _issue(self, count: int, paired: bool, order: Order | None = None) -> list[Trial]:
        with self._turn.lock:
            if (run := self._run).storage.private:
                return run.issue(count, paired, False, order)
            run.checkpoints.require_settings()
            with run.storage.connected():
                trials = [] if order else run.reissue(count, paired)
                left = count - len(trials)
                return trials + run.issue(left, paired, False, order) if left else trials

    def _refuse(self) -> NoReturn:
        task, ledger = self._run.driver.task, self._run.ledger
        if ledger.asked >= task.budget:
            raise NoMoreTrials(f"the budget of {self.budget} is spent")
        if not affordable(task, ledger):
            raise NoMoreTrials(f"max_cost, {self.max_cost:g}, pays for no further trial")
        raise NoMoreTrials("every allowed point has been tried")
