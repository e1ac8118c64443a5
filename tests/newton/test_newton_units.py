"""Answers that are tiny beside a start of 1, as in SI units, are not taken for zero."""

import numpy as np
import pytest

import thalweg
from thalweg import newton

U = np.linspace(0, 1, 40)
Y = 1 + U**2 + 0.1 * np.random.default_rng(0).normal(size=40)


@pytest.mark.parametrize("units", [(1e13, 1e-20), (1e6, 1e-16), (1e-16, 1e12), (1e-11, 1e-5)])
def test_a_root_is_right_or_is_not_claimed(units):
    def equations(z):
        a, b = z / units
        return [1e-7 * (a + b - 3), 1e10 * (a**3 - b + 1)]

    result = newton.root(equations, [1, 1], max_iter=300)
    assert result.success == np.allclose(result.x / units, [1, 2])


def test_tiny_roots_are_found_and_roots_at_zero_still_are():
    assert newton.root(lambda x: (x / 1e-19) ** 2 - 4, 1).x[0] / 1e-19 == pytest.approx(2)
    for F in (np.square, lambda x: np.sin(x + np.pi), lambda x: np.exp(x) - 1):
        result = newton.root(F, 0.5)
        assert result.success and abs(result.x[0]) < 1e-10


@pytest.mark.parametrize(
    ("degree", "origin", "unit", "size"), [(3, 0, 1e10, 1), (3, 30, 1e9, 1e-6), (2, 1e3, 1e8, 1e-8)]
)
def test_a_mode_and_its_errors_are_right(degree, origin, unit, size):
    def f(p):
        return np.sum((np.polyval(p, (U + origin) * unit) / size - Y) ** 2) / 0.1**2 / 2

    p, cov = np.polyfit(U, Y, degree, cov="unscaled")
    least = np.sum((np.polyval(p, U) - Y) ** 2) / 0.1**2 / 2
    fit, result = (solve(f, np.ones(degree + 1)) for solve in (thalweg.laplace, newton.minimize))
    assert fit.success and fit.fun < least + 0.01
    assert fit.std[0] * unit**degree / size == pytest.approx(0.1 * cov[0, 0] ** 0.5, rel=0.05)
    assert result.fun < least + 0.01 or not result.success
