"""Known and measured constraints, for every method that honours them."""

import math

import numpy as np
import pytest
from scipy import optimize, sparse
from scipy.optimize import LinearConstraint as Linear
from scipy.optimize import NonlinearConstraint as Nonlinear

from thalweg import Choice, Integer, Measurement, Optimizer, Real, Status, minimize
from thalweg.space.space import Space

INF = math.inf
SQUARE, CUBE = [(0, 1)] * 2, [(0, 1)] * 3


@pytest.fixture(params=["gp-newton", "bo"])
def method(request):
    return request.param


def bowl(*centre):
    return lambda x: float(np.sum((x - centre) ** 2))


def area(x):
    """Like many users' functions, it makes no sense between whole numbers."""
    assert x[0].is_integer() and x[1].is_integer()
    return x[0] * x[1]


def assert_met(constraints, x):
    for c in constraints:
        values = np.ravel(c.A @ x if isinstance(c, Linear) else c.fun(x))
        slack = np.where(np.equal(c.lb, c.ub), 1e-9, 1e-14) * np.maximum(abs(values), 1e-3)
        assert np.all((values >= c.lb - slack) & (values <= c.ub + slack)), (x, values)


# The objective, the bounds, the constraints, and the least value by hand.
KNOWN = {
    "half plane": (bowl(0.7, 0.8), SQUARE, [Linear([1, 1], ub=1)], 0.125),
    "sparse": (bowl(0.7, 0.8), SQUARE, [Linear(sparse.csr_array([[1, 1]]), ub=1)], 0.125),
    "mixture": (bowl(50, 30, 20, -10), [(0, 100)] * 4, [Linear([1] * 4, 100, 100)], 100),
    "mixture in tenths": (
        bowl(0.5, 0.3, 0.2),
        [Real(0, 1, step=0.1)] * 3,
        [Linear([1] * 3, 1, 1)],
        0,
    ),
    "mixture of kinds": (
        bowl(50, 30, 20),
        [Integer(0, 100), Real(0, 100), Real(0, 100, step=5)],
        [Linear([1] * 3, 100, 100)],
        0,
    ),
    "mixture on log scales": (
        lambda x: np.sum(np.log10(x / [1e-4, 0.3, 0.6999]) ** 2),
        [Real(1e-6, 1, log=True)] * 3,
        [Linear([1] * 3, 1, 1)],
        0,
    ),
    "redundant": (bowl(0.2, 0.3, 0.5), CUBE, [Linear([[1] * 3, [2] * 3], [1, 2], [1, 2])], 0),
    "integers only": (
        bowl(4, 4, 0.3),
        [Integer(0, 9), Integer(0, 9), (0, 1)],
        [Linear([1, 1, 0], 6, 6)],
        2,
    ),
    "with a fixed part": (
        bowl(0.2, 0.3, 0.7),
        [(0, 1), (0.3, 0.3), (0, 1)],
        [Linear([1] * 3, 1, 1)],
        0.02,
    ),
    "far from zero": (
        bowl(1e6 + 0.7, 1e6 + 0.8),
        [(1e6, 1e6 + 1)] * 2,
        [Linear([1, 1], ub=2e6 + 1)],
        0.125,
    ),
    "tiny disc": (
        lambda x: 1e6 * x.sum(),
        [(-2e-6, 2e-6)] * 2,
        [Nonlinear(lambda x: x @ x, -INF, 1e-12)],
        -(2**0.5),
    ),
    "circle": (np.sum, [(-2, 2)] * 2, [Nonlinear(lambda x: x @ x, 1, 1)], -(2**0.5)),
    "hole": (bowl(0.1, 0), [(-2, 2)] * 2, [Nonlinear(lambda x: x @ x, 1, INF)], 0.81),
    "steep": (
        bowl(0.5, 0.5),
        SQUARE,
        [Nonlinear(lambda x: np.exp(50 * x[0]), 0, 2)],
        (0.5 - math.log(2) / 50) ** 2,
    ),
    "undefined at the start": (
        bowl(0.2, 0.5),
        SQUARE,
        [Nonlinear(lambda x: np.sqrt(x[0] - 0.6), 0.1, INF)],
        0.41**2,
    ),
    "product of integers": (bowl(9, 9), [Integer(1, 12)] * 2, [Nonlinear(area, 0, 24)], 34),
}


