"""Scores a few candidates at a time, as if scikit-learn had been given them all at once."""

import itertools
import math
import re
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from joblib import effective_n_jobs  # type: ignore[import-untyped]

Candidate = dict[str, Any]
Evaluate = Callable[..., dict[str, Any]]


class Evaluator:
    """scikit-learn raises if every fit of a call fails, and records none.

    Such candidates go in again with the next ones, so that they get their rows.
    """

    def __init__(self, search: Any, evaluate: Evaluate, task: "SearchTask | None") -> None:
        self.search, self.evaluate, self.task = search, evaluate, task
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
            self.record(candidates)
        except ValueError as error:
            if not _all_fits_failed(error):
                raise
            self.unrecorded += candidates
            return [math.nan] * len(candidates)
        return self._means()[-len(candidates) :].tolist()

    def finish(self) -> None:
        """Record the last failures beside a candidate that works. With none, this raises."""
        if self.unrecorded and self.results:
            self.unrecorded.append(self.results["params"][np.argsort(-self._means())[0]])
        if self.unrecorded or not self.results:
            self.record([])

    def record(self, candidates: list[Candidate]) -> None:
        keywords = {}
        if self.task is not None:
            self.task.repeats = len(self.unrecorded) * self.search.n_splits_
            keywords["callback_ctx"] = self.task
        with warnings.catch_warnings():
            if self.results and not np.isfinite(self._means()).all():  # it has been said
                warnings.filterwarnings("ignore", "One or more of the .* scores are non-finite")
            self.results = self.evaluate([*self.unrecorded, *candidates], self.cv, **keywords)
        self.unrecorded = []

    def _means(self) -> np.ndarray:
        first = next(key for key in self.results if key.startswith("mean_test_"))
        return self.results.get(f"mean_test_{self.search.refit}", self.results[first])


class SearchTask:
    """The callbacks' context for the search, in which each call numbers its fits from 0.

    It numbers them on across calls, and leaves out the first `repeats` of a call, which callbacks
    have heard of. So they see the tree of tasks that `RandomizedSearchCV` gives them.
    """

    def __init__(self, context: Any) -> None:
        self.context, self.repeats, self._ids = context, 0, itertools.count()

    def subcontext(self, task_name: str, task_id: int) -> Any:
        if task_id < self.repeats:
            return None
        return self.context.subcontext(task_name, task_id=next(self._ids))


@contextmanager
def search_task(search: Any, root: Any, candidates: int) -> Iterator[SearchTask | None]:
    """`root` is the context of the whole fit, or None before scikit-learn 1.9."""
    if root is None:
        yield None
        return
    fits = candidates * search.n_splits_
    context = root.subcontext("search", max_subtasks=fits, sequential_subtasks=False)
    context.call_on_fit_task_begin(estimator=search)
    yield SearchTask(context)
    context.call_on_fit_task_end(estimator=search)


def _all_fits_failed(error: ValueError) -> bool:
    """That has no exception class of its own, so it is known by where it is raised."""
    return traceback.extract_tb(error.__traceback__)[-1].name == "_warn_or_raise_about_fit_failures"


class _SameFolds:
    """A splitter that shuffles without a seed would give each candidate other folds."""

    def __init__(self, splitter: Any) -> None:
        self.splitter, self.folds = splitter, list[Any]()

    def split(self, *data: Any, **keywords: Any) -> list[Any]:
        self.folds = self.folds or list(self.splitter.split(*data, **keywords))
        return self.folds
