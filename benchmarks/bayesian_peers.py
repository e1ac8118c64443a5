"""Runs Optuna's samplers and thalweg on the same problem, and keeps Optuna's slow runs on disk."""

import json
import tempfile
import time
import warnings
from importlib.metadata import version
from pathlib import Path

import numpy as np

import thalweg
from thalweg import Choice, Integer, Measurement

CACHE = Path(tempfile.gettempdir()) / "thalweg-peers"


def add_arguments(parser, methods, seeds):
    parser.add_argument("--methods", nargs="+", default=methods, help="thalweg's, by name")
    parser.add_argument("--seeds", nargs="+", type=int, default=seeds)
    parser.add_argument("--fresh", action="store_true", help=f"ignore the runs kept in {CACHE}")


def cached(key, run, fresh):
    """The result of `run()`, which is plain data, from an earlier call with this key if any."""
    path = CACHE / f"optuna-{version('optuna')}-{key}.json"
    if fresh or not path.exists():
        CACHE.mkdir(exist_ok=True)
        path.write_text(json.dumps(run()))
    return json.loads(path.read_text())


class Timed:
    """A problem's `measure`, which keeps its own CPU time apart from the optimiser's."""

    def __init__(self, measure):
        self.measure, self.calls, self.start = measure, 0, time.process_time()

    def __call__(self, x):
        before = time.process_time()
        measured = self.measure(x)
        self.start += time.process_time() - before
        self.calls += 1
        return measured

    def milliseconds(self):
        return 1e3 * (time.process_time() - self.start) / self.calls


def run_thalweg(method, measure, space, start, budget, seed, batch_size=None):
    """The answer, and the milliseconds a suggestion. It is not told that there is no noise."""
    timed = Timed(measure)

    def f(x):
        value, constraints = timed(x)
        return Measurement(value, constraints=constraints)

    options = {"budget": budget, "method": method, "batch_size": batch_size, "rng": seed}
    return thalweg.minimize(f, start, space=space, **options).x, timed.milliseconds()


def run_optuna(sampler, measure, space, start, budget, seed):
    """The same for Optuna, which is told that there is no noise. Its answer is its best trial."""
    import optuna
    import torch

    torch.set_num_threads(1)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
    if sampler == "optuna-gp":
        chosen = optuna.samplers.GPSampler(seed=seed, deterministic_objective=True)
    else:
        chosen = optuna.samplers.TPESampler(seed=seed)
    study, timed, tried = optuna.create_study(sampler=chosen), Timed(measure), []

    def objective(trial):
        x = {name: _suggest(trial, name, parameter) for name, parameter in space.items()}
        value, constraints = timed(x)
        for index, constraint in enumerate(constraints):
            trial.set_constraint(str(index), constraint)
        tried.append((max([0, *constraints]), value, len(tried), x))
        return value

    study.enqueue_trial(start)
    study.optimize(objective, n_trials=budget)
    return min(tried)[-1], timed.milliseconds()


def _suggest(trial, name, parameter):
    if isinstance(parameter, Choice):
        return trial.suggest_categorical(name, parameter.options)
    suggest = trial.suggest_int if isinstance(parameter, Integer) else trial.suggest_float
    return suggest(name, parameter.low, parameter.high, log=parameter.log)


def lead(ours, theirs):
    """The mean difference of paired scores, and its standard error, as text."""
    leads = np.ravel(ours) - np.ravel(theirs)
    return f"{leads.mean():+.3f} ± {leads.std() / max(len(leads) - 1, 1) ** 0.5:.3f}"
