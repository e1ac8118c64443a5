import math

import numpy as np
import pytest
from scipy import optimize, special, stats

from benchmarks.problems.data import LINEAR_MODELS, linear_model
from thalweg import laplace

POSITIVE = [(0, None), (None, None)]


def ellipse(x):
    return (x[0] ** 2 / 0.01**2 + x[1] ** 2 / 10**2) / 2


def coshes(x):
    return np.cosh(x[0] / 1e-5) + np.cosh(x[1] / 1e3)


@pytest.mark.parametrize(
    ("f", "x0", "std"),
    [
        (ellipse, [0, 0], [0.01, 10]),
        (ellipse, [50, -3000], [0.01, 10]),
        (lambda x: 1e12 + ellipse(x), [1, 1], [0.01, 10]),
        (coshes, [0, 0], [1e-5, 1e3]),
        (coshes, [3e-4, -2e4], [1e-5, 1e3]),
        (optimize.rosen, [-1.2, 1], np.sqrt([0.5, 2.005])),
        (lambda x: 1e9 * optimize.rosen(x), [-1.2, 1], np.sqrt([0.5e-9, 2.005e-9])),
        (lambda x: 1e-9 * ellipse(x), [1, 1], np.array([0.01, 10]) * 1e9**0.5),
        (lambda x: (x[0] ** 2 - 1) ** 2 + x[1] ** 2 / 2, [0, 0], [8**-0.5, 1]),
        (lambda x: x[0] - 3 * math.log(x[0]), 100, [3**0.5]),
        (lambda x: 5 * np.log1p((100 * (x[0] - 1.7e9)) ** 2), 1.7e9 + 1, [0.01 / 10**0.5]),
    ],
)
def test_known_errors(f, x0, std):
    fit = laplace(f, x0)
    assert fit.success
    np.testing.assert_allclose(fit.std, std, rtol=1e-3)


def test_a_gaussian_is_recovered_with_its_evidence_and_samples():
    rng = np.random.default_rng(0)
    root, mean = rng.normal(size=(4, 4)) * [1e-2, 1, 1, 1e2], rng.normal(size=4)
    cov = root.T @ root
    density = stats.multivariate_normal(mean, stats.Covariance.from_precision(np.linalg.inv(cov)))
    fit, std = laplace(lambda x: 7 - density.logpdf(x), np.zeros(4)), np.sqrt(cov.diagonal())
    np.testing.assert_allclose((fit.mean - mean) / std, 0, atol=1e-6)
    np.testing.assert_allclose(fit.cov, cov, rtol=1e-6)
    np.testing.assert_allclose(fit.correlation, cov / np.outer(std, std), atol=1e-7)
    assert fit.log_evidence == pytest.approx(-7, abs=1e-6)
    draws = (fit.sample(20_000, rng=0) - mean) / std
    np.testing.assert_allclose(draws.T @ draws / len(draws), fit.correlation, atol=0.03)
    assert (fit.sample(3, rng=1) == fit.sample(3, rng=1)).all() and "log evidence" in repr(fit)


def test_the_evidence_of_a_gamma_density_is_stirlings_formula():
    fit = laplace(lambda x: x[0] - 20 * np.log(x[0]), 1.0, bounds=(0, None))
    assert fit.log_evidence == pytest.approx(math.log(40 * math.pi) / 2 + 20 * math.log(20) - 20)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("given", [0, 1, 2])
def test_badly_scaled_logistic_fits(seed, given):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(300, 6)) + seed * rng.normal(size=(300, 1))
    y, X = rng.random(300) < special.expit(X[:, 0] - X[:, 1]), X * np.logspace(-5, 5, 6)

    def hess(b):
        return X.T * (special.expit(X @ b) * special.expit(-X @ b)) @ X

    def jac(b):
        return (special.expit(X @ b) - y) @ X

    fit = laplace(
        lambda b: np.logaddexp(0, X @ b).sum() - y @ X @ b, np.zeros(6), *[jac, hess][:given]
    )
    mode = fit.mean - np.linalg.solve(hess(fit.mean), jac(fit.mean))
    np.testing.assert_allclose((fit.mean - mode) / fit.std, 0, atol=1e-4)
    np.testing.assert_allclose(fit.std, np.linalg.inv(hess(mode)).diagonal() ** 0.5, rtol=5e-4)


def test_a_parabola_in_calendar_years():
    powers = np.vander(np.linspace(1990, 2020, 30), 3)
    y = np.random.default_rng(0).normal(size=30)
    fit = laplace(lambda b: ((powers @ b - y) ** 2).sum() / 2, np.zeros(3))
    expected = np.linalg.norm(np.linalg.inv(np.linalg.qr(powers)[1]), axis=1)
    np.testing.assert_allclose(fit.std, expected, rtol=1e-4)


