"""Forbidden combinations, limits on ingredients, and repairs among uneven levels."""

import itertools

import numpy as np
import pytest
from scipy.optimize import LinearConstraint

import thalweg
from thalweg import AtLeast, AtMostOf, Choice, Forbidden, Levels, Optimizer, Real, Status
from thalweg.space.space import Space

SPACE = {"solvent": Choice(["THF", "DMF", "water"]), "base": Choice(["NaH", "none"]), "t": (0, 120)}
RULES = [
    Forbidden({"solvent": "water", "base": "NaH"}),
    Forbidden({"solvent": ["THF", "water"], "t": AtLeast(66)}),
]
PARTS = list("abcdef")
WHOLE = LinearConstraint(np.ones(6), 100, 100)


def safe(x):
    return x["solvent"] == "DMF" or (x["t"] < 66 and (x["solvent"], x["base"]) != ("water", "NaH"))


def blend(x):
    return (x["a"] - 50) ** 2 + (x["c"] - 30) ** 2 + (x["e"] - 20) ** 2


@pytest.mark.parametrize("method", ["auto", "bo"])
def test_no_proposal_is_forbidden_though_the_best_would_be(method):
    def f(x):
        return -x["t"] / 100 - (x["solvent"] == "water") - 0.1 * (x["base"] == "NaH")

    result = thalweg.minimize(f, space=SPACE, constraints=RULES, method=method, budget=20, rng=0)
    assert all(safe(trial.x) for trial in result.history) and safe(result.x)
    assert result.fun < -1.25


def test_a_search_comes_up_to_the_edge_of_what_is_forbidden():
    keywords = {"bounds": [(0, 1)] * 3, "constraints": Forbidden({0: AtLeast(0.4)}), "budget": 30}
    ends = [
        thalweg.minimize(lambda x: (x - 0.6) @ (x - 0.6), **keywords, rng=s).x for s in range(3)
    ]
    assert 0.399 < np.median(ends, axis=0)[0] < 0.4


def test_a_grid_is_used_up_without_its_forbidden_points():
    space = SPACE | {"t": Levels([20, 60, 100])}
    result = thalweg.minimize(
        lambda x: x["t"], space=space, constraints=RULES, noise=0, method="bo", batch_size=24, rng=0
    )
    assert (result.status, result.nfev) == (Status.EXHAUSTED, 12)


@pytest.mark.parametrize("step", [None, 5])
@pytest.mark.parametrize("count", [2, 24])
def test_a_mixture_has_at_most_so_many_ingredients(step, count):
    space, x0 = dict.fromkeys(PARTS, Real(0, 100, step=step)), {"a": 35, "b": 15}
    rules = [WHOLE, AtMostOf(3, PARTS)]
    optimizer = Optimizer(x0, space=space, constraints=rules, method="bo", noise=0, rng=0)
    for keywords in ({}, {}, {"fixed": {"f": 10}}):
        for trial in optimizer.ask(count, **keywords):
            shares = np.array(list(trial.x.values()))
            assert shares.sum() == pytest.approx(100) and np.count_nonzero(shares) <= 3
            optimizer.tell(trial, blend(trial.x))
    assert len(optimizer.history) == 3 * count and optimizer.history[-1].x["f"] == 10


def test_a_choice_and_an_inactive_parameter_can_be_absent_too():
    space = SPACE | {"acid": Real(1, 2, when={"solvent": "water"})}
    rule = AtMostOf(1, ["base", "t", "acid"])
    points = [t.x for t in Optimizer(space=space, constraints=rule, method="bo", rng=0).ask(24)]
    present = np.array([[x["base"] != "none", x["t"] != 0, "acid" in x] for x in points])
    assert present.sum(1).max() == 1 and present.any(0).all()


def test_a_study_keeps_the_rules(tmp_path):
    rules = [*RULES, AtMostOf(1, {"base": "none", "solvent": "DMF"})]
    Optimizer(space=SPACE, constraints=rules, method="bo", study=tmp_path / "s.db", rng=0)
    points = [trial.x for trial in Optimizer(study=tmp_path / "s.db").ask(24)]
    assert all(safe(x) and (x["base"] == "none" or x["solvent"] == "DMF") for x in points)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (Forbidden({"salt": 1}), "'salt', which is not a parameter"),
        (Forbidden({"solvent": "thf"}), "its options are"),
        (Forbidden({}), "takes a dict"),
        (Forbidden({"t": AtLeast(0)}), "no point"),
        (AtMostOf(1, ["solvent", "base"]), "'solvent': AtMostOf needs a value that leaves it out"),
        (AtMostOf(["t", "base"], 1), "takes a count and names"),
    ],
)
def test_a_mistaken_rule_is_named(rule, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Optimizer(space=SPACE, constraints=rule)


def test_an_equality_among_uneven_levels_is_met_from_anywhere():
    levels, rng = [0, 1, 7, 20, 33, 59], np.random.default_rng(0)
    total = LinearConstraint(np.ones(4), 100, 100)
    space = Space(space=dict.fromkeys("abcd", Levels(levels)), constraints=total)
    solutions = {row for row in itertools.product(levels, repeat=4) if sum(row) == 100}
    points = [space.domain.admit(u, rng) for u in space.domain.from_cube(rng.random((12, 4)))]
    found = set(map(tuple, space.decode(np.array(points)).tolist()))
    assert found <= solutions and len(found) > 6
