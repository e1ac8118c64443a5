"""Known constraints on the parameters, as functions of search coordinates.

Shapes: n points with d free parameters, and m constraints, the linear ones first.
"""

import copy
import zlib
from collections.abc import Callable
from functools import lru_cache
from typing import Any, Protocol, Self

import numpy as np
from scipy import linalg, optimize, sparse

from thalweg.space.conditions import Conditions
from thalweg.space.rules import Rules
from thalweg.space.transform import Transform

ROUNDING = 2e-15  # the excess that is put down to floating point, as a share of the terms
HUGE = 1e150  # stands for infinity, and can still be squared
# As distances in search coordinates:
EQUALITY_TOLERANCE = 1e-11  # how closely a nonlinear equality is met
MARGIN = 1e-9  # how far inside an inequality a search aims, to be inside after rounding
DIFFERENCE_STEP = 1e-7
LINE_POINTS, REFINEMENTS = 33, 4  # they find the edge of a rule to a millionth of a step
INDEPENDENCE = 1e-6  # the sine of the angle below which an equality only repeats others


class Extent(Protocol):
    """What is needed here of the domain."""

    dim: int
    lower: np.ndarray
    upper: np.ndarray
    discrete: np.ndarray
    categorical: np.ndarray
    listed: np.ndarray

    def snap(self, U: np.ndarray) -> np.ndarray: ...
    def from_cube(self, cube: np.ndarray) -> np.ndarray: ...


