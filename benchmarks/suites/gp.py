"""Gaussian processes beside scikit-learn and GPyTorch."""

import resource
from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import Literal

import numpy as np

from benchmarks.peers import gp as peers
from benchmarks.peers.gp import NOISE_VARIANCE
from benchmarks.problems.data import REGRESSIONS, breast_cancer, sample, synthetic_classes
from benchmarks.tables import Rows
from benchmarks.timing import by_threads, race, timed
from thalweg import gp

Problems = Sequence[Literal[*REGRESSIONS]]
SIZES, ALL = (100, 500, 2000), tuple(REGRESSIONS)
QUERIES = {"friedman": 10**6, "robot-arm": 10**5}  # the arm takes far more inducing points


def log_likelihood(y, mean, std):
    return np.mean(-0.5 * ((y - mean) / std) ** 2 - np.log(std)) - 0.5 * np.log(2 * np.pi)


def evidence(X, y):
    """The log evidence, after working out its gradient too, which has no public name."""
    from thalweg.gp.exact import ExactPosterior, Factorisation

    posterior = ExactPosterior(Factorisation(gp.Matern([1.0] * 8), X, NOISE_VARIANCE), y)
    posterior.factorisation.gram.parameter_gradient(posterior.sensitivity)
    return posterior.log_evidence


def _fit(X, y):
    return partial(gp.GaussianProcess().fit(X, y).predict, noise=True)


def _each(measure, sizes, problems) -> Rows:
    for n, problem in product(sizes, problems):
        yield {"problem": problem, "n": n} | measure(problem, *sample(problem, n))


def agreement(sizes: Sequence[int] = SIZES, problems: Problems = ALL) -> Rows:
    """The largest differences, at given hyperparameters."""

    def measure(problem, X, y):
        queries, _ = sample(problem, 200, seed=1)
        ours = gp.GaussianProcess(gp.Matern(), noise=NOISE_VARIANCE**0.5).condition(X, y)
        peer = peers.scikit_learn(optimizer=None, alpha=0).fit(X, y)
        gaps = np.abs(np.subtract(ours.predict(queries, noise=True), peer.predict(queries, True)))
        gap = abs(ours.log_evidence - peer.log_marginal_likelihood_value_)
        return {"mean": gaps[0].max(), "std": gaps[1].max(), "evidence": gap}

    return _each(measure, sizes, problems)


def fit(sizes: Sequence[int] = SIZES, problems: Problems = ALL) -> Rows:
    """All learn a Matérn 5/2 kernel with 8 lengthscales, and the noise."""
    fits = {"thalweg": _fit, "scikit-learn": peers.fit_scikit_learn, "GPyTorch": peers.fit_gpytorch}
    for n, problem in product(sizes, problems):
        (X, y), (held_X, held_y) = sample(problem, n), sample(problem, 2000, seed=1)
        for method in fits.values():
            method(X[:20], y[:20])  # imports are not timed
        fitted, times = race({name: partial(f, X, y) for name, f in fits.items()}, seconds=4)
        for name, predict in fitted.items():
            row = {f"{problem}, n={n}": name, "s": times[name], "×": times[name] / times["thalweg"]}
            yield row | {"held out": log_likelihood(held_y, *predict(held_X))}


def likelihood(sizes: Sequence[int] = SIZES, problems: Problems = ALL) -> Rows:
    def measure(problem, X, y):
        peer = peers.scikit_learn(optimizer=None).fit(X, y)
        model, mll = peers.botorch_model(X, y)
        calls = {
            "thalweg": partial(evidence, X, y),
            "scikit-learn": lambda: peer.log_marginal_likelihood(peer.kernel_.theta, True, False),
            "GPyTorch": lambda: mll(model(*model.train_inputs), model.train_targets).backward(),
        }
        return {f"{name} (ms)": 1e3 * t for name, t in race(calls, seconds=4)[1].items()}

    return _each(measure, sizes, problems)


def large(sizes: Sequence[int] = (100_000,), problems: Problems = ALL) -> Rows:
    """Memory is the process's peak so far, on Linux."""

    def peak():
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6

    def measure(problem, X, y):
        held_X, held_y = sample(problem, QUERIES[problem], seed=1)
        predict, seconds = timed(partial(_fit, X, y))
        row = {"fit (s)": seconds, "peak GB": peak(), "predictions": len(held_y)}
        moments, seconds = timed(partial(predict, held_X))
        return row | {"s": seconds, "then GB": peak(), "held out": log_likelihood(held_y, *moments)}

    return _each(measure, sizes, problems)


