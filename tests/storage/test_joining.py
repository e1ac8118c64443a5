"""Several runs on one study: one budget, one search, and no trial lost or counted twice."""

import ctypes
import logging
import math
import multiprocessing
import os
import pickle
import signal
import sqlite3
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import numpy as np
import pytest

from thalweg import Integer, Measurement, Optimizer, Status, StudyError, load, minimize
from thalweg.methods.choose import METHODS
from thalweg.running import loop
from thalweg.running.driver import Driver
from thalweg.storage import turns

SQUARE = [(0, 1), (0, 1)]
PATIENCE = 30  # seconds, which only a failing test waits out
fork = multiprocessing.get_context("fork")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def q(x):
    return float(np.sum((np.asarray(x) - 0.3) ** 2))


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def told(path):
    return load(path).nfev


@pytest.fixture
def start():
    """Runs a function in a child process, which does not outlive the test."""
    children = []

    def started(target, *args, **keywords):
        children.append(child := fork.Process(target=target, args=args, kwargs=keywords))
        child.start()
        return child

    yield started
    for child in children:
        child.kill()
        child.join()


@pytest.fixture
def stuck(start, path):
    """A run in another process, which stays in its first call until `wait` returns."""

    def started(wait=lambda: time.sleep(PATIENCE), **keywords):
        def f(x):
            if not inside.is_set():
                inside.set()
                wait()
            return q(x)

        inside = fork.Event()
        child = start(minimize, f, **keywords | {"bounds": SQUARE, "study": path})
        assert inside.wait(PATIENCE)
        return child

    return started


def together(count, f, **keywords):
    """The results of runs in threads, each of which evaluates before any goes on."""
    barrier = threading.Barrier(count, timeout=PATIENCE)

    def run(_):
        first = [barrier]

        def waiting(*args, **more):
            first and first.pop().wait()
            time.sleep(0.001)
            return f(*args, **more)

        return minimize(waiting, **keywords)

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(run, range(count)))


@pytest.mark.parametrize("method", METHODS)
def test_runs_share_the_budget_and_one_search(path, method):
    calls, model = [], method in ("gp-newton", "bo")
    budget = 24 if model else 90
    keywords = {"bounds": SQUARE, "budget": budget, "method": method, "noise": 0, "rng": 0}
    results = together(3, lambda x: calls.append(tuple(x)) or q(x), study=path, **keywords)
    assert len(calls) == budget
    assert not model or len(set(calls)) == budget
    for r in (*results, load(path)):
        assert [trial.value == q(trial.x) for trial in r.history] == [True] * budget
        assert r.fun < 0.01
        assert r.status is not Status.RUNNING and "rebuilt" not in r.message
    assert os.listdir(path.parent) == [path.name]


@pytest.mark.parametrize("kind", ["paired", "vectorized"])
def test_pairs_and_batches_are_shared_too(path, kind):
    f = {"paired": lambda a, b: q(b) - q(a), "vectorized": lambda X: list(map(q, X))}[kind]
    for r in together(3, f, bounds=SQUARE, budget=60, method="spsa", study=path, **{kind: True}):
        assert (r.nfev, len(r.history)) == (60, 120 if kind == "paired" else 60)
        assert q(r.x) < q([0.5, 0.5])


def test_a_grid_ends_for_every_run(path):
    keywords = {"bounds": [Integer(0, 2)] * 2, "noise": 0, "budget": 20, "study": path}
    for r in together(3, q, **keywords):
        assert (r.status, r.nfev, r.x.tolist()) == (Status.EXHAUSTED, told(path), [0, 0])
        assert len({tuple(trial.x) for trial in r.history}) == 9


def test_a_target_stops_every_run(path):
    for r in together(3, q, bounds=SQUARE, noise=0, target=1e-3, rng=0, study=path):
        assert r.status is Status.TARGET_REACHED and r.nfev < 50


