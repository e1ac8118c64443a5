"""Earlier campaigns as the judge of a plate, while today's results are too few for a model."""

from dataclasses import replace

import numpy as np

from thalweg.acquisition.batch import ImprovementBatch
from thalweg.acquisition.constrained import ConstrainedAcquisition
from thalweg.acquisition.functions import ExpectedImprovement
from thalweg.acquisition.improvement import Improvement
from thalweg.base.multiobjective.goals import Goals, layers
from thalweg.base.multiobjective.kinds import Match
from thalweg.methods.plates import reasons
from thalweg.methods.protocol import Task
from thalweg.surrogate.campaign.model import PLAIN, fit_campaign
from thalweg.surrogate.related import Campaign, Related
from thalweg.surrogate.training import TrainingData

LEADERS = 4  # of each earlier campaign's best points, near which others are drawn
MOST_TRIED = 400  # points that the model takes note of
UNBEATEN = 10.0  # a value to beat that is so poor that the first point is simply the best expected
PROMISING = 0.5  # standard deviations of earlier results by which a point is better than usual
MISLED = 2  # failures, beyond the results, after which a first design is the better guide


def has_hunch(task: Task, trials: TrainingData) -> bool:
    """Earlier campaigns know nothing of today's failures, and would lead to more of them."""
    return bool(task.related) and trials.bad.sum() < len(trials.samples) + MISLED


class Hunch:
    """Points that have been tried are taken to have turned out as expected."""

    def __init__(self, task: Task, trials: TrainingData) -> None:
        related = tuple(_by_merit(each, task.goal) for each in task.related)
        nothing = TrainingData(task.domain, trials.seen[:0], None, campaign=Campaign(related))
        self.barred, taken = trials.taken, trials.taken[-MOST_TRIED:]
        self.model = fit_campaign(nothing, None, PLAIN).fantasised(taken)
        self.best = float(self.model.mean(taken).min()) if len(taken) else UNBEATEN
        best = (each.seen.points[each.seen.outputs[:, 0].argsort()[:LEADERS]] for each in related)
        self.leaders = task.domain.snap(np.vstack(list(best)))

    def batch(self, U: np.ndarray) -> ImprovementBatch:
        criterion = Improvement(ExpectedImprovement(), self.best, 1.0, 1)
        return ImprovementBatch(ConstrainedAcquisition(self.model, criterion), U)

    def prospects(self, U: np.ndarray) -> list[str]:
        hopes = np.min([np.zeros(len(U)), *(f(U) for f in self.model.inputs.earlier)], axis=0)
        return [reasons.EARLIER if hope < -PROMISING else reasons.SPREAD for hope in hopes]


def _by_merit(related: Related, goals: object) -> Related:
    """With one output, which is least for the results that would serve today's goals best."""
    if not isinstance(goals, Goals):
        return related
    if len(goals.kinds) == len(goals.optimised) == 1 and not isinstance(goals.kinds[0], Match):
        return related
    if "merit" not in related.models:
        seen = related.seen
        measured = np.flatnonzero(~np.isnan(seen.outputs).all(0)).tolist()
        own, signed = goals.only(measured), seen.outputs[:, measured]
        parts = layers(own.losses(signed)), own.violation(signed)
        depth, excess = (np.unique(part, return_inverse=True)[1] for part in parts)
        merit = (depth / max(depth.max(), 1) + np.sqrt(excess / max(excess.max(), 1)))[:, None]
        seen = replace(seen, outputs=merit, output_censored=0 * merit)
        related.models["merit"] = replace(related, seen=seen, models={})
    return related.models["merit"]
