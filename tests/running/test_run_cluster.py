"""A real Dask scheduler on loopback, with worker processes that come and go."""

import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

from thalweg import Measurement, Status, minimize

distributed = pytest.importorskip("distributed")
SQUARE = [(0, 1), (0, 1)]
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


@pytest.fixture
def client():
    with (
        distributed.LocalCluster(n_workers=0, silence_logs=50, **LOOPBACK) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def start_worker(client, tmp_path):
    def start():
        command = [sys.executable, "-m", "distributed.cli.dask_worker", client.scheduler.address]
        options = ["--nthreads=1", "--no-nanny", "--no-dashboard", "--host=127.0.0.1"]
        options += ["--dashboard-address=127.0.0.1:0", f"--local-directory={tmp_path}"]
        started.append(subprocess.Popen(command + options, stderr=subprocess.DEVNULL))

    started = []
    yield start
    for worker in started:
        worker.kill()
        worker.wait()


def test_a_cluster_starts_empty_then_gains_and_loses_workers(client, start_worker, tmp_path):
    calls = tmp_path / "calls"
    calls.mkdir()

    def f(x, trial):
        first_try = not list(calls.glob(f"{trial.id}-*"))
        (calls / f"{trial.id}-{os.getpid()}").touch()
        if trial.id == 8 and first_try:
            os.kill(os.getpid(), signal.SIGKILL)
        while trial.id == 1 and not list(calls.glob("3-*")):
            time.sleep(0.02)  # only a second worker can get there
        return float(np.sum((x - 0.3) ** 2))

    def grow(trial, optimizer):
        if trial.id == 0 and trial.state == "pending":
            start_worker()
            start_worker()

    keywords = {"bounds": SQUARE, "workers": client, "pass_trial": True}
    r = minimize(f, budget=30, monitor=grow, study=tmp_path / "run.db", **keywords)
    assert [trial.state for trial in r.history] == ["complete"] * 30
    assert r.x == pytest.approx([0.3, 0.3], abs=0.03)
    assert len(list(calls.iterdir())) == 31
    assert len(client.nthreads()) == 1

    r = minimize(lambda x, trial: time.sleep(trial.id == 1) or 1, budget=4, timeout=0.5, **keywords)
    assert [t.state for t in r.history] == ["complete", "failed", "complete", "complete"]

    with pytest.raises(AttributeError, match="smu"):
        minimize(lambda x: x.smu(), bounds=SQUARE, workers=client.get_executor())

    class Exits:
        def __reduce__(self):
            return sys.exit, (2,)

    survivors = client.nthreads()
    r = minimize(lambda x, trial: sys.exit(3) if trial.id == 1 else 1, budget=4, **keywords)
    assert [t.state for t in r.history] == ["complete", "failed", "complete", "complete"]
    assert "SystemExit(3)" in r.history[1].error
    with pytest.raises(RuntimeError, match=r"could not load.*SystemExit"):
        minimize(lambda x, _, trial: 1, args=Exits(), **keywords)
    assert client.nthreads() == survivors


def test_time_without_workers_counts_for_max_time_but_not_for_timeout(client):
    r = minimize(sum, bounds=SQUARE, workers=client, timeout=0.05, max_time=0.4)
    assert (r.status, r.nfev) == (Status.TIME_SPENT, 0)


def test_a_client_that_closes_ends_the_run(client):
    closer = threading.Timer(0.3, client.close)
    closer.start()
    with pytest.raises(RuntimeError, match="workers cannot be used") as raised:
        minimize(sum, bounds=SQUARE, workers=client)
    closer.join()
    assert raised.value.result.status is Status.INTERRUPTED


@pytest.fixture(scope="module")
def mixed():
    """Workers in this process: "plain" has 4 threads, and "a" and "b" have 4 and 2 GPUs each."""
    workers = {
        name: {"cls": distributed.Worker, "options": {"nthreads": 4, "resources": has} | LOOPBACK}
        for name, has in (("plain", {}), ("a", {"GPU": 2}), ("b", {"GPU": 2}))
    }
    scheduler = {"cls": distributed.Scheduler, "options": LOOPBACK | {"dashboard": False}}
    with (
        distributed.SpecCluster(workers, scheduler, silence_logs=50) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def run_and_place(workers, **keywords):
    """The workers that ran trials, the most that one ran at once, and the most in flight."""

    def f(x):
        worker = distributed.get_worker()
        time.sleep(0.05)
        return Measurement(["plain", "a", "b"].index(worker.name), worker.state.executing_count)

    def count(trial, optimizer):
        pending.append(len(optimizer.pending))

    pending, keywords = [], keywords | {"method": "spsa", "budget": 16}
    r = minimize(f, bounds=SQUARE, workers=workers, monitor=count, **keywords)
    names = {["plain", "a", "b"][int(trial.value)] for trial in r.history}
    return names, max(trial.err for trial in r.history), max(pending)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"resources": {"GPU": 1}}, ({"a", "b"}, 2, 5)),
        ({"resources": {"GPU": 2}, "workers": ["b", "plain"], "pure": False}, ({"b"}, 1, 1)),
        ({"workers": "plain"}, ({"plain"}, 4, 5)),
    ],
)
def test_an_executor_keeps_its_restrictions(mixed, options, expected):
    names, at_once, in_flight = run_and_place(mixed.get_executor(**options))
    assert (names, in_flight) == (expected[0], expected[2])
    assert at_once <= expected[1]


def test_annotations_restrict_a_client(mixed):
    with pytest.importorskip("dask").annotate(resources={"GPU": 2}):
        assert run_and_place(mixed) == ({"a", "b"}, 1, 2)


def test_a_preference_for_workers_that_are_absent_leaves_the_others(mixed):
    names, _, in_flight = run_and_place(mixed.get_executor(workers=["c"], allow_other_workers=True))
    assert (len(names), in_flight) == (3, 15)


def test_an_executor_keeps_its_retries(mixed, tmp_path):
    def f(x, trial):
        with (tmp_path / str(trial.id)).open("a") as attempts:
            attempts.write(".")
            if attempts.tell() <= trial.id:
                raise OSError("the licence server is busy" + "." * 20_000)
        return 1.0

    r = minimize(f, bounds=SQUARE, budget=4, workers=mixed.get_executor(retries=2), pass_trial=True)
    assert [trial.state for trial in r.history] == ["complete"] * 3 + ["failed"]
    assert "licence server" in r.history[3].error
    assert [len((tmp_path / str(i)).read_text()) for i in range(4)] == [1, 2, 3, 3]


def test_loading_the_objective_does_not_count_against_the_timeout(mixed):
    class Slow:
        def __reduce__(self):
            return time.sleep, (0.8,)

    r = minimize(lambda x, _: 1.0, bounds=SQUARE, budget=1, args=Slow(), workers=mixed, timeout=0.4)
    assert r.history[0].state == "complete"
