"""Candidates and plates for a calibration, judged by an emulator of the outputs and not by χ²."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from thalweg.acquisition.constrained import ConstrainedAcquisition
from thalweg.acquisition.improvement import Improvement
from thalweg.base.arrays import blocks
from thalweg.base.calibration.misfit import Misfit
from thalweg.methods.calibration.local import OUTPUTS, most_samples, noise_in
from thalweg.methods.model_based.plate import ImprovementJudge
from thalweg.methods.plates import reasons
from thalweg.surrogate.emulator import EXACT, NOISY, Emulator
from thalweg.surrogate.hyperparameters import Hyperparameters
from thalweg.surrogate.model import Surrogate
from thalweg.surrogate.windows import nearest

LEARNING_STEPS = 6
MOST_NUMBERS = 2_000_000  # outputs that are predicted at a time
LEAST_DOUBT = 1e-9  # of the best distance, so that every point has a score


@dataclass(frozen=True)
class Distance:
    """The root of the misfit, which is near to Gaussian. A batch reads it like a surrogate."""

    emulator: Emulator
    goal: Misfit

    def predict(self, U: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        size = max(MOST_NUMBERS // self.emulator.outputs.shape[1], 1)
        parts = [self._predict(U[rows]) for rows in blocks(len(U), size)]
        distance, std = np.hstack([np.empty((2, 0)), *parts])
        return distance, std

    def _predict(self, U: np.ndarray) -> np.ndarray:
        residuals, shared = self.emulator.predict(U)
        losses, factors = self.goal.weighed(residuals)
        # Only errors along the residuals can shorten them.
        along = np.linalg.norm((factors**2 * residuals) @ self.emulator.doubt.T, axis=1)
        distance = np.sqrt(losses) + 1e-150
        return np.array([distance, shared * along / distance + LEAST_DOUBT * distance])

    def covariances(self, U: np.ndarray) -> Callable[[int], np.ndarray]:
        cov = self.emulator.shared_cov(U)
        scale = self.predict(U)[1] / np.sqrt(abs(cov.diagonal()) + self.emulator.nugget)
        return lambda row: cov[row] * scale * scale[row]

    def noise_variance(self, z: np.ndarray) -> np.ndarray:
        """None beyond what `covariances` allows for."""
        return np.zeros(len(z))


class OutputJudge(ImprovementJudge):
    """Constraints and failures are still those of the search's own models."""

    @cached_property
    def acquisition(self) -> ConstrainedAcquisition:
        now, usual = self.now, self.step.constrained(self.now)
        data, episode, goal, criterion = now.data, now.state.episode, now.task.goal, usual.criterion
        assert isinstance(goal, Misfit) and isinstance(criterion, Improvement)
        prior, centre = NOISY if noise_in(data, now.task.goal) else EXACT, self.leaders[0]
        learned = episode.learned.get(key := f"{OUTPUTS} {prior.noisy}")
        learned = learned or Hyperparameters.initial(data.domain, prior)
        near = nearest(data.domain, learned, now.own, centre, most_samples(data.domain.dim))
        emulator = Emulator(data, prior, near, centre, learned, LEARNING_STEPS)
        episode.learned[key], model = emulator.learned, Distance(emulator, goal)
        if criterion.best is not None:
            rivals = near.points[near.violation == near.violation.min()]
            rivals = self.restrictions.today(np.vstack([rivals, data.waiting]))
            best = float(model.predict(rivals)[0].min())
            criterion = replace(criterion, best=best, unit=2 * best, noise=0.0)
        return replace(usual, model=cast(Surrogate, model), criterion=criterion)

    def prospects(self, U: np.ndarray) -> list[str]:
        if (best := cast(Improvement, self.acquisition.criterion).best) is None:
            return [reasons.FEASIBLE] * len(U)
        mean, std = self.acquisition.model.predict(U)
        return reasons.outlook(best - mean, std, float(np.sqrt(self.now.own.values).std()))
