"""Which number is which in observations, and in what a simulator returns for them."""

import reprlib
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from thalweg.base.arrays import holds_many
from thalweg.base.sigma import real_array

Label: TypeAlias = str | float
DIGITS = 12  # to which numeric labels must agree, so that a time of 3 × 0.1 is 0.3
SAVED = "$columns"


class Column(NamedTuple):
    """Some observations of one quantity. Without `rows` they are matched by position."""

    name: Label | None
    rows: tuple[Label, ...] | None
    size: int


@dataclass(frozen=True)
class Layout:
    """An array has no `columns`. A frame's numbers are in the order of its rows."""

    shape: tuple[int, ...]
    columns: tuple[Column, ...] = ()

    @classmethod
    def of(cls, observed: Any) -> tuple[Self, np.ndarray]:
        """That of an array, Series, frame or dict, or of what `saved` gave; and the numbers."""
        if isinstance(observed, Mapping) and SAVED in observed:
            columns = (Column(n, rows and tuple(rows), size) for n, rows, size in observed[SAVED])
            return cls(observed["values"].shape, tuple(columns)), observed["values"]
        if not hasattr(observed, "keys"):
            return cls((values := numbers(observed, "observed")).shape), values
        given = _columns(observed, "observed")
        if not given:
            raise ValueError("observed holds no numbers to fit")
        parts = [
            numbers(part, _named("observed", name)).ravel() for name, (_, part) in given.items()
        ]
        values = np.column_stack(parts) if hasattr(observed, "columns") else np.concatenate(parts)
        sized = zip(given.items(), parts, strict=True)
        return cls(values.shape, tuple(Column(n, r, len(p)) for (n, (r, _)), p in sized)), values

    def saved(self, values: np.ndarray) -> Any:
        """As plain data."""
        return (
            {SAVED: [list(c) for c in self.columns], "values": values} if self.columns else values
        )

    @cached_property
    def places(self) -> list[tuple[Label | None, Label]]:
        """The column and the row of each number. An array's last axis has its rows."""
        if not self.columns:
            indices = np.ndindex(self.shape)
            return [(", ".join(map(str, i[:-1])) or None, i[-1]) for i in indices]
        places = [[(c.name, row) for row in c.rows or range(c.size)] for c in self.columns]
        lines = zip(*places, strict=True) if len(self.shape) == 2 else places
        return [place for line in lines for place in line]

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """Such as "prey[2.5]". An array has none."""
        places = self.places if self.columns else ()
        return tuple(text(row) if n is None else f"{text(n)}[{text(row)}]" for n, row in places)

    def aligned(
        self, given: Any, what: str, needed: np.ndarray, spread: bool = False
    ) -> np.ndarray:
        """`given` in this shape, by label where both have them. NaN where it lacks what is not
        `needed`. With `spread`, one number may stand for all, or for a whole column."""
        if not hasattr(given, "keys"):
            return _shaped(numbers(given, what), self.shape, what, spread)
        if not self.columns:
            return _shaped(in_order(given, what), self.shape, what, spread)
        found = _columns(given, what)
        if None in found and self.columns[0].name is not None:
            rows, values = found[None]
            if spread and self.columns[0].name in (rows or ()):
                found = {row: (None, value) for row, value in zip(rows or (), values, strict=True)}
        if len(found) == len(self.columns) == 1 and None in (*found, self.columns[0].name):
            found = dict(zip([self.columns[0].name], found.values(), strict=True))
        aligned = np.full(self.shape, np.nan)
        for column, place in zip(self.columns, self._slices, strict=True):
            if column.name in found:
                source = _named(what, column.name)
                aligned[place] = _matched(
                    column, *found[column.name], source, needed[place], spread
                )
            elif needed[place].any():
                name = column.name if column.name is not None else (column.rows or "?")[0]
                raise ValueError(f"there is no {text(name)!r} in {what}, only {_listed(found)}")
        return aligned

    @cached_property
    def _slices(self) -> list[Any]:
        if len(self.shape) == 2:
            return [(slice(None), j) for j in range(len(self.columns))]
        ends = np.cumsum([0, *(column.size for column in self.columns)]).tolist()
        return list(map(slice, ends[:-1], ends[1:]))


