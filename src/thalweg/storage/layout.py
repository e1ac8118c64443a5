"""The layout of a point in the file, which stays as it is when the declared space changes."""

import ast
import re
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from thalweg.base.arrays import Array, is_tensor, to_numpy
from thalweg.space.space import Space

ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


class StandIn(str):
    """The label of an option that only the script that declared it can make."""


def label(value: Any) -> str:
    """Text that is the same for the same object in another process: its literal, if it has one."""
    if isinstance(value, StandIn):
        return str(value)
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, set | frozenset):
        return "{" + ", ".join(sorted(map(label, value))) + "}"
    return repr(value) if isinstance(value, str) else ADDRESS.sub("", repr(value))


def labels(options: tuple[Any, ...]) -> list[str]:
    """Distinct labels. Options that look alike, such as lambdas, are told apart by their order."""
    counts: Counter[str] = Counter()
    distinct = []
    for text in map(label, options):
        counts[text] += 1
        distinct.append(text if counts[text] == 1 else f"{text} #{counts[text]}")
    return distinct


def option_from(text: str) -> Any:
    with suppress(ValueError, TypeError, SyntaxError):
        value = ast.literal_eval(text)
        if label(value) == re.sub(r" #\d+$", "", text):
            return value
    return StandIn(text)


def layout_of(space: Space) -> dict[str, Any]:
    table, names = space.declared, space.names or ()
    options = {names[i]: labels(table.offered(i)) for i in table.options}
    return {"count": len(table.low), "names": list(names) or None, "options": options}


def keys_of(layout: dict[str, Any]) -> Any:
    """The parameters' names, or their indices."""
    return layout["names"] or range(layout["count"])


class Columns:
    """Converts between the rows of today's space and the points of a file.

    `previously` has, by name or index, what parameters were before the file had them: a number, or
    a choice's label.

    Attributes
    ----------
    saved, layout
        The file's layout; and that with new parameters and options at the end, so that what has
        been saved keeps its meaning.
    """

    def __init__(self, space: Space, saved: dict[str, Any], previously: Mapping[Any, Any]) -> None:
        table, names = space.declared, space.names or ()
        mine = {names[i]: labels(options) for i, options in table.options.items()}
        ordered = list(dict.fromkeys([*(saved["names"] or ()), *names]))
        options = {n: list(dict.fromkeys([*saved["options"].get(n, ()), *mine[n]])) for n in mine}
        self.space, self.saved = space, saved
        self.layout: dict[str, Any] = saved | {
            "count": len(table.low),
            "names": ordered or None,
            "options": options,
        }
        self._fill_gained(previously)
        if self.layout == saved:
            self.layout = saved
        position = {name: i for i, name in enumerate(ordered)}
        self._order: Any = [position[name] for name in names] or slice(None)
        self._codes, self._indices = {}, {}
        for i in table.options:
            known, own = options[names[i]], mine[names[i]]
            codes, indices = ({text: k for k, text in enumerate(texts)} for texts in (known, own))
            self._codes[i] = [codes[text] for text in own]
            self._indices[i] = np.array([indices.get(text, -1) for text in known])

    def _fill_gained(self, previously: Mapping[Any, Any]) -> None:
        layout, gained = self.layout, list(self.saved.get("gained", ()))
        for k, key in enumerate(keys_of(layout)[self.saved["count"] - len(gained) :]):
            if key in previously:
                value, known = previously[key], layout["options"].get(key)
                if known is not None:
                    known += [value] * (value not in known)
                gained[k : k + 1] = [value if known is None else known.index(value)]
        if gained:
            layout["gained"] = gained

    @property
    def complete(self) -> bool:
        """Whether the file has a place for every parameter and option of the space."""
        options = self.space.declared.options
        known = all(len(options[i]) == len(codes) for i, codes in self._codes.items())
        return known and self.layout is self.saved

    def write(self, row: Array) -> bytes:
        own = np.array(to_numpy(row.double()) if is_tensor(row) else row, float)
        inactive = ~self.space.active(own) if self.space.conditions else None
        for i, codes in self._codes.items():
            own[i] = codes[round(own[i])]
        if inactive is not None:
            own[inactive] = np.nan
        point = np.empty(len(own), "<f8")
        point[self._order] = own
        return point.tobytes()

    def _unpacked(self, points: list[bytes]) -> np.ndarray:
        count = self.layout["count"]
        if gained := np.array(self.layout.get("gained", ()), "<f8").tobytes():
            points = [x + gained[len(gained) + len(x) - 8 * count :] for x in points]
        return np.frombuffer(b"".join(points), "<f8").reshape(len(points), count)

    def read(self, points: list[bytes]) -> np.ndarray:
        """Rows, (n, p), with NaN for a value that today's space cannot express."""
        rows = np.array(self._unpacked(points)[:, self._order], float, order="C")
        for i, indices in self._indices.items():
            known = ~np.isnan(rows[:, i])
            codes = rows[known, i].astype(int)
            for code in np.unique(codes[indices[codes] < 0]).tolist():
                self._retire(i, code)
            rows[known, i] = indices[codes]
        rows[self.space.declared.log & (rows <= 0)] = np.nan
        return np.asarray(self.space.at_rest(rows))

    def _retire(self, i: int, code: int) -> None:
        """Give the space an option that only the file has. It is never proposed."""
        options, name = self.space.declared.options, (self.space.names or ())[i]
        self._indices[i][code] = len(options[i])
        options[i] = (*options[i], option_from(self.layout["options"][name][code]))
        self._codes[i].append(code)

    def as_saved(self, point: bytes) -> Callable[[Any], Any]:
        """What presents a point that today's space cannot express."""
        saved = self._unpacked([point])[0, self._order]
        row = self.read([point])[0]
        return partial(_presented, self.space, np.where(np.isnan(row), saved, row))


def _presented(space: Space, row: np.ndarray, _: None) -> Any:
    """A parameter that did not exist then is left out."""
    lacking = np.isnan(row)
    x = space.present(np.where(lacking, space.start, row))
    for i in np.flatnonzero(lacking).tolist():
        x.pop((space.names or ())[i], None)
    return x
