import numpy as np
import pytest

from thalweg import Status
from thalweg.maths.step import newton_step
from thalweg.newton.iteration import Breakdown, descend


@pytest.mark.parametrize("seed", range(20))
def test_step_solves_the_system_with_absolute_eigenvalues(seed):
    rng = np.random.default_rng(seed)
    axes = np.linalg.qr(rng.normal(size=(5, 5)))[0]
    curvatures, gradient = rng.normal(seed % 2 * 4, 1, 5), rng.normal(size=5)
    damping = seed % 3
    step = newton_step(gradient, axes * curvatures @ axes.T, damping=damping).step
    np.testing.assert_allclose(axes * (abs(curvatures) + damping) @ axes.T @ step, -gradient)


@pytest.mark.parametrize("diagonal", [(1, 2), (-1, 2), (0, 2), (0, 0)])
def test_step_keeps_to_its_radius_and_goes_downhill(diagonal):
    gradient = np.array([3.0, -4.0])
    step = newton_step(gradient, np.diag(diagonal).astype(float), radius=0.1).step
    assert np.linalg.norm(step) == pytest.approx(0.1, rel=2e-3)
    assert step @ gradient < 0


def test_descend_damps_steps_that_leave_the_domain():
    def solve(x):
        gradient = 1 - 1 / x
        return -gradient * x**2, -np.sum((gradient * x) ** 2)

    outcome = descend(lambda x: np.sum(x - np.log(x)), solve, np.array([30.0, 1e-12]))
    assert outcome.success
    np.testing.assert_allclose(outcome.point.x, 1, rtol=1e-14)


def test_descend_reports_a_wrong_step_and_a_breakdown():
    def broken(x):
        raise Breakdown("no factor")

    assert descend(lambda x: x @ x, lambda x: (x, -1.0), np.ones(2)).status is Status.STALLED
    assert descend(lambda x: x @ x, broken, np.ones(2))[1:3] == (Status.FAILED, "no factor")
