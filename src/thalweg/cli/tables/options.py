"""Finds the option that a cell names, as people vary it."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from thalweg.cli.tables.numerals import readings
from thalweg.cli.text import plain, spelled


class OptionIndex:
    """A library may have 100,000 options, so none is searched for."""

    def __init__(self, options: Iterable[Any]) -> None:
        self._exact, self._loose, self._numbers = (defaultdict[Any, list[Any]](list) for _ in "123")
        for option in options:
            self._exact[text := spelled(option)].append(option)
            self._loose[plain(text)].append(option)
            for number in set(readings(option).values()):
                self._numbers[number].append(option)

    def matching(self, cell: Any) -> list[Any]:
        """The options that a cell names: exactly, else loosely, else as the same number."""
        text = spelled(cell)
        return (
            self._exact.get(text)
            or self._exact.get(text.removeprefix("'"))
            or self._loose.get(plain(text))
            or self._loose.get(plain(text).rstrip(".,;"))
            or [o for number in set(readings(cell).values()) for o in self._numbers.get(number, ())]
        )
