"""Success means that a minimum or a root was shown, and a problem with an answer gets it."""

import runpy
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import rosen, rosen_der

from thalweg import laplace, newton

AWKWARD = runpy.run_path(str(Path(__file__).with_name("awkward.py")))
minimisers = pytest.mark.parametrize("solver", [newton.minimize, laplace])
T = np.linspace(0, 4, 20)
ROSENBROCK_STD = np.sqrt([0.5, 2.005])


@minimisers
def test_an_awkward_problem_of_each_kind_in_random_units(solver):
    verdicts = Counter(AWKWARD["solve"](solver, seed)[2] for seed in range(15))
    assert verdicts == {"right": 15}


def test_awkward_equations_on_scales_of_their_own():
    verdicts = Counter(AWKWARD["solve_root"](seed)[2] for seed in [*range(35), 70, 91, 233])
    assert verdicts == {"right": 38}


@minimisers
@pytest.mark.parametrize("factor", [1e-200, 1e-12, 1e-6, 1e12, 1e200])
def test_the_size_of_the_function_does_not_matter(solver, factor):
    result = solver(lambda x: factor * rosen(x), [-1.2, 1])
    assert result.success
    np.testing.assert_allclose(result.x, 1, atol=1e-6)
    if solver is laplace:
        np.testing.assert_allclose(result.std * factor**0.5, ROSENBROCK_STD, rtol=1e-3)


@minimisers
@pytest.mark.parametrize(
    ("f", "jac", "within"),
    [
        (lambda x: 1e12 + rosen(x), None, 5e-3),
        (lambda x: 1e16 + rosen(x), rosen_der, 1e-14),
        (lambda x: (1e10 + rosen(x)) - 1e10, None, 1e-4),
        (lambda x: round(rosen(x), 6), None, 1e-5),
    ],
)
def test_an_offset_costs_no_more_than_its_rounding(solver, f, jac, within):
    result = solver(f, [-1.2, 1], jac)
    assert result.success and rosen(result.x) < within
    if solver is laplace:
        np.testing.assert_allclose(result.std, ROSENBROCK_STD, rtol=0.1)


@minimisers
@pytest.mark.parametrize(
    ("f", "x0"),
    [
        (lambda x: 1 + np.exp(-x[0]), [0]),
        (lambda x: 1 / (1 + x[0] ** 2) + x[1] ** 2, [1, 1]),
        (lambda x: np.log(1 + np.exp(-x[0] - x[1])) + (x[0] - x[1]) ** 2, [0, 1]),
        (lambda x: 3 + (x[0] * x[1] - 1) ** 2 + x[1] ** 2, [1, 1]),
        (
            lambda x: np.sum((x[0] - x[1] * np.exp(-x[2] * T) - 100 + 5 * np.exp(-2 * T)) ** 2),
            [1] * 3,
        ),
    ],
)
def test_a_function_that_only_levels_off_has_no_minimum(solver, f, x0):
    result = solver(f, x0)
    assert not result.success or (len(x0) == 3 and result.fun < 1e-8)


def test_one_parameter_among_thousands_that_runs_away():
    odd = np.arange(2000) == 7
    result = newton.minimize(
        lambda x: 1 + np.where(odd, np.exp(-x), (x - 1) ** 2).sum(),
        np.full(2000, 2.0),
        lambda x: np.where(odd, -np.exp(-x), 2 * (x - 1)),
    )
    assert not result.success and "levels off" in result.message


@minimisers
@pytest.mark.parametrize("rate", [100, 1e5])
def test_a_plateau_is_left(solver, rate):
    def f(x):
        return np.sum((x[0] * -np.expm1(-x[1] * T[1:]) + 2 * np.expm1(-T[1:])) ** 2)

    result = solver(f, [1, rate])
    assert result.success
    np.testing.assert_allclose(result.x, [2, 1], rtol=1e-5)


@pytest.mark.parametrize(
    "f",
    [
        lambda x: 1 + max(x[0], 0) ** 2 + x[1] ** 2,
        lambda x: 1 + (x[0] * x[1] - 2) ** 2,
        lambda x: 1 + (x @ x - 1) ** 2,
        lambda x: 1 + (x[0] - 3) ** 2,
    ],
)
def test_a_least_value_that_many_points_reach_is_a_minimum(f):
    result = newton.minimize(f, [2, 1.5])
    assert result.success and result.fun < 1 + 1e-13 and "not be unique" in result.message


def test_a_saddle_that_rises_along_every_straight_line():
    result = newton.minimize(
        lambda x: (x[1] - x[0] ** 2) * (x[1] - 3 * x[0] ** 2) + x[0] ** 6, [0, 0]
    )
    assert result.success and result.fun == pytest.approx(-4 / 27)


def test_a_small_function_is_not_seen_only_from_afar():
    fit = laplace(lambda x: 1e-12 * (x[0] ** 2 + 5 * np.sin(x[0])), 0.0)
    assert 2 * fit.x[0] + 5 * np.cos(fit.x[0]) == pytest.approx(0, abs=1e-5)
    assert fit.std[0] == pytest.approx(1e6 / np.sqrt(2 - 5 * np.sin(fit.x[0])), rel=1e-3)


@pytest.mark.parametrize(("high", "mode"), [(None, [1, 1]), (0.5, [0.5, 0.25])])
def test_a_small_function_is_at_a_bound_only_if_its_mode_is(high, mode):
    fit = laplace(lambda x: 1e-9 * rosen(x), [0, 0.2], bounds=[(0, high), (0, 3)])
    assert fit.success and fit.at_bound.tolist() == [high is not None, False]
    np.testing.assert_allclose(fit.mean, mode, atol=1e-6)


