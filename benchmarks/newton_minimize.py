"""newton.minimize beside SciPy's trust-exact, on problems of Moré, Garbow and Hillstrom.

Both get the same compiled function, gradient and Hessian. Needs JAX.
"""

import contextlib
import warnings

import numpy as np
from gp_common import race
from newton_problems import PROBLEMS, is_solved, objective
from scipy import optimize

from thalweg import newton

SOLVERS = ("thalweg", "trust-exact, gtol=1e-8", "trust-exact, defaults")


def trust_exact(f, x0, jac, hess, **options):
    with contextlib.suppress(ValueError, np.linalg.LinAlgError):
        return optimize.minimize(f, x0, (), "trust-exact", jac, hess, options=options).fun
    return np.nan


def compare(functions, x0, minima):
    """Whether each solver solves the problem, and its time."""
    f, jac, hess = functions
    calls = [
        lambda: newton.minimize(f, x0, jac, hess).fun,
        lambda: trust_exact(f, x0, jac, hess, gtol=1e-8, maxiter=1000),
        lambda: trust_exact(f, x0, jac, hess),
    ]
    return [(is_solved(value, minima), time) for value, time in race(calls, seconds=0.5, rounds=7)]


def main():
    warnings.simplefilter("ignore")
    functions = {name: objective(problem.residuals) for name, problem in PROBLEMS.items()}
    for name, problem in PROBLEMS.items():
        for function in functions[name]:
            function(problem.x0)  # compiles it
    for factor in (1, 10, 100):
        rows = [compare(functions[name], factor * p.x0, p.minima) for name, p in PROBLEMS.items()]
        solved, times = np.array(rows).T
        print(f"{len(rows)} problems from {factor} times the standard start")
        for i, solver in enumerate(SOLVERS):
            line = f"  {solver:24} solved {solved[i].sum():2.0f} in {1e3 * times[i].sum():4.0f} ms"
            both = solved[0] * solved[i] > 0
            ratio = times[i, both].sum() / times[0, both].sum()
            print(line + (f"; {ratio:.1f} times as long on those that both solve" if i else ""))


if __name__ == "__main__":
    main()
