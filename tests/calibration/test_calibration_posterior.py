"""What a calibration says of the parameters, against closed forms and exact profiles."""

import numpy as np
import pytest
from scipy import optimize, stats

from thalweg import Fidelity, Measurement, Real, calibrate

T = np.linspace(0, 4, 20)
DESIGN = np.column_stack([np.ones(len(T)), T])
Y = DESIGN @ [1, 0.5] + 0.1 * np.random.default_rng(0).standard_normal(len(T))


def line(x):
    return DESIGN @ x


def test_a_linear_model_with_correlated_errors_and_a_prior():
    cov = 0.01 * 0.7 ** abs(np.subtract.outer(range(20), range(20)))
    weighted = DESIGN.T @ np.linalg.inv(cov)
    expected = np.linalg.inv(weighted @ DESIGN + np.diag([0, 1 / 0.02**2]))
    mean = expected @ (weighted @ Y + [0, 0.45 / 0.02**2])
    r = calibrate(line, Y, [2, 2], sigma=cov, prior=[None, (0.45, 0.02)], budget=10, rng=0)
    assert np.allclose(r.x, mean) and np.allclose(r.cov, expected, rtol=1e-5)
    assert r.posterior.dof == 19 and np.allclose(r.fitted, line(mean))
    assert r.posterior.interval(0) == pytest.approx(
        stats.norm.interval(0.95, mean[0], expected[0, 0] ** 0.5), rel=1e-4
    )


def test_a_posterior_is_the_prior_of_the_next_data():
    first = calibrate(lambda x: line(x)[:8], Y[:8], [2, 2], sigma=0.1, budget=8, rng=0)
    both = calibrate(
        lambda x: line(x)[8:], Y[8:], [2, 2], sigma=0.1, prior=first.posterior, budget=8
    )
    assert np.allclose(both.x, np.linalg.lstsq(DESIGN, Y)[0])
    assert np.allclose(both.cov, 0.01 * np.linalg.inv(DESIGN.T @ DESIGN), rtol=1e-5)


def test_an_estimated_sigma_gives_students_intervals():
    """The times are returned too, and must not count as observations."""
    expected = stats.linregress(T, Y)
    r = calibrate(lambda x: {"t": T, "y": line(x)}, {"t": T, "y": Y}, [2, 2], budget=10, rng=0)
    assert np.allclose(r.x_err, [expected.intercept_stderr, expected.stderr], rtol=1e-5)
    assert r.posterior.interval(1) == pytest.approx(
        stats.t.interval(0.95, 18, expected.slope, expected.stderr), rel=1e-4
    )


def test_series_in_other_units_get_their_own_errors_from_one_estimated_sigma():
    rng = np.random.default_rng(1)
    observed = {"small": 1 + 0.01 * rng.normal(size=180), "large": 50 + 5 * rng.normal(size=20)}

    def levels(x):
        return {"small": np.full(180, x[0]), "large": np.full(20, x[1])}

    r = calibrate(levels, observed, [2, 40], budget=12, rng=0)
    assert r.x_err == pytest.approx([stats.sem(own) for own in observed.values()], rel=0.02)
    assert "scatter unevenly" in r.message


def test_a_prior_is_weighed_against_an_estimated_sigma():
    def profiled(x):
        return 18 * np.log(np.sum((line(x) - Y) ** 2)) + ((x[1] - 0.45) / 0.02) ** 2

    r = calibrate(line, Y, [2, 2], prior={1: (0.45, 0.02)}, budget=20, rng=0)
    assert np.allclose(r.x, optimize.minimize(profiled, [1, 0.5]).x, atol=1e-5)


def test_sigma_cannot_be_estimated_from_as_many_observations_as_parameters():
    r = calibrate(lambda x: line(x)[:2], Y[:2], [2, 2], budget=8, rng=0)
    assert r.x_err is None and "too few observations" in r.message


def test_a_wrong_model_is_called_poor():
    r = calibrate(line, Y + 0.3 * T**2, [2, 2], sigma=0.1, budget=8, rng=0)
    assert r.posterior.poor and "too poor" in r.message


@pytest.mark.parametrize(("noise", "budget"), [(0, 25), (0, 120), (0.05, 80)])
def test_a_product_that_the_data_cannot_split_is_named(noise, budget):
    rng = np.random.default_rng(0)
    r = calibrate(
        lambda p: line([p["c"], p["a"] * p["b"]]) + noise * rng.standard_normal(len(T)),
        Y,
        space={"a": Real(0.1, 3), "b": Real(0.1, 3), "c": Real(0, 3)},
        sigma=0.1,
        budget=budget,
        rng=0,
    )
    ((change),) = r.posterior.undetermined
    assert change == pytest.approx({"a": 1, "b": -r.x["b"] / r.x["a"]}, rel=0.2)
    assert "do not determine a change of a, b" in r.message
    alone = 0.1 * np.linalg.inv(DESIGN.T @ DESIGN)[0, 0] ** 0.5
    assert r.x_err["c"] == pytest.approx(alone, rel=0.15)


def saturating(x):
    return x[0] * (1 - np.exp(-x[1] * T))


