"""The points that a batch is chosen from: every allowed one, or where they are too many, a draw."""

from collections.abc import Callable

import numpy as np

from thalweg.methods.offspring import offspring
from thalweg.space.domain import Domain
from thalweg.space.pool import first_of_each, keys_of

MOST_LISTED = 20_000  # points of a grid; beyond that, a draw that is bred from does as well
MOST_JOINED = 200_000  # the same for candidates times the levels of other parameters
DRAWN, DRAWN_EACH = 1000, 6  # points of each kind: at least, and for each that is wanted
LEAST_HOLDING = 2  # for each that is wanted; with fewer, points are repaired one by one
PARENTS, BROOD = 12, 200
JITTERS = (0.1, 0.03, 0.01, 0.003)  # of each generation, in search coordinates


def every_point(domain: Domain) -> np.ndarray | None:
    """All that are allowed, (n, d); None if they are too many."""
    pool = domain.pool
    U = np.zeros((1, domain.dim)) if pool is None else pool.points
    if not len(others := np.flatnonzero(~domain.listed)):
        return U
    most = MOST_LISTED if pool is None else max(MOST_JOINED, len(pool))
    if len(U) * np.prod(np.minimum(domain.counts[others], most + 1)[:60]) > most:
        return None
    t = domain.transform
    X = t.to_user(U)
    for j in others.tolist():
        values = domain.values(j)
        X = np.repeat(X, len(values), axis=0)
        X[:, j] = np.resize(values, len(X))
    U = np.where(domain.listed, U.repeat(len(X) // len(U), 0), domain.snap(t.to_search(X)))
    U = U if domain.conditions is None else distinct(U)
    return U if domain.region is None else U[domain.region.holding(U)]


def drawn(domain: Domain, wanted: int, rng: np.random.Generator) -> np.ndarray:
    """Allowed points from anywhere, enough to choose `wanted` from."""
    pool, count = domain.pool, max(DRAWN, DRAWN_EACH * wanted)
    if pool is not None:
        count = max(count, len(pool))
    U = domain.from_cube(rng.random((count, domain.dim)))
    U = U if pool is None else pool.joined(np.arange(count) % len(pool), U)
    held = allowed(domain, U)
    if (lacking := LEAST_HOLDING * wanted + PARENTS - len(held)) > 0 and domain.region is not None:
        held = np.vstack([held, *(domain.admit(u, rng) for u in U[:lacking])])
    return distinct(held)


def allowed(domain: Domain, U: np.ndarray) -> np.ndarray:
    """Those of the points that can be moved cheaply to where they are allowed."""
    U = np.where(domain.listed, U, domain.snap(domain.approach(U, domain.snap(domain.middle))))
    return U[domain.allowing(U)]


def bred(
    domain: Domain,
    leaders: np.ndarray,
    score: Callable[[np.ndarray], np.ndarray],
    wanted: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Allowed points and their scores: from anywhere, near the leaders, and near the best found."""
    U = drawn(domain, wanted, rng)
    if len(leaders):
        count = max(DRAWN, DRAWN_EACH * wanted)
        U = distinct(np.vstack([U, children(domain, leaders, count, rng)]))
    scores = score(U)
    for jitter in JITTERS:
        if not len(parents := U[np.argsort(-scores)[:PARENTS]]):
            break
        if len(new := unseen(distinct(children(domain, parents, BROOD, rng, jitter)), U)):
            U, scores = np.vstack([U, new]), np.append(scores, score(new))
    return U, scores


def children(
    domain: Domain, parents: np.ndarray, count: int, rng: np.random.Generator, jitter: float = 0.0
) -> np.ndarray:
    """Allowed points that are bred from the parents, and as many that are `jitter` from one."""
    parents = np.where(domain.listed, parents, domain.snap(parents))
    own = parents[np.minimum(rng.geometric(0.3, count), len(parents)) - 1]
    near = own + jitter * rng.standard_normal(own.shape) * ~domain.categorical
    U = np.vstack([offspring(domain, parents, count, rng), *[near] * bool(jitter)])
    return allowed(domain, np.where(domain.listed, np.resize(own, U.shape), U))


def tried(U: np.ndarray, taken: np.ndarray) -> np.ndarray:
    """Which of the points U are among those `taken`."""
    known = set(keys_of(taken))
    return np.fromiter((key in known for key in keys_of(U)), bool, len(U))


def unseen(U: np.ndarray, taken: np.ndarray) -> np.ndarray:
    return np.asarray(U[~tried(U, taken)])


def distinct(U: np.ndarray) -> np.ndarray:
    return np.asarray(U[first_of_each(U)])
