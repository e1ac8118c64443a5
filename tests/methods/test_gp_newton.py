"""GP-Newton through `minimize`, on problems whose answers are known."""

import math

import numpy as np
import pytest
from scipy.optimize import rosen

from thalweg import Choice, Integer, Measurement, Optimizer, Real, Status, minimize

MINIMUM = np.array([0.3, 0.7, 0.45])
TILT = np.array([[2.0, 0.6, 0.0], [0.0, 1.0, -0.5], [0.3, 0.0, 1.5]])


def bowl(x):
    return float(np.sum((TILT @ (x - MINIMUM)) ** 2))


def noisy(f, size, seed):
    rng = np.random.default_rng(seed)
    return lambda x: f(x) + size * rng.standard_normal()


def run(f, budget, seed=0, dim=3, **keywords):
    return minimize(f, bounds=[(0, 1)] * dim, budget=budget, rng=seed, **keywords)


def test_a_bowl_converges_and_ends_early():
    r = run(bowl, 1000)
    assert (r.status, r.success, r.fun_err, r.noise) == (Status.CONVERGED, True, 0, 0)
    assert r.x == pytest.approx(MINIMUM, abs=1e-5)
    assert r.nfev < 300


def test_an_ill_conditioned_bowl_takes_few_evaluations():
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(5, 5)))[0]
    r = run(lambda x: np.logspace(0, 5, 5) @ (turn @ (x - 0.3)) ** 2, 80, dim=5)
    assert r.fun < 1e-4


def test_a_curved_valley_is_followed_without_bounds():
    r = minimize(rosen, [-1.2, 1], budget=150, rng=0)
    assert r.x == pytest.approx([1, 1], abs=1e-3)


def test_a_minimum_far_beyond_the_first_step_is_reached():
    r = minimize(lambda x: np.sum((x - [900, -400]) ** 2), [1, 1], budget=80, rng=0)
    assert r.x == pytest.approx([900, -400], abs=0.1)


def test_a_one_sided_bound_holds_and_is_met_exactly():
    r = minimize(lambda x: (x[0] + 1) ** 2 + (x[1] - 9) ** 2, [2, 2], bounds=(0, None), rng=0)
    assert r.x[0] == 0
    assert r.x[1] == pytest.approx(9, abs=1e-3)
    assert "bound" in r.message


def test_a_staircase_is_descended():
    assert run(lambda x: math.floor(300 * math.sqrt(bowl(x))), 120).fun <= 1


def wells(x):
    return -np.exp(-20 * np.sum((x - 0.45) ** 2)) - 2 * np.exp(-30 * np.sum((x - 0.9) ** 2))


def test_restarts_find_the_deeper_of_two_wells():
    assert run(wells, 300, dim=2).x == pytest.approx([0.9, 0.9], abs=0.01)


def test_restarts_find_it_under_noise_too():
    runs = (run(noisy(wells, 1e-3, seed), 250, seed, dim=2) for seed in range(3))
    assert all(r.x == pytest.approx([0.9, 0.9], abs=0.01) and r.noise for r in runs)


def test_thousands_of_added_results_all_count():
    optimizer, rng = Optimizer(bounds=[(0, 1)] * 3, rng=0), np.random.default_rng(1)
    for x in rng.random((5000, 3)):
        optimizer.add(x, np.sum((x - 0.6) ** 2) + 0.3 * rng.normal())
    assert np.sum((optimizer.result().x - 0.6) ** 2) < 0.004  # least squares: about 0.0006


def test_the_middle_of_a_log_space_is_tried_once():
    optimizer = Optimizer(space={"a": Real(1e-3, 7, log=True), "b": Real(0.3, 11, log=True)})
    assert optimizer.space.domain.middle.tolist() == [0, 0]


def test_faint_noise_costs_no_more_digits_than_it_hides():
    r = run(noisy(bowl, 1e-7, 0), 100)
    assert bowl(r.x) < 1e-6
    assert 0 < r.fun_err < 1e-6


