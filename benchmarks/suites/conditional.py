"""Spaces in which one parameter decides which others exist."""

import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import thalweg
from benchmarks.peers import optuna as peer
from benchmarks.problems import yahpo
from benchmarks.problems.conditional import steep_family
from benchmarks.problems.problem import instances
from benchmarks.problems.training import JOBS
from benchmarks.tables import Rows

TRIALS, SHOWN = 100, (25, 33, 50, 100)
FOUND = 0.3  # the least value of any other family
SAMPLER_OPTIONS = {"optuna_tpe": {"multivariate": True, "group": True}, "optuna_gp": {}}


def boosters(
    data: Path, seeds: Sequence[int] = (1, 2), solvers: Sequence[str] = ("thalweg", "optuna_tpe")
) -> Rows:
    """`data` is a folder with YAHPO Gym's surrogate: see benchmarks/problems/yahpo.py.

    The score is in digits after so many trials: 3 where one random setting in 1,000 is as good.
    `optuna_gp` takes most of an hour. It is given every parameter, as it models no others.
    """
    tasks = [yahpo.Booster(data, task) for task in yahpo.TASKS]
    for solver in solvers:
        runs = [
            task.digits(np.minimum.accumulate(_values(solver, task, yahpo.BOOSTER, TRIALS, seed)))
            for task in tasks
            for seed in seeds
        ]
        scores = np.array([run.take(np.subtract(SHOWN, 1), mode="clip") for run in runs])
        yield {"solver": solver, **dict(zip(map(str, SHOWN), scores.mean(0), strict=True))} | {
            "± at most": scores.std(0).max() / len(runs) ** 0.5
        }


def fairness(seeds: Sequence[int] = range(1, 21), trials: int = 60) -> Rows:
    """Three families with three parameters each and one that they share. The one that is best when
    tuned is by far the worst at random. A run has found it once it beats the others' best."""
    problems = {seed: next(instances([steep_family], seed)) for seed in seeds}
    for solver in ("thalweg", "thalweg:bo", "optuna_tpe"):
        least = [
            min(_values(solver, p.mean, p.space, trials, seed)) for seed, p in problems.items()
        ]
        yield {"solver": solver, "found": int(np.less(least, FOUND).sum()), "of": len(least)}


def pruned(
    job: str = "digits",
    seeds: Sequence[int] = range(1, 31),
    trials: int = 50,
    pairs: Sequence[str] = ("thalweg+median", "thalweg+thalweg", "tpe+median", "tpe+thalweg"),
) -> Rows:
    """Optuna studies of a job in benchmarks/problems/training.py, for each sampler+pruner.

    "error" is the geometric mean of the best validation error, and "seconds" the CPU time of a
    whole study. "ended on" counts the runs by the model of their best trial.
    """
    import optuna

    from thalweg.integrations.optuna import ThalwegPruner, ThalwegSampler

    samplers = {"thalweg": ThalwegSampler, "tpe": optuna.samplers.TPESampler}
    pruners = {"thalweg": ThalwegPruner, "median": optuna.pruners.MedianPruner}
    own = JOBS[job]

    def objective(trial):
        for step, error in enumerate(own.train(peer.Suggested(trial, own.space))):
            trial.report(error, step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return error

    for pair in pairs:
        (sampler, pruner), start = pair.split("+"), time.process_time()
        studies = [peer.study(samplers[sampler](seed=s), pruner=pruners[pruner]()) for s in seeds]
        for study in studies:
            study.optimize(objective, n_trials=trials)
        logs, every = np.log([s.best_value for s in studies]), [s.trials for s in studies]
        first, kind = next(iter(own.space.items()))
        ends = [study.best_params[first] for study in studies]
        yield {
            "sampler+pruner": pair,
            "error": np.exp(logs.mean()),
            "±": np.exp(logs.mean()) * logs.std() / len(logs) ** 0.5,
            "steps": np.mean([sum(len(t.intermediate_values) for t in run) for run in every]),
            "seconds": (time.process_time() - start) / len(studies),
            "repeats": np.mean([trials - len({str(t.params) for t in run}) for run in every]),
        } | {f"ended on {option}": ends.count(option) for option in getattr(kind, "options", ())}


def _values(solver, f, space, trials, seed):
    name, _, method = solver.partition(":")
    if name == "thalweg":
        result = thalweg.minimize(f, space=space, budget=trials, method=method or "auto", rng=seed)
        return [trial.value for trial in result.history]

    def objective(trial):
        x = peer.Suggested(trial, space)
        return f({key: x[key] for key in space} if name == "optuna_gp" else x)

    study = peer.study(peer.sampler(name, seed, **SAMPLER_OPTIONS[name]))
    study.optimize(objective, n_trials=trials)
    return [trial.value for trial in study.trials]
