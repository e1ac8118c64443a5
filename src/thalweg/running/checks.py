"""Checks of the run's numeric keywords."""

import math
from numbers import Real
from typing import Any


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
