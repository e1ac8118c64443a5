import pickle
import tracemalloc
from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from thalweg import gp

rng = np.random.default_rng(1)
X, QUERIES = rng.random((40, 2)), rng.random((7, 2))
Y = np.sin(5 * X[:, 0]) + X[:, 1] + 0.1 * rng.normal(size=40)
ERRORS = rng.uniform(0.05, 0.3, 40)
PRIOR = gp.GaussianProcess(gp.Matern([0.3, 0.8], 1.5), noise=0.1)


@pytest.mark.parametrize("noise", [0.1, 1e-3, ERRORS], ids=["noisy", "precise", "per point"])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (gp.RBF(0.1, 2.0), 2.0 * kernels.RBF(0.1)),
        (gp.Matern([0.3, 0.8]), kernels.Matern([0.3, 0.8], nu=2.5)),
        (
            gp.RationalQuadratic(0.2, alpha=2.0) * gp.Matern(2.0, nu=0.5) + gp.Linear(),
            kernels.RationalQuadratic(0.2, 2.0) * kernels.Matern(2.0, nu=0.5)
            + kernels.DotProduct(),
        ),
    ],
)
def test_equal_to_scikit_learn(ours, theirs, noise):
    posterior = gp.GaussianProcess(ours, noise=noise).condition(X, Y)
    peer = GaussianProcessRegressor(theirs, alpha=noise**2, optimizer=None).fit(X, Y)
    assert_allclose(posterior.predict(QUERIES), peer.predict(QUERIES, return_std=True), atol=1e-8)
    assert_allclose(posterior.cov(QUERIES), peer.predict(QUERIES, return_cov=True)[1], atol=1e-8)
    assert_allclose(posterior.log_evidence, peer.log_marginal_likelihood_value_, rtol=1e-9)


def test_errors_add_to_the_noise_in_quadrature():
    cov = PRIOR.kernel(X) + np.diag(0.1**2 + ERRORS**2)
    posterior = PRIOR.condition(X, Y, err=ERRORS)
    assert_allclose(posterior.log_evidence, multivariate_normal(cov=cov).logpdf(Y))
    latent, measured = posterior.predict(QUERIES)[1], posterior.predict(QUERIES, noise=True)[1]
    assert_allclose(measured, np.hypot(latent, 0.1))


@dataclass
class Bowl:
    def __call__(self, X):
        return (X**2).sum(axis=1)

    def gradient(self, X):
        return 2 * X

    def hessian(self, X):
        return np.tile(2 * np.eye(2), (len(X), 1, 1))


def test_a_mean_function_shifts_the_posterior_and_its_derivatives():
    shifted = gp.GaussianProcess(PRIOR.kernel, 0.1, mean=Bowl()).condition(X, Y + Bowl()(X))
    plain = PRIOR.condition(X, Y)
    assert_allclose(shifted.mean(QUERIES), plain.mean(QUERIES) + Bowl()(QUERIES))
    assert_allclose(shifted.mean_gradient(QUERIES), plain.mean_gradient(QUERIES) + 2 * QUERIES)
    assert_allclose(shifted.mean_hessian(QUERIES), plain.mean_hessian(QUERIES) + 2 * np.eye(2))
    assert_allclose(shifted.predict_with_gradients(QUERIES)[2], shifted.mean_gradient(QUERIES))
    assert_allclose(shifted.log_evidence, plain.log_evidence)


def test_a_plain_mean_function_has_no_derivatives():
    posterior = gp.GaussianProcess(mean=lambda X: X[:, 0]).condition(X, Y)
    with pytest.raises(TypeError, match="gradient"):
        posterior.mean_gradient(QUERIES)


def test_leave_one_out_equals_leaving_one_out():
    prior = gp.GaussianProcess(PRIOR.kernel, 0.1, mean=3.0)
    expected = [
        prior.condition(np.delete(X, i, 0), np.delete(Y, i)).predict(X[i], noise=True)
        for i in range(len(X))
    ]
    assert_allclose(prior.condition(X, Y).leave_one_out(), np.hstack(expected))


def test_samples_have_the_posterior_moments():
    posterior = PRIOR.condition(X, Y)
    draws = posterior.sample(QUERIES, 40_000, rng=0)
    assert_allclose(draws.mean(axis=0), posterior.mean(QUERIES), atol=5e-3)
    assert_allclose(np.cov(draws.T), posterior.cov(QUERIES), atol=2e-3)
    assert_allclose(posterior.sample(QUERIES, 3, rng=0), draws[:3])


