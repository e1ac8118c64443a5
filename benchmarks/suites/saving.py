"""What a study on disk costs."""

import tempfile
from pathlib import Path

import thalweg
from benchmarks.peers import optuna
from benchmarks.tables import Row, Rows
from benchmarks.timing import timed, wall_and_cpu

BLOCK = 20  # trials in a turn
SETTINGS = {"method": "spsa", "budget": 10**6, "rng": 0}


def cost(folder: Path | None = None, rounds: int = 9, large: int = 100_000) -> Rows:
    """Each cost is that of a trial with the file less that of one without, beside Optuna's SQLite.

    Saving is mostly waiting for the disk, so wall time is given too. --folder chooses the disk.
    """
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        makers = {"thalweg": _thalweg_block, "Optuna": _optuna_block}
        for dim in (1, 10):
            paths = {name: Path(scratch, f"{name}{dim}") for name in makers}
            blocks = {(n, p): makers[n](dim, p) for n in makers for p in (paths[n], None)}
            times = wall_and_cpu(blocks, rounds)
            for name, path in paths.items():
                yield _row(f"{name}, {dim} parameters", times[name, path] - times[name, None])
        yield from _large_study(Path(scratch), rounds, large)


def _large_study(folder: Path, rounds: int, large: int) -> Rows:
    keywords, paths = (
        SETTINGS | {"bounds": [(-1, 2)] * 10},
        {100: folder / "a", large: folder / "b"},
    )
    for size, path in paths.items():
        filling = keywords | {"budget": size, "batch_size": min(size, 1000), "study": path}
        thalweg.minimize(lambda X: (X**2).sum(1), vectorized=True, **filling)
    times = wall_and_cpu({p: _thalweg_block(10, p) for p in (*paths.values(), None)}, rounds)
    for size, path in paths.items():
        yield _row(f"thalweg from trial {size:,}", times[path] - times[None])
    path = paths[large]
    for label, work in {
        "load": lambda: thalweg.load(path),
        "load and to_frame": lambda: thalweg.load(path).history.to_frame(),
        "resume and ask": lambda: thalweg.Optimizer(study=path, **keywords).ask(),
    }.items():
        yield {f"{large:,} trials": label, "s CPU": timed(work)[1], "MB": path.stat().st_size / 1e6}


def _row(label: str, block) -> Row:
    return {"saving a trial": label, "ms wall": block[0] / BLOCK, "ms CPU": block[1] / BLOCK}


def _thalweg_block(dim, path):
    opt = thalweg.Optimizer(bounds=[(-1, 2)] * dim, study=path, **SETTINGS)

    def block():
        for _ in range(BLOCK):
            trial = opt.ask()
            opt.tell(trial, float(trial.x @ trial.x))

    return block


def _optuna_block(dim, path):
    study = optuna.study(optuna.sampler("random", 0), path)

    def block():
        for _ in range(BLOCK):
            x = optuna.suggest_array(trial := study.ask(), dim, -1, 2)
            study.tell(trial, float(x @ x))

    return block
