"""`optimize` on problems whose fronts are known."""

import math
import pickle

import numpy as np
import pytest
from scipy.optimize import LinearConstraint

import thalweg
from thalweg import (
    AtLeast,
    AtMost,
    Between,
    Choice,
    Integer,
    Match,
    Maximize,
    Measurement,
    Minimize,
    Optimizer,
    Real,
    Status,
    optimize,
)

SQUARE = [(0, 1)] * 2
PLANE = {"u": Real(0, 1), "v": Real(0, 1)}
BOTH = {"a": "min", "b": "min"}


def parabola(x):
    """The front is b = (1 − a)², where x[1] is 0.3. Up to (1, 1), its hypervolume is 2/3."""
    return x[0], (1 - x[0]) ** 2 + 2 * (x[1] - 0.3) ** 2


def named(p):
    return dict(zip("ab", parabola([p["u"], p["v"]]), strict=True))


def share(points):
    """Of the whole hypervolume, that these points of `parabola` have."""
    a, b = np.array(sorted(parabola(x) for x in points)).T
    return 1.5 * np.diff(a, append=1) @ (1 - np.minimum.accumulate(np.minimum(b, 1)))


def settings(result):
    return [list(point.x.values()) if result.goals.named else point.x for point in result.front]


@pytest.fixture(scope="module")
def exact():
    return optimize(named, space=PLANE, goals=BOTH, budget=30, rng=0)


def test_the_front_is_found_and_is_what_was_measured(exact):
    assert share(settings(exact)) > 0.95
    assert [point.values for point in exact.front] == [named(point.x) for point in exact.front]
    assert not exact.front.errors.any() and (np.diff(exact.front.values[:, 0]) > 0).all()
    assert all(exact.history[point.trial].x == point.x for point in exact.front)
    assert exact.status is Status.BUDGET_SPENT and not exact.success


def test_the_answer_is_the_balanced_point(exact):
    assert exact.x["u"] == pytest.approx(0.41, abs=0.05)  # where a² + b² is least
    assert exact.fun == exact.values == named(exact.x)


def test_the_best_setting_given_limits_comes_from_the_model(exact):
    best = exact.best({"b": "min", "a": AtMost(0.25)})
    assert named(best.x)["a"] <= 0.25 and named(best.x)["b"] == pytest.approx(0.5625, abs=2e-3)
    assert best.trial is None and best.values == pytest.approx(named(best.x), abs=2e-3)
    tried = exact.best({"b": "min", "a": AtMost(0.25)}, tried=True)
    assert tried.values == [p.values for p in exact.front if p.values["a"] <= 0.25][-1]
    with pytest.raises(ValueError, match="no setting is expected to meet the limits"):
        exact.best({"b": "min", "a": AtMost(-1)})


def test_what_a_result_shows(exact, tmp_path):
    assert list(exact.front.to_frame()) == ["u", "v", "a", "b", "err[a]", "err[b]"]
    assert list(exact.history.to_frame())[:5] == ["u", "v", "a", "b", "state"]
    assert "(minimize)" in repr(exact) and "<table" in exact.front._repr_html_()
    volumes = exact.hypervolumes()
    assert len(volumes) == 30 and volumes[-1] == pytest.approx(exact.front.hypervolume)
    mean, err = exact.predict([{"u": 0.5, "v": 0.4}])
    assert mean[0] == pytest.approx([0.5, 0.27], abs=1e-3) and err.max() < 1e-2
    assert repr(pickle.loads(pickle.dumps(exact)).front) == repr(exact.front)
    thalweg.report.write_report(exact, tmp_path / "page.html")
    assert exact.message in (tmp_path / "page.html").read_text("utf-8")


def test_units_and_directions_do_not_matter():
    def f(x):
        a, b = parabola(x)
        return 1e9 - 1e6 * a, 1e-9 * b

    r = optimize(f, bounds=SQUARE, goals=["max", "min"], budget=30, rng=0)
    assert share(settings(r)) > 0.95 and r.x[0] == pytest.approx(0.41, abs=0.05)


def test_a_reference_narrows_the_search_and_a_weight_moves_the_answer():
    goals = [Minimize(reference=0.3), Minimize(reference=1, weight=10)]
    r = optimize(parabola, bounds=SQUARE, goals=goals, budget=20, rng=0)
    assert all(trial.x[0] < 0.3 for trial in r.history[8:])
    assert r.front.reference == {"f[0]": 0.3, "f[1]": 1} and 0.24 < r.x[0] < 0.3


def test_under_noise_the_front_is_of_expected_values():
    rng = np.random.default_rng(0)

    def f(x):
        return np.add(parabola(x), [0, 0.1 * rng.normal()])

    r = optimize(f, bounds=SQUARE, goals=["min", "min"], budget=45, rng=0)
    misses = r.front.values - [parabola(x) for x in settings(r)]
    assert not misses[:, 0].any() and r.noise[0] == 0 < r.noise[1]
    assert np.sqrt(np.mean(misses[:, 1] ** 2)) < 0.05 and share(settings(r)) > 0.88
    assert np.mean(abs(misses[:, 1]) < 2 * r.front.errors[:, 1]) > 0.8


