"""Optuna studies that tune models: conditions, ranges that grow, and pruning."""

import math
import pickle

import numpy as np
import pytest

optuna = pytest.importorskip("optuna")

from optuna.trial import TrialState, create_trial  # noqa: E402

from thalweg.integrations.optuna import ThalwegPruner, ThalwegSampler  # noqa: E402
from thalweg.integrations.optuna.conditions import Need, conditions_of  # noqa: E402
from thalweg.integrations.optuna.outcomes import measurement  # noqa: E402

optuna.logging.set_verbosity(optuna.logging.ERROR)


def tree(trial):
    """Values are rounded, as error rates are."""
    loss = (trial.suggest_float("rate", 0, 1) - 0.3) ** 2
    if trial.suggest_categorical("kind", ["net", "forest", "none"]) == "net":
        layers = trial.suggest_int("layers", 1, 3)
        widths = [trial.suggest_int(f"width{k}", 1, 30) for k in range(layers)]
        loss += (sum(widths) - 45) ** 2 / 500
        if trial.suggest_categorical("norm", [True, False]) and layers == 2:
            loss += trial.suggest_float("eps", 0, 0.1)
    elif trial.params["kind"] == "forest":
        loss += 0.2 + trial.suggest_int("depth", 1, 9) / 100
    else:
        loss += 0.3
    if trial.params["rate"] > 0.5:
        loss += trial.suggest_float("extra", 0, 1)
    return round(loss, 2)


def test_reads_the_conditions_from_trials():
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    study.optimize(tree, n_trials=150)
    given = {name: own for trial in study.trials for name, own in trial.distributions.items()}
    assert conditions_of(study.trials, given) == {
        "layers": {"kind": Need((0,))},
        "norm": {"kind": Need((0,))},
        "depth": {"kind": Need((1,))},
        "width0": {"kind": Need((0,))},
        "width1": {"layers": Need(limits=(2, math.inf))},
        "width2": {"layers": Need(limits=(3, math.inf))},
        "eps": {"layers": Need((2,)), "norm": Need((0,))},
    }


def test_searches_a_tree_without_repeats():
    study = optuna.create_study(sampler=ThalwegSampler(seed=0))
    study.optimize(tree, n_trials=50)
    assert len({str(trial.params) for trial in study.trials}) == 50
    assert study.best_value < 0.1


@pytest.mark.parametrize("kind", ["suggest_float", "suggest_int"])
def test_a_range_that_is_widened_gets_its_trials(kind):
    def objective(trial, high):
        x, y = getattr(trial, kind)("x", 0, high), trial.suggest_float("y", 0, 1)
        return min((x / 10 - 0.4) ** 2, (x / 200 - 3) ** 2 - 1) + (y - 0.3) ** 2

    study = optuna.create_study(sampler=ThalwegSampler(seed=0))
    study.optimize(lambda trial: objective(trial, 10), n_trials=25)
    study.optimize(lambda trial: objective(trial, 1000), n_trials=30)
    assert sum(trial.params["x"] > 10 for trial in study.trials) > 12
    assert study.best_value < -0.95


def training(trial, sign=1):
    x = trial.suggest_float("x", 0, 1)
    for step in range(20):
        trial.report(sign * (value := (x - 0.3) ** 2 + 0.2 / (1 + step)), step)
        if trial.should_prune():
            raise optuna.TrialPruned
    return sign * value


@pytest.mark.parametrize(("direction", "sign"), [("minimize", 1), ("maximize", -1)])
def test_the_pruner_saves_steps_and_keeps_the_best(direction, sign):
    sampler = optuna.samplers.RandomSampler(0)
    study = optuna.create_study(sampler=sampler, pruner=ThalwegPruner(), direction=direction)
    study.optimize(lambda trial: training(trial, sign), n_trials=30)
    assert sum(len(trial.intermediate_values) for trial in study.trials) < 0.65 * 30 * 20
    assert abs(study.best_params["x"] - 0.3) < 0.03 + min(
        abs(t.params["x"] - 0.3) for t in study.trials
    )


def test_pruners_that_share_a_storage_learn_from_one_another(tmp_path):
    stored = {"storage": f"sqlite:///{tmp_path}/study.db", "study_name": "shared"}
    first = optuna.create_study(sampler=ThalwegSampler(seed=0), pruner=ThalwegPruner(), **stored)
    first.optimize(training, n_trials=6)
    second = optuna.load_study(pruner=pickle.loads(pickle.dumps(first.pruner)), **stored)
    second.enqueue_trial({"x": 1.0})
    second.optimize(training, n_trials=1)
    assert second.trials[-1].state is TrialState.PRUNED and second.trials[-1].last_step < 10
    assert np.isfinite(first.best_value)


@pytest.mark.parametrize(("complete", "expected"), [((), 15), ((1, 2), 1.5)])
def test_a_pruned_trial_counts_though_no_complete_one_has_its_step(complete, expected):
    others = [create_trial(value=v, intermediate_values={0: 15 * v, 4: 5 * v}) for v in complete]
    pruned = create_trial(state=TrialState.PRUNED, intermediate_values={2: 15})
    assert measurement(pruned, others, [], [False]).value == pytest.approx(expected)
