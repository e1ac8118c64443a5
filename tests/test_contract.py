"""What every method must do. A new method is tested here once it is in `METHODS`."""

import copy
import math

import numpy as np
import pytest

import thalweg
from thalweg import Choice, Integer, Measurement, Optimizer, Real, Status, minimize
from thalweg.methods.choose import METHODS

SQUARE = [(0, 1), (0, 1)]
MINIMUM = np.array([0.3, 0.4])
MODELS = ("auto", "gp-newton", "bo")


def q(x):
    return float(np.sum((np.asarray(x) - MINIMUM) ** 2))


@pytest.fixture(params=["auto", *METHODS])
def method(request):
    return request.param


@pytest.fixture(params=[name for name in MODELS if name in ("auto", *METHODS)])
def model(request):
    return request.param


@pytest.fixture
def budget(method):
    """Enough for a bowl in two dimensions."""
    return 50 if method in MODELS else 400


def points(result):
    return np.array([trial.x for trial in result.history])


def crash():
    raise RuntimeError("the simulator crashed")


@pytest.mark.parametrize("x0", [(0.55, 0.8), (0.9, 0.9)], ids=["start outside", "start inside"])
@pytest.mark.parametrize("fail", [lambda: math.nan, lambda: math.inf, crash])
def test_failures_are_counted_and_avoided(method, budget, fail, x0):
    r = minimize(
        lambda x: fail() if x[0] > 0.6 else q(x),
        x0,
        bounds=SQUARE,
        budget=budget,
        method=method,
        rng=0,
    )
    failed = np.array([trial.state == "failed" for trial in r.history])
    assert r.x == pytest.approx(MINIMUM, abs=0.03)
    assert np.array_equal(failed, points(r)[:, 0] > 0.6)
    assert failed.sum() < 0.3 * budget
    assert not failed.any() or f"{failed.sum()} of {r.nfev} evaluations failed" in r.message


@pytest.mark.parametrize("x0", [(0.55, 0.8), (0.7, 0.9)])
def test_a_huge_value_is_valid_and_harmless(method, budget, x0):
    def cliff(x):
        return 1e30 if x[0] > 0.6 else q(x)

    r = minimize(cliff, x0, bounds=SQUARE, budget=budget, method=method, rng=0)
    assert r.x == pytest.approx(MINIMUM, abs=0.03)
    assert r.fun == pytest.approx(0, abs=0.01)
    assert all(trial.state == "complete" for trial in r.history)


def test_a_typo_raises_early_with_its_traceback(method):
    calls = []

    def typo(x):
        calls.append(x)
        return x.smu()

    with pytest.raises(AttributeError, match="smu") as raised:
        minimize(typo, bounds=SQUARE, budget=1000, method=method, rng=0)
    assert raised.traceback[-1].name == "typo"
    assert len(calls) == 10
    assert np.ptp(calls, axis=0).min() > 0.5


def test_nothing_but_nan_stops_early(method):
    r = minimize(lambda x: math.nan, bounds=SQUARE, budget=1000, method=method, rng=0)
    assert (r.success, r.status, r.nfev) == (False, Status.FAILED, 10)
    assert math.isnan(r.fun)


@pytest.mark.parametrize(
    ("factor", "offset", "units"), [(1e-9, 0, (1, 1)), (1e9, 1e12, (1, 1)), (1, 0, (1e-6, 1e6))]
)
def test_no_default_depends_on_units(method, budget, factor, offset, units):
    units = np.array(units)
    r = minimize(
        lambda x: factor * q(x / units) + offset,
        0.8 * units,
        bounds=[(0, unit) for unit in units],
        budget=budget,
        method=method,
        rng=0,
    )
    assert r.x / units == pytest.approx(MINIMUM, abs=0.02)


def test_without_bounds_the_start_gives_the_units(method, budget):
    units = np.array([1e-6, 1e6])
    r = minimize(lambda x: q(x / units), 0.5 * units, budget=budget, method=method, rng=0)
    assert r.x / units == pytest.approx(MINIMUM, abs=0.02)


@pytest.mark.parametrize("vectorized", [False, True])
@pytest.mark.parametrize("cap", [1, 2, 7])
def test_the_budget_is_a_hard_cap(method, cap, vectorized):
    calls = []

    def f(x):
        calls.extend(np.atleast_2d(x))
        return np.sum(x**2, axis=-1)

    r = minimize(f, bounds=[(-1, 2)] * 10, budget=cap, method=method, vectorized=vectorized, rng=0)
    assert len(calls) == r.nfev == len(r.history) == cap
    assert r.x.shape == (10,)
    assert (r.success, r.status) == (False, Status.BUDGET_SPENT)


