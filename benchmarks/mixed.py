"""thalweg with half the trials against Optuna's samplers, on mixed and constrained problems.

    python benchmarks/mixed.py [--methods auto bo] [--tracks mixed] [--seeds 1 2 3] [--peers]

A score is in digits: log10 of a random point's gap to the best value over the answer's gap. For the
real models the gap is the loss itself, so that 0.01 digits is 2.3% of it. All start from one random
point. Times are the optimiser's CPU time a suggestion, on one thread.
"""

import argparse
import zlib
from functools import partial

import numpy as np
from bayesian_peers import add_arguments, cached, lead, run_optuna, run_thalweg
from mixed_problems import TRACKS
from threadpoolctl import threadpool_limits


def instance(make, seed):
    rng = np.random.default_rng([seed, zlib.crc32(make.__name__.encode())])
    problem = make(rng)
    return problem, problem.random_points(1, rng)[0]


def contest(make, seed, args):
    """The digits and milliseconds of each peer and then of each method."""
    problem, start = instance(make, seed)
    task, runs = (problem.measure, problem.space, start), []
    for peer in args.peers:
        run = partial(run_optuna, peer, *task, problem.budget, seed)
        runs.append(cached(f"{peer}-{make.__name__}-{problem.budget}-{seed}", run, args.fresh))
    for method in args.methods:
        runs.append(run_thalweg(method, *task, round(args.share * problem.budget), seed))
    return [(problem.digits(x), ms) for x, ms in runs]


def report(track, args):
    names = [*args.peers, *(f"{method} ×{args.share:g}" for method in args.methods)]
    print(f"\n{track:22}" + "".join(f"{name:>16}" for name in names))
    runs = []
    for make in TRACKS[track]:
        runs.append([contest(make, seed, args) for seed in args.seeds])
        means = np.mean(runs[-1], axis=0)[:, 0]
        print(f"{make.__name__:22}" + "".join(f"{mean:16.3f}" for mean in means), flush=True)
    digits, ms = np.transpose(runs)  # each (solver, seed, problem)
    print(f"{'mean':22}" + "".join(f"{row.mean():16.3f}" for row in digits))
    print(f"{'ms a suggestion':22}" + "".join(f"{row.mean():16.1f}" for row in ms))
    for name, ours in list(zip(names, digits, strict=True))[len(args.peers) :]:
        for peer, theirs in zip(args.peers, digits, strict=False):
            level = (ours.mean(0) >= theirs.mean(0)).sum()
            print(f"  {name} against {peer}: {lead(ours, theirs)}, level on {level} of {len(runs)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    add_arguments(parser, methods=["auto"], seeds=[1, 2, 3, 4, 5])
    parser.add_argument("--tracks", nargs="+", choices=TRACKS, default=list(TRACKS))
    parser.add_argument("--peers", nargs="*", default=["optuna-tpe", "optuna-gp"])
    parser.add_argument("--share", type=float, default=0.5, help="of the peers' trials")
    arguments = parser.parse_args()
    with threadpool_limits(1):
        for chosen in arguments.tracks:
            report(chosen, arguments)
