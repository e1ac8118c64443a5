"""Models of where not to go: measured constraints, and where evaluations fail."""

from dataclasses import dataclass

import numpy as np

from thalweg.methods.gp_newton.model import LocalModel


@dataclass(frozen=True)
class Limit:
    """Met where the model's mean + margin·std is at most `threshold`, in the model's units."""

    model: LocalModel
    threshold: float
    margin: float

    def excess(self, U: np.ndarray) -> np.ndarray:
        mean, std = self.model.predict(U)
        return mean + self.margin * std - self.threshold

    def excess_with_gradient(self, u: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = self.model.bound(u, -self.margin)
        return value - self.threshold, gradient


def total_excess(limits: list[Limit], U: np.ndarray) -> np.ndarray:
    return sum((np.maximum(limit.excess(U), 0) for limit in limits), np.zeros(len(U)))
