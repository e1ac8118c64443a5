"""Newton's method for a minimum over real vectors."""

from numpy.typing import ArrayLike

from thalweg.base.result import Result
from thalweg.newton import linear
from thalweg.newton.calls import Callback, check_limits
from thalweg.newton.vectors.autodiff import Autodiff
from thalweg.newton.vectors.checked_search import CheckedSearch
from thalweg.newton.vectors.objective import SmoothObjective
from thalweg.newton.vectors.step_norm import MAX_RESCALINGS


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
    search = CheckedSearch(objective, tol, preconditioner)
    end = search.run(objective.start(), max_iter)
    for _ in range(MAX_RESCALINGS):
        if not (end.success and search.lacks_scale(end.point)):
            break
        objective.start_at(end.point.x)
        search = CheckedSearch(objective, tol, preconditioner)
        again = search.run(end.point, max_iter, end.nit)
        # A failure overturns the success only with a fall that no noise explains.
        value = end.point.value
        margin = 0.0 if again.success else max(abs(value) / 2, objective.rounding(value))
        if not again.point.value < value - margin:
            break
        end = again
    return Result(
        x=end.point.x.reshape(objective.shape),
        fun=end.point.value,
        method=f"Newton, {search.solver}, {objective.source} Hessian",
        **objective.report(end),
    )
