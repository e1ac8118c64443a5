"""`ThalwegSearchCV` beside `RandomizedSearchCV`, on data that come with scikit-learn.

    python benchmarks/sklearn_search.py [--seeds 1 2 3]

The figure is the best cross-validated loss that a search finds, as a mean over the seeds.
"""

import argparse

import numpy as np
from scipy.stats import loguniform, randint
from sklearn import datasets
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import KFold, RandomizedSearchCV
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeRegressor
from threadpoolctl import threadpool_limits

from thalweg.integrations.sklearn import ThalwegSearchCV

SEARCHES = [(RandomizedSearchCV, 40), (ThalwegSearchCV, 20), (ThalwegSearchCV, 40)]
friedman = datasets.make_friedman1(250, n_features=5, noise=0.5, random_state=0)
CASES = {
    "SVR, diabetes": (
        SVR(),
        {
            "C": loguniform(1e-1, 1e4),
            "gamma": loguniform(1e-2, 1e3),
            "epsilon": loguniform(0.1, 100),
        },
        datasets.load_diabetes(return_X_y=True),
    ),
    "SVC, unscaled breast cancer": (
        SVC(),
        {
            "C": loguniform(1e-2, 1e4),
            "gamma": loguniform(1e-8, 1),
            "class_weight": [None, "balanced"],
        },
        datasets.load_breast_cancer(return_X_y=True),
    ),
    "kernel ridge, Friedman": (
        KernelRidge(),
        {
            "alpha": loguniform(1e-8, 10),
            "gamma": loguniform(1e-3, 100),
            "kernel": ["rbf", "laplacian"],
        },
        friedman,
    ),
    "tree, Friedman": (
        DecisionTreeRegressor(random_state=0),
        {
            "max_depth": randint(1, 15),
            "min_samples_leaf": randint(1, 40),
            "ccp_alpha": loguniform(1e-4, 10),
        },
        friedman,
    ),
}


def loss(kind, count, case, seed):
    model, distributions, data = case
    folds = KFold(3, shuffle=True, random_state=seed)
    search = kind(model, distributions, n_iter=count, cv=folds, random_state=seed, refit=False)
    return 1 - search.fit(*data).best_score_


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seeds", nargs="+", type=int, default=range(1, 7))
    seeds = parser.parse_args().seeds
    print("1 − R², or the error rate:", ", ".join(f"{kind.__name__} {n}" for kind, n in SEARCHES))
    with threadpool_limits(1):
        for name, case in CASES.items():
            means = [np.mean([loss(*search, case, seed) for seed in seeds]) for search in SEARCHES]
            print(f"{name}:", ", ".join(f"{mean:.4f}" for mean in means), flush=True)