class Region:
    """low ≤ c(x) ≤ high, for SciPy's constraint objects.

    The user's functions see only points that could be evaluated: within the bounds and on the grid.
    Where one returns NaN, it is not met. In a linear one, an inactive parameter counts as 0.

    Parameters
    ----------
    start, free, choices
        The full row of parameters at the start, which of its entries are searched, and which are
        choices.
    present
        Turns a full row into what the user's functions take.
    rules
        Further constraints, which have no values or slopes: they only hold or do not.
    """

    conditions: Conditions | None = None

    def __init__(
        self,
        constraints: list[Any],
        transform: Transform,
        start: np.ndarray,
        free: np.ndarray,
        choices: np.ndarray,
        present: Callable[[np.ndarray], Any],
        rules: Rules | None = None,
    ) -> None:
        self.rules, listed = rules, constraints
        linear = [c for c in listed if isinstance(c, optimize.LinearConstraint)]
        self.curved = [c for c in listed if isinstance(c, optimize.NonlinearConstraint)]
        if len(linear) + len(self.curved) < len(listed):
            raise TypeError(
                "constraints must be SciPy's LinearConstraint or NonlinearConstraint, or thalweg's"
                " Forbidden or AtMostOf"
            )
        self.transform, self._start, self._free, self._present = transform, start, free, present
        self._ordered = (transform.step > 0) & ~choices[free]
        blocks = [_checked_matrix(c.A, choices) for c in linear]
        self._matrix = np.vstack([np.empty((0, len(start))), *blocks])
        self._flat = len(self._matrix)
        sizes = [*map(len, blocks), *(len(_call(c, present(start))) for c in self.curved)]
        self.low, self.high = np.hstack([[[], []], *map(_limits, linear + self.curved, sizes)])
        self.equality = self.low == self.high

    def holding_still(self, transform: Transform, x: np.ndarray, moving: np.ndarray) -> Self:
        """On the `moving` parameters alone, whose `transform` this is; the others stay at x."""
        region, free = copy.copy(self), self._free.copy()
        free[self._free] = moving
        region.transform, region._ordered = transform, self._ordered[moving]
        region._start, region._free = self._rows(x), free
        return region

    def _counted(self, U: np.ndarray) -> np.ndarray:
        """Which entries of the rows at U count in the linear constraints."""
        if self.conditions is None:
            return np.ones(len(self._start), bool)
        return self.conditions.active(self._rows(self.transform.to_user(U)))

    def values(self, u: np.ndarray) -> np.ndarray:
        """The constraints at u, (m,). Between the levels of a grid they are interpolated."""
        t = self.transform
        x = t.to_user(u, rounded=False)
        flat = self._matrix @ (self._rows(x) * self._counted(u))
        if not self.curved:
            return flat
        level = t.to_user(u)
        strides = t.strides(level, x - level)
        share = np.where(self._ordered, (x - level) / np.where(self._ordered, strides, 1), 0)
        between = np.flatnonzero(abs(share) > 1e-9)
        points = np.tile(u, (len(between) + 1, 1))
        beside = level + np.sign(share) * strides
        points[np.arange(len(between)) + 1, between] = t.to_search(beside)[between]
        curved = self._curved_at(t.to_user(points))
        return np.append(flat, curved[0] + abs(share[between]) @ (curved[1:] - curved[0]))

    def jacobian(self, u: np.ndarray) -> np.ndarray:
        """Their gradients, (m, d): 0 by choices, and where a function is not finite."""
        t = self.transform
        flat = (self._matrix * self._counted(u))[:, self._free] * t.slope(u)
        if not self.curved:
            return flat
        x, level = t.to_user(u, rounded=False), t.to_user(u)
        small = np.maximum(DIFFERENCE_STEP * t.slope(u), 100 * np.spacing(abs(level)))
        up, back = (
            np.where(t.step > 0, t.strides(level, s) * self._ordered, small) for s in (1, -1)
        )
        down = (level + up > t.high) | ((x < level) & (level - back >= t.low))
        steps = np.where(down, -back, up)
        points = np.vstack([level, level + np.diag(steps)])
        curved = self._curved_at(t.to_user(t.to_search(points)))
        with np.errstate(all="ignore"):
            slopes = (curved[1:] - curved[0]).T / steps * t.slope(u)
        return np.vstack([flat, np.where(np.isfinite(slopes), slopes, 0)])

    def holds(self, u: np.ndarray) -> bool:
        """Whether the point evaluated for u meets every constraint."""
        if self.rules is not None and not self._keeping(u[None])[0]:
            return False
        excess = self._excess(u[None])[0]
        inexact = self.equality & (excess > 0)
        if not np.all(inexact | (excess <= 0)):
            return False
        if not inexact.any():
            return True
        slack = EQUALITY_TOLERANCE * np.linalg.norm(self.jacobian(u), axis=1)
        return bool(np.all(excess[inexact] <= slack[inexact]))

    def within(self, u: np.ndarray, slack: np.ndarray) -> bool:
        """Whether, to first order, moves of up to `slack`, (d,), could meet each constraint."""
        return bool(np.all(self._excess(u[None])[0] <= abs(self.jacobian(u)) @ slack))

    def holding(self, U: np.ndarray) -> np.ndarray:
        """Which of the points U, (n, d), meet every constraint to within rounding."""
        return np.asarray((self._excess(U) <= 0).all(1) & self._keeping(U))

    def _keeping(self, U: np.ndarray) -> Any:
        return self.rules is None or self.rules.holding(self._rows(self.transform.to_user(U)))

    def short_of_rules(self, start: np.ndarray, end: np.ndarray, box: Extent) -> np.ndarray:
        """`end`, or if the way from `start` leads into a rule, the last point that keeps it."""
        if self.rules is None or self._keeping(np.array([start, end])).tolist() != [True, False]:
            return end
        for _ in range(REFINEMENTS):
            line = np.linspace(start, end, LINE_POINTS)
            first = max(int(self._keeping(line).argmin()), 1)
            start, end = line[first - 1], line[first]
        return box.snap(start)

    def mended(self, U: np.ndarray, box: Extent) -> tuple[np.ndarray, np.ndarray]:
        """The points, (n, d), changed to keep the rules, and which entries are not to move now."""
        t, held = self.transform, np.broadcast_to(box.listed, U.shape)
        if self.rules is None:
            return U, held
        X, rng = t.to_user(U), np.random.default_rng(zlib.crc32(U.tobytes()))

        def drawn() -> np.ndarray:
            return self._rows(t.to_user(box.from_cube(rng.random(U.shape))))

        edges = self._rows(np.where(held, X, [[t.low], [t.high]]))
        rows, absent = (
            a[:, self._free] for a in self.rules.mended(self._rows(X), edges, drawn, rng)
        )
        return np.where(((rows != X) | absent) & ~held, t.to_search(rows), U), held | absent

    def curved_hold(self, u: np.ndarray) -> bool:
        """Whether u meets the nonlinear constraints."""
        return bool((self._excess(u[None])[0, self._flat :] <= 0).all())

    def _excess(self, U: np.ndarray) -> np.ndarray:
        X = self.transform.to_user(U)
        rows, curved = self._rows(X) * self._counted(U), self._curved_at(X)
        values = np.hstack([rows @ self._matrix.T, curved])
        terms = np.hstack(
            [abs(rows) @ abs(self._matrix.T), abs(curved) * self.equality[self._flat :]]
        )
        with np.errstate(invalid="ignore"):
            return np.maximum(self.low - values, values - self.high) - ROUNDING * terms

    def _rows(self, X: np.ndarray) -> np.ndarray:
        rows = np.broadcast_to(self._start, (*X.shape[:-1], len(self._start))).copy()
        rows[..., self._free] = X
        return rows

    def _curved_at(self, X: np.ndarray) -> np.ndarray:
        """The nonlinear constraints at X, (n, d), in the user's units; huge for infinite."""
        if not self.curved:
            return np.empty((len(X), 0))
        calls = [[_call(c, self._present(row)) for row in self._rows(X)] for c in self.curved]
        return np.clip(np.hstack(calls), -HUGE, HUGE)

    @np.errstate(all="ignore")
    def for_slsqp(
        self, centre: np.ndarray, axes: np.ndarray, margin: float = MARGIN
    ) -> list[dict[str, Any]]:
        """The constraints on v, where u = centre + axes @ v, scaled to slopes of about 1.

        A failing SLSQP asks about any v at all, even NaN, and gets finite answers without warnings.
        """

        def point(v: bytes) -> np.ndarray:
            return np.asarray(centre + np.nan_to_num(axes @ np.frombuffer(v)).clip(-HUGE, HUGE))

        values = lru_cache(1)(lambda v: self.values(point(v)))
        slopes = lru_cache(1)(lambda v: self.jacobian(point(v)) @ axes)
        origin = np.zeros(axes.shape[1]).tobytes()
        here, J = values(origin), slopes(origin)
        lengths = np.linalg.norm(J, axis=1)
        inset = margin * lengths / np.linalg.norm(axes, axis=0).max()

        def side(kind: str, rows: np.ndarray, limit: np.ndarray, sign: int) -> dict[str, Any]:
            size = np.hypot(lengths[rows], np.nan_to_num(here[rows] - limit[rows]))
            weight, limit = sign / np.where(size > 0, size, 1), limit[rows]

            @np.errstate(all="ignore")
            def room(v: np.ndarray) -> np.ndarray:
                return np.nan_to_num(weight * (values(v.tobytes())[rows] - limit), nan=-1)

            @np.errstate(all="ignore")
            def normals(v: np.ndarray) -> np.ndarray:
                return np.nan_to_num(weight[:, None] * slopes(v.tobytes())[rows])

            return {"type": kind, "fun": room, "jac": normals}

        # SLSQP gives up on a constraint that v cannot change, or an equality that is redundant.
        movable = ~self.equality & ((lengths > 0) | (np.arange(len(J)) >= self._flat))
        sides = (
            ("eq", _independent(J, np.flatnonzero(self.equality & (lengths > 0))), self.low, 1),
            ("ineq", np.flatnonzero(movable & np.isfinite(self.low)), self.low + inset, 1),
            ("ineq", np.flatnonzero(movable & np.isfinite(self.high)), self.high - inset, -1),
        )
        return [side(*arguments) for arguments in sides if len(arguments[1])]

    def approach(self, U: np.ndarray, near: np.ndarray, box: Extent, sweeps: int = 8) -> np.ndarray:
        """Move many points, (n, d), cheaply toward the constraints, by projecting on each in turn.

        Nonlinear ones are taken as linear about `near`, except by points that meet them.
        """
        U, held = self.mended(np.clip(U, box.lower, box.upper), box)
        edges = np.where(held, U, [[box.lower], [box.upper]])
        if not self.curved:
            return self._sweep(U, near, edges, sweeps)
        outside = ~self.holding(U)
        U[outside] = self._sweep(U[outside], near, edges[:, outside], sweeps)
        return U

    def _sweep(self, U: np.ndarray, near: np.ndarray, edges: np.ndarray, sweeps: int) -> np.ndarray:
        t, J, at_near = self.transform, self.jacobian(near), self.values(near)
        for _ in range(sweeps):
            before = U
            for i in np.flatnonzero(np.isfinite(at_near)).tolist():
                if i < self._flat:
                    rows, counted = self._rows(t.to_user(U, rounded=False)), self._counted(U)
                    level = (rows * counted) @ self._matrix[i]
                    normals = (self._matrix[i] * counted)[..., self._free] * t.slope(U)
                else:
                    level, normals = at_near[i] + (U - near) @ J[i], np.broadcast_to(J[i], U.shape)
                U = self._onto(i, U, level, normals, edges)
            if abs(U - before).max(initial=0) < 1e-14:
                break
        return U

    def _onto(
        self, i: int, U: np.ndarray, level: np.ndarray, normals: np.ndarray, edges: np.ndarray
    ) -> np.ndarray:
        """One Newton step to constraint i, by the parameters that no bound holds back."""
        low, high = self.low[i], self.high[i]
        inset = np.minimum(MARGIN * np.linalg.norm(normals, axis=1), (high - low) / 2)
        change = (np.clip(level, low + inset, high - inset) - level)[:, None]
        normals = normals * np.where(normals * change > 0, edges[1] > U, edges[0] < U)
        squares = (normals * normals).sum(1, keepdims=True)
        step = change * normals / np.where(squares > 0, squares, np.inf)
        # Upward on a log scale, the step that is right for x is far shorter than the linear one.
        t = self.transform
        rising = np.log1p(np.maximum(step, 0) * t.unit) / t.unit
        return np.clip(U + np.where(t.log & (step > 0), rising, step), edges[0], edges[1])


