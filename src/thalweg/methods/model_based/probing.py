"""Under noise: a recommendation from the local surrogate, and probes that put it to the test."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from thalweg.acquisition.candidates import HOP, scatter
from thalweg.acquisition.rivals import most_telling
from thalweg.base.domain import FIRST_STEP
from thalweg.methods.model_based.parts import Situation
from thalweg.methods.model_based.recommendation import cautious_minimum
from thalweg.surrogate.constraints import total_excess
from thalweg.surrogate.models import Models

RIVALS = 200
WIDEST = 1.0  # spread per √d; without bounds, probes in pure noise would drift ever farther apart
REACH, DECADES = 1.0, 1.3  # of the rivals' distances, in spreads of the samples
WIDE = 0.15  # the share of rivals from farther afield, so that the samples cannot huddle
TRIALS_PER_POINT, MOST_POINTS = 30, 8  # one fit serves more points as each matters less
TRIALS_PER_REPEAT = 300  # repeats merge exactly, so the model's size grows only as a logarithm
STRICTER = 0.7  # a factor on the tolerance for each claim that the run has turned down
LEARNING_STEPS = 2  # the first also settles the weights of new samples


@dataclass(frozen=True)
class Probing:
    """The noisy models about an episode's centre, and the point that they recommend."""

    models: Models
    centre: np.ndarray

    @classmethod
    def fitted(cls, now: Situation) -> Self:
        episode = now.state.episode
        models = now.fit(episode.centre, LEARNING_STEPS)
        episode.centre = cautious_minimum(now, models)
        return cls(models, episode.centre)

    def recommendation(self, now: Situation) -> np.ndarray:
        return self.centre

    def point(self, now: Situation, trial: int, wanted: int) -> np.ndarray:
        task, state, total = now.task, now.state, len(now.data.taken)
        model, rivals = self.models.objective, self._rivals(task.rng)
        count, repeats = plan_size(total, wanted, TRIALS_PER_POINT)
        # The model counts its own misfit as noise, so what repeats have shown sets a limit.
        most = now.data.noise.size / model.targets.unit or np.inf
        rows, gain = most_telling(model.fantasised(now.data.waiting), rivals, count, repeats, most)
        state.plan = [task.domain.admit(rivals[row], task.rng) for row in rows] * repeats
        left, tolerance = gain * model.targets.unit, task.tolerance or 0.0
        if state.refuted and left < tolerance:  # probes afar say little of the value here
            state.plan += [self.centre] * len(state.plan)
        small = left < tolerance * STRICTER**state.refuted
        if small and len(now.own) > task.domain.dim * max(10, 2 * task.domain.dim):
            state.converged = state.converged or model.shows_trend()
        return state.plan.pop(0)

    def _rivals(self, rng: np.random.Generator) -> np.ndarray:
        """The recommendation, and then points around it that the constraints allow."""
        model, centre, wide = self.models.objective, self.centre, int(WIDE * RIVALS)
        domain = model.domain
        spread = min(model.inputs.spread, WIDEST * domain.dim**0.5)
        near = scatter(model, centre, REACH * spread, RIVALS - wide, DECADES, rng, HOP)
        offsets = domain.offsets(model.samples.points, centre)[:, ~domain.categorical]
        reach = min(max(3 * spread, FIRST_STEP), np.linalg.norm(offsets, axis=1).max())
        rivals = np.vstack([near, scatter(model, centre, reach, wide, 0.6, rng, HOP)])
        excess = total_excess(self.models.constraints, rivals)
        return np.vstack([centre, rivals[excess <= np.quantile(excess, 0.1)]])


def plan_size(total: int, wanted: int, per_point: int, noisy: bool = True) -> tuple[int, int]:
    """After `total` trials: how many points one fit serves, and how often each is measured."""
    repeats = 1 + total // TRIALS_PER_REPEAT * noisy
    return max(min(1 + total // per_point, MOST_POINTS), -(-wanted // repeats)), repeats
