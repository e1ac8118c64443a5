"""Gaussian-process regression beside scikit-learn and GPyTorch.

    OMP_NUM_THREADS=1 python benchmarks/gp_regression.py {agreement,fit,likelihood,large,threads}

All fit a Matérn 5/2 kernel with a lengthscale for each of 8 inputs, and the noise. GPyTorch runs in
double precision under BoTorch's L-BFGS driver, with exact Cholesky solves.
"""

import argparse
import resource
import time
import warnings

import numpy as np
from gp_common import race
from threadpoolctl import threadpool_limits

from thalweg import gp
from thalweg.gp.exact import ExactPosterior, Factorisation


def friedman(X):
    return 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + X[:, 3:5] @ [10, 5]


def robot_arm(X):
    """The reach of an arm with four joints."""
    return 10 * np.abs(np.sum(X[:, 4:] * np.exp(2j * np.pi * np.cumsum(X[:, :4], axis=1)), axis=1))


PROBLEMS = {"friedman": friedman, "robot-arm": robot_arm}
QUERIES = {"friedman": 10**6, "robot-arm": 10**5}  # the arm takes far more inducing points


def sample(problem, n, seed=0):
    rng = np.random.default_rng([n, seed])
    X = rng.random((n, 8))
    return X, PROBLEMS[problem](X) + 0.5 * rng.normal(size=n)


def log_likelihood(y, mean, std):
    return np.mean(-0.5 * ((y - mean) / std) ** 2 - np.log(std)) - 0.5 * np.log(2 * np.pi)


def scikit_learn(**options):
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    kernel = 1.0 * kernels.Matern(np.ones(8), nu=2.5) + kernels.WhiteKernel(0.1)
    return GaussianProcessRegressor(kernel, **options)


def gpytorch_model(X, y):
    import gpytorch
    import torch
    from botorch.models import SingleTaskGP

    model = SingleTaskGP(
        torch.tensor(X),
        torch.tensor(y)[:, None],
        likelihood=gpytorch.likelihoods.GaussianLikelihood(),
        covar_module=gpytorch.kernels.ScaleKernel(gpytorch.kernels.MaternKernel(ard_num_dims=8)),
    )
    return model, gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model)


def fit_thalweg(X, y):
    posterior = gp.GaussianProcess().fit(X, y)
    return lambda queries: posterior.predict(queries, noise=True)


def fit_scikit_learn(X, y):
    model = scikit_learn(normalize_y=True).fit(X, y)
    return lambda queries: model.predict(queries, return_std=True)


def fit_gpytorch(X, y):
    import torch
    from botorch.fit import fit_gpytorch_mll

    model, objective = gpytorch_model(X, y)
    fit_gpytorch_mll(objective)

    @torch.no_grad()
    def predict(queries):
        posterior = model.posterior(torch.tensor(queries), observation_noise=True)
        return posterior.mean.numpy().ravel(), posterior.variance.sqrt().numpy().ravel()

    return predict


def agreement(problem, n):
    (X, y), (queries, _) = sample(problem, n), sample(problem, 200, seed=1)
    ours = gp.GaussianProcess(gp.Matern(), noise=0.1**0.5).condition(X, y)
    peer = scikit_learn(optimizer=None, alpha=0).fit(X, y)
    gaps = np.abs(np.subtract(ours.predict(queries, noise=True), peer.predict(queries, True)))
    gap = abs(ours.log_evidence - peer.log_marginal_likelihood_value_)
    return f"mean differs by {gaps[0].max():.0e}, std by {gaps[1].max():.0e}, evidence by {gap:.0e}"


def fit(problem, n):
    (X, y), (held_X, held_y) = sample(problem, n), sample(problem, 2000, seed=1)
    fits = {"thalweg": fit_thalweg, "scikit-learn": fit_scikit_learn, "GPyTorch": fit_gpytorch}
    for method in fits.values():
        method(X[:20], y[:20])  # imports are not timed
    results = race([lambda method=method: method(X, y) for method in fits.values()])
    cells = [
        f"{name} {seconds:.3g} s, held out {log_likelihood(held_y, *predict(held_X)):.3f}"
        for name, (predict, seconds) in zip(fits, results, strict=True)
    ]
    return f"{'; '.join(cells)}; {min(results[1][1], results[2][1]) / results[0][1]:.1f}x"


def likelihood(problem, n):
    """One evidence and its gradient."""
    X, y = sample(problem, n)
    peer, (model, objective) = scikit_learn(optimizer=None).fit(X, y), gpytorch_model(X, y)

    def ours():
        belief = ExactPosterior(Factorisation(gp.Matern(np.ones(8)), X, 0.1), y)
        return belief.log_evidence, belief.factorisation.gram.parameter_gradient(belief.sensitivity)

    calls = {
        "thalweg": ours,
        "scikit-learn": lambda: peer.log_marginal_likelihood(peer.kernel_.theta, True, False),
        "GPyTorch": lambda: objective(model(*model.train_inputs), model.train_targets).backward(),
    }
    results = zip(calls, race(list(calls.values())), strict=True)
    return "; ".join(f"{name} {1e3 * seconds:.3g} ms" for name, (_, seconds) in results)


def large(problem, n):
    """A fit of n points, then predictions. Memory is the process's peak so far, on Linux."""

    def peak():
        return f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB"

    (X, y), (held_X, held_y) = sample(problem, n), sample(problem, QUERIES[problem], seed=1)
    [(predict, seconds)] = race([lambda: fit_thalweg(X, y)], rounds=1)
    fitting = f"fit {seconds:.1f} s, {peak()}"
    [(moments, seconds)] = race([lambda: predict(held_X)], rounds=1)
    score = log_likelihood(held_y, *moments)
    return f"{fitting}; {len(held_y):,} predictions {seconds:.1f} s, {peak()}, held out {score:.3f}"


def threads(problem, n):
    """Wall time of a fit and 1,000 predictions. Run it without OMP_NUM_THREADS, on idle cores."""
    (X, y), (queries, _) = sample(problem, n), sample(problem, 1000, seed=1)
    best = {1: np.inf, None: np.inf}
    for limit in [*best] * (2 + 2000 // n):
        with threadpool_limits(limit):
            start = time.perf_counter()
            fit_thalweg(X, y)(queries)
            best[limit] = min(best[limit], time.perf_counter() - start)
    return f"one thread {best[1]:.3g} s, default threads {best[None]:.3g} s"


if __name__ == "__main__":
    parts = {part.__name__: part for part in (agreement, fit, likelihood, large, threads)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--sizes", type=int, nargs="+")
    parser.add_argument("--problems", choices=PROBLEMS, nargs="+", default=PROBLEMS)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # the peers warn of lengthscales at their bounds
    for size in arguments.sizes or ([100_000] if arguments.part == "large" else [100, 500, 2000]):
        for name in arguments.problems:
            print(f"{name:10} n={size:<6} {parts[arguments.part](name, size)}", flush=True)
