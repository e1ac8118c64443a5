"""The search and the regressor, under scikit-learn's own checks and beside its own classes."""

import tracemalloc

import numpy as np
import pytest
from scipy import stats

pytest.importorskip("sklearn")

from sklearn import gaussian_process
from sklearn.base import BaseEstimator
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GroupKFold, KFold, RandomizedSearchCV
from sklearn.utils.estimator_checks import check_estimator

from thalweg import Choice, Integer, Real, gp
from thalweg.integrations.sklearn import GPRegressor, ThalwegSearchCV

X, Y = np.arange(12.0)[:, None], np.zeros(12)


class Bowl(BaseEstimator):
    """Scores 0 at a = 0.01, n = 7 and kind "b", and less elsewhere. It cannot fit past `limit`."""

    def __init__(self, a=0.01, n=7, kind="b", limit=np.inf):
        self.a, self.n, self.kind, self.limit = a, n, kind, limit

    def fit(self, X, y):
        if self.a > self.limit:
            raise ArithmeticError("a is too large")
        return self

    def score(self, X, y):
        return -(np.log10(self.a / 0.01) ** 2) - (self.n - 7) ** 2 / 9 - (self.kind != "b")


def search(distributions, estimator=None, n_iter=25, cv=2, **keywords):
    return ThalwegSearchCV(
        estimator or Bowl(), distributions, n_iter=n_iter, cv=cv, random_state=0, **keywords
    )


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
@pytest.mark.parametrize("model", [Ridge(), LogisticRegression()], ids=["regressor", "classifier"])
def test_the_search_passes_the_estimator_checks(model):
    name = "alpha" if isinstance(model, Ridge) else "tol"
    made = search({name: stats.loguniform(1e-5, 1e-3)}, model, n_iter=2, error_score="raise")
    assert sum(outcome["status"] == "passed" for outcome in check_estimator(made)) > 40


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_the_regressor_passes_the_estimator_checks():
    assert sum(outcome["status"] == "passed" for outcome in check_estimator(GPRegressor())) > 40


def test_the_regressor_takes_many_targets_in_the_shapes_of_scikit_learns_own():
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    points, queries = np.random.default_rng(0).random((2, 20, 2))
    targets = np.sin(points @ np.arange(6).reshape(2, 3))
    ours = GPRegressor(gp.RBF(0.3), noise=0.1, mean=0, optimize=False).fit(points, targets)
    peer = GaussianProcessRegressor(kernels.RBF(0.3), alpha=0.01, optimizer=None).fit(
        points, targets
    )
    for asked in ({"return_std": True}, {"return_cov": True}):
        pairs = zip(ours.predict(queries, **asked), peer.predict(queries, **asked), strict=True)
        for found, expected in pairs:
            np.testing.assert_allclose(found, expected, atol=1e-10, strict=True)
    assert ours.sample_y(queries, 5).shape == peer.sample_y(queries, 5).shape


class Sampled:
    def rvs(self, random_state):
        return 10 ** random_state.uniform(-4, 1)


@pytest.mark.parametrize(
    "distributions",
    [
        {"a": stats.loguniform(1e-5, 1e3), "n": stats.randint(1, 20), "kind": ["a", "b", None]},
        {"a": stats.lognorm(3), "n": stats.poisson(12)},
        {"a": np.logspace(3, -5, 33), "n": range(30)},
        {"a": Real(1e-5, 1e3, log=True), "n": Integer(1, 19), "kind": Choice(["a", "b"])},
        {"a": Sampled()},
        [{"kind": ["a"], "n": range(30)}, {"a": stats.loguniform(1e-5, 1e3), "n": range(20)}],
    ],
)
def test_finds_the_best_setting_however_it_is_declared(distributions):
    found = search(distributions, n_iter=32).fit(X, Y)
    assert found.best_score_ > -0.02
    assert found.best_estimator_.score(X, Y) == found.best_score_
    assert 20 < len(found.cv_results_["params"]) <= 32
    assert isinstance(found.best_estimator_.n, int)


def test_has_the_results_of_randomized_search_and_repeats():
    given = {"a": stats.uniform(0, 1)}
    first, second = (search(given, n_iter=6).fit(X, Y).cv_results_ for _ in range(2))
    assert first["params"] == second["params"]
    assert len(first["params"]) == 6
    assert first.keys() == RandomizedSearchCV(Bowl(), given, cv=2).fit(X, Y).cv_results_.keys()


def test_small_grids_are_tried_once_each():
    found = search([{"n": [1, 7, 9], "kind": ["a", "b"]}, {}]).fit(X, Y)
    assert len(found.cv_results_["params"]) == 7
    found = search([{"a": stats.uniform(1, 2)}, {}], n_iter=5).fit(X, Y)
    assert (found.best_params_, len(found.cv_results_["params"])) == ({}, 5)


@pytest.mark.parametrize("cv", [KFold(2, shuffle=True), GroupKFold(2, shuffle=True)])
def test_all_candidates_get_the_same_folds(cv):
    found = search({"a": stats.uniform()}, n_iter=5, cv=cv, scoring=lambda _, X, y: (X**2).sum())
    found.fit(X, Y, **({"groups": np.arange(12)} if isinstance(cv, GroupKFold) else {}))
    assert np.ptp(found.cv_results_["split0_test_score"]) == 0


