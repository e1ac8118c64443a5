"""Linear solves for Newton steps: dense and sparse factorisations, and SciPy's Krylov methods."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse.linalg import LinearOperator, cg, gmres, lgmres, splu

from thalweg.newton.iteration import Breakdown

Linear = Callable[[np.ndarray], np.ndarray]

# Minimum degree on A + Aᵀ halves the fill of a mesh matrix, so long as pivots stay on the diagonal.
SYMMETRIC_LU = {"permc_spec": "MMD_AT_PLUS_A", "options": {"SymmetricMode": True}}
# A Krylov solve gives up after this many products, and the step so far is tried.
MAX_PRODUCTS = 6000
LGMRES_INNER = 30
# Factorising a mesh matrix costs about as much as thirty solves with the factors.
MAX_REUSES = 12


def require_finite(matrix: Any, name: str) -> None:
    if not np.isfinite(matrix if isinstance(matrix, np.ndarray) else matrix.data).all():
        raise Breakdown(f"the {name} is not finite")


def factorise(matrix: Any, *, overwrite: bool = False) -> Linear:
    """b → A⁻¹b for a dense or sparse Jacobian A."""
    require_finite(matrix, "Jacobian")
    if isinstance(matrix, np.ndarray):
        lu, pivots, singular = lapack.dgetrf(matrix, overwrite_a=overwrite)
        if singular:
            raise Breakdown("the Jacobian is singular")
        return lambda b: lapack.dgetrs(lu, pivots, b)[0]
    # Allowing for rounding, this holds for the dominant diagonals of diffusion problems.
    strong_diagonal = (np.abs(matrix.diagonal()) >= 0.25 * abs(matrix).sum(axis=0)).all()
    try:
        return splu(matrix, **(SYMMETRIC_LU if strong_diagonal else {})).solve
    except RuntimeError as error:
        raise Breakdown("the Jacobian is singular") from error


def factorise_definite(matrix: sparse.csc_array) -> Linear | None:
    """b → A⁻¹b for a sparse symmetric A, or None unless it is positive definite."""
    try:
        lu = splu(matrix, diag_pivot_thresh=0, **SYMMETRIC_LU)
    except RuntimeError:
        return None
    # Without row exchanges this is LDLᵀ, and D has the signs of the eigenvalues.
    return lu.solve if (lu.perm_r == lu.perm_c).all() and (lu.U.diagonal() > 0).all() else None


class KrylovSolution(NamedTuple):
    """The last iterate, and `bent`, a direction without positive curvature, if one was met."""

    x: np.ndarray
    solved: bool
    bent: np.ndarray | None = None


class _Bent(Exception):
    """Carries a direction of non-positive curvature out of SciPy's loop."""


def _operator(product: Linear | None, size: int) -> LinearOperator | None:
    return product and LinearOperator((size, size), product, dtype=float)


def conjugate_gradients(
    product: Linear, b: np.ndarray, rtol: float, preconditioner: Linear | None = None
) -> KrylovSolution:
    """Solve a symmetric system, stopping where it turns out not to be positive definite."""
    latest = [np.zeros_like(b)]

    def watched(v: np.ndarray) -> np.ndarray:
        image = product(v)
        if not (curvature := v @ image) > 0:
            if np.isnan(curvature):
                raise Breakdown("a product with the derivative is not finite")
            raise _Bent(v)
        return image

    def keep(x: np.ndarray) -> None:
        latest[0] = x

    A, M = _operator(watched, len(b)), _operator(preconditioner, len(b))
    try:
        x, unfinished = cg(A, b, rtol=rtol, maxiter=MAX_PRODUCTS, M=M, callback=keep)
    except _Bent as bent:
        return KrylovSolution(latest[0], False, bent.args[0])
    return KrylovSolution(x, not unfinished)


def minimal_residual(
    product: Linear, b: np.ndarray, rtol: float, preconditioner: Linear | None = None
) -> KrylovSolution:
    """Solve any system, by LGMRES."""
    A, M = _operator(product, len(b)), _operator(preconditioner, len(b))
    cycles = MAX_PRODUCTS // LGMRES_INNER
    x, unfinished = lgmres(A, b, rtol=rtol, maxiter=cycles, inner_m=LGMRES_INNER, M=M)
    return KrylovSolution(x, not unfinished)


def with_old_factors(matrix: Any, old: Linear, b: np.ndarray, rtol: float) -> np.ndarray | None:
    """Solve old(Ax) = b by a few GMRES steps, where `old` inverts a nearby matrix, or give up."""
    A = _operator(lambda v: old(matrix @ v), len(b))
    x, unfinished = gmres(A, b, rtol=rtol, restart=MAX_REUSES, maxiter=1)
    return None if unfinished else x


class Forcing:
    """How accurately to solve each linear system: Eisenstat and Walker's second choice.

    The tolerance falls with the square of the progress, which keeps the convergence quadratic.
    """

    LOOSEST = 0.03

    def __init__(self, tightest: float) -> None:
        self.tightest, self.last_norm = tightest, 0.0

    def __call__(self, b: np.ndarray) -> float:
        last, self.last_norm = self.last_norm, float(np.linalg.norm(b))
        progress = self.last_norm / last if self.last_norm < last else 1.0
        return max(min(0.9 * progress**2, self.LOOSEST), self.tightest)
