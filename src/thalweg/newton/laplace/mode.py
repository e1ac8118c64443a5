"""The mode of a negative log density within bounds, and a fresh Hessian there.

Quasi-Newton steps come close, cheaply. Newton's steps finish, with differences taken along the axes
of the last estimate of the covariance, where correlations cannot magnify their errors. Lengths are
in standard deviations throughout.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import qr

from thalweg.base.result import Status
from thalweg.maths import stencils
from thalweg.newton.directions import Direction, dense_direction
from thalweg.newton.iteration import ROUNDINGS, Point, Termination
from thalweg.newton.laplace import sections
from thalweg.newton.laplace.quasi_newton import CLOSE_ENOUGH, QuasiNewton
from thalweg.newton.laplace.scaled_objective import ScaledObjective
from thalweg.newton.minimisation import Chart, MinimumSearch

# The Hessian is final if it changes by less than this share from where it was found to the mode.
DRIFT = 5e-4
# The skews along the axes miss the mixed ones, so at least this much is assumed.
MIN_SKEW = 0.05
# With derivatives another step is cheap, so the mode is found this much more closely.
THOROUGHNESS = 100.0
# A direction is flat if correlations widen it this much, since the Hessian then has no digits left.
MAX_INFLATION = 3e6
# Differences are redone on better axes if correlations would magnify their errors beyond this.
MAX_MAGNIFICATION, MAX_TURNS = 30.0, 6


class Curvature(NamedTuple):
    """The derivatives at a point, in coordinates y that move x by y @ offsets.

    Attributes
    ----------
    offsets : (k, d) array
    gradient, hessian : (k,) and (k, k) arrays
    flat : (m, d) array
        The other directions, each about as long as an apparent standard deviation.
    pinned : (d,) array of bool
        Parameters that were held at a bound.
    error, skew
        The greatest among the `sections.Section` of the offsets.
    """

    offsets: np.ndarray
    gradient: np.ndarray
    hessian: np.ndarray
    flat: np.ndarray
    pinned: np.ndarray
    error: float
    skew: float


class ModeSearch(MinimumSearch):
    curvature: Curvature

    def __init__(self, scaled: ScaledObjective) -> None:
        super().__init__(DRIFT)
        self.scaled = scaled

    def find(self, max_iter: int) -> Termination[Point]:
        """Approach and finish, and again if noise is found or a parameter comes off its bound."""
        point, nit = self.scaled.objective.start(), 0
        while True:
            if math.isfinite(point.value):
                point, _, _, nit = QuasiNewton(self.scaled).run(point, max_iter, nit)
            end = self.run(point, max_iter, nit)
            point, nit = end.point, end.nit
            if end.status not in (Status.CONVERGED, Status.STALLED):
                return end
            clean = end.success and self.curvature.error < DRIFT and not self.curvature.flat.size
            with np.errstate(all="ignore"):
                if (clean or not self.scaled.learn_roughness(point)) and self._pins_hold(point):
                    return end

    def _pins_hold(self, point: Point) -> bool:
        scaled, pinned = self.scaled, self.curvature.pinned
        loose = scaled.low < scaled.high
        if not (loose & (pinned | (scaled.sides(point.x) != 0))).any():
            return True
        gradient = scaled.gradient(point, scaled.fit_widths(point))
        sides = scaled.sides(point.x)
        pulled = loose & (sides * gradient * scaled.widths > CLOSE_ENOUGH)
        return bool(((sides != 0) == pinned).all() and not pulled.any())

    def rounding(self, value: float) -> float:
        return ROUNDINGS * self.scaled.noise(value)

    def measure(self, point: Point, newton: Direction) -> tuple[float, bool]:
        distance = math.sqrt(abs(self.latest.slope))
        least = THOROUGHNESS if self.scaled.objective.jac else MIN_SKEW
        size = distance * max(self.curvature.skew, least)
        # In rough values the slopes are no better than the curvatures.
        return size, distance <= max(CLOSE_ENOUGH, min(self.curvature.error, sections.VOID))

    def extent(self, point: Point, newton: Direction) -> float:
        return 1.0

    def chart(self, point: Point) -> Chart:
        widths_are_fresh = False
        for _ in range(MAX_TURNS):
            found, newton, magnification = self._survey(point), Direction(np.zeros(0), 1.0), 1.0
            if len(found.offsets):
                newton = dense_direction(found.gradient, found.hessian)
                unit = found.hessian / np.outer(newton.weights, newton.weights)
                magnification = 1 / np.abs(np.linalg.eigvalsh(unit)).min()
            if len(found.flat) and not widths_are_fresh:
                self.scaled.fit_widths(point)  # flatness is judged against them
                widths_are_fresh = True
            elif magnification <= MAX_MAGNIFICATION:
                break
        self.curvature = found._replace(error=found.error * magnification)
        slope = float(found.gradient @ newton.step)
        return Chart(newton, slope, lambda step: self.scaled.reach(point, step @ found.offsets))

    def _survey(self, point: Point) -> Curvature:
        """Differences along the axes of the metric, which they then replace."""
        scaled, widths, noise = self.scaled, self.scaled.widths, self.scaled.noise(point.value)
        free = scaled.sides(point.x) == 0
        block = np.ix_(free, free)
        axes, duals = _unit_axes((scaled.metric * widths * widths[:, None])[block])
        directions, inflation = np.zeros((len(axes), len(free))), np.linalg.norm(axes, axis=0)
        directions[:, free] = axes.T * widths[free]
        found = [
            sections.examine(partial(scaled.rise, point, direction), noise, MAX_INFLATION / wide)
            for direction, wide in zip(directions, inflation, strict=True)
        ]
        steps, first, second, skew, error, flat = np.array(found).reshape(-1, 6).T
        # The offsets as they were really taken, once added to x and rounded.
        offsets, solid = (point.x + directions * steps[:, None]) - point.x, flat == 0
        error[~offsets.any(axis=1)] = math.inf
        gradient, hessian = self._derivatives(point, offsets, first, second)
        metric, back = scaled.metric.copy(), duals / steps / widths[free, None]
        metric[block] = back @ hessian @ back.T
        scaled.adopt(metric)
        return Curvature(
            offsets[solid],
            gradient[solid],
            hessian[np.ix_(solid, solid)],
            offsets[~solid] / sections.REACH,
            ~free,
            error[solid].max(initial=0.0),
            skew[solid].max(initial=0.0),
        )

    def _derivatives(
        self, point: Point, offsets: np.ndarray, first: np.ndarray, second: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        (x, value), scaled, objective = point, self.scaled, self.scaled.objective
        slope = objective.given_gradient
        if objective.jac:
            first = offsets @ slope(x)
        if objective.hess:
            return first, offsets @ objective.dense_hessian(x) @ offsets.T
        if objective.jac:
            changes = np.reshape([slope(x + s) - slope(x - s) for s in offsets], offsets.shape)
            return first, (offsets @ changes.T + changes @ offsets.T) / 4
        return first, stencils.second_differences(scaled.value, x, value, offsets, second)


def _unit_axes(metric: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Uncorrelated directions of one standard deviation, as columns, and the inverse transposed."""
    stiffness, axes = np.linalg.eigh(metric)
    inflation = np.minimum(np.abs(stiffness) ** -0.5, MAX_INFLATION)
    # The firm directions are turned towards the parameters' own axes, so that one parameter with
    # an odd shape does not spoil the others.
    turn, firm = np.eye(len(axes)), inflation**2 < MAX_MAGNIFICATION
    turn[np.ix_(firm, firm)] = qr(axes[:, firm].T, pivoting=True)[0]
    return axes * inflation @ turn, axes / inflation @ turn
