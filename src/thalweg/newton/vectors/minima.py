"""Newton's method for a minimum over real vectors."""

import numpy as np
from numpy.typing import ArrayLike

from thalweg.base.result import Result
from thalweg.newton import linear
from thalweg.newton.calls import Callback, check_limits
from thalweg.newton.directions import Direction, dense_direction, large_direction
from thalweg.newton.iteration import ROUNDINGS, Point
from thalweg.newton.minimisation import Chart, MinimumSearch
from thalweg.newton.vectors.autodiff import Autodiff
from thalweg.newton.vectors.objective import SmoothObjective
from thalweg.newton.vectors.step_norm import StepNorm

# Steps solved to this relative residual gain six digits each, which is as good as quadratic.
TIGHTEST_SOLVE = 1e-6
# At a true minimum the promised fall is under the first share of the values, or else the step is
# under the second share of the differences' steps.
SLIGHT_FALL, SLIGHT_STEP = 1e-7, 1e-4


def minimize(
    f: Callback,
    x0: ArrayLike,
    jac: Callback | None = None,
    hess: Callback | None = None,
    hessp: Callback | None = None,
    *,
    args: tuple = (),
    autodiff: Autodiff | None = None,
    preconditioner: linear.Linear | None = None,
    tol: float = 1e-8,
    max_iter: int = 1000,
) -> Result:
    """Find a local minimum of a smooth function by Newton's method.

    Parameters
    ----------
    f
        ``f(x, *args)``, a number. Where it is not finite, or raises, the step is shortened.
    x0
        The start, of any shape, with d entries. Callbacks get x in this shape.
    jac
        ``jac(x, *args)``, the gradient. Left out, it is found by differences.
    hess
        ``hess(x, *args)``, the (d, d) Hessian: an array, a sparse array or a LinearOperator.
    hessp
        ``hessp(x, v, *args)``, the Hessian times v, for a matrix-free solve.
    autodiff
        "jax" or "torch": `f` is written for that library, which supplies the missing derivatives.
    preconditioner
        v → roughly H⁻¹v on flat vectors, positive definite, for conjugate gradients.
    tol
        The iteration ends after a step that changes no parameter by more than this share.
    """
    check_limits(tol, max_iter)
    objective = SmoothObjective(f, x0, args, autodiff, jac, hess, hessp)
    search = VectorSearch(objective, tol, preconditioner)
    end = search.run(objective.start(), max_iter)
    return Result(
        x=end.point.x.reshape(objective.shape),
        fun=end.point.value,
        method=f"Newton, {search.solver}, {objective.source} Hessian",
        **objective.report(end),
    )


class VectorSearch(MinimumSearch):
    def __init__(
        self, objective: SmoothObjective, tol: float, preconditioner: linear.Linear | None
    ) -> None:
        super().__init__(tol)
        self.objective, self.preconditioner, self.solver = objective, preconditioner, "dense"
        self.step_norm, self.forcing = StepNorm(objective.x0, tol), linear.Forcing(TIGHTEST_SOLVE)

    def chart(self, point: Point) -> Chart:
        gradient, hessian = self.objective.derivatives(*point)
        if isinstance(hessian, np.ndarray):
            newton = dense_direction(gradient, hessian)
        else:
            self.solver = "sparse" if hasattr(hessian, "diagonal") else "matrix-free"
            newton = large_direction(gradient, hessian, self.forcing(gradient), self.preconditioner)
        slope = float(gradient @ newton.step)
        if not self.objective.jac and self._could_be_noise(point, newton.step, slope):
            newton = newton._replace(solved=False)
        return Chart(newton, slope, lambda step: self.objective.point(point.x + step))

    def _could_be_noise(self, point: Point, step: np.ndarray, slope: float) -> bool:
        """Differences of noise give a short step too, but one that promises a large fall."""
        size = max(map(abs, [point.value, *self.values[:1]]))
        large = -slope > max(SLIGHT_FALL * size, self.rounding(size))
        return large and bool((np.abs(step) > SLIGHT_STEP * self.objective.steps).any())

    def measure(self, point: Point, newton: Direction) -> tuple[float, bool]:
        return self.step_norm.measure(point.x, newton.step, newton.weights)

    def extent(self, point: Point, newton: Direction) -> float:
        return self.step_norm.extent(point.x, newton.weights)

    def rounding(self, value: float) -> float:
        return ROUNDINGS * self.objective.precision * abs(value)
