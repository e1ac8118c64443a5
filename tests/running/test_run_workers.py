"""Evaluation on local processes and on executors."""

import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import nullcontext

import loky
import numpy as np
import pytest

import thalweg
from thalweg import Status, load, minimize
from thalweg.base.errors import WorkerError
from thalweg.running.workers import borrowed

psutil = pytest.importorskip("psutil")
SQUARE = [(0, 1), (0, 1)]
MINIMUM = np.array([0.3, 0.4])
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


def q(x):
    return float(np.sum((np.asarray(x) - MINIMUM) ** 2))


def gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_lambda_runs_in_other_processes():
    centre, parent = MINIMUM, os.getpid()
    r = minimize(
        lambda x, power: np.sum((x - centre) ** power) if os.getpid() != parent else np.nan,
        bounds=SQUARE,
        budget=40,
        workers=2,
        args=2,
    )
    assert r.x == pytest.approx(MINIMUM, abs=0.02)
    assert [trial.state for trial in r.history] == ["complete"] * 40
    assert not multiprocessing.active_children()


@pytest.mark.parametrize("kind", ["local", "forked"])
def test_workers_draw_different_numbers(kind, tmp_path):
    captured, draw = np.random.default_rng(0), np.random.random

    def f(x):
        (tmp_path / str(os.getpid())).touch()
        while len(list(tmp_path.iterdir())) < 2:
            time.sleep(0.01)
        return thalweg.Measurement(draw(), err=captured.random())

    with ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as forked:
        r = minimize(f, bounds=SQUARE, budget=6, workers=2 if kind == "local" else forked)
    assert len({t.value for t in r.history}) == len({t.err for t in r.history}) == 6


def test_a_hang_and_a_crash_cost_only_their_own_trials(tmp_path):
    def f(x, trial):
        if trial.id == 1:
            child = subprocess.Popen(["sleep", "60"])
            (tmp_path / "pids").write_text(f"{os.getpid()} {child.pid}")
            try:
                time.sleep(60)
            finally:
                (tmp_path / "cleaned").touch()
        if trial.id == 3:
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(0.1)
        return float(x.sum())

    r = minimize(f, bounds=SQUARE, budget=10, workers=3, timeout=1.5, pass_trial=True)
    errors = {trial.id: trial.error for trial in r.history if trial.error}
    assert errors.keys() == {1, 3}
    assert "timeout of 1.5 s" in errors[1]
    assert "killed by signal 9" in errors[3]
    assert r.nfev == 10
    assert (tmp_path / "cleaned").exists()
    assert all(gone(int(pid)) for pid in (tmp_path / "pids").read_text().split())


def test_a_timeout_alone_ends_even_what_ignores_sigterm(monkeypatch, tmp_path):
    from thalweg.running.workers import processes

    def f(x, trial):
        if trial.id == 0:
            (tmp_path / "pid").write_text(str(os.getpid()))
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            time.sleep(60)
        return 1.0

    monkeypatch.setattr(processes, "GRACE_SECONDS", 0.2)
    r = minimize(f, bounds=SQUARE, budget=3, timeout=0.5, pass_trial=True)
    assert [trial.state for trial in r.history] == ["failed", "complete", "complete"]
    assert gone(int((tmp_path / "pid").read_text()))


POOLS = {
    "local": lambda: nullcontext(2),
    "threads": lambda: ThreadPoolExecutor(2),
    "forked": lambda: ProcessPoolExecutor(2, multiprocessing.get_context("fork")),
}


@pytest.mark.parametrize("kind", POOLS)
def test_an_objective_that_exits_fails_its_trial_and_keeps_its_worker(kind):
    def f(x, trial):
        if trial.id == 5:
            raise GeneratorExit
        return sys.exit(trial.id) if trial.id in (0, 2, 3) else os.getpid()

    with POOLS[kind]() as workers:
        r = minimize(f, bounds=SQUARE, budget=9, workers=workers, pass_trial=True)
    errors = {trial.id: trial.error for trial in r.history if trial.error}
    assert errors.keys() == {0, 2, 3, 5}
    assert "SystemExit(3)" in errors[3]
    assert len({trial.value for trial in r.history if not trial.error}) <= 2


def test_an_objective_that_always_exits_is_an_error_and_no_clean_exit():
    with ThreadPoolExecutor(2) as threads, pytest.raises(RuntimeError, match=r"SystemExit\(0\)"):
        minimize(lambda x: sys.exit(0), bounds=SQUARE, workers=threads)


