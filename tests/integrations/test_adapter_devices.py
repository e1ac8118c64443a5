"""What would be slow on a GPU: large arrays that cross to or from NumPy as a run goes on."""

import numpy as np
import pytest

import thalweg
from thalweg import gp

torch = pytest.importorskip("torch")

GPU = pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))
LARGE = 200


class Crossings(torch.overrides.TorchFunctionMode):
    count = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        leaving = getattr(function, "__name__", "") in ("numpy", "tolist", "__array__")
        self.count += leaving and args[0].numel() >= LARGE
        # Bytes are random signs, which come from NumPy only for the CPU.
        arrays = [a for a in args if isinstance(a, np.ndarray) and a.dtype != np.int8]
        self.count += any(a.size >= LARGE for a in arrays)
        return function(*args, **kwargs or {})


@pytest.mark.parametrize("device", ["cpu", GPU])
@pytest.mark.parametrize("method", ["spsa", "vo"])
def test_points_hardly_cross_after_the_start_of_a_search(method, device):
    def crossings(budget):
        x0, settings = torch.ones(LARGE, device=device), {"method": method, "vectorized": True}
        with Crossings() as seen:
            thalweg.minimize(lambda X: (X**2).sum(1), x0, bounds=(-2, 2), budget=budget, **settings)
        return seen.count

    # The test for a frozen seed takes one point there and back, each time the checks double.
    assert 0 < crossings(100) <= crossings(1600) <= crossings(100) + 6


@pytest.mark.parametrize("device", ["cpu", GPU])
def test_data_cross_only_at_the_start_of_a_fit(device):
    def crossings(iterations):
        with Crossings() as seen:
            mean, _ = gp.GaussianProcess().fit(X, y, max_iterations=iterations).predict(X)
        assert mean.device == X.device
        return seen.count

    X = torch.asarray(np.random.default_rng(0).random((LARGE, 2)), device=device)
    y = (5 * X).sin().sum(1)
    assert crossings(1) == crossings(10) > 0
