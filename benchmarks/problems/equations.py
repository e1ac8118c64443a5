"""Differential equations with boundary conditions."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse

POINTS = np.concatenate([np.linspace(0, 1, 1000), np.linspace(0, 1, 1000) ** 4])


class BoundaryValues(NamedTuple):
    """u″ = second(u, u′), u(0) = 0, u(1) = end, with the partial derivatives of `second`."""

    second: Callable
    partials: Callable
    end: float
    exact: np.ndarray  # at POINTS

    def error(self, u):
        return np.abs(u(POINTS) - self.exact).max()


def bratu():
    theta = optimize.brentq(lambda t: t - np.sqrt(2) * np.cosh(t / 4), 0, 3, xtol=1e-16)
    exact = -2 * np.log(np.cosh((POINTS - 0.5) * theta / 2) / np.cosh(theta / 4))
    return BoundaryValues(lambda u, v: -np.exp(u), lambda u, v: (-np.exp(u), 0), 0, exact)


def layer(width):
    exact = np.expm1(-POINTS / width) / np.expm1(-1 / width)
    return BoundaryValues(lambda u, v: -v / width, lambda u, v: (0, -1 / width), 1, exact)


def bratu_square(n):
    """Bratu's equation with λ = 6 on an n × n grid: the residual, its Jacobian, its pattern."""
    second = sparse.diags_array([1.0, -2, 1], offsets=[-1, 0, 1], shape=(n, n)) * (n + 1) ** 2
    laplacian = sparse.kronsum(second, second, format="csr")

    def jac(u):
        return laplacian + sparse.diags_array(6 * np.exp(u))

    return lambda u: laplacian @ u + 6 * np.exp(u), jac, laplacian