class Slow:
    """Takes longer to unpickle than the timeout below, as a large import does."""

    def __reduce__(self):
        return time.sleep, (0.7,)


class Foreign(Executor):
    """An executor of no known kind."""

    num_workers = 1

    def __init__(self):
        pool = ProcessPoolExecutor(1, multiprocessing.get_context("fork"), time.sleep, (0.7,))
        self.submit, self.shutdown = pool.submit, pool.shutdown


SLOW_STARTERS = {
    "spawned": lambda: ProcessPoolExecutor(1, multiprocessing.get_context("spawn")),
    "loky": lambda: loky.ProcessPoolExecutor(1),
    "foreign": Foreign,
}


@pytest.mark.parametrize("kind", SLOW_STARTERS)
def test_the_start_of_a_pool_does_not_count_against_the_timeout(kind, tmp_path, monkeypatch):
    def f(x, _, trial):
        return time.sleep(1.2 * (trial.id == 1)) or 1.0

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    keywords = {"bounds": SQUARE, "budget": 3, "args": Slow(), "pass_trial": True}
    with SLOW_STARTERS[kind]() as pool:
        r = minimize(f, workers=pool, timeout=0.5, **keywords)
    assert [trial.state for trial in r.history] == ["complete", "failed", "complete"]
    assert not list(tmp_path.glob("thalweg-*"))


def test_nor_does_an_import_that_the_points_need(tmp_path, monkeypatch):
    (tmp_path / "slow_to_import.py").write_text("import time; time.sleep(0.7)\nclass Option: ...")
    monkeypatch.syspath_prepend(tmp_path)
    space = {"kind": thalweg.Choice([__import__("slow_to_import").Option]), "x": (0, 1)}
    r = minimize(lambda p: p["x"], space=space, budget=2, timeout=0.5)
    assert [trial.state for trial in r.history] == ["complete"] * 2


def test_a_typo_in_a_worker_is_raised_with_its_traceback():
    class AwkwardError(Exception):
        def __init__(self, first, second):
            super().__init__(first + second)

    def typo(x, trial):
        if trial.id > 3:
            raise AwkwardError("cannot be ", "unpickled")
        return x.smu()

    with pytest.raises(AttributeError, match="smu") as raised:
        minimize(typo, bounds=SQUARE, workers=2, pass_trial=True)
    assert "in typo" in raised.value.__notes__[0]


def test_what_cannot_reach_a_worker_is_a_clear_error():
    class Unloadable:
        def __reduce__(self):
            return int, ("not a number",)

    with pytest.raises(WorkerError, match="cannot be sent"):
        minimize(q, bounds=SQUARE, workers=2, args=threading.Lock())
    with pytest.raises(WorkerError, match=r"could not load.*not a number"):
        minimize(lambda x, _: 0, bounds=SQUARE, timeout=9, args=Unloadable())


@pytest.mark.parametrize(
    "keywords", [{"workers": 0}, {"workers": "4"}, {"workers": 2.5}, {"timeout": 0}]
)
def test_bad_keywords_are_named(keywords):
    with pytest.raises((TypeError, ValueError), match=next(iter(keywords))):
        minimize(q, bounds=SQUARE, **keywords)


def test_a_slow_trial_holds_up_no_other():
    release = threading.Event()

    def f(x, trial):
        if trial.id == 24:
            release.set()
        return q(x) if trial.id != 2 or release.wait(30) else np.nan

    with ThreadPoolExecutor(2) as threads:
        r = minimize(f, bounds=SQUARE, budget=25, workers=threads, pass_trial=True)
    assert r.history[2].state == "complete"
    assert r.history[2].finished > r.history[23].finished


@pytest.mark.parametrize(("batch_size", "most"), [(None, 4), (2, 2), (9, 4)])
def test_the_points_in_flight_are_limited(batch_size, most):
    counts = []
    with ThreadPoolExecutor(4) as threads:
        minimize(
            q,
            bounds=SQUARE,
            budget=12,
            workers=threads,
            batch_size=batch_size,
            monitor=lambda _, opt: counts.append(len(opt.pending)),
        )
    assert max(counts) == most


