"""Whole batches: their balance and variety, what they keep to, and the reasons for them."""

import itertools
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import thalweg
from thalweg import AtLeast, Choice, Integer, Levels, Optimizer, Real
from thalweg.acquisition.batch import Forecast
from thalweg.methods.plates import reasons

LIGANDS = [f"L{i}" for i in range(6)]
FACTORS = {"ligand": LIGANDS, "base": list("pqrs"), "t": [20, 30, 60]}
TABLE = pd.DataFrame(itertools.product(*FACTORS.values()), columns=list(FACTORS))
GRID = {"ligand": Choice(LIGANDS), "base": Choice(list("pqrs")), "t": Levels([20, 30, 60])}
MIXED = GRID | {"t": Real(20, 60)}
SPACES = [{"candidates": TABLE}, {"space": GRID}, {"space": MIXED}]
TWO = {"y": "max", "cost": "min"}


def measured(x):
    y = LIGANDS.index(x["ligand"]) + (x["base"] == "q") + x["t"] / 4
    return {"y": y, "cost": LIGANDS.index(x["ligand"]) ** 2 + (x["base"] == "r")}


def played(optimizer, count, f=measured, **keywords):
    trials = optimizer.ask(count, **keywords)
    for trial in trials:
        optimizer.tell(trial, f(trial.x))
    return pd.DataFrame([trial.x for trial in trials])


@pytest.mark.parametrize("goals", [{"y": "max"}, TWO])
@pytest.mark.parametrize("where", SPACES)
def test_a_first_plate_has_each_option_equally_often_and_few_pairs_twice(where, goals):
    plate = played(Optimizer(**where, goals=goals, rng=0), 12)
    assert set(Counter(plate.ligand).values()) == {2} and set(Counter(plate.base).values()) == {3}
    assert plate.duplicated(["ligand", "base"]).sum() <= 1
    assert plate.t.nunique() == 12 or set(Counter(plate.t).values()) == {4}


@pytest.mark.parametrize("seed", range(5))
def test_a_first_plate_from_a_sparse_table_has_every_option(seed):
    table = pd.DataFrame(np.random.default_rng(seed).integers([12, 4, 4, 3], size=(90, 4)))
    trials = Optimizer(candidates=table.astype(str).add_prefix("f"), rng=seed).ask(12)
    assert len({trial.x["f0"] for trial in trials}) == table[0].nunique()


def test_a_second_plate_without_results_fills_in_what_the_first_lacks():
    optimizer = Optimizer(candidates=TABLE.sample(40, random_state=0), rng=0)
    assert {t.x["ligand"] for t in optimizer.ask(4) + optimizer.ask(2)} == set(LIGANDS)


@pytest.mark.parametrize("goals", [{"y": "max"}, TWO])
@pytest.mark.parametrize("where", SPACES)
def test_a_batch_keeps_to_what_is_fixed_shared_and_excluded(where, goals):
    optimizer = Optimizer(**where, goals=goals, noise=0, rng=0)
    first = played(optimizer, 8, shared="base", exclude={"ligand": ["L0", "L5"]})
    assert first.base.nunique() == 1 and set(Counter(first.ligand).values()) == {2}
    played(optimizer, 8)
    plate = played(optimizer, 3, fixed={"t": 30}, shared=["base"], exclude={"ligand": "L5"})
    assert len(plate) == plate.ligand.nunique() == 3 and plate.base.nunique() == 1
    assert set(plate.t) == {30} and "L5" not in set(plate.ligand)


@pytest.mark.parametrize("where", SPACES)
def test_the_shared_value_is_the_one_that_pays(where):
    optimizer = Optimizer(**where, goals={"y": "max"}, noise=0, rng=1)
    played(optimizer, 12)
    plate = played(optimizer, 4, shared=["t"])
    assert plate.t.nunique() == 1 and plate.t[0] > 50


def humid(x):
    return (x["dose"] - x["humidity"] / 100) ** 2 + x["humidity"] / 50


