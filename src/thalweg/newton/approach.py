"""Quasi-Newton steps towards a mode within bounds. They cost d calls where Newton's cost d²."""

import math

import numpy as np

from thalweg.newton.descent import require_bounded
from thalweg.newton.downhill import dense_descent
from thalweg.newton.iteration import ROUNDINGS, Move, Outcome, Point, iterate
from thalweg.newton.terrain import Terrain

# The last step is this many standard deviations long, which leaves the point several times closer.
CLOSE_ENOUGH = 5e-3
# One step may show the whole metric to be too stiff, but by no more than this factor.
MAX_SOFTENING = 0.3
# A step crosses at most this share of a bounded range: a wild one can land in another valley.
STRIDE = 0.2


class Approach:
    def __init__(self, terrain: Terrain) -> None:
        self.terrain = terrain
        self.previous: tuple[np.ndarray, np.ndarray] | None = None

    def run(self, start: Point, max_iter: int, spent: int) -> Outcome[Point]:
        return iterate(self.linearise, start, CLOSE_ENOUGH, max_iter, spent)

    def linearise(self, point: Point) -> Move[Point]:
        require_bounded(point)
        terrain, x, slopes = self.terrain, point.x, np.full(len(point.x), math.nan)
        if self.previous is None:
            slopes = terrain.fit_widths(point)
            terrain.adopt(np.diag(terrain.widths**-2))
        gradient = terrain.gradient(point, slopes)
        if terrain.objective.hess:
            terrain.adopt(terrain.objective.dense_hessian(x))
        elif self.previous is not None:
            self._update_metric(x - self.previous[0], gradient - self.previous[1])
        self.previous = x, gradient
        step = self._projected_step(x, gradient)
        step /= max(np.nan_to_num(np.abs(step) / (terrain.high - terrain.low)).max() / STRIDE, 1.0)

        def attempt(damping: float) -> tuple[Point, float]:
            reached = terrain.reach(point, damping * step)
            return reached, reached.value

        slope, rounding = float(gradient @ step), ROUNDINGS * terrain.noise(point.value)
        return Move(attempt, point.value, slope, math.sqrt(abs(slope)), rounding)

    def _projected_step(self, x: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """Newton's step for the free parameters. Those that press on a bound go on to it."""
        terrain, sides = self.terrain, self.terrain.sides(x)
        pressing = sides * gradient < 0
        free = ~pressing & (terrain.low < terrain.high)
        while True:
            step = np.where(pressing, np.where(sides < 0, terrain.low, terrain.high) - x, 0.0)
            if free.any():
                step[free] = dense_descent(gradient[free], terrain.metric[np.ix_(free, free)]).step
            if not (outward := free & (sides * step > 0)).any():
                return step
            free &= ~outward

    def _update_metric(self, step: np.ndarray, change: np.ndarray) -> None:
        """BFGS, which is slow to correct a metric that is too stiff unless that is scaled first."""
        expected = self.terrain.metric @ step
        seen, guessed = step @ change, step @ expected
        if seen > 0 and guessed > 0:
            softening = min(max(seen / guessed, MAX_SOFTENING), 1.0)
            kept = self.terrain.metric - np.outer(expected, expected / guessed)
            self.terrain.adopt(softening * kept + np.outer(change, change / seen))
