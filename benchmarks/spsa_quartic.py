"""The stochastic approximation methods on Spall's skewed quartic in ten dimensions.

    python benchmarks/spsa_quartic.py

Prints the median loss over five seeds, which is 4.18 at the start and 0 at the minimum.
"""

import numpy as np

import thalweg
from thalweg.methods.spsa import minimize_from_gradients

SIZE = 10
B = np.triu(np.ones((SIZE, SIZE))) / SIZE
CASES = [(0.0, 1000), (0.0, 5000), (1e-6, 5000), (1e-3, 5000), (0.1, 5000)]  # noise, budget


def loss(x):
    v = x @ B.T
    return (v**2 + 0.1 * v**3 + 0.01 * v**4).sum(-1)


def gradient(x):
    v = B @ x
    return B.T @ (2 * v + 0.3 * v**2 + 0.04 * v**3)


def solve(method, noise, budget, seed):
    rng, start = np.random.default_rng([seed, 1]), np.ones(SIZE)
    if method == "gradients":
        return minimize_from_gradients(
            lambda x: gradient(x) + noise * rng.standard_normal(SIZE),
            start,
            budget=budget,
            rng=seed,
        )
    return thalweg.minimize(
        lambda x: loss(x) + noise * rng.standard_normal(len(x)),
        start,
        budget=budget,
        method=method,
        vectorized=True,
        rng=seed,
    )


if __name__ == "__main__":
    methods = ["fdsa", "spsa", "2spsa", "conjugate-spsa", "gradients"]
    print(f"{'noise':>8}{'budget':>8}" + "".join(f"{method:>16}" for method in methods))
    for noise, budget in CASES:
        ends = [[loss(solve(m, noise, budget, seed).x) for seed in range(5)] for m in methods]
        print(f"{noise:8g}{budget:8}" + "".join(f"{np.median(end):16.2g}" for end in ends))
