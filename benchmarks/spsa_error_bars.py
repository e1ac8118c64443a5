"""How often fun ± 2 fun_err holds the true value at x, for the methods that keep no model.

    python benchmarks/spsa_error_bars.py [RUNS]

Each run draws its own landscape, dimension, budget, noise level and start. Half the runs are
stopped at a random moment, as a callback or a time limit would stop them.
"""

import sys

import numpy as np

import thalweg

METHODS = ["spsa", "fdsa", "2spsa", "conjugate-spsa", "vo"]
LANDSCAPES = [
    lambda v: v @ v / len(v),
    lambda v: np.geomspace(0.01, 1, len(v)) @ np.cumsum(v) ** 2 / len(v) ** 2,
    lambda v: abs(v).mean(),
    lambda v: np.mean(v * v + 0.02 * (1 - np.cos(20 * v))),
]
NOISES = {  # each has the mean `value`
    "Gaussian": lambda value, size, rng: value + size * rng.standard_normal(),
    "heavy-tailed": lambda value, size, rng: value + (size + 0.2 * value) * rng.standard_t(3),
    "exponential": lambda value, size, rng: value * rng.exponential(),
    "log-normal": lambda value, size, rng: value + size * (rng.lognormal(-0.5) - 1),
    "0/1": lambda value, size, rng: float(rng.random() < value),
}


def error_in_bars(method, noise, seed):
    """|fun − the true value| / fun_err for one run."""
    rng = np.random.default_rng([seed, len(noise)])
    dim, budget = rng.choice([2, 5, 12, 30]), int(rng.choice([60, 150, 400, 1000]))
    landscape, centre = LANDSCAPES[seed % 4], rng.uniform(0.1, 0.9, dim)
    size, floor = 10 ** rng.uniform(-3, -0.5), rng.uniform(0.1, 0.5)

    def true(x):
        return min(floor + landscape(x - centre), 1.0)

    start = rng.uniform(0, 1, dim)
    optimizer = thalweg.Optimizer(start, bounds=(0, 1), budget=budget, method=method, rng=seed)
    for _ in range(budget if seed // 4 % 2 else rng.integers(budget // 2, budget)):
        trial = optimizer.ask()
        optimizer.tell(trial, NOISES[noise](true(trial.x), size, rng))
    result = optimizer.result()
    return abs(result.fun - true(result.x)) / result.fun_err if result.fun_err > 0 else np.inf


def summary(ratios):
    return f"{np.mean(np.array(ratios) <= 2):8.0%} {np.median(ratios):5.2f}"


if __name__ == "__main__":
    seeds = range(int(sys.argv[1]) if len(sys.argv) > 1 else 48)
    print("share of runs within two bars, and the median of error / fun_err")
    print(" " * 16 + "".join(f"{noise:>14}" for noise in [*NOISES, "all"]))
    for method in METHODS:
        cells = [[error_in_bars(method, noise, seed) for seed in seeds] for noise in NOISES]
        print(f"{method:16}" + "".join(map(summary, [*cells, np.ravel(cells)])))
