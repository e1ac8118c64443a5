"""A study continues where it stopped, and survives changes to the script and to the library."""

import itertools
import json
import math
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, NonlinearConstraint

import thalweg
from thalweg import Choice, Integer, Measurement, Optimizer, Real, Status, load, minimize
from thalweg.base.errors import StudyError
from thalweg.methods.choose import METHODS
from thalweg.running import checkpoints, ledger

SQUARE = [(0, 1), (0, 1)]
MINIMUM = np.array([0.3, 0.4])


def q(x):
    return float(np.sum((np.asarray(x) - MINIMUM) ** 2))


def noisy(x, seed):
    return q(x) + 0.05 * np.random.default_rng(seed).standard_normal()


def interrupted(f, after):
    calls = itertools.count()

    def wrapped(*args, **keywords):
        if next(calls) == after:
            raise KeyboardInterrupt
        return f(*args, **keywords)

    return wrapped


def course(result):
    return [(np.asarray(t.x).tolist(), repr(t.value), t.seed, t.state) for t in result.history]


def never(*args, **keywords):
    pytest.fail("the objective was called")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.db"


@pytest.fixture
def upgrade(monkeypatch):
    return lambda: monkeypatch.setattr(checkpoints, "release", lambda: "99.0")


@pytest.mark.parametrize("method", ["auto", *METHODS])
@pytest.mark.parametrize(
    ("f", "keywords"), [(q, {}), (noisy, {"pass_seed": True, "batch_size": 3})], ids=["q", "noisy"]
)
def test_a_run_broken_again_and_again_equals_an_unbroken_one(path, method, f, keywords):
    keywords = {"bounds": SQUARE, "budget": 26, "method": method, "rng": 3, **keywords}
    whole = minimize(f, **keywords)
    for after in (0, 7, 1, 5, 6):
        assert minimize(interrupted(f, after), study=path, **keywords).status == "interrupted"
    resumed = minimize(f, study=path, **keywords)
    assert course(resumed) == course(whole)
    for result in (resumed, load(path), minimize(never, study=path, **keywords)):
        assert repr(result) == repr(whole)
        assert np.array_equal(result.x, whole.x)


def test_without_a_seed_a_study_keeps_its_own(path, tmp_path):
    keywords = {"bounds": SQUARE, "budget": 16, "pass_seed": True}
    minimize(interrupted(noisy, 3), study=path, **keywords)
    (copy := tmp_path / "copy.db").write_bytes(path.read_bytes())
    minimize(interrupted(noisy, 4), study=copy, **keywords)
    first, second = (minimize(noisy, study=file, **keywords) for file in (path, copy))
    assert course(first) == course(second)


def test_resuming_fits_nothing_again(path, monkeypatch):
    keywords = {"bounds": SQUARE, "budget": 20, "method": "gp-newton", "study": path}
    minimize(interrupted(q, 17), **keywords)
    opt = Optimizer(study=path)
    kind, proposed = type(opt._run.driver.search), []
    propose = kind.propose
    monkeypatch.setattr(kind, "propose", lambda s, ids: proposed.extend(ids) or propose(s, ids))
    minimize(q, **keywords)
    assert proposed == [18, 19]


def test_vectorised_and_paired_runs_resume(path, tmp_path):
    keywords = {"bounds": SQUARE, "budget": 30, "method": "spsa", "rng": 0}
    kinds = {
        "vectorized": lambda X: ((X - MINIMUM) ** 2).sum(1),
        "paired": lambda plus, minus: q(minus) - q(plus),
    }
    for kind, f in kinds.items():
        own = keywords | {kind: True, "study": tmp_path / kind}
        minimize(interrupted(f, 6), **own)
        whole = minimize(f, **own | {"study": None})
        assert course(minimize(f, **own)) == course(whole)
        assert np.array_equal(load(tmp_path / kind).x, whole.x)
    with pytest.raises(ValueError, match="compares pairs"):
        minimize(q, study=tmp_path / "paired", **keywords)


def test_tensors_resume(path):
    torch = pytest.importorskip("torch")

    def f(x):
        assert x.dtype == torch.float32
        return ((x - 0.3) ** 2).sum()

    keywords = {"x0": torch.ones(5), "budget": 40, "method": "spsa", "rng": 0}
    minimize(interrupted(f, 25), study=path, **keywords)
    resumed = minimize(f, study=path, **keywords)
    assert course(resumed) == course(minimize(f, **keywords))
    assert load(path).x == pytest.approx(resumed.x.numpy())


