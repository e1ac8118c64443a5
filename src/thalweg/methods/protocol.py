"""What the run gives a method, and what it needs back. Everything here is minimised."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from thalweg.base.arrays import Array
from thalweg.base.goal import Goal
from thalweg.base.multiobjective.goals import Goals
from thalweg.base.outcome import NO_DETAILS, Details
from thalweg.space.domain import Domain
from thalweg.space.restrictions import Restrictions
from thalweg.surrogate.observations import Observations
from thalweg.surrogate.related import Campaign, Related
from thalweg.surrogate.training import TrainingData


class Funds(NamedTuple):
    """`prices` are the usual costs of a trial at each level, NaN while unknown. `left` is what
    `max_cost` has beyond what is `spent` and what the pending trials will take."""

    prices: np.ndarray
    spent: float
    left: float


@dataclass(frozen=True)
class Task:
    """The problem as a search sees it.

    Attributes
    ----------
    goal
        For a search that models several outputs. Others need only the losses.
    start
        (d,): the user's start, or the best of the results that were there before this search.
    budget
        How many points this search should plan for. It may be asked for more, and under
        `max_cost` the number changes: see `Search.replan`.
    noise
        The standard deviation of a measurement, where the user gave it.
    tolerance
        The remaining gain in value below which the user counts the search as converged.
    batch_size
        How many points will be in flight at once, where that is known.
    paired
        Points are asked for two at a time, and only the difference of their values means anything.
    seeded
        The objective takes a seed: see `Search.seed_group`.
    template
        A tensor whose back end and device the user's points have, if they are not NumPy's. A
        search may propose tensors like it, or NumPy arrays.
    rng
        The only source of randomness. Its state is saved with the search's.
    observations
        All trials so far. They are converted on demand: a search that never asks pays nothing.
    computed
        Of goals with a formula: their signed values, (n, k), at points, (n, d).
    related
        Earlier campaigns.
    laboratory
        Whether global models are to be those for a laboratory's campaign.
    steps
        The last step of trials that report as they go, and so may be stopped early.
    """

    domain: Domain
    goal: Goal
    start: np.ndarray
    budget: int
    noise: float | None
    tolerance: float | None
    batch_size: int | None
    paired: bool
    seeded: bool
    template: Array | None
    rng: np.random.Generator
    observations: Callable[[], Observations]
    computed: Callable[[np.ndarray], np.ndarray]
    related: tuple[Related, ...] = ()
    laboratory: bool = False
    steps: int | None = None

    @property
    def campaign(self) -> Campaign | None:
        if not self.laboratory:
            return None
        return Campaign(self.related, self.goal.lead if isinstance(self.goal, Goals) else 0)

    def measured(self) -> "Task":
        """The same task, whose observations lack the forecasts for stopped trials."""
        return replace(self, observations=lambda: self.observations().measured())

    def training_data(self, rough: bool = False) -> TrainingData:
        """The trials as a surrogate wants them."""
        return TrainingData(self.domain, self.observations(), self.noise, rough, self.campaign)


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """A search's present belief about the minimum, in search coordinates.

    Attributes
    ----------
    point, value, value_err
        The recommendation, the expected value there and its standard error; NaN if unknown.
    cov
        (d, d), of the nearby minimum's position. Where it is None, `notes` says why.
    converged
        Whether the search believes that `point` is a minimum. The run puts that to the test.
    drift
        By how much the value of a point changes from one trial to the next, if it does.
    trend
        False where the values look like noise about a constant.
    notes
        Sentences for the result's message.
    trial
        The id of a trial that was evaluated at exactly `point`, if there is one.
    """

    point: Array
    value: float
    value_err: float
    noise: float
    steps: int
    cov: np.ndarray | None = None
    converged: bool = False
    feasible: bool = True
    trend: bool = True
    drift: float = 0.0
    notes: tuple[str, ...] = ()
    details: Any = None
    trial: int | None = None


class Plan(NamedTuple):
    """What a search wants of a trial beside its point. `level` indexes the fidelity's levels."""

    level: int | None = None
    details: Details = NO_DETAILS


class Search(ABC):
    """One run of a method. It is asked again while trials are pending, and told in any order.

    All that decides later proposals, beyond the task, lives in `state`: a dataclass whose annotated
    fields are arrays, numbers, strings, None, lists, dicts or such dataclasses, and whose size does
    not grow with the number of trials. A new search that is given that state continues identically.
    """

    task: Task
    state: Any
    keeps_model: ClassVar[bool] = False  # it learns from every observation, not only its own
    handles_constraints: ClassVar[bool] = False
    handles_pairs: ClassVar[bool] = False
    handles_plates: bool = False  # it keeps to candidates, and to the restrictions of a batch
    handles_goals: ClassVar[bool] = False  # it reads each goal's values, and not the loss

    @abstractmethod
    def propose(self, ids: range) -> Array:
        """Points for these trials, (len(ids), d). Fewer only if a finite domain is used up."""

    @abstractmethod
    def observe(self, trial: int, value: float, err: float | None) -> None:
        """Take the result of a trial that this search proposed; NaN means that it failed."""

    @abstractmethod
    def estimate(self) -> Estimate:
        """Called at any time after a first success. Leaves `state` and `task.rng` as they are."""

    def propose_within(self, ids: range, restrictions: Restrictions) -> Array:
        """As `propose`, for a search that `handles_plates`."""
        raise NotImplementedError

    def plans(self) -> dict[int, Plan]:
        """For any of the trials of the last `propose`, by id. It is called once after each."""
        return {}

    @property
    def finished(self) -> bool:
        """Whether more evaluations would be wasted."""
        return False

    def unreviewed(self, trials: int) -> int:
        """How many of the first trials the run must read, to see if they bear out its claim."""
        return trials

    @property
    def claims(self) -> int:
        """A number that changes whenever its estimate has newly converged. It is read often."""
        return self.finished

    def replan(self, budget: int) -> None:
        """The costs so far say that it will get this many trials in all."""
        self.task = replace(self.task, budget=budget)

    def cede(self, ids: range) -> None:  # noqa: B027, as most searches need not know
        """The run has spent these trials of the budget on testing a claim."""

    def reopen(self, first: int) -> bool:
        """The trials from `first` on have refuted its claim. False: a new search is to go on."""
        return False

    @property
    def successor(self) -> "tuple[Method, str] | None":
        """The method that is to take over, and why, once the task has proved not to suit."""
        return None

    @property
    def batch(self) -> int:
        """How many points it can propose now without wishing for the results of any of them."""
        return 1

    def takes_forecast(self, trial: int) -> bool:
        """Whether this pending trial may be stopped early, and a forecast stand for its value."""
        return self.keeps_model

    def seed_group(self, trial: int) -> int:
        """Pending trials with the same number get the same seed: common random numbers."""
        return trial


class Method(ABC):
    """A method's settings, as a frozen dataclass."""

    name: ClassVar[str]

    @abstractmethod
    def search(self, task: Task) -> Search:
        """Start a search, or raise ValueError where the task does not suit. Draws nothing yet."""
