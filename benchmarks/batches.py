"""How many rounds do batches need, to match one point at a time? (pip install ioh)

    python benchmarks/batches.py [--methods auto bo] [--seeds 1 2] [--size 4]

The sequential run has half a problem's usual budget, so that it is still improving. The batched run
has 40% as many rounds. Scores are in digits, as in bayesian.py and mixed.py; "level at" is the
first share of the sequential rounds at which the best points so far are as good on average.
"""

import argparse

import numpy as np
from bayesian import problems
from bayesian_peers import lead, run_thalweg
from mixed import instance
from mixed_problems import TRACKS
from threadpoolctl import threadpool_limits

SHARES = (0.25, 0.275, 0.3, 0.325, 0.35, 0.375, 0.4)


def cases(track, seed):
    if track == "bbob":
        return [(problem, problem.start) for problem in problems([seed])]
    return [instance(make, seed) for make in TRACKS[track]]


def contest(method, problem, start, seed, size):
    """The digits of the sequential answer, then of the batched run after each share of rounds."""
    rounds, tried = problem.budget // 2, []

    def measure(x):
        value, constraints = problem.measure(x)
        tried.append((max([0, *constraints]), value, len(tried), x))
        return value, constraints

    alone, _ = run_thalweg(method, problem.measure, problem.space, start, rounds, seed)
    budgets = [size * int(share * rounds) for share in SHARES]
    together, _ = run_thalweg(method, measure, problem.space, start, budgets[-1], seed, size)
    earlier = [min(tried[:budget])[-1] for budget in budgets[:-1]]
    return [problem.digits(x) for x in (alone, *earlier, together)]


def report(track, method, args):
    runs = [contest(method, *c, s, args.size) for s in args.seeds for c in cases(track, s)]
    alone, *together = np.transpose(runs)
    level = [s for s, run in zip(SHARES, together, strict=True) if run.mean() >= alone.mean()]
    print(
        f"{track:12} {method:10} sequential {alone.mean():.2f}, batched {together[-1].mean():.2f}"
        f" ({lead(together[-1], alone)}), level at {f'{level[0]:.1%}' if level else 'over 40%'}",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--methods", nargs="+", default=["auto"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--size", type=int, default=4, help="of a batch")
    usual = ["bbob", "mixed", "constrained"]
    parser.add_argument("--tracks", nargs="+", choices=["bbob", *TRACKS], default=usual)
    arguments = parser.parse_args()
    with threadpool_limits(1):
        for chosen in arguments.tracks:
            for name in arguments.methods:
                report(chosen, name, arguments)
