"""Searches of spaces in which one parameter decides whether others exist."""

import math
import pickle

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, NonlinearConstraint

import thalweg
from thalweg import AtLeast, Choice, Integer, Levels, Measurement, Real
from thalweg.space.encoding import Encoding
from thalweg.space.space import Space
from thalweg.space.tree import Branch, tree_of

KINDS = {
    "kind": Choice(["flat", "steep", "bare"]),
    "shared": Real(0, 1),
    "a": Real(0, 1, when={"kind": "flat"}),
    "b": Real(0, 1, when={"kind": "steep"}),
}
LAYERS = {"n": Integer(1, 3)} | {f"w{k}": Real(0, 10, when={"n": AtLeast(k)}) for k in (1, 2, 3)}


def kinds(x):
    """Nine in ten random points of the best branch are worse than any point of the others."""
    shared = (x["shared"] - 0.4) ** 2
    if x["kind"] == "steep":
        return 30 * (shared + (x["b"] - 0.8) ** 2)
    return 0.5 + shared / 5 + (x.get("a", 1) - 0.3) ** 2 / 5


def distinct(history):
    return len({tuple(trial.x.items()) for trial in history})


def test_arms_and_branches_of_a_nested_tree():
    space = Space(
        space={
            "kind": Choice(["x", "y"]),
            "n": Integer(1, 1000, when={"kind": "y"}),
            "size": Levels([1, 2, 4, 8], when={"n": AtLeast(999)}),
            "rate": Real(0, 1, when={"size": [2, 4]}),
        }
    )
    tree = tree_of(space.domain)
    assert (len(tree.sizes), tree.widest) == (6, 4) and tree.counts.all()
    point = space.encode(space.read({"kind": "y", "n": 999, "size": 2, "rate": 0.1}))
    inner = Branch(space.domain, point).domain().transform
    assert (inner.low.tolist(), inner.high.tolist()) == ([999, 2, 0], [1000, 4, 1])


def test_parameters_that_can_never_exist():
    narrowed = Space(space=LAYERS | {"n": Integer(1, 2)})
    assert narrowed.free.tolist() == [True, True, True, False]
    sub = Choice(["a", "b"], when={"n": 1})
    with pytest.raises(ValueError, match=r"'w4' can never exist.* parameter 'n'"):
        Space(space=LAYERS | {"sub": sub, "w4": Real(0, 1, when={"sub": "a", "n": AtLeast(2)})})


def test_a_model_cannot_see_what_is_inactive():
    domain = Space(space=KINDS | {"c": Choice([1, 2], when={"kind": "flat"})}).domain
    U = domain.anywhere(50, np.random.default_rng(0))
    U = np.where(domain.categorical, U.round().clip(domain.lower, domain.upper), U)
    encoding = Encoding(domain, U[0], U, np.empty((50, 0)), circles=True)
    assert not np.allclose(U, domain.snap(U))
    assert np.allclose(encoding(U), encoding(domain.snap(U)))


@pytest.mark.parametrize("method", ["auto", "bo"])
def test_finds_a_branch_that_is_poor_at_random(method):
    runs = [thalweg.minimize(kinds, space=KINDS, budget=45, method=method, rng=s) for s in range(3)]
    assert np.median([r.fun for r in runs]) < 0.1
    assert all(distinct(r.history) >= r.nfev - 3 for r in runs)  # repeats look for noise


def test_success_comes_with_errors_of_the_parameters_that_exist():
    r = thalweg.minimize(kinds, space=KINDS, budget=200, tolerance=1e-6, noise=0, rng=0)
    assert r.success and r.nfev < 200
    assert r.x == pytest.approx({"kind": "steep", "shared": 0.4, "b": 0.8}, abs=1e-3)
    assert r.x_err.keys() == r.x.keys() and r.x_err["b"] < 0.01


def test_noise_does_not_choose_the_branch():
    rng = np.random.default_rng(0)
    r = thalweg.minimize(lambda x: kinds(x) + rng.normal(0, 0.05), space=KINDS, budget=90, rng=0)
    assert kinds(r.x) < 0.1 and abs(r.fun - kinds(r.x)) < 5 * r.fun_err < 0.5


@pytest.mark.parametrize(
    "constraint",
    [
        LinearConstraint([0, 1, 1, 1], ub=6),
        NonlinearConstraint(lambda x: sum(x.values()) - x["n"], -np.inf, 6),
    ],
)
def test_an_inactive_parameter_takes_no_part_in_a_known_constraint(constraint):
    def f(x):
        return abs(x["n"] - 2) * 9 + sum((x[f"w{k + 1}"] - 4) ** 2 for k in range(x["n"]))

    r = thalweg.minimize(f, space=LAYERS, constraints=constraint, budget=30, rng=0)
    assert r.x == pytest.approx({"n": 2, "w1": 3, "w2": 3}, abs=0.1)
    assert all(sum(trial.x.values()) - trial.x["n"] < 6 + 1e-9 for trial in r.history)


