"""The search over angles, on a small circuit and on functions that only look like one."""

import math
from collections import deque
from functools import partial

import numpy as np
import pytest

from benchmarks.problems.circuits import Circuit, alternating, layered, spin_chain
from thalweg import GPNewton, Optimizer, Real, Sinusoid, Status, load, minimize, scipy_method
from thalweg.methods.sinusoid.lack_of_fit import (
    LackOfFit,
    Suspect,
    contrast,
    offsets_for,
    spare_offsets,
)
from thalweg.methods.sinusoid.rotations import Rotations

ANGLE = Real(-math.pi, math.pi, periodic=True)
CIRCUIT = Circuit(layered("real", 4, 3), spin_chain("ising", 4, np.random.default_rng(0)))
START = np.random.default_rng(0).uniform(-3, 3, CIRCUIT.dim)
PHASES = np.random.default_rng(1).uniform(-3, 3, 24)


def shots(seed, count=512):
    rng = np.random.default_rng(seed)
    return lambda x: CIRCUIT.measure(x, count, rng)


def run(f, x0=START, budget=600, rng=0, **keywords):
    return minimize(f, x0, bounds=[ANGLE] * len(x0), budget=budget, rng=rng, **keywords)


def test_the_contrast_is_blind_to_a_sinusoid_alone():
    rng = np.random.default_rng(0)
    for spare, phase in zip(spare_offsets(rng, 50), rng.uniform(0, 7, 50), strict=True):
        t, weights = offsets_for(spare), contrast(spare)
        assert weights @ (3 + 2 * np.cos(t + phase)) == pytest.approx(0, abs=1e-12)
        assert abs(weights @ np.exp(2j * t)) > 0.4


def test_noise_that_differs_between_the_points_seldom_refutes():
    rng, refuted = np.random.default_rng(0), 0
    for spare in spare_offsets(rng, 1000):
        values = np.cos(np.tile(offsets_for(spare), 2)) + rng.normal(0, [1, 0.7, 0.7, 0] * 2)
        (fit := LackOfFit()).test(values, Suspect(START, contrast(spare)), 0.0, 1.0)
        refuted += fit.refuted
    assert refuted <= 10


def test_a_first_turn_ends_at_the_minimum_and_predicts_its_value():
    rotations, values = Rotations.starting(np.zeros(1)), 5 - 2 * np.cos(offsets_for(0) - 2.5)
    rotations.turn(np.array([0]), values[None, 1:3], values[0], 0.0, 0)
    assert (rotations.point[0], values[0] + rotations.predicted) == pytest.approx((2.5, 3))


def test_under_shot_noise_the_answer_is_low_and_its_bar_honest():
    results = [run(shots(seed), rng=seed) for seed in range(8)]
    assert {r.method for r in results} == {"sinusoid (many angles)"}
    assert np.median([CIRCUIT.gap(r.x) for r in results]) < 0.07
    errors = [abs(r.fun - CIRCUIT.energy(r.x)) / r.fun_err for r in results]
    assert max(errors) < 3.5
    assert np.median(errors) > 0.25


@pytest.mark.parametrize("pair", [(-math.pi, math.pi), (-2 * math.pi, 2 * math.pi), (None, None)])
@pytest.mark.parametrize("exact", [False, True])
def test_the_period_need_not_be_declared(pair, exact):
    circuit = Circuit(
        layered("real", 4, 5), spin_chain("ising", 4, rng := np.random.default_rng(0))
    )
    f = circuit.energy if exact else partial(circuit.measure, shots=512, rng=rng)
    r = scipy_method(f, PHASES, bounds=[pair] * len(PHASES), maxfev=600, rng=0)
    assert r.method.startswith("sinusoid")
    assert circuit.gap(r.x) < 0.15


def test_few_open_parameters_are_not_probed_far_away():
    r = scipy_method(
        lambda x: x @ x, np.full(8, 0.1), bounds=[(None, None)] * 8, target=0.07, rng=0
    )
    assert r.method == "gp-newton (few parameters)"
    assert max(abs(trial.x).max() for trial in r.history) < 1