def test_no_call_falls_outside_the_box(method, budget):
    low, high = np.array([0.1, 3e-4]), np.array([0.7, 0.3])
    bounds = [(0.1, 0.7), Real(3e-4, 0.3, log=True)]
    r = minimize(
        lambda x: x[0] - np.log10(x[1]) / 5, bounds=bounds, budget=budget, method=method, rng=0
    )
    assert np.all((points(r) >= low) & (points(r) <= high))
    assert r.x == pytest.approx([0.1, 0.3], rel=0.1)
    assert r.x_err is None


def test_equal_bounds_fix_a_parameter(method, budget):
    r = minimize(q, bounds=[(0, 1), (0.4, 0.4)], budget=budget, method=method, rng=0)
    assert np.all(points(r)[:, 1] == 0.4)
    assert r.x == pytest.approx(MINIMUM, abs=0.02)


def test_with_nothing_free_the_message_says_so(method):
    r = minimize(q, bounds=[(0.5, 0.5), (0.4, 0.4)], budget=20, method=method)
    assert "Every parameter is fixed" in r.message
    assert (r.nfev, r.x.tolist(), r.fun) == (1, [0.5, 0.4], pytest.approx(0.04))


@pytest.mark.parametrize(("x0", "bounds"), [(1, (0, 1)), ([1], [(0, 1)]), (1, None)])
def test_whole_numbers_are_real_and_one_dimension_works(method, budget, x0, bounds):
    r = minimize(lambda x: (x - 0.3) ** 2, x0, bounds=bounds, budget=budget, method=method, rng=0)
    assert r.x == pytest.approx([0.3], abs=0.02)


@pytest.mark.parametrize(
    ("keywords", "named"),
    [
        ({"bounds": [(0, 1), (2, 1)]}, r"x\[1\].*above"),
        ({"x0": [0.5, math.nan], "bounds": SQUARE}, r"x\[1\].*nan"),
        ({"x0": [1.5, 0.5], "bounds": SQUARE}, r"x\[0\].*outside"),
        ({"space": {"rate": Real(0, 1, log=True)}}, "'rate'.*log"),
        ({"bounds": SQUARE, "bugdet": 5}, "bugdet"),
        ({"bounds": SQUARE, "method": "simplex"}, "simplex"),
    ],
)
def test_bad_input_is_named_before_any_evaluation(method, keywords, named):
    calls = []
    with pytest.raises((ValueError, TypeError), match=named):
        minimize(calls.append, **{"method": method} | keywords)
    assert not calls


@pytest.mark.parametrize("wrap", [np.array, lambda v: np.array([v]), lambda v: [[v]]])
def test_one_element_arrays_are_values(method, wrap):
    plain = minimize(q, bounds=SQUARE, budget=8, method=method, rng=0)
    wrapped = minimize(lambda x: wrap(q(x)), bounds=SQUARE, budget=8, method=method, rng=0)
    assert [t.value for t in wrapped.history] == [t.value for t in plain.history]


def test_a_tensor_is_a_value(method):
    torch = pytest.importorskip("torch")
    r = minimize(
        lambda x: torch.tensor(0.5, requires_grad=True), bounds=SQUARE, budget=3, method=method
    )
    assert [trial.value for trial in r.history] == [0.5] * 3


@pytest.mark.parametrize("returned", [None, "0.5", [1.0, 2.0], 1j])
def test_what_is_not_a_number_is_a_clear_error(method, returned):
    values = iter([0.1, 0.2, returned])
    with pytest.raises(thalweg.ObjectiveError, match="objective's value must be") as raised:
        minimize(lambda x: next(values), bounds=SQUARE, method=method)
    assert raised.value.result.nfev == 2


def test_the_objective_and_the_callback_cannot_spoil_the_run(method):
    def vandal(x):
        value, x[:] = q(x), -9
        return value

    def keep(result):
        kept.append((result, result.x.copy(), len(result.history)))
        result.history[-1].x[:] = -9

    x0, kept = np.array([0.8, 0.8]), []
    clean = minimize(q, x0, bounds=SQUARE, budget=25, method=method, rng=0)
    r = minimize(vandal, x0, bounds=SQUARE, budget=25, method=method, rng=0, callback=keep)
    assert np.array_equal(points(r), points(clean))
    assert np.array_equal(r.x, clean.x)
    assert x0.tolist() == [0.8, 0.8]
    assert [length for _, _, length in kept] == list(range(1, 26))
    assert all(np.array_equal(old.x, x) and len(old.history) == n for old, x, n in kept)


