"""A user's acquisition function, which scores the gain over the best point, as a criterion."""

from dataclasses import dataclass

import numpy as np

from thalweg.acquisition.functions import Acquisition, Scores, scores

WORTHLESS = -1e100  # in place of a score of −∞, which no line search can use


@dataclass(frozen=True)
class Improvement:
    """
    Attributes
    ----------
    best
        The z to beat. None while no point is feasible: then only the chance of that counts.
    unit
        What a unit of z is in the objective's units, near the best point.
    noise
        Of a z. Where it is far above the model's doubt, a measurement teaches little.
    """

    acquisition: Acquisition
    best: float | None
    unit: float
    step: int
    noise: float = 0.0

    @property
    def logarithmic(self) -> bool:
        return self.best is None or getattr(self.acquisition, "logarithmic", False)

    def __call__(self, mean: np.ndarray, std: np.ndarray) -> Scores:
        if self.best is None:
            return 0 * mean, 0 * mean, 0 * mean
        gain = (self.best - mean) * self.unit
        score, by_gain, by_std = scores(self.acquisition, gain, std * self.unit, self.step)
        score, by_std = np.maximum(score, WORTHLESS), by_std * self.unit
        if self.noise and self.logarithmic:
            # The share 1 − noise/total by which a measurement would shrink std.
            total = np.hypot(std, self.noise)
            score = score + np.log(std**2 / (total * (total + self.noise)))
            by_std = by_std + self.noise * (total + self.noise) / (std * total**2)
        return score, by_gain * -self.unit, by_std
