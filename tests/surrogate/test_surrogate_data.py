"""What the surrogate makes of repeats, stated errors, and results under other settings."""

import copy
import math
import pickle

import numpy as np
import pytest

from thalweg import Choice, Measurement, Optimizer, Real
from thalweg.surrogate.noise import Doubt, Noise, doubt_of
from thalweg.surrogate.trend import Residuals, shows_trend

METHODS = ["gp-newton", "bo"]


def finish(search, f):
    while not search.done:
        trial = search.ask()
        search.tell(trial, f(trial.x))
    return search.result()


def test_repeats_are_weighed_by_their_inverse_variances():
    search = Optimizer(bounds=[(0, 1)])
    for value, err in [(1, 0.1), (2, 0.2), (4, None), (3, 0.0)]:
        search.add([0.5 if value < 3 else 0.2], Measurement(value, err))
    samples = search._run.driver.task.training_data().samples
    assert samples.values == pytest.approx([1.2, 3.5])
    assert samples.variance == pytest.approx([1 / 125, math.nan], nan_ok=True)


@pytest.mark.parametrize("method", METHODS)
def test_a_precise_result_outweighs_a_vague_repeat(method):
    search = Optimizer(bounds=[(0, 1)], method=method, rng=0)
    for x, value, err in [(0.5, 1, 0.01), (0.5, 2, 1), (0.8, 1.5, 0.1), (0.1, 4, 0.1)]:
        search.add([x], Measurement(value, err))
    (mean,), (std,) = search.predict([0.5])
    assert (mean, std < 0.1) == (pytest.approx(1, abs=0.03), True)
    assert search.result().x == pytest.approx([0.6], abs=0.15)


def reaction(p):
    return 10 * (p["x"] - 0.3) ** 2 + 70 * (p["t"] - 0.8) ** 2 + 5 * (p["solvent"] == "water")


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("noise", [0, 0.2])
def test_parameters_that_varied_and_are_now_fixed_stay_in_the_model(method, noise):
    space = {"x": Real(0, 1), "t": Real(0.2, 0.2), "solvent": Choice(["water"])}
    search, rng = Optimizer(space=space, method=method, budget=12, rng=0), np.random.default_rng(0)
    for x, t, kind in rng.random((40, 3)):
        p = {"x": x, "t": t, "solvent": "water" if kind < 0.5 else "ether"}
        search.add(p, reaction(p) + noise * rng.normal(), retired=True)
    today = {"x": 0.3, "t": 0.2, "solvent": "water"}
    queries = [today, today | {"t": 0.8, "solvent": "ether"}]
    assert search.predict(queries)[0] == pytest.approx([30.2, 0], abs=1)
    early = search.result()
    assert early.x == today | {"x": pytest.approx(0.3, abs=0.15)}
    assert abs(early.fun - reaction(early.x)) < 3 * early.fun_err < 3
    late = finish(search, lambda p: reaction(p) + noise * rng.normal())
    assert (late.x["t"], late.fun) == (0.2, pytest.approx(30.2, abs=0.4))


@pytest.mark.parametrize("method", METHODS)
def test_an_option_that_was_removed_still_informs_the_others(method):
    space = {"kind": Choice(["a", "b"]), "x": Real(0, 1)}
    search = Optimizer(space=space, method=method, noise=0, budget=5, rng=0)
    for x in np.linspace(0, 1, 12):
        search.add({"kind": "old", "x": x}, (x - 0.71) ** 2 - 0.1, retired=True)
    r = finish(search, lambda p: (p["x"] - 0.71) ** 2)
    assert r.x["kind"] != "old" and r.x["x"] == pytest.approx(0.71, abs=0.03)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("noise", [0, 0.05])
def test_a_search_is_pickled_and_looked_at_without_changing_it(method, noise):
    search, rng = Optimizer(bounds=[(0, 1)] * 2, method=method, rng=0), np.random.default_rng(0)
    for _ in range(14):
        trial = search.ask()
        search.tell(trial, np.sum((trial.x - 0.3) ** 2) + noise * rng.normal())
    twin = copy.deepcopy(search)
    search.result(), search.predict([0.5, 0.5])
    assert np.array_equal(pickle.loads(pickle.dumps(search)).ask().x, twin.ask().x)


def test_noise_that_is_loud_on_a_plateau_is_quiet_again_in_a_well():
    rng, regimes = np.random.default_rng(0), []
    search = Optimizer([0.5], bounds=[(0, 1)], noise=1e-9, budget=60, rng=0)
    for x in np.linspace(0.4, 0.6, 6):
        search.add([x], 1 + 1e-9 * rng.normal())
    while not search.done:
        trial = search.ask()
        search.tell(trial, min(1, 10 * abs(trial.x[0] - 0.75)) + 1e-9 * rng.normal())
        regimes.append(search._run.driver.search.state.noisy)
        if len(regimes) == 2:
            for x in (0.68, 0.72, 0.8):
                search.add([x], 10 * abs(x - 0.75))
    assert regimes[0] and not regimes[5]
    assert search.result().fun < 1e-3


@pytest.mark.parametrize(
    ("values", "doubt"),
    [
        (np.sqrt(np.arange(2, 12)), Doubt.NONE),
        (np.pi * np.array([1, 1, 2, 2, 3, 3]), Doubt.TIES),
        (np.array([3, 3, 4, 4, 5, 5]) / 20, Doubt.COUNTS),
    ],
)
def test_equal_repeats_prove_less_where_values_tie(values, doubt):
    assert doubt_of(values) is doubt
    assert not Noise(0, doubt.value - 1, doubt=doubt).ruled_out()
    assert Noise(0, doubt.value, doubt=doubt).ruled_out()


def test_pure_noise_seldom_shows_a_trend_and_a_step_of_one_level_does():
    def stepped(values):
        within = sum(np.sum((half - half.mean()) ** 2) for half in np.split(values, 2))
        return shows_trend(np.sum((values - values.mean()) ** 2), Residuals(len(values), within))

    draws = np.random.default_rng(0).normal(size=(500, 100))
    assert np.mean([stepped(row) for row in draws]) < 0.01
    assert np.mean([stepped(row + (np.arange(100) < 50)) for row in draws]) > 0.9
