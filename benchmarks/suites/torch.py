"""PyTorch, on any device. Times are the best of turns: CPU time, or wall time on a GPU."""

import sys
import time
from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

import thalweg
from benchmarks.peers.gp import NOISE_VARIANCE, gpytorch_evidence, gpytorch_predictions
from benchmarks.problems.data import sample
from benchmarks.suites.gp import evidence, log_likelihood
from benchmarks.tables import Row, Rows
from benchmarks.timing import race
from thalweg import gp
from thalweg.integrations.torch import SPSA

# Per evaluation: write the point and read it, and for every two, write and read the normal draws.
LEAST_PASSES = 3


def _race(calls, device, rounds=3):
    def synchronised():
        torch.accelerator.synchronize()
        return time.perf_counter()

    return race(calls, rounds, clock=time.process_time if device == "cpu" else synchronised)


def spsa_step(device: str = "cpu", batches: Sequence[int] = (1, 32, 128, 512)) -> Rows:
    """Beside its two forward passes, and the plain way to make a perturbation again from a seed."""
    for make, batch in [*((perceptron, size) for size in batches), (transformer, 8)]:
        yield _step(make, batch, device)


@torch.no_grad()
def _step(make, batch, device) -> Row:
    model, inputs = make()
    parameters, X = list(model.to(device).eval().parameters()), inputs(batch).to(device)

    def loss():
        return model(X).square().mean().item()

    calls = {
        "two passes": lambda: (loss(), loss()),
        "step": partial(SPSA(parameters, lr=1e-5).step, loss),
        "plain step": partial(plain_step, parameters, loss),
    }
    _, times = _race(calls, device)
    row = {"model": make.__name__, "weights": sum(p.numel() for p in parameters), "batch": batch}
    row |= {f"{name} (ms)": 1e3 * seconds for name, seconds in times.items()}
    return row | {f"{name} ×": times[name] / times["two passes"] for name in list(calls)[1:]}


def perceptron():
    widths = [784, 2048, 2048, 2048]
    layers = [m for a, b in pairwise(widths) for m in (nn.Linear(a, b), nn.ReLU())]
    return nn.Sequential(*layers, nn.Linear(2048, 10)), lambda batch: torch.randn(batch, 784)


def transformer():
    layer = nn.TransformerEncoderLayer(384, 6, 1536, batch_first=True)
    body = nn.TransformerEncoder(layer, 6)
    return body, lambda batch: torch.randn(batch, 64, 384)


def plain_step(parameters, loss):
    for length in (1e-2, -2e-2, 1e-2):
        generator = torch.Generator(parameters[0].device).manual_seed(0)
        for p in parameters:
            p.add_(2 * torch.empty_like(p).bernoulli_(generator=generator) - 1, alpha=length)
        if length < 0:
            loss(), loss()


def gpu(
    device: str = "cuda", points: int = 10_000, parameters: int = 10**6, budget: int = 20_000
) -> Rows:
    """A Gaussian process beside GPyTorch's with Cholesky, and "vo" beside a plain copy.

    `fit` learns hyperparameters from at most 3,000 of the points and GPyTorch from all, so the
    first two rows compare equal work and the third gives held-out scores.
    """
    if device == "cuda" and not torch.cuda.is_available():
        sys.exit("there is no GPU; --device cpu runs the same code")
    for precision in (torch.float32, torch.float64):
        yield from _gaussian_process(points, precision, device)
    yield from _variational(parameters, device, budget)


def _predictions(X, y, queries, learn):
    if learn:
        return gp.GaussianProcess(inducing=False).fit(X, y).predict(queries, noise=True)
    prior = gp.GaussianProcess(noise=NOISE_VARIANCE**0.5, inducing=False)
    return prior.condition(X, y).predict(queries, noise=True)


def _gaussian_process(points, dtype, device) -> Rows:
    import gpytorch

    (X, y), (queries, held) = sample("robot-arm", points), sample("robot-arm", 1000, seed=1)
    y, held = (y - y.mean()) / y.std(), (held - y.mean()) / y.std()
    X, y, queries = (torch.asarray(a, dtype=dtype, device=device) for a in (X, y, queries))

    def scored(predict, learn):
        return log_likelihood(held, *(a.numpy(force=True) for a in predict(X, y, queries, learn)))

    both = _predictions, gpytorch_predictions
    contests = {
        "evidence and gradient": ([partial(f, X, y) for f in (evidence, gpytorch_evidence)], 3),
        "condition and predict": ([partial(scored, f, False) for f in both], 3),
        "fit and predict": ([partial(scored, f, True) for f in both], 2),
    }
    for name, ((own, peer), rounds) in contests.items():
        with gpytorch.settings.fast_computations(False, False, False):
            scores, times = _race({"thalweg": own, "GPyTorch": peer}, device, rounds)
        row = {str(dtype): name} | {f"{who} (s)": seconds for who, seconds in times.items()}
        row["×"] = times["GPyTorch"] / times["thalweg"]
        yield row | {f"{who} score": f"{score:.3f}" for who, score in scores.items()}


class Traffic(TorchDispatchMode):
    """Adds up the bytes of the tensors that each operation takes and gives, views apart."""

    total = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        if not operation.is_view and "empty" not in operation.__name__:
            flat = [t for item in (*args, result) for t in (item if type(item) is list else [item])]
            self.total += sum(t.nbytes for t in flat if torch.is_tensor(t))
        return result


def _variational(parameters, device, budget) -> Rows:
    x0, source = torch.ones(parameters, device=device), torch.ones(64, parameters, device=device)

    def run(budget):
        norms = partial(torch.linalg.vector_norm, dim=1)
        return thalweg.minimize(norms, x0, method="vo", vectorized=True, budget=budget, rng=0).nfev

    with Traffic() as traffic:
        counted = run(budget // 4)
    calls = {"few": partial(run, budget // 4), "many": partial(run, budget)}
    counts, times = _race({"copy": partial(torch.empty_like(source).copy_, source)} | calls, device)
    each = (times["many"] - times["few"]) / (counts["many"] - counts["few"])
    bandwidth, passes = 2 * source.nbytes / times["copy"], traffic.total / counted / x0.nbytes
    share = x0.nbytes / each / bandwidth
    for label, value in {
        "µs an evaluation": 1e6 * each,
        "s to start": times["few"] - counts["few"] * each,
        "GB/s that a copy moves": bandwidth / 1e9,
        "passes over a point": passes,
        "their share of that rate": passes * share,
        f"that of the unavoidable {LEAST_PASSES}": LEAST_PASSES * share,
    }.items():
        yield {f"vo, {parameters:,} parameters": label, "": value}
