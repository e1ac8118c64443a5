"""How much a residual of z standard deviations counts: z² at first, and less if it is robust."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

HUBER, CAUCHY = 1.345, 2.385  # where each bends: it is then 95% efficient on normal errors
SCALE_STEPS, SCALE_PRECISION = 200, 1e-8  # the loss is stationary there, so its error is squared


class Loss(NamedTuple):
    """ρ(z), and the weight ρ′(z)/2z of a residual in a least-squares step."""

    terms: Callable[[np.ndarray], np.ndarray]
    weights: Callable[[np.ndarray], np.ndarray]

    def variance(self, residuals: np.ndarray, freedom: float) -> float:
        """The s² at which Σρ(r/s) + freedom · log s² is least, for residuals of unknown scale."""
        variance = float(residuals @ residuals) / freedom
        for _ in range(SCALE_STEPS * (self is not SQUARED)):
            if not variance:
                break
            last, weighted = variance, self.weights(residuals / variance**0.5) * residuals
            if (variance := float(weighted @ residuals) / freedom) > last * (1 - SCALE_PRECISION):
                break
        return variance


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
