"""Which parameters exist at a point, given the values of others."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from numbers import Real
from typing import Any

import numpy as np

from thalweg.base.multiobjective.kinds import Limit
from thalweg.space.declaration import Declaration
from thalweg.space.parameters import position

FEW_VALUES = 16  # that are quicker to compare with one by one than to sort


@dataclass(frozen=True)
class Need:
    """What is asked of a parent: one of `values`, or without any, a value within `limits`."""

    values: tuple[float, ...] = ()
    limits: tuple[float, float] = (-np.inf, np.inf)

    def met_by(self, column: np.ndarray) -> np.ndarray:
        """NaN meets none."""
        if len(self.values) > FEW_VALUES:
            return np.isin(column, self.values)
        if self.values:
            return np.asarray((column[..., None] == self.values).any(-1))
        return np.asarray((self.limits[0] <= column) & (column <= self.limits[1]))


@dataclass(frozen=True, kw_only=True)
class Rule(Need):
    """What `child` needs of `parent`."""

    child: int
    parent: int

    def holds(self, rows: np.ndarray) -> np.ndarray:
        return self.met_by(rows[..., self.parent])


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
        self._children: dict[Rule, list[int]] = {}  # of rules that ask the same, which is usual
        for rule in sorted(rules, key=lambda rule: order.index(rule.parent)):
            self._children.setdefault(replace(rule, child=0), []).append(rule.child)
        self._in_range = np.ones(len(table.low), bool)
        needs: dict[int, set[Rule]] = {}  # of each parameter, with those of its parents
        for rule in self.rules:
            needs[rule.child] = {rule, *needs.get(rule.child, ()), *needs.get(rule.parent, ())}
        for child, own in needs.items():
            for parent in sorted({rule.parent for rule in own}):
                asked = [rule for rule in own if rule.parent == parent]
                if not _can_meet(asked):
                    raise ValueError(
                        f"{table.label(child)} can never exist: its `when` and those of its parents"
                        f" ask different things of {table.label(parent)}"
                    )
                bounds = Rule(
                    child=child, parent=parent, limits=(table.low[parent], table.high[parent])
                )
                self._in_range[child] &= _can_meet([*asked, bounds])

    def active(self, rows: np.ndarray) -> np.ndarray:
        """A mask like the rows, (..., p). What inactive parameters hold has no effect on it."""
        active = np.ones(rows.shape, bool)
        for rule, children in self._children.items():
            active[..., children] &= (active[..., rule.parent] & rule.holds(rows))[..., None]
        return active

    def reachable(self, start: np.ndarray, free: np.ndarray) -> np.ndarray:
        """Which parameters neither a fixed one nor a parent's bounds keep inactive, (p,)."""
        reachable = self._in_range.copy()
        for rule in self.rules:
            met = free[rule.parent] or rule.holds(start)
            reachable[rule.child] &= reachable[rule.parent] and met
        return reachable


class FreeConditions:
    """The same for the `free` parameters alone, while the others have their `start`.

    Attributes
    ----------
    parents
        (d,): which of them decide whether another exists.
    """

    def __init__(self, conditions: Conditions, start: np.ndarray, free: np.ndarray) -> None:
        self._conditions, self._start, self._free = conditions, start, free
        self._rules: list[list[Rule]] = [[] for _ in range(free.sum())]
        for rule in dict.fromkeys(replace(rule, child=0) for rule in conditions.rules):
            if free[rule.parent]:
                self._rules[free[: rule.parent].sum()].append(rule)
        self.parents = np.array(list(map(bool, self._rules)), bool)

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """Which exist at the points X, (..., d), in the user's units."""
        if X.shape[-1] == len(self._free):
            return self._conditions.active(X)
        rows = np.tile(self._start, (*X.shape[:-1], 1))
        rows[..., self._free] = X
        return self._conditions.active(rows)[..., self._free]

    def effect(self, j: int, values: np.ndarray) -> np.ndarray:
        """Which of the conditions on parent j each of its `values`, (n,), meets: (n, k)."""
        return np.column_stack([rule.met_by(values) for rule in self._rules[j]])

    def edges(self, j: int) -> np.ndarray:
        """The values that those conditions name."""
        named = np.concatenate([rule.values or rule.limits for rule in self._rules[j]])
        return named[np.isfinite(named)]


def _can_meet(rules: list[Rule]) -> bool:
    """Whether a number meets all these rules on one parent. If so, one that they name does."""
    named = np.concatenate([rule.values or rule.limits for rule in rules])
    return bool(np.all([rule.met_by(named) for rule in rules], axis=0).any())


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
            yield rule_for(table, i, parent, wanted)
        except ValueError as error:
            raise ValueError(f"{label}: when has {name!r} as {wanted!r}, but {error}") from None


def rule_for(table: Declaration, child: int, parent: int, wanted: Any) -> Rule:
    options = table.options.get(parent)
    if isinstance(wanted, Limit) and options is None:
        low, high = sorted(wanted.sign * edge for edge in wanted.allowed)
        return Rule(child=child, parent=parent, limits=(low, high))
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
    return Rule(child=child, parent=parent, values=tuple(sorted(map(float, listed))))
