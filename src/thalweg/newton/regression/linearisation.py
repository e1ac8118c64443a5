"""The residuals to first order, r + Jδ, reduced to as many rows as there are parameters."""

import math
from operator import truediv

import numpy as np
from scipy.linalg import lapack

# The normal equations square the condition number, so they serve while no pivot is under this.
LEAST_PIVOT = 1e-4
# A singular value must be this many times the error of the Jacobian to count.
CLEAR = 10.0


class Linearisation:
    """‖r + Jδ‖² = ‖q + Rδ‖² + a constant, where R is d × d, and triangular if it is `regular`.

    `slopes` is Jᵀ, and `weights` holds the lengths of J's columns. Unless they are `finite`, there
    is no R.

    Parameters
    ----------
    rows : (d + 1, m) array
        The columns of J, and then r.
    error
        The relative error of a column. Directions that it hides are left out of R.
    """

    def __init__(self, rows: np.ndarray, error: float) -> None:
        self.slopes, gram = rows[:-1], rows.dot(rows.T)
        *self.weights, length = map(math.sqrt, gram.diagonal().tolist())
        gram[-1, -1] = 2 * length * length or 1.0  # so that the last pivot never fails
        factor, failed = lapack.dpotrf(gram)
        self.R, self.q = factor[:-1, :-1], factor[:-1, -1]
        self.finite, pivots = sum(self.weights) < math.inf, factor.diagonal().tolist()
        least = min(map(truediv, pivots, self.weights)) if self.finite and not failed else 0.0
        self.regular = least > max(LEAST_PIVOT, 10 * CLEAR * error)
        if self.finite and not self.regular:
            self._factorise_stably(rows, CLEAR * error)

    def _factorise_stably(self, rows: np.ndarray, least: float) -> None:
        factor, triangle = np.zeros((len(rows), len(rows))), np.linalg.qr(rows.T, mode="r")
        factor[: len(triangle)] = triangle
        self.R, self.q = factor[:-1, :-1], factor[:-1, -1]
        left, strengths, _, _ = lapack.dgesvd(self.R / [weight or 1.0 for weight in self.weights])
        self.regular = strengths[-1] > least
        if not self.regular:
            seen = left.T * (strengths > least)[:, None]
            self.R, self.q = seen @ self.R, seen @ self.q