def test_a_measured_constraint_that_rules_out_a_branch():
    def f(x):
        return Measurement(kinds(x), constraints=[x["b"] + 0.1 if "b" in x else 0.6 - x["shared"]])

    r = thalweg.minimize(f, space=KINDS, budget=50, rng=0)
    assert r.x == pytest.approx({"kind": "flat", "shared": 0.6, "a": 0.3}, abs=0.1)


def test_a_finite_tree_is_used_up_without_repeats_even_in_batches():
    space = {"kind": Choice([0, 1, 2]), "n": Integer(1, 9, when={"kind": 0})}
    space["m"] = Choice(["x", "y", "z"], when={"kind": 1})
    r = thalweg.minimize(
        lambda x: x["kind"] + math.cos(x.get("n", 0)) + (x.get("m") == "x") / 3,
        space=space, noise=0, batch_size=4, budget=50, rng=0,
    )  # fmt: skip
    assert r.nfev == distinct(r.history) == 13 and r.x == {"kind": 0, "n": 3}


def test_auto_counts_the_parameters_that_exist_at_once():
    space = {"k": Choice(range(30))}
    space |= {f"x{k}_{i}": Real(0, 1, when={"k": k}) for k in range(30) for i in range(4)}
    r = thalweg.minimize(lambda x: sum(x.values()), space=space, budget=3, rng=0)
    assert r.method == "gp-newton (few parameters)"


def test_a_study_and_a_pickle_go_on_as_an_unbroken_run(tmp_path):
    def advanced(opt, count):
        for _ in range(count):
            opt.tell(trial := opt.ask(), kinds(trial.x))
        return opt

    settings = {"space": KINDS, "budget": 30, "rng": 0}
    half = advanced(thalweg.Optimizer(**settings), 16)
    copied = advanced(pickle.loads(pickle.dumps(half)), 8)
    advanced(thalweg.Optimizer(study=tmp_path / "s.db", **settings), 16).result()
    resumed = advanced(thalweg.Optimizer(study=tmp_path / "s.db", **settings), 8).result()
    whole = [trial.x for trial in advanced(half, 8).result().history]
    assert [t.x for t in resumed.history] == [t.x for t in copied.result().history] == whole
    mean, std = half.predict({"kind": "flat", "shared": 0.4, "a": 0.5})
    assert abs(mean - 0.508) < 0.1 + 4 * std


def test_calibrate_chooses_the_law_and_gives_the_errors_of_its_parameters():
    t = np.linspace(0.1, 3, 20)
    space = {"law": Choice(["power", "exp"]), "size": Real(0.5, 4)}
    space |= {"p": Real(0.1, 3, when={"law": "power"}), "k": Real(0.1, 3, when={"law": "exp"})}

    def simulate(x):
        return x["size"] * (np.exp(-x["k"] * t) if "k" in x else (1 + t) ** -x["p"])

    y = 2 * np.exp(-0.7 * t) + np.random.default_rng(0).normal(0, 0.01, 20)
    r = thalweg.calibrate(simulate, y, space=space, budget=60, rng=0)
    fit = thalweg.curve_fit(lambda t, size, k: size * np.exp(-k * t), t, y, [2, 1])
    assert r.x.keys() == r.x_err.keys() == {"law", "size", "k"}
    assert [r.x["size"], r.x["k"]] == pytest.approx(fit.x, rel=1e-3)
    assert [r.x_err["size"], r.x_err["k"]] == pytest.approx(fit.std, rel=0.1)


def test_a_front_that_spans_two_branches():
    def f(x):
        own = x.get("a", x.get("b", 1))
        return [x["shared"] + (own - 0.7) ** 2, 1 - x["shared"] + ("b" in x) * (x["shared"] - 0.5)]

    r = thalweg.optimize(f, space=KINDS, goals=["min", "min"], budget=25, rng=0)
    assert {"flat", "steep"} <= {point.x["kind"] for point in r.front}


@pytest.mark.parametrize("method", ["spsa", "fdsa", "conjugate-spsa", "sinusoid", "vo"])
def test_methods_without_a_model_work_or_refuse(method):
    def f(x):
        return sum(x.values())

    if method == "vo":
        assert thalweg.minimize(f, space=LAYERS, method=method, budget=300, rng=0).fun < 3
    else:
        with pytest.raises(ValueError, match="when"):
            thalweg.minimize(f, space=LAYERS, method=method)


def test_a_scikit_learn_search_sets_only_the_parameters_that_exist():
    datasets, svm = map(pytest.importorskip, ("sklearn.datasets", "sklearn.svm"))
    from thalweg.integrations.sklearn import ThalwegSearchCV

    data = datasets.load_iris(return_X_y=True)
    given = {"kernel": Choice(["rbf", "poly"]), "degree": Integer(2, 4, when={"kernel": "poly"})}
    search = ThalwegSearchCV(svm.SVC(), given, n_iter=4, cv=2, random_state=0).fit(*data)
    assert sorted(p.get("degree", 0) for p in search.cv_results_["params"]) == [0, 2, 3, 4]
    with pytest.raises(TypeError, match="needs 'kernel' to be a Choice"):
        ThalwegSearchCV(svm.SVC(), given | {"kernel": ["rbf", "poly"]}).fit(*data)
