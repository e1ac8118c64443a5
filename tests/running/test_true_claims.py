"""What a result claims must be true, whichever method made it."""

import itertools

import numpy as np
import pytest

from thalweg import Choice, Integer, Optimizer, Real, Status, maximize, minimize

MODEL_FREE = ["spsa", "conjugate-spsa", "vo", "sinusoid"]
BUDGETS = {"gp-newton": 80, "bo": 60} | dict.fromkeys(MODEL_FREE, 400)


def bowl(x):
    """A sinusoid in each parameter, so that it suits every method. Its minimum is 0."""
    return float(np.sum(1 - np.cos(x - 0.3))) / 4


def run(f, method, seed=0, **keywords):
    angles = [Real(-np.pi, np.pi, periodic=method == "sinusoid")] * 2
    keywords = {"bounds": angles, "budget": BUDGETS[method], "rng": seed} | keywords
    return minimize(f, [1.5, 1.5], method=method, **keywords)


@pytest.mark.parametrize("method", ["gp-newton", *MODEL_FREE])
@pytest.mark.parametrize(("spike", "noise"), [(20, 0), (20, 0.01), (-2, 0)])
def test_rare_large_values_are_part_of_fun(method, spike, noise):
    rng = np.random.default_rng(1)
    r = run(lambda x: bowl(x) + noise * rng.normal() + spike * (rng.random() < 0.06), method)
    assert not r.success
    assert abs(r.fun - bowl(r.x) - 0.06 * spike) < 3.5 * r.fun_err < abs(spike)


def test_rare_values_that_the_last_check_has_missed_are_named():
    def spiky(x):
        return bowl(x) + 0.01 * rng.normal() + 50 * (rng.random() < 0.03)

    rng, keywords = np.random.default_rng(0), {"bounds": [(-1, 1)] * 2, "budget": 400}
    runs = [minimize(spiky, method="spsa", rng=seed, **keywords) for seed in range(8)]
    assert any("Rare extreme values" in r.message for r in runs)


@pytest.mark.parametrize("method", ["gp-newton", "bo", "conjugate-spsa"])
@pytest.mark.parametrize("stop", [{"target": 0.02}, {"tolerance": 0.02}])
def test_one_odd_value_in_the_history_ends_exactness(method, stop):
    calls = itertools.count()
    r = run(lambda x: bowl(x) + 20 * (next(calls) == 5), method, budget=45, **stop)
    assert r.fun_err > 0 or (method == "bo" and not r.success)


@pytest.mark.parametrize("method", ["gp-newton", "bo", "spsa", "vo"])
def test_a_run_of_wins_reaches_no_target(method):
    rng, calls = np.random.default_rng(0), itertools.count()

    def game(x):
        return float(next(calls) < 8 or rng.random() < 0.7 - bowl(x))

    r = maximize(game, bounds=[(0, 1)] * 2, budget=40, target=0.95, method=method, rng=0)
    assert (r.success, r.fun_err > 0) == (False, True)


@pytest.mark.parametrize("method", ["gp-newton", "conjugate-spsa", "spsa", "vo"])
@pytest.mark.parametrize("tiny", [1e-6, 1e-13])
def test_a_tiny_start_is_no_minimum(method, tiny):
    r = minimize(lambda x: np.sum((x - 1) ** 2), [tiny, 2], tolerance=1e-3, method=method, rng=0)
    assert r.fun < 1e-3 or (not r.success and method in ("spsa", "vo"))


def test_convergence_waits_for_every_option():
    values = np.random.default_rng(0).random(60)
    space = {"c": Choice(list(range(60))), "x": Real(0, 1)}
    r = minimize(
        lambda p: values[p["c"]] + (p["x"] - 0.3) ** 2,
        space=space,
        tolerance=1e-4,
        budget=300,
        rng=0,
    )
    assert (r.status, r.x["c"]) == (Status.CONVERGED, values.argmin())


def test_a_ridge_between_the_axes_is_no_minimum():
    def ridge(x):
        return 30 * abs(x[0] - x[1]) + abs(x[0] + x[1] - 2)

    for method in ("gp-newton", "conjugate-spsa"):
        r = minimize(ridge, [0.2, 0.2], tolerance=1e-3, budget=150, method=method, rng=0)
        assert r.fun < 1e-3 or not r.success


@pytest.mark.parametrize("seed", range(8))
def test_a_kink_between_the_sizes_of_the_steps_is_found(seed):
    place = np.random.default_rng(seed).uniform(0.2, 0.8)
    r = minimize(lambda x: abs(x[0] - place), 0.1, bounds=(0, 1), tolerance=2e-3, rng=seed)
    assert (r.status, r.fun < 2e-3) == (Status.CONVERGED, True)