def outputs(sizes: Sequence[int] = (100, 300), counts: Sequence[int] = (100, 10_000)) -> Rows:
    """Noisy samples of a damped wave, of which 3 of the 8 inputs set the shape.

    scikit-learn's fit holds an (n, n, outputs) array, so it runs only where that is under 1 GB.
    """

    def waves(X, count, rng):
        time = np.linspace(0, 1, count)
        clean = np.exp(-3 * X[:, :1] * time) * np.sin((4 + 8 * X[:, 1:2]) * time + 2 * X[:, 2:3])
        return rng.normal(clean, 0.02)

    for n, count in product(sizes, counts):
        rng = np.random.default_rng([n, count])
        X, held_X = rng.random((n, 8)), rng.random((200, 8))
        Y, held_Y = waves(X, count, rng), waves(held_X, count, rng)
        ours = gp.GaussianProcess(gp.Matern(), NOISE_VARIANCE**0.5, amplitude="learned")
        peer = peers.scikit_learn(optimizer=None, normalize_y=True)
        calls = {
            ("thalweg", "given"): lambda p=ours, X=X, Y=Y: partial(
                p.condition(X, Y).predict, noise=True
            ),
            ("scikit-learn", "given"): lambda p=peer, X=X, Y=Y: partial(
                p.fit(X, Y).predict, return_std=True
            ),
            ("thalweg", "learned"): partial(_fit, X, Y),
        }
        if 8 * n * n * count < 1e9:
            calls["scikit-learn", "learned"] = partial(peers.fit_scikit_learn, X, Y)
        fitted, times = race(calls, seconds=4)
        for (name, how), predict in fitted.items():
            moments, seconds = timed(partial(predict, held_X), rounds=3)
            row = {f"n={n}, {count} outputs": f"{name}, {how}", "s": times[name, how]}
            yield row | {
                "200 predictions (s)": seconds,
                "held out": log_likelihood(held_Y, *moments),
            }


def threads(sizes: Sequence[int] = SIZES, problems: Problems = ALL) -> Rows:
    """Wall seconds of a fit and 1,000 predictions. It needs idle cores and no OMP_NUM_THREADS."""

    def measure(problem, X, y):
        queries, _ = sample(problem, 1000, seed=1)
        return by_threads(lambda: _fit(X, y)(queries), rounds=2 + 2000 // len(y))[1]

    return _each(measure, sizes, problems)


def classification(sizes: Sequence[int] = SIZES) -> Rows:
    """Both use Laplace's approximation, with a logistic link and an RBF kernel."""
    yield from _classify("breast cancer", *breast_cancer(), 5.0)
    for n in sizes:
        yield from _classify("synthetic", *synthetic_classes(n), np.full(8, 2.0))


def _classify(name, X, y, held_X, held_y, lengthscale) -> Rows:
    from sklearn.gaussian_process import GaussianProcessClassifier, kernels
    from sklearn.metrics import log_loss

    process = gp.GaussianProcess(gp.RBF(lengthscale, 4.0), mean=0, likelihood=gp.Bernoulli())
    kernel = 4.0 * kernels.RBF(lengthscale)
    for label, own, peer in (
        ("given", process.condition, GaussianProcessClassifier(kernel, optimizer=None)),
        ("learned", process.fit, GaussianProcessClassifier(kernel)),
    ):
        calls = {"ours": partial(own, X, y), "peer": partial(peer.fit, X, y)}
        fitted, times = race(calls, seconds=4)
        p, q = fitted["ours"].expected(held_X), peer.predict_proba(held_X)[:, 1]
        yield {
            "data": f"{name}, n={len(y)}, {label}",
            "ms": 1e3 * times["ours"],
            "peer's ms": 1e3 * times["peer"],
            "×": times["peer"] / times["ours"],
            "log loss": log_loss(held_y, p),
            "peer's": log_loss(held_y, q),
            "Δ evidence": fitted["ours"].log_evidence - peer.log_marginal_likelihood_value_,
            "Δ chance": np.abs(p - q).max(),
        }
