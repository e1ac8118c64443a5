"""The keywords of `minimize`, predictions, pairs, the progress bar and the printed result."""

import contextlib
import math
import os
import pickle
import sys
import time
from dataclasses import replace

import numpy as np
import pytest

import thalweg
from thalweg import Choice, Integer, Measurement, Optimizer, Real, Status, maximize, minimize
from thalweg.base.result import with_error
from thalweg.running import progress

SQUARE = [(0, 1), (0, 1)]
MINIMUM = np.array([0.3, 0.4])


def q(x):
    return np.sum((x - MINIMUM) ** 2, axis=-1)


def points(result):
    return np.array([trial.x for trial in result.history])


@pytest.mark.parametrize("method", ["auto", "spsa"])
def test_maximize_mirrors_minimize(method):
    keywords = {"bounds": SQUARE, "budget": 25, "method": method, "rng": 0}
    low, high = minimize(q, **keywords), maximize(lambda x: -q(x), **keywords)
    assert np.array_equal(points(low), points(high))
    assert (high.fun, high.history[3].value) == (-low.fun, -low.history[3].value)


def test_a_vectorised_objective_gets_batches_and_seeds():
    def f(X, shift, seed):
        shapes.append((X.shape, seed.shape))
        return np.where(X[:, 0] > 0.8, np.nan, q(X) + shift)

    shapes = []
    r = minimize(
        f, bounds=SQUARE, budget=42, vectorized=True, batch_size=4, args=5, pass_seed=True, rng=0
    )
    assert shapes == [((4, 2), (4,))] * 10 + [((2, 2), (2,))]
    assert r.fun == pytest.approx(5, abs=1e-3)
    assert [t.state == "failed" for t in r.history] == (points(r)[:, 0] > 0.8).tolist()


def test_a_vectorised_objective_gets_a_column_per_name():
    def f(p):
        assert (p["x"].dtype, p["n"].dtype, p["kind"].dtype) == (float, int, object)
        values = p["x"] + p["n"] + [kind != (1, 2) for kind in p["kind"]]
        return [Measurement(value, 0.0) for value in values]

    space = {"x": Real(0, 1), "n": Integer(0, 3), "kind": Choice([(1, 2), (3, 4)])}
    r = minimize(f, space=space, budget=45, vectorized=True, batch_size=3, rng=0)
    assert r.x == {"x": pytest.approx(0, abs=0.02), "n": 0, "kind": (1, 2)}


def test_a_vectorised_objective_that_miscounts_or_raises():
    keywords = {"bounds": SQUARE, "vectorized": True, "batch_size": 3}
    with pytest.raises(thalweg.ObjectiveError, match="1 values for 3 points"):
        minimize(np.sum, **keywords)
    with pytest.raises(AttributeError, match="smu"):
        minimize(lambda X: X.smu(), **keywords)


@pytest.mark.parametrize(("args", "got"), [((1, 2), (1, 2)), ([1, 2], ([1, 2],)), (7, (7,))])
def test_args_follow_scipy(args, got):
    seen = []
    minimize(lambda x, *rest: seen.append(rest) or 0, bounds=SQUARE, budget=1, args=args)
    assert seen == [got]


def halt():
    raise StopIteration


@pytest.mark.parametrize("stop", [lambda: True, lambda: np.True_, halt])
def test_a_callback_stops_the_run(stop):
    r = minimize(q, bounds=SQUARE, callback=lambda r: stop() if r.nfev == 4 else [1], batch_size=3)
    assert (r.status, r.nfev, r.success) == (Status.STOPPED, 4, False)


def test_an_error_in_the_callback_is_raised_and_the_study_keeps_the_result(tmp_path):
    with pytest.raises(ZeroDivisionError):
        minimize(q, bounds=SQUARE, callback=lambda r: 1 / (3 - r.nfev), study=tmp_path / "s")
    assert thalweg.load(tmp_path / "s").nfev == 3


def test_the_monitor_sees_each_trial_start_and_end():
    seen = []
    minimize(
        q, bounds=SQUARE, budget=2, monitor=lambda t, o: seen.append((t.id, t.state, o.budget))
    )
    assert seen == [(0, "pending", 2), (0, "complete", 2), (1, "pending", 2), (1, "complete", 2)]


def test_max_time_starts_no_more_evaluations():
    def f(x, trial):
        return time.sleep(0.6 * (trial.id == 2)) or q(x)

    keywords = {"bounds": SQUARE, "max_time": 0.5, "pass_trial": True, "method": "spsa"}
    r = minimize(f, **keywords)
    assert (r.status, r.nfev) == (Status.TIME_SPENT, 3)
    assert minimize(f, budget=3, **keywords).status is Status.BUDGET_SPENT


def test_a_target_ends_the_run():
    r = maximize(lambda x: 1 - q(x), bounds=SQUARE, target=0.9999, rng=0)
    assert (r.status, r.success) == (Status.TARGET_REACHED, True)
    assert r.fun >= 0.9999
    assert r.nfev < 40


