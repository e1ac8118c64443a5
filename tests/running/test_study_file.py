"""The file under kills, sharing, damage and a full disk, and the format that it must keep."""

import multiprocessing
import os
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from thalweg import (
    Measurement,
    Optimizer,
    Status,
    TrialState,
    load,
    minimize,
)
from thalweg.base.errors import StudyError
from thalweg.running import loop
from thalweg.running.driver import Driver
from thalweg.storage.connection import Connection

SQUARE = [(0, 1), (0, 1)]
fork = multiprocessing.get_context("fork")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def q(x):
    return float(np.sum((np.asarray(x) - 0.3) ** 2))


def course(result):
    return [(trial.x.tolist(), trial.value) for trial in result.history]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a run?#%.db"


@pytest.mark.parametrize("threaded", [False, True])
def test_kills_lose_and_double_nothing(path, tmp_path, threaded):
    keywords = {"bounds": SQUARE, "budget": 60, "method": "spsa", "rng": 0}
    whole, log = course(minimize(q, **keywords)), tmp_path / "log"
    log.touch()

    def note(word, number):
        with log.open("a") as file:
            file.write(f"{word} {number}\n")

    def work():
        minimize(
            lambda x, trial: note("called", trial.id) or q(x),
            study=path,
            workers=ThreadPoolExecutor(1) if threaded else None,
            pass_trial=True,
            monitor=lambda trial, _: trial.finished and note("saved", trial.id),
            **keywords,
        )

    for delay in np.random.default_rng(0).uniform(0, 0.08, 10):
        (process := fork.Process(target=work)).start()
        time.sleep(delay)
        process.kill()
        process.join()
        if path.exists():
            assert load(path).nfev >= log.read_text().count("saved")
    work()
    assert course(load(path)) == whole
    lines = log.read_text().splitlines()
    assert sum(line.startswith("called") for line in lines) <= 70
    for i, line in enumerate(lines):
        assert not line.startswith("saved") or line.replace("saved", "called") not in lines[i:]


def test_a_quick_trial_takes_one_commit_which_no_proposal_delays(path, monkeypatch):
    events, execute, propose = [], Connection.patiently, Driver.propose

    def patiently(file, statement):
        events.extend(["commit"] * (statement == "COMMIT" and file.total_changes > 0))
        return execute(file, statement)

    monkeypatch.setattr(loop, "LINGER", 60)
    monkeypatch.setattr(Connection, "patiently", patiently)
    monkeypatch.setattr(Driver, "propose", lambda *a: events.append("propose") or propose(*a))
    keywords = {"bounds": SQUARE, "budget": 12, "rng": 0}
    with ThreadPoolExecutor(1) as pool:
        minimize(lambda x: events.append("call") or q(x), study=path, workers=pool, **keywords)
    assert events[-34:-1] == ["propose", "call", "commit"] * 11
    assert course(load(path)) == course(minimize(q, **keywords))


def test_a_slow_trial_is_in_the_file_while_it_runs(path):
    def f(x, trial):
        Optimizer(study=path).add(x, 1.0)  # waits for the run's transaction
        assert load(path).history[trial.id].state is TrialState.PENDING
        return q(x)

    heard = []
    with ThreadPoolExecutor(1) as pool:
        keywords = {"pass_trial": True, "monitor": lambda trial, _: heard.append(trial.state)}
        r = minimize(f, bounds=SQUARE, budget=4, study=path, workers=pool, **keywords)
    assert [trial.error for trial in r.history] == [None] * 8
    assert heard == ["pending", "complete"] * 4


def test_a_refused_result_leaves_its_trial_in_the_file(path, monkeypatch):
    monkeypatch.setattr(loop, "LINGER", 60)
    results = iter([Measurement(1, constraints=[0])] * 3 + [2.0])
    with ThreadPoolExecutor(1) as pool, pytest.raises(TypeError, match="0 constraints"):
        minimize(lambda x: next(results), bounds=SQUARE, study=path, workers=pool)
    assert [trial.state for trial in load(path).history] == ["complete"] * 3 + ["pending"]


