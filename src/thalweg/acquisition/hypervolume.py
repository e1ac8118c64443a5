"""The expected gain in hypervolume, for goals that are modelled independently.

Over disjoint boxes (l, u) that the front does not dominate, it is Σ Πⱼ [Gⱼ(uⱼ) − Gⱼ(lⱼ)], where
Gⱼ(t) = E(t − lossⱼ)₊ (Emmerich et al. 2011; Yang et al. 2019). Shapes: n points on a front of m
losses, b boxes, and c candidates. A box's sides are given as *edges*: for each loss, edge 0 is −∞,
edges 1 to n are the front's values in rising order, and edge n + 1 is the reference.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr

from thalweg.base.goal import ranking
from thalweg.base.multiobjective.kinds import Limit, Match, Optimised
from thalweg.surrogate.constraints import OutcomeConstraint, log_chance
from thalweg.surrogate.goal_models import GoalModel
from thalweg.surrogate.model import Surrogate

MOST_BOXES = 1200  # five goals and more soon need more; corners along rays then stand in for them
RAYS = 400
SCALE = 0.5  # of Student's t, in a model's standard deviations
DIFFERENCE_STEP = 1e-6  # in search coordinates
TINY = 1e-300


class Boxes(NamedTuple):
    """The losses at edges 1 to n + 1, (n + 1, m), and the edges of each box's sides, (b, m)."""

    edges: np.ndarray
    low: np.ndarray
    high: np.ndarray


def open_boxes(front: np.ndarray, reference: np.ndarray, rng: np.random.Generator) -> Boxes:
    """What the front does not dominate, up to the reference."""
    front = front[(front < reference).all(1)]
    edges = np.vstack([np.sort(front, axis=0), reference])
    ranks = 1 + front.argsort(0, kind="stable").argsort(0)
    if (sides := _partition(ranks)) is not None:
        return Boxes(edges, *sides)
    corners = _corners(front, ranks, edges, rng)
    return Boxes(edges, 0 * corners, corners)


