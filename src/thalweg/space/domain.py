"""The space as a method sees it: free of names, units and fixed parameters."""

import copy
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import product

import numpy as np

from thalweg.base.arrays import Array, namespace
from thalweg.space.conditions import FreeConditions
from thalweg.space.pool import Pool
from thalweg.space.region import Region
from thalweg.space.repair import NearestCandidate, Repair
from thalweg.space.transform import Transform

WIDEST_BOX = 1e4  # search units: wider bounds stand for no limit, and are no place to look
FARTHEST = 1e10  # search units; far beyond, steps are lost to rounding, which looks like a minimum
MOST_COUNTED = 20_000  # points of a grid with conditions; no search uses up a larger one


class Domain:
    """Where a search may go. The user's start is the origin. Every attribute but `region` is (d,).

    A point may be proposed anywhere: the run clips, wraps and rounds it before it is evaluated.

    Attributes
    ----------
    lower, upper
        The bounds; infinite where there is none, and for periodic parameters.
    period
        0 unless periodic.
    discrete, categorical
        Which parameters are rounded, and which of those are choices. Option k lies at lower + k.
    box
        Finite (lower, upper) for spreading points over; near the start where there is no bound.
    middle
        The middle of the box, or the start where the user gave a scale or left a side open.
    guessed
        Which parameters have a first step that comes from neither bounds nor `scale`.
    region
        The known constraints, if any.
    fixed_choices
        (c,): of the parameters that are fixed, and so no part of a point, which are choices.
    conditions
        If any parameter has a `when`: which exist at points in the user's units. See `active`.
    pool, listed
        The candidates, if only they are allowed; and which parameters they set.
    naming
        Says in the user's words what a parameter is at a point.
    descriptors
        Of the choices that have them, by position: (options, r), about 1 apart.
    """

    def __init__(
        self,
        transform: Transform,
        categorical: np.ndarray,
        anchored: np.ndarray,
        region: Region | None,
        fixed_choices: np.ndarray,
        guessed: np.ndarray | None = None,
        conditions: FreeConditions | None = None,
        pool: Pool | None = None,
        haven: np.ndarray | None = None,
    ) -> None:
        self.pool, self.listed = pool, np.zeros_like(anchored) if pool is None else pool.columns
        self.naming: Callable[[int, np.ndarray], str] | None = None
        self.conditions = conditions
        self.descriptors: dict[int, np.ndarray] = {}
        self.guessed = np.zeros_like(anchored) if guessed is None else guessed
        self.fixed_choices, self.anchored = fixed_choices, anchored
        self.transform, self.categorical, self.region = transform, categorical, region
        self.dim, self.discrete = len(categorical), transform.step > 0
        with np.errstate(divide="ignore", over="ignore"):
            edges = transform.to_search(np.array([transform.low, transform.high]))
        # A hair outside, so that a point on a bound is clipped to exactly the user's number.
        edges *= np.where(self.discrete, 1, 1 + 1e-15)
        self.lower = np.where(transform.periodic, -np.inf, edges[0])
        self.upper = np.where(transform.periodic, np.inf, edges[1])
        self.period = np.where(transform.periodic, edges[1] - edges[0], 0.0)
        near = categorical | (edges[1] - edges[0] < WIDEST_BOX)
        self.box = np.where(near, edges, np.clip(edges, -1, 1))
        # A start in the middle is that only up to rounding, which must not make it another point.
        self.middle = np.where(anchored | (abs(self.box.mean(0)) < 1e-12), 0.0, self.box.mean(0))
        self._turns = bool(transform.periodic.any())
        self._wraps = bool((transform.periodic & self.discrete).any())
        self._repair: Callable[[np.ndarray, np.random.Generator], np.ndarray] | None = None
        if pool is not None:
            self._repair = NearestCandidate(pool, region, self, haven)
        elif region is not None:
            self._repair = Repair(region, self, haven)

    def narrowed(
        self, values: dict[int, np.ndarray], pool: Pool | None, haven: np.ndarray | None = None
    ) -> "Domain":
        """In the same coordinates, with only these candidates, and these values of some parameters.

        `haven` is a point that it is known to allow.
        """
        t, region = self.transform, copy.copy(self.region)
        low, high, periodic = t.low.copy(), t.high.copy(), t.periodic.copy()
        for j, own in values.items():
            low[j], high[j], periodic[j] = own[0], own[-1], False
        levels = {j: own for j, own in (t.levels | values).items() if len(own) > 1}
        t = replace(t, low=low, high=high, periodic=periodic, levels=levels)
        if region is not None:
            region.transform = t
        kinds = self.categorical, self.anchored, region, self.fixed_choices, self.guessed
        return Domain(t, *kinds, self.conditions, pool, haven)

    @cached_property
    def size(self) -> float:
        """The number of distinct points; infinite unless every parameter is discrete."""
        size = math.prod(self.counts[~self.listed].tolist())
        if self.pool is not None:
            return len(self.pool) * size
        return sum(1 for _ in self.points()) if self.conditions and size <= MOST_COUNTED else size

    @property
    def limits_ingredients(self) -> bool:
        """Whether there is an `AtMostOf`, under which no small step leads to another recipe."""
        return bool(self.region and self.region.rules and self.region.rules.limits)

    @cached_property
    def counts(self) -> np.ndarray:
        """How many values each parameter has."""
        t = self.transform
        counts = np.round((t.high - t.low) / np.where(self.discrete, t.step, 1)) + ~t.periodic
        counts[list(t.levels)] = [len(levels) for levels in t.levels.values()]
        return np.where(self.discrete | (t.low == t.high), counts, np.inf)

    def values(self, j: int) -> np.ndarray:
        """Those of parameter j, in the user's units. They must be finitely many."""
        t = self.transform
        if j in t.levels or self.counts[j] == 1:
            return t.levels.get(j, t.low[[j]])
        grid = t.low[j] + t.step[j] * np.arange(self.counts[j])
        return np.asarray(np.round(grid * t.decimals[j]) / t.decimals[j])

    def points(self) -> Iterator[np.ndarray]:
        """Every point of a finite domain, whether it meets the constraints or not."""
        for x in product(*map(self.values, range(self.dim))):
            point = self.snap(u := self.transform.to_search(np.array(x)))
            if self.conditions is None or np.allclose(point, u):
                yield point

    def active(self, U: np.ndarray) -> np.ndarray:
        """Which parameters exist at the points U, (..., d). `snap` sets the others to 0."""
        if self.conditions is None:
            return np.ones(U.shape, bool)
        return self.conditions(self.transform.to_user(U))

    def snap(self, U: np.ndarray) -> np.ndarray:
        """Where the proposals U, (..., d), would be evaluated."""
        t = self.transform
        X = t.to_user(U)
        # On a circle, the top level is the bottom one.
        U = t.to_search(np.where(t.periodic & (t.high == X), t.low, X) if self._wraps else X)
        return U if self.conditions is None else np.where(self.conditions(X), U, 0.0)

    def ran_away(self, u: np.ndarray) -> bool:
        """Whether u is so far off, or so near the end of an open log scale, that steps fail."""
        t = self.transform
        least, most = t.exponents
        ended = t.log & (
            (u * t.unit < 0.9 * least) & (t.low == 0)
            | (u * t.unit > 0.9 * most) & (t.high == np.inf)
        )
        return bool(abs(u).max() > FARTHEST or ended.any())

    def spacing(self, u: np.ndarray) -> np.ndarray:
        """The distance from u, (..., d), to the next allowed value; 0 where continuous."""
        t = self.transform
        if not t.levels:
            return np.asarray(t.step / t.slope(u))
        X = t.to_user(u)
        return np.asarray(np.maximum(t.strides(X, 1), t.strides(X, -1)) / t.slope(u))

    def offsets(self, U: Array, centre: Array) -> Array:
        """U − centre, the short way round where periodic."""
        offsets = U - centre
        if not self._turns:
            return offsets
        turns = namespace(U).round(offsets / np.where(self.period > 0, self.period, np.inf))
        return offsets - turns * self.period

    def from_cube(self, cube: np.ndarray, box: np.ndarray | None = None) -> np.ndarray:
        """Spread points of the unit cube, (n, d), over the box, giving end levels their share."""
        return self.snap(self._spread(cube, self.box if box is None else box))

    def anywhere(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Random points, not yet snapped, so that even inactive parameters have their draws."""
        return self._spread(rng.random((count, self.dim)), self.box)

    def _spread(self, cube: np.ndarray, box: np.ndarray) -> np.ndarray:
        margin = self.spacing(box) / 2 * (self.period == 0)
        lower, upper = box[0] - margin[0], box[1] + margin[1]
        U, t = lower + cube * (upper - lower), self.transform
        if t.levels:
            X = t.to_user(U)
            for j, levels in t.levels.items():
                X[..., j] = levels.take((cube[..., j] * len(levels)).astype(int), mode="clip")
            U[..., list(t.levels)] = t.to_search(X)[..., list(t.levels)]
        return np.asarray(U)

    def approach(self, U: np.ndarray, near: np.ndarray) -> np.ndarray:
        """Many points, (n, d), moved cheaply toward the known constraints about `near`."""
        return U if self.region is None else self.region.approach(U, near, self)

    def allows(self, u: np.ndarray) -> bool:
        """Whether u is within the bounds, on the grid, and meets the known constraints."""
        return bool(self._inside(u)) and (self.region is None or self.region.holds(u))

    def allowing(self, U: np.ndarray) -> np.ndarray:
        """The same of each of the points U, (n, d)."""
        allowed = self._inside(U)
        if self.region is not None and allowed.any():
            allowed[allowed] = self.region.holding(U[allowed])
        return allowed

    def _inside(self, U: np.ndarray) -> np.ndarray:
        near = abs(self.offsets(self.snap(U), U)) <= 1e-12 * (1 + abs(U))
        if self.pool is None:
            return np.all(near, axis=-1)
        return np.asarray(np.all(near | self.listed, axis=-1) & (self.pool.find(U) >= 0))

    def admit(self, u: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The allowed point nearest to u that meets the known constraints."""
        return self.snap(u) if self._repair is None else self._repair(u, rng)