def test_a_run_that_auto_must_change_for_constraints_is_changed_for_all(path):
    def f(x):
        return Measurement(q(x), constraints=[0.4 - x[0]])

    results = together(2, f, bounds=[(0, 1)] * 21, budget=200, study=path, max_time=0.3)
    assert {r.method for r in results} == {"gp-newton (constraints)"}


def test_four_processes_killed_at_random_lose_and_double_nothing(path, start):
    def note(word, trial):
        with log.open("a") as file:
            file.write(f"{word} {trial.id}\n")

    def f(x, trial):
        note("called", trial)
        time.sleep(0.01)
        return q(x)

    def work():
        keywords = {"bounds": SQUARE, "budget": 120, "method": "spsa", "pass_trial": True}
        minimize(f, study=path, monitor=lambda t, _: t.finished and note("saved", t), **keywords)

    log, rng = path.with_name("log"), np.random.default_rng(0)
    runs = [start(work) for _ in range(4)]
    until(log.exists)
    for victim in rng.integers(4, size=12):
        time.sleep(rng.uniform(0, 0.05))
        runs[victim].kill()
        runs[victim] = start(work)
    until(lambda: not any(run.is_alive() for run in runs))
    assert [run.exitcode for run in runs] == [0] * 4
    r, lines = load(path), log.read_text().splitlines()
    assert [trial.value == q(trial.x) for trial in r.history] == [True] * 120
    assert "late" not in r.message
    assert 120 <= sum(line.startswith("called") for line in lines) <= 120 + 12
    for i, line in enumerate(lines):
        assert not line.startswith("saved") or line.replace("saved", "called") not in lines[i:]


@pytest.mark.parametrize("threads", [0, 2])
def test_a_survivor_waits_for_the_last_trial_and_takes_it_over(path, stuck, threads):
    keywords = {"budget": 6, "method": "spsa", "pass_seed": False}
    child = stuck(**keywords)
    first = load(path).history[0]
    with ThreadPoolExecutor(3) as pool:
        workers = ThreadPoolExecutor(threads) if threads else None
        survivor = pool.submit(minimize, q, bounds=SQUARE, study=path, workers=workers, **keywords)
        until(lambda: told(path) == 5)
        assert not survivor.done()
        child.kill()
        r = survivor.result(PATIENCE)
    assert (r.nfev, len(r.history), r.status) == (6, 6, Status.BUDGET_SPENT)
    assert r.history[0].x.tolist() == first.x.tolist()
    assert os.listdir(path.parent) == [path.name]


def test_a_dead_run_s_trial_comes_before_new_ones(path, stuck):
    def f(x, trial):
        if trial.id == 2:
            child.kill()
            child.join()
        return order.append(trial.id) or q(x)

    child, order = stuck(budget=6), []
    minimize(f, bounds=SQUARE, budget=6, study=path, pass_trial=True)
    assert order == [1, 2, 0, 3, 4, 5]


@pytest.mark.parametrize("how", ["suspended", "holding the GIL"])
def test_a_silent_run_keeps_its_trial(path, stuck, how, monkeypatch, caplog):
    read, write = os.pipe()
    waits = {
        "suspended": lambda: os.kill(os.getpid(), signal.SIGSTOP),
        "holding the GIL": lambda: ctypes.PyDLL(None).read(read, ctypes.create_string_buffer(1), 1),
    }
    child = stuck(waits[how], budget=4)
    monkeypatch.setattr(loop, "QUIET_SECONDS", 0)
    with caplog.at_level(logging.WARNING):
        r = minimize(q, bounds=SQUARE, budget=4, study=path, max_time=0.5)
    assert (r.status, r.history[0].state) == (Status.TIME_SPENT, "pending")
    assert load(path).status is Status.RUNNING
    assert f"process {child.pid} on" in caplog.text and "run.db-lock-1" in caplog.text
    os.kill(child.pid, signal.SIGCONT), os.write(write, b"!")
    child.join(PATIENCE)
    assert (load(path).nfev, load(path).status) == (4, Status.BUDGET_SPENT)
    os.close(read), os.close(write)