def test_runs_repeat_and_leave_the_global_generator_alone(method):
    settings, before = METHODS.get(method, method), np.random.get_state()[1].copy()  # noqa: NPY002
    first, second, other = (
        minimize(q, bounds=SQUARE, budget=20, method=settings, rng=seed) for seed in (5, 5, 6)
    )
    assert np.array_equal(points(first), points(second))
    assert not np.array_equal(points(first), points(other)) or method == "fdsa"
    assert np.array_equal(np.random.get_state()[1], before)  # noqa: NPY002


def test_under_noise_fun_is_the_expected_value(method):
    noise = np.random.default_rng(1)
    r = minimize(
        lambda x: q(x) + 0.3 * noise.standard_normal(),
        bounds=SQUARE,
        budget=200,
        method=method,
        rng=0,
    )
    assert 0 < r.fun_err < 0.15
    assert abs(r.fun - q(r.x)) < 3 * r.fun_err
    assert r.fun > min(trial.value for trial in r.history) + 0.3
    assert r.noise == pytest.approx(0.3, rel=0.4)


@pytest.mark.parametrize("seed", range(4))
def test_noise_with_few_values_is_recognised(method, seed):
    games = np.random.default_rng(seed)
    r = minimize(
        lambda x: games.binomial(20, 0.05 + q(x) / 2) / 20,
        bounds=SQUARE,
        budget=80,
        method=method,
        rng=seed,
    )
    assert r.noise > 0.01
    assert r.fun_err > 0


@pytest.mark.parametrize("spread", [0, 1], ids=["constant", "pure noise"])
def test_without_a_trend_nothing_is_claimed(method, spread):
    noise = np.random.default_rng(2)
    r = minimize(
        lambda x: 3 + spread * noise.standard_normal(),
        bounds=SQUARE,
        budget=100,
        method=method,
        rng=0,
    )
    assert not r.success
    assert "no trend was found" in r.message.lower()
    assert r.x_err is None
    assert abs(r.fun - 3) <= 3 * r.fun_err


def test_a_small_grid_is_used_up_without_repeats(model):
    r = minimize(
        lambda x: (x[0] - 2) ** 2 + x[1],
        bounds=[Integer(0, 2)] * 2,
        noise=0,
        budget=20,
        method=model,
        rng=0,
    )
    assert r.nfev == len({tuple(x) for x in points(r)}) == 9
    assert (r.x.tolist(), r.status) == ([2, 0], Status.EXHAUSTED)


@pytest.mark.parametrize(("noise", "most"), [(0, 9), (None, 15)])
def test_done_turns_true_as_soon_as_a_grid_is_used_up(model, noise, most):
    opt = Optimizer(bounds=[Integer(0, 2)] * 2, noise=noise, budget=40, method=model, rng=0)
    while not opt.done:
        trial = opt.ask()
        opt.tell(trial, math.pi * trial.x.sum())
    assert 9 <= opt.result().nfev <= most
    assert opt.result().status is Status.EXHAUSTED


@pytest.mark.parametrize("seed", range(1, 5))
def test_a_few_equal_games_do_not_end_a_search_among_few_options(model, seed):
    games, chances = np.random.default_rng(seed), {"a": 0.3, "b": 0.2, "c": 0.05}
    r = minimize(
        lambda p: games.random() < chances[p["kind"]],
        space={"kind": Choice(list(chances))},
        budget=30,
        method=model,
        rng=seed,
    )
    assert (r.success, r.nfev) == (False, 30)
    assert r.fun_err > 0


def test_integers_move_however_small_the_step(method, budget):
    r = minimize(
        lambda p: (p["n"] - 7) ** 2,
        {"n": 3},
        space={"n": Integer(0, 20)},
        scale=0.1,
        budget=budget,
        method=method,
        rng=0,
    )
    assert r.x == {"n": 7}
    assert all(type(trial.x["n"]) is int for trial in r.history)


def test_the_declared_order_is_kept_and_names_are_matched(method):
    order = ["z", "a", "p10", "p2"]
    opt = Optimizer(space={name: Real(i, i + 1) for i, name in enumerate(order)}, method=method)
    added = opt.add({"a": 1.5, "p2": 3.5, "p10": 2.5, "z": 0.5}, 1.0)
    assert list(added.x.items()) == [("z", 0.5), ("a", 1.5), ("p10", 2.5), ("p2", 3.5)]
    assert list(opt.ask().x) == list(opt.result().x) == order


def test_trials_are_told_in_any_order(method, budget):
    opt, shuffle = Optimizer(bounds=SQUARE, budget=budget, method=method, rng=0), 0
    while not opt.done:
        trials = opt.ask(4)
        if method in MODELS and len(opt.result().history) == 4:
            assert len({tuple(trial.x) for trial in trials}) == 4
        for i in np.random.default_rng(shuffle := shuffle + 1).permutation(len(trials)):
            opt.tell(trials[i].id if i % 2 else trials[i], q(trials[i].x))
    assert opt.result().x == pytest.approx(MINIMUM, abs=0.03)


