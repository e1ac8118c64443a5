"""Kills runs with SIGKILL at random moments, and checks what their studies hold."""

import multiprocessing
import sqlite3
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np

import thalweg
from benchmarks.tables import Rows
from thalweg.methods.choose import METHODS

KEYWORDS = {"bounds": [(0, 1)] * 3, "pass_seed": True, "rng": 0}


def survival(kills: int = 200) -> Rows:
    """Every method is run, sequentially and on 4 threads, until there are this many --kills.

    A log outside the study says which calls returned and which results were reported as saved.
    After each kill the file must open and hold every saved result, and no saved trial may run
    again. A sequential run must also end with the history of an unbroken one.
    """
    rng, totals = np.random.default_rng(0), np.zeros(2, int)
    for studies, (method, threads) in enumerate(
        cycle([(m, n) for n in (1, 4) for m in METHODS]), 1
    ):
        with tempfile.TemporaryDirectory() as scratch:
            totals += campaign(Path(scratch), method, threads, rng)
        if totals[0] >= kills and studies >= 2 * len(METHODS):
            break
    counts = {"studies": studies, "kills": totals[0], "in mid-write": totals[1]}
    yield {"outcome": "nothing lost or run again"} | counts


def sharing(processes: int = 4, kills: int = 100, budget: int = 200) -> Rows:
    """For each method, --processes join one study, and one at random is killed and started again.

    The kills are spread over the budget, and the study and the log are checked as in study-kills.
    "repeated" counts evaluations beyond the budget, of which a kill can cause one.
    """
    rng, fork = np.random.default_rng(0), multiprocessing.get_context("fork")
    for method in METHODS:
        keywords = KEYWORDS | {"budget": budget, "method": method}
        with tempfile.TemporaryDirectory() as scratch:
            (log := (folder := Path(scratch)) / "log").touch()
            start = partial(started, fork, folder, keywords)
            runs, killed = [start() for _ in range(processes)], 0
            for due in np.linspace(0, 0.7 * budget, kills):
                while log.read_text().count("saved") < due and runs[0].is_alive():
                    time.sleep(0.002)
                time.sleep(rng.uniform(0, 0.01))
                runs[victim := rng.integers(processes)].kill()
                runs[victim].join()
                killed += runs[victim].exitcode == -9
                runs[victim] = start()
            for process in runs:
                process.join()
                assert process.exitcode == 0
            history, calls = check(folder), log.read_text().count("began")
            assert [trial.state for trial in history] == ["complete"] * budget
            assert budget <= calls <= budget + killed
            result = thalweg.load(folder / "run.db")
            assert "late" not in result.message
        counts = {"kills": killed, "repeated": calls - budget}
        error = float(np.sum((result.x - 0.3) ** 2))
        yield {"method": method, "trials": len(history), **counts, "f at x": error}


def started(context, folder, keywords, threads=1):
    (process := context.Process(target=run, args=(folder, keywords, threads))).start()
    return process


def objective(x, seed):
    return float(np.sum((x - 0.3) ** 2)) + 0.01 * np.random.default_rng(seed).normal()


def run(folder, keywords, threads):
    def note(word, trial):
        with (folder / "log").open("a") as log:
            log.write(f"{word} {trial.id}\n")

    def f(x, seed, trial):
        note("began", trial)
        time.sleep(0.005)
        note("returned", trial)
        return objective(x, seed)

    thalweg.minimize(
        f,
        study=folder / "run.db",
        workers=ThreadPoolExecutor(threads) if threads > 1 else None,
        pass_trial=True,
        monitor=lambda trial, _: trial.finished and note("saved", trial),
        **keywords,
    )


def check(folder):
    """The saved history, once it is known to be sound."""
    saved = set()
    for word, number in map(str.split, (folder / "log").read_text().splitlines()):
        assert int(number) not in saved, f"trial {number} ran again"
        saved |= {int(number)} if word == "saved" else set()
    if not (folder / "run.db").exists():
        assert not saved
        return []
    history = thalweg.load(folder / "run.db").history
    assert saved <= {trial.id for trial in history if trial.state == "complete"}
    assert all(t.value == objective(t.x, t.seed) for t in history if t.state == "complete")
    with closing(sqlite3.connect(folder / "run.db")) as file:
        assert file.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    return history


def campaign(folder, method, threads, rng):
    """Kill one run until it finishes. Returns the kills, and how many hit a transaction."""
    keywords = KEYWORDS | {"budget": 40, "method": method}
    whole = thalweg.minimize(objective, **keywords).history
    (folder / "log").touch()
    kills = mid_write = 0
    while True:
        process = started(multiprocessing.get_context("fork"), folder, keywords, threads)
        process.join(rng.uniform(0, 0.25))
        process.kill()
        process.join()
        mid_write += (folder / "run.db-journal").exists()
        history = check(folder)
        if process.exitcode == 0:
            break
        assert process.exitcode == -9
        kills += 1
    assert [trial.state for trial in history] == ["complete"] * 40
    assert threads > 1 or [t.value for t in history] == [t.value for t in whole]
    return kills, mid_write
