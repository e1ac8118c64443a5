"""The command's three timings, beside Optuna doing the same job.

    python benchmarks/command.py [help] [suggest] [trial]

Each is the median of its repeats, as wall time and as CPU time with that of child processes.
"""

import contextlib
import io
import resource
import subprocess
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

import numpy as np

from thalweg.cli import main

STUDIES = (f"study{n}.db" for n in count())


def clocks():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return np.array([time.perf_counter(), time.process_time() + sum(children[:2])])


def race(jobs, repeats, per=1, less=None):
    """The jobs take turns, so that they share whatever else the machine is doing."""
    times = {name: [] for name in jobs}
    for _ in range(repeats):
        for name, job in jobs.items():
            start = clocks()
            job()
            times[name].append(clocks() - start)
    medians = {name: np.median(t, axis=0) for name, t in times.items()}
    base = medians.pop(less, 0)
    for name, median in medians.items():
        wall, cpu = 1000 * (median - base) / per
        print(f"  {name:<40}{wall:9.1f} ms wall {cpu:9.1f} ms CPU", flush=True)


def thalweg(line):
    printed = io.StringIO()
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(io.StringIO()):
        try:
            main(line.split())
        except SystemExit as end:
            assert not end.code, line
    return printed.getvalue()


def python(*words):
    subprocess.run([sys.executable, *words], check=True, capture_output=True)


def quiet_optuna():
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    return optuna


def time_help():
    print("--help, as a new process")
    optuna = "import optuna.cli; optuna.cli.main()"
    jobs = {
        "thalweg": lambda: python("-m", "thalweg.cli", "--help"),
        "optuna": lambda: python("-c", optuna, "--help"),
    }
    race(jobs, 5)


def write_sheet(rows, dim):
    rng, names = np.random.default_rng(0), [f"p{i}" for i in range(dim)]
    X = rng.random((rows, dim)).round(3)
    y = np.sin(3 * X).sum(1) + X[:, 0] * X[:, 1] + 0.1 * rng.standard_normal(rows)
    header = ",".join([*names, "objective"])
    np.savetxt("r.csv", np.column_stack([X, y]), "%.5g", ",", header=header, comments="")
    declared = (f"{name} = {{ low = 0, high = 1 }}" for name in names)
    Path("space.toml").write_text("\n".join(["[parameters]", *declared]))
    return names


def time_suggest():
    optuna = quiet_optuna()

    def peer(names):
        box = dict.fromkeys(names, optuna.distributions.FloatDistribution(0, 1))
        study = optuna.create_study(sampler=optuna.samplers.GPSampler(seed=0))
        for *x, y in np.loadtxt("r.csv", delimiter=",", skiprows=1).tolist():
            params = dict(zip(names, x, strict=True))
            study.add_trial(optuna.create_trial(params=params, distributions=box, value=y))
        return [study.ask(box) for _ in range(5)]

    line = "suggest space.toml r.csv -n 5"
    for rows, dim, with_peer in ((200, 5, True), (200, 12, True), (2000, 5, False)):
        print(f"5 suggestions from {rows} rows of {dim} parameters")
        names = write_sheet(rows, dim)
        jobs = {"thalweg, after imports": lambda: thalweg(line)}
        if with_peer:
            jobs["optuna GPSampler, after imports"] = lambda names=names: peer(names)
            jobs["thalweg, as a new process"] = lambda: python("-m", "thalweg.cli", *line.split())
        race(jobs, 3 if with_peer else 1)


def time_trial(trials=100):
    optuna = quiet_optuna()
    program = ["awk", "BEGIN{print(ARGV[1]-0.3)^2+(ARGV[2]-0.6)^2+(ARGV[3]-ARGV[1])^4}"]
    line = f"-p a=0:1 -p b=0:1 -p c=0:1 --budget {trials} -- {' '.join(program)} {{a}} {{b}} {{c}}"

    def call(x):
        return float(subprocess.run([*program, *map(str, x)], capture_output=True).stdout)

    def peer(sampler):
        study = optuna.create_study(storage=f"sqlite:///{next(STUDIES)}", sampler=sampler)
        study.optimize(lambda trial: call(trial.suggest_float(n, 0, 1) for n in "abc"), trials)

    def own(method):
        printed = thalweg(f"run --study {next(STUDIES)} --seed 0 --method {method} {line}")
        assert f"nfev {trials} " in " ".join(printed.split()), "it stopped early"

    print(f"Added to each of {trials} trials of a program, with a study on disk")
    jobs = {
        "bare": lambda: [call([0.1, 0.2, 0.3]) for _ in range(trials)],
        "thalweg, default method": lambda: own("auto"),
        "thalweg, spsa": lambda: own("spsa"),
        "optuna, default sampler": lambda: peer(None),
        "optuna, random sampler": lambda: peer(optuna.samplers.RandomSampler()),
    }
    race(jobs, 3, per=trials, less="bare")


if __name__ == "__main__":
    parts = {"help": time_help, "suggest": time_suggest, "trial": time_trial}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for part in sys.argv[1:] or parts:
            parts[part]()
