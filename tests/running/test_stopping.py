"""Early stopping: which runs are stopped, what they then count for, and what the answer claims."""

import math
import pickle

import numpy as np
import pytest

import thalweg
from thalweg import Choice, Measurement, Real
from thalweg.surrogate.curves import Curve, EarlyStopping

STEPS = np.arange(1.0, 21)
SQUARE = [(0, 1)] * 2


def bowl(x):
    return 0.1 + float(((x - [0.3, 0.7]) ** 2).sum())


def falling(x):
    return bowl(x) + np.exp(-STEPS / 3)


def tuned(curve, **keywords):
    keywords = {"bounds": SQUARE, "steps": 20, "max_cost": 250, "rng": 0} | keywords
    return thalweg.minimize(lambda x: iter(curve(x).tolist()), **keywords)


def run_trial(opt, curve, steps=STEPS, told=None):
    trial = opt.ask()
    for step, value in zip(steps, curve(trial.x), strict=True):
        if not opt.report(trial, step, value):
            break
    opt.tell(trial) if told is None else opt.tell(trial, told(value))
    return opt.history[trial.id]


def taught(curves, steps=STEPS):
    stopping = EarlyStopping()
    for key, losses in enumerate(curves):
        stopping.learn(key, Curve(steps, losses))
    return stopping


def length(stopping, losses, steps=STEPS):
    """How many reports a run is allowed."""
    counts = range(1, len(steps) + 1)
    return next((n for n in counts if not stopping.go_on(Curve(steps[:n], losses[:n]))), counts[-1])


PARALLEL = [level + np.exp(-STEPS / 3) for level in np.linspace(0.1, 0.6, 8)]


def test_nothing_is_stopped_for_being_poor_until_a_run_has_ended():
    assert length(EarlyStopping(), STEPS) == 20


def test_a_poor_run_is_stopped_soon_and_a_better_one_never():
    stopping = taught(PARALLEL)
    assert length(stopping, PARALLEL[4]) <= 4 and length(stopping, PARALLEL[0] - 0.01) == 20


@pytest.mark.parametrize(("factor", "offset"), [(1e-9, 0), (1e9, -1e12), (1, 1000)])
def test_the_units_of_the_reports_do_not_matter(factor, offset):
    runs = [PARALLEL[0] + gap for gap in (0.005, 0.03, 0.3)]
    scaled = taught([factor * curve + offset for curve in PARALLEL])
    assert [length(scaled, factor * run + offset) for run in runs] == [
        length(taught(PARALLEL), run) for run in runs
    ]


def test_where_slow_starters_have_won_a_slow_start_is_not_held_against_a_run():
    def slow(time):
        return 0.5 - 0.08 * time + (0.5 + 0.08 * time) * np.exp(-((STEPS / 2 / time) ** 2))

    stopping = taught([slow(time) for time in (1, 3, 2, 1.5, 2.5, 3.5)])
    assert length(stopping, slow(3.6)) == 20 and length(stopping, slow(1.2)) < 10


def test_a_leader_that_has_begun_to_overfit_is_stopped_only_if_such_runs_never_recover():
    def overfitting(level):
        return level + np.exp(-STEPS) + 0.02 * STEPS

    levels = np.linspace(0.1, 0.6, 8)
    assert 4 < length(taught(map(overfitting, levels)), overfitting(0.0)) < 20
    drop = 0.8 * (STEPS > 16)  # as when the learning rate is cut
    assert length(taught(overfitting(each) - drop for each in levels), overfitting(0) - drop) == 20


def test_a_stopped_run_is_forecast_near_its_true_end_and_never_as_the_best():
    stopping = taught(PARALLEL[::2])
    stopping.learn(10, Curve(STEPS[:4], PARALLEL[3][:4], stopped=True))
    stopping.learn(11, Curve(STEPS[:4], PARALLEL[0][:4] - 0.05, stopped=True))
    losses, forecast, doubt, _ = stopping.outlook()
    assert forecast.tolist() == (doubt > 0).tolist() == [False] * 4 + [True] * 2
    assert losses[4] == pytest.approx(PARALLEL[3][-1], abs=0.06)  # it stood 0.26 above that
    assert losses[0] < losses[5] < losses[1]


