"""`ThalwegSampler` in real Optuna studies."""

import math
import pickle
import time

import numpy as np
import pytest

optuna = pytest.importorskip("optuna")

from optuna.trial import TrialState, create_trial  # noqa: E402

import thalweg  # noqa: E402
from thalweg.integrations.optuna import ThalwegSampler  # noqa: E402
from thalweg.integrations.optuna.outcomes import measurement  # noqa: E402

optuna.logging.set_verbosity(optuna.logging.ERROR)


def bowl(trial):
    x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
    return (x - 0.3) ** 2 + (y - 0.4) ** 2


def new_study(seed=0, **keywords):
    return optuna.create_study(sampler=ThalwegSampler(seed=seed), **keywords)


def run(objective, trials, **keywords):
    study = new_study(**keywords)
    study.optimize(objective, n_trials=trials, catch=ZeroDivisionError)
    return study


def points(study):
    return [tuple(trial.params.values()) for trial in study.trials]


@pytest.mark.parametrize(("direction", "sign"), [("minimize", 1), ("maximize", -1)])
def test_finds_the_optimum_in_either_direction(direction, sign):
    study = run(lambda trial: sign * bowl(trial), 22, direction=direction)
    assert abs(study.best_value) < 1e-6


@pytest.mark.parametrize("method", ["auto", "bo", "spsa"])
def test_a_study_tries_the_points_of_minimize(method):
    sampler = ThalwegSampler(seed=3, n_trials=12, periodic="y", method=method)
    study = optuna.create_study(sampler=sampler)
    study.optimize(bowl, n_trials=12)
    result = thalweg.minimize(
        lambda x: bowl(optuna.trial.FixedTrial(x)),
        space={"x": (0, 1), "y": thalweg.Real(0, 1, periodic=True)},
        budget=12,
        method=method,
        rng=3,
    )
    assert [trial.params for trial in study.trials] == [trial.x for trial in result.history]


@pytest.mark.filterwarnings("ignore:Fixed parameter")
@pytest.mark.parametrize("n", [3, 12])
def test_a_first_trial_off_the_grid_or_out_of_range(n):
    study = new_study()
    study.enqueue_trial({"n": n})
    study.optimize(lambda trial: abs(trial.suggest_int("n", 0, 10, step=2) - 6), n_trials=9)
    assert study.best_params == {"n": 6}


def test_every_kind_of_parameter_stays_in_its_distribution():
    def objective(trial):
        rate = trial.suggest_float("rate", 1e-5, 1, log=True)
        share = trial.suggest_float("share", 0.1, 0.9, step=0.1)
        width = trial.suggest_int("width", 1, 512, log=True)
        depth = trial.suggest_int("depth", 2, 20, step=3)
        kind = trial.suggest_categorical("kind", [None, "a", 1.5])
        trial.suggest_int("fixed", 4, 4)
        trial.suggest_int("seed", 0, 2**53)
        terms = [math.log10(rate) + 3, 5 * (share - 0.3), math.log2(width) - 5, (depth - 8) / 3]
        return sum(term**2 for term in terms) + (kind is not None)

    study = run(objective, 50)
    for trial in study.trials:
        create_trial(params=trial.params, distributions=trial.distributions, value=0)  # validates
    assert study.best_value < 0.3
    assert [type(study.best_params[name]) for name in ("rate", "width")] == [float, int]


def test_a_seed_repeats_and_a_pickled_sampler_carries_on():
    whole, broken = run(bowl, 10), run(bowl, 5)
    broken.sampler = pickle.loads(pickle.dumps(broken.sampler))
    broken.optimize(bowl, n_trials=5)
    assert points(whole) == points(broken) != points(run(bowl, 10, seed=1))


@pytest.mark.parametrize("fault", ["raise", "nan", "inf", "prune"])
def test_steers_away_from_failures_that_begin_with_the_first_trial(fault):
    def objective(trial):
        if trial.suggest_float("x", 0, 1) < 0.45:
            return bowl(trial)
        if fault == "prune":
            raise optuna.TrialPruned
        return 1 / 0 if fault == "raise" else float(fault)

    assert run(objective, 35).best_value < 1e-4


@pytest.mark.parametrize("pruner", ["MedianPruner", "HyperbandPruner"])
def test_pruned_trials_inform_the_search(pruner):
    def objective(trial):
        for step in range(4):
            trial.report(10 * bowl(trial) + 5 / (1 + step), step)  # not the objective's own scale
            if trial.should_prune():
                raise optuna.TrialPruned
        return bowl(trial)

    study = run(objective, 35, pruner=getattr(optuna.pruners, pruner)(), study_name="pruned")
    assert study.get_trials(states=[TrialState.PRUNED])
    assert study.best_value < 1e-4


@pytest.mark.parametrize(
    ("maximize", "reported", "expected"),
    [(False, 15, 1.5), (False, 40, 4), (False, 0, 1), (True, 0, 0), (True, 40, 2)],
)
def test_a_pruned_trial_is_placed_among_the_complete_ones(maximize, reported, expected):
    complete = [create_trial(value=v, intermediate_values={3: 10 * v}) for v in (2, 1)]
    pruned = create_trial(state=TrialState.PRUNED, intermediate_values={3: reported})
    assert measurement(pruned, complete, [], [maximize]).value == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore:Fixed parameter")
