"""Reports and the word to stop, between a run and each kind of worker."""

import itertools
import multiprocessing
import socket
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

import thalweg
from thalweg.running.workers.datagrams import DatagramLine, Switchboard

BOX = {"bounds": [(0, 1)], "method": "vo", "rng": 0}


@pytest.fixture(scope="module", params=["processes", "threads", "executor", "dask"])
def workers(request):
    if request.param == "processes":
        yield 2
    elif request.param == "dask":
        distributed = pytest.importorskip("distributed")
        where = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
        with (
            distributed.LocalCluster(n_workers=1, threads_per_worker=2, **where) as cluster,
            distributed.Client(cluster) as client,
        ):
            yield client
    elif request.param == "threads":
        with ThreadPoolExecutor(2) as threads:
            yield threads
    else:
        with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
            yield pool


def appears(path):
    deadline = time.monotonic() + 30
    while not path.exists() and time.monotonic() < deadline:
        time.sleep(0.01)
    return path.exists()


def test_poor_runs_are_stopped_and_every_report_is_saved_once(workers, tmp_path):
    def train(x, trial):
        try:
            for epoch in range(1, 11):
                yield 0.1 / epoch + (10 if 4 <= trial.id < 10 else x[0])
        finally:
            (tmp_path / f"closed-{trial.id}").write_text(str(epoch))

    study = tmp_path / "study.db"
    result = thalweg.minimize(
        train, budget=16, steps=10, workers=workers, pass_trial=True, study=study, **BOX
    )
    assert sum(t.stopped for t in result.history[4:10]) >= 4
    for trial, saved in zip(result.history, thalweg.load(study).history, strict=True):
        taken = int((tmp_path / f"closed-{trial.id}").read_text())
        assert [step for step, _ in trial.reports] == list(range(1, taken + 1))
        assert trial.stopped == saved.stopped == (taken < 10) and trial.reports == saved.reports


@pytest.mark.parametrize("ending", ["timeout", "interrupt"])
def test_an_endless_generator_is_closed_and_its_curve_kept(workers, tmp_path, ending):
    def train(x, trial):
        try:
            for epoch in itertools.count(1):
                yield 1 / epoch
                time.sleep(0.005)
                if trial.id == 1 and (tmp_path / "under way").exists():
                    return
                if epoch == 5:
                    (tmp_path / "under way").touch()
        finally:
            (tmp_path / f"closed-{trial.id}").touch()

    def interrupt(trial, optimizer):
        if trial.finished:
            raise KeyboardInterrupt

    how = {"timeout": 0.5, "budget": 1} if ending == "timeout" else {"monitor": interrupt}
    how = {"budget": 2, "workers": workers, "pass_trial": True, "study": tmp_path / "s.db"} | how
    if ending == "timeout":
        with pytest.raises(TimeoutError):
            thalweg.minimize(train, **how, **BOX)
    else:
        assert thalweg.minimize(train, **how, **BOX).status == "interrupted"
    first = thalweg.load(tmp_path / "s.db").history[0]
    assert first.state == ("failed" if ending == "timeout" else "pending")
    assert first.reports[0] == (1, 1) and appears(tmp_path / "closed-0")


def test_a_worker_does_not_wait_for_a_busy_run(tmp_path):
    def train(x, trial):
        if trial.id == 1:
            assert appears(tmp_path / "busy")
        yield from (3.0, 2.0, 1.0)
        (tmp_path / f"done-{trial.id}").touch()

    def hold_up(trial, optimizer):
        if trial.id == 0 and trial.finished:
            (tmp_path / "busy").touch()
            assert appears(tmp_path / "done-1")

    with ThreadPoolExecutor(2) as threads:
        how = {"workers": threads, "pass_trial": True, "monitor": hold_up}
        result = thalweg.minimize(train, budget=2, steps=3, **how, **BOX)
    assert result.history[1].reports == ((1, 3), (2, 2), (3, 1))


def test_lost_datagrams_leave_no_gaps(monkeypatch):
    send, count = DatagramLine.send, itertools.count()
    monkeypatch.setattr(DatagramLine, "send", lambda *args: next(count) % 3 and send(*args))
    with ThreadPoolExecutor(1) as threads:
        result = thalweg.minimize(
            lambda x: (1 / k for k in range(1, 8)), budget=1, steps=7, workers=threads, **BOX
        )
    assert result.history[0].reports == tuple((k, 1 / k) for k in range(1, 8))


def test_a_worker_on_another_machine_runs_to_the_end_and_the_run_says_so(monkeypatch, caplog):
    elsewhere = f"not-{socket.gethostname()}"
    monkeypatch.setattr(Switchboard, "line", lambda _: DatagramLine(elsewhere, 0, b""))
    with ThreadPoolExecutor(1) as threads:
        result = thalweg.minimize(
            lambda x: iter([x[0]] * 4), budget=15, steps=5, workers=threads, **BOX
        )
    assert all(len(t.reports) == 4 and not t.stopped for t in result.history)
    assert caplog.text.count("could not be stopped early") == 1


def test_a_trial_that_dask_runs_again_starts_its_curve_afresh(workers, tmp_path):
    if not hasattr(workers, "get_executor"):
        pytest.skip("only Dask repeats a call")

    def train(x):
        if not (tmp_path / "tried").exists():
            (tmp_path / "tried").touch()
            yield from (9.0, 8.0, 7.0)
            raise OSError("the disk is busy")
        yield from (2.0, 1.0)

    executor, study = workers.get_executor(retries=1), tmp_path / "study.db"
    thalweg.minimize(train, budget=1, steps=5, workers=executor, study=study, **BOX)
    assert thalweg.load(study).history[0].reports == ((1, 2), (2, 1))


def test_reports_survive_a_kill(tmp_path):
    script = """
import os, sys, time, thalweg
from thalweg.storage import unsaved
unsaved.WAIT_SECONDS = 0.01
def train(x):
    for value in (9.0, 8.0):
        time.sleep(0.02)
        yield value
    os._exit(1)
thalweg.minimize(train, bounds=[(0, 1)], method="vo", steps=5, study=sys.argv[1])
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "study.db"], check=False)
    assert thalweg.load(tmp_path / "study.db").history[0].reports == ((1, 9), (2, 8))


def test_a_worker_does_not_import_scipy():
    modules = "running.workers.child", "base.multiobjective.outputs"
    script = (
        f"import sys, {', '.join(f'thalweg.{m}' for m in modules)}; exit('scipy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
