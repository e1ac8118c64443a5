"""The fitted models of a search at one moment: of the objective, the constraints and failure."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from thalweg.surrogate.campaign.model import SEEKING, fit_campaign
from thalweg.surrogate.compression import Compressions
from thalweg.surrogate.constraints import OutcomeConstraint
from thalweg.surrogate.fitting import fit
from thalweg.surrogate.hyperparameters import PRIORS, Hyperparameters, Prior
from thalweg.surrogate.model import Surrogate
from thalweg.surrogate.samples import Samples
from thalweg.surrogate.targets import Targets
from thalweg.surrogate.training import TrainingData
from thalweg.surrogate.windows import MAX_WINDOW, nearest, selection, window

OBJECTIVE = "objective"
# Standard deviations by which a constraint must be met:
MARGIN = 0.5  # most steps are then feasible, yet near the boundary
HOPEFUL_MARGIN = -1.0  # while no point is feasible
NOISY_MARGIN = 1.5  # where only the model can tell whether a point is
MOST_MODELS = 4  # of constraints, each with its own metric; more constraints share them
CONSTRAINT_STEPS = 3  # many constraints are near linear, which is far from the prior
FAILURE_CHANCE = 0.4  # the most that is accepted, or
EXTRA_FAILURE_CHANCE = 0.2  # more than at the centre, where failures are common everywhere


@dataclass(frozen=True)
class Models:
    """
    Attributes
    ----------
    measured, failure
        Models of groups of the measured constraints; and one of failure, or none.
    learned
        The hyperparameters of each model, by name, for the next fit to start from.
    """

    objective: Surrogate
    measured: list[OutcomeConstraint]
    failure: list[OutcomeConstraint]
    learned: dict[str, Hyperparameters]

    @property
    def constraints(self) -> list[OutcomeConstraint]:
        return self.measured + self.failure


def fit_models(
    data: TrainingData,
    prior: Prior,
    known: Mapping[str, Hyperparameters],
    samples: Samples,
    centre: np.ndarray,
    steps: int,
) -> Models:
    """Models of those `samples` that matter about `centre`, given what earlier fits learned."""
    domain, learned = data.domain, dict(known)
    fitted = partial(_fitted, data, learned, centre)
    earlier = learned.get(OBJECTIVE) or Hyperparameters.initial(domain, prior)
    near, more = window(domain, prior, earlier, samples, centre, data.noise.size)
    objective: Surrogate
    if data.campaign and not prior.local:
        objective = fit_campaign(data, earlier, SEEKING)
        learned[OBJECTIVE] = objective.learned
    else:
        objective = fitted(OBJECTIVE, prior, near, steps)
    measured = []
    if more is not None:
        objective = objective.conditioned_on(more, sparse=True)
    # Where all is local and exact, sequential quadratic steps do the close work.
    most = 1 if prior.local and not (prior.noisy or data.noise.size) else MOST_MODELS
    for columns, noisy in _groups(data.noisy_constraints, most):
        name, values = f"constraints {columns.tolist()}", _constraint_values(near, columns)
        plain = replace(PRIORS[prior.local, noisy], warped=False, robust=False)
        if not noisy:
            options = Compressions(values.values)
            judge = fitted(name, plain, replace(values, values=options.values), 0)
            values = replace(values, values=options.values[:, options.likeliest(judge)])
        model = fitted(name, plain, values, CONSTRAINT_STEPS)
        margin = NOISY_MARGIN if noisy else HOPEFUL_MARGIN if near.violation.all() else MARGIN
        measured.append(OutcomeConstraint(model, model.from_values(np.zeros(1)), margin))
    failure = fit_failure(data, learned, centre, learned[OBJECTIVE], len(near), max(steps, 1))
    return Models(objective, measured, failure, learned)


def fit_failure(
    data: TrainingData,
    learned: dict[str, Hyperparameters],
    centre: np.ndarray,
    guide: Hyperparameters,
    count: int,
    steps: int,
) -> list[OutcomeConstraint]:
    """Where evaluations fail, if any did about `centre`. It updates what is `learned`.

    It looks twice as far as a model of `count` samples, with the hyperparameters `guide`, does.
    """
    if not data.bad.any():
        return []
    local, size = guide.metric is not None, min(2 * count, MAX_WINDOW)
    choose = nearest if local else selection
    labels = choose(data.domain, guide, data.failure_labels(), centre, size)
    if np.ptp(labels.values) == 0:
        return []
    plain = replace(PRIORS[local, True], warped=False, robust=False)
    model = _fitted(data, learned, centre, "failure", plain, labels, steps)
    return [_seldom_failing(model, centre)]


def _fitted(
    data: TrainingData,
    learned: dict[str, Hyperparameters],
    centre: np.ndarray,
    name: str,
    prior: Prior,
    near: Samples,
    steps: int,
) -> Surrogate:
    origin = centre if prior.local else middle_of(data, near, centre)
    targets = Targets(data.domain, prior, near, origin, data.noise.size)
    earlier = learned.get(name) or Hyperparameters.initial(data.domain, prior)
    model, learned[name] = fit(targets, earlier, steps)
    return model


def middle_of(data: TrainingData, samples: Samples, point: np.ndarray) -> np.ndarray:
    """The samples' mean, with the choices and angles of `point`."""
    domain = data.domain
    return np.where(domain.categorical | (domain.period > 0), point, samples.points.mean(0))


def _groups(noisy: np.ndarray, most: int) -> Iterator[tuple[np.ndarray, bool]]:
    """The constraints that share each model, and whether they are noisy."""
    for kind in (False, True):
        if len(columns := np.flatnonzero(noisy == kind)):
            for group in np.array_split(columns, min(len(columns), most)):
                yield group, kind


def _constraint_values(samples: Samples, columns: np.ndarray) -> Samples:
    values, scatter = samples.constraints[:, columns], samples.constraint_scatter[:, columns]
    unstated, sure = np.full(len(values), np.nan), np.zeros(len(values))
    return replace(samples, values=values, scatter=scatter, variance=unstated, doubt=sure)


def _seldom_failing(model: Surrogate, centre: np.ndarray) -> OutcomeConstraint:
    """From a regression on 1 for a failure and 0 for a success."""
    here = model.mean(centre[None, :])
    chance = np.maximum(FAILURE_CHANCE, model.to_values(here) + EXTRA_FAILURE_CHANCE)
    blur = float(np.sqrt(model.noise_variance(here)[0]))
    return OutcomeConstraint(model, model.from_values(chance), 0.0, blur)