def _checked_matrix(A: Any, choices: np.ndarray) -> np.ndarray:
    matrix = sparse.coo_array(A).toarray().astype(float)
    if matrix.shape[1] != len(choices):
        raise ValueError(
            f"a LinearConstraint needs {len(choices)} columns, one for each parameter in the"
            f" declared order, not {matrix.shape[1]}"
        )
    if not np.isfinite(matrix).all():
        raise ValueError("a LinearConstraint's coefficients must be finite")
    if matrix[:, choices].any():
        raise ValueError(
            "a Choice is not a number, so its column in a LinearConstraint must be 0;"
            " a NonlinearConstraint can use it"
        )
    return matrix


@np.errstate(all="ignore")
def _call(constraint: optimize.NonlinearConstraint, x: Any) -> np.ndarray:
    returned = constraint.fun(x)
    values = np.asarray(returned)
    if values.dtype.kind not in "iuf":
        raise TypeError(
            f"a NonlinearConstraint's function must return numbers to compare with its limits,"
            f" not {returned!r}"
        )
    return values.astype(float).ravel()


def _limits(constraint: Any, size: int) -> np.ndarray:
    """The lower and upper limits of a constraint that has `size` values, (2, size)."""
    sides = [np.ravel(np.asarray(side, float)) for side in (constraint.lb, constraint.ub)]
    if any(len(side) not in (1, size) for side in sides):
        raise ValueError(f"a constraint has {size} values, but {max(map(len, sides))} limits")
    low, high = (np.broadcast_to(side, size) for side in sides)
    if not np.all((low <= high) & (low < np.inf) & (high > -np.inf)):
        raise ValueError(
            f"no number lies within a constraint's limits, {constraint.lb} to {constraint.ub};"
            " an open side is written -np.inf or np.inf"
        )
    return np.array([low, high])


def _independent(J: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """As many of these rows of J as are linearly independent."""
    if len(rows) < 2:
        return rows
    directions = J[rows] / np.linalg.norm(J[rows], axis=1)[:, None]
    triangle, order = linalg.qr(directions.T, mode="r", pivoting=True)
    return rows[order[: (abs(triangle.diagonal()) > INDEPENDENCE).sum()]]
