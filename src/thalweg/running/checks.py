"""Checks of the run's keywords."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

from thalweg.space.rules import index_of
from thalweg.space.space import Space
from thalweg.storage.layout import label, labels


def count(name: str, value: Any) -> int | None:
    """A positive whole number, such as 200 or 1e4, or None."""
    if value is None:
        return None
    whole = isinstance(value, Real) and not isinstance(value, bool) and float(value).is_integer()
    if not whole or value < 1:
        raise ValueError(f"{name} must be a positive whole number, not {value!r}")
    return int(value)


def number(name: str, value: Any, minimum: float = -math.inf) -> float | None:
    """A finite number of at least `minimum`, or None."""
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise ValueError(f"{name} must be a finite number, not {value!r}")
    if value < minimum:
        raise ValueError(f"{name} must be at least {minimum:g}, not {value!r}")
    return float(value)


def text(name: str, value: Any) -> str | None:
    if not isinstance(value, str | None):
        raise TypeError(f"{name} must be text, not {value!r}")
    return value


def plate(value: Any) -> int | str | None:
    if isinstance(value, Real) and not isinstance(value, bool) and float(value).is_integer():
        return int(float(value))
    if not isinstance(value, str | None):
        raise TypeError(f"plate must be a whole number or text, not {value!r}")
    return value


def previously(space: Space, values: Any) -> dict[Any, Any]:
    """By name or index, a number, or a choice's label: it need not be among today's options."""
    if not isinstance(values, Mapping | None):
        raise TypeError(f"previously must be a dict from parameters to values, not {values!r}")
    table = space.declared
    checked: dict[Any, Any] = {}
    for key, value in (values or {}).items():
        if (options := table.options.get(i := index_of(table, key, "previously"))) is not None:
            index = space.option_index(i, value)
            checked[key] = label(value) if index is None else labels(options)[index]
            continue
        checked[key] = number(f"previously[{key!r}]", value)
        if value is None or (table.log[i] and value <= 0):
            wanted = "above 0, on a log scale" if table.log[i] else "a number"
            raise ValueError(f"previously[{key!r}] must be {wanted}, not {value!r}")
    return checked
