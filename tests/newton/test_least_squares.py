"""Least squares that are awkward: in their units, bounds, noise, plateaus and saddles."""

import numpy as np
import pytest
from scipy import integrate, optimize

from benchmarks.problems.curves import decay, peak
from thalweg import curve_fit
from thalweg.newton import least_squares

X = np.linspace(0, 10, 40)
NOISE = np.random.default_rng(1).normal(size=40)
PEAK, DECAY = peak(X, 5, 4, 1, 2) + 0.1 * NOISE, decay(X, 4, 0.6, 1) + 0.05 * NOISE


def agree(fit, p, std, within=1e-3):
    assert fit.success
    np.testing.assert_allclose((fit.x - p) / std, 0, atol=within)
    np.testing.assert_allclose(fit.std, std, rtol=within)


def reference(model, y, start):
    p, cov = optimize.curve_fit(model, X, y, start, ftol=1e-14, xtol=1e-14)
    return p, np.sqrt(cov.diagonal())


@pytest.mark.parametrize(
    ("x_unit", "origin", "y_unit", "level"),
    [(1e-12, 0, 1e20, 0), (1e9, 0, 1e-30, 0), (1, 1.7e9, 1, 0), (1, 0, 1, 1e8), (1, -4, 1, -2)],
)
@pytest.mark.parametrize("data_are_known", [True, False])
def test_units_and_origins_do_not_matter(x_unit, origin, y_unit, level, data_are_known):
    units, shift = np.array([y_unit, x_unit, x_unit, y_unit]), np.array([0, origin, 0, level])
    x, y, start = X * x_unit + origin, PEAK * y_unit + level, [4, 4.5, 1.5, 2] * units + shift
    p, std = reference(peak, PEAK, [5, 4, 1, 2])
    if data_are_known:
        fit = curve_fit(peak, x, y, start)
    else:
        fit = least_squares(lambda p: peak(x, *p) - y, start)
    agree(fit, p * units + shift, std * units)


@pytest.mark.parametrize("degree", [2, 3])
def test_a_polynomial_in_calendar_years(degree):
    powers = np.vander(1985 + 4 * X, degree + 1)
    Q, R = np.linalg.qr(powers)
    fit = least_squares(lambda c: powers @ c - NOISE, np.zeros(degree + 1), sigma=1)
    agree(fit, np.linalg.solve(R, NOISE @ Q), np.linalg.norm(np.linalg.inv(R), axis=1), 0.01)


@pytest.mark.parametrize(
    ("residuals", "x0", "x"),
    [
        (lambda x: [10 * (x[1] - x[0] ** 2), 1 - x[0]], [-120, 100], [1, 1]),
        (lambda x: [x[0] - 1e6, x[1] - 2e-6, x[0] * x[1] - 2], [1, 1], [1e6, 2e-6]),
        (lambda x: [np.sinh(x[0] + x[1]), x[0] - x[1], x[0] ** 3], [1, 2], [0, 0]),
        (lambda x: decay(X, *x) - decay(X, 4, 0.6, 1), [1, 1, 1], [4, 0.6, 1]),
    ],
)
def test_exact_data_are_met_to_rounding(residuals, x0, x):
    fit = least_squares(residuals, x0)
    assert fit.success and fit.nfev < 300
    np.testing.assert_allclose(fit.x, x, rtol=1e-13, atol=1e-15)


@pytest.mark.parametrize("seed", range(12))
def test_bounds_are_kept_and_agree_with_scipy(seed):
    def residuals(x):
        assert (x >= 0).all() and (x <= 1).all()
        return A @ x - y

    rng = np.random.default_rng(seed)
    A, y = rng.normal(size=(20, 6)) + 2 * rng.normal(size=(20, 1)), 4 * rng.normal(size=20)
    expected = optimize.lsq_linear(A, y, (0, 1), method="bvls")
    fit = least_squares(residuals, rng.random(6).round(seed % 2), bounds=(0, 1), sigma=1)
    free = expected.active_mask == 0
    assert fit.success and not fit.details.failures and (fit.at_bound != free).all()
    np.testing.assert_allclose(fit.x, expected.x, atol=1e-6)
    np.testing.assert_allclose(fit.cov[free][:, free], np.linalg.inv(A.T[free] @ A[:, free]), 1e-5)


@pytest.mark.parametrize(
    "spoil",
    [
        np.float32,
        lambda y: y.round(5),
        lambda y: y + 1e-6 * np.sin(1e12 * y),
    ],
)
def test_a_model_with_rounding_or_noise(spoil):
    fit = curve_fit(lambda x, *p: spoil(decay(x, *p)), X, DECAY, [1, 1, 0])
    agree(fit, *reference(decay, DECAY, [4, 0.6, 1]), 0.03)


def test_a_model_from_an_adaptive_solver():
    def solved(t, height, rate, level):
        return integrate.odeint(lambda y, _: rate * (level - y), height + level, t, rtol=1e-5)

    agree(curve_fit(solved, X, DECAY), *reference(decay, DECAY, [4, 0.6, 1]), 0.03)


