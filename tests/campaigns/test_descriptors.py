"""Descriptors of options: how they are read, and what they are worth."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

import thalweg
from thalweg import Choice, Real

NAMES = list("abcdef")
TABLE = pd.DataFrame(np.random.default_rng(0).normal(size=(6, 3)), NAMES, ["u", "v", "w"])


def distances(features, options=NAMES):
    space = thalweg.Optimizer(space={"c": Choice(options, features=features)}).space
    return pdist(space.domain.descriptors[0])


@pytest.mark.parametrize(
    "features",
    [
        TABLE.to_numpy(),
        TABLE.to_numpy().tolist(),
        TABLE.to_dict("index"),
        {name: list(row) for name, row in TABLE.iterrows()},
        TABLE[::-1],
        TABLE * [1e200, -1e-200, 3] + [0, 0, 1e4],
        TABLE.assign(constant=7.0, empty=np.nan),
        TABLE.astype(str),
        pd.concat([TABLE] * 600, axis=1),
        pd.concat([TABLE, 50 * TABLE.rename(index=str.upper)]),
    ],
)
def test_forms_units_and_useless_columns_make_no_difference(features):
    np.testing.assert_allclose(distances(features), distances(TABLE), atol=1e-4)
    assert np.mean(distances(features) ** 2) == pytest.approx(1, abs=1e-3)


def test_gaps_are_filled_and_equal_rows_are_no_descriptors():
    assert np.isfinite(distances(TABLE.mask(np.eye(6, 3, dtype=bool)).assign(w=np.inf))).all()
    optimizer = thalweg.Optimizer(space={"c": Choice(NAMES, features=np.ones((6, 2)))})
    assert not optimizer.space.domain.descriptors


@pytest.mark.parametrize(
    ("features", "message"),
    [
        (TABLE.drop("c"), "parameter 'c': features has no row for 'c'"),
        (TABLE.reset_index(drop=True), "index it by option"),
        (TABLE.assign(smiles="CCO"), "column 'smiles' of features has 'CCO'"),
        (pd.concat([TABLE, TABLE[:1] + 1]), "two rows for 'a'"),
        (np.ones((5, 2)), "5 rows, for 6 options"),
        (np.ones((6, 10_001)), "10,000 columns"),
        ("ligands.csv", "must be a frame"),
    ],
)
def test_a_wrong_table_is_refused_by_name(features, message):
    with pytest.raises((ValueError, TypeError), match=message):
        distances(features)


def test_a_study_keeps_them(tmp_path):
    space = {"c": Choice(NAMES, features=TABLE), "t": Real(0, 1)}
    saved = thalweg.Optimizer(space=space, rng=0, study=tmp_path / "a.db")
    plain = thalweg.Optimizer(space=space, rng=0)
    for optimizer in (saved, plain):
        for trial in optimizer.ask(7):
            optimizer.tell(trial, TABLE.u[trial.x["c"]] + trial.x["t"])
    reopened = thalweg.Optimizer(study=tmp_path / "a.db")
    assert [t.x for t in reopened.ask(2)] == [t.x for t in plain.ask(2)]


def test_an_option_that_is_out_of_stock_tells_of_its_neighbours():
    features = pd.DataFrame({"size": np.arange(20.0)})
    choice = Choice(range(0, 20, 2), features=features)
    optimizer = thalweg.Optimizer(space={"c": choice}, rng=0)
    for option in range(1, 20, 2):
        optimizer.add({"c": option}, (option - 12) ** 2, retired=True)
    mean, _ = optimizer.predict([{"c": option} for option in choice.options])
    assert choice.options[mean.argmin()] in (10, 12, 14)


def rank_reached(seed, kind):
    """Of the best of 24 tries among 200 options, where 2 of 5 descriptors matter."""
    rng = np.random.default_rng(seed)
    table = rng.normal(size=(200, 5))
    values = ((table[:, :2] - 0.5) ** 2).sum(1)
    features = {"true": table, "shuffled": rng.permutation(table)}[kind]
    space = {"c": Choice(range(200), features=features)}
    result = thalweg.minimize(
        lambda x: values[x["c"]], space=space, budget=24, batch_size=4, rng=seed
    )
    return (values < values[result.x["c"]]).sum()


def test_they_help_where_they_inform_and_do_no_harm_elsewhere():
    assert np.median([rank_reached(seed, "true") for seed in range(7)]) <= 2
    assert np.median([rank_reached(seed, "shuffled") for seed in range(7)]) <= 20  # 6 by chance


def test_they_serve_goals_and_calibrations():
    space = {"c": Choice(NAMES, features=TABLE), "t": Real(0, 1)}

    def outputs(x):
        return [TABLE.u[x["c"]] + x["t"], TABLE.v[x["c"]] - x["t"], TABLE.w[x["c"]]]

    result = thalweg.optimize(outputs, space=space, goals=["min"] * 3, budget=14, rng=0)
    assert len(result.front) > 1
    fit = thalweg.calibrate(outputs, outputs({"c": "d", "t": 0.3}), space=space, budget=60, rng=0)
    assert fit.x["c"] == "d" and fit.x["t"] == pytest.approx(0.3, abs=0.01)
