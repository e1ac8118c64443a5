"""Minima of functionals, and the Gaussian process that Laplace's approximation puts there."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from thalweg.base.result import Status
from thalweg.newton.calls import Callback
from thalweg.newton.functions import resolution
from thalweg.newton.functions.chebyshev import make_grid, tail
from thalweg.newton.functions.function import Function, Solution
from thalweg.newton.functions.resolution import FunctionResult
from thalweg.newton.functions.ritz import Ritz
from thalweg.newton.functions.tracing import ancestors, require_number
from thalweg.newton.functions.unknowns import Formulation, Unknowns, listed
from thalweg.newton.iteration import Breakdown

# The covariance is refined until its series falls to the first share, and void above the second.
KERNEL_AIM, KERNEL_VOID = 1e-10, 1e-4
# Points closer than this share of the domain to a break are moved on to it.
SNAP = 1e-9


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class FunctionalResult(FunctionResult):
    """The minimiser `u` and the least value `fun`, with exp(−J) as a Gaussian process around it.

    Attributes
    ----------
    cov
        The `Covariance`, called as ``cov(x, y)``. None if no minimum was found.
    residual
        The largest first variation of J along a Chebyshev polynomial.
    """

    def std(self, x: ArrayLike, i: int = 0) -> Any:
        """The standard deviation of unknown `i` at the points `x`."""
        if self.cov is None:
            raise ValueError(f"there is no covariance without a minimum: {self.message}")
        return np.sqrt(np.maximum(self.cov(x, x, i, i), 0.0))


@dataclass(frozen=True, repr=False)
class Covariance:
    """The kernel of J″(u)⁻¹ within the conditions."""

    formulation: Formulation
    orders: list[int]
    functions: list[Function]

    def __call__(self, x: ArrayLike, y: ArrayLike, i: int = 0, j: int = 0) -> Any:
        """The covariance of unknown `i` at `x` with unknown `j` at `y`, broadcast together."""
        if not self.orders[j]:
            raise ValueError("J holds no derivative of this unknown, so its values are white noise")
        x, y = np.broadcast_arrays(np.asarray(x, dtype=float), np.asarray(y, dtype=float))
        sources, kernel = np.unique(y), np.empty(x.shape)
        self.functions[0].grid.locate(sources)
        for source in sources.tolist():
            try:
                with np.errstate(all="ignore"):
                    kernel[y == source] = self._response(source, i, j)(x[y == source])
            except Breakdown as reason:
                raise ValueError("J″ is singular, so there is no covariance") from reason
        return kernel[()]

    def _response(self, y: float, i: int, j: int) -> Function:
        """The Green's function for a source at y. It has a kink there, so y becomes a break."""
        breaks = self.formulation.breaks
        if np.abs(np.subtract(breaks, y)).min() > SNAP * (breaks[-1] - breaks[0]):
            breaks = tuple(sorted((*breaks, y)))
        for size in (n for n in resolution.SIZES if n >= self.functions[0].grid.size):
            level, grid = Ritz(self.formulation, self.orders, size, breaks), make_grid(breaks, size)
            x = np.concatenate([grid.coefficients(u.sampled(grid)) for u in self.functions])
            solve, load = level.invert(x)[0], np.zeros(len(x))
            load[level.unknowns.columns(j)] = grid.row(y)[0]
            series = solve(load).reshape(level.unknowns.shape)
            # Where a condition fixes the value at y the response is all rounding, and no yardstick.
            share = tail(series).max() / np.abs([series.ravel(), solve(level.even_load())]).max()
            if share <= KERNEL_AIM or len(x) >= resolution.MAX_SIZE:
                break
        if not share <= KERNEL_VOID:
            raise ValueError(f"the covariance at {y} is too sharp to resolve")
        return Solution.from_series(breaks, series[i])


def minimize_functional(
    J: Callback,
    domain: Sequence[float],
    conditions: Callback | None = None,
    u0: Any = None,
    *,
    tol: float | None = None,
    max_iter: int = 200,
    max_size: int = resolution.MAX_SIZE,
) -> FunctionalResult:
    """Find the function u on an interval at which J(u) has a local minimum.

    Parameters
    ----------
    J
        Takes a `Function` for each unknown, and returns a number, such as an ``.integral()``.
    conditions
        Takes the same unknowns, and returns a list of numbers that are to vanish. There may be any
        number, and they may be nonlinear. An end with none gets the natural boundary condition.
    domain, u0, tol, max_iter, max_size
        As for `solve_operator`.
    """
    formulation = Formulation(J, domain, conditions, u0)
    with np.errstate(all="ignore"):
        orders = _orders(formulation)
        level = cache(partial(Ritz, formulation, orders))
        series, fields = resolution.Refinement(formulation, level, tol, max_size).run(max_iter)
        value = level(series.shape[-1]).point(series.ravel()).value
    method = "Newton–Kantorovich on the first variation"
    found = fields["status"] is Status.CONVERGED
    cov = Covariance(formulation, orders, listed(fields["x"])) if found else None
    return FunctionalResult(fun=value, cov=cov, method=method, **fields)


def _orders(formulation: Formulation) -> list[int]:
    """The highest derivative of each unknown within J."""
    size = resolution.SIZES[0]
    unknowns = Unknowns(formulation, make_grid(formulation.breaks, size), size)
    value, conditions = unknowns.trace(formulation.start(size).ravel())
    found = [node.orders for node in ancestors([require_number(value), *conditions])]
    return [max(orders.get(i, 0) for orders in found) for i in range(formulation.count)]
