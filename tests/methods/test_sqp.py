"""GP-Newton's sequential quadratic steps under measured constraints, against known minima."""

import math

import numpy as np
import pytest
from scipy.optimize import LinearConstraint

from thalweg import Choice, Integer, Measurement, Optimizer, Real, Status, minimize

START = [0.3, 0.2, 0.1]
ON_BALL = -math.sqrt(3)


def ball(x):
    return Measurement(x.sum(), constraints=[x @ x - 1])


def cantilever(x):
    return Measurement(0.0624 * x.sum(), constraints=[np.sum([61, 37, 19, 7, 1] / x**3) - 1])


def minimax(x):
    """Charalambous and Bandler's second problem. The objective sees only the last parameter."""
    a, b, top = x
    terms = [a**2 + b**4, (2 - a) ** 2 + (2 - b) ** 2, 2 * math.exp(b - a)]
    return Measurement(top, constraints=np.array(terms) - top)


def corner(x):
    """A linear programme, whose least value is −36 at (2, 6)."""
    return Measurement(-3 * x[0] - 5 * x[1], constraints=[x[0] - 4, x[1] - 6, x @ [3, 2] - 18])


def sliver(x):
    """An equality, as two inequalities."""
    return Measurement(x @ x, constraints=[x.sum() - 1 - 1e-9, 1 - x.sum() - 1e-9])


# By Lagrange's conditions, each width is in proportion to the fourth root of its load.
LIGHTEST = 0.0624 * np.sum(np.array([61, 37, 19, 7, 1]) ** 0.25) ** (4 / 3)


@pytest.mark.parametrize(
    ("f", "start", "bounds", "budget", "least"),
    [
        (ball, START, None, 25, ON_BALL),
        (cantilever, np.ones(5), (1e-6, None), 130, LIGHTEST),
        (minimax, [2, 2, 1], None, 35, 1.9522245),
        (corner, [1, 1], None, 12, -36),
        (sliver, [0.3, 0.2, 2], None, 35, 1 / 3),
    ],
)
def test_textbook_problems_are_solved_in_few_evaluations(f, start, bounds, budget, least):
    r = minimize(f, start, bounds=bounds, budget=budget, rng=1)
    assert max(f(r.x).constraints) <= 0
    assert r.fun == pytest.approx(least, rel=1e-6)


def test_a_parameter_that_only_constraints_feel_is_neither_stretched_nor_taken_for_noise():
    points = np.array([t.x for t in minimize(minimax, [2, 2, 1], budget=20, rng=0).history])
    assert abs(points).max() < 100
    assert len(points) - len(np.unique(points, axis=0)) <= 1


@pytest.mark.parametrize(("value", "limit"), [(1e200, 1e200), (1e-200, 1e-200), (1e100, 1e-100)])
def test_units_do_not_matter_nor_do_constraints_that_never_change(value, limit):
    def f(x):
        return Measurement(value * x.sum(), constraints=[limit * (x @ x - 1), 0, -3, -math.inf])

    assert minimize(f, START, budget=25, rng=0).fun / value == pytest.approx(ON_BALL, rel=1e-5)


def test_it_converges_and_says_so():
    r = minimize(ball, START, budget=300, tolerance=1e-6, rng=0)
    assert r.status is Status.CONVERGED
    assert r.fun == pytest.approx(ON_BALL, abs=1e-6)


def test_a_constant_objective_finds_a_small_feasible_set():
    r = minimize(
        lambda x: Measurement(1.5, constraints=[(x - 5) @ (x - 5) - 0.01]),
        [0.3, 0.2],
        budget=40,
        rng=0,
    )
    assert r.x == pytest.approx([5, 5], abs=0.1)


def test_with_a_known_equality():
    def f(x):
        return Measurement(x @ [1, 2, 3], constraints=[x @ x - 0.5])

    whole = LinearConstraint(np.ones(3), 1, 1)
    r = minimize(f, [0.3, 0.3, 0.4], bounds=(0, 1), constraints=whole, budget=30, rng=0)
    assert r.fun == pytest.approx(2 - math.sqrt(1 / 3), rel=1e-6)


def test_with_an_integer_and_a_choice():
    def f(p):
        cost = p["x"] + p["y"] + p["n"] / 10 + {"a": 0.2, "b": 0, "c": 0.5}[p["kind"]]
        return Measurement(cost, constraints=[p["x"] ** 2 + p["y"] ** 2 - 1, 2.5 - p["n"]])

    space = {"x": Real(-2, 2), "y": Real(-2, 2), "n": Integer(0, 9), "kind": Choice(list("abc"))}
    r = minimize(f, {"x": 1, "y": 0.5, "n": 6, "kind": "a"}, space=space, budget=60, rng=0)
    assert (r.x["n"], r.x["kind"]) == (3, "b")
    assert r.fun == pytest.approx(0.3 - math.sqrt(2), abs=1e-4)


def test_failures_beyond_the_boundary_do_not_stop_it():
    r = minimize(lambda x: ball(x) if x @ x < 1.05 else math.nan, START, budget=50, rng=0)
    assert r.fun == pytest.approx(ON_BALL, abs=1e-4)


def test_batches_save_rounds():
    search = Optimizer(START, rng=0)
    for _ in range(12):
        trials = search.ask(5)
        for trial in reversed(trials):
            search.tell(trial, ball(trial.x))
    assert search.result().fun == pytest.approx(ON_BALL, abs=1e-6)


def test_a_step_that_is_never_told_is_not_waited_for():
    search = Optimizer(START, rng=0)
    for number in range(45):
        trial = search.ask()
        if number != 8:
            search.tell(trial, ball(trial.x))
    assert search.result().fun == pytest.approx(ON_BALL, abs=1e-5)


def test_a_study_resumes_in_the_middle_of_a_step(tmp_path):
    def points(search, count):
        for _ in range(count):
            search.tell(trial := search.ask(), ball(trial.x))
            yield trial.x

    whole = list(points(Optimizer(START, budget=50, rng=0), 16))
    first, rest = (
        list(points(Optimizer(START, budget=50, rng=0, study=tmp_path / "study.db"), count))
        for count in (10, 6)
    )
    assert np.array_equal(whole, first + rest)


@pytest.mark.parametrize(("size", "error"), [(1e-10, 1e-6), (1e-3, 0.02)])
def test_slight_noise_in_the_objective(size, error):
    noise = np.random.default_rng(0)

    def f(x):
        return Measurement(x.sum() + size * noise.normal(), constraints=[x @ x - 1])

    x = minimize(f, START, budget=50, rng=0).x
    assert x @ x <= 1 and x.sum() < ON_BALL + error
