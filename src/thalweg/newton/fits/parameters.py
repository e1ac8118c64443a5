"""The parameters of a fit: their names, start and bounds, and how user code takes them."""

import math
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy.optimize import Bounds

from thalweg.base.signatures import signature
from thalweg.newton.calls import Callback, start_array
from thalweg.space.parameters import Real


class Parameters:
    """d parameters, as flat arrays `x0`, `low` and `high`.

    Parameters
    ----------
    x0
        An array of any shape, or a dict of numbers. With a dict, user code gets dicts too.
    names
        Left out, they are the keys or labels of `x0`, or else x[0], x[1] and so on.
    bounds
        A (low, high) pair for each parameter, with None for no limit; a dict of such pairs for
        some; or a SciPy ``Bounds``. Equal limits fix a parameter.
    fixed
        Names or indices of parameters that stay at their start, or a dict of their values.
    guess
        Whether NaN in the array `x0` asks for a start: 1, or else one within the bounds.
    """

    def __init__(
        self,
        x0: Any,
        names: Sequence[str] | None = None,
        bounds: Any = None,
        fixed: Any = None,
        guess: bool = False,
    ) -> None:
        self.keyed = isinstance(x0, Mapping)
        if names is None and (self.keyed or getattr(x0, "ndim", 0) == 1) and hasattr(x0, "keys"):
            labels = list(x0.keys())
            names = labels if self.keyed or all(isinstance(k, str) for k in labels) else None
        unset = np.isnan(x0) if guess else None
        x0 = x0 if unset is None else np.where(unset, 1.0, x0)
        start = start_array(list(x0.values()) if self.keyed else x0)
        if self.keyed and start.ndim > 1:
            raise ValueError("as a dict, x0 must hold one number for each name")
        self.shape, self.x0, d = start.shape or (1,), start.astype(float).ravel(), start.size
        self.names = tuple(f"x[{i}]" for i in range(d)) if names is None else tuple(names)
        if len(self.names) != d or len(set(self.names)) != d:
            raise ValueError(f"names must be {d} different names, not {list(self.names)}")
        self.limits = self.low, self.high = np.array([-math.inf] * d), np.array([math.inf] * d)
        self.bounded = bounds is not None or fixed is not None
        if bounds is not None:
            self._set_bounds(bounds)
        for i in np.flatnonzero(unset & ~self.free_at(self.x0)) if unset is not None else ():
            self.x0[i] = _inside(self.low[i], self.high[i])
        if isinstance(fixed, Mapping):
            self.x0[self._indices(fixed)] = start_array(list(fixed.values()) or 0, "fixed")
        if bounds is not None:
            self._check_bounds()
        if fixed is not None:
            held = self._indices([fixed] if isinstance(fixed, str | int) else fixed)
            self.low[held] = self.high[held] = self.x0[held]

    def index(self, key: str | int) -> int:
        if key in self.names:
            return self.names.index(key)
        d = len(self.names)
        if isinstance(key, int | np.integer) and not isinstance(key, bool) and -d <= key < d:
            return operator.index(key) % d
        raise ValueError(f"there is no parameter {key!r}: they are {list(self.names)}")

    def free_at(self, x: np.ndarray) -> np.ndarray:
        return (self.low < x) & (x < self.high)

    def argument(self, x: Any) -> Any:
        """A flat x as user code takes it."""
        return dict(zip(self.names, x, strict=True)) if self.keyed else x.reshape(self.shape)

    def on_arrays(self, f: Callback | None, args: tuple) -> Any:
        """`f(x, *args)` of an array x, where `f` takes a dict, or the parameters by their names."""
        if f is None or not callable(f):
            return f
        if self._are_named_by(f, args):
            return lambda x: f(**dict(zip(self.names, x.reshape(-1), strict=True)))
        return (lambda x, *args: f(self.argument(x), *args)) if self.keyed else f

    def _are_named_by(self, f: Callback, args: tuple) -> bool:
        """A function of one argument gets them all in that, whatever it is called."""
        if args or len(self.names) < 2 or self.names[0] == "x[0]":
            return False
        try:
            taken = signature(f).parameters
        except (TypeError, ValueError):
            return False
        needed = [p for p in taken.values() if p.default is p.empty and p.name in self.names]
        if len(needed) > 1 and (unknown := [name for name in self.names if name not in taken]):
            raise ValueError(f"there is a start for {unknown[0]!r}, but f takes {list(taken)}")
        return len(needed) > 1 or all(name in taken for name in self.names)

    def caller(self, g: Callback) -> Callable[[np.ndarray], Any]:
        """`g` of a flat x. It may take parameters by their names, all in order, or as one."""
        try:
            taken = list(signature(g).parameters.values())
        except (TypeError, ValueError):
            taken = []
        needed = [p for p in taken if p.default is p.empty and p.kind != p.VAR_KEYWORD]
        named = [p.name for p in taken if p.name in self.names and p.kind != p.POSITIONAL_ONLY]
        if named and all(p.name in named for p in needed):
            return lambda x: g(**{name: x[self.names.index(name)] for name in named})
        if len(needed) > 1 or any(p.kind == p.VAR_POSITIONAL for p in needed):
            if len(needed) != len(self.names) and needed[-1].kind != needed[-1].VAR_POSITIONAL:
                self._indices(p.name for p in needed)
            return lambda x: g(*x)
        return lambda x: g(self.argument(x.copy()))

    def _indices(self, keys: Iterable[str | int]) -> list[int]:
        return [self.index(key) for key in keys]

    def _set_bounds(self, bounds: Any) -> None:
        x0, which = self.x0, list(range(len(self.x0)))
        if isinstance(bounds, Bounds):
            bounds = np.column_stack(np.broadcast_arrays(bounds.lb, bounds.ub, x0)[:2])
        elif isinstance(bounds, Mapping):
            which, bounds = self._indices(bounds), bounds.values()
        entries = [(b.low, b.high) if isinstance(b, Real) else b for b in bounds]
        pairs = np.atleast_2d(np.array(entries, dtype=float)) if which else np.empty((0, 2))
        if pairs.shape != (len(which), 2):
            raise ValueError(
                f"bounds must be {len(which)} (low, high) pair(s), one for each parameter"
            )
        low, high = self.low, self.high
        low[which], high[which] = np.where(np.isnan(pairs), [-math.inf, math.inf], pairs).T

    def _check_bounds(self) -> None:
        x0, low, high = self.x0, self.low, self.high
        for i in np.flatnonzero((x0 < low) | (x0 > high)):
            fault = "are reversed" if low[i] > high[i] else f"leave out x0[{i}] = {x0[i]}"
            raise ValueError(f"the bounds of {self.names[i]}, ({low[i]}, {high[i]}), {fault}")


