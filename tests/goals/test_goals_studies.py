"""Studies with goals: saved whole, resumed, and opened with other goals."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import thalweg
from thalweg import AtMost, Measurement, Minimize, Optimizer, Real, StudyError, optimize

SPACE = {"u": Real(0, 1), "v": Real(0, 1)}
GOALS = {"a": "min", "b": "max"}


def f(p):
    return {"a": p["u"], "b": p["u"] ** 0.5 - (p["v"] - 0.3) ** 2, "c": p["v"] + 2, "by": "B"}


def run(path, goals=GOALS, budget=8, f=f, **keywords):
    return optimize(f, space=SPACE, goals=goals, budget=budget, study=path, rng=0, **keywords)


def is_read_rightly(result, names):
    frame = result.history.to_frame()
    truth = [[f(trial.x)[name] for name in names] for trial in result.history]
    return frame[list(names)].to_numpy().tolist() == truth


@pytest.mark.parametrize(("method", "budget"), [("auto", 14), ("evolution", 40)])
def test_a_resumed_run_is_the_unbroken_one(tmp_path, method, budget):
    path = tmp_path / "run.db"
    run(path, budget=budget, method=method, callback=lambda r: r.nfev == budget - 4)
    resumed, whole = (run(where, budget=budget, method=method) for where in (path, None))
    assert [t.x for t in resumed.history] == [t.x for t in whole.history]
    loaded = thalweg.load(path)
    assert (loaded.x, loaded.values, repr(loaded.front)) == (whole.x, whole.fun, repr(whole.front))


def test_goals_can_be_reordered_added_dropped_and_changed(tmp_path):
    path = tmp_path / "run.db"
    run(path)
    for budget, goals in [
        (10, {"b": "max", "a": "min"}),
        (12, {"c": AtMost(2.5), "b": "max", "a": "max"}),  # until now, c was among the notes
        (14, {"b": "max"}),
        (16, {"a": AtMost(0.3), "c": AtMost(2.9), "b": "max"}),
    ]:
        r = run(path, goals, budget)
        assert r.nfev == budget and is_read_rightly(r, goals)
        assert is_read_rightly(thalweg.load(path), goals)
    assert r.x["u"] <= 0.3


def test_a_new_goal_was_not_measured_in_earlier_trials(tmp_path):
    path = tmp_path / "run.db"
    run(path, f=lambda p: Measurement({"a": p["u"], "b": f(p)["b"]}, err={"b": 1e-3}))
    r = run(path, {"c": "min"} | GOALS, 14)
    frame = r.history.to_frame()
    assert frame["c"].isna().tolist() == [True] * 8 + [False] * 6 and is_read_rightly(r, "ab")
    assert (frame["err[b]"][:8] == 1e-3).all() and "err[a]" not in frame


@pytest.mark.parametrize(
    ("saved", "given"),
    [
        (GOALS, {"c": "min", "d": "min"}),
        (GOALS, ["min", "max"]),
        (GOALS, None),
        (None, GOALS),
        (["min", "max"], ["max", "min"]),
        (["min", "max"], ["min", "max", "min"]),
    ],
)
def test_goals_that_could_be_misread_are_refused(tmp_path, saved, given):
    Optimizer(space=SPACE, goals=saved, study=tmp_path / "run.db")
    with pytest.raises(StudyError, match="need another study"):
        Optimizer(space=SPACE, goals=given, study=tmp_path / "run.db")


def test_a_formula_is_applied_anew_and_its_values_are_kept(tmp_path):
    path = tmp_path / "run.db"
    run(path, {"price": Minimize(formula=lambda p: p["u"]), "b": "max"})
    assert all(t.values[0] == t.x["u"] for t in thalweg.load(path).history)
    with pytest.raises(StudyError, match="the formula of 'price'"):
        Optimizer(study=path).ask()
    r = run(path, {"price": Minimize(formula=lambda p: 2 * p["u"]), "b": "max"})
    assert all(t.values[0] == 2 * t.x["u"] for t in r.history)


def test_workers_seeds_and_stated_noise(tmp_path):
    def noisy(p, seed):
        return f(p) | {"b": f(p)["b"] + 0.01 * np.random.default_rng(seed).normal()}

    with ThreadPoolExecutor(3) as pool:
        keywords = {"workers": pool, "pass_seed": True, "noise": {"a": 0, "b": 0.01}}
        r = run(tmp_path / "run.db", budget=18, f=noisy, **keywords)
    assert r.nfev == 18 and thalweg.load(tmp_path / "run.db").noise == {"a": 0, "b": 0.01}
    assert r.values["b"] == pytest.approx(f(r.x)["b"], abs=0.04)