@pytest.mark.parametrize(
    ("f", "flat"),
    [
        (lambda x: (x[0] + x[1] - 1) ** 2, [1, 1]),
        (lambda x: np.cosh(x[0] + 3e6 * x[1] - 3e6 + x[2]), [1, 1]),
        (lambda x: 50 * (x[0] * x[1] - 2 + x[2]) ** 2 + 3, [1, 1]),
        (lambda x: x[0] ** 2, [0, 1]),
        (lambda x: x[0] ** 4 + x[1] ** 2, [1, 0]),
        (lambda x: np.exp(-x[0]) + x[1] ** 2, [1, 0]),
        (lambda x: abs(x[0]) + x[1] ** 2, [1, 0]),
    ],
)
def test_flat_directions_get_no_finite_error_and_the_rest_keep_theirs(f, flat):
    fit = laplace(lambda x: f(x) + x[2] ** 2 / 2, [1, 1, 1])
    assert fit.flat.tolist() == np.isinf(fit.std).tolist() == [*flat, 0]
    assert fit.std[2] == pytest.approx(1, rel=1e-3)
    assert "flat" in fit.message and math.isnan(fit.log_evidence)
    with pytest.raises(ValueError, match="flat"):
        fit.sample(1)


def test_an_exact_singular_hessian_is_flat_too():
    a = np.array([0.1, 0.7])
    fit = laplace(
        lambda x: (a @ x) ** 2 / 2, [1, 1], lambda x: a * (a @ x), lambda x: np.outer(a, a)
    )
    assert fit.flat.all()


@pytest.mark.parametrize("x0", [(0, 1), (1, 1), (50, -9)])
@pytest.mark.parametrize("centre", [-1, 0, 0.003, 3])
def test_bounds_are_kept_and_flagged(centre, x0):
    def f(x):
        assert x[0] >= 0
        return ((x[0] - centre) ** 2 + (x[1] - x[0]) ** 2) / 2

    fit = laplace(f, x0, bounds=POSITIVE)
    assert fit.success and not fit.details.failures
    np.testing.assert_allclose(fit.mean, max(centre, 0), atol=1e-3)
    np.testing.assert_allclose(fit.std, [1, 2**0.5] if centre > 0 else [np.nan, 1], rtol=1e-3)
    assert fit.at_bound.tolist() == [centre <= 0, False]
    assert ("bound" in fit.message) == (centre < 3)


@pytest.mark.parametrize("seed", range(15))
def test_bounded_least_squares_agree_with_scipy(seed):
    rng = np.random.default_rng(seed)
    A, y = rng.normal(size=(20, 6)) + 2 * rng.normal(size=(20, 1)), 4 * rng.normal(size=20)
    expected = optimize.lsq_linear(A, y, (0, 1), method="bvls")
    fit = laplace(
        lambda x: ((A @ x - y) ** 2).sum() / 2, rng.random(6), bounds=optimize.Bounds(0, 1)
    )
    np.testing.assert_allclose(fit.mean, expected.x, atol=1e-3)
    free = ~fit.at_bound
    assert (free == (expected.active_mask == 0)).all()
    np.testing.assert_allclose(
        fit.cov[free][:, free], np.linalg.inv(A.T[free] @ A[:, free]), atol=1e-6
    )


def test_fixed_parameters_have_no_error():
    fit = laplace(ellipse, [0.4, 1], bounds=[(0.4, 0.4), (None, None)])
    np.testing.assert_allclose(fit.std, [0, 10])
    assert not fit.at_bound.any() and (fit.sample(5, rng=0)[:, 0] == 0.4).all()
    assert laplace(ellipse, [1, 1], bounds=[(1, 1)] * 2).std.tolist() == [0, 0]


@pytest.mark.parametrize("noise", [1e-8, 1e-6, 1e-4, 1e-2, 1])
def test_noise_never_gives_a_small_false_error(noise):
    rng = np.random.default_rng(0)
    for _ in range(8):
        fit = laplace(lambda x: coshes(x) + rng.normal(0, noise), [1e-5, 500])
        wrong = np.abs(fit.std / [1e-5, 1e3] - 1)
        assert (wrong < 0.2).all() or (
            noise > 1e-4 and not np.isfinite(fit.std[wrong >= 0.2]).any()
        )


@pytest.mark.parametrize("f", [lambda x: x[0] + x[1] ** 2, lambda x: math.nan, lambda x: -x @ x])
def test_no_mode_gives_no_errors(f):
    fit = laplace(f, [1, 1])
    assert not fit.success and np.isnan(fit.std).all()


@pytest.mark.parametrize(
    ("bounds", "words"),
    [
        ([(0, 2)], "2 .low, high"),
        ([(2, 0), (0, 2)], r"x\[0\].*reversed"),
        ([(0, 2), (3, 4)], r"x0\[1\]"),
    ],
)
def test_bad_bounds_are_named(bounds, words):
    with pytest.raises(ValueError, match=words):
        laplace(ellipse, [1, 1], bounds=bounds)


@pytest.mark.parametrize("seed", range(104, 108))
def test_a_plain_fit_takes_one_hessian_and_no_walks(seed):
    f, x0, std = linear_model(np.random.default_rng(seed), **next(iter(LINEAR_MODELS.values())))
    fit = laplace(f, x0)
    assert fit.nfev < 300 and fit.std == pytest.approx(std, rel=1e-3)
