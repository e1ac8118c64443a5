"""Stochastic simulators with many outputs, whose means are known exactly."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import expm
from scipy.optimize import least_squares
from scipy.special import softmax


class Simulator(NamedTuple):
    """`run(x, rng)` has the mean `mean(x)`. Observations have the error `sigma`."""

    mean: Callable
    run: Callable
    truth: np.ndarray
    sigma: float

    @property
    def bounds(self):
        return np.column_stack([self.truth / 5, self.truth * 3])

    def draw(self, rng):
        """Observations, and a start that is off by about half."""
        mean, (low, high) = self.mean(self.truth), self.bounds.T
        start = self.truth * np.exp(0.4 * rng.standard_normal(len(low)))
        return mean + self.sigma * rng.standard_normal(len(mean)), start.clip(1.1 * low, 0.9 * high)

    def chi2(self, x, observed):
        return float(np.sum((self.mean(x) - observed) ** 2)) / self.sigma**2

    def least_chi2(self, observed):
        found = least_squares(lambda x: self.mean(x) - observed, self.truth, bounds=self.bounds.T)
        return self.chi2(found.x, observed)


def _gaussian(mean, truth, sigma):
    def run(x, rng):
        return (outputs := mean(x)) + sigma * rng.standard_normal(len(outputs))

    return Simulator(mean, run, np.array(truth, float), sigma)


def network(molecules=3000):
    """Molecules hop among five species at 8 rates. Four species are counted at 10 times."""
    source, target = [0, 1, 2, 3, 1, 3, 0, 2], [1, 2, 3, 4, 0, 1, 3, 0]

    def transition(rates):
        flows = np.zeros((5, 5))
        flows[source, target] = rates
        hops = expm(0.5 * (flows - np.diag(flows.sum(1)))).clip(0)
        return hops / hops.sum(1, keepdims=True)

    def course(step):
        counts = [molecules * np.eye(5, dtype=int)[0]]
        for _ in range(10):
            counts.append(step(counts[-1]))
        return np.array(counts)[1:, :4].ravel() / molecules

    def mean(rates):
        hops = transition(rates)
        return course(lambda counts: counts @ hops)

    def run(rates, rng):
        hops = transition(rates)
        return course(lambda counts: rng.multinomial(counts, hops).sum(0))

    return Simulator(mean, run, np.array([1.2, 0.9, 0.7, 0.3, 0.4, 0.3, 0.3, 0.2]), 0.007)


def spectrum(photons=500):
    """Counts in 60 channels, of two lines on a falling background."""
    energy = np.linspace(0, 3, 60)

    def mean(x):
        lines = x[0] / (1 + ((energy - x[1]) / x[2]) ** 2)
        lines += x[3] * np.exp(-0.5 * ((energy - 2) / x[4]) ** 2)
        return lines + x[5] * np.exp(-x[6] * energy)

    def run(x, rng):
        return rng.poisson(photons * mean(x)) / photons

    return Simulator(mean, run, np.array([2, 0.8, 0.4, 1, 0.25, 1.5, 0.5]), 0.05)


def market(agents=2000):
    """The shares of five products in 12 markets, as chosen by agents of two types."""
    price, quality, distance = np.random.default_rng(0).uniform(0, 2, (3, 12, 5))

    def shares(x):
        thrifty, choosy = x[1] * quality - x[0] * price, x[3] * quality - x[2] * price
        utilities = np.array([thrifty, choosy]) - x[4] * distance
        return softmax(utilities, axis=2).mean(0)

    def run(x, rng):
        return rng.multinomial(agents, shares(x)).ravel() / agents

    return Simulator(lambda x: shares(x).ravel(), run, np.array([2.5, 0.5, 0.5, 2, 1]), 0.008)


def oscillator(paths=40):
    """The mean path of a damped spring under random kicks: its noise is correlated in time."""

    def course(x, kicks):
        step, state = expm(0.2 * np.array([[0, 1], [-x[0], -x[1]]])), np.array([x[2] - x[3], 0])
        return x[3] + np.array([(state := step @ state + [0, kick])[0] for kick in kicks])

    def run(x, rng):
        return course(x, 0.2 * rng.standard_normal(30) / np.sqrt(paths))

    return Simulator(lambda x: course(x, np.zeros(30)), run, np.array([2, 0.5, 3, 1.0]), 0.05)


def population(size=400):
    """Young and adults, with births, deaths and newcomers. The noise grows with their numbers."""

    def course(x, births, share):
        young, adults, counts = 0, size, []
        for _ in range(15):
            grown = share(young, x[1] / (1 + x[1]))
            young += births(x[0] * adults) - grown
            adults = share(adults, 1 / (1 + x[2])) + grown + births(x[3] * size)
            counts += [young, adults]
        return np.array(counts) / size

    def run(x, rng):
        return course(x, rng.poisson, rng.binomial)

    truth = np.array([0.25, 0.5, 0.5, 0.2])
    return Simulator(lambda x: course(x, float, np.multiply), run, truth, 0.06)


STOCHASTIC = {make.__name__: make() for make in (network, spectrum, market, oscillator, population)}

_T = np.linspace(0.1, 4, 20)
# Their posteriors bend, and their intervals are lopsided.
CURVED = {
    "saturation": _gaussian(lambda x: x[0] * (1 - np.exp(-x[1] * _T)), [2, 0.25], 0.07),
    "two decays": _gaussian(
        lambda x: x[0] * np.exp(-x[1] * _T) + x[2] * np.exp(-x[3] * _T), [2, 2.5, 1, 0.3], 0.04
    ),
    "dose response": _gaussian(lambda x: x[0] / (1 + (x[1] / _T) ** x[2]), [1, 2, 1.5], 0.04),
}


def mixture(parameters, outputs):
    """Any size, for timing: a smooth response to random mixtures of the parameters."""
    weights = np.random.default_rng(0).standard_normal((outputs, parameters)) / parameters**0.5
    return _gaussian(lambda x: np.tanh(weights @ np.log(x)), np.ones(parameters), 0.02)
