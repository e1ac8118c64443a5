"""What users give for goals and their values, rightly and wrongly."""

import math
from collections import namedtuple

import numpy as np
import pandas as pd
import pytest

from thalweg import (
    AtMost,
    Between,
    Match,
    Measurement,
    Minimize,
    ObjectiveError,
    Optimizer,
    Status,
    minimize,
    optimize,
)

GOALS = {"yield": "max", "cost": "min"}
LINE = [(0, 1)]


def told(value, goals=GOALS):
    opt = Optimizer(bounds=LINE, goals=goals)
    opt.tell(opt.ask(), value)
    return opt.history[0]


@pytest.mark.parametrize(
    "value",
    [
        {"cost": 3, "yield": np.float32(70)},
        pd.Series({"cost": 3, "yield": 70}),
        {"yield": Measurement(70, err=2), "cost": np.array([3])},
        Measurement({"yield": 70, "cost": 3}, err={"yield": 2}),
    ],
)
def test_values_are_found_by_name(value):
    trial = told(value)
    assert trial.values.tolist() == [70, 3] and trial.err in (None, 2) and not trial.notes


def test_other_shapes_of_values():
    assert told(namedtuple("Pair", "b a")(1, 2), {"a": "min", "b": "min"}).values.tolist() == [2, 1]
    assert told(71.5, {"yield": "max"}).value == 71.5
    assert told({"yield": 71.5, "operator": "B"}, {"yield": "max"}).notes == {"operator": "B"}
    trial = told([Measurement(1, err=0.1), None], ["min", "max"])
    assert trial.err == 0.1 and math.isnan(trial.values[1]) and trial.state == "complete"


@pytest.mark.parametrize(
    "value",
    [math.nan, ValueError(), {"yield": None, "cost": pd.NA}, {"cost": math.inf}],
)
def test_failures(value):
    assert told(value).state == "failed"


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ((70, 3), "must give a dict with the keys"),
        (70.0, "must give a dict with the keys"),
        (None, "must give a dict with the keys"),
        ({"Yield ": 70, "cost": 3}, "has 'Yield ' but not the goal 'yield'"),
        ({"yeild": 70, "cost": 3}, "has 'yeild' but not the goal 'yield'"),
        ({"operator": "B"}, "none of the goals"),
        ({"yield": "70%", "cost": 3}, "the value of 'yield' must be numeric"),
        ({"yield": [1, 2], "cost": 3}, "the value of 'yield' must be one number"),
        ({"yield": Measurement(1, err=-1), "cost": 3}, "cannot be negative"),
        ({"yield": Measurement(1, constraints=[1]), "cost": 3}, "takes only an err"),
        (Measurement({"yield": 70, "cost": 3}, err=2), "err must give a dict"),
    ],
)
def test_a_wrong_value_is_named_and_changes_nothing(value, message):
    opt = Optimizer(bounds=LINE, goals=GOALS)
    trial = opt.ask()
    with pytest.raises(ObjectiveError, match=message):
        opt.tell(trial, value)
    assert opt.pending == [trial]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"goals": {}}, "goals must be a dict"),
        ({"goals": "min"}, "goals must be a dict"),
        ({"goals": {"a": "low"}}, "goal 'a' must be"),
        ({"goals": {"a": Match}}, "goal 'a' must be"),
        ({"goals": ["min"] * 21}, "at most 20 goals"),
        ({"goals": [Minimize(formula=sum)]}, "at least one must be measured"),
        ({"maximize": True}, "maximize does not go with goals"),
        ({"target": 1}, "target needs one measured goal"),
        ({"tolerance": 1}, "tolerance needs one measured goal"),
        ({"noise": 0.5}, "units of its own"),
        ({"noise": {"price": 1}}, "noise has 'price'"),
        ({"noise": {"cost": -1}}, "the noise of 'cost'"),
        ({"paired": True}, "a comparison gives one value"),
        ({"method": "spsa"}, "use 'auto', 'ehvi' or 'evolution'"),
        ({"method": "spsa", "goals": ["min", AtMost(1)]}, "cannot honour constraints"),
        ({"bounds": LINE * 1001}, "at most 1000 parameters"),
    ],
)
def test_what_does_not_suit_is_refused_before_any_evaluation(keywords, message):
    calls = []
    with pytest.raises(ValueError, match=message):
        optimize(calls.append, **{"bounds": LINE, "goals": GOALS} | keywords)
    assert not calls


def test_mistakes_in_a_kind_or_a_formula():
    for make in (lambda: AtMost("3"), lambda: Between(2, 1), lambda: Minimize(weight=0)):
        with pytest.raises(ValueError, match=r"AtMost's limit|low < high|above 0"):
            make()
    with pytest.raises(ZeroDivisionError):
        Optimizer(bounds=LINE, goals=["min", Minimize(formula=lambda x: 1 / 0)])
    with pytest.raises(ValueError, match="needs goals="):
        minimize(sum, bounds=LINE, method="evolution")


@pytest.mark.parametrize(
    "f",
    [
        lambda X: {"yield": X[:, 0], "cost": 2 * X[:, 0], "plate": "A"},
        lambda X: pd.DataFrame({"cost": 2 * X[:, 0], "yield": X[:, 0]}),
        lambda X: [{"yield": x, "cost": 2 * x} for x in X[:, 0]],
    ],
)
def test_vectorised(f):
    r = optimize(f, bounds=LINE, goals=GOALS, vectorized=True, batch_size=2, budget=4, rng=0)
    assert [t.values.tolist() for t in r.history] == [[t.x[0], 2 * t.x[0]] for t in r.history]


def test_a_vectorised_pair_of_arrays_is_not_read_the_wrong_way_round():
    keywords = {"bounds": LINE, "goals": ["min", "min"], "vectorized": True, "batch_size": 2}
    with pytest.raises(ObjectiveError, match="column_stack"):
        optimize(lambda X: (X[:, 0], -X[:, 0]), **keywords)


def test_a_result_before_any_value_and_with_a_goal_never_measured():
    opt = Optimizer(bounds=LINE, goals=GOALS | {"error": AtMost(1)}, budget=8, rng=0)
    r = opt.result()
    assert r.status is Status.RUNNING and not r.front and math.isnan(r.fun["cost"]) and repr(r)
    while not opt.done:
        trial = opt.ask()
        opt.tell(trial, {"yield": trial.x[0], "cost": trial.x[0] ** 2})
    r = opt.result()
    assert r.status is Status.INFEASIBLE and "'error' has never been measured" in r.message
    assert r.history.to_frame()["value[error]"].isna().all()
