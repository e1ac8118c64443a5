import math

import numpy as np
import pytest
from scipy import optimize, sparse
from scipy.optimize import rosen, rosen_der, rosen_hess, rosen_hess_prod
from scipy.sparse.linalg import aslinearoperator, splu

from thalweg import Status, newton

ROSENBROCK = {
    "values": {},
    "gradient": {"jac": rosen_der},
    "dense": {"jac": rosen_der, "hess": rosen_hess},
    "hessian only": {"hess": rosen_hess},
    "sparse": {"jac": rosen_der, "hess": lambda x: sparse.csr_matrix(rosen_hess(x))},
    "operator": {"jac": rosen_der, "hess": lambda x: aslinearoperator(rosen_hess(x))},
    "products": {"jac": rosen_der, "hessp": rosen_hess_prod},
}


def q(x):
    return (x[0] - 0.3) ** 2 + (x[1] - 0.4) ** 2


@pytest.mark.parametrize("source", ROSENBROCK)
def test_every_source_of_derivatives_finds_the_minimum(source):
    result = newton.minimize(rosen, [-1.2, 1, 0.5], **ROSENBROCK[source])
    assert result.success
    np.testing.assert_allclose(result.x, 1, atol=1e-8)


def test_one_step_solves_a_quadratic_and_counts_are_true():
    A, b, seen = np.array([[3.0, 1], [1, 2]]), np.array([1.0, -1]), []

    def f(x):
        seen.append(x)
        return x @ A @ x / 2 - b @ x

    result = newton.minimize(f, [50, 9], lambda x: A @ x - b, lambda x: A, max_iter=1)
    np.testing.assert_allclose(result.x, np.linalg.solve(A, b))
    assert result.status is Status.BUDGET_SPENT
    assert (result.nfev, result.details.njev, result.details.nhev) == (len(seen), 1, 1)


def test_convergence_is_quadratic():
    def minimum(steps):
        derivatives = lambda x: np.exp(x) - 1, lambda x: np.diag(np.exp(x))
        return newton.minimize(lambda x: np.exp(x[0]) - x[0], 0.3, *derivatives, max_iter=steps)

    for solve in (minimum, lambda steps: newton.root(np.expm1, 0.3, max_iter=steps)):
        errors = np.abs([solve(steps).x[0] for steps in (1, 2, 3)])
        np.testing.assert_allclose(errors[1:], errors[:-1] ** 2 / 2, rtol=0.05)


@pytest.mark.parametrize("kind", [None, np.array, sparse.csc_array, aslinearoperator])
@pytest.mark.parametrize("x0", [(0, 0), (0, 1)])
def test_leaves_a_saddle(kind, x0):
    given = kind and {
        "jac": lambda x: np.array([4 * x[0] * (x[0] ** 2 - 1), 2 * x[1]]),
        "hess": lambda x: kind(np.diag([12 * x[0] ** 2 - 4, 2])),
    }
    result = newton.minimize(lambda x: (x[0] ** 2 - 1) ** 2 + x[1] ** 2, x0, **(given or {}))
    assert result.success
    np.testing.assert_allclose(abs(result.x), [1, 0], atol=1e-8)


@pytest.mark.parametrize(
    ("f", "least"),
    [
        (lambda x: x[0] ** 3 + (x**4).sum(), -27 / 256),
        (lambda x: x.prod() + (x**4).sum(), -1 / 256),
        (lambda x: x[0] * x[1] + (x**4).sum(), -1 / 8),
    ],
)
def test_leaves_saddles_that_the_diagonal_does_not_show(f, least):
    assert newton.minimize(f, np.zeros(3)).fun == pytest.approx(least, rel=1e-6)


@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf, 1e30, None])
def test_backs_off_where_the_function_fails(bad):
    def f(x):
        if x[0] > 0.6:
            return 1 / 0 if bad is None else bad
        return math.sqrt(0.01 + q(x))

    result = newton.minimize(f, [0, 0])
    np.testing.assert_allclose(result.x, [0.3, 0.4], atol=1e-8)
    assert result.success and (result.details.failures > 0) == (bad != 1e30)


