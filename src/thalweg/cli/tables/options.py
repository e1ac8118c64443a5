"""Finds the option that a cell names, as people vary it."""

from typing import Any

from thalweg.cli.tables.numerals import readings
from thalweg.cli.text import plain, spelled


def matching_options(cell: Any, options: tuple[Any, ...]) -> list[Any]:
    """The options that a cell names: exactly, else loosely, else as the same number."""
    text = spelled(cell)
    numbers = set(readings(cell).values())
    return (
        [o for o in options if spelled(o) in (text, text.removeprefix("'"))]
        or [o for o in options if plain(spelled(o)) == plain(text)]
        or [o for o in options if plain(spelled(o)) == plain(text).rstrip(".,;")]
        or [o for o in options if numbers & set(readings(o).values())]
    )
