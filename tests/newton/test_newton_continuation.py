import numpy as np
import pytest
from scipy import integrate

from thalweg import newton

X = np.linspace(0, 1, 201)


def test_blasius_wall_shear():
    result = newton.solve_operator(
        lambda u: 2 * u.diff(3) + u * u.diff(2),
        (0, 30),
        lambda u: [u(0), u.diff()(0), u.diff()(30) - 1],
    )
    assert result.success and "continuation" in result.message
    assert result.u.diff(2)(0) == pytest.approx(0.33205733621519630, rel=1e-10)


def test_predators_and_prey_over_several_cycles():
    result = newton.solve_operator(
        lambda u, v: [u.diff() - u * (1 - v), v.diff() - v * (u - 1)],
        (0, 15),
        lambda u, v: [u(0) - 3, v(0) - 1],
    )
    expected = integrate.solve_ivp(
        lambda t, y: [y[0] * (1 - y[1]), y[1] * (y[0] - 1)],
        (0, 15),
        [3, 1],
        "DOP853",
        15 * X,
        rtol=1e-12,
        atol=1e-13,
    )
    assert result.success
    np.testing.assert_allclose([u(15 * X) for u in result.u], expected.y, atol=1e-9)


def test_ignition_lies_beyond_two_folds():
    def heat(u):
        return 5 * np.exp(u / (1 + u / 10))

    result = newton.solve_operator(lambda u: u.diff(2) + heat(u), (0, 1), lambda u: [u(0), u(1)])
    top = result.u(0.5)
    # Energy is conserved between the wall and the middle.
    energy = integrate.quad(heat, 0, top, points=[10, 100, 1000], epsrel=1e-12)[0]
    assert result.success and top > 1e4
    assert result.u.diff()(0) ** 2 / 2 == pytest.approx(energy, rel=1e-8)


def test_saturating_uptake_does_not_cross_its_pole():
    result = newton.solve_operator(
        lambda u: u.diff(2) - 100 * u / (0.1 + u),
        (0, 1),
        lambda u: [u.diff()(0), u(1) - 1],
        max_size=256,
    )
    assert result.success and result.u(X).min() > 0
    assert result.u.diff()(1) ** 2 == pytest.approx(200 * (1 - 0.1 * np.log(11)), rel=1e-9)


def shock(**options):
    return newton.solve_operator(
        lambda u: 0.02 * u.diff(2) - u * u.diff(),
        (-1, 1),
        lambda u: [u(-1) - 1, u(1) + 1],
        **options,
    )


def test_a_shock_that_symmetry_holds_in_place():
    result = shock()
    assert result.success and "symmetry" in result.message
    np.testing.assert_allclose(result.u(X), -np.tanh(X / 0.04), atol=1e-7)


def test_a_shock_that_has_slid_is_no_success():
    result = shock(u0=lambda x: 0.4 * (1 - x * x) - x)
    assert not result.success and "layer's place" in result.message


@pytest.mark.parametrize(
    ("F", "conditions", "expected"),
    [
        (lambda u: u * u - 4, None, 2),
        (lambda u: u.diff() ** 2 - 1, lambda u: u(0), X),
        (lambda u: u.diff(2) - u**3 + 8, lambda u: [u.diff()(0), u.diff()(1)], 2),
    ],
)
def test_a_start_with_a_singular_derivative(F, conditions, expected):
    result = newton.solve_operator(F, (0, 1), conditions)
    assert result.success
    np.testing.assert_allclose(np.abs(result.u(X)), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("F", "conditions", "u0"),
    [
        (lambda u: u.diff(2) - u**3, lambda u: [u.diff()(0), u.diff()(1)], None),
        (lambda u: u.diff() - np.sqrt(u), lambda u: u(0), None),
        (lambda u: u.diff(2), lambda u: [u.diff()(0), u.diff()(1)], lambda x: 1 + 0 * x),
        (lambda u: u.diff(2) + np.pi**2 * u, lambda u: [u(0), u(1)], lambda x: np.sin(np.pi * x)),
    ],
)
def test_a_start_that_solves_the_problem_is_its_answer(F, conditions, u0):
    result = newton.solve_operator(F, (0, 1), conditions, u0)
    assert result.success and "already" in result.message and result.residual < 1e-9
    np.testing.assert_allclose(result.u(X), u0(X) if u0 else 0, atol=1e-13)