def test_a_thread_is_told_of_its_timeout():
    ended = []

    def f(x, trial):
        if trial.id == 1:
            trial.on_cancel(lambda: ended.append(trial.id))
            trial.cancelled.wait(30)
            time.sleep(0.7)  # meanwhile nothing may wait in the queue, and time out there
        return q(x)

    with ThreadPoolExecutor(1) as thread:
        r = minimize(f, bounds=SQUARE, budget=4, workers=thread, timeout=0.3, pass_trial=True)
    assert [t.state for t in r.history] == ["complete", "failed", "complete", "complete"]
    assert ended == [1]


def test_workers_that_all_hang_end_the_run(monkeypatch):
    monkeypatch.setattr(borrowed, "STUCK_SECONDS", 0.1)
    release = threading.Event()
    with ThreadPoolExecutor(2) as threads:
        with pytest.raises(WorkerError, match="every worker is stuck") as raised:
            minimize(lambda x: release.wait(30), bounds=SQUARE, workers=threads, timeout=0.02)
        release.set()
    assert raised.value.result.nfev == 2


def test_a_broken_executor_loses_nothing(tmp_path):
    def f(x, trial):
        return os._exit(1) if trial.id == 3 else 1.0

    pool = ProcessPoolExecutor(1, multiprocessing.get_context("fork"))
    with pool, pytest.raises(WorkerError, match="BrokenProcessPool"):
        minimize(f, bounds=SQUARE, workers=pool, pass_trial=True, study=tmp_path / "s")
    assert [t.state for t in load(tmp_path / "s").history] == ["complete"] * 3 + ["pending"]


@pytest.mark.parametrize("stop", [{"max_time": 0.05}, {"callback": lambda result: True}])
def test_a_stop_waits_for_what_is_under_way(stop):
    def f(x, trial):
        return time.sleep(0.1 * (1 + trial.id)) or q(x)

    with ThreadPoolExecutor(3) as threads:
        r = minimize(f, bounds=SQUARE, workers=threads, pass_trial=True, **stop)
    assert [trial.state for trial in r.history] == ["complete"] * 3
    assert r.status in (Status.TIME_SPENT, Status.STOPPED)


def test_pairs_and_batches_run_on_workers():
    keywords = {"bounds": SQUARE, "method": "spsa", "rng": 0}
    with ThreadPoolExecutor(3) as threads:
        keywords["workers"] = threads
        paired = minimize(lambda a, b: q(b) - q(a), paired=True, budget=300, **keywords)
        batched = minimize(
            lambda X: ((X - MINIMUM) ** 2).sum(1), vectorized=True, budget=401, **keywords
        )
    assert (paired.nfev, batched.nfev) == (300, 401)
    assert np.array([paired.x, batched.x]) == pytest.approx(np.array([MINIMUM] * 2), abs=0.05)


SCRIPT = """
import os, sys, time, pathlib, thalweg
def f(x, trial):
    if trial.id >= 5:
        pathlib.Path(f"{os.getpid()}.pid").touch()
        time.sleep(60)
    return float(x.sum())
r = thalweg.minimize(f, bounds=[(0, 1)] * 2, workers=int(sys.argv[1]), pass_trial=True, study="s")
print(r.status)
"""


@pytest.mark.parametrize(
    ("number", "workers", "code", "printed"),
    [
        (signal.SIGINT, 2, 0, "interrupted\n"),
        (signal.SIGTERM, 2, 143, ""),
        (signal.SIGTERM, 1, 143, ""),
        (signal.SIGKILL, 2, -9, ""),
    ],
)
def test_a_signal_leaves_the_results_and_no_process(tmp_path, number, workers, code, printed):
    with subprocess.Popen(
        [sys.executable, "-c", SCRIPT, str(workers)],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as run:
        try:
            eventually(lambda: len(list(tmp_path.glob("*.pid"))) == workers)
            eventually(lambda: load(tmp_path / "s").nfev == 5)
            eventually(lambda: len(load(tmp_path / "s").history) == 5 + workers)
            pids = [int(file.stem) for file in tmp_path.glob("*.pid")]
            # A batch system sends SIGTERM to the workers too, and may reach them first.
            for pid in {*pids} - {run.pid} if number == signal.SIGTERM else ():
                os.kill(pid, number)
            os.killpg(run.pid, number)
            assert run.communicate(timeout=30) == (printed, "")
        finally:
            run.kill()
    assert run.returncode == code
    eventually(lambda: all(map(gone, pids)))
    saved = load(tmp_path / "s")
    assert saved.status is Status.INTERRUPTED
    assert [t.state for t in saved.history] == ["complete"] * 5 + ["pending"] * workers
