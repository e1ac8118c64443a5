import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from thalweg import gp

rng = np.random.default_rng(2)
X, QUERIES = rng.random((80, 3)), rng.random((30, 3))


def truth(X):
    return np.sin(6 * X[:, 0]) + X[:, 1] ** 2


Y = truth(X) + 0.05 * rng.normal(size=80)


def test_the_default_learns_noise_and_which_inputs_matter():
    posterior = gp.GaussianProcess().fit(X, Y)
    lengths = posterior.hyperparameters["lengthscale"]
    assert lengths[0] < lengths[1] < lengths[2] / 3
    assert posterior.noise == pytest.approx(0.05, rel=0.25)
    mean, std = posterior.predict(QUERIES)
    assert np.all(np.abs(mean - truth(QUERIES)) < 4 * std) and std.mean() < 0.04
    same, narrower = posterior.prior.condition(X, Y).predict(QUERIES)
    assert_allclose(same, mean)
    assert np.all((narrower < std) & (std < 1.2 * narrower))


def test_flat_priors_reach_the_evidence_of_scikit_learn():
    posterior = gp.GaussianProcess(gp.RBF(), mean=0).fit(X[:, :2], Y, priors=None)
    kernel = kernels.ConstantKernel() * kernels.RBF([0.3, 1]) + kernels.WhiteKernel(0.01)
    peer = GaussianProcessRegressor(kernel).fit(X[:, :2], Y)
    assert posterior.log_evidence == pytest.approx(peer.log_marginal_likelihood_value_, abs=0.01)


@pytest.mark.parametrize(("gain", "offset"), [(1000, 1e6), (1e-9, 0), (-1e30, 0)])
@pytest.mark.parametrize(
    "process",
    [
        gp.GaussianProcess(),
        gp.GaussianProcess(gp.RationalQuadratic() + gp.Linear()),
        gp.GaussianProcess(gp.RBF() + gp.Quadratic(), mean="linear"),
    ],
)
def test_units_do_not_matter(process, gain, offset):
    def convert(X):
        return X * [1e-6, 1, 1e6] + [0, 1e6, 0]

    mean, std = process.fit(X, Y).predict(QUERIES)
    other_mean, other_std = process.fit(convert(X), gain * Y + offset).predict(convert(QUERIES))
    assert_allclose((other_mean - offset) / gain, mean, atol=1e-3)
    assert_allclose(other_std / abs(gain), std, rtol=1e-2)


@pytest.mark.parametrize("count", [1, 10])
@pytest.mark.parametrize("value", [0.0, 0.1, -3e8])
def test_one_point_or_equal_values(count, value):
    mean, std = gp.GaussianProcess().fit(X[:count], np.full(count, value)).predict(QUERIES)
    assert_allclose(mean, value, rtol=1e-12)
    assert np.all(np.isfinite(std)) and np.all(std > 0)


def test_a_constant_input_changes_little():
    padded = gp.GaussianProcess().fit(np.c_[X, np.full(80, 0.1)], Y)
    assert_allclose(padded.mean(np.c_[QUERIES, np.full(30, 0.1)]), truth(QUERIES), atol=0.12)


def test_values_in_the_wrong_units_are_only_a_start():
    posterior = gp.GaussianProcess(gp.RBF(1.0, 1.0)).fit(1e5 * X[:, :2], 1e-4 * Y)
    assert np.ndim(posterior.kernel.lengthscale) == 0
    assert_allclose(1e4 * posterior.mean(1e5 * QUERIES[:, :2]), truth(QUERIES), atol=0.15)


@pytest.mark.parametrize("n", [150, 700])
def test_fine_structure_is_not_taken_for_noise(n):
    rng = np.random.default_rng(0)
    x = rng.random(n)
    y = np.sin(n * x / 1.5) + 3 * x + 0.05 * rng.normal(size=n)
    assert gp.GaussianProcess().fit(x, y).noise < 0.08


def test_noise_is_not_taken_for_fine_structure():
    samples = (np.random.default_rng(seed).normal(size=(2, 60)) for seed in range(10))
    assert np.mean([gp.GaussianProcess().fit(x, y).noise > 0.7 for x, y in samples]) >= 0.8