@pytest.mark.parametrize("pair", [(-math.pi, math.pi), (None, None)])
def test_a_wrong_guess_of_radians_is_soon_given_up(pair):
    def solve(**keywords):
        bounds = [pair] * len(PHASES)
        return scipy_method(f, 0 * PHASES, bounds=bounds, maxfev=500, rng=0, **keywords)

    def f(x):
        return np.sum((x - PHASES) ** 2)

    assert (r := solve()).method == "conjugate-spsa (an angle is not a sinusoid)"
    surveyed = 2 * len(PHASES) * (pair[0] is None)  # by conjugate SPSA, for the scales
    assert sum(np.count_nonzero(trial.x) < 3 for trial in r.history) <= 25 + surveyed
    assert r.fun < 1e-6
    assert solve(scale=0.1).method == "conjugate-spsa (many parameters)"


def test_under_noise_bounds_that_look_like_radians_cost_little():
    def gap(edge, seed):
        rng = np.random.default_rng(seed)
        bounds = [(-edge, edge)] * len(PHASES)
        r = minimize(lambda x: f(x) + 0.6 * rng.normal(), bounds=bounds, budget=600, rng=seed)
        return math.log(f(r.x))

    def f(x):
        return np.sum((x - PHASES / 2) ** 2)

    assert np.mean([gap(math.pi, seed) - gap(3.1, seed) for seed in range(12)]) < math.log(2)


def test_three_evaluations_an_angle_turn_every_angle():
    rng, phases = np.random.default_rng(0), np.random.default_rng(2).uniform(1, 3, 100)
    r = run(lambda x: 0.01 * rng.normal() - np.cos(x - phases).sum(), 0 * phases, budget=300)
    assert r.details.sweeps == 1 and r.fun < -95


def test_shared_angles_are_not_scrambled_by_the_first_probes():
    levels = spin_chain("cut", 8, np.random.default_rng(0))
    circuit, gaps = Circuit(alternating(levels[0], 11), levels), []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        r = run(partial(circuit.measure, shots=500, rng=rng), rng.uniform(-0.1, 0.1, 22), 400, seed)
        assert r.method == "conjugate-spsa (an angle is not a sinusoid)"
        gaps.append(circuit.gap(r.x))
    assert np.median(gaps) < 1.5


def test_a_start_without_noise_does_not_pass_for_an_exact_objective():
    circuit = Circuit(layered("real", 4, 2), spin_chain("cut", 4, np.random.default_rng(0)))
    for seed in range(4):
        rng = np.random.default_rng(seed)
        r = run(lambda x, rng=rng: circuit.measure(x, 100, rng), np.zeros(12), 100, seed)
        assert r.method == "sinusoid (many angles)"
        assert circuit.gap(r.x) < 0.3 * circuit.gap(np.zeros(12))


def test_an_exact_saddle_is_left_and_the_minimum_claimed():
    def chain(x):
        return -np.prod(np.cos(x[::2])) - 2 * np.sum(np.sin(x[::2]) * np.sin(x[1::2]))

    r = run(chain, np.zeros(8), 1500, tolerance=1e-5)
    assert r.status is Status.CONVERGED
    assert r.fun == pytest.approx(-8, abs=1e-5)


def test_without_noise_it_begins_anew_and_keeps_the_best():
    def two_minima(x):
        return -np.prod(np.cos(x[:2])) - 0.1 * np.sum(np.cos(x))

    r = run(two_minima, np.full(8, 3.0))
    assert r.details.restarts > 0
    assert r.fun == two_minima(r.x) == pytest.approx(-1.8, abs=1e-8)


def test_a_simulator_with_a_fixed_seed_is_still_a_circuit():
    r = run(lambda x: CIRCUIT.measure(x, 4096, np.random.default_rng(abs(hash(tuple(x))))))
    assert r.method == "sinusoid (many angles)"
    assert CIRCUIT.gap(r.x) < 0.15


@pytest.mark.parametrize("noise", [0, 0.03])
@pytest.mark.parametrize("odd", [slice(None), slice(17, 18)], ids=["all", "one"])
def test_a_second_harmonic_hands_the_search_over(odd, noise):
    harmonic, rng = np.ones(24), np.random.default_rng(0)
    harmonic[odd] = 2

    def f(x):
        return np.sum(1 - np.cos(harmonic * (x - PHASES)))

    results = [run(lambda x: f(x) + noise * rng.normal(), np.zeros(24), 700, i) for i in range(10)]
    # A lone angle's spare probe can lie near the sinusoid by chance, and then does little harm.
    shown = sum(r.method == "conjugate-spsa (an angle is not a sinusoid)" for r in results)
    assert shown >= (10 if harmonic.min() > 1 else 4)
    assert max(f(r.x) for r in results) < 0.05