def test_error_bars_hold_on_a_noisy_bowl():
    results = [run(noisy(bowl, 0.05, seed), 120, seed) for seed in range(32)]
    assert all(r.x_err is not None for r in results)
    by_value = np.array([abs(r.fun - bowl(r.x)) / r.fun_err for r in results])
    by_place = np.array([abs(r.x - MINIMUM) / r.x_err for r in results])
    for ratios in (by_value, by_place):
        assert np.mean(ratios < 2) >= 0.85
        assert np.median(ratios) > 0.3
    assert results[0].x_err == pytest.approx(np.sqrt(np.diag(results[0].cov)))


def test_error_bars_are_in_the_users_units():
    def f(p):
        return math.log(p["rate"] / 1e-3) ** 2 / 20 + (p["size"] / 1e4 - 0.4) ** 2 * 4

    space = {"rate": Real(1e-5, 1, log=True), "size": Real(0, 1e4), "fixed": Real(1, 1)}
    r = minimize(noisy(f, 0.02, 0), space=space, budget=100, rng=0)
    assert abs(r.x["rate"] - 1e-3) < 3 * r.x_err["rate"] < 3e-4
    assert abs(r.x["size"] - 4000) < 3 * r.x_err["size"] < 400
    assert r.x_err["fixed"] == 0


@pytest.mark.parametrize("size", [0, 0.02])
def test_a_parameter_without_effect_gets_no_error_bar(size):
    r = run(noisy(lambda x: 4 * (x[0] - 0.3) ** 2, size, 0), 100, dim=2)
    assert r.x_err is None
    assert "No x_err" in r.message


def test_rare_large_costs_count_in_the_expected_value():
    rng = np.random.default_rng(0)
    r = run(lambda x: bowl(x) + 0.02 * rng.normal() + 2 * (rng.random() < 0.1), 600)
    assert abs(r.fun - (bowl(r.x) + 0.2)) < 3 * r.fun_err < 0.35


def test_single_games_find_the_better_region():
    rng = np.random.default_rng(0)
    r = run(lambda x: float(rng.random() < 0.1 + 0.8 * np.tanh(6 * (x[0] - 0.7) ** 2)), 400, dim=1)
    assert r.x[0] == pytest.approx(0.7, abs=0.1)
    assert r.fun_err > 0


def test_more_evaluations_than_a_window_holds_still_help():
    short, long = (
        np.mean([bowl(run(noisy(bowl, 0.1, seed), budget, seed).x) for seed in range(3)])
        for budget in (150, 2000)
    )
    assert long < short / 2


def test_a_tolerance_stops_a_noisy_run():
    for seed in (0, 4, 5):
        r = run(noisy(bowl, 0.02, seed), 2000, seed, tolerance=0.02)
        assert (r.status, r.nfev < 250) == (Status.CONVERGED, True)
        assert bowl(r.x) < 0.02


def test_a_target_is_not_met_by_luck():
    f = noisy(bowl, 0.1, 0)
    assert run(f, 150, target=-0.05).status is Status.BUDGET_SPENT
    reached = run(f, 1000, target=0.15)
    assert (reached.status, reached.nfev < 300) == (Status.TARGET_REACHED, True)
    assert bowl(reached.x) < 0.15


def test_random_failures_do_not_mislead():
    rng = np.random.default_rng(0)
    assert bowl(run(lambda x: math.nan if rng.random() < 0.3 else bowl(x), 100).x) < 1e-5


def test_a_graded_penalty_is_steered_round():
    r = run(lambda x: 1e30 * x[0] if x[0] > 0.55 else bowl(x), 80, x0=[0.5, 0.2, 0.9])
    assert r.x == pytest.approx(MINIMUM, abs=1e-3)


