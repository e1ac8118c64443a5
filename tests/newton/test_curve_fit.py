"""Curve fits as users ask for them, against closed forms and SciPy."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, optimize, stats

import thalweg
from benchmarks.problems.curves import CURVES, curves, decay
from thalweg import curve_fit

X = np.linspace(0, 5, 30)
NOISE = np.random.default_rng(0).normal(size=30)
Y = decay(X, 4, 1.3, 1) + 0.1 * NOISE
DESIGN = np.column_stack([X, X**0])


def line(x, slope, offset):
    return slope * x + offset


def same(fit, other):
    np.testing.assert_allclose([fit.x, fit.std], [other.x, other.std], rtol=1e-5)
    return fit.dof == other.dof


@pytest.mark.parametrize("curve", list(curves(0, 1.3)), ids=CURVES)
def test_everyday_curves_agree_with_scipy(curve):
    fit = curve_fit(curve.model, curve.x, curve.y, curve.start)
    p, cov = optimize.curve_fit(curve.model, curve.x, curve.y, curve.truth, ftol=1e-14, xtol=1e-14)
    assert fit.success and not fit.poor and fit.nfev < 20 * len(p) + 30
    np.testing.assert_allclose((fit.x - p) / fit.std, 0, atol=2e-4)
    np.testing.assert_allclose(fit.std, np.sqrt(cov.diagonal()), rtol=1e-3)


def test_a_line_has_the_textbook_intervals_and_bands():
    y, new = 2 * X + NOISE, np.array([-1.0, 2, 9])
    fit, known = curve_fit(line, X, y), stats.linregress(X, y)
    t, s = stats.t.ppf(0.95, 28), np.linalg.norm(y - line(X, *known[:2])) / 28**0.5
    assert fit.names == ("slope", "offset") and fit.noise == pytest.approx(s)
    assert fit.interval("slope", 0.9) == pytest.approx(
        known.slope + t * known.stderr * np.array([-1, 1]), rel=1e-4
    )
    leverage = 1 / 30 + (new - X.mean()) ** 2 / (30 * X.var())
    for extra in (0, 1):
        low, high = fit.band(new, 0.9, prediction=bool(extra))
        np.testing.assert_allclose((high - low) / 2, t * s * np.sqrt(leverage + extra), rtol=1e-6)
        np.testing.assert_allclose((high + low) / 2, line(new, *known[:2]), rtol=1e-6)
    assert type(fit) is type(thalweg.laplace(lambda x: x @ x, [1])) and np.isnan(fit.p_value)


@pytest.mark.parametrize("sigma", [0.7, 0.5 + X / 5, linalg.toeplitz(0.6 ** np.arange(30))])
@pytest.mark.parametrize("absolute", [True, False])
def test_sigma_gives_generalised_least_squares_on_the_present_data(sigma, absolute):
    y, kept = np.where(np.arange(30) == 4, np.nan, 2 * X + NOISE), np.arange(30) != 4
    cov = sigma if np.ndim(sigma) == 2 else np.diag(sigma**2 + 0 * X)
    A, weights = DESIGN[kept], np.linalg.inv(cov[kept][:, kept])
    spread = np.linalg.inv(A.T @ weights @ A)
    p = spread @ A.T @ weights @ y[kept]
    chi2 = (y[kept] - A @ p) @ weights @ (y[kept] - A @ p)
    fit, scale = curve_fit(line, X, y, None, sigma, absolute), 1 if absolute else chi2 / 27
    np.testing.assert_allclose((fit.x - p) / fit.std, 0, atol=1e-5)
    np.testing.assert_allclose(fit.cov, spread * scale, rtol=1e-6)
    assert fit.reduced_chi2 == pytest.approx(chi2 / 27)
    np.testing.assert_allclose(fit.curve.residuals, y - DESIGN @ p, atol=1e-6)
    np.testing.assert_allclose(fit.curve.sigma[kept] ** 2, cov.diagonal()[kept] * scale)


def test_a_profile_interval_is_where_the_f_test_rejects():
    y = Y + 0.5 * NOISE
    fit = curve_fit(decay, X, y)
    low, high = fit.interval("rate")
    for rate in (low, high):
        squares = np.linalg.lstsq(np.column_stack([np.exp(-rate * X), X**0]), y)[1][0]
        assert (squares / fit.chi2 - 1) * 27 == pytest.approx(stats.f.ppf(0.95, 1, 27), rel=1e-3)
    assert high - fit.x[1] > 1.3 * (fit.x[1] - low)


def test_an_interval_that_the_data_leave_open_has_no_end():
    x = np.arange(1.0, 9)
    fit = curve_fit(lambda x, top, rate: -top * np.expm1(-rate * x), x, [0.9] + [1] * 7, sigma=0.1)
    low, high = fit.interval("rate")
    assert 1 < low < fit.x[1] and high == np.inf


def test_predictions_are_right_in_a_valley_that_bends():
    def three(x, *p):
        return np.exp(-np.outer(x, p[3:])) @ p[:3]

    x, truth = np.linspace(0, 1.2, 25), np.array([0.3, 1, 1.4, 0.8, 2.7, 5.2])
    y = three(x, *truth)
    terms = np.exp(-np.outer(x, truth[3:]))
    leverage = (np.linalg.qr(np.hstack([terms, x[:, None] * terms]))[0] ** 2).sum(axis=1)
    for fit in (
        curve_fit(three, x, y, 1.1 * truth, 2e-4),
        thalweg.laplace(lambda p: np.sum((three(x, *p) - y) ** 2) / 2e-4**2 / 2, truth),
    ):
        expected, straight = 2e-4 * leverage**0.5, np.random.default_rng(0).multivariate_normal
        np.testing.assert_allclose(fit.propagate(lambda p: three(x, *p)).std, expected, rtol=5e-3)
        ratios = [
            np.std([three(x, *p) for p in draws], axis=0) / expected
            for draws in (fit.sample(1000, rng=0), straight(fit.x, fit.cov, 100))
        ]
        assert np.abs(ratios[0] - 1).max() < 0.15 and ratios[1].max() > 10


def test_draws_that_cannot_follow_the_density_come_with_a_warning():
    fit = thalweg.laplace(lambda x: x @ x + 1e4 * (x @ x) ** 2, np.ones(3))
    with pytest.warns(UserWarning, match="use propagate"):
        fit.sample(5)


@pytest.mark.parametrize(
    "options",
    [
        {"fixed": {"level": 1.2}},
        {"p0": [1, 1, 1.2], "fixed": "level"},
        {"p0": {"level": 1.2, "height": 3}, "fixed": ["level"]},
        {"bounds": {"level": (1.2, 1.2)}},
        {"bounds": {"level": (1.2, None)}},
        {"bounds": ([0, 0, 1.2], np.inf)},
        {"p0": [9, 9, 9], "bounds": [(None, None), (0, 9), (1.2, 9)]},
    ],
)
def test_fixed_and_bounded_parameters(options):
    fit = curve_fit(decay, X, Y, **options)
    held = curve_fit(lambda x, height, rate: decay(x, height, rate, 1.2), X, Y)
    assert fit.success and fit.x[2] == 1.2 and not fit.std[2] > 0 and fit.dof == 28
    np.testing.assert_allclose([fit.x[:2], fit.std[:2]], [held.x, held.std], rtol=1e-4)
    np.testing.assert_allclose(fit.band(X), held.band(X), rtol=1e-4)
    assert fit.interval("level").low == 1.2


def test_two_parameters_take_bounds_either_way_round():
    for bounds in ([(0, 1.5), (2, 9)], ([0, 2], [1.5, 9]), optimize.Bounds([0, 2], [1.5, 9])):
        assert curve_fit(line, X, 2 * X + 5, [1, 3], bounds=bounds).x[0] == 1.5
    assert curve_fit(line, X, 2 * X, [1, 1], bounds=((0, 0), (1.5, 9))).x[0] == 1.5
    with pytest.raises(ValueError, match="could be two"):
        curve_fit(line, X, X, [1, 3], bounds=np.array([(0, 1.5), (2, 9)]))


def test_names_and_starts_come_from_the_signature():
    def model(x, height, rate=2.5, kind="fast", *, level=1.0):
        starts.append((height, rate))
        return decay(x, height, rate, level)

    starts = []
    assert curve_fit(model, X, Y).names == ("height", "rate") and starts[0] == (1, 2.5)
    assert curve_fit(model, X, Y, [3]).names == ("height",)
    fit = curve_fit(lambda x, *c: np.polyval(c, x), X, Y, [0, 0, 0])
    assert fit.names == ("c[0]", "c[1]", "c[2]")
    np.testing.assert_allclose(fit.cov, np.polyfit(X, Y, 2, cov=True)[1], rtol=1e-5)


def test_tables_with_gaps_and_shuffled_rows():
    table = pd.DataFrame({"t": X, "y": Y, "error": 0.1 + X / 50, "note": None}, np.arange(30) * 7)
    table.loc[14, "t"] = table.loc[21, ["y", "error"]] = np.nan
    clean = table.drop([14, 21])
    expected = curve_fit(decay, *clean[["t", "y"]].to_numpy().T, sigma=clean.error.to_numpy())
    mixed, nullable = table.sample(frac=1, random_state=0), table.convert_dtypes()
    for x, y, sigma in [
        (mixed.t, table.y, mixed.error[::-1]),
        (nullable.t, nullable.y, nullable.error),
        (table.t.tolist(), np.ma.masked_invalid(table.y.to_numpy()), table.error.tolist()),
    ]:
        assert same(curve_fit(decay, x, y, sigma=sigma), expected)
    for x in (mixed, table.to_dict("series")):
        fit = curve_fit(lambda x, *p: decay(x["t"], *p), x, table.y, [1, 1, 1], table.error)
        assert same(fit, expected)
    assert pickle.loads(pickle.dumps(fit)).predict({"t": 0.0}).value == fit.x[0] + fit.x[2]


def test_a_missing_x_is_left_out_even_if_the_model_hides_it():
    def model(x, low, high):
        return np.where(x[0] < 2, low, high) * x[1]

    gaps = np.where(X[3] == X, np.nan, X)
    assert same(
        curve_fit(model, (gaps, 1 + X), Y),
        curve_fit(model, np.delete([X, 1 + X], 3, axis=1), np.delete(Y, 3)),
    )


def test_several_outputs_are_matched_by_column():
    def model(x, rate):
        return pd.DataFrame({"left": np.exp(-rate * x), "made": -np.expm1(-rate * x)})

    y = model(X, 0.7)[["made", "left"]]
    fit = curve_fit(model, X, y, sigma={"left": 0.1, "made": 0.2})
    information = np.sum((X * y.left) ** 2) * (0.1**-2 + 0.2**-2)
    assert fit["rate"] == pytest.approx((0.7, information**-0.5))
    np.testing.assert_allclose(fit.predict().value, y, atol=1e-9)


@pytest.mark.parametrize("sigma", [None, 0.1])
def test_a_model_that_misses_the_data_is_called_poor(sigma):
    order = np.random.default_rng(0).permutation(30)
    fit = curve_fit(line, X[order], Y[order], sigma=sigma)
    assert fit.success and fit.poor and "too poor" in fit.message
    assert not curve_fit(decay, X, Y, sigma=sigma).poor
    assert not curve_fit(decay, X, decay(X, 4, 1.3, 1), sigma=sigma).poor


def test_a_redundant_model_still_has_its_band():
    fit = curve_fit(lambda x, a, b, rate, level: decay(x, a * b, rate, level), X, Y)
    plain = curve_fit(decay, X, Y)
    assert fit.success and fit.dof == 27 and list(*fit.undetermined) == ["a", "b"]
    np.testing.assert_allclose(fit.std, [np.inf, np.inf, *plain.std[1:]], rtol=1e-4)
    np.testing.assert_allclose(fit.band(X), plain.band(X), rtol=1e-4)


def test_too_few_data_for_an_estimate_of_sigma():
    fit = curve_fit(line, [0, 1], [1, 3])
    assert fit.success and np.isnan(fit.std).all() and "need sigma" in fit.message
    assert curve_fit(line, [0, 1], [1, 3], sigma=1).std == pytest.approx([2**0.5, 1])


@pytest.mark.parametrize(
    ("model", "options", "words"),
    [
        (line, {"p0": [1]}, "p0 has 1 entries"),
        (line, {"p0": {"slop": 1}}, "'slop'"),
        (line, {"p0": [1, np.nan]}, r"p0\[1\] is not finite"),
        (line, {"fixed": "ofset"}, "no parameter 'ofset'"),
        (line, {"p0": [5, 5], "bounds": {"slope": (0, 1)}}, "bounds of slope"),
        (line, {"sigma": 1e170}, "change their units"),
        (line, {"sigma": X}, "sigma must be positive"),
        (line, {"jac": lambda x, *p: DESIGN.T}, r"jac must return the shape \(30, 2\)"),
        (lambda x, *p: x, {}, "p0 is needed"),
        (lambda x, a: a * x[1:], {}, r"shape \(30,\), not \(29,\)"),
        (lambda x, a: a * x * 1j, {}, "real numbers"),
        (lambda x, a: None, {}, "returned None"),
    ],
)
def test_bad_input_is_named(model, options, words):
    with pytest.raises((ValueError, thalweg.ObjectiveError), match=words):
        curve_fit(model, X, Y, **options)


def test_a_fit_keeps_its_data_when_their_buffers_are_reused():
    x, y = X.copy(), Y.copy()
    fit = curve_fit(decay, x, y)
    before, x[:], y[:] = fit.interval("rate"), 0, 0
    assert fit.interval("rate") == before and (fit.curve.y == Y).all()


@pytest.mark.parametrize(
    ("degree", "origin", "unit", "size"),
    [
        (2, 9444, 1.8e5, 1),
        (3, 10, 1e10, 1),
        (2, 1e4, 1e9, 1e-12),
        (3, 0, 1e-9, 1),
        (3, 30, 1e-8, 1),
        (4, 0, 3e-9, 1),
        (4, 0, 2e-10, 1e6),
    ],
)
def test_a_start_of_one_is_enough_for_a_polynomial_in_any_units(degree, origin, unit, size):
    u, start = X / 5, np.ones(degree + 1)
    x, y = (u + origin) * unit, size * (1 + u**2 + 0.1 * NOISE)
    p, cov = np.polyfit(u, y, degree, cov=True)
    for fit in (
        curve_fit(lambda x, *p: np.polyval(p, x), x, y, start),
        thalweg.newton.least_squares(lambda p: np.polyval(p, x) - y, start),
    ):
        assert fit.success and fit.fun / np.sum((np.polyval(p, u) - y) ** 2) < 1.001
        assert fit.std[0] * unit**degree / cov[0, 0] ** 0.5 == pytest.approx(1, rel=0.05)


def test_a_stray_observation_is_named():
    y = Y.copy()
    assert "observation" not in curve_fit(decay, X, y).message
    y[3], y[20] = np.nan, 3.0
    assert "observation [20] misses by" in curve_fit(decay, X, y).message


def test_functions_may_take_the_parameters_by_name():
    def residuals(slope, offset):
        return line(X, slope, offset) - Y

    start, expected = {"offset": 0, "slope": 1}, curve_fit(line, X, Y, sigma=1)
    for fit in (
        thalweg.newton.least_squares(residuals, start, sigma=1),
        thalweg.laplace(lambda slope, offset: np.sum(residuals(slope, offset) ** 2) / 2, start),
    ):
        assert fit["slope"] == pytest.approx(expected["slope"], rel=1e-3)
    assert thalweg.laplace(lambda a: (a["a"] - 1) ** 2 + a["b"] ** 2, {"a": 0, "b": 1}).success
    with pytest.raises(ValueError, match="a start for 'width'"):
        thalweg.newton.least_squares(residuals, start | {"width": 1})


def test_rare_draws_do_not_run_into_a_wall():
    fit = thalweg.laplace(lambda x: x[0] ** 2 / 2 + 1e4 * max(x[0] - 2.5, 0) ** 2, [1.0])
    draws = fit.sample(3000, rng=0)
    assert draws.max() < 2.6 and draws.min() < -2.6