def test_a_skew_that_the_noise_hides_leaves_no_bias():
    def f(x):
        return np.sum(1 - np.cos(x - PHASES + 0.2 * (1 - np.cos(x - PHASES))))

    rng = np.random.default_rng(0)
    r = run(lambda x: f(x) + 0.15 * rng.normal(), np.zeros(24), 1000)
    assert r.method == "conjugate-spsa (the angles hardly interact)"
    assert f(r.x) < 0.1  # sinusoids through wide probes have their minima 0.5 higher


def test_failures_by_chance_are_borne_and_those_of_a_region_hand_over():
    rng, f = np.random.default_rng(0), shots(0)
    r = run(lambda x: math.nan if rng.random() < 0.1 else f(x), budget=800)
    assert (r.method, CIRCUIT.gap(r.x) < 0.2) == ("sinusoid (many angles)", True)
    r = run(lambda x: math.nan if abs(x[0]) > 1 else f(x), 0 * START, 100, method="sinusoid")
    assert r.method == "conjugate-spsa (an angle is not a sinusoid)"


@pytest.mark.parametrize("size", [3, 8, 33, 80])
@pytest.mark.parametrize("exact", [False, True])
def test_batches_are_full_and_gain(size, exact):
    f, sizes = CIRCUIT.energy if exact else shots(0), []

    def many(X):
        sizes.append(len(X))
        return np.array([f(x) for x in X])

    r = run(many, budget=max(600, 25 * size), vectorized=True, batch_size=size)
    assert set(sizes[:-1]) == {size}
    assert (r.method, CIRCUIT.gap(r.x) < 0.3) == ("sinusoid (many angles)", True)


def test_late_shuffled_and_lost_results_do_no_harm():
    opt = Optimizer(START, bounds=[ANGLE] * len(START), budget=900, rng=0)
    f, rng, waiting = shots(0), np.random.default_rng(0), deque(opt.ask(5))
    for _ in range(895):
        waiting.rotate(rng.integers(3))
        if (trial := waiting.popleft()).id not in (4, 50, 51):
            opt.tell(trial, f(trial.x))
        waiting.append(opt.ask())
    assert opt.result().method == "sinusoid (many angles)"
    assert CIRCUIT.gap(opt.result().x) < 0.2


def test_units_do_not_matter():
    degrees, f = [Real(-180, 180, periodic=True)] * len(START), shots(0)
    r = minimize(
        lambda x: 1e9 * f(np.radians(x)) + 1e12,
        np.degrees(START),
        bounds=degrees,
        budget=200,
        rng=0,
    )
    assert np.radians(r.x) == pytest.approx(run(shots(0), budget=200).x, abs=1e-3)


@pytest.mark.parametrize("noise", [0, 0.05])
def test_saved_state_continues_every_stage(noise):
    def course(saving):
        opt = Optimizer(START[:8], bounds=[ANGLE] * 8, budget=180, rng=0)
        for i, draw in enumerate(np.random.default_rng(0).normal(0, noise, 180)):
            trial = opt.ask()
            if saving and i % 5 == 0:
                opt._run.driver.restore(opt._run.driver.snapshot())
            opt.tell(trial, CIRCUIT.energy(np.append(trial.x, START[8:])) + draw)
        return [trial.value for trial in opt.result().history]

    assert course(saving=True) == course(saving=False)


def test_a_study_resumes_before_and_after_a_handover(tmp_path):
    def f(x):
        if len(points) in stops:
            stops.remove(len(points))
            raise KeyboardInterrupt
        points.append(x)
        return np.sum(np.cos(2 * x))

    points, stops, keywords = [], [], {"x0": START[:8], "budget": 32, "method": "sinusoid"}
    whole = run(f, **keywords)
    expected, points, stops = points, [], [9, 25]
    for _ in range(3):
        r = run(f, study=tmp_path / "study.db", **keywords)
    assert np.array_equal(points, expected)
    assert r.method == whole.method == load(tmp_path / "study.db").method
    assert r.method == "conjugate-spsa (an angle is not a sinusoid)"


def test_the_successor_is_the_users_to_choose():
    r = minimize(np.sum, bounds=[(0, 1)] * 2, budget=10, method=Sinusoid(otherwise=GPNewton()))
    assert r.method == "gp-newton (not every parameter is an angle)"
    with pytest.raises(TypeError, match="otherwise must be a settings object"):
        Sinusoid(otherwise="gp-newton")
