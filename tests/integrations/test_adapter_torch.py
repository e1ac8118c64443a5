"""The `torch.optim` optimisers, on the CPU and on a GPU where there is one."""

import copy
import io
import math

import numpy as np
import pytest

torch = pytest.importorskip("torch")

import thalweg  # noqa: E402
from thalweg.integrations.torch import SPSA, Variational, probing  # noqa: E402
from thalweg.maths.score import diagonal_step, rank_weights  # noqa: E402

GPU = pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))
both = pytest.mark.parametrize("kind", [SPSA, Variational])
devices = pytest.mark.parametrize("device", ["cpu", GPU])


def weights(*shape, **keywords):
    return torch.ones(shape, **{"dtype": torch.float64, "requires_grad": True} | keywords)


def train(optimiser, loss, steps):
    return [optimiser.step(loss).item() for _ in range(steps)]


@both
@devices
def test_trains_a_module_on_its_accuracy(kind, device):
    torch.manual_seed(0)
    X = torch.randn(200, 4, device=device)
    labels, model = X[:, 0] > X[:, 1], torch.nn.Linear(4, 1).to(device)

    def accuracy():
        return ((model(X)[:, 0] > 0) == labels).float().mean()

    settings, steps = ({"lr": 0.02, "c": 0.1}, 300) if kind is SPSA else ({"std": 0.2}, 50)
    train(kind(model.parameters(), maximize=True, **settings), accuracy, steps)
    assert accuracy() > 0.96


@devices
def test_spsa_is_the_textbook_recursion(device, monkeypatch):
    def loss():
        probes.append(w.detach().cpu().numpy().copy())
        return (w**4).sum()

    monkeypatch.setattr(probing, "CPU_BLOCK", 2)
    w, expected = weights(3, 5, device=device), np.ones((3, 5))
    optimiser = SPSA([w], 0.01, 0.1, normalize=False, gradients=2, A=3, alpha=0.602, gamma=0.101)
    for n in range(1, 5):
        probes, width, gradient = [], 0.1 / n**0.101, 0
        optimiser.step(loss)
        for plus, minus in zip(probes[0::2], probes[1::2], strict=True):
            assert abs(plus - expected) == pytest.approx(np.full((3, 5), width))
            assert (plus + minus) / 2 == pytest.approx(expected)
            gradient += ((plus**4).sum() - (minus**4).sum()) / (plus - minus) / 2
        expected = expected - 0.01 / (n + 3) ** 0.602 * gradient
        assert w.numpy(force=True) == pytest.approx(expected)


def test_spsa_follows_the_method_in_one_dimension():
    gains = {"c": 0.1, "A": 2, "alpha": 0.602, "gamma": 0.101}
    w = weights(1)
    optimiser = SPSA([w], lr=0.1, normalize=False, **gains)
    method = thalweg.SPSA(a=0.1, **gains)
    result = thalweg.minimize(lambda x: x[0] ** 4, [1.0], method=method, budget=40, noise=0)
    train(optimiser, lambda: w**4, result.nit)
    assert w.item() == pytest.approx(result.details.iterate[0])


@devices
def test_variational_takes_the_natural_step_on_the_samples_that_it_evaluated(device, monkeypatch):
    def loss():
        samples.append(w.numpy(force=True).ravel().copy())
        return (w**2).sum()

    monkeypatch.setattr(probing, "CPU_BLOCK", 4)
    w, samples = weights(2, 7, device=device), []
    optimiser = Variational([w], lr=0.5, std=0.1, std_lr=0.3, samples=6)
    optimiser.step(loss)
    z, ranks = (np.array(samples) - 1) / 0.1, rank_weights(np.square(samples).sum(1))
    mean, std = diagonal_step(1.0, 0.1, z, 0.5 * ranks / 2, 0.5 * 0.3 * ranks)
    assert w.numpy(force=True).ravel() == pytest.approx(mean)
    assert optimiser.state[w]["std"].numpy(force=True).ravel() == pytest.approx(std)


@both
def test_the_units_of_the_loss_do_not_matter(kind):
    ends = [weights(5), weights(5)]
    for w, unit in zip(ends, (1e-9, 1e9), strict=True):
        train(kind([w], seed=1), lambda w=w, unit=unit: unit * (w**2).sum(), 10)
    assert torch.allclose(*ends)
    assert ends[0].sum() < 5


