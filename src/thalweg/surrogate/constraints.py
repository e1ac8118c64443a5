"""Where not to go: models of the measured constraints, and of where evaluations fail."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import log_ndtr

from thalweg.surrogate.model import Surrogate


@dataclass(frozen=True)
class OutcomeConstraint:
    """Met where each of the model's k outputs, plus `margin` standard deviations, is at most its
    `threshold`. `blur` is doubt that no evaluation removes. All are in the model's units."""

    model: Surrogate
    threshold: np.ndarray | float
    margin: float
    blur: float = 0.0

    def fantasised(self, U: np.ndarray) -> Self:
        return replace(self, model=self.model.fantasised(U))

    def excess(self, U: np.ndarray) -> np.ndarray:
        """(m, k)."""
        mean, std = self.model.predict(U)
        return (mean + self.margin * std - self.threshold).reshape(len(U), -1)

    def excess_with_gradient(self, u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(k,) and (k, d)."""
        mean, std, slope, std_slope = self.model.predict_with_gradients(u)
        gradient = self.model.inputs.pull_back(u, np.atleast_2d(slope + self.margin * std_slope))
        return (mean + self.margin * std - self.threshold).ravel(), gradient

    def log_chance(self, U: np.ndarray) -> np.ndarray:
        """Of meeting all k, (m,)."""
        mean, std = self.model.predict(U)
        # A chance allows for doubt already, but only a model can say that noise was no luck.
        room = self.threshold - mean - self.margin * self.model.prior.noisy * std
        return log_ndtr(room / np.hypot(std, self.blur)).reshape(len(U), -1).sum(1)


def total_excess(constraints: Sequence[OutcomeConstraint], U: np.ndarray) -> np.ndarray:
    return sum((np.maximum(c.excess(U), 0).sum(1) for c in constraints), np.zeros(len(U)))


def log_chance(constraints: Sequence[OutcomeConstraint], U: np.ndarray) -> np.ndarray:
    """Of meeting every constraint, (m,)."""
    return sum((c.log_chance(U) for c in constraints), np.zeros(len(U)))
