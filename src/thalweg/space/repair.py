"""Brings a point inside the known constraints, by the cheapest means that works."""

from collections.abc import Iterator

import numpy as np
from scipy import optimize, sparse

from thalweg.space.pool import Pool
from thalweg.space.region import MARGIN, Extent, Region

FIRST_ATTEMPTS = 60  # at finding any point at all, each from the best of a few random ones
DRAWS = 100  # random points for an attempt, which find regions that no gradient leads to
ATTEMPTS = 3  # for later points, which can fall back on that one
HALVINGS = 20  # of the way from that point to one that could not be repaired
NEARLY = 1e-3  # a shortfall that is worth another try even if the last made no headway
MOST_NODES = 2000  # of a branch-and-bound search: about a second


class Repair:
    """Made before any evaluation, and refuses constraints that no point is found to meet.

    Attributes
    ----------
    haven
        A point that meets them, so that no later repair can fail.
    """

    def __init__(self, region: Region, box: Extent, haven: np.ndarray | None = None) -> None:
        self.region, self.box = region, box
        rng = np.random.default_rng(0)
        # Linear constraints have no local minima to escape.
        attempts = FIRST_ATTEMPTS if region.curved or region.rules else ATTEMPTS
        haven = self._search(
            np.zeros(box.dim) if haven is None else haven, attempts if box.dim else 0, rng
        )
        if haven is None:
            raise ValueError("no point within the bounds was found that meets the constraints")
        self.haven = haven

    def __call__(self, u: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """An allowed point near u that meets every constraint."""
        point = self._search(u, ATTEMPTS, rng)
        return self._towards(u) if point is None else point

    def _search(self, u: np.ndarray, attempts: int, rng: np.random.Generator) -> np.ndarray | None:
        box, region = self.box, self.region
        if region.holds(point := box.snap(u)):
            return point
        start = u = np.clip(u, box.lower, box.upper)
        for attempt in range(attempts):
            for point in map(box.snap, self._tries(start)):
                if region.holds(point):
                    return point
            others = box.from_cube(rng.random((DRAWS, box.dim)))
            # Some keep most of u, as when only a choice has to change.
            others = np.where(rng.random(others.shape) < 2 * rng.random((DRAWS, 1)), others, u)
            if attempt >= ATTEMPTS:  # on an open side, look farther and farther
                others *= np.where(np.isinf(box.upper - box.lower), 1.3**attempt, 1)
            others = np.vstack([others, *self._sparse(start)])
            inside = others[region.holding(others)]
            if len(inside):
                return box.snap(inside[np.linalg.norm(inside - u, axis=1).argmin()])
            start = np.clip(others[0], box.lower, box.upper)
        return None

    def _tries(self, u: np.ndarray) -> Iterator[np.ndarray]:
        """Points near u that may meet the constraints, each dearer to find than the last."""
        box, region = self.box, self.region
        (u,), (held,) = region.mended(u[None], box)
        if not len(region.low):
            yield u
            return
        if not region.curved:
            yield (swept := region.approach(u[None], u, box, sweeps=20)[0])
            yield self._stepped(swept, held)
        # Without a margin, for regions too thin to have an inside.
        for margin in (MARGIN, MARGIN, 0.0):
            before = self._shortfall(u)
            yield (u := self._projected(u, ~box.categorical & ~held, margin))
            if region.curved and not self._shortfall(u) < max(before / 2, NEARLY):
                return
            if (box.discrete & ~box.categorical).any():
                yield self._projected(self._stepped(u, held), ~box.discrete & ~held, margin)
                yield (u := self._projected(self._rounded(u, held), ~box.discrete & ~held, margin))
        if not region.curved:
            yield self._rounded(u, held)

    def _sparse(self, u: np.ndarray) -> Iterator[np.ndarray]:
        """u with as few numbers set to 0, or the bound nearest to it, as the nonlinear constraints
        need. No slope or random point leads there, as with "at most three ingredients"."""
        box, region, t = self.box, self.region, self.region.transform
        zero = np.where(t.low >= 0, box.lower, t.to_search(np.clip(0.0, t.low, t.high)))
        distances = np.where(box.categorical | t.log, np.inf, abs(u - zero))
        ranks = np.argsort(np.argsort(distances))
        for count in range(1, np.isfinite(distances).sum() + 1 if region.curved else 0):
            if region.curved_hold(point := np.where(ranks < count, zero, u)):
                yield self._projected(point, (ranks >= count) & ~box.categorical, MARGIN)
                return

    def _shortfall(self, u: np.ndarray) -> float:
        """How far u is from meeting the constraints, by their slopes there; 1 without a slope."""
        region, values = self.region, self.region.values(u)
        excess = abs(np.clip(values, region.low, region.high) - values)
        slopes = np.linalg.norm(region.jacobian(u), axis=1)
        return float((excess / np.maximum(np.maximum(slopes, excess), 1e-300)).sum())

    def _towards(self, u: np.ndarray) -> np.ndarray:
        """A point as far from the haven toward u as bisection finds the constraints met."""
        inside, outside = self.haven, np.clip(u, self.box.lower, self.box.upper)
        for _ in range(HALVINGS):
            middle = (inside + outside) / 2
            inside, outside = (middle, outside) if self.region.holds(middle) else (inside, middle)
        return self.box.snap(inside)

    def _projected(self, u: np.ndarray, moving: np.ndarray, margin: float) -> np.ndarray:
        """The nearest point that meets the constraints, with integers taken as real."""
        box = self.box
        u = np.where(moving, u, box.snap(u))
        if not moving.any() or self.region.holds(u):
            return u
        axes = np.eye(len(u))[:, moving]
        shift = optimize.minimize(
            lambda v: (v @ v / 2, v),
            np.zeros(moving.sum()),
            jac=True,
            method="SLSQP",
            bounds=optimize.Bounds((box.lower - u)[moving], (box.upper - u)[moving]),
            constraints=self.region.for_slsqp(u, axes, margin),
            options={"ftol": 1e-13, "maxiter": 20},
        ).x
        return np.clip(u + axes @ shift, box.lower, box.upper) if np.isfinite(shift).all() else u

    def _stepped(self, u: np.ndarray, held: np.ndarray) -> np.ndarray:
        """Round u, then move one level at a time for as long as that lessens the violation."""
        box, region, t = self.box, self.region, self.region.transform
        which = np.tile(np.flatnonzero(box.discrete & ~box.categorical & ~held), 2)
        if not len(which):
            return u
        snapped, signs = box.snap(u), np.repeat([1, -1], len(which) // 2)
        x, wanted = t.to_user(snapped), t.to_user(u, rounded=False)
        values, J = region.values(snapped), region.jacobian(snapped) / t.slope(snapped)

        def next_moves() -> np.ndarray:
            return signs * np.where(signs > 0, t.strides(x, 1)[which], t.strides(x, -1)[which])

        effects = (J[:, which] * next_moves()).T
        sizes = np.maximum(abs(effects).max(0), 1e-300)

        def violation(values: np.ndarray) -> np.ndarray:
            excess = abs(np.clip(values, region.low, region.high) - values) * effects.any(0)
            return np.round((excess / sizes).sum(-1), 9)

        for _ in which:
            levels = x[which] + (moves := next_moves())
            effects = (J[:, which] * moves).T
            inside = abs(np.clip(levels, t.low[which], t.high[which]) - levels) < abs(moves) / 2
            after = np.where(inside, violation(values + effects), np.inf)
            k = np.lexsort((abs((levels - wanted[which]) / moves), after))[0]
            if not after[k] < violation(values):
                break
            x[which[k]], values = levels[k], values + effects[k]
        return box.snap(t.to_search(x))

    def _rounded(self, u: np.ndarray, held: np.ndarray) -> np.ndarray:
        """The nearest grid point, in the 1-norm, under the constraints as linearised at u."""
        region, t, d, discrete = self.region, self.region.transform, len(u), self.box.discrete
        x, slope = np.where(discrete, t.to_user(u), t.to_user(u, rounded=False)), t.slope(u)
        discrete = discrete & ~np.isin(np.arange(d), list(t.levels))
        # The unknowns are k, with a move of stride·k and whole on a grid, then |k − aim|,
        # and then for each uneven level whether it is the one.
        stride, here = np.where(discrete, t.step, slope), t.to_search(x)
        aim = (t.to_user(u, rounded=False) - x) / stride
        J, values = region.jacobian(here) / t.slope(here) * stride, region.values(here)
        if not np.isfinite(values).all():
            return u
        sizes = np.where(J.any(1), abs(J).max(1), np.inf)
        limits = (np.array([region.low, region.high]) - values) / np.where(J.any(1), sizes, 1)
        edges = np.where(held, 0, [t.low - x, t.high - x]) / stride
        edges, eye = np.where(discrete, np.round(edges), edges), sparse.eye_array(d)
        picks, picked = _picking(t.levels, np.asarray(x), stride)
        n = picks.shape[1] - 2 * d
        blank = sparse.coo_array((d, n))
        solution = optimize.milp(
            np.concatenate([np.zeros(d), stride / slope, np.zeros(n)]),
            integrality=np.concatenate([discrete, np.zeros(d), np.ones(n)]),
            bounds=np.hstack([edges, np.repeat([[0, 0], [np.inf, 1]], [d, n], axis=1)]).tolist(),
            constraints=[
                (np.hstack([J / sizes[:, None], np.zeros((len(J), d + n))]), *limits),
                (sparse.hstack([eye, -eye, blank]), -np.inf, aim),
                (sparse.hstack([eye, eye, blank]), aim, np.inf),
                *[(picks, picked, picked)] * bool(n),
            ],
            options={"mip_rel_gap": 0.5, "node_limit": MOST_NODES},
        ).x
        if solution is None:
            return u
        return t.to_search(np.clip(x + stride * solution[:d], t.low, t.high))


def _picking(
    levels: dict[int, np.ndarray], x: np.ndarray, stride: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Equations by which each parameter with uneven levels moves to exactly one of them."""
    first = np.cumsum([2 * len(x), *map(len, levels.values())])
    matrix = np.zeros((len(levels), 2, first[-1]))
    for rows, (j, own), start in zip(matrix, levels.items(), first, strict=False):
        rows[:, start : start + len(own)] = np.ones(len(own)), (own - x[j]) / stride[j]
        rows[1, j] = -1
    return matrix.reshape(-1, first[-1]), np.tile([1.0, 0.0], len(levels))


class NearestCandidate:
    """The same among candidates, whose own columns cannot move. Any other parameters can."""

    def __init__(
        self, pool: Pool, region: Region | None, box: Extent, haven: np.ndarray | None = None
    ) -> None:
        self.pool, self.box = pool, box
        self.region = None if box.listed.all() else region  # the pool has none that break it
        if self.region is not None and haven is None:
            haven = self._search(np.zeros(box.dim), FIRST_ATTEMPTS, np.random.default_rng(0))
            if haven is None:
                raise ValueError("no candidate was found that meets the constraints")
        self.haven = haven

    def __call__(self, u: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        point = self._search(u, ATTEMPTS, rng)
        return np.asarray(self.haven if point is None else point)

    def _search(self, u: np.ndarray, attempts: int, rng: np.random.Generator) -> np.ndarray | None:
        pool, box, region = self.pool, self.box, self.region
        distances = pool.distances(u)
        point = self._snapped(pool.joined(distances.argmin(), u))
        if region is None or region.holds(point):
            return point
        order = np.argsort(distances)
        for attempt in range(attempts):
            rows = np.resize(order, DRAWS) if attempt < 2 else rng.choice(order, 10 * DRAWS)
            others = box.from_cube(rng.random((len(rows), box.dim))) if attempt else u
            U = self._snapped(region.approach(pool.joined(rows, others), point, box, sweeps=20))
            if (holding := region.holding(U)).any():
                return np.asarray(U[holding.argmax()])
        return None

    def _snapped(self, U: np.ndarray) -> np.ndarray:
        return np.where(self.box.listed, U, self.box.snap(U))
