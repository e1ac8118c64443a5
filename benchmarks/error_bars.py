"""Do the error bars hold the truth? Over varied functions, noise, sizes and budgets.

    python benchmarks/error_bars.py [--method auto] [--runs 240] [--first 0] [--dims 1 2 3 6]

For each kind of run: how often fun ± 2 fun_err holds the true value at x, how often x_err is given,
how often x ± 2 x_err holds the nearby minimum, and the median ratio of error to standard error.
"""

import argparse

import numpy as np
import pandas as pd
from scipy import optimize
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


def chance(y):
    return 0.1 + 0.8 * y / (1 + y)


def games(count):
    return lambda y, size, rng: rng.binomial(count, chance(y)) / count


NOISES = {
    "even": lambda y, size, rng: y + size * rng.standard_normal(),
    "stated": lambda y, size, rng: thalweg.Measurement(y + size * rng.standard_normal(), size),
    "growing": lambda y, size, rng: y + (size + 0.2 * y) * rng.standard_normal(),
    "heavy-tailed": lambda y, size, rng: y + size * rng.standard_t(3),
    "skewed": lambda y, size, rng: y + size * (1 + y) * (rng.exponential() - 1),
    "50 games": games(50),
    "one game": games(1),
}


def play(seed, method, dims, budgets):
    rng = np.random.default_rng(seed)
    shape, noise = rng.choice(list(SHAPES)), rng.choice(list(NOISES))
    dim, budget, size = rng.choice(dims), rng.choice(budgets), rng.choice([0.001, 0.02, 0.1, 0.3])
    centre = rng.uniform(0.2, 0.8, dim)
    mixing = np.eye(dim) + min(0.3, dim**-0.5 / 2) * rng.normal(size=(dim, dim))
    typical = np.median([SHAPES[shape](mixing @ (x - centre)) for x in rng.random((30, dim))])

    def height(x):
        return SHAPES[shape](mixing @ (x - centre)) / typical

    r = thalweg.minimize(
        lambda x: NOISES[noise](height(x), size, rng),
        bounds=[(0, 1)] * dim,
        budget=budget,
        method=method,
        rng=seed,
    )
    truth = chance(height(r.x)) if "game" in noise else height(r.x)
    x_ratio = np.full(dim, np.nan)
    if r.x_err is not None:
        steps = {"initial_simplex": np.vstack([r.x, r.x + 0.01 * np.eye(dim)]), "xatol": 1e-7}
        nearby = centre
        if shape == "ripples":
            nearby = optimize.minimize(height, r.x, method="Nelder-Mead", options=steps).x
        x_ratio = abs(r.x - nearby) / r.x_err
    kinds = {"shape": shape, "noise": noise, "parameters": dim, "budget": budget, "size": size}
    ratio = abs(r.fun - truth) / (r.fun_err or 1e-300)
    return kinds | {"seed": seed, "fun": ratio, "x": x_ratio, "gap": height(r.x)}


def summary(runs):
    x = np.concatenate(list(runs.x))
    x = pd.Series(x[~np.isnan(x)])
    return pd.Series(
        {
            "runs": len(runs),
            "fun held": (runs.fun <= 2).mean(),
            "fun ratio": runs.fun.median(),
            "x_err given": runs.x.map(lambda ratio: not np.isnan(ratio[0])).mean(),
            "x held": (x <= 2).mean(),
            "x ratio": x.median(),
            "digits": -np.log10(runs.gap + 1e-12).mean(),
        }
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--method", default="auto")
    parser.add_argument("--runs", type=int, default=240)
    parser.add_argument("--first", type=int, default=0, help="seed")
    parser.add_argument("--dims", nargs="+", type=int, default=[1, 2, 3, 6])
    parser.add_argument("--budgets", nargs="+", type=int, default=[40, 100, 250])
    args = parser.parse_args()
    with threadpool_limits(1):
        seeds = range(args.first, args.first + args.runs)
        played = pd.DataFrame(play(seed, args.method, args.dims, args.budgets) for seed in seeds)
    rows = {"all": summary(played)}
    for kind in ("shape", "noise", "parameters", "budget", "size"):
        rows |= {f"{kind} {name}": summary(runs) for name, runs in played.groupby(kind)}
    print(pd.DataFrame(rows).T.round(2).to_string())
