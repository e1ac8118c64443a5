"""Earlier campaigns: how they are read, what they are worth, and what they never are."""

import pickle

import numpy as np
import pandas as pd
import pytest

import thalweg
from thalweg import Above, AtMost, Below, Choice, Real

EFFECTS = dict(zip("abcdef", (0, -20, 10, -5, -30, -12), strict=True))
SPACE = {"ligand": Choice(list(EFFECTS)), "t": Real(0, 100), "c": Real(0, 1)}


def response(x):
    return 80 + EFFECTS[x["ligand"]] - (x["t"] - 70) ** 2 / 60 - 40 * (x["c"] - 0.3) ** 2


def earlier(count=40, seed=0):
    rng = np.random.default_rng(seed)
    columns = rng.choice(list(EFFECTS), count), 100 * rng.random(count), rng.random(count)
    frame = pd.DataFrame(dict(zip(SPACE, columns, strict=True)))
    return frame.assign(y=frame.apply(response, axis=1) + rng.normal(0, 2, count))


def first(related, count=2, **keywords):
    keywords = {"space": SPACE, "goals": {"y": "max"}} | keywords
    return [t.x for t in thalweg.Optimizer(related=related, rng=0, **keywords).ask(count)]


@pytest.mark.parametrize(
    "change",
    [
        lambda f: f,
        lambda f: f.assign(y=1e6 + 1e-3 * f.y, operator="B"),
        lambda f: f.rename(columns={"y": "conversion"}),
        lambda f: f.drop(columns="c"),
        lambda f: f.replace({"ligand": {"e": "z"}}).assign(c=3 * f.c - 0.6),
        lambda f: f.assign(y=[Below(20) if y < 20 else ">85" if y > 85 else y for y in f.y]),
        lambda f: f.assign(
            y=f.y.astype(object).mask(f.index < 3, "n.d."), t=f.t.mask(f.index == 9)
        ),
        lambda f: f.to_dict("records"),
    ],
)
def test_they_guide_the_first_batch(change):
    assert max(map(response, first([change(earlier())]))) > 72  # one in eight is by chance


def test_none_is_as_good_as_an_empty_one():
    assert first([]) == first(None) == first([pd.DataFrame()]) == first([earlier()[:0]])


def test_results_and_studies_are_read_and_kept(tmp_path):
    path = tmp_path / "old.db"
    old = thalweg.Optimizer(space=SPACE, study=path)  # which minimised the opposite
    for x in earlier(25).to_dict("records"):
        old.add({name: x[name] for name in SPACE}, Above(-20) if x["y"] < 20 else -x["y"])
    wanted = first([old.result()])
    assert first([path]) == first(str(path)) == wanted and response(wanted[0]) > 72
    thalweg.Optimizer(space=SPACE, goals={"y": "max"}, related=[path], rng=0, study=tmp_path / "a")
    path.unlink()
    reopened = thalweg.Optimizer(study=tmp_path / "a")
    assert [t.x for t in reopened.ask(2)] == wanted
    assert list(thalweg.load(tmp_path / "a").related) == ["old.db"]


def test_likeness_is_learned_and_they_never_count():
    frame = earlier()
    related = {
        "alike": frame.assign(y=frame.y + 1000),
        "opposite": earlier(seed=1).eval("y = -y"),
        "shuffled": frame.assign(y=frame.y.sample(frac=1, random_state=0).to_numpy()),
    }
    result = thalweg.maximize(response, space=SPACE, related=related, budget=14, rng=0)
    assert result.nfev == len(result.history) == 14 and 80 < result.fun < 95
    assert result.related["alike"] > 0.5 and result.related["opposite"] < -0.5
    assert abs(result.related["shuffled"]) < 0.5
    assert "earlier campaign" in result.history[0].reason


def test_a_misleading_one_is_soon_overruled():
    related = [earlier().eval("y = -y")]
    runs = [
        thalweg.maximize(response, space=SPACE, related=related, budget=16, rng=k) for k in range(3)
    ]
    assert np.median([response(run.x) for run in runs]) > 75


def test_several_goals_and_pickling():
    frame, goals = earlier().eval("waste = t"), {"y": "max", "c2": "min", "waste": AtMost(50)}
    optimizer = thalweg.Optimizer(space=SPACE, goals=goals, related=[frame], rng=0)
    for plate in range(3):
        for trial in optimizer.ask(4):
            x = trial.x
            waste = Below(10) if x["t"] < 10 else x["t"]
            optimizer.tell(trial, {"y": response(x), "c2": x["c"], "waste": waste})
        if not plate:
            assert np.median([t.x["t"] for t in optimizer.history]) < 60
    copy = pickle.loads(pickle.dumps(optimizer))
    assert copy.ask().x == optimizer.ask().x
    assert optimizer.result().related["campaign 1"] > 0.5


def test_a_large_one_is_cut_to_its_best_and_a_draw():
    frame = pd.DataFrame({"t": np.linspace(0, 100, 20_000)}).eval("y = -(t - 70) ** 2")
    kept = thalweg.Optimizer(space=SPACE, goals={"y": "max"}, related=frame)._run.related_tables
    assert len(kept["campaign 1"]["y"]) == 600 and max(kept["campaign 1"]["y"]) == frame.y.max()


@pytest.mark.parametrize(
    ("related", "keywords", "message"),
    [
        ([earlier(3).rename(columns=str.upper)], {}, "no column for any of the parameters"),
        ([earlier(3).rename(columns={"y": "a"}).assign(b=1)], {}, "results named 'y'"),
        ([earlier(3).assign(t="rt")], {}, "has 'rt' for 't'"),
        ([3], {}, "list of data frames"),
        ([earlier(3)] * 31, {}, "at most 30"),
        ([earlier(3)], {"method": "gp-newton"}, "cannot use related"),
        (["a.db"], {"study": "a.db"}, "own study"),
    ],
)
def test_what_cannot_work_is_refused(related, keywords, message):
    with pytest.raises((ValueError, TypeError), match=message):
        first(related, **keywords)


def test_a_calibration_starts_from_the_earlier_fit():
    def simulate(x):
        return np.sin(x[0] * np.arange(6) / 3) + x[1]

    keywords = {"bounds": [(0, 5)] * 2, "sigma": 0.1, "rng": 0}
    old = thalweg.calibrate(simulate, simulate([4.1, 1]), [4, 1.2], budget=20, **keywords)
    new = thalweg.calibrate(simulate, simulate([4.2, 1.1]), related=[old], budget=15, **keywords)
    np.testing.assert_allclose([new.history[0].x, new.x], [old.x, [4.2, 1.1]], atol=0.01)
