"""Conditions on parameters as a TOML file writes them: { kind = "tree", layers = ">= 2" }."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from thalweg import AtLeast, AtMost, Fidelity
from thalweg.base.multiobjective.kinds import Limit
from thalweg.cli.goals import kind_of
from thalweg.cli.parameters import ParameterSpec
from thalweg.cli.text import is_number, spelled, unknown
from thalweg.space.conditions import Conditions
from thalweg.space.declaration import declare

Condition = dict[str, list[Any] | Limit]  # all of which must hold
Parameters = Mapping[str, ParameterSpec]
STRICT = {"<": -1, "under": -1, "below": -1, ">": 1, "over": 1, "above": 1}


def read_condition(given: Any, parameters: Parameters) -> Condition:
    if not isinstance(given, dict) or not given:
        raise ValueError(f'write a table, such as {{ solvent = ["water"] }}, not {given!r}')
    if wrong := [name for name in given if name not in parameters]:
        raise unknown("parameter", wrong[0], parameters)
    return {name: _wanted(name, value, parameters[name]) for name, value in given.items()}


def _wanted(name: str, given: Any, parameter: ParameterSpec) -> list[Any] | Limit:
    if isinstance(given, str) and not parameter.options:
        return _limit(name, given)
    values = given if isinstance(given, list) else [given]
    if not values:
        raise ValueError(f"the list for {name!r} is empty")
    return [value_of(name, value, parameter) for value in values]


def value_of(name: str, given: Any, parameter: ParameterSpec) -> Any:
    """The option that is meant, or a number."""
    if parameter.options:
        if len(matches := parameter.index.matching(given)) != 1:
            raise unknown(name, spelled(given), map(spelled, parameter.options))
        return matches[0]
    if not is_number(given):
        raise ValueError(f"{name!r} is a number, without quotes, not {given!r}")
    return given


def _limit(name: str, text: str) -> Limit:
    try:
        limit = kind_of(text)
    except ValueError:
        limit = None
    if not isinstance(limit, Limit):
        raise ValueError(
            f'{name!r} is a number: write 2, [2, 3], ">= 2" or "between 2 and 4", not {text!r}'
        )
    words = text.strip().lower()
    side = next((side for word, side in STRICT.items() if words.startswith(word)), 0)
    if side and "=" not in words and isinstance(limit, AtLeast | AtMost):
        return replace(limit, limit=math.nextafter(limit.limit, side * math.inf))
    return limit


def holds(condition: Condition, x: Mapping[str, Any]) -> bool:
    """Not where one of its parameters is inactive."""
    return all(
        name in x
        and (own.excess(own.sign * x[name]) <= 0 if isinstance(own, Limit) else x[name] in own)
        for name, own in condition.items()
    )


def with_conditions(parameters: Parameters) -> dict[str, ParameterSpec]:
    """Each `when` is read once all the parameters that it may name are known."""
    read = dict(parameters)
    for name, spec in parameters.items():
        if not isinstance(spec.kind, Fidelity) and spec.kind.when is not None:
            try:
                when = read_condition(spec.kind.when, parameters)
            except ValueError as error:
                raise ValueError(f"parameter {name!r}: when: {error}") from None
            read[name] = replace(spec, kind=replace(spec.kind, when=when))
    if any(spec.when for spec in read.values()):  # `is_active` would not return from a circle
        Conditions(declare(None, None, {name: spec.kind for name, spec in read.items()}))
    return read


def is_active(name: str, x: Mapping[str, Any], parameters: Parameters) -> bool:
    """Whatever `x` has for inactive parameters has no effect."""
    when = parameters[name].when
    return not when or (holds(when, x) and all(is_active(n, x, parameters) for n in when))
