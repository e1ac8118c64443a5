"""Tuning scikit-learn's models, on the data that come with it."""

from functools import cache

import numpy as np
from scipy.stats import loguniform, randint

from benchmarks.problems.problem import Problem, instances
from thalweg import Choice, Integer, Real


@cache
def bundled(name):
    from sklearn import datasets

    return getattr(datasets, f"load_{name}")(return_X_y=True)


def split(name, rng, train=0.6):
    X, y = bundled(name)
    fit, held = np.split(rng.permutation(len(y)), [int(train * len(y))])
    return X[fit], y[fit], X[held], y[held]


def svr_diabetes(rng):
    """The held-out squared error of a support vector regression."""
    from sklearn.svm import SVR

    X, y, X_held, y_held = split("diabetes", rng)

    def f(p):
        model = SVR(**p, coef0=1, max_iter=20_000).fit(20 * X, y)
        return np.mean((model.predict(20 * X_held) - y_held) ** 2)

    space = {
        "C": Real(0.1, 1e3, log=True),
        "gamma": Real(1e-3, 1, log=True),
        "epsilon": Real(0.1, 60, log=True),
        "degree": Integer(1, 4),
        "kernel": Choice(["rbf", "poly", "sigmoid"]),
    }
    return Problem(space, f)


def boosting_cancer(rng):
    """The held-out log loss of gradient-boosted trees."""
    from sklearn.ensemble import GradientBoostingClassifier

    X, y, X_held, y_held = split("breast_cancer", rng)

    def f(p):
        model = GradientBoostingClassifier(**p, random_state=0).fit(X, y)
        return np.logaddexp(0, (1 - 2 * y_held) * model.decision_function(X_held)).mean()

    space = {
        "learning_rate": Real(0.01, 1, log=True),
        "subsample": Real(0.3, 1),
        "n_estimators": Integer(5, 40),
        "max_depth": Integer(1, 6),
        "min_samples_leaf": Integer(1, 60, log=True),
        "max_features": Choice([1, "log2", "sqrt", 10]),
    }
    return Problem(space, f)


def neighbours_digits(rng):
    """The held-out Brier score of nearest neighbours on principal components."""
    from sklearn.neighbors import KNeighborsClassifier

    X, y, X_held, y_held = split("digits", rng, train=0.3)
    _, sizes, axes = np.linalg.svd(X - X.mean(0), full_matrices=False)

    def f(p):
        count, settings = p["components"], {k: p[k] for k in ("n_neighbors", "weights", "metric")}
        onto = axes[:count].T / sizes[:count] ** p["whitening"]
        model = KNeighborsClassifier(**settings, algorithm="brute").fit((X - X.mean(0)) @ onto, y)
        chances = model.predict_proba((X_held[:400] - X.mean(0)) @ onto)
        return ((chances - np.eye(10)[y_held[:400]]) ** 2).sum(1).mean()

    space = {
        "whitening": Real(0, 1),
        "components": Integer(2, 50),
        "n_neighbors": Integer(1, 50, log=True),
        "weights": Choice(["uniform", "distance"]),
        "metric": Choice(["euclidean", "manhattan", "chebyshev", "cosine"]),
    }
    return Problem(space, f)


def network_wine(rng):
    """The held-out log loss of a small neural network."""
    from sklearn.neural_network import MLPClassifier

    X, y, X_held, y_held = split("wine", rng, train=0.4)
    mean, std = X.mean(0), X.std(0)

    def f(p):
        model = MLPClassifier(**p, max_iter=30, random_state=0).fit((X - mean) / std, y)
        chances = model.predict_proba((X_held - mean) / std)[np.arange(len(y_held)), y_held]
        return -np.log(np.maximum(chances, 1e-15)).mean()

    space = {
        "learning_rate_init": Real(1e-4, 1, log=True),
        "alpha": Real(1e-5, 10, log=True),
        "hidden_layer_sizes": Integer(2, 64, log=True),
        "activation": Choice(["relu", "tanh", "logistic"]),
        "solver": Choice(["adam", "sgd"]),
    }
    return Problem(space, f)


def track(seed):
    return instances([svr_diabetes, boosting_cancer, neighbours_digits, network_wine], seed)


def searches():
    """A model, the distributions of its settings and its data, for a cross-validated search."""
    from sklearn.datasets import make_friedman1
    from sklearn.kernel_ridge import KernelRidge
    from sklearn.svm import SVC, SVR
    from sklearn.tree import DecisionTreeRegressor

    friedman = make_friedman1(250, n_features=5, noise=0.5, random_state=0)
    svr = {"C": loguniform(0.1, 1e4), "gamma": loguniform(0.01, 1e3)}
    svr["epsilon"] = loguniform(0.1, 100)
    svc = {"C": loguniform(0.01, 1e4), "gamma": loguniform(1e-8, 1)}
    svc["class_weight"] = [None, "balanced"]
    ridge = {"alpha": loguniform(1e-8, 10), "gamma": loguniform(1e-3, 100)}
    ridge["kernel"] = ["rbf", "laplacian"]
    tree = {"max_depth": randint(1, 15), "min_samples_leaf": randint(1, 40)}
    tree["ccp_alpha"] = loguniform(1e-4, 10)
    return {
        "SVR, diabetes": (SVR(), svr, bundled("diabetes")),
        "SVC, unscaled breast cancer": (SVC(), svc, bundled("breast_cancer")),
        "kernel ridge, Friedman": (KernelRidge(), ridge, friedman),
        "tree, Friedman": (DecisionTreeRegressor(random_state=0), tree, friedman),
    }
