"""The function that a step maximises: the acquisition, weighed by the chance of feasibility."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import erfcx, log_ndtr

from thalweg.methods.bayesian.acquisition import Acquisition, scores
from thalweg.methods.model import Model

BARRIER = 30.0  # spreads of a plain score that each e-fold of unlikeliness below a half costs
WORTHLESS = -1e100  # in place of a score of −∞, which no line search can use


@dataclass(frozen=True)
class Limit:
    """Met where `model` is below `threshold`. `blur` is doubt that no evaluation removes."""

    model: Model
    threshold: float
    blur: float = 0.0

    def log_chance(self, U: np.ndarray) -> np.ndarray:
        mean, std = self.model.predict(U)
        return log_ndtr((self.threshold - mean) / np.hypot(std, self.blur))

    def log_chance_with_gradient(self, U: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean, std, mean_gradient, std_gradient = self.model.predict_with_gradients(U)
        doubt = np.hypot(std, self.blur)
        z = (self.threshold - mean) / doubt
        hazard = math.sqrt(2 / math.pi) / erfcx(np.minimum(z, 20) / -math.sqrt(2))
        gradient = mean_gradient + (z * std / doubt)[:, None] * std_gradient
        return log_ndtr(z), (-hazard / doubt)[:, None] * gradient


def log_chance(limits: list[Limit], U: np.ndarray) -> np.ndarray:
    """Of meeting every limit, (m,)."""
    return sum((limit.log_chance(U) for limit in limits), np.zeros(len(U)))


@dataclass(frozen=True)
class Worth:
    """Scores points, (m, d).

    Attributes
    ----------
    best
        The z to beat. None while no point is feasible: then only the chance of that counts.
    unit
        What a unit of z is in the objective's units, near the best point.
    noise
        Of a z. Where it is far above the model's doubt, a measurement teaches little.
    spread
        The size of a score that is not logarithmic.
    """

    model: Model
    limits: list[Limit]
    acquisition: Acquisition
    best: float | None
    unit: float
    step: int
    noise: float = 0.0
    spread: float = 1.0

    @property
    def logarithmic(self) -> bool:
        return self.best is None or getattr(self.acquisition, "logarithmic", False)

    def scaled_to(self, U: np.ndarray) -> Self:
        """A copy whose scores vary by about 1 over the points U."""
        if self.logarithmic:
            return self
        plain = replace(self, limits=[], spread=1.0)(U)
        return replace(self, spread=float(np.ptp(np.quantile(plain, [0.5, 1]))) or 1.0)

    def __call__(self, U: np.ndarray) -> np.ndarray:
        score = np.zeros(len(U)) if self.best is None else self._scores(*self.model.predict(U))[0]
        if self.limits:
            score += self._weigh(log_chance(self.limits, U))[0]
        return score

    def with_gradient(self, U: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.best is None:
            score, gradient = np.zeros(len(U)), np.zeros(U.shape)
        else:
            mean, std, mean_gradient, std_gradient = self.model.predict_with_gradients(U)
            score, by_mean, by_std = self._scores(mean, std)
            gradient = by_mean[:, None] * mean_gradient + by_std[:, None] * std_gradient
        if self.limits:
            chances, slopes = zip(
                *(c.log_chance_with_gradient(U) for c in self.limits), strict=True
            )
            cost, weight = self._weigh(sum(chances))
            score, gradient = score + cost, gradient + weight[:, None] * sum(slopes)
        return score, gradient

    def _scores(self, mean: np.ndarray, std: np.ndarray) -> tuple[np.ndarray, ...]:
        """The acquisition, and its derivatives by the mean and the standard deviation."""
        gain, rate = (self.best - mean) * self.unit, self.unit / self.spread
        score, by_gain, by_std = scores(self.acquisition, gain, std * self.unit, self.step)
        score, by_std = np.maximum(score / self.spread, WORTHLESS), by_std * rate
        if self.noise and self.logarithmic:
            # The share 1 − noise/total by which a measurement would shrink std.
            total = np.hypot(std, self.noise)
            score = score + np.log(std**2 / (total * (total + self.noise)))
            by_std = by_std + self.noise * (total + self.noise) / (std * total**2)
        return score, by_gain * -rate, by_std

    def _weigh(self, log_chance: np.ndarray | int) -> tuple[np.ndarray, np.ndarray]:
        """What the chance of feasibility adds to the score, and the derivative of that."""
        if self.logarithmic:
            return np.asarray(log_chance), np.ones(np.shape(log_chance))
        short = np.minimum(log_chance + math.log(2), 0)
        return BARRIER * short, BARRIER * (short < 0)
