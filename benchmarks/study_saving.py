"""What saving a trial costs, beside Optuna's SQLite storage, and how a large study opens.

Saving is mostly waiting for the disk, so this gives wall time as well as CPU time. Each cost is
that of a run with the file less that of the same run without it. Give a folder to test its disk.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import optuna

import thalweg

optuna.logging.set_verbosity(optuna.logging.ERROR)
ROUNDS, BLOCK, LARGE = 9, 20, 100_000


def thalweg_stepper(dim, path, method="spsa"):
    opt = thalweg.Optimizer(bounds=[(-1, 2)] * dim, method=method, study=path, budget=10**6, rng=0)

    def step():
        trial = opt.ask()
        opt.tell(trial, float(trial.x @ trial.x))

    return step


def optuna_stepper(dim, path):
    sampler = optuna.samplers.RandomSampler(0)
    study = optuna.create_study(storage=path and f"sqlite:///{path}", sampler=sampler)

    def step():
        trial = study.ask()
        study.tell(trial, sum(trial.suggest_float(f"x{i}", -1, 2) ** 2 for i in range(dim)))

    return step


def milliseconds(steppers):
    """The median wall and CPU time of a step of each, in blocks that take turns."""
    times = np.empty((ROUNDS, len(steppers), 2))
    for row in times:
        for cell, step in zip(row, steppers, strict=True):
            start = time.perf_counter(), time.process_time()
            for _ in range(BLOCK):
                step()
            cell[:] = time.perf_counter() - start[0], time.process_time() - start[1]
    return np.median(times, axis=0) / BLOCK * 1e3


def show(label, cost):
    print(f"{label:<42}{cost[0]:7.2f} ms wall {cost[1]:7.2f} ms CPU", flush=True)


def beside_optuna(folder):
    for dim in (1, 10):
        makers = {"thalweg": thalweg_stepper, f"Optuna {optuna.__version__}": optuna_stepper}
        steppers = [
            make(dim, path)
            for name, make in makers.items()
            for path in (folder / f"{name}{dim}", None)
        ]
        times = milliseconds(steppers)
        for name, cost in zip(makers, times[::2] - times[1::2], strict=True):
            show(f"{name}, {dim} parameters", cost)


def large_study(folder):
    keywords = {"bounds": [(-1, 2)] * 10, "method": "spsa", "budget": 10**6, "rng": 0}
    for name, size in (("small", 100), ("large", LARGE)):
        thalweg.minimize(
            lambda X: (X**2).sum(1),
            vectorized=True,
            batch_size=min(size, 1000),
            study=folder / name,
            **keywords | {"budget": size},
        )
    times = milliseconds(
        [thalweg_stepper(10, p) for p in (folder / "small", folder / "large", None)]
    )
    show("thalweg from trial 100", times[0] - times[2])
    show(f"thalweg from trial {LARGE:,}", times[1] - times[2])
    path = folder / "large"
    for label, work in {
        "load": lambda: thalweg.load(path),
        "load and to_frame": lambda: thalweg.load(path).history.to_frame(),
        "resume and ask": lambda: thalweg.Optimizer(study=path, **keywords).ask(),
    }.items():
        start = time.process_time()
        work()
        print(f"{label}, {LARGE:,} trials: {time.process_time() - start:.2f} s CPU")
    print(f"file: {path.stat().st_size / 1e6:.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=sys.argv[1] if sys.argv[1:] else None) as scratch:
        beside_optuna(Path(scratch))
        large_study(Path(scratch))