def test_a_run_that_is_lost_is_stopped_unless_runs_have_come_back_from_that():
    lost = np.where(STEPS > 5, np.inf, PARALLEL[0] - 0.1)
    assert length(EarlyStopping(), lost) == 7
    late = np.where(STEPS < 5, np.inf, PARALLEL[0])
    assert length(EarlyStopping(), late) == length(taught([late]), late - 0.1) == 20


@pytest.mark.parametrize("count", [30, 3000])
def test_smoothing_takes_the_luck_out_of_a_jagged_curve_and_leaves_a_smooth_one(count):
    steps, rng = np.arange(1.0, count + 1), np.random.default_rng(0)
    clean = 0.2 + np.exp(-10 * steps / count) + 0.05 * steps / count
    assert Curve(steps, clean).lowest() == (steps[clean.argmin()], clean.min(), 0)
    runs = clean + 0.02 * rng.standard_normal((40, count))
    runs[:, count // 2] = 1e6
    _, losses, errs = np.array([Curve(steps, run).lowest() for run in runs]).T
    assert abs(losses.mean() - clean.min()) < 0.4 * (clean.min() - runs.min(1).mean())
    assert np.mean(abs(losses - clean.min()) < 3 * errs) > 0.75


@pytest.mark.parametrize("sign", [1, -1])
def test_a_search_stops_many_runs_and_answers_with_a_finished_one(sign):
    result = tuned(lambda x: sign * falling(x), maximize=sign < 0)
    assert sum(t.stopped for t in result.history) >= 5 and bowl(result.x) < 0.11
    assert result.fun == sign * falling(result.x).min() and result.noise == 0
    assert result.best_step == 20 and "best_step" in repr(result)


def test_stopped_runs_inform_predictions_by_where_they_would_have_ended():
    opt = thalweg.Optimizer(bounds=SQUARE, steps=20, rng=0)
    early = [t for t in (run_trial(opt, falling) for _ in range(16)) if len(t.reports) <= 4]
    truth = np.array([falling(t.x).min() for t in early])
    errors = opt.predict([t.x for t in early])[0] - truth
    assert abs(errors).mean() < 0.4 * np.mean([t.value for t in early] - truth)


def test_a_run_that_diverges_keeps_its_best_step():
    result = tuned(lambda x: np.where(STEPS > 8, np.nan, falling(x)), max_cost=100)
    assert result.best_step == 8 and result.fun == falling(result.x)[result.best_step - 1]
    assert all(isinstance(t.best_step, int) for t in result.history)
    assert all(t.error is None and len(t.reports) <= 10 for t in result.history)


def test_runs_that_blow_up_are_not_taken_for_noise():
    result = tuned(lambda x: falling(x) * 10 ** (7 * STEPS * (x[0] > 0.6)))
    assert result.noise == 0 and result.fun == falling(result.x).min() < 0.15


def test_a_repeat_is_stopped_once_it_shows_that_there_is_no_noise():
    history = tuned(falling).history
    repeats = [t for t in history if any((t.x == s.x).all() for s in history[: t.id])]
    assert repeats and all(len(t.reports) <= 4 for t in repeats)


def test_under_noise_the_answer_is_not_the_luckiest_dip():
    scores, lucky = [], []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        result = tuned(lambda x: falling(x) + 0.03 * rng.standard_normal(20), rng=seed)  # noqa: B023
        truth = falling(result.x).min()
        scores.append((result.fun - truth) / result.fun_err)
        lucky.append(result.fun - min(t.value for t in result.history))
    assert np.median(np.abs(scores)) < 2 and np.median(lucky) > 0.015


def test_the_audit_of_a_claim_measures_whole_runs():
    result = tuned(falling, max_cost=2000, tolerance=1e-3, bounds=[(0, 1), (0.7, 0.7)])
    assert result.success and bowl(result.x) < 0.102 and result.fun == falling(result.x).min()
    assert not result.history[-1].stopped


@pytest.mark.parametrize("steps", [STEPS - 1, 500 * STEPS, STEPS / 20, np.round(STEPS**1.7)])
def test_steps_need_not_be_declared_or_even(steps):
    opt = thalweg.Optimizer(bounds=SQUARE, rng=0)
    trials = [run_trial(opt, falling, steps) for _ in range(12)]
    assert sum(t.stopped for t in trials) >= 3 and opt.result().best_step == steps[-1]
    assert all(t.stopped == (len(t.reports) < 20) for t in trials)


def test_told_values_may_be_on_another_scale_than_the_reports():
    opt = thalweg.Optimizer(bounds=SQUARE, steps=20, rng=0)
    trials = [run_trial(opt, falling, told=lambda value: 50 + 10 * value) for _ in range(20)]
    result = opt.result()
    assert sum(t.stopped for t in trials) >= 3 and bowl(result.x) < 0.12
    assert result.fun == 50 + 10 * falling(result.x)[-1] and result.noise == 0


def test_reports_that_run_against_the_told_values_stop_nothing():
    opt = thalweg.Optimizer(bounds=SQUARE, steps=20, noise=0, rng=0)
    assert not any(run_trial(opt, falling, told=lambda v: -v).stopped for _ in range(10))


def test_the_run_to_beat_is_the_best_feasible_one():
    def train(x):
        return (Measurement(value, constraints=[0.6 - x[0]]) for value in falling(x))

    result = thalweg.minimize(train, bounds=SQUARE, steps=20, max_cost=400, rng=0)
    assert result.x[0] >= 0.6 and bowl(result.x) < 0.25 and result.best_step == 20


def test_conditions_and_stopping_combine():
    space = {"kind": Choice(["a", "b"]), "u": Real(0, 1), "v": Real(0, 1, when={"kind": "b"})}

    def curve(p):
        return falling(np.array([p["u"], p.get("v", 0.2)]))

    result = tuned(curve, bounds=None, space=space, max_cost=400)
    assert result.x["kind"] == "b" and result.fun == curve(result.x).min() < 0.13
    assert sum(t.stopped for t in result.history) >= 5


def test_a_resumed_or_unpickled_run_stops_the_same_trials(tmp_path):
    keywords = {"bounds": SQUARE, "steps": 20, "budget": 12, "rng": 0}
    whole, copied = thalweg.Optimizer(**keywords), thalweg.Optimizer(**keywords)
    thalweg.Optimizer(study=(path := tmp_path / "study.db"), **keywords)
    for _ in range(12):
        copied, expected = pickle.loads(pickle.dumps(copied)), run_trial(whole, falling)
        for opt in (copied, thalweg.Optimizer(study=path)):
            trial = run_trial(opt, falling)
            assert (trial.reports, trial.stopped) == (expected.reports, expected.stopped)
    assert (thalweg.load(path).fun, thalweg.load(path).best_step) == (whole.result().fun, 20)


def test_of_equal_runs_the_answer_is_one_that_was_finished():
    assert "stopped at step" not in tuned(lambda x: np.ones(20), max_cost=110).message


def test_an_answer_that_was_cut_short_says_so():
    result = tuned(falling, max_cost=6)
    assert result.best_step == 6 and "stopped at step 6" in result.message


def test_a_trial_that_ends_by_itself_is_not_stopped():
    opt = thalweg.Optimizer(bounds=SQUARE, steps=50, rng=0)
    trial = run_trial(opt, lambda x: [3, 1, 2], steps=[1, 2, 3])
    assert (trial.value, trial.best_step, trial.stopped) == (1, 2, False)
    assert run_trial(opt, lambda x: [math.nan], steps=[1]).error == "the value was nan"
    with pytest.raises(ValueError, match="no reports"):
        opt.tell(opt.ask())


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"steps": 0}, "positive whole number"),
        ({"steps": 5, "observed": [1, 2]}, "takes no steps"),
    ],
)
def test_steps_that_cannot_serve_are_refused(keywords, message):
    with pytest.raises(ValueError, match=message):
        thalweg.Optimizer(bounds=SQUARE, **keywords)
