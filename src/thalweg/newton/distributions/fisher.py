"""Newton's method and the natural gradient on the simplex, in the Fisher–Rao metric.

A tangent vector is v = δp/p. Steps are found for z = v√p, in which the metric is Euclidean and the
simplex is part of a sphere. With r = g − E[g] the gradient is r√p, and the Hessian of the
Levi-Civita connection is √p H √p + diag(r)/2. The retraction p(1 + v/2)²/Z is exact for a weight
that is bound for zero, where v = −2.
"""

import math
from collections.abc import Callable

import numpy as np

from thalweg.newton.directions import Direction, dense_direction
from thalweg.newton.iteration import EPS, NOISE_LIMITED, ROUNDINGS, Breakdown, Point, Termination
from thalweg.newton.minimisation import Chart, MinimumSearch
from thalweg.newton.verdict import FLAT, Verdict

# No weight falls below this share of the squared step, over their number, until the steps vanish:
# one that was cut too soon can only quadruple at each step.
RESERVE = 1e-4
# Damping by this share of the gradient calms nearly dependent weights, and vanishes at a minimum.
DAMPING = 0.05
# Natural-gradient steps above this size are not put down to rounding.
SETTLED = 1e-3
# The natural gradient starts with each weight changed by up to this share.
JOLT = 1e-4
# Far below anything that counts, and still with a finite logarithm and reciprocal square.
TINY = 1e-100
# A slope under this share of the steepest yet may be rounding, so it need not revive a weight.
NEGLIGIBLE_PULL = 1e-11


def interior(p: np.ndarray, least: float) -> np.ndarray:
    """`p` normalised, with no weight under the share `least` of the mean."""
    p = np.maximum(p, least * p.clip(0).mean())
    return p / p.sum()


def sphere_hessian(p: np.ndarray, r: np.ndarray, hessian: np.ndarray) -> np.ndarray:
    root = np.sqrt(p)
    return root * hessian * root[:, None] + np.diag(r / 2)


class SimplexSearch(MinimumSearch):
    """Newton's method. `derivatives` takes a point to the gradient g and the sphere's Hessian."""

    def __init__(
        self,
        value: Callable[[np.ndarray], float],
        derivatives: Callable[[Point], tuple[np.ndarray, np.ndarray]],
        tol: float,
    ) -> None:
        super().__init__(tol)
        self.value, self.derivatives, self.size = value, derivatives, 1.0
        self.magnitude = self.steepest = 0.0

    def chart(self, point: Point) -> Chart:
        (gradient, hessian), p = self.derivatives(point), point.x
        r, root = self._centred(p, gradient), np.sqrt(p)
        # Where r < 0 its magnitude stands in. That changes nothing at a minimum, and on the way it
        # keeps a convex problem's matrix positive definite.
        hessian = hessian + np.diag(np.maximum(-r, 0.0) + DAMPING * math.sqrt(p @ r**2))
        # The largest weight takes up the others' changes.
        k = p.argmax()
        others, take = np.arange(len(p)) != k, -np.delete(root, k) / root[k]
        half = hessian[others] + np.outer(take, hessian[k])
        reduced = half[:, others] + np.outer(half[:, k], take)
        slopes = (root * r)[others] + take * root[k] * r[k]
        newton = dense_direction(slopes, reduced)

        def velocity(step: np.ndarray) -> np.ndarray:
            return np.concatenate([step[:k], [take @ step], step[k:]]) / root

        v = velocity(newton.step)
        self.size = math.sqrt(p @ v**2)
        self.steepest = max(self.steepest, self.magnitude)
        reviving = ((v > 1) & (r < -NEGLIGIBLE_PULL * self.steepest)).any()
        return Chart(
            newton._replace(solved=not reviving),
            float(slopes @ newton.step),
            lambda step: self._retract(p, velocity(step)),
        )

    def _centred(self, p: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        self.magnitude = float(p @ np.abs(gradient))
        if not math.isfinite(self.magnitude):
            raise Breakdown("the gradient is not finite")
        return gradient - p @ gradient

    def _retract(self, p: np.ndarray, v: np.ndarray) -> Point:
        reserve = RESERVE * min(p @ v**2, 1.0) / len(p)
        moved = np.maximum(p * np.maximum(1 + v / 2, 0.0) ** 2, np.minimum(p, reserve))
        moved = np.maximum(moved / moved.sum(), TINY)
        return Point(moved, self.value(moved))

    def measure(self, point: Point, newton: Direction) -> tuple[float, bool]:
        return self.size, self.size <= NOISE_LIMITED

    def extent(self, point: Point, newton: Direction) -> float:
        return float(np.max(newton.weights))

    def rounding(self, value: float) -> float:
        return ROUNDINGS * EPS * max(abs(value), self.magnitude)


class NaturalSearch(SimplexSearch):
    """v = −ηr, with η from the last step's curvature as Barzilai and Borwein have it.

    The Hessian from `derivatives` is not used.
    """

    previous: tuple[np.ndarray, np.ndarray] | None = None
    rate, sloped = 0.0, False

    def chart(self, point: Point) -> Chart:
        p = point.x
        r = self._centred(p, self.derivatives(point)[0])
        self._update_rate(p, r)
        self.sloped |= bool(r.any())
        # No step more than empties a weight, or more than quadruples it.
        v = np.clip(-self.rate * r, -2.0, 2.0)
        # A short step says little here, as the weights that should grow may be tiny.
        self.size = min(max(-self.rate * r.min(), math.sqrt(p @ v**2)), 1.0)
        # No doubtful directions are known, and a second step would cost as much as a first.
        newton = Direction(v, 1.0, lambda: np.empty((0, len(p))), self.size <= SETTLED)
        return Chart(newton, float(p @ (r * v)), lambda step: self._retract(p, step))

    def run(self, start: Point, max_iter: int, nit: int = 0) -> Termination[Point]:
        # Slopes alone cannot leave a symmetric saddle, so the symmetry is broken first.
        v = np.random.default_rng(0).uniform(-JOLT, JOLT, len(start.x))
        return super().run(self._retract(start.x, v), max_iter, nit)

    def judge(self, end: Termination[Point]) -> Verdict:
        return super().judge(end) if self.sloped else Verdict(fault=FLAT)

    def measure(self, point: Point, newton: Direction) -> tuple[float, bool]:
        return self.size, newton.solved

    def _update_rate(self, p: np.ndarray, r: np.ndarray) -> None:
        if self.previous is None:
            self.rate = 1 / (np.abs(r).max() or 1.0)
        else:
            moved, change = p - self.previous[0], r - self.previous[1]
            change -= p @ change
            bend, spread = moved @ change, p @ change**2
            self.rate = bend / spread if bend > 0 and spread > 0 else 2 * self.rate
        self.previous = p, r
