"""An acquisition on a fitted surrogate, under the models of its outcome constraints."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from thalweg.acquisition.functions import Scores
from thalweg.base.goal import ranking
from thalweg.surrogate.constraints import OutcomeConstraint, log_chance, total_excess
from thalweg.surrogate.model import Surrogate

Criterion: TypeAlias = Callable[[np.ndarray, np.ndarray], Scores]
"""From a model's means and standard deviations, scores and their derivatives by both."""

TOLERANCE = 1e-6  # of a constraint, in its model's units


@dataclass(frozen=True)
class ConstrainedAcquisition:
    """Scores points, (m, d). The highest is evaluated next.

    Attributes
    ----------
    weighed
        Whether the score is logarithmic, and points are ranked with the log of their chance of
        meeting the constraints added. Otherwise they have to meet them, as far as any point does.
    """

    model: Surrogate
    criterion: Criterion
    constraints: Sequence[OutcomeConstraint] = ()
    weighed: bool = False

    def with_gradient(self, u: np.ndarray) -> tuple[float, np.ndarray]:
        """The criterion at one point."""
        mean, std, slope, std_slope = self.model.predict_with_gradients(u)
        score, by_mean, by_std = self.criterion(mean, std)
        return float(score[0]), self.model.inputs.pull_back(u, by_mean * slope + by_std * std_slope)

    def order(self, U: np.ndarray) -> np.ndarray:
        """The rows of U from best to worst."""
        scores = self.criterion(*self.model.predict(U))[0]
        if self.weighed or not self.constraints:
            return ranking(-scores - log_chance(self.constraints, U))
        return ranking(-scores, np.maximum(total_excess(self.constraints, U), TOLERANCE))

    def ranked(self, *points: np.ndarray) -> np.ndarray:
        """These points, or arrays of them, from best to worst."""
        U = np.vstack(points)
        return U[self.order(U)]


def confidence_bound(kappa: float) -> Criterion:
    """−(mean − kappa·std). With a negative kappa it prefers what is sure."""
    by_mean, by_std = np.array([-1.0]), np.array([kappa])
    return lambda mean, std: (kappa * std - mean, by_mean, by_std)
