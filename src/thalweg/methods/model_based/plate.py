"""The global surrogate as the judge of a whole plate."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from thalweg.acquisition.batch import ImprovementBatch
from thalweg.acquisition.constrained import ConstrainedAcquisition
from thalweg.acquisition.improvement import Improvement
from thalweg.methods.model_based.exploring import LEADERS, Exploring
from thalweg.methods.model_based.parts import Situation
from thalweg.methods.plates import reasons
from thalweg.methods.plates.choosing import LEAST_BALANCED
from thalweg.space.restrictions import Restrictions
from thalweg.surrogate.prediction import Predictor


@dataclass(frozen=True)
class ImprovementJudge:
    step: Exploring
    now: Situation
    restrictions: Restrictions

    @property
    def leaders(self) -> np.ndarray:
        return np.asarray(self.step.models.objective.samples.points[self.step.order[:LEADERS]])

    @property
    def barred(self) -> np.ndarray:
        data = self.now.data
        return data.barred(self.now.state.noisy and data.noise.size > 0)

    @cached_property
    def acquisition(self) -> ConstrainedAcquisition:
        """What was reached on a drier day is no mark for today: the best trial is moved here."""
        acquisition = self.step.constrained(self.now)
        criterion, samples = acquisition.criterion, acquisition.model.samples
        assert isinstance(criterion, Improvement)
        feasible = samples.points[samples.violation == 0]
        if self.restrictions.fixes and criterion.best is not None and len(feasible):
            best = acquisition.model.predict(self.restrictions.today(feasible))[0].min()
            return replace(acquisition, criterion=replace(criterion, best=float(best)))
        return acquisition

    def batch(self, U: np.ndarray) -> ImprovementBatch:
        return ImprovementBatch(self.acquisition, U)

    def prospects(self, U: np.ndarray) -> list[str]:
        step, model = self.step, self.step.models.objective
        if len(model.samples) and model.samples.violation.all():
            return [reasons.FEASIBLE] * len(U)
        mean, std = model.predict(U)
        levels = step.levels if len(step.order) else mean
        best = levels[step.order[0]] if len(step.order) else mean.min()
        # A sheet prints `predict` beside the reasons. Later single points spare its fit.
        data, first = self.now.data, self.now.state.proposed < LEAST_BALANCED
        if data.campaign and len(step.order) and (len(U) > 1 or first):
            predictor, rivals = Predictor(data), model.samples[step.order]
            rivals = rivals[rivals.violation == rivals.violation.min()]
            mean, std = predictor.predict(U, np.zeros((len(U), rivals.context.shape[1])))
            levels = predictor.predict(rivals.points, 0 * rivals.context)[0]
            best = (levels if data.adjusted else rivals.values).min()
        return reasons.outlook(best - mean, std, float(levels.std()))

    def note_promise(self, points: np.ndarray) -> None:
        self.step.note_promise(self.now, self.acquisition, points[:1])
