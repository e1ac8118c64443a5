"""The default search in the user's own units: scales that are far off, and no start at all."""

import numpy as np
import pytest

from thalweg import Choice, Integer, Optimizer, Real, minimize
from thalweg.space.rescaling import Rescaling, Scales
from thalweg.space.space import Space


@pytest.mark.parametrize("high", [1e4, 1e10, 1e12])
@pytest.mark.parametrize("method", ["auto", "spsa"])
def test_a_huge_bound_is_as_good_as_none(high, method):
    runs = [
        minimize(lambda x: (x[0] - 3) ** 2, 10, bounds=(0, limit), budget=60, method=method, rng=0)
        for limit in (high, None)
    ]
    assert runs[0].x == pytest.approx(3, abs=0.05)
    assert runs[0].history[1].x == pytest.approx(runs[1].history[1].x)


def test_a_minimum_at_a_far_bound_is_still_reached():
    r = minimize(lambda x: -(x @ x), [1, 1], bounds=(0, 1e7), budget=40, rng=0)
    assert r.x.tolist() == [1e7, 1e7]


def test_ten_parameters_in_a_wide_box():
    weights = np.arange(1, 11) ** 2
    r = minimize(
        lambda x: weights @ (x + 0.5) ** 2, np.ones(10), bounds=(-1e5, 1e6), budget=100, rng=0
    )
    assert r.fun < 1e-3


@pytest.mark.parametrize("start", [[1e-6, 2], [1e-13, 2], [1e-7, 1e-9], [0, 0]])
@pytest.mark.parametrize("units", [(1, 1), (1, 1e-5)])
def test_first_steps_that_are_far_too_short_or_too_long_are_corrected(start, units):
    start = np.multiply(start, units)
    r = minimize(lambda x: np.sum((x / units - 1) ** 2), start, budget=45, rng=0)
    assert r.x / units == pytest.approx([1, 1], abs=1e-3)


def test_an_offset_in_the_values_is_not_taken_for_a_wrong_scale():
    for offset in (-25 + 1e-9, 1e9):
        r = minimize(lambda x, c=offset: np.sum((x - [4, 5]) ** 2) + c, [1, 1], budget=30, rng=0)
        assert r.x == pytest.approx([4, 5], abs=0.01)


@pytest.mark.parametrize("low", [0, 1e-7])
@pytest.mark.parametrize("noise", [0, 0.01])
def test_a_log_scale_is_found_where_it_was_not_declared(low, noise):
    def f(p):
        return np.log10(p["rate"] / 2e-4 + 1e-3) ** 2 / 4 + (p["share"] - 0.6) ** 2

    rng, space = np.random.default_rng(0), {"rate": Real(low, 1), "share": Real(0, 1)}
    r = minimize(lambda p: f(p) + noise * rng.normal(), space=space, budget=80, rng=0)
    assert f(r.x) < (0.005 if noise else 1e-6)
    assert all(low <= trial.x["rate"] <= 1 for trial in r.history)
    assert abs(r.fun - f(r.x)) <= 3 * r.fun_err
    assert abs(r.x["rate"] - 2e-4) < 4 * r.x_err["rate"] + 1e-6 < 2e-4


def test_walls_at_the_lower_bounds_get_a_mild_log_scale_under_noise():
    def cost(x):  # least at 0.1 in each, where it is 0
        return np.sum(50 * (x + 0.02) + 0.72 / (x + 0.02) - 12)

    def found(seed):
        rng = np.random.default_rng(seed)
        start, keywords = np.full(6, 0.6), {"bounds": (0, 1), "budget": 120, "rng": seed}
        return minimize(lambda x: cost(x) + (3 + 0.1 * cost(x)) * rng.normal(), start, **keywords).x

    assert np.mean([cost(found(seed)) for seed in range(3)]) < 2.5  # from 121


@pytest.mark.parametrize("mild", [False, True])
def test_learned_scales_convert_both_ways(mild):
    space = Space([0.5, 3, 40], [(0, 1), (None, None), Integer(1, 900)])
    scales = Scales(np.array([1, 64, 1]), *np.array([[1, 0, 1], [mild, 0, 0]], bool))
    rescaling = Rescaling(space.domain, scales)
    U = space.domain.from_cube(np.random.default_rng(0).random((20, 3)))
    V = rescaling.inward(U)
    assert rescaling.outward(V) == pytest.approx(U, abs=1e-12)
    assert all(map(rescaling.inner.allows, V))
    moved = rescaling.outward(V[0] + [1e-7, 1e-7, 0]) - rescaling.outward(V[0])
    assert moved[:2] / 1e-7 == pytest.approx(rescaling.slopes(V[0])[:2], rel=1e-4)


def test_without_a_start_every_parameter_moves_from_the_second_trial():
    space = {f"x{i}": Real(0, 1) for i in range(12)} | {"kind": Choice(list("abc"))}
    scouted = [trial.x for trial in Optimizer(space=space, rng=0).ask(6)]
    assert all(len({p[f"x{i}"] for p in scouted}) == 6 for i in range(12))
    assert {p["kind"] for p in scouted} == set("abc")
    local = Optimizer(np.full(12, 0.2), bounds=(0, 1), rng=0).ask(6)[3].x
    assert len(set(local)) == 2


@pytest.mark.parametrize(
    ("shape", "budget"),
    [(np.square, 120), (np.abs, 250), (lambda v: np.exp(np.minimum(v, 700)) - v - 1, 120)],
)
def test_a_start_of_zero_between_huge_bounds(shape, budget):
    units, keywords = np.array([1e-4, 1, 300]), {"bounds": (-1e12, 1e12), "rng": 0}
    r = minimize(lambda x: shape(x / units - 0.5).sum(), [0, 0, 0], budget=budget, **keywords)
    assert r.x / units == pytest.approx([0.5] * 3, abs=0.01)


def test_a_tiny_start_is_left_under_noise():
    rng = np.random.default_rng(0)
    r = minimize(lambda x: np.sum((x - 1) ** 2) + 0.05 * rng.normal(), [1e-9, 2], budget=80, rng=0)
    assert r.x == pytest.approx([1, 1], abs=0.15)


@pytest.mark.parametrize("batch_size", [None, 8])
def test_scales_are_learned_for_many_parameters_too(batch_size):
    rng = np.random.default_rng(0)
    units = 10 ** rng.uniform(-4, 4, 30)
    start = units * rng.choice([0, 1e-10, 0.4], 30)
    r = minimize(lambda x: np.sum((x / units - 1) ** 2), start, batch_size=batch_size, rng=0)
    assert r.method.startswith("conjugate-spsa")
    assert r.fun < 1e-6
