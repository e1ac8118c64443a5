import math

import numpy as np
import pytest
from scipy import special, stats

from thalweg import newton

methods = pytest.mark.parametrize("method", ["newton", "natural"])


@methods
@pytest.mark.parametrize("given", [0, 1, 2])
def test_gibbs_weights(method, given):
    V = np.array([0, 1, 3, 8, 80])
    derivatives = [lambda p: V + np.log(p) + 1, lambda p: np.diag(1 / p)][:given]

    def J(p):
        assert p.min() >= 0 and abs(p.sum() - 1) < 1e-14
        return p @ (V + np.log(p))

    result = newton.minimize_simplex(J, np.ones(5), *derivatives, method=method)
    assert result.success and not result.details.failures
    np.testing.assert_allclose(result.x, special.softmax(-V), atol=1e-8)


@methods
def test_capacity_of_the_z_channel(method):
    W = np.array([[1, 0], [0.5, 0.5]])
    result = newton.minimize_simplex(
        lambda p: p @ stats.entropy(W, base=2, axis=1) - stats.entropy(p @ W, base=2),
        [0.5, 0.5],
        method=method,
    )
    assert -result.fun == pytest.approx(math.log2(1.25), abs=1e-13)
    np.testing.assert_allclose(result.x, [0.6, 0.4], atol=1e-8)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("given", [1, 2])
def test_mixture_weights_meet_the_condition_for_a_maximum(seed, given):
    rng = np.random.default_rng(seed)
    L = stats.norm.pdf(rng.normal(0, 1.5, (300, 1)), np.linspace(-5, 5, 30), 0.3 + seed / 8)
    derivatives = [lambda p: -(1 / (L @ p)) @ L, lambda p: L.T / (L @ p) ** 2 @ L][:given]
    result = newton.minimize_simplex(lambda p: -np.log(L @ p).sum(), np.ones(30), *derivatives)
    excess = (L / (L @ result.x)[:, None]).mean(axis=0).max() - 1
    assert result.success and excess < 1e-9 and result.x.min() < 1e-15
    assert result.gap == pytest.approx(300 * excess, abs=1e-11)


@methods
@pytest.mark.parametrize("factor", [1e-9, 1, 1e9])
@pytest.mark.parametrize(
    ("J", "p0", "expected"),
    [
        (lambda p: ((p - [0.8, 0.6, -0.3]) ** 2).sum(), [1, 1, 1], [0.6, 0.4, 0]),
        (lambda p: ((p - [0.5, 0.5, 0]) ** 2).sum(), [1, 1, 1], [0.5, 0.5, 0]),
        (lambda p: p @ [1, 2, 3], [0, 0, 1], [1, 0, 0]),
        (lambda p: p @ [1, 2, 3], [1e-40, 1e-200, 1], [1, 0, 0]),
        (lambda p: p[0], [5], [1]),
    ],
)
def test_minima_on_the_boundary(method, factor, J, p0, expected):
    result = newton.minimize_simplex(lambda p: factor * J(p), p0, method=method)
    assert result.success
    np.testing.assert_allclose(result.x, expected, atol=1e-7)


@methods
def test_the_centre_of_a_concave_function_is_left(method):
    assert newton.minimize_simplex(
        lambda p: -p @ p, np.ones(4), method=method
    ).fun == pytest.approx(-1)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"p0": [1, -1]}, "negative"),
        ({"p0": [0, 0]}, "positive"),
        ({"method": "em"}, "method"),
        ({"hess": np.diag}, "jac"),
    ],
)
def test_bad_input_is_named(options, words):
    with pytest.raises(ValueError, match=words):
        newton.minimize_simplex(np.sum, **({"p0": [1, 1]} | options))


@methods
def test_the_gibbs_density(method):
    result = newton.minimize_density(
        lambda p: (p * (p.x**2 / 2 + np.log(p))).integral(), (-12, 12), method=method
    )
    x = np.linspace(-12, 12, 301)
    assert result.success and result.p(x).min() >= 0
    assert result.fun == pytest.approx(-math.log(2 * math.pi) / 2, abs=1e-12)
    np.testing.assert_allclose(result.p(x), stats.norm.pdf(x), atol=1e-9)


def test_a_density_that_interacts_with_itself():
    def J(p):
        return (p * (np.log(p) + p.x**2 / 2 + p.integral(lambda x, y: (x - y) ** 2 / 4))).integral()

    x = np.linspace(-3, 3, 31)
    found = newton.minimize_density(J, (-7, 7)).p(x)
    np.testing.assert_allclose(found, stats.norm.pdf(x, scale=0.5**0.5), atol=1e-11)


def test_a_density_that_is_zero_on_part_of_the_domain():
    result = newton.minimize_density(lambda p: (p * p / 2 + 0.75 * p * p.x**2).integral(), (-2, 3))
    x = np.linspace(-2, 3, 301)
    assert result.success
    np.testing.assert_allclose(result.p.domain, [-2, -1, 1, 3], atol=1e-10)
    np.testing.assert_allclose(result.p(x), 0.75 * np.maximum(1 - x**2, 0), atol=1e-10)


def test_a_density_with_a_derivative_in_its_functional():
    def J(p):
        return ((p.diff() - p) ** 2).integral()

    x = np.linspace(0, 1, 11)
    np.testing.assert_allclose(newton.minimize_density(J, (0, 1)).p(x), np.exp(x) / math.expm1(1))


def test_a_point_mass_is_no_density():
    result = newton.minimize_density(
        lambda p: (p * (p.x - 0.3) ** 2).integral(), (0, 1), max_size=64
    )
    assert not result.success and "not resolved" in result.message