@pytest.mark.parametrize("method", METHODS)
def test_a_larger_budget_goes_on(path, method):
    first = minimize(q, bounds=SQUARE, budget=12, method=method, study=path)
    more = minimize(q, bounds=SQUARE, budget=24, method=method, study=path)
    assert more.nfev == 24
    assert course(more)[:12] == course(first)


def test_a_smaller_budget_calls_nothing(path):
    minimize(interrupted(q, 6), bounds=SQUARE, budget=20, study=path)
    assert minimize(never, bounds=SQUARE, budget=5, study=path).nfev == 6


def test_new_bounds_hold_for_the_trial_that_was_running(path):
    minimize(interrupted(q, 9), bounds=SQUARE, budget=30, study=path, rng=0)
    r = minimize(q, bounds=[Real(0.7, 2, log=True), (0, 1)], budget=30, study=path)
    assert all(trial.x[0] >= 0.7 for trial in r.history[9:])
    assert r.x == pytest.approx([0.7, 0.4], abs=0.02)
    assert course(load(path)) == course(r)


def test_another_method_starts_from_the_trials(path):
    minimize(q, bounds=SQUARE, budget=20, method="spsa", study=path, rng=0)
    r = minimize(q, bounds=SQUARE, budget=26, method="gp-newton", study=path)
    assert (r.nfev, r.method) == (26, "gp-newton")
    assert r.x == pytest.approx(MINIMUM, abs=0.01)


@pytest.mark.parametrize("method", METHODS)
def test_a_later_release_gives_the_answer_of_a_finished_study(path, method, upgrade):
    keywords = {"bounds": SQUARE, "budget": 30, "method": method, "pass_seed": True, "study": path}
    before = minimize(noisy, **keywords)
    upgrade()
    for after in (load(path), minimize(never, **keywords)):
        assert after.x == pytest.approx(before.x, abs=1e-12)
        assert (after.fun, after.status) == (before.fun, before.status)
        assert after.message == before.message


def test_a_later_release_goes_on_from_where_the_search_was(path, upgrade):
    opt = Optimizer([0.9, 0.9], bounds=SQUARE, budget=400, method="spsa", study=path, rng=0)
    for i in range(120):
        trial = opt.ask()
        opt.tell(trial, q(trial.x) - 0.9 * (i == 2))  # the lowest value is a fluke
    upgrade()
    later = Optimizer(study=path)
    centre = np.mean([trial.x for trial in later.history[-12:]], axis=0)
    assert later.result().x == pytest.approx(centre)
    later.ask()
    assert later.space.decode(later._run.driver.own_task.start[None])[0] == pytest.approx(centre)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: text.replace('"radius"', '"reach"'),
        lambda text: text.replace("gp_newton", "gone"),
        lambda text: text[:100],
        lambda text: json.dumps([1]),
    ],
)
def test_a_state_that_does_not_fit_is_rebuilt(path, spoil):
    keywords = {"bounds": SQUARE, "budget": 30, "method": "gp-newton", "study": path, "rng": 0}
    minimize(interrupted(q, 10), **keywords)
    with closing(sqlite3.connect(path)) as file, file:
        (text,) = file.execute("SELECT value FROM facts WHERE name = 'search'").fetchone()
        change = "UPDATE facts SET value = ?, checksum = NULL WHERE name = 'search'"
        file.execute(change, (spoil(text),))
    r = minimize(q, **keywords)
    assert r.nfev == 30
    assert r.x == pytest.approx(MINIMUM, abs=0.01)


@pytest.mark.parametrize(
    ("changed", "why"),
    [
        ({"space": {"a": Real(0, 1), "c": Real(0, 1)}}, "'a', 'b', not the parameters 'a', 'c'"),
        ({"space": {"a": Real(0, 1), "b": Choice([0, 1])}}, "'b' as a number"),
        ({"space": None, "bounds": SQUARE}, "not 2 unnamed"),
        ({"maximize": True}, "made to minimize"),
    ],
)
def test_other_parameters_are_refused_and_nothing_changes(path, changed, why):
    keywords = {"space": {"a": Real(0, 1), "b": Real(0, 1)}, "budget": 4, "study": path}
    minimize(lambda p: p["a"], **keywords)
    before = path.read_bytes()
    with pytest.raises(StudyError, match=why):
        minimize(never, **keywords | changed)
    assert path.read_bytes() == before
    assert [file.name for file in path.parent.iterdir()] == ["run.db"]


