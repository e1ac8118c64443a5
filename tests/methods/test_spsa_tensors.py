"""SPSA and the diagonal Gaussian keep their work on a tensor's device."""

import numpy as np
import pytest

from thalweg import SPSA, Integer, Variational, minimize
from thalweg.maths.perturbation import simultaneous_gradient
from thalweg.maths.score import diagonal_step, score_gradient

torch = pytest.importorskip("torch")

GPU = pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))
METHODS = [
    "spsa",
    "fdsa",
    "vo",
    SPSA(0.3, 0.1, perturbation="segmented", injected_noise=0.01),
    Variational("gaussian", "natural", "optimal"),
]


@pytest.mark.parametrize("device", ["cpu", GPU])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("method", METHODS)
def test_points_stay_on_the_device(method, dtype, device):
    def f(X):
        seen.add((X.dtype, X.device.type))
        return ((X - 0.3) ** 2).sum(1)

    seen, x0 = set(), torch.ones(5, dtype=dtype, device=device)
    r = minimize(f, x0, bounds=(-1, 2), budget=700, method=method, vectorized=True, rng=0)
    assert seen == {(dtype, device)} == {(r.x.dtype, r.x.device.type)}
    assert r.x.cpu().numpy() == pytest.approx(0.3, abs=0.1)
    # The search's own arrays are tensors, not copies made on the way out.
    assert all(isinstance(trial.row, torch.Tensor) for trial in r.history)
    assert x0.tolist() == [1] * 5


@pytest.mark.parametrize("method", ["spsa", "vo"])
def test_tensors_repeat_and_leave_torchs_generator_alone(method):
    def run():
        bounds = [Integer(-5, 5), (1, 1), (None, None)]
        return minimize(
            lambda x: x @ x, torch.ones(3), bounds=bounds, budget=200, method=method, rng=3
        )

    before = torch.get_rng_state()
    assert torch.equal(run().x, run().x)
    assert run().x[:2].tolist() == [0, 1]
    assert torch.equal(torch.get_rng_state(), before)


def test_the_updates_agree_between_back_ends():
    rng = np.random.default_rng(0)
    z, values, vector = rng.standard_normal((6, 4)), rng.random(6), rng.random(4) + 0.5
    for update, arrays in (
        (simultaneous_gradient, (values, z, vector)),
        (lambda *given: diagonal_step(*given)[1], (vector, vector, z, values, values / 9)),
        (lambda *given: score_gradient(*given, "optimal", 2), (values, z)),
    ):
        assert update(*map(torch.asarray, arrays)).numpy() == pytest.approx(update(*arrays))


@pytest.mark.parametrize("method", ["spsa", "vo"])
def test_drift_and_a_frozen_seed_are_named(method):
    def frozen(x):
        return np.random.default_rng(np.frombuffer(x.numpy(), np.uint32)).normal(0, 0.05)

    def drifting(x):
        return rng.normal(0, 0.01) + next(clock) / 500

    rng, clock, x0 = np.random.default_rng(0), iter(range(600)), torch.ones(3, dtype=torch.float64)
    for fault, words in ((frozen, "frozen seed"), (drifting, "drift")):
        r = minimize(lambda x, g=fault: x @ x + g(x), x0, method=method, budget=600, rng=0)
        assert words in r.message
