"""The `thalweg` command, beside Optuna doing the same job. Times are medians."""

import contextlib
import csv
import io
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from itertools import count, product
from pathlib import Path
from typing import Literal

import numpy as np

from benchmarks.peers import optuna
from benchmarks.problems.shapes import reaction
from benchmarks.tables import Rows
from benchmarks.timing import wall_and_cpu
from thalweg.cli import main
from thalweg.cli.tables.formats import new_file

ROUNDS, BATCH, NOISE = 5, 6, 2.0  # of a campaign
PLANNERS = ("bo", "gp-newton", *optuna.SAMPLERS)
USAGE = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss)"""


@contextlib.contextmanager
def _scratch():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        yield


def _thalweg(line):
    printed = io.StringIO()
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(io.StringIO()):
        try:
            main(line.split())
        except SystemExit as end:
            assert not end.code, line
    return printed.getvalue()


def _process(*words):
    return partial(subprocess.run, [sys.executable, *words], check=True, capture_output=True)


def _timings(title, jobs, rounds, per=1) -> Rows:
    """The time of the job named "bare", if there is one, is taken off the others."""
    times = wall_and_cpu(jobs, rounds)
    bare = times.pop("bare", 0)
    for name, taken in times.items():
        wall, cpu = (taken - bare) / per
        yield {title: name, "ms wall": wall, "ms CPU": cpu}


def _write_files(dim, rows, settings=('goal = "minimize"',)):
    """space.toml, and r.csv with the rows so far. Returns the parameters' names."""
    names = [f"p{i}" for i in range(dim)]
    declared = [f"{name} = {{ low = 0, high = 1 }}" for name in names]
    Path("space.toml").write_text("\n".join([*settings, "[parameters]", *declared]))
    lines = [[*names, "objective"], *rows]
    Path("r.csv").write_text("\n".join(",".join(map(str, line)) for line in lines))
    return names


def start_up(rounds: int = 5) -> Rows:
    jobs = {
        "thalweg": _process("-m", "thalweg.cli", "--help"),
        "optuna": _process("-c", "import optuna.cli; optuna.cli.main()", "--help"),
    }
    return _timings("--help, as a new process", jobs, rounds)


def suggest(rounds: int = 3) -> Rows:
    """Five suggestions from a sheet. Imports are not timed, except in a new process."""

    def peer():
        sheet = np.loadtxt("r.csv", delimiter=",", skiprows=1)
        study = optuna.study_of(sheet[:, :-1], sheet[:, -1], optuna.sampler("optuna_gp", 0))
        return [study.ask(optuna.cube(sheet.shape[1] - 1)) for _ in range(5)]

    line = "suggest space.toml r.csv -n 5"
    for rows, dim, with_peer in ((200, 5, True), (200, 12, True), (2000, 5, False)):
        rng = np.random.default_rng(0)
        X = rng.random((rows, dim)).round(3)
        y = np.sin(3 * X).sum(1) + X[:, 0] * X[:, 1] + 0.1 * rng.standard_normal(rows)
        jobs = {"thalweg": partial(_thalweg, line)}
        if with_peer:
            jobs["Optuna's GPSampler"] = peer
            jobs["thalweg, as a new process"] = _process("-m", "thalweg.cli", *line.split())
        with _scratch():
            _write_files(dim, np.char.mod("%.5g", np.column_stack([X, y])))
            yield from _timings(f"{rows} rows, {dim} parameters", jobs, rounds if with_peer else 1)


