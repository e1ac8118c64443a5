"""Maximises an acquisition within a ball, the bounds and all constraints."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, Protocol

import numpy as np
from scipy.optimize import minimize

from thalweg.surrogate.model import Surrogate

ITERATIONS = 20
TOLERANCE = 1e-4  # of the first slope times the radius
STRAY = 100.0  # radii: a failing SLSQP may step so far off that the model would overflow
STUCK = 1e-8  # of its way: if two iterations move no further, its line search has failed for good
MOST_MOVING = 100  # parameters at once, the steepest: an iteration costs their cube


class SmoothConstraint(Protocol):
    def excess_with_gradient(self, u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(k,), each at most 0 where it is met, and (k, d)."""


class Score(Protocol):
    """A score of points. The `model` gives the domain and the metric."""

    @property
    def model(self) -> Surrogate: ...

    @property
    def constraints(self) -> Sequence[SmoothConstraint]: ...

    def with_gradient(self, u: np.ndarray) -> tuple[float, np.ndarray]: ...


class _Probe(NamedTuple):
    """All that SLSQP asks about one point, in its four separate calls."""

    v: np.ndarray
    score: float
    gradient: np.ndarray
    excesses: list[tuple[np.ndarray, np.ndarray]]


def maximise(
    acquisition: Score,
    start: np.ndarray,
    centre: np.ndarray,
    radius: float,
    iterations: int = ITERATIONS,
    tolerance: float = TOLERANCE,
) -> np.ndarray:
    """Ascend from `start`, round what is discrete, and let the rest adapt to that.

    The ball about `centre` is in the model's metric. Choices stay as they are, and so does
    anything that decides which parameters exist, and ingredients that have to stay out.
    """
    domain, point = acquisition.model.domain, start
    free = ~domain.categorical
    if domain.conditions is not None:
        free = free & domain.active(start) & ~domain.conditions.parents
    if (region := domain.region) is not None and region.rules is not None:
        free = free & ~region.mended(start[None], domain)[1][0]
    ordered = (domain.discrete & free).any()
    options = {"maxiter": iterations, "ftol": tolerance}
    for moving in [free, free & ~domain.discrete][: 1 + ordered]:
        point = domain.snap(_ascend(acquisition, point, centre, radius, moving, options))
    return point if region is None else region.short_of_rules(start, point, domain)


@np.errstate(all="ignore")  # where it strays, anything may overflow
def _ascend(
    acquisition: Score,
    start: np.ndarray,
    centre: np.ndarray,
    radius: float,
    moving: np.ndarray,
    options: dict[str, float],
) -> np.ndarray:
    """SLSQP on v, where u = base + axes·v and the ball is the unit one."""
    if not moving.any() or not radius:
        return start
    domain, metric = acquisition.model.domain, acquisition.model.inputs.metric
    first, slope = acquisition.with_gradient(start)
    if moving.sum() > MOST_MOVING:
        moving = np.isin(np.arange(domain.dim), np.lexsort((abs(slope), moving))[-MOST_MOVING:])
    triangle = np.linalg.qr(metric[:, moving[~domain.categorical]]).R / radius
    axes = np.zeros((domain.dim, len(triangle)))
    axes[moving] = np.linalg.inv(triangle)
    base = np.where(moving, centre, start)
    origin = triangle @ domain.offsets(start, base)[moving]
    unit = -(np.linalg.norm(slope @ axes) + 1e-300)

    lengths = np.linalg.norm(axes[moving], axis=1)
    normals = axes[moving] / lengths[:, None]
    walls = np.concatenate([normals, -normals])
    room = (np.array([base - domain.lower, domain.upper - base])[:, moving] / lengths).ravel()
    walls, room = walls[room < 1], room[room < 1]
    limits, at_start = acquisition.constraints, origin.tobytes()

    @lru_cache(maxsize=1)
    def at(key: bytes) -> _Probe:
        u = base + axes @ (v := _reined(np.frombuffer(key)))
        score, gradient = (first, slope) if key == at_start else acquisition.with_gradient(u)
        return _Probe(v, score, gradient, [limit.excess_with_gradient(u) for limit in limits])

    def clearances(v: np.ndarray) -> np.ndarray:
        v, _, _, excesses = at(v.tobytes())
        return np.concatenate([[1 - v @ v], room + walls @ v, *(-e for e, _ in excesses)])

    def normals_at(v: np.ndarray) -> np.ndarray:
        v, _, _, excesses = at(v.tobytes())
        return np.concatenate([-2 * v[None, :], walls, *(-J @ axes for _, J in excesses)])

    iterates: list[np.ndarray] = []

    def descent(v: np.ndarray) -> np.ndarray:
        """SLSQP asks for it once an iteration."""
        iterates.append(v.copy())
        if len(iterates) > 2 and abs(v - iterates[-3]).max() < STUCK * abs(v).max():
            raise StopIteration
        return np.asarray(at(v.tobytes()).gradient @ axes / unit)

    constraints = [
        {"type": "ineq", "fun": clearances, "jac": normals_at},
        *([] if domain.region is None else domain.region.for_slsqp(base, axes)),
    ]
    try:
        v = minimize(
            lambda v: (at(v.tobytes()).score - first) / unit,
            origin,
            jac=descent,
            method="SLSQP",
            constraints=constraints,
            options=options,
        ).x
    except StopIteration:
        v = iterates[-1]
    if not np.isfinite(v).all():
        return start
    point = base + axes @ (v := _reined(v)) / max(1.0, np.linalg.norm(v))
    # SLSQP ends a hair inside a wall that it rests on.
    hair = 1e-9 * np.linalg.norm(axes, axis=1)
    point = np.where(point - domain.lower < hair, domain.lower, point)
    return np.where(domain.upper - point < hair, domain.upper, point)


def _reined(v: np.ndarray) -> np.ndarray:
    return v if abs(v).max() <= STRAY else np.nan_to_num(v).clip(-STRAY, STRAY)
