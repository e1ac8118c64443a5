"""Derivatives beyond the kernels' and the evidence's, against central differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from thalweg import gp
from thalweg.gp.exact import ExactPosterior, Factorisation
from thalweg.gp.priors import HyperparameterLayout

rng = np.random.default_rng(4)
X, QUERIES = rng.random((25, 2)), rng.random((4, 2))
Y = np.sin(4 * X) + X[:, ::-1]
KERNEL = gp.Matern([0.5, 0.8]) + gp.Quadratic(0.1)


def differences(function, x, step=1e-5):
    steps = step * np.eye(x.shape[-1])
    return np.stack([(function(x + h) - function(x - h)) / (2 * step) for h in steps], axis=-1)


@pytest.mark.parametrize("amplitude", [None, 2.5])
@pytest.mark.parametrize("y", [Y[:, 0], Y])
def test_sensitivity_of_the_evidence(y, amplitude):
    def posterior(logs):
        lengths, noise = np.exp(logs[:2]), np.exp(logs[2:])
        return ExactPosterior(Factorisation(gp.RBF(lengths), X, noise), y, amplitude)

    logs = rng.normal(-1, 0.3, 27)
    W, gram = posterior(logs).sensitivity, posterior(logs).factorisation.gram
    found = np.r_[gram.parameter_gradient(W)[:2], W.diagonal() * np.exp(logs[2:])]
    assert_allclose(found, differences(lambda logs: posterior(logs).log_evidence, logs), atol=1e-7)


@pytest.mark.parametrize("inducing", [None, 10])
@pytest.mark.parametrize(
    ("options", "y"),
    [
        ({"noise": 0.1, "mean": gp.Trend(1.0, np.array([2.0, -1.0]), 0.5)}, Y[:, 0]),
        ({"noise": 0.1, "mean": gp.Trend(1.0, np.array([2.0, -1.0]), 0.5)}, Y),
        ({"noise": 0.1, "mean": gp.Trend(Y[0], Y[:2]), "amplitude": "learned"}, Y),
        ({"likelihood": gp.Bernoulli()}, Y[:, 0] > 1),
        ({"likelihood": gp.Poisson(), "mean": 1.0}, np.round(np.exp(Y[:, 0]))),
    ],
)
def test_derivatives_of_every_kind_of_posterior(options, y, inducing):
    posterior = gp.GaussianProcess(KERNEL, inducing=inducing, **options).condition(X, y)
    gradients = posterior.predict_with_gradients(QUERIES)[2:]
    expected = differences(lambda Q: np.array(posterior.predict(Q)), QUERIES)
    assert_allclose(gradients, expected, atol=1e-6)
    assert_allclose(posterior.mean_gradient(QUERIES), expected[0], atol=1e-6)
    curvature = differences(posterior.mean_gradient, QUERIES)
    assert_allclose(posterior.mean_hessian(QUERIES), curvature, atol=1e-5)


@pytest.mark.parametrize(
    ("likelihood", "y"), [(gp.Bernoulli(), [0.0, 1, 1, 0]), (gp.Poisson(), [0.0, 1, 7, 30])]
)
def test_derivatives_of_a_likelihood(likelihood, y):
    y, f = np.array(y), np.array([-2.0, 0.3, 1.0, 3.0])
    slope, curvature = likelihood.derivatives(y, f)
    assert_allclose(slope, differences(lambda f: likelihood.log_density(y, f), f), atol=1e-7)
    slopes = differences(lambda f: likelihood.derivatives(y, f)[0], f)
    assert_allclose(-np.diag(curvature), slopes, atol=1e-7)
    skews = differences(lambda f: np.log(likelihood.derivatives(y, f)[1]), f)
    assert_allclose(np.diag(likelihood.skew(y, f)), skews, atol=1e-7)


def test_gradient_of_the_prior_on_both_sides_of_its_centre():
    typical = {"lengthscale": np.array([1.0, 2, 3]), "variance": np.array(2), "noise": np.array(1)}
    layout = HyperparameterLayout(typical, {"noise": gp.LogNormal(0.1, 0.3)}, {"lengthscale": 0.2})
    logs = layout.centre + np.array([1.0, -2.0, 0.5, 3.0, -1.0])
    expected = differences(lambda logs: layout.log_prior(logs)[0], logs)
    assert_allclose(layout.log_prior(logs)[1], expected, atol=1e-8)