@both
def test_groups_and_frozen_parameters(kind):
    fast, slow, still, frozen = weights(1), weights(1), weights(1), weights(1, requires_grad=False)
    optimiser = kind([{"params": [frozen, fast]}, {"params": [still], "lr": 0}], lr=0.1, seed=0)
    optimiser.add_param_group({"params": [slow], "lr": 0.001})
    train(optimiser, lambda: fast + slow + still + frozen, 30)
    assert 1 - fast.item() > 20 * (1 - slow.item()) > 0
    assert still.item() == frozen.item() == 1


@both
def test_a_scheduler_sets_the_rate_and_weights_decay_by_it(kind):
    w = weights(3)
    optimiser = kind([w], lr=0.4, weight_decay=0.5)
    scheduler = torch.optim.lr_scheduler.ExponentialLR(optimiser, 0.5)
    for _ in range(2):
        optimiser.step(lambda: 1.0)
        scheduler.step()
    assert w.tolist() == pytest.approx([0.8 * 0.9] * 3)


@both
@devices
def test_a_saved_state_continues_identically(kind, device):
    w, file = weights(6, device=device), io.BytesIO()
    optimiser = kind([w], lr=0.05, maximize=True)
    train(optimiser, lambda: w.sin().sum(), 3)
    torch.save(optimiser.state_dict(), file)
    twin, copied = w.detach().clone().requires_grad_(), copy.deepcopy(optimiser)
    resumed = kind([twin])
    resumed.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    expected = train(optimiser, lambda: w.sin().sum(), 3)
    assert train(resumed, lambda: twin.sin().sum(), 3) == expected
    assert train(copied, lambda: copied.param_groups[0]["params"][0].sin().sum(), 3) == expected


@both
@devices
def test_the_probes_of_a_step_share_their_random_numbers(kind, device):
    optimiser, steps = kind([weights(2, device=device)]), [[], []]
    for seen in steps:
        optimiser.step(lambda seen=seen: seen.append(torch.rand(1, device=device).item()) or 0.0)
    assert len(set(steps[0])) == len(set(steps[1])) == 1
    assert steps[0] != steps[1]


@both
@pytest.mark.parametrize("calls", [0, 1])
def test_an_interrupt_puts_the_parameters_back(kind, calls):
    def loss():
        if next(counter) == calls:
            raise KeyboardInterrupt
        return 0.0

    w, counter = weights(4), iter(range(9))
    with pytest.raises(KeyboardInterrupt):
        kind([w]).step(loss)
    assert w.tolist() == pytest.approx([1] * 4, abs=1e-15)


@both
@pytest.mark.parametrize("fault", [math.nan, math.inf, 1e30])
def test_steers_away_from_a_loss_that_fails(kind, fault):
    w = weights(2)
    train(kind([w], lr=0.02, seed=0), lambda: fault if w[0] > 1 else (w**2).sum(), 30)
    assert (w**2).sum() < 1.99
    assert w[0] < 1


@both
def test_any_layout_of_a_parameter_is_updated_in_place(kind, monkeypatch):
    monkeypatch.setattr(probing, "CPU_BLOCK", 5)
    tensors = [torch.ones(2, 3, 2, 2).to(memory_format=torch.channels_last), torch.ones(())]
    tensors += [torch.ones(1, 12), torch.ones(4, dtype=torch.bfloat16), torch.ones(0)]
    optimiser = kind([t.requires_grad_() for t in tensors], lr=0.5, seed=0)
    train(optimiser, lambda: sum(t.sum() for t in tensors), 3)
    assert all((t != 1).any() for t in tensors[:-1])


@devices
def test_spsa_holds_no_copy_of_the_parameters(device, monkeypatch):
    monkeypatch.setattr(probing, "DEVICE_BLOCK", probing.CPU_BLOCK)
    w = weights(2048, 2048, dtype=torch.float32, device=device)
    with torch.profiler.profile(profile_memory=True) as profile:
        SPSA([w]).step(lambda: w[0, 0])
    largest = max(
        max(e.self_cpu_memory_usage, e.self_device_memory_usage) for e in profile.events()
    )
    assert largest <= w.nbytes / 16


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: SPSA([weights(1)], lr=-1), "lr must be at least 0"),
        (lambda: SPSA([{"params": [weights(1)], "c": 0}]), "c must be positive"),
        (lambda: Variational([weights(1)], samples=5), "even number"),
        (lambda: SPSA([weights(1)]).step(), "needs a closure"),
        (lambda: SPSA([weights(1)]).step(lambda: None), "must be numeric"),
        (lambda: SPSA([weights(1)]).step(lambda: torch.ones(3)), "one number"),
        (lambda: Variational([torch.ones(1)]).step(lambda: 0), "nothing to train"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mistake()
