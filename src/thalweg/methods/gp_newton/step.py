"""Minimises a confidence bound of the local model inside a trust region."""

from functools import lru_cache
from typing import Any

import numpy as np
from scipy.optimize import minimize

from thalweg.methods.gp_newton.limits import Limit, total_excess
from thalweg.methods.gp_newton.model import LocalModel

DESCENT_ITERATIONS = 20
DESCENT_TOLERANCE = 1e-4  # of the first slope times the radius
HOP = 0.3  # the usual share of scattered points that also change a discrete parameter
LIMIT_TOLERANCE = 1e-6  # in typical gaps of a limit's model


def scatter(
    model: LocalModel,
    around: np.ndarray,
    radius: float,
    count: int,
    decades: float,
    rng: np.random.Generator,
    hop: float = 0.0,
) -> np.ndarray:
    """Allowed points at distances spread over the `decades` below `radius`, (count, d).

    A share `hop` of them also moves one discrete parameter, however small the radius is.
    """
    domain, metric = model.domain, model.frame.metric
    U = np.tile(around, (count, 1))
    if len(metric):
        V = rng.standard_normal((count, len(metric)))
        V *= (
            radius * 10 ** rng.uniform(-decades, 0, (count, 1)) / np.linalg.norm(V, axis=1)[:, None]
        )
        U[:, ~domain.categorical] += V @ np.linalg.inv(metric).T
    if hop and domain.discrete.any():
        rows = np.flatnonzero(rng.random(count) < hop)
        which = rng.choice(np.flatnonzero(domain.discrete), len(rows))
        beside = U[rows, which] + rng.choice([-1, 1], len(rows)) * domain.spacing(around)[which]
        anywhere = domain.from_cube(rng.random((len(rows), domain.dim)))[range(len(rows)), which]
        U[rows, which] = np.where(domain.categorical[which], anywhere, beside)
    if domain.region is not None:
        U = domain.region.approach(U, around, domain)
    return domain.snap(U)


def ranked(model: LocalModel, limits: list[Limit], U: np.ndarray, kappa: float) -> np.ndarray:
    """The order of the points U by how far they exceed the limits, then by mean − kappa·std."""
    mean, std = model.predict(U)
    if not limits:
        return np.argsort(mean - kappa * std, kind="stable")
    excess = np.maximum(total_excess(limits, U), LIMIT_TOLERANCE)
    return np.lexsort((mean - kappa * std, excess))


def better(
    model: LocalModel, limits: list[Limit], one: np.ndarray, other: np.ndarray, kappa: float
) -> np.ndarray:
    both = np.array([one, other])
    return both[ranked(model, limits, both, kappa)[0]]


def polish(
    model: LocalModel,
    limits: list[Limit],
    start: np.ndarray,
    centre: np.ndarray,
    radius: float,
    kappa: float,
) -> np.ndarray:
    """Descend from `start`, round what is discrete, and let the rest adapt to that."""
    domain = model.domain
    point = domain.snap(_descend(model, limits, start, centre, radius, kappa, ~domain.categorical))
    if (domain.discrete & ~domain.categorical).any():
        point = domain.snap(_descend(model, limits, point, centre, radius, kappa, ~domain.discrete))
    return point


def _descend(
    model: LocalModel,
    limits: list[Limit],
    start: np.ndarray,
    centre: np.ndarray,
    radius: float,
    kappa: float,
    moving: np.ndarray,
) -> np.ndarray:
    """SLSQP on v, where u = base + axes·v and the trust region is the unit ball."""
    if not moving.any() or not radius:
        return start
    domain, numeric = model.domain, ~model.domain.categorical
    triangle = np.linalg.qr(model.frame.metric[:, moving[numeric]]).R / radius
    axes = np.zeros((domain.dim, len(triangle)))
    axes[moving] = np.linalg.inv(triangle)
    base, chain = np.where(moving, centre, start), axes[numeric]
    first, slope = model.bound(start, kappa)
    unit = np.linalg.norm(slope @ chain) + 1e-300

    def objective(v: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = model.bound(base + axes @ v, kappa)
        return (value - first) / unit, gradient @ chain / unit

    lengths = np.linalg.norm(axes[moving], axis=1)
    normals = axes[moving] / lengths[:, None]
    walls = np.concatenate([normals, -normals])
    room = (np.array([base - domain.lower, domain.upper - base])[:, moving] / lengths).ravel()
    walls, room = walls[room < 1], room[room < 1]
    constraints = [
        {
            "type": "ineq",
            "fun": lambda v: np.concatenate([[1 - v @ v], room + walls @ v]),
            "jac": lambda v: np.concatenate([-2 * v[None, :], walls]),
        },
        *(_as_constraint(limit, base, axes, chain) for limit in limits),
        *([] if domain.region is None else domain.region.for_slsqp(base, axes)),
    ]
    options = {"maxiter": DESCENT_ITERATIONS, "ftol": DESCENT_TOLERANCE}
    v = triangle @ domain.offsets(start, base)[moving]
    v = minimize(objective, v, jac=True, method="SLSQP", constraints=constraints, options=options).x
    if not np.isfinite(v).all():
        return start
    point = base + axes @ v / max(1.0, np.linalg.norm(v))
    # SLSQP ends a hair inside a wall that it rests on.
    hair = 1e-9 * np.linalg.norm(axes, axis=1)
    point = np.where(point - domain.lower < hair, domain.lower, point)
    return np.where(domain.upper - point < hair, domain.upper, point)


def _as_constraint(
    limit: Limit, base: np.ndarray, axes: np.ndarray, chain: np.ndarray
) -> dict[str, Any]:
    @lru_cache(maxsize=1)
    def at(v: bytes) -> tuple[float, np.ndarray]:
        return limit.excess_with_gradient(base + axes @ np.frombuffer(v))

    return {
        "type": "ineq",
        "fun": lambda v: -at(v.tobytes())[0],
        "jac": lambda v: -at(v.tobytes())[1] @ chain,
    }
