"""Lets a result be pickled although it holds the user's function."""

import contextlib
import pickle
from typing import Any


class Portable:
    """A function that is pickled by value if it can be, and unpickled only once it is called."""

    def __init__(self, function: Any) -> None:
        self.function = function

    def __call__(self, *arguments: Any) -> Any:
        if not self:
            raise ValueError("this needs the fitted function, which did not survive being pickled")
        return self.function(*arguments)

    def __bool__(self) -> bool:
        if isinstance(self.function, bytes):
            with contextlib.suppress(Exception):  # its module may be absent here
                self.function = pickle.loads(self.function)
        return callable(self.function)

    def __reduce__(self) -> tuple[type, tuple]:
        import cloudpickle  # type: ignore[import-untyped]

        if callable(self.function):
            with contextlib.suppress(Exception):
                return Portable, (cloudpickle.dumps(self.function),)
            return Portable, (None,)
        return Portable, (self.function,)

    def __deepcopy__(self, _: dict) -> "Portable":
        return self
