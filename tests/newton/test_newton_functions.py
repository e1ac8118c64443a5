import math
import pickle

import numpy as np
import pytest
from scipy import integrate, interpolate, optimize

from thalweg import newton
from thalweg.newton.functions.chebyshev import make_grid
from thalweg.newton.functions.partials import PARTIALS
from thalweg.newton.functions.tracing import hessian
from thalweg.newton.functions.unknowns import Formulation, Unknowns

X = np.linspace(0, 1, 101)


def ends(u):
    return [u(0), u(1)]


def bratu(strength, **options):
    return newton.solve_operator(
        lambda u: u.diff(2) + strength * np.exp(u), (0, 1), ends, **options
    )


def exact_bratu(x, *bracket):
    theta = optimize.brentq(lambda t: t - math.sqrt(2) * math.cosh(t / 4), *bracket, xtol=1e-15)
    return -2 * np.log(np.cosh((x - 0.5) * theta / 2) / np.cosh(theta / 4))


@pytest.mark.parametrize(
    ("u0", "bracket", "middle"),
    [(None, (0, 3), 0.140539214400), (lambda x: 16 * x * (1 - x), (3, 20), 4.091467246189)],
)
def test_both_branches_of_bratu(u0, bracket, middle):
    result = bratu(1, u0=u0)
    assert result.success and result.error < 1e-12 and result.residual < 1e-9
    assert result.u(0.5) == pytest.approx(middle, abs=1e-12)
    np.testing.assert_allclose(result.u(X), exact_bratu(X, *bracket), atol=1e-12, rtol=0)


def test_bratu_has_solutions_up_to_its_fold_and_none_beyond():
    assert bratu(3.513830718).success
    for strength in (3.513830720, 4):
        result = bratu(strength)
        assert not result.success and "no solution" in result.message and result.error == math.inf


def test_the_error_estimate_is_near_the_true_error():
    result = bratu(1, u0=lambda x: 16 * x * (1 - x), tol=1e-4)
    true = np.abs(result.u(X) - exact_bratu(X, 3, 20)).max()
    assert 1e-11 < true <= result.error < 10 * true
    eta, omega = result.kantorovich
    assert result.error == pytest.approx((1 - math.sqrt(1 - 2 * eta * omega)) / omega, rel=1e-3)


def test_the_lipschitz_constant_of_a_square():
    assert newton.solve_operator(
        lambda u: u**2 - 4, (0, 1), u0=1
    ).kantorovich.omega == pytest.approx(0.5)


def test_chandrasekhar():
    c = 0.9
    result = newton.solve_operator(
        lambda H: H - 1 / (1 - c / 2 * H.integral(lambda mu, nu: mu / (mu + nu))), (0, 1), tol=1e-6
    )
    assert result.success
    assert result.u.integral() == pytest.approx(2 / c * (1 - math.sqrt(1 - c)), abs=1e-6)
    assert result.u(0) == pytest.approx(1, abs=2e-5)


EQUATIONS = {
    "layer": (
        lambda u: 1e-3 * u.diff(2) + u.diff(),
        lambda u: [u(0), u(1) - 1],
        -np.expm1(-1e3 * X),
    ),
    "beam": (
        lambda u: u.diff(4) - 24,
        lambda u: [u([0, 1]), u.diff()([0, 1])],
        X**2 * (1 - X) ** 2,
    ),
    "singular coefficient": (
        lambda u: u.diff(2) + 2 / u.x * u.diff() + u**5,
        lambda u: [u.diff()(0), u(0) - 1],
        (1 + X**2 / 3) ** -0.5,
    ),
    "flux form": (
        lambda u: (np.exp(u) * u.diff()).diff(),
        lambda u: [u(0), u(1) - math.log(2)],
        np.log1p(X),
    ),
    "volterra": (lambda u: u - u.x + u.cumulative(lambda x, y: x - y), None, np.sin(X)),
    "fredholm": (lambda u: u - 0.75 * u.x - (u**2).integral(np.multiply), None, X),
    "delay": (lambda u: u.diff() - u(u.x / 2) ** 2, lambda u: u(0) - 1, np.exp(X)),
    "integral condition": (
        lambda u: u.diff() - u,
        lambda u: u.integral() - math.expm1(1),
        np.exp(X),
    ),
    "periodic": (
        lambda u: u.diff(2) - u + (1 + 4 * np.pi**2) * np.sin(2 * np.pi * u.x),
        lambda u: [u(0) - u(1), u.diff()(0) - u.diff()(1)],
        np.sin(2 * np.pi * X),
    ),
    "data from NumPy": (lambda u: u.diff() - np.interp(u.x, [0, 1], [0, 2]), lambda u: u(0), X**2),
}


