import math
from datetime import date

import numpy as np
import pytest
from scipy.optimize import LinearConstraint

import thalweg
from thalweg import Choice, Measurement, Optimizer, Real
from thalweg.base.goal import Goal, ranking, violation
from thalweg.base.outcome import Outcome


def test_a_trial_keeps_its_cost_notes_and_reports():
    search = Optimizer(bounds=[(0, 1)], rng=0)
    trial = search.ask()
    assert search.report(trial, 1, 0.9) and search.report(trial.id, 2, np.float32(0.5))
    assert search.pending[0].reports == ((1, 0.9), (2, 0.5)) and trial.reports == ()
    notes = {"operator": "B", "day": date(2026, 3, 1), "peaks": np.array([1, 2])}
    search.tell(trial, Measurement(0.4, 0.1, cost=3, notes=notes))
    notes["operator"] = "C"
    (told,) = search.history
    told.notes["peaks"].append(3)
    assert (told.value, told.err, told.cost, told.reports[-1].step) == (0.4, 0.1, 3, 2)
    assert told.notes == {"operator": "B", "day": "2026-03-01", "peaks": [1, 2]}
    row = search.history.to_frame().iloc[0]
    assert (row["cost"], row["notes[operator]"]) == (3, "B")
    with pytest.raises(ValueError, match="has been told"):
        search.report(trial, 3, 0.3)


def test_a_failure_keeps_its_cost_and_notes():
    search = Optimizer(bounds=[(0, 1)])
    trial = search.add([0.5], Measurement(math.nan, cost=2, notes={"why": "spilt"}))
    assert (trial.state, trial.cost, trial.notes) == ("failed", 2, {"why": "spilt"})


def test_a_report_says_to_stop_once_the_run_has_ended():
    search = Optimizer(bounds=[(0, 1)])
    trial = search.ask()
    search.stop()
    assert not search.report(trial, 1, 0.5)


@pytest.mark.parametrize("more", [{"cost": -1}, {"cost": "dear"}, {"notes": "text"}])
def test_bad_costs_and_notes_are_named(more):
    with pytest.raises(thalweg.ObjectiveError, match=next(iter(more))):
        Optimizer(bounds=[(0, 1)]).add([0.5], Measurement(1.0, **more))


def test_a_constraint_of_minus_infinity_is_met():
    def f(x):
        return Measurement((x[0] - 0.8) ** 2, constraints=[-math.inf if x[0] < 0.3 else x[0] - 0.6])

    r = thalweg.minimize(f, [0.1], bounds=[(0, 1)], budget=30, rng=0)
    assert all(trial.state == "complete" for trial in r.history)
    assert r.history[0].constraints == (-math.inf,) and r.x[0] == pytest.approx(0.6, abs=0.01)


def test_the_goal_turns_outcomes_into_losses_and_back():
    goal, outcome = Goal(maximize=True), Outcome((3.0,), (0.5,))
    assert (goal.loss(outcome), goal.loss_err(outcome), goal.to_values(-3.0)) == (-3, 0.5, 3)
    assert goal.meets(-3.0, target=2) and not goal.meets(-3.0, target=4)
    pairs = Goal(paired=True)
    assert pairs.loss(pairs.reversed(outcome)) - pairs.loss(outcome) == 3
    assert math.isnan(goal.loss(Outcome(error="no")))


def test_feasible_rows_rank_first_whatever_the_units_of_the_constraints():
    losses, constraints = np.array([1.0, 5, 2, 2, 0]), np.array([[1, 2e6]] * 5) * [[-1.0]]
    constraints[0, 0], constraints[4, 1] = 3, 1e6
    assert ranking(losses, violation(constraints)).tolist() == [2, 3, 1, 4, 0]
    assert ranking(losses, violation(constraints), newest=True).tolist() == [3, 2, 1, 4, 0]


def test_an_option_that_was_removed_is_data_only_when_asked():
    search = Optimizer(space={"c": Choice(["a", "b"]), "x": Real(0, 1)}, rng=0)
    with pytest.raises(ValueError, match="not one of"):
        search.add({"c": "old", "x": 0.5}, 0.0)
    assert search.add({"c": "old", "x": 0.5}, 0.0, retired=True).x["c"] == "old"
    search.add({"c": "a", "x": 0.5}, 1.0)
    assert search.parameters["c"] == Choice(["a", "b"]) and search.result().x["c"] == "a"
    assert all(trial.x["c"] != "old" for trial in search.ask(12))


@pytest.mark.parametrize(
    ("share", "counts"), [(33.3, True), (33, True), (33.33, True), (32, False)]
)
def test_a_mixture_counts_if_rounding_explains_its_sum(share, counts):
    whole = LinearConstraint([[1, 1, 1]], 100, 100)
    search = Optimizer(bounds=[(0, 100)] * 3, constraints=whole, noise=0, rng=0)
    search.add([50, 50, 0], 1.0)
    search.add([share] * 3, 0.0)
    assert search.result().x.tolist() == ([share] * 3 if counts else [50, 50, 0])
