"""The kinds of parameter that a search space is made of. `Space` checks them, by name."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeAlias


@dataclass(frozen=True)
class Real:
    """A real number from `low` to `high`, both included. None leaves that side open.

    Parameters
    ----------
    log
        Search on a logarithmic scale.
    step
        Allow only ``low + k * step``.
    periodic
        `high` is the same point as `low`, as with an angle.
    """

    low: float | None = None
    high: float | None = None
    _: KW_ONLY
    log: bool = False
    step: float | None = None
    periodic: bool = False


@dataclass(frozen=True)
class Integer:
    """One of ``low, low + step, ...`` up to `high`, searched on a log scale if `log`."""

    low: int | None = None
    high: int | None = None
    _: KW_ONLY
    log: bool = False
    step: int = 1


@dataclass(frozen=True)
class Choice:
    """One of several options, of any type, that have no order."""

    options: Sequence[Any]

    def __post_init__(self) -> None:
        if isinstance(self.options, str | set | frozenset):
            raise TypeError(f"Choice takes a list of options, not {self.options!r}")
        object.__setattr__(self, "options", tuple(self.options))


Parameter: TypeAlias = Real | Integer | Choice
