"""The fitted models of a search at one moment: of the objective, the constraints and failure."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from thalweg.surrogate.constraints import OutcomeConstraint
from thalweg.surrogate.fitting import fit
from thalweg.surrogate.hyperparameters import PRIORS, Hyperparameters, Prior
from thalweg.surrogate.model import Surrogate
from thalweg.surrogate.samples import Samples
from thalweg.surrogate.targets import Targets
from thalweg.surrogate.training import TrainingData
from thalweg.surrogate.warps import evidences, typical
from thalweg.surrogate.windows import MAX_WINDOW, nearest, selection, window

OBJECTIVE = "objective"
# Standard deviations by which a constraint must be met:
MARGIN = 0.5  # most steps are then feasible, yet near the boundary
HOPEFUL_MARGIN = -1.0  # while no point is feasible
NOISY_MARGIN = 1.5  # where only the model can tell whether a point is
MOST_MODELS = 4  # of constraints, each with its own metric; more constraints share them
CONSTRAINT_STEPS = 3  # many constraints are near linear, which is far from the prior
CONSTRAINT_RANGES = np.array([1e4, 3, 0.3])  # in typical values; larger ones are compressed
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
    domain, noise, learned = data.domain, data.noise.size, dict(known)

    def earlier(name: str, prior: Prior) -> Hyperparameters:
        return learned.get(name) or Hyperparameters.initial(domain, prior)

    def fitted(name: str, prior: Prior, near: Samples, steps: int) -> Surrogate:
        origin = centre if prior.local else middle_of(data, near, centre)
        targets = Targets(domain, prior, near, origin, noise)
        model, learned[name] = fit(targets, earlier(name, prior), steps)
        return model

    near, more = window(domain, prior, earlier(OBJECTIVE, prior), samples, centre, noise)
    objective, measured, failure = fitted(OBJECTIVE, prior, near, steps), [], []
    if more is not None:
        objective = objective.conditioned_on(more, sparse=True)
    for columns, noisy in _groups(data.noisy_constraints):
        name, values = f"constraints {columns.tolist()}", _constraint_values(near, columns)
        plain = replace(PRIORS[prior.local, noisy], warped=False, robust=False)
        if not noisy:
            values = _compressed(values, fitted(name, plain, values, 0))
        model = fitted(name, plain, values, CONSTRAINT_STEPS)
        margin = NOISY_MARGIN if noisy else HOPEFUL_MARGIN if near.violation.all() else MARGIN
        measured.append(OutcomeConstraint(model, model.from_values(np.zeros(1)), margin))
    if data.bad.any():
        plain = replace(PRIORS[prior.local, True], warped=False, robust=False)
        size = min(2 * len(near), MAX_WINDOW)
        labels = (nearest if prior.local else selection)(
            domain, learned[OBJECTIVE], data.failure_labels(), centre, size
        )
        if np.ptp(labels.values) > 0:
            failure.append(seldom_failing(fitted("failure", plain, labels, max(steps, 1)), centre))
    return Models(objective, measured, failure, learned)


def middle_of(data: TrainingData, samples: Samples, point: np.ndarray) -> np.ndarray:
    """The samples' mean, with the choices and angles of `point`."""
    domain = data.domain
    return np.where(domain.categorical | (domain.period > 0), point, samples.points.mean(0))


def _groups(noisy: np.ndarray) -> Iterator[tuple[np.ndarray, bool]]:
    """The constraints that share each model, and whether they are noisy."""
    for kind in (False, True):
        if len(columns := np.flatnonzero(noisy == kind)):
            for group in np.array_split(columns, min(len(columns), MOST_MODELS)):
                yield group, kind


def _constraint_values(samples: Samples, columns: np.ndarray) -> Samples:
    values, scatter = samples.constraints[:, columns], samples.constraint_scatter[:, columns]
    return replace(samples, values=values, scatter=scatter, variance=np.full(len(values), np.nan))


def _compressed(samples: Samples, model: Surrogate) -> Samples:
    """Each constraint under the likeliest of a few transforms that keep its sign."""
    values = samples.values
    sizes = CONSTRAINT_RANGES[:, None, None] * [typical(abs(column)) for column in values.T]
    warped, log_slopes = np.arcsinh(values / sizes), -np.log(np.hypot(sizes, values))
    # As (n, transforms × constraints), for one solve.
    columns = [
        np.hstack(list(part)) for part in (warped - warped.max(1, keepdims=True), log_slopes)
    ]
    white = model.factorisation.factor.whiten(columns[0])
    scores = evidences(columns[1].T, (white * white).sum(0)).reshape(len(sizes), -1)
    return replace(samples, values=warped[scores.argmax(0), :, np.arange(values.shape[1])].T)


def seldom_failing(model: Surrogate, centre: np.ndarray) -> OutcomeConstraint:
    """From a regression on 1 for a failure and 0 for a success."""
    here = model.mean(centre[None, :])
    chance = np.maximum(FAILURE_CHANCE, model.to_values(here) + EXTRA_FAILURE_CHANCE)
    blur = float(np.sqrt(model.noise_variance(here)[0]))
    return OutcomeConstraint(model, model.from_values(chance), 0.0, blur)
