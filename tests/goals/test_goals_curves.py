"""Goals whose first is reported as a trial goes, so that poor trials can be stopped."""

import math

import numpy as np
import pytest

import thalweg
from thalweg import AtMost, Match, Measurement, Minimize, Real

SPACE = {"width": Real(0, 1), "rate": Real(0, 1)}
GOALS = {"error": "min", "latency": "min"}
STEPS = 16


def error(p, step=STEPS):
    return (1.2 - p["width"] + 3 * (p["rate"] - 0.4) ** 2) * (1 + 1 / step)


def latency(p):
    return 1 + 4 * p["width"]


def yields_both(p):
    for step in range(1, STEPS + 1):
        yield {"error": error(p, step), "latency": latency(p)}


def yields_error(p):
    yield from (error(p, step) for step in range(1, STEPS + 1))


def returns_latency(p):
    yield from yields_error(p)
    return {"latency": latency(p)}


def calls_back(p, trial):
    for step in range(1, STEPS + 1):
        if not trial.report(step, error(p, step)):
            break
    return {"latency": latency(p)}


@pytest.mark.parametrize(
    ("f", "keywords"),
    [
        (yields_both, {}),
        (returns_latency, {}),
        (calls_back, {"pass_trial": True}),
        (yields_error, {"goals": GOALS | {"latency": Minimize(formula=latency)}}),
    ],
)
def test_the_front_has_small_models_too_and_only_whole_runs(f, keywords):
    keywords = {"goals": GOALS, "steps": STEPS, "budget": 14, "noise": 0, "rng": 0} | keywords
    result = thalweg.optimize(f, space=SPACE, **keywords)
    assert np.ptp([point.x["width"] for point in result.front]) > 0.6
    for point in result.front:
        assert not result.history[point.trial].stopped
        truth = {"error": error(point.x), "latency": latency(point.x)}
        assert point.values == pytest.approx(truth, abs=1e-3)


def test_a_trial_is_held_to_the_trials_that_are_as_good_in_the_other_goals():
    goals = GOALS | {"latency": Minimize(formula=latency)}
    optimizer = thalweg.Optimizer(space=SPACE, goals=goals, steps=STEPS, rng=0)

    def steps_of(width, rate):
        trial = optimizer.add({"width": width, "rate": rate})
        for step in range(1, STEPS + 1):
            if not optimizer.report(trial, step, error(trial.x, step)):
                break
        optimizer.tell(trial)
        return step

    assert [steps_of(width, 0.4) for width in (1, 0.9, 0.8, 0.3, 0.1)] == [STEPS] * 5
    assert steps_of(0.6, 0.4) == STEPS  # far behind the best, yet a new trade-off
    assert steps_of(0.9, 0.95) < STEPS / 2


def test_under_a_limit_the_best_to_beat_is_one_that_meets_it():
    goals = {"error": "min", "latency": AtMost(3)}
    result = thalweg.optimize(yields_both, space=SPACE, goals=goals, steps=STEPS, budget=20, rng=0)
    assert result.values["latency"] <= 3 and result.fun == pytest.approx(error(result.x))
    assert result.fun < 1.2 * error({"width": 0.5, "rate": 0.4})


@pytest.mark.parametrize(
    ("goals", "yields", "returned", "values"),
    [
        (
            GOALS,
            [{"error": 3, "latency": 7}, {"error": 1, "latency": 8}, {"error": 2}],
            None,
            [1, 8],
        ),
        (GOALS, [{"error": 3, "latency": 7}, 1, {"error": 2, "latency": 9}], None, [1, 9]),
        (GOALS, [{"error": 3, "latency": 7}, Measurement(1, 0.1)], {"latency": 5}, [1, 5]),
        (GOALS, [(1, {"error": 3, "latency": 7}), (2, 1.0)], {"error": 4}, [4, 7]),
        (GOALS, [{"error": 3, "latency": 7}, {"error": math.inf, "latency": 8}], None, [3, 7]),
        (["max", "min"], [(0.5, 7), (0.75, 8), [0.25, 9]], None, [0.75, 8]),
        (["min", "min"], [(1, (0.5, 7)), (2, 0.25)], None, [0.25, 7]),
    ],
)
def test_the_other_goals_are_those_of_the_best_step(goals, yields, returned, values):
    def f(x):
        yield from yields
        return returned

    (trial,) = thalweg.optimize(f, space=SPACE, goals=goals, steps=3, budget=1, rng=0).history
    assert trial.values.tolist() == values and trial.reports[0].step == 1


@pytest.mark.parametrize("first", [Match(1), Minimize(formula=latency)])
def test_the_first_goal_must_be_one_that_a_curve_can_improve(first):
    with pytest.raises(ValueError, match="put that goal first"):
        thalweg.Optimizer(space=SPACE, goals={"first": first, "error": "min"}, steps=5)