def test_a_running_study_can_be_read_and_added_to(path):
    def f(x, trial):
        if trial.id == 5:
            saved = load(path)
            assert (saved.status, saved.nfev, len(saved.history)) == (Status.RUNNING, 5, 6)
            other = Optimizer(study=path)
            assert other.budget == 12
            assert other.predict([[0.3, 0.3]])[0].shape == (1,)
            own = other.ask()
            assert own.id == 6  # trial 5 is alive
            other.tell(own, q(own.x))
            with pytest.raises(ValueError, match="being evaluated"):
                other.tell(5, 1.0)
            other.add([0.3, 0.3], 0.0)
        return q(x)

    r = minimize(f, bounds=SQUARE, budget=12, study=path, pass_trial=True)
    assert [trial.error for trial in r.history] == [None] * 13
    assert r.fun == pytest.approx(0, abs=1e-6)
    assert os.listdir(path.parent) == [path.name]


def test_a_child_that_outlives_its_run_holds_no_lock(path):
    def f(x):
        if not os.fork():
            time.sleep(3)
            os._exit(0)
        os.kill(os.getpid(), signal.SIGKILL)

    keywords = {"bounds": SQUARE, "budget": 3, "study": path}
    (process := fork.Process(target=minimize, args=(f,), kwargs=keywords)).start()
    while process.is_alive():
        time.sleep(0.01)
    assert load(path).status is Status.INTERRUPTED
    assert Optimizer(study=path).ask().id == 0
    assert Optimizer(study=path).ask().id == 1
    assert [t.state for t in minimize(q, **keywords).history] == ["pending", "pending", "complete"]


@pytest.mark.parametrize("method", ["auto", "spsa"])
def test_each_ask_and_tell_may_have_its_own_optimizer(path, method):
    keywords = {"bounds": SQUARE, "budget": 15, "method": method, "rng": 1}
    one = Optimizer(**keywords)
    Optimizer(study=path, **keywords)
    while not one.done:
        for opt in (lambda: one, lambda: Optimizer(study=path)):
            for trial in opt().ask(3)[::-1]:
                opt().tell(trial.id, q(trial.x))
    assert course(load(path)) == course(one.result())
    assert repr(load(path)) == repr(one.result())


def test_processes_share_a_study_from_its_creation(path):
    def work():
        opt = Optimizer(bounds=SQUARE, budget=40, method="spsa", study=path)
        while trials := opt.ask(1):
            opt.tell(trials[0], q(trials[0].x))

    processes = [fork.Process(target=work) for _ in range(3)]
    for step in (fork.Process.start, fork.Process.join):
        for process in processes:
            step(process)
    assert [process.exitcode for process in processes] == [0] * 3
    assert [trial.value == q(trial.x) for trial in load(path).history] == [True] * 40


def test_threads_share_an_optimizer_on_a_study(path):
    def work():
        while trials := opt.ask(1):
            opt.tell(trials[0], q(trials[0].x))

    opt = Optimizer(bounds=SQUARE, budget=40, method="spsa", study=path)
    threads = [threading.Thread(target=work) for _ in range(3)]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
    assert [trial.value == q(trial.x) for trial in load(path).history] == [True] * 40


def test_a_second_tell_from_elsewhere_changes_nothing(path):
    first, second = (Optimizer(bounds=SQUARE, study=path) for _ in range(2))
    second.tell(trial := first.ask(), 1.0)
    before = path.read_bytes()
    with pytest.raises(ValueError, match="has been told"):
        first.tell(trial, 2.0)
    assert first.history[0].value == 1.0
    assert path.read_bytes() == before


def test_a_slow_reader_only_delays_a_result(path):
    opt = Optimizer(bounds=SQUARE, study=path)
    trial = opt.ask()
    reader = sqlite3.connect(path, check_same_thread=False)
    reader.execute("BEGIN").execute("SELECT * FROM trials").fetchone()
    threading.Timer(0.7, reader.close).start()
    opt.tell(trial, 1.0)
    assert load(path).nfev == 1


def test_looking_changes_no_file(path):
    minimize(q, bounds=SQUARE, budget=8, study=path)
    before = path.read_bytes()
    load(path), Optimizer(study=path).result(), Optimizer(study=path).predict([0.5, 0.5])
    assert path.read_bytes() == before