def test_samples_on_a_dense_grid_pass_through_exact_data():
    x, grid = np.linspace(0, 1, 21), np.linspace(0, 1, 401)
    draws = gp.GaussianProcess(gp.RBF(0.3)).condition(x, np.sin(x)).sample(grid, 5, rng=0)
    assert_allclose(draws - np.sin(grid), 0, atol=1e-4)


def test_adding_points_equals_conditioning_on_all():
    first = PRIOR.condition(X[:30], Y[:30], err=ERRORS[:30])
    grown = first.add(X[30], Y[30], err=ERRORS[30]).add(X[31:], Y[31:], err=ERRORS[31:])
    whole = PRIOR.condition(X, Y, err=ERRORS)
    assert_allclose(grown.predict(QUERIES), whole.predict(QUERIES))
    assert_allclose(grown.leave_one_out(), whole.leave_one_out())
    assert_allclose(grown.log_evidence, whole.log_evidence)
    assert len(first.y) == 30


def test_adding_a_point_does_not_rebuild_the_kernel_matrix():
    shapes = []

    class Watched(gp.RBF):
        def gram(self, A, B):
            shapes.append((len(A), len(B)))
            return super().gram(A, B)

    gp.GaussianProcess(Watched(), noise=0.1).condition(X, Y).add([0.5, 0.5], 1.0)
    assert shapes == [(40, 40), (1, 41)]


def test_adding_an_exact_point_again():
    posterior = gp.GaussianProcess(gp.RBF(0.1)).condition(X, Y)
    for _ in range(5):
        posterior = posterior.add(X[0], Y[0])
    assert_allclose(posterior.mean(X), Y, atol=1e-6)


def test_noise_given_point_by_point_is_needed_for_new_points():
    posterior = gp.GaussianProcess(PRIOR.kernel, ERRORS[:-1]).condition(X[:-1], Y[:-1])
    with pytest.raises(ValueError, match="err="):
        posterior.add(X[-1], Y[-1])
    whole = gp.GaussianProcess(PRIOR.kernel, ERRORS).condition(X, Y)
    assert_allclose(posterior.add(X[-1], Y[-1], err=ERRORS[-1]).log_evidence, whole.log_evidence)


@pytest.mark.parametrize("method", ["condition", "fit"])
def test_fifty_exact_points_within_a_billionth(method):
    x = 0.5 + 1e-9 * np.random.default_rng(0).random(50)
    posterior = getattr(gp.GaussianProcess(noise=0), method)(x, np.sin(x))
    mean, std = posterior.predict([*x, 0.9])
    assert_allclose(mean[:-1], np.sin(x), atol=1e-8)
    assert np.all(np.isfinite(mean)) and np.all(std >= 0) and std[-1] > std[0]


def test_conflicting_exact_values_are_averaged():
    posterior = gp.GaussianProcess(noise=0).condition([0.5, 0.5, 0.5], [1.0, 1.2, 0.8])
    assert_allclose(posterior.mean(0.5), 1.0, atol=1e-3)


def test_many_queries_take_bounded_memory():
    posterior, queries = PRIOR.condition(X, Y), np.random.default_rng(0).random((200_000, 2))
    tracemalloc.start()
    mean, std = posterior.predict(queries)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10e6  # the whole kernel matrix would take 64 MB
    assert_allclose((mean[-5:], std[-5:]), posterior.predict(queries[-5:]))
    assert_allclose(
        posterior.mean_hessian(queries[:2000])[-1:], posterior.mean_hessian(queries[1999])
    )


def test_shapes_that_users_bring():
    line = gp.GaussianProcess(gp.RBF(2.5), 0.1).condition([0, 1, 2], [[0], [1], [4]])
    assert line.mean(1).shape == (1,) and line.mean([0, 1]).shape == (2,)
    assert_allclose(line.mean(np.arange(3)), line.mean([[0.0], [1.0], [2.0]]))
    assert PRIOR.condition(X, Y).predict([0.5, 0.5])[1].shape == (1,)
    assert PRIOR.condition(X, Y).predict(np.empty((0, 2)))[1].shape == (0,)


