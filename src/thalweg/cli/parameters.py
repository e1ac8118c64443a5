"""Parameters as a TOML file or `--param` declares them."""

import re
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from thalweg import Choice, Fidelity, Integer, Levels, Real
from thalweg.cli.tables.options import OptionIndex
from thalweg.cli.text import is_number, unknown

NUMBERS, SWITCHES = ("low", "high", "step", "scale"), ("log", "periodic")
OF_ANY = ("start", "previously", "prior", "when")
KEYS = (*NUMBERS, *SWITCHES, "type", "choices", "levels", "features", "fidelity", "cost", *OF_ANY)
ON_STEP = 1e-6  # as a share of the step
TYPES = {"int": True, "integer": True, "float": False, "real": False}


@dataclass(frozen=True)
class ParameterSpec:
    """A parameter. Evenly spaced levels have a step, and only uneven ones are `Levels`."""

    kind: Real | Integer | Levels | Choice | Fidelity
    start: Any = None
    scale: float | None = None
    previously: Any = None  # its value in the trials from before it was a parameter
    prior: tuple[float, float] | None = None  # a mean and a standard deviation
    listed: tuple[float, ...] = ()  # levels that are evenly spaced, and so have a step

    @property
    def options(self) -> tuple[Any, ...]:
        """Those of an unordered choice, or the levels of a fidelity."""
        if isinstance(self.kind, Fidelity):
            return tuple(self.kind.levels)
        return tuple(self.kind.options) if isinstance(self.kind, Choice) else ()

    @cached_property
    def index(self) -> OptionIndex:
        return OptionIndex(self.options)

    @property
    def levels(self) -> tuple[float, ...]:
        return tuple(self.kind.values) if isinstance(self.kind, Levels) else ()

    @property
    def when(self) -> dict[str, Any]:
        return {} if isinstance(self.kind, Fidelity) else dict(self.kind.when or {})

    @property
    def resting(self) -> Any:
        """What stands for it while it is inactive, where something has to."""
        return (self.options or self.bounds)[0] if self.start is None else self.start

    @property
    def smooth(self) -> bool:
        return isinstance(self.kind, Real) and self.kind.step is None

    @property
    def bounds(self) -> tuple[float, float]:
        if isinstance(self.kind, Choice | Levels | Fidelity):
            return self.levels[0], self.levels[-1]
        low, high = self.kind.low, self.kind.high
        return -np.inf if low is None else low, np.inf if high is None else high

    def spans(self, value: Any) -> bool:
        """Whether the value is among the options, or within the bounds."""
        if self.options:
            return value in self.index.matching(value)
        return is_number(value) and self.bounds[0] <= value <= self.bounds[1]

    def allows(self, value: Any) -> bool:
        """Whether it is also on the levels or the steps."""
        if not self.spans(value) or self.levels:
            return value in self.levels
        step, low = getattr(self.kind, "step", None), getattr(self.kind, "low", None) or 0
        return not step or abs((steps := (value - low) / step) - round(steps)) < ON_STEP


def declare(name: str, entry: Any) -> ParameterSpec:
    try:
        spec = _from_table(entry)
        value = entry.get("previously")
        if not (value is None or is_number(value) or (spec.options and type(value) in (str, bool))):
            wanted = "an option" if spec.options else "a number, without quotes"
            raise ValueError(f"previously must be {wanted}, not {value!r}")
        if not isinstance(spec.kind, Fidelity):
            spec = replace(spec, kind=replace(spec.kind, when=entry.get("when")))
        return replace(spec, previously=value, prior=_prior(entry.get("prior"), spec))
    except ValueError as error:
        raise ValueError(f"parameter {name!r}: {error}") from None


def _prior(given: Any, spec: ParameterSpec) -> tuple[float, float] | None:
    if given is None:
        return None
    if isinstance(spec.kind, Choice | Levels):
        raise ValueError("choices and uneven levels cannot have a prior")
    pair = list(map(typed, re.split(r"±|\+/?-", given))) if isinstance(given, str) else []
    if isinstance(given, dict) and given.keys() == {"mean", "sd"}:
        pair = [given["mean"], given["sd"]]
    if len(pair) != 2 or not all(map(is_number, pair)) or pair[1] <= 0:
        raise ValueError(
            f"write prior = {{ mean = 0.3, sd = 0.1 }}, with sd above 0, not {given!r}"
        )
    return pair[0], pair[1]


def _from_table(entry: Any) -> ParameterSpec:
    if not isinstance(entry, dict):
        raise ValueError(
            f"write {{ low = 0, high = 1 }}, {{ levels = [...] }} or {{ choices = [...] }}, not"
            f" {entry!r}. Settings go above [parameters]"
        )
    for key, value in entry.items():
        if key not in KEYS:
            raise unknown("key", key, KEYS)
        if key in NUMBERS and not is_number(value):
            raise ValueError(f"{key} must be a number, without quotes, not {value!r}")
        if key in SWITCHES and not isinstance(value, bool):
            raise ValueError(f"{key} must be true or false, not {value!r}")
    if entry.keys() & {"fidelity", "cost"}:
        return _fidelity(entry)
    for key in ("choices", "levels"):
        if key in entry:
            if extra := entry.keys() - {key, *OF_ANY, "log" * (key == "levels")}:
                raise ValueError(f"{key} cannot be combined with {min(extra)}")
            return _listed(key, entry[key], entry.get("start"), entry.get("log"))
    return ParameterSpec(_range(entry), entry.get("start"), entry.get("scale"))


