"""Functions on an interval, as users' equations see them and as solvers return them."""

from collections.abc import Callable
from functools import cached_property
from numbers import Integral
from typing import Any, Self

import numpy as np

from thalweg.newton.functions.chebyshev import Grid, make_grid, resized, tail
from thalweg.newton.functions.partials import COMPARISONS
from thalweg.newton.functions.tracing import Leaf, Mapped, Origin, Traced, evaluate, varies

Kernel = Callable[[np.ndarray, np.ndarray], Any]

# A formula in finished functions is sampled until its series falls to this share, or is this long.
RESOLVED, MAX_SAMPLES = 1e-14, 2**15
# Kernels are sampled on a square, so they get fewer nodes.
MAX_KERNEL = 2048


class Function(Traced):
    """A smooth function on an interval, or on each of its pieces.

    Arithmetic and NumPy's pointwise functions make new functions of it.
    """

    def __init__(
        self, grid: Grid, values: np.ndarray, origin: Origin, coefficients: np.ndarray | None = None
    ) -> None:
        super().__init__(values, origin)
        self.grid = grid
        if coefficients is not None:
            self.coefficients = coefficients

    @cached_property
    def coefficients(self) -> np.ndarray:
        """The Chebyshev coefficients, piece after piece."""
        return self.grid.coefficients(self.values)

    @property
    def domain(self) -> tuple[float, ...]:
        return self.grid.breaks

    @property
    def x(self) -> Self:
        """The independent variable, as a function."""
        return type(self)(self.grid, self.grid.nodes, None)

    def __call__(self, x: Any) -> Any:
        """The values at a point or an array of points. A function of `.x` gives the composition."""
        if isinstance(x, Function):
            return self._of(x)
        grid, points = self.grid, np.asarray(x, dtype=float)
        if self.origin is None:
            return grid.evaluate(self.coefficients, points.ravel()).reshape(points.shape)[()]
        rows = grid.rows(points.ravel()) if points.ndim else grid.row(float(points))
        values = rows @ self.coefficients
        origin = Mapped(self, lambda: (rows, grid.transform))
        return Traced(values if points.ndim else values[0], origin)

    def _of(self, inner: "Function") -> "Function":
        if varies(inner):
            raise TypeError("the argument of a function must not depend on the unknown")
        if self.origin is None:
            return inner.derived(self, (inner,))
        found = self(self.align(inner).values)
        return Function(self.grid, found.values, found.origin)

    def diff(self, order: int = 1) -> Self:
        """The derivative of this order."""
        if not isinstance(order, Integral) or order < 0:
            raise ValueError(f"the order of a derivative is a whole number from 0, not {order!r}")
        grid, origin, coefficients = self.grid, self.origin, self.coefficients
        for _ in range(order):
            coefficients = grid.derivative(coefficients)
        if isinstance(origin, Leaf):
            origin = Leaf(origin.source, origin.order + order)
        elif origin is not None:
            origin = Mapped(self, lambda: (grid.basis(order), grid.transform), order)
        return type(self)(grid, grid.values(coefficients), origin, coefficients)

    def integral(self, kernel: Kernel | None = None) -> Any:
        """∫u(y)dy over the domain, a number. With a kernel, the function x → ∫k(x, y)u(y)dy."""
        weights = self.grid.weights
        if kernel is not None:
            return self._integrate(lambda grid: grid.weights, kernel, None)
        total = weights @ self.values
        return Traced(total, Mapped(self, lambda: (weights[None],))) if varies(self) else total

    def cumulative(self, kernel: Kernel | None = None) -> Self:
        """The function x → ∫k(x, y)u(y)dy from the left end to x. The kernel is 1 if left out."""
        return self._integrate(lambda grid: grid.running_weights, kernel, -1)

    def _integrate(
        self, weights: Callable[[Grid], np.ndarray], kernel: Kernel | None, order: int | None
    ) -> Self:
        nodes, matrix = self.grid.nodes, weights(self.grid)
        if kernel is not None:
            matrix = np.broadcast_to(kernel(nodes[:, None], nodes), (len(nodes),) * 2) * matrix
        origin = Mapped(self, lambda: (matrix,), order) if varies(self) else None
        return type(self)(self.grid, matrix @ self.values, origin)

    def sum(self) -> Traced:
        raise TypeError("a function has no sum: use .integral(), or sum its values u(points)")

    @property
    def rank(self) -> tuple[int, int]:
        return 2, 0

    def align(self, other: Any) -> Any:
        """`other`, sampled on this function's grid if it is a function from another."""
        if not isinstance(other, Function) or other.grid is self.grid:
            return other
        if other.origin is not None:
            raise ValueError("an unknown was kept from an earlier call of the function")
        return Function(self.grid, other.sampled(self.grid), None)

    def sampled(self, grid: Grid) -> np.ndarray:
        if grid.breaks != self.grid.breaks or grid.size < self.grid.size:
            return self.grid.evaluate(self.coefficients, grid.nodes)
        return grid.values(resized(self.coefficients.reshape(grid.pieces, -1), grid.size).ravel())

    def derived(self, function: Any, arguments: tuple) -> Any:
        return Function(self.grid, *evaluate(function, tuple(map(self.align, arguments))))

    def __repr__(self) -> str:
        return f"<function on {self.domain}, {len(self.values)} Chebyshev coefficients>"


class Solution(Function):
    """A function that no solver's grid holds any more. What is made of it finds its own grid."""

    @classmethod
    def from_series(cls, breaks: tuple[float, ...], series: np.ndarray) -> Self:
        grid = make_grid(breaks, series.shape[-1])
        return cls(grid, grid.values(series.ravel()), None, series.ravel())

    @property
    def rank(self) -> tuple[int, int]:
        return 1, len(self.values)

    def derived(self, function: Any, arguments: tuple) -> Any:
        if any(map(varies, arguments)):
            raise TypeError("sample a solved function g for use in an equation, as in g(u.x)")
        if function in COMPARISONS:
            raise TypeError("compare a solved function's values, as in u(points) < 0")
        return self._resolve(lambda on: on.derived(function, arguments), MAX_SAMPLES)

    def _integrate(
        self, weights: Callable[[Grid], np.ndarray], kernel: Kernel | None, order: int | None
    ) -> Self:
        return self._resolve(
            lambda on: Function._integrate(on.align(self), weights, kernel, order), MAX_KERNEL
        )

    def _resolve(self, make: Callable[[Function], Function], limit: int) -> Self:
        size = min(self.grid.size, 2 * (limit // self.grid.pieces // 2))
        while True:
            grid, size = make_grid(self.domain, size), 2 * size
            made = make(Function(grid, grid.nodes, None))
            series = made.coefficients.reshape(grid.pieces, -1)
            if not tail(series).max() > RESOLVED * np.abs(series).max() or 2 * series.size > limit:
                return type(self)(grid, made.values, None)
