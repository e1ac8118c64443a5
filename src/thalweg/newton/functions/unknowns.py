"""The unknown functions of a problem: their layout as one vector, their conditions, their start."""

from collections.abc import Sequence
from functools import cache, partial
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.linalg import qr, solve_triangular

from thalweg.base.signatures import signature
from thalweg.newton.calls import Callback
from thalweg.newton.functions.chebyshev import Grid, make_grid, resized
from thalweg.newton.functions.function import Function
from thalweg.newton.functions.tracing import JacobianBlock, Leaf, Traced, varies
from thalweg.newton.iteration import Breakdown

# Conditions are met by changing low degrees: degree k is this power of 1 + k as reluctant.
SMOOTHNESS = 4
# Conditions whose gradients are parallel to within this count as dependent.
DEPENDENT = 1e-13


def parse_domain(domain: Sequence[float]) -> tuple[float, ...]:
    breaks = tuple(np.asarray(domain, dtype=float).ravel().tolist())
    if len(breaks) < 2 or not np.isfinite(breaks).all() or any(a >= b for a, b in pairwise(breaks)):
        raise ValueError(f"domain must be two or more finite, increasing numbers, not {domain!r}")
    return breaks


def listed(results: Any) -> list:
    if isinstance(results, np.ndarray) and results.dtype == object:
        return results.ravel().tolist()
    return list(results) if isinstance(results, list | tuple) else [results]


class Formulation:
    """What the user wrote: a formula in `count` unknown functions, with conditions and a start."""

    def __init__(
        self, formula: Callback, domain: Sequence[float], conditions: Callback | None, u0: Any
    ) -> None:
        self.formula, self.conditions, self.breaks = formula, conditions, parse_domain(domain)
        parameters = signature(formula).parameters.values()
        needed = sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters)
        self.count = needed or len(listed(u0))
        self.u0 = None if u0 is None else listed(u0)
        if self.u0 is not None and len(self.u0) != self.count:
            raise ValueError(f"u0 must be {self.count} number(s) or function(s) of x, one each")
        self.nfev = 0

    def start(self, size: int) -> np.ndarray:
        """The series of `u0`, (count, pieces, size)."""
        grid = make_grid(self.breaks, size)
        series = np.zeros((self.count, grid.pieces * size))
        for i, guess in enumerate(self.u0 or ()):
            values = np.asarray(guess(grid.nodes.copy()) if callable(guess) else guess, dtype=float)
            if (values.ndim and not callable(guess)) or not np.isfinite(values).all():
                raise ValueError("u0 must be a finite number or function of x")
            series[i] = grid.coefficients(np.broadcast_to(values, grid.nodes.shape))
        return series.reshape(self.count, grid.pieces, size)


class Unknowns:
    """Functions on `grid` with `size` coefficients a piece, which together make one flat vector."""

    def __init__(self, formulation: Formulation, grid: Grid, size: int) -> None:
        self.formulation, self.grid = formulation, grid
        self.shape = (formulation.count, grid.pieces, size)
        self.kept = np.arange(len(grid.nodes)) % grid.size < size
        self.each, self.width = grid.pieces * size, formulation.count * grid.pieces * size
        self._sources = [cache(partial(self._source, i)) for i in range(formulation.count)]
        self._latest: tuple[bytes, Any] = b"", None

    def columns(self, unknown: int) -> slice:
        return slice(unknown * self.each, (unknown + 1) * self.each)

    def _source(self, unknown: int, order: int) -> JacobianBlock:
        matrix = self.grid.basis(order)
        matrix = matrix if self.each == len(matrix) else matrix[:, self.kept]
        return JacobianBlock(matrix, self.columns(unknown), self.width, {unknown: order})

    def trace(self, x: np.ndarray) -> tuple[Any, list[Traced]]:
        """The formula's result and the conditions, for the coefficients `x`. The last are kept."""
        if (key := x.tobytes()) != self._latest[0]:
            self._latest = key, self._evaluate(x)
        return self._latest[1]

    def _evaluate(self, x: np.ndarray) -> tuple[Any, list[Traced]]:
        functions, formulation = [], self.formulation
        for series, source in zip(x.reshape(-1, self.each), self._sources, strict=True):
            padded = series
            if self.each < len(self.kept):
                padded = resized(series.reshape(self.shape[1:]), self.grid.size).ravel()
            functions.append(Function(self.grid, self.grid.values(padded), Leaf(source), padded))
        formulation.nfev += 1
        conditions = listed(formulation.conditions(*functions)) if formulation.conditions else []
        for i, condition in enumerate(conditions):
            if not varies(condition) or isinstance(condition, Function):
                raise TypeError(
                    f"condition {i} must be a number that depends on the unknown and is to be "
                    f"zero, such as u(0) - 1, not {condition!r}"
                )
        return formulation.formula(*functions), conditions

    def continuity(self, counts: Sequence[int]) -> np.ndarray:
        """The rows that make the first `counts[i]` derivatives of unknown i agree at breaks."""
        wanted = [(i, order) for i, count in enumerate(counts) for order in range(count)]
        rows = np.zeros((len(wanted), self.grid.pieces - 1, self.width))
        for block, (i, order) in zip(rows, wanted if rows.size else (), strict=False):
            block[:, self.columns(i)] = self.grid.jumps(order)[:, self.kept]
        return rows.reshape(-1, self.width)


def constraint_values(
    conditions: list[Traced], continuity: np.ndarray, x: np.ndarray
) -> np.ndarray:
    return np.concatenate([*(c.values for c in conditions), continuity @ x], axis=None)


def constraint_rows(conditions: list[Traced], continuity: np.ndarray) -> np.ndarray:
    return np.concatenate([*(c.jacobian(continuity.shape[1]) for c in conditions), continuity])


def split_space(rows: np.ndarray, size: int, *, tangents: bool) -> tuple[np.ndarray, np.ndarray]:
    """For constraints with these gradients: the smoothest right inverse, and the null space."""
    ease = np.resize((1.0 + np.arange(size)) ** -SMOOTHNESS, rows.shape[1])
    if not len(rows):
        return rows.T, np.diag(ease)
    lengths = np.linalg.norm(rows * ease, axis=1)
    if not (np.isfinite(lengths).all() and lengths.all()):
        raise Breakdown("a condition has no finite, non-zero gradient here: try another u0")
    Q, R = qr((rows * ease).T / lengths, mode="full" if tangents else "economic")
    count = len(rows)
    if count > len(ease) or np.abs(R.diagonal()).min() < DEPENDENT:
        raise Breakdown("the conditions repeat or contradict one another, at least at this u0")
    inverse = solve_triangular(R[:count], Q[:, :count].T).T / lengths
    return ease[:, None] * inverse, ease[:, None] * Q[:, count:]
