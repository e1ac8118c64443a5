"""Newton's method for a root of as many equations as unknowns."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse.linalg import LinearOperator

from thalweg.base.result import Result
from thalweg.maths import stencils
from thalweg.newton.calls import Callback, Calls, check_limits
from thalweg.newton.linear import Linear
from thalweg.newton.vectors.autodiff import Autodiff, differentiate
from thalweg.newton.vectors.differences import Products, SparseJacobian
from thalweg.newton.vectors.objective import MAX_DENSE
from thalweg.newton.vectors.root_search import RootSearch

# Unknowns whose sizes differ by this factor get a dense Jacobian, up to this many.
UNLIKE, MAX_UNLIKE = 1e4, 4000


def root(
    F: Callback,
    x0: ArrayLike,
    jac: Callback | None = None,
    jvp: Callback | None = None,
    *,
    args: tuple = (),
    autodiff: Autodiff | None = None,
    sparsity: Any = None,
    preconditioner: Linear | None = None,
    tol: float = 1e-10,
    max_iter: int = 200,
) -> Result:
    """Solve F(x) = 0 by Newton's method. The result's `fun` is the residual.

    Parameters
    ----------
    F
        ``F(x, *args)``, with as many entries as x. Where it is not finite, or raises, the step is
        shortened.
    x0
        The start, of any shape, with d entries. Callbacks get x in this shape.
    jac
        ``jac(x, *args)``, the (d, d) Jacobian: an array, a sparse array or a LinearOperator. Left
        out, it is found by differences: as a matrix up to 500 unknowns, and as products beyond
        unless `x0` shows that they differ widely in size.
    jvp
        ``jvp(x, v, *args)``, the Jacobian times v, for a matrix-free solve.
    autodiff
        "jax" or "torch": `F` is written for that library, which supplies the derivatives.
    sparsity
        A (d, d) matrix that is zero where the Jacobian always is, for sparse differences.
    preconditioner
        v → roughly F′⁻¹v on flat vectors. It selects the Krylov solve.
    tol
        The iteration ends after a step that changes no unknown by more than this share.
    """
    check_limits(tol, max_iter)
    calls = Calls(F, x0, args)
    if autodiff is not None:
        automatic = differentiate(F, autodiff, args)
        calls.f = automatic.f
        if not (jac or jvp):
            jac, jvp = (automatic.jac, None) if calls.size <= MAX_DENSE else (None, automatic.jvp)
    dense = preconditioner is None and (calls.size <= MAX_DENSE or _needs_own_steps(calls.x0))
    search = RootSearch(calls, _jacobian(calls, jac, jvp, sparsity, dense), preconditioner, tol)
    with np.errstate(all="ignore"):
        end = search.run(max_iter)
    return Result(
        x=end.point.x.reshape(calls.shape),
        fun=end.point.residual.reshape(calls.shape),
        method=f"Newton, {search.solver}",
        **calls.report(end),
    )


def _needs_own_steps(x0: np.ndarray) -> bool:
    """Whether the unknowns are too unlike for one difference step, and few enough for their own."""
    sizes = np.abs(x0[x0 != 0])
    if not sizes.size or len(x0) > MAX_UNLIKE:
        return False
    small, large = np.quantile(sizes, [0.1, 0.9])
    return bool(large > UNLIKE * small)


def _jacobian(
    calls: Calls, jac: Callback | None, jvp: Callback | None, sparsity: Any, dense: bool
) -> Callable[[np.ndarray, np.ndarray], Any]:
    """(x, F(x)) → the Jacobian, from the best source given."""
    operator = partial(LinearOperator, (calls.size, calls.size), dtype=float)
    if jac:
        return lambda x, _: calls.matrix("jac", jac, x)
    if jvp:
        return lambda x, _: operator(partial(calls.vector, "jvp", jvp, x))
    if sparsity is not None:
        coloured = SparseJacobian(calls.residual, sparsity, calls.size)
        return lambda x, Fx: coloured.at(x, Fx, calls.precision)
    if dense:
        steps = stencils.first_steps(calls.x0, stencils.SLOPE_STEP)
        return lambda x, Fx: stencils.jacobian(calls.residual, x, Fx, steps, calls.precision)
    products = Products(calls.residual)
    return lambda x, Fx: operator(products.at(x, Fx, calls.precision))