@pytest.mark.parametrize("domain", [(0, 1), (0, 0.3, 1)])
@pytest.mark.parametrize("name", EQUATIONS)
def test_closed_forms(name, domain):
    F, conditions, expected = EQUATIONS[name]
    result = newton.solve_operator(F, domain, conditions)
    assert result.success
    np.testing.assert_allclose(result.u(X), expected, atol=1e-11)


def test_a_system_agrees_with_solve_ivp():
    result = newton.solve_operator(
        lambda s, i: [s.diff() + 2 * s * i, i.diff() - 2 * s * i + i / 2],
        (0, 5),
        lambda s, i: [s(0) - 0.9, i(0) - 0.1],
    )
    rates = lambda t, y: [-2 * y[0] * y[1], 2 * y[0] * y[1] - y[1] / 2]  # noqa: E731
    expected = integrate.solve_ivp(
        rates, (0, 5), [0.9, 0.1], "DOP853", 5 * X, rtol=1e-12, atol=1e-13
    )
    np.testing.assert_allclose([u(5 * X) for u in result.u], expected.y, atol=1e-10)


def test_an_eigenvalue_as_a_constant_unknown():
    result = newton.solve_operator(
        lambda u, k: [k.diff(), u.diff(2) + k * u],
        (0, 1),
        lambda u, k: [u(0), u(1), u.diff()(0) - 1],
        u0=[lambda x: x * (1 - x), 8],
    )
    assert result.u[1](0) == pytest.approx(np.pi**2, rel=1e-12)


def test_units_do_not_matter():
    result = newton.solve_operator(
        lambda u: 1e-3 * u.diff(2) + np.exp(1e9 * u), (0, 1e-6), lambda u: [u(0), 1e20 * u(1e-6)]
    )
    assert 1e9 * result.u(0.5e-6) == pytest.approx(0.1405392144, abs=1e-12)


def test_a_source_between_the_first_nodes_is_not_missed():
    def spike(x):
        return np.exp(-(((x - 0.4) / 0.003) ** 2)) / (0.003 * math.sqrt(math.pi))

    options = {"tol": 1e-5, "max_size": 128}
    solved = newton.solve_operator(lambda u: u.diff(2) + spike(u.x), (0, 1), ends, **options)
    least = newton.minimize_functional(
        lambda u: (u.diff() ** 2 / 2 - u * spike(u.x)).integral(), (0, 1), ends, **options
    )
    assert not solved.success and not least.success


def test_a_jump_needs_its_break():
    def F(u):
        return u.diff(2) - np.where(u.x < 0.3, 0, 2)

    expected = np.maximum(X - 0.3, 0) ** 2 - 0.49 * X
    np.testing.assert_allclose(
        newton.solve_operator(F, (0, 0.3, 1), ends).u(X), expected, atol=1e-13
    )
    result = newton.solve_operator(F, (0, 1), ends, max_size=256)
    assert not result.success and "breaks" in result.message


