"""The linear-algebra primitives that differ by back end: LAPACK for NumPy, else PyTorch's."""

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.linalg import blas, lapack
from scipy.spatial.distance import cdist
from threadpoolctl import ThreadpoolController

from thalweg.base import buffers
from thalweg.base.arrays import Array, namespace

# Multiples of machine precision added to each diagonal entry, in turn, until the matrix factorises.
JITTERS = (0.0, 1e2, 1e4, 1e6, 1e8, 1e10, 1e12)
MAX_RELATIVE_JITTER = 1e-2
THREADED_WORK = 1e9  # multiplications in a call, about 1000³, from which threads pay
SPLIT_SIZES = range(96, 1000)  # where OpenBLAS inverts a triangle faster by halves than whole


@dataclass(frozen=True)
class Cholesky:
    """A = L Lᵀ, where A's diagonal may have been raised by the fraction `jitter`."""

    lower: Array
    jitter: float = 0.0

    def whiten(self, B: Array, *, transpose: bool = False) -> Array:
        """L⁻¹B, or L⁻ᵀB, for B of shape (n,) or (n, m)."""
        if isinstance(B, np.ndarray):
            large = B.size >= buffers.LEAST_ENTRIES
            B = buffers.copy(B.T).T if large else B
            return lapack.dtrtrs(self.lower, B, lower=1, trans=transpose, overwrite_b=large)[0]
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
            half = lapack.dlauum(_triangular_inverse(self.lower), lower=1, overwrite_c=1)[0]
            full = np.add(half.T, half, order="C", out=buffers.spare(half))
            full.ravel()[:: len(full) + 1] = half.diagonal()
            return full
        import torch

        return torch.cholesky_inverse(self.lower)

    @property
    def log_det(self) -> float:
        return 2 * float(namespace(self.lower).log(self.lower.diagonal()).sum())

    def extended(self, rows: Array, shift: Array) -> "Cholesky | None":
        """The factor with k `rows` added, (k, n + k), and `shift` on their diagonal, in O(n²k).

        None if rounding leaves the larger matrix indefinite: it must then be factorised afresh.
        """
        n, size = self.lower.shape[0], rows.shape[1]
        white, corner = self.whiten(rows[:, :n].T), rows[:, n:]
        rest = corner - white.T @ white
        added = shift + self.jitter * (corner.diagonal() + shift)
        if (last := try_cholesky(rest, rest.diagonal() + added)) is None:
            return None
        lower = buffers.full((size, size), 0.0, rows).T  # in the order that LAPACK need not copy
        lower[:n, :n], lower[n:, :n], lower[n:, n:] = self.lower, white.T, last
        return Cholesky(lower, self.jitter)


def cholesky(A: Array, shift: Array = 0.0) -> Cholesky:
    """Factorise the symmetric A + diag(shift), with the least jitter that rounding requires."""
    diagonal, precision = A.diagonal() + shift, float(namespace(A).finfo(A.dtype).eps)
    for jitter in (precision * multiple for multiple in JITTERS):
        if jitter > MAX_RELATIVE_JITTER:
            break
        if (lower := try_cholesky(A, diagonal * (1 + jitter))) is not None:
            return Cholesky(lower, jitter)
    raise np.linalg.LinAlgError("the matrix is not positive definite, or not finite")


def try_cholesky(A: Array, diagonal: Array) -> Array | None:
    """The lower factor of A with its diagonal replaced; None if that is not positive definite."""
    if isinstance(A, np.ndarray):
        copy = buffers.copy(A)
        copy.ravel()[:: len(A) + 1] = diagonal
        # The transpose is the same matrix in Fortran order, which LAPACK overwrites in place.
        lower, failed = lapack.dpotrf(copy.T, lower=1, overwrite_a=1)
        return None if failed or not math.isfinite(lower.trace()) else lower
    import torch

    lower, failed = torch.linalg.cholesky_ex(A.diagonal_scatter(diagonal))
    return None if failed or not math.isfinite(lower.trace()) else lower


def _triangular_inverse(L: np.ndarray) -> np.ndarray:
    if len(L) not in SPLIT_SIZES:
        return lapack.dtrtri(buffers.copy(L.T).T, lower=1, overwrite_c=1)[0]
    half, inverse = len(L) // 2, buffers.empty(L.shape).T
    first = inverse[:half, :half] = _triangular_inverse(L[:half, :half])
    second = inverse[half:, half:] = _triangular_inverse(L[half:, half:])
    corner = buffers.copy(L[half:, :half].T).T
    corner = blas.dtrmm(1.0, first, corner, side=1, lower=1, overwrite_b=1)
    inverse[half:, :half] = blas.dtrmm(-1.0, second, corner, lower=1, overwrite_b=1)
    inverse[:half, half:] = 0
    return inverse


def square_root(A: Array, rounding: Array = 0.0) -> Array:
    """R with RRᵀ = A, for a covariance that may be singular, or indefinite by `rounding`."""
    if (lower := try_cholesky(A, A.diagonal() + rounding)) is not None:
        return lower
    xp = namespace(A)
    eigenvalues, vectors = xp.linalg.eigh(A)
    return vectors * xp.sqrt(xp.clip(eigenvalues, min=0))


def greedy_pivots(A: np.ndarray, threshold: float) -> np.ndarray:
    """The rows of the covariance A in order of the variance that earlier ones leave unexplained,
    until that falls below `threshold`. A is overwritten."""
    _, pivots, rank, _ = lapack.dpstrf(A.T, tol=threshold, lower=1, overwrite_a=1)
    return pivots[: max(rank, 1)].astype(int) - 1


def add_to_diagonal(A: Array, shift: Array) -> None:
    diagonal = np.einsum("ii->i", A) if isinstance(A, np.ndarray) else A.diagonal()
    diagonal += shift


def distances(A: Array, B: Array) -> Array:
    """Euclidean distances between rows, (n, m), without cancellation for close points."""
    if isinstance(A, np.ndarray):
        return cdist(A, B, out=buffers.empty((len(A), len(B))))
    import torch

    return torch.cdist(A, B, compute_mode="donot_use_mm_for_euclid_dist")


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_thread() -> Iterator[None]:
    """Run BLAS on one thread: on small matrices, waking the others costs more than they save."""
    # A pool already on one thread is left alone, so that overlapping uses cannot leave it there.
    counts = [(pool, pool.num_threads) for pool in _thread_pools().lib_controllers]
    busy = [(pool, count) for pool, count in counts if count != 1]
    for pool, _ in busy:
        pool.set_num_threads(1)
    try:
        yield
    finally:
        for pool, count in busy:
            pool.set_num_threads(count)


def threads_for(work: float) -> AbstractContextManager[None]:
    """One BLAS thread for little `work`, counted in multiplications, and all of them for more."""
    return one_thread() if work < THREADED_WORK else nullcontext()
