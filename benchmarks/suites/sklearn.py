"""thalweg as a search of scikit-learn's."""

from collections.abc import Sequence

import numpy as np
from sklearn.model_selection import KFold, RandomizedSearchCV

from benchmarks.problems.models import searches
from benchmarks.tables import Rows
from thalweg.integrations.sklearn import ThalwegSearchCV

SEARCHES = [(RandomizedSearchCV, 40), (ThalwegSearchCV, 20), (ThalwegSearchCV, 40)]


def search(seeds: Sequence[int] = range(1, 7)) -> Rows:
    """The best cross-validated loss found, 1 − R² or the error rate, as a mean over the seeds."""

    def loss(kind, count, seed, model, distributions, data):
        folds = KFold(3, shuffle=True, random_state=seed)
        searcher = kind(
            model, distributions, n_iter=count, cv=folds, random_state=seed, refit=False
        )
        return 1 - searcher.fit(*data).best_score_

    for name, case in searches().items():
        yield {"model and data": name} | {
            f"{kind.__name__} {count}": np.mean([loss(kind, count, seed, *case) for seed in seeds])
            for kind, count in SEARCHES
        }
