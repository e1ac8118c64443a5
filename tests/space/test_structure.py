"""Uneven levels, conditions and a fidelity: how they are declared, presented and saved."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import NonlinearConstraint

import thalweg
from thalweg import AtLeast, Choice, Fidelity, Integer, Levels, Optimizer, Real, Status
from thalweg.space.space import Space

NESTED = {
    "width2": Integer(8, 64, when={"layers": AtLeast(2)}),
    "kind": Choice(["tree", "net"]),
    "depth": Levels([1, 2, 8], when={"kind": "tree"}),
    "layers": Integer(1, 3, when={"kind": ["net"]}),
    "gate": Choice([None, "relu"], when={"layers": [3], "kind": "net"}),
    "rate": Real(0, 1),
}


def existing(x):
    if x["kind"] == "tree":
        return {"kind", "rate", "depth"}
    return {"kind", "rate", "layers", *["width2", "gate"][: x["layers"] - 1]}


@pytest.mark.parametrize("method", ["gp-newton", "bo", "vo"])
def test_the_objective_gets_the_active_parameters_and_a_study_keeps_them(method, tmp_path):
    def f(x):
        assert set(x) == existing(x)
        return x["rate"] + x.get("depth", 0) + x.get("width2", 9) / 64

    r = thalweg.minimize(f, space=NESTED, budget=25, method=method, rng=0, study=tmp_path / "s.db")
    assert all(t.error is None for t in r.history) and set(r.x) == existing(r.x)
    assert [t.x for t in thalweg.load(tmp_path / "s.db").history] == [t.x for t in r.history]
    again = Optimizer(study=tmp_path / "s.db", budget=30)
    assert all(set(t.x) == existing(t.x) for t in again.ask(5))


def test_a_parameter_that_did_not_exist_is_not_given_a_value_later(tmp_path):
    first = Optimizer(space=NESTED, study=tmp_path / "s.db")
    first.add({"kind": "net", "layers": 1, "rate": 0.5}, 1.0)
    later = Optimizer(space=NESTED | {"width2": Integer(8, 64)}, study=tmp_path / "s.db")
    assert later.history[0].x == {"kind": "net", "layers": 1, "rate": 0.5}


def test_inactive_values_are_ignored_however_a_table_holds_them():
    space = Space(space=NESTED)
    tree = {"kind": "tree", "depth": 2, "rate": 0.1}
    rows = pd.DataFrame([tree, tree | {"layers": 3, "width2": 9}])
    assert (space.read_many(rows) == space.read(tree)).all()
    with pytest.raises(ValueError, match="'depth'"):
        space.read({"kind": "tree", "rate": 0.1})


def test_a_grid_with_conditions_is_used_up_without_a_double():
    space = {name: NESTED[name] for name in ("kind", "depth", "layers", "gate")}
    r = thalweg.minimize(lambda x: len(str(x)), space=space, budget=50, noise=0, rng=0)
    assert r.status is Status.EXHAUSTED
    assert len({str(t.x) for t in r.history}) == r.nfev == 3 + 2 + 2


def test_a_fixed_parent_leaves_its_other_children_out_of_the_search():
    assert Space(space=NESTED | {"layers": Integer(1, 1, when={"kind": "net"})}).domain.dim == 3


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"depth": Integer(1, 9, when={"knd": ["tree"]})}, "'knd', which is not a parameter"),
        ({"depth": Integer(1, 9, when={"kind": ["forest"]})}, "its options are"),
        ({"depth": Integer(1, 9, when={"kind": []})}, "never met"),
        ({"depth": Integer(1, 9, when={"rate": [0.5]})}, "can only depend on"),
        ({"depth": Integer(1, 9, when={"layers": ["2"]})}, "are numbers"),
        ({"kind": Choice(["tree", "net"], when={"layers": 1})}, "in a circle"),
        ({"depth": Levels([1, np.nan])}, "finite numbers"),
        ({"mesh": Fidelity([1, 2], cost=[1])}, "for each level"),
        ({"mesh": Fidelity([1, 2], cost=[8, 1])}, "from the coarsest up"),
        ({"mesh": Fidelity([1, 2]), "shots": Fidelity([1, 2])}, "one Fidelity"),
    ],
)
def test_a_wrong_declaration_is_named(changed, message):
    with pytest.raises(ValueError, match=message):
        Space(space=NESTED | changed)


@pytest.mark.parametrize("method", ["gp-newton", "bo", "spsa", "vo"])
def test_only_the_levels_are_proposed(method):
    levels = [0.057, 0.1, 0.153, 0.9]
    space = {"c": Levels(levels), "n": Levels([1, 10, 100, 1000]), "t": Real(0, 1)}
    r = thalweg.minimize(
        lambda x: (x["c"] - 0.2) ** 2 + (np.log10(x["n"]) - 2) ** 2 + x["t"],
        space=space,
        budget=40,
        method=method,
        rng=0,
    )
    points = [r.x, *(t.x for t in r.history)]
    assert all(x["c"] in levels and x["n"] in (1, 10, 100, 1000) for x in points)
    assert type(r.x["n"]) is int and r.x["n"] == 100


def test_levels_get_equal_shares_a_fitting_scale_and_their_constraints():
    space = Space(space={"a": Levels([0, 1, 2, 50]), "b": Levels([1, 10, 100])})
    assert space.declared.log.tolist() == [False, True] and space.domain.size == 12
    cube = np.linspace(0.001, 0.999, 120)[:, None].repeat(2, 1)
    counts = np.unique(space.decode(space.domain.from_cube(cube))[:, 0], return_counts=True)[1]
    assert counts.tolist() == [30] * 4
    limit = NonlinearConstraint(lambda x: x["a"] * x["b"], 15, 60)
    r = thalweg.minimize(
        lambda x: x["a"], space=space.declared.parameters(), constraints=limit, noise=0, rng=0
    )
    assert {(t.x["a"], t.x["b"]) for t in r.history} == {(2, 10), (50, 1)}


def test_a_fidelity_is_saved_and_the_answer_is_for_its_last_level(tmp_path):
    space = {"t": Levels([1, 2, 5]), "mesh": Fidelity([16, 64], cost=[1, 8])}
    opt = Optimizer(space=space, study=tmp_path / "s.db")
    opt.add({"t": 1, "mesh": 16}, -5.0)
    opt.add({"t": 2, "mesh": 64}, 1.0)
    assert opt.result().x["mesh"] == 64
    assert Optimizer(study=tmp_path / "s.db").parameters["mesh"] == space["mesh"]
