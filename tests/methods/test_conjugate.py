"""Conjugate SPSA on the problems that it is for."""

import copy

import numpy as np
import pytest
from scipy.optimize import rosen

from thalweg import Integer, Optimizer, minimize

DIM = 30
CENTRE = np.random.default_rng(0).uniform(0.2, 0.8, DIM)
START = np.random.default_rng(1).uniform(0.1, 0.9, DIM)


def sphere(x):
    return float(((x - CENTRE) ** 2).sum())


def ripples(x):
    v = x[:4] - CENTRE[:4]
    return float(np.sum(v**2 + 0.002 * (1 - np.cos(150 * v))))


def run(f, budget, start=START, **keywords):
    keywords = {"bounds": (0, 1), "method": "conjugate-spsa", "rng": 0} | keywords
    return minimize(f, start, budget=budget, **keywords)


def test_one_sweep_nearly_solves_a_sphere():
    assert run(sphere, 3 * DIM).fun < sphere(START) / 50


def test_bad_scaling_costs_little():
    weights = np.geomspace(1, 1e6, DIM)
    assert run(lambda x: weights @ (x - CENTRE) ** 2, 20 * DIM).x == pytest.approx(CENTRE, abs=1e-3)


def test_a_curved_valley_is_followed_to_its_end():
    assert run(rosen, 2500, np.zeros(12), bounds=(-2, 2)).fun < 1e-8


@pytest.mark.parametrize(("noise", "error"), [(0, 1e-6), (0.003, 0.02)])
def test_bounds_that_hold_do_not_hide_the_other_parameters(noise, error):
    rng, target = np.random.default_rng(0), np.where(np.arange(DIM) % 3, CENTRE, -0.5)
    r = run(lambda x: ((x - target) ** 2).sum() + noise * rng.standard_normal(), 60 * DIM)
    assert r.x == pytest.approx(target.clip(0, 1), abs=error)


def test_more_budget_keeps_helping_under_noise():
    def gap(budget):
        runs = [run(lambda x: sphere(x) + 0.1 * rng.standard_normal(), budget) for _ in range(4)]
        return np.mean([sphere(r.x) for r in runs])

    rng = np.random.default_rng(0)
    assert gap(4000) < gap(1000) / 2 < gap(250) / 4


def test_a_distant_minimum_is_reached_without_bounds():
    r = run(lambda x: sphere(x - 300), 40 * DIM, np.zeros(DIM), bounds=None)
    assert r.fun < 1e-6


def test_ripples_hand_the_budget_to_a_wider_search():
    r = run(ripples, 1500, START[:4])
    assert "'vo' looked for a lower minimum" in r.message
    assert r.fun < 0.004


def test_the_state_continues_through_descent_and_the_hand_over():
    def points(transplant):
        opt = Optimizer(START[:4], bounds=(0, 1), budget=500, method="conjugate-spsa", rng=0)
        while not opt.done:
            trial, driver = opt.ask(), opt._run.driver
            if transplant:
                old, driver.search = driver.search, driver.selection.build(driver.search.task)
                driver.search.state = copy.deepcopy(old.state)
            opt.tell(trial, ripples(trial.x))
        assert "'vo'" in opt.result().message
        return [trial.x for trial in opt.result().history]

    assert np.array_equal(points(transplant=True), points(transplant=False))


def test_a_good_start_in_a_narrow_basin_is_improved():
    def well(x):
        return -np.exp(-1e3 * sphere(x)) + 0.01 * x.sum()

    start = CENTRE + 0.003
    assert run(well, 30 * DIM, start).fun <= well(CENTRE)


def test_integers_without_noise_end_on_the_exact_minimum():
    wanted, bounds = np.arange(6), [Integer(0, 9)] * 6 + [(0, 1)] * 2
    r = run(lambda x: np.sum((x - [*wanted, 0.3, 0.6]) ** 2), 1500, None, bounds=bounds)
    assert r.x == pytest.approx([*wanted, 0.3, 0.6], abs=1e-3)


@pytest.mark.parametrize("weights", [np.ones(DIM), np.geomspace(1, 1e3, DIM)])
def test_a_tolerance_ends_an_exact_run_early(weights):
    r = run(lambda x: weights @ (x - CENTRE) ** 2, 5000, tolerance=1e-6)
    assert (r.success, r.fun < 1e-6, r.nfev < 30 * DIM) == (True, True, True)


@pytest.mark.parametrize("kinked", [lambda v: abs(v).max(), lambda v: abs(np.cumsum(v)).sum()])
def test_a_kink_is_not_mistaken_for_the_minimum(kinked):
    r = run(lambda x: kinked(x - CENTRE), 3000, tolerance=1e-4)
    assert not r.success or r.fun < 1e-4
