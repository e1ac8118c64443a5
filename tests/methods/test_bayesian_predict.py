"""The model behind `Optimizer.predict`."""

import math

import numpy as np
import pytest
from scipy.optimize import rosen

from thalweg import Choice, Measurement, Optimizer, Real


def wave(X):
    return np.sin(5 * X[:, 0]) + ((X - 0.3) ** 2).sum(1)


def told(X, values, **keywords):
    opt = Optimizer(**{"bounds": [(0, 1)] * X.shape[1], "method": "spsa"} | keywords)
    for x, value in zip(X, values, strict=True):
        opt.add(x, value)
    return opt


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    ("count", "noise", "accuracy"), [(40, 0, 0.01), (200, 0.2, 0.08), (3000, 0.2, 0.03)]
)
def test_the_mean_is_close_and_the_std_honest(rng, count, noise, accuracy):
    X, queries = rng.random((count, 2)), rng.random((1500, 2))
    mean, std = told(X, wave(X) + noise * rng.standard_normal(count)).predict(queries)
    assert np.sqrt(np.mean((mean - wave(queries)) ** 2)) < accuracy
    assert np.mean(abs(mean - wave(queries)) < 2 * std) > 0.85
    assert np.median(std) < 2 * accuracy


@pytest.mark.parametrize("maximize", [False, True])
def test_units_and_sign_carry_through(rng, maximize):
    X, queries = rng.random((30, 2)), rng.random((5, 2))
    y, factor = wave(X) + 0.05 * rng.standard_normal(30), -1e3 if maximize else 1e3
    mean, std = told(X, y).predict(queries)
    scaled = told(X + 1e6, factor * y + 1e6, bounds=[(1e6, 1e6 + 1)] * 2, maximize=maximize)
    big_mean, big_std = scaled.predict(queries + 1e6)
    assert (big_mean - 1e6) / factor == pytest.approx(mean, abs=1e-3)
    assert big_std / 1e3 == pytest.approx(std, rel=0.02)


def test_values_over_many_decades_are_right_where_they_are_low(rng):
    X = rng.random((60, 2))
    (mean,), _ = told(X, np.exp(30 * ((X - 0.3) ** 2).sum(1))).predict([0.35, 0.3])
    assert mean == pytest.approx(math.exp(30 * 0.05**2), abs=0.2)


def test_under_skewed_noise_the_mean_is_the_expected_value_not_the_median(rng):
    X = rng.random((1000, 1))
    mean, _ = told(X, np.exp(2 * X[:, 0] + 0.8 * rng.standard_normal(1000))).predict([0.3, 0.6])
    assert mean == pytest.approx(np.exp(2 * np.array([0.3, 0.6]) + 0.8**2 / 2), rel=0.12)


def test_repeats_shrink_the_error(rng):
    X = np.repeat([[0.0], [0.5], [1.0]], [400, 4, 4], axis=0)
    y = 10 * X[:, 0] + rng.standard_normal(len(X))
    mean, std = told(X, y).predict([0, 1])
    assert (mean[0], std[0]) == pytest.approx((y[:400].mean(), 1 / 20), abs=0.02)
    assert std[1] > 5 * std[0]


def test_stated_errors_weigh_the_results():
    X = np.linspace(0, 1, 11)[:, None]
    results = [Measurement(x, 0.01) for x in X[:, 0]]
    results[5] = Measurement(3.0, 10)
    (mean,), (std,) = told(X, results).predict(0.5)
    assert (mean, std) == (pytest.approx(0.5, abs=0.02), pytest.approx(0.01, abs=0.009))


def test_penalties_failures_and_pending_trials_are_left_out(rng):
    X = rng.random((60, 2))
    opt = told(X, np.where(X[:, 1] > 0.8, 1e30, np.where(X[:, 1] < 0.1, math.nan, wave(X))))
    opt.add([0.5, 0.5])
    assert opt.predict([0.4, 0.4])[0] == pytest.approx(wave(np.full((1, 2), 0.4)), abs=0.01)


def test_choices_have_no_order_and_angles_no_ends(rng):
    def f(p):
        return math.sin(p["phase"]) + {"a": 0, "b": 5, "c": -1}[p["kind"]]

    space = {"phase": Real(0, 2 * math.pi, periodic=True), "kind": Choice(list("abc"))}
    opt = Optimizer(space=space)
    for phase in rng.uniform(0, 2 * math.pi, 30):
        opt.add(p := {"phase": phase, "kind": "abc"[rng.integers(3)]}, f(p))
    queries = [{"phase": phase, "kind": kind} for kind in "abc" for phase in (0, 2, 2 * math.pi)]
    mean, _ = opt.predict(queries)
    assert mean == pytest.approx([f(p) for p in queries], abs=0.02)
    assert mean[::3] == pytest.approx(mean[2::3], abs=1e-9)


def test_a_run_that_kept_to_a_corner_is_resolved(rng):
    X, queries = rng.random((40, 2)), rng.random((20, 2))
    mean, _ = told(X, wave(X), bounds=[(-1e4, 1e4)] * 2).predict(queries)
    assert mean == pytest.approx(wave(queries), abs=0.03)


@pytest.mark.parametrize("seed", range(3))
def test_far_from_a_local_search_the_error_still_holds(seed):
    rng = np.random.default_rng(seed)
    opt = Optimizer(rng.uniform(-1.5, 1.5, 3), bounds=(-2, 2), budget=90, rng=seed)
    while not opt.done:
        trial = opt.ask()
        opt.tell(trial, rosen(trial.x))
    queries = rng.uniform(-2, 2, (300, 3))
    mean, std = opt.predict(queries)
    assert np.mean(abs(mean - rosen(queries.T)) < 2 * std) > 0.7


def test_hundreds_of_parameters(rng):
    X, queries, slope = rng.random((600, 200)), rng.random((50, 200)), rng.normal(size=200)
    mean, _ = told(X, X @ slope).predict(queries)
    assert np.corrcoef(mean, queries @ slope)[0, 1] > 0.9


@pytest.mark.parametrize("count", [1, 10])
def test_equal_values_give_that_value(rng, count):
    mean, std = told(rng.random((count, 2)), [7.0] * count).predict(rng.random((3, 2)))
    assert mean.tolist() == [7] * 3
    assert np.all(np.isfinite(std) & (std > 0))


def test_what_cannot_be_modelled_is_refused():
    with pytest.raises(ValueError, match="no trial has a value"):
        Optimizer(bounds=(0, 1)).predict(0.5)
    paired = Optimizer(bounds=(0, 1))
    paired.tell_pair(paired.ask_pair(), 1)
    with pytest.raises(ValueError, match="only comparisons"):
        paired.predict(0.5)
    with pytest.raises(ValueError, match="1000 free parameters"):
        told(np.zeros((1, 1001)), [1.0]).predict(np.zeros(1001))


def test_loud_noise_does_not_pull_predictions_down_to_the_lowest_value():
    rng, optimizer = np.random.default_rng(0), Optimizer(bounds=[(0, 1)], noise=1.0)
    for x in np.linspace(0, 1, 60):
        optimizer.add([x], x + rng.normal())
    (mean,), (err,) = optimizer.predict([[0.5]])
    assert abs(mean - 0.5) < 3 * err and 0.1 < err < 0.3
