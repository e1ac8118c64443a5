"""A real Dask scheduler on loopback, with worker processes that come and go."""

import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

from thalweg import Status, minimize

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
