"""An evolutionary search for a front, whose steps cost the same however long it runs.

Survival is that of NSGA-II (Deb et al. 2002): by violation, then by layers of dominance. The last
layer is thinned one point at a time where it is most crowded (Kukkonen and Deb 2006).
"""

from dataclasses import dataclass, field

import numpy as np

from thalweg.base.goal import ranking
from thalweg.base.multiobjective.goals import Goals, layers
from thalweg.methods.multiobjective.answer import GoalSearch
from thalweg.methods.offspring import offspring
from thalweg.methods.protocol import Task
from thalweg.methods.spreading import among, untried_point
from thalweg.surrogate.goal_data import goal_columns
from thalweg.surrogate.noise import ENOUGH_REPEATS

GENERATIONS = 200  # that a budget should last for, within these sizes of the population:
SMALLEST, LARGEST = 12, 100
BROOD = 0.5  # of the population: how many points are bred between selections


@dataclass
class EvolutionState:
    """`members` are trials, chosen among the first `read` but for those that were `awaited`."""

    members: list[int] = field(default_factory=list)
    awaited: list[int] = field(default_factory=list)
    read: int = 0
    plan: list[np.ndarray] = field(default_factory=list)
    repeated: bool = False
    steps: int = 0


class EvolutionSearch(GoalSearch):
    state: EvolutionState

    def __init__(self, task: Task, goals: Goals) -> None:
        super().__init__(task, goals)
        self.state = EvolutionState()
        self._size = int(np.clip(task.budget // GENERATIONS, SMALLEST, LARGEST))

    @property
    def batch(self) -> int:
        return len(self.state.plan) or int(BROOD * self._size)

    def propose(self, ids: range) -> np.ndarray:
        state = self.state
        if len(state.plan) < len(ids):
            state.plan += self._brood(max(len(ids) - len(state.plan), int(BROOD * self._size)))
        points, state.plan = state.plan[: len(ids)], state.plan[len(ids) :]
        return np.reshape(points, (len(points), self.task.domain.dim))

    def _brood(self, count: int) -> list[np.ndarray]:
        state, domain, rng = self.state, self.task.domain, self.task.rng
        seen = self.task.observations()
        self._select()
        if len(state.members) < min(self._size, domain.size) // 2:
            U = domain.from_cube(rng.random((count, domain.dim)))
            U[0] = U[0] if len(seen.values) or state.plan else self.task.start
        else:
            U = offspring(domain, domain.snap(seen.points[state.members]), count, rng)
        points = [domain.admit(u, rng) for u in U] if domain.region else list(U)
        if np.isfinite(domain.size):
            points = self._untried(points, np.vstack([seen.points[seen.current], *state.plan]))
        if state.members and not state.repeated and None in self.goals.noises:
            state.repeated = True  # which tells the answer whether there is noise
            points += [domain.admit(seen.points[state.members[0]], rng)] * ENOUGH_REPEATS
        return points

    def _untried(self, points: list[np.ndarray], taken: np.ndarray) -> list[np.ndarray]:
        domain, first = self.task.domain, len(taken)
        for point in points:
            new = untried_point(domain, taken, self.task.rng) if among(point, taken) else point
            if new is None:
                break
            taken = np.vstack([taken, new])
        return list(taken[first:])

    def _select(self) -> None:
        state, seen = self.state, self.task.observations()
        ids = np.array([*state.members, *state.awaited, *range(state.read, len(seen.values))], int)
        state.read, state.awaited = len(seen.values), ids[seen.pending[ids]].tolist()
        goals, signed, _ = goal_columns(self.goals, seen[ids])
        if (measured := ~np.isnan(signed).all(1)).any():
            losses, broken = goals.losses(signed[measured]), goals.violation(signed[measured])
            state.members = ids[measured][survivors(losses, broken, self._size)].tolist()
            state.steps += 1


def survivors(losses: np.ndarray, violation: np.ndarray, count: int) -> np.ndarray:
    """The best `count` rows, those of better layers first."""
    depth = np.zeros(len(losses))
    depth[violation == 0] = layers(losses[violation == 0])
    order = ranking(depth, violation)
    if len(order) <= count or violation[order[count]] or losses.shape[1] < 2:
        return order[:count]
    order = order[violation[order] == 0]
    sure, last = (order[test(depth[order], depth[order[count]])] for test in (np.less, np.equal))
    return np.concatenate([sure, last[_thinned(losses[last], count - len(sure))]])


def _thinned(losses: np.ndarray, count: int) -> np.ndarray:
    """Drops in turn the point that another comes nearest to dominating; the ends stay longest."""
    losses = np.ma.masked_invalid(losses)
    scaled = ((losses - losses.min(0)) / losses.ptp(0)).filled(1.0)
    gaps = np.zeros((len(scaled), len(scaled)))
    for column in scaled.T:
        gaps += np.maximum(column - column[:, None], 0) ** 2
    gaps[scaled.argmin(0)] += len(scaled.T)
    np.fill_diagonal(gaps, np.inf)
    kept = np.ones(len(scaled), bool)
    for _ in range(len(scaled) - count):
        row = np.flatnonzero(kept)[gaps[kept].min(1).argmin()]
        kept[row], gaps[:, row] = False, np.inf
    return np.flatnonzero(kept)
