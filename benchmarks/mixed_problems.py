"""Problems with mixed parameters, and with measured constraints. A seed makes each instance."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from thalweg import Choice, Integer, Real
from thalweg.space.space import Space

MOST_DIGITS = 6.0


@dataclass
class Problem:
    """`f` takes a dict and returns a value, or a value and constraints that should be at most 0."""

    space: dict
    f: Callable
    best: float = 0.0  # for a real model, a loss that nothing reaches
    budget: int = 60

    def measure(self, x):
        with warnings.catch_warnings(action="ignore"):  # such as a fit that has not converged
            returned = self.f(x)
        value, constraints = returned if isinstance(returned, tuple) else (returned, [])
        return float(value), [float(c) for c in constraints]

    def random_points(self, count, rng):
        space = Space(space=self.space)
        cube = rng.random((count, space.domain.dim))
        return [space.present(row) for row in space.decode(space.domain.from_cube(cube))]

    @cached_property
    def typical_gap(self):
        points = self.random_points(15, np.random.default_rng(0))
        return float(np.median([abs(self.measure(x)[0] - self.best) for x in points]))

    def digits(self, x):
        """Powers of ten by which x is nearer the best value than a random x; 0 if infeasible."""
        value, constraints = self.measure(x)
        if max(constraints, default=0) > 0:
            return 0.0
        gap = max(value - self.best, 1e-300)
        return float(np.clip(math.log10(self.typical_gap / gap), 0, MOST_DIGITS))


def reals(count, low, high):
    return {f"x{i}": Real(low, high) for i in range(count)}


def vector(p, prefix):
    return np.array([value for name, value in p.items() if name.startswith(prefix)], float)


def shuffled(options, rng):
    return Choice([options[i] for i in rng.permutation(len(options))])


def branin_variants(rng):
    """Branin's function, moved and raised differently by each of four options."""
    variants = {name: (rng.uniform(-1, 1, 2), 2.0 * k) for k, name in enumerate("abcd")}
    count = rng.integers(2, 10)

    def f(p):
        shift, penalty = variants[p["variant"]]
        a, b = np.array([p["a"], p["b"]]) - shift
        valley = (b - 5.1 * a * a / (4 * math.pi**2) + 5 * a / math.pi - 6) ** 2
        branin = valley + 10 * (1 - 1 / (8 * math.pi)) * math.cos(a) + 10
        return branin + penalty + 0.5 * abs(p["n"] - count)

    space = {"a": Real(-5, 10), "b": Real(0, 15), "n": Integer(1, 10)}
    return Problem(space | {"variant": shuffled("abcd", rng)}, f, best=5 / (4 * math.pi))


def ackley_choices(rng):
    """Ackley's function, with three of its five inputs given as unordered options."""
    centre, levels = rng.uniform(-0.5, 0.5, 2), [-1.0, -0.5, 0.0, 0.5, 1.0]

    def f(p):
        v = np.append(vector(p, "x") - centre, vector(p, "c"))
        ripple = math.exp(np.cos(2 * math.pi * v).mean())
        return 20 + math.e - 20 * math.exp(-0.2 * math.sqrt(v @ v / 5)) - ripple

    choices = {f"c{i}": shuffled(levels, rng) for i in range(3)}
    return Problem(reals(2, -1, 1) | choices, f, budget=100)


def rosenbrock_integers(rng):
    """Rosenbrock's valley in six inputs, every other one on a grid."""
    centre, level = rng.uniform(-1, 1, 3), rng.integers(3, 13, 3)

    def f(p):
        v = 1 + np.column_stack([vector(p, "x") - centre, (vector(p, "n") - level) / 4]).ravel()
        return np.sum(100 * (v[1:] - v[:-1] ** 2) ** 2 + (1 - v[:-1]) ** 2)

    return Problem(reals(3, -2, 2) | {f"n{i}": Integer(0, 15) for i in range(3)}, f, budget=100)


