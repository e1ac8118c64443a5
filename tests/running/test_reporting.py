"""Objectives that report as they go, in the run's own thread."""

import itertools
import math
import sqlite3
from contextlib import closing

import pytest

import thalweg
from thalweg import Measurement, ObjectiveError
from thalweg.storage import unsaved

BOX = {"bounds": [(0, 1)], "method": "vo", "rng": 0}


def training(x, steps=8):
    for epoch in range(1, steps + 1):
        yield float(x[0]) + 0.1 / epoch


def test_poor_runs_are_closed_early_and_their_finally_runs():
    closed, kept = [], []

    def train(x):
        count = 0
        try:
            for value in training(x):
                count += 1
                yield value
        finally:
            closed.append(count)

    def returns_one(x):
        kept.append(train(x))  # so that the garbage collector cannot close it
        return kept[-1]

    for f, steps in ((train, 8), (returns_one, 8), (train, None), (returns_one, None)):
        closed.clear()
        result = thalweg.minimize(f, budget=30, steps=steps, **BOX)
        assert closed == [len(t.reports) for t in result.history]
        assert all(t.stopped for t in result.history if len(t.reports) < 8)
        assert sum(t.stopped for t in result.history) >= 5
        assert all(t.value == t.reports[-1].value for t in result.history)
        assert [step for step, _ in result.history[0].reports] == list(range(1, 9))
        assert not result.history[0].stopped


def test_a_full_run_reaches_the_code_after_its_loop_and_may_return():
    def train(x):
        yield from [(10, 3.0), (20, 1.0), (30, 2.0)]
        return Measurement(1.5, notes={"saved": True})

    (trial,) = thalweg.minimize(train, budget=1, steps=30, **BOX).history
    assert (trial.value, trial.notes, trial.stopped) == (1.5, {"saved": True}, False)
    assert trial.reports == ((10, 3), (20, 1), (30, 2))


def test_an_endless_generator_overruns_only_once():
    taken = []

    def train(x):
        for epoch in itertools.count(1):
            taken.append(epoch)
            yield 1 / epoch

    history = thalweg.minimize(train, budget=3, steps=4, **BOX).history
    assert taken.count(5) == 1 and taken.count(6) == 0
    assert all(len(t.reports) == 4 and not t.stopped for t in history)


def test_runs_that_end_early_raise_or_turn_nan():
    def raises():
        yield 1.0
        raise MemoryError("out of memory")

    nan = math.nan
    runs = iter([iter([2.0, 1.0]), raises(), iter([3.0, nan]), iter([nan]), iter([])])
    result = thalweg.minimize(lambda x: next(runs), budget=5, steps=5, **BOX)
    short, raised, diverged, nothing, empty = result.history
    assert (short.value, short.stopped, short.best_step) == (1, False, 2)
    assert raised.error == "MemoryError: out of memory" and raised.reports == ((1, 1),)
    assert diverged.reports[0] == (1, 3) and math.isnan(diverged.reports[1].value)
    assert nothing.state == empty.state == "failed"


def test_the_best_measurement_gives_its_notes_and_all_their_cost():
    def train(x):
        for value in (0.5, 0.9, 0.7):
            yield Measurement(value, 0.01 * value, notes={"file": f"{value}.pt"}, cost=2)

    (trial,) = thalweg.maximize(train, budget=1, **BOX).history
    assert (trial.value, trial.notes, trial.cost) == (0.9, {"file": "0.9.pt"}, 6)
    assert trial.err == pytest.approx(0.009)


def test_a_callback_reports_through_the_trial():
    def train(x, trial):
        for epoch, value in enumerate(training(x, 100), 1):
            if not trial.report(epoch, value):
                break

    history = thalweg.minimize(train, budget=30, steps=8, pass_trial=True, **BOX).history
    assert all(t.stopped == (len(t.reports) < 8) for t in history)
    assert max(len(t.reports) for t in history) == 8 and sum(t.stopped for t in history) >= 5


@pytest.mark.parametrize("item", ["0.3", None, {"loss": 0.3}, (1, 2, 3), (math.nan, 1)])
def test_what_is_not_a_report_ends_the_run(item):
    with pytest.raises(ObjectiveError, match=r"yields a number|a report's"):
        thalweg.minimize(lambda x: iter([item]), budget=20, steps=3, **BOX)


@pytest.mark.parametrize("kind", ["vectorized", "paired"])
def test_a_call_of_several_trials_cannot_report(kind):
    with pytest.raises(ValueError, match="cannot report as it goes"):
        thalweg.minimize(training, bounds=[(0, 1)], **{kind: True})


def test_goals_are_returned_after_the_reports():
    def train(x):
        yield from training(x)
        return {"error": x[0], "size": 1 - x[0]}

    goals = {"error": "min", "size": "min"}
    history = thalweg.optimize(train, bounds=[(0, 1)], goals=goals, budget=4, rng=0).history
    assert all(len(t.reports) == 8 and t.values.sum() == pytest.approx(1) for t in history)


def saved_reports(path):
    with closing(sqlite3.connect(path)) as file:
        return file.execute("SELECT count(*) FROM reports").fetchone()[0]


@pytest.mark.parametrize(("wait", "expected"), [(3600, [0] * 4), (0, [0, 1, 2, 3])])
def test_only_slow_steps_are_committed_one_by_one(tmp_path, monkeypatch, wait, expected):
    monkeypatch.setattr(unsaved, "WAIT_SECONDS", wait)
    path, seen = tmp_path / "study.db", []

    def train(x):
        for value in training(x, 4):
            seen.append(saved_reports(path))
            yield value

    thalweg.minimize(train, budget=1, study=path, **BOX)
    assert seen == expected and saved_reports(path) == 4


def test_ctrl_c_keeps_the_curve_so_far_and_a_resumed_trial_starts_afresh(tmp_path):
    def interrupted(x):
        yield from (9.0, 8.0)
        raise KeyboardInterrupt

    path = tmp_path / "study.db"
    result = thalweg.minimize(interrupted, budget=1, steps=8, study=path, **BOX)
    assert result.status == "interrupted"
    assert thalweg.load(path).history[0].reports == ((1, 9), (2, 8))
    (trial,) = thalweg.minimize(training, budget=1, steps=8, study=path, **BOX).history
    assert len(trial.reports) == 8 and thalweg.load(path).history[0].reports == trial.reports


def test_unsaved_reports_outlast_what_others_write_to_the_study(tmp_path, monkeypatch):
    monkeypatch.setattr(unsaved, "WAIT_SECONDS", 3600)
    path = tmp_path / "study.db"

    def train(x):
        for value in (4.0, 3.0, 2.0, 1.0):
            yield value
            thalweg.Optimizer(study=path).add([value / 10], 9.0)

    result = thalweg.minimize(train, budget=1, steps=4, study=path, **BOX)
    for history in (result.history, thalweg.load(path).history):
        assert history[0].reports == ((1, 4), (2, 3), (3, 2), (4, 1)) and len(history) == 5