def test_like_parts_of_a_sum_take_different_scales():
    x = np.random.default_rng(0).random(150)
    y = np.random.default_rng(1).normal(5 * np.sin(4 * x) + 0.3 * np.sin(60 * x), 0.05)
    found = gp.GaussianProcess(gp.RBF() + gp.RBF()).fit(x, y).hyperparameters
    short, long = np.sort(np.hstack([found["0.lengthscale"], found["1.lengthscale"]]))
    assert long > 5 * short and found["noise"] < 0.07


def test_exact_values_are_interpolated():
    posterior = gp.GaussianProcess(gp.RBF(), noise=0).fit(X, truth(X))
    assert posterior.noise == 0
    assert_allclose(posterior.mean(X), truth(X), atol=1e-4)
    assert_allclose(posterior.mean(QUERIES), truth(QUERIES), atol=1e-3)


def test_known_errors_discount_bad_points():
    err = np.where(np.arange(80) % 4, 0.0, 3.0)
    y = Y + err * np.random.default_rng(0).normal(size=80)
    posterior = gp.GaussianProcess().fit(X, y, err=err)
    assert posterior.noise == pytest.approx(0.05, rel=0.3)
    known = gp.GaussianProcess(noise=np.hypot(err, 0.05)).fit(X, y)
    assert_allclose(known.mean(QUERIES), posterior.mean(QUERIES), atol=0.02)


@pytest.mark.parametrize("kernel", [gp.Periodic(), gp.Periodic(period=1.68)])
def test_a_period_is_found_and_carried_forward(kernel):
    def signal(t):
        return np.exp(np.sin(2 * np.pi * t / 1.7)) + 0.3 * t

    rng = np.random.default_rng(0)
    t, later = rng.uniform(0, 20, 120), np.linspace(20, 25, 30)
    posterior = gp.GaussianProcess(kernel + gp.Linear()).fit(t, rng.normal(signal(t), 0.1))
    assert_allclose(posterior.hyperparameters["0.period"], 1.7, rtol=2e-3)
    assert_allclose(posterior.mean(later), signal(later), atol=0.15)


def test_categories_share_what_they_have_in_common():
    def response(X):
        return np.sin(6 * X[:, 0]) + np.array([0.0, 2.0, -1.0])[X[:, 1].astype(int)]

    inputs, queries = (np.c_[P[:, 0], np.floor(3 * P[:, 1])] for P in (X, QUERIES))
    kernel = gp.Matern().on(0) * gp.Categorical().on(1)
    posterior = gp.GaussianProcess(kernel).fit(inputs, response(inputs))
    assert_allclose(posterior.mean(queries), response(queries), atol=0.02)


def test_a_linear_mean_extrapolates():
    y = 5 + X @ [2.0, -3.0, 0.0] + 0.01 * np.random.default_rng(0).normal(size=80)
    posterior = gp.GaussianProcess(mean="linear").fit(X, y)
    assert_allclose(posterior.mean([10, 10, 10]), -5, atol=0.2)
    assert_allclose(posterior.mean_gradient([10, 10, 10]), [[2, -3, 0]], atol=0.02)


def test_fixed_values_and_priors_hold():
    process = gp.GaussianProcess(gp.Matern(variance=4.0) + gp.RBF(0.5), noise=0.07)
    priors = {"0.lengthscale": gp.LogNormal([1, 2, 3], 1e-3)}
    found = process.fit(X, Y, fixed=["0.variance", "1.lengthscale"], priors=priors).hyperparameters
    assert_allclose([found["0.variance"], found["1.lengthscale"], found["noise"]], [4, 0.5, 0.07])
    assert_allclose(found["0.lengthscale"], [1, 2, 3], rtol=1e-3)


def test_a_warm_start_needs_few_iterations():
    process = gp.GaussianProcess()
    earlier, best = process.fit(X[:70], Y[:70]), process.fit(X, Y)
    saved = json.loads(json.dumps({k: v.tolist() for k, v in earlier.hyperparameters.items()}))
    kept = process.fit(X, Y, start=saved, max_iterations=0)
    assert_allclose(kept.kernel.lengthscale, earlier.kernel.lengthscale)
    warm = process.fit(X, Y, start=earlier, max_iterations=5)
    assert (
        warm.log_evidence > best.log_evidence - 1 > process.fit(X, Y, max_iterations=2).log_evidence
    )
