"""The one map between the user's numbers and the coordinates that methods search in."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from thalweg.base.arrays import Array, like, namespace


@dataclass(frozen=True)
class Transform:
    """x = origin + unit·u, or origin·exp(unit·u) on a log scale, then wrapped and rounded.

    Every field is (d,). The start is u = 0, so it is reproduced exactly, and so are the bounds.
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

    @cached_property
    def _uses(self) -> tuple[bool, ...]:
        xp = namespace(self.origin)
        masks = (self.log, self.periodic, self.step > 0, self.low > -np.inf, self.high < np.inf)
        return tuple(bool(xp.any(mask)) for mask in masks)

    def on(self, template: Array) -> Self:
        """This transform on the back end and device of `template`."""
        moved = {field.name: like(getattr(self, field.name), template) for field in fields(self)}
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
            offset = U * self.unit
            X = xp.where(self.log, self.origin * xp.exp(xp.where(self.log, offset, 0.0)), X)
        if periodic:
            low, high = (xp.where(self.periodic, edge, 0.0) for edge in (self.low, self.high))
            period = xp.where(self.periodic, high - low, 1.0)
            X = xp.where(self.periodic, X - period * xp.floor((X - low) / period), X)
        if stepped and rounded:
            step = xp.where(self.step > 0, self.step, 1.0)
            on_grid = self.anchor + xp.round((X - self.anchor) / step) * step
            X = xp.where(self.step > 0, xp.round(on_grid * self.decimals) / self.decimals, X)
        X = xp.maximum(X, self.low) if floored else X
        return xp.minimum(X, self.high) if capped else X

    def slope(self, u: np.ndarray) -> np.ndarray:
        """dx/du at u, (..., d)."""
        return self.unit * np.where(self.log, self.to_user(u, rounded=False), 1.0)
