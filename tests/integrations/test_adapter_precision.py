"""Tensors as users have them: needing gradients, in half precision, or with no float64 at hand."""

import numpy as np
import pytest
from scipy.optimize import NonlinearConstraint

import thalweg
from thalweg import Measurement, gp, newton
from thalweg.base.arrays import to_numpy
from thalweg.methods.choose import METHODS

torch = pytest.importorskip("torch")

from torch.utils._python_dispatch import TorchDispatchMode  # noqa: E402
from torch.utils._pytree import tree_leaves  # noqa: E402

from thalweg.integrations.torch import SPSA, Variational  # noqa: E402


def bowl(x):
    return ((x - 0.3) ** 2).sum(-1)


def solve(x0, method, **keywords):
    """The result, and the types and precisions of the points that the objective got."""

    def f(x):
        seen.add((type(x), x.dtype))
        return bowl(x)

    seen, budget = set(), 16 if method in ("gp-newton", "bo") else 150
    keywords = {"bounds": (-1, 2), "budget": budget, "rng": 0} | keywords
    return thalweg.minimize(f, x0, method=method, **keywords), seen


class NoDoubles(TorchDispatchMode):
    """Refuses to make a float64 tensor, as Apple's GPUs do, except from the host's own data."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        made = function(*args, **kwargs or {})
        if self.has_doubles(made) and not self.has_doubles(args):
            raise TypeError(f"{function} made a float64 tensor")
        return made

    @staticmethod
    def has_doubles(values):
        return any(torch.is_tensor(v) and v.dtype == torch.float64 for v in tree_leaves(values))


def test_the_stand_in_refuses_doubles():
    with NoDoubles(), pytest.raises(TypeError, match="float64"):
        torch.ones(1).double()


@pytest.mark.parametrize("kind", [SPSA, Variational])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_optimisers_need_no_doubles(kind, dtype):
    w = torch.ones(3, dtype=dtype, requires_grad=True)
    with NoDoubles():
        optimiser = kind([w], 0.2, 0.2, seed=0)
        losses = [optimiser.step(lambda: bowl(w)).item() for _ in range(5)]
    assert losses[-1] < losses[0]


def test_the_mean_loss_stays_off_the_default_device():
    optimiser = SPSA([torch.ones(3, requires_grad=True)])
    with torch.device("meta"):
        assert optimiser.step(lambda: 2.0).item() == 2


@pytest.mark.parametrize("method", ["gp-newton", "spsa", "vo"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.int64])
def test_a_search_and_its_study_need_no_doubles(method, dtype, tmp_path):
    with NoDoubles():
        keywords = {"vectorized": True, "budget": 16, "study": tmp_path / "study.db"}
        result, seen = solve(torch.ones(2, dtype=dtype), method, **keywords)
    assert seen == {(torch.Tensor, torch.float32)}
    assert [trial.state for trial in result.history] == ["complete"] * 16


@pytest.mark.parametrize("dtype", [torch.int64, torch.bfloat16, torch.float16])
def test_a_gp_on_whole_numbers_or_half_precision_computes_in_single(dtype):
    X = torch.arange(12)[:, None]
    with NoDoubles():
        mean = gp.GaussianProcess().fit(X.to(dtype), (X[:, 0] ** 2).to(dtype)).mean(X[:-1] + 0.5)
    assert mean.dtype == torch.float32
    assert mean.numpy() == pytest.approx((np.arange(11) + 0.5) ** 2, abs=0.3)


def test_autocast_does_not_reach_into_a_gp():
    def answers():
        fit = gp.GaussianProcess(mean="linear").fit(X[:20], y[:20]).add(X[20:25], y[20:25])
        given = gp.GaussianProcess(fit.kernel, 0.01).condition(X[:20], y[:20])
        spreads = fit.cov(X[25:]), fit.sample(X[25:], 2, rng=0), *fit.leave_one_out()
        return *fit.predict(X[25:]), fit.mean_hessian(X[25:]), given.mean(X), *spreads

    X = torch.rand(30, 2, generator=torch.Generator().manual_seed(0))
    y = (3 * X).sin().sum(1)
    with torch.autocast("cpu"):
        under_autocast = answers()
    assert all(map(torch.equal, under_autocast, answers()))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_start_in_half_precision(method, dtype):
    result, seen = solve(torch.ones(2, dtype=dtype, requires_grad=True), method)
    assert seen == {(torch.Tensor, dtype)} == {(type(result.x), result.x.dtype)}
    assert to_numpy(result.x) == pytest.approx(0.3, abs=0.03)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dtype", ["float32", "int32", "bfloat16"])
def test_a_start_from_jax(method, dtype):
    jnp = pytest.importorskip("jax.numpy")
    result, seen = solve(x0 := jnp.ones(2, dtype), method)
    assert seen == {(type(x0), (x0 * 1.0).dtype)} == {(type(result.x), result.x.dtype)}
    assert to_numpy(result.x) == pytest.approx(0.3, abs=0.03)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("collect", [list, tuple, torch.stack])
def test_a_measurement_of_tensors_that_need_gradients(dtype, collect):
    w = torch.tensor([1.5, 0.25, -2.0, 3.0], dtype=dtype, requires_grad=True)
    optimizer = thalweg.Optimizer([w[1]], bounds=[(w[2], w[3])])
    optimizer.tell(optimizer.ask(), Measurement(w[0], w[1], collect([w[2], w[3]])))
    trial = optimizer.history[0]
    assert (trial.x[0], trial.value, trial.err) == (0.25, 1.5, 0.25)
    assert tuple(trial.constraints) == (-2, 3)


def test_a_known_constraint_that_needs_gradients():
    w = torch.ones(2, dtype=torch.float64, requires_grad=True)
    at_least_one = NonlinearConstraint(lambda x: [w @ torch.as_tensor(x)], 1, np.inf)
    result = thalweg.minimize(bowl, bounds=[(0, 1)] * 2, constraints=at_least_one, budget=20, rng=0)
    assert result.x == pytest.approx([0.5, 0.5], abs=0.01)


def test_newton_takes_differences_that_bfloat16_can_show():
    result = newton.minimize(lambda x: (10 + bowl(torch.as_tensor(x))).bfloat16(), [2.0, 2.0])
    assert result.x == pytest.approx([0.3, 0.3], abs=0.25)  # where the values all round to 10
