"""Quasi-Newton steps towards a mode within bounds. They cost d calls where Newton's cost d²."""

import math

import numpy as np

from thalweg.newton.directions import dense_direction
from thalweg.newton.iteration import ROUNDINGS, Move, Point, Termination, iterate
from thalweg.newton.laplace.scaled_objective import ScaledObjective
from thalweg.newton.minimisation import require_bounded

# The last step is this many standard deviations long, which leaves the point several times closer.
CLOSE_ENOUGH = 5e-3
# One step may show the whole metric to be too stiff, but by no more than this factor.
MAX_SOFTENING = 0.3
# A step crosses at most this share of a bounded range: a wild one can land in another valley.
STRIDE = 0.2


class QuasiNewton:
    def __init__(self, scaled: ScaledObjective) -> None:
        self.scaled, self.path = scaled, list[Point]()
        self.previous: tuple[np.ndarray, np.ndarray] | None = None

    def run(self, start: Point, max_iter: int) -> Termination[Point]:
        return iterate(self.linearise, start, CLOSE_ENOUGH, max_iter)

    def linearise(self, point: Point) -> Move[Point]:
        require_bounded(point)
        scaled, x = self.scaled, point.x
        self.path.append(Point(x, point.value * scaled.unit))
        gradient = scaled.gradient(point)
        if scaled.objective.hess:
            scaled.adopt(scaled.objective.dense_hessian(x) / scaled.unit)
        elif self.previous is not None:
            self._update_metric(x - self.previous[0], gradient - self.previous[1])
        self.previous = x, gradient
        step = self._projected_step(x, gradient)
        if scaled.objective.bounded:
            step /= np.fmax.reduce(np.abs(step) / (scaled.high - scaled.low) / STRIDE, initial=1.0)

        def attempt(damping: float) -> tuple[Point, float]:
            reached = scaled.reach(point, damping * step)
            return reached, reached.value

        slope, rounding = float(gradient @ step), ROUNDINGS * scaled.noise(point.value)
        return Move(attempt, point.value, slope, math.sqrt(abs(slope)), rounding)

    def _projected_step(self, x: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """Newton's step for the free parameters. Those that press on a bound go on to it."""
        scaled = self.scaled
        if not (scaled.objective.bounded and (sides := scaled.sides(x)).any()):
            return dense_direction(gradient, scaled.metric).step
        pressing = sides * gradient < 0
        free = ~pressing & (scaled.low < scaled.high)
        while True:
            step = np.where(pressing, np.where(sides < 0, scaled.low, scaled.high) - x, 0.0)
            if free.any():
                step[free] = dense_direction(gradient[free], scaled.metric[np.ix_(free, free)]).step
            if not (outward := free & (sides * step > 0)).any():
                return step
            free &= ~outward

    def _update_metric(self, step: np.ndarray, change: np.ndarray) -> None:
        """BFGS, which is slow to correct a metric that is too stiff unless that is scaled first."""
        expected = self.scaled.metric @ step
        seen, guessed = step @ change, step @ expected
        if seen > 0 and guessed > 0:
            softening = min(max(seen / guessed, MAX_SOFTENING), 1.0)
            kept = self.scaled.metric - expected[:, None] * (expected / guessed)
            self.scaled.adopt(softening * kept + change[:, None] * (change / seen))