def test_a_result_that_never_comes_holds_nothing_up(method, budget):
    opt = Optimizer([0.8, 0.8], bounds=SQUARE, budget=budget, method=method, rng=0)
    while not opt.done:
        if (trial := opt.ask()).id not in (2, 13):
            opt.tell(trial, q(trial.x))
    assert opt.result().x == pytest.approx(MINIMUM, abs=0.03)


def test_telling_twice_or_the_unknown_changes_nothing(method):
    opt, other = (Optimizer(bounds=SQUARE, method=method, rng=0) for _ in range(2))
    first, second = opt.ask(2)
    opt.tell(first, 1.0)
    for trial, why in ((first, "has been told"), (99, "unknown"), (other.ask(2)[1], "unknown")):
        with pytest.raises(ValueError, match=why):
            opt.tell(trial, 2.0)
    assert [t.state for t in opt.result().history] == ["complete", "pending"]
    assert opt.result().history[0].value == 1.0
    assert opt.pending == [second]


def test_added_rows_stay_whole(method):
    opt = Optimizer(bounds=SQUARE, budget=20, method=method, rng=0)
    rows = [
        ([0.5, 0.5], 1.0, None),
        ([0.5, 0.5], 1.2, None),
        ([0.5, 0.5], 0.9, None),
        ([0.1, 0.2], 2.0, 0.3),
        ([0.9, 0.9], math.nan, None),
        ([0.1, 0.2], 2.0, 0.1),
    ]
    for x, value, err in rows:
        opt.add(x, Measurement(value, err))
    np.testing.assert_equal([(t.x.tolist(), t.value, t.err) for t in opt.result().history], rows)
    while not opt.done:
        trial = opt.ask()
        opt.tell(trial, 1 + q(trial.x))
    assert len(opt.result().history) == 26
    assert math.isfinite(opt.result().fun)


def test_results_outside_the_bounds_inform_the_model(model):
    opt = Optimizer(bounds=[(0.2, 0.6), (0.2, 0.6)], budget=6, noise=0, method=model, rng=0)
    for x in np.random.default_rng(0).uniform(-0.2, 1, (60, 2)):
        if not np.all((x >= 0.15) & (x <= 0.65)):
            opt.add(x, q(x))
    while not opt.done:
        trial = opt.ask()
        assert np.all((trial.x >= 0.2) & (trial.x <= 0.6))
        opt.tell(trial, q(trial.x))
    assert opt.result().x == pytest.approx(MINIMUM, abs=0.02)


def test_ctrl_c_keeps_the_results(method):
    def f(x):
        if len(calls) == 12:
            raise KeyboardInterrupt
        calls.append(q(x))
        return calls[-1]

    calls = []
    r = minimize(f, bounds=SQUARE, budget=100, method=method, rng=0)
    assert (r.status, r.success, r.nfev) == (Status.INTERRUPTED, False, 12)
    assert [trial.value for trial in r.history[:12]] == calls


def test_a_periodic_parameter_wraps_round(method, budget):
    r = minimize(
        lambda p: -math.cos(p["phase"] - 6.1),
        {"phase": 0.7},
        space={"phase": Real(0, 2 * math.pi, periodic=True)},
        budget=budget,
        method=method,
        rng=0,
    )
    assert r.x["phase"] == pytest.approx(6.1, abs=0.1)
    assert all(0 <= trial.x["phase"] <= 2 * math.pi for trial in r.history)


def test_choices_are_searched_or_refused(method, budget):
    def f(p):
        return {"a": 1, "b": 0, "c": 2}[p["kind"]] + (p["x"] - 0.3) ** 2

    space = {"kind": Choice(["c", "a", "b"]), "x": Real(0, 1)}
    if method in (*MODELS, "vo"):
        r = minimize(f, space=space, budget=budget, method=method, rng=0)
        assert r.x == {"kind": "b", "x": pytest.approx(0.3, abs=0.03)}
    else:
        with pytest.raises(ValueError, match=r"(?i)choice"):
            minimize(f, space=space, method=method)


@pytest.mark.parametrize("noise", [0, 0.05])
def test_the_state_alone_continues_a_search(method, noise):
    def run(transplant):
        opt = Optimizer(bounds=SQUARE, budget=40, method=method, rng=0)
        for draw in np.random.default_rng(0).standard_normal(40):
            trial = opt.ask()
            if transplant:
                old = opt._run.driver.search
                opt._run.driver.search = opt._run.driver.selection.build(old.task)
                opt._run.driver.search.state = copy.deepcopy(old.state)
            opt.tell(trial, q(trial.x) + noise * draw)
        return points(opt.result())

    assert np.array_equal(run(transplant=True), run(transplant=False))
