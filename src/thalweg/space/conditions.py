"""Which parameters exist at a point, given the values of others."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from numbers import Real
from typing import Any

import numpy as np

from thalweg.base.multiobjective.kinds import Limit
from thalweg.space.declaration import Declaration
from thalweg.space.parameters import position


@dataclass(frozen=True)
class Rule:
    """`child` needs `parent` to be one of `values`, or without any, to lie within `limits`."""

    child: int
    parent: int
    values: tuple[float, ...] = ()
    limits: tuple[float, float] = (-np.inf, np.inf)

    def holds(self, rows: np.ndarray) -> np.ndarray:
        column = rows[..., self.parent]
        if self.values:
            return np.asarray((column[..., None] == self.values).any(-1))
        return np.asarray((self.limits[0] <= column) & (column <= self.limits[1]))


class Conditions:
    """The `when` of each parameter. An inactive one rests at its start, so that points are unique.

    Attributes
    ----------
    rules
        Those of a parent come before those of its children.
    """

    def __init__(self, table: Declaration) -> None:
        rules = [rule for i in table.when for rule in _rules(table, i)]
        parents = {i: [rule.parent for rule in rules if rule.child == i] for i in table.when}
        try:
            order = list(TopologicalSorter(parents).static_order())
        except CycleError as error:
            circle = " needs ".join(repr((table.names or ())[i]) for i in error.args[1])
            raise ValueError(f"the conditions go round in a circle: {circle}") from None
        self.rules = sorted(rules, key=lambda rule: order.index(rule.child))

    def active(self, rows: np.ndarray) -> np.ndarray:
        """A mask like the rows, (..., p). What inactive parameters hold has no effect on it."""
        active = np.ones(rows.shape, bool)
        for rule in self.rules:
            active[..., rule.child] &= active[..., rule.parent] & rule.holds(rows)
        return active

    def reachable(self, start: np.ndarray, free: np.ndarray) -> np.ndarray:
        """Which parameters no fixed one keeps inactive, (p,)."""
        reachable = np.ones(len(start), bool)
        for rule in self.rules:
            met = free[rule.parent] or rule.holds(start)
            reachable[rule.child] &= reachable[rule.parent] and met
        return reachable


def _rules(table: Declaration, i: int) -> Iterator[Rule]:
    when, names, label = table.when[i], table.names, table.label(i)
    if names is None:
        raise TypeError(f"{label}: `when` needs names; use space={{...}}")
    if not isinstance(when, Mapping):
        raise TypeError(f'{label}: when must be a dict, such as {{"kind": ["tree"]}}, not {when!r}')
    for name, wanted in when.items():
        if name not in names:
            raise ValueError(f"{label}: when has {name!r}, which is not a parameter")
        if not table.step[parent := names.index(name)] or parent == table.fidelity:
            raise ValueError(
                f"{label}: when has {name!r}, but can only depend on a Choice, an Integer, Levels"
                " or a Real with a step"
            )
        try:
            yield _rule(table, i, parent, wanted)
        except ValueError as error:
            raise ValueError(f"{label}: when has {name!r} as {wanted!r}, but {error}") from None


def _rule(table: Declaration, child: int, parent: int, wanted: Any) -> Rule:
    options = table.options.get(parent)
    if isinstance(wanted, Limit) and options is None:
        low, high = sorted(wanted.sign * edge for edge in wanted.allowed)
        return Rule(child, parent, limits=(low, high))
    several = isinstance(wanted, list | tuple | set | frozenset | range | np.ndarray)
    single = not several or (isinstance(wanted, tuple) and wanted in (options or ()))
    if not (listed := [wanted] if single else list(wanted)):
        raise ValueError("that is never met")
    if options is not None:
        try:
            listed = [position(options, value) for value in listed]
        except ValueError:
            raise ValueError(f"its options are {list(options)}") from None
    elif not all(isinstance(value, Real) for value in listed):
        raise ValueError("its values are numbers")
    return Rule(child, parent, tuple(sorted(map(float, listed))))
