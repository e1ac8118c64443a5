"""newton.solve_operator beside SciPy's solve_bvp, at equal errors.

Each solver gets the fastest of its settings that reaches the error, and solve_bvp gets exact
Jacobians. Errors are the largest over 2,000 points, against closed forms.
"""

import time
from functools import partial
from typing import NamedTuple

import numpy as np
from gp_common import race
from scipy import integrate, optimize

from thalweg import newton

POINTS = np.concatenate([np.linspace(0, 1, 1000), np.linspace(0, 1, 1000) ** 4])
TOLERANCES = 10.0 ** -np.arange(2, 14)


class Problem(NamedTuple):
    """u″ = second(u, u′), u(0) = 0, u(1) = end, with the partial derivatives of `second`."""

    second: object
    partials: object
    end: float
    exact: np.ndarray


def bratu():
    theta = optimize.brentq(lambda t: t - np.sqrt(2) * np.cosh(t / 4), 0, 3, xtol=1e-16)
    exact = -2 * np.log(np.cosh((POINTS - 0.5) * theta / 2) / np.cosh(theta / 4))
    return Problem(lambda u, v: -np.exp(u), lambda u, v: (-np.exp(u), 0), 0, exact)


def layer(width):
    exact = np.expm1(-POINTS / width) / np.expm1(-1 / width)
    return Problem(lambda u, v: -v / width, lambda u, v: (0, -1 / width), 1, exact)


def thalweg(problem, tol):
    def equation(u):
        return u.diff(2) - problem.second(u, u.diff())

    return newton.solve_operator(equation, (0, 1), lambda u: [u(0), u(1) - problem.end], tol=tol).u


def solve_bvp(problem, tol, nodes):
    def jacobian(x, y):
        matrix = np.zeros((2, 2, len(x)))
        matrix[0, 1], (matrix[1, 0], matrix[1, 1]) = 1, problem.partials(*y)
        return matrix

    ends = np.array([[1.0, 0], [0, 0]]), np.array([[0.0, 0], [1, 0]])
    found = integrate.solve_bvp(
        lambda x, y: np.array([y[1], problem.second(*y)]),
        lambda left, right: np.array([left[0], right[0] - problem.end]),
        np.linspace(0, 1, nodes),
        np.zeros((2, nodes)),
        fun_jac=jacobian,
        bc_jac=lambda left, right: ends,
        tol=tol,
        max_nodes=50_000,
    )
    return lambda x: found.sol(x)[0]


def fastest(families, problem, wanted):
    """Of the loosest tolerance in each family that is accurate enough, the quickest call."""
    accurate = [
        next((call for call in calls if error(call(), problem) <= wanted), None)
        for calls in families
    ]
    accurate = [call for call in accurate if call]
    return accurate[np.argmin([seconds for _, seconds in race(accurate, rounds=3)])]


def error(u, problem):
    return np.abs(u(POINTS) - problem.exact).max()


def main():
    start = time.process_time()
    thalweg(bratu(), None)
    print(f"the first call, which builds its grids: {1e3 * (time.process_time() - start):.1f} ms")
    cases = {"Bratu": bratu(), "layer 1e-2": layer(1e-2), "layer 1e-3": layer(1e-3)}
    for name, problem in (cases | {"layer 1e-4": layer(1e-4)}).items():
        for wanted in (1e-12, 1e-9, 1e-6):
            ours = [[partial(thalweg, problem, tol) for tol in TOLERANCES]]
            peers = [[partial(solve_bvp, problem, tol, n) for tol in TOLERANCES] for n in (5, 50)]
            calls = [fastest(families, problem, wanted) for families in (ours, peers)]
            (u, mine), (v, theirs) = race(calls, seconds=0.6, rounds=150)
            print(
                f"{name:10} {wanted:.0e}: thalweg {1e3 * mine:5.1f} ms ({error(u, problem):.0e}),"
                f" solve_bvp {1e3 * theirs:5.1f} ms ({error(v, problem):.0e}), {theirs / mine:.1f}x"
            )


if __name__ == "__main__":
    main()
