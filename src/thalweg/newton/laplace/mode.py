"""The mode of a negative log density within bounds, and a fresh Hessian there.

Quasi-Newton steps come close, cheaply. Newton's steps finish, with differences taken along the axes
of the last estimate of the covariance.
"""

import math

import numpy as np

from thalweg.base.result import Status
from thalweg.newton.directions import Direction
from thalweg.newton.iteration import Point, Termination
from thalweg.newton.laplace.quasi_newton import QuasiNewton
from thalweg.newton.laplace.scaled_objective import REACH, ScaledObjective
from thalweg.newton.vectors.checked_search import CheckedSearch
from thalweg.newton.vectors.curvature import HARMLESS, Stencil, TaylorModel, triangular
from thalweg.newton.vectors.objective import SmoothObjective
from thalweg.newton.vectors.step_norm import MAX_RESCALINGS

TOL = 1e-8
# The Hessian is final if it changes by less than this share from where it was found to the mode.
DRIFT = 5e-4
# The skews along the axes miss the mixed ones, so at least this much is assumed.
MIN_SKEW = 0.05
# The relative error of a curvature that needs no other step.
GOOD = 1e-4
# Differences of the gradient span this many standard deviations.
SLOPE_REACH = 1e-4
# Quasi-Newton steps that have not arrived after this many a parameter are in a valley that bends.
PATIENCE = 15
# With a unit diagonal, their metric has no digits left in a smaller eigenvalue.
SOFTEST = 1e-12


def find_mode(objective: SmoothObjective, max_iter: int) -> tuple["ModeSearch", Termination[Point]]:
    """Searches again from the end while the start, by its size, gave the wrong scales."""
    end = (search := ModeSearch(objective)).find(max_iter)
    for _ in range(MAX_RESCALINGS):
        judged = end.status in (Status.CONVERGED, Status.STALLED)
        if not (judged and search.overrated(end.point, 1.0).any()):
            break
        objective.start_at(end.point.x)
        again = (search := ModeSearch(objective)).find(max_iter - end.nit)
        end = again._replace(nit=end.nit + again.nit)
    return search, end


class ModeSearch(CheckedSearch):
    def __init__(self, objective: SmoothObjective) -> None:
        super().__init__(objective, TOL)
        self.dense, self.unit = True, 1.0
        self.metric: np.ndarray | None = None

    def find(self, max_iter: int) -> Termination[Point]:
        point, nit = self.objective.start(), 0
        if math.isfinite(point.value):
            self.values.append(point.value)
            with np.errstate(all="ignore"):
                scaled = ScaledObjective(self.objective, point)
            approach, self.unit = QuasiNewton(scaled), scaled.unit
            steps = min(PATIENCE * (self.objective.size + 2), max_iter // 2)
            (x, value), _, _, nit = approach.run(scaled.start, steps)
            point, self.metric, self.path = (
                Point(x, value * scaled.unit),
                scaled.metric,
                approach.path,
            )
        return self.run(point, max_iter, nit)

    def new_stencil(self, spans: np.ndarray, free: np.ndarray) -> Stencil:
        """The first lies along the axes of the quasi-Newton metric."""
        offsets, metric, self.metric = super().new_stencil(spans, free).offsets, self.metric, None
        if metric is not None and free.any():
            guess = TaylorModel.of_matrix(metric, free)
            axes, curvatures = guess.principal_axes()
            axes /= np.sqrt(np.maximum(np.abs(curvatures), SOFTEST))[:, None]
            axes = triangular(axes, guess.weights)[0]
            # From further off than the point is large, a wiggly function looks like a parabola.
            excess = (np.abs(axes) / spans).min(axis=1, where=axes != 0, initial=math.inf)
            axes /= np.maximum(excess, 1.0)[:, None]
            if np.isfinite(axes).all() and axes.any(axis=1).all():
                offsets = axes * (SLOPE_REACH if self.objective.jac else REACH / 2)
        return Stencil(self.objective, offsets, GOOD, HARMLESS)

    def measure(self, point: Point, newton: Direction) -> tuple[float, bool]:
        size, blurred = super().measure(point, newton)
        return min(size, TOL * self._drift() / DRIFT), blurred

    def is_negligible(self, point: Point, fall: float) -> bool:
        return self._drift() <= DRIFT or super().is_negligible(point, fall)

    def _drift(self) -> float:
        """The relative change of the Hessian over a step that stays inside the stencil."""
        _, slope, _, model = self.latest
        whole = isinstance(model, TaylorModel) and model.skews is not None and not len(model.void)
        if not (whole and abs(slope) < model.hessian.diagonal().min(initial=math.inf)):
            return math.inf
        return math.sqrt(abs(slope)) * model.skews.max(initial=MIN_SKEW / math.sqrt(self.unit))
