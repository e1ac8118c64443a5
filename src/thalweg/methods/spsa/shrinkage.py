"""How far comparisons support leaving the start.

Where a comparison is mostly luck, the iterates wander, and their mean is worse than a good start.
The evidence is weighed on a bowl, Σ hᵢ/2 (xᵢ − mᵢ)², whose minimum mᵢ is normal about the start
with a spread τᵢ. A pair x ± δ then differs by 2 Σ hᵢδᵢ(xᵢ − mᵢ), and as the signs of δ are
independent, each parameter has its own evidence. The hᵢ and τᵢ share a prior, which is learned.

Shapes: d parameters, the grids of h and τ, and a grid of priors over each of those.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

SPREADS = np.geomspace(0.01, 1, 10)  # τ, as shares of half a box, or of twice the way travelled
CURVATURES = np.geomspace(0.1, 1e5, 40)[:, None]  # h, in errors of the mean slope
UNEVENNESS = 0.2, 1.0, 2.0  # spreads of log h between the parameters
ODD_ONES = 0.05  # the share of parameters whose τ is not the usual one
TRUST = 0.45  # a start is often good, so a τ is likelier by this power of how small it is
# Shares of mᵢ's prior variance that the data remove: the answer is the bowl's, and the iterates'.
FAINT, CLEAR = 0.9, 0.99

_apart = np.log(CURVATURES / CURVATURES.T)
_shapes = np.vstack([np.exp(-((_apart / spread) ** 2) / 2) for spread in UNEVENNESS])
CURVATURE_PRIORS = _shapes / _shapes.sum(1, keepdims=True)
SPREAD_PRIORS = (1 - ODD_ONES) * np.eye(len(SPREADS)) + ODD_ONES / len(SPREADS)


@dataclass
class Comparisons:
    """Sums over the pairs so far, with y for half a difference, and x measured from the start.

    Attributes
    ----------
    sums
        Of δ², δ²x, δ²x², yδ and yδx: (5, d).
    squares
        Of y².
    """

    sums: np.ndarray | float = 0.0
    squares: float = 0.0
    count: int = 0

    def add(self, x: np.ndarray, step: np.ndarray, half_difference: float) -> None:
        weight, slope = step * step, half_difference * step
        self.sums = self.sums + np.array([weight, weight * x, weight * x * x, slope, slope * x])
        self.squares, self.count = self.squares + half_difference * half_difference, self.count + 1

    def bowl(self, reached: np.ndarray) -> "Bowl | None":
        """None while all have been draws."""
        return Bowl(self, reached) if 0 < self.squares < np.inf and np.any(self.sums) else None


class Bowl:
    """The posterior, in units of y in which its variance is 1. Arrays are (d, h, τ)."""

    def __init__(self, seen: Comparisons, reached: np.ndarray) -> None:
        weight, places, distance, slopes, rise = np.asarray(seen.sums)[:, :, None, None]
        self.reached, deviation = reached, np.sqrt(seen.squares / seen.count)
        self.h = h = CURVATURES / np.sqrt(weight.mean())
        spread = SPREADS * max(0.5, 2 * float(np.sqrt(np.mean(reached**2))))
        pull = h**2 * places - h * slopes / deviation
        self.variance = 1 / (h**2 * weight + spread**-2)
        self.mean, self.unknown = pull * self.variance, self.variance / spread**2
        fit = h * rise / deviation + (pull * self.mean - h**2 * distance + np.log(self.unknown)) / 2
        self._likelihood = np.exp(fit - fit.max((1, 2), keepdims=True))
        self._evidence = CURVATURE_PRIORS @ self._likelihood @ SPREAD_PRIORS + 1e-300
        logs = np.log(self._evidence).sum(0) - TRUST * np.log(SPREADS)
        weights = np.exp(logs - logs.max())
        self._weights = weights / weights.sum()

    def _under_each_prior(self, values: np.ndarray) -> np.ndarray:
        return CURVATURE_PRIORS @ (self._likelihood * values) @ SPREAD_PRIORS / self._evidence

    def _expected(self, values: np.ndarray) -> np.ndarray:
        return (self._under_each_prior(values) * self._weights).sum((1, 2))

    def supported(self) -> np.ndarray:
        """What was `reached`, in the parameters where the signal is clear; else the best guess."""
        cost = self._expected(self.h) + 1e-300  # a miss costs in proportion to h
        guess = self._expected(self.h * self.mean) / cost
        known = 1 - self._expected(self.h * self.unknown) / cost
        share = np.clip((known - FAINT) / (CLEAR - FAINT), 0, 1)
        return share * self.reached + (1 - share) * guess

    def chance_of_gain(self, x: np.ndarray) -> float:
        """That x is better than the start."""
        slope = self.h * (x := x[:, None, None])
        gain = slope * (self.mean - x / 2)
        means = self._under_each_prior(gain)
        variances = self._under_each_prior(gain**2 + slope**2 * self.variance) - means**2
        scores = means.sum(0) / np.sqrt(variances.sum(0).clip(1e-300))
        return float((self._weights * ndtr(scores)).sum())
