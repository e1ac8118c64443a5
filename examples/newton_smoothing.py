"""Smooth counts with a functional, and take error bars from its second variation."""

import numpy as np

from thalweg import newton

days = np.arange(12.0)
true_rate = 40 * np.exp(np.sin(days / 2))
counts = np.random.default_rng(0).poisson(true_rate)


def negative_log_posterior(log_rate):
    """Poisson counts, and a prior that penalises the bending of the logarithm of their rate."""
    misfit = np.sum(np.exp(log_rate(days)) - counts * log_rate(days))
    return misfit + 10 * (log_rate.diff(2) ** 2).integral()


# The minimiser is a spline with a knot at each observation, so those are the domain's breaks.
fit = newton.minimize_functional(negative_log_posterior, days, u0=np.log(counts.mean()))
rate = np.exp(fit.u)
for day, count, truth, error in zip(days, counts, true_rate, fit.std(days), strict=True):
    estimate = f"{rate(day):5.1f} ± {rate(day) * error:.1f}"
    print(f"day {day:2.0f}: counted {count:3}, estimated {estimate}, truly {truth:5.1f}")
print(f"the integral of the rate is {rate.integral():.0f}")
