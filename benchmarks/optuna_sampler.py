"""`ThalwegSampler` with half the trials, beside Optuna's default sampler and `thalweg.minimize`.

    python benchmarks/optuna_sampler.py [--tracks continuous mixed conditional] [--seeds 1 2 3]

A score is in digits: log10 of a random point's gap to the best value over the answer's gap. All
start from one random point, and a study's answer is its best trial. "told" is the sampler given
`n_trials` and `periodic`, which `minimize` also knows. Times are the CPU time of a trial without
its objective, Optuna's own share included.
"""

import argparse
import math
import sys
from functools import partial
from pathlib import Path

import numpy as np
import optuna
from bayesian_peers import Timed, _suggest, cached, lead, run_thalweg
from mixed import instance
from mixed_problems import TRACKS, Problem, reals, vector
from threadpoolctl import threadpool_limits

from thalweg import Choice, Integer, Real
from thalweg.integrations.optuna import ThalwegSampler

sys.path.append(str(Path(__file__).parent / "arena"))
from problems import expensive

SOLVERS = ["TPE", "sampler ×0.5", "told ×0.5", "minimize ×0.5"]


def continuous(seed):
    """The 24 BBOB functions, with 3 parameters and 60 trials, and with 6 and 120."""
    rng = np.random.default_rng(seed)
    for p in expensive(seed):
        problem = Problem(
            reals(p.dim, 0, 1), lambda x, p=p: p.mean(vector(x, "x")), p.best, p.budget
        )
        yield p.name, problem, problem.random_points(1, rng)[0]


def mixed(seed):
    return ((make.__name__, *instance(make, seed)) for make in TRACKS["mixed"])


def model_families(rng):
    """Three families with two parameters each, and a rate that they share."""
    floors, centres = rng.permutation([0, 0.3, 1]), rng.uniform(0.15, 0.85, (3, 3))
    space = {"family": Choice([0, 1, 2]), "rate": Real(1e-4, 1, log=True)}
    space |= {f"{name}{k}": Real(0, 1) for k in range(3) for name in "ab"}

    def f(x):
        k = x["family"]
        own = [1 + math.log10(x["rate"]) / 4, x[f"a{k}"], x[f"b{k}"]]
        return floors[k] + [8, 4, 2] @ (own - centres[k]) ** 2

    return Problem(space, f)


def layers(rng):
    """One to four layers, each with a width."""
    depth, widths = rng.integers(2, 5), rng.uniform(3, 8, 4)
    space = {"depth": Integer(1, 4), "rate": Real(1e-4, 1, log=True)}
    space |= {f"width{k}": Real(4, 512, log=True) for k in range(4)}

    def f(x):
        misfits = [(math.log2(x[f"width{k}"]) - widths[k]) ** 2 for k in range(x["depth"])]
        return (
            0.3 * abs(x["depth"] - depth)
            + np.mean(misfits) / 4
            + math.log10(x["rate"] / 0.003) ** 2
        )

    return Problem(space, f)


def conditional(seed):
    return ((make.__name__, *instance(make, seed)) for make in (model_families, layers))


class Suggested(dict):
    """Asks Optuna for a parameter only if the objective reads it."""

    def __init__(self, trial, space):
        self.trial, self.space = trial, space

    def __missing__(self, name):
        return self.setdefault(name, _suggest(self.trial, name, self.space[name]))


def run_study(sampler, problem, start, budget, lazy):
    study, timed = optuna.create_study(sampler=sampler), Timed(problem.measure)

    def objective(trial):
        x = Suggested(trial, problem.space)
        return (
            problem.measure(x)[0] if lazy else timed({name: x[name] for name in problem.space})[0]
        )

    study.enqueue_trial(start)
    study.optimize(objective, n_trials=budget)
    timed.calls = budget
    return study.best_params, timed.milliseconds()


def contest(name, problem, start, seed, lazy, fresh):
    half, study = problem.budget // 2, partial(run_study, problem=problem, start=start, lazy=lazy)
    default = partial(study, optuna.samplers.TPESampler(seed=seed), budget=problem.budget)
    angles = [key for key, p in problem.space.items() if getattr(p, "periodic", False)]
    runs = [
        cached(f"default-sampler-{name}-{problem.budget}-{seed}", default, fresh),
        study(ThalwegSampler(seed=seed), budget=half),
        study(ThalwegSampler(seed=seed, n_trials=half, periodic=angles), budget=half),
        run_thalweg("auto", problem.measure, problem.space, start, half, seed),
    ]
    return [(problem.digits(x), ms) for x, ms in runs]


def report(track, seeds, fresh):
    lazy = track is conditional
    runs = [[contest(*case, seed, lazy, fresh) for case in track(seed)] for seed in seeds]
    digits, ms = np.transpose(runs)  # each (solver, problem, seed)
    print(f"\n{track.__name__:14}" + "".join(f"{name:>16}" for name in SOLVERS))
    print(f"{'digits':14}" + "".join(f"{row.mean():16.2f}" for row in digits))
    print(f"{'ms a trial':14}" + "".join(f"{row.mean():16.1f}" for row in ms))
    for name, ours in zip(SOLVERS[1:3], digits[1:3], strict=True):
        level = (ours.mean(1) >= digits[0].mean(1)).sum()
        print(
            f"  {name}: against TPE {lead(ours, digits[0])}, level on {level} of {len(ours)};"
            f" against minimize {lead(ours, digits[3])}",
            flush=True,
        )


if __name__ == "__main__":
    tracks = {track.__name__: track for track in (continuous, mixed, conditional)}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--tracks", nargs="+", choices=tracks, default=list(tracks))
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--fresh", action="store_true", help="ignore TPE's runs kept on disk")
    arguments = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with threadpool_limits(1):
        for chosen in arguments.tracks:
            report(tracks[chosen], arguments.seeds, arguments.fresh)