@pytest.mark.parametrize(("factor", "offset"), [(1e-9, 0), (1e9, 1e12), (1e-30, 0)])
@pytest.mark.parametrize("units", [(1, 1), (1e-6, 1e6)])
def test_units_do_not_matter(factor, offset, units):
    result = newton.minimize(lambda x: factor * np.cosh(3 * q(x / units) ** 0.5) + offset, [0, 0])
    assert result.success
    np.testing.assert_allclose(result.x / units, [0.3, 0.4], rtol=1e-6)


def test_a_narrow_minimum_far_from_the_origin():
    result = newton.minimize(lambda t: np.hypot(1, t[0] - 1.7e9), 1.7e9 + 40)
    assert result.success and abs(result.x[0] - 1.7e9) < 1e-5


@pytest.mark.parametrize(
    ("f", "jac", "reason"),
    [
        (lambda x: x.sum(), None, "without bound"),
        (lambda x: -np.exp(x).sum(), None, "without bound"),
        (lambda x: -x @ x, None, "without bound"),
        (lambda x: math.nan, None, "at the start"),
        (lambda x: 5.0, None, "flat"),
        (lambda x: -np.exp(-1e4 * x @ x), None, "flat"),
        (q, lambda x: x - 5, "derivative is wrong"),
        (q, lambda x: x * np.nan, "not finite"),
        (lambda x: q(x) if x[0] > 0.6 else math.nan, lambda x: 2 * (x - [0.3, 0.4]), "not finite"),
    ],
)
def test_failure_gives_its_reason(f, jac, reason):
    result = newton.minimize(f, [1, 1], jac)
    assert not result.success and reason in result.message


def test_noise_is_no_success():
    rng = np.random.default_rng(0)
    for _ in range(10):
        result = newton.minimize(lambda x: q(x) + rng.normal(0, 0.3), [1, 1])
        assert not result.success


@pytest.mark.parametrize("f", [lambda x: (x**4).sum(), lambda x: (x.sum() - 1) ** 2])
def test_singular_minima(f):
    result = newton.minimize(f, [1, 2])
    assert result.success and result.fun < 1e-20


def test_single_precision_values():
    result = newton.minimize(lambda x: np.float32(1 + q(x)), [2, 2])
    assert result.success
    np.testing.assert_allclose(result.x, [0.3, 0.4], atol=1e-3)


def test_shapes_arguments_and_overwriting():
    def f(x, target):
        x -= target
        return np.array([(x**2).sum()])

    x0, target = np.zeros((2, 3)), np.arange(6).reshape(2, 3)
    np.testing.assert_allclose(newton.minimize(f, x0, args=(target,)).x, target, atol=1e-8)
    assert not x0.any()


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: newton.minimize(q, [0, np.nan]), ValueError, r"x0\[1\]"),
        (lambda: newton.minimize(q, []), ValueError, "x0"),
        (lambda: newton.minimize(lambda x: None, [0]), TypeError, "real numbers"),
        (lambda: newton.minimize(lambda x: x, [0, 1]), TypeError, "1 number"),
        (lambda: newton.minimize(lambda x: x[5], [0]), IndexError, "5"),
        (lambda: newton.minimize(q, [0, 0], jac=True), TypeError, "jac"),
        (lambda: newton.minimize(q, [0, 0], hess=lambda x: np.eye(3)), TypeError, "hess"),
        (lambda: newton.minimize(q, [0, 0], autodiff="tf"), ValueError, "autodiff"),
        (lambda: newton.minimize(q, np.zeros(9999)), ValueError, "pass jac"),
        (lambda: newton.root(lambda x: x[:1], [0, 0]), TypeError, "2 number"),
        (lambda: newton.root(lambda x: x + 1j, [0]), TypeError, "real"),
        (lambda: newton.root(np.sin, [0], tol=0), ValueError, "tol"),
        (lambda: newton.root(np.sin, [0], sparsity=np.eye(2)), ValueError, "sparsity"),
    ],
)
def test_bad_input_is_named(call, error, words):
    with pytest.raises(error, match=words):
        call()


