"""The trials as they stand at one moment, with the points that are being proposed."""

import numpy as np

from thalweg.methods.protocol import Task
from thalweg.methods.results import Results, first_allowed
from thalweg.methods.samples import Samples

TRIALS_PER_REPEAT = 10  # while there is reason to doubt equal repeats
MOST_REPEATS = 20  # that are all equal: even 0/1 outcomes of probability 0.8 would have differed
ROUGH_REPEATS = 7  # the same for a coin's flip
NOISE_REPEATS = 3  # give the size of the noise well enough to decide how to search


class Scene(Results):
    """
    Attributes
    ----------
    taken, waiting
        Every point so far, and those that have no result yet.
    """

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.taken, self.waiting = self.seen.points, self.seen.points[self.seen.pending]

    def take(self, point: np.ndarray) -> None:
        self.taken = np.concatenate([self.taken, point[None, :]])
        self.waiting = np.concatenate([self.waiting, point[None, :]])

    def underway_since(self, first: int) -> int:
        return int(self.seen.pending[first:].sum()) + len(self.taken) - len(self.seen.points)

    def best(self, samples: Samples) -> int | None:
        """The least infeasible and then lowest allowed sample; the newest, to drift on plateaus."""
        order = np.lexsort((-samples.ids, samples.values, samples.violation))
        return first_allowed(self.domain, samples, order)

    def noise_exceeds(self, share: float) -> bool:
        """Whether noise is more than this share of the gaps between the best few values.

        Any noise in a measured constraint counts, since the best points lie at its boundary.
        """
        if len(self.samples) < 2:
            return False
        values = np.sort(self.samples.values)
        gap = values[min(len(values) // 2, self.domain.dim + 1)] - values[0]
        return bool(self.noise > share * gap) or self.constraints_noisy

    def wants_repeat(self, rough: bool) -> bool:
        """Whether to measure a point again, to learn if there is noise and how much.

        Noise with few values often repeats exactly. It shows as ties, or as a `rough` function.
        """
        samples = self.samples
        if self.noise_known:
            return False
        if self.noise:
            return samples.repeats < NOISE_REPEATS
        distinct = len(set(samples.values.tolist()))
        coarse = distinct < min(0.8 * len(samples), len(samples) - 1) or distinct == 1
        rounds = len(samples) // TRIALS_PER_REPEAT
        if coarse:
            return samples.repeats < min(2 + rounds, MOST_REPEATS)
        # Exact functions are often rough too, so a short run is spared.
        return samples.repeats <= rough * min(max(rounds - self.domain.dim, 0), ROUGH_REPEATS)
