"""The coordinates in which the local model is isotropic, and how they are learned."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from thalweg.space.domain import Domain

MAX_CONDITION = 1e5  # of the metric: that of the Hessian is its square
SCALE_RATE = 0.1
GRADIENT_FLOOR = 3.0  # weaker evidence than this, in nats per e-fold, takes a shorter step


@dataclass(frozen=True)
class Frame:
    """v = metric (u − centre) / spread for numbers, joined by a scaled one-hot code for choices."""

    domain: Domain
    centre: np.ndarray
    metric: np.ndarray  # (k, k) for k numeric parameters, with determinant 1
    spread: float
    choice_lengths: np.ndarray  # how far apart two options of each choice lie

    @cached_property
    def _scaled(self) -> np.ndarray:
        return self.metric.T / self.spread

    def __call__(self, U: np.ndarray) -> np.ndarray:
        offsets, domain = self.domain.offsets(U, self.centre), self.domain
        if not len(self.choice_lengths):
            return offsets @ self._scaled
        blocks = [offsets[:, ~domain.categorical] @ self._scaled]
        for j, length in zip(np.flatnonzero(domain.categorical), self.choice_lengths, strict=True):
            options = np.arange(domain.lower[j], domain.upper[j] + 0.5)
            code = (U[:, j, None].round() == options) * 1.0 - (self.centre[j].round() == options)
            blocks.append(code * length / np.sqrt(2))
        return np.hstack(blocks)

    def pull_back(self, gradient: np.ndarray) -> np.ndarray:
        """A gradient by v, (..., D), as one by the numeric parameters of u, (..., k)."""
        return gradient[..., : len(self.metric)] @ self.metric / self.spread

    def choice_gradient(self, V: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """A gradient by the inputs V, both (n, D), as one by the logs of `choice_lengths`."""
        domain, per_column = self.domain, (V * gradient).sum(0)[len(self.metric) :]
        sizes = (domain.upper - domain.lower + 1)[domain.categorical].round().astype(int)
        return np.bincount(np.repeat(np.arange(len(sizes)), sizes), per_column)


def numeric_distances(
    domain: Domain, U: np.ndarray, centre: np.ndarray, metric: np.ndarray
) -> np.ndarray:
    offsets = domain.offsets(U, centre)[..., ~domain.categorical] @ metric.T
    return np.sqrt((offsets * offsets).sum(-1))


def improved_metric(metric: np.ndarray, G: np.ndarray, rate: float, pull: float) -> np.ndarray:
    """One bounded step, metric ← exp(S) metric, where G is the evidence's gradient by S.

    `pull` is the strength of a prior that prefers the box's own metric.
    """
    if (size := len(metric)) < 2:
        return metric
    squares, axes = np.linalg.eigh(metric @ metric.T)
    logs = np.log(np.maximum(squares, squares[-1] * 1e-16))
    logs -= logs.mean()
    too_long = np.ptp(logs) > 2 * np.log(MAX_CONDITION)
    G = G - (axes * logs) @ axes.T * (max(pull, 1.0) if too_long else pull)
    slopes, directions = np.linalg.eigh(G)
    slopes -= slopes.sum() / size
    step = rate * slopes / max(abs(slopes).max(), GRADIENT_FLOOR)
    turned = (directions * np.exp(step)) @ directions.T @ metric
    # The d scales of the parameters are far easier to learn than the d²/2 couplings, so they take
    # a step of their own, which is shorter where a strong coupling would amplify it.
    inverse = np.linalg.inv(metric)
    by_scale = ((G @ metric) * inverse.T).sum(0)
    by_scale = (by_scale - by_scale.mean()) / ((metric**2).sum(0) * (inverse**2).sum(1))
    metric = turned * np.exp(SCALE_RATE * by_scale / max(abs(by_scale).max(), GRADIENT_FLOOR))
    return metric / np.exp(np.linalg.slogdet(metric)[1] / size)
