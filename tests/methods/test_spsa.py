"""SPSA, FDSA and second-order SPSA, as a user calls them."""

import math
import tracemalloc

import numpy as np
import pytest

from thalweg import FDSA, SPSA, Integer, Optimizer, SecondOrderSPSA, Status, minimize
from thalweg.methods.spsa import minimize_from_gradients

B = np.triu(np.ones((10, 10))) / 10
WEIGHTS = np.array([1.0, 2.0, 0.5])


def quartic(x):
    v = x @ B.T
    return (v**2 + 0.1 * v**3 + 0.01 * v**4).sum(-1)


def bowl(x):
    return float(WEIGHTS @ (x - 1) ** 2 + 0.1 * x[0] ** 3)


def noisy(f, size, seed=0):
    rng = np.random.default_rng(seed)
    return lambda x: f(x) + size * rng.standard_normal(np.shape(x)[:-1])


def points(result):
    return np.array([trial.x for trial in result.history])


@pytest.mark.parametrize("bounds", [None, [(-9, 9), (-20, 70), (-5, 300)]])
@pytest.mark.parametrize("gradients", [1, 3])
def test_given_gains_run_the_textbook_recursion(bounds, gradients):
    method, x = SPSA(0.2, 0.1, 4, 0.7, 0.15, gradients=gradients), np.array([3.0, -2.0, 0.5])
    r = minimize(bowl, x, bounds=bounds, budget=120, method=method, noise=0, rng=0)
    pairs = points(r)[: 2 * gradients * r.nit].reshape(r.nit, gradients, 2, 3)
    for n, step in enumerate(pairs, 1):
        c, gradient = 0.1 / n**0.15, 0
        for plus, minus in step:
            delta = np.sign(plus - minus)
            assert np.array([plus, minus]) == pytest.approx(
                np.array([x + c * delta, x - c * delta])
            )
            gradient += (bowl(plus) - bowl(minus)) / (2 * c * delta) / gradients
        x = x - 0.2 / (n + 4) ** 0.7 * gradient
    assert r.nit == 59 // gradients
    assert r.x == pytest.approx(x)
    assert r.fun == pytest.approx(bowl(x))
    assert (r.details.a, r.details.c, r.details.A) == pytest.approx((0.2, 0.1, 4))


def test_fdsa_runs_its_textbook_recursion():
    x = np.array([3.0, -2.0, 0.5])
    r = minimize(bowl, x, budget=61, method=FDSA(0.2, 0.1, 4), noise=0)
    for n in range(1, 11):
        c = 0.1 / n**0.101
        gradient = np.array([bowl(x + c * e) - bowl(x - c * e) for e in np.eye(3)]) / (2 * c)
        x = x - 0.2 / (n + 4) ** 0.602 * gradient
    assert r.x == pytest.approx(x)


def test_per_step_spsa_does_about_as_well_as_fdsa():
    def loss(method, per_step, seed):
        f, budget = noisy(quartic, 0.01, seed), 200 * per_step + 20
        return quartic(minimize(f, np.ones(10), budget=budget, method=method, rng=seed).x)

    assert quartic(np.ones(10)) == pytest.approx(4.177833)
    gains = {"a": 0.5, "c": 0.2, "A": 20}
    assert np.median([loss(SPSA(**gains), 2, s) for s in range(5)]) < 3 * loss(FDSA(**gains), 20, 0)


def test_calibrated_gains_are_shown_in_the_problems_units():
    def details(size, height):
        f = lambda x: height * bowl(x / size)  # noqa: E731
        return minimize(f, np.full(3, 3.0 * size), budget=40, method="spsa", rng=0).details

    plain, scaled = details(1, 1), details(1024, 64)
    assert scaled.c == pytest.approx(1024 * plain.c)
    assert scaled.a == pytest.approx(1024**2 / 64 * plain.a)


def test_constant_gains_run_with_a_warning():
    r = minimize(bowl, [2.0] * 3, budget=300, method=SPSA(0.05, 0.01, alpha=0, gamma=0), rng=0)
    assert "do not meet the conditions" in r.message
    assert r.x[1:] == pytest.approx(1, abs=0.05)


def test_too_large_a_gain_is_reported_or_guarded():
    def run(**keywords):
        method = SPSA(30, 0.1, **keywords)
        return minimize(lambda x: x @ x, np.ones(4), budget=600, method=method, rng=0)

    assert (run().status, run().success) == (Status.STALLED, False)
    assert "diverged" in run().message
    assert run(guard=True).fun < 0.5


def test_averaging_iterates_lowers_the_error_under_noise():
    def loss(average, seed):
        f, method = noisy(lambda x: x @ x, 0.3, seed), SPSA(0.5, 0.5, 2, 0.3, 0, average=average)
        x = minimize(f, np.ones(3), budget=600, method=method, rng=seed).x
        return x @ x

    assert sum(loss(True, s) for s in range(5)) < sum(loss(False, s) for s in range(5)) / 3


