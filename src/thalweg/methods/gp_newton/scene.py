"""The trials as they stand at one moment, and what they show about noise."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from thalweg.methods.protocol import Task
from thalweg.methods.samples import Samples, merge, penalised

TRIALS_PER_REPEAT = 10  # while values tie, so that equal repeats prove little
MOST_REPEATS = 20  # that are all equal: even 0/1 outcomes of probability 0.8 would have differed


class Scene:
    """Includes the points that are being proposed in the same call.

    Attributes
    ----------
    taken, waiting
        Every point so far, and those that have no result yet.
    """

    def __init__(self, task: Task) -> None:
        self.task, self.domain, self.seen = task, task.domain, task.observations()
        self.taken, self.waiting = self.seen.points, self.seen.points[self.seen.pending]

    def take(self, point: np.ndarray) -> None:
        self.taken = np.concatenate([self.taken, point[None, :]])
        self.waiting = np.concatenate([self.waiting, point[None, :]])

    @cached_property
    def bad(self) -> np.ndarray:
        """Which trials failed, or returned a penalty in place of a value."""
        return self.seen.failed | penalised(self.seen)

    @cached_property
    def samples(self) -> Samples:
        samples, noise = merge(self.seen, self.seen.complete & ~self.bad), self.task.noise
        if not noise:
            return samples
        unstated = np.isnan(samples.variance)
        variance = np.where(unstated, noise**2 / samples.counts, samples.variance)
        return replace(samples, variance=variance)

    def underway_since(self, first: int) -> int:
        return int(self.seen.pending[first:].sum()) + len(self.taken) - len(self.seen.points)

    def best(self, samples: Samples) -> int | None:
        """The least infeasible and then lowest allowed sample; the newest, to drift on plateaus."""
        order = np.lexsort((-samples.ids, samples.values, samples.violation))
        return next((int(i) for i in order if self.domain.allows(samples.points[i])), None)

    @cached_property
    def noise(self) -> float:
        """A first estimate of one measurement's standard deviation; 0 if none has been seen."""
        samples = self.samples
        if self.task.noise is not None:
            return self.task.noise
        stated = (samples.variance * samples.counts)[samples.variance > 0]
        if len(stated):
            return float(np.sqrt(np.median(stated)))
        return float(np.sqrt(samples.scatter.sum() / max(samples.repeats, 1)))

    @property
    def noise_stated(self) -> bool:
        return self.task.noise is not None or bool((self.samples.variance > 0).any())

    def noise_exceeds(self, share: float) -> bool:
        """Whether the noise is more than this share of the gaps between the best few values."""
        if self.noise == 0 or len(self.samples) < 2:
            return False
        values = np.sort(self.samples.values)
        gap = values[min(len(values) // 2, self.domain.dim + 1)] - values[0]
        return bool(self.noise > share * gap)

    def wants_repeat(self) -> bool:
        """Whether to measure a point again, to learn if there is noise and how much."""
        samples = self.samples
        if self.noise_stated:
            return False
        if samples.scatter.any():
            return samples.repeats < 3
        distinct = len(np.unique(samples.values))
        coarse = distinct < min(0.8 * len(samples), len(samples) - 1) or distinct == 1
        wanted = min(2 + len(samples) // TRIALS_PER_REPEAT, MOST_REPEATS) if coarse else 1
        return samples.repeats < wanted
