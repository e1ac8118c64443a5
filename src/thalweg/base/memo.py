"""Keeps a costly value for as long as what it was made from stays the same."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class Memo(Generic[T]):
    def __init__(self) -> None:
        self._kept: tuple[Any, T] | None = None

    def get(self, key: Any, make: Callable[[], T]) -> T:
        """The last value if it had this key, or else a new one."""
        if self._kept is None or self._kept[0] != key:
            self._kept = key, make()
        return self._kept[1]