def _inside(low: float, high: float) -> float:
    if math.isfinite(high - low):
        return (low + high) / 2
    return low + max(abs(low), 1) if math.isfinite(low) else high - max(abs(high), 1)


def either_bounds(bounds: Any, x0: Any) -> Any:
    """`bounds`, with SciPy's (lows, highs) made into ``Bounds``. With two parameters that has the
    shape of two pairs, so the start tells them apart, or else the way that they are written."""
    if not isinstance(bounds, list | tuple | np.ndarray) or len(bounds) != 2:
        return bounds
    start = np.ravel(list(x0.values()) if isinstance(x0, Mapping) else x0)
    if any(isinstance(b, Real) or np.shape(b) not in ((), (1,), start.shape) for b in bounds):
        return bounds
    ends = np.array([np.broadcast_to(np.array(b, float), start.shape) for b in bounds])
    if len(start) == 2 and all(np.shape(b) == (2,) for b in bounds):
        pairs, sides = (
            not ((low > start) | (start > high) | (low > high)).any()
            for low, high in (ends.T, ends)
        )
        if pairs == sides and ends[0, 1] != ends[1, 0]:
            pairs = isinstance(bounds, list) and isinstance(bounds[0], tuple)
            sides = isinstance(bounds, tuple) and not isinstance(bounds[0], tuple)
        if not (pairs or sides):
            raise ValueError(
                f"bounds {bounds} could be two (low, high) pairs or (lows, highs): give a dict of "
                "pairs by name, or a SciPy Bounds"
            )
        if pairs:
            return bounds
    return Bounds(*ends)
