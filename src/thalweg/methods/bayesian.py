"""Bayesian optimisation: fit one model of the whole domain, and evaluate where it promises most."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from thalweg.acquisition.functions import Acquisition, ExpectedImprovement, scores
from thalweg.base.calibration.misfit import Misfit
from thalweg.methods.calibration.plate import OutputJudge
from thalweg.methods.model_based.designs import LatinHypercube
from thalweg.methods.model_based.exploring import Exploring
from thalweg.methods.model_based.fair_trial import FairlyExploring
from thalweg.methods.model_based.parts import Parts
from thalweg.methods.model_based.plate import ImprovementJudge
from thalweg.methods.model_based.search import ModelSearch
from thalweg.methods.protocol import Method, Search, Task

MAX_PARAMETERS = 1000  # far more than the few hundred points of its model can say anything about


@dataclass(frozen=True)
class Bayesian(Method):
    """Global Bayesian optimisation with a Gaussian process.

    Parameters
    ----------
    acquisition
        `ExpectedImprovement`, `LowerConfidenceBound`, or an `Acquisition` of your own.
    laboratory
        Use the model for laboratory campaigns, whatever the space. It is used anyway with
        candidates, descriptors, earlier campaigns, plates or limits, and for a screen of options.
    """

    name = "bo"

    acquisition: Acquisition = field(default_factory=ExpectedImprovement)
    laboratory: bool = False

    def __post_init__(self) -> None:
        if not callable(self.acquisition) or isinstance(self.acquisition, type):
            raise TypeError(
                "acquisition must be ExpectedImprovement(), LowerConfidenceBound() or a function"
                f" of (gain, std, step), not {self.acquisition!r}"
            )
        # Tried now, so that a mistake in it costs no evaluations.
        scores(self.acquisition, np.array([-1.0, 1.0]), np.ones(2), 1)

    def search(self, task: Task) -> Search:
        if task.domain.dim > MAX_PARAMETERS:
            raise ValueError(
                f"bo takes at most {MAX_PARAMETERS} free parameters, not {task.domain.dim}"
            )
        kind = Exploring if task.domain.conditions is None else FairlyExploring
        step = partial(kind.fitted, self.acquisition)
        parts = Parts(LatinHypercube(), local=False, exact=step, noisy=step, confirming=0.1)
        judge = OutputJudge if isinstance(task.goal, Misfit) else ImprovementJudge
        return ModelSearch(task, parts, judge)
