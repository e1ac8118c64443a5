"""Choosing only from a table: how it is read, what is proposed, and what is kept."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import LinearConstraint

import thalweg
from thalweg import Choice, Forbidden, Integer, Levels, NoMoreTrials, Optimizer, Real, Status

LIGANDS = {"a": 0.0, "b": 3.0, "c": 1.0, "d": -2.0}
GRID = pd.DataFrame(
    itertools.product(LIGANDS, [20, 40, 60, 90], [0.1, 0.1 + 0.2, 0.7]),
    columns=["ligand", "t", "c"],
).drop(index=range(1, 48, 5))
ROWS = GRID.to_dict("records")


def loss(x):
    return (x["t"] - 55) ** 2 / 400 + (x["c"] - 0.3) ** 2 - LIGANDS.get(x["ligand"], 0)


def cloud(count, width=3):
    numbers = np.random.default_rng(0).uniform(-3, 7, (count, width))
    return pd.DataFrame(numbers, columns=[f"p{j}" for j in range(width)])


def bowl(x):
    return (x["p0"] - 1) ** 2 + (x["p1"] - 2) ** 2 + 0.3 * x["p2"] ** 2


def tried(result):
    return [trial.x for trial in result.history]


def distinct(points):
    return len({tuple(x.values()) for x in points}) == len(points)


def test_a_table_is_used_up_once_and_ends_the_run():
    result = thalweg.minimize(loss, candidates=GRID, budget=100, batch_size=8, rng=0)
    assert (result.status, result.nfev) == (Status.EXHAUSTED, len(GRID))
    assert all(row in tried(result) for row in ROWS)
    assert result.x == min(ROWS, key=loss)
    assert [type(value) for value in result.x.values()] == [str, int, float]


def test_asking_past_the_end_gives_fewer_and_then_none():
    optimizer = Optimizer(candidates=GRID[:5], rng=0)
    assert (len(optimizer.ask(8)), optimizer.ask(3)) == (5, [])
    with pytest.raises(NoMoreTrials, match="has been tried"):
        optimizer.ask()


def test_a_table_on_which_everything_fails_is_not_repeated():
    result = thalweg.minimize(lambda x: np.nan, candidates=GRID[:4], budget=9, rng=0)
    assert (result.status, result.nfev) == (Status.FAILED, 4) and distinct(tried(result))


def test_comparisons_are_refused():
    with pytest.raises(ValueError, match="comparisons cannot be kept to candidates"):
        Optimizer(candidates=GRID).ask_pair()


def test_known_noise_is_met_with_repeats():
    rng = np.random.default_rng(0)
    result = thalweg.minimize(
        lambda x: loss(x) + rng.normal(0, 0.5), candidates=GRID[:6], noise=0.5, budget=12, rng=0
    )
    assert result.nfev == 12 and all(x in ROWS[:6] for x in [result.x, *tried(result)])


def test_the_model_finds_the_top_of_a_large_table_and_its_numbers_come_back_exactly():
    table = cloud(3000)
    result = thalweg.minimize(bowl, candidates=table, budget=30, batch_size=6, rng=0)
    rows = table.to_dict("records")
    assert all(x in rows for x in tried(result)) and distinct(tried(result))
    assert sum(bowl(row) < result.fun for row in rows) < 10  # about 100 at random


@pytest.mark.parametrize("form", [GRID.to_dict("list"), ROWS, pd.concat([GRID, GRID[::2]])])
def test_other_forms_and_duplicates_give_the_same_candidates(form):
    points = [trial.x for trial in Optimizer(candidates=form, rng=0).ask(99)]
    assert len(points) == len(ROWS) and all(x in ROWS for x in points)


def test_names_and_constants_ride_along_and_are_not_modelled():
    table = GRID.assign(name=[f"E{i}" for i in GRID.index], id=7 * GRID.index, bar=1.5, empty=None)
    optimizer = Optimizer(candidates=table.set_index("name"), rng=0)
    rows = table.drop(columns="empty").to_dict("records")
    assert optimizer.space.domain.dim == 3
    assert optimizer.add(ROWS[3], 1.0).x == rows[3]
    assert optimizer.add({"name": "old", "ligand": "z", "t": 25, "c": 1}, 2.0).x["name"] == "old"
    for trial in optimizer.ask(9):
        assert trial.x in rows and trial.x != rows[3]
        optimizer.tell(trial, loss(trial.x))
    assert optimizer.result().x in rows
    np.testing.assert_array_equal(optimizer.predict(table)[0], optimizer.predict(GRID)[0])


def test_a_start_and_a_formula_may_use_the_names():
    table = GRID.assign(name=[f"E{i}" for i in GRID.index])
    goals = {"y": "min", "price": thalweg.Minimize(formula=lambda x: int(x["name"][1:]))}
    start = table.iloc[5].to_dict()
    assert Optimizer(start, candidates=table, goals=goals, rng=0).ask().x == start
    with pytest.raises(ValueError, match="only names candidates"):
        Optimizer(candidates=table, constraints=Forbidden({"name": "E0"}))


def test_names_are_options_where_nothing_else_tells_the_rows_apart():
    table = pd.DataFrame({"name": list("abcd"), "smiles": list("wxyz"), "mass": [1, 2, 2, 3]})
    points = [trial.x for trial in Optimizer(candidates=table, rng=0).ask(9)]
    assert sorted(points, key=lambda x: x["name"]) == table.to_dict("records")


def test_space_describes_columns_and_adds_others():
    table = pd.DataFrame(
        {
            "kind": ["tree"] * 3 + ["net"] * 3,
            "depth": [2, 4, 9, None, None, None],
            "rate": [0.001, 0.01, 5, 0.001, 0.01, 0.1],
            "extra": [None, "x"] * 3,
        }
    )
    space = {"depth": Integer(when={"kind": "tree"}), "rate": Real(high=1, log=True), "z": (0, 1)}
    points = [trial.x for trial in Optimizer(candidates=table, space=space, rng=0).ask(20)]
    assert len({x.pop("z") for x in points}) > 10
    assert {tuple(x.values()) for x in points} == {
        *[("tree", 2, 0.001, None), ("tree", 4, 0.01, "x")],
        *[("net", 0.001, "x"), ("net", 0.01, None), ("net", 0.1, "x")],
    }


def test_past_results_outside_the_table_inform_but_are_not_the_answer():
    table, past = cloud(400)[:300], cloud(400)[300:340].to_dict("records")
    optimizer = Optimizer(candidates=table, rng=0)
    for x in [*past, {"p0": 1, "p1": 2, "p2": 0}]:
        optimizer.add(x, bowl(x))
    rows = sorted(table.to_dict("records"), key=bowl)
    assert optimizer.result().x in rows[:15]
    assert any(trial.x in rows[:5] for trial in optimizer.ask(3))


@pytest.mark.parametrize("stop", [{"target": -2.5}, {"tolerance": 0.5}])
def test_an_audit_keeps_to_the_table(stop):
    result = thalweg.minimize(loss, candidates=GRID, budget=60, rng=0, **stop)
    assert result.success and all(x in ROWS for x in [result.x, *tried(result)])
    assert loss(result.x) < -2.4


def test_several_goals_keep_to_the_table():
    def f(x):
        return {"loss": loss(x), "heat": x["t"] + x["c"]}

    goals = {"loss": "min", "heat": "min"}
    result = thalweg.optimize(f, candidates=GRID, goals=goals, budget=24, batch_size=8, rng=0)
    points = [*tried(result), result.best({"loss": "min"}).x]
    assert all(x in ROWS for x in points) and distinct(points[:-1])
    assert sum(point.x["ligand"] == "b" for point in result.front) >= 2


def test_a_calibration_keeps_to_the_table():
    table = cloud(200, 2)
    result = thalweg.calibrate(
        lambda x: [x["p0"], x["p1"], x["p0"] + x["p1"]], [1, 2, 3], sigma=0.5,
        candidates=table, budget=16, batch_size=4, rng=0,
    )  # fmt: skip
    assert all(x in table.to_dict("records") for x in [result.x, *tried(result)])
    assert result.fun < 8


def test_constraints_rule_candidates_out_even_with_free_parameters():
    rules = [Forbidden({"ligand": "b", "t": 60}), LinearConstraint([0, 0, 1, 1], 1, 1)]
    result = thalweg.minimize(
        loss, candidates=GRID, space={"water": (0, 0.8)}, constraints=rules,
        budget=20, batch_size=10, rng=0,
    )  # fmt: skip
    for x in [result.x, *tried(result)]:
        assert x.pop("water") + x["c"] == pytest.approx(1) and x in ROWS
        assert (x["ligand"], x["t"]) != ("b", 60)


def test_a_study_and_a_pickle_keep_the_table(tmp_path):
    table, path = GRID.assign(name=[f"E{i}" for i in GRID.index]), tmp_path / "s.db"
    optimizer = Optimizer(candidates=table, study=path, rng=0)
    plain = Optimizer(candidates=table, rng=0)
    for each in (optimizer, plain):
        for trial in each.ask(8):
            each.tell(trial, loss(trial.x))
    assert thalweg.load(path).x == plain.result().x
    plain = pickle.loads(pickle.dumps(plain))
    assert [t.x for t in Optimizer(study=path).ask(4)] == [t.x for t in plain.ask(4)]
    rest = Optimizer(candidates=table[::-1], study=path).ask(99)
    assert len(rest) == len(table) - 12


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"candidates": GRID[:0]}, "no rows"),
        ({"candidates": np.eye(3)}, "need names"),
        ({"candidates": "table.csv"}, "must be a data frame"),
        ({"candidates": GRID.assign(c=GRID.c.where(GRID.index != 7))}, "'c'.* row 7"),
        ({"candidates": GRID.assign(c=np.inf)}, "infinite 'c'"),
        ({"candidates": GRID[["t", "t"]]}, "two columns"),
        ({"candidates": {"x": np.zeros(1_000_001)}}, "at most 1,000,000 rows"),
        ({"candidates": {"x": list(map(str, range(1001)))}}, "1,001 options"),
        ({"space": {"ligand": Choice(list("abc"))}}, "'d' for 'ligand'"),
        ({"space": {"t": Levels([20, 40])}}, "60 for 't'"),
        ({"space": {"t": Real(100, 200)}}, "within its bounds"),
        ({"space": {"ligand": Real(0, 1)}}, "numbers for 'ligand'"),
        ({"bounds": (0, 1)}, "not bounds"),
        ({"goals": {"c": "max"}}, "which is a goal"),
        ({"constraints": LinearConstraint([0, 1, 0], 30, 35)}, "no candidate meets"),
        ({"method": "gp-newton"}, "cannot keep to candidates"),
        ({"method": "evolution", "goals": ["min", "min"]}, "cannot keep to candidates"),
    ],
)
def test_what_cannot_work_is_refused(keywords, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Optimizer(**{"candidates": GRID} | keywords)
