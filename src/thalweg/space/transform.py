"""The one map between the user's numbers and the coordinates that methods search in."""

import math
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from thalweg.base.arrays import Array, like, namespace

REACH = 0.4  # of a float's range of exponents: where an open log scale ends, so that x² is finite


@dataclass(frozen=True)
class Transform:
    """x = origin + unit·u, or origin·exp(unit·u) on a log scale, then wrapped and rounded.

    Every array is (d,). The start is u = 0, so it is reproduced exactly, and so are the bounds.
    """

    origin: Array
    unit: Array
    low: Array
    high: Array
    log: Array
    periodic: Array
    step: Array  # 0 where continuous
    anchor: Array  # a value on the grid of steps
    decimals: Array  # the power of ten that makes the grid whole, so that 3 × 0.1 is 0.3
    levels: dict[int, np.ndarray] = field(default_factory=dict)  # in place of a grid, if uneven

    @cached_property
    def _uses(self) -> tuple[bool, ...]:
        xp = namespace(self.origin)
        masks = (self.log, self.periodic, self.step > 0, self.low > -np.inf, self.high < np.inf)
        return tuple(bool(xp.any(mask)) for mask in masks)

    @cached_property
    def exponents(self) -> tuple[Array, Array]:
        """The limits on unit·u: on a log scale, a little beyond any bounds, and otherwise 0."""
        xp = namespace(self.origin)
        reach = REACH * math.log(xp.finfo(self.origin.dtype).max)

        def limit(edge: Array, sign: int) -> Array:
            closed = self.log & (edge > 0) & (edge < np.inf)
            top, bottom = (xp.log(xp.where(closed, x, 1.0)) for x in (edge, self.origin))
            return xp.where(closed, top - bottom + sign, sign * reach * self.log)

        return limit(self.low, -1), limit(self.high, 1)

    def on(self, template: Array) -> Self:
        """This transform on the back end and device of `template`."""
        moved = {f.name: like(getattr(self, f.name), template) for f in fields(self)[:-1]}
        return replace(self, **moved | {name: moved[name] > 0 for name in ("log", "periodic")})

    def to_search(self, X: Array) -> Array:
        """Search coordinates of the points X, (..., d), which may lie outside the bounds."""
        offset = X - self.origin
        if self._uses[0]:
            xp = namespace(X)
            ratio = xp.where(self.log, X, 1.0) / xp.where(self.log, self.origin, 1.0)
            offset = xp.where(self.log, xp.log(ratio), offset)
        return offset / self.unit

    def to_user(self, U: Array, *, rounded: bool = True) -> Array:
        """The allowed points nearest to U, (..., d)."""
        xp, (log, periodic, stepped, floored, capped) = namespace(U), self._uses
        X = U * self.unit
        X += self.origin
        if log:
            least, most = self.exponents
            offset = xp.minimum(xp.maximum(U * self.unit, least), most)
            X = xp.where(self.log, self.origin * xp.exp(offset), X)
        if periodic:
            low, high = (xp.where(self.periodic, edge, 0.0) for edge in (self.low, self.high))
            period = xp.where(self.periodic, high - low, 1.0)
            X = xp.where(self.periodic, X - period * xp.floor((X - low) / period), X)
        if stepped and rounded:
            step = xp.where(self.step > 0, self.step, 1.0)
            on_grid = self.anchor + xp.round((X - self.anchor) / step) * step
            on_grid = xp.round(on_grid * self.decimals) / self.decimals
            for j, levels in self.levels.items():
                on_grid[..., j] = levels[self._rank(j, X[..., j])]
            X = xp.where(self.step > 0, on_grid, X)
        X = xp.maximum(X, self.low) if floored else X
        return xp.minimum(X, self.high) if capped else X

    def _rank(self, j: int, values: np.ndarray) -> np.ndarray:
        """Of the levels of parameter j that are nearest to these values."""
        below, above = self.levels[j][:-1], self.levels[j][1:]
        between = np.sqrt(below) * np.sqrt(above) if self.log[j] else below / 2 + above / 2
        return np.searchsorted(between, values)

    def strides(self, X: np.ndarray, signs: Any) -> np.ndarray:
        """How far the next allowed values lie from X, (..., d), in these directions."""
        if not self.levels:
            return np.asarray(self.step)
        strides, down = np.broadcast_to(self.step, X.shape).copy(), np.less(signs, np.zeros_like(X))
        for j, levels in self.levels.items():
            gaps = np.diff(levels)
            strides[..., j] = gaps[(self._rank(j, X[..., j]) - down[..., j]).clip(0, len(gaps) - 1)]
        return strides

    def slope(self, u: np.ndarray) -> np.ndarray:
        """dx/du at u, (..., d)."""
        return self.unit * np.where(self.log, self.to_user(u, rounded=False), 1.0)