def numbers(values: Any, what: str) -> np.ndarray:
    """A fresh array of floats. None is a missing number only inside a list or a table."""
    if values is None or isinstance(values, str):
        raise ValueError(f"{what} must hold real numbers, not {reprlib.repr(values)}")
    return np.array(real_array(values, what), float)


def in_order(given: Any, what: str) -> np.ndarray:
    """The numbers of a table that has nothing to be matched with. A dict's keys are sorted."""
    if not isinstance(given, Mapping):
        return numbers(given, what)
    parts = [numbers(given[key], _named(what, key)).ravel() for key in sorted(given, key=str)]
    return np.concatenate([np.empty(0), *parts])


def text(label: Label) -> str:
    return label if isinstance(label, str) else f"{label:.{DIGITS}g}"


def _label(key: Any) -> Label:
    return float(f"{float(key):.{DIGITS}g}") if isinstance(key, Real) and key == key else str(key)


def _named(what: str, name: Any) -> str:
    return what if name is None else f"{text(_label(name))!r} in {what}"


def _listed(found: Mapping[Label | None, tuple[Any, Any]]) -> str:
    labels = found[None][0] if None in found else found
    return reprlib.repr([text(label) for label in labels if label is not None])


def _columns(table: Any, what: str) -> dict[Label | None, tuple[tuple[Label, ...] | None, Any]]:
    """By name, each column's rows and values. A Series or a dict of numbers has one, named None."""
    if getattr(table, "ndim", None) == 1:
        return {None: (_labels(table.keys()), table.to_numpy(object, na_value=np.nan))}
    items = list(table.items())
    if items and not any(holds_many(part) for _, part in items):
        return {None: (_labels(table.keys()), [part for _, part in items])}
    if len(names := Counter(map(_label, table.keys()))) < len(items):
        raise ValueError(f"{what} has two columns named {text(names.most_common(1)[0][0])!r}")
    shared = _labels(table.index) if hasattr(table, "columns") else None
    return {
        name: (shared or (_labels(part.keys()) if hasattr(part, "keys") else None), _values(part))
        for name, (_, part) in zip(names, items, strict=True)
    }


def _values(part: Any) -> Any:
    return list(part.values()) if isinstance(part, Mapping) else part


def _labels(keys: Iterable[Any]) -> tuple[Label, ...]:
    return tuple(map(_label, keys))


def _matched(
    column: Column,
    rows: tuple[Label, ...] | None,
    values: Any,
    what: str,
    needed: np.ndarray,
    spread: bool,
) -> np.ndarray:
    if rows is None or column.rows is None or rows == column.rows:
        return _shaped(numbers(values, what).ravel(), (column.size,), what, spread)
    positions, counts = {row: i for i, row in enumerate(rows)}, Counter(rows)
    for row, wanted in zip(column.rows, needed.tolist(), strict=True):
        if wanted and counts[row] != 1:
            fault = "is no" if not counts[row] else "is more than one"
            raise ValueError(f"there {fault} {text(row)!r} in {what}")
    values = [*values, np.nan]
    return numbers([values[positions.get(row, -1)] for row in column.rows], what)


def _shaped(values: np.ndarray, shape: tuple[int, ...], what: str, spread: bool) -> np.ndarray:
    """Broadcast, as to replicates; but a summed misfit does not pass for the outputs."""
    squeezed = tuple(n for n in shape if n != 1)
    if values.squeeze().shape in (squeezed, (np.prod(shape),)):
        return values.reshape(shape)
    if values.size > 1 or spread:
        try:
            return np.broadcast_to(values, shape)
        except ValueError:
            pass
    given = "one number" if values.size == 1 else f"the shape {values.shape}"
    raise ValueError(f"{given} for {what} does not match the observations' shape {shape}")
