"""What can be wanted of one outcome.

A model is fitted to the outcome times its kind's `sign`, which is called its *signed* value.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from numbers import Real
from typing import Any, ClassVar

import numpy as np


@dataclass(frozen=True, repr=False)
class Kind:
    """The base of `Minimize`, `Maximize`, `Match`, `AtMost`, `AtLeast` and `Between`."""

    formula: Callable[[Any], float] | None = field(default=None, kw_only=True)
    sign: ClassVar[float] = 1.0

    def __post_init__(self) -> None:
        kind = type(self).__name__
        if not (self.formula is None or callable(self.formula)):
            raise TypeError(f"{kind}'s formula must be a function of x, not {self.formula!r}")
        for name, value in self.numbers().items():
            if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
                raise ValueError(f"{kind}'s {name} must be a finite number, not {value!r}")
            if name in ("weight", "scale") and float(value) <= 0:
                raise ValueError(f"{kind}'s {name} must be above 0, not {value!r}")
            object.__setattr__(self, name, float(value))

    def numbers(self) -> dict[str, Any]:
        """Its arguments, but for the formula and those at their defaults."""
        given = ((f, getattr(self, f.name)) for f in fields(self) if f.name != "formula")
        return {f.name: value for f, value in given if value is not f.default}

    def __repr__(self) -> str:
        named = {f.name for f in fields(self) if f.kw_only}
        given = sorted(self.numbers().items(), key=lambda item: item[0] in named)
        parts = [f"{name}=" * (name in named) + f"{value:g}" for name, value in given]
        parts += ["formula=…"] * (self.formula is not None)
        return f"{type(self).__name__}({', '.join(parts)})"


@dataclass(frozen=True, repr=False, kw_only=True)
class Optimised(Kind):
    """A goal that is traded against the others."""

    reference: float | None = None
    weight: float | None = None
    scale: float | None = None

    def losses(self, signed: np.ndarray) -> np.ndarray:
        return signed

    def value_at(self, loss: float) -> float:
        return self.sign * loss

    @property
    def reference_loss(self) -> float:
        """NaN if there is no reference."""
        given = math.nan if self.reference is None else self.reference
        return float(self.losses(np.asarray(self.sign * given)))


@dataclass(frozen=True, repr=False)
class Minimize(Optimised):
    """As low as can be. ``"min"`` is short for ``Minimize()``.

    Parameters
    ----------
    reference
        The worst value that is of any interest. No trial is spent on trade-offs beyond it, and
        hypervolumes are measured from it.
    weight, scale
        For the balanced answer: how much this goal counts, 1 by default; and the difference in it
        that counts as 1, by default its range over the front.
    formula
        ``formula(x)`` gives the value from the parameters, so that it is neither measured nor
        modelled. It must be cheap.
    """

    def __str__(self) -> str:
        return "minimize"


@dataclass(frozen=True, repr=False)
class Maximize(Optimised):
    """As high as can be; ``"max"`` for short. It takes the keywords of `Minimize`."""

    sign = -1.0

    def __str__(self) -> str:
        return "maximize"


@dataclass(frozen=True, repr=False)
class Match(Optimised):
    """As near to `target` as can be. It takes the keywords of `Minimize`.

    A `reference` stands for its distance from the target, on either side.
    """

    target: float

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.reference == self.target:
            raise ValueError("Match's reference is the worst value of interest, not the target")

    def losses(self, signed: np.ndarray) -> np.ndarray:
        return abs(signed - self.target)

    def value_at(self, loss: float) -> float:
        return self.target + loss

    def __str__(self) -> str:
        return f"match {self.target:g}"


@dataclass(frozen=True, repr=False)
class Limit(Kind):
    """A goal that is either met or not."""

    @property
    def allowed(self) -> tuple[float, float]:
        """The lowest and the highest signed value that meet it."""
        raise NotImplementedError

    def excess(self, signed: Any) -> Any:
        """At most 0 where it is met."""
        low, high = self.allowed
        return np.maximum(signed - high, low - signed)


@dataclass(frozen=True, repr=False)
class AtMost(Limit):
    """No higher than `limit`. It takes a `formula`, as `Minimize` does."""

    limit: float

    @property
    def allowed(self) -> tuple[float, float]:
        return -math.inf, self.limit

    def __str__(self) -> str:
        return f"at most {self.limit:g}"


@dataclass(frozen=True, repr=False)
class AtLeast(Limit):
    """No lower than `limit`. It takes a `formula`, as `Minimize` does."""

    limit: float
    sign = -1.0

    @property
    def allowed(self) -> tuple[float, float]:
        return -math.inf, -self.limit

    def __str__(self) -> str:
        return f"at least {self.limit:g}"


@dataclass(frozen=True, repr=False)
class Between(Limit):
    """Anywhere from `low` to `high`. It takes a `formula`, as `Minimize` does."""

    low: float
    high: float

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.low >= self.high:
            raise ValueError(f"{self!r} needs low < high; for one value, use Match")

    @property
    def allowed(self) -> tuple[float, float]:
        return self.low, self.high

    def __str__(self) -> str:
        return f"between {self.low:g} and {self.high:g}"


KINDS = {kind.__name__: kind for kind in (Minimize, Maximize, Match, AtMost, AtLeast, Between)}
WORDS = {
    **dict.fromkeys(("min", "minimize", "minimise"), Minimize()),
    **dict.fromkeys(("max", "maximize", "maximise"), Maximize()),
}


def in_words(kinds: Mapping[str, Kind]) -> str:
    """Such as "Maximising yield, keeping impurity at most 3"."""

    def phrase(name: str, kind: Kind) -> str:
        if isinstance(kind, Match):
            return f"bringing {name} close to {kind.target:g}"
        if isinstance(kind, Limit):
            return f"keeping {name} {kind}"
        return f"{'maximising' if isinstance(kind, Maximize) else 'minimising'} {name}"

    text = ", ".join(map(phrase, kinds, kinds.values()))
    return text[0].upper() + text[1:]


def as_plain(kind: Kind) -> dict[str, Any]:
    return {"kind": type(kind).__name__, **kind.numbers()}


def read_kind(name: object, given: Any) -> Kind:
    """From a `Kind`, one of the `WORDS`, or what `as_plain` gives."""
    if isinstance(given, Kind):
        return given
    if isinstance(given, str) and given.lower() in WORDS:
        return WORDS[given.lower()]
    if isinstance(given, dict) and given.get("kind") in KINDS:
        return KINDS[given["kind"]](**{key: given[key] for key in given.keys() - {"kind"}})
    raise ValueError(
        f'goal {name!r} must be "min", "max", Match(target), AtMost(limit), AtLeast(limit),'
        f" Between(low, high), Minimize(...) or Maximize(...), not {given!r}"
    )
