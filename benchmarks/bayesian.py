"""Bayesian optimisation against Optuna's GPSampler, on the 24 BBOB functions (pip install ioh).

    python benchmarks/bayesian.py [--methods bo] [--seeds 1 2] [--fresh]

Each has 3 parameters and 60 evaluations, or 6 and 120. A score is in digits: log10 of a random
point's gap to the optimum over the answer's gap, up to 6. Times are CPU time on one thread; with
--fresh, both are measured in this run, taking turns.
"""

import argparse
import zlib

import ioh
import numpy as np
from bayesian_peers import add_arguments, cached, lead, run_optuna, run_thalweg
from threadpoolctl import threadpool_limits

from thalweg import Real

SIZES = ((3, 60), (6, 120))


class Bbob:
    """One function on the unit cube, with a random start."""

    def __init__(self, number, dim, budget, seed):
        self.f = ioh.get_problem(number, seed, dim, ioh.ProblemClass.BBOB)
        self.name, self.budget, self.seed = f"f{number}-d{dim}", budget, seed
        self.space = {f"x{i}": Real(0, 1) for i in range(dim)}
        start = np.random.default_rng([seed, zlib.crc32(self.name.encode())]).uniform(0.1, 0.9, dim)
        self.start = dict(zip(self.space, start.tolist(), strict=True))
        points = np.random.default_rng(0).random((65, dim))
        self.typical_gap = np.median(self.f(10 * points - 5)) - self.f.optimum.y

    def measure(self, x):
        return self.f([10 * value - 5 for value in x.values()]), []

    def digits(self, x):
        gap = max(self.measure(x)[0] - self.f.optimum.y, 1e-300)
        return float(np.clip(np.log10(self.typical_gap / gap), 0, 6))

    def play(self, run, name):
        x, ms = run(name, self.measure, self.space, self.start, self.budget, self.seed)
        return self.digits(x), ms


def problems(seeds, numbers=range(1, 25)):
    return [Bbob(n, dim, budget, s) for s in seeds for dim, budget in SIZES for n in numbers]


def contest(problem, args):
    key = f"optuna-gp-{problem.name}-{problem.seed}"
    theirs = cached(key, lambda: problem.play(run_optuna, "optuna-gp"), args.fresh)
    return [theirs, *(problem.play(run_thalweg, method) for method in args.methods)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    add_arguments(parser, methods=["bo"], seeds=[1])
    parser.add_argument("--functions", nargs="+", type=int, default=range(1, 25))
    args = parser.parse_args()
    with threadpool_limits(1):
        runs = [contest(problem, args) for problem in problems(args.seeds, args.functions)]
    digits, ms = np.transpose(runs)
    print(f"{'optuna-gp':10} {digits[0].mean():.2f} digits {ms[0].mean():6.1f} ms a suggestion")
    for method, scores, times in zip(args.methods, digits[1:], ms[1:], strict=True):
        print(
            f"{method:10} {scores.mean():.2f} digits {times.mean():6.1f} ms a suggestion:"
            f" lead {lead(scores, digits[0])}, {ms[0].mean() / times.mean():.1f} times as fast"
        )