def test_enqueued_trials_run_as_given_and_count_where_they_ran():
    study = run(bowl, 6)
    for given in ({"x": 0.9, "y": 0.9}, {"x": 0.95}, {"x": 1.5, "y": 0.1}):
        study.enqueue_trial(given)
    study.optimize(bowl, n_trials=20)
    assert [point[0] for point in points(study)[6:9]] == [0.9, 0.95, 1.5]
    assert study.best_value < 1e-6


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
def test_a_parameter_that_is_fixed_for_a_while():
    study = run(bowl, 6)
    own = study.sampler
    study.sampler = optuna.samplers.PartialFixedSampler({"x": 0.9}, own)
    study.optimize(bowl, n_trials=12)
    assert min(trial.value for trial in study.trials[6:]) == pytest.approx(0.36, abs=1e-6)
    study.sampler = own
    study.optimize(bowl, n_trials=18)
    assert study.best_value < 1e-6


def test_takes_over_a_stored_study_with_a_trial_left_running(tmp_path):
    stored = {"storage": f"sqlite:///{tmp_path}/study.db", "study_name": "old"}
    old = optuna.create_study(sampler=optuna.samplers.RandomSampler(0), **stored)
    old.optimize(bowl, n_trials=10)
    bowl(old.ask())
    study = optuna.load_study(sampler=ThalwegSampler(seed=0), **stored)
    study.optimize(bowl, n_trials=12)
    assert study.best_value < 1e-5 < min(trial.value for trial in study.trials[:10])


def test_a_range_narrowed_between_runs_keeps_the_earlier_results():
    def narrowed(trial):
        x, y = trial.suggest_float("x", 0.35, 0.5), trial.suggest_float("y", 0, 1)
        return (x - 0.3) ** 2 + (y - 0.4) ** 2

    study = run(bowl, 12)
    study.optimize(narrowed, n_trials=10)
    later = study.trials[12:]
    assert all(0.35 <= trial.params["x"] <= 0.5 for trial in later)
    assert min(trial.value for trial in later) == pytest.approx(0.05**2, abs=1e-5)


def test_a_range_that_depends_on_another_parameter():
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        y = trial.suggest_float("y", 0, 1 - x)
        assert y <= 1 - x
        return (x - 0.3) ** 2 + (y - 0.4) ** 2

    assert run(objective, 35).best_value < 1e-5


def test_conditional_parameters():
    def objective(trial):
        shared = (trial.suggest_float("shared", -1, 1) - 0.2) ** 2
        kind = trial.suggest_categorical("kind", ["a", "b", "c"])
        return shared + (trial.suggest_float(kind, -1, 1) + 0.4) ** 2 + 0.5 * (kind != "c")

    study = run(objective, 50)
    assert study.best_params == pytest.approx({"shared": 0.2, "kind": "c", "c": -0.4}, abs=0.02)


def test_threads_get_different_points():
    def slow(trial):
        value = bowl(trial)
        time.sleep(0.01)
        return value

    study = optuna.create_study(sampler=ThalwegSampler(noise=0))
    study.optimize(slow, n_trials=48, n_jobs=4)
    assert len(set(points(study)[:16])) == 16
    assert study.best_value < 1e-3


def test_two_samplers_with_one_seed_share_a_study():
    stored = {"storage": optuna.storages.InMemoryStorage(), "study_name": "shared"}
    studies = [new_study(load_if_exists=True, **stored) for _ in range(2)]
    for _ in range(14):
        trials = [study.ask() for study in studies]
        for study, trial, value in zip(studies, trials, list(map(bowl, trials)), strict=True):
            study.tell(trial, value)
    assert len(set(points(studies[0])[:14])) >= 13
    assert studies[0].best_value < 1e-4


def test_constraints_are_honoured():
    def objective(trial):
        value = bowl(trial)
        trial.set_constraint("sum", 1 - trial.params["x"] - trial.params["y"])
        return value

    assert run(objective, 30).best_params == pytest.approx({"x": 0.45, "y": 0.55}, abs=0.01)


def test_constraints_with_many_parameters():
    def objective(trial):
        x = np.array([trial.suggest_float(f"x{i}", 0, 1) for i in range(60)])
        trial.set_constraint("sum", 29 - x.sum())
        return x @ x

    assert len(set(points(run(objective, 5)))) == 5


def test_goes_on_past_its_plan_and_past_the_end_of_a_grid():
    study = optuna.create_study(sampler=ThalwegSampler(seed=0, n_trials=3, noise=0))
    study.optimize(lambda trial: (trial.suggest_int("n", 1, 7) - 2) ** 2, n_trials=13)
    assert np.ravel(points(study)).tolist()[7:] == [2] * 6
    assert len(set(points(study))) == 7


def test_one_sampler_serves_a_new_study_of_the_same_name():
    sampler = ThalwegSampler(seed=0)
    for objective in (lambda trial: trial.suggest_float("x", 5, 6), bowl):
        study = optuna.create_study(sampler=sampler, study_name="same")
        study.optimize(objective, n_trials=22)
    assert study.best_value < 1e-6


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="unknown method"):
        ThalwegSampler(method="tpe")
    study = optuna.create_study(sampler=ThalwegSampler(periodic=["n"]))
    with pytest.raises(ValueError, match="'n' is periodic"):
        study.optimize(lambda trial: trial.suggest_int("n", 0, 9), n_trials=2)
    study = optuna.create_study(sampler=ThalwegSampler(method="spsa"), directions=["minimize"] * 2)
    with pytest.raises(ValueError, match="use 'auto', 'ehvi' or 'evolution'"):
        study.ask().suggest_float("x", 0, 1)


def test_several_directions():
    def objective(trial):
        x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
        trial.set_constraint("room", x - 0.8)
        return x, (1 - x) ** 2 + 2 * (y - 0.3) ** 2 + 0 / (trial.number != 4)

    study = run(objective, 25, directions=["maximize", "minimize"])
    assert study.best_trials[-1].params == pytest.approx({"x": 0.8, "y": 0.3}, abs=0.02)
