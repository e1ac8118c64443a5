"""Variational optimisation descends a step function, whose gradient is 0 wherever it has one.

The bound U = E[f(θ)] for θ ~ N(μ, σ²) is smooth, and here it is known exactly: U = Φ(μ/σ).
"""

from scipy.special import ndtr

import thalweg


def step(theta):
    return 0.0 if theta[0] < 0 else 1.0


textbook = thalweg.Variational(
    family="gaussian",
    gradient="plain",
    baseline="none",
    samples=10,
    learning_rate=1.0,
    final_samples=1000,
)
# 100 steps of 10 samples, 1,000 samples for U, and one evaluation of the answer.
result = thalweg.minimize(step, 0.0, scale=1.0, noise=0, budget=2001, method=textbook, rng=0)
found = result.details
mean, std = found.mean[0], found.std[0]
print(f"after {result.nit} steps: mean {mean:.3f}, standard deviation {std:.3f}, f = {result.fun}")
print(f"U is estimated as {found.U:.4f} ± {found.U_err:.4f}, and is exactly {ndtr(mean / std):.4f}")
