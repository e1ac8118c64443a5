"""Searches at the ends of floating point. A RuntimeWarning fails a test."""

import math

import numpy as np
import pytest
from scipy.optimize import NonlinearConstraint

from thalweg import Real, minimize
from thalweg.space.space import Space

OPEN = {"space": {"a": Real(None, None, log=True), "b": Real(0.1, None, log=True)}}
OPEN |= {"x0": {"a": 1, "b": 2}, "rng": 0}


@pytest.mark.parametrize("method", ["gp-newton", "bo"])
@pytest.mark.parametrize("tiny", [5e-324, 1e-300, 1e-200])
def test_a_plateau_with_tiny_gaps_is_searched(method, tiny):
    def f(x):
        return tiny * round(9 * x[1]) + max(float(x[0]) - 0.6, 0)

    assert minimize(f, bounds=[(0, 1)] * 2, method=method, budget=30, rng=0).fun <= 9 * tiny


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("method", "budget"), [("gp-newton", 60), ("bo", 25), ("vo", 1500)])
def test_an_open_log_scale_stays_finite_and_its_end_is_no_minimum(method, budget, sign):
    def f(p):
        return sign * math.log(p["a"]) + math.log(p["b"]) ** 2

    r = minimize(f, method=method, budget=budget, tolerance=1e-3, **OPEN)
    assert all(0 < trial.x["a"] < math.inf for trial in r.history)
    assert r.fun < -200 and not r.success


def test_a_parameter_without_effect_may_wander_on_an_open_log_scale():
    r = minimize(lambda p: math.log(p["b"]) ** 2, budget=50, **OPEN)
    assert r.x["b"] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("far", [1e300, math.inf, math.nan])
def test_constraints_answer_a_straying_solver_with_finite_numbers(far):
    disc = NonlinearConstraint(lambda x: x @ x, 0, 1)
    region = Space(np.zeros(2), None, None, None, disc).domain.region
    for side in region.for_slsqp(np.zeros(2), 1e10 * np.eye(2)):
        assert all(np.isfinite(side[part](np.full(2, far))).all() for part in ("fun", "jac"))
