"""Newton–Kantorovich: differential and integral equations whose unknown is a function.

The equations hold at the nodes up to a multiple of each of the few highest Chebyshev polynomials
(Lanczos's tau method). Those multiples are extra unknowns, which make room for the conditions.
"""

import contextlib
from collections.abc import Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from thalweg.base.result import Status
from thalweg.newton import linear
from thalweg.newton.calls import Callback
from thalweg.newton.functions import resolution
from thalweg.newton.functions.chebyshev import make_grid, resized
from thalweg.newton.functions.function import Function
from thalweg.newton.functions.resolution import Assessment, FunctionResult, lengths, scales
from thalweg.newton.functions.tracing import Mapped, Traced, ancestors, varies
from thalweg.newton.functions.unknowns import (
    Formulation,
    Unknowns,
    constraint_rows,
    constraint_values,
    listed,
    split_space,
)
from thalweg.newton.iteration import NOISE_LIMITED, Breakdown, Move, Termination, iterate
from thalweg.newton.vectors.roots import Iterate, natural_move

NO_SOLUTION = "Newton's method found no solution from this u0, and there may be none ({})"
# Relative sizes, of a residual or a jump, that rounding and truncation cannot account for.
OVERLOOKED, JUMP = 1e-9, 1e-5


def solve_operator(
    F: Callback,
    domain: Sequence[float],
    conditions: Callback | None = None,
    u0: Any = None,
    *,
    tol: float | None = None,
    max_iter: int = 60,
    max_size: int = resolution.MAX_SIZE,
) -> FunctionResult:
    """Solve F(u) = 0 for a function u on an interval. The result's `fun` is its `residual`.

    Parameters
    ----------
    F
        Takes a `Function` for each unknown, and returns a function for each that is to vanish.
    domain
        (a, b), with any points between at which the data or the solution are not smooth.
    conditions
        Takes the same unknowns, and returns a list of numbers that are to vanish: as many as the
        orders of the equations add up to.
    u0
        The start: a number or a function of x, or a list of them for a system. Left out, it is
        a polynomial of low degree that meets the conditions.
    tol
        The largest error, relative to the solution's largest value. Left out, the aim is 1e-13,
        and 1e-6 counts as success where the solution is not smooth enough for more.
    max_iter
        The most Newton steps on one grid.
    max_size
        The most Chebyshev coefficients, over all unknowns and pieces.
    """
    formulation = Formulation(F, domain, conditions, u0)
    with np.errstate(all="ignore"):
        level = cache(partial(Collocation, formulation, _structure(formulation)))
    _, fields = resolution.Refinement(formulation, level, tol, max_size).run(max_iter)
    return FunctionResult(fun=fields["residual"], method="Newton–Kantorovich", **fields)


class Structure(NamedTuple):
    """The order of each equation in its own unknown, by equation and by unknown."""

    equations: list[int]
    unknowns: list[int]


def _structure(formulation: Formulation) -> Structure:
    """Pair equations with unknowns so that the orders add up to the most, as Pryce does."""
    size, count = resolution.SIZES[0], formulation.count
    unknowns = Unknowns(formulation, make_grid(formulation.breaks, size), size)
    result, conditions = unknowns.trace(formulation.start(size).ravel())
    equations = listed(result)
    if len(equations) != count or not all(isinstance(e, Function) and varies(e) for e in equations):
        raise TypeError(
            f"F takes {count} unknown function(s), so it must return as many functions that depend "
            f"on them, not {result!r}. The independent variable is u.x"
        )
    orders = np.array([[e.orders.get(i, -1000) for i in range(count)] for e in equations])
    chosen = linear_sum_assignment(orders, maximize=True)[1]
    own = orders[np.arange(count), chosen]
    if own.min() < 0:
        raise ValueError("the equations do not determine every unknown")
    if (given := sum(np.size(c.values) for c in conditions)) != own.sum():
        raise ValueError(
            f"equations of total order {own.sum()} need as many conditions, not {given}"
        )
    return Structure(own.tolist(), own[np.argsort(chosen)].tolist())


