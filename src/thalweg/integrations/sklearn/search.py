"""A hyperparameter search with the interface of `RandomizedSearchCV`."""

import math
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from joblib import effective_n_jobs  # type: ignore[import-untyped]
from sklearn.model_selection import ParameterGrid, RandomizedSearchCV
from sklearn.utils import Tags, check_random_state, get_tags

from thalweg.base.parameters import Integer
from thalweg.base.records import Trial
from thalweg.integrations.sklearn.distributions import dimension
from thalweg.running.optimizer import Optimizer

SHARED = 0.5  # of the candidates go to all the dicts of a list in turn, and the rest to the best

Candidate = dict[str, Any]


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

    def _run_search(self, evaluate_candidates: Callable[..., dict[str, Any]]) -> None:
        given, random = self.param_distributions, check_random_state(self.random_state)
        spaces = [given] if isinstance(given, Mapping) else given
        branches = [_Branch(space, self.n_iter, random) for space in spaces]
        listed = all(isinstance(v, Sequence | np.ndarray) for s in spaces for v in s.values())
        if listed and len(ParameterGrid(spaces)) <= self.n_iter:
            evaluate_candidates(ParameterGrid(spaces))
            return
        judge, tried = _Judge(self, evaluate_candidates), 0
        while tried < self.n_iter and (live := [b for b in branches if not b.optimizer.done]):
            sharing = tried < max(SHARED * self.n_iter, len(branches))
            branch = min(live, key=lambda b: len(b.optimizer.history) if sharing else -b.best)
            trials = branch.optimizer.ask(min(judge.batch, self.n_iter - tried))
            scores = judge.scores([branch.candidate(trial) for trial in trials]) if trials else []
            for trial, score in zip(trials, scores, strict=True):
                branch.tell(trial, score)
            tried += len(trials)
        judge.finish()


class _Branch:
    """The search over one dict of distributions."""

    def __init__(self, space: Any, budget: int, random: np.random.RandomState) -> None:
        if not isinstance(space, Mapping):
            raise TypeError(f"param_distributions must be a dict or a list of dicts, not {space!r}")
        self.dimensions = {name: dimension(name, given, random) for name, given in space.items()}
        parameters = {name: d.parameter for name, d in self.dimensions.items()}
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
        return {name: d.setting(x[name]) for name, d in self.dimensions.items()}

    def tell(self, trial: Trial, score: float) -> None:
        self.optimizer.tell(trial, score)
        self.best = max(self.best, score)


class _Judge:
    """Scores a few candidates at a time, as if scikit-learn had been given them all at once.

    scikit-learn raises if every fit of a call fails, and records none. Such candidates go in again
    with the next ones, so that they get their rows.
    """

    def __init__(self, search: ThalwegSearchCV, evaluate: Callable[..., dict[str, Any]]) -> None:
        self.search, self.evaluate = search, evaluate
        self.cv = _SameFolds(search.cv) if hasattr(search.cv, "split") else None
        self.results: dict[str, Any] = {}
        self.unrecorded: list[Candidate] = []

    @property
    def batch(self) -> int:
        """As many candidates as keep the workers busy with their folds."""
        folds = {match[0] for key in self.results if (match := re.match(r"split\d+_", key))}
        return math.ceil(effective_n_jobs(self.search.n_jobs) / len(folds)) if folds else 1

    def scores(self, candidates: list[Candidate]) -> list[float]:
        try:
            self._record(candidates)
        except ValueError as error:
            if self.search.error_score == "raise" or "fits failed" not in str(error):
                raise
            self.unrecorded += candidates
            return [math.nan] * len(candidates)
        return self._means()[-len(candidates) :].tolist()

    def finish(self) -> None:
        """Record the last failures beside a candidate that works. With none, this raises."""
        if self.unrecorded or not self.results:
            best = [self.results["params"][np.argsort(-self._means())[0]]] if self.results else []
            self._record(best)

    def _record(self, candidates: list[Candidate]) -> None:
        with warnings.catch_warnings():
            if self.results and not np.isfinite(self._means()).all():  # it has been said
                warnings.filterwarnings("ignore", "One or more of the .* scores are non-finite")
            self.results = self.evaluate([*self.unrecorded, *candidates], self.cv)
        self.unrecorded = []

    def _means(self) -> np.ndarray:
        first = next(key for key in self.results if key.startswith("mean_test_"))
        return self.results.get(f"mean_test_{self.search.refit}", self.results[first])


class _SameFolds:
    """A splitter that shuffles without a seed would give each candidate other folds."""

    def __init__(self, splitter: Any) -> None:
        self.splitter, self.folds = splitter, list[Any]()

    def split(self, *data: Any, **keywords: Any) -> list[Any]:
        self.folds = self.folds or list(self.splitter.split(*data, **keywords))
        return self.folds