def test_tables_are_matched_by_header():
    pd = pytest.importorskip("pandas")
    table, queries = (pd.DataFrame(points, columns=["z", "a"]) for points in (X, QUERIES))
    posterior = PRIOR.condition(table[:30], Y[:30]).add(table[30:][["a", "z"]], Y[30:])
    assert_allclose(posterior.mean(queries[["a", "z"]]), PRIOR.condition(X, Y).mean(QUERIES))
    with pytest.raises(ValueError, match=r"lacks the columns \['z'"):
        posterior.predict(queries.rename(columns={"z": "b"}))


def test_a_kernel_of_ones_own_that_is_certain_at_a_point():
    @dataclass(frozen=True)
    class Brownian(gp.Kernel):
        variance: float = 1.0

        def gram(self, A, B):
            K = self.variance * np.minimum(A, B.T)
            return gp.Gram(K, lambda W: np.array([np.sum(W * K)]), None)

        def diagonal(self, A):
            return self.variance * A[:, 0]

    steps = np.random.default_rng(0).normal(0, 3, 200)
    walk = gp.GaussianProcess(Brownian(), noise=0, mean=0).fit(range(201), np.cumsum([0, *steps]))
    assert_allclose(walk.kernel.variance, np.mean(steps**2), rtol=0.02)


def test_the_posterior_keeps_its_own_data_and_can_be_pickled():
    inputs, values = X.copy(), Y.copy()
    posterior = PRIOR.condition(inputs, values).add([0.1, 0.2], 0.3)
    before = posterior.predict(QUERIES)
    inputs[:], values[:] = 0, 0
    assert_allclose(pickle.loads(pickle.dumps(posterior)).predict(QUERIES), before)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: PRIOR.condition(X, Y[:-1]), "40 points"),
        (lambda: PRIOR.condition(X, np.where(np.arange(40) == 3, np.nan, Y)), "y has NaN.* row 3"),
        (lambda: PRIOR.condition(X, np.ma.masked_greater(Y, 1)), "y has NaN"),
        (lambda: PRIOR.condition(X + np.inf, Y), "X has NaN or infinity"),
        (lambda: PRIOR.condition(X, Y + 1j), "complex"),
        (lambda: PRIOR.condition([["a", "b"]], [1]), "X must be an array of real numbers"),
        (lambda: PRIOR.condition(np.array(["2020-01-01"], "M8[D]"), [1]), "datetime"),
        (lambda: PRIOR.condition(X[:0], Y[:0]), "no points"),
        (lambda: PRIOR.condition(X[:, 0], Y), "lengthscale has shape"),
        (lambda: PRIOR.condition(X, Y, err=-ERRORS), "negative"),
        (lambda: PRIOR.condition(X, Y).predict(np.ones((3, 3))), "3 inputs"),
        (lambda: PRIOR.condition(X, Y).predict([0.1, np.nan]), "query has NaN"),
        (lambda: PRIOR.condition(X, Y).cov(np.ones((40_000, 2))), "at most"),
        (lambda: gp.GaussianProcess(gp.RBF(-1.0)).condition(X, Y), "RBF's lengthscale"),
        (lambda: gp.GaussianProcess(gp.RBF(1, [1, 2])).condition(X, Y), "one number"),
        (lambda: gp.GaussianProcess(gp.RBF().on(2)).condition(X, Y), "column numbers"),
        (
            lambda: gp.GaussianProcess(gp.RBF().on(np.array([True, False]))).fit(X, Y),
            "column numbers",
        ),
        (lambda: gp.GaussianProcess(noise=-0.1), "noise"),
        (lambda: gp.GaussianProcess(noise=ERRORS[:5]).fit(X, Y), "noise has shape"),
        (lambda: gp.GaussianProcess(mean="cubic"), "mean must be"),
        (lambda: gp.GaussianProcess(mean="linear").condition(X, Y), "call fit"),
        (lambda: gp.GaussianProcess(mean="linear").fit(X[:3], Y[:3]), "more than 3 points"),
        (lambda: gp.GaussianProcess(inducing=0.5), "inducing"),
        (lambda: gp.GaussianProcess(inducing=False).fit(*np.ones((2, 50_000))), "at most"),
        (lambda: gp.Matern(nu=2), "nu"),
        (lambda: PRIOR.fit(X, Y, fixed="length"), "no hyperparameter 'length'"),
        (lambda: PRIOR.fit(X, Y, start={"lengthscale": [1, 2, 3]}), "shape"),
        (lambda: PRIOR.fit(X, Y, max_iterations=-1), "max_iterations"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
