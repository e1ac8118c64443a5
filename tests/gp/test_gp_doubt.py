"""Error bars that allow for what a fit learned, and fits that set wild values aside."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from thalweg import gp

T = np.linspace(280, 360, 40)
CLEAN = 1e-3 * np.sin(T / 10) + 1e-4 * np.random.default_rng(0).normal(size=40)


@pytest.mark.parametrize("mean", [None, "linear"])
def test_error_bars_from_a_handful_of_points_cover(mean):
    rng, scores = np.random.default_rng(0), []
    for _ in range(40):
        X = rng.random((58, 2))
        f = np.sin(X @ rng.normal(0, 3, 2) + rng.uniform(0, 6))
        y = f[:8] + 0.05 * rng.normal(size=8)
        predicted, std = gp.GaussianProcess(mean=mean).fit(X[:8], y).predict(X[8:])
        scores.append((predicted - f[8:]) / std)
    assert 0.88 < np.mean(np.abs(scores) < 1.96) < 0.995


@pytest.mark.parametrize("inducing", [None, 40])
def test_a_learned_line_has_the_errors_of_linear_regression(inducing):
    process = gp.GaussianProcess(gp.RBF(3.0, 1e-14), 1e-4, mean="linear", inducing=inducing)
    posterior = process.fit(T, CLEAN, fixed=["lengthscale", "variance"])
    design = np.vander(queries := np.array([200.0, 320, 900]), 2)
    cov = 1e-8 * design @ np.polyfit(T, CLEAN, 1, cov="unscaled")[1] @ design.T
    assert_allclose(posterior.cov(queries), cov, rtol=1e-3)
    assert_allclose(posterior.add(300.0, 0.0).predict(queries)[1] ** 2, cov.diagonal(), rtol=1e-3)


def test_every_kind_of_error_bar_is_widened_alike():
    posterior = gp.GaussianProcess(mean="linear").fit(T[::5], CLEAN[::5])
    queries = np.array([250.0, 303, 400])
    std, (_, same, _, slope) = (
        posterior.predict(queries)[1],
        posterior.predict_with_gradients(queries),
    )
    assert_allclose([same, posterior.cov(queries).diagonal() ** 0.5], [std, std])
    assert_allclose(posterior.sample(queries, 4000, rng=0).std(axis=0), std, rtol=0.06)
    ahead, behind = (posterior.predict(queries + step)[1] for step in (1e-3, -1e-3))
    assert_allclose(slope[:, 0], (ahead - behind) / 2e-3, rtol=1e-3)


def test_wild_values_are_set_aside():
    y, wild = CLEAN.copy(), [7, 30]
    y[wild] = -999, 1e3 * y[30]
    with pytest.warns(UserWarning, match=r"rows \[7, 30\]"):
        posterior = gp.GaussianProcess().fit(T, y)
    without = gp.GaussianProcess().fit(np.delete(T, wild), np.delete(y, wild))
    assert_allclose(posterior.predict(T), without.predict(T), rtol=0.02, atol=1e-6)
    assert posterior.add(300.0, 0.0).outliers.tolist() == wild
    assert not len(gp.GaussianProcess(noise=1e-4).fit(T, y).outliers)


@pytest.mark.parametrize(
    "y",
    [1 / (1 + (T - T[20]) ** 2), np.exp(T - 360), CLEAN + (T > 357), 1.0 * (T[5] == T)],
    ids=["peak", "growth", "step", "one event"],
)
def test_extremes_that_their_neighbours_bear_out_are_kept(y):
    assert not len(gp.GaussianProcess().fit(T, y).outliers)
