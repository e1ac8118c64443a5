"""Which point to recommend where measurements alone cannot say."""

import numpy as np

from thalweg.acquisition.constrained import ConstrainedAcquisition, confidence_bound
from thalweg.acquisition.maximise import maximise
from thalweg.base.goal import ranking, violation
from thalweg.methods.model_based.parts import Situation
from thalweg.surrogate.models import Models

CAUTION = 1.0  # the recommendation minimises the mean plus this many standard deviations
REACH = 0.3  # how far it may lie beyond the surest sample, in spreads of the samples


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
