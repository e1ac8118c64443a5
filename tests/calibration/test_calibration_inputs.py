"""Observations, errors and priors as users have them, and what a calibration keeps."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest

import thalweg
from thalweg import Measurement, ObjectiveError, Optimizer, StudyError, calibrate
from thalweg.plot.findings import Findings

T = np.array([0.1, 0.2, 0.3, 0.4])
FRAME = pd.DataFrame({"up": 1 + 2 * T, "down": 1 - 2 * T}, index=T)


def chi2_of(returned, observed, **keywords):
    optimizer = Optimizer([1.0, 1.0], observed=observed, **keywords)
    return optimizer.add([1.0, 1.0], returned).value


def lines(x):
    t = 0.1 * np.arange(6)[::-1]  # with more rows, in another order, and 0.30000000000000004
    return pd.DataFrame({"note": "fine", "down": x[0] - x[1] * t, "up": x[0] + x[1] * t}, index=t)


@pytest.mark.parametrize(
    ("returned", "observed", "sigma", "expected"),
    [
        ([1, 2, 3], 0, 2, 14 / 4),
        ([1, 2, 3], 1, [1, 1, 2], 2),
        ([1, np.nan, 3], [0, np.nan, 0], 1, 10),
        ([1, 2, 3], np.ma.masked_equal([0, -9, 0], -9), 1, 10),
        ([1, 2, 3], [0, 0, 0], [1, np.inf, 1], 10),
        (np.array([[1], [2], [3]]), [0, 0, 0], 1, 14),
        ([1, 2, 3], [[0, 0, 0], [1, 2, 2]], 1, 15),
        ([1, 2], [0, 0], [[2, 1], [1, 2]], 2),
        (3.0, 1.0, 2, 1),
        ({"b": 2, "a": 1, "log": "ok"}, {"a": 0, "b": 0}, {"b": 2, "a": 1}, 2),
        ({"a": 1}, pd.Series({"a": 0, "b": pd.NA}, dtype="Float64"), 1, 1),
        ([1, 2], pd.Series({"a": 0, "b": 1}), 1, 2),
        (pd.Series({2: 5.0, 1: 3.0}), pd.Series([3, 4, 7], index=[1.0, 1.0, 2.0]), 1, 5),
        (lines([1, 2]).iloc[:, 1:] + 1, FRAME, {"up": 1, "down": 0.5}, 20),
        (lines([2, 2]), FRAME, pd.Series({"down": 0.5, "up": 1}), 20),
        (lines([2, 2]), FRAME, (0 * FRAME + 2).iloc[::-1], 2),
        ({"down": 2 - 2 * T, "up": 1 + 2 * T}, FRAME, 1, 4),
        (lines([2, 2]), {"up": FRAME["up"][:0.2], "down": FRAME["down"]}, 1, 6),
        (lines([2, 2])["up"], FRAME[["up"]], 1, 4),
        ({"curve": [1, 2], "total": 3}, {"total": 1, "curve": [0, 0]}, 1, 9),
        (
            {"a": 1, "b": 2},
            pd.Series({"a": 0, "b": 0}),
            pd.DataFrame([[4, 0], [0, 1]], ["b", "a"], ["b", "a"]),
            2,
        ),
    ],
)
def test_outputs_are_matched_with_the_observations(returned, observed, sigma, expected, tmp_path):
    assert chi2_of(returned, observed, sigma=sigma) == pytest.approx(expected)
    Optimizer([1.0, 1.0], observed=observed, sigma=sigma, study=tmp_path / "s.db")
    Optimizer(study=tmp_path / "s.db").add([1.0, 1.0], returned)
    assert thalweg.load(tmp_path / "s.db").fun == pytest.approx(expected)


@pytest.mark.parametrize(
    ("returned", "observed", "words"),
    [
        (3.0, [1, 2, 3], "one number"),
        ([1, 2], [1, 2, 3], "shape (2,)"),
        (np.zeros((3, 2)), np.zeros((2, 3)), "shape (3, 2)"),
        (None, [1, 2], "not None"),
        (["a", "b"], [1, 2], "real numbers"),
        ({"a": 1}, {"a": 1, "b": 2}, "no 'b'"),
        (FRAME[["up"]], FRAME, "no 'down'"),
        (FRAME.iloc[:-1], FRAME, "no '0.4' in 'up'"),
        (pd.concat([FRAME, FRAME]), FRAME, "more than one '0.1'"),
    ],
)
def test_outputs_that_do_not_match_end_the_run_at_once(returned, observed, words):
    calls = []
    with pytest.raises(ObjectiveError, match=re.escape(words)):
        calibrate(lambda x: calls.append(x) or returned, observed, [1.0])
    assert len(calls) == 1


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"observed": []}, "no numbers"),
        ({"observed": [np.nan]}, "no numbers"),
        ({"observed": FRAME.assign(site="A")}, "'site' in observed"),
        ({"sigma": 0}, "positive"),
        ({"sigma": [1, 2, 3]}, "shape"),
        ({"observed": FRAME, "sigma": {"up": 1}}, "no 'down' in sigma"),
        ({"loss": "l2"}, "huber"),
        ({"noise": -1}, "noise"),
        ({"prior": {"rate": (0, 1)}}, "'rate'"),
        ({"prior": [(0, 0)]}, "positive sd"),
        ({"prior": {0: 3}}, "(mean, sd)"),
        ({"maximize": True}, "minimises"),
        ({"observed": None, "sigma": 1}, "needs observed"),
        ({"observed": None, "method": "gauss-newton"}, "needs observed"),
        ({"observed": np.zeros(1_000_001)}, "at most"),
    ],
)
def test_wrong_keywords_are_named_before_any_run(keywords, words):
    with pytest.raises((ValueError, TypeError), match=re.escape(words)):
        Optimizer([1.0], **{"observed": [1, 2]} | keywords)


def test_the_result_has_the_fit_by_label():
    observed = FRAME.copy()
    observed.loc[0.2, "down"] = np.nan
    r = calibrate(lines, observed, [0.5, 0.5], sigma=0.1, budget=12, rng=0)
    table = r.to_frame().set_index(["series", "at"])
    assert table.loc[("up", 0.3), ["fitted", "sigma", "fitted_err"]].tolist() == pytest.approx(
        [1.6, 0.1, 0]
    )
    assert table.loc[("down", 0.2)].isna().all() and r.posterior.dof == 5
    design = np.column_stack([np.ones(7), np.r_[T, -T[[0, 2, 3]]]])
    cov = np.linalg.inv(design.T @ design) * 0.01
    assert r.band[0, 0] == pytest.approx(np.sqrt(design[0] @ cov @ design[0]), rel=1e-3)
    assert r.history.to_frame()["value"].min() == r.fun
    assert np.allclose(r.history[0].values[:2], [0.55, 0.45])
    again = pickle.loads(pickle.dumps(r))
    assert again.posterior.interval(0) == r.posterior.interval(0)


def test_a_failed_output_is_named_and_costs_one_trial():
    optimizer = Optimizer([1.0], observed={"a": 1, "b": 2})
    assert optimizer.add([1.0], {"a": 1, "b": np.inf}).error == "output 'b' was inf"
    assert "nan" in optimizer.add([2.0], np.nan).error
    assert optimizer.result().posterior is None
    trial = optimizer.add([3.0], Measurement({"a": 2, "b": 2}, err={"b": 0, "a": 0.1}))
    assert (trial.value, trial.err) == pytest.approx((1, 0.2), rel=0.01)


@pytest.mark.parametrize("noise", [0, 0.05])
def test_a_resumed_study_goes_on_as_an_unbroken_run(noise, tmp_path):
    def simulate(x, seed):
        return x[0] * np.exp(-x[1] * T) + noise * np.random.default_rng(seed).standard_normal(4)

    keywords = {"sigma": 0.1, "prior": {1: (1, 3)}, "budget": 22, "pass_seed": True, "rng": 3}
    arguments = simulate, [2.0, 1.7, 1.6, 1.3], [1.0, 2.0]
    whole = calibrate(*arguments, **keywords)
    for stop in (6, 13, 99):
        parts = calibrate(
            *arguments, **keywords, study=tmp_path / "s.db", callback=lambda r, n=stop: r.nfev == n
        )
    assert np.array_equal([t.x for t in whole.history], [t.x for t in parts.history])
    loaded = thalweg.load(tmp_path / "s.db")
    assert np.allclose([*loaded.x, *loaded.x_err, loaded.fun], [*whole.x, *whole.x_err, whole.fun])


def test_a_study_can_be_fitted_to_other_observations_without_new_runs(tmp_path):
    path = tmp_path / "s.db"
    calibrate(lines, FRAME, [0.5, 0.5], sigma=0.1, budget=6, study=path, rng=0)
    r = calibrate(lines, FRAME + 1, [0.5, 0.5], sigma=0.1, budget=9, study=path)
    assert r.nfev == 9 and np.allclose(r.x, [2, 2])
    with pytest.raises(StudyError, match="another study"):
        Optimizer([0.5, 0.5], observed=FRAME[["up"]], study=path)


def test_a_study_of_unnamed_outputs_refuses_another_number_of_them(tmp_path):
    calibrate(lambda x: x * T, T, [0.5], budget=3, study=tmp_path / "s.db")
    with pytest.raises(thalweg.RunError, match="4 outputs, for 3 observations"):
        Optimizer([0.5], observed=T[:3], study=tmp_path / "s.db")
    assert thalweg.load(tmp_path / "s.db").observed.shape == (4,)


def test_predictions_and_the_report_are_of_the_misfit(tmp_path):
    path = tmp_path / "s.db"
    r = calibrate(lines, FRAME, bounds=[(0, 3)] * 2, sigma=0.1, budget=12, study=path, rng=0)
    mean, std = Optimizer(study=path).predict([r.history[0].x])
    assert abs(mean[0] - r.history[0].value) <= 3 * std[0] + 1e-6
    assert np.array_equal(Findings(r).values, [t.value for t in r.history])