def test_parameters_and_options_are_matched_by_name(path):
    def f(p):
        return {"a": 1, "b": 0.5, "c": 2, "d": 0}[p["kind"]] + (p["x"] - 0.3) ** 2 + p["n"]

    space = {"kind": Choice(["a", "b", "c"]), "x": Real(0, 1), "n": Integer(0, 3)}
    first = minimize(f, space=space, budget=15, study=path, rng=0)
    assert "c" in [trial.x["kind"] for trial in first.history]
    space = {"n": Integer(0, 3), "x": Real(0, 1), "kind": Choice(["d", "b", "a"])}
    second = minimize(f, space=space, budget=45, study=path)
    for result in (second, load(path)):
        assert [t.x for t in result.history[:15]] == [t.x for t in first.history]
        assert all(trial.value == f(trial.x) for trial in result.history)
        assert result.x["kind"] == "d"
    assert "c" not in [trial.x["kind"] for trial in second.history[15:]]


def test_options_of_any_type_resume(path):
    def space():
        options = [(1, 2), None, 1, True, "1", math.sin, lambda x: 1, lambda x: 2, object()]
        return {"how": Choice(options), "x": Real(0, 1)}

    def run(f, **keywords):
        declared = space()
        index = {id(option): i for i, option in enumerate(declared["how"].options)}
        r = minimize(f, space=declared, budget=25, rng=0, args=(index,), **keywords)
        return [(index[id(trial.x["how"])], trial.value) for trial in r.history]

    def f(p, index):
        return index[id(p["how"])] + p["x"]

    run(interrupted(f, 12), study=path)
    assert run(f, study=path) == run(f)
    loaded = Optimizer(study=path)
    assert "set aside" not in loaded.result().message
    assert loaded.parameters["how"].options[:5] == ((1, 2), None, 1, True, "1")
    assert loaded.parameters["how"].options[5] == "<built-in function sin>"
    with pytest.raises(StudyError, match="options of 'how'"):
        loaded.ask()


def test_constraints_hold_in_a_loaded_study(path, tmp_path):
    line = LinearConstraint([[1, 1]], 1, np.inf)
    curve = NonlinearConstraint(lambda x: x[0] + x[1], 1, np.inf)
    for name, constraint in (("line", line), ("curve", curve)):
        opt = Optimizer(bounds=SQUARE, constraints=constraint, study=tmp_path / name, rng=0)
        for seed in range(25):
            trial = opt.ask()
            opt.tell(trial, noisy(trial.x, seed))
        assert 1 - 1e-9 <= load(tmp_path / name).x.sum() < 1.3
    assert Optimizer(study=tmp_path / "line").ask().x.sum() >= 1 - 1e-9
    with pytest.raises(StudyError, match="nonlinear constraints"):
        Optimizer(study=tmp_path / "curve").ask()


def test_a_mended_objective_is_not_haunted_by_its_typo(path):
    with pytest.raises(AttributeError):
        minimize(lambda x: x.smu(), bounds=SQUARE, budget=40, study=path, rng=0)
    assert load(path).status is Status.FAILED
    r = minimize(q, bounds=SQUARE, budget=40, study=path, rng=0)
    assert r.x == pytest.approx(MINIMUM, abs=0.01)
    assert sum("smu" in (trial.error or "") for trial in r.history) == 10
    assert repr(load(path)) == repr(r)


def test_a_reached_target_stays_reached(path, upgrade):
    keywords = {"bounds": SQUARE, "target": 0.01, "noise": 0, "study": path}
    assert minimize(q, **keywords).status is Status.TARGET_REACHED
    assert minimize(never, **keywords).status is load(path).status is Status.TARGET_REACHED
    assert minimize(q, **keywords | {"target": 1e-6}).fun <= 1e-6
    upgrade()
    assert minimize(never, **keywords).status is Status.TARGET_REACHED


