"""The local model's hyperparameters, which take a step with each fit and are never refitted."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from thalweg.methods.gp_newton.frame import improved_metric, numeric_distances
from thalweg.space.domain import Domain

# Columns: the logs of the lengthscale, the quadratic's variance, even noise, noise that grows with
# the value, and the length of each choice.
EXACT_PRIOR = np.array([1.1, 0.0, -14.0, -10.0, 0.0])
NOISY_PRIOR = np.array([1.1, 0.0, -4.0, -4.0, 0.0])
PRIOR_PRECISION = np.array([1.0, 0.03, 0.02, 0.02, 0.5])
# A shorter lengthscale or a weaker quadratic would fit a rough function's dents, not its trend.
LOWEST = np.array([0.5, -3.0, -25.0, -25.0, -4.0])
HIGHEST = np.array([3.3, 14.0, 8.0, 8.0, 3.0])
# Noise hides what is not quadratic, but it is there: a pure quadratic sends probes to the corners.
NOISY_HIGHEST = np.array([2.0, 0.0, 2.5, 3.0, 3.0])
SHORTEST_STRIDE = np.array([0.02, 0.1, 0.05, 0.05, 0.02])
LONGEST_STRIDE = np.array([0.3, 1.5, 1.5, 1.5, 0.3])
EXACT_METRIC_RATE = 0.1  # longer steps overfit
NOISY_METRIC_RATE = 0.02
EXACT_PULL = 0.5  # toward the box's own metric, while there are under 3 samples per parameter
NOISY_PULL = 2.5  # the same under noise, always
ROUGH_PULL = 50.0  # and without noise, times the roughness: the metric would follow its dents
ROUGH = -8.0  # the log of either noise, above which it is more than the prior lets in


@dataclass
class Shape:
    """The hyperparameters. Under noise, also the last fit's level and weight for each sample."""

    metric: np.ndarray
    logs: np.ndarray
    strides: np.ndarray
    signs: np.ndarray
    spread: float = 0.3
    jumps: int = 0  # how many have been tried
    learned: int = 0  # the most samples that it has been fitted to
    ids: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    fitted: np.ndarray = field(default_factory=lambda: np.empty(0))
    outliers: np.ndarray = field(default_factory=lambda: np.empty(0))

    @classmethod
    def initial(cls, domain: Domain, noisy: bool) -> Self:
        columns = _columns(domain)
        logs = (NOISY_PRIOR if noisy else EXACT_PRIOR)[columns]
        metric = np.eye(domain.dim - domain.categorical.sum())
        return cls(metric, logs, LONGEST_STRIDE[columns] / 3, np.zeros(len(logs)))

    def expect_noise(self) -> None:
        self.logs[2:4] = NOISY_PRIOR[2:4]

    def distances(self, domain: Domain, U: np.ndarray, centre: np.ndarray) -> np.ndarray:
        """How far the points U are from the centre, choices included."""
        distances = numeric_distances(domain, U, centre, self.metric)
        if not domain.categorical.any():
            return distances
        changed = (centre != U)[..., domain.categorical]
        return np.sqrt(distances**2 + self.spread**2 * changed @ np.exp(2 * self.logs[4:]))

    @property
    def rough(self) -> bool:
        """Whether the values are not those of a smooth function."""
        return bool(self.logs[2:4].max() > ROUGH)

    def climb(self, gradient: np.ndarray, domain: Domain, noisy: bool) -> None:
        """One step up evidence times prior. It uses only signs, so it needs no scale (Rprop)."""
        columns = _columns(domain)
        prior, highest = (NOISY_PRIOR, NOISY_HIGHEST) if noisy else (EXACT_PRIOR, HIGHEST)
        signs = np.sign(gradient - PRIOR_PRECISION[columns] * (self.logs - prior[columns]))
        strides = self.strides * np.where(signs * self.signs > 0, 1.3, 0.6)
        self.strides = strides.clip(SHORTEST_STRIDE[columns], LONGEST_STRIDE[columns])
        self.logs = (self.logs + signs * self.strides).clip(LOWEST[columns], highest[columns])
        self.signs = signs

    def turn(self, G: np.ndarray, samples: int, noisy: bool, roughness: float) -> None:
        """One step of the metric, given the evidence's gradient by its logarithm."""
        rate = NOISY_METRIC_RATE if noisy else EXACT_METRIC_RATE
        pull = NOISY_PULL if noisy else EXACT_PULL * (samples < 3 * len(G))
        self.metric = improved_metric(self.metric, G, rate, pull + ROUGH_PULL * roughness)


def _columns(domain: Domain) -> np.ndarray:
    return np.minimum(np.arange(4 + domain.categorical.sum()), 4)
