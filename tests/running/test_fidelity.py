"""A `Fidelity`: coarse levels save cost, and never pass for the last."""

import pickle
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import thalweg
from thalweg import Choice, Fidelity, Integer, Measurement, Optimizer, Real, Status, minimize
from thalweg.surrogate.discrepancy import match

MESH = Fidelity([4, 40], cost=[0.05, 1])
BEST = np.array([0.3, 0.62, 0.41, 0.75])


def space(dim=2, mesh=MESH):
    return {f"x{i}": Real(0, 1) for i in range(dim)} | {"mesh": mesh}


def numbers(x):
    return np.array([value for name, value in x.items() if name.startswith("x")])


def bowl(u):
    z = np.cumsum(u - BEST[: len(u)]) * np.arange(1, len(u) + 1)
    return float(z @ z + np.sum(z**4))


def meshed(x):
    """The coarse level is lower everywhere, on another scale, and has its minimum elsewhere."""
    return bowl(numbers(x)) if x["mesh"] == 40 else 1.2 * bowl(numbers(x) + 0.02) - 5


def levels(result):
    return [trial.x["mesh"] for trial in result.history]


def test_a_coarse_level_brings_the_answer_closer_for_the_same_cost():
    def digits(mesh):
        runs = [minimize(meshed, space=space(4, mesh), max_cost=14, rng=seed) for seed in range(3)]
        for r in runs:
            assert r.x["mesh"] == 40 and r.fun == meshed(r.x) and r.cost <= 14 + 1e-9
        return np.median([-np.log10(r.fun) for r in runs])

    assert digits(MESH) > digits(Fidelity([40], cost=[1])) + 0.5


def test_a_minimum_is_claimed_only_at_the_last_level():
    r = minimize(meshed, space=space(), max_cost=200, tolerance=1e-7, rng=0)
    assert r.success and np.allclose(numbers(r.x), BEST[:2], atol=1e-3)
    r = minimize(meshed, space=space(), max_cost=10, target=-1, rng=0)
    assert min(t.value for t in r.history) < -1 and not r.success


def test_coarse_repeats_say_nothing_of_the_noise_at_the_last_level():
    rng = np.random.default_rng(0)

    def noisy_at(level):
        def f(x):
            return meshed(x) + 0.02 * rng.normal() * (x["mesh"] == level)

        return minimize(f, space=space(), max_cost=25, rng=0)

    assert noisy_at(4).fun_err == 0
    r = noisy_at(40)
    assert r.fun_err > 0.002 and abs(r.fun - meshed(r.x)) < 0.06


@pytest.mark.parametrize(
    "coarse",
    [
        lambda u, rng: rng.normal(),
        lambda u, rng: -bowl(u),
        lambda u, rng: 1.0,
        lambda u, rng: np.nan,
    ],
)
def test_a_level_that_misleads_is_dropped_at_little_cost(coarse):
    rng, dropped = np.random.default_rng(0), []
    for seed in range(3):
        r = minimize(
            lambda x: meshed(x) if x["mesh"] == 40 else coarse(numbers(x), rng),
            space=space(),
            max_cost=24,
            rng=seed,
        )
        dropped.append("mesh = 4 was dropped" in r.message and r.fun < 1e-2)
        assert levels(r).count(40) >= 18
    assert sum(dropped) >= 2


def test_the_match_finds_other_units_and_a_shifted_minimum_is_not_one():
    V = np.random.default_rng(0).normal(size=(8, 2))
    lower = (V**2).sum(1, keepdims=True)
    found = match(V, lower, 500 * lower + 7, 1.0, (0, 0))
    assert np.allclose(found(lower), 500 * lower + 7, rtol=0.01) and found.size < 0.05
    shifted = match(V, lower, ((V - 0.1) ** 2).sum(1, keepdims=True), 1.0, (0, 0))
    assert shifted.scale == pytest.approx(1, abs=0.15) and 0.05 < shifted.size < 0.5


@pytest.mark.parametrize("max_cost", [1, 1.5, 3])
def test_the_least_budget_still_measures_its_answer_at_the_last_level(max_cost):
    r = minimize(meshed, space=space(), max_cost=max_cost, rng=0)
    assert r.fun == meshed(r.x) >= 0 and r.cost <= max_cost + 1e-9
    assert max_cost < 3 or r.fun < bowl(np.full(2, 0.5)) / 3


@pytest.mark.parametrize("seed", range(2))
def test_the_best_point_climbs_levels_that_differ_by_a_constant(seed):
    declared = space(1, Fidelity([4, 16, 64], cost=[1, 4, 16]))
    r = minimize(lambda x: bowl(numbers(x)) + 1 / x["mesh"], space=declared, max_cost=60, rng=seed)
    assert r.x["x0"] == pytest.approx(BEST[0], abs=0.02)


