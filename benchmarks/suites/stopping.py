"""Trials that report as they go, and are stopped early."""

import contextlib
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import thalweg
from benchmarks.peers import optuna as peer
from benchmarks.problems import yahpo
from benchmarks.problems.learning_curves import SHAPES, Shaped
from benchmarks.problems.training import JOBS
from benchmarks.scoring import BudgetSpent
from benchmarks.tables import Rows

EPOCHS, SHOWN = 2000, (333, 500, 1000, 2000)
WARM_UP = 10  # trials, after which no import is left to time


def networks(
    data: Path,
    seeds: Sequence[int] = (1, 2),
    solvers: Sequence[str] = ("thalweg", "unstopped", "hyperband"),
) -> Rows:
    """`data` is a folder with YAHPO Gym's surrogate: see benchmarks/problems/yahpo.py.

    The score is in digits after so many epochs: 3 where one random setting in 1,000 is as good.
    "unstopped" is thalweg with every run to its end, and "hyperband" is Optuna's TPE with that.
    """
    tasks = [yahpo.Network(data, task) for task in yahpo.NETWORK_TASKS]
    for solver in solvers:
        scores = []
        for task in tasks:
            for seed in seeds:
                course = _course(solver, task, seed, EPOCHS, "steps")
                scores.append(task.digits([_best_by(course, epochs) for epochs in SHOWN]))
        yield {"solver": solver, **dict(zip(map(str, SHOWN), np.mean(scores, 0), strict=True))} | {
            "± at most": np.std(scores, 0).max() / len(scores) ** 0.5
        }


def jobs(
    seeds: Sequence[int] = range(1, 9), names: Sequence[str] = tuple(JOBS), seconds: float = 4.0
) -> Rows:
    """The best validation error, as a geometric mean, on benchmarks/problems/training.py.

    Optuna's TPE with Hyperband gets these CPU seconds of training, and its own time is free.
    thalweg gets half, from which its own time is taken too. A ratio under 1 is in its favour.
    """
    for name in names:
        job = JOBS[name]
        thalweg.minimize(job.train, space=job.space, steps=2, budget=WARM_UP, rng=0)
        theirs = [_course("hyperband", job, seed, seconds, "training") for seed in seeds]
        ours = [_course("thalweg", job, seed, seconds / 2, "all") for seed in seeds]
        whole, half, own = (
            np.log([_best_by(course, limit) for course in courses])
            for courses, limit in ((theirs, seconds), (theirs, seconds / 2), (ours, seconds / 2))
        )
        ratio = np.exp((own - whole).mean())
        yield {
            "job": name,
            "Hyperband": np.exp(whole.mean()),
            "the same at half": np.exp(half.mean()),
            "thalweg at half": np.exp(own.mean()),
            "ratio": ratio,
            "±": ratio * (own - whole).std() / max(len(own) - 1, 1) ** 0.5,
        }


def shapes(seeds: Sequence[int] = range(101, 113), runs: int = 20) -> Rows:
    """Awkward curves, with the steps of so many full runs: the answer's digits above the best, up
    to 4, with stopping and without. "held" counts the truths within two errors of `fun`."""

    def digits(problem, result):
        return -np.log10(max(problem.truth(result.x) - problem.best, 1e-4))

    for shape in SHAPES:
        rows = []
        for seed in seeds:
            p, cost = Shaped(shape, seed), runs * Shaped.steps
            ours = thalweg.minimize(p.train, space=p.space, steps=p.steps, max_cost=cost, rng=seed)
            plain = thalweg.minimize(_whole(p.train), space=p.space, budget=runs, rng=seed)
            held = [abs(r.fun - p.truth(r.x)) <= 2 * r.fun_err for r in (ours, plain)]
            rows.append([digits(p, ours), digits(p, plain), ours.nfev, *held])
        ours, plain, trials, held, held_plain = np.transpose(rows)
        yield {
            "curves": shape,
            "stopping": ours.mean(),
            "without": plain.mean(),
            "± of the lead": (ours - plain).std() / max(len(rows) - 1, 1) ** 0.5,
            "trials": trials.mean(),
            "held": f"{held.sum():.0f} of {len(rows)}",
            "held without": int(held_plain.sum()),
        }


def decisions(sizes: Sequence[int] = (30, 300, 3000), trials: int = 30) -> Rows:
    """The CPU time of `report` after so many random trials. Each trial is added and not asked for,
    so that the forecasts' refit falls to its reports, and not to the search."""
    problem = Shaped("noisy", 0)
    opt, rng = thalweg.Optimizer(space=problem.space, steps=problem.steps), np.random.default_rng(0)

    def run():
        trial = opt.add(dict(zip(problem.space, rng.random(len(problem.space)), strict=True)))
        values, start = list(problem.train(trial.x)), time.process_time()
        all(opt.report(trial, step, value) for step, value in enumerate(values, 1))
        seconds = time.process_time() - start
        opt.tell(trial)
        return seconds, len(opt.history[-1].reports)

    for size in sizes:
        while len(opt.history) < size:
            run()
        seconds, reports = np.sum([run() for _ in range(trials)], axis=0)
        yield {"trials": size, "ms a report": 1e3 * seconds / reports, "reports": reports / trials}


def _whole(train):
    return lambda x: np.nanmin([*train(x), np.inf])


def _best_by(course: np.ndarray, cost: float) -> float:
    return np.nanmin(course[course[:, 0] <= cost, 1])


def _course(solver: str, job, seed: int, limit: float, paying_for: str) -> np.ndarray:
    """The cost so far and the value at each step. It pays for "steps", "training" or "all" time."""
    seen, start, training = [], time.process_time(), 0.0

    def train(x):
        nonlocal training
        began = time.process_time()
        for value in job.train(x):
            training += (now := time.process_time()) - began
            cost = {"steps": len(seen) + 1, "training": training, "all": now - start}[paying_for]
            if cost > limit:
                raise BudgetSpent
            seen.append((cost, value))
            yield value
            began = time.process_time()

    with contextlib.suppress(BudgetSpent):
        if solver == "hyperband":
            peer.tune_with_hyperband(train, job.space, job.steps, seed)
        elif solver == "unstopped":
            budget = int(limit // job.steps)
            thalweg.minimize(_whole(train), space=job.space, budget=budget, rng=seed)
        else:
            cost = limit if paying_for == "steps" else None
            thalweg.minimize(train, space=job.space, steps=job.steps, max_cost=cost, rng=seed)
    return np.array(seen)
