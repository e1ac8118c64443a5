"""The stretch of each parameter that is drawn and modelled. A choice counts as its index."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from thalweg.space.parameters import Choice, Fidelity, Integer, Levels, Parameter

MOST_LEVELS = 15  # a grid with more levels than this looks continuous
ENOUGH_TO_ZOOM = 20  # trials, below which their spread says little about where the search is
ROOM = 3  # times the usual spread of the trials is shown, so wide searches get the whole bounds


@dataclass(frozen=True)
class Scale:
    """A parameter, shown from `low` to `high`.

    Attributes
    ----------
    values
        Uneven levels; or of many options, the indices of those that are shown.
    """

    name: str
    parameter: Parameter
    low: float
    high: float
    log: bool = False
    periodic: bool = False
    step: float | None = None
    options: tuple[Any, ...] = ()
    values: tuple[float, ...] = ()

    @classmethod
    def of_bounds(cls, name: str, p: Parameter) -> Self:
        """An open side is NaN."""
        if isinstance(p, Choice):
            return cls(name, p, 0, len(p.options) - 1, step=1, options=tuple(p.options))
        if isinstance(p, Fidelity):
            return cls(name, p, last := len(p.levels) - 1, last, step=1, options=tuple(p.levels))
        if isinstance(p, Levels):
            return cls(name, p, min(p.values), max(p.values), bool(p.log), values=(*p.values,))
        low, high = (math.nan if edge is None else edge for edge in (p.low, p.high))
        return cls(name, p, low, high, p.log, not isinstance(p, Integer) and p.periodic, p.step)

    @property
    def free(self) -> bool:
        return self.high > self.low

    @property
    def condition(self) -> str:
        """Such as "if kind is tree or forest"."""
        when = getattr(self.parameter, "when", None) or {}
        parts = [f"{name} is {_wanted(wanted)}" for name, wanted in when.items()]
        return "if " + " and ".join(parts) if parts else ""

    def straight(self, values: Any) -> Any:
        return np.log(values) if self.log else values

    def to_unit(self, values: Any) -> Any:
        """0 at `low` and 1 at `high`."""
        low, high = self.straight(self.low), self.straight(self.high)
        return (self.straight(values) - low) / ((high - low) or 1)

    def from_unit(self, shares: np.ndarray) -> np.ndarray:
        if self.levels is not None:
            return self.levels[
                (shares * len(self.levels)).astype(int).clip(max=len(self.levels) - 1)
            ]
        low, high = self.straight(self.low), self.straight(self.high)
        values = low + shares * (high - low)
        return np.exp(values) if self.log else values

    @cached_property
    def levels(self) -> np.ndarray | None:
        """The allowed values, where they are few enough to be drawn one by one."""
        if self.values:
            few = self.options or len(self.values) <= MOST_LEVELS
            return np.array(self.values, float) if few else None
        if not self.step or (not self.options and self.high - self.low > MOST_LEVELS * self.step):
            return None
        count = math.floor((self.high - self.low) / self.step + 1e-9) + 1 - self.periodic
        return self.low + self.step * np.arange(count)

    def grid(self, count: int) -> np.ndarray:
        return self.from_unit(np.linspace(0, 1, count)) if self.levels is None else self.levels

    def placed(self, values: Any) -> Any:
        """Where they lie on its axis; NaN for an option that is not shown."""
        if self.options and self.values:
            found = np.asarray(values)[..., None] == self.values
            return np.where(found.any(-1), found.argmax(-1), np.nan)
        return self.low + (values - self.low) % (self.high - self.low) if self.periodic else values

    def text(self, value: float) -> str:
        if self.options and math.isfinite(value):
            return str(self.options[round(value)])
        return (
            f"{value:.0f}" if (self.step or self.values) and value.is_integer() else number(value)
        )

    def about(self, tried: np.ndarray, share: float) -> Self:
        """Narrowed to `share` of its width about the values `tried`, and closed on both sides."""
        if self.options or self.values or self.periodic or self.low == self.high:
            return self
        if not len(tried):  # it has never been active
            tried = np.array([edge for edge in (self.low, self.high) if math.isfinite(edge)] or [1])
        low, high, tried = (self.straight(v) for v in (self.low, self.high, tried))
        least, most = tried.min(), tried.max()
        if math.isnan(high - low):
            half = 0.55 * (most - least) or 0.5 * abs(most) or 0.5
        else:
            half = max(0.55 * (most - least), (high - low) * share / (1 if share >= 1 else 2))
        ends = (least + most) / 2 + np.array([-half, half])
        start, stop = np.exp(ends) if self.log else ends
        if self.step:
            anchor = next((edge for edge in (self.low, self.high) if math.isfinite(edge)), 0)
            start = anchor + math.floor((start - anchor) / self.step) * self.step
            stop = anchor + math.ceil((stop - anchor) / self.step) * self.step
            start = max(start, self.step) if self.log and math.isnan(self.low) else start
        start, stop = np.fmax(start, self.low), np.fmin(stop, self.high)
        return replace(self, low=float(start), high=float(stop))


def scales_for(parameters: Mapping[str, Parameter], rows: np.ndarray) -> list[Scale]:
    """The bounds, or less where the points `rows`, (n, p), kept to a small part of them.

    All are narrowed alike, so that the parameters can still be compared.
    """
    bounds = [Scale.of_bounds(name, parameter) for name, parameter in parameters.items()]
    columns = (column[~np.isnan(column)] for column in rows.T)
    pairs = [(s, np.fmin(np.fmax(c, s.low), s.high)) for s, c in zip(bounds, columns, strict=True)]
    spreads = [np.ptp(s.to_unit(c)) for s, c in pairs if s.free and len(c) and not s.options]
    share = ROOM * float(np.median(spreads)) if spreads and len(rows) > ENOUGH_TO_ZOOM else 1.0
    return [scale.about(column, share or 1.0) for scale, column in pairs]


def _wanted(wanted: Any) -> str:
    if not isinstance(wanted, list | tuple | set | frozenset | range | np.ndarray):
        return str(wanted)
    *others, last = sorted(map(str, wanted)) if isinstance(wanted, set | frozenset) else wanted
    return f"{', '.join(map(str, others))} or {last}" if others else str(last)


def number(value: float) -> str:
    return "" if math.isnan(value) else f"{value:.6g}"


def rounded(value: float) -> str:
    """To two digits, and 1200 rather than 1.2e+03."""
    return f"{float(f'{value:.2g}'):g}"
