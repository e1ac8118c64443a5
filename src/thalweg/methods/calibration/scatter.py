"""Observations that do not all scatter alike, as one estimated σ takes them to.

Series in different units are the usual cause. The fit is then still consistent, but its errors are
those of White's sandwich estimator.
"""

import numpy as np
from scipy import special

UNLIKELY = 0.01  # that even scatter makes any parameter's variance seem so much larger
MOST_LEVERAGE = 0.9


def uneven_scatter(basis: np.ndarray, residuals: np.ndarray, root: np.ndarray) -> np.ndarray | None:
    """What the scatter adds to the identity, (k, k); None unless it clearly widens some error.

    `basis`, (m, k), holds the slopes of the whitened `residuals` along the rows of `root`, (k, d).
    """
    leverages = np.minimum(np.vecdot(basis, basis), MOST_LEVERAGE)
    excess = residuals**2 / (1 - leverages) - 1
    shares = (basis @ root) ** 2
    totals = shares.sum(0)
    shares = shares[:, totals > 0] / totals[totals > 0]
    freedom = 1 / (shares**2).sum(0)  # Satterthwaite's
    chances = special.chdtrc(freedom, freedom * (1 + excess @ shares))
    return basis.T * excess @ basis if (chances * len(chances) < UNLIKELY).any() else None
