"""Transforms of a constraint that keep its sign, so that wild values do not drown the rest."""

import numpy as np

from thalweg.surrogate.model import Surrogate
from thalweg.surrogate.warps import typical

RANGES = np.array([1e30, 3, 0.3])  # in typical values. The first only keeps squares finite
PLAIN_EVIDENCE = 2.0  # nats by which a compression must beat the plain values
HUGE = 1e300
ROUNDING = 1e-24  # a misfit below this is none


class Compressions:
    """range · arcsinh(value / range) for a few ranges, of each of k outputs, (n, k).

    Attributes
    ----------
    ranges, values
        (w·k,) and (n, w·k): all the candidates side by side, so that one solve judges them.
    """

    def __init__(self, values: np.ndarray) -> None:
        sizes = [typical(abs(column)) for column in values.T]
        with np.errstate(over="ignore"):
            self.ranges = np.minimum(np.outer(RANGES, sizes).ravel(), HUGE)
            ratios = (np.tile(values, len(RANGES)) / self.ranges).clip(-HUGE, HUGE)
        self.values = self.ranges * np.arcsinh(ratios)
        self._log_slopes = -np.log(np.hypot(1, ratios)).mean(0)

    def likeliest(self, model: Surrogate) -> np.ndarray:
        """For each output, a column of `values`, given a model of them all; (k,)."""
        freedom = model.exact.freedom - 1
        log_misfits = np.log(model.exact.misfit + ROUNDING) + 2 * np.log(model.targets.unit)
        scores = freedom * (self._log_slopes - log_misfits / 2).reshape(len(RANGES), -1)
        scores[0] += PLAIN_EVIDENCE
        return np.asarray(scores.argmax(0) * scores.shape[1] + np.arange(scores.shape[1]))

    def undone(self, values: np.ndarray, columns: np.ndarray) -> np.ndarray:
        ranges = self.ranges[columns]
        with np.errstate(over="ignore"):
            return np.asarray((ranges * np.sinh(values / ranges)).clip(-HUGE, HUGE))
