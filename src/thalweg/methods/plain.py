"""What can be said without a search: the best measurement so far."""

import math
from dataclasses import dataclass

import numpy as np

from thalweg.base.goal import ranking, violation
from thalweg.methods.protocol import Estimate, Method, Search, Task
from thalweg.space.domain import Domain
from thalweg.surrogate.observations import Observations


def best_trial(domain: Domain, seen: Observations) -> int | None:
    """The lowest complete trial, preferring those that are allowed, then the least infeasible."""
    complete = np.flatnonzero(seen.complete & ~np.isnan(seen.points).any(1))
    order = complete[ranking(seen.values[complete], violation(seen.constraints[complete]))]
    allowed = (int(i) for i in order if domain.allows(seen.points[i]) and not seen.context[i].any())
    return next(allowed, int(order[0]) if len(order) else None)


def best_measurement(task: Task) -> Estimate:
    """The estimate of a search that has no result of its own yet."""
    seen = task.observations()
    best = best_trial(task.domain, seen)
    if best is None or not task.domain.allows(seen.points[best]) or seen.context[best].any():
        return Estimate(point=task.start, value=math.nan, value_err=math.nan, noise=0.0, steps=0)
    noise = float(seen.errors[best]) if task.noise is None else task.noise
    return Estimate(
        point=seen.points[best],
        value=float(seen.values[best]),
        value_err=noise,
        noise=noise,
        steps=0,
        feasible=bool(seen.feasible[best]),
        notes=("The value is a single measurement.",),
        trial=best,
    )


@dataclass(frozen=True)
class Fixed(Method):
    """Evaluates the one point there is."""

    name = "none"

    def search(self, task: Task) -> Search:
        return FixedSearch(task)


class FixedSearch(Search):
    handles_constraints = keeps_model = True

    def __init__(self, task: Task) -> None:
        self.task, self.state = task, None

    def propose(self, ids: range) -> np.ndarray:
        return np.empty((int(ids.start == 0), 0))

    def observe(self, trial: int, value: float, err: float | None) -> None:
        pass

    def estimate(self) -> Estimate:
        return best_measurement(self.task)