def candidates(wells: int = 96) -> Rows:
    """A plate from 100,000 candidates and 500 results, as a new process. Each runs once."""
    rng = np.random.default_rng(0)
    names = ["ligand", "base", "solvent", "temperature", "molarity"]
    values = [
        [f"{name} {k}" for k in range(n)] for name, n in zip(names, (25, 8, 10), strict=False)
    ]
    values += [[*range(20, 101, 10), 120], [0.05, 0.1, 0.2, 0.5, 1]]
    effects = {value: 6 * rng.normal() for column in values for value in column}
    grid = list(product(*values))
    chosen = (grid[i] for i in rng.choice(len(grid), 500, replace=False))
    found = {x: round(50 + sum(map(effects.get, x)) + rng.normal(), 1) for x in chosen}
    results = [[*names, "objective"], *([*x, y] for x, y in found.items())]
    listing = [results[0], *([*x, found.get(x, "PENDING")] for x in grid)]
    declared = [
        f"{n} = {{ {'choices' if k < 3 else 'levels'} = {v} }}"
        for k, (n, v) in enumerate(zip(names, values, strict=True))
    ]
    for suffix, listed in product((".csv", ".xlsx"), (False, True)):
        with _scratch():
            sheet, library = Path(f"r{suffix}"), Path(f"library{suffix}")
            sheet.write_bytes(new_file(sheet, listing if listed else results))
            if not listed:
                library.write_bytes(new_file(library, [names, *grid]))
            settings = ["[parameters]", *declared] if listed else [f'candidates = "{library}"']
            Path("r.toml").write_text("\n".join(['goal = "maximize"', *settings]))
            # By way of a small process, as a child starts with its parent's peak memory.
            line = [sys.executable, "-m", "thalweg.cli", "suggest", str(sheet), "-n", str(wells)]
            cpu, kilobytes = map(float, _process("-c", USAGE, *line)().stdout.split())
        where = "in the sheet itself" if listed else "in their own file"
        yield {"candidates": f"{suffix[1:]}, {where}", "s CPU": cpu, "MB": kilobytes / 1000}


def trial(trials: int = 100, rounds: int = 3) -> Rows:
    """For a program of three parameters, with a study in SQLite. TMPDIR chooses the disk."""
    program = ["awk", "BEGIN{print(ARGV[1]-0.3)^2+(ARGV[2]-0.6)^2+(ARGV[3]-ARGV[1])^4}"]
    line = f"-p a=0:1 -p b=0:1 -p c=0:1 --budget {trials} -- {' '.join(program)} {{a}} {{b}} {{c}}"
    studies = (f"study{n}.db" for n in count())

    def call(x):
        return float(subprocess.run([*program, *map(str, x)], capture_output=True).stdout)

    def peer(sampler):
        study = optuna.study(sampler, next(studies))
        study.optimize(lambda trial: call(optuna.suggest_array(trial, 3)), trials)

    def own(method):
        printed = _thalweg(f"run --study {next(studies)} --seed 0 --method {method} {line}")
        assert f"nfev {trials} " in " ".join(printed.split()), "it stopped early"

    jobs = {
        "bare": lambda: [call([0.1, 0.2, 0.3]) for _ in range(trials)],
        "thalweg, default method": partial(own, "auto"),
        "thalweg, spsa": partial(own, "spsa"),
        "Optuna, default sampler": partial(peer, None),
        "Optuna, random sampler": partial(peer, optuna.sampler("random")),
    }
    with _scratch():
        yield from _timings("added to each trial", jobs, rounds, per=trials)


def campaign(
    methods: Sequence[Literal[*PLANNERS]] = PLANNERS, seeds: Sequence[int] = range(8)
) -> Rows:
    """Rounds of six experiments, with noise of 2 on a yield whose best is 100.

    The figure is the median shortfall of the best experiment proposed, judged without the noise.
    """

    def shortfall(method, name, seed):
        (dim, f), rng, rows = reaction(name, seed), np.random.default_rng(seed), []
        propose = (_by_optuna if method in optuna.SAMPLERS else _by_command)(method, dim, seed)
        for _ in range(ROUNDS):
            rows += [[*x, float(f(np.array(x)) + NOISE * rng.normal())] for x in propose(rows)]
        return 100 - max(f(np.array(row[:-1])) for row in rows)

    with _scratch():
        for name in ("broad, 3", "two peaks, 3", "broad, 6"):
            medians = {m: np.median([shortfall(m, name, seed) for seed in seeds]) for m in methods}
            yield {"problem": name} | medians


def _by_command(method, dim, seed):
    def propose(rows):
        settings = ['goal = "maximize"', f'method = "{method}"', f"seed = {seed}"]
        names = _write_files(dim, rows, settings)
        batch = csv.DictReader(io.StringIO(_thalweg(f"suggest space.toml r.csv -n {BATCH}")))
        return [[float(row[name]) for name in names] for row in batch]

    return propose


def _by_optuna(method, dim, seed):
    options = {} if method == "random" else {"n_startup_trials": BATCH}
    study = optuna.study(optuna.sampler(method, seed, **options), direction="maximize")

    def propose(rows):
        for number in range(len(rows))[-BATCH:]:
            study.tell(number, rows[number][-1])
        return [list(study.ask(optuna.cube(dim)).params.values()) for _ in range(BATCH)]

    return propose
