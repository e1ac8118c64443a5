"""Parallel runs. Local workers import this on thalweg's clock, so it imports little."""

import tempfile
import time
from collections.abc import Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Literal

import numpy as np

import thalweg
from benchmarks.problems.shapes import cube_rosenbrock, ellipsoid
from benchmarks.tables import Rows

WORKERS = 16
RUNNERS = ("local", "dask", "optuna")
PROBLEMS = {  # the truth, parameters, noise
    "Rosenbrock, 4 parameters": (cube_rosenbrock, 4, 0.0),
    "ellipsoid, 8 parameters, noise 0.1": (ellipsoid, 8, 0.1),
}


def busy(
    seconds: float = 60,
    seeds: Sequence[int] = range(3),
    runners: Sequence[Literal[*RUNNERS]] = RUNNERS,
) -> Rows:
    """Evaluations sleep 0.2 to 2 s. Regret is the true value at the answer, less the minimum.

    Optuna gets 16 threads and the same wall time, and uses TPE with `constant_liar`, which it
    recommends for parallel runs. thalweg's clock includes starting its local workers. The Dask
    cluster has 16 processes, which are already up but have yet to import thalweg.
    """
    for name in runners:
        with _dask_client() if name == "dask" else nullcontext(WORKERS) as workers:
            runner = partial(_optuna_runner() if name == "optuna" else _with_thalweg, workers)
            for title, problem in PROBLEMS.items():
                runs = [_measure(runner, problem, seconds, seed) for seed in seeds]
                whole, running, calls, _ = np.median(runs, axis=0)
                row = {name: title, "busy": f"{whole:.1%}", "once started": f"{running:.1%}"}
                yield row | {"calls": calls, "regret": ", ".join(f"{run[3]:.2g}" for run in runs)}


def _with_thalweg(workers, f, dim, seconds, seed):
    keywords = {"budget": int(WORKERS * seconds), "max_time": seconds, "rng": seed}
    return thalweg.minimize(f, bounds=[(0, 1)] * dim, workers=workers, **keywords).x


def _optuna_runner():
    from benchmarks.peers import optuna

    def run(workers, f, dim, seconds, seed):
        study = optuna.study(optuna.sampler("optuna_tpe", seed, constant_liar=True))
        study.optimize(lambda t: f(optuna.suggest_array(t, dim)), timeout=seconds, n_jobs=workers)
        return np.array([study.best_params[name] for name in optuna.cube(dim)])

    optuna.study()  # imports are not timed
    return run


@contextmanager
def _dask_client():
    from distributed import Client, LocalCluster

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    cluster = LocalCluster(n_workers=WORKERS, threads_per_worker=1, **loopback)
    with cluster, Client(cluster) as client:
        yield client


def _evaluate(x, truth, noise, log):
    """Its own clock says when the worker was busy."""
    rng, start = np.random.default_rng(), time.time()
    time.sleep(rng.uniform(0.2, 2))
    with open(log, "a") as file:
        file.write(f"{start} {time.time()}\n")
    return truth(x) + noise * rng.normal()


def _measure(runner, problem, seconds, seed):
    """The busy share of the whole time and of that since the first call, the calls, and regret."""
    truth, dim, noise = problem
    with tempfile.NamedTemporaryFile() as log:
        start = time.time()
        x = runner(partial(_evaluate, truth=truth, noise=noise, log=log.name), dim, seconds, seed)
        spans = np.loadtxt(log.name) - start
    busy = np.diff(spans.clip(0, seconds)).sum() / WORKERS
    return busy / seconds, busy / (seconds - spans.min()), len(spans), truth(x)
