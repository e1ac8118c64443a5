"""A hyperparameter search with the interface of `RandomizedSearchCV`."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.model_selection import ParameterGrid, RandomizedSearchCV
from sklearn.utils import Tags, check_random_state, get_tags

from thalweg.base.trial import Trial
from thalweg.integrations.sklearn.distributions import count_of, dimension
from thalweg.integrations.sklearn.evaluation import Candidate, Evaluate, Evaluator, search_task
from thalweg.running.optimizer import Optimizer
from thalweg.space.parameters import Integer

SHARED = 0.5  # of the candidates go to all the dicts of a list in turn, and the rest to the best


class ThalwegSearchCV(RandomizedSearchCV):
    """`RandomizedSearchCV`, with each candidate chosen from the scores of those before it.

    It takes the same arguments and has the same attributes and methods. `param_distributions`
    may also hold a `Real`, `Integer` or `Choice`. With several metrics, the search follows the one
    that `refit` names, or else the first.
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = get_tags(self.estimator).target_tags.multi_output
        return tags

    def _run_search(self, evaluate_candidates: Evaluate, *, callback_ctx: Any = None) -> None:
        given, random = self.param_distributions, check_random_state(self.random_state)
        spaces = [given] if isinstance(given, Mapping) else given
        branches = [_Branch(space, self.n_iter, random) for space in spaces]
        grid = sum(math.prod(map(count_of, space.values())) for space in spaces)
        with search_task(self, callback_ctx, min(grid, self.n_iter)) as task:
            evaluator = Evaluator(self, evaluate_candidates, task)
            if grid <= self.n_iter:
                evaluator.record(list(ParameterGrid(spaces)))
            else:
                self._search(branches, evaluator)

    def _search(self, branches: list["_Branch"], evaluator: Evaluator) -> None:
        tried = 0
        while tried < self.n_iter and (live := [b for b in branches if not b.optimizer.done]):
            sharing = tried < max(SHARED * self.n_iter, len(branches))
            branch = min(live, key=lambda b: len(b.optimizer.history) if sharing else -b.best)
            trials = branch.optimizer.ask(min(evaluator.batch, self.n_iter - tried))
            scores = evaluator.scores(list(map(branch.candidate, trials))) if trials else []
            for trial, score in zip(trials, scores, strict=True):
                branch.tell(trial, score)
            tried += len(trials)
        evaluator.finish()


class _Branch:
    """The search over one dict of distributions."""

    def __init__(self, space: Any, budget: int, random: np.random.RandomState) -> None:
        if not isinstance(space, Mapping):
            raise TypeError(f"param_distributions must be a dict or a list of dicts, not {space!r}")
        self.dimensions = {name: dimension(name, given, random) for name, given in space.items()}
        parameters = {name: d.parameter for name, d in self.dimensions.items()}
        for name, parameter in parameters.items():
            for parent in getattr(parameter, "when", None) or ():
                if parent in space and parameters[parent] is not space[parent]:
                    raise TypeError(f"{name!r} needs {parent!r} to be a Choice or an Integer")
        self.best = -math.inf
        # Exact, since every candidate gets the same folds and a repeat would only add a row.
        self.optimizer = Optimizer(
            space=parameters or {"nothing": Integer(0, 0)},
            budget=budget,
            noise=0,
            maximize=True,
            rng=random.randint(2**31 - 1),
        )

    def candidate(self, trial: Trial) -> Candidate:
        x = trial.x
        return {name: d.setting(x[name]) for name, d in self.dimensions.items() if name in x}

    def tell(self, trial: Trial, score: float) -> None:
        self.optimizer.tell(trial, score)
        self.best = max(self.best, score)
