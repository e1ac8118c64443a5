"""Finds where a `Worth` is highest: many random points, then an ascent from the best few."""

import contextlib

import numpy as np
from scipy.optimize import Bounds, minimize

from thalweg.methods.bayesian.worth import Worth
from thalweg.space.domain import Domain

FAR, NEAR = 128, 192  # candidates over the whole box, and about the best points
DECADES = 3.5  # of distance from a best point, below a lengthscale, that near candidates span
ASCENTS = 3  # made at once, which costs little more than one
ASCENT_EVALUATIONS = 12  # more give a higher score, but no better runs
LIMITED_EVALUATIONS = 40  # under measured constraints, where the top is on a narrow ridge
TRIES = 20  # of the worthiest points that may turn out to be taken, before any free one will do
REPAIRS = 3  # candidates brought inside the known constraints, which is slow


def ranked_points(
    worth: Worth, domain: Domain, box: np.ndarray, best: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Points of `box`, (2, d), the worthiest first. `best`, (k, d), are good points, in order."""
    reach = np.minimum(worth.model.lengths, box[1] - box[0])
    U = np.vstack([_far(domain, box, rng), _near(domain, box, best, reach, rng)])
    if domain.region is not None:
        U = domain.region.approach(U, best[0], domain)
    U = domain.snap(U)
    worth = worth.scaled_to(U)
    score = worth(U)
    order = np.argsort(-score)
    if domain.region is not None:
        top = _inside_region(worth, domain, box, U[order], best[0], reach, rng)
        return np.vstack([top[np.argsort(-worth(top))], U[order]])
    starts = U[np.unique([*order[: ASCENTS - 1], score[:FAR].argmax()])]
    ends = _climb(worth, domain, box, starts, reach, best[0])
    if domain.discrete.any():
        ends = np.vstack([ends, _neighbours(domain, ends[worth(ends).argmax()], rng)])
    return np.vstack([ends, U])[np.argsort(-np.append(worth(ends), score), kind="stable")]


def _far(domain: Domain, box: np.ndarray, rng: np.random.Generator, count: int = FAR) -> np.ndarray:
    margin = domain.spacing(box) / 2  # so that the end levels get their share
    return rng.uniform(box[0] - margin[0], box[1] + margin[1], (count, domain.dim))


def _near(
    domain: Domain, box: np.ndarray, best: np.ndarray, reach: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Steps of every size, half of them from the very best, some with a discrete jump."""
    d, rows = domain.dim, np.minimum(rng.geometric(0.5, NEAR), len(best)) - 1
    sizes = 10 ** rng.uniform(-DECADES, 0, (NEAR, 1)) / d**0.5
    U = best[rows] + sizes * reach * ~domain.categorical * rng.standard_normal((NEAR, d))
    if count := domain.discrete.sum():
        jumps = domain.discrete & (rng.random((NEAR, d)) < 0.6 / count)
        beside = U + rng.choice([-1, 1], (NEAR, d)) * domain.spacing(best[0])
        U = np.where(jumps, np.where(domain.categorical, _far(domain, box, rng, NEAR), beside), U)
    return np.clip(U, *_walls(domain, box))


def _neighbours(domain: Domain, point: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The point with one discrete parameter changed: up and down, or to other options."""
    which = np.repeat(np.flatnonzero(domain.discrete), 4)
    rows, U = np.arange(len(which)), np.tile(point, (len(which), 1))
    beside = point[which] + np.resize([1, -1, 2, -2], len(which)) * domain.spacing(point)[which]
    other = domain.from_cube(rng.random(U.shape))[rows, which]
    U[rows, which] = np.where(domain.categorical[which], other, beside)
    return domain.snap(U)


def _walls(domain: Domain, box: np.ndarray) -> np.ndarray:
    return np.where(domain.period > 0, [[-np.inf], [np.inf]], box)


def _strides(domain: Domain, U: np.ndarray, best: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """First steps from U, (k, d). The score has finer features the nearer it is to `best`."""
    distances = np.linalg.norm(domain.offsets(U, best) / reach * ~domain.categorical, axis=1)
    return np.clip(0.5 * distances, 1e-5, 0.3)[:, None] * reach


def _climb(
    worth: Worth,
    domain: Domain,
    box: np.ndarray,
    U: np.ndarray,
    reach: np.ndarray,
    best: np.ndarray,
) -> np.ndarray:
    """Ascend with integers taken as real, round them, and let the rest adapt to that."""
    stages = [~domain.categorical]
    if (domain.discrete & ~domain.categorical).any():
        stages.append(~domain.discrete)
    for moving in filter(np.any, stages):
        strides = _strides(domain, U, best, reach)
        U = domain.snap(_ascend(worth, U, strides, moving, _walls(domain, box)))
    return U


def _ascend(
    worth: Worth, U: np.ndarray, strides: np.ndarray, moving: np.ndarray, walls: np.ndarray
) -> np.ndarray:
    """L-BFGS-B on the sum of the scores of all of U, (k, d), each keeping its own best."""
    low, high = (np.where(moving, (wall - U) / strides, 0).ravel() for wall in walls)
    highest, ends, calls = np.full(len(U), -np.inf), U.copy(), 0

    most = LIMITED_EVALUATIONS if worth.limits else ASCENT_EVALUATIONS

    def loss(v: np.ndarray) -> tuple[float, np.ndarray]:
        nonlocal calls
        if (calls := calls + 1) > most:
            raise StopIteration
        points = U + strides * v.reshape(U.shape)
        score, gradient = worth.with_gradient(points)
        better = score > highest
        highest[better], ends[better] = score[better], points[better]
        # Far below its best, a log score is so steep that a line search would only creep back.
        drop = highest - score
        return (np.log1p(drop) - highest).sum(), -(gradient * strides / (1 + drop[:, None])).ravel()

    with contextlib.suppress(StopIteration):
        minimize(loss, np.zeros(U.size), jac=True, method="L-BFGS-B", bounds=Bounds(low, high))
    return ends


def _inside_region(
    worth: Worth,
    domain: Domain,
    box: np.ndarray,
    U: np.ndarray,
    best: np.ndarray,
    reach: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """A few worthy points that meet the known constraints, from the candidates U in order."""
    assert domain.region is not None
    inside = U[domain.region.holding(U)][:TRIES]
    top = np.array([*inside, *(domain.admit(u, rng) for u in U[:REPAIRS])])
    start, moving = top[worth(top).argmax()], ~domain.discrete
    if not moving.any():
        return top
    strides = _strides(domain, start[None], best, reach)[0]
    axes, level = np.diag(strides)[:, moving], worth(start[None])[0]

    def loss(v: np.ndarray) -> tuple[float, np.ndarray]:
        score, gradient = worth.with_gradient((start + axes @ v)[None])
        return level - score[0], -gradient[0] @ axes

    move = minimize(
        loss,
        np.zeros(moving.sum()),
        jac=True,
        method="SLSQP",
        bounds=Bounds(*((_walls(domain, box) - start) / strides)[:, moving]),
        constraints=domain.region.for_slsqp(start, axes),
        options={"maxiter": ASCENT_EVALUATIONS, "ftol": 1e-3},
    ).x
    return np.vstack([top, domain.admit(start + axes @ np.nan_to_num(move), rng)])
