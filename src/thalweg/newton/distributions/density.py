"""Minima over densities on an interval: the simplex problem for the masses at quadrature nodes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Literal

import numpy as np
from numpy.polynomial import Polynomial

from thalweg.newton.calls import Callback
from thalweg.newton.distributions import fisher
from thalweg.newton.distributions.simplex import METHODS, iteration_limit
from thalweg.newton.functions import resolution
from thalweg.newton.functions.chebyshev import make_grid, resized
from thalweg.newton.functions.function import Function, Solution
from thalweg.newton.functions.resolution import FinerView, FunctionResult, Kantorovich, lengths
from thalweg.newton.functions.tracing import (
    JacobianBlock,
    Leaf,
    Traced,
    ancestors,
    hessian,
    require_number,
)
from thalweg.newton.functions.unknowns import Formulation
from thalweg.newton.iteration import Point, Termination

# On a new grid no mass starts below this share of the mean, so that each can grow.
SEED = 1e-12
# The support is sought on this many nodes a piece, and its edges refined at most this often.
SURVEY_SIZE, MAX_SURVEYS = 64, 10
# A fall by this factor from one node to the next, from a value that counts, is an edge.
CLIFF = 1e-8
# An edge is extrapolated from this many nodes, and found when it moves by this share of the domain.
EDGE_NODES, SETTLED = 4, 1e-13
# An edge within this share of the domain of one of the user's breaks is that break.
SAME = 1e-7
# A relative change of the functional on a much finer grid that shows a missed feature.
OVERLOOKED = 1e-9


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class DensityResult(FunctionResult):
    """The density `p`, which is also `u` and `x`, and the least value `fun`.

    Attributes
    ----------
    error
        The largest change of `p` when it is solved for again on a finer grid.
    residual
        The mean of |δJ/δp − its mean| under `p`, which is zero at a minimum.
    """

    @property
    def p(self) -> Function:
        return self.x


class Density(Solution):
    """A series whose values are not let below zero by rounding."""

    def __call__(self, x: Any) -> Any:
        return np.maximum(super().__call__(x), 0.0)


def minimize_density(
    J: Callback,
    domain: Sequence[float],
    p0: Any = None,
    method: Literal["newton", "natural"] = "newton",
    *,
    tol: float | None = None,
    max_iter: int | None = None,
    max_size: int = resolution.MAX_SIZE // 2,
) -> DensityResult:
    """Minimise J(p) over functions on an interval that are not negative and integrate to one.

    Parameters
    ----------
    J
        Takes a `Function` and returns a number, such as ``(p * np.log(p)).integral()``.
    p0
        The start, a function of x, which is normalised. Left out, it is uniform.
    method, max_iter
        As for `minimize_simplex`.
    domain, tol, max_size
        As for `solve_operator`. Where the density meets zero, a break is added by itself.
    """
    max_iter = iteration_limit(method, max_iter)
    formulation = Formulation(J, domain, None, 1.0 if p0 is None else p0)
    with np.errstate(all="ignore"):
        _break_at_edges(formulation)
        level = cache(partial(Masses, formulation, method))
        series, fields = resolution.Refinement(formulation, level, tol, max_size).run(max_iter)
        last = level(series.shape[-1])
        value = last.value(last.masses(series, fisher.TINY))
    fields |= {"x": Density.from_series(formulation.breaks, series[0]), "kantorovich": None}
    return DensityResult(fun=value, method=METHODS[method].name, **fields)


class Masses:
    """The problem with `size` nodes on each piece."""

    def __init__(self, formulation: Formulation, method: str, size: int) -> None:
        self.formulation, self.method = formulation, method
        self.grid, self.source = make_grid(formulation.breaks, size), cache(self._source)
        self.limits = resolution.AIM, METHODS[method].max_iter

    def _source(self, order: int) -> JacobianBlock:
        grid = self.grid
        if order and grid.pieces > 1:
            raise ValueError("a J with derivatives of the density needs a domain without breaks")
        matrix = grid.basis(order) @ grid.transform if order else np.eye(len(grid.nodes))
        return JacobianBlock(matrix / grid.weights, slice(None), len(grid.nodes), {0: order})

    def trace(self, masses: np.ndarray) -> Traced:
        self.formulation.nfev += 1
        p = Function(self.grid, masses / self.grid.weights, Leaf(self.source))
        return require_number(self.formulation.formula(p))

    def value(self, masses: np.ndarray) -> float:
        return float(self.trace(masses).values)

    def masses(self, series: np.ndarray, least: float = SEED) -> np.ndarray:
        values = self.grid.values(series.ravel())
        if not values.max() > 0:
            raise ValueError("p0 must be positive somewhere")
        return fisher.interior(values * self.grid.weights, least)

    def _derivatives(self, point: Point) -> tuple[np.ndarray, Any]:
        p, value = point.x, self.trace(point.x)
        gradient = value.jacobian(len(p))[0]
        if self.method == "natural":
            return gradient, None
        return gradient, fisher.sphere_hessian(
            p, gradient - p @ gradient, hessian(value, len(p))[0]
        )

    def minimise(self, masses: np.ndarray, tol: float, max_iter: int) -> Termination[Point]:
        search = METHODS[self.method].kind(self.value, self._derivatives, tol)
        return search.run(Point(masses, self.value(masses)), max_iter)

    def solve(self, series: np.ndarray, tol: float, max_iter: int) -> Termination[np.ndarray]:
        point, status, message, nit = self.minimise(self.masses(series), tol, max_iter)
        found = self.grid.coefficients(point.x / self.grid.weights)
        return Termination(found.reshape(series.shape), status, message, nit)

    def assess(self, series: np.ndarray, scale: float) -> FinerView:
        p = self.masses(series)
        gradient = self.trace(p).jacobian(len(p))[0]
        again = self.solve(series, *self.limits)
        step = again.point - series
        change = float(lengths(step)[0]) if again.success else math.inf
        return FinerView(step, Kantorovich(change, 0.0), float(p @ np.abs(gradient - p @ gradient)))

    def overlooks(self, series: np.ndarray, dense: "Masses") -> bool:
        here = self.trace(p := self.masses(series))
        there = dense.value(dense.masses(resized(series, dense.grid.size)))
        size = abs(there) + p @ np.abs(here.jacobian(len(p))[0])
        return bool(abs(here.values - there) > OVERLOOKED * size)


def _break_at_edges(formulation: Formulation) -> None:
    """Add breaks where the density meets zero, since it has a kink there."""
    given, edges = formulation.breaks, np.empty(0)
    for _ in range(MAX_SURVEYS):
        level = Masses(formulation, "newton", SURVEY_SIZE)
        start = level.masses(formulation.start(SURVEY_SIZE))
        if any(n.orders[0] for n in ancestors([level.trace(start)])):
            return
        end = level.minimise(start, *level.limits)
        last, edges = edges, _edges(level.grid.nodes, end.point.x / level.grid.weights)
        width = given[-1] - given[0]
        apart = [edge for edge in edges if np.abs(edge - np.array(given)).min() > SAME * width]
        formulation.breaks = tuple(sorted({*given, *map(float, apart)}))
        if len(edges) == len(last) and np.abs(edges - last).max(initial=0) <= SETTLED * width:
            return


def _edges(nodes: np.ndarray, p: np.ndarray) -> np.ndarray:
    """Where the values beside each cliff extrapolate to zero."""
    edges = []
    for x, y in ((nodes, p), (nodes[::-1], p[::-1])):
        for i in np.flatnonzero((y[1:] < CLIFF * y[:-1]) & (y[:-1] > CLIFF * y.max())):
            near = slice(i + 1 - EDGE_NODES, i + 1)
            if i + 1 >= EDGE_NODES and y[near].min() > CLIFF * y.max():
                roots = Polynomial.fit(x[near], y[near], EDGE_NODES - 1).roots().real
                root = roots[np.abs(roots - x[i]).argmin()]
                edges.append(np.clip(root, *sorted(x[i : i + 2])))
    return np.sort(edges)