def _partition(ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Each point cuts what it dominates out of the boxes so far. None once there are too many.

    Piece j of a box is the part where loss j is the first to be below the point's.
    """
    n, m = ranks.shape
    low, high = np.zeros((1, m), int), np.full((1, m), n + 1)
    earlier, own = np.tri(m, k=-1, dtype=int), np.eye(m, dtype=bool)
    for point in ranks[ranks[:, 0].argsort()]:
        hit = (high > point).all(1)
        box, piece = np.nonzero(low[hit] < point)
        lows = np.maximum(low[hit][box], earlier[piece] * point)
        highs = np.where(own[piece], point, high[hit][box])
        low, high = np.concatenate([low[~hit], lows]), np.concatenate([high[~hit], highs])
        if len(low) > MOST_BOXES:
            return None
    return low, high


def _corners(
    front: np.ndarray, ranks: np.ndarray, edges: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Upper corners of the undominated region, as often as random rays meet them; (RAYS, m).

    A ray from the reference stops where it leaves what the front dominates. Its point is then
    pushed up in each loss in turn, as far as it stays undominated.
    """
    (n, m), reference = front.shape, edges[-1]
    rays = (TINY + abs(rng.standard_normal((RAYS, m)))) * (reference - edges[0])
    reach = ((reference - front) / rays[:, None]).min(2).max(1) * (1 + 1e-9)
    ends = reference - reach[:, None] * rays
    corners = 1 + np.column_stack([np.searchsorted(edges[:, j], ends[:, j]) for j in range(m)])
    corners = np.minimum(corners, n + 1)
    below = ranks < corners[:, None]
    count = below.sum(2)
    for j in rng.permutation(m):
        count -= below[:, :, j]
        corners[:, j] = np.where(count == m - 1, ranks[:, j], n + 1).min(1)
        count += ranks[:, j] < corners[:, j, None]
    return corners


class Shortfall:
    """G(t) = E(t − loss)₊ of one goal, at its edges.

    A model's errors are taken as Student's t with 4 degrees of freedom. Beside a normal, that
    trusts the mean more where there is much to gain, and tries long shots once there is little.

    G is the integral of a distribution function, and the model's warp is taken as straight between
    edges. What lies below the first edge counts `hope` times. For a `Match`,
    G(t) = H(target + t) + H(target − t) − 2 H(target), where H is that of the outcome itself.
    """

    def __init__(
        self, model: GoalModel, kind: Optimised, edges: np.ndarray, hope: float = 1.0
    ) -> None:
        self.model, self._folded, knots = model, isinstance(kind, Match), edges
        if isinstance(kind, Match):
            hope, knots = 1.0, kind.target + np.concatenate([-edges[::-1], [0], edges])
        self._z, slope = model.to_z(knots)
        rises = np.diff(self._z)
        secants = np.diff(knots) / np.where(rises > 0, rises, np.inf)
        self._widths = np.append(hope / slope[0], secants)[:, None]

    def __call__(self, mean: np.ndarray, std: np.ndarray) -> np.ndarray:
        """(n + 2, c), from the model's predictions, (c,)."""
        a = np.clip((self._z[:, None] - mean) / (SCALE * std), -1e50, 1e50)
        root = np.sqrt(a * a + 4)
        G = np.zeros((len(a) + 1, len(mean)))
        # a/2 + (a² + 2) / 2√(a² + 4), in a form that does not cancel.
        G[1:] = SCALE * std * 2 / (root * (a * a + 2 + abs(a) * root))
        G[1:] += np.maximum(self._z[:, None] - mean, 0)
        G[1:] = np.cumsum(self._widths * (G[1:] - G[:-1]), axis=0)
        if self._folded:
            middle = len(G) // 2
            return np.asarray(G[middle:] + G[middle:0:-1] - 2 * G[middle])
        return G


@dataclass(frozen=True)
class HypervolumeGain:
    """Scores points, (c, d): the log of the expected gain, times the chance of meeting the limits.

    Attributes
    ----------
    model
        The surrogate in whose metric an ascent moves.
    boxes, shortfalls
        None and none while no trial is feasible: then only the chance of that counts.
    failure
        Where evaluations seldom fail.
    """

    model: Surrogate
    boxes: Boxes | None
    shortfalls: Sequence[Shortfall]
    limits: Mapping[GoalModel, Limit]
    failure: Sequence[OutcomeConstraint] = ()
    constraints: Sequence[OutcomeConstraint] = ()  # for an ascent: none, as the score has them all

    def __call__(self, U: np.ndarray) -> np.ndarray:
        scores = log_chance(self.failure, U)
        for model, limit in self.limits.items():
            scores += _log_chance_within(model, limit, U)
        if self.boxes is not None:
            volumes = np.ones((len(self.boxes.low), len(U)))
            for j, shortfall in enumerate(self.shortfalls):
                G = shortfall(*shortfall.model.predict(U))
                G /= shortfall.model.unit
                volumes *= G[self.boxes.high[:, j]] - G[self.boxes.low[:, j]]
            scores += np.log(np.maximum(volumes.sum(0), TINY))
        return np.nan_to_num(scores, nan=-1 / TINY, neginf=-1 / TINY)

    def with_gradient(self, u: np.ndarray) -> tuple[float, np.ndarray]:
        """By differences, which cost little more than one point and serve formulas too."""
        domain = self.model.domain
        steps = DIFFERENCE_STEP * np.where(u + DIFFERENCE_STEP > domain.upper, -1, 1)
        scores = self(np.vstack([u, (u + np.diag(steps))[~domain.categorical]]))
        gradient = np.zeros(domain.dim)
        rises = np.clip(scores[1:] - scores[0], -1e100, 1e100)
        gradient[~domain.categorical] = rises / steps[~domain.categorical]
        return float(scores[0]), gradient

    def ranked(self, U: np.ndarray) -> np.ndarray:
        return U[ranking(-self(U))]


def _log_chance_within(model: GoalModel, limit: Limit, U: np.ndarray) -> np.ndarray:
    mean, std = model.predict(U)
    low, high = limit.allowed
    above = (model.to_z(np.array([high]))[0] - mean) / std
    if math.isinf(low):
        return np.asarray(log_ndtr(above))
    below = (model.to_z(np.array([low]))[0] - mean) / std
    # Mirrored into the lower tail, where the two chances do not cancel.
    near, far = log_ndtr(np.minimum(above, -below)), log_ndtr(np.minimum(below, -above))
    return np.asarray(near + np.log(np.maximum(-np.expm1(far - near), TINY)))
