"""Known constraints that have no slope: forbidden combinations, and at most so many ingredients.

Shapes: n points, with p declared parameters.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from thalweg.space.conditions import Rule, rule_for
from thalweg.space.declaration import Declaration

NOTHING = ("none", "false", "0", "0.0", "", "-")  # options that mean it, as text in lower case
NUDGES = 64  # nine in ten units need none, and few need more than some
REDRAWS = 8  # of a parameter in a forbidden combination, before a point is given up


@dataclass(frozen=True)
class Forbidden:
    """A known constraint: no point has all of these at once.

    Parameters
    ----------
    combination
        For each parameter a value, a list of them, or for numbers `AtLeast`, `AtMost` or `Between`:
        ``Forbidden({"solvent": ["THF", "ether"], "temperature": AtLeast(70)})``.
    """

    combination: Mapping[str, Any]


@dataclass(frozen=True)
class AtMostOf:
    """A known constraint: no point has more than `count` of these ingredients.

    Parameters
    ----------
    ingredients
        Names of parameters. A number is left out when it is 0, and a choice when it is None, False
        or "none". Otherwise, a dict from each name to the value that leaves it out.
    """

    count: int
    ingredients: Iterable[str] | Mapping[str, Any]


class Rules:
    """The checked rules, on rows. A parameter that is inactive takes no part in any.

    Attributes
    ----------
    forbidden
        The tests of each combination.
    limits
        Each count, with the value that leaves each ingredient out, by the parameter's index.
    """

    def __init__(
        self, rules: list[Any], table: Declaration, active: Callable[[np.ndarray], np.ndarray]
    ) -> None:
        self.active = active
        self.forbidden = [_tests(table, r.combination) for r in rules if isinstance(r, Forbidden)]
        self.limits = [_limit(table, r) for r in rules if isinstance(r, AtMostOf)]

    @property
    def named(self) -> list[int]:
        """The parameters that any rule is about."""
        tested = [test.parent for tests in self.forbidden for test in tests]
        return tested + [i for _, absent in self.limits for i in absent]

    def holding(self, rows: np.ndarray) -> np.ndarray:
        """Which rows keep every rule, (n,)."""
        active, kept = self.active(rows), np.ones(len(rows), bool)
        for tests in self.forbidden:
            kept &= ~_met(tests, rows, active)
        for count, absent in self.limits:
            which = list(absent)
            present = ~np.isclose(rows[:, which], list(absent.values()), rtol=1e-12, atol=0)
            kept &= (present & active[:, which]).sum(1) <= count
        return kept

    def mended(
        self,
        rows: np.ndarray,
        edges: np.ndarray,
        drawn: Callable[[], np.ndarray],
        rng: np.random.Generator,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rows with few changes, within the `edges`, (2, n, p), toward keeping the rules.

        Also which entries must now stay as they are. `drawn` gives as many random rows.
        """
        rows, held, movable = rows.copy(), np.zeros(rows.shape, bool), edges[0] < edges[1]
        for _ in range(REDRAWS if self.forbidden else 0):
            active, changing = self.active(rows), np.zeros(rows.shape, bool)
            for tests in self.forbidden:
                broken, named = _met(tests, rows, active), np.array([t.parent for t in tests])
                chances = rng.random((broken.sum(), len(named))) * movable[broken][:, named]
                changing[broken, named[chances.argmax(1)]] = True
            if not (changing & movable).any():
                break
            rows = np.where(changing & movable, drawn(), rows)
        for count, absent in self.limits:
            which, nothing = list(absent), np.array(list(absent.values()))
            low, high = edges[:, :, which]
            widths = np.where(np.isfinite(high - low) & (high > low), high - low, 1)
            shares = abs(rows[:, which] - nothing) / widths
            # Those that must be there come first, those that cannot be last, and ties are drawn.
            shares[(nothing < low) | (nothing > high)] = np.inf
            shares[((low == nothing) & (high == nothing)) | ~self.active(rows)[:, which]] = -1
            ranks = np.lexsort((rng.random(shares.shape), -shares)).argsort(1)
            dropped = (ranks >= count) & (low <= nothing) & (nothing <= high)
            rows[:, which] = np.where(dropped, nothing, rows[:, which])
            held[:, which] |= dropped
        return rows, held


def split_rules(
    constraints: Any, table: Declaration, active: Callable[[np.ndarray], np.ndarray]
) -> tuple[list[Any], Rules | None]:
    """The known constraints that are SciPy's, and the others."""
    several = isinstance(constraints, list | tuple)
    listed = [] if constraints is None else list(constraints) if several else [constraints]
    others = [c for c in listed if not isinstance(c, Forbidden | AtMostOf)]
    return others, Rules(listed, table, active) if len(others) < len(listed) else None


def reaching_zero(start: np.ndarray, unit: np.ndarray) -> np.ndarray:
    """Search units, changed in their last digits so that a 0 converts to them and back exactly."""
    for _ in range(NUDGES):
        unit = np.where(start / unit * unit == start, unit, np.nextafter(unit, np.inf))
    return unit


def _met(tests: list[Rule], rows: np.ndarray, active: np.ndarray) -> np.ndarray:
    return np.all([test.holds(rows) & active[:, test.parent] for test in tests], axis=0)


def index_of(table: Declaration, name: Any, what: str) -> int:
    """Of the parameter that `what` names: by its name, or its index where they have none."""
    keys: Any = table.names or range(len(table.low))
    if name not in keys:
        raise ValueError(f"{what} has {name!r}, which is not a parameter")
    return int(keys.index(name))


def matching(table: Declaration, name: Any, wanted: Any, what: str) -> Rule:
    """Whether a parameter has one of the values that `what` gives for it."""
    i = index_of(table, name, what)
    try:
        return rule_for(table, i, i, wanted)
    except ValueError as error:
        raise ValueError(f"{what} has {name!r} as {wanted!r}, but {error}") from None


def _tests(table: Declaration, combination: Any) -> list[Rule]:
    if not isinstance(combination, Mapping) or not combination:
        example = '{"solvent": "water", "base": ["NaH", "BuLi"]}'
        raise TypeError(f"Forbidden takes a dict such as {example}, not {combination!r}")
    return [matching(table, name, wanted, "Forbidden") for name, wanted in combination.items()]


def _limit(table: Declaration, rule: AtMostOf) -> tuple[int, dict[int, float]]:
    count, names = rule.count, rule.ingredients
    listed = isinstance(names, Iterable) and not isinstance(names, str)
    if not (isinstance(count, Integral) and count >= 0 and listed):
        raise TypeError(f'AtMostOf takes a count and names, as in AtMostOf(2, ["a", "b"]): {rule}')
    absent = {}
    for name in names:
        i = index_of(table, name, "AtMostOf")
        value = names[name] if isinstance(names, Mapping) else _nothing(table, i)
        if len(values := matching(table, name, [value], "AtMostOf").values) == 1:
            absent[i] = values[0]
    return int(count), absent


def _nothing(table: Declaration, i: int) -> Any:
    if i in table.options:
        found = [option for option in table.offered(i) if str(option).lower() in NOTHING]
    else:
        found = [0] * bool(table.low[i] <= 0 <= table.high[i])
    if not found and i not in table.when and table.low[i] < table.high[i]:
        raise ValueError(
            f"{table.label(i)}: AtMostOf needs a value that leaves it out, and it cannot be 0, None"
            ' or "none". Widen it, or give a dict from each ingredient to that value'
        )
    return found[0] if found else 0
