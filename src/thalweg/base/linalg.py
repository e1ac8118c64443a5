"""The linear-algebra primitives that differ by back end: LAPACK for NumPy, else PyTorch's."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.linalg import lapack
from scipy.spatial.distance import cdist
from threadpoolctl import ThreadpoolController

from thalweg.base.arrays import Array, namespace

# Multiples of machine precision added to each diagonal entry, in turn, until the matrix factorises.
JITTERS = (0.0, 1e2, 1e4, 1e6, 1e8, 1e10, 1e12)
MAX_RELATIVE_JITTER = 1e-2


@dataclass(frozen=True)
class Cholesky:
    """A = L Lᵀ, where A's diagonal may have been raised by the fraction `jitter`."""

    lower: Array
    jitter: float = 0.0

    def whiten(self, B: Array, *, transpose: bool = False) -> Array:
        """L⁻¹B, or L⁻ᵀB, for B of shape (n,) or (n, m)."""
        if isinstance(B, np.ndarray):
            return lapack.dtrtrs(self.lower, B, lower=1, trans=transpose)[0]
        import torch

        L, columns = self.lower.mT if transpose else self.lower, B.reshape(len(B), -1)
        return torch.linalg.solve_triangular(L, columns, upper=transpose).reshape(B.shape)

    def solve(self, B: Array) -> Array:
        """A⁻¹B."""
        return self.whiten(self.whiten(B), transpose=True)

    @cached_property
    def inverse(self) -> Array:
        """A⁻¹."""
        if isinstance(self.lower, np.ndarray):
            half = lapack.dpotri(self.lower, lower=1)[0]
            full = half + half.T
            full.flat[:: len(full) + 1] /= 2
            return full
        import torch

        return torch.cholesky_inverse(self.lower)

    @property
    def log_det(self) -> float:
        xp = namespace(self.lower)
        return 2 * float(xp.sum(xp.log(xp.linalg.diagonal(self.lower))))


def cholesky(A: Array, shift: Array = 0.0) -> Cholesky:
    """Factorise the symmetric A + diag(shift), with the least jitter that rounding requires."""
    xp = namespace(A)
    diagonal, precision = xp.linalg.diagonal(A) + shift, xp.finfo(A.dtype).eps
    for jitter in (precision * multiple for multiple in JITTERS):
        if jitter > MAX_RELATIVE_JITTER:
            break
        if (lower := try_cholesky(A, diagonal * (1 + jitter))) is not None:
            return Cholesky(lower, jitter)
    raise np.linalg.LinAlgError("the matrix is not positive definite, or not finite")


def try_cholesky(A: Array, diagonal: Array) -> Array | None:
    """The lower factor of A with its diagonal replaced; None if that is not positive definite."""
    if isinstance(A, np.ndarray):
        copy = np.array(A, dtype=float, order="C")
        copy.flat[:: len(A) + 1] = diagonal
        # The transpose is the same matrix in Fortran order, which LAPACK overwrites in place.
        lower, failed = lapack.dpotrf(copy.T, lower=1, overwrite_a=1)
        return None if failed or not np.isfinite(lower.trace()) else lower
    import torch

    lower, failed = torch.linalg.cholesky_ex(A.diagonal_scatter(diagonal))
    return None if failed else lower


def distances(A: Array, B: Array) -> Array:
    """Euclidean distances between rows, (n, m), without cancellation for close points."""
    if isinstance(A, np.ndarray):
        return cdist(A, B)
    import torch

    return torch.cdist(A, B, compute_mode="donot_use_mm_for_euclid_dist")


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def one_thread() -> AbstractContextManager[object]:
    """Run BLAS on one thread: on small matrices, waking the others costs more than they save."""
    return _thread_pools().limit(limits=1)
