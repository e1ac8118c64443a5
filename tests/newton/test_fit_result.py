"""What every fit can do: names, intervals, propagation, and saying what is wrong with it."""

import pickle
import threading

import numpy as np
import pytest
from scipy import optimize, stats

from thalweg import laplace
from thalweg.newton.fits import Gaussian, Parameters, fit_at

Z = stats.norm.ppf(0.975)
J = np.array([[1.0, 2, 0], [2, 4, 0], [0, 0, 3e-9], [1, 2, 4e-9]])


def normal(cov):
    return Gaussian(np.linalg.cholesky(cov).T, np.empty((0, len(cov))))


def built(gaussian, bounds=None, **more):
    parameters = Parameters([1.0, 2, 3], list("abc"), bounds)
    return fit_at(parameters, parameters.x0, gaussian, fun=0.0, method="", nfev=1, nit=1, **more)


def counts(p):
    """A rate with 3 counts, and a level that follows its square."""
    return p["rate"] - 3 * np.log(p["rate"]) + 50 * (p["level"] - p["rate"] ** 2) ** 2


def test_a_profile_interval_is_the_likelihood_ratio_interval():
    fit = laplace(counts, {"level": 1, "rate": 1}, bounds={"rate": (0, None)})

    def excess(rate):
        return rate - 3 - 3 * np.log(rate / 3) - Z**2 / 2

    ends = optimize.brentq(excess, 0.01, 3), optimize.brentq(excess, 3, 30)
    assert fit.interval("rate") == pytest.approx(ends, rel=1e-3)
    assert fit["rate"] == pytest.approx((3, 3**0.5), rel=1e-3) and "rate" in repr(fit)
    assert fit.frame().loc["level", "value"] == pytest.approx(9, rel=1e-4)
    assert pickle.loads(pickle.dumps(fit)).interval(1) == fit.interval("rate")


def test_intervals_at_a_bound_when_fixed_and_when_flat():
    fit = laplace(
        lambda x: (x[0] + 1) ** 2 / 2 + x[1] ** 2,
        [1, 1, 1],
        bounds={"a": (0, None)},
        names="abc",
        fixed={"b": 4},
    )
    assert fit.interval("a") == pytest.approx((0, np.hypot(1, Z) - 1), abs=1e-4)
    assert fit.interval("b") == (4, 4) and fit.interval("c") == (-np.inf, np.inf)


def test_a_fit_is_pickled_even_if_its_function_cannot_be():
    fit = laplace(lambda x, lock: x @ x, [1.0], args=(threading.Lock(),))
    copy = pickle.loads(pickle.dumps(fit))
    assert copy.std == fit.std and (copy.sample(3, rng=0) == fit.sample(3, rng=0)).all()
    with pytest.raises(ValueError, match="pickled"):
        copy.interval(0)


@pytest.mark.parametrize(
    "g", [lambda c, a: a * c, lambda p: p[0] * p[2], lambda u, v, w: u * w, lambda *p: p[0] * p[2]]
)
def test_propagation_takes_parameters_in_any_usual_way(g):
    cov = np.array([[4.0, 1, 0.5], [1, 9, 2], [0.5, 2, 1]])
    fit = built(normal(cov))
    assert fit.propagate(g) == pytest.approx((3, np.sqrt([3, 0, 1] @ cov @ [3, 0, 1])))
    np.testing.assert_allclose(fit.propagate(lambda p: p, full_cov=True).std, cov)


def test_undetermined_combinations_are_named_and_the_rest_keep_their_errors():
    fit, known = built(Gaussian.from_jacobian(J)), np.linalg.norm(np.linalg.pinv(J[:, ::2]), axis=1)
    assert fit.undetermined == (pytest.approx({"a": 1, "b": -0.5}),)
    assert "a change of a, b in the ratio 1 : -0.5" in fit.message
    np.testing.assert_allclose(fit.std, [np.inf, np.inf, known[1]], rtol=1e-6)
    assert fit.propagate(lambda a, b: a + 2 * b).std == pytest.approx(known[0])
    assert fit.propagate(lambda a, b: a + b).std == np.inf


def test_laplace_knows_a_product_whose_factors_it_does_not():
    fit = laplace(lambda x: 50 * (x[0] * x[1] - 2) ** 2, [1, 3])
    assert fit.propagate(np.prod) == pytest.approx((2, 0.1), rel=1e-3)


def test_an_error_as_wide_as_the_bounds_determines_nothing():
    fit = built(normal(np.diag([1e-4, 10, 1e-4])), [(0, 5)] * 3)
    assert fit.undetermined == ({"b": 1},) and fit.interval("b") == (0, 5)


@pytest.mark.parametrize(("chi2", "dof", "poor"), [(60, 20, 1), (6, 2, 0), (1.01e6, 10**6, 0)])
def test_a_poor_fit_says_so(chi2, dof, poor):
    fit = built(normal(np.eye(3)), chi2=chi2, dof=dof)
    assert fit.poor == poor == ("too poor" in fit.message)
    assert fit.p_value == pytest.approx(stats.chi2.sf(chi2, dof))


def test_a_fit_can_carry_its_own_draws_and_intervals():
    draws = np.random.default_rng(0).exponential(size=(4000, 3))
    fit = built(normal(np.cov(draws.T)), draws=draws)
    assert fit.interval("a") == pytest.approx(stats.expon.interval(0.95), rel=0.15)
    assert fit.sample(99, rng=0).min() > 0
    assert fit.propagate(lambda a: np.log(a)).std == pytest.approx(np.pi / 6**0.5, rel=0.05)
    assert built(None, intervals=lambda i, level: (i, level + 5)).interval("c", 0.5) == (2, 5.5)


def test_wrong_names_are_refused():
    fit = built(normal(np.eye(3)))
    for call in (lambda: fit.interval("d"), lambda: fit.propagate(lambda a, d: a)):
        with pytest.raises(ValueError, match="no parameter 'd'"):
            call()
    with pytest.raises(ValueError, match="probability"):
        fit.interval("a", 95)


def test_a_function_that_has_changed_since_the_fit_is_not_believed():
    centre = [0.0]
    fit = laplace(lambda x: (x[0] - centre[0]) ** 2 / 2, [1.0])
    before, centre[0] = fit.sample(50, rng=0), 9.0
    assert (fit.sample(50, rng=0) == before).all()
    with pytest.raises(ValueError, match="no longer gives"):
        fit.interval(0)
