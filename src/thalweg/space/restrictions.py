"""What one batch has to keep to, beyond the space: today's conditions, and what is in stock."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from thalweg.space.conditions import Rule
from thalweg.space.domain import Domain
from thalweg.space.pool import SAME
from thalweg.space.rules import index_of, matching
from thalweg.space.space import Space

MOST_LISTED = 100_000  # levels of a parameter, for some to be excluded
MOST_SHOWN = 8  # values in a message


@dataclass(frozen=True)
class Restrictions:
    """
    Attributes
    ----------
    domain
        The part of the run's that is open to the batch, in the same coordinates.
    fixed
        (d,): the coordinates that are given, and NaN for the others.
    shared
        (d,): which parameters have one value throughout the batch.
    """

    domain: Domain
    fixed: np.ndarray
    shared: np.ndarray

    @classmethod
    def none(cls, domain: Domain) -> "Restrictions":
        return cls(domain, np.full(domain.dim, np.nan), np.zeros(domain.dim, bool))

    @property
    def fixes(self) -> bool:
        return not np.isnan(self.fixed).all()

    def today(self, U: np.ndarray) -> np.ndarray:
        """The points, had they been tried with the fixed values."""
        return np.where(np.isnan(self.fixed) | ~self.domain.active(U), U, self.fixed)

    def exact(self, space: Space, rows: np.ndarray) -> np.ndarray:
        """Decoded rows with the very numbers that were given, which may be beyond the bounds."""
        given = ~np.isnan(self.fixed)
        if self.domain.pool is not None:
            given &= ~self.domain.pool.columns
        rows[..., np.flatnonzero(space.free)[given]] = self.domain.transform.low[given]
        return np.asarray(space.at_rest(rows))


def read_restrictions(
    space: Space, fixed: Any = None, shared: Any = None, exclude: Any = None
) -> Restrictions | None:
    """None where nothing is asked for."""
    table, domain, pool = space.declared, space.domain, space.domain.pool
    fixed, exclude = _by_name("fixed", fixed), _by_name("exclude", exclude)
    single = isinstance(shared, str) or not isinstance(shared, Iterable)
    shared = [] if shared is None else [shared] if single else list(shared)
    barred = [
        matching(table, name, values, "exclude")
        for name, values in exclude.items()
        if not (isinstance(values, list | tuple | set) and not values)
    ]
    if not (fixed or shared or barred):
        return None
    given = {index_of(table, name, "fixed"): value for name, value in fixed.items()}
    row, together = _with_values(space, given), np.zeros(len(space.start), bool)
    together[[index_of(table, name, "shared") for name in shared]] = True
    together[list(given)], pinned = False, np.isin(np.arange(len(row)), list(given))
    table.refuse(together & space.labels, "it names each candidate, so it cannot be shared")
    listed = np.zeros(len(row), bool) if pool is None else pool.listed
    if any(rule.parent in given and rule.holds(row) for rule in barred):
        raise ValueError("a value is both fixed and excluded")
    outside = ~space.free & ~listed
    table.refuse(outside & (row != space.start), "it has one value; give it a range to vary it")
    if any(outside[rule.parent] and rule.holds(space.start) for rule in barred):
        raise ValueError("exclude rules out the only value of a parameter")
    barred = [rule for rule in barred if rule.parent not in given]
    if pool is not None:
        pool = pool[_open_rows(space, row, pinned, [r for r in barred if listed[r.parent]])]
    varying = space.free & ~listed
    levels = {r.parent: _remaining(space, r) for r in barred if varying[r.parent]}
    levels |= {i: row[[i]] for i in given if varying[i]}
    by_coordinate = {int(space.free[:i].sum()): values for i, values in levels.items()}
    try:
        narrowed = domain.narrowed(by_coordinate, pool)
    except ValueError:
        raise ValueError("no point meets the constraints under fixed and exclude") from None
    coordinates = np.where(pinned[space.free], space.encode(row), np.nan)
    return Restrictions(narrowed, coordinates, together[space.free])


def sharing(restrictions: Restrictions, u: np.ndarray) -> Restrictions:
    """These, once the shared parameters have the values that they have in u."""
    domain, shared, pool = restrictions.domain, restrictions.shared, restrictions.domain.pool
    if pool is not None:
        pool = pool[(pool.points == u)[:, shared & pool.columns].all(1)]
    x, own = domain.transform.to_user(u), shared if pool is None else shared & ~pool.columns
    narrowed = domain.narrowed({j: x[[j]] for j in np.flatnonzero(own).tolist()}, pool, haven=u)
    return replace(restrictions, domain=narrowed, shared=np.zeros_like(shared))


def _by_name(keyword: str, given: Any) -> dict[Any, Any]:
    if given is not None and not hasattr(given, "keys"):
        raise TypeError(f"{keyword} must be a dict from parameters to values, not {given!r}")
    return {} if given is None else dict(given)


def _with_values(space: Space, given: Mapping[int, Any]) -> np.ndarray:
    """The start, with these values. A measured number need not lie within its bounds."""
    table, pool = space.declared, space.domain.pool
    if space.names is None:
        row = space.read([given.get(i, value) for i, value in enumerate(space.start)], "fixed")
    else:
        row = space.read({space.names[i]: v for i, v in given.items()}, "fixed", space.start)
    stepped = space.free & (table.step > 0) & (True if pool is None else ~pool.listed)
    nearest = row.copy()
    nearest[space.free] = space.domain.transform.to_user(space.encode(row))
    reason = "fixed has {value}, which is not one of its values; a measured quantity is a Real"
    table.refuse(stepped & ~np.isclose(nearest, row, rtol=SAME, atol=0), reason, row)
    return np.where(stepped, nearest, row)


def _open_rows(space: Space, row: np.ndarray, pinned: np.ndarray, barred: list[Rule]) -> np.ndarray:
    """Which candidates have the `pinned` values of the row, and none that are barred."""
    table, pool = space.declared, space.domain.pool
    assert pool is not None
    resting, kept = ~space.active(pool.rows), np.ones(len(pool), bool)
    for i in np.flatnonzero(pinned & pool.listed).tolist():
        same = np.isclose(pool.rows[:, i], row[i], rtol=SAME, atol=0) | resting[:, i]
        if not same.any() and i not in table.options:
            values = np.unique(pool.rows[:, i])
            shown = ", ".join(f"{v:g}" for v in values[:MOST_SHOWN])
            raise ValueError(
                f"{table.label(i)}: no candidate has {row[i]:g}, only {shown}"
                f"{', …' * (len(values) > MOST_SHOWN)}. A quantity that is measured belongs in"
                " space, and not in the table"
            )
        kept &= same
    for rule in barred:
        kept &= ~rule.holds(pool.rows) | resting[:, rule.parent]
    if not kept.any():
        raise ValueError("no candidate is left under fixed and exclude")
    return kept


def _remaining(space: Space, rule: Rule) -> np.ndarray:
    """The values of a parameter that the rule does not bar."""
    table, i = space.declared, rule.parent
    j = int(space.free[:i].sum())
    if not (table.step[i] and space.domain.counts[j] <= MOST_LISTED):
        raise ValueError(f"{table.label(i)}: exclude takes options and levels, not part of a range")
    rows = np.zeros((int(space.domain.counts[j]), i + 1))
    rows[:, i] = space.domain.values(j)
    if not len(values := rows[~rule.holds(rows), i]):
        raise ValueError(f"{table.label(i)}: exclude rules out all of its values")
    return values
