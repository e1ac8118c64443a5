"""How good a campaign of `thalweg suggest` gets: five rounds of six noisy experiments.

    python benchmarks/command_campaign.py [bo] [gp-newton] [optuna-gp] [optuna-tpe] [random]

The figure is the median over seeds of the shortfall in yield, out of 100, of the best experiment
that was proposed. It is judged without the noise, whose standard deviation is 2.
"""

import contextlib
import csv
import io
import sys
import tempfile
from pathlib import Path

import numpy as np
from command import quiet_optuna, thalweg

ROUNDS, BATCH, NOISE, SEEDS = 5, 6, 2.0, 8


def peak(x, centre, width):
    offsets = x - centre
    return np.exp(-(offsets @ offsets + 0.8 * offsets[:-1] @ offsets[1:]) / width**2)


def problem(name, seed):
    """The dimension and the yield, whose greatest value is 100."""
    dim = 6 if name == "broad, 6" else 3
    first, second = np.random.default_rng([seed, dim]).uniform(0.1, 0.9, (2, dim))
    if name == "two peaks, 3":
        return dim, lambda x: max(100 * peak(x, first, 0.3), 70 * peak(x, second, 0.5))
    return dim, lambda x: 100 * peak(x, first, 0.35 * dim**0.5)


def by_command(method, names, seed):
    declared = [f"{name} = {{ low = 0, high = 1 }}" for name in names]
    settings = ['goal = "maximize"', f'method = "{method}"', f"seed = {seed}", "[parameters]"]
    Path("space.toml").write_text("\n".join(settings + declared))

    def propose(rows):
        lines = [[*names, "objective"], *rows]
        Path("r.csv").write_text("\n".join(",".join(map(str, line)) for line in lines))
        batch = csv.DictReader(io.StringIO(thalweg(f"suggest space.toml r.csv -n {BATCH}")))
        return [[float(row[name]) for name in names] for row in batch]

    return propose


def by_optuna(method, names, seed):
    optuna = quiet_optuna()
    sampler = {
        "optuna-gp": lambda: optuna.samplers.GPSampler(seed=seed, n_startup_trials=BATCH),
        "optuna-tpe": lambda: optuna.samplers.TPESampler(seed=seed, n_startup_trials=BATCH),
        "random": lambda: optuna.samplers.RandomSampler(seed=seed),
    }[method]()
    study = optuna.create_study(sampler=sampler, direction="maximize")
    box = dict.fromkeys(names, optuna.distributions.FloatDistribution(0, 1))

    def propose(rows):
        for number in range(len(rows))[-BATCH:]:
            study.tell(number, rows[number][-1])
        return [list(study.ask(box).params.values()) for _ in range(BATCH)]

    return propose


def shortfall(method, name, seed):
    (dim, f), rng, rows = problem(name, seed), np.random.default_rng(seed), []
    planner = by_command if method in ("bo", "gp-newton") else by_optuna
    propose = planner(method, [f"p{i}" for i in range(dim)], seed)
    for _ in range(ROUNDS):
        rows += [[*x, float(f(np.array(x)) + NOISE * rng.normal())] for x in propose(rows)]
    return 100 - max(f(np.array(row[:-1])) for row in rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for method in sys.argv[1:] or ("bo", "gp-newton", "optuna-gp", "optuna-tpe", "random"):
            for name in ("broad, 3", "two peaks, 3", "broad, 6"):
                median = np.median([shortfall(method, name, seed) for seed in range(SEEDS)])
                print(f"{method:<12}{name:<14}{median:6.1f}", flush=True)
