"""Ritz's method: a functional over Chebyshev series of one length.

The integrals use twice as many nodes as there are coefficients. Steps stay in the tangent space of
the conditions, and are then drawn back on to them.
"""

import math

import numpy as np

from thalweg.base.linalg import cholesky, try_cholesky
from thalweg.base.result import Status
from thalweg.newton import linear
from thalweg.newton.directions import Direction, dense_direction
from thalweg.newton.functions import resolution
from thalweg.newton.functions.chebyshev import make_grid, resized
from thalweg.newton.functions.resolution import FinerView, lengths, scales
from thalweg.newton.functions.tracing import hessian
from thalweg.newton.functions.unknowns import (
    Formulation,
    Unknowns,
    constraint_rows,
    constraint_values,
    split_space,
)
from thalweg.newton.iteration import EPS, NOISE_LIMITED, ROUNDINGS, Breakdown, Point, Termination
from thalweg.newton.minimisation import Chart, MinimumSearch

# Conditions are met when a correction is this share of the function, in so many tries or never.
MET, MAX_CORRECTIONS = 1e-13, 30
# A relative change of the functional on a much finer grid that shows a missed feature.
OVERLOOKED = 1e-10
# With a unit diagonal, a smaller eigenvalue is rounding.
SINGULAR = 1e-14


class Ritz(MinimumSearch):
    """The problem with `size` coefficients on each piece."""

    def __init__(
        self,
        formulation: Formulation,
        orders: list[int],
        size: int,
        breaks: tuple[float, ...] | None = None,
    ) -> None:
        super().__init__(math.nan)
        self.size, self.magnitude, self.least = size, 0.0, 0.0
        self.unknowns = Unknowns(
            formulation, make_grid(breaks or formulation.breaks, 2 * size), size
        )
        self.continuity = self.unknowns.continuity(orders)

    def point(self, x: np.ndarray) -> Point:
        return Point(x, float(self.unknowns.trace(x)[0].values))

    def _feasible(self, x: np.ndarray, inverse: np.ndarray | None = None) -> Point:
        """The point nearby that meets the conditions. Its value is NaN if none was found."""
        for tries in range(MAX_CORRECTIONS):
            conditions = self.unknowns.trace(x)[1]
            values = constraint_values(conditions, self.continuity, x)
            if not values.any():
                return self.point(x)
            if inverse is None or tries:
                rows = constraint_rows(conditions, self.continuity)
                inverse = split_space(rows, self.size, tangents=False)[0]
            correction = inverse @ values
            if np.abs(correction).max() <= ROUNDINGS * EPS * np.abs(x).max():
                return self.point(x)
            x = x - correction
            if np.abs(correction).max() <= MET * np.abs(x).max():
                return self.point(x)
        return Point(x, math.nan)

    def _derivatives(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        value, conditions = self.unknowns.trace(x)
        return value.jacobian(len(x))[0], constraint_rows(conditions, self.continuity)

    def _lagrangian_hessian(self, x: np.ndarray, multipliers: np.ndarray) -> np.ndarray:
        lagrangian, conditions = self.unknowns.trace(x)
        for condition in conditions:
            own, multipliers = np.split(multipliers, [np.size(condition.values)])
            lagrangian = lagrangian - (own.reshape(np.shape(condition.values)) * condition).sum()
        matrix, self.magnitude = hessian(lagrangian, len(x))
        return matrix

    def chart(self, point: Point) -> Chart:
        gradient, rows = self._derivatives(point.x)
        inverse, tangents = split_space(rows, self.size, tangents=True)
        matrix = self._lagrangian_hessian(point.x, gradient @ inverse)
        newton = dense_direction(gradient @ tangents, tangents.T @ matrix @ tangents)
        self.tangents = tangents

        def reach(step: np.ndarray) -> Point:
            try:
                return self._feasible(point.x + tangents @ step, inverse)
            except Breakdown:
                return Point(point.x, math.nan)

        return Chart(newton, float(gradient @ tangents @ newton.step), reach)

    def measure(self, point: Point, newton: Direction) -> tuple[float, bool]:
        step = (self.tangents @ newton.step).reshape(self.unknowns.shape)
        scale = scales(np.abs(point.x).reshape(step.shape) + np.abs(step), self.tol, self.least)
        size = float((lengths(step) / scale).max())
        return size, size <= NOISE_LIMITED

    def extent(self, point: Point, newton: Direction) -> float:
        return math.sqrt(self.magnitude)

    def rounding(self, value: float) -> float:
        return ROUNDINGS * EPS * max(abs(value), self.magnitude)

    def solve(self, series: np.ndarray, tol: float, max_iter: int) -> Termination[np.ndarray]:
        self.tol, self.least = tol, float(lengths(series).max())
        try:
            start = self._feasible(series.ravel())
        except Breakdown as reason:
            return Termination(series, Status.FAILED, str(reason), 0)
        if not math.isfinite(start.value):
            message = "found no function near u0 that meets the conditions and has a finite J"
            return Termination(series, Status.FAILED, message, 0)
        point, status, message, nit = self.run(start, max_iter)
        return Termination(point.x.reshape(series.shape), status, message, nit)

    def invert(self, x: np.ndarray) -> tuple[linear.Linear, np.ndarray, np.ndarray]:
        """J″⁻¹ within the conditions, their right inverse, and their Lagrange multipliers."""
        gradient, rows = self._derivatives(x)
        inverse, tangents = split_space(rows, self.size, tangents=True)
        multipliers = gradient @ inverse
        reduced = tangents.T @ self._lagrangian_hessian(x, multipliers) @ tangents
        weights = np.sqrt(np.abs(reduced.diagonal()))
        reduced, scaled = reduced / weights / weights[:, None], tangents / weights
        if try_cholesky(reduced, np.full(len(reduced), 1 - SINGULAR)) is None:
            raise Breakdown("the second variation is singular")
        solve = cholesky(reduced).solve
        return lambda load: scaled @ solve(load @ scaled), inverse, multipliers

    def even_load(self) -> np.ndarray:
        """Roughly the gradient of the mean of every unknown."""
        return (np.arange(self.unknowns.width) % self.size == 0) / self.unknowns.grid.pieces

    def assess(self, series: np.ndarray, scale: float) -> FinerView:
        solve, inverse, multipliers = self.invert(series.ravel())

        def variation(x: np.ndarray) -> np.ndarray:
            gradient, rows = self._derivatives(x)
            return gradient - multipliers @ rows

        def correction(x: np.ndarray) -> np.ndarray:
            step = solve(variation(x))
            return -step - inverse @ constraint_values(
                self.unknowns.trace(x)[1], self.continuity, x
            )

        step, test = resolution.kantorovich(correction, series, [solve(self.even_load())], scale)
        return FinerView(step, test, float(np.abs(variation(series.ravel())).max()))

    def overlooks(self, series: np.ndarray, dense: "Ritz") -> bool:
        # A feature can leave the value alone, if u is zero there, but then it changes the slope.
        constant = np.arange(self.size) == 0
        for x in (series, series + resolution.NUDGE * (lengths(series).max() or 1.0) * constant):
            here, there = self.point(x.ravel()), dense.point(resized(x, dense.size).ravel())
            if abs(here.value - there.value) > OVERLOOKED * max(self.magnitude, abs(there.value)):
                return True
        return False
