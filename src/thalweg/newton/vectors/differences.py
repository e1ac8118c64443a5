"""Sparse Jacobians and Jacobian-vector products, by differences along a few directions."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from thalweg.maths import stencils
from thalweg.newton.linear import Linear

# One-sided differences are first order, so they want a shorter step than the fitted stencil.
ONE_SIDED_SHARE = 0.1


def _spread(x: np.ndarray) -> np.ndarray:
    """A size for each entry that does not vanish where a field crosses zero."""
    return np.abs(x) + (np.abs(x).mean() or 1.0)


class Products:
    """F′(x)v from one call of F, with a step fitted once at each x."""

    def __init__(self, F: Linear) -> None:
        self.F, self.share = F, stencils.SLOPE_STEP

    def at(self, x: np.ndarray, Fx: np.ndarray, precision: float) -> Linear:
        direction = _spread(x)
        self.share = stencils.slope_along(self.F, x, Fx, direction, self.share, precision).step
        length = ONE_SIDED_SHARE * self.share * np.linalg.norm(direction)

        def product(v: np.ndarray) -> np.ndarray:
            step = length / (math.sqrt(v @ v) or 1.0)
            change = self.F(x + step * v)
            change -= Fx
            change *= 1 / step
            return change

        return product


class SparseJacobian:
    """A Jacobian with a known pattern. Columns that share no row are found from the same calls."""

    def __init__(self, F: Linear, pattern: Any, size: int) -> None:
        self.F, self.pattern = F, sparse.csc_array(sparse.csc_array(pattern) != 0)
        if self.pattern.shape != (size, size):
            raise ValueError(f"sparsity must have shape {(size, size)}, not {self.pattern.shape}")
        self.colours = _colour_columns(self.pattern)
        self.shares = np.full(self.colours.max() + 1, stencils.SLOPE_STEP)

    def at(self, x: np.ndarray, Fx: np.ndarray, precision: float) -> sparse.csc_array:
        rows, starts, spread = self.pattern.indices, self.pattern.indptr, _spread(x)
        columns = np.repeat(np.arange(len(x)), np.diff(starts))
        entries, colours = np.empty(len(rows)), self.colours[columns]
        for colour, share in enumerate(self.shares):
            direction = spread * (self.colours == colour)
            probe = stencils.slope_along(self.F, x, Fx, direction, share, precision)
            self.shares[colour], chosen = probe.step, colours == colour
            entries[chosen] = probe.found[rows[chosen]]
        return sparse.csc_array((entries / spread[columns], rows, starts), self.pattern.shape)


def _colour_columns(pattern: sparse.csc_array) -> np.ndarray:
    """Greedy colours, such that no row has two columns of one colour. Sets are bit masks."""
    indices, starts = pattern.indices.tolist(), pattern.indptr.tolist()
    in_row, colours = [0] * pattern.shape[0], []
    for column in range(pattern.shape[1]):
        rows, taken = indices[starts[column] : starts[column + 1]], 0
        for row in rows:
            taken |= in_row[row]
        free = ~taken & (taken + 1)
        for row in rows:
            in_row[row] |= free
        colours.append(free.bit_length() - 1)
    return np.array(colours)
