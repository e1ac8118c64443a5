"""How one level of a fidelity differs from the next: upper = offset + scale · lower + discrepancy.

The discrepancy is a Gaussian process, a plane plus Matérn 5/2, with a part that each point has to
itself. There are only a few pairs, so its size is averaged over a table.

Shapes: m points that were measured at both levels, with f features and k outputs.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from thalweg.gp.kernels import Matern
from thalweg.surrogate.warps import typical

USUAL_SIZE, SIZE_DOUBT = 0.1, 1.5  # of a discrepancy, in spreads of the values; and of its log
SIZES = USUAL_SIZE * np.exp(np.arange(-6.0, 5))
LENGTH = 1.5  # in spreads of the points
ROUGH = (1e-6, 0.01, 0.3)  # the share of its variance that no neighbour tells of
BENT = 0.1  # of a value's rise above the best: the levels are not quite in proportion
SCALE_DOUBT = 0.3
# Levels in other units, as a sum over cells would be, differ by more than this factor, and have so
# many nats against them. With a lower bar, a shifted minimum passes for another unit.
SAME_UNIT, OTHER_UNIT = 3.0, 4.0


class Match(NamedTuple):
    """
    Attributes
    ----------
    lower, upper
        (k,): the two levels at the pair where the lower is best.
    size
        Of the discrepancy, as a share of how much the lower level makes the upper vary.
    """

    lower: np.ndarray
    upper: np.ndarray
    scale: float
    size: float

    def __call__(self, lower: np.ndarray) -> np.ndarray:
        """Values of the lower level, (n, k), at the upper but for the discrepancy."""
        return np.asarray(self.upper + self.scale * (lower - self.lower))


def spread(rows: np.ndarray) -> float:
    """How far one of these rows, (n, c), usually is from the next, in one column."""
    return typical(np.sqrt((np.diff(rows, axis=0) ** 2).mean(1)))


def match(
    V: np.ndarray, lower: np.ndarray, upper: np.ndarray, unit: float, noise: tuple[float, float]
) -> Match:
    """From pairs at V, (m, f), where the lower level varies by about `unit` over a distance of 1.

    Several outputs are residuals of a simulator, and have the same units at both levels. `noise` is
    that of each level.
    """
    count = lower.shape[1]
    best = int((lower if count == 1 else lower**2).sum(1).argmin())
    if not (others := np.arange(len(V)) != best).any():
        return Match(lower[best], upper[best], 1.0, USUAL_SIZE)
    # All is relative to the best pair, so that an offset between the levels does not matter.
    rise, gain = ((values[others] - values[best]) / unit for values in (lower, upper))
    V, alone = V[others] - V[best], np.eye(len(rise)) + 1
    K = Matern(LENGTH)(np.vstack([0 * V[:1], V]))
    smooth = K[1:, 1:] - K[1:, :1] - K[:1, 1:] + 1 + V @ V.T
    trend = SCALE_DOUBT * rise[:, 0] * (count == 1)
    common = np.outer(trend, trend) + np.diag(BENT**2 * (rise**2).mean(1))
    factors = [1.0]
    if count == 1 and gain.any() and rise.any():
        ratio = float(np.linalg.norm(gain) / np.linalg.norm(rise))
        factors += [ratio] * (not 1 / SAME_UNIT < ratio < SAME_UNIT)
    factor, size, rough = np.array(list(product(factors, SIZES, ROUGH))).T[..., None, None]
    blur = (noise[0] ** 2 + (noise[1] / factor) ** 2) / unit**2
    K = common + size**2 * smooth + (size**2 * rough + blur) * alone
    weights = np.linalg.solve(K, rest := gain / factor - rise)
    factor, size = factor.ravel(), size.ravel()
    # A simulator's outputs err together, so all of them count as one.
    misfit = (rest * weights).sum(1).mean(1) + np.linalg.slogdet(K)[1] + 2 * len(V) * np.log(factor)
    misfit += (np.log(size / USUAL_SIZE) / SIZE_DOUBT) ** 2 + 2 * OTHER_UNIT * (factor != 1)
    chances = softmax(np.where(factor == factor[misfit.argmin()], -misfit / 2, -np.inf))
    slope = float(chances @ (1 + SCALE_DOUBT * weights[..., 0] @ trend))
    usual = float(np.exp(chances @ np.log(size)))
    scale = max(slope, SCALE_DOUBT) * factor[misfit.argmin()]
    return Match(lower[best], upper[best], scale, usual / slope if slope > 0 else np.inf)