@pytest.mark.parametrize("seen", [False, True])
def test_a_late_result_is_kept_but_not_counted(path, seen):
    def f(x, trial):
        if trial.id == 2:
            path.with_name("run.db-lock-1").unlink()
            other = Optimizer(study=path)
            other.tell(again := other.ask(), 7.0)
            assert again.id == 2
            seen and optimizers[0].history
        if trial.id == 3:  # the lease has been taken again
            assert Optimizer(study=path).ask().id == 4
        return q(x)

    optimizers = []
    keywords = {"pass_trial": True, "monitor": lambda _, opt: optimizers.append(opt)}
    r = minimize(f, bounds=SQUARE, budget=8, method="spsa", study=path, **keywords)
    assert (r.nfev, len(r.history), r.history[2].value) == (7, 8, 7.0)
    assert "late_results" in r.message and "late_results" in load(path).message
    with closing(sqlite3.connect(path)) as file:
        late = file.execute("SELECT trial, value FROM late_results").fetchall()
    assert late == [(2, q(r.history[2].x))]


def test_trials_from_ask_are_neither_taken_nor_waited_for(path):
    opt = Optimizer(bounds=SQUARE, budget=8, study=path)
    trial = opt.ask()
    for r in together(2, q, bounds=SQUARE, budget=8, study=path):
        assert (r.nfev, r.status) == (7, Status.RUNNING)
    opt.tell(trial, 1.0)
    assert opt.result().nfev == 8


def test_a_forked_child_neither_ends_the_lease_nor_keeps_it(path, start):
    def f(x):
        if not os.fork():
            sys.exit()
        os.wait()
        assert load(path).status is Status.RUNNING
        if not os.fork():
            until(lambda: os.getppid() != parent.value)
            minimize(q, **keywords)
            os._exit(0)
        os.kill(os.getpid(), signal.SIGKILL)

    def run():
        parent.value = os.getpid()
        minimize(f, **keywords)

    keywords, parent = {"bounds": SQUARE, "budget": 3, "study": path}, fork.Value("i")
    start(run)
    until(lambda: path.exists() and load(path).status is Status.BUDGET_SPENT)
    assert [trial.error for trial in load(path).history] == [None] * 3
    until(lambda: os.listdir(path.parent) == [path.name])


def test_a_run_within_an_objective_does_not_wait_for_it(path):
    def f(x):
        assert minimize(q, **keywords).nfev == 3
        return q(x)

    keywords = {"bounds": SQUARE, "budget": 4, "study": path}
    assert [trial.error for trial in minimize(f, **keywords).history] == [None] * 4


def test_a_copy_of_a_run_s_optimizer_has_no_lease(path):
    def monitor(trial, optimizer):
        if trial.id == 1 and not trial.finished:
            asked.append(pickle.loads(pickle.dumps(optimizer)).ask().id)

    asked = []
    minimize(q, bounds=SQUARE, budget=5, study=path, monitor=monitor)
    assert asked == [2] == [trial.id for trial in Optimizer(study=path).pending]
    assert Optimizer(study=path).ask(1) == []


@pytest.mark.parametrize(
    ("changed", "why"),
    [
        ({"bounds": [(0, 2), (0, 1)]}, "bounds, x0"),
        ({"method": "bo", "noise": 1}, "noise, method"),
        ({"bounds": [(0, 1)] * 3, "previously": {2: 0}}, "parameters"),
    ],
)
def test_a_run_with_other_settings_cannot_join(path, stuck, changed, why):
    child, before = stuck(), path.read_bytes()
    with pytest.raises(StudyError, match=f"process {child.pid} .* differs in its {why}"):
        minimize(q, **{"bounds": SQUARE, "study": path} | changed)
    assert path.read_bytes() == before


