"""How much a residual of z standard deviations counts: z² at first, and less if it is robust."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

HUBER, CAUCHY = 1.345, 2.385  # where each bends: it is then 95% efficient on normal errors
SCALE_STEPS, SCALE_PRECISION = 60, 1e-6  # the loss is stationary there, so its error is squared
LEAST_VARIANCE = 1e-100  # of a perfect fit


class Loss(NamedTuple):
    """ρ(z), and the weight ρ′(z)/2z of a residual in a least-squares step."""

    terms: Callable[[np.ndarray], np.ndarray]
    weights: Callable[[np.ndarray], np.ndarray]

    def variance(self, residuals: np.ndarray, freedom: float) -> np.ndarray:
        """The s² at which Σρ(r/s) + freedom · log s² is least, for residuals (..., m); (..., 1)."""
        squares = residuals * residuals / freedom
        variance = squares.sum(-1, keepdims=True) + LEAST_VARIANCE
        for _ in range(SCALE_STEPS * (self is not SQUARED)):
            last, weights = variance, self.weights(residuals / np.sqrt(variance))
            variance = (weights * squares).sum(-1, keepdims=True) + LEAST_VARIANCE
            if (variance > last * (1 - SCALE_PRECISION)).all():
                break
        return np.asarray(variance)


def _huber(z: np.ndarray) -> np.ndarray:
    inner = np.minimum(abs(z), HUBER)
    return inner * (2 * abs(z) - inner)


SQUARED = Loss(np.square, np.ones_like)
LOSSES = {
    "linear": SQUARED,
    "huber": Loss(_huber, lambda z: HUBER / np.maximum(abs(z), HUBER)),
    "cauchy": Loss(
        lambda z: CAUCHY**2 * np.log1p((z / CAUCHY) ** 2), lambda z: 1 / (1 + (z / CAUCHY) ** 2)
    ),
}


@cache
def weighted_square(name: str) -> float:
    """The mean of weight · z² over normal errors, which makes an estimate of their scale right."""
    z = np.linspace(-8, 8, 1601)
    return float(np.average(LOSSES[name].weights(z) * z * z, weights=np.exp(-z * z / 2)))
