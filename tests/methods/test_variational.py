"""Variational optimisation: its estimators against closed forms, and its search."""

import numpy as np
import pytest
from scipy.special import ndtr

from thalweg import Choice, Integer, Optimizer, Real, Variational, minimize
from thalweg.maths.perturbation import mirrored
from thalweg.maths.score import (
    categorical_scores,
    diagonal_scores,
    full_scores,
    rank_weights,
    score_gradient,
)

MEAN, STD = np.array([1.0, -0.5]), np.array([0.5, 2.0])
EXACT = np.concatenate([2 * MEAN, 2 * STD**2])  # ∇U by (μ, log σ), for f = 5 + |θ|²


def estimates(baseline, group=1, batches=3000):
    rng, found = np.random.default_rng(0), []
    for _ in range(batches):
        z = (
            mirrored(0.0, rng.standard_normal((4, 2)))
            if group == 2
            else rng.standard_normal((8, 2))
        )
        values, scores = 5 + ((MEAN + STD * z) ** 2).sum(1), diagonal_scores(z, STD, natural=False)
        found.append(score_gradient(values, np.hstack(scores), baseline, group))
    return np.array(found)


@pytest.mark.parametrize("group", [1, 2])
@pytest.mark.parametrize("baseline", ["none", "mean", "optimal"])
def test_the_gradient_of_u_is_unbiased(baseline, group):
    found = estimates(baseline, group)
    assert np.all(abs(found.mean(0) - EXACT) < 3.5 * found.std(0) / len(found) ** 0.5)


def test_baselines_lower_the_variance():
    none, mean = (estimates(baseline, batches=800).var(0) for baseline in ("none", "mean"))
    assert np.all(mean < none)


def test_the_optimal_baseline_leaves_one_bit_almost_no_variance():
    rng, p, variances = np.random.default_rng(0), 0.2, {}
    for baseline in ("mean", "optimal"):
        bits = rng.random((100, 400)) < p
        found = [score_gradient(3.0 + 2 * row, (row - p)[:, None], baseline)[0] for row in bits]
        assert np.mean(found) == pytest.approx(2 * p * (1 - p), abs=0.01)
        variances[baseline] = np.var(found)
    assert variances["optimal"] < variances["mean"]
    best = (1 - p) * 5 + p * 3
    assert (5 - best) * (1 - p) == pytest.approx((3 - best) * -p)


def test_scores_of_the_full_gaussian_give_its_gradient():
    rng, factor = np.random.default_rng(0), np.array([[1.0, 0.5], [-0.2, 0.7]])
    z = rng.standard_normal((200_000, 2))
    values = ((MEAN + z @ factor) ** 2).sum(1)  # U = |μ|² + |S|²
    of_mean, of_factor = full_scores(z, factor, natural=False)
    assert score_gradient(values, of_mean, "mean") == pytest.approx(2 * MEAN, abs=0.05)
    gradient = score_gradient(values, of_factor.reshape(len(z), -1), "mean")
    assert gradient == pytest.approx(2 * factor.ravel(), abs=0.08)
    natural = score_gradient(values, full_scores(z, factor, natural=True)[0], "mean")
    assert natural == pytest.approx(factor.T @ factor @ (2 * MEAN), abs=0.05)


def test_natural_scores_are_plain_ones_times_the_inverse_fisher_matrix():
    p, chosen = np.array([[0.2, 0.5, 0.3]]), np.eye(3)[:, None, :]
    plain, natural = (categorical_scores(chosen, p, kind)[:, 0, 1:] for kind in (False, True))
    assert natural @ (plain.T * p @ plain) == pytest.approx(plain)
    z = np.random.default_rng(0).standard_normal((100_000, 2))
    plain, natural = (np.hstack(diagonal_scores(z, STD, kind)) for kind in (False, True))
    assert natural.T @ plain / len(z) == pytest.approx(np.eye(4), abs=0.06)


def test_rank_weights_ignore_sizes_and_share_ties():
    values = np.array([3.0, 1.0, 1.0, np.inf, 2.0, 1e30])
    weights = rank_weights(values)
    assert weights == pytest.approx(rank_weights(np.log(values)))
    assert weights[1] == weights[2] > weights[4] > 0 > weights[0] > weights[5] > weights[3]
    assert weights.sum() == pytest.approx(0)


def step(x):
    return float(x[0] >= 0)