@pytest.mark.parametrize("start", [[1, 300, 0], [0, 1, 0], [0, 0, 0], [1e-20, 1, 1e-20]])
def test_a_start_on_a_plateau_is_left(start):
    agree(curve_fit(decay, X, DECAY, start), *reference(decay, DECAY, [4, 0.6, 1]))


def test_a_saddle_is_left():
    def twins(x, a, fast, b, slow):
        return decay(x, a, fast, 0) + decay(x, b, slow, 0)

    fit = curve_fit(twins, X, twins(X, 3, 2, 1, 0.2))
    np.testing.assert_allclose(sorted(fit.x), [0.2, 1, 2, 3])
    y = peak(X, 1, 3, 0.7, 0) + peak(X, 1, 7, 0.7, 0)
    fit = curve_fit(lambda x, centre: peak(x, 1, centre, 0.7, 0), X, y, 5)
    assert fit.success and abs(fit.x[0] - 5) == pytest.approx(2, abs=0.01)


@pytest.mark.parametrize(
    ("residuals", "x0"),
    [
        (lambda p: [1, np.exp(-p[0])], [0]),
        (lambda p: p[0] * X / (1 + p[1] ** 2 + X) - X - 0.01 * X**2, [1, 1]),
        (lambda p: 1 / (1 + np.exp(p[0] * (5 - X))) - 1.2 * (X > 5) + 0.1, [1]),
        (lambda p: [p[0] - 2 if p[0] < 1 else np.nan, p[1] - p[0]], [0, 0]),
        (lambda p: np.log(p[0] - X), [3]),
    ],
)
def test_no_minimum_is_no_success(residuals, x0):
    fit = least_squares(residuals, x0, sigma=1)
    assert not fit.success and np.isnan(fit.std).all()


def test_a_peak_that_leaves_the_data_is_no_success():
    fit = curve_fit(
        lambda x, centre, level: peak(x, 5, centre, 1, level),
        X,
        0 * X + NOISE / 9 - X / 20,
        [11, 0],
    )
    assert not fit.success


def test_a_given_jacobian_is_used_and_a_wrong_one_is_caught():
    def jac(x, height, rate, level):
        return np.column_stack([np.exp(-rate * x), -height * x * np.exp(-rate * x), x**0])

    expected, fit = reference(decay, DECAY, [4, 0.6, 1]), curve_fit(decay, X, DECAY, jac=jac)
    agree(fit, *expected)
    assert fit.nfev < 3 * fit.details.njev and "jac" not in fit.message
    for factors in ([1, 2, 1], [1, -1, 1]):
        fit = curve_fit(decay, X, DECAY, jac=lambda x, *p, k=factors: jac(x, *p) * k)
        agree(fit, *expected)
        assert "jac disagrees" in fit.message


def test_dicts_arguments_reused_buffers_and_failures():
    def residuals(p, y):
        if p["rate"] > 0.6001 and p["height"] < 3:
            raise RuntimeError("diverged")
        return np.subtract(decay(X, **p), y, out=buffer)

    buffer = np.empty(40)
    fit = least_squares(residuals, {"height": 1, "rate": 0.6, "level": 0}, args=(DECAY,))
    agree(fit, *reference(decay, DECAY, [4, 0.6, 1]))
    assert fit.propagate(lambda p: 2 * p["rate"]).std == pytest.approx(2 * fit["rate"].std)


def test_the_limit_on_steps_holds():
    fit = curve_fit(peak, X, PEAK, max_iter=2)
    assert fit.status == "budget spent" and fit.nit == 2 and np.isnan(fit.std).all()


def test_a_minimum_on_a_kink():
    def broken(x, level, slope, knee):
        return level + slope * np.maximum(x - knee, 0)

    x = np.linspace(0, 10, 41)
    y = broken(x, 1, 1, 4.1) + 0.5 * np.random.default_rng(36).normal(size=41)
    fit, least = (
        curve_fit(broken, x, y, [0, 1, 5]),
        np.polyfit(broken(x, 0, 1, 4.25), y, 1, full=True),
    )
    assert fit.success and fit.chi2 == pytest.approx(least[1][0], rel=1e-9)


def test_an_interval_is_right_where_the_standard_error_is_far_too_large():
    y = NOISE - X / 10
    squared = curve_fit(lambda x, root, level: root**2 * x + level, X, y, sigma=1)
    plain = curve_fit(lambda x, k, level: k * x + level, X, y, sigma=1, bounds={"k": (0, None)})
    assert squared.interval("root").high ** 2 == pytest.approx(plain.interval("k").high, rel=1e-3)


def test_hundreds_of_parameters_take_few_steps():
    rng = np.random.default_rng(0)
    A = rng.normal(size=(600, 120)) / 11
    y = np.tanh(A @ rng.normal(size=120)) + 0.05 * rng.normal(size=600)
    fit = least_squares(lambda p: np.tanh(A @ p) - y, np.zeros(120))
    assert fit.success and fit.nfev < 15 * 120 and fit.noise == pytest.approx(0.05, rel=0.1)
