"""SciPy's solvers, given every derivative that they can use."""

import contextlib

import numpy as np
from scipy import integrate, optimize


def trust_exact(f, x0, jac, hess, **options):
    with contextlib.suppress(ValueError, np.linalg.LinAlgError):
        return optimize.minimize(f, x0, (), "trust-exact", jac, hess, options=options).fun
    return np.nan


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


def slsqp(J, start, jac, ftol=1e-16, callback=None):
    """The minimum over the simplex."""
    total = {"type": "eq", "fun": lambda p: p.sum() - 1, "jac": np.ones_like}
    given = {"bounds": [(0, 1)] * len(start), "constraints": total, "callback": callback}
    options = {"ftol": ftol, "maxiter": 1000}
    return optimize.minimize(J, start, (), "SLSQP", jac, options=options, **given)
