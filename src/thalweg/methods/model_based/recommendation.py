"""Which point to recommend where measurements alone cannot say."""

import numpy as np

from thalweg.acquisition.constrained import ConstrainedAcquisition, confidence_bound
from thalweg.acquisition.maximise import maximise
from thalweg.base.goal import ranking, violation
from thalweg.methods.model_based.parts import Situation, Step
from thalweg.surrogate.models import Models

CAUTION = 1.0  # the recommendation minimises the mean plus this many standard deviations
REACH = 0.3  # how far it may lie beyond the surest sample, in spreads of the samples
# Where the start is the minimum, a model finds a point that seems better by about ½√d errors.
CHANCE, EVIDENT = 1.0, 2.0  # times that: the gains from which x leaves the start, and is free of it


def supported_answer(now: Situation, step: Step, probed: bool = True) -> np.ndarray:
    """The step's recommendation, drawn back to the user's start unless it is surely better.

    Unless the search has `probed` such recommendations, it is drawn back to the surest sample too.
    """
    point, models, samples = step.recommendation(now), step.models, now.data.samples
    if not probed and (row := surest_sample(now, models)) is not None:
        point = _supported(now, models, models.objective.samples.points[row], point)
    start = np.zeros(len(point))
    tried = (samples.at(start) & (samples.violation == 0)).any()
    if tried and models.objective.samples.at(start).any() and now.task.domain.allows(start):
        return _supported(now, models, start, point)
    return point


def _supported(now: Situation, models: Models, origin: np.ndarray, point: np.ndarray) -> np.ndarray:
    """As much of the way from `origin` to `point` as the evidence for a gain supports."""
    domain, model = now.task.domain, models.objective
    (before, after), C = model.joint(np.array([origin, point]))
    by_chance = np.sqrt(max(C[0, 0] + C[1, 1] - 2 * C[0, 1], 1e-300) * domain.dim) / 2
    share = np.clip(((before - after) / by_chance - CHANCE) / (EVIDENT - CHANCE), 0, 1)
    if share in (0, 1) or models.constraints:
        return point if share else origin
    between = np.where(domain.categorical, point, origin + share * domain.offsets(point, origin))
    between = domain.admit(between, now.task.rng)
    return between if model.mean(between[None, :])[0] < before else point


def surest_sample(now: Situation, models: Models) -> int | None:
    """The allowed row of the model's samples that is surest to be good."""
    near = models.objective.samples
    order = _cautious(models).order(near.points)
    broken = violation(near.constraints[:, ~now.data.noisy_constraints])
    return now.data.first_allowed(near, order[ranking(np.arange(len(order)), broken[order])])


def cautious_minimum(now: Situation, models: Models) -> np.ndarray:
    """The point near the surest sample that the model is surest of."""
    model, domain, rng = models.objective, now.task.domain, now.task.rng
    acquisition, near, reach = _cautious(models), model.samples.points, REACH
    if (row := surest_sample(now, models)) is None:  # they were all made under other settings
        start, reach = domain.admit(acquisition.ranked(domain.snap(near))[0], rng), 1.0
    else:
        start = near[row]
    if models.constraints:  # only a point that has been measured is known to work
        return start
    centre = model.targets.centre
    radius = float(model.learned.lengths(domain, start, centre)) + reach * model.inputs.spread
    point = maximise(acquisition, start, centre, radius)
    return acquisition.ranked(domain.admit(point, rng), start)[0]


def _cautious(models: Models) -> ConstrainedAcquisition:
    return ConstrainedAcquisition(models.objective, confidence_bound(-CAUTION), models.constraints)
