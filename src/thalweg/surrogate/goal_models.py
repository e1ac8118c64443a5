"""What a search expects of each goal: by a surrogate, or by the user's formula."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from thalweg.surrogate.campaign.model import NEUTRAL, fit_campaign
from thalweg.surrogate.constraints import OutcomeConstraint, total_excess
from thalweg.surrogate.goal_data import GoalData
from thalweg.surrogate.hyperparameters import PRIORS, Hyperparameters
from thalweg.surrogate.model import Surrogate
from thalweg.surrogate.models import OBJECTIVE, fit_failure, fit_models
from thalweg.surrogate.training import TrainingData
from thalweg.surrogate.windows import GLOBAL_WINDOW

# Trials gather on faces of the box, where a goal may be a polynomial. Under the usual limits on the
# hyperparameters, a model then explains all else as noise.
HIGHEST = (4.0, 6.0, 4.0, -25.0, 2.5)
SMOOTH = 1.0, 0.0  # the logs of the usual lengthscale and quadratic: the whole trend matters here
GOAL_PRIORS = {
    noisy: replace(prior, pessimistic=False, centre=(*SMOOTH, *prior.centre[2:]), highest=HIGHEST)
    for (local, noisy), prior in PRIORS.items()
    if not local
}
MOST_ADDITIVE = 250_000  # samples² × features, which is what an additive part costs
WARMING_UP = 70  # samples on which a first fit takes its many steps
FIRST_STEPS, STEPS = 12, 2  # of a goal's first fit, and of each later one
BLUR = 1e-6  # of a formula's range: with that much doubt, it can be scored as a model is


class GoalModel(Protocol):
    """It predicts z, which rises with the goal's signed value."""

    @property
    def unit(self) -> float:
        """A typical difference between the values."""

    def predict(self, U: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and standard deviation of z at the points U, (c, d); each (c,)."""

    def expected(self, U: np.ndarray, doubt: float = 0.0) -> np.ndarray:
        """The signed values, `doubt` standard deviations above the median."""

    def to_z(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Signed values as z, and its derivative by them."""

    def fantasised(self, U: np.ndarray) -> Self:
        """Once the points U have turned out as expected."""


@dataclass(frozen=True, eq=False)
class Learned:
    model: Surrogate

    @property
    def unit(self) -> float:
        return float(self.model.targets.unit)

    def predict(self, U: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.model.predict(U)

    def expected(self, U: np.ndarray, doubt: float = 0.0) -> np.ndarray:
        mean, std = self.model.predict(U)
        return self.model.to_values(mean + doubt * std)

    def to_z(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Below the lowest sample, the warp goes on in a line."""
        targets, warp = self.model.targets, self.model.warp
        gaps = self.model.from_values(values)
        z, log_slopes = targets.warp(np.maximum(gaps, 0))
        slopes = np.exp(log_slopes[warp])
        return z[warp] + slopes * np.minimum(gaps, 0), slopes / targets.unit

    def fantasised(self, U: np.ndarray) -> Self:
        return replace(self, model=self.model.fantasised(U))


@dataclass(frozen=True, eq=False)
class Computed:
    """`values` gives the signed values at points, (c, d)."""

    values: Callable[[np.ndarray], np.ndarray]
    unit: float

    def predict(self, U: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.values(U), np.full(len(U), BLUR * self.unit)

    def expected(self, U: np.ndarray, doubt: float = 0.0) -> np.ndarray:
        return self.values(U)

    def to_z(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return values, np.ones(len(values))

    def fantasised(self, U: np.ndarray) -> Self:
        return self


def fit_goal(
    data: TrainingData, learned: dict[str, Hyperparameters], name: str, centre: np.ndarray
) -> Learned:
    """The global model of one goal. `learned[name]` is where its fit starts, and is replaced."""
    if data.campaign:
        model = fit_campaign(data, learned.get(name), NEUTRAL)
        learned[name] = model.learned
        return Learned(model)
    samples, domain = data.samples, data.domain
    noisy = data.noise.resolved(samples.values - samples.values.min())
    features = np.where(domain.categorical, domain.upper - domain.lower + 1, 1).sum()
    additive = domain.dim > 1 and min(len(samples), GLOBAL_WINDOW) ** 2 * features <= MOST_ADDITIVE
    prior = replace(GOAL_PRIORS[noisy], additive=bool(additive))
    if (known := learned.get(name)) is None:
        first = fit_models(data, prior, {}, samples.some(WARMING_UP), centre, FIRST_STEPS)
        known = replace(first.learned[OBJECTIVE], learned=len(samples))
    elif noisy != bool(len(known.ids)):
        known = known.expecting(prior)
    models = fit_models(data, prior, {OBJECTIVE: known}, samples, centre, STEPS)
    learned[name] = models.learned[OBJECTIVE]
    if np.ptp(samples.values) == 0:  # which gives no scale, but is no proof of a constant
        models.objective.posterior.amplitude = 1.0
    return Learned(models.objective)


def fit_setbacks(
    data: GoalData, learned: dict[str, Hyperparameters], centre: np.ndarray
) -> list[OutcomeConstraint]:
    """Where evaluations seldom fail. A missing goal counts so only if that depends on the place."""
    steps = STEPS if "failure" in learned else FIRST_STEPS
    guide = Hyperparameters.initial(data.domain, GOAL_PRIORS[True])
    if data.setbacks is not None:
        found = fit_failure(data.setbacks, learned, centre, guide, GLOBAL_WINDOW, steps)
        if found and found[0].model.shows_trend():
            return found
    return fit_failure(data.trials, learned, centre, guide, GLOBAL_WINDOW, steps)


def eligible(data: GoalData, failure: list[OutcomeConstraint]) -> np.ndarray:
    """Which samples may be on the front: not one that lacks a goal where that is the rule."""
    doubtful = np.isnan(data.measured).any(1)
    if doubtful.any():
        doubtful &= total_excess(failure, data.samples.points) > 0
    return np.asarray(data.allowed & ~doubtful)
