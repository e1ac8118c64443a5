"""Error bars, stops and parallel use, for every method that keeps no model."""

import numpy as np
import pytest

from thalweg import Measurement, Optimizer, Status, minimize

NOISES = [
    lambda value, rng: value + 0.1 * rng.standard_normal(),
    lambda value, rng: value * rng.exponential(),
    lambda value, rng: float(rng.random() < value),
]


@pytest.fixture(params=["spsa", "fdsa", "2spsa", "conjugate-spsa", "vo"])
def method(request):
    return request.param


def bowl(x):
    return 0.2 + float(np.mean((x - 0.3) ** 2))


def noisy(size, seed=0):
    rng = np.random.default_rng(seed)
    return lambda x: bowl(x) + size * rng.standard_normal()


def run(f, method, budget, dim=4, rng=0, **keywords):
    start = np.full(dim, 0.8)
    return minimize(f, start, bounds=(0, 1), budget=budget, method=method, rng=rng, **keywords)


def test_two_error_bars_hold_the_true_value(method):
    ratios = []
    for seed in range(45):
        draw, rng = NOISES[seed % 3], np.random.default_rng([seed, 1])
        r = run(lambda x, draw=draw, rng=rng: draw(bowl(x), rng), method, 120, rng=seed)
        ratios.append(abs(r.fun - bowl(r.x)) / r.fun_err if r.fun_err else np.inf)
    assert np.mean(np.array(ratios) < 2) > 0.85
    assert np.median(ratios) > 0.3


def test_without_noise_fun_is_exact_at_every_moment(method):
    seen = []
    run(bowl, method, 100, callback=seen.append)
    assert all(r.fun == bowl(r.x) for r in seen)
    assert np.isnan(seen[0].fun_err)
    assert (seen[-1].fun_err, seen[-1].noise) == (0, 0)


def test_stated_noise_is_used(method):
    f = noisy(0.05)
    assert run(f, method, 60, noise=0.05).noise == pytest.approx(0.05, rel=0.15)
    r = run(lambda x: Measurement(f(x), err=0.05), method, 60)
    assert r.noise == pytest.approx(0.05, rel=0.15)


@pytest.mark.parametrize("noise", [0, 0.01])
def test_a_target_is_reached_and_never_claimed_by_luck(method, noise):
    r = run(noisy(noise), method, 5000, target=0.23)
    assert (r.status, bowl(r.x) <= 0.23) == (Status.TARGET_REACHED, True)
    assert r.nfev < 1000
    assert not run(noisy(noise), method, 600, target=0.199).success


@pytest.mark.parametrize(("noise", "tolerance"), [(0, 1e-6), (0.01, 0.01)])
def test_a_tolerance_stops_the_run_with_less_than_that_left(method, noise, tolerance):
    r = run(noisy(noise), method, 20_000, tolerance=tolerance)
    assert r.status is Status.CONVERGED
    assert bowl(r.x) - 0.2 < tolerance
    assert r.nfev < 4000


@pytest.mark.parametrize("f", [lambda x: 1.0, lambda x: 1e-4 * x[0]], ids=["flat", "endless slope"])
def test_a_tolerance_claims_nothing_without_a_minimum(method, f):
    assert not minimize(f, np.ones(3), budget=500, tolerance=1e-3, method=method, rng=0).success


@pytest.mark.parametrize("noise", [0, 0.003])
@pytest.mark.parametrize(("in_flight", "lost"), [(12, 0.0), (4, 0.03)])
def test_results_may_be_late_or_lost(method, noise, in_flight, lost):
    f, rng, running = noisy(noise), np.random.default_rng(1), []
    opt = Optimizer(np.full(8, 0.8), bounds=(0, 1), budget=1200, method=method, rng=0)
    while running or not opt.done:
        running += opt.ask(in_flight - len(running))
        trial = running.pop(rng.integers(len(running)))
        if rng.random() >= lost:
            opt.tell(trial, f(trial.x))
    assert bowl(opt.result().x) < 0.205


def test_large_batches_are_used_well(method):
    r = run(noisy(0.003), method, 1280, dim=8, batch_size=32)
    assert bowl(r.x) < 0.203


def test_more_than_the_planned_budget_can_be_asked_for(method):
    opt, f, gaps = Optimizer([0.8, 0.8], bounds=(0, 1), method=method, rng=0), noisy(0.01), []
    for count in range(1, 1201):
        trial = opt.ask()
        opt.tell(trial, f(trial.x))
        if count in (200, 1200):
            gaps.append(bowl(opt.result().x) - 0.2)
    assert gaps[1] < max(gaps[0], 1e-3)


@pytest.mark.parametrize("noise", [0, 0.0005])
def test_failures_that_strike_anywhere_do_not_mislead(method, noise):
    f, rng = noisy(noise), np.random.default_rng(1)
    r = run(lambda x: np.nan if rng.random() < 0.15 else f(x), method, 900, dim=12)
    assert bowl(r.x) < 0.202


@pytest.mark.parametrize("noise", [0, 0.1])
def test_a_minimum_far_from_the_start_is_reached(method, noise):
    def f(x):
        return np.sum((x - 60) ** 2) + noise * rng.standard_normal()

    rng = np.random.default_rng(0)
    assert minimize(f, np.zeros(4), budget=900, method=method, rng=0).x == pytest.approx(60, abs=1)