class Collocation:
    """The problem with `size` coefficients, and as many nodes, on each piece."""

    def __init__(self, formulation: Formulation, structure: Structure, size: int) -> None:
        self.grid, self.structure = make_grid(formulation.breaks, size), structure
        self.unknowns = Unknowns(formulation, self.grid, size)
        self.continuity = self.unknowns.continuity(structure.unknowns)

    def _trace(self, x: np.ndarray) -> tuple[list[Function], list[Traced]]:
        result, conditions = self.unknowns.trace(x)
        return listed(result), conditions

    def residual(self, x: np.ndarray) -> np.ndarray:
        equations, conditions = self._trace(x)
        constraints = constraint_values(conditions, self.continuity, x)
        return np.concatenate([*(e.values for e in equations), constraints])

    def factorise(self, x: np.ndarray) -> linear.Linear:
        (equations, conditions), grid, width = self._trace(x), self.grid, self.unknowns.width
        constraints = constraint_rows(conditions, self.continuity)
        matrix = np.zeros((width + len(constraints),) * 2, order="F")
        matrix[width:, :width], column = constraints, width
        for i, (equation, order) in enumerate(
            zip(equations, self.structure.equations, strict=True)
        ):
            rows = matrix[self.unknowns.columns(i)]
            equation.add_jacobian(rows[:, :width])
            highest = grid.basis()[:, np.arange(len(grid.nodes)) % grid.size >= grid.size - order]
            rows[:, column : column + highest.shape[1]] = highest
            column += highest.shape[1]
        heights = np.abs(matrix[:, :width]).max(axis=1)
        heights[heights == 0] = 1.0
        solve = linear.factorise(matrix / heights[:, None])
        return lambda b: solve(b / heights)[:width]

    def solve(self, series: np.ndarray, tol: float, max_iter: int) -> Termination[np.ndarray]:
        shape, x = series.shape, series.ravel()
        if not x.any() and self.unknowns.formulation.u0 is None:
            x = self._meet_conditions(x)
        least, solve = float(lengths(x.reshape(shape)).max()), None

        def measure(x: np.ndarray, step: np.ndarray) -> tuple[float, np.ndarray]:
            scale = scales((np.abs(x) + np.abs(step)).reshape(shape), tol, least)
            return float((lengths(step.reshape(shape)) / scale).max()), scale

        def linearise(point: Iterate) -> Move[Iterate]:
            nonlocal solve
            x, residual, step = point
            # The last factorisation will do for a final, negligible step.
            if solve is None or step is None or (measured := measure(x, step))[0] > tol:
                solve = self.factorise(x)
                measured = measure(x, step := -solve(residual))
            size, weights = measured[0], np.repeat(1 / measured[1], self.unknowns.each)
            return natural_move(
                self.residual, solve, x, step, weights, (size, size <= NOISE_LIMITED)
            )

        start = Iterate(x, self.residual(x))
        if not np.isfinite(start.residual).all():
            return Termination(series, Status.FAILED, "the equations are not finite at u0", 0)
        point, status, message, nit = iterate(linearise, start, tol, max_iter)
        if status is not Status.CONVERGED:
            message = NO_SOLUTION.format(message.partition(":")[0])
        elif self.grid.pieces > 1:
            self._refuse_differentiated_jumps(point.x)
        return Termination(point.x.reshape(shape), status, message, nit)

    def _meet_conditions(self, x: np.ndarray) -> np.ndarray:
        """One smooth Newton step on the conditions alone, which meets them if they are linear."""
        conditions = self._trace(x)[1]
        values = constraint_values(conditions, self.continuity, x)
        if values.any():
            with contextlib.suppress(Breakdown):
                rows = constraint_rows(conditions, self.continuity)
                return x - split_space(rows, self.grid.size, tangents=False)[0] @ values
        return x

    def _refuse_differentiated_jumps(self, x: np.ndarray) -> None:
        """Derivatives are taken piece by piece, which would drop the spike that a jump makes."""
        for node in ancestors(self._trace(x)[0]):
            if isinstance(origin := node.origin, Mapped) and (origin.order or 0) > 0:
                series = self.grid.coefficients(origin.parent.values)
                resolved = resolution.tail(series.reshape(self.grid.pieces, -1)).max()
                jump = np.abs(self.grid.jumps(0) @ series).max()
                if jump > JUMP * np.abs(series).max() + self.grid.size**2 * resolved:
                    raise ValueError(
                        "F differentiates an expression that jumps at a break: make that "
                        "expression, such as a flux, an unknown of its own"
                    )

    def assess(self, series: np.ndarray, scale: float) -> Assessment:
        x = series.ravel()
        solve, residual = self.factorise(x), self.residual(x)
        softest = solve(1.0 * (np.arange(len(residual)) < len(x)))
        step, test = resolution.kantorovich(
            lambda x: -solve(self.residual(x)), series, [x, softest], scale
        )
        return Assessment(step, test, float(np.abs(residual).max()))

    def overlooks(self, series: np.ndarray, dense: "Collocation") -> bool:
        here = self._trace(series.ravel())[0]
        there = dense._trace(resized(series, dense.grid.size).ravel())[0]
        for coarse, fine in zip(here, there, strict=True):
            seen, real = np.abs(coarse.values).mean(), np.abs(fine.values).mean()
            if real > 10 * seen:
                terms = np.abs(coarse.jacobian(series.size)) @ np.abs(series.ravel())
                if real > OVERLOOKED * terms.mean():
                    return True
        return False
