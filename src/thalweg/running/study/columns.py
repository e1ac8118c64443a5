"""The layout of a point in the file, which stays as it is when the declared space changes."""

import ast
import re
from collections import Counter
from collections.abc import Callable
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


def mismatch(saved: dict[str, Any], own: dict[str, Any]) -> str | None:
    """How the parameters differ from the saved ones, beyond their order, bounds and options."""
    if saved["count"] != own["count"] or set(saved["names"] or ()) != set(own["names"] or ()):
        return f"has {_summary(saved)}, not {_summary(own)}"
    for name in saved["options"].keys() ^ own["options"].keys():
        return f"has {name!r} as a {'choice' if name in saved['options'] else 'number'}"
    return None


def _summary(layout: dict[str, Any]) -> str:
    if layout["names"] is None:
        return f"{layout['count']} unnamed parameters"
    return "the parameters " + ", ".join(map(repr, layout["names"]))


def extended(saved: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """The saved layout with new options at the end, so that saved indices keep their meaning."""
    options = {
        name: list(dict.fromkeys(known + own["options"][name]))
        for name, known in saved["options"].items()
    }
    return saved | {"options": options}


class Columns:
    """Converts between the rows of today's space and the points of a file with this layout."""

    def __init__(self, space: Space, layout: dict[str, Any]) -> None:
        self.space, self.layout = space, layout
        own, names = layout_of(space), space.names or ()
        position = {name: i for i, name in enumerate(layout["names"] or ())}
        self._order: Any = [position[name] for name in names] or slice(None)
        self._codes, self._indices = {}, {}
        for i in space.declared.options:
            known, mine = layout["options"][names[i]], own["options"][names[i]]
            codes, indices = ({text: k for k, text in enumerate(texts)} for texts in (known, mine))
            self._codes[i] = [codes.get(text) for text in mine]
            self._indices[i] = np.array([indices.get(text, np.nan) for text in known])

    def write(self, row: Array) -> bytes:
        own = np.array(to_numpy(row.double()) if is_tensor(row) else row, float)
        for i, codes in self._codes.items():
            own[i] = codes[round(own[i])]
        point = np.empty(len(own), "<f8")
        point[self._order] = own
        return point.tobytes()

    def read(self, points: list[bytes]) -> np.ndarray:
        """Rows, (n, p), with NaN for a value that today's space cannot express."""
        saved = np.frombuffer(b"".join(points), "<f8").reshape(len(points), self.layout["count"])
        rows = np.array(saved[:, self._order], float, order="C")
        for i, indices in self._indices.items():
            rows[:, i] = indices[rows[:, i].astype(int)]
        rows[self.space.declared.log & (rows <= 0)] = np.nan
        return rows

    def as_saved(self, point: bytes) -> Callable[[Any], Any]:
        """What presents a point that today's space cannot express."""
        values, names = np.frombuffer(point, "<f8"), self.layout["names"]
        if names is None:
            return partial(_copy_of, values)
        x = dict(zip(names, values.tolist(), strict=True))
        for name, known in self.layout["options"].items():
            x[name] = option_from(known[int(x[name])])
        whole = dict(zip(self.space.names or (), self.space.declared.whole, strict=True))
        x = {n: int(x[n]) if whole[n] and x[n].is_integer() else x[n] for n in whole}
        return partial(_copy_of, x)


def _copy_of(x: Any, row: None) -> Any:
    return x.copy()
