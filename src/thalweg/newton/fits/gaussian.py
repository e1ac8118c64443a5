"""The spread of fitted parameters about their mode, with the directions that have none."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack, qr

# Of a matrix with unit columns, less than this is rounding.
ROUNDING = 1e-13
# A flat direction moves a parameter whose entry is this many times the error of the direction.
MOVED = 30.0
# A standard deviation of this share of a range spreads the 95% interval over all of it.
WIDE = 0.25
# In such a direction, smaller shares of the largest change are not worth naming.
SLIGHT = 0.1


class Gaussian(NamedTuple):
    """A covariance RᵀR, that may be infinite along some directions.

    Attributes
    ----------
    root : (k, d) array
    loose : (j, d) array
        The directions with no finite error, as rows.
    """

    root: np.ndarray
    loose: np.ndarray

    @classmethod
    def from_jacobian(
        cls, jacobian: np.ndarray, free: np.ndarray | None = None, error: float = ROUNDING
    ) -> "Gaussian":
        """From the (m, d) Jacobian of whitened residuals, whose columns have the relative `error`.

        Parameters that are not `free` are held.
        """
        free = np.ones(jacobian.shape[1], bool) if free is None else free
        columns = jacobian[:, free]
        if not columns.size:
            return cls(np.empty((0, len(free))), np.eye(len(free))[free])
        if len(columns) > columns.shape[1]:
            columns = np.asarray(np.linalg.qr(columns, mode="r"))
        weights = np.abs(columns).max(axis=0)
        weights[weights == 0] = 1.0
        _, strengths, axes, _ = lapack.dgesdd(columns / weights)
        rank, rows = int(np.count_nonzero(strengths > error)), np.zeros((len(axes), len(free)))
        axes[:rank] /= strengths[:rank, None]
        if rank < len(axes):
            blur = MOVED * error / strengths[rank - 1] if rank else 0.0
            axes[rank:] = _separated(axes[rank:], min(blur, SLIGHT))
        rows[:, free] = axes / weights
        return cls(rows[:rank], rows[rank:])

    def wide(self, ranges: np.ndarray) -> np.ndarray:
        """The directions, as rows, in which it is about as wide as the parameters' `ranges`."""
        units = np.where(ranges > 0, ranges, np.inf)
        scaled = self.root / units
        if not np.vdot(scaled, scaled) > WIDE**2:
            return np.empty((0, len(ranges)))
        mixtures, widths, _ = np.linalg.svd(scaled, full_matrices=False)
        rows = mixtures.T[widths > WIDE] @ self.root
        # A parameter without a range is measured against its own error.
        units = np.where(units < np.inf, units, np.linalg.norm(self.root, axis=0) / WIDE)
        units[units == 0] = 1.0
        return _separated(rows / units, SLIGHT) * units if len(rows) else rows


def _separated(rows: np.ndarray, blur: float) -> np.ndarray:
    """Rows with the same span that share few entries, and have none under `blur`."""
    pivots = np.sort(qr(rows, mode="r", pivoting=True)[1][: len(rows)])
    rows = np.linalg.solve(rows[:, pivots], rows)
    return np.where(np.abs(rows) > max(blur, ROUNDING), rows, 0.0)
