"""All that a search with a surrogate remembers between proposals. The trials are the task's."""

import math
from dataclasses import dataclass, field

import numpy as np

from thalweg.surrogate.hyperparameters import Hyperparameters
from thalweg.surrogate.samples import Samples


@dataclass
class Minimum:
    """Where a local search ended."""

    point: np.ndarray
    value: float
    converged: bool
    visits: int = 1


@dataclass
class Forecast:
    """A trial whose step, of this `length`, is expected to `gain` on the best value `before` it."""

    trial: int
    before: float
    gain: float
    length: float


@dataclass
class OutputStep(Forecast):
    """One of a calibration, with some of the outputs that it expects."""

    outputs: np.ndarray


@dataclass
class StepRecord:
    """How an episode's steps of a calibration have fared.

    Attributes
    ----------
    forecasts, setbacks, gain
        The steps still to be judged, how many in a row have missed, and what the last promised.
    surest, suspicions
        The least error of their outputs, with that step's length; and how many far shorter steps
        have since erred about as much, as noise would make them.
    surveyed, smoothed
        Whether the runs that show the posterior's shape have been planned; and then, where outputs
        are rounded, one at the minimum of their smooth mean.
    """

    forecasts: list[OutputStep] = field(default_factory=list)
    setbacks: int = 0
    gain: float = math.inf
    surest: tuple[float, float] = math.inf, 0.0
    suspicions: int = 0
    surveyed: bool = False
    smoothed: bool = False


@dataclass
class MeritStep(Forecast):
    """One whose gain is in merit, and that expects these `constraints` at its `point`.

    Without a gain, it only informs the model.
    """

    point: np.ndarray
    constraints: np.ndarray


@dataclass
class Merit:
    """The merit function of an episode's sequential quadratic steps, and how they have fared.

    Attributes
    ----------
    penalties, multipliers
        (m,): the price of a unit of each constraint's violation, and its Lagrange multiplier.
    step
        The one that is still to be judged.
    setbacks, rests, resumes
        A count of recent misses; how often the steps have rested; and at which trial they go on.
    considered
        The latest trial that has had its chance to be the centre.
    options
        The pairs of a choice and an option that have been tried near the minimum.
    """

    penalties: np.ndarray = field(default_factory=lambda: np.zeros(1))
    multipliers: np.ndarray = field(default_factory=lambda: np.zeros(1))
    step: MeritStep | None = None
    setbacks: int = 0
    rests: int = 0
    resumes: int = 0
    considered: int = -1
    options: list[list[int]] = field(default_factory=list)

    def of(self, values: np.ndarray, constraints: np.ndarray) -> np.ndarray:
        """The values, (...), plus the penalties for their constraints, (..., m)."""
        with np.errstate(over="ignore"):
            return np.asarray(values + (np.maximum(constraints, 0) * self.penalties).sum(-1))


@dataclass
class Episode:
    """The search since its last restart.

    Attributes
    ----------
    first
        The id from which trials belong to it.
    centre
        The best point at the last step, or under noise the recommendation.
    learned
        The hyperparameters of each model, by name.
    radius
        Of the trust region, in the learned metric; None before the first step.
    underway, misses
        The steps whose results are awaited, and how many have come since the radius was adapted.
    streak
        How many steps in a row have succeeded at the full radius.
    record
        Of a calibration's steps.
    """

    first: int
    centre: np.ndarray
    learned: dict[str, Hyperparameters] = field(default_factory=dict)
    radius: float | None = None
    underway: list[int] = field(default_factory=list)
    misses: int = 0
    streak: int = 0
    record: StepRecord = field(default_factory=StepRecord)
    merit: Merit = field(default_factory=Merit)

    def note_result(self, trial: int) -> None:
        if trial in self.underway:
            self.underway.remove(trial)
            self.misses += 1

    @property
    def hopeful(self) -> bool:
        """Whether its steps have yet to begin, or yet to falter on the way to the constraints."""
        return not self.merit.rests and (self.radius is None or self.merit.step is not None)


@dataclass
class State:
    """
    Attributes
    ----------
    noisy
        Whether noise was loud enough, at the last step, to decide how to search.
    scouted
        Whether the trials of any scouting parts are over.
    rough
        Whether any model has left values unexplained.
    design, plan
        Points that are chosen but not yet proposed: of the first design, and of a step.
    answer
        Under noise, the point on which the end of the budget is spent, to learn its value.
    anchor, anchored
        A point that is measured now and then, to see whether its value drifts; and when last.
    claims, refuted
        How often it has found a lowest minimum, and how often the run has found that wrong.
    quiet
        How many steps in a row have promised less than the tolerance.
    """

    episode: Episode
    noisy: bool = False
    scouted: bool = False
    rough: bool = False
    proposed: int = 0
    steps: int = 0
    minima: list[Minimum] = field(default_factory=list)
    design: list[np.ndarray] = field(default_factory=list)
    plan: list[np.ndarray] = field(default_factory=list)
    answer: np.ndarray | None = None
    anchor: np.ndarray | None = None
    anchored: int = 0
    claims: int = 0
    refuted: int = 0
    quiet: int = 0
    converged: bool = False

    def own(self, samples: Samples) -> Samples:
        """Those of the present episode. The anchor would draw it back to an earlier one."""
        if not self.episode.first:
            return samples
        recent = samples.ids >= self.episode.first
        return samples[recent if self.anchor is None else recent & ~samples.at(self.anchor)]