def _fidelity(entry: dict[str, Any]) -> ParameterSpec:
    if not isinstance(entry.get("fidelity"), list):
        raise ValueError(
            "write { fidelity = [16, 32, 64], cost = [1, 8, 64] }, the real thing last"
        )
    if extra := entry.keys() - {"fidelity", "cost", "previously"}:
        raise ValueError(f"fidelity cannot be combined with {min(extra)}")
    cost = entry.get("cost")
    if cost is not None and not (isinstance(cost, list) and all(map(is_number, cost))):
        raise ValueError(f"cost must be a list with a number for each level, not {cost!r}")
    return ParameterSpec(Fidelity(_listed("fidelity", entry["fidelity"], None, None).options, cost))


def _range(entry: dict[str, Any]) -> Real | Integer:
    if "start" not in entry and not entry.keys() >= {"low", "high"}:
        raise ValueError("it needs low and high, or a start")
    if (kind := str(entry.get("type", "real")).lower()) not in TYPES:
        raise unknown("type", kind, TYPES)
    low, high, log = entry.get("low"), entry.get("high"), entry.get("log", False)
    periodic = entry.get("periodic", False)
    if not TYPES[kind]:
        return Real(low, high, log=log, step=entry.get("step"), periodic=periodic)
    if periodic:
        raise ValueError("an integer cannot be periodic; use step = 1 in place of the type")
    return Integer(low, high, log=log, step=entry.get("step", 1))


def _listed(key: str, values: Any, start: Any, log: bool | None) -> ParameterSpec:
    if not isinstance(values, list) or not values:
        raise ValueError(f"{key} must be a list with something in it, not {values!r}")
    seen = set()
    for value in values:
        if not (is_number(value) or (key != "levels" and isinstance(value, str | bool))):
            raise ValueError(
                f"{key} cannot hold {value!r}; text goes in choices, numbers in either"
            )
        if value in seen:
            raise ValueError(f"{key} has {value!r} twice")
        seen.add(value)
    if start is not None and start not in values:
        raise ValueError(f"its start, {start!r}, is not among its {key}")
    if key != "levels":
        return ParameterSpec(Choice(values), start)
    levels = sorted(values)
    gaps = {Decimal(str(above)) - Decimal(str(below)) for below, above in pairwise(levels)}
    if len(gaps) > 1 or log:
        return ParameterSpec(Levels(levels, log=log), start)
    step = gaps.pop() if gaps else 1
    kind: Real | Integer = Real(levels[0], levels[-1], step=float(step))
    if all(isinstance(level, int) for level in levels):
        kind = Integer(levels[0], levels[-1], step=int(step))
    return ParameterSpec(kind, start, listed=tuple(levels))


def from_flag(flag: str) -> tuple[str, dict[str, Any]]:
    """The name and the table that `x=0:1:log` or `kind=a,b` stands for."""
    if found := re.fullmatch(r"(.+)\s+when\s+(.+?)\s*(?:=|(?=[<>]))\s*(.+)", flag):
        name, table = from_flag(found[1])
        wanted = found[3] if found[3][0] in "<>" else [*map(typed, found[3].split(","))]
        return name, table | {"when": table.get("when", {}) | {found[2]: wanted}}
    name, _, spec = (part.strip() for part in flag.partition("="))
    if not name or not spec:
        raise ValueError(f"--param {flag}: write NAME=LOW:HIGH, or NAME=a,b,c for choices")
    if found := re.fullmatch(r"([^:]+):\s*fidelity(?:\s*:\s*cost\s*=(.+))?", spec):
        (levels,) = from_flag(f"{name}={found[1]}")[1].values()
        costs = {"cost": [*map(typed, found[2].split(","))]} if found[2] else {}
        return name, {"fidelity": levels, **costs}
    if ":" not in spec:
        options = [option.strip() for option in spec.split(",")]
        if len(options) == 1 and not is_number(typed(spec)):
            raise ValueError(f"--param {flag}: write a range as LOW:HIGH, and choices as a,b,c")
        numbers = [typed(option) for option in options]
        # A program may need 01 or 3.10 as it was typed.
        numeric = all(
            is_number(number) and (str(number) == option or "e" in option.lower())
            for number, option in zip(numbers, options, strict=True)
        )
        return name, {"levels": numbers} if numeric else {"choices": options}
    low, high, *words = (part.strip() for part in spec.split(":"))
    table = {key: typed(edge) for key, edge in (("low", low), ("high", high)) if edge}
    for word in words:
        key, given, value = word.partition("=")
        table |= {"type": key} if key in TYPES else {key: typed(value) if given else True}
    return name, table


def typed(text: str) -> Any:
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            pass
    return text
