"""A task's results as a model wants them, and what their repeats show about noise."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from thalweg.methods.protocol import Task
from thalweg.methods.samples import Samples, merge, penalised
from thalweg.space.domain import Domain

RIVALS, FAINT = 5, 300  # noise is faint while the best few values span this many times its size
RESOLUTION = 1e-5  # or while it is this share of all values' spread, which no model resolves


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
    noisy
        Whether that is enough to put the order of the best points in doubt.
    """

    def __init__(self, task: Task) -> None:
        self.task, self.domain = task, task.domain
        self.seen = seen = task.observations()
        self.bad = seen.failed | penalised(seen.values)
        self.usable = seen.complete & ~self.bad
        samples = merge(seen, self.usable)
        given = np.nan if task.noise is None else task.noise**2 / samples.counts
        variance = np.where(samples.variance > 0, samples.variance, given)
        stated = (variance * samples.counts)[variance > 0]
        self.noise_known = task.noise is not None or len(stated) > 0
        self.noise = 0.0 if self.noise_known else scatter_of(samples)
        self.noise = float(np.sqrt(np.median(stated))) if len(stated) else self.noise
        self.noisy = self.noise > 0 and not _faint(self.noise, samples.values)
        if self.noise and not self.noisy:
            # Taken as stated, so that a model does not put its own misfit down to it.
            variance = np.where(np.isnan(variance), self.noise**2 / samples.counts, variance)
        self.samples = replace(samples, variance=variance)

    @cached_property
    def constraints(self) -> list[Samples]:
        """The same points, with each measured constraint in turn as the value."""
        seen, unstated = self.seen, np.full(len(self.usable), np.nan)
        bare = replace(seen, errors=unstated, constraints=seen.constraints[:, :0])
        return [merge(replace(bare, values=c), self.usable) for c in seen.constraints.T]

    @property
    def constraints_noisy(self) -> bool:
        return bool(self.seen.constraints.size) and any(c.scatter.any() for c in self.constraints)

    def ranking(self) -> np.ndarray:
        """The samples' rows: the least infeasible first, then the surest to be low."""
        samples = self.samples
        cautious = samples.values + self.noise / np.sqrt(samples.counts)
        return np.lexsort((cautious, samples.violation))

    def leader(self) -> int | None:
        """The best sample by its own measurements, within the bounds and known constraints."""
        return first_allowed(self.domain, self.samples, self.ranking())


def _faint(noise: float, values: np.ndarray) -> bool:
    if len(values) < RIVALS:
        return False
    gaps = np.sort(values - values.min())
    return bool(max(gaps[RIVALS - 1] / FAINT, RESOLUTION * gaps[3 * len(gaps) // 4]) > noise)


def scatter_of(samples: Samples) -> float:
    """The standard deviation among repeats; 0 without any."""
    return float(np.sqrt(samples.scatter.sum() / max(samples.repeats, 1)))


def first_allowed(domain: Domain, samples: Samples, order: np.ndarray) -> int | None:
    return next((int(i) for i in order if domain.allows(samples.points[i])), None)
