"""Inference through m inducing points Z, in O(nm²) time and O(n + m²) memory.

The prior covariance K is replaced by Q + diag(K − Q), with Q = k(X, Z) k(Z, Z)⁻¹ k(Z, X): the
"fully independent training conditional". What Z cannot explain at a point counts as noise there.
With k(Z, Z) = LLᵀ, V = L⁻¹k(Z, X) and Λ that total noise, everything follows from B = I + VΛ⁻¹Vᵀ.
"""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from thalweg.base.arrays import Array, blocks, identity, to_numpy
from thalweg.base.linalg import cholesky, greedy_pivots, square_root
from thalweg.gp.clusters import MOST, near_rows
from thalweg.gp.data import Data, noise_floor
from thalweg.gp.exact import KernelPosterior, products
from thalweg.gp.kernels import Kernel

BLOCK = 2048  # points at a time: enough for BLAS to reach full speed
SPARE_CANDIDATES = 2000  # beyond the inducing points wanted; more hardly improve the choice
DEFAULT_WORK = 4e11  # nm², which takes about 20 s on one core
DEFAULT_COUNTS = (1024, 4096)  # the range of m; the largest keeps memory under 2 GB
NEGLIGIBLE = 1e-3  # unexplained variance, as a share of the noise's, that needs no more points


def default_count(size: int, passes: int) -> int:
    """The most inducing points that are affordable for so many `passes` over `size` points."""
    least, most = DEFAULT_COUNTS
    return min(max(math.isqrt(int(DEFAULT_WORK / size / passes)), least), most)


def choose_inducing(kernel: Kernel, data: Data, count: int, noise_variance: float) -> Array:
    """Up to `count` of the points, each the one that those before it explain least."""
    candidates = data.subset(count + SPARE_CANDIDATES).X
    K = to_numpy(kernel(candidates))
    # Each point has its own threshold, since a polynomial kernel's variance grows with distance.
    rounding = noise_floor(100 * data.least_noise(), K.diagonal())
    unit = np.maximum(rounding, NEGLIGIBLE * noise_variance) ** -0.5
    K *= unit
    K *= unit[:, None]
    order = greedy_pivots(K, 1.0)
    # Stray points are the least explained, and explain no others. They get only their share.
    stray = ~near_rows(to_numpy(candidates), MOST)
    surplus = stray[order] & (np.cumsum(stray[order]) > math.ceil(count * stray.mean()))
    return candidates[order[np.argsort(surplus, kind="stable")][:count]]


class SparsePosterior(KernelPosterior):
    """The zero-mean process given y, (n,) or (n, k), at X, with `noise_variance`, (n,)."""

    def __init__(self, kernel: Kernel, Z: Array, X: Array, noise_variance: Array, y: Array) -> None:
        self.kernel, self.points = kernel, Z
        self.X, self.noise_variance, self.y = X, noise_variance, y
        self.prior_factor = cholesky(kernel.gram(Z, Z).matrix)
        B, pull, log_det = identity(Z.shape[0], X), 0.0, 0.0
        misfit: Array = 0.0
        for V, values, deviation in self._whitened_blocks():
            B += V @ V.T
            pull = pull + V @ values
            misfit = misfit + products(values, values)
            log_det += 2 * float(self.xp.log(deviation).sum())
        self.factor = cholesky(B)
        self.coefficients = self.factor.solve(pull)
        self.weights = self.prior_factor.whiten(self.coefficients, transpose=True)
        self.misfit = misfit - products(pull, self.coefficients)
        self.set_amplitude(1.0)
        self.noise_log_det = log_det

    @property
    def log_det(self) -> float:
        return self.noise_log_det + self.factor.log_det

    @cached_property
    def value_weights(self) -> Array:
        blocks = self._whitened_blocks()
        return self.xp.concat(
            [self._divided(y - V.T @ self.coefficients, by) for V, y, by in blocks]
        )

    def precisions(self) -> Array:
        whites = ((self.factor.whiten(V).T, scale) for V, _, scale in self._whitened_blocks())
        return self.xp.concat([(1 - self.xp.vecdot(w, w)) / scale**2 for w, scale in whites])

    def whiten(self, B: Array, *, transpose: bool = False) -> Array:
        return (self._root if transpose else self._root.T) @ B

    @cached_property
    def _root(self) -> Array:
        """Rᵀ, where RᵀR = L⁻ᵀ(I − B⁻¹)L⁻¹."""
        learned = identity(self.points.shape[0], self.X) - self.factor.inverse
        return self.prior_factor.whiten(square_root(learned), transpose=True)

    def _whitened_blocks(self) -> Iterator[tuple[Array, Array, Array]]:
        """V/√Λ, y/√Λ and √Λ, a block of points at a time."""
        xp = self.xp
        least = math.sqrt(xp.finfo(self.X.dtype).eps)  # B holds products, so half the digits go
        for rows in blocks(self.X.shape[0], BLOCK):
            V = self.prior_factor.whiten(self.kernel.gram(self.X[rows], self.points).matrix.T)
            prior = self.kernel.diagonal(self.X[rows])
            total = self.noise_variance[rows] + xp.clip(prior - xp.vecdot(V.T, V.T), min=0)
            deviation = xp.sqrt(xp.maximum(total, least * prior))
            V /= deviation
            yield V, self._divided(self.y[rows], deviation), deviation

    def _divided(self, values: Array, deviation: Array) -> Array:
        return values / (deviation[:, None] if values.ndim == 2 else deviation)
