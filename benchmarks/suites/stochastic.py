"""The methods without a model, each on its own ground."""

from collections.abc import Sequence

import numpy as np

import thalweg
from benchmarks.problems import shapes
from benchmarks.problems.problem import reals
from benchmarks.tables import Rows

QUARTIC = [(0.0, 1000), (0.0, 5000), (1e-6, 5000), (1e-3, 5000), (0.1, 5000)]  # noise, budget
MIXED = [  # objective, reals, choices, options, budget
    (shapes.sphere_and_matches, 5, 5, 5, 500),
    (shapes.sphere_and_matches, 20, 20, 5, 3000),
    (shapes.rosenbrock_and_leading, 5, 5, 5, 2000),
    (shapes.moving_centre, 8, 8, 4, 1500),
    (shapes.sphere_and_matches, 2, 300, 2, 3000),
]


def quartic(seeds: Sequence[int] = range(5)) -> Rows:
    """The median loss in ten dimensions, which is 4.18 at the start and 0 at the minimum."""

    def loss(method, noise, budget, seed):
        rng, start = np.random.default_rng([seed, 1]), np.ones(10)

        def noisy(f):
            return lambda x: f(x) + noise * rng.standard_normal(len(x))

        keywords = {"budget": budget, "rng": seed}
        if method == "gradients":
            gradient = noisy(shapes.skewed_quartic_gradient)
            r = thalweg.minimize_from_gradients(gradient, start, **keywords)
        else:
            f = noisy(shapes.skewed_quartic)
            r = thalweg.minimize(f, start, method=method, vectorized=True, **keywords)
        return shapes.skewed_quartic(r.x)

    methods = ["fdsa", "spsa", "2spsa", "conjugate-spsa", "gradients"]
    for noise, budget in QUARTIC:
        ends = {m: np.median([loss(m, noise, budget, seed) for seed in seeds]) for m in methods}
        yield {"noise": noise, "budget": budget} | ends


def variational(seeds: Sequence[int] = range(10)) -> Rows:
    """The median of the best value found on mixed and binary problems; the least is 0 on each."""

    def best(solve, seed, objective, dim, choices, options, budget):
        rng = np.random.default_rng([seed, 1])
        right, start = rng.integers(options, size=choices), rng.uniform(-2.4, 2.4, dim)
        return solve(lambda x, c: objective(x, c != right), start, choices, options, budget, seed)

    for case in MIXED:
        objective, dim, choices, options, budget = case
        row = {"problem": objective.__name__, "reals": dim, "choices": f"{choices} × {options}"}
        solvers = {"thalweg": _with_thalweg, "CatCMA": _with_catcma}
        ends = {name: np.median([best(f, s, *case) for s in seeds]) for name, f in solvers.items()}
        yield row | {"budget": budget} | ends


def _with_thalweg(f, start, choices, options, budget, seed):
    continuous = reals(len(start), -3, 3)
    space = continuous | {f"c{i}": thalweg.Choice(range(options)) for i in range(choices)}

    def objective(point):
        row = np.array(list(point.values()))
        return f(row[: len(start)], row[len(start) :])

    x0 = dict(zip(continuous, start, strict=True))
    result = thalweg.minimize(objective, x0, space=space, budget=budget, method="vo", rng=seed)
    return objective(result.x)


def _with_catcma(f, start, choices, options, budget, seed):
    from cmaes import CatCMA

    bounds = np.tile([-3.0, 3.0], (len(start), 1))
    optimizer = CatCMA(start, 1.2, np.full(choices, options), bounds=bounds, seed=seed)
    best = np.inf
    for _ in range(-(-budget // optimizer.population_size)):
        asked = [optimizer.ask() for _ in range(optimizer.population_size)]
        told = [((x, c), f(x, c.argmax(1))) for x, c in asked]
        optimizer.tell(told)
        best = min(best, *(value for _, value in told))
    return best
