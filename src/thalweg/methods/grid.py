"""The end of a finite domain, for searches that try no point twice unless there is noise."""

from itertools import islice

import numpy as np

from thalweg.methods.design import MAX_ENUMERATED, untried_point
from thalweg.methods.protocol import Task
from thalweg.methods.results import Results

# Equal repeats that rule out noise: in general, and where the values could be small counts or
# shares of games. A chance of 1 in 5 stays hidden from the second number in under 1% of runs.
REPEATS, COARSE_REPEATS = 3, 24
MOST_GAMES = 100


def used_up(task: Task, trials: int) -> bool:
    """Whether these trials cover every allowed point, and rule out noise."""
    domain = task.domain
    if domain.size > trials + MAX_ENUMERATED * (domain.region is not None):
        return False
    results = Results(task)
    if results.noise and len(least_repeated(task, 1)):
        return False
    taken = results.seen.points[results.seen.current]
    if untried_point(domain, taken, np.random.default_rng(0)) is not None:
        return False
    if results.noise_known or not len(least_repeated(task, 1)):
        return True
    repeats = len(taken) - len(np.unique(taken, axis=0))
    return repeats >= (COARSE_REPEATS if _coarse(results.samples.values) else REPEATS)


def least_repeated(task: Task, count: int) -> np.ndarray:
    """Up to `count` allowed points that have not failed, to be measured again."""
    seen = task.observations()
    points, group = np.unique(seen.points[~seen.failed], axis=0, return_inverse=True)
    counts = np.bincount(group.ravel(), seen.current[~seen.failed])
    allowed = filter(task.domain.allows, points[np.argsort(counts, kind="stable")])
    return np.reshape(list(islice(allowed, count)), (-1, task.domain.dim))


def _coarse(values: np.ndarray) -> bool:
    counts = np.outer(np.arange(1, MOST_GAMES + 1), values.clip(-1e6, 1e6))
    whole = np.isclose(counts, counts.round(), rtol=1e-7, atol=0) & (abs(counts) <= MOST_GAMES)
    return bool(whole.all(1).any())