def test_follows_the_metric_that_refit_names():
    scoring = {"large": lambda model, X, y: model.a, "own": lambda model, X, y: model.score(X, y)}
    found = search({"a": stats.loguniform(1e-5, 1e3)}, n_iter=12, scoring=scoring, refit="own")
    assert found.fit(X, Y).best_params_["a"] == pytest.approx(0.01, rel=0.05)


@pytest.mark.filterwarnings("ignore:One or more of the test scores")
@pytest.mark.parametrize("n_iter", [*range(4, 9), 20])
def test_candidates_that_cannot_be_fitted_get_their_rows(n_iter):
    with pytest.warns(FitFailedWarning):
        found = search({"a": stats.loguniform(1e-5, 1e3)}, Bowl(limit=0.005), n_iter).fit(X, Y)
    results = found.cv_results_
    assert np.array_equal(np.isnan(results["mean_test_score"]), results["param_a"] > 0.005)
    assert len(set(results["param_a"])) == n_iter


@pytest.mark.parametrize(
    "given",
    [range(10**7), range(10**12, -(10**12), -7), range(2**64), stats.randint(0, 2**62)],
    ids=["long", "falling", "seeds", "randint"],
)
def test_a_long_range_is_searched_without_being_listed(given):
    levels = given if isinstance(given, range) else range(2**62)
    low, high = sorted((levels[0], levels[-1]))

    def closeness(model, X, y):
        return -(((model.n - low) / (high - low) - 0.3) ** 2)

    found = search({"n": given, "limit": range(1, 10**13)}, n_iter=3, scoring=closeness)
    tracemalloc.start()
    try:
        found.fit(X, Y)
        assert tracemalloc.get_traced_memory()[1] < 2e7
    finally:
        tracemalloc.stop()
    found.set_params(param_distributions={"n": given}, n_iter=10).fit(X, Y)
    assert found.best_score_ > -1e-4
    assert all(type(p["n"]) is int and p["n"] in levels for p in found.cv_results_["params"])


class Listener:
    """A callback that notes each event, with the path to its task."""

    def __init__(self):
        self.events = []

    def setup(self, estimator, context):
        pass

    def teardown(self, estimator, context):
        pass

    def on_fit_task_begin(self, estimator, context):
        self._note("begin", context)

    def on_fit_task_end(self, estimator, context):
        self._note("end", context)

    def _note(self, event, task):
        parent = task.parent and task.parent.task_name
        self.events.append((event, parent, task.task_name, task.task_id, task.max_subtasks))


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::sklearn.exceptions.FitFailedWarning")
@pytest.mark.parametrize(
    ("given", "limit"),
    [
        ({"a": stats.loguniform(1e-5, 1e3)}, np.inf),
        ({"a": stats.loguniform(1e-5, 1e3)}, 0.005),
        ({"n": [1, 2, 3]}, np.inf),
    ],
    ids=["search", "failures", "grid"],
)
def test_callbacks_hear_what_they_would_from_randomized_search(given, limit):
    class Callback(Listener, pytest.importorskip("sklearn.callback").FitCallback):
        pass

    ours, theirs = Callback(), Callback()
    for kind, listener in ((ThalwegSearchCV, ours), (RandomizedSearchCV, theirs)):
        made = kind(Bowl(limit=limit), given, n_iter=7, cv=2, random_state=2)
        made.set_callbacks(listener).fit(X, Y)
    assert ours.events == theirs.events
    assert sum(event[1] == "search" for event in ours.events) >= 12


def test_errors_come_through():
    with pytest.raises(ValueError, match="a is too large"):
        search({"a": stats.uniform(1, 2)}, Bowl(limit=0)).fit(X, Y)
    with pytest.raises(ArithmeticError):
        search({"a": stats.uniform(1, 2)}, Bowl(limit=0), error_score="raise").fit(X, Y)
    with pytest.raises(ValueError, match="Invalid parameter 'b'"):
        search({"b": stats.uniform(1, 2)}).fit(X, Y)
    with pytest.raises(TypeError, match="parameter 'a' must be"):
        search({"a": 3}).fit(X, Y)


def test_the_regressor_agrees_with_scikit_learns():
    rng = np.random.default_rng(0)
    points, values, queries = rng.random((20, 2)), rng.normal(size=20), rng.random((4, 2))
    ours = GPRegressor(gp.RBF(0.3), noise=0.1, optimize=False).fit(points, values)
    peer = gaussian_process.GaussianProcessRegressor(
        gaussian_process.kernels.RBF(0.3), alpha=0.01, optimizer=None
    ).fit(points, values)
    for asked in ({"return_std": True}, {"return_cov": True}):
        for own, theirs in zip(*(m.predict(queries, **asked) for m in (ours, peer)), strict=True):
            assert own == pytest.approx(theirs)
    assert ours.log_marginal_likelihood_value_ == pytest.approx(peer.log_marginal_likelihood_value_)
    assert ours.sample_y(queries, 4000).mean(1) == pytest.approx(peer.predict(queries), abs=0.03)
