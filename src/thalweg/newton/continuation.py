"""Pseudo-arclength continuation: following H(x, τ) = 0 from an easy τ down to 0, round any folds.

Newton's method fails where its path meets a singular Jacobian. A step along the arc does not care
which way τ is going (Keller, 1977).
"""

import contextlib
import math
from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg import norm

from thalweg.newton.iteration import Breakdown
from thalweg.newton.linear import Linear

# Lengths along the arc are shares of the size of x, and units of τ.
FIRST_STEP, LONGEST_STEP, SHORTEST_STEP = 0.1, 1.0, 1e-7
# Corrections must halve each time, until they are this share of the step.
CONTRACTION, SETTLED, MAX_CORRECTIONS = 0.5, 1e-3, 8
# A step that turns further than this cosine allows may have jumped to another branch.
STRAIGHT, VERY_STRAIGHT = 0.8, 0.97


class Homotopy(Protocol):
    def residual(self, x: np.ndarray, tau: float) -> np.ndarray: ...

    def linearise(self, x: np.ndarray, tau: float) -> tuple[Linear, np.ndarray]:
        """b → H_x⁻¹b, and H_τ."""

    def scales(self, x: np.ndarray) -> np.ndarray:
        """The size of each unknown, (d,)."""

    def leaps(self, before: np.ndarray, after: np.ndarray) -> bool:
        """Whether a step has left the path, though it has converged."""


class Station(NamedTuple):
    """A point (x, τ) on the path as one vector, and the way on from there."""

    z: np.ndarray
    tangent: np.ndarray


def follow(homotopy: Homotopy, station: Station) -> Iterator[Station]:
    """The station after each try at a step. The last has τ = 0, unless the path is lost.

    The first tangent need only point the right way.
    """
    length, (z, tangent) = FIRST_STEP, station
    with contextlib.suppress(Breakdown):
        solve, rate = homotopy.linearise(z[:-1], z[-1])
        tangent = _oriented(np.append(-solve(rate), 1.0), tangent, _scales(homotopy, z))
    while length >= SHORTEST_STEP:
        scales = _scales(homotopy, z)
        tangent = tangent / norm(tangent / scales, check_finite=False)
        reached = _correct(homotopy, z + length * tangent, tangent, scales, length)
        if reached and homotopy.leaps(z[:-1], reached.z[:-1]):
            reached = None
        if (
            reached is None
            or not (cosine := (reached.tangent / scales) @ (tangent / scales)) > STRAIGHT
        ):
            length /= 2.5
        elif reached.z[-1] <= 0:
            if length <= FIRST_STEP / 4:
                x = z[:-1] + (reached.z - z)[:-1] * z[-1] / (z[-1] - reached.z[-1])
                yield Station(np.append(x, 0.0), tangent)
                return
            length /= 2.5
        else:
            z, tangent = reached
            length = min(length * (2.0 if cosine > VERY_STRAIGHT else 1.1), LONGEST_STEP)
        yield Station(z, tangent)


def _scales(homotopy: Homotopy, z: np.ndarray) -> np.ndarray:
    return np.append(homotopy.scales(z[:-1]), max(abs(z[-1]), 1.0))


def _oriented(tangent: np.ndarray, like: np.ndarray, scales: np.ndarray) -> np.ndarray:
    length = norm(tangent / scales, check_finite=False)
    return tangent / math.copysign(length, (tangent / scales) @ (like / scales))


def _correct(
    homotopy: Homotopy, z: np.ndarray, tangent: np.ndarray, scales: np.ndarray, length: float
) -> Station | None:
    """Back to the path, at right angles to the tangent, with one factorisation."""
    try:
        solve, rate = homotopy.linearise(z[:-1], z[-1])
    except Breakdown:
        return None
    along, normal, allowed = np.append(-solve(rate), 1.0), tangent / scales / scales, length / 2
    for _ in range(MAX_CORRECTIONS):
        step = np.append(-solve(homotopy.residual(z[:-1], z[-1])), 0.0)
        step -= along * (normal @ step) / (normal @ along)
        if not (size := norm(step / scales, check_finite=False)) <= allowed:
            break
        z, allowed = z + step, CONTRACTION * size
        if size <= SETTLED * length:
            return Station(z, _oriented(along, tangent, scales))
    return None
