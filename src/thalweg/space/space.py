"""The user's parameters: how points are shown to the user, and read back.

A point has three forms: `x` as the user sees it (an array, a tensor or a dict), a `row` with one
number per declared parameter, and search coordinates `u` with one number per free parameter.
"""

import math
import reprlib
from collections.abc import Mapping
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from thalweg.base.arrays import Array, is_tensor, like, namespace, to_numpy
from thalweg.space.candidates import Candidates
from thalweg.space.conditions import Conditions, FreeConditions
from thalweg.space.declaration import declare, numbers
from thalweg.space.domain import Domain
from thalweg.space.parameters import position
from thalweg.space.pool import pool_of
from thalweg.space.region import Region
from thalweg.space.rules import reaching_zero, split_rules
from thalweg.space.transform import Transform
from thalweg.space.units import box_widths, last_level, read_scale, search_units

SAME_VALUE = 1e-6  # as a share: a fixed parameter may have passed through single precision


class Space:
    """Checked parameters, with their start.

    Attributes
    ----------
    declared
        Names, bounds and kinds.
    domain
        The same space as methods see it.
    conditions
        Those of the parameters with a `when`, or None. In a row, an inactive one has its start.
    template
        An empty tensor like `x0`, if that was a tensor: points then have its device and precision.
    """

    def __init__(
        self,
        x0: Any = None,
        bounds: Any = None,
        space: Mapping[str, Any] | None = None,
        scale: Any = None,
        constraints: Any = (),
        candidates: Candidates | None = None,
    ) -> None:
        self.declared = table = declare(x0, bounds, space)
        self.names, self.template = table.names, None
        self.candidates = candidates
        for name, options in candidates.labels.items() if candidates else ():
            table.options[(self.names or ()).index(name)] = options  # like retired ones
        if is_tensor(x0) and self.names is None:
            xp = namespace(x0)
            dtype = x0.dtype if xp.isdtype(x0.dtype, "real floating") else xp.float64
            self.template = xp.empty(0, dtype=dtype, device=x0.device)
        anchor = np.where(np.isfinite(table.low), table.low, np.nan_to_num(table.high, posinf=0))
        high, self.start = last_level(table, anchor), self.read_start(x0)
        self.free = table.low < high
        self.conditions = Conditions(table) if table.when else None
        steps, categorical = read_scale(table, scale), np.zeros(len(high), bool)
        categorical[list(table.options)] = True
        widths = box_widths(table, self.start)
        unit = np.where(categorical, 1.0, search_units(table, self.start, steps, widths))
        constraints, rules = split_rules(constraints, table, self.active)
        if rules is not None:
            unit, ruled = reaching_zero(self.start, unit), np.isin(range(len(unit)), rules.named)
            table.refuse(ruled & self.labels, "it only names candidates: drop the rows instead")
        columns = (table.low, high, table.log, table.periodic, table.step, anchor, table.decimals)
        uneven = {i: levels for i, levels in table.levels.items() if len(levels) > 1}
        self.start = Transform(self.start, unit, *columns, uneven).to_user(np.zeros(len(high)))
        if self.conditions is not None:
            self.free &= self.conditions.reachable(self.start, self.free)
        self._all_free = bool(self.free.all())
        searched: list[Any] = [column[self.free] for column in (self.start, unit, *columns)]
        searched.append({int(self.free[:i].sum()): uneven[i] for i in uneven if self.free[i]})
        transform = Transform(*searched)
        region = None
        forks = self.conditions and FreeConditions(self.conditions, self.start, self.free)
        if constraints or rules:
            where = self.start, self.free, categorical
            region = Region(constraints, transform, *where, self._present_numpy, rules)
            region.conditions = self.conditions
        pool = pool_of(candidates, table, transform, self, region) if candidates else None
        guessed = (np.isinf(steps) & np.isinf(widths))[self.free]
        anchored = np.isfinite(steps) | np.isinf(widths) | table.periodic
        self.domain = Domain(
            transform,
            categorical[self.free],
            anchored[self.free],
            region,
            categorical[~self.free],
            guessed,
            forks if forks and forks.parents.any() else None,
            pool,
        )
        self.domain.naming = self._naming
        self.domain.descriptors = self.descriptors(table.options)

    def descriptors(self, options: Mapping[int, tuple[Any, ...]]) -> dict[int, np.ndarray]:
        """Of these options of each parameter, as `Domain` has them."""
        described = self.declared.descriptors.items()
        return {int(self.free[:i].sum()): d.of(options[i]) for i, d in described if self.free[i]}

    def _rows(self, X: Array) -> Array:
        """The free parameters X, (..., d), with the fixed ones."""
        if self._all_free:
            return X
        rows = namespace(X).tile(like(self.start, X), (*X.shape[:-1], 1))
        rows[..., self.free] = X
        return rows

    def active(self, rows: np.ndarray) -> np.ndarray:
        """Which parameters exist in the rows, (..., p)."""
        return self.conditions.active(rows) if self.conditions else np.ones(rows.shape, bool)

    def at_rest(self, rows: Array) -> Array:
        """The rows with each inactive parameter at its start."""
        return np.where(self.active(rows), rows, self.start) if self.conditions else rows

    def decode(self, U: Array) -> Array:
        """The rows, (n, p), that are evaluated for the search points U, (n, d)."""
        on_numpy = isinstance(U, np.ndarray)
        X = (self.domain.transform if on_numpy else self._device_transform).to_user(U)
        rows, pool = self.at_rest(self._rows(X)), self.domain.pool
        return rows if pool is None else pool.exact(rows, U)

    def encode(self, rows: np.ndarray) -> np.ndarray:
        return self.domain.transform.to_search(rows[..., self.free])

    def context(self, rows: np.ndarray) -> np.ndarray:
        """How far past results, (n, p), lie from the values of the fixed parameters; (n, c)."""
        fixed, start = ~self.free, self.start[~self.free]
        values, log = rows[:, fixed], self.declared.log[fixed]
        offsets = np.where(log, np.log(np.where(log, values, 1) / np.where(log, start, 1)), 0)
        offsets = np.where(log, offsets, values - start)
        same = np.isclose(values, start, rtol=SAME_VALUE, atol=0)
        return np.where(same | self.labels[fixed], 0, offsets)

    @cached_property
    def labels(self) -> np.ndarray:
        """Which parameters are no more than the names of candidates, (p,)."""
        named = list(self.candidates.labels) if self.candidates else []
        return np.isin(self.names or (), named) if named else np.zeros(len(self.declared.low), bool)

    def _naming(self, j: int, u: np.ndarray) -> str:
        name = (self.names or ())[np.flatnonzero(self.free)[j]]
        return f"{name} = {self._present_numpy(self.decode(u))[name]}"

    def option_index(self, i: int, value: Any) -> int | None:
        """Which option of parameter i the value is, if any."""
        try:
            return position(self.declared.options[i], value)
        except ValueError:
            return None

    @cached_property
    def _device_transform(self) -> Transform:
        return self.domain.transform.on(self.template)

    def present(self, row: Array) -> Any:
        """A fresh `x` for a row, or for an (n, p) array of unnamed rows."""
        if self.template is None:
            return self._present_numpy(row)
        xp, template = namespace(self.template), self.template
        return xp.asarray(row, dtype=template.dtype, device=template.device, copy=True)

    def _present_numpy(self, row: np.ndarray) -> Any:
        if self.names is None:
            return row.copy()
        table, values = self.declared, row.tolist()
        for i, options in table.options.items():
            values[i] = options[round(values[i])]
        for i in np.flatnonzero(table.whole & (row == np.round(row))).tolist():
            values[i] = int(values[i])
        return self._existing(values, row)

    def _existing(self, values: list[Any], row: np.ndarray) -> dict[str, Any]:
        named = zip(self.names or (), values, strict=True)
        return dict(compress(named, self.active(row).tolist()) if self.conditions else named)

    def present_many(self, rows: Array) -> Any:
        """What a vectorised objective takes: an (n, p) array, or a dict of (n,) arrays.

        It may be `rows` itself. An inactive number is NaN, and an inactive choice None.
        """
        if self.names is None:
            return rows if self.template is None else self.present(rows)
        table, columns = self.declared, list(rows.T.copy())
        whole = np.flatnonzero(table.whole)
        for i, column in zip(whole.tolist(), rows.T[whole].astype(int), strict=True):
            columns[i] = column
        for i, options in table.options.items():
            columns[i] = np.fromiter((options[round(k)] for k in rows[:, i].tolist()), object)
        active = self.active(rows)
        for i in table.when:
            blank: Any = None if i in table.options else np.nan
            columns[i] = np.where(active[:, i], columns[i], blank)
        return dict(zip(self.names, columns, strict=True))

    def present_errors(self, u: Array, cov: np.ndarray) -> tuple[Any, np.ndarray]:
        """`x_err` and `cov` in the user's units, from a covariance in search coordinates."""
        slope = self.domain.transform.slope(u := to_numpy(u))
        full = np.zeros((len(self.free),) * 2)
        full[np.ix_(self.free, self.free)] = cov * np.outer(slope, slope)
        errors = np.sqrt(abs(full.diagonal()))
        return errors if self.names is None else self.named_errors(errors, self.decode(u)), full

    def named_errors(self, errors: np.ndarray, row: np.ndarray) -> dict[str, Any]:
        """Of the parameters that exist in the row; None for a choice."""
        shown = [None if i in self.declared.options else e for i, e in enumerate(errors.tolist())]
        return self._existing(shown, row)

    def read(self, x: Any, what: str = "x", defaults: np.ndarray | None = None) -> np.ndarray:
        """The row for `x`, which may lie outside the bounds. Names are matched, not positions."""
        table = self.declared
        row = self._read_named(x, what, defaults) if hasattr(x, "keys") and self.names else None
        if row is None and (table.options or table.when):
            raise TypeError(f"{what} must be a dict with the keys {list(self.names or ())}")
        row = numbers(x, what) if row is None else row
        if len(row) != len(table.low):
            raise ValueError(f"{what} has {len(row)} values, for {len(table.low)} parameters")
        table.refuse(~np.isfinite(row), what + " needs a finite value, not {value}", row)
        table.refuse(table.log & (row <= 0), what + " is {value}, on a log scale", row)
        return row

    def read_many(self, xs: Any) -> np.ndarray:
        """The rows, (n, p), for a sequence or data frame of points, or for a single one."""
        size = len(self.start)
        if self.names and hasattr(xs, "columns"):  # a data frame, which may hold results too
            xs = xs.filter(items=list(compress(self.names, ~self.labels))).to_dict("records")
        xs = [xs] if hasattr(xs, "keys") and self.names else xs
        if isinstance(xs, list | tuple) and any(hasattr(x, "keys") for x in xs[:1]):
            return np.array([self.read(x) for x in xs])
        try:
            rows = np.array(to_numpy(xs), float, ndmin=1)
        except (TypeError, ValueError):
            raise TypeError(f"expected points of {size} numbers, not {reprlib.repr(xs)}") from None
        if not rows.size:
            return np.empty((0, size))
        rows = rows if rows.ndim > 1 else rows[:, None] if size == 1 else rows[None, :]
        self.read(rows[0])
        wrong = (~np.isfinite(rows) | (self.declared.log & (rows <= 0))).any(1)
        self.read(rows[wrong.argmax()])  # which raises, and names the parameter
        return rows

    def _read_named(self, x: Any, what: str, defaults: np.ndarray | None) -> np.ndarray:
        table, names, given = self.declared, self.names or (), dict(x)
        if unknown := given.keys() - set(names):
            raise ValueError(f"{what} has {min(unknown, key=str)!r}, which is not a parameter")
        row = np.full(len(names), np.nan) if defaults is None else defaults.copy()
        for i, name in enumerate(names):
            if name not in given and defaults is None and self.candidates and not self.free[i]:
                row[i] = self.start[i]
            elif name not in given and defaults is None and i not in table.when:
                raise ValueError(f"{table.label(i)}: {what} has no value for it")
            if name in given and not (i in table.when and self._blank(i, given[name])):
                try:
                    options = table.options.get(i)
                    row[i] = given[name] if options is None else position(options, given[name])
                except (TypeError, ValueError):
                    wanted = f"one of {list(table.offered(i))}" if options else "a number"
                    message = f"{table.label(i)}: {what} has {given[name]!r}, not {wanted}"
                    raise ValueError(message) from None
        return self.at_rest(row) if defaults is None else row

    def _blank(self, i: int, value: Any) -> bool:
        """Whether it is how a table says that the parameter did not exist."""
        missing = value is None or (isinstance(value, float) and math.isnan(value))
        return missing and (i not in self.declared.options or self.option_index(i, value) is None)

    def read_start(self, x0: Any) -> np.ndarray:
        table = self.declared
        with np.errstate(invalid="ignore"):
            geometric = np.sqrt(table.low) * np.sqrt(table.high)
            middle = np.where(table.log, geometric, table.low / 2 + table.high / 2)
        middle[table.log & (table.low == 0)] = np.nan
        if x0 is None:
            table.refuse(~np.isfinite(middle), "it has an open side, so it needs a start in x0")
            return middle
        start = np.where(self.labels, 0, self.read(x0, "x0", middle))
        outside = ((start < table.low) | (start > table.high)) & ~table.periodic
        table.refuse(outside, "x0 is {value}, outside the bounds {low} to {high}", start)
        return start
