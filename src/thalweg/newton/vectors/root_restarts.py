"""Other points from which to seek a root, where Newton's method has stuck."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
from scipy.linalg import blas

from thalweg.newton import linear
from thalweg.newton.continuation import Station, follow
from thalweg.newton.iteration import EPS, ROUNDINGS, Point
from thalweg.newton.profiles import Ending, Profile

Jacobian = Callable[[np.ndarray, np.ndarray], np.ndarray]

# So many of a singular Jacobian's null directions are walked, and as many mixtures.
WAYS = 3
# Singular values under this share of the largest, with unit columns, are taken for zero.
NULL = 1e-6
# Without a Jacobian to look at, the start is moved by this share of its size.
NUDGE = 0.01


def restarts(
    F: linear.Linear, jacobian: Jacobian | None, x0: np.ndarray, stuck: np.ndarray, max_steps: int
) -> Iterator[np.ndarray]:
    """A point beside `stuck` with a smaller residual, and then the ends of a homotopy's path.

    `jacobian` is given if it is dense.
    """
    spans = np.abs(stuck) + np.abs(stuck - x0)
    spans[spans == 0] = 1.0
    residual, rng = F(stuck), np.random.default_rng(0)
    mixtures = rng.uniform(0.5, 1, (WAYS, len(x0))) * rng.choice([-1, 1], (WAYS, len(x0)))
    mixtures[0] = np.abs(mixtures[0])
    ways = mixtures * spans
    if jacobian is not None and np.isfinite(matrix := jacobian(stuck, residual) * spans).all():
        _, values, rows = np.linalg.svd(matrix)
        null = rows[values <= max(NULL * values[0], values[-1])]
        ways = (
            np.concatenate([mixtures[: WAYS * (len(null) > 1), : len(null)] @ null, null[:WAYS]])
            * spans
        )
    if (lower := _lower_beside(F, Point(stuck, blas.dnrm2(residual)), ways)) is not None:
        yield lower
    nudged = x0 + NUDGE * mixtures[0] * spans
    if jacobian is None:
        if (stuck == x0).all():
            yield nudged
        return
    homotopy = Shrinking(F, jacobian, nudged, spans)
    for sign in (-1.0, 1.0):
        path = follow(homotopy, Station(np.append(nudged, 1.0), np.append(0 * x0, sign)))
        yield from (z[:-1] for z, _ in islice(path, max_steps // 2) if z[-1] == 0)


def _lower_beside(F: linear.Linear, centre: Point, ways: np.ndarray) -> np.ndarray | None:
    """At a stationary point or on a plateau, the residual falls only beyond Newton's sight."""
    for way in ways:

        def at(distance: float, way: np.ndarray = way) -> Point:
            x = centre.x + distance * way
            return Point(x, blas.dnrm2(F(x)))

        profile = Profile(centre, at, ROUNDINGS * EPS * centre.value, EPS**2, 1 / EPS)
        for side in map(profile.walk, (1, -1)):
            if side.ending is Ending.LOWER:
                return side.point.x
    return None


class Shrinking:
    """Newton's homotopy F(x) − τF(x0), whose path goes on through a least residual."""

    def __init__(
        self, F: linear.Linear, jacobian: Jacobian, x0: np.ndarray, spans: np.ndarray
    ) -> None:
        self.F, self.jacobian, self.first, self.spans = F, jacobian, F(x0), spans

    def residual(self, x: np.ndarray, tau: float) -> np.ndarray:
        return self.F(x) - tau * self.first

    def linearise(self, x: np.ndarray, tau: float) -> tuple[linear.Linear, np.ndarray]:
        return linear.factorise(self.jacobian(x, self.F(x))), -self.first

    def leaps(self, before: np.ndarray, after: np.ndarray) -> bool:
        return False

    def scales(self, x: np.ndarray) -> np.ndarray:
        return np.maximum(np.abs(x), self.spans) * np.sqrt(len(x))
