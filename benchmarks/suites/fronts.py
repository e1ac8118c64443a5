"""Several goals: the hypervolume for the trials, the front's error bars, and the time it takes."""

import json
import re
import resource
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import thalweg
from benchmarks.peers import optuna
from benchmarks.problems.fronts import NOISE, TABLES, Function, Table, from_pymoo, functions
from benchmarks.tables import Rows

BUDGET, MOST_DIGITS = 60, 3.0
PEERS = ("optuna_gp", "optuna_tpe")


def hypervolumes(
    seeds: Sequence[int] = (1, 2),
    solvers: Sequence[str] = ("thalweg", *PEERS),
    problems: str = "",
    cache: Path | None = None,
) -> Rows:
    """Two digits: the points tried miss a hundredth of the true front's hypervolume.

    Optuna's GPSampler is told which problems are exact; thalweg is not. `cache` is a JSON file that
    keeps the peers' runs.
    """
    chosen = [problem for problem in functions() if re.search(problems, problem.name)]
    for solver in solvers:
        runs = [_kept(cache, solver, problem, seed) for problem in chosen for seed in seeds]
        shares, seconds = (np.array(part) for part in zip(*runs, strict=True))
        digits = -np.log10(np.maximum(1 - shares, 10**-MOST_DIGITS)).mean(0)
        row = {f"digits after {n}": digits[n - 1] for n in (20, 40, 60)}
        yield {"solver": solver, **row, "ms a trial": 1e3 * seconds.mean() / BUDGET}


def tables(
    folder: Path,
    seeds: Sequence[int] = (1, 2, 3),
    solvers: Sequence[str] = ("thalweg", "optuna_gp"),
    cache: Path | None = None,
) -> Rows:
    """The share of a whole table's hypervolume that the trials reach.

    `folder` has arylation.csv and coupling.csv (github.com/doyle-lab-ucla/edboplus), and
    translation-so-en.csv and translation-sw-en.csv (github.com/Este1le/hpo_nmt): a column for each
    factor, and those that `benchmarks/problems/fronts.py` names for the goals. A row that a table
    lacks costs a trial. It is a failure for thalweg, and has the worst values for Optuna, which
    learns nothing from failures.
    """
    for problem in (Table(folder, name) for name in TABLES):
        for solver in solvers:
            shares = np.array([_kept(cache, solver, problem, seed)[0] for seed in seeds])
            row = {"table": problem.name, "solver": solver}
            for n in (30, 60):
                error = shares[:, n - 1].std() / max(len(seeds) - 1, 1) ** 0.5
                row[f"after {n}"] = f"{shares[:, n - 1].mean():.3f} ± {error:.3f}"
            yield row


def error_bars(seeds: Sequence[int] = (1, 2), noises: Sequence[float] = (0.03, 0.15)) -> Rows:
    """How often a value on the front is within two errors of the truth. Noise is a share of the
    front's extent, and "error" is the usual one over that of a single measurement."""
    chosen = [problem for problem in functions() if not problem.noisy]
    for noise in noises:
        rows = []
        for problem in chosen:
            size, scores, errors = noise * np.ptp(problem.front, axis=0), [], []
            for seed in seeds:
                front = _thalweg(_measuring(problem, size, seed, []), problem, seed).front
                truth = [problem.truth(point.x) for point in front]
                scores.append(np.mean(abs(front.values - truth) <= 2 * front.errors))
                errors.append(np.median(front.errors / size))
            rows.append((np.mean(scores), np.mean(errors)))
            yield {
                "noise": noise,
                "problem": problem.name,
                "held": rows[-1][0],
                "error": rows[-1][1],
            }
        held, error = np.mean(rows, axis=0)
        yield {"noise": noise, "problem": "all", "held": held, "error": error}


