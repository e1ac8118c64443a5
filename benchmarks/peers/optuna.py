"""Optuna's samplers and studies. Optuna is imported on first use."""

import numpy as np

import thalweg
from benchmarks.problems.problem import reals

SAMPLERS = {"optuna_tpe": "TPESampler", "optuna_gp": "GPSampler", "random": "RandomSampler"}


def _library():
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    return optuna


def sampler(name, seed=None, **options):
    return getattr(_library().samplers, SAMPLERS[name])(seed=seed, **options)


def study(sampler=None, path=None, **options):
    storage = path and f"sqlite:///{path}"
    return _library().create_study(sampler=sampler, storage=storage, **options)


def cube(dim):
    return dict.fromkeys(reals(dim, 0, 1), _library().distributions.FloatDistribution(0, 1))


def study_of(X, y, sampler=None):
    """A study that holds these points of the unit cube and their values."""
    filled, space, create_trial = study(sampler), cube(X.shape[1]), _library().create_trial
    for x, value in zip(X.tolist(), y, strict=True):
        params = dict(zip(space, x, strict=True))
        filled.add_trial(create_trial(params=params, distributions=space, value=float(value)))
    return filled


def suggest_array(trial, dim, low=0, high=1):
    return np.array([trial.suggest_float(f"x{i}", low, high) for i in range(dim)])


class Suggested(dict):
    """A point that asks the trial for each parameter when it is first read."""

    def __init__(self, trial, space):
        self.trial, self.space = trial, space

    def __missing__(self, name):
        kind, trial = self.space[name], self.trial
        if isinstance(kind, thalweg.Choice):
            return self.setdefault(name, trial.suggest_categorical(name, kind.options))
        suggest = trial.suggest_int if isinstance(kind, thalweg.Integer) else trial.suggest_float
        return self.setdefault(name, suggest(name, kind.low, kind.high, log=kind.log))


def tune(sampler, f, x0, budget):
    """Spend the budget on the metered objective f, starting at x0."""
    problem = f.problem

    def point(trial):
        if problem.on_cube:
            return suggest_array(trial, problem.space)
        x = Suggested(trial, problem.space)
        if problem.conditional:
            problem.mean(x)  # reads the active parameters, on Optuna's clock
            return dict(x)
        return {name: x[name] for name in problem.space}

    def objective(trial):
        measured = f(point(trial))
        if not isinstance(measured, thalweg.Measurement):
            return measured
        for index, constraint in enumerate(measured.constraints):
            trial.set_constraint(str(index), constraint)
        return measured.value

    tuning = study(sampler)
    tuning.enqueue_trial(dict(zip(cube(len(x0)), x0, strict=True)) if problem.on_cube else x0)
    tuning.optimize(objective, n_trials=budget)


def tune_with_hyperband(train, space, steps, seed):
    """TPE and Hyperband on a generator of losses, until that raises."""
    optuna = _library()

    def objective(trial):
        losses = []
        for step, loss in enumerate(train(Suggested(trial, space)), 1):
            losses.append(loss)
            trial.report(loss, step)
            if step < steps and trial.should_prune():
                raise optuna.TrialPruned
        return np.nanmin([*losses, np.inf])

    tpe = sampler("optuna_tpe", seed, multivariate=True, group=True)
    pruner = optuna.pruners.HyperbandPruner(1, steps, 3)
    study(tpe, pruner=pruner, study_name=str(seed)).optimize(objective)  # the name picks brackets