@pytest.mark.parametrize("case", KNOWN)
def test_no_proposal_breaks_a_known_constraint(method, case):
    f, bounds, constraints, least = KNOWN[case]
    r = minimize(f, bounds=bounds, constraints=constraints, budget=30, method=method, rng=0)
    for x in [r.x, *(trial.x for trial in r.history)]:
        assert_met(constraints, x)
    assert r.fun == pytest.approx(least, abs=0.02)


def test_a_constraint_on_named_parameters_may_depend_on_a_choice(method):
    def room(p):
        return [p["x"] - {"a": 0.3, "b": 1, "c": -1}[p["kind"]], len(range(p["n"])) - 4]

    r = minimize(
        lambda p: (p["x"] - 0.9) ** 2 + 0.1 * (p["kind"] != "a") + (p["n"] - 5) ** 2,
        space={"kind": Choice(["a", "c", "b"]), "x": Real(0, 1), "n": Integer(1, 5)},
        constraints=Nonlinear(room, -INF, 0),
        budget=30,
        method=method,
        rng=0,
    )
    assert max(max(room(trial.x)) for trial in r.history) <= 0
    assert r.x["n"] == 4
    assert r.x["x"] == pytest.approx({"a": 0.3, "b": 0.9}[r.x["kind"]], abs=0.05)


def test_a_grid_under_constraints_is_used_up(method):
    r = minimize(
        bowl(2, 1, 1),
        bounds=[Integer(0, 4)] * 3,
        constraints=Linear([1] * 3, 4, 4),
        noise=0,
        budget=40,
        method=method,
        rng=0,
    )
    assert r.nfev == len({tuple(trial.x) for trial in r.history}) == math.comb(6, 2)
    assert (r.x.tolist(), r.status) == ([2, 1, 1], Status.EXHAUSTED)


def test_noisy_batches_and_answers_keep_to_a_mixture(method):
    noise, total = np.random.default_rng(0), [Linear([1] * 3, 1, 1)]
    opt = Optimizer(bounds=CUBE, constraints=total, budget=32, method=method, rng=0)
    opt.add([0.9, 0.9, 0.9], -5.0)  # the best result of all, but not a mixture
    while not opt.done:
        for trial in opt.ask(4):
            assert_met(total, trial.x)
            opt.tell(trial, bowl(0.2, 0.3, 0.5)(trial.x) + 0.01 * noise.standard_normal())
    assert_met(total, opt.result().x)


@pytest.mark.parametrize("seed", range(12))
def test_any_point_is_repaired_in_random_polytopes(seed):
    rng = np.random.default_rng(seed)
    kinds = [Real(-3, 8), Real(0.01, 10, log=True), Integer(0, 12), Real(0, 5, step=0.25)]
    bounds = [kinds[k] for k in rng.integers(4, size=rng.integers(3, 9))]
    plain = Space(bounds=bounds)
    inside = plain.decode(plain.domain.from_cube(rng.random((1, len(bounds)))))[0]
    A, B = rng.normal(size=(3, len(bounds))), rng.integers(1, 4, (seed % 3, len(bounds)))
    constraints = [Linear(A, ub=A @ inside + 0.5), Linear(B, B @ inside, B @ inside)]
    space = Space(bounds=bounds, constraints=constraints[: 1 + (seed % 3 > 0)])
    for u in rng.normal(size=(6, len(bounds))):
        point = space.domain.admit(u, rng)
        assert space.domain.allows(point)
        assert_met(constraints, space.decode(point[None])[0])


def test_a_large_mixture_is_repaired_to_its_projection():
    rng, space = np.random.default_rng(0), Space(bounds=[(0, 1)] * 500)
    x = rng.random(500)
    domain = Space(bounds=[(0, 1)] * 500, constraints=Linear(np.ones(500), 1, 1)).domain
    shift = optimize.brentq(lambda s: np.maximum(x - s, 0).sum() - 1, 0, 1)
    repaired = space.decode(domain.admit(space.encode(x), rng)[None])[0]
    assert repaired == pytest.approx(np.maximum(x - shift, 0), abs=1e-9)


