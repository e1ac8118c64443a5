"""`scipy_method` through SciPy's `minimize` and Qiskit's VQE."""

import sys
from functools import partial

import numpy as np
import pytest
from scipy import optimize

import thalweg

solve = partial(optimize.minimize, method=thalweg.scipy_method)


def bowl(x, centre=(0.3, 0.4)):
    return float(np.sum((x - np.asarray(centre)) ** 2))


def test_gives_what_minimize_gives():
    ours = thalweg.minimize(bowl, [0, 0], args=((1, 2),), budget=25, rng=0)
    result = solve(bowl, [0, 0], args=((1, 2),), options={"maxfev": 25, "rng": 0})
    assert isinstance(result, optimize.OptimizeResult)
    assert np.array_equal(result.x, ours.x)
    assert (result.fun, result.nfev, result.success) == (ours.fun, ours.nfev, ours.success)
    assert result.x == pytest.approx([1, 2], abs=1e-3)
    assert "nfev: 25" in repr(result)


@pytest.mark.parametrize("name", ["maxfev", "maxfun", "maxiter", "budget"])
def test_the_budget_is_a_cap_and_no_success(name):
    calls = []
    result = solve(lambda x: calls.append(x) or bowl(x), [0, 0], options={name: 3})
    assert (len(calls), result.nfev, result.success, result.status) == (3, 3, False, 1)


def test_tol_ends_the_run_with_success():
    result = solve(bowl, [0, 0], tol=1e-6, options={"rng": 0})
    assert (result.success, result.status) == (True, 0)
    assert result.fun < 1e-6
    assert result.nfev < 60


@pytest.mark.parametrize(
    "bounds", [optimize.Bounds([0.5, -np.inf], [1, np.inf]), [(0.5, 1), (None, None)]]
)
def test_bounds_hold_from_a_start_outside_them(bounds):
    result = solve(bowl, [3, 0], bounds=bounds, options={"maxfev": 30, "rng": 0})
    assert all(0.5 <= trial.x[0] <= 1 for trial in result.history)
    assert result.x == pytest.approx([0.5, 0.4], abs=1e-3)


@pytest.mark.parametrize(
    "bounds",
    [
        [(0.35, 1)],
        ((0.35, None),),
        np.array([[0.35, 1]]),
        optimize.Bounds(0.35, 1),
        [(np.array([0.35]), np.array([1]))],
        [(np.array([0.35]), None)] * 2,
    ],
)
def test_one_pair_of_bounds_serves_all_parameters(bounds):
    expected = optimize.minimize(bowl, [0, 1], bounds=bounds, method="L-BFGS-B")
    result = solve(bowl, [0, 1], bounds=bounds, options={"maxfev": 25, "rng": 0})
    assert result.x == pytest.approx(expected.x, abs=1e-3)


@pytest.mark.parametrize(
    "constraints",
    [
        {"type": "ineq", "fun": lambda x, least: x.sum() - least, "args": (1.5,)},
        [{"type": "eq", "fun": lambda x: x.sum() - 1.5}],
        optimize.LinearConstraint([1, 1], 1.5, np.inf),
        [optimize.NonlinearConstraint(np.sum, 1.5, 9), {"type": "ineq", "fun": lambda x: x}],
    ],
)
def test_constraints_agree_with_slsqp(constraints):
    expected = optimize.minimize(bowl, [1, 1], constraints=constraints, method="SLSQP")
    result = solve(bowl, [1, 1], constraints=constraints, options={"maxfev": 25, "rng": 0})
    assert result.x == pytest.approx(expected.x, abs=1e-3)


def test_both_callback_forms():
    points, values = [], []

    def watch(intermediate_result):
        values.append(intermediate_result.fun)
        if len(values) == 5:
            raise StopIteration

    plain = solve(
        bowl, [0, 0], callback=lambda xk: points.append(xk) or True, options={"maxfev": 8}
    )
    assert len(points) == 8
    assert np.array_equal(points[-1], plain.x)
    stopped = solve(bowl, [0, 0], callback=watch)
    assert (stopped.nfev, stopped.status, stopped.success) == (5, 99, False)
    assert stopped.fun == values[-1]


@pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are evaluated at once")
def test_a_callback_may_be_annotated_with_what_only_a_type_checker_imports():
    def watch(intermediate_result: OptimizeResult) -> None:  # noqa: F821
        values.append(intermediate_result.fun)

    values = []
    assert solve(bowl, [0, 0], callback=watch, options={"maxfev": 3}).fun == values[-1]


def test_a_gradient_is_ignored_with_a_warning():
    with pytest.warns(RuntimeWarning, match="does not use derivatives"):
        result = solve(lambda x: (bowl(x), 2 * x), [0, 0], jac=True, options={"maxfev": 4})
    assert result.nfev == 4


def test_a_period_wraps_only_where_the_bounds_allow():
    def f(x):
        return -np.cos(x[0] - 3.5) - np.cos(x[1] - 3.5) + (x[2] - 9) ** 2 / 50

    bounds = [(-np.pi, np.pi), (0, 2), (None, None)]
    options = {"period": [2 * np.pi, 2 * np.pi, None], "maxfev": 50, "rng": 0}
    result = solve(f, [3, 1, 8], bounds=bounds, options=options)
    assert result.x == pytest.approx([3.5 - 2 * np.pi, 2, 9], abs=0.02)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"options": {"xatol": 1}}, "xatol"),
        ({"options": {"period": -1}}, "period"),
        ({"constraints": {"type": "less", "fun": sum}}, "'eq' or 'ineq'"),
        ({"bounds": [(0, 1)] * 3}, "2 values, for 3 parameters"),
    ],
)
def test_mistakes_are_named(keywords, message):
    with pytest.raises((TypeError, ValueError), match=message):
        solve(bowl, [0, 0], **keywords)


@pytest.mark.parametrize("vectorized", [False, True])
def test_is_an_optimiser_for_qiskit(vectorized):
    algorithms = pytest.importorskip("qiskit_algorithms")
    from qiskit.circuit.library import real_amplitudes
    from qiskit.primitives import StatevectorEstimator
    from qiskit.quantum_info import SparsePauliOp

    operator = SparsePauliOp(["ZZ", "XI", "IX"], [-1, -0.7, -0.7])
    optimiser = partial(
        thalweg.scipy_method, maxfev=60, period=2 * np.pi, vectorized=vectorized, rng=0
    )
    ansatz = real_amplitudes(2, reps=1)
    vqe = algorithms.VQE(StatevectorEstimator(), ansatz, optimiser, initial_point=np.full(4, 0.3))
    result = vqe.compute_minimum_eigenvalue(operator)
    assert result.cost_function_evals <= 60
    assert result.eigenvalue == pytest.approx(np.linalg.eigvalsh(operator.to_matrix())[0], abs=0.01)
