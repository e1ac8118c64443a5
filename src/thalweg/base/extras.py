"""Says how to install an optional library that is missing."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs(extra: str) -> Iterator[None]:
    """Goes around the imports of a library that comes with this extra."""
    try:
        yield
    except ModuleNotFoundError as missing:
        advice = f'{missing}. In your clone of thalweg, run: pip install ".[{extra}]"'
        raise ModuleNotFoundError(advice, name=missing.name) from missing