@pytest.mark.parametrize(
    ("x0", "bounds", "constraint"),
    [
        (None, SQUARE, Linear([1, 1], lb=2)),
        (None, CUBE, Linear([[1] * 3] * 2, [1, -INF], [INF, 1])),
        (None, [Integer(0, 20)] * 3, Linear([7, 11, 13], 130, 130)),
        (None, SQUARE, Nonlinear(lambda x: float(x[0] > 0.9), 1, INF)),
        (None, [Integer(1, 30)] * 2, Nonlinear(area, 221, 221)),
        ([1, 1], None, Linear([1, 1], lb=1e6)),
    ],
    ids=["one corner", "no inside", "knapsack", "no slope", "factors", "far off"],
)
def test_awkward_regions_are_found(x0, bounds, constraint):
    space, rng = Space(x0, bounds, constraints=constraint), np.random.default_rng(0)
    for u in rng.normal(size=(3, space.domain.dim)):
        assert_met([constraint], space.decode(space.domain.admit(u, rng)[None])[0])


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"constraints": Linear([1, 1], lb=3)}, "no point"),
        ({"constraints": Nonlinear(lambda x: x @ x, 3, 4)}, "no point"),
        ({"constraints": Linear([2, 2], 7, 7), "bounds": [Integer(0, 9)] * 2}, "no point"),
        ({"constraints": Linear([1, 1], lb=3), "bounds": [(1, 1)] * 2}, "no point"),
        ({"constraints": {"type": "ineq", "fun": sum}}, "LinearConstraint or Nonlinear"),
        ({"constraints": Linear([1, 1, 1], ub=1)}, "needs 2 columns"),
        ({"constraints": Linear([1, math.nan], ub=1)}, "finite"),
        ({"constraints": Linear([1, 1], 2, 1)}, "no number lies"),
        ({"constraints": Nonlinear(sum, None, 1)}, "np.inf"),
        ({"constraints": Nonlinear(sum, [0, 0], [1, 1])}, "1 values, but 2 limits"),
        ({"constraints": Nonlinear(lambda x: x[0] < 1, -INF, 0)}, "must return numbers"),
        (
            {
                "constraints": Linear([1, 1], ub=40),
                "bounds": None,
                "space": {"a": Real(0, 1), "size": Choice([16, 32, 64])},
            },
            "Choice is not a number",
        ),
    ],
)
def test_bad_constraints_are_refused_before_any_evaluation(keywords, message):
    calls = []
    with pytest.raises((ValueError, TypeError), match=message):
        minimize(calls.append, **{"bounds": SQUARE} | keywords)
    assert not calls


@pytest.mark.parametrize("unit", [1, 1e-8, 1e8])
def test_a_measured_constraint_is_met_in_any_units(method, unit):
    def f(x):
        return Measurement(x.sum(), constraints=[unit * ((x - 0.8) @ (x - 0.8) - 0.04)])

    r = minimize(f, bounds=SQUARE, budget=35, method=method, rng=0)
    assert f(r.x).constraints[0] <= 0
    assert r.fun == pytest.approx(1.6 - 0.2 * 2**0.5, abs=0.01)


def test_with_nothing_feasible_the_result_says_so(method):
    def f(x):
        return Measurement(x.sum(), constraints=[0.1 + bowl(0.7, 0.2)(x), -1])

    r = minimize(f, bounds=SQUARE, budget=30, method=method, rng=0)
    assert (r.status, r.success) == (Status.INFEASIBLE, False)
    assert "No feasible point" in r.message
    assert r.x == pytest.approx([0.7, 0.2], abs=0.1)


def test_known_and_measured_constraints_with_noise_and_failures(method):
    noise, known = np.random.default_rng(0), [Linear([1, 1, 1], 1, 1)]

    def f(x):
        value = bowl(0.6, 0.3, 0.1)(x) + 0.005 * noise.standard_normal()
        return math.nan if x[2] > 0.7 else Measurement(value, constraints=[x[0] - 0.4])

    r = minimize(f, bounds=CUBE, constraints=known, budget=50, method=method, rng=0)
    assert_met(known, r.x)
    assert r.x[0] <= 0.4
    assert r.x == pytest.approx([0.4, 0.4, 0.2], abs=0.08)


def test_at_most_one_ingredient():
    one = Nonlinear(np.count_nonzero, 0, 1)
    r = minimize(bowl(0.4, 0.7), bounds=SQUARE, constraints=one, budget=40, rng=0)
    assert all(np.count_nonzero(trial.x) <= 1 for trial in r.history)
    assert r.x == pytest.approx([0, 0.7], abs=0.01)


@pytest.mark.parametrize("bounds", [(0, 100), (-30, 110)])
def test_a_mixture_of_few_ingredients_is_found(bounds):
    few = [Linear(np.ones(6), 100, 100), Nonlinear(np.count_nonzero, 0, 3)]
    for trial in Optimizer(bounds=[bounds] * 6, constraints=few, rng=0).ask(3):
        assert_met(few, trial.x)
