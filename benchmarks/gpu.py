"""On a GPU: Gaussian processes beside GPyTorch, and variational optimisation beside a plain copy.

    python benchmarks/gpu.py
    python benchmarks/gpu.py --device cpu --points 300 --parameters 20000 --budget 2000

Both Gaussian processes are Matérn 5/2 with a lengthscale for each of 8 inputs, in one precision,
and GPyTorch solves by Cholesky. `fit` learns hyperparameters from at most 3,000 of the points and
GPyTorch from all, so the first two lines compare equal work and the third gives held-out scores.
"""

import argparse
import time
from functools import partial

import torch
from gp_regression import log_likelihood, sample
from torch.utils._python_dispatch import TorchDispatchMode

import thalweg
from thalweg import gp
from thalweg.gp.exact import ExactPosterior, Factorisation

NOISE_VARIANCE = 0.1
# Per evaluation: write the point and read it, and for every two, write and read the normal draws.
LEAST_PASSES = 3


def race(calls, device, rounds=3):
    """Each call's result and least time, taking turns. On the CPU that is CPU time."""

    def now():
        if device == "cpu":
            return time.process_time()
        torch.accelerator.synchronize()
        return time.perf_counter()

    results, times = [None] * len(calls), [float("inf")] * len(calls)
    for _ in range(rounds):
        for index, call in enumerate(calls):
            start = now()
            results[index] = call()
            times[index] = min(times[index], now() - start)
    return list(zip(results, times, strict=True))


def peer_model(X, y):
    import gpytorch

    class Model(gpytorch.models.ExactGP):
        def __init__(self):
            super().__init__(X, y, gpytorch.likelihoods.GaussianLikelihood())
            self.level = gpytorch.means.ConstantMean()
            self.kernel = gpytorch.kernels.ScaleKernel(
                gpytorch.kernels.MaternKernel(ard_num_dims=8)
            )
            self.kernel.base_kernel.lengthscale, self.kernel.outputscale = 1.0, 1.0
            self.likelihood.noise = NOISE_VARIANCE

        def forward(self, X):
            return gpytorch.distributions.MultivariateNormal(self.level(X), self.kernel(X))

        def transform_inputs(self, X):  # which BoTorch's L-BFGS driver calls
            return X

    model = Model().to(X)
    return model, gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model)


def peer_evidence(X, y):
    model, objective = peer_model(X, y)
    evidence = objective(model(X), y) * len(y)
    evidence.backward()
    return evidence.item()


def peer_predictions(X, y, queries, learn):
    from botorch.optim.fit import fit_gpytorch_mll_scipy

    model, objective = peer_model(X, y)
    if learn:
        fit_gpytorch_mll_scipy(objective)
    with torch.no_grad():
        belief = model.eval().likelihood(model(queries))
        return belief.mean, belief.stddev


def own_evidence(X, y):
    belief = ExactPosterior(Factorisation(gp.Matern([1.0] * 8), X, NOISE_VARIANCE), y)
    belief.factorisation.gram.parameter_gradient(belief.sensitivity)
    return belief.log_evidence


def own_predictions(X, y, queries, learn):
    if learn:
        return gp.GaussianProcess(inducing=False).fit(X, y).predict(queries, noise=True)
    prior = gp.GaussianProcess(noise=NOISE_VARIANCE**0.5, inducing=False)
    return prior.condition(X, y).predict(queries, noise=True)


def gaussian_process(points, dtype, device):
    import gpytorch

    (X, y), (queries, held) = sample("robot-arm", points), sample("robot-arm", 1000, seed=1)
    y, held = (y - y.mean()) / y.std(), (held - y.mean()) / y.std()
    X, y, queries = (torch.asarray(a, dtype=dtype, device=device) for a in (X, y, queries))

    def scored(predictions, learn):
        return log_likelihood(
            held, *(a.numpy(force=True) for a in predictions(X, y, queries, learn))
        )

    both = own_predictions, peer_predictions
    contests = {
        "evidence and gradient": ([partial(f, X, y) for f in (own_evidence, peer_evidence)], 3),
        "condition and predict": ([partial(scored, f, False) for f in both], 3),
        "fit and predict": ([partial(scored, f, True) for f in both], 2),
    }
    with gpytorch.settings.fast_computations(False, False, False):
        for name, (calls, rounds) in contests.items():
            (score, ours), (peer_score, theirs) = race(calls, device, rounds)
            print(
                f"{dtype}, {name}: thalweg {ours:.3g} s ({score:.3f}),"
                f" GPyTorch {theirs:.3g} s ({peer_score:.3f}); {theirs / ours:.1f}x",
                flush=True,
            )


class Traffic(TorchDispatchMode):
    """Adds up the bytes of the tensors that each operation takes and gives, views apart."""

    total = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        if not operation.is_view and "empty" not in operation.__name__:
            flat = [t for item in (*args, result) for t in (item if type(item) is list else [item])]
            self.total += sum(t.nbytes for t in flat if torch.is_tensor(t))
        return result


def variational(parameters, device, budget):
    x0, source = torch.ones(parameters, device=device), torch.ones(64, parameters, device=device)
    target = torch.empty_like(source)

    def run(budget):
        norms = partial(torch.linalg.vector_norm, dim=1)
        return thalweg.minimize(norms, x0, method="vo", vectorized=True, budget=budget, rng=0).nfev

    with Traffic() as traffic:
        counted = run(budget // 4)
    calls = [lambda: target.copy_(source), partial(run, budget // 4), partial(run, budget)]
    (_, copying), (few, start), (many, whole) = race(calls, device)
    bandwidth, each = 2 * source.nbytes / copying, (whole - start) / (many - few)
    passes, share = traffic.total / counted / x0.nbytes, x0.nbytes / each / bandwidth
    print(
        f"vo, {parameters:,} parameters: {1e6 * each:.0f} µs an evaluation, after a start of"
        f" {start - few * each:.2f} s. A copy moves {bandwidth / 1e9:.0f} GB/s. Its {passes:.1f}"
        f" passes over a point take {passes * share:.0%} of that, and the {LEAST_PASSES} that no"
        f" method could avoid {LEAST_PASSES * share:.0%}."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--points", type=int, default=10_000)
    parser.add_argument("--parameters", type=int, default=1_000_000)
    parser.add_argument("--budget", type=int, default=20_000)
    arguments = parser.parse_args()
    if arguments.device == "cuda" and not torch.cuda.is_available():
        parser.error("there is no GPU; --device cpu runs the same code")
    for precision in (torch.float32, torch.float64):
        gaussian_process(arguments.points, precision, arguments.device)
    variational(arguments.parameters, arguments.device, arguments.budget)