def scale(goals: Sequence[int] = (6, 10), trials: int = 300, parameters: int = 12) -> Rows:
    """A suggestion on DTLZ2, after so many trials of which nearly all are on the front."""
    for count in goals:
        problem = Function("dtlz2", *from_pymoo("dtlz2", n_var=parameters, n_obj=count))
        U = np.random.default_rng(0).random((trials, parameters))
        U[:, count - 1 :] = 0.4 + 0.2 * U[:, count - 1 :]
        optimizer = thalweg.Optimizer(space=problem.space, goals=["min"] * count, noise=0, rng=0)
        for u, values in zip(U, problem.values(U), strict=True):
            optimizer.add(dict(zip(problem.space, u, strict=True)), values)
        seconds = []
        for _ in range(4):
            start, trial = time.process_time(), optimizer.ask()
            seconds.append(time.process_time() - start)
            optimizer.tell(trial, problem.truth(trial.x))
        yield {
            "goals": count,
            "front": len(optimizer.result().front),
            "first, s": seconds[0],
            "later, s": max(seconds[1:]),
            "peak MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        }


def cheap(seeds: Sequence[int] = (1, 2), budget: int = 5000) -> Rows:
    """A large budget on 30 parameters, beside pymoo's NSGA-II: the share of the hypervolume."""
    from pymoo.algorithms.moo.nsga2 import NSGA2
    from pymoo.optimize import minimize
    from pymoo.problems import get_problem

    for name, options in (("zdt1", {}), ("zdt3", {}), ("dtlz2", {"n_obj": 3})):
        f, rows = get_problem(name, n_var=30, **options), {}
        problem = Function(name, 30, f.evaluate)
        problem.front = f.pareto_front()
        keywords = {"bounds": [(0, 1)] * 30, "goals": ["min"] * f.n_obj, "vectorized": True}
        for solver in ("auto", "evolution", "NSGA-II"):
            start, shares = time.process_time(), []
            for seed in seeds:
                if solver == "NSGA-II":
                    found = minimize(f, NSGA2(100), ("n_eval", budget), seed=seed).F
                else:
                    r = thalweg.optimize(
                        f.evaluate, budget=budget, method=solver, rng=seed, **keywords
                    )
                    found = r.front.values
                shares.append(problem.share(found))
            seconds = (time.process_time() - start) / len(seeds)
            rows[solver] = f"{np.mean(shares):.3f} in {seconds:.1f} s"
        yield {"problem": name, **rows}


def _kept(cache, solver, problem, seed):
    """The share of the hypervolume after each trial, and the seconds in all."""
    if cache is None or solver == "thalweg":
        return _play(solver, problem, seed)
    runs = json.loads(cache.read_text()) if cache.exists() else {}
    if (key := f"{solver} {problem.name} {seed}") not in runs:
        runs[key] = _play(solver, problem, seed)
        cache.write_text(json.dumps(runs))
    return runs[key]


def _play(solver, problem, seed):
    truths, size = [], NOISE * np.ptp(problem.front, axis=0) * problem.noisy
    f, start = _measuring(problem, size, seed, truths), time.process_time()
    _thalweg(f, problem, seed) if solver == "thalweg" else _optuna(solver, f, problem, seed)
    seconds = time.process_time() - start
    return [problem.share(truths[: n + 1]) for n in range(BUDGET)], seconds


def _measuring(problem, noise, seed, truths):
    rng = np.random.default_rng(seed)

    def f(x):
        truths.append(problem.truth(x))
        return truths[-1] + noise * rng.standard_normal(len(noise))

    return f


def _thalweg(f, problem, seed):
    goals = ["min"] * problem.front.shape[1]
    return thalweg.optimize(f, space=problem.space, goals=goals, budget=BUDGET, rng=seed)


def _optuna(name, f, problem, seed):
    def objective(trial):
        losses = f(optuna.Suggested(trial, problem.space))
        return problem.worst if np.isnan(losses).any() else losses.tolist()

    options = {"deterministic_objective": not problem.noisy} if name == "optuna_gp" else {}
    directions = ["minimize"] * problem.front.shape[1]
    study = optuna.study(optuna.sampler(name, seed, **options), directions=directions)
    study.optimize(objective, n_trials=BUDGET)
