import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from thalweg import gp
from thalweg.gp.exact import ExactPosterior, Factorisation

rng = np.random.default_rng(0)
X, QUERIES = rng.random((100, 2)), rng.random((5, 2))
Y = np.sin(5 * X[:, 0]) + 0.1 * rng.normal(size=100)
KERNEL = gp.Matern(0.5) * gp.Periodic(period=3.0).on(0) + gp.Quadratic() + gp.Constant()
each_way = pytest.mark.parametrize(
    "copied", [copy.deepcopy, lambda thing: pickle.loads(pickle.dumps(thing))]
)


@each_way
def test_a_factorisation_that_has_been_used(copied):
    posterior = ExactPosterior(Factorisation(KERNEL, X, 0.01), Y, None)
    gradient = posterior.factorisation.gram.parameter_gradient(posterior.sensitivity)
    other = copied(posterior)
    assert_allclose(other.factorisation.gram.parameter_gradient(other.sensitivity), gradient)
    assert not np.shares_memory(
        other.factorisation.gram.matrix, posterior.factorisation.gram.matrix
    )


@each_way
@pytest.mark.parametrize(
    ("options", "y"),
    [
        ({"mean": "linear"}, Y),
        ({"inducing": 20}, Y),
        ({"likelihood": gp.Bernoulli()}, Y > 0),
        ({"likelihood": gp.Poisson(), "inducing": 20}, np.round(np.exp(Y))),
    ],
)
def test_a_posterior_of_any_kind(copied, options, y):
    posterior = gp.GaussianProcess(**options).fit(X[1:], y[1:], max_iterations=2).add(X[0], y[0])
    posterior.leave_one_out()
    other = copied(posterior)
    assert_array_equal(other.predict(QUERIES), posterior.predict(QUERIES))
    assert other.add(X[3], y[3]).log_evidence == posterior.add(X[3], y[3]).log_evidence
