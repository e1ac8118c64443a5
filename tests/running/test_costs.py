"""`max_cost`: what a trial costs, and that the limit holds."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import thalweg
from thalweg import Fidelity, Measurement, NoMoreTrials, Optimizer, Real, Status, minimize

BOX = [(-1, 1)] * 2


def priced(x):
    return Measurement(float(np.sum((x - 0.3) ** 2)), cost=2.5)


@pytest.mark.parametrize("method", ["auto", "spsa", "vo"])
def test_stated_costs_are_spent_and_not_exceeded(method):
    r = minimize(priced, bounds=BOX, max_cost=31, method=method, rng=0)
    assert (r.nfev, r.cost, r.status, r.success) == (12, 30, Status.COST_SPENT, False)
    assert ("cost", "30") in r.table() and "max_cost" in r.message


def test_the_budget_still_caps_the_trials():
    r = minimize(priced, bounds=BOX, max_cost=100, budget=5, rng=0)
    assert (r.nfev, r.cost, r.status) == (5, 12.5, Status.BUDGET_SPENT)


@pytest.mark.parametrize(("dim", "method"), [(2, "spsa"), (30, "auto")])
def test_the_default_budget_does_not_end_the_run_and_the_search_plans_for_the_cost(dim, method):
    rng = np.random.default_rng(0)

    def f(x):
        return Measurement(np.sum((x - 0.3) ** 2) + 0.1 * rng.normal(), cost=0.25)

    r = minimize(f, bounds=[(-1, 1)] * dim, max_cost=500, method=method, rng=0)
    assert r.nfev == 2000
    assert np.array_equal(r.history[-1].x, r.history[-2].x)  # the closing check came at the end


def test_free_trials_get_the_default_budget():
    rng = np.random.default_rng(0)
    r = minimize(lambda x: Measurement(rng.normal(), cost=0), bounds=BOX, max_cost=1, method="spsa")
    assert (r.nfev, r.cost) == (200, 0)


def test_a_failure_costs_the_usual_and_not_its_seconds():
    opt = Optimizer(bounds=BOX, max_cost=10, rng=0)
    opt.tell(opt.ask(), Measurement(1.0, cost=4))
    opt.tell(opt.ask(), RuntimeError("crashed"))
    opt.add([0.1, 0.1], Measurement(1.0, cost=100))
    assert opt.cost == 8 and opt.done and opt.ask(3) == []
    with pytest.raises(NoMoreTrials, match="max_cost"):
        opt.ask()


def test_seconds_leave_out_the_wait_in_a_batch():
    took = []

    def f(x):
        start = time.perf_counter()
        time.sleep(0.01)
        took.append(time.perf_counter() - start)
        return float(x @ x)

    r = minimize(f, bounds=BOX, max_cost=100, budget=8, batch_size=8, rng=0)
    assert sum(took) <= r.cost < sum(trial.duration for trial in r.history) / 2


def test_pending_trials_count_in_a_shared_study(tmp_path):
    space = {"a": Real(0, 1), "mesh": Fidelity([64], cost=[3])}
    first = Optimizer(space=space, max_cost=20, study=tmp_path / "s.db", rng=0)
    second = Optimizer(study=tmp_path / "s.db")
    mine, theirs = first.ask(4), second.ask(4)
    assert (len(mine), len(theirs), first.ask(1), second.max_cost) == (4, 2, [], 20)
    for trial in mine + theirs:
        first.tell(trial.id, trial.x["a"])
    r = thalweg.load(tmp_path / "s.db")
    assert (r.cost, r.status) == (18, Status.COST_SPENT)


def test_a_study_resumes_with_a_higher_limit(tmp_path):
    keywords = {"bounds": BOX, "study": tmp_path / "s.db", "rng": 0}
    assert [minimize(priced, max_cost=c, **keywords).nfev for c in (10, 10, 20)] == [4, 4, 8]


def test_workers_keep_to_costs_that_are_known_in_advance():
    space = {"a": Real(0, 1), "mesh": Fidelity([64], cost=[1 / 27])}
    with ThreadPoolExecutor(4) as pool:
        r = minimize(lambda x: x["a"], space=space, max_cost=1 / 3, workers=pool, rng=0)
    assert r.nfev == 9


def test_the_last_curve_gets_the_steps_that_are_left():
    opt = Optimizer(bounds=BOX, steps=10, max_cost=23, rng=0)
    running, lengths = opt.ask(5), {}
    for step in range(1, 11):
        for trial in running:
            if trial.id not in lengths and not (opt.report(trial, step, 1 / step) and step < 10):
                opt.tell(trial)
                lengths[trial.id] = step
    assert lengths == {0: 10, 1: 10, 2: 3}
    assert (opt.result().cost, opt.result().status) == (23, Status.COST_SPENT)


def test_a_pair_is_paid_for_once():
    def compare(plus, minus):
        return Measurement(minus @ minus - plus @ plus, cost=2)

    r = minimize(compare, bounds=BOX, paired=True, max_cost=21, rng=0)
    assert (r.nfev, r.cost) == (10, 20)


@pytest.mark.parametrize("max_cost", [0, -1, "much", np.inf, 7])
def test_a_limit_that_pays_for_nothing_is_refused(max_cost):
    space = {"a": Real(0, 1), "mesh": Fidelity([16, 32], cost=[1, 8])}
    with pytest.raises(ValueError, match="max_cost"):
        Optimizer(space=space, max_cost=max_cost)
