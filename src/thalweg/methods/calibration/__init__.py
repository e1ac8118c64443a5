"""Gauss–Newton steps on an emulator of a simulator's outputs, and what its runs say of the fit."""

from dataclasses import dataclass

from thalweg.base.calibration.misfit import Misfit
from thalweg.methods.calibration.search import CalibrationSearch
from thalweg.methods.model_based.branching import BranchingSearch
from thalweg.methods.protocol import Method, Search, Task


@dataclass(frozen=True)
class GaussNewton(Method):
    """Models each of a simulator's outputs, and not their misfit. It has nothing to tune."""

    name = "gauss-newton"

    def search(self, task: Task) -> Search:
        if not isinstance(task.goal, Misfit):
            raise ValueError(f"method {self.name!r} needs observed=, as in thalweg.calibrate")
        if task.domain.conditions is not None:  # a descent learns far more from a run than a survey
            return BranchingSearch(task, CalibrationSearch, lambda task: 0)
        return CalibrationSearch(task)
