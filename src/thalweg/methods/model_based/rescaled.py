"""A search that runs in coordinates of its own, as it learns each parameter's scale."""

from dataclasses import astuple, dataclass, replace

import numpy as np

from thalweg.base.linalg import one_thread
from thalweg.methods.model_based.parts import Parts
from thalweg.methods.model_based.scales import axis_scales, with_log_scales
from thalweg.methods.model_based.search import ModelSearch
from thalweg.methods.model_based.state import Episode, State
from thalweg.methods.protocol import Estimate, Task
from thalweg.methods.spreading import among
from thalweg.space.rescaling import Rescaling, Scales, could_be_log, could_be_mild
from thalweg.surrogate.observations import Observations
from thalweg.surrogate.training import TrainingData

REVIEW_GROWTH = 1.6  # of the number of samples, from one test for log scales to the next
LAST_REVIEW = 30  # samples for each parameter


@dataclass(kw_only=True)
class RescaledState(State):
    """`settled` says that the first steps have told all they can. `review` counts samples."""

    scales: Scales
    settled: bool = False
    review: int = 0


class RescaledSearch(ModelSearch):
    """`outer` is the run's task, and `task` the same in the learned scales."""

    state: RescaledState

    def __init__(self, task: Task, parts: Parts) -> None:
        super().__init__(task, parts)
        self._rescaling = Rescaling(task.domain, Scales.unchanged(task.domain.dim))
        self.state = RescaledState(**vars(self.state), scales=self._rescaling.scales)
        self.state.settled = not self.state.scouted  # scouts take no steps along the axes
        self._learns = task.domain.region is None  # known constraints are tied to the coordinates
        self._may_bend = bool((could_be_log(task.domain) | could_be_mild(task.domain)).any())

    def propose(self, ids: range) -> np.ndarray:
        with one_thread():
            probes = self._learn(len(ids))
        self.state.proposed += len(probes)
        if len(probes) == len(ids):
            return probes
        self._follow_scales()
        points = super().propose(ids[len(probes) :])
        return np.concatenate([probes, self._outward(points)])

    def estimate(self) -> Estimate:
        self._follow_scales()
        found = super().estimate()
        if not self.state.scales.changed:
            return found
        slopes = self._rescaling.slopes(found.point)
        cov = None if found.cov is None else found.cov * np.outer(slopes, slopes)
        return replace(found, point=self._outward(found.point[None, :])[0], cov=cov)

    def _learn(self, wanted: int) -> np.ndarray:
        """Revise the scales, and return any steps that have to be tried first."""
        state, domain = self.state, self.outer.domain
        probes = np.empty((0, domain.dim))
        due = self._may_bend and state.review <= min(LAST_REVIEW * domain.dim, state.proposed)
        if not self._learns or state.proposed < domain.dim + 1 or (state.settled and not due):
            return probes
        data, scales = self.outer.training_data(), state.scales
        if state.episode.first or len(data.samples) > LAST_REVIEW * domain.dim:
            state.settled, state.review = True, LAST_REVIEW * domain.dim + 1
        if (row := data.best(data.samples)) is None or state.episode.first:
            return probes
        best = data.samples.points[row]
        if not state.settled:
            if max(state.proposed, data.seen.complete.sum()) < self._first_steps:
                return probes
            moved, factors = self._axis_scales(data, best)
            if len(moved) and not among(moved[0], data.waiting):
                return moved[:wanted]
            waiting = len(data.waiting)
            if waiting and state.proposed < 3 * domain.dim + 2 * wanted + waiting:
                return probes
            state.settled, scales = True, replace(scales, factors=factors)
        elif due:
            scales = with_log_scales(domain, data, scales, best)
            state.review = round(REVIEW_GROWTH * state.proposed)
        if not np.array_equal(astuple(scales), astuple(state.scales)):
            # All else that the search remembers is in the old coordinates.
            episode = Episode(0, Rescaling(domain, scales).inward(best))
            kept = ("proposed", "steps", "noisy", "scouted", "rough", "settled", "review")
            self.state = RescaledState(
                episode, scales=scales, **{k: getattr(state, k) for k in kept}
            )
        return probes

    @property
    def _first_steps(self) -> int:
        """How many trials the first design has."""
        return self.outer.domain.dim + 2

    def _axis_scales(self, data: TrainingData, best: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return axis_scales(data, best)

    def _follow_scales(self) -> None:
        if self._rescaling.scales is not self.state.scales:
            self._rescaling = rescaling = Rescaling(self.outer.domain, self.state.scales)
            self.task = self.outer
            if rescaling.scales.changed:
                start = rescaling.inward(self.outer.start)
                self.task = replace(
                    self.outer, domain=rescaling.inner, start=start, observations=self._seen
                )

    def _seen(self) -> Observations:
        seen = self.outer.observations()
        return replace(seen, points=self._rescaling.inward(seen.points))

    def _outward(self, points: np.ndarray) -> np.ndarray:
        outer = self._rescaling.outward(points)
        if self.state.scales.log.any():  # a logarithm loses the last bit, which a repeat needs
            seen = self.outer.observations().points
            for row, earlier in np.argwhere(
                (points[:, None] == self._rescaling.inward(seen)).all(2)
            ):
                outer[row] = seen[earlier]
        return outer