@pytest.mark.parametrize(
    ("F", "conditions"),
    [
        (lambda u: u.diff(2) + np.pi**2 * u - 1, ends),
        (lambda u: u.diff(2) - 1, lambda u: ends(u.diff())),
        (lambda u: u.diff(2) + np.log(u), ends),
        (lambda u: u.diff() - 4 * u**2, lambda u: u(0) - 1),
    ],
)
def test_problems_without_a_solution_fail(F, conditions):
    assert not newton.solve_operator(F, (0, 1), conditions, max_size=128).success


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((lambda u: u.diff(2), (0, 1)), "order 2"),
        ((lambda u: u, (1, 0)), "increasing"),
        ((lambda u: u, (0, np.inf)), "finite"),
        ((lambda x, u: u.diff(), (0, 1)), "u.x"),
        ((lambda u: u.diff(), (0, 1), lambda u: u(2)), "outside"),
        ((lambda u: u.diff(), (0, 1), lambda u: u(0) == 1), "condition 0"),
        ((lambda u: u - math.exp(u), (0, 1)), "np.exp"),
        ((lambda u: u + 1j, (0, 1)), "real"),
        ((lambda u: np.floor(u), (0, 1)), "floor"),
        ((lambda u: u, (0, 1), None, [0, 1]), "u0"),
        ((lambda u: (np.where(u.x < 0.5, 1, 3) * u.diff()).diff() - 1, (0, 0.5, 2), ends), "flux"),
    ],
)
def test_bad_problems_are_named(arguments, words):
    with pytest.raises((ValueError, TypeError), match=words):
        newton.solve_operator(*arguments)


def test_a_solution_is_a_function_to_work_with():
    u = newton.solve_operator(lambda u: u.diff() - 1, (0, 1), lambda u: u(0)).u
    wave = np.sin(200 * u)
    np.testing.assert_allclose(wave(X), np.sin(200 * X), atol=1e-12)
    np.testing.assert_allclose(wave.diff()(X), 200 * np.cos(200 * X), atol=1e-7)
    np.testing.assert_allclose(wave.cumulative()(X), (1 - np.cos(200 * X)) / 200, atol=1e-13)
    assert (u * u).integral() == pytest.approx(1 / 3) and u(np.zeros((2, 3))).shape == (2, 3)
    again = newton.solve_operator(lambda v: v.diff() - u, (0, 1), lambda v: v(0), u0=u)
    np.testing.assert_allclose(again.u(X), X**2 / 2, atol=1e-14)


def pointwise(function):
    def J(u, v):
        arguments = (u.x < 0.4, u * v, v) if function is np.where else (u, v)[: function.nin]
        arguments = [u + 1] if function is np.arccosh else arguments
        return (function(*arguments) * v).integral()

    return J


def nonlocal_functional(u, v):
    inner = (u * v.diff()).cumulative() + np.sin(u(0.3)) * v.integral(np.add)
    return np.exp((inner * (u * v).diff()).integral()) / v(1) + (u([0.1, 0.6]) ** 3 * v(0)).sum()


@pytest.mark.parametrize("J", [*map(pointwise, PARTIALS), nonlocal_functional])
def test_first_and_second_variations_agree_with_differences(J):
    unknowns = Unknowns(Formulation(J, (0, 0.5, 1), None, None), make_grid((0, 0.5, 1), 8), 4)
    rng = np.random.default_rng(0)
    x = 0.01 * rng.normal(size=16) + np.kron([0.3, 0.3, 0.7, 0.7], [1, 0, 0, 0])
    step = 1e-6 * rng.normal(size=16)
    here, ahead, behind = (unknowns.trace(x + k * step)[0] for k in (0, 1, -1))
    assert 2 * here.jacobian(16)[0] @ step == pytest.approx(ahead.values - behind.values, rel=1e-6)
    change = (ahead.jacobian(16) - behind.jacobian(16))[0]
    np.testing.assert_allclose(2 * hessian(here, 16)[0] @ step, change, rtol=1e-6, atol=1e-13)


def test_the_brownian_bridge():
    result = newton.minimize_functional(lambda u: (u.diff() ** 2).integral() / 2, (0, 1), ends)
    x = np.array([0, 1e-7, 0.2, 0.5, 0.9, 1])
    np.testing.assert_allclose(
        result.cov(x[:, None], x), np.minimum.outer(x, x) - np.outer(x, x), atol=1e-12
    )
    assert result.std(0.5) == pytest.approx(0.5)


