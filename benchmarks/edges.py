"""Does more budget help where the arena does not look? Digits gained at three budgets.

    python benchmarks/edges.py [--seeds 1 2 3] [--cases REGEX]

Every case is a tilted, slightly quartic bowl, on which a typical start has a value near 1. A score
is −log10 of the true value at the answer, up to 10. The budgets are 1, 4 and 16 times the first.
"""

import argparse
import re

import numpy as np
from threadpoolctl import threadpool_limits

import thalweg


def gaussian(size):
    return lambda y, rng: y + size * rng.standard_normal()


def win_or_lose(y, rng):
    return float(rng.random() < 0.2 + 0.7 * y / (0.3 + y))


USUAL = {"dim": 4, "budget": 40, "noise": gaussian(0.03), "bounds": (0, 1), "away": 1.0}
CASES = {
    "1 parameter": {"dim": 1, "budget": 15},
    "2 parameters": {"dim": 2, "budget": 20},
    "20 parameters": {"dim": 20, "budget": 100},
    "30 parameters": {"dim": 30, "budget": 150},
    "no bounds": {"bounds": None},
    "no bounds, far start": {"bounds": None, "away": 30.0},
    "minimum on the boundary": {"boundary": True},
    "good start": {"away": 0.03},
    "good start, exact": {"away": 0.03, "noise": gaussian(0), "budget": 10},
    "box 1000 times too wide": {"bounds": (-400, 600)},
    "the same, exact": {"bounds": (-400, 600), "noise": gaussian(0), "budget": 15},
    "0/1 outcomes": {"dim": 3, "noise": win_or_lose, "budget": 150},
    "noise 1e-6": {"noise": gaussian(1e-6)},
    "noise 1": {"noise": gaussian(1), "budget": 150},
}


def play(case, times, seed):
    rng, dim = np.random.default_rng(seed), case["dim"]
    minimum = rng.uniform(0.15, 0.85, dim)
    mixing = np.linalg.qr(rng.normal(size=(dim, dim)))[0] * np.geomspace(1, 4, dim) / dim**0.5
    start = minimum + case["away"] * (rng.random(dim) - minimum)
    slope = np.zeros(dim)
    if case.get("boundary"):
        minimum[:2], slope[:2] = 0, 0.5

    def height(x):
        v = (x - minimum) @ mixing
        return v @ v + 0.3 * np.sum(v**3) + 0.1 * np.sum(v**4) + slope @ x

    def f(x):
        return case["noise"](height(x), rng)

    r = thalweg.minimize(f, start, bounds=case["bounds"], budget=times * case["budget"], rng=seed)
    return -np.log10(max(height(r.x), 1e-10)), -np.log10(height(start))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--cases", default="")
    args = parser.parse_args()
    print(f"{'':26}budget  start     ×1     ×4    ×16")
    with threadpool_limits(1):
        for name in filter(re.compile(args.cases).search, CASES):
            case = USUAL | CASES[name]
            runs = np.mean([[play(case, k, s) for k in (1, 4, 16)] for s in args.seeds], axis=0)
            scores = "".join(f"{score:7.2f}" for score in (runs[0, 1], *runs[:, 0]))
            print(f"{name:26}{case['budget']:6}{scores}", flush=True)