def test_injected_noise_leaves_a_local_minimum():
    def found(injected, seed):
        method = SPSA(c=0.02, injected_noise=injected)
        r = minimize(wells, 0.2, bounds=(0, 1), budget=400, method=method, rng=seed)
        return abs(r.x[0] - 0.85) < 0.05

    def wells(x):
        return min((x[0] - 0.2) ** 2, 20 * (x[0] - 0.85) ** 2 - 0.1)

    assert sum(found(2.0, s) for s in range(8)) >= sum(found(0.0, s) for s in range(8)) + 3


def test_common_random_numbers_cancel_shared_noise():
    def simulation(x, seed):
        return x @ x + 3 * np.random.default_rng(seed).standard_normal()

    r = minimize(simulation, np.ones(6), budget=500, method="spsa", pass_seed=True, rng=0)
    assert r.x @ r.x < 0.05
    assert r.noise == pytest.approx(3, rel=0.4)


@pytest.mark.parametrize(
    ("keywords", "named"),
    [
        ({"perturbation": "normal"}, "no finite moments"),
        ({"perturbation": "uniform"}, "no finite moments"),
        ({"perturbation": "coin"}, "bernoulli"),
        ({"a": -1}, "a must be"),
        ({"c": [0.1, math.nan]}, "c must be"),
        ({"alpha": -1}, "alpha must be"),
        ({"gradients": 0}, "gradients must be"),
        ({"r_end": 0.002}, "needs c_end"),
        ({"c": 1, "c_end": 1}, "not both"),
        ({"c": [1, 2]}, "2 values, for 3"),
    ],
)
def test_bad_settings_are_named(keywords, named):
    with pytest.raises(ValueError, match=named):
        Optimizer(np.ones(3), method=SPSA(**keywords))


def test_matches_that_are_mostly_luck_do_not_spoil_a_good_engine():
    def elo_lost(x):
        return 20 * np.sum((x - 0.52) ** 2)

    def match(plus, minus):
        return 2.0 * rng.binomial(2, 1 / (1 + 10 ** ((elo_lost(plus) - elo_lost(minus)) / 400))) - 2

    def lost(method):
        keywords = {"bounds": (0, 1), "paired": True, "budget": 1000, "method": method}
        runs = (minimize(match, [0.5] * 30, rng=seed, **keywords) for seed in range(4))
        return np.mean([elo_lost(run.x) for run in runs])

    rng = np.random.default_rng(0)
    assert lost("auto") < 12 < 25 < lost(SPSA(average=True))


def test_the_one_parameter_that_matters_is_not_held_back_by_the_others():
    weights, best = np.array([400] + [3] * 7), np.array([0.8] + [0.5] * 7)

    def match(plus, minus):
        lead = weights @ ((minus - best) ** 2 - (plus - best) ** 2)
        return 2.0 * rng.binomial(16, 1 / (1 + 10 ** (-lead / 400))) - 16

    rng, keywords = np.random.default_rng(0), {"bounds": (0, 1), "paired": True, "budget": 1500}
    found = [minimize(match, [0.5] * 8, rng=seed, **keywords).x[0] for seed in range(5)]
    assert np.median(found) == pytest.approx(0.8, abs=0.09)


@pytest.mark.parametrize("method", ["auto", SPSA(c_end=0.1, r_end=0.02)])
@pytest.mark.parametrize("slope", [0, 60])
def test_comparisons_say_when_they_show_no_gain(method, slope):
    def match(plus, minus):
        return slope * np.sum((minus - 0.8) ** 2 - (plus - 0.8) ** 2) + rng.normal()

    rng, keywords = np.random.default_rng(0), {"bounds": (0, 1), "paired": True, "budget": 200}
    runs = [minimize(match, [0.5] * 4, rng=seed, method=method, **keywords) for seed in range(3)]
    assert np.median(["do not yet show" in r.message for r in runs]) == (slope == 0)


def test_the_paired_form_follows_the_fishtest_schedule():
    c_end, r_end, steps = np.array([4.0, 0.5]), np.array([0.002, 0.01]), 30
    x, method = np.array([100.0, 7.0]), SPSA(c_end=c_end, r_end=r_end)
    opt = Optimizer(x, bounds=[(0, 200), (-50, 50)], budget=steps, method=method, rng=0)
    for k, advantage in enumerate(np.random.default_rng(0).integers(-4, 5, steps), 1):
        c = c_end * (steps / k) ** 0.101
        a = r_end * c_end**2 * ((3 + steps) / (3 + k)) ** 0.602
        pair = opt.ask_pair()
        delta = np.sign(pair.plus - pair.minus)
        assert pair.plus == pytest.approx(x + c * delta)
        opt.tell_pair(pair, int(advantage))
        x = x + a / c * advantage * delta
    assert opt.done
    assert opt.result().x == pytest.approx(x)
    assert math.isnan(opt.result().fun)