@pytest.mark.parametrize("table", [None, {"dose": np.linspace(0, 1, 41)}])
def test_a_covariate_is_followed_even_beyond_its_bounds(table):
    space = {"dose": Real(0, 1), "humidity": Real(10, 80)}
    optimizer = Optimizer(space=space, candidates=table, noise=0, rng=0)
    for humidity in (20.3, 70, 45, 83.7):
        assert set(played(optimizer, 4, humid, fixed={"humidity": humidity}).humidity) == {humidity}
    assert optimizer.ask(fixed={"humidity": 60}).x["dose"] == pytest.approx(0.6, abs=0.1)
    result = optimizer.result(fixed={"humidity": 35})
    assert result.x == {"dose": pytest.approx(0.35, abs=0.1), "humidity": 35}
    assert result.fun == pytest.approx(0.7, abs=0.05) and "has not been tried" in result.message


def test_the_answer_for_given_conditions_meets_measured_constraints():
    def f(x):
        return thalweg.Measurement(x["dose"], constraints=[x["humidity"] - x["dose"]])

    optimizer = Optimizer(space={"dose": (0, 1), "humidity": (0, 1)}, noise=0, rng=0)
    for humidity in (0.1, 0.8, 0.4, 0.25):  # between only three, a bend would be in doubt
        played(optimizer, 5, f, fixed={"humidity": humidity})
    result = optimizer.result(fixed={"humidity": 0.6})
    assert not result.success and 0.58 < result.x["dose"] < 0.75


def test_the_front_for_given_conditions_keeps_to_them():
    optimizer = Optimizer(candidates=TABLE, goals=TWO, noise=0, rng=0)
    played(optimizer, 24)
    result = optimizer.result(fixed={"t": 30}, exclude={"ligand": "L5"})
    assert len({point.x["ligand"] for point in result.front}) >= 3
    wishes = [result.best({"y": "max"}, tried=tried) for tried in (False, True)]
    for point in [result, *result.front, *wishes]:
        assert point.x["t"] == 30 and point.x["ligand"] != "L5"
        assert point.values == pytest.approx(measured(point.x), abs=2)


def test_the_front_for_given_conditions_is_even_from_end_to_end():
    space, goals = {"dose": Real(0, 1), "humidity": Real(0, 1)}, {"y": "max", "cost": "min"}
    optimizer = Optimizer(space=space, goals=goals, noise=0, rng=0)
    for dose, humidity in itertools.product(np.linspace(0, 1, 6), (0, 0.4, 1)):
        optimizer.add({"dose": dose, "humidity": humidity}, {"y": dose - humidity, "cost": dose**2})
    result = optimizer.result(fixed={"humidity": 0.7})
    assert np.diff(sorted([0, 1, *(point.x["dose"] for point in result.front)])).max() < 0.2
    assert result.x["dose"] == pytest.approx(0.59, abs=0.1)
    assert result.best({"y": "max"}).x["humidity"] == 0.7
    with pytest.raises(ValueError, match="has been tried meets"):
        result.best({"y": "max"}, tried=True)


def test_unnamed_parameters_are_fixed_by_index():
    optimizer = Optimizer(bounds=[Real(0, 1), Integer(0, 5)], rng=0)
    points = np.array([t.x for t in optimizer.ask(3, fixed={0: 0.3}, exclude={1: AtLeast(3)})])
    assert sorted(points.tolist()) == [[0.3, 0], [0.3, 1], [0.3, 2]]


@pytest.mark.parametrize("method", ["bo", "auto"])
def test_a_batch_that_is_larger_than_the_grid_gets_what_is_left(method):
    optimizer = Optimizer(bounds=[Integer(0, 2)], method=method, rng=0)
    assert sorted(trial.x[0] for trial in optimizer.ask(5)) == [0, 1, 2]
    for trial in optimizer.pending:
        optimizer.tell(trial, trial.x[0] / 7)
    assert optimizer.ask().reason == (reasons.FOR_NOISE if method == "bo" else None)