def test_a_lucky_sample_does_not_reach_the_target():
    noise = np.random.default_rng(0)
    r = minimize(
        lambda x: q(x) + noise.normal(0, 0.3), bounds=SQUARE, budget=80, target=-0.2, rng=0
    )
    assert min(trial.value for trial in r.history) < -0.2
    assert r.status is Status.BUDGET_SPENT


def test_seeds_repeat_with_the_run_and_differ_within_it():
    def seeds(rng, method):
        keywords = {"budget": 8, "pass_seed": True, "rng": rng, "method": method}
        r = minimize(lambda x, seed: seed, bounds=SQUARE, **keywords)
        assert all(trial.value == trial.seed < 2**31 for trial in r.history)
        return [trial.seed for trial in r.history]

    assert seeds(0, "gp-newton") == seeds(0, "gp-newton") != seeds(1, "gp-newton")
    assert len(set(seeds(0, "gp-newton"))) == 8


def test_batch_size_proposes_before_any_of_the_batch_is_known():
    r = minimize(q, bounds=SQUARE, budget=10, batch_size=4)
    assert r.history[7].started <= r.history[4].finished
    assert r.history[7].finished <= r.history[8].started
    assert r.nfev == 10


@pytest.mark.parametrize("method", ["auto", "spsa"])
def test_predict_follows_the_results(method):
    opt = Optimizer(space={"a": Real(0, 1), "b": Real(0, 1)}, method=method, maximize=True)
    with pytest.raises(ValueError, match="nothing to predict from"):
        opt.predict({"a": 0, "b": 0})
    for a, b in np.random.default_rng(0).random((30, 2)):
        opt.add({"a": a, "b": b}, 100 + a - b * b)
    mean, std = opt.predict([{"b": 0.5, "a": 0.2}, {"a": 5, "b": 5}])
    assert mean[0] == pytest.approx(99.95, abs=0.01)
    assert 10 * std[0] < min(std[1], 0.1)


def test_pairs_are_counted_once_and_guarded():
    opt = Optimizer(bounds=SQUARE, budget=150, method="spsa", rng=0)
    while not opt.done:
        pair = opt.ask_pair()
        for wrong in (opt.ask, lambda: opt.tell(pair.id, 0), lambda: opt.tell_pair(pair.id + 1, 0)):  # noqa: B023
            with pytest.raises(ValueError, match="pair"):
                wrong()
        opt.tell_pair(pair, math.nan if pair.id == 20 else q(pair.minus) - q(pair.plus))
    r = opt.result()
    assert r.x == pytest.approx(MINIMUM, abs=0.03)
    assert (r.nfev, len(r.history)) == (150, 300)
    assert "1 of 150 evaluations failed" in r.message
    with pytest.raises(thalweg.NoMoreTrials):
        opt.ask_pair()


def test_paired_minimize_is_the_loop_over_pairs():
    keywords = {"bounds": SQUARE, "budget": 20, "method": "spsa", "rng": 0, "pass_seed": True}
    opt = Optimizer(**keywords)
    while not opt.done:
        pair = opt.ask_pair()
        assert pair.trials[0].seed == pair.trials[1].seed
        opt.tell_pair(pair, q(pair.minus) - q(pair.plus))
    r = minimize(lambda plus, minus, seed: q(minus) - q(plus), paired=True, **keywords)
    assert np.array_equal(points(r), points(opt.result()))
    with pytest.raises(ValueError, match="cannot use comparisons"):
        minimize(q, bounds=SQUARE, paired=True, method="gp-newton")


def slow(x):
    return time.sleep(0.03) or q(x)


@pytest.mark.parametrize(("show", "drawn"), [(None, True), (False, False)])
def test_the_bar_shows_in_a_terminal(monkeypatch, show, drawn):
    termios = pytest.importorskip("termios")
    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 100))
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0.01)
    with open(terminal, "w") as stream, contextlib.redirect_stderr(stream):
        minimize(slow, bounds=SQUARE, budget=8, progress=show)
        print("end", file=sys.stderr)
    text = b""
    with open(screen, "rb", buffering=0) as shown:
        while b"end" not in text:
            text += shown.read(10_000)
    assert (b"8/8" in text and b"fun = " in text) is drawn


