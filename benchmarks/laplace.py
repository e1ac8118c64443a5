"""thalweg.laplace beside MIGRAD and HESSE from iminuit: calls, and the error of the errors.

Neither gets a derivative. The reference is the exact Hessian at the exact mode.
"""

import numpy as np
from gp_common import race
from iminuit import Minuit
from scipy.special import expit

import thalweg

SEEDS = range(100, 120)


def regression(rng, size, spread=0, shared=0.0, counts=False):
    """A logistic or Poisson fit to 1,000 rows, whose columns span 10^±`spread` and share a part."""
    X = (rng.normal(size=(1000, size)) + shared * rng.normal(size=(1000, 1))) / np.hypot(1, shared)
    linear = X @ rng.normal(size=size) / np.sqrt(size)
    y = rng.poisson(np.exp(linear)) if counts else rng.random(1000) < expit(2 * linear)
    X, mode = X * np.logspace(-spread, spread, size), np.zeros(size)

    def f(b):
        linear = X @ b
        return (np.exp(linear) if counts else np.logaddexp(0, linear)).sum() - y @ linear

    for _ in range(200):
        mean = np.exp(X @ mode) if counts else expit(X @ mode)
        hessian = X.T * (mean if counts else mean * (1 - mean)) @ X
        mode -= np.linalg.solve(hessian, (mean - y) @ X) / 2
    return f, np.zeros(size), np.sqrt(np.linalg.inv(hessian).diagonal())


def with_thalweg(f, x0):
    fit = thalweg.laplace(f, x0)
    return fit.nfev, fit.std


def with_minuit(f, x0):
    fit = Minuit(f, x0)
    fit.errordef = Minuit.LIKELIHOOD
    fit.migrad().hesse()
    return fit.nfcn, np.array(fit.errors)


def measure(f, x0, exact):
    outcomes = race([lambda: with_thalweg(f, x0), lambda: with_minuit(f, x0)], rounds=1)
    return [(calls, np.abs(std / exact - 1).max(), time) for (calls, std), time in outcomes]


CASES = {
    "logistic, 10 parameters": {"size": 10},
    "the same, scales 1e-3 to 1e3": {"size": 10, "spread": 3},
    "the same, and correlated": {"size": 10, "spread": 3, "shared": 3},
    "Poisson, 3, scales 1e-5 to 1e5": {"size": 3, "spread": 5, "counts": True},
    "logistic, 30, scales 1e-2 to 1e2": {"size": 30, "spread": 2},
}


def main():
    for name, settings in CASES.items():
        rows = np.array([measure(*regression(np.random.default_rng(s), **settings)) for s in SEEDS])
        print(f"{name}: no more calls in {(rows[:, 0, 0] <= rows[:, 1, 0]).sum()} of {len(rows)}")
        for solver, (calls, errors, times) in zip(
            ("thalweg", "iminuit"), rows.T.swapaxes(0, 1), strict=True
        ):
            print(
                f"  {solver}: median {np.median(calls):.0f} calls, most {calls.max():.0f}, "
                f"worst error {errors.max():.3%}, median {1e3 * np.median(times):.1f} ms"
            )


if __name__ == "__main__":
    with np.errstate(over="ignore", invalid="ignore"):
        main()
