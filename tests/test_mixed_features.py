"""What some pairs of features must do, beyond the invariants of `test_mixes`."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import thalweg
from thalweg import AtMostOf, Real

TIMES = np.linspace(0, 4, 20)


def decay(p):
    return 5 * p["a"] * np.exp(-(0.2 + 3 * p["b"]) * TIMES) + p["c"]


def test_a_calibration_finds_the_best_of_a_thousand_candidates_in_a_few_plates():
    def rank(seed):
        rng = np.random.default_rng(seed)
        truth, *rows = (dict(zip("abc", row, strict=True)) for row in rng.random((1001, 3)))
        keywords = {"candidates": rows, "sigma": 0.05, "budget": 20, "batch_size": 4, "rng": seed}
        result = thalweg.calibrate(decay, observed := decay(truth), **keywords)
        misfits = [np.sum((decay(p) - observed) ** 2) for p in (result.x, *rows)]
        return np.sum(np.less(misfits, misfits[0]))

    assert np.median([rank(seed) for seed in range(5)]) <= 1


def test_a_saved_calibration_keeps_the_stated_noise_of_its_outputs(study_folder):
    rng, study = np.random.default_rng(0), study_folder / "s.db"
    result = thalweg.calibrate(
        lambda p: decay(p) + 0.02 * rng.normal(size=20),
        decay(dict.fromkeys("abc", 0.4)),
        space=dict.fromkeys("abc", Real(0, 1)),
        sigma=0.1,
        noise=0.02,
        budget=12,
        rng=0,
        study=study,
    )
    loaded = thalweg.load(study)
    assert [trial.err for trial in loaded.history] == [trial.err for trial in result.history]


@pytest.mark.parametrize("calibrating", [False, True])
def test_a_descent_claims_nothing_of_the_ingredients_that_it_happens_to_have(calibrating):
    best = np.array([0.3, 0.3, 0.6])
    keywords = {"bounds": (0, 1), "constraints": AtMostOf(1, range(3)), "tolerance": 1e-3}
    keywords |= {"x0": [0.25, 0, 0], "budget": 40, "noise": 0, "rng": 0}
    if calibrating:
        result = thalweg.calibrate(lambda x: x, best, sigma=1, **keywords)
    else:
        result = thalweg.minimize(lambda x: np.sum((x - best) ** 2), method="gp-newton", **keywords)
    assert not result.success or result.x[2] > 0


def test_workers_that_get_no_answer_in_time_keep_to_max_cost():
    def train(x):
        yield from (x[0] + 1 / step for step in range(1, 21))

    with ThreadPoolExecutor(3) as threads:
        result = thalweg.minimize(
            train,
            bounds=[(0, 1)],
            steps=20,
            max_cost=43,
            workers=threads,
            rng=0,
            monitor=lambda trial, _: time.sleep(0.3 * (trial.id == 2)),  # the run is busy
        )
    assert result.cost == sum(len(trial.reports) for trial in result.history) <= 43


def test_a_parabola_through_three_levels_is_in_doubt_off_them():
    def truth(x, t):
        return 92 - 40 * (x - 0.3) ** 2 - (t - 80) ** 2 / 49

    optimizer = thalweg.Optimizer(space={"x": Real(0, 1), "t": Real(10, 110, log=True)}, rng=0)
    for x in np.linspace(0, 1, 5):
        for t in (20, 50, 80):
            optimizer.add({"x": x, "t": t}, truth(x, t))
    t = np.array([50, 10, 35, 65, 110])
    mean, err = optimizer.predict([{"x": 0.3, "t": each} for each in t])
    assert (abs(mean - truth(0.3, t)) < 2 * err + 0.1).all() and err[0] < 1


def test_a_shift_between_two_plates_may_be_the_effect_of_what_each_of_them_shares():
    optimizer = thalweg.Optimizer(space=dict.fromkeys("ab", Real(0, 1)), rng=0)
    for plate, a in enumerate([0.3, 0.7]):
        for b in np.linspace(0, 1, 5):
            optimizer.add({"a": a, "b": b}, a, plate=plate)
    mean, err = optimizer.predict([{"a": a, "b": 0.5} for a in (0.3, 0.7)])
    assert (abs(mean - [0.3, 0.7]) < 2 * err).all()


@pytest.mark.parametrize("goals", [{"y": "min"}, {"y": "min", "z": "min"}])
def test_an_earlier_campaign_does_not_lead_to_failure_after_failure(goals):
    earlier = [
        {"a": a, "b": b, "y": -a, "z": -a} for a in np.linspace(0, 1, 6) for b in (0, 0.5, 1)
    ]
    optimizer = thalweg.Optimizer(
        space=dict.fromkeys("ab", Real(0, 1)), goals=goals, related=[earlier], rng=0
    )
    for _ in range(5):
        optimizer.tell(optimizer.ask(), np.nan)
    assert min(trial.x["a"] for trial in optimizer.history) < 0.4
