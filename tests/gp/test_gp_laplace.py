import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, special, stats
from sklearn.gaussian_process import GaussianProcessClassifier, kernels

from thalweg import gp
from thalweg.gp.data import Data
from thalweg.gp.problem import HyperparameterFit

rng = np.random.default_rng(4)
X, QUERIES = rng.random((120, 2)), rng.random((40, 2))


def latent(X):
    return 2.5 * np.sin(6 * X[:, 0]) + X[:, 1]


LABELS = rng.random(120) < special.expit(latent(X))
COUNTS = rng.poisson(np.exp(latent(X)))
KERNEL = gp.RBF([0.3, 0.9], 4.0)
CLASSIFIER = gp.GaussianProcess(KERNEL, likelihood=gp.Bernoulli())
COUNTER = gp.GaussianProcess(KERNEL, likelihood=gp.Poisson())


def test_classification_agrees_with_scikit_learn():
    posterior = CLASSIFIER.condition(X, LABELS)
    peer = GaussianProcessClassifier(4.0 * kernels.RBF([0.3, 0.9]), optimizer=None).fit(X, LABELS)
    mean, variance = peer.latent_mean_and_variance(QUERIES)
    assert_allclose(posterior.predict(QUERIES), (mean, np.sqrt(variance)), atol=1e-7)
    assert posterior.log_evidence == pytest.approx(peer.log_marginal_likelihood_value_, abs=1e-7)
    # The peer's probabilities come from a five-term approximation of the logistic function.
    assert_allclose(posterior.expected(QUERIES), peer.predict_proba(QUERIES)[:, 1], atol=1e-3)


@pytest.mark.parametrize("rate", [0.3, 1e6], ids=["iterative", "too stiff to iterate"])
def test_conjugate_gradients_find_the_same_mode(rate, monkeypatch):
    inputs = np.random.default_rng(0).random((600, 2))
    counts = np.random.default_rng(0).poisson(rate * np.exp(latent(inputs)))
    posterior = COUNTER.condition(inputs, counts)
    monkeypatch.setattr("thalweg.gp.laplace.ITERATIVE_FROM", 601)
    direct = COUNTER.condition(inputs, counts)
    assert_allclose(posterior.predict(QUERIES), direct.predict(QUERIES), atol=1e-7)
    assert posterior.log_evidence == pytest.approx(direct.log_evidence, abs=1e-4)


def test_learned_classifier_reaches_the_evidence_of_scikit_learn():
    process = gp.GaussianProcess(gp.RBF(1.0), mean=0, likelihood=gp.Bernoulli())
    peer = GaussianProcessClassifier(1.0 * kernels.RBF(0.5)).fit(X, LABELS)
    evidence = process.fit(X, LABELS, priors=None).log_evidence
    assert evidence == pytest.approx(peer.log_marginal_likelihood_value_, abs=0.01)


def test_counts_agree_with_a_direct_laplace_approximation():
    kernel, x, y = gp.Matern(0.3, 2.0), X[:15], COUNTS[:15]
    precision = np.linalg.inv(kernel(x))
    mode = optimize.root(lambda f: precision @ (f - 1) + np.exp(f) - y, np.log(y + 1), tol=1e-13).x
    cov = np.linalg.inv(precision + np.diag(np.exp(mode)))
    joint = stats.multivariate_normal(np.ones(15), kernel(x)).logpdf(mode)
    joint += stats.poisson(np.exp(mode)).logpmf(y).sum()
    posterior = gp.GaussianProcess(kernel, mean=1, likelihood=gp.Poisson()).condition(x, y)
    assert_allclose(posterior.mean(x), mode, atol=1e-8)
    assert_allclose(posterior.cov(x), cov, atol=1e-7)
    assert_allclose(posterior.log_evidence, joint + np.linalg.slogdet(2 * np.pi * cov)[1] / 2)


@pytest.mark.parametrize("mean", [0.3, "linear"])
@pytest.mark.parametrize(
    ("likelihood", "y"), [(None, latent(X)), (gp.Bernoulli(), LABELS), (gp.Poisson(), COUNTS)]
)
def test_gradient_of_the_evidence(likelihood, y, mean, monkeypatch):
    monkeypatch.setattr("thalweg.gp.evidence.MODE_TOLERANCE", 1e-6)
    process = gp.GaussianProcess(mean=mean, likelihood=likelihood)
    problem = HyperparameterFit(process, Data.checked(X, y, None), {}, ())
    evidence, logs = problem.evidence(problem.data), problem.centre
    ends = [[evidence(logs + s * h).log_evidence for h in 1e-4 * np.eye(4)] for s in (1, -1)]
    assert_allclose(evidence(logs).gradient(), np.subtract(*ends) / 2e-4, atol=1e-4)