@pytest.mark.parametrize("library", ["jax", "torch"])
@pytest.mark.parametrize("size", [3, 600])
def test_automatic_derivatives_are_in_double_precision(library, size):
    xp = pytest.importorskip("jax.numpy" if library == "jax" else "torch")
    options = {"x0": np.zeros(size), "args": (3.0,), "autodiff": library}
    least = newton.minimize(lambda x, a: (xp.exp(x) - a * x).sum(), **options)
    root = newton.root(lambda x, a: xp.exp(x) - a, **options)
    np.testing.assert_allclose([least.x, root.x], math.log(3), rtol=1e-11)


def test_many_parameters_from_a_gradient_alone():
    weights = np.linspace(1, 50, 5000)
    result = newton.minimize(
        lambda x: weights @ np.cosh(x - 1), np.zeros(5000), lambda x: weights * np.sinh(x - 1)
    )
    assert result.success and "matrix-free" in result.method
    np.testing.assert_allclose(result.x, 1, atol=1e-8)


@pytest.mark.parametrize("drift", [0, 30])
@pytest.mark.parametrize("source", ["jac", "jvp", "sparsity", "preconditioner", "values"])
def test_a_pde_by_every_linear_solve(source, drift):
    n = 25
    line = sparse.diags_array(
        [1 + drift / 52, -2, 1 - drift / 52], offsets=[-1, 0, 1], shape=(n, n)
    )
    A = sparse.kronsum(line, line, format="csc") * (n + 1) ** 2

    def F(u):
        return A @ u.ravel() + 6 * np.exp(u.ravel())

    given = {
        "jac": lambda u: A + sparse.diags_array(6 * np.exp(u.ravel())),
        "jvp": lambda u, v: A @ v.ravel() + 6 * (np.exp(u) * v).ravel(),
        "sparsity": A,
        "preconditioner": splu(A).solve,
    }
    result = newton.root(F, np.zeros((n, n)), **{k: v for k, v in given.items() if k == source})
    expected = optimize.newton_krylov(F, np.zeros(n * n), f_tol=1e-10)
    assert result.success and result.x.shape == (n, n)
    np.testing.assert_allclose(result.x.ravel(), expected, atol=1e-9)


@pytest.mark.parametrize(
    ("F", "x0", "expected"),
    [
        (np.arctan, 20, 0),
        (np.log, 50, 1),
        (lambda x: (x - 1) ** 3, 3, 1),
        (lambda x: np.sinh(x / 1e-9) - 1, 0, 1e-9 * np.arcsinh(1)),
        (lambda x: [1e12 * (x[0] ** 2 - 4), 1e-12 * (x[1] ** 3 - x[0] ** 3)], [1, 1], [2, 2]),
        (lambda x: [x[0] * x[1] - 2, x[0] - 1], [0, 0], [1, 2]),
        (lambda x: x**2 - 2, 2**0.5, 2**0.5),
    ],
)
def test_awkward_roots(F, x0, expected):
    result = newton.root(F, x0)
    assert result.success
    np.testing.assert_allclose(result.x, expected, rtol=1e-8, atol=1e-20)


@pytest.mark.parametrize("size", [1, 600])
@pytest.mark.parametrize(
    "F", [lambda x: x**2 + 1, np.exp, lambda x: np.sqrt(abs(x - 1)) + 1, np.ones_like, np.cosh]
)
def test_no_root_is_no_success(F, size):
    assert not newton.root(F, np.full(size, 3.0)).success


@pytest.mark.parametrize("seed", range(10))
def test_random_scaled_convex_problems(seed):
    rng = np.random.default_rng(seed)
    A, units = rng.normal(size=(12, 4)), 10 ** rng.uniform(-6, 6, 4)
    centre = rng.normal(size=4)
    least = newton.minimize(lambda x: np.cosh(A @ (x / units - centre)).sum(), np.zeros(4))
    root = newton.root(lambda x: np.sinh(A @ (x / units - centre)) @ A, np.zeros(4))
    assert least.success and root.success
    np.testing.assert_allclose([least.x / units, root.x / units], [centre] * 2, atol=1e-7)


def test_many_unknowns_of_unlike_sizes():
    roots = np.logspace(-6, 6, 501)
    np.testing.assert_allclose(newton.root(lambda x: x**3 - roots**3, 1.1 * roots).x, roots)
