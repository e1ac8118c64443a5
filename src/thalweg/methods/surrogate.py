"""A model of all the results over the whole domain, whichever method gathered them."""

from dataclasses import replace

import numpy as np

from thalweg.methods.features import Features
from thalweg.methods.model import Model, Tuning
from thalweg.methods.protocol import Task
from thalweg.methods.samples import merge, penalised

MOST_REPEATS = 12  # made only to learn the noise, which they then give to about a fifth


class Results:
    """A task's results as a model wants them.

    Attributes
    ----------
    bad
        Which trials failed, or returned a penalty in place of a value.
    samples
        The others. Their `variance` is known wherever the user or the objective stated it.
    noise
        Of one measurement, as stated or as repeats show it; 0 while there is no sign of any.
    """

    def __init__(self, task: Task) -> None:
        self.task, self.domain = task, task.domain
        self.seen = seen = task.observations()
        self.bad = seen.failed | penalised(seen)
        samples = merge(seen, seen.complete & ~self.bad & ~np.isnan(seen.points[:, 0]))
        if task.noise is not None:
            given = task.noise**2 / samples.counts
            samples = replace(
                samples, variance=np.where(samples.variance > 0, samples.variance, given)
            )
        self.samples, stated = samples, samples.variance > 0
        self.noise_known = task.noise is not None or bool(stated.any())
        if stated.any():
            self.noise = float(np.sqrt(np.median((samples.variance * samples.counts)[stated])))
        else:
            measured = np.sqrt(samples.scatter.sum() / max(samples.repeats, 1))
            self.noise = 0.0 if self.noise_known else float(measured)

    @property
    def repeats_wanted(self) -> int:
        """How many more repeats would tell whether there is noise, and how much."""
        samples = self.samples
        if self.noise_known:
            return 0
        # Where values often tie, equal repeats are weak evidence that there is no noise.
        doubtful = self.noise or len(np.unique(samples.values)) < 0.9 * len(samples)
        return (min(2 + len(samples) // 10, MOST_REPEATS) if doubtful else 1) - samples.repeats

    def leader(self, *, allowed: bool = False) -> int | None:
        """The row of the best sample by its measurements, among those allowed if there are any."""
        samples = self.samples
        cautious = samples.values + self.noise / np.sqrt(samples.counts)
        order = np.lexsort((cautious, samples.violation))
        inside = (int(i) for i in order if self.domain.allows(samples.points[i]))
        return next(inside, None if allowed else int(order[0]))


class Surrogate:
    """Predicts the objective, in its own units, at points in search coordinates."""

    def __init__(self, task: Task) -> None:
        if not task.observations().complete.any():
            raise ValueError("there is nothing to predict from: no trial has a value yet")
        results = Results(task)
        features = Features(task.domain, task.domain.box)
        self.model = Model(features, results.samples, Tuning(), 50, noise=results.noise)

    def predict(self, U: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean, std = self.model.predict(U)
        return self.model.to_values(mean), std / self.model.slopes[0]
