"""The end of a finite domain, for searches that try no point twice unless there is noise."""

from dataclasses import replace
from itertools import islice

import numpy as np

from thalweg.base.goal import ranking
from thalweg.base.multiobjective.goals import Goals
from thalweg.methods.plates.menu import every_point, tried
from thalweg.methods.protocol import Task
from thalweg.methods.spreading import MAX_ENUMERATED, untried_point
from thalweg.surrogate.goal_data import GoalData
from thalweg.surrogate.noise import ENOUGH_REPEATS, doubt_of
from thalweg.surrogate.samples import merge


def used_up(task: Task, trials: int) -> bool:
    """Whether these trials cover every allowed point, and rule out noise."""
    domain = task.domain
    overcounted = domain.region is not None and not domain.listed.all()
    if domain.size > trials + MAX_ENUMERATED * overcounted:
        return False
    data = task.training_data()
    if domain.pool is not None:  # candidates are not repeated on a mere suspicion of noise
        left = every_point(domain)
        return left is not None and bool(tried(left, data.taken).all()) and not _noisy(task)
    if untried_point(domain, data.taken, np.random.default_rng(0)) is not None:
        return False
    # Repeats that are under way count: a run is not over while they are pending.
    doubt = doubt_of(data.samples.values, grid=True)
    noise = replace(data.noise, repeats=data.repeats_taken, doubt=doubt)
    return noise.ruled_out(ENOUGH_REPEATS) or not len(least_repeated(task, 1))


def _noisy(task: Task) -> bool:
    seen = task.observations()
    if not (seen.complete & seen.current).any():
        return False
    if isinstance(task.goal, Goals):
        return any(column.noise.size for column in GoalData(task.domain, task.goal, seen).columns)
    return task.training_data().noise.size > 0


def least_repeated(task: Task, count: int) -> np.ndarray:
    """Up to `count` allowed points that have not failed, to measure again; the best first."""
    seen = task.observations()
    points = merge(seen, seen.current & ~seen.failed)
    order = ranking(points.values, points.counts)
    allowed = filter(task.domain.allows, points.points[order])
    return np.reshape(list(islice(allowed, count)), (-1, task.domain.dim))
