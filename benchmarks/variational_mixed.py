"""Variational optimisation against the cmaes package's CatCMA, on mixed and binary problems.

    python benchmarks/variational_mixed.py [FIRST_SEED]

Prints the median over ten seeds of the best value found; the least is 0 on every problem.
"""

import sys

import numpy as np

import thalweg


def sphere_and_matches(x, wrong):
    return x @ x + wrong.sum()


def rosenbrock_and_leading(x, wrong):
    valley = 100 * (x[:-1] ** 2 - x[1:]) ** 2 + (x[:-1] - 1) ** 2
    return valley.sum() + len(wrong) - np.cumprod(~wrong).sum()


def moving_centre(x, wrong):
    """The best x depends on the choices."""
    return ((x - wrong) ** 2).sum() + wrong.sum()


PROBLEMS = [  # objective, reals, choices, options, budget
    (sphere_and_matches, 5, 5, 5, 500),
    (sphere_and_matches, 20, 20, 5, 3000),
    (rosenbrock_and_leading, 5, 5, 5, 2000),
    (moving_centre, 8, 8, 4, 1500),
    (sphere_and_matches, 2, 300, 2, 3000),
]


def with_thalweg(f, start, choices, options, budget, seed):
    reals = {f"x{i}": thalweg.Real(-3, 3) for i in range(len(start))}
    space = reals | {f"c{i}": thalweg.Choice(range(options)) for i in range(choices)}

    def objective(point):
        row = np.array(list(point.values()))
        return f(row[: len(start)], row[len(start) :])

    x0 = dict(zip(reals, start, strict=True))
    result = thalweg.minimize(objective, x0, space=space, budget=budget, method="vo", rng=seed)
    return objective(result.x)


def with_catcma(f, start, choices, options, budget, seed):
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


def median_best(solve, problem, seeds):
    objective, reals, choices, options, budget = problem

    def once(seed):
        rng = np.random.default_rng([seed, 1])
        right, start = rng.integers(options, size=choices), rng.uniform(-2.4, 2.4, reals)
        return solve(lambda x, c: objective(x, c != right), start, choices, options, budget, seed)

    return np.median([once(seed) for seed in seeds])


if __name__ == "__main__":
    first = int(sys.argv[1]) if len(sys.argv) > 1 else 0
    print(f"{'problem':24}{'reals':>6}{'choices':>10}{'budget':>8}{'thalweg':>10}{'CatCMA':>10}")
    for problem in PROBLEMS:
        objective, reals, choices, options, budget = problem
        ours, theirs = (
            median_best(solve, problem, range(first, first + 10))
            for solve in (with_thalweg, with_catcma)
        )
        shape = f"{choices} × {options}"
        print(f"{objective.__name__:24}{reals:6}{shape:>10}{budget:8}{ours:10.2g}{theirs:10.2g}")
