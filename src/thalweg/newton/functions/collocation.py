"""An equation for a function, on one grid.

The equations hold at the nodes up to a multiple of each of the few highest Chebyshev polynomials
(Lanczos's tau method). Those multiples are extra unknowns, which make room for the conditions.
"""

import contextlib
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from thalweg.base.result import Status
from thalweg.newton import linear
from thalweg.newton.functions import resolution
from thalweg.newton.functions.chebyshev import make_grid, resized
from thalweg.newton.functions.function import Function
from thalweg.newton.functions.resolution import FinerView, lengths, scales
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
from thalweg.newton.vectors.root_search import Iterate, natural_move

NO_SOLUTION = "Newton's method found no solution from this u0, and there may be none ({})"
# Relative sizes, of a residual or a jump, that rounding and truncation cannot account for.
OVERLOOKED, JUMP = 1e-9, 1e-5
# A residual under this share of the terms that cancel in it is rounding.
SOLVED = 1e-11


class Structure(NamedTuple):
    """Each equation's order in its own unknown, by equation and by unknown, and that unknown."""

    equations: list[int]
    unknowns: list[int]
    partners: list[int]


def find_structure(formulation: Formulation) -> Structure:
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
    return Structure(own.tolist(), own[np.argsort(chosen)].tolist(), chosen.tolist())


class Collocation:
    """The problem with `size` coefficients, and as many nodes, on each piece."""

    def __init__(self, formulation: Formulation, structure: Structure, size: int) -> None:
        self.grid, self.structure = make_grid(formulation.breaks, size), structure
        self.unknowns = Unknowns(formulation, self.grid, size)
        self.continuity = self.unknowns.continuity(structure.unknowns)
        self.constraint_count = sum(structure.equations) * self.grid.pieces

    def _trace(self, x: np.ndarray) -> tuple[list[Function], list[Traced]]:
        result, conditions = self.unknowns.trace(x)
        return listed(result), conditions

    def residual(self, x: np.ndarray) -> np.ndarray:
        equations, conditions = self._trace(x)
        constraints = constraint_values(conditions, self.continuity, x)
        return np.concatenate([*(e.values for e in equations), constraints])

    def factorise(self, x: np.ndarray, added: np.ndarray | None = None) -> linear.Linear:
        """The inverse of the derivative, with any matrix `added` to the equations' rows."""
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
        if added is not None:
            matrix[:width, :width] += added
        heights = np.maximum(matrix[:, :width].max(axis=1), -matrix[:, :width].min(axis=1))
        heights[heights == 0] = 1.0
        matrix /= heights[:, None]
        solve = linear.factorise(matrix, overwrite=True)
        return lambda b: solve(b / heights)[:width]

    def solve(self, series: np.ndarray, tol: float, max_iter: int) -> Termination[np.ndarray]:
        shape, x = series.shape, series.ravel()
        if not x.any():
            x = self.start().ravel()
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

    def start(self) -> np.ndarray:
        """The series of u0, or without one of a polynomial that meets the conditions."""
        formulation = self.unknowns.formulation
        series = formulation.start(self.grid.size)
        return (
            series
            if formulation.u0
            else self._meet_conditions(series.ravel()).reshape(series.shape)
        )

    def principal_coefficients(self, x: np.ndarray) -> np.ndarray:
        """The mean factor of the highest derivative in each equation, or where that vanishes, one
        that gives it the size of the residual."""
        found, width = [], self.grid.breaks[-1] - self.grid.breaks[0]
        structure = self.structure
        for equation, order, i in zip(
            self._trace(x)[0], structure.equations, structure.partners, strict=True
        ):
            # On the highest polynomial the highest derivative outweighs the others.
            rows = equation.jacobian(len(x))[:, self.unknowns.columns(i)][:, -1]
            own = self.grid.basis(order)[:, -1]
            factor = np.nan_to_num(rows @ own / (own @ own), posinf=0.0, neginf=0.0)
            found.append(factor or (np.abs(equation.values).max() * width**order) or 1.0)
        return np.array(found)

    def principal_parts(self, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Matrices that take x to each equation's highest derivative, times its coefficient, and to
        the multiple of the unknown itself that has the same units and sign."""
        grid, columns, structure = self.grid, self.unknowns.columns, self.structure
        highest, lowest = np.zeros((2, self.unknowns.width, self.unknowns.width))
        width = grid.breaks[-1] - grid.breaks[0]
        for row, (order, i) in enumerate(zip(structure.equations, structure.partners, strict=True)):
            block, sign = (columns(row), columns(i)), (-1) ** (order // 2)
            highest[block] = coefficients[row] * grid.basis(order)
            lowest[block] = coefficients[row] * sign / width**order * grid.basis()
        return highest, lowest

    def residual_if_solved(self, series: np.ndarray) -> float | None:
        """The largest residual, if each is no more than the rounding of the terms in it."""
        x = resized(series, self.grid.size).ravel()
        (equations, conditions), residual = self._trace(x), np.abs(self.residual(x))
        sizes = np.repeat(lengths(series), self.unknowns.each) * (x != 0)
        terms = [
            np.full(len(e.values), np.nan_to_num(np.abs(e.jacobian(len(x))) @ np.abs(x)).max())
            for e in equations
        ]
        terms.append(np.nan_to_num(np.abs(constraint_rows(conditions, self.continuity)) @ sizes))
        return float(residual.max()) if (residual <= SOLVED * np.concatenate(terms)).all() else None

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

    def assess(self, series: np.ndarray, scale: float) -> FinerView:
        x = series.ravel()
        solve, residual = self.factorise(x), self.residual(x)
        softest = solve(1.0 * (np.arange(len(residual)) < len(x)))
        step, test = resolution.kantorovich(
            lambda x: -solve(self.residual(x)), series, [x, softest], scale
        )
        return FinerView(step, test, float(np.abs(residual).max()))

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
