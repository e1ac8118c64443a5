"""A plate without a model: each factor's options equally often, and then pairs of them.

Shapes: n points on the menu, with d factors.
"""

import numpy as np

from thalweg.methods.plates.menu import tried
from thalweg.space.domain import Domain

MOST_STRATA = 24  # into which a range is cut, each of which should be tried
COARSE = 4  # the same for pairs of factors
OPTION_WEIGHT = 3  # an option that is left out is not learned of, as a number between two others is
UNSEEN_WEIGHT = 10  # times that while one has not been tried at all, which comes before the rest
RIVALS = 200  # equally balancing points, among which the pairs decide
MOST_REVISED = 5_000_000  # points on the menu times wells, up to which each well is chosen twice


class Balance:
    """Counts how often each level of each factor has been used. An inactive one has level −1."""

    def __init__(self, domain: Domain, menu: np.ndarray, taken: np.ndarray, wells: int) -> None:
        self.domain, strata = domain, min(max(wells, 2), MOST_STRATA)
        columns = list(zip(menu.T, domain.categorical, strict=True))
        self._fine = [_edges(column, np.inf if choice else strata) for column, choice in columns]
        self._coarse = [_edges(column, np.inf if choice else COARSE) for column, choice in columns]
        self.levels = self._levels(menu, self._fine)
        self._factors = np.arange(domain.dim)
        self._weights = np.where(domain.categorical, OPTION_WEIGHT, 1)
        # A level that is not on the menu is never the least used. The last column is level −1.
        self.counts = np.full((domain.dim, max(map(len, self._fine)) + 2), np.inf)
        self.counts[self._factors, self.levels] = 0
        self.counts[:, -1] = np.inf
        self.used = np.empty((0, domain.dim), int)
        self.add(taken)

    def _levels(self, U: np.ndarray, edges: list[np.ndarray]) -> np.ndarray:
        levels = np.column_stack([np.searchsorted(e, c) for e, c in zip(edges, U.T, strict=True)])
        return np.where(self.domain.active(U), levels, -1)

    def add(self, U: np.ndarray) -> None:
        offered = abs(self.domain.snap(U) - U) < 1e-9  # an option that is out stands for no other
        levels = np.where(offered | ~self.domain.categorical, self._levels(U, self._fine), -1)
        np.add.at(self.counts, (self._factors, levels), 1)
        self.used = np.vstack([self.used, self._levels(U, self._coarse)])

    def remove(self, u: np.ndarray, row: int) -> None:
        self.counts[self._factors, self._levels(u[None], self._fine)[0]] -= 1
        self.used = np.delete(self.used, row, axis=0)

    @property
    def surplus(self) -> np.ndarray:
        """By how much each level is ahead of the least used of its factor."""
        least = self.counts.min(1, keepdims=True)
        surplus = self.counts - np.where(np.isfinite(least), least, 0)
        surplus *= np.where((least == 0) & self.domain.categorical[:, None], UNSEEN_WEIGHT, 1)
        surplus[:, -1] = 0
        return np.asarray(surplus)

    def imbalance(self, U: np.ndarray | None = None) -> np.ndarray:
        """What each point would add to it; by default, each on the menu."""
        levels = self.levels if U is None else self._levels(U, self._fine)
        return np.asarray(self.surplus[self._factors, levels] @ self._weights)

    def repeated_pairs(self, U: np.ndarray) -> np.ndarray:
        levels = self._levels(U, self._coarse)[:, None]
        shared = ((levels == self.used) & (levels >= 0)).sum(2)
        return np.asarray((shared * (shared - 1)).sum(1))

    def recombined(self, menu: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Points made of the least used levels, which a drawn menu may not have at once."""
        least = (self.surplus[self._factors, self.levels] == 0) & (self.levels >= 0)
        columns = zip(menu.T, (least | ~least.any(0)).T, strict=True)
        return np.column_stack([rng.choice(column[ok], RIVALS) for column, ok in columns])


def _edges(values: np.ndarray, most: float) -> np.ndarray:
    """Between the different values, or between `most` equally large groups of them."""
    levels = np.unique(values)
    between = levels[:-1] / 2 + levels[1:] / 2
    if len(levels) <= most:
        return np.asarray(between)
    return np.asarray(between[np.arange(1, int(most)) * len(levels) // int(most) - 1])


def balanced(
    domain: Domain,
    menu: np.ndarray,
    taken: np.ndarray,
    count: int,
    wells: int,
    whole: bool,
    rng: np.random.Generator,
) -> np.ndarray:
    """Up to `count` points that complete those `taken` to a balanced design of about `wells`.

    The `menu` has none that are taken. Unless it is the `whole` of the rest, others may be made up.
    """
    if not (count := min(count, len(menu))):
        return menu[:0]
    menu = menu[rng.permutation(len(menu))]
    balance, free = Balance(domain, menu, taken, wells), np.ones(len(menu), bool)
    chosen: list[tuple[np.ndarray, int]] = []  # with their rows on the menu, or −1
    # The last wells have little choice, and what they leave unbalanced an early one can often mend.
    for turn in range(count * (1 + (whole and 1 < count <= MOST_REVISED / len(menu)))):
        if turn >= count:
            point, row = chosen.pop(0)
            balance.remove(point, len(taken))
            free[row] = True
        imbalance = np.where(free, balance.imbalance(), np.inf)
        rows = np.flatnonzero(imbalance == imbalance.min())
        rows = rng.choice(rows, RIVALS, replace=False) if len(rows) > RIVALS else rows
        U = menu[rows]
        if not whole:
            made = np.where(domain.listed, U[0], domain.snap(balance.recombined(menu, rng)))
            made = made[domain.allowing(made)]
            made = made[~tried(made, np.vstack([taken, *(point for point, _ in chosen)]))]
            U, rows = np.vstack([U, made]), np.append(rows, np.full(len(made), -1))
        best = np.lexsort((balance.repeated_pairs(U), balance.imbalance(U)))[0]
        free &= ~(menu == U[best]).all(1) if rows[best] < 0 else np.arange(len(menu)) != rows[best]
        chosen.append((U[best], rows[best]))
        balance.add(U[[best]])
    return np.array([point for point, _ in chosen])
