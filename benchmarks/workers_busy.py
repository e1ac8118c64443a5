"""16 workers and evaluations that sleep 0.2 to 2 s: how busy they are, and how good the answer is.

Optuna gets 16 threads and the same wall time, and uses TPE with `constant_liar`, which it
recommends for parallel runs. Regret is the true value at the answer, less the minimum. thalweg's
clock includes starting its local workers. The Dask cluster is already up, with a process per core
and 16 threads in all, since the heartbeats of 16 processes would crowd a small machine.

    python benchmarks/workers_busy.py [seconds] [seeds] [runner ...]
"""

import math
import os
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial

import numpy as np
import optuna

from thalweg import minimize

WORKERS = 16


def rosenbrock(x):
    z = 4 * x - 2
    return float(np.sum(100 * (z[1:] - z[:-1] ** 2) ** 2 + (1 - z[:-1]) ** 2))


def ellipsoid(x):
    turned = np.linalg.qr(np.random.default_rng(0).normal(size=(len(x),) * 2))[0] @ (x - 0.27)
    return float(np.logspace(0, 2, len(x)) @ turned**2)


PROBLEMS = {
    "Rosenbrock, 4 parameters": (rosenbrock, 4, 0.0),
    "ellipsoid, 8 parameters, noise 0.1": (ellipsoid, 8, 0.1),
}


def evaluate(x, truth, noise, log):
    """Its own clock says when the worker was busy."""
    rng, start = np.random.default_rng(), time.time()
    time.sleep(rng.uniform(0.2, 2))
    with open(log, "a") as file:
        file.write(f"{start} {time.time()}\n")
    return truth(x) + noise * rng.normal()


def with_thalweg(f, dim, seconds, seed, workers):
    keywords = {"budget": int(WORKERS * seconds), "max_time": seconds, "rng": seed}
    return minimize(f, bounds=[(0, 1)] * dim, workers=workers, **keywords).x


def with_optuna(f, dim, seconds, seed):
    def objective(trial):
        return f(np.array([trial.suggest_float(f"x{i}", 0, 1) for i in range(dim)]))

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.TPESampler(seed=seed, constant_liar=True)
    study = optuna.create_study(sampler=sampler)
    study.optimize(objective, timeout=seconds, n_jobs=WORKERS)
    return np.array([study.best_params[f"x{i}"] for i in range(dim)])


def measure(runner, problem, seconds, seed):
    """The busy share of the whole time and of that since the first call, the calls, and regret."""
    truth, dim, noise = problem
    with tempfile.NamedTemporaryFile() as log:
        start = time.time()
        x = runner(partial(evaluate, truth=truth, noise=noise, log=log.name), dim, seconds, seed)
        spans = np.loadtxt(log.name) - start
    busy = np.diff(spans.clip(0, seconds)).sum() / WORKERS
    return busy / seconds, busy / (seconds - spans.min()), len(spans), truth(x)


def main(seconds=60, seeds=3, *chosen):
    with ExitStack() as stack:
        runners = {
            "local": partial(with_thalweg, workers=WORKERS),
            "dask": with_thalweg,
            "optuna": with_optuna,
        }
        for name in chosen or runners:
            runner = runners[name]
            if name == "dask":
                runner = partial(runner, workers=dask_client(stack))
            for title, problem in PROBLEMS.items():
                runs = [measure(runner, problem, float(seconds), s) for s in range(int(seeds))]
                whole, running, calls, _ = np.median(runs, axis=0)
                regrets = ", ".join(f"{run[3]:.2g}" for run in runs)
                print(
                    f"{name:<12}{title:<36}busy {whole:.1%} ({running:.1%} once started),"
                    f" {calls:.0f} calls, regret {regrets}",
                    flush=True,
                )
            stack.close()


def dask_client(stack):
    from distributed import Client, LocalCluster

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    count = math.gcd(os.cpu_count(), WORKERS)
    cluster = LocalCluster(n_workers=count, threads_per_worker=WORKERS // count, **loopback)
    return stack.enter_context(Client(stack.enter_context(cluster)))


if __name__ == "__main__":
    main(*sys.argv[1:])
