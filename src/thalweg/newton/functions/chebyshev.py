"""Chebyshev series on the pieces of an interval, and the matrices of calculus on them.

A function is a flat vector, piece after piece, of either `size` coefficients or `size` values at
Chebyshev points of the first kind. These leave out the ends, so a factor such as 1/x does no harm.
"""

from functools import cached_property, lru_cache

import numpy as np
from numpy.polynomial import chebyshev
from scipy import fft

# Up to this size a matrix product beats the fast transform.
SMALL = 128
# Grids are kept between solves up to this many nodes, where one takes about 10 MB.
MAX_KEPT = 512


def make_grid(breaks: tuple[float, ...], size: int) -> "Grid":
    return (_kept if size * (len(breaks) - 1) <= MAX_KEPT else Grid)(breaks, size)


class Grid:
    """`size` nodes on each of the pieces between `breaks`."""

    def __init__(self, breaks: tuple[float, ...], size: int) -> None:
        self.breaks, self.size, self.pieces = breaks, size, len(breaks) - 1
        self.edges, self.degrees = np.array(breaks), np.arange(size)
        self.radii = np.diff(self.edges) / 2
        self.angles = np.pi * (self.degrees[::-1] + 0.5) / size
        offsets = 2 * np.cos(self.angles / 2) ** 2
        self.nodes = (self.edges[:-1, None] + self.radii[:, None] * offsets).ravel()
        self.nodes.flags.writeable = False
        self._bases: dict[int, np.ndarray] = {}
        self.row = lru_cache(maxsize=64)(lambda x: self.rows(np.array([x])))

    def __reduce__(self) -> tuple:
        return make_grid, (self.breaks, self.size)

    def _blocks(self, block: np.ndarray, power: int = 0) -> np.ndarray:
        scales = self.radii**power
        return block * scales[0] if self.pieces == 1 else np.kron(np.diag(scales), block)

    def basis(self, order: int = 0) -> np.ndarray:
        """Takes coefficients to the values of the derivative of this order."""
        if order not in self._bases:
            self._bases[order] = (
                self._derived_basis(order) if order else self._blocks(self._cosines)
            )
        return self._bases[order]

    def _derived_basis(self, order: int) -> np.ndarray:
        """T′_k = 2k (T_{k−1} + T_{k−3} + …), with T_0 counted half."""
        lower = self.basis(order - 1).T.reshape(self.pieces, self.size, -1)
        sums = np.zeros_like(lower)
        sums[:, 1] = lower[:, 0] / 2
        for k in range(2, self.size):  # NumPy's cumsum is several times slower along this axis
            np.add(sums[:, k - 2], lower[:, k - 1], out=sums[:, k])
        sums *= self._stretch[:, :, None]
        return sums.reshape(len(self.nodes), -1).T

    @cached_property
    def _cosines(self) -> np.ndarray:
        # Reducing the angles as integers keeps high degrees accurate, and needs few cosines.
        table = np.cos(np.pi * np.arange(4 * self.size) / (2 * self.size))
        return table[np.outer(self.degrees, 2 * self.degrees[::-1] + 1) % (4 * self.size)].T

    @cached_property
    def transform(self) -> np.ndarray:
        """Takes values to coefficients."""
        return self._blocks(self._cosines.T * ((2 - (self.degrees == 0)) / self.size)[:, None])

    def values(self, coefficients: np.ndarray) -> np.ndarray:
        if len(coefficients) <= SMALL:
            return self.basis() @ coefficients
        pieces = coefficients.reshape(self.pieces, -1)
        return ((fft.dct(pieces, 3) + pieces[:, :1]) / 2)[:, ::-1].ravel()

    def coefficients(self, values: np.ndarray) -> np.ndarray:
        if len(values) <= SMALL:
            return self.transform @ values
        pieces = fft.dct(values.reshape(self.pieces, -1)[:, ::-1]) / self.size
        pieces[:, 0] /= 2
        return pieces.ravel()

    def derivative(self, coefficients: np.ndarray) -> np.ndarray:
        """The coefficients of the derivative."""
        if len(coefficients) <= SMALL:
            return self._differentiation @ coefficients
        return self._summed_derivative(coefficients)

    @cached_property
    def _differentiation(self) -> np.ndarray:
        block = np.triu((self.degrees + self.degrees[:, None]) % 2) * 2.0 * self.degrees
        block[0] /= 2
        return self._blocks(block, -1)

    def _summed_derivative(self, coefficients: np.ndarray) -> np.ndarray:
        """The same product as running sums of alternate terms, for which every size is even."""
        terms = coefficients.reshape(self.pieces, -1) * self._stretch
        sums = terms[:, ::-1].reshape(self.pieces, -1, 2).cumsum(axis=1).reshape(terms.shape)
        terms[:, :-1], terms[:, -1] = sums[:, -2::-1], 0
        terms[:, 0] /= 2
        return terms.ravel()

    @cached_property
    def _stretch(self) -> np.ndarray:
        return 2 * self.degrees / self.radii[:, None]

    @cached_property
    def weights(self) -> np.ndarray:
        """Fejér's quadrature weights, which are positive."""
        integrals = np.zeros(self.size)
        integrals[::2] = 2 / (1 - self.degrees[::2] ** 2)
        return np.outer(self.radii, fft.dct(integrals, 3) / self.size).ravel()

    @cached_property
    def running_weights(self) -> np.ndarray:
        """Takes values to the integral from the left end up to each node."""
        antiderivative = chebyshev.chebint(self.transform[: self.size, : self.size], lbnd=-1)
        # The term of the highest degree vanishes at the nodes.
        within = self._blocks(self._cosines @ antiderivative[:-1], 1)
        piece = np.repeat(np.arange(self.pieces), self.size)
        return within + (piece < piece[:, None]) * self.weights

    def locate(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The piece of each point, and its place there in [−1, 1]."""
        low, high = self.breaks[0], self.breaks[-1]
        slack = 4 * np.spacing(max(abs(low), abs(high)))
        if (outside := ~((low - slack <= x) & (x <= high + slack))).any():
            raise ValueError(f"{x[outside][0]} lies outside the domain ({low}, {high})")
        piece = self.edges[1:-1].searchsorted(x, side="right")
        return piece, ((x - self.edges[piece]) / self.radii[piece] - 1).clip(-1, 1)

    def rows(self, x: np.ndarray) -> np.ndarray:
        """Takes coefficients to the values at the flat array of points `x`."""
        piece, place = self.locate(x)
        rows = np.zeros((len(x), self.pieces, self.size))
        rows[np.arange(len(x)), piece] = np.cos(np.outer(np.arccos(place), self.degrees))
        return rows.reshape(len(x), len(self.nodes))

    def evaluate(self, coefficients: np.ndarray, x: np.ndarray) -> np.ndarray:
        """The same values, by Clenshaw's rule, in memory that does not grow with `size`."""
        (piece, place), values = self.locate(x), np.empty(len(x))
        for i, series in enumerate(coefficients.reshape(self.pieces, -1)):
            values[piece == i] = chebyshev.chebval(place[piece == i], series)
        return values

    def jumps(self, order: int) -> np.ndarray:
        """Takes coefficients to the jumps of a derivative at the inner breaks."""
        right_end = np.ones(self.size)
        for k in range(order):
            right_end *= (self.degrees**2 - k**2) / (2 * k + 1)
        left_end = right_end * (-1.0) ** (self.degrees + order)
        scales = np.diag(self.radii**-order)
        return np.kron(scales[1:], left_end) - np.kron(scales[:-1], right_end)


_kept = lru_cache(maxsize=24)(Grid)


def resized(series: np.ndarray, size: int) -> np.ndarray:
    """Coefficients along the last axis, cut or padded with zeros."""
    padded = np.zeros((*series.shape[:-1], size))
    padded[..., : series.shape[-1]] = series[..., :size]
    return padded


def tail(series: np.ndarray) -> np.ndarray:
    """The largest of the last coefficients, along the last axis. Symmetry may zero a few."""
    return np.abs(series[..., -max(4, series.shape[-1] // 16) :]).max(axis=-1)