def test_the_bar_is_silent_elsewhere_unless_asked_for(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    minimize(q, bounds=SQUARE, budget=5, study=tmp_path / "s")
    assert capsys.readouterr() == ("", "")
    minimize(q, bounds=SQUARE, budget=8, study=tmp_path / "s", progress=True)
    shown = capsys.readouterr().err
    assert "5/8" in shown
    assert "8/8" in shown
    assert "0/8" not in shown


def test_a_result_prints_as_a_short_table():
    r = minimize(lambda x: x @ x, np.ones(30), budget=4, method="spsa")
    labels = [line.split()[0] for line in repr(r).splitlines() if not line.startswith(" ")]
    assert labels[:2] + labels[12:14] == ["fun", "x[0]", "x[11]", "..."]
    assert labels[-4:] == ["nfev", "method", "status", "message"]
    assert "18 more" in repr(r)


def test_users_text_stays_text_in_a_notebook():
    r = minimize(lambda p: 1, space={"<i>": Choice(["<script>"]), "x": Real(0, 1)}, budget=2)
    assert "<script>" in repr(r)
    assert "<script>" not in r._repr_html_()
    assert "<i>" not in r._repr_html_()
    assert "x[0]" in repr(replace(r, x=np.ones(1), fun=np.ones(3)))


def test_a_long_failure_is_whole_in_the_trial_and_short_in_the_message():
    opt = Optimizer(bounds=SQUARE)
    opt.tell(opt.ask(), RuntimeError("line\n" * 1000))
    assert opt.history[0].error.count("line") == 1000
    assert len(opt.result().message) < 400


def test_a_result_can_be_pickled(tmp_path):
    r = minimize(q, bounds=SQUARE, budget=9, study=tmp_path / "s")
    assert np.array_equal(points(pickle.loads(pickle.dumps(r))), points(r))


@pytest.mark.parametrize(
    ("value", "error", "shown"),
    [
        (1.23456, 0.0123, "1.235 ± 0.012"),
        (1.23456, 0.0, "1.23456"),
        (1234.56, 120.0, "1230 ± 120"),
        (1234.56, 12.0, "1235 ± 12"),
        (0.0, 0.25, "0.0 ± 0.25"),
        (1.5e-9, 2.0e-11, "1.500e-09 ± 2.0e-11"),
        (7, 0.4, "7 ± 0.4"),
        (math.nan, math.nan, "nan"),
    ],
)
def test_a_value_has_the_digits_that_its_error_supports(value, error, shown):
    assert with_error(value, error) == shown


@pytest.mark.parametrize("method", ["spsa", "conjugate-spsa", "vo"])
def test_a_vectorised_run_has_the_history_of_a_plain_one(method):
    def f(x):
        return np.where(x[..., 0] > 0.9, np.nan, x[..., 1] - abs(x[..., 0] - 0.8))

    keywords = {"bounds": [(0, 1)] * 4, "budget": 300, "method": method, "rng": 0}
    plain, batched = (thalweg.maximize(f, vectorized=v, **keywords) for v in (False, True))
    np.testing.assert_equal(*([(t.x, t.value) for t in r.history] for r in (plain, batched)))
    assert repr(plain) == repr(batched)


@pytest.mark.parametrize("scale", [None, 1e-4])
def test_a_start_near_zero_that_hides_the_trend_is_pointed_out(scale):
    rng = np.random.default_rng(0)
    start = 1e-4 * rng.normal(size=30)
    r = minimize(lambda x: np.sin(x).sum() + rng.normal(), start, scale=scale, budget=200, rng=0)
    assert "No trend" in r.message
    assert ("give `scale`" in r.message) is (scale is None)


@pytest.mark.parametrize("vectorized", [False, True])
def test_a_masked_value_is_a_failure(vectorized):
    def f(x):
        return np.ma.masked_where(x[..., 0] > 0.6, 1 + (x[..., 0] - 0.3) ** 2)[()]

    r = minimize(f, 0.9, bounds=(0, 1), budget=25, vectorized=vectorized, rng=0)
    assert all((trial.state == "failed") == (trial.x[0] > 0.6) for trial in r.history)
    assert r.fun == pytest.approx(1)


@pytest.mark.parametrize("limits", [True, [-1.0, np.True_], np.array([1.0]) > 0])
def test_a_constraint_that_is_true_or_false_is_refused(limits):
    with pytest.raises(thalweg.ObjectiveError, match="not True or False"):
        minimize(lambda x: thalweg.Measurement(1.0, constraints=limits), bounds=(0, 1))


@pytest.mark.parametrize("method", ["gp-newton", "bo"])
def test_batches_that_raise_for_one_point_do_not_end_the_run(method):
    def f(X):
        assert (X[:, 0] <= 0.6).all()
        return ((X - 0.3) ** 2).sum(1)

    keywords = {"vectorized": True, "batch_size": 4, "budget": 60, "method": method, "rng": 0}
    assert minimize(f, [0.9, 0.9], bounds=(0, 1), **keywords).x == pytest.approx(0.3, abs=0.05)


def test_points_that_are_issued_together_keep_their_own_times_and_end_with_the_run():
    def interrupted(x):
        if len(calls) == 8:
            raise KeyboardInterrupt
        calls.append(time.time())
        return float(x @ x)

    calls, keywords = [], {"method": "fdsa", "budget": 100, "rng": 0}
    r = minimize(interrupted, np.ones(10), **keywords)
    assert (r.nfev, len(r.history)) == (8, 9)
    assert all(trial.started >= call for trial, call in zip(r.history[1:], calls, strict=True))
    watched = minimize(lambda x: x @ x, np.ones(10), callback=lambda _: None, **keywords)
    assert np.array_equal(
        points(watched), points(minimize(lambda x: x @ x, np.ones(10), **keywords))
    )
