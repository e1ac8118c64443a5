"""Inputs far from the rest leave a fit as good as it is without them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from thalweg import gp
from thalweg.gp.clusters import readings

rng = np.random.default_rng(11)
X, QUERIES, NOISE = rng.random((96, 2)), rng.random((200, 2)), rng.normal(0, 0.1, 96)


def truth(X):
    return np.sin(8 * X[:, 0]) + np.cos(6 * X[:, 1])


def moved(rows, shift):
    inputs = X.copy()
    inputs[rows] += shift
    return inputs


def error(posterior):
    return np.sqrt(np.mean((posterior.mean(QUERIES) - truth(QUERIES)) ** 2))


Y = truth(X) + NOISE
LAYOUTS = {
    "last row": moved(-1, [1e6, 0]),
    "first row, all columns": moved(0, -1e12),
    "a code for missing": moved(0, [0, -3.4e38]),
    "not so far": moved(5, [100, 0]),
    "several": moved([0, 7, 8, 50], [[1e3, 0], [0, -1e5], [1e8, 0], [-1e4, 1e9]]),
    "two clusters": moved(slice(40), [20, 0]),
    "two clusters, all columns": moved(slice(40), 1e9),
}
each_layout = pytest.mark.parametrize("inputs", LAYOUTS.values(), ids=LAYOUTS)
PROCESSES = {
    "default": gp.GaussianProcess(),
    "plane": gp.GaussianProcess(gp.RBF() + gp.Linear().on(0)),
    "bowl": gp.GaussianProcess(gp.RationalQuadratic() + gp.Quadratic()),
    "trend": gp.GaussianProcess(mean="linear"),
    "inducing": gp.GaussianProcess(gp.RBF() + gp.Linear(), inducing=80),
}


@each_layout
@pytest.mark.parametrize("process", PROCESSES.values(), ids=PROCESSES)
def test_the_near_points_are_predicted_within_their_bands(process, inputs):
    posterior = process.fit(inputs, Y)
    mean, std = posterior.predict(QUERIES)
    assert error(posterior) < 0.15  # a spoiled fit errs by 0.7
    assert np.mean(np.abs(mean - truth(QUERIES)) < 2 * std) > 0.85


def test_both_clusters_are_predicted():
    posterior = gp.GaussianProcess().fit(LAYOUTS["two clusters, all columns"], Y)
    assert np.std(posterior.mean(QUERIES + 1e9) - truth(QUERIES)) < 0.25


def test_counts_many_outputs_warm_starts_and_subsets():
    inputs, process = LAYOUTS["several"], gp.GaussianProcess()
    counts = np.random.default_rng(0).poisson(np.exp(4 + truth(X)))
    rates = gp.GaussianProcess(mean="linear", likelihood=gp.Poisson()).fit(inputs, counts)
    assert np.std(rates.mean(QUERIES) - truth(QUERIES)) < 0.15
    assert np.std(process.fit(inputs, np.c_[Y, -Y]).mean(QUERIES)[:, 0] - truth(QUERIES)) < 0.1
    assert error(process.fit(inputs, Y, start=process.fit(X, Y), max_iterations=5)) < 0.1
    more = np.random.default_rng(1).random((300, 2))
    assert (
        error(process.fit(np.r_[inputs, more], np.r_[Y, truth(more) + np.resize(NOISE, 300)]))
        < 0.06
    )


def test_a_far_point_on_the_line_keeps_the_slope():
    inputs = moved(0, 1e9)
    values = inputs @ [2.0, -3.0] + NOISE
    for process in (gp.GaussianProcess(mean="linear"), gp.GaussianProcess(gp.Linear())):
        assert_allclose(process.fit(inputs, values).mean_gradient([0.5, 0.5]), [[2, -3]], atol=0.1)


@pytest.mark.parametrize("shift", [[1e6] + [0] * 95, [-1e20] + [0] * 95, [1e4] * 48 + [0] * 48])
def test_a_period_is_found(shift):
    times, later = 20 * X[:, 0], np.linspace(20, 25, 40)
    values = np.sin(2 * np.pi * times / 2.3) + NOISE
    posterior = gp.GaussianProcess(gp.Periodic()).fit(times + shift, values)
    assert_allclose(posterior.mean(later), np.sin(2 * np.pi * later / 2.3), atol=0.25)


def test_strays_do_not_use_up_the_inducing_points():
    inputs = moved(slice(20), 1e3 * np.arange(1, 21)[:, None])
    prior = gp.GaussianProcess(gp.RBF(0.35, 2.0), noise=0.1, inducing=30)
    assert error(prior.condition(inputs, Y)) < 0.2


def test_two_levels_that_were_recorded_with_small_errors_stay_two_levels():
    def response(X):
        return np.sin(6 * X[:, 0]) + X[:, 1] / 60

    inputs = np.c_[X[:, 0], 20 + 60 * np.round(X[:, 1]) + NOISE[::-1] / 10]
    posterior = gp.GaussianProcess().fit(inputs, response(inputs) + NOISE)
    between = np.c_[QUERIES[:, 0], np.full(200, 50)]
    assert_allclose(posterior.mean(between), response(between), atol=0.2)


def test_ordinary_inputs_have_one_reading():
    for n in (3, 50, 2000):
        columns = rng.random(n), rng.normal(size=n), rng.exponential(size=n), rng.random(n) < 0.1
        assert readings(np.c_[*columns, np.ones(n), rng.integers(5, size=n)]) == []


def test_a_stray_among_levels_is_seen():
    [near] = readings(np.array([[0, 1, 0, 1, 999999, 1, 0, 0, 1, 1]], float).T)
    assert np.flatnonzero(~near).tolist() == [4]


def test_single_precision():
    torch = pytest.importorskip("torch")
    inputs, values = (torch.tensor(array).float() for array in (LAYOUTS["a code for missing"], Y))
    assert (
        np.std(gp.GaussianProcess().fit(inputs, values).mean(QUERIES).numpy() - truth(QUERIES))
        < 0.1
    )


def test_an_input_too_large_to_square_is_named():
    with pytest.raises(ValueError, match=r"1e\+300 in row 7"):
        gp.GaussianProcess().fit(moved(7, [0, 1e300]), Y)
