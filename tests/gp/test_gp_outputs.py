"""Many outputs on one factorisation."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from thalweg import gp
from thalweg.gp.data import Data
from thalweg.gp.problem import HyperparameterFit

rng = np.random.default_rng(5)
X, QUERIES = rng.random((50, 2)), rng.random((7, 2))
GAINS, OFFSETS = np.array([1e-8, -1.0, 1e9]), np.array([0.0, 1e4, -3e9])
KERNEL = gp.Matern([0.4, 0.7], 1.5)


def truth(X, outputs=3):
    return np.sin(5 * X[:, :1] + np.linspace(0, 4, outputs)) + X[:, 1:] ** 2


Y = truth(X) + 0.05 * rng.normal(size=(50, 3))


def pointwise(posterior, queries=QUERIES):
    return [
        *posterior.predict(queries),
        *posterior.predict(queries, noise=True),
        *posterior.predict_with_gradients(queries),
        *posterior.leave_one_out(),
        posterior.expected(queries),
        posterior.mean_gradient(queries),
        posterior.mean_hessian(queries),
    ]


def test_given_hyperparameters_agree_with_scikit_learn():
    values, kernel = Y * GAINS + OFFSETS, 1.5 * kernels.Matern([0.4, 0.7], nu=2.5)
    ours = gp.GaussianProcess(KERNEL, 0.1, amplitude=values.var(axis=0)).condition(X, values)
    peer = GaussianProcessRegressor(kernel, alpha=0.01, optimizer=None, normalize_y=True)
    peer.fit(X, values)
    assert_allclose(ours.predict(QUERIES), peer.predict(QUERIES, return_std=True), rtol=1e-8)
    assert_allclose(ours.cov(QUERIES), peer.predict(QUERIES, return_cov=True)[1], rtol=1e-7)
    jacobian = len(X) * np.log(values.std(axis=0)).sum()
    assert_allclose(ours.log_evidence, peer.log_marginal_likelihood_value_ - jacobian)


def test_flat_priors_reach_the_evidence_of_scikit_learn():
    ours = gp.GaussianProcess(gp.RBF(), mean=0, amplitude=1).fit(X, Y, priors=None)
    kernel = kernels.ConstantKernel() * kernels.RBF([0.3, 1]) + kernels.WhiteKernel(0.01)
    peer = GaussianProcessRegressor(kernel).fit(X, Y)
    assert ours.log_evidence == pytest.approx(peer.log_marginal_likelihood_value_, abs=0.02)


@pytest.mark.parametrize("inducing", [None, X[:15]])
@pytest.mark.parametrize("mean", [None, "linear"])
def test_each_output_is_a_process_of_its_own(mean, inducing):
    many = gp.GaussianProcess(mean=mean, inducing=inducing).fit(X[2:], Y[2:] * [1, 30, 0.1])
    many, ones = many.add(X[0], Y[0]).add(X[1:2], Y[1:2]), []
    fitted, many = many, many.prior.condition(many.X, many.y)
    trend = many.prior.mean
    for j, amplitude in enumerate(many.amplitude):
        own = gp.Trend(trend.level[j], trend.slope[j] if mean else 0.0, trend.centre)
        prior = gp.GaussianProcess(
            many.kernel * amplitude, many.noise[j], mean=own, inducing=inducing
        )
        ones.append(prior.condition(many.X, many.y[:, j]))
    for together, *apart in zip(*map(pointwise, [many, *ones]), strict=True):
        assert_allclose(together, np.stack(apart, axis=1), rtol=1e-5, atol=1e-7, strict=True)
    assert_allclose(many.log_evidence, sum(one.log_evidence for one in ones))
    assert_allclose(fitted.mean(QUERIES), many.mean(QUERIES))
    assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict(QUERIES), fitted.predict(QUERIES))


@pytest.mark.parametrize(
    "model",
    [
        gp.GaussianProcess().fit,
        gp.GaussianProcess(gp.RBF() + gp.Periodic().on(0), mean="linear").fit,
        gp.GaussianProcess(KERNEL).condition,
        gp.GaussianProcess(KERNEL, 0.1, amplitude="learned", inducing=20).condition,
    ],
)
def test_the_units_of_each_output_do_not_matter(model):
    (mean, std), other = model(X, Y).predict(QUERIES), model(X, Y * GAINS + OFFSETS)
    other_mean, other_std = other.predict(QUERIES)
    assert_allclose((other_mean - OFFSETS) / GAINS, mean, atol=1e-5)
    assert_allclose(other_std / np.abs(GAINS), std, rtol=1e-4)


def test_thousands_of_outputs_are_covered_by_their_bands():
    gains = np.geomspace(1e-3, 1e3, 3000)
    values = gains * np.random.default_rng(0).normal(truth(X, 3000), 0.05)
    posterior = gp.GaussianProcess().fit(X, values)
    mean, std = posterior.predict(QUERIES)
    assert 0.6 < np.std((mean - gains * truth(QUERIES, 3000)) / std) < 1.3
    assert np.median(posterior.noise / gains) == pytest.approx(0.05, rel=0.1)
    first = posterior.prior.mean.level[0]
    alone = gp.GaussianProcess(posterior.kernel, posterior.prior.noise, mean=first)
    expected = alone.condition(X, values[:, 0]).mean_hessian(QUERIES)
    assert_allclose(posterior.mean_hessian(QUERIES)[:, 0], expected)


def test_repeated_outputs_say_no_more_than_one():
    one, many = (gp.GaussianProcess().fit(X[:9], y) for y in (Y[:9, :2], np.tile(Y[:9, :2], 40)))
    assert_allclose(many.mean(QUERIES)[:, :2], one.mean(QUERIES), atol=1e-5)


def test_outputs_that_never_vary_leave_the_others_alone():
    conserved = (truth(X)[:, 0] + 7.1) - truth(X)[:, 0]
    padded = gp.GaussianProcess().fit(X, np.c_[truth(X), np.zeros(50), np.full(50, 3.0), conserved])
    mean, std = padded.predict(QUERIES)
    assert_allclose(mean[:, :3], gp.GaussianProcess().fit(X, truth(X)).mean(QUERIES), atol=1e-6)
    assert_allclose(mean[:, 3:], np.tile([0, 3, 7.1], (7, 1)), atol=1e-12)
    assert np.all(std > 0) and np.isfinite(padded.log_evidence)


@pytest.mark.parametrize("count", [1, 5])
def test_one_point_or_equal_values(count):
    mean, std = gp.GaussianProcess().fit(X[:count], [[0.0, 2.0]] * count).predict(QUERIES)
    assert_allclose(mean, [[0, 2]] * 7)
    assert np.all(np.isfinite(std) & (std > 1e-3))


@pytest.mark.parametrize(("noise", "err"), [(0.05, None), (np.full(50, 0.05), None), (0, 0.05)])
def test_a_known_noise_keeps_its_units(noise, err):
    posterior = gp.GaussianProcess(noise=noise).fit(X, Y, err=err)
    assert_array_equal(posterior.amplitude, [1, 1, 1])
    left_out, std = posterior.add(
        [0.5, 0.5], truth(np.full((1, 2), 0.5))[0], err=0.05
    ).leave_one_out()
    assert std.min() > 0.05 and 0.7 < np.std((left_out[:50] - Y) / std[:50]) < 1.3


def test_draws_have_the_joint_covariance_and_outputs_are_independent():
    posterior = gp.GaussianProcess(KERNEL).condition(X[:8], (Y * GAINS)[:8])
    mean, std = posterior.predict(QUERIES)
    draws = (posterior.sample(QUERIES, 8000, rng=0) - mean) / std
    correlation = posterior.cov(QUERIES) / (std * std[:, None])
    expected = correlation[..., None] * np.eye(3)
    assert_allclose(np.einsum("sik,sjl->ijkl", draws, draws) / 8000, expected, atol=0.06)


def test_a_mean_function_may_be_shared_or_one_for_each_output():
    for mean in (lambda X: X[:, 0], truth, gp.Trend(np.arange(3.0), np.ones(2)), [1, 2, 3]):
        far = np.full((3, 2), 50.0)
        expected = np.reshape(mean(far), (3, -1)) if callable(mean) else mean
        found = gp.GaussianProcess(KERNEL, mean=mean).condition(X, Y).mean(far)
        assert_allclose(found, np.broadcast_to(expected, (3, 3)))


def test_one_column_stays_flat():
    flat, column = (gp.GaussianProcess().fit(X, y) for y in (Y[:, 0], Y[:, :1]))
    for found, expected in zip(pointwise(column), pointwise(flat), strict=True):
        assert_array_equal(found, expected, strict=True)


def test_the_columns_of_a_table_are_matched_by_header():
    table, prior = pd.DataFrame(Y, columns=list("abc")), gp.GaussianProcess(KERNEL, 0.1, mean=0)
    posterior = prior.condition(X[:40], table[:40]).add(X[40:], table[40:][list("cab")])
    assert_allclose(posterior.mean(QUERIES), prior.condition(X, Y).mean(QUERIES))


@pytest.mark.parametrize(
    "options", [{}, {"mean": "linear", "inducing": 20, "amplitude": [1, 2, 3]}]
)
def test_tensors_give_the_same_results(options):
    torch = pytest.importorskip("torch")
    process = gp.GaussianProcess(**options)
    tensors, arrays = process.fit(torch.tensor(X), torch.tensor(Y)), process.fit(X, Y)

    def everything(posterior):
        rest = posterior.cov(QUERIES), posterior.sample(QUERIES, 2, rng=0), posterior.noise
        return *pointwise(posterior.add(X[0], Y[0])), *rest

    for found, expected in zip(everything(tensors), everything(arrays), strict=True):
        assert_allclose(found.numpy(), expected, rtol=1e-4, atol=1e-6)
    single = process.fit(torch.tensor(X).float(), torch.tensor(Y).float()).mean(QUERIES)
    assert single.dtype == torch.float32
    assert_allclose(single.numpy(), arrays.mean(QUERIES), atol=0.03)


@pytest.mark.parametrize("amplitude", [None, [1.0, 0.5, 3.0]])
@pytest.mark.parametrize("mean", [0.3, "linear"])
def test_gradient_of_the_evidence(mean, amplitude):
    process = gp.GaussianProcess(mean=mean, amplitude=amplitude)
    fit = HyperparameterFit(process, Data.checked(X, Y, None), {}, ())
    evidence, logs = fit.evidence(fit.data), fit.centre
    ends = [[evidence(logs + s * h).log_evidence for h in 1e-4 * np.eye(4)] for s in (1, -1)]
    assert_allclose(evidence(logs).gradient(), np.subtract(*ends) / 2e-4, rtol=1e-6, atol=1e-5)


PRIOR = gp.GaussianProcess(KERNEL)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: PRIOR.fit(X, Y.T), r"shape \(3, 50\), but there are 50 points"),
        (lambda: PRIOR.fit(X, Y[:, :0]), "shape"),
        (lambda: PRIOR.fit(X, np.where(Y[4, 2] == Y, np.nan, Y)), "NaN.* row 4"),
        (lambda: PRIOR.fit(X, Y, err=0 * Y + 0.1), "share one factorisation"),
        (lambda: PRIOR.condition(X, Y).add(X, Y[:, :2]), "2 outputs, but the model has 3"),
        (lambda: PRIOR.condition(X, Y).add(X, Y[:, 0]), "1 outputs, but the model has 3"),
        (lambda: PRIOR.condition(X, Y[:, 0]).add(X, Y), "3 outputs, but the model has 1"),
        (lambda: PRIOR.condition(X, Y).add(X, Y, err=0.1), "in proportion to each output's"),
        (lambda: PRIOR.condition(X, Y).prior.condition(X, Y[:, :2]), "mean is for 3 outputs"),
        (lambda: PRIOR.condition(X, Y).cov(np.ones((20_000, 2))), "3 outputs takes at most"),
        (lambda: gp.GaussianProcess(amplitude=[1, 2]).fit(X, Y), "amplitude is for 2 outputs"),
        (lambda: gp.GaussianProcess(amplitude=[1, 0]), "amplitude must be"),
        (lambda: gp.GaussianProcess(mean=truth).fit(X, Y[:, 0]), "mean function's result has 3"),
        (lambda: gp.GaussianProcess(likelihood=gp.Bernoulli()).fit(X, Y > 0), "one at a time"),
    ],
)
def test_what_cannot_be_done_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