def test_a_narrow_valley_has_no_rare_values():
    def valley(x):
        return (1 - x[0]) ** 2 + 100 * (x[1] - x[0] ** 2) ** 2 + 0.01 * rng.normal()

    rng = np.random.default_rng(101)
    assert 0.005 < minimize(valley, bounds=[(-2, 2)] * 2, rng=1).noise < 0.1


def test_a_minimum_short_of_the_target_says_so():
    r = run(bowl, "gp-newton", target=-1, tolerance=1e-4)
    assert (r.status, "target was not reached" in r.message) == (Status.CONVERGED, True)


def test_a_noisy_tolerance_is_met_when_it_is_claimed():
    for seed in range(3):
        rng = np.random.default_rng(seed)
        r = run(lambda x, g=rng: bowl(x) + 0.003 * g.normal(), "gp-newton", seed, tolerance=0.01)
        assert r.status is Status.CONVERGED
        assert bowl(r.x) < 0.01


def test_fun_is_no_hope_of_a_model_with_many_parameters():
    def f(x):
        return float(np.sum((x - 0.3) ** 2))

    errors, rng = [], np.random.default_rng(0)
    for seed in range(5):
        r = minimize(
            lambda x: f(x) + 0.05 * rng.normal(), bounds=[(0, 1)] * 20, budget=60, rng=seed
        )
        errors.append((r.fun - f(r.x)) / r.fun_err)
    assert abs(np.mean(errors)) < 1.3
    assert 0.3 < np.abs(errors).max() < 3


def test_x_err_follows_a_curved_valley():
    def valley(x):
        return (1 - x[0]) ** 2 + 100 * (x[1] - x[0] ** 2) ** 2 + 0.01 * rng.normal()

    rng = np.random.default_rng(0)
    runs = [minimize(valley, bounds=[(-2, 2)] * 2, rng=seed) for seed in range(6)]
    misses = [abs(r.x[0] - 1) / r.x_err[0] for r in runs if r.x_err is not None]
    assert len(misses) >= 3
    assert 0.3 < max(misses) < 3


@pytest.mark.parametrize("method", BUDGETS)
@pytest.mark.parametrize("total", [0.3, 0, -0.3])
def test_drift_is_named_and_allowed_for(method, total):
    rng, calls, slope = np.random.default_rng(0), itertools.count(), total / BUDGETS[method]
    r = run(lambda x: bowl(x) + slope * next(calls) + 0.005 * rng.normal(), method)
    assert ("drift" in r.message) == bool(total)
    assert abs(r.fun - bowl(r.x) - slope * (r.nfev - 1)) < 3.5 * r.fun_err < 0.03
    assert bowl(r.x) < 0.01


@pytest.mark.parametrize("method", BUDGETS)
def test_a_frozen_seed_is_named(method):
    def frozen(x):
        return bowl(x) + 0.05 * np.random.default_rng(np.frombuffer(x, np.uint32)).normal()

    r = run(frozen, method)
    assert (r.success, "frozen seed" in r.message) == (False, True)
    assert 0.01 < r.fun_err < 0.2


def test_a_good_start_is_kept_under_noise():
    def f(x):
        return float(np.sum((x - 0.3) ** 2))

    rng, box = np.random.default_rng(0), {"bounds": (0, 1), "budget": 60}
    runs = [
        minimize(lambda x: f(x) + 0.3 * rng.normal(), [0.31] * 4, **box, rng=s) for s in range(15)
    ]
    assert np.median([f(r.x) for r in runs]) < 0.005


@pytest.mark.parametrize("method", ["conjugate-spsa", "vo"])
def test_a_search_without_a_model_does_not_report_its_wandering(method):
    def f(x):
        return float(np.sum((x - 0.3) ** 2))

    rng, box = np.random.default_rng(0), {"bounds": (0, 1), "budget": 300, "method": method}
    runs = [
        minimize(lambda x: f(x) + 0.3 * rng.normal(), [0.3] * 10, **box, rng=s) for s in range(6)
    ]
    wandered = [f(np.mean([trial.x for trial in r.history[-80:-20]], axis=0)) for r in runs]
    assert np.mean([f(r.x) for r in runs]) < 0.6 * np.mean(wandered)


@pytest.mark.parametrize("seed", range(1, 5))
def test_an_audit_waits_for_a_pending_point_and_still_ends(seed):
    space, pending = {"a": Integer(0, 7), "b": Integer(0, 7)}, []
    opt = Optimizer(space=space, noise=0, budget=45, rng=seed)
    for i in range(45):
        trial = opt.ask()
        assert all(trial.x != other.x for other in pending)
        pending.append(trial)
        while len(pending) > 3 * (i < 44):
            trial = pending.pop(np.random.default_rng([seed, i]).integers(len(pending)))
            opt.tell(trial, (trial.x["a"] - 3) ** 2 + (trial.x["b"] - 5) ** 2)
    assert opt.result().x == {"a": 3, "b": 5} and opt.result().success
