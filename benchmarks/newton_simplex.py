"""newton.minimize_simplex beside SciPy's SLSQP, on mixture weights for 2,000 points.

There are 100 components. The gap is the largest column mean of L/(Lp), less one. SLSQP gets the
gradient, and the loosest tolerance at which it reaches a gap of 1e-8.
"""

from functools import partial

import numpy as np
from gp_common import race
from scipy import optimize

from thalweg import newton

POINTS, COMPONENTS, GAP = 2000, 100, 1e-8
START = np.full(COMPONENTS, 1 / COMPONENTS)


def likelihoods(rng):
    data = np.concatenate([rng.normal(-2, 1, 800), rng.normal(1.5, 1.3, 1200)])
    distances = data[:, None] - np.linspace(-6, 6, COMPONENTS)
    apart = rng.normal(size=(POINTS, 1, 3)) - rng.normal(0, 1.5, size=(COMPONENTS, 3))
    return {
        "wide Gaussians on a grid": np.exp(-(distances**2) / 2),
        "narrow Gaussians on a grid": np.exp(-8 * distances**2),
        "scattered Gaussians in 3-D": np.exp(-(apart**2).sum(axis=2) / 2),
        "random entries": rng.random((POINTS, COMPONENTS)) ** 4,
    }


def compare(name, L):
    def J(p):
        return -np.log(L @ p).mean()

    def jac(p):
        return -(1 / (L @ p)) @ L / POINTS

    def hess(p):
        scaled = L / (L @ p)[:, None]
        return scaled.T @ scaled / POINTS

    def gap(p):
        return -jac(p / p.sum()).min() - 1

    def slsqp(ftol):
        total = {"type": "eq", "fun": lambda p: p.sum() - 1, "jac": np.ones_like}
        options = {"ftol": ftol, "maxiter": 1000}
        bounds = [(0, 1)] * COMPONENTS
        return optimize.minimize(
            J, START, (), "SLSQP", jac, bounds=bounds, constraints=total, options=options
        ).x

    ftol = next((t for t in 10.0 ** -np.arange(10, 17) if gap(slsqp(t)) <= GAP), 1e-16)
    calls = [lambda: newton.minimize_simplex(J, START, jac, hess).x, partial(slsqp, ftol)]
    (p, mine), (q, theirs) = race(calls, rounds=5)
    print(
        f"{name:27} thalweg {1e3 * mine:3.0f} ms (gap {gap(p):.0e}), "
        f"SLSQP {1e3 * theirs:4.0f} ms (gap {gap(q):.0e}), {theirs / mine:.0f}x"
    )


if __name__ == "__main__":
    with np.errstate(all="ignore"):
        for case in likelihoods(np.random.default_rng(10)).items():
            compare(*case)
