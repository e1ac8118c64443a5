"""Independent categorical distributions for unordered parameters. Bernoulli's has two options."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from thalweg.maths.perturbation import extend_path
from thalweg.maths.score import categorical_scores

STRAY = 0.15  # about this share of the samples keeps trying another option: no choice is final
SIGNAL = 1.5  # steps lengthen while their path is this much longer, squared, than a random walk


@dataclass
class CategoricalFamily:
    """d parameters with up to k options each.

    Attributes
    ----------
    probabilities
        (d, k), with 0 past a parameter's last option.
    offered
        (d, k), which options exist.
    reach, path, chance
        The length of a step in Fisher's metric; a fading sum of the steps' directions; and its
        squared length if they were independent.
    """

    probabilities: np.ndarray
    offered: np.ndarray
    path: np.ndarray
    reach: float = 1.0
    chance: float = 0.0

    @classmethod
    def uniform(cls, counts: np.ndarray) -> Self:
        offered = np.arange(counts.max()) < counts[:, None]
        return cls(offered / counts[:, None], offered, np.zeros(offered.shape))

    def choose(self, uniform: np.ndarray) -> np.ndarray:
        """The options, (n, d), at these quantiles."""
        passed = self.probabilities.cumsum(1)[:, :-1] <= uniform[:, :, None]
        return (passed & self.offered[:, 1:]).sum(2)

    def _one_hot(self, options: np.ndarray) -> np.ndarray:
        return options[:, :, None] == np.arange(self.offered.shape[1])

    def descend(
        self, options: np.ndarray, estimate: Callable[[np.ndarray], np.ndarray], natural: bool
    ) -> None:
        """Take a textbook step in the log odds. `estimate` turns scores into the step."""
        scores = categorical_scores(self._one_hot(options), self.probabilities, natural)
        step = estimate(scores.reshape(len(options), -1)).reshape(self.offered.shape)
        logits = np.where(self.offered, np.log(self.probabilities + 1e-300) + step, -np.inf)
        odds = np.exp(logits - logits.max(1, keepdims=True))
        self.probabilities = odds / odds.sum(1, keepdims=True)

    def adapt(self, options: np.ndarray, weights: np.ndarray) -> None:
        """Take a natural step, whose length grows while the steps agree with each other."""
        p, offered = self.probabilities, self.offered
        gradient = np.tensordot(weights, self._one_hot(options) - p, 1)
        whitened = gradient / np.sqrt(np.where(offered, p, 1))
        if (length := math.sqrt((whitened**2).sum())) < 1e-12:
            return
        size = math.sqrt(offered.sum() - len(p))
        rate = min(self.reach / size, 1.0)
        p = p + self.reach / length * gradient
        self.path = extend_path(self.path, whitened / length, rate)
        self.chance = (1 - rate) ** 2 * self.chance + rate * (2 - rate)
        self.reach = min(
            self.reach * math.exp(rate * ((self.path**2).sum() / SIGNAL - self.chance)), size
        )
        least = offered * (STRAY / len(p) / (offered.sum(1, keepdims=True) - 1))
        spare = (p - least).clip(min=0)
        spare *= (1 - least.sum(1, keepdims=True)) / spare.sum(1, keepdims=True)
        self.probabilities = least + spare