def test_a_curved_posterior_has_lopsided_intervals():
    y = saturating([2, 0.25]) + 0.07 * np.random.default_rng(1).standard_normal(len(T))
    r = calibrate(saturating, y, bounds=[(0.5, 8), (0.02, 2)], sigma=0.07, budget=60, rng=0)

    def profile(size):
        rate = optimize.least_squares(lambda k: (saturating([size, k[0]]) - y) / 0.07, [0.2])
        return 2 * rate.cost - r.fun - stats.chi2.ppf(0.95, 1)

    ends = [optimize.brentq(profile, r.x[0], end) for end in (0.5, 8)]
    assert ends[1] - r.x[0] > 1.5 * (r.x[0] - ends[0])
    assert r.posterior.interval(0) == pytest.approx(ends, rel=0.03)

    grid = np.meshgrid(np.linspace(0.5, 8, 400), np.linspace(0.02, 0.6, 400))
    curves = saturating([each[..., None] for each in grid])
    weights = np.exp(-np.sum((curves - y) ** 2, axis=2) / 0.07**2 / 2)
    mean = np.average(grid[0], weights=weights)
    draws = r.posterior.sample(2000, rng=0)
    assert abs(draws[:, 0].mean() - mean) < 0.5 * (mean - r.x[0])
    ends = curves[..., -1]
    spread = np.average((ends - np.average(ends, weights=weights)) ** 2, weights=weights) ** 0.5
    assert np.std(saturating(draws.T[..., None])[:, -1]) == pytest.approx(spread, rel=0.15)


def test_a_noisy_simulator_widens_the_errors():
    rng, alone = np.random.default_rng(0), 0.1 * np.linalg.inv(DESIGN.T @ DESIGN).diagonal() ** 0.5
    r = calibrate(
        lambda x: line(x) + 0.7 * rng.normal(size=20), Y, [2, 2], sigma=0.1, budget=40, rng=0
    )
    assert (r.x_err > 1.4 * alone).all() and "more runs" in r.message
    assert np.ptp(r.posterior.interval(0)) == pytest.approx(2 * 1.96 * r.x_err[0], rel=0.25)


def test_a_parameter_that_does_nothing_leaves_the_others_their_errors():
    y = 2 * np.exp(-0.7 * T) + Y - line([1, 0.5])
    r = calibrate(
        lambda x: x[0] * np.exp(-x[2] * T), y, bounds=[(0.1, 5)] * 3, sigma=0.1, budget=40, rng=0
    )
    cov = optimize.curve_fit(
        lambda t, a, k: a * np.exp(-k * t), T, y, sigma=np.full(20, 0.1), absolute_sigma=True
    )[1]
    assert r.x_err[[0, 2]] == pytest.approx(cov.diagonal() ** 0.5, rel=0.1)
    assert r.posterior.undetermined == ({"x[1]": 1.0},)


def test_too_few_runs_are_not_blamed_on_the_data():
    r = calibrate(lambda x: np.polyval(x, T), Y, np.ones(9), sigma=0.1, budget=6, rng=0)
    assert np.isinf(r.x_err).all() and not r.posterior.undetermined
    assert "too few" in r.message and "do not determine" not in r.message


def test_a_perfect_fit_has_errors_of_rounding_and_intervals_to_match():
    r = calibrate(lambda x: x[0] * T, 0.5 * T, bounds=[(0, 1)], budget=30, rng=0)
    low, high = r.posterior.interval(0)
    assert 1e-18 < r.x_err[0] < 1e-12 and 0.5 - 1e-11 < low <= 0.5 <= high < 0.5 + 1e-11


@pytest.mark.parametrize("measured", [False, True])
def test_intervals_and_draws_keep_to_a_constraint(measured):
    best, cov = np.linalg.lstsq(DESIGN, Y)[0], 0.01 * np.linalg.inv(DESIGN.T @ DESIGN)
    most = best.sum() + 0.5 * cov.sum() ** 0.5
    known = [] if measured else [optimize.LinearConstraint([1, 1], ub=most)]

    def simulate(x):
        return Measurement(line(x), constraints=[x.sum() - most] * measured)

    r = calibrate(simulate, Y, [0.5, 0.2], sigma=0.1, constraints=known, budget=25, rng=0)
    high = r.posterior.interval(0).high  # it rests on the constraint
    assert np.sum((line([high, most - high]) - Y) ** 2) / 0.01 == pytest.approx(
        r.fun + 3.84, abs=0.02
    )
    assert r.posterior.interval(0).low == pytest.approx(best[0] - 1.96 * cov[0, 0] ** 0.5, abs=1e-3)
    assert r.posterior.sample(200, rng=0).sum(1).max() < most + 1e-6
    assert "errors of a constraint" in r.message


def test_a_level_stands_in_the_posterior_as_itself():
    space = {"a": (0, 2), "b": (0, 2), "cells": Fidelity([16, 64], cost=[1, 4])}
    r = calibrate(lambda p: line([p["a"], p["b"]]), Y, space=space, sigma=0.1, budget=25, rng=0)
    assert r.posterior.x[2] == 64 and r.posterior.interval("cells") == (64, 64)
    low, high = r.posterior.interval("a")
    assert high - low == pytest.approx(3.92 * r.x_err["a"], rel=0.05)
