"""Fit a peak over a background, and weigh the evidence for it against the background alone."""

import inspect

import numpy as np
from scipy import stats

import thalweg

energy = np.linspace(100, 160, 61)


def background(level, slope):
    return level * np.exp(-slope * (energy - 100))


def with_peak(level, slope, size, mass, width):
    return background(level, slope) + size * stats.norm.pdf(energy, mass, width)


counts = np.random.default_rng(0).poisson(with_peak(900, 0.03, 400, 125, 2))


def fit(model, start, bounds):
    """With priors that are uniform within the bounds, so that the evidence can be compared."""
    log_prior = -np.log(np.ptp(bounds, axis=1)).sum()
    return thalweg.laplace(
        lambda x: -stats.poisson.logpmf(counts, model(*x)).sum() - log_prior,
        start,
        bounds=bounds,
        names=list(inspect.signature(model).parameters),
    )


limits = [(100, 2000), (0, 0.1)]
plain = fit(background, [500, 0.01], limits)
peaked = fit(with_peak, [*plain.mean, 100, 123, 3], [*limits, (0, 2000), (110, 150), (0.5, 6)])
print(peaked)
print("the width lies between {:.2f} and {:.2f}".format(*peaked.interval("width")))
print(f"size and width are correlated by {peaked.correlation[2, 4]:.2f}")
print(f"the log Bayes factor for a peak is {peaked.log_evidence - plain.log_evidence:.1f}")
