"""Gives every arm of a tree of conditions its trials, however poor the model expects it to be.

A model of all arms takes one that is poor at random for poor throughout. An arm's own values tell
more: while its best few still differ by much, tuning can still gain about as much again.
"""

from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from thalweg.acquisition.constrained import ConstrainedAcquisition
from thalweg.methods.model_based.exploring import Exploring
from thalweg.methods.model_based.parts import Situation
from thalweg.methods.model_based.state import Episode
from thalweg.methods.spreading import SPREAD_CANDIDATES, among, separation
from thalweg.space.tree import Tree, tree_of
from thalweg.surrogate.training import TrainingData

TURN = 3  # one trial in so many is for an arm that the best point is not on
FEWEST, FEWEST_PER_PARAMETER = 3, 0.5  # trials of an arm, before its values count
HOPE = 3.0  # times the spread of an arm's best values, by which it may yet improve
URGENT = 30.0  # times what is left to gain at the best point: such an arm gets a second turn
PATIENCE = 15  # trials for each of its parameters, after which an arm has had its chance
LUCK = 2.5  # standard errors, that a measurement may be off
SURVEYED = 3  # trials for each of its parameters that an arm is sure of, with several goals
FIRST = 2  # trials of each arm that are spread without a model


class Contender(NamedTuple):
    """An arm that may yet beat the best sample.

    Attributes
    ----------
    rows
        Which samples lie on it.
    known
        Whether they are enough to model it by. Until then it borrows from the other arms.
    urgent
        Whether it may gain far more than there is left to gain where the best sample is.
    """

    arm: int
    rows: np.ndarray
    known: bool
    urgent: bool


def contenders(
    data: TrainingData, values: np.ndarray, hope: float, least: float
) -> list[Contender]:
    """Those that may gain over `least`, the most deserving first.

    `values` are the samples', or under noise what is expected of them.
    """
    tree, samples = tree_of(data.domain), data.samples
    members, tried = tree.members(samples.points), tree.members(data.taken).sum(0)
    other = np.asarray(samples.context.any(1))  # a coarse level, or other fixed parameters
    members, feasible = members & ~other[:, None], (samples.violation == 0) & ~other
    best = np.lexsort((values, samples.violation, other))[0]
    left = _spread(values[feasible], int(data.domain.active(samples.points[best]).sum()))
    claims: list[tuple[float, Contender]] = []
    for arm in np.flatnonzero(~members[best] & (tried < tree.counts)).tolist():
        rows, size = members[:, arm], tree.sizes[arm] + 1
        gaps = values[rows & feasible] - values[best]
        if not len(gaps):  # what it has to gain first is feasibility
            gaps = samples.violation[rows] - samples.violation[best]
        spread, effort = _spread(gaps, round(size)), tried[arm] / size
        # Equal values are a plateau, or failures, which say nothing of the rest of the arm.
        if tried[arm] < (FEWEST + FEWEST_PER_PARAMETER * tree.sizes[arm]) * (1 if spread else 2):
            claims.append((effort, Contender(arm, rows, False, False)))
        elif spread and effort < PATIENCE and (gain := hope * spread - gaps.min()) > least:
            contender = Contender(arm, rows, True, gain > URGENT * left)
            claims.append((effort * (1 + max(gaps.min(), 0) / spread), contender))
    return [contender for _, contender in sorted(claims, key=itemgetter(0))]


def _spread(values: np.ndarray, size: int) -> float:
    """Of the best few, which shows what steps near the best are still worth."""
    return float(np.ptp(np.sort(values)[: size + 1])) if len(values) else 0.0


def spread_on(arm: int, data: TrainingData, rng: np.random.Generator) -> np.ndarray:
    """An allowed point of the arm, far from those taken."""
    domain, tree = data.domain, tree_of(data.domain)
    U = rng.choice(tree.examples[tree.members(tree.examples)[:, arm]], SPREAD_CANDIDATES // 4)
    U = np.where(tree.conditions.parents, U, domain.anywhere(len(U), rng))
    U = domain.snap(domain.approach(U, U[0]))
    order = np.lexsort((separation(domain, U, data.taken), domain.allowing(U)))
    return domain.admit(U[order[-1]], rng)


def opening(data: TrainingData, rng: np.random.Generator) -> np.ndarray | None:
    """A point for the arm that has had fewest, until each has had its first."""
    tree = tree_of(data.domain)
    tried = tree.members(data.taken).sum(0)
    if not len(arms := rng.permutation(np.flatnonzero(tried < np.minimum(tree.counts, FIRST)))):
        return None
    return spread_on(arms[tried[arms].argmin()], data, rng)


def neglected(data: TrainingData) -> int | None:
    """Where no one value ranks the trials: the arm that has had least of its share, in its turn."""
    if data.domain.conditions is None or len(data.taken) % TURN:
        return None
    tree = tree_of(data.domain)
    tried = tree.members(data.taken).sum(0)
    shares = np.where(tried < tree.counts, tried / (tree.sizes + 1), np.inf)
    return int(shares.argmin()) if shares.min() < SURVEYED else None


@dataclass(frozen=True, kw_only=True)
class Confined(ConstrainedAcquisition):
    """Ranks the points of one arm first."""

    tree: Tree
    arm: int

    def order(self, U: np.ndarray) -> np.ndarray:
        order = super().order(U)
        return order[np.argsort(~self.tree.members(U[order])[:, self.arm], kind="stable")]


@dataclass(frozen=True)
class FairlyExploring(Exploring):
    """In its turn, it seeks to improve on the best of a contending `arm`."""

    arm: int | None = None

    def expected(self, now: Situation) -> np.ndarray:
        """The value of each sample, without its luck. One model may misfit an arm by far more."""
        model, samples = self.models.objective, now.data.samples
        if not now.state.noisy:
            return samples.values
        luck = LUCK * now.data.noise.size / np.sqrt(samples.counts)
        modelled = model.to_values(model.mean(samples.points))
        return np.clip(modelled, samples.values - luck, samples.values + luck)

    def point(self, now: Situation, trial: int, wanted: int) -> np.ndarray:
        least, turn = now.task.tolerance or 0, trial % TURN
        for contender in contenders(now.data, self.expected(now), HOPE, least) if turn < 2 else ():
            if turn and not contender.urgent:
                break
            point = self._on(contender, now, trial)
            if now.state.noisy or not among(point, now.data.taken):
                now.state.quiet, now.state.converged = 0, False
                return point
        return super().point(now, trial, wanted)

    def _on(self, contender: Contender, now: Situation, trial: int) -> np.ndarray:
        arm, near, step = contender.arm, self.models.objective.samples, self
        if contender.known:
            episode = Episode(0, now.state.episode.centre)
            own, state = now.data.samples[contender.rows], replace(now.state, episode=episode)
            step = self.fitted(self.acquisition, replace(now, own=own, best=None, state=state))
        else:
            order = self.order[tree_of(now.task.domain).members(near.points[self.order])[:, arm]]
            if len(order) < FIRST or not np.ptp(near.values[order] + near.violation[order]):
                return spread_on(arm, now.data, now.task.rng)
            step = replace(self, order=order)
        return Exploring.point(replace(step, arm=arm), now, trial, 1)

    def constrained(self, now: Situation) -> ConstrainedAcquisition:
        acquisition: Any = super().constrained(now)
        if self.arm is None:
            return acquisition
        return Confined(**vars(acquisition), tree=tree_of(now.task.domain), arm=self.arm)