def test_a_large_plate_is_varied():
    def f(x):
        return float(((x - 0.4) ** 2).sum())

    optimizer = Optimizer(bounds=[(0, 1)] * 3, method="bo", noise=0, rng=0)
    played(optimizer, 24, f)
    points = np.array([trial.x for trial in optimizer.ask(96)])
    gaps = abs(points[:, None] - points).max(2) + np.eye(96)
    assert gaps.min() > 0.02 and f(points[0]) < 0.01


@pytest.mark.parametrize(("count", "method"), [(8, "gp-newton"), (24, "bo")])
def test_auto_takes_a_global_model_for_large_plates(count, method):
    optimizer = Optimizer(space=MIXED, rng=0)
    optimizer.ask(count)
    assert optimizer.result().method.startswith(method)


def test_rank_one_updates_agree_with_conditioning():
    optimizer = Optimizer(space=MIXED, goals={"y": "max"}, noise=0.3, rng=0)
    played(optimizer, 12)
    model = optimizer._run.driver.analysis.predictor().model
    U = model.domain.from_cube(np.random.default_rng(0).random((30, 3)))
    forecast = Forecast(model, U)
    for row in range(10):
        forecast.take(row)
    np.testing.assert_allclose(forecast.std, model.fantasised(U[:10]).predict(U)[1], rtol=1e-4)


@pytest.mark.parametrize("goals", [{"y": "max"}, TWO])
@pytest.mark.parametrize("where", SPACES[::2])
def test_each_suggestion_has_its_reason_and_plate(where, goals, tmp_path):
    optimizer = Optimizer(**where, goals=goals, method="bo", study=tmp_path / "s.db", rng=0)
    played(optimizer, 10, exclude={"ligand": ["L5"]}, plate=1)
    played(optimizer, 5, plate="B")
    optimizer.add(TABLE.iloc[0], plate=2.0, reason="a hunch")
    history = thalweg.load(tmp_path / "s.db").history
    assert [trial.plate for trial in history] == [1] * 10 + ["B"] * 5 + [2]
    assert {trial.reason for trial in history[:10]} == {reasons.FIRST}
    assert all(trial.reason not in (None, reasons.FIRST) for trial in history[10:])
    new = [trial.reason for trial in history[10:15] if trial.x["ligand"] == "L5"]
    assert [reasons.UNTRIED.format("ligand = L5") in reason for reason in new] == [
        k == 0 for k in range(len(new))
    ]
    assert history[-1].reason == "a hunch"


@pytest.mark.parametrize(
    ("where", "keywords", "message"),
    [
        (SPACES[1], {"fixed": {"rain": 1}}, "'rain', which is not a parameter"),
        (SPACES[1], {"shared": ["rain"]}, "'rain', which is not a parameter"),
        (SPACES[1], {"fixed": ["t"]}, "must be a dict"),
        (SPACES[1], {"fixed": {"t": 25}}, "not one of its values"),
        (SPACES[0], {"fixed": {"t": 25}}, "no candidate has 25, only 20, 30, 60"),
        (SPACES[1], {"exclude": {"base": ["z"]}}, "its options are"),
        (SPACES[1], {"exclude": {"base": list("pqrs")}}, "all of its values"),
        (SPACES[0], {"exclude": {"base": list("pqrs")}}, "no candidate is left"),
        (SPACES[2], {"exclude": {"t": [30]}}, "options and levels"),
        (SPACES[1], {"fixed": {"base": "p"}, "exclude": {"base": "p"}}, "both fixed and excluded"),
        (SPACES[1], {"plate": 1.5}, "whole number or text"),
        (SPACES[2] | {"method": "gp-newton"}, {"shared": "t"}, "cannot keep to fixed, shared"),
    ],
)
def test_what_a_batch_cannot_keep_to_is_refused_and_costs_nothing(where, keywords, message):
    optimizer = Optimizer(**where, rng=0)
    with pytest.raises((ValueError, TypeError), match=message):
        optimizer.ask(4, **keywords)
    assert optimizer.ask().id == 0
