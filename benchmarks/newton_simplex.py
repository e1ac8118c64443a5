"""newton.minimize_simplex beside SciPy's SLSQP, on mixture weights for 2,000 points.

There are 100 components. The gap is the largest column mean of L/(Lp), less one. SLSQP gets the
gradient. It is timed twice: cut short at the first step with a gap under 1e-8, and left to stop by
the loosest of its own tolerances that gets there.
"""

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

    def slsqp(ftol=1e-16, callback=None):
        total = {"type": "eq", "fun": lambda p: p.sum() - 1, "jac": np.ones_like}
        given = {"bounds": [(0, 1)] * COMPONENTS, "constraints": total, "callback": callback}
        options = {"ftol": ftol, "maxiter": 1000}
        return optimize.minimize(J, START, (), "SLSQP", jac, options=options, **given)

    def cut_short():
        upcoming = iter(gaps)

        def stop(p):
            if next(upcoming) <= GAP:
                raise StopIteration

        return slsqp(callback=stop)

    gaps = []
    slsqp(callback=lambda p: gaps.append(gap(p)))
    ftol = next((t for t in (1e-12, 1e-13, 1e-14, 1e-15) if gap(slsqp(t).x) <= GAP), 1e-16)
    calls = {
        "thalweg": lambda: newton.minimize_simplex(J, START, jac, hess),
        "SLSQP, cut short": cut_short,
        "SLSQP, own stop": lambda: slsqp(ftol),
    }
    print(name)
    for solver, (found, seconds) in zip(calls, race(list(calls.values()), 3, 9), strict=True):
        print(f"  {solver:17} {1e3 * seconds:6.1f} ms, gap {gap(found.x):.0e}")


if __name__ == "__main__":
    with np.errstate(all="ignore"):
        for case in likelihoods(np.random.default_rng(10)).items():
            compare(*case)
