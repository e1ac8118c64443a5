import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

from thalweg import gp

rng = np.random.default_rng(5)
X, QUERIES = rng.random((90, 2)), rng.random((20, 2))
KERNEL = gp.Matern([0.3, 0.6], 1.5)


def truth(X):
    return np.sin(7 * X[:, 0]) * np.cos(3 * X[:, 1])


Y = truth(X) + 0.1 * rng.normal(size=90)


def test_equal_to_the_dense_formulas(monkeypatch):
    monkeypatch.setattr("thalweg.gp.sparse.BLOCK", 32)
    Z = X[:15] + 0.01

    def projected(A, B):
        return KERNEL(A, Z) @ np.linalg.solve(KERNEL(Z), KERNEL(Z, B))

    A = projected(X, X)
    np.fill_diagonal(A, 1.5 + 0.1**2)
    inverse, cross = np.linalg.inv(A), projected(QUERIES, X)
    posterior = gp.GaussianProcess(KERNEL, 0.1, inducing=Z).condition(X, Y)
    assert_allclose(posterior.mean(QUERIES), cross @ inverse @ Y, atol=1e-9)
    assert_allclose(posterior.cov(QUERIES), KERNEL(QUERIES) - cross @ inverse @ cross.T, atol=1e-9)
    evidence = -0.5 * (Y @ inverse @ Y + np.linalg.slogdet(2 * np.pi * A)[1])
    assert_allclose(posterior.log_evidence, evidence)
    precision = np.diag(inverse)
    assert_allclose(posterior.leave_one_out(), (Y - inverse @ Y / precision, precision**-0.5))


@pytest.mark.parametrize(
    ("settings", "y"), [({"noise": 0.1}, Y), ({"likelihood": gp.Bernoulli()}, Y > 0)]
)
def test_exact_when_every_point_induces(settings, y):
    sparse = gp.GaussianProcess(KERNEL, inducing=500, **settings).condition(X[:-1], y[:-1])
    sparse, exact = sparse.add(X[-1], y[-1]), gp.GaussianProcess(KERNEL, **settings).condition(X, y)
    for method in ("predict_with_gradients", "mean_hessian"):
        pairs = zip(getattr(sparse, method)(QUERIES), getattr(exact, method)(QUERIES), strict=True)
        for actual, expected in pairs:
            assert_allclose(actual, expected, atol=1e-6)
    assert_allclose(sparse.log_evidence, exact.log_evidence)


@pytest.mark.parametrize("noise", [0.0, 0.1])
def test_many_points_are_fitted_in_little_memory(noise, monkeypatch):
    monkeypatch.setattr("thalweg.gp.fitting.MOST_POINTS", 300)
    monkeypatch.setattr("thalweg.gp.sparse.DEFAULT_COUNTS", (128, 128))
    monkeypatch.setattr("thalweg.gp.sparse.SPARE_CANDIDATES", 400)
    rng = np.random.default_rng(0)
    inputs = np.round(rng.random((20_000, 2)), 2)  # with many repeats
    tracemalloc.start()
    posterior = gp.GaussianProcess(gp.RBF()).fit(inputs, rng.normal(truth(inputs), noise))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    mean, std = posterior.predict(QUERIES)
    assert np.all(np.abs(mean - truth(QUERIES)) < 4 * std) and std.max() < 0.02
    assert peak < 20e6  # the whole kernel matrix would take 3,200 MB


def test_a_smooth_function_takes_few_inducing_points(monkeypatch):
    monkeypatch.setattr("thalweg.gp.model.EXACT_UP_TO", 500)
    inputs = np.random.default_rng(0).random((800, 2))
    for settings, y in [
        ({"noise": 0.1}, truth(inputs)),
        ({"likelihood": gp.Poisson()}, np.ones(800)),
    ]:
        sparse = gp.GaussianProcess(gp.RBF(0.3), **settings).condition(inputs, y)
        exact = gp.GaussianProcess(gp.RBF(0.3), inducing=False, **settings).condition(inputs, y)
        assert len(sparse.kernel_posterior.points) < 80
        assert_allclose(sparse.predict(QUERIES), exact.predict(QUERIES), atol=5e-3)
