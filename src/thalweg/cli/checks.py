"""Checks of one setting's value. Each error is a phrase that follows the setting's name."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from thalweg.cli.text import is_number, unknown

SECONDS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
PERCENTAGE = re.compile(r"(\d*\.?\d+) ?%")
Check = Callable[[Any], Any]


def checked(
    given: Mapping[str, Any], checks: Mapping[str, Check], what: str, prefix: str = ""
) -> dict[str, Any]:
    """Each value as its key's check reads it. With a `prefix`, keys are named as options."""
    values = {}
    for key, value in given.items():
        if key not in checks:
            raise unknown(what, key, checks)
        try:
            values[key] = checks[key](value)
        except ValueError as error:
            name = prefix + key.replace("_", "-") if prefix else key
            raise ValueError(f"{name} {error}") from None
    return values


def of(kind: type, wanted: str) -> Check:
    def check(value: Any) -> Any:
        if type(value) is not kind:
            raise ValueError(f"must be {wanted}, not {value!r}")
        return value

    return check


def among(*options: str) -> Check:
    def check(value: Any) -> str:
        if (word := str(value).strip().lower()) not in options:
            raise ValueError(f"must be {' or '.join(map(repr, options))}, not {value!r}")
        return word

    return check


def each(check: Check) -> Check:
    """For a list, or for one thing in its place."""
    return lambda value: list(map(check, value if isinstance(value, list | tuple) else [value]))


def by_name(check: Check) -> Check:
    return lambda given: {name: check(value) for name, value in table(given).items()}


text, table, switch = of(str, "text in quotes"), of(dict, "a table"), of(bool, "true or false")


def number(value: Any) -> float:
    if not is_number(value):
        raise ValueError(f"must be a number, not {value!r}")
    return value


def percentage(value: Any) -> float:
    """A number, which may be written as "2%"."""
    return float(found[1]) if (found := PERCENTAGE.fullmatch(str(value))) else number(value)


def whole(value: Any) -> int:
    if number(value) % 1 or value < 0:
        raise ValueError(f"must be a whole number of at least 0, not {value!r}")
    return int(value)


def duration(value: Any) -> float:
    found = re.fullmatch(r"(\d*\.?\d+(?:e[+-]?\d+)?)\s*([a-z]*)", str(value).strip().lower())
    if not found or found[2] not in SECONDS or not float(found[1]):
        raise ValueError(f"must be a time above 0, such as 90, '10m' or '2h', not {value!r}")
    return float(found[1]) * SECONDS[found[2]]


def path(value: Any) -> Path:
    if isinstance(value, dict):
        raise ValueError('has a name with a dot in it, which needs quotes: "input.dat" = "…"')
    return (value if isinstance(value, Path) else Path(text(value))).expanduser()
