"""Reads the ways of declaring parameters into one table, and names whichever one is wrong."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Integral
from typing import Any

import numpy as np
from scipy.optimize import Bounds

from thalweg.base.arrays import is_tensor, to_numpy
from thalweg.space.descriptors import Descriptors, read_descriptors
from thalweg.space.parameters import Choice, Fidelity, Integer, Levels, Parameter, Real, Searched

LARGEST_INTEGER = 1e14  # search coordinates are doubles, and must tell every level apart
LEAST_GEOMETRIC = 8  # between the end levels; with a smaller ratio, a log scale changes little
NAMED = Choice | Levels | Fidelity


@dataclass
class Declaration:
    """One entry per parameter, in the declared order. A choice counts as its index.

    The `step` of uneven `levels` is their least gap. The `fidelity` is a choice that is fixed at
    its last option.
    """

    names: tuple[str, ...] | None
    low: np.ndarray
    high: np.ndarray

    def __post_init__(self) -> None:
        self.log, self.periodic, self.whole = np.zeros((3, len(self.low)), bool)
        self.step, self.decimals = np.zeros(len(self.low)), np.ones(len(self.low))
        # A choice's options up to index `high`, then any that only past results have.
        self.options: dict[int, tuple[Any, ...]] = {}
        self.descriptors: dict[int, Descriptors] = {}
        self.levels: dict[int, np.ndarray] = {}
        self.when: dict[int, Any] = {}
        self.fidelity: int | None = None
        self.costs: tuple[float, ...] | None = None  # of the fidelity's levels

    def label(self, index: int) -> str:
        return f"x[{index}]" if self.names is None else f"parameter {self.names[index]!r}"

    def refuse(self, wrong: np.ndarray, reason: str, values: np.ndarray | None = None) -> None:
        """Raise for the first parameter marked `wrong`; `reason` may use {low}, {high}, {value}."""
        if wrong.any():
            i = int(wrong.argmax())
            value = None if values is None else values[i]
            reason = reason.format(low=self.low[i], high=self.high[i], value=value)
            raise ValueError(f"{self.label(i)}: {reason}")

    def enter(self, i: int, entry: Any) -> None:
        if isinstance(entry, Searched) and entry.when is not None and entry.when != {}:
            self.when[i] = entry.when
        if self.names is None and (i in self.when or isinstance(entry, NAMED)):
            kind = "`when`" if i in self.when else f"a {type(entry).__name__}"
            raise TypeError(f"{self.label(i)}: {kind} needs a name; use space={{...}}")
        if isinstance(entry, Choice):
            self._enter_choice(i, tuple(entry.options))
            if entry.features is not None and (
                found := read_descriptors(entry.features, self.options[i], self.label(i))
            ):
                self.descriptors[i] = found
        elif isinstance(entry, Levels):
            self._enter_levels(i, entry)
        elif isinstance(entry, Fidelity):
            self._enter_fidelity(i, entry)
        else:
            self._enter_number(i, entry)

    def _enter_number(self, i: int, entry: Any) -> None:
        try:
            parameter = entry if isinstance(entry, Real | Integer) else Real(*_pair(entry))
            self.low[i] = -np.inf if parameter.low is None else parameter.low
            self.high[i] = np.inf if parameter.high is None else parameter.high
            step = None if parameter.step is None else float(parameter.step)
        except (TypeError, ValueError, OverflowError):
            raise TypeError(
                f"{self.label(i)}: expected (low, high), a Real, an Integer or a Choice,"
                f" with numbers for bounds and step, not {entry!r}"
            ) from None
        self.log[i], self.whole[i] = parameter.log, isinstance(parameter, Integer)
        self.periodic[i] = isinstance(parameter, Real) and parameter.periodic
        if step is not None or self.whole[i]:
            self._enter_step(i, 1.0 if step is None else step)

    def _enter_choice(self, i: int, options: tuple[Any, ...]) -> None:
        if not options:
            raise ValueError(f"{self.label(i)}: a Choice needs at least one option")
        self.low[i], self.high[i], self.step[i], self.options[i] = 0, len(options) - 1, 1, options

    def _enter_levels(self, i: int, entry: Levels) -> None:
        levels = np.unique(numbers(entry.values, f"{self.label(i)}: its levels"))
        if not len(levels) or not np.isfinite(levels).all():
            raise ValueError(f"{self.label(i)}: Levels needs finite numbers, not {entry.values}")
        self.levels[i], self.low[i], self.high[i] = levels, levels[0], levels[-1]
        self.step[i] = np.diff(levels).min() if len(levels) > 1 else 1
        self.log[i] = geometric(levels) if entry.log is None else entry.log
        self.whole[i] = all(isinstance(value, Integral) for value in entry.values)

    def _enter_fidelity(self, i: int, entry: Fidelity) -> None:
        if self.fidelity is not None:
            raise ValueError(
                f"{self.label(i)}: a space has one Fidelity, and {self.label(self.fidelity)} is"
                " that. Its levels can be tuples"
            )
        if not entry.levels:
            raise ValueError(f"{self.label(i)}: a Fidelity needs at least one level")
        self._enter_choice(i, tuple(entry.levels))
        self.fidelity, self.low[i] = i, self.high[i]
        if entry.cost is not None:
            costs = numbers(entry.cost, f"{self.label(i)}: its cost")
            if len(costs) != len(entry.levels) or not (np.isfinite(costs) & (costs > 0)).all():
                raise ValueError(f"{self.label(i)}: cost needs a positive number for each level")
            if costs[-1] < costs.max():
                raise ValueError(
                    f"{self.label(i)}: the last level is the real thing, but costs less than"
                    " another. List the levels from the coarsest up"
                )
            self.costs = tuple(costs.tolist())

    def _enter_step(self, i: int, step: float) -> None:
        if not 0 < step < np.inf:
            raise ValueError(f"{self.label(i)}: step must be positive, not {step}")
        grid = [float(v) for v in (step, self.low[i], self.high[i]) if np.isfinite(v)]
        if self.whole[i] and not all(v.is_integer() for v in grid):
            raise ValueError(f"{self.label(i)}: an Integer's bounds and step must be whole numbers")
        places = (
            0
            if self.whole[i]
            else max(-int(Decimal(repr(v)).normalize().as_tuple().exponent) for v in grid[:2])
        )
        self.step[i], self.decimals[i] = step, 10.0 ** max(places, 0)

    def taken(self, rows: np.ndarray) -> "Declaration":
        """A table of unnamed parameters like those in these rows."""
        table = Declaration(None, self.low[rows], self.high[rows])
        for column in ("log", "periodic", "whole", "step", "decimals"):
            setattr(table, column, getattr(self, column)[rows])
        return table

    def parameters(self, retired: bool = False) -> dict[str, Parameter]:
        """Each parameter by name, with the options that only past results have if `retired`."""
        names = self.names or [self.label(i) for i in range(len(self.low))]
        return {name: self._parameter(i, retired) for i, name in enumerate(names)}

    def offered(self, i: int) -> tuple[Any, ...]:
        """The options of choice i that can be proposed."""
        return self.options[i][: round(self.high[i]) + 1]

    def _parameter(self, i: int, retired: bool) -> Parameter:
        if i == self.fidelity:
            return Fidelity(self.offered(i), self.costs)
        return replace(self._searched(i, retired), when=self.when.get(i))

    def _searched(self, i: int, retired: bool) -> Real | Integer | Levels | Choice:
        if i in self.options:
            options = self.options[i] if retired else self.offered(i)
            return Choice(options, features=self.descriptors.get(i))
        if i in self.levels:
            levels = self.levels[i].astype(int if self.whole[i] else float)
            return Levels(levels.tolist(), log=bool(self.log[i]))
        log, step, edges = bool(self.log[i]), float(self.step[i]), (self.low[i], self.high[i])
        number: Any = int if self.whole[i] else float
        low, high = (number(edge) if np.isfinite(edge) else None for edge in edges)
        if self.whole[i]:
            return Integer(low, high, log=log, step=int(step))
        low = None if log and low == 0 else low
        return Real(low, high, log=log, step=step or None, periodic=bool(self.periodic[i]))

    def check(self) -> None:
        low, high = self.low, self.high
        self.refuse(np.isnan(low) | np.isnan(high), "a bound is NaN; use None for an open side")
        self.refuse(low > high, "low ({low}) is above high ({high})")
        self.refuse((low == np.inf) | (high == -np.inf), "no number lies from {low} to {high}")
        through_zero = ((low <= 0) & np.isfinite(low)) | (high <= 0)
        self.refuse(self.log & through_zero, "a log scale needs bounds above 0, not {low}, {high}")
        closed = np.isfinite(low) & np.isfinite(high)
        self.refuse(self.periodic & ~closed, "a periodic parameter needs both bounds")
        self.refuse(self.periodic & self.log, "a parameter cannot be both periodic and log")
        turning = self.periodic & (self.step > 0)
        levels = np.where(turning, high, 0) - np.where(turning, low, 0)
        levels /= np.where(turning, self.step, 1)
        uneven = abs(levels - levels.round()) > 1e-9
        self.refuse(uneven, "its step ({value}) must divide its period", self.step)
        reach = np.maximum(*(np.where(np.isinf(edge), 0, abs(edge)) for edge in (low, high)))
        too_large = self.whole & (reach > LARGEST_INTEGER)
        self.refuse(too_large, f"an Integer's bounds must lie within ±{LARGEST_INTEGER:g}")
        self.low = np.where(self.log & np.isinf(low), self.step, low)


def declare(x0: Any, bounds: Any, space: Mapping[str, Any] | None) -> Declaration:
    if space is not None:
        if bounds is not None:
            raise TypeError("give bounds or space, not both")
        if not isinstance(space, Mapping) or not all(isinstance(name, str) for name in space):
            raise TypeError("space must be a dict from names to Real, Integer or Choice")
        table = _from_entries(tuple(space), list(space.values()))
    elif isinstance(x0, Mapping) or isinstance(bounds, Mapping):
        raise TypeError("named parameters are declared with space={name: Real(low, high), ...}")
    elif bounds is None and x0 is None:
        raise TypeError("give x0, bounds or space, so that the parameters are known")
    else:
        size = 1 if x0 is None else len(numbers(x0, "x0"))
        table = _from_bounds((None, None) if bounds is None else bounds, size)
    if not len(table.low):
        raise ValueError("there are no parameters")
    table.check()
    return table


def numbers(values: Any, what: str) -> np.ndarray:
    """A flat copy of `values` as floats."""
    try:
        array = np.array(to_numpy(values) if is_tensor(values) else values, float, ndmin=1)
    except (TypeError, ValueError):
        raise TypeError(f"{what} must be numbers, not {values!r}") from None
    if array.ndim > 1:
        raise ValueError(f"{what} must be one-dimensional, not of shape {array.shape}")
    return array


def geometric(levels: np.ndarray) -> bool:
    """Whether they span much, and their logarithms are spaced more evenly than they are."""
    if len(levels) < 3 or levels[0] <= 0 or levels[-1] < LEAST_GEOMETRIC * levels[0]:
        return False
    even = np.linspace(0, 1, len(levels))
    linear, log = (abs((v - v[0]) / np.ptp(v) - even).sum() for v in (levels, np.log(levels)))
    return bool(log < linear)


def _pair(entry: Any) -> tuple[Any, Any]:
    if isinstance(entry, str):
        raise TypeError(entry)
    low, high = entry
    return low, high


def _from_bounds(bounds: Any, size: int) -> Declaration:
    """`size` is the length of x0, for bounds that are given once for all parameters."""
    if isinstance(bounds, Bounds):
        bounds = np.column_stack(np.broadcast_arrays(bounds.lb, bounds.ub))
        bounds = bounds[0] if len(bounds) == 1 else bounds
    if isinstance(bounds, Searched | Fidelity):
        return _from_entries(None, [bounds]).taken(np.zeros(size, int))
    if isinstance(bounds, str) or not isinstance(bounds, Iterable):
        raise TypeError(f"bounds must be (low, high) or a list of such pairs, not {bounds!r}")
    entries = to_numpy(bounds) if hasattr(bounds, "__array__") else list(bounds)
    if len(entries) == 2 and all(edge is None or np.isscalar(edge) for edge in entries):
        return _from_bounds(Real(*entries), size)
    return _from_pairs(entries) or _from_repeated(entries)


def _from_pairs(entries: Any) -> Declaration | None:
    """The table at array speed, if every entry is a pair of numbers or None."""
    with suppress(TypeError, ValueError, OverflowError):
        edges = np.array(entries, float)
        if edges.shape[1:] == (2,):
            if np.isnan(edges).any():
                edges = np.where(np.equal(entries, np.array(None)), [-np.inf, np.inf], edges)
            return Declaration(None, edges[:, 0], edges[:, 1])
    return None


def _from_repeated(entries: Any) -> Declaration:
    """Reads an entry once, however often the list holds it."""
    entries = list(entries)
    identities = np.fromiter(map(id, entries), np.intp, len(entries))
    _, first, group = np.unique(identities, return_index=True, return_inverse=True)
    table = Declaration(None, np.empty(len(entries)), np.empty(len(entries)))
    for i in np.sort(first).tolist():
        table.enter(i, entries[i])
    return table.taken(first[group])


def _from_entries(names: tuple[str, ...] | None, entries: list[Any]) -> Declaration:
    table = Declaration(names, np.empty(len(entries)), np.empty(len(entries)))
    for i, entry in enumerate(entries):
        table.enter(i, entry)
    return table
