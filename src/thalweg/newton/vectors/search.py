"""Newton's steps towards a minimum over real vectors, within any bounds that the objective has."""

import math
from functools import partial

import numpy as np

from thalweg.maths import stencils
from thalweg.newton import linear
from thalweg.newton.directions import Direction, dense_direction, large_direction
from thalweg.newton.iteration import Point
from thalweg.newton.minimisation import Chart, MinimumSearch
from thalweg.newton.vectors.curvature import Stencil
from thalweg.newton.vectors.objective import MAX_DENSE, SmoothObjective
from thalweg.newton.vectors.step_norm import StepNorm

# Steps solved to this relative residual gain six digits each, which is as good as quadratic.
TIGHTEST_SOLVE = 1e-6
# A Hessian with this relative error still gains a digit and a half at each step.
TOLERABLE = 0.03
# A step that comes within this share of its length of a bound goes on to it.
SNAP = 1e-3


class VectorSearch(MinimumSearch):
    """Parameters that are `held`, or lie on a bound, stay where they are.

    A chart's `model` is the Hessian: a `Quadratic` if it was differenced, or else as it was given.
    """

    def __init__(
        self,
        objective: SmoothObjective,
        tol: float,
        preconditioner: linear.Linear | None = None,
        held: np.ndarray | None = None,
    ) -> None:
        super().__init__(tol)
        self.objective, self.preconditioner, self.solver = objective, preconditioner, "dense"
        self.step_norm, self.forcing = StepNorm(objective.x0, tol), linear.Forcing(TIGHTEST_SOLVE)
        self.loose = np.ones(objective.size, bool) if held is None else ~held
        self.free, self.dense = self.loose, held is not None
        self.exact_gradient = objective.jac is not None
        self.stencil: Stencil | None = None

    def free_at(self, x: np.ndarray) -> np.ndarray:
        objective = self.objective
        if not objective.bounded:
            return self.loose
        return self.loose & (objective.low < x) & (x < objective.high)

    def reach(self, point: Point, step: np.ndarray) -> Point:
        """The end of the step, or where it first meets a bound."""
        objective, x = self.objective, point.x
        if not objective.bounded:
            return objective.point(x + step)
        bound = np.where(step < 0, objective.low, objective.high)
        room = np.where(step != 0, (bound - x) / step, math.inf)
        share = min(room.min(), 1.0)
        moved = np.where(room * (1 - SNAP) <= share, bound, x + share * step)
        return point if (moved == x).all() else objective.point(moved)

    def chart(self, point: Point) -> Chart:
        objective, free = self.objective, self.free_at(point.x)
        few = self.dense or (objective.size <= MAX_DENSE and not objective.hessp)
        if few and not objective.hess:
            return self._differenced_chart(point, free)
        gradient, self.free = objective.gradient(*point), free
        x = point.x
        hessian = objective.dense_hessian(x) if self.dense else objective.hessian(x, gradient)
        if not isinstance(hessian, np.ndarray):
            self.solver = "sparse" if hasattr(hessian, "diagonal") else "matrix-free"
            newton = large_direction(gradient, hessian, self.forcing(gradient), self.preconditioner)
        elif not (self.dense and (~free).any()):
            newton = dense_direction(gradient, hessian)
        else:
            newton, gradient = (
                Direction(np.zeros(len(x)), np.zeros(len(x))),
                np.where(free, gradient, 0),
            )
            if free.any():
                within = dense_direction(gradient[free], hessian[np.ix_(free, free)])
                newton.step[free], newton.weights[free] = within.step, within.weights
        return Chart(newton, float(gradient @ newton.step), partial(self.reach, point), hessian)

    def _differenced_chart(self, point: Point, free: np.ndarray) -> Chart:
        spans = self.step_norm.spans(point.x)
        if self.stencil is None or (free != self.free).any():
            self.stencil, self.free = self.new_stencil(spans, free), free
        try:
            model = self.stencil.measure(point, spans)
            again = self.stencil.rough and self.noise_changed(point)
        except np.linalg.LinAlgError:
            again = True  # turned axes have become dependent
        if again:
            self.stencil = self.new_stencil(spans, free)
            model = self.stencil.measure(point, spans)
        along = Direction(np.zeros(0), 1.0)
        if len(model.offsets):
            along = dense_direction(model.gradient, model.hessian)
        newton = Direction(along.step @ model.offsets, model.weights, along.doubtful)
        return Chart(newton, float(model.gradient @ along.step), partial(self.reach, point), model)

    def new_stencil(self, spans: np.ndarray, free: np.ndarray) -> Stencil:
        share = stencils.SLOPE_STEP if self.objective.jac else stencils.CURVATURE_STEP
        return Stencil(self.objective, np.diag(share * spans)[free], 0.0, TOLERABLE)

    def noise_changed(self, point: Point) -> bool:
        """Measures the noise, unless this search is only a part of another one."""
        spans = self.step_norm.spans(point.x)
        return bool(self.loose.all()) and self.objective.measure_noise(point, spans)

    def measure(self, point: Point, newton: Direction) -> tuple[float, bool]:
        return self.step_norm.measure(point.x, newton.step, newton.weights)

    def extent(self, point: Point, newton: Direction) -> float:
        return self.step_norm.extent(point.x, newton.weights)

    def rounding(self, value: float) -> float:
        return self.objective.rounding(value)
