"""newton.root beside SciPy's newton_krylov, on Bratu's equation in a square with λ = 6."""

import sys

import numpy as np
from gp_common import race
from scipy import optimize, sparse

from thalweg import newton


def main(n=300):
    second = sparse.diags_array([1.0, -2, 1], offsets=[-1, 0, 1], shape=(n, n)) * (n + 1) ** 2
    laplacian, u0 = sparse.kronsum(second, second, format="csr"), np.zeros(n * n)

    def F(u):
        return laplacian @ u + 6 * np.exp(u)

    def jac(u):
        return laplacian + sparse.diags_array(6 * np.exp(u))

    calls = {
        "root, sparse jac": lambda: newton.root(F, u0, jac).x,
        "root, sparsity only": lambda: newton.root(F, u0, sparsity=laplacian).x,
        "root, F only": lambda: newton.root(F, u0).x,
        "newton_krylov, defaults": lambda: optimize.newton_krylov(F, u0),
        "newton_krylov, f_tol=1e-9": lambda: optimize.newton_krylov(F, u0, f_tol=1e-9),
    }
    for name, (u, seconds) in zip(calls, race(list(calls.values()), 10, 2), strict=True):
        print(f"{name:26} {seconds:5.2f} s, largest residual {np.abs(F(u)).max():.0e}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
