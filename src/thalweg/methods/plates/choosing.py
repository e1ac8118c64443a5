"""A whole batch at once: what its shared parameters are, and which points it has."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from scipy.special import logsumexp

from thalweg.acquisition.batch import Batch
from thalweg.base.arrays import blocks
from thalweg.methods.plates import reasons
from thalweg.methods.plates.balance import balanced
from thalweg.methods.plates.menu import bred, drawn, every_point, tried, unseen
from thalweg.methods.protocol import Task
from thalweg.space.domain import Domain
from thalweg.space.restrictions import Restrictions, sharing
from thalweg.surrogate.training import TrainingData

LEAST_BALANCED = 4  # points from which a first batch with options, or any of a campaign, is a plate
LARGE = 24  # points in any batch, from which an ascent for each would be slow, and no better
BLOCK = 2048  # points that are scored at a time, which bounds the memory
SHORTLIST_EACH, MOST_SHORTLISTED = 60, 2000  # points for each well, and in all
ALIKE = 0.03  # of every range: points that are closer are one experiment, while others are left
GROUPS = 4  # values of the shared parameters for which a batch is worked out
STRATA = 8  # of a range that is shared, each of which counts as one value


class Judge(Protocol):
    """Fitted models and an acquisition on them, given the points that are under way."""

    @property
    def leaders(self) -> np.ndarray:
        """The best points so far, near which others are drawn."""

    @property
    def barred(self) -> np.ndarray:
        """The points that are not to be proposed again."""

    def batch(self, U: np.ndarray) -> Batch: ...

    def prospects(self, U: np.ndarray) -> list[str]:
        """What speaks for each point."""


def by_plate(task: Task, count: int) -> bool:
    """Whether a batch without restrictions is chosen here, and not point by point."""
    return task.domain.pool is not None or count >= (LEAST_BALANCED if task.laboratory else LARGE)


def first_by_plate(domain: Domain, count: int) -> bool:
    """The same of one that no model has a part in."""
    return count >= LEAST_BALANCED and bool(domain.categorical.any() or domain.transform.levels)


def noise_check(restrictions: Restrictions, wanted: Callable[[], np.ndarray | None]) -> np.ndarray:
    """The repeat that a search wants for learning the noise, if the batch can have it: (0 or 1, d).

    Candidates are tried once each until there is a sign of noise.
    """
    domain = restrictions.domain
    point = None if domain.pool is not None or restrictions.shared.any() else wanted()
    return np.empty((0, domain.dim)) if point is None or not domain.allows(point) else point[None]


@dataclass(frozen=True)
class Plate:
    """
    Attributes
    ----------
    start
        Opens a run, where it is allowed.
    design
        How many points the first design has in all.
    """

    restrictions: Restrictions
    trials: TrainingData
    start: np.ndarray
    design: int
    rng: np.random.Generator

    def chosen(
        self, judge: Judge | None, count: int, spread: int, repeat: np.ndarray
    ) -> tuple[np.ndarray, list[str]]:
        """Up to `count` points, of which the last `spread` need no judge, and their reasons.

        Any `repeat` follows them, since people may run only the first rows.
        """
        plate, taken = self, self.trials.taken
        points, why = taken[:0], list[str]()
        if judge is not None:
            plate, points = self._judged(judge, count - spread, count)
            prospects = judge.prospects(points) if len(points) else []
            why = reasons.explained(self.trials.domain, points, taken, prospects)
        elif count and self.restrictions.shared.any():
            plate = self._least_shared(count)
        others = plate._balanced(np.vstack([taken, points]), count - len(points))
        why += [reasons.unmodelled(len(self.trials.samples))] * len(others)
        return np.vstack([points, others, repeat]), why + [reasons.FOR_NOISE] * len(repeat)

    def _menu(self, taken: np.ndarray, count: int) -> tuple[np.ndarray, bool]:
        """Untried points, and whether they are all that there are."""
        listed = every_point(domain := self.restrictions.domain)
        menu = drawn(domain, count, self.rng) if listed is None else listed
        return unseen(menu, taken), listed is not None

    def _balanced(self, taken: np.ndarray, count: int) -> np.ndarray:
        domain, first = self.restrictions.domain, taken[:0]
        if not count:
            return first
        if not len(taken) and domain.allows(start := self.restrictions.today(self.start)):
            taken = first = start[None]
        menu, whole = self._menu(taken, count)
        wells = max(self.design, len(taken) + count - len(first))
        rest = balanced(domain, menu, taken, count - len(first), wells, whole, self.rng)
        return np.vstack([first, rest])

    def _least_shared(self, count: int) -> "Plate":
        """Without a model, the plate has the values that were used least, or else the start's."""
        restrictions, taken = self.restrictions, self.trials.taken
        menu, whole = self._menu(taken, count)
        if not len(menu):
            return self
        groups = self._groups(menu)
        sizes = np.minimum(np.bincount(groups)[groups], count) if whole else 0 * groups
        distances = abs(menu - self.start)[:, restrictions.shared].sum(1)
        uses = np.zeros(len(menu))
        for point in taken:
            uses += (abs(menu - point)[:, restrictions.shared] < 1 / STRATA).sum(1)
        point = menu[np.lexsort((distances, uses, -sizes))[0]]
        return replace(self, restrictions=sharing(restrictions, point))

    def _groups(self, U: np.ndarray) -> np.ndarray:
        """A number from 0 for each different value of the shared parameters."""
        domain, shared = self.restrictions.domain, self.restrictions.shared
        ranged = ~domain.listed & ~domain.categorical & (domain.counts > LARGE)
        values = np.where(ranged, np.round(U * STRATA), U)[:, shared]
        return np.unique(values, axis=0, return_inverse=True)[1].ravel()

    def _scored(self, judge: Judge, count: int) -> tuple[np.ndarray, np.ndarray]:
        def score(U: np.ndarray) -> np.ndarray:
            parts = (U[rows] for rows in blocks(len(U), BLOCK))
            return np.concatenate([[], *(judge.batch(V).scores(np.arange(len(V))) for V in parts)])

        if (U := every_point(domain := self.restrictions.domain)) is not None:
            U = unseen(U, judge.barred)
            U = U[self.rng.permutation(len(U))]  # so that the table's order breaks no ties
            return U, score(U)
        U, scores = bred(domain, judge.leaders, score, count, self.rng)
        new = ~tried(U, judge.barred)
        return U[new], scores[new]

    def _judged(self, judge: Judge, count: int, wells: int) -> tuple["Plate", np.ndarray]:
        U, scores = self._scored(judge, count)
        if not (self.restrictions.shared.any() and len(U)):
            return self, self._greedy(judge, U, scores, count)[0]
        # The best points of a group may all be alike, so only a whole batch shows its worth.
        groups, order = self._groups(U), np.argsort(-scores)
        order = order[np.argsort(groups[order], kind="stable")]
        members = np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
        hopes = [(min(len(m), wells), np.logaddexp.reduce(scores[m[:count]])) for m in members]
        options = []
        for k in sorted(range(len(members)), key=hopes.__getitem__)[-GROUPS:]:
            plate = replace(self, restrictions=sharing(self.restrictions, U[members[k][0]]))
            menu, menu_scores = plate._scored(judge, count)
            points, worth = plate._greedy(judge, menu, menu_scores, count)
            options.append(((min(len(menu), wells), worth), plate, points))
        return max(options, key=lambda option: option[0])[1:]

    def _greedy(
        self, judge: Judge, U: np.ndarray, scores: np.ndarray, count: int
    ) -> tuple[np.ndarray, float]:
        """The best point, then the best given that, and so on; and the log of their worth."""
        if count == 1 or not len(U):
            return U[np.argsort(-scores)[:1]], float(scores.max(initial=-np.inf))
        domain, size = self.restrictions.domain, min(SHORTLIST_EACH * count, MOST_SHORTLISTED)
        U = U[_shortlist(scores, max(size, 2 * count), self.rng)]
        batch, left, unlike = judge.batch(U), np.ones(len(U), bool), np.ones(len(U), bool)
        for point in self.trials.waiting:
            unlike &= _differing(domain, U, point)
        chosen, worth = list[int](), list[float]()
        for _ in range(min(count, len(U))):
            if chosen:
                batch.take(chosen[-1])
            rows = np.flatnonzero(unlike if unlike.any() else left)
            best = (fresh := batch.scores(rows)).argmax()
            chosen.append(rows[best])
            worth.append(fresh[best])
            left[rows[best]] = False
            unlike &= _differing(domain, U, U[rows[best]])
        return U[chosen], float(logsumexp(worth))


def _differing(domain: Domain, U: np.ndarray, point: np.ndarray) -> np.ndarray:
    return np.asarray((abs(domain.offsets(U, point)) > ALIKE).any(1))


def _shortlist(scores: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """The best rows, and ever fewer of the rest: the best may all be alike."""
    order = np.argsort(-scores)
    if len(order) <= size:
        return order
    # Each rank r is drawn with a weight of 1 / r.
    keys = rng.exponential(size=len(order)) * np.arange(len(order))
    keys[: size // 4] = 0
    return order[np.sort(np.argpartition(keys, size)[:size])]