def test_integers_and_choices_are_found_under_noise():
    def f(p):
        return (p["n"] - 6) ** 2 / 10 + 4 * (p["x"] - 0.2) ** 2 + 0.5 * (p["kind"] != "c")

    space = {"n": Integer(0, 10), "x": Real(0, 1), "kind": Choice(list("abcd"))}
    found = [minimize(noisy(f, 0.05, s), space=space, budget=150, rng=s).x for s in range(3)]
    assert all((x["n"], x["kind"]) == (6, "c") for x in found)
    assert np.mean([abs(x["x"] - 0.2) for x in found]) < 0.04


def test_a_noisy_grid_is_measured_again():
    f = noisy(lambda x: float(np.sum((x - [2, 0]) ** 2)), 0.5, 0)
    r = minimize(f, bounds=[Integer(0, 2)] * 2, budget=100, rng=0)
    assert (r.x.tolist(), r.nfev) == ([2, 0], 100)


@pytest.mark.parametrize("seed", range(3))
def test_a_noisy_constraint_is_not_met_by_luck(seed):
    rng = np.random.default_rng(seed)

    def f(x):
        return Measurement(x[0] + (x[1] - 0.5) ** 2, constraints=[0.6 - x[0] + rng.normal(0, 0.05)])

    assert 0.59 < run(f, 100, seed, dim=2).x[0] < 0.7


def test_auto_chooses_again_when_constraints_appear():
    r = run(lambda x: Measurement(x.sum(), constraints=[0.4 - x[0]]), 300, dim=25, target=5)
    assert r.method.startswith("gp-newton")
    assert r.x[0] >= 0.4


def test_with_more_parameters_than_it_takes_constraints_go_to_bo():
    r = run(lambda x: Measurement(x.sum(), constraints=[0.4 - x[0]]), 5, dim=120)
    assert (r.method, r.nfev) == ("bo (constraints)", 5)


@pytest.mark.parametrize("method", ["gp-newton", "bo"])
def test_past_results_without_repeats_do_not_yield_the_luckiest(method):
    opt, f = Optimizer(bounds=[(0, 1)] * 3, method=method), noisy(bowl, 0.3, 0)
    for x in np.random.default_rng(1).random((80, 3)):
        opt.add(x, f(x))
    r = opt.result()
    assert abs(r.fun - bowl(r.x)) < 3 * r.fun_err
    assert r.noise == pytest.approx(0.3, rel=0.4)


@pytest.mark.parametrize("seed", range(3))
def test_steep_walls_in_a_wide_box_do_not_fake_convergence(seed):
    r = minimize(rosen, [700, -300], bounds=(-900, 1100), budget=400, rng=seed)
    assert not r.success or r.fun < 1e-6


@pytest.mark.parametrize("seed", range(6))
def test_coin_flips_on_top_of_a_smooth_cost_are_recognised(seed):
    rng = np.random.default_rng(seed)
    r = run(lambda x: bowl(x) + 0.1 * rng.binomial(1, 0.5), 120, seed)
    assert 0 < r.fun_err < 0.05
    assert abs(r.fun - bowl(r.x) - 0.05) < 3 * r.fun_err


@pytest.mark.parametrize("depth", [0, 1])
def test_noise_does_not_drive_an_unbounded_search_away(depth):
    f = noisy(lambda x: -depth * np.cos(x - 2).sum(), 0.1, 0)
    r = minimize(f, np.ones(6), budget=500, rng=0)
    assert np.abs([trial.x for trial in r.history]).max() < 100
    assert not depth or np.cos(r.x - 2).min() > 0.98


@pytest.mark.parametrize("f", [np.sum, lambda x: -x @ x], ids=["slope", "cap"])
def test_an_objective_without_a_minimum_never_converges(f):
    r = minimize(f, [1, 1], budget=800, rng=0)
    assert not r.success
    assert "may be unbounded" in r.message


def test_a_batch_that_misses_does_not_collapse_the_trust_region():
    def valley(x):
        return (x[0] - 0.3) ** 2 + abs(x[0] - 0.3) ** 3 + 10 * (x[0] + x[1] - 0.9) ** 2

    for seed in range(3):
        assert minimize(valley, bounds=[(-2, 2)] * 2, budget=72, batch_size=6, rng=seed).fun < 1e-5
