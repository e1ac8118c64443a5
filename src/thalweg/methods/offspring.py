"""New points from good ones, by crossover and mutation."""

import numpy as np

from thalweg.space.domain import Domain

NEIGHBOURS = 4  # the nearest parents, among which a mate is drawn
FAR_MATES = 0.2  # the share that are drawn from all the parents instead
WIDEST, DECADES = 1.0, 2.0  # of a mutation, in search coordinates
OVERSHOOT = 0.5  # of the way from one parent to the other, beyond either


def offspring(
    domain: Domain, parents: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Points, (count, d), within the bounds and on the grid, and near to any known constraints.

    In equal shares they lie on the line through two parents, take each parameter from either, add
    the difference of two others to some, or only mutate.
    """
    shape, (first, *others) = (count, domain.dim), rng.integers(len(parents), size=(4, count))
    own, mates = parents[first], parents[_mates(domain, parents, first, others[0], rng)]
    if domain.conditions is not None:  # what a parent lacks comes from its mate, or else anew
        mates = np.where(domain.active(mates), mates, domain.anywhere(count, rng))
        own = np.where(domain.active(own), own, mates)
    kind = rng.integers(4, size=(count, 1))
    along = rng.uniform(-OVERSHOOT, 1 + OVERSHOOT, (count, 1))
    swapped = rng.random(shape) < 0.5
    difference = domain.offsets(parents[others[1]], parents[others[2]]) / 2
    U = own + (kind == 0) * along * domain.offsets(mates, own) + (kind == 2) * swapped * difference
    U = np.where(domain.categorical, own, U)
    U = np.where(swapped & ((kind == 1) | (domain.categorical & (kind == 0))), mates, U)
    # From one parameter to all of them, and always where the child would be its parent.
    mutating = (kind == 3) | (rng.random((count, 1)) < 0.3) | (own == U).all(1, keepdims=True)
    mutated = rng.random(shape) < float(domain.dim) ** -rng.uniform(0, 2, (count, 1)) / 2
    mutated[np.arange(count), rng.integers(domain.dim, size=count)] = True
    steps = WIDEST * 10 ** rng.uniform(-DECADES, 0, (count, 1)) * rng.standard_normal(shape)
    steps = np.copysign(np.maximum(abs(steps), domain.spacing(own)), steps)
    moved = U + steps
    if domain.categorical.any():
        moved = np.where(domain.categorical, domain.from_cube(rng.random(shape)), moved)
    return domain.snap(domain.approach(np.where(mutating & mutated, moved, U), parents[0]))


def _mates(
    domain: Domain, parents: np.ndarray, own: np.ndarray, far: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    if len(parents) <= NEIGHBOURS:
        return far
    numbers = parents[:, ~domain.categorical]
    squares = (numbers**2).sum(1) - 2 * numbers @ numbers.T
    for options in parents[:, domain.categorical].T:
        squares += 0.25 * (options[:, None] != options)
    near = squares.argsort(1)[own, rng.integers(1, NEIGHBOURS + 1, size=len(own))]
    return np.where(rng.random(len(own)) < FAR_MATES, far, near)
