"""The kinds of parameter that a search space is made of. `Space` checks them, by name."""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field, fields
from typing import Any, TypeAlias

import numpy as np


def _keep_as_tuple(parameter: Any, name: str) -> None:
    listed = getattr(parameter, name)
    if isinstance(listed, str | set | frozenset) or not isinstance(listed, Iterable):
        raise TypeError(f"{type(parameter).__name__} takes a list of {name}, not {listed!r}")
    object.__setattr__(parameter, name, tuple(listed))


def position(options: tuple[Any, ...], value: Any) -> int:
    """Options that are equal but of different types, such as 1, 1.0 and True, stay apart."""
    if isinstance(value, float) and math.isnan(value) and any(o is None for o in options):
        value = None  # as a data frame holds it
    if type(value) is str:  # the usual kind, of which a table may have very many
        with suppress(ValueError):
            return options.index(value)
    alike = (
        i for i, o in enumerate(options) if type(o) is type(value) and np.array_equal(o, value)
    )
    same = (i for i, option in enumerate(options) if option is value)
    index = next(same, None)
    index = next(alike, None) if index is None else index
    return options.index(value) if index is None else index


@dataclass(frozen=True, repr=False)
class Searched:
    """A parameter that a search sets."""

    when: Mapping[str, Any] | None = field(default=None, kw_only=True, hash=False)

    def __repr__(self) -> str:
        given = ((f, getattr(self, f.name)) for f in fields(self)[1:] + fields(self)[:1])
        parts = (
            f"{f.name}={value!r}" if f.kw_only else repr(value)
            for f, value in given
            if f.repr and not (f.kw_only and value is f.default)
        )
        return f"{type(self).__name__}({', '.join(parts)})"


@dataclass(frozen=True, repr=False)
class Real(Searched):
    """A real number from `low` to `high`, both included. None leaves that side open.

    Parameters
    ----------
    log
        Search on a logarithmic scale.
    step
        Allow only ``low + k * step``.
    periodic
        `high` is the same point as `low`, as with an angle.
    when
        The parameter exists only while each one that is named here has one of the values given for
        it: a list, a single value, or for numbers `AtLeast`, `AtMost` or `Between`.
    """

    low: float | None = None
    high: float | None = None
    _: KW_ONLY
    log: bool = False
    step: float | None = None
    periodic: bool = False


@dataclass(frozen=True, repr=False)
class Integer(Searched):
    """One of ``low, low + step, ...`` up to `high`. `log` and `when` are as for `Real`."""

    low: int | None = None
    high: int | None = None
    _: KW_ONLY
    log: bool = False
    step: int = 1


@dataclass(frozen=True, repr=False)
class Levels(Searched):
    """One of some numbers, which need not be evenly spaced. `when` is as for `Real`.

    Parameters
    ----------
    log
        Whether to model them on a logarithmic scale. By default, if that spaces them more evenly.
    """

    values: Sequence[float]
    _: KW_ONLY
    log: bool | None = None

    def __post_init__(self) -> None:
        _keep_as_tuple(self, "values")


@dataclass(frozen=True, repr=False)
class Choice(Searched):
    """One of several options, of any type, that have no order. `when` is as for `Real`.

    Parameters
    ----------
    features
        Numbers that describe each option, in any units: a data frame indexed by option, a dict
        from options to their rows, or an array in the order of the options. A search expects
        options that are alike in them to behave alike, as far as the results bear that out.
    """

    options: Sequence[Any]
    _: KW_ONLY
    features: Any = field(default=None, repr=False, compare=False)

    def __post_init__(self) -> None:
        _keep_as_tuple(self, "options")


@dataclass(frozen=True)
class Fidelity:
    """How closely an evaluation approximates the objective. The answer is for the last level.

    Parameters
    ----------
    levels
        From the coarsest to the real thing, such as meshes or shares of the data.
    cost
        Of an evaluation at each level, in the unit of `max_cost`.
    """

    levels: Sequence[Any]
    cost: Sequence[float] | None = None

    def __post_init__(self) -> None:
        for name in ("levels", "cost")[: 1 + (self.cost is not None)]:
            _keep_as_tuple(self, name)


Parameter: TypeAlias = Real | Integer | Levels | Choice | Fidelity
