"""The shape that conditions give a domain: the arms of its forks, and the branch at a point."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from thalweg.space.domain import Domain
from thalweg.space.transform import Transform

EXAMPLES = 1000  # random points; an arm that none of them reaches is left to the model
MOST_OPTIONS = 12  # of a parent that are arms each. With more, those that have the same effect join
ADMITTED = 3  # of an arm's examples that are tried against the known constraints
REACH = 1000  # levels of a parent, either way, that one branch may span


class Tree:
    """An arm is a set of one parent's values that have the same effect on which parameters exist.

    There are few arms even where their combinations, the branches, are many.

    Attributes
    ----------
    examples
        (m, d): random points, which at each fork take every arm equally often.
    sizes, counts
        For each arm: the parameters that it usually leaves to tune, and its distinct examples.
    widest, broadest
        The most parameters that exist at once, and the most arms of one fork.
    """

    def __init__(self, domain: Domain) -> None:
        assert domain.conditions is not None
        self.domain, self.conditions, t = domain, domain.conditions, domain.transform
        rng = np.random.default_rng(0)
        X = t.to_user(domain.anywhere(EXAMPLES, rng))
        self._forks: dict[int, np.ndarray] = {}  # by parent, the effect of each arm
        for j in np.flatnonzero(self.conditions.parents).tolist():
            edges = np.add.outer(self.conditions.edges(j), [-t.step[j], 0, t.step[j]])
            values = _on_grid(t, j, np.append(np.unique(X[:, j]), edges))
            self._forks[j], arms = np.unique(self._effect(j, values), axis=0, return_inverse=True)
            shares = 1 / np.bincount(arms.ravel())[arms.ravel()]
            X[:, j] = rng.choice(values, EXAMPLES, p=shares / shares.sum())
        self.examples = domain.snap(t.to_search(X))
        members, active = self.members(self.examples), domain.active(self.examples)
        self.widest, self.broadest = int(active.sum(1).max()), max(map(len, self._forks.values()))
        tuned = (active & ~self.conditions.parents).sum(1)
        self.sizes = tuned @ members / np.maximum(members.sum(0), 1)
        self.counts = self.members(np.unique(self.examples, axis=0)).sum(0)
        for arm, inside in enumerate(members.T if domain.region else ()):
            admitted = (domain.admit(u, rng)[None] for u in self.examples[inside][:ADMITTED])
            if not domain.allowing(self.examples[inside]).any():
                self.counts[arm] *= any(self.members(U)[0, arm] for U in admitted)

    def members(self, U: np.ndarray) -> np.ndarray:
        """Which arms each of the points U, (n, d), lies on: (n, arms)."""
        X = self.domain.transform.to_user(U)
        active, columns = self.conditions(X), [np.empty((len(U), 0), bool)]
        for j, effects in self._forks.items():
            columns.append((self._effect(j, X[:, j])[:, None] == effects).all(2) & active[:, [j]])
        return np.hstack(columns)

    def _effect(self, j: int, values: np.ndarray) -> np.ndarray:
        domain = self.domain
        few = domain.categorical[j] and domain.upper[j] - domain.lower[j] < MOST_OPTIONS
        return values[:, None] if few else self.conditions.effect(j, values)


@lru_cache(maxsize=4)
def tree_of(domain: Domain) -> Tree:
    return Tree(domain)


def most_active(domain: Domain) -> int:
    """The most parameters that exist at once, which is what a local search has to deal with."""
    return domain.dim if domain.conditions is None else tree_of(domain).widest


class Branch:
    """The points about `point` at which the same parameters exist, and whose parents have the same
    options.

    Attributes
    ----------
    free
        (d,): which parameters vary on it.
    """

    def __init__(self, domain: Domain, point: np.ndarray) -> None:
        assert domain.conditions is not None
        self.outer, self.point, t = domain, point, domain.transform
        x, active = t.to_user(point), domain.active(point)
        self._parents = domain.conditions.parents & active
        self._low, self._high = np.where(self._parents, x, [t.low, t.high])
        ordered = self._parents & ~domain.categorical & ~t.periodic
        for j in np.flatnonzero(ordered).tolist():
            values = t.levels.get(j, _on_grid(t, j, x[j] + t.step[j] * np.arange(-REACH, REACH)))
            effects = domain.conditions.effect(j, values)
            runs = np.append(0, np.cumsum((effects[1:] != effects[:-1]).any(1)))
            self._low[j], self._high[j] = values[runs == runs[abs(values - x[j]).argmin()]][[0, -1]]
        self.free = active & (self._low < self._high)

    def contains(self, U: np.ndarray) -> np.ndarray:
        """Of each of the points U, (..., d). Past results may have options that are gone."""
        t, parents = self.outer.transform, self._parents
        X = np.where(self.outer.categorical, t.origin + U.round(), t.to_user(U))[..., parents]
        return np.asarray(((self._low[parents] <= X) & (self._high[parents] >= X)).all(-1))

    def outward(self, V: np.ndarray) -> np.ndarray:
        """Points of `domain` as points of the whole."""
        U = np.tile(self.point, (*V.shape[:-1], 1))
        U[..., self.free] = V
        return U

    def domain(self) -> Domain:
        """The branch on its own, without conditions. Its coordinates are those of the whole."""
        outer, free = self.outer, self.free
        whole = replace(outer.transform, low=self._low, high=self._high)
        place = {int(j): k for k, j in enumerate(np.flatnonzero(free))}
        levels = {
            place[j]: values[(whole.low[j] <= values) & (values <= whole.high[j])]
            for j, values in whole.levels.items()
            if free[j]
        }
        columns = {name: getattr(whole, name)[free] for name in whole.__match_args__[:-1]}
        t = Transform(**columns, levels=levels)
        region = outer.region and outer.region.holding_still(t, whole.to_user(self.point), free)
        kinds = outer.categorical[free], outer.anchored[free], region, outer.fixed_choices
        inner = Domain(t, *kinds, outer.guessed[free])
        inner.descriptors = {place[j]: rows for j, rows in outer.descriptors.items() if free[j]}
        return inner


def _on_grid(t: Transform, j: int, values: np.ndarray) -> np.ndarray:
    """The distinct values of parameter j that are nearest to these."""
    X = np.tile(t.origin, (len(values), 1))
    X[:, j] = np.clip(values, t.low[j], t.high[j])
    return np.unique(t.to_user(t.to_search(X))[:, j])