@pytest.mark.parametrize(("likelihood", "y"), [(gp.Bernoulli(), LABELS), (gp.Poisson(), COUNTS)])
def test_a_fit_covers_the_truth_in_any_units(likelihood, y):
    process = gp.GaussianProcess(likelihood=likelihood)
    mean, std = process.fit(X, y).predict(QUERIES)
    assert np.all(np.abs(mean - latent(QUERIES)) < 3.5 * std) and std.mean() < 0.9
    assert_allclose(process.fit(1e3 * X + 1e6, y).mean(1e3 * QUERIES + 1e6), mean, atol=1e-4)


@pytest.mark.parametrize(("mean", "std"), [(0.7, 1e-9), (-3, 0.5), (2, 4), (40, 60)])
def test_probability_equals_its_integral(mean, std):
    def density(z):
        return special.expit(mean + std * z) * stats.norm.pdf(z)

    exact = integrate.quad(density, -9, 9, points=[max(-mean / std, -8)], epsabs=1e-13)[0]
    assert_allclose(gp.Bernoulli().moments(np.array(mean), np.array(std))[0], exact, atol=1e-10)


def test_moments_of_a_new_count():
    posterior = COUNTER.condition(X[:20], COUNTS[:20])
    draws = np.random.default_rng(0).poisson(np.exp(posterior.sample(QUERIES[:3], 200_000, rng=1)))
    moments = draws.mean(axis=0), draws.std(axis=0)
    assert_allclose(posterior.predict(QUERIES[:3], noise=True), moments, rtol=0.02)


@pytest.mark.parametrize("rate", [1e-2, 1e4, 1e7, 1e9])
def test_rare_and_huge_counts(rate):
    counts = np.random.default_rng(0).poisson(rate * np.exp(latent(X)))
    mean, std = gp.GaussianProcess(likelihood=gp.Poisson()).fit(X, counts).predict(QUERIES)
    assert np.all(np.abs(mean - np.log(rate) - latent(QUERIES)) < 4 * std)
    assert np.isfinite(COUNTER.condition(X, counts).log_evidence)


def test_separable_and_one_sided_labels():
    process = gp.GaussianProcess(likelihood=gp.Bernoulli())
    low, high = process.fit(X, X[:, 0] > 0.5).expected([[0.2, 0.5], [0.8, 0.5]])
    assert low < 0.25 and high > 0.75
    assert np.array_equal(process.fit(X, X[:, 0] > 0.5, priors=None).mean(X) > 0, X[:, 0] > 0.5)
    assert np.all(process.fit(X, np.ones(120)).expected(QUERIES) > 0.9)
    assert np.all(gp.GaussianProcess(likelihood=gp.Poisson()).fit(X, 0 * COUNTS).expected(X) < 0.1)


def test_repeated_points_under_a_singular_kernel():
    x = np.array([0, 0, 2, 1, 0, 2, 0, 2, 0, 1, 1, 2])
    process = gp.GaussianProcess(gp.Periodic() * gp.RBF(), likelihood=gp.Bernoulli())
    assert list(process.fit(x, x == 2).expected([0, 1, 2]) > 0.5) == [False, False, True]


def test_signed_labels_and_adding_them():
    grown = CLASSIFIER.condition(X[:100], LABELS[:100]).add(X[100:], 2 * LABELS[100:] - 1)
    assert_allclose(grown.predict(QUERIES), CLASSIFIER.condition(X, LABELS).predict(QUERIES))


def test_leave_one_out_is_near_leaving_one_out():
    mean, std = CLASSIFIER.condition(X, LABELS).leave_one_out()
    exact = CLASSIFIER.condition(X[1:], LABELS[1:]).predict(X[0])
    assert_allclose((mean[:1], std[:1]), exact, atol=0.02)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: CLASSIFIER.condition(X, LABELS + 1), "labels must be 0 and 1"),
        (lambda: CLASSIFIER.condition(X[:3], [-1, 0, 1]), "labels must be 0 and 1"),
        (lambda: CLASSIFIER.condition(X, LABELS, err=0.1), "own noise"),
        (lambda: COUNTER.fit(X, COUNTS + 0.5), "counts must be"),
        (lambda: COUNTER.fit(X, -COUNTS), "counts must be"),
        (lambda: gp.GaussianProcess(noise=0.1, likelihood=gp.Poisson()), "own noise"),
    ],
)
def test_impossible_data_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