def test_the_step_function_example():
    method = Variational("gaussian", "plain", "none", 10, 1.0, final_samples=1000)
    r = minimize(step, 0.0, scale=1, budget=2001, noise=0, method=method, rng=0)
    mean, log_std = 0.0, 0.0
    for batch in np.reshape([trial.x for trial in r.history[:1000]], (100, 10)):
        z, values = (batch - mean) / np.exp(log_std), batch >= 0
        mean -= np.mean(values * z / np.exp(log_std))
        log_std -= np.mean(values * (z**2 - 1))
    assert (r.details.mean[0], np.log(r.details.std[0])) == pytest.approx((mean, log_std))
    assert (r.nit, r.fun) == (100, 0)
    assert r.details.U < 0.01


def test_the_estimate_of_u_matches_the_closed_form():
    method = Variational("gaussian", "plain", "none", 10, 0.1, final_samples=4000)
    found = minimize(step, 0.0, scale=1, budget=4101, noise=0, method=method, rng=0).details
    exact = ndtr(found.mean[0] / found.std[0])
    assert 0.1 < exact < 0.5
    assert found.U_err == pytest.approx((exact * (1 - exact) / 4000) ** 0.5, rel=0.1)
    assert abs(found.U - exact) < 3 * found.U_err


@pytest.mark.parametrize("baseline", ["none", "mean", "optimal", "rank"])
@pytest.mark.parametrize("gradient", ["natural", "plain"])
@pytest.mark.parametrize("family", ["gaussian", "full"])
def test_every_form_descends_on_a_mixed_space(family, gradient, baseline):
    def f(p):
        return (p["x"] - 30) ** 2 / 1e3 + np.log10(p["y"]) ** 2 + (p["kind"] != "b") + p["flag"]

    space = {"x": Real(0, 100), "y": Real(1e-2, 10, log=True), "kind": Choice(["a", "b", "c"])}
    method = Variational(family, gradient, baseline)
    found = minimize(f, space=space | {"flag": Integer(0, 1)}, budget=700, method=method, rng=0)
    assert found.details.mean[0] == pytest.approx(30, abs=15)
    assert found.details.probabilities[2].argmax() == 1
    assert found.details.probabilities[3][0] > 0.6


def test_the_full_family_learns_the_inverse_hessian():
    hessian = np.array([[100.0, 99], [99, 100]])
    r = minimize(lambda x: x @ hessian @ x, [1.0, 3.0], budget=300, method="vo", rng=0)
    assert r.fun < 1e-3
    assert np.linalg.cond(r.details.cov @ hessian) < 10


def test_hundreds_of_binary_choices():
    wanted = np.random.default_rng(0).integers(2, size=200)
    f, method = (lambda X: (wanted != X).sum(1)), Variational("bernoulli")
    r = minimize(
        f, bounds=[Integer(0, 1)] * 200, budget=3000, method=method, vectorized=True, rng=0
    )
    assert r.fun == 0


def test_the_categorical_family_takes_integers_as_unordered():
    def needles(x):
        return np.sum(x != [2, 10, 6]) - 0.01 * x[0]

    bounds, method = [Integer(0, 10, step=2)] * 3, Variational("categorical")
    assert minimize(needles, bounds=bounds, budget=300, method=method, rng=0).x.tolist() == [
        2,
        10,
        6,
    ]


def test_restarts_find_a_lower_minimum():
    def wells(x):
        return min(((x - 0.1) ** 2).sum(), ((x - 0.8) ** 2).sum() - 0.1)

    r = minimize(wells, [0.05, 0.05], bounds=(0, 1), budget=4000, method="vo", rng=0)
    assert r.details.restarts > 0
    assert r.x == pytest.approx(0.8, abs=0.05)
    assert r.details.mean == pytest.approx(0.8, abs=0.05)


@pytest.mark.parametrize(
    ("keywords", "named"),
    [
        ({"family": "cauchy"}, "family"),
        ({"family": "bernoulli"}, "two values"),
        ({"gradient": "exact"}, "gradient"),
        ({"baseline": "median"}, "baseline"),
        ({"samples": 1}, "samples"),
        ({"samples": 5, "mirrored": True}, "pairs"),
        ({"learning_rate": 0}, "learning_rate"),
    ],
)
def test_bad_settings_are_named(keywords, named):
    with pytest.raises(ValueError, match=named):
        Optimizer(np.ones(3), method=Variational(**keywords))


def test_open_sides_and_log_scales_mix_with_choices():
    def f(p):
        return np.log(p["rate"] / 5) ** 2 + (p["n"] - 12) ** 2 / 10 + p["flag"]

    space = {"rate": Real(None, None, log=True), "n": Integer(0, None), "flag": Choice([1, 0])}
    r = minimize(f, {"rate": 1, "n": 5}, space=space, budget=500, method="vo", rng=0)
    assert r.x == {"rate": pytest.approx(5, rel=0.05), "n": 12, "flag": 0}