def test_one_goal_under_limits_is_the_search_of_minimize():
    def f(p):
        return {"a": named(p)["a"], "gain": -named(p)["b"], "operator": "B"}

    r = optimize(f, space=PLANE, goals={"a": AtMost(0.25), "gain": "max"}, budget=25, rng=0)
    plain = thalweg.maximize(
        lambda p: Measurement(f(p)["gain"], constraints=[f(p)["a"] - 0.25]),
        space=PLANE,
        budget=25,
        rng=0,
    )
    assert [t.x for t in r.history] == [t.x for t in plain.history] and r.fun == plain.fun
    assert r.values == {"a": r.x["u"], "gain": r.fun} and len(r.front) == 1
    assert r.history[0].notes == {"operator": "B"}


def test_targets_are_matched_in_few_trials():
    def f(p):
        return {"pH": 4 + 6 * math.tanh(2 * p["u"] * p["v"]), "mass": p["u"] + p["v"] ** 2}

    goals = {"pH": Match(7.4), "mass": Between(0.99, 1.01)}
    r = optimize(f, space=PLANE, goals=goals, budget=40, tolerance=1e-3, rng=0)
    assert r.status is Status.CONVERGED and r.nfev < 25
    assert abs(f(r.x)["pH"] - 7.4) <= 1e-3 and abs(f(r.x)["mass"] - 1) <= 0.01
    assert r.fun == f(r.x)["pH"]


@pytest.mark.parametrize("goals", [{"a": Match(2)}, BOTH | {"b": AtLeast(5)}, {"a": AtMost(-1)}])
def test_what_cannot_be_met_is_no_success(goals):
    r = optimize(named, space=PLANE, goals=goals, budget=12, rng=0)
    limited = Match(2) not in goals.values()
    assert r.status is (Status.INFEASIBLE if limited else Status.BUDGET_SPENT)
    assert len(r.front) == (not limited)


def test_a_formula_is_neither_measured_nor_modelled():
    goals = {"a": Minimize(formula=lambda p: p["u"]), "b": "min"}
    r = optimize(lambda p: {"b": named(p)["b"]}, space=PLANE, goals=goals, budget=25, rng=0)
    assert share(settings(r)) > 0.94 and r.history[3].values[0] == r.history[3].x["u"]
    assert r.predict([{"u": 0.123, "v": 0}], "a") == ([0.123], [0])


@pytest.mark.parametrize("goals", [BOTH, {"a": AtMost(0.25), "b": "min"}])
def test_goals_need_not_be_measured_in_every_trial(goals):
    opt = Optimizer(space=PLANE, goals=goals, budget=30, rng=0)
    while not opt.done:
        trial = opt.ask()
        opt.tell(trial, named(trial.x) | {1: {"a": None}, 3: {"b": np.nan}}.get(trial.id % 5, {}))
    r = opt.result()
    truth = [list(named(point.x).values()) for point in r.front]
    assert r.front.values == pytest.approx(np.array(truth), abs=1e-2)
    assert share(settings(r)) > 0.93 if goals is BOTH else 0.24 < r.x["u"] <= 0.25


@pytest.mark.parametrize("bad", [math.nan, 1e30, math.inf])
def test_failures_are_avoided(bad):
    def f(x):
        return (x[0], bad) if x[1] > 0.6 else parabola(x)

    r = optimize(f, bounds=SQUARE, goals=["min", "min"], budget=30, rng=1)
    assert sum(trial.x[1] > 0.6 for trial in r.history) < 8 and share(settings(r)) > 0.92
    assert all(point.x[1] <= 0.6 for point in r.front)


@pytest.mark.parametrize(("method", "budget"), [("auto", 30), ("evolution", 400)])
def test_mixed_spaces_under_known_and_measured_constraints(method, budget):
    def f(p):
        extra = (p["kind"] != "good") + 0.1 * abs(p["n"] - 3)
        return Measurement(named(p) | {"b": named(p)["b"] + extra}, constraints=[0.2 - p["u"]])

    space = PLANE | {"n": Integer(1, 6), "kind": Choice(["bad", "good", "worse"])}
    known = LinearConstraint([[1, 1, 0, 0]], ub=1.1)
    keywords = {"constraints": known, "budget": budget, "method": method, "batch_size": 3}
    r = optimize(f, space=space, goals=BOTH, rng=0, **keywords)
    assert all(trial.x["u"] + trial.x["v"] <= 1.1 + 1e-9 for trial in r.history)
    assert all(point.x["u"] >= 0.2 for point in r.front)
    assert (r.x["kind"], r.x["n"]) == ("good", 3) and r.x["v"] == pytest.approx(0.3, abs=0.12)


