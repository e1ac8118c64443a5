"""The gradient and Hessian estimators of stochastic approximation, against closed forms."""

from itertools import product

import numpy as np
import pytest

from thalweg.maths import draws
from thalweg.maths.hessian import from_product, from_second_difference
from thalweg.maths.perturbation import (
    Schedule,
    mirrored,
    orthogonal_rows,
    segmented,
    simultaneous_gradient,
    tail_average,
)
from thalweg.methods.descent import inverse_hessian

LIKE = np.empty(0)


def test_the_bias_of_spsa_falls_as_c_squared():
    def f(X):
        return np.exp(X @ [0.5, -1.0, 0.8])

    x, signs = np.array([0.1, 0.2, -0.3]), np.array(list(product([-1.0, 1.0], repeat=3)))

    def bias(c):
        values = f(mirrored(x, c * signs))  # every Δ once, so this is the exact expectation
        estimate = simultaneous_gradient((values[0::2] - values[1::2]) / 2, signs, c)
        return np.linalg.norm(estimate - f(x) * np.array([0.5, -1.0, 0.8]))

    assert bias(0.1) / bias(0.05) == pytest.approx(4, rel=0.01)
    assert bias(0.01) / bias(0.001) == pytest.approx(100, rel=0.01)


@pytest.mark.parametrize("draw", [draws.signs, segmented])
def test_perturbations_give_an_unbiased_slope(draw):
    directions, slope = draw(np.random.default_rng(0), (40_000, 3), LIKE), np.array([1.0, -2, 0.5])
    assert abs(directions).min() >= 0.4
    assert np.mean(directions**2) == pytest.approx(1, abs=0.01)
    estimate = simultaneous_gradient(0.1 * directions @ slope, directions, 0.1)
    assert estimate == pytest.approx(slope, abs=0.05)


@pytest.mark.parametrize("bits", [np.random.PCG64, np.random.MT19937, np.random.Philox])
def test_signs_are_fair_with_every_bit_generator(bits):
    signs = draws.signs(np.random.Generator(bits(0)), (2000, 64), LIKE)
    assert abs(signs.mean(0)).max() < 0.1


@pytest.mark.parametrize("dim", [1, 2, 7, 40])
def test_the_rows_of_a_sweep_are_orthogonal(dim):
    rng = np.random.default_rng(dim)
    rows = orthogonal_rows(rng.permutation(dim), draws.signs(rng, (dim,), LIKE), 0, dim)
    assert rows @ rows.T == pytest.approx(dim * np.eye(dim), abs=1e-9)


@pytest.mark.parametrize(
    ("alpha", "gamma", "converges"),
    [(0.602, 0.101, True), (1, 1 / 6, True), (0, 0, False), (0.6, 0.1, False), (1.1, 0.1, False)],
)
def test_the_conditions_for_convergence(alpha, gamma, converges):
    assert Schedule(0, alpha, gamma).converges is converges


def test_an_average_without_a_power_is_the_mean():
    average, points = 0.0, np.random.default_rng(0).random(9)
    for count, point in enumerate(points, 1):
        average = tail_average(average, point, count, power=0)
    assert average == pytest.approx(points.mean())


def test_feedback_recovers_a_hessian_from_either_kind_of_measurement():
    rng = np.random.default_rng(0)
    root = rng.standard_normal((4, 4))
    true, first, second = root + root.T, np.zeros((4, 4)), np.zeros((4, 4))
    for left, right in draws.signs(rng, (500, 2, 4), LIKE):
        first = from_second_difference(first, left, right, left @ (true - first) @ right, 1.0)
        second = from_product(second, left, (true - second) @ left, 1.0)
        assert left @ first @ right == pytest.approx(left @ true @ right)
        assert second @ left == pytest.approx(true @ left)
    assert first == pytest.approx(true, abs=1e-6)
    assert second == pytest.approx(true, abs=1e-6)


def test_bfgs_inverts_a_quadratic_after_conjugate_steps():
    root = np.random.default_rng(0).standard_normal((5, 5))
    hessian, vector = root @ root.T + np.eye(5), np.arange(5.0)
    steps = np.linalg.eigh(hessian)[1].T
    found = inverse_hessian(vector, steps, steps @ hessian, hessian.diagonal())
    assert found == pytest.approx(np.linalg.solve(hessian, vector))