def every_kind(rng):
    """A tilted bowl in a real, a log, a periodic, two integer and two categorical parameters."""
    x, rate, phase = rng.uniform(0.2, 0.8), 10 ** rng.uniform(-4, -1), rng.uniform(0, 2 * math.pi)
    depth, width = rng.integers(2, 9), 2 ** rng.integers(4, 9)
    mixing = np.eye(5) + 0.4 * rng.standard_normal((5, 5))

    def f(p):
        v = [3 * (p["x"] - x), math.log10(p["rate"] / rate) / 2, math.sin(p["phase"] - phase)]
        v = mixing @ [*v, (p["depth"] - depth) / 3, math.log2(p["width"] / width) / 2]
        return (v @ v + 1 - math.cos(p["phase"] - phase)) * (1 + p["mode"]) + 0.3 * p["kind"]

    space = {
        "x": Real(0, 1),
        "rate": Real(1e-5, 1, log=True),
        "phase": Real(0, 2 * math.pi, periodic=True),
        "depth": Integer(1, 9),
        "width": Integer(8, 512, log=True),
        "mode": shuffled([0, 1, 2], rng),
        "kind": shuffled([0, 1, 2, 4], rng),
    }
    return Problem(space, f, budget=100)


def switched_functions(rng):
    """Each option is another function with its minimum elsewhere, so little carries over."""
    shapes = {
        "cone": lambda v: 2 * np.linalg.norm(v) + 0.5,
        "bowl": lambda v: 3 * v @ v + 0.3,
        "well": lambda v: 2 - 2 * math.exp(-2 * v @ v),
    }
    centres, count = {name: rng.uniform(-0.6, 0.6, 3) for name in shapes}, rng.integers(1, 6)

    def f(p):
        return shapes[p["shape"]](vector(p, "x") - centres[p["shape"]]) + (p["n"] - count) ** 2 / 20

    space = reals(3, -1, 1) | {"n": Integer(0, 6), "shape": shuffled(list(shapes), rng)}
    return Problem(space, f, budget=80)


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


def wavy_boundary(rng):
    """A plane under two constraints, with three local minima (Gramacy and others, 2016)."""

    def f(p):
        a, b = vector(p, "x")
        wave = 1.5 - a - 2 * b - 0.5 * math.sin(2 * math.pi * (a * a - 2 * b))
        return a + b, [wave, a * a + b * b - 1.5]

    return Problem(reals(2, 0, 1), f, best=0.599788052, budget=50)


def small_islands(rng):
    """Under 2% of the square is feasible (Gardner and others, 2014)."""

    def f(p):
        a, b = vector(p, "x")
        return math.sin(a) + b, [math.sin(a) * math.sin(b) + 0.95]

    return Problem(reals(2, 0, 6), f, best=math.asin(0.95) - 1, budget=50)


def spring(rng):
    """The lightest spring within limits on deflection, stress, surge and diameter."""

    def f(p):
        d, D, n = p["wire"], p["coil"], p["turns"]
        stress = (4 * D * D - d * D) / (12566 * (D * d**3 - d**4)) + 1 / (5108 * d * d)
        limits = [D**3 * n / (71785 * d**4), 140.45 * d / (D * D * n)]
        return (n + 2) * D * d * d, [1 - limits[0], stress - 1, 1 - limits[1], (D + d) / 1.5 - 1]

    space = {"wire": Real(0.05, 0.2), "coil": Real(0.25, 1.3), "turns": Real(2, 15)}
    return Problem(space, f, best=0.0126652328)


def pressure_vessel(rng):
    """The cheapest vessel of a given volume, from plate in sixteenths of an inch."""

    def f(p):
        shell, head, r, length = p["shell"] / 16, p["head"] / 16, p["radius"], p["length"]
        cost = 0.6224 * shell * r * length + 1.7781 * head * r * r
        cost += shell * shell * (3.1661 * length + 19.84 * r)
        volume = math.pi * r * r * (length + 4 * r / 3)
        return cost, [0.0193 * r - shell, 0.00954 * r - head, 1 - volume / 1_296_000]

    plates = {"shell": Integer(1, 99), "head": Integer(1, 99)}
    return Problem(plates | {"radius": Real(10, 200), "length": Real(10, 200)}, f, best=6059.714335)


TRACKS = {
    "mixed": [branin_variants, ackley_choices, rosenbrock_integers, every_kind, switched_functions],
    "models": [svr_diabetes, boosting_cancer, neighbours_digits, network_wine],
    "constrained": [wavy_boundary, small_islands, spring, pressure_vessel],
}