@pytest.mark.parametrize("method", ["auto", "evolution"])
def test_a_grid_is_used_up_and_its_front_is_whole(method):
    def f(x):
        return x[0] + math.pi * x[1], math.e * (3 - x[0]) ** 2 + x[1]

    grid = [Integer(0, 3), Integer(0, 2)]
    r = optimize(f, bounds=grid, goals=["min", "min"], budget=40, noise=0, method=method, rng=0)
    assert r.status is Status.EXHAUSTED and r.nfev == 12
    assert np.array(settings(r)).tolist() == [[0, 0], [1, 0], [2, 0], [3, 0]]


def test_a_batch_spreads_along_the_front():
    opt = Optimizer(bounds=SQUARE, goals=["min", "min"], noise=0, rng=0)
    for trial in opt.ask(12):
        opt.tell(trial, parabola(trial.x))
    assert np.diff(sorted(trial.x[0] for trial in opt.ask(6))).min() > 0.01


def test_auto_turns_to_evolution_for_many_parameters_and_large_budgets():
    def f(X):
        return np.column_stack([X[:, 0], (1 - X[:, 0]) ** 2 + ((X[:, 1:] - 0.3) ** 2).mean(1)])

    keywords = {"goals": ["min", "min"], "vectorized": True, "rng": 0}
    r = optimize(f, bounds=[(0, 1)] * 120, budget=3000, **keywords)
    assert r.method == "evolution (many parameters)" and r.fun[1] - (1 - r.fun[0]) ** 2 < 0.03
    method = thalweg.ExpectedHypervolume(until=15)
    r = optimize(f, bounds=SQUARE, budget=300, method=method, **keywords)
    assert r.method == "evolution (a large budget)" and len(r.front) > 100


def test_six_goals():
    corners = np.vstack([np.eye(3), 1 - np.eye(3)])
    goals = [Maximize()] * 6
    r = optimize(
        lambda x: -((x - corners) ** 2).sum(1), bounds=[(-2, 3)] * 3, goals=goals, budget=40, rng=0
    )
    assert len(r.front) > 20 and r.x == pytest.approx(0.5, abs=0.25)


@pytest.mark.parametrize("budget", [1, 2, 7])
@pytest.mark.parametrize("bounds", [[(0, 1)] * 10, [(0.4, 0.4)] * 2])
def test_tiny_budgets_and_fixed_parameters(budget, bounds):
    r = optimize(parabola, bounds=bounds, goals=["min", "min"], budget=budget, rng=0)
    assert r.nfev == (budget if len(bounds) == 10 else 1)
    assert r.fun == pytest.approx(parabola(r.x)) and str(r.front)


def test_looking_does_not_change_a_run():
    def run(callback):
        r = optimize(named, space=PLANE, goals=BOTH, budget=10, rng=3, callback=callback)
        return [trial.x for trial in r.history]

    assert run(None) == run(lambda so_far: so_far.best({"a": "min"}, tried=True))


def test_a_noisy_limit_is_not_met_by_luck():
    rng = np.random.default_rng(0)

    def f(p):
        return named(p) | {"a": p["u"] + 0.03 * rng.normal()}

    goals = {"b": "min", "a": AtMost(0.25)}
    r = optimize(f, space=PLANE, goals=goals, noise={"b": 0}, budget=30, rng=0)
    assert 0.18 < r.x["u"] <= 0.25 and r.errors["a"] > 0 == r.errors["b"]


@pytest.mark.parametrize("goals", [{"z": "min"}, {"z": "min", "y": "max"}])
def test_one_lucky_pair_of_rounded_repeats_does_not_make_values_exact(goals):
    optimizer = thalweg.Optimizer(bounds=[(0, 1)] * 2, goals=goals)
    rng = np.random.default_rng(1)
    for x in rng.random((17, 2)):
        outcome = {"y": 70 * x[0] + rng.normal(), "z": round(x.sum() + 0.1 * rng.normal(), 2)}
        optimizer.add(x, outcome)
    optimizer.add(x, outcome | {"y": outcome["y"] + 1})
    assert 0.02 < optimizer.result().errors["z"] < 0.2


@pytest.mark.parametrize("size", [0, 0.1])
def test_a_goal_with_a_frozen_seed_is_named(size):
    def f(x):
        dent = np.random.default_rng(x.view(np.uint64)).normal()
        return {"a": ((x - 0.2) ** 2).sum(), "b": ((x - 0.8) ** 2).sum() + size * dent}

    goals = {"a": "min", "b": "min"}
    result = thalweg.optimize(f, bounds=[(0, 1)] * 2, goals=goals, budget=25, rng=0)
    assert ("'b' repeats exactly, yet jumps" in result.message) == bool(size)
    assert (result.errors["b"] > 0) == bool(size) and result.errors["a"] == 0
