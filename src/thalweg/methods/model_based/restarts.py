"""When a local search has ended, and what is kept of it for the next."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from thalweg.methods.model_based.parts import Situation
from thalweg.methods.model_based.state import Episode, Minimum, State
from thalweg.methods.protocol import Task
from thalweg.space.domain import Domain
from thalweg.surrogate.samples import Samples
from thalweg.surrogate.training import TrainingData
from thalweg.surrogate.warps import typical

PRECISION = 1e-10  # of the first values' spread: what is left to gain at convergence
PLATEAU_RADIUS, SETTLED_RADIUS, LEAST_RADIUS = 1e-2, 1e-8, 1e-12
STRICTER = 0.1  # a factor on the tolerance for each claim that the run has refuted
PATIENCE = 25  # trials per parameter without a better value, after which a search has stalled
SAME_MINIMUM = 0.01  # in every coordinate
HOPELESS = 20  # a search ends where the best minimum is lower by this many times what it has left
ENOUGH_VISITS = 4  # to the only minimum ever found, from starts all over the box
FAINT = 0.01  # of the depth of the minimum: louder noise needs the whole budget for one descent
ROAMING = 0.6  # the share of the budget after which a noisy search keeps to its best minimum
NOISY_VISITS, ALIKE = 3, 5.0  # or after so many descents, all within these noise levels
MOST_MINIMA = 30  # that are remembered


@dataclass(frozen=True)
class Progress:
    """An episode's best sample. `left` bounds what is left to gain near it."""

    point: np.ndarray
    value: float
    feasible: bool
    left: float
    converged: bool
    stalled: bool

    @classmethod
    def of(cls, now: Situation, near: Samples, radius: float) -> Self:
        own, best, dim = now.own, now.best, now.task.domain.dim
        assert best is not None
        value = float(own.values[best])
        gaps = np.sort(abs(near.values - value))
        left = float(gaps[min(len(gaps) - 1, 2 * dim)]) if len(own) > 6 * dim else math.inf
        if (tolerance := now.task.tolerance) is None:
            tolerance = PRECISION * typical(abs(own.values[: 2 * dim + 2] - value))
            if radius > SETTLED_RADIUS:  # the first values may lie high up on steep walls
                tolerance = min(tolerance, PRECISION * abs(value))
        tolerance *= STRICTER**now.state.refuted
        # Ties are a plateau, not a minimum, until the region is small.
        level = left <= tolerance and (left > 0 or radius < PLATEAU_RADIUS)
        flat = np.ptp(near.values) == 0 and not near.violation.any()
        fruitless = len(own) - (own.values == value).argmax() > PATIENCE * (dim + 1)
        feasible, converged = not own.violation[best], level or radius < LEAST_RADIUS
        return cls(own.points[best], value, feasible, left, converged, bool(flat or fruitless))


def is_over(state: State, domain: Domain, progress: Progress) -> bool:
    lowest = min((minimum.value for minimum in state.minima), default=math.inf)
    hopeless = 0 < HOPELESS * progress.left < progress.value - lowest
    known = _found_again(state, domain, progress) is not None
    return progress.converged or progress.stalled or hopeless or known


def restart(now: Situation, progress: Progress, trial: int, cornered: bool) -> None:
    """Begin a new episode with this trial. `cornered` says that all nearby points were tried."""
    state, domain = now.state, now.task.domain
    if known := _found_again(state, domain, progress):
        known.visits += 1
    elif progress.feasible:
        # An audit of every option has used up its patience, so the next one must decide.
        polled = bool(progress.stalled and state.refuted and domain.categorical.any())
        settled = progress.converged or cornered or polled
        converged = settled and not domain.ran_away(progress.point)
        _remember(state, Minimum(progress.point, progress.value, converged))
        state.claims += converged and state.minima[0].point is progress.point
    if state.minima and state.minima[0].converged and domain.size == math.inf:
        alone = len(state.minima) == 1 and state.minima[0].visits >= ENOUGH_VISITS
        state.converged = alone or now.task.tolerance is not None
    state.episode = Episode(trial, progress.point)


def roams(task: Task, data: TrainingData, state: State, trial: int, loud: float) -> bool:
    """Whether to look for other minima first, now that noise hides the bottom of this one.

    If the present descent has gone as deep as noise allows, this trial begins the next.
    """
    samples, noise, dim = data.samples, data.noise, task.domain.dim
    if state.noisy or task.tolerance is not None or not loud < data.loudness < math.inf:
        return False
    depth = typical(samples.values[: 2 * dim + 2] - samples.values.min())
    left = ROAMING * task.budget - state.proposed
    if noise.size > FAINT * depth or left < 0:
        return False
    own = state.own(samples)
    if len(own) <= dim + 2 or noise.loudness(own.values, dim) <= loud:
        return True
    if (best := data.best(own)) is not None and not own.violation[best]:
        _remember(state, Minimum(own.points[best], float(own.values[best]), converged=False))
    values = [minimum.value for minimum in state.minima for _ in range(minimum.visits)]
    if left < len(own) or (len(values) >= NOISY_VISITS and np.ptp(values) < ALIKE * noise.size):
        return False
    state.episode = Episode(trial, state.episode.centre)
    return True


def _remember(state: State, found: Minimum) -> None:
    state.minima = sorted([*state.minima, found], key=lambda minimum: minimum.value)[:MOST_MINIMA]


def reopen(state: State, first: int) -> None:
    """Go on from the trials since `first`, which show that the lowest minimum was none."""
    state.converged, state.quiet, state.refuted = False, 0, state.refuted + 1
    if state.minima:
        state.episode, state.plan = Episode(first, state.minima.pop(0).point), []


def _found_again(state: State, domain: Domain, progress: Progress) -> Minimum | None:
    for minimum in state.minima:
        offsets = domain.offsets(progress.point, minimum.point)
        if progress.value >= minimum.value and abs(offsets).max() < SAME_MINIMUM:
            return minimum
    return None