def test_the_ornstein_uhlenbeck_kernel_from_natural_conditions():
    def J(u):
        return ((u.diff() ** 2 / 50 + 50 * u**2).integral() + u(0) ** 2 + u(1) ** 2) / 4

    cov = newton.minimize_functional(J, (0, 1)).cov
    np.testing.assert_allclose(cov(X, 0.3), np.exp(-50 * abs(X - 0.3)), atol=1e-9)


def test_the_covariance_of_two_unknowns():
    result = newton.minimize_functional(
        lambda u, v: (u.diff() ** 2 + (v - 2 * u).diff() ** 2).integral() / 2,
        (0, 1),
        lambda u, v: [u(0), v(0)],
    )
    found = [[result.cov(0.3, 0.6, i, j) for j in (0, 1)] for i in (0, 1)]
    np.testing.assert_allclose(found, 0.3 * np.array([[1, 2], [2, 5]]), atol=1e-11)


def test_bratu_as_a_functional_has_a_minimum_only_below_the_fold():
    def least(strength):
        return newton.minimize_functional(
            lambda u: (u.diff() ** 2 / 2 - strength * np.exp(u)).integral(), (0, 1), ends
        )

    np.testing.assert_allclose(least(1).u(X), exact_bratu(X, 0, 3), atol=1e-13)
    assert not (beyond := least(4)).success and beyond.cov is None


def test_a_chain_of_fixed_length_hangs_as_a_catenary():
    result = newton.minimize_functional(
        lambda u: (u * np.hypot(1, u.diff())).integral(),
        (-1, 1),
        lambda u: [u(-1), u(1), np.hypot(1, u.diff()).integral() - 2 * math.sinh(1)],
        u0=lambda x: x * x - 1,
    )
    np.testing.assert_allclose(result.u(X), np.cosh(X) - math.cosh(1), atol=1e-12)


def test_a_higher_eigenfunction_is_a_saddle_and_is_left():
    result = newton.minimize_functional(
        lambda u: (u.diff() ** 2).integral(),
        (0, 1),
        lambda u: [*ends(u), (u * u).integral() - 1],
        u0=lambda x: np.sin(2 * np.pi * x),
    )
    assert result.success and result.fun == pytest.approx(np.pi**2, rel=1e-12)


def test_a_smoothing_spline_agrees_with_scipy():
    x = np.linspace(0, 1, 8)
    y = np.sin(5 * x)
    result = newton.minimize_functional(
        lambda u: np.sum((u(x) - y) ** 2) + 1e-3 * (u.diff(2) ** 2).integral(), x
    )
    expected = interpolate.make_smoothing_spline(x, y, lam=1e-3)(X)
    np.testing.assert_allclose(result.u(X), expected, atol=1e-11)


def test_bad_functionals_are_named():
    with pytest.raises(TypeError, match="one number"):
        newton.minimize_functional(lambda u: u**2, (0, 1))
    with pytest.raises(ValueError, match="white noise"):
        newton.minimize_functional(lambda u: ((u - 1) ** 2).integral(), (0, 1)).cov(0.5, 0.5)
    twice = newton.minimize_functional(
        lambda u: (u**2).integral(), (0, 1), lambda u: [u(0), u(0) - 1]
    )
    assert not twice.success and "contradict" in twice.message


def test_a_missing_condition_is_no_minimum_with_a_huge_covariance():
    result = newton.minimize_functional(lambda u: ((u.diff() - 3 * u) ** 2).integral(), (0, 1))
    assert not result.success and "singular" in result.message and result.cov is None


def test_arrays_serve_as_lists_and_results_can_be_pickled():
    result = newton.solve_operator(
        lambda u, v: np.array([u.diff() - v, v.diff() + u]),
        (0, 1),
        lambda u, v: np.array([u(0), v(0)]) - [0, 1],
    )
    np.testing.assert_allclose(pickle.loads(pickle.dumps(result)).u[0](X), np.sin(X), atol=1e-14)