def test_points_too_large_for_memory_come_from_the_file(path, monkeypatch):
    monkeypatch.setattr(ledger, "MAX_KEPT_NUMBERS", 8000)
    seen = []

    def f(x):
        seen.append(x.copy())
        return float(x @ x)

    keywords = {"x0": np.ones(2000), "budget": 20, "method": "spsa", "study": path}
    minimize(interrupted(f, 11), **keywords)
    for result in (minimize(f, **keywords), load(path)):
        assert result.history[-1].row is None
        assert np.array_equal([trial.x for trial in result.history], seen)


def test_every_field_of_a_trial_comes_back(path):
    space = {"value": Real(0, 1), "n": Integer(1, 9), "kind": Choice(["=1+1", "<b>"])}
    opt = Optimizer(space=space, study=path, maximize=True, pass_seed=True)
    opt.add({"value": 2.0, "n": 11, "kind": "<b>"}, Measurement(-0.0, 0.5, [-1.0, 0.25]))
    first, second, _ = opt.ask(3)
    opt.tell(second, RuntimeError("exit 1\n\udcffstderr: ünï"))
    opt.tell(first, Measurement(1e300, None, [0.0, -2.0]))
    history = load(path).history
    assert [(t.x, t.started, t.finished, t.seed, t.err, t.constraints) for t in history] == [
        (t.x, t.started, t.finished, t.seed, t.err, t.constraints) for t in opt.history
    ]
    assert history[2].error == "RuntimeError: exit 1\n\\udcffstderr: ünï"
    frame = history.to_frame()
    assert list(frame.columns[:7]) == [
        *("x[value]", "n", "kind", "value", "err", "constraints[0]", "constraints[1]")
    ]
    assert frame["state"].tolist() == ["complete", "complete", "failed", "pending"]
    assert frame.loc[0, ["x[value]", "n", "kind", "added"]].tolist() == [2.0, 11, "<b>", True]
    assert frame["value"][1] == 1e300
    assert Optimizer(study=path).maximize
    assert Optimizer(study=path).parameters == space


def test_a_frame_of_unnamed_points_and_of_no_trials():
    r = minimize(q, bounds=SQUARE, budget=5)
    frame = r.history.to_frame()
    assert np.array_equal(frame[["x[0]", "x[1]"]], [trial.x for trial in r.history])
    assert (frame["duration"] >= 0).all()
    assert thalweg.History().to_frame().empty


@pytest.mark.parametrize("method", ["gp-newton", "bo"])
def test_a_mended_objective_gets_every_point_of_a_grid(path, method):
    keywords = {"bounds": [Integer(0, 2)] * 2, "noise": 0, "method": method, "study": path}
    assert minimize(lambda x: math.nan, **keywords).nfev == 10
    r = minimize(q, **keywords)
    assert (r.x.tolist(), r.nfev, r.status) == ([0, 0], 19, Status.EXHAUSTED)


def test_a_study_keeps_its_identity_until_the_user_replaces_it(path):
    keywords = {"bounds": SQUARE, "study": path, "method": "spsa"}
    Optimizer(identity="draft", **keywords)
    minimize(q, budget=3, identity="sim 1", **keywords)  # there were no trials yet
    assert minimize(q, budget=4, **keywords).nfev == 4
    before = path.read_bytes()
    for use in (Optimizer, lambda **more: minimize(never, **more)):
        for given in (keywords, {"study": path}):
            with pytest.raises(thalweg.IdentityError, match="'sim 1', not 'sim 2'") as raised:
                use(identity="sim 2", **given)
    assert (raised.value.saved, raised.value.given) == ("sim 1", "sim 2")
    assert path.read_bytes() == before
    Optimizer(study=path).identity = "sim 2"
    assert minimize(q, budget=6, identity="sim 2", **keywords).nfev == 6
    with pytest.raises(TypeError, match="identity must be text"):
        Optimizer(identity=2, **keywords)


def test_a_study_without_an_identity_adopts_the_first(path):
    minimize(q, bounds=SQUARE, budget=3, study=path)
    assert Optimizer(study=path).identity is None
    minimize(never, bounds=SQUARE, budget=3, study=path, identity="sim")
    assert Optimizer(study=path).identity == "sim"
