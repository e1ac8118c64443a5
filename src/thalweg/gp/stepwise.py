"""Fitting hyperparameters step by step, for data that come one at a time.

A step costs one evaluation of the evidence and no line search. It uses only the signs of the
gradient, so it needs no scale and bears an objective that changes between steps (Rprop).
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

GROWTH, SHRINKAGE = 1.3, 0.6  # of a stride, while the sign holds and when it does not
MAX_CONDITION = 1e5  # of a metric: that of a Hessian is its square
SINGULAR = 1e7  # the condition past which only the prior moves it
SCALE_RATE = 0.1
GRADIENT_FLOOR = 3.0  # weaker evidence than this, in nats per e-fold, takes a shorter step


class Hyperprior(NamedTuple):
    """Normal priors on the logs of hyperparameters, and limits on them and on their strides."""

    centre: np.ndarray
    precision: np.ndarray
    lowest: np.ndarray
    highest: np.ndarray
    shortest: np.ndarray
    longest: np.ndarray

    def log_density(self, logs: np.ndarray) -> float:
        """Up to a constant."""
        return -0.5 * float(self.precision @ (logs - self.centre) ** 2)


@dataclass(frozen=True)
class Ascent:
    """The logs of hyperparameters, on their way up evidence times prior."""

    logs: np.ndarray
    strides: np.ndarray
    signs: np.ndarray

    @classmethod
    def starting(cls, prior: Hyperprior) -> Self:
        return cls(prior.centre, prior.longest / 3, np.zeros(len(prior.centre)))

    def stepped(self, gradient: np.ndarray, prior: Hyperprior) -> "Ascent":
        """One step further, given the gradient of the log evidence."""
        signs = np.sign(gradient - prior.precision * (self.logs - prior.centre))
        strides = self.strides * np.where(signs * self.signs > 0, GROWTH, SHRINKAGE)
        strides = np.minimum(np.maximum(strides, prior.shortest), prior.longest)
        logs = np.minimum(np.maximum(self.logs + signs * strides, prior.lowest), prior.highest)
        return Ascent(logs, strides, signs)

    def moved(self, which: int | slice, to: float | np.ndarray) -> "Ascent":
        logs = self.logs.copy()
        logs[which] = to
        return Ascent(logs, self.strides, self.signs)


def stepped_metric(metric: np.ndarray, G: np.ndarray, rate: float, pull: float) -> np.ndarray:
    """One bounded step, metric ← exp(S) metric, where G is the evidence's gradient by S.

    `pull` is the strength of a prior that prefers the identity.
    """
    if (size := len(metric)) < 2:
        return metric
    squares, axes = np.linalg.eigh(metric @ metric.T)
    logs = np.log(np.maximum(squares, squares[-1] * 1e-16))
    logs -= logs.mean()
    too_long = np.ptp(logs) > 2 * np.log(MAX_CONDITION)
    if np.ptp(logs) > 2 * np.log(SINGULAR):  # along a ridge, the evidence would grow for ever
        G = 0 * G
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
