"""Known constraints on the parameters, and how to bring a point inside them."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from scipy import optimize, sparse

from thalweg.base.transform import Transform

# As fractions of how much a constraint varies over the box:
ROUNDING = 1e-13  # the excess that is put down to floating point
EQUALITY_TOLERANCE = 1e-11  # how closely an equality is met
MARGIN = 1e-9  # how far inside an inequality a repair aims, to be inside after rounding
DIFFERENCE_STEP = 1e-7
REPAIR_ATTEMPTS = 200


class Box(Protocol):
    """What a repair needs of the domain."""

    lower: np.ndarray
    upper: np.ndarray
    discrete: np.ndarray
    categorical: np.ndarray

    def snap(self, U: np.ndarray) -> np.ndarray: ...
    def spacing(self, u: np.ndarray) -> np.ndarray: ...
    def from_cube(self, cube: np.ndarray) -> np.ndarray: ...


class Region:
    """low ≤ c(x) ≤ high, for SciPy's constraint objects, as functions of search coordinates.

    Parameters
    ----------
    start, free
        The full row of parameters at the start, and which of its entries are searched.
    present
        Turns a full row into what the user's functions take.
    """

    def __init__(
        self,
        constraints: Any,
        transform: Transform,
        start: np.ndarray,
        free: np.ndarray,
        present: Callable[[np.ndarray], Any],
    ) -> None:
        listed = list(constraints) if isinstance(constraints, list | tuple) else [constraints]
        linear = [c for c in listed if isinstance(c, optimize.LinearConstraint)]
        self._curved = [c for c in listed if isinstance(c, optimize.NonlinearConstraint)]
        if len(linear) + len(self._curved) < len(listed):
            raise TypeError("constraints must be SciPy's LinearConstraint or NonlinearConstraint")
        if any(c.A.shape[1] != len(start) for c in linear):
            raise ValueError(f"a LinearConstraint needs {len(start)} columns, one per parameter")
        self._transform, self._start, self._free, self._present = transform, start, free, present
        blocks = [sparse.coo_array(c.A).toarray() for c in linear]
        self._matrix = np.vstack([np.empty((0, len(start))), *blocks])
        sizes = [*map(len, blocks), *(np.size(c.fun(present(start))) for c in self._curved)]
        self.low, self.high = np.hstack(
            [
                [np.broadcast_to(c.lb, size), np.broadcast_to(c.ub, size)]
                for c, size in zip(linear + self._curved, sizes, strict=True)
            ]
        ).astype(float)
        if not np.all(self.low <= self.high):
            raise ValueError("a constraint's lower limit is above its upper limit, or is NaN")
        self.equality = self.low == self.high
        origin = np.zeros(free.sum())
        size = np.linalg.norm(self.jacobian(origin), axis=1) + abs(self.values(origin))
        self.scale = np.where(size > 0, size, 1.0)

    def values(self, u: np.ndarray, *, rounded: bool = False) -> np.ndarray:
        row = self._start.copy()
        row[self._free] = self._transform.to_user(u, rounded=rounded)
        curved = (np.ravel(c.fun(self._present(row))) for c in self._curved)
        return np.concatenate([self._matrix @ row, *curved])

    def jacobian(self, u: np.ndarray) -> np.ndarray:
        t = self._transform
        if not self._curved:
            return self._matrix[:, self._free] * t.slope(u)
        at_top = t.to_user(u + DIFFERENCE_STEP, rounded=False) >= t.high
        steps = np.where(at_top, -DIFFERENCE_STEP, DIFFERENCE_STEP)
        return optimize.approx_fprime(u, self.values, steps).reshape(len(self.low), -1)

    def holds(self, u: np.ndarray) -> bool:
        """Whether the point evaluated for u meets every constraint."""
        values = self.values(u, rounded=True)
        slack = self.scale * np.where(self.equality, EQUALITY_TOLERANCE, ROUNDING)
        return bool(np.all((values >= self.low - slack) & (values <= self.high + slack)))

    def for_slsqp(self, centre: np.ndarray, axes: np.ndarray) -> list[dict[str, Any]]:
        """The constraints on v, where u = centre + axes @ v."""
        constraints = []
        for kind, rows, limit, sign, margin in (
            ("eq", self.equality, self.low, 1, 0.0),
            ("ineq", ~self.equality & np.isfinite(self.low), self.low, 1, MARGIN),
            ("ineq", ~self.equality & np.isfinite(self.high), self.high, -1, MARGIN),
        ):
            if rows.any():
                limit = limit + sign * margin * self.scale
                constraints.append(self._side(kind, rows, limit, sign, centre, axes))
        return constraints

    def _side(
        self,
        kind: str,
        rows: np.ndarray,
        limit: np.ndarray,
        sign: int,
        centre: np.ndarray,
        axes: np.ndarray,
    ) -> dict[str, Any]:
        weight = sign / (self.scale * np.linalg.norm(axes, 2))
        return {
            "type": kind,
            "fun": lambda v: (weight * (self.values(centre + axes @ v) - limit))[rows],
            "jac": lambda v: (weight[:, None] * self.jacobian(centre + axes @ v))[rows] @ axes,
        }

    def approach(self, U: np.ndarray, near: np.ndarray, box: Box, sweeps: int = 8) -> np.ndarray:
        """Move many points, (n, d), cheaply toward the constraints as linearised at `near`."""
        J, at_near = self.jacobian(near) * ~box.categorical, self.values(near)
        for _ in range(sweeps):
            for normal, value, low, high in zip(J, at_near, self.low, self.high, strict=True):
                if (length := normal @ normal) > 0:
                    level = value + (U - near) @ normal
                    U = U + np.outer(np.clip(level, low, high) - level, normal / length)
            U = np.clip(U, box.lower, box.upper)
        return U

    def repair(self, u: np.ndarray, box: Box, rng: np.random.Generator) -> np.ndarray:
        """An allowed point near u that meets every constraint."""
        if self.holds(u):
            return box.snap(u)
        start = np.clip(u, box.lower, box.upper)
        for attempt in range(REPAIR_ATTEMPTS):
            point = self._project(start, ~box.categorical, box)
            if box.discrete.any() and not self.holds(point):
                point = self._project(self._round(point, box), ~box.discrete, box)
            if self.holds(point := box.snap(point)):
                return point
            if not self._curved and attempt == 2:
                break  # linear problems have no local minima to escape
            anywhere = box.from_cube(rng.random(len(u)))
            start = np.where(rng.random(len(u)) < (attempt + 1) / 20, anywhere, point)
        raise ValueError("no point within the bounds was found that meets the constraints")

    def _project(self, u: np.ndarray, moving: np.ndarray, box: Box) -> np.ndarray:
        u = np.where(moving, u, box.snap(u))
        if not moving.any():
            return u
        axes = np.eye(len(u))[:, moving]
        shift = optimize.minimize(
            lambda v: (v @ v / 2, v),
            np.zeros(moving.sum()),
            jac=True,
            method="SLSQP",
            bounds=optimize.Bounds((box.lower - u)[moving], (box.upper - u)[moving]),
            constraints=self.for_slsqp(u, axes),
            options={"ftol": 1e-14, "maxiter": 40},
        ).x
        return u + axes @ shift if np.isfinite(shift).all() else u

    def _round(self, u: np.ndarray, box: Box) -> np.ndarray:
        """The nearest grid point, in the 1-norm, under the constraints as linearised at u."""
        t, d = self._transform, len(u)
        x, slope = t.to_user(u, rounded=False), t.slope(u)
        # The unknowns are k, with x = base + stride·k and whole where discrete, and |Δu|.
        base, stride = np.where(box.discrete, t.anchor, x), np.where(box.discrete, t.step, slope)
        J, size, eye = self.jacobian(u) / slope, stride / slope, np.eye(d)
        level, offset = self.values(u) + J @ (base - x), (x - base) / slope
        rows = np.hstack([J * stride / self.scale[:, None], np.zeros_like(J)])
        limits = np.array([self.low - level, self.high - level]) / self.scale
        edges = np.array([t.low - base, t.high - base]) / stride
        edges = np.where(box.discrete, np.round(edges), edges)
        solution = optimize.milp(
            np.repeat([0.0, 1.0], d),
            integrality=np.append(box.discrete, np.zeros(d)),
            bounds=(np.append(edges[0], np.zeros(d)), np.append(edges[1], np.full(d, np.inf))),
            constraints=[
                (rows, *limits),
                (np.hstack([eye * size, -eye]), -np.inf, offset),
                (np.hstack([eye * size, eye]), offset, np.inf),
            ],
            options={"mip_rel_gap": 0.2},
        ).x
        if solution is None:
            return u
        return t.to_search(np.clip(base + stride * solution[:d], t.low, t.high))