def test_a_tail_has_its_mode_at_a_bound():
    fit = laplace(lambda x: 1 + np.exp(-x[0]) + x[1] ** 2 / 2, [0, 1], bounds=[(0, 99), (-9, 9)])
    assert fit.success and fit.mean[0] == 99 and fit.std[1] == pytest.approx(1, rel=1e-4)


@pytest.mark.parametrize("noise", [1e-9, 1e-6, 1e-3, 1e-1])
def test_noise_is_never_called_flat(noise):
    rng = np.random.default_rng(1)
    for _ in range(4):
        fit = laplace(lambda x: rosen(x) + rng.normal(0, noise), [0.5, 0.5])
        assert not fit.flat.any() and (fit.success or noise > 1e-6)
        if fit.success:
            np.testing.assert_allclose(fit.std, ROSENBROCK_STD, rtol=0.25)


def test_a_cliff_has_no_error_bar():
    data = np.array([3.0, 5, 6, 9])

    def f(p):
        return np.inf if p[1] > data.min() else np.sum(np.log(p[0]) + (data - p[1]) / p[0])

    fit = laplace(f, [1, 1], bounds=[(0, None), (None, None)])
    assert not fit.success and np.isnan(fit.std).all() and "not finite" in fit.message
    np.testing.assert_allclose(fit.mean, [2.75, 3], rtol=1e-5)


@pytest.mark.parametrize("given", [False, True])
@pytest.mark.parametrize("weight", [1, 1e-6])
@pytest.mark.parametrize("start", [1, 1.05])
def test_errors_in_a_narrow_valley_that_bends(given, weight, start):
    """A power law over a short range, whose correlations widen the errors over 10,000 times."""
    t, best = np.linspace(6, 8.5, 100), np.array([900.0, 55, 1.2])

    def model(b):
        return b[0] * (b[1] + t) ** -b[2]

    def slopes(b):
        return model(b) * np.array([1 / b[0] + 0 * t, -b[2] / (b[1] + t), -np.log(b[1] + t)])

    sigma, data = 1e-4, model(best)
    jac = (lambda b: weight * slopes(b) @ (model(b) - data) / sigma**2) if given else None
    fit = laplace(
        lambda b: 50 * weight + weight * np.sum((model(b) - data) ** 2) / sigma**2 / 2,
        start * best,
        jac,
    )
    std = (
        sigma / weight**0.5 * np.linalg.norm(np.linalg.inv(np.linalg.qr(slopes(best).T)[1]), axis=1)
    )
    assert (std * np.linalg.norm(slopes(best), axis=1) * weight**0.5 / sigma).min() > 1e4
    assert fit.success
    np.testing.assert_allclose(fit.mean, best, rtol=1e-4)
    np.testing.assert_allclose(fit.std, std, rtol=0.01)


@pytest.mark.parametrize(
    ("F", "x0"),
    [
        (lambda x: x * x - 4, 0),
        (lambda x: x**3 - 8, 0),
        (lambda x: x * x - 4e20, 0),
        (lambda x: x * x - 4e-20, 0),
        (lambda x: x * x - 4, np.zeros(600)),
        (lambda x: [x.prod() - 1, x[0] - x[1], x[1] - x[2]], [0, 0, 0]),
        (lambda x: np.tanh(x) - 0.5, 50),
        (lambda x: x**3 - 2 * x + 2, 0),
    ],
)
def test_roots_from_stationary_points_plateaus_and_dips(F, x0):
    result, first = newton.root(F, x0), np.abs(F(np.array(x0, float))).max()
    assert result.success and np.abs(F(result.x)).max() < 1e-14 * first


@pytest.mark.parametrize(
    ("F", "x0"),
    [
        (lambda x: np.exp(-x), 700),
        (lambda x: np.exp(-x), 800),
        (lambda x: np.exp(-x * x), 20),
        (lambda x: [np.tanh(x[0]) - 1, x[1] - 1], [25, 0]),
    ],
)
def test_a_tail_that_is_rounded_to_zero_is_no_root(F, x0):
    assert not newton.root(F, x0).success


def test_a_function_that_is_zero_on_a_half_line_has_roots():
    assert newton.root(lambda x: np.maximum(x, 0), -3).success


def bent(p):
    return (p[0] - 0.5) ** 2 + 100 * (p[1] - 1.2 * p[0] ** 2) ** 2


@pytest.mark.parametrize("method", ["newton", "natural"])
@pytest.mark.parametrize(
    "J",
    [
        lambda p: 1e8 + bent(p),
        lambda p: (1e9 + bent(p)) - 1e9,
        lambda p: bent(p) + 1e-7 * np.sin(1e15 * p[0] + 3e14 * p[1]),
        lambda p: (p[0] - 0.5) ** 2 - np.exp(-2e3 * (p[2] - 0.2) ** 2),
    ],
)
def test_weights_despite_offsets_noise_and_plateaus(method, J):
    result = newton.minimize_simplex(J, [0.1, 0.1, 0.8], method=method)
    assert result.success
    np.testing.assert_allclose(result.x, [0.5, 0.3, 0.2], atol=2e-3)


@pytest.mark.parametrize("method", ["newton", "natural"])
def test_weights_lost_in_noise_are_no_success(method):
    rng = np.random.default_rng(0)
    result = newton.minimize_simplex(
        lambda p: bent(p) + rng.normal(0, 0.3), [1, 1, 8], method=method
    )
    assert not result.success
