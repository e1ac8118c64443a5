"""Ctrl-C and SIGTERM, held back for the moment that it takes to save a result."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

from thalweg.base.errors import Terminated

DEFAULTS = {signal.SIGINT: signal.default_int_handler, signal.SIGTERM: signal.SIG_DFL}


class Interrupts:
    """Turns both signals into exceptions, unless the program has handlers of its own.

    While `held`, the first waits in `caught`. A second one always gets through.
    """

    def __init__(self) -> None:
        self.held = False
        self.caught: BaseException | None = None
        self._replaced: list[signal.Signals] = []

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            self._replaced = [sig for sig in DEFAULTS if signal.getsignal(sig) is DEFAULTS[sig]]
        for number in self._replaced:
            signal.signal(number, self._handle)
        return self

    def __exit__(self, *exception: object) -> None:
        for number in self._replaced:
            signal.signal(number, DEFAULTS[number])  # type: ignore[arg-type]
        if isinstance(self.caught, Terminated) and exception[0] is None:
            raise self.caught

    @contextmanager
    def holding(self) -> Iterator[None]:
        before, self.held = self.held, True
        try:
            yield
        finally:
            self.held = before
        if self.caught is not None and not before:
            error, self.caught = self.caught, None
            raise error

    def _handle(self, number: int, frame: Any) -> None:
        error = Terminated(128 + number) if number == signal.SIGTERM else KeyboardInterrupt()
        if not self.held or self.caught is not None:
            raise error
        self.caught = error