def test_levels_without_costs_are_timed_or_say_their_own():
    def slow(x):
        time.sleep(0.02 * (x["mesh"] == 40))
        return meshed(x)

    def priced(x):
        return Measurement(meshed(x), cost=x["mesh"])

    mesh = Fidelity([4, 40])
    assert levels(minimize(slow, space=space(2, mesh), budget=20, rng=0)).count(4) >= 5
    r = minimize(priced, space=space(2, mesh), max_cost=400, rng=0)
    assert r.cost == sum(levels(r)) <= 400 and levels(r).count(4) > 10
    r = minimize(lambda x: Measurement(meshed(x), cost=1), space=space(2, mesh), budget=9, rng=0)
    assert levels(r).count(4) == 1 and "not cheap enough" in r.message


def test_a_method_without_a_model_keeps_to_the_last_level():
    r = minimize(meshed, space=space(), max_cost=20, method="spsa", rng=0)
    assert levels(r) == [40] * 20 and "Only the last level" in r.message


def test_a_study_and_a_pickle_go_on_as_one_run_would(tmp_path):
    keywords = {"space": space(2, Fidelity([2, 4, 40], cost=[0.05, 0.2, 1])), "max_cost": 9}
    whole = minimize(meshed, **keywords, rng=1)
    Optimizer(**keywords, study=tmp_path / "s.db", rng=1)
    copied = Optimizer(**keywords, rng=1)
    for expected in whole.history:
        copied = pickle.loads(pickle.dumps(copied))
        for opt in (Optimizer(study=tmp_path / "s.db"), copied):
            trial = opt.ask()
            assert trial.x == expected.x
            opt.tell(trial, meshed(trial.x))
    assert set(levels(whole)) == {2, 4, 40}
    loaded = thalweg.load(tmp_path / "s.db")
    assert (loaded.x, loaded.cost, loaded.status) == (whole.x, whole.cost, Status.COST_SPENT)


def test_batches_and_workers_keep_to_the_cost():
    opt = Optimizer(space=space(), max_cost=30, rng=0)
    while batch := opt.ask(6):
        assert len({tuple(t.x.values()) for t in batch}) >= len(batch) - 1
        for trial in reversed(batch):
            opt.tell(trial, meshed(trial.x))
    with ThreadPoolExecutor(3) as pool:
        threaded = minimize(meshed, space=space(), max_cost=30, workers=pool, rng=0)
    for r in (opt.result(), threaded):
        assert 29 < r.cost <= 30 + 1e-9 and 0 <= r.fun <= bowl(np.full(2, 0.5)) and 4 in levels(r)


def test_conditions_and_measured_constraints():
    declared = space() | {"kind": Choice(["a", "b"]), "n": Integer(1, 5, when={"kind": "b"})}

    def f(x):
        value = meshed(x) + (1 if x["kind"] == "a" else 0.1 * (x["n"] - 2) ** 2)
        return Measurement(value, constraints=[0.4 - x["x0"] - 0.05 * (x["mesh"] == 4)])

    r = minimize(f, space=declared, max_cost=25, rng=0)
    assert r.x["mesh"] == 40 and r.x["x0"] >= 0.4 and r.fun == f(r.x).value and 4 in levels(r)


def test_the_front_is_of_the_last_level():
    def f(x):
        u, coarse = numbers(x), x["mesh"] == 4
        return [u[0] - coarse, 1 - np.sqrt(u[0]) + (u[1] - 0.3 - 0.03 * coarse) ** 2 - coarse]

    r = thalweg.optimize(
        f, space=space(2, Fidelity([4, 40], [0.2, 1])), goals=["min", "min"], max_cost=14, rng=0
    )
    assert len(r.front) >= 4 and levels(r).count(4) > 10
    for point in r.front:
        assert point.x["mesh"] == 40 and np.allclose(point.values, f(point.x))


def test_a_calibration_ends_at_the_fit_and_the_errors_of_the_last_level():
    from scipy.optimize import least_squares

    times = np.arange(1, 9) / 4

    def decay(rate, feed, steps):
        """By Euler's method, in closed form."""
        return feed / rate + (1 - feed / rate) * (1 - rate / steps) ** (steps * times)

    observed = decay(1.3, 0.4, 40) + 0.005 * np.random.default_rng(0).normal(size=8)
    exact = least_squares(lambda p: (decay(*p, 40) - observed) / 0.005, [1, 1])
    r = thalweg.calibrate(
        lambda x: decay(x["rate"], x["feed"], x["mesh"]),
        observed,
        sigma=0.005,
        space={"rate": Real(0.2, 3), "feed": Real(0, 2), "mesh": MESH},
        max_cost=16,
        rng=0,
    )
    errors = np.sqrt(np.diag(np.linalg.inv(exact.jac.T @ exact.jac)))
    assert r.fun == pytest.approx(2 * exact.cost, abs=0.05) and 4 in levels(r)
    assert [r.x_err["rate"], r.x_err["feed"]] == pytest.approx(errors, rel=0.25)


def test_curves_pay_for_the_share_of_their_level_that_they_run():
    def train(x):
        for step in range(1, 6):
            yield meshed(x) + 1 / step

    r = minimize(train, space=space(), steps=5, max_cost=10, rng=0)
    paid = sum(len(t.reports) / 5 * (1 if t.x["mesh"] == 40 else 0.05) for t in r.history)
    assert r.cost == pytest.approx(paid) and paid <= 10 + 1e-9
    assert r.x["mesh"] == 40 and 0.2 <= r.fun < 0.3