def test_runs_with_other_budgets_and_seeds_keep_to_one_search(path, monkeypatch):
    def run(budget):
        def f(x):
            time.sleep(0.002)
            calls[budget] += 1
            until(lambda: len(calls) == 2)
            return q(x)

        return minimize(f, bounds=SQUARE, budget=budget, method="spsa", rng=budget, study=path)

    calls, searches, propose = Counter(), set(), Driver.propose
    monkeypatch.setattr(Driver, "propose", lambda d, *n: (propose(d, *n), searches.add(d.first))[0])
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(run, (30, 50)))
    assert calls.total() == load(path).nfev == 50
    assert len(searches) <= 3


@pytest.fixture
def hold(monkeypatch):
    """Has `action` run within each proposal of one optimizer."""

    def patched(optimizer, action):
        def proposing(driver, *arguments):
            points = propose(driver, *arguments)
            driver.ledger is optimizer._run.ledger and action()
            return points

        propose = Driver.propose
        monkeypatch.setattr(Driver, "propose", proposing)

    return patched


@pytest.mark.parametrize("method", ["gp-newton", "spsa"])
@pytest.mark.parametrize("deed", ["tell", "add", "ask"])
def test_others_write_while_one_proposes(path, hold, method, deed):
    def steps(one, other):
        for trial in one.ask(8):
            one.tell(trial, q(trial.x))
        pending = other.ask()
        return {
            "tell": lambda: other.tell(pending, 0.5),
            "add": lambda: other.add([0.3, 0.3], 0.0),
            "ask": other.ask,
        }[deed]

    keywords = {"bounds": SQUARE, "method": method, "noise": 0, "rng": 0}
    alone = Optimizer(**keywords)
    act = steps(alone, alone)
    (alone.ask(), act()) if deed == "tell" else (act(), alone.ask())
    one, other = (Optimizer(study=path, **keywords) for _ in range(2))
    deeds = [steps(one, other)]
    hold(one, lambda: deeds and deeds.pop()())
    one.ask()
    one.ask(), alone.ask()
    for opt in (one, other):
        np.testing.assert_equal(*([(t.x, t.value) for t in o.history] for o in (opt, alone)))


def test_a_slow_proposer_is_not_starved(path, hold):
    def hurry():
        while not done.is_set():
            quick.tell(quick.ask(), 1.0)

    slow, quick = (Optimizer(bounds=SQUARE, method="spsa", study=path) for _ in range(2))
    attempts, done = [], threading.Event()
    hold(slow, lambda: (attempts.append(1), time.sleep(0.05), len(attempts) > 8 and done.set()))
    with ThreadPoolExecutor(1) as pool:
        hurrying = pool.submit(hurry)
        until(lambda: slow.history)
        ids = [slow.ask().id for _ in range(3)]
        until(lambda: len(slow.history) > ids[-1] + 1 or done.is_set())
        done.set()
        hurrying.result()
    assert len(attempts) <= 6


def test_a_proposer_that_never_comes_back_holds_nobody_up(path, hold, monkeypatch):
    def overtake_then_fail():
        if len(other.history):
            raise KeyboardInterrupt
        other.ask()

    monkeypatch.setattr(turns, "TURN_SECONDS", 0.05)
    one, other = (Optimizer(bounds=SQUARE, method="spsa", study=path) for _ in range(2))
    hold(one, overtake_then_fail)
    with suppress(KeyboardInterrupt):
        one.ask()
    assert other.ask().id == 1


def test_no_model_is_fitted_under_the_write_lock(path, monkeypatch):
    def checked(method):
        def unlocked(*args):
            with closing(sqlite3.connect(path, timeout=0)) as file:
                file.execute("BEGIN IMMEDIATE")
            calls[method.__name__] += 1
            return method(*args)

        return unlocked

    calls = Counter()
    Optimizer(bounds=SQUARE, study=path)
    monkeypatch.setattr(loop, "LINGER", PATIENCE)
    for name in ("propose", "observe", "estimate"):
        monkeypatch.setattr(Driver, name, checked(getattr(Driver, name)))
    with ThreadPoolExecutor(2) as pool:
        minimize(q, bounds=SQUARE, budget=12, target=-1, study=path, workers=pool)
    assert min(calls.values()) > 3 and len(calls) == 3
    assert math.isfinite(load(path).fun)
