"""The parts that a method with a surrogate is made of."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from thalweg.methods.model_based.state import State
from thalweg.methods.protocol import Task
from thalweg.surrogate.hyperparameters import PRIORS, Prior
from thalweg.surrogate.models import Models, fit_models
from thalweg.surrogate.samples import Samples
from thalweg.surrogate.training import TrainingData


@dataclass(frozen=True)
class Situation:
    """What a part works from. A part changes `state` only when it is called.

    Attributes
    ----------
    own, best
        The samples of the present episode, and the row of the best that is allowed.
    """

    task: Task
    data: TrainingData
    state: State
    local: bool
    own: Samples
    best: int | None

    @property
    def prior(self) -> Prior:
        return PRIORS[self.local, self.state.noisy]

    @property
    def remaining(self) -> int:
        return self.task.budget - self.state.proposed

    def fit(self, centre: np.ndarray, steps: int) -> Models:
        """The models about `centre`. The next fit goes on from what they learn."""
        episode = self.state.episode
        models = fit_models(self.data, self.prior, episode.learned, self.own, centre, steps)
        episode.learned = models.learned
        return models


class FirstDesign(Protocol):
    """The points that come before there is a model."""

    def size(self, now: Situation) -> int: ...

    def point(self, now: Situation) -> np.ndarray: ...


class Step(Protocol):
    """Fitted models and an acquisition on them, which serve all the points of one call."""

    @property
    def models(self) -> Models: ...

    def point(self, now: Situation, trial: int, wanted: int) -> np.ndarray | None:
        """For this trial, the first of `wanted`. None once the episode has nothing left to try."""

    def recommendation(self, now: Situation) -> np.ndarray:
        """Where the expected value is best, as far as the models are sure."""


@dataclass(frozen=True)
class Parts:
    """
    Attributes
    ----------
    local
        Whether the surrogate is fitted to the points nearby, or to the whole domain.
    exact, noisy
        What takes a step while noise is quiet, and while it is loud.
    confirming
        Under noise, the last share of the budget, which measures the answer itself.
    scouting
        Other parts that take the first trials, and how many that is for a task.
    """

    design: FirstDesign
    local: bool
    exact: Callable[[Situation], Step]
    noisy: Callable[[Situation], Step]
    confirming: float
    scouting: "tuple[Parts, Callable[[Task], int]] | None" = None