def test_integer_probes_differ_and_share_their_rounding():
    method = SPSA(c_end=[0.01, 1.0], r_end=0.1, gamma=0)
    opt = Optimizer([5, 5], bounds=Integer(0, 10), budget=50, method=method, rng=0)
    while not opt.done:
        pair = opt.ask_pair()
        assert abs(pair.plus - pair.minus).tolist() == [1, 2]
        opt.tell_pair(pair, 0.3)


@pytest.mark.parametrize("in_flight", [1, 40])
def test_matches_that_come_late_and_out_of_order_find_the_peak(in_flight):
    def strength(x):
        return -np.sum((x - 60) ** 2) / 2000

    rng, playing = np.random.default_rng(0), []
    opt = Optimizer([30] * 6, bounds=Integer(0, 100), budget=1000, rng=0)
    while playing or not opt.done:
        while len(playing) < in_flight and not opt.done:
            playing.append(opt.ask_pair())
        pair = playing.pop(rng.integers(len(playing)))
        wins = rng.binomial(8, 1 / (1 + math.exp(strength(pair.minus) - strength(pair.plus))))
        opt.tell_pair(pair, 2 * wins - 8)
    assert opt.result().x == pytest.approx(60, abs=9)
    assert opt.result().nfev == 1000


@pytest.mark.parametrize(
    "score",
    [lambda wins: wins / 9, lambda wins: wins > 4, lambda wins: 2 * wins - 9 - 3],
    ids=["a share", "who won", "minus moves first"],
)
def test_a_score_that_is_not_zero_for_a_draw_finds_the_peak(score):
    def play(plus, minus):
        lead = (np.sum((minus - 60) ** 2) - np.sum((plus - 60) ** 2)) / 2000
        return score(rng.binomial(9, 1 / (1 + math.exp(-lead))))

    rng = np.random.default_rng(0)
    r = minimize(play, [30] * 6, bounds=Integer(0, 100), paired=True, budget=1000, rng=0)
    assert r.x == pytest.approx(60, abs=10)
    assert "taken as a draw" in r.message


def test_second_order_beats_first_on_the_skewed_quartic():
    first, second = (
        minimize(noisy(quartic, 1e-6), np.ones(10), budget=4000, method=m, vectorized=True, rng=0)
        for m in ("spsa", "2spsa")
    )
    assert quartic(second.x) < quartic(first.x) / 10
    assert second.details.hessian == pytest.approx(2 * B.T @ B, abs=0.02)


def test_second_order_takes_given_gains():
    r = minimize(bowl, [2.0] * 3, budget=900, method=SecondOrderSPSA(1.0, 0.05, 5), rng=0)
    assert r.x[1:] == pytest.approx(1, abs=0.01)
    assert r.details.hessian.diagonal()[1:] == pytest.approx([4, 1], rel=0.05)
    assert (r.details.a, r.details.c) == pytest.approx((1.0, 0.05))


def test_second_order_finds_the_right_place_on_a_bound():
    hessian = np.array([[1, 0.9], [0.9, 1]])
    keywords = {"x0": [0.5, 0.5], "bounds": [(0.2, 1), (-1, 1)], "budget": 600, "rng": 0}
    from_values = minimize(lambda x: x @ hessian @ x, method="2spsa", **keywords)
    from_gradients = minimize_from_gradients(lambda x: 2 * hessian @ x, **keywords)
    assert from_values.x == pytest.approx([0.2, -0.18], abs=0.005)
    assert from_gradients.x == pytest.approx([0.2, -0.18], abs=0.005)


def test_noisy_gradients_give_the_minimum_and_the_hessian():
    def jac(x):
        calls.append(x)
        return 2 * B.T @ B @ (x - 0.3) + 1e-3 * rng.standard_normal(10)

    calls, rng = [], np.random.default_rng(0)
    r = minimize_from_gradients(jac, np.ones(10), budget=2000, rng=0)
    assert r.x == pytest.approx(0.3, abs=0.03)
    assert r.details.hessian == pytest.approx(2 * B.T @ B, abs=0.005)
    assert len(calls) == r.nfev <= 2000
    with pytest.raises(ValueError, match="2 finite numbers"):
        minimize_from_gradients(lambda x: [1.0], [1.0, 2.0], budget=30)


@pytest.mark.parametrize("method", ["spsa", "fdsa", "conjugate-spsa", "vo"])
def test_memory_does_not_grow_with_the_budget(method, monkeypatch):
    def peak(budget):
        tracemalloc.start()
        minimize(lambda x: x @ x, np.ones(20_000), budget=budget, method=method, rng=0)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most / (8 * 20_000)

    monkeypatch.setattr("thalweg.running.ledger.MAX_KEPT_NUMBERS", 100_000)
    assert peak(500) < 250


@pytest.mark.parametrize("offset", [0, 1e3])
@pytest.mark.parametrize("seed", range(3))
def test_the_hessian_survives_long_after_convergence(offset, seed):
    r = minimize(lambda x: x @ x + offset, [0.8, 0.5], budget=1000, method="2spsa", rng=seed)
    assert r.x == pytest.approx(0, abs=1e-4)
    assert r.details.hessian == pytest.approx(2 * np.eye(2), abs=0.01)
