"""A process about an unknown plane is the limit of one whose kernel has a huge linear part."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from thalweg.gp.exact import ExactPosterior, Factorisation
from thalweg.gp.kernels import Linear, Matern
from thalweg.gp.universal import UniversalPosterior

rng = np.random.default_rng(0)
X, QUERIES, Y = rng.normal(size=(12, 3)), rng.normal(size=(4, 3)), rng.normal(size=(12, 2))
NOISE = np.full(12, 1e-3)


@pytest.mark.parametrize("y", [Y, Y[:, 0]], ids=["two outputs", "one"])
def test_it_is_the_limit_of_a_vague_linear_kernel(y):
    ours = UniversalPosterior(Factorisation(Matern(2.0), X, NOISE), y, amplitude=None)
    vague = Factorisation(Matern(2.0) + Linear(1.0, 1e7), X, NOISE)
    limit = ExactPosterior(vague, y, ours.amplitude)
    assert_allclose(ours.amplitude, limit.misfit / (12 - 4), rtol=1e-5)
    for name in ("predict", "predict_with_gradients"):
        for a, b in zip(getattr(ours, name)(QUERIES), getattr(limit, name)(QUERIES), strict=True):
            assert_allclose(a, b, atol=1e-4)
    for name in ("mean", "mean_gradient", "mean_hessian", "cov"):
        assert_allclose(getattr(ours, name)(QUERIES), getattr(limit, name)(QUERIES), atol=1e-4)
    assert_allclose(ours.sensitivity, limit.sensitivity, rtol=1e-4, atol=1e-4)
    assert_allclose(ours.leave_one_out(), limit.leave_one_out(), atol=1e-4)


def test_a_plane_is_known_far_away_and_has_no_slope_where_the_points_do_not_vary():
    flat = X[:3] * [1, 1, 0]
    posterior = UniversalPosterior(Factorisation(Matern(), flat, NOISE[:3]), 5 + flat @ [2, -3, 7])
    assert_allclose(posterior.plane, [5, 2, -3, 0], atol=1e-12)
    assert_allclose(posterior.mean(np.array([[1e6, 0, 0]])), 2e6 + 5, rtol=1e-12)
