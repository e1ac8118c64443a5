"""Test problems of Moré, Garbow and Hillstrom (ACM TOMS 7, 1981), as residuals for JAX.

Each objective is the sum of the squared residuals. `minima` holds the published least values, local
ones included. The three linear problems, and Osborne's two with their long tables, are left out.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

jax.config.update("jax_enable_x64", True)


class SumOfSquares(NamedTuple):
    residuals: Callable
    x0: np.ndarray
    minima: tuple[float, ...]


PROBLEMS: dict[str, SumOfSquares] = {}


def problem(x0, *minima):
    def register(residuals):
        PROBLEMS[residuals.__name__] = SumOfSquares(
            residuals, np.array(x0, float), minima or (0.0,)
        )
        return residuals

    return register


def count(n):
    return np.arange(1.0, n + 1)


def join(*parts):
    return jnp.concatenate([jnp.atleast_1d(part) for part in parts])


@problem([-1.2, 1])
def rosenbrock(x):
    return join(10 * (x[1::2] - x[::2] ** 2), 1 - x[::2])


@problem([0.5, -2], 0, 48.9842)
def freudenstein_roth(x):
    a, b = x
    return join(a - 13 + ((5 - b) * b - 2) * b, a - 29 + ((b + 1) * b - 14) * b)


@problem([0, 1])
def powell_badly_scaled(x):
    return join(1e4 * x[0] * x[1] - 1, jnp.exp(-x).sum() - 1.0001)


@problem([1, 1])
def brown_badly_scaled(x):
    return join(x[0] - 1e6, x[1] - 2e-6, x[0] * x[1] - 2)


@problem([1, 1])
def beale(x):
    return np.array([1.5, 2.25, 2.625]) - x[0] * (1 - join(x[1], x[1] ** 2, x[1] ** 3))


@problem([0.3, 0.4], 124.362)
def jennrich_sampson(x):
    i = count(10)
    return 2 + 2 * i - jnp.exp(i * x[0]) - jnp.exp(i * x[1])


@problem([-1, 0, 0])
def helical_valley(x):
    turn = jnp.arctan(x[1] / x[0]) / (2 * np.pi) + 0.5 * (x[0] < 0)
    return join(10 * (x[2] - 10 * turn), 10 * (jnp.sqrt(x[0] ** 2 + x[1] ** 2) - 1), x[2])


@problem([1, 1, 1], 8.21487e-3, 17.4286)
def bard(x):
    y = np.array([14, 18, 22, 25, 29, 32, 35, 39, 37, 58, 73, 96, 134, 210, 439]) / 100
    u = count(15)
    return y - x[0] - u / ((16 - u) * x[1] + np.minimum(u, 16 - u) * x[2])


@problem([0.4, 1, 0], 1.12793e-8)
def gaussian(x):
    half = [9, 44, 175, 540, 1295, 2420, 3521]
    y, t = np.array([*half, 3989, *half[::-1]]) / 1e4, (8 - count(15)) / 2
    return x[0] * jnp.exp(-x[1] * (t - x[2]) ** 2 / 2) - y


@problem([0.02, 4000, 250], 87.9458)
def meyer(x):
    y = [34780, 28610, 23650, 19630, 16370, 13720, 11540, 9744]
    y += [8261, 7030, 6005, 5147, 4427, 3820, 3307, 2872]
    return x[0] * jnp.exp(x[1] / (45 + 5 * count(16) + x[2])) - np.array(y)


@problem([5, 2.5, 0.15])
def gulf(x):
    t = count(99) / 100
    y = 25 + (-50 * np.log(t)) ** (2 / 3)
    return jnp.exp(-(jnp.abs(y - x[1]) ** x[2]) / x[0]) - t


@problem([0, 10, 20])
def box_3d(x):
    t = count(10) / 10
    return jnp.exp(-t * x[0]) - jnp.exp(-t * x[1]) - x[2] * (np.exp(-t) - np.exp(-10 * t))


@problem([3, -1, 0, 1])
def powell_singular(x):
    a, b, c, d = x.reshape(-1, 4).T
    return join(a + 10 * b, 5**0.5 * (c - d), (b - 2 * c) ** 2, 10**0.5 * (a - d) ** 2)


@problem([-3, -1, -3, -1])
def wood(x):
    a, b, c, d = x
    valleys = join(10 * (b - a**2), 1 - a, 90**0.5 * (d - c**2), 1 - c)
    return join(valleys, 10**0.5 * (b + d - 2), (b - d) / 10**0.5)


@problem([0.25, 0.39, 0.415, 0.39], 3.07505e-4, 1.02734e-3)
def kowalik_osborne(x):
    y = np.array([1957, 1947, 1735, 1600, 844, 627, 456, 342, 323, 235, 246]) / 1e4
    u = np.array([4, 2, 1, 0.5, 0.25, 0.167, 0.125, 0.1, 0.0833, 0.0714, 0.0625])
    return y - x[0] * (u**2 + u * x[1]) / (u**2 + u * x[2] + x[3])


@problem([25, 5, -5, -1], 85822.2)
def brown_dennis(x):
    t = count(20) / 5
    return (x[0] + t * x[1] - np.exp(t)) ** 2 + (x[2] + x[3] * np.sin(t) - np.cos(t)) ** 2


@problem([1, 2, 1, 1, 1, 1], 0, 5.65565e-3)
def biggs_exp6(x):
    t = count(13) / 10
    y = np.exp(-t) - 5 * np.exp(-10 * t) + 3 * np.exp(-4 * t)
    return x[2] * jnp.exp(-t * x[0]) - x[3] * jnp.exp(-t * x[1]) + x[5] * jnp.exp(-t * x[4]) - y


@problem([0] * 9, 1.39976e-6)
def watson(x):
    powers = np.vander(count(29) / 29, 9, increasing=True)
    fit = powers[:, :-1] @ (count(8) * x[1:]) - (powers @ x) ** 2 - 1
    return join(fit, x[0], x[1] - x[0] ** 2 - 1)


@problem([-1.2, 1] * 5)
def extended_rosenbrock(x):
    return rosenbrock(x)


@problem([3, -1, 0, 1] * 3)
def extended_powell(x):
    return powell_singular(x)


@problem(count(10), 7.08765e-5)
def penalty_1(x):
    return join(1e-5**0.5 * (x - 1), x @ x - 0.25)


@problem([0.5] * 10, 2.93660e-4)
def penalty_2(x):
    grown, y = jnp.exp(x / 10), np.exp(count(10) / 10)
    small = join(grown[1:] + grown[:-1] - y[1:] - y[:-1], grown[1:] - np.exp(-0.1))
    return join(x[0] - 0.2, 1e-5**0.5 * small, count(10)[::-1] @ x**2 - 1)


@problem(1 - count(10) / 10)
def variably_dimensioned(x):
    total = count(10) @ (x - 1)
    return join(x - 1, total, total**2)


@problem([0.1] * 10, 0, 2.79506e-5)
def trigonometric(x):
    return 10 - jnp.cos(x).sum() + count(10) * (1 - jnp.cos(x)) - jnp.sin(x)


@problem([0.5] * 10, 0, 1)
def brown_almost_linear(x):
    return join(x[:-1] + x.sum() - 11, x.prod() - 1)


MESH = count(10) / 11


@problem(MESH * (MESH - 1))
def discrete_boundary_value(x):
    return 2 * x - join(0, x[:-1]) - join(x[1:], 0) + (x + MESH + 1) ** 3 / 242


@problem(MESH * (MESH - 1))
def discrete_integral_equation(x):
    green = np.minimum.outer(MESH, MESH) - np.outer(MESH, MESH)
    return x + green @ (x + MESH + 1) ** 3 / 22


@problem([-1] * 10)
def broyden_tridiagonal(x):
    return (3 - 2 * x) * x - join(0, x[:-1]) - 2 * join(x[1:], 0) + 1


@problem([-1] * 10)
def broyden_banded(x):
    band = np.tri(10, k=1) - np.tri(10, k=-6) - np.eye(10)
    return x * (2 + 5 * x**2) + 1 - band @ (x * (1 + x))


@problem(count(8) / 9, 3.51687e-3)
def chebyquad(x):
    polynomials = [jnp.ones(8), 2 * x - 1]
    for _ in range(7):
        polynomials.append(2 * polynomials[1] * polynomials[-1] - polynomials[-2])
    integrals = [0 if i % 2 else 1 / (1 - i * i) for i in range(1, 9)]
    return jnp.stack(polynomials[1:]).mean(axis=1) - np.array(integrals)


def compiled(function):
    """A compiled function from NumPy arrays to NumPy arrays."""
    fast = jax.jit(function)
    return lambda x: np.asarray(fast(x))


def objective(residuals):
    """The sum of squares, its gradient and its Hessian."""

    def f(x):
        return (residuals(x) ** 2).sum()

    return compiled(f), compiled(jax.grad(f)), compiled(jax.hessian(f))


def is_solved(value, minima):
    """Within the published digits of a minimum, or under 1e-10 where that is zero."""
    return any(abs(value - least) <= 1e-5 * least + 1e-10 * (least == 0) for least in minima)
