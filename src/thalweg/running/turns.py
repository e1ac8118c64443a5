"""Lets several threads share an optimizer."""

import threading
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

_Method = TypeVar("_Method", bound=Callable[..., Any])


class Turn:
    """A lock that does not stand in the way of copying or pickling an optimizer."""

    def __init__(self) -> None:
        self.lock = threading.RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Turn, ()


def in_turn(method: _Method) -> _Method:
    """Holds the lock of `self._turn` during each call."""

    @wraps(method)
    def locked(self: Any, *args: Any, **keywords: Any) -> Any:
        with self._turn.lock:
            return method(self, *args, **keywords)

    return cast(_Method, locked)
