"""Points that are spread out without a model."""

import numpy as np

from thalweg.space.domain import Domain

SPREAD_CANDIDATES = 20  # the farthest of a few random points fills space, yet avoids the corners
SPREAD_MEMORY = 200  # older points are forgotten, so that the cost stays level
MAX_ENUMERATED = 20_000  # a larger grid is never so full that random draws miss the gaps


def separation(domain: Domain, U: np.ndarray, taken: np.ndarray) -> np.ndarray:
    """The distance from each of U, (m, d), to the nearest of `taken`, (n, d)."""
    squares = np.empty((len(U), len(taken)))
    for row, u in zip(squares, U, strict=True):
        offsets = domain.offsets(taken, u)
        row[:] = (np.where(domain.categorical, 0.5 * (offsets != 0), offsets) ** 2).sum(1)
    return np.sqrt(squares.min(1, initial=np.inf))


def spread_point(
    domain: Domain, taken: np.ndarray, rng: np.random.Generator, count: int = SPREAD_CANDIDATES
) -> np.ndarray:
    """An allowed point far from those `taken`, (n, d): the farthest of `count`."""
    count = count if domain.dim <= 100 else 1  # in many dimensions all points are far
    candidates = domain.approach(
        domain.from_cube(rng.random((count, domain.dim))), domain.box.mean(0)
    )
    farthest = separation(domain, candidates, taken[-SPREAD_MEMORY:]).argmax()
    return domain.admit(candidates[farthest], rng)


def among(point: np.ndarray, taken: np.ndarray) -> bool:
    return bool((taken == point).all(1).any())


def untried_point(domain: Domain, taken: np.ndarray, rng: np.random.Generator) -> np.ndarray | None:
    """An allowed point that is not among those `taken`; None if a finite domain has none left."""
    for _ in range(SPREAD_CANDIDATES):
        point = domain.admit(domain.from_cube(rng.random(domain.dim)), rng)
        if not among(point, taken):
            return point
    if domain.size > MAX_ENUMERATED + len(taken):
        return point
    seen = set(map(tuple, taken.tolist()))
    left = (u for u in domain.points() if tuple(u.tolist()) not in seen)
    return next((u for u in left if domain.region is None or domain.region.holds(u)), None)
