"""With Gaussian data, one Newton step is exact regression."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

from thalweg import gp, newton

rng = np.random.default_rng(6)
X, QUERIES, Y = rng.random((20, 2)), rng.random((5, 2)), rng.normal(size=20)
KERNEL, MEAN, NOISE = gp.Matern(0.3, 2.0), 0.7, 0.2
EXACT = gp.GaussianProcess(KERNEL, NOISE, mean=MEAN).condition(X, Y)


@pytest.mark.parametrize("distance", [0, 1, 1000])
def test_one_step_from_anywhere_lands_on_the_posterior(distance):
    precision = np.linalg.inv(KERNEL(X))
    hessian = precision + np.eye(20) / NOISE**2
    result = newton.minimize(
        lambda f: ((f - MEAN) @ precision @ (f - MEAN) + np.sum((Y - f) ** 2) / NOISE**2) / 2,
        distance * np.random.default_rng(0).normal(size=20),
        jac=lambda f: precision @ (f - MEAN) + (f - Y) / NOISE**2,
        hess=lambda f: hessian,
        max_iter=1,
    )
    assert result.nit == 1
    assert_allclose(result.x, EXACT.mean(X), atol=1e-9)
    assert_allclose(np.linalg.inv(hessian), EXACT.cov(X), atol=1e-12)


class Gaussian(gp.Likelihood):
    def guess(self, y):
        return 0 * y + 50

    def log_density(self, y, f):
        return norm(f, NOISE).logpdf(y).sum()

    def derivatives(self, y, f):
        return (y - f) / NOISE**2, np.full_like(f, NOISE**-2)

    def skew(self, y, f):
        return 0 * f

    def moments(self, mean, std):
        return mean, np.hypot(std, NOISE)


def test_the_laplace_approximation_of_gaussian_data_is_exact():
    posterior = gp.GaussianProcess(KERNEL, mean=MEAN, likelihood=Gaussian()).condition(X, Y)
    assert_allclose(posterior.predict(QUERIES, noise=True), EXACT.predict(QUERIES, noise=True))
    assert_allclose(posterior.cov(QUERIES), EXACT.cov(QUERIES))
    assert_allclose(posterior.log_evidence, EXACT.log_evidence)