def test_what_is_no_study_is_left_alone(path, tmp_path):
    with closing(sqlite3.connect(other := tmp_path / "other.db")) as file:
        file.execute("CREATE TABLE trials (id)")
    path.write_text("x,y\n1,2\n")
    (tiny := tmp_path / "tiny").write_text("\n")
    for file in (path, other, tiny):
        before = file.read_bytes()
        for use in (load, lambda file: minimize(q, bounds=SQUARE, study=file)):
            with pytest.raises(StudyError, match="not a thalweg study"):
                use(file)
        assert file.read_bytes() == before
    with pytest.raises(FileNotFoundError):
        load(tmp_path / "missing.db")
    with pytest.raises(FileNotFoundError, match="no folder"):
        minimize(q, bounds=SQUARE, study=tmp_path / "missing" / "run.db")
    assert len(os.listdir(tmp_path)) == 3


def test_an_empty_file_becomes_a_study(path):
    path.touch()
    minimize(q, bounds=SQUARE, budget=3, study=path)
    assert load(path).nfev == 3


def test_a_later_format_is_refused(path):
    Optimizer(bounds=SQUARE, study=path)
    with closing(sqlite3.connect(path)) as file:
        file.execute("PRAGMA user_version = 3")
    with pytest.raises(StudyError, match="format 3, which needs a later release"):
        load(path)


def test_damage_is_reported_or_harmless(path):
    keywords = {"bounds": SQUARE, "budget": 160, "method": "spsa", "study": path, "rng": 0}
    truth, whole, rng = course(minimize(q, **keywords)), path.read_bytes(), np.random.default_rng(0)
    spoilt = [whole[:cut] for cut in (50, 4096, len(whole) - 4096, len(whole) - 100)]
    for at, size in zip(rng.integers(len(whole) - 600, size=90), [1, 8, 600] * 30, strict=True):
        spoilt.append(whole[:at] + rng.bytes(size) + whole[at + size :])
    verdicts = Counter()
    for data in spoilt:
        path.write_bytes(data)
        try:
            assert course(minimize(q, **keywords)) == truth
            verdicts["harmless"] += 1
        except StudyError:
            assert path.read_bytes() == data
            verdicts["reported"] += 1
    assert verdicts["reported"] > 20


FULL_DISK = """
import resource, sys, numpy as np, pytest, thalweg.running.loop
from concurrent.futures import ThreadPoolExecutor
from thalweg.base.errors import StudyError
thalweg.running.loop.LINGER = 60
keywords = dict(x0=np.ones(40), budget=110, method="spsa", rng=0)
f = lambda x: calls.append(x) or float(x @ x)
values = lambda result: [trial.value for trial in result.history]
calls, free = [], resource.getrlimit(resource.RLIMIT_FSIZE)

resource.setrlimit(resource.RLIMIT_FSIZE, (70_000, free[1]))
with pytest.raises(StudyError, match="disk or the quota full") as raised:
    workers = ThreadPoolExecutor(1) if sys.argv[1] == "True" else None
    thalweg.minimize(f, study="run.db", workers=workers, **keywords)
assert raised.value.result.nfev == len(calls) > 5
lost = len(calls) - thalweg.load("run.db").nfev
assert lost == len(getattr(raised.value, "__notes__", [])) <= 1

resource.setrlimit(resource.RLIMIT_FSIZE, free)
opt = thalweg.Optimizer(study="run.db")
trial = opt.ask()
resource.setrlimit(resource.RLIMIT_FSIZE, (0, free[1]))
with pytest.raises(StudyError, match="disk or the quota full") as raised:
    opt.tell(trial, f(trial.x))
assert str(f(trial.x)) in raised.value.__notes__[0]

resource.setrlimit(resource.RLIMIT_FSIZE, free)
opt.tell(trial, f(trial.x))
assert values(thalweg.minimize(f, study="run.db", **keywords)) == values(
    thalweg.minimize(f, **keywords)
)
"""


@pytest.mark.parametrize("threaded", [False, True])
def test_a_full_disk_is_a_clear_error_and_the_run_resumes(tmp_path, threaded):
    command = [sys.executable, "-c", FULL_DISK, str(threaded)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
