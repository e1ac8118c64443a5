"""A study gains parameters, and loses options, without losing what its trials have shown."""

import numpy as np
import pytest

from thalweg import Choice, Integer, Optimizer, Real, StudyError, load, minimize

X = {"x": Real(0, 1)}
SHIFT = {"a": 0, "b": 1, "c": -5}


def f(p):
    return (p["x"] - 0.3) ** 2 + (p.get("y", 0.9) - 0.6) ** 2 + SHIFT[p.get("kind", "a")]


def points(source):
    return [trial.x for trial in source.history]


@pytest.mark.parametrize("method", ["gp-newton", "bo", "vo"])
def test_a_study_gains_parameters_one_after_another(path, method):
    keywords = {"study": path, "method": method, "noise": 0, "rng": 0}
    first = minimize(f, space=X, budget=8, **keywords)
    space, previously = {"y": Real(0, 1)} | X, {"y": 0.9}
    second = minimize(f, space=space, previously=previously, budget=24, **keywords)
    assert points(second)[:8] == [x | {"y": 0.9} for x in points(first)]
    assert second.fun < first.fun / 2
    space, previously = space | {"kind": Choice(["b", "a"])}, previously | {"kind": "a"}
    minimize(f, space=space, previously=previously, budget=28, **keywords)
    for r in (minimize(f, space=space, budget=30, **keywords), load(path)):
        assert points(r)[:24] == [x | {"kind": "a"} for x in points(second)]
        assert [trial.value == f(trial.x) for trial in r.history] == [True] * 30


def test_a_run_that_has_gained_a_parameter_resumes_exactly(path):
    def run(study, **more):
        keywords = {"space": X | {"y": Real(0, 1)}, "previously": {"y": 0.9}, "budget": 16}
        return minimize(f, study=study, **keywords, **more)

    minimize(f, space=X, budget=6, study=path)
    (other := path.with_name("other.db")).write_bytes(path.read_bytes())
    run(other, callback=lambda r: r.nfev == 11)
    assert points(run(other)) == points(run(path))


def test_unnamed_parameters_are_gained_by_index_and_a_slip_can_be_put_right(path):
    opt = Optimizer(bounds=[(0, 1)], study=path)
    pending = opt.ask()
    for value in (70, 7):
        wider = Optimizer(bounds=[(0, 1), Integer(1, 9)], previously={1: value}, study=path)
    wider.tell(pending.id, 1.0)
    assert load(path).history[0].x.tolist() == [pending.x[0], 7]
    with pytest.raises(StudyError, match="has 2 unnamed parameters, not 1"):
        opt.ask()


def test_a_new_parameter_needs_its_old_value(path):
    minimize(f, space=X, budget=3, study=path)
    before = path.read_bytes()
    space = X | {"y": Real(0.1, 1, log=True), "kind": Choice(["a"])}
    for previously, error, why in [
        (None, StudyError, r"previously=\{'kind': \.\.\., 'y': \.\.\.\}"),
        ({"kind": "a"}, StudyError, r"previously=\{'y': \.\.\.\}"),
        ({"Y": 1}, ValueError, "previously has 'Y', which is not a parameter"),
        ({"y": "0.9"}, ValueError, r"previously\['y'\] must be a finite number"),
        ({"y": None}, ValueError, r"previously\['y'\] must be"),
        ({"y": 0}, ValueError, "above 0"),
        ([0.9], TypeError, "must be a dict"),
    ]:
        with pytest.raises(error, match=why):
            minimize(pytest.fail, space=space, previously=previously, study=path)
    assert path.read_bytes() == before


@pytest.mark.parametrize("method", ["gp-newton", "bo"])
@pytest.mark.parametrize(
    ("then", "now", "previously"),
    [
        ({"kind": Choice(["c"])}, {"kind": Choice(["b", "a"])}, None),
        ({"kind": Choice(["c"])}, {"kind": Choice(["a"])}, None),
        ({}, {"kind": Choice(["a", "b"])}, {"kind": "c"}),
        ({"y": Real(0.6, 0.6)}, {"y": Real(0.7, 0.7)}, None),
    ],
)
def test_trials_that_are_no_longer_possible_are_data_but_never_the_answer(
    path, method, then, now, previously
):
    keywords = {"study": path, "method": method, "noise": 0, "rng": 0}
    old = Optimizer(space=X | then, **keywords)
    for x in np.linspace(0, 1, 9):
        point = old.space.present(old.space.start) | {"x": x}
        old.add(point, f(point | (previously or {})))
    minimize(lambda p: f(p | (previously or {})), space=X | then, budget=1, **keywords)
    ((name, parameter),) = now.items()
    allowed = getattr(parameter, "options", [0.7])
    for budget in (1, 8):
        r = minimize(f, space=X | now, previously=previously, budget=budget, **keywords)
        for result in (r, load(path)):
            assert result.x[name] in allowed and "set aside" not in result.message
    assert r.fun == pytest.approx(f(r.x), abs=3 * r.fun_err + 1e-3)
    assert all(x[name] in allowed for x in points(r)[10:])
    assert all(trial.value == f(trial.x) for trial in r.history)
    seen = Optimizer(study=path)._run.ledger.observations()
    assert seen.complete.all() and np.isfinite(seen.points).all()


def test_options_that_others_add_or_retire_reach_an_open_optimizer(path):
    first = Optimizer(space=X | {"kind": Choice(["a", "b"])}, study=path)
    second = Optimizer(space=X | {"kind": Choice(["d", "a"])}, study=path)
    rows = [{"x": 0.5, "kind": kind} for kind in ("d", "gone", "lost", "b", "gone")]
    for row, opt in zip(rows, (second, first, second, first, second), strict=True):
        opt.add(row, 1.0, retired=True)
    assert points(first) == points(second) == points(load(path)) == rows
    assert {trial.x["kind"] for trial in first.ask(6)} <= {"a", "b"}


def test_a_dead_run_s_trial_leaves_an_option_that_was_removed(path):
    def interrupt(p):
        raise KeyboardInterrupt

    minimize(interrupt, space=X | {"kind": Choice(["c"])}, study=path)
    r = minimize(f, space=X | {"kind": Choice(["a", "b"])}, budget=2, study=path)
    assert r.nfev == 2 and "c" not in [x["kind"] for x in points(r)]
