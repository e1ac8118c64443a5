"""Data to fit models to."""

import numpy as np
from scipy.special import expit

from benchmarks.problems.models import bundled


def friedman(X):
    return 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + X[:, 3:5] @ [10, 5]


def robot_arm(X):
    """The reach of an arm with four joints."""
    return 10 * np.abs(np.sum(X[:, 4:] * np.exp(2j * np.pi * np.cumsum(X[:, :4], axis=1)), axis=1))


REGRESSIONS = {"friedman": friedman, "robot-arm": robot_arm}


def sample(problem, n, seed=0):
    rng = np.random.default_rng([n, seed])
    X = rng.random((n, 8))
    return X, REGRESSIONS[problem](X) + 0.5 * rng.normal(size=n)


def synthetic_classes(n):
    rng = np.random.default_rng(n)
    X = rng.normal(size=(n + 2000, 8))
    y = rng.random(len(X)) < expit(3 * np.sin(1.5 * X[:, 0]) + 2 * X[:, 1] * X[:, 2] + X[:, 3])
    return X[:n], y[:n], X[n:], y[n:]


def breast_cancer():
    from sklearn.preprocessing import scale

    X, y = bundled("breast_cancer")
    X, test = scale(X), np.arange(len(y)) % 4 == 0
    return X[~test], y[~test], X[test], y[test]


def linear_model(rng, size, spread=0, shared=0.0, counts=False):
    """A logistic or Poisson fit to 1,000 rows, whose columns span 10^±`spread` and share a part.

    Returns its negative log likelihood, a start, and the standard errors at the exact mode.
    """
    X = (rng.normal(size=(1000, size)) + shared * rng.normal(size=(1000, 1))) / np.hypot(1, shared)
    linear = X @ rng.normal(size=size) / np.sqrt(size)
    y = rng.poisson(np.exp(linear)) if counts else rng.random(1000) < expit(2 * linear)
    X, mode = X * np.logspace(-spread, spread, size), np.zeros(size)

    def f(b):
        linear = X @ b
        return (np.exp(linear) if counts else np.logaddexp(0, linear)).sum() - y @ linear

    for _ in range(200):
        mean = np.exp(X @ mode) if counts else expit(X @ mode)
        hessian = X.T * (mean if counts else mean * (1 - mean)) @ X
        mode -= np.linalg.solve(hessian, (mean - y) @ X) / 2
    return f, np.zeros(size), np.sqrt(np.linalg.inv(hessian).diagonal())


LINEAR_MODELS = {
    "logistic, 10 parameters": {"size": 10},
    "the same, scales 1e-3 to 1e3": {"size": 10, "spread": 3},
    "the same, and correlated": {"size": 10, "spread": 3, "shared": 3},
    "Poisson, 3, scales 1e-5 to 1e5": {"size": 3, "spread": 5, "counts": True},
    "logistic, 30, scales 1e-2 to 1e2": {"size": 30, "spread": 2},
}


def mixtures(rng, components=100):
    """The likelihood of each of 2,000 points under each component."""
    data = np.concatenate([rng.normal(-2, 1, 800), rng.normal(1.5, 1.3, 1200)])
    distances = data[:, None] - np.linspace(-6, 6, components)
    apart = rng.normal(size=(len(data), 1, 3)) - rng.normal(0, 1.5, size=(components, 3))
    return {
        "wide Gaussians on a grid": np.exp(-(distances**2) / 2),
        "narrow Gaussians on a grid": np.exp(-8 * distances**2),
        "scattered Gaussians in 3-D": np.exp(-(apart**2).sum(axis=2) / 2),
        "random entries": rng.random((len(data), components)) ** 4,
    }
