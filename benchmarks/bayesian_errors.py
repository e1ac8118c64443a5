"""Does fun ± 2 fun_err hold the true value at x? Over varied functions, noise and budgets.

python benchmarks/bayesian_errors.py [--method bo] [--runs 240] [--first 0]
"""

import argparse
from collections import defaultdict

import numpy as np
from threadpoolctl import threadpool_limits

import thalweg

SHAPES = {
    "bowl": lambda v: v @ v,
    "cone": lambda v: abs(v).sum(),
    "valley": lambda v: np.sum(20 * (v[1:] - 2 * v[:-1] ** 2) ** 2) + v @ v,
    "well": lambda v: 1 - np.exp(-6 * v @ v / len(v)),
    "ripples": lambda v: np.sum(v * v + 0.1 * (1 - np.cos(15 * v))),
    "wall": lambda v: np.sum(np.exp(5 * v) - 5 * v - 1),
}


def matches(y, size, rng):
    """The share of games lost, scaled so that its expectation is y."""
    chance, games = 0.5 + 0.5 * y / (1 + y), min(round(size**-2), 10**6)
    return y + 2 * (rng.binomial(games, chance) / games - chance)


NOISES = {
    "even": lambda y, size, rng: y + size * rng.standard_normal(),
    "stated": lambda y, size, rng: thalweg.Measurement(y + size * rng.standard_normal(), size),
    "growing": lambda y, size, rng: y + (size + 0.2 * y) * rng.standard_normal(),
    "heavy-tailed": lambda y, size, rng: y + size * rng.standard_t(3),
    "skewed": lambda y, size, rng: y + size * (rng.exponential() - 1),
    "counted": matches,
}


def play(seed, method):
    """What kind of run it was, its result, and the true value at its answer."""
    rng = np.random.default_rng(seed)
    shape, noise = rng.choice(list(SHAPES)), rng.choice(list(NOISES))
    dim, budget = rng.choice([1, 2, 3, 6]), rng.choice([30, 60, 150])
    size = rng.choice([0.001, 0.02, 0.1, 0.3])
    centre, mixing = rng.uniform(0.2, 0.8, dim), np.eye(dim) + 0.3 * rng.normal(size=(dim, dim))
    typical = np.median([SHAPES[shape](mixing @ (x - centre)) for x in rng.random((30, dim))])

    def mean(x):
        return SHAPES[shape](mixing @ (x - centre)) / typical

    def f(x):
        return NOISES[noise](mean(x), size, rng)

    r = thalweg.minimize(f, bounds=[(0, 1)] * dim, budget=budget, method=method, rng=seed)
    return (shape, noise, f"{dim} parameters", f"budget {budget}", f"noise {size}"), r, mean(r.x)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--method", default="bo")
    parser.add_argument("--runs", type=int, default=240)
    parser.add_argument("--first", type=int, default=0, help="seed")
    args, groups = parser.parse_args(), defaultdict(list)
    with threadpool_limits(1):
        for seed in range(args.first, args.first + args.runs):
            kinds, r, truth = play(seed, args.method)
            for kind in (*kinds, "all"):
                groups[kind].append((r.fun - truth, r.fun_err, truth))
    print(f"{'':14}  runs  held  median miss/error  digits")
    for kind, runs in sorted(groups.items()):
        miss, error, truth = np.transpose(runs)
        held, ratio = np.mean(abs(miss) <= 2 * error), np.median(abs(miss) / (error + 1e-300))
        digits = np.clip(-np.log10(truth + 1e-300), 0, 6).mean()
        print(f"{kind:14} {len(runs):5} {held:5.0%} {ratio:18.2f} {digits:7.2f}")
