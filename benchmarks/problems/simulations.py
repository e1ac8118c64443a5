"""Stochastic simulations with large, skewed noise and a minimum far from the centre.

Each gives its number of parameters, its budget, its exact mean and one run of the simulation.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtr

from benchmarks.problems.problem import Problem


def queues(rng, stations=4, customers=200):
    """Buy service rates for M/M/1 stations, against the time that customers spend in them."""
    arrivals, prices = rng.uniform(0.5, 2, stations), rng.uniform(2, 12, stations)

    def rates(x):
        return arrivals * (1.05 + 3 * x)

    def mean(x):
        return float(prices @ rates(x) + np.sum(arrivals / (rates(x) - arrivals)))

    def draw(x, rng):
        service = rng.exponential(1 / rates(x), (customers, stations))
        # Lindley's recursion, from a first wait drawn from the steady state.
        busy = rng.random(stations) < arrivals / rates(x)
        first = busy * rng.exponential(1 / (rates(x) - arrivals))
        drift = np.cumsum(service - rng.exponential(1 / arrivals, service.shape), axis=0)[:-1]
        waits = np.vstack([first, drift + np.maximum(first, -np.minimum.accumulate(drift))])
        return float(prices @ rates(x) + arrivals @ (waits + service).mean(0))

    return stations, 300, mean, draw


def inventory(rng, items=5, days=30):
    """Stock levels under log-normal demand, where a lost sale costs far more than a leftover."""
    median, spread = rng.uniform(5, 30, items), rng.uniform(0.4, 0.7, items)
    shortage = rng.uniform(5, 20, items)

    def stock(x):
        return median * (0.5 + 11.5 * x)

    def mean(x):
        z, demand = np.log(stock(x) / median) / spread, median * np.exp(spread**2 / 2)
        lost = demand * ndtr(spread - z) - stock(x) * ndtr(-z)
        return float(np.sum(stock(x) - demand + (1 + shortage) * lost))

    def draw(x, rng):
        left = stock(x) - median * np.exp(spread * rng.standard_normal((days, items)))
        return float(np.maximum(left, -shortage * left).sum(1).mean())

    return items, 300, mean, draw


def maintenance(rng, parts=3, machines=10):
    """How often to replace parts, where a breakdown is rare and costs as much as 30 services."""
    life, wear = rng.uniform(0.8, 1.5, parts), rng.uniform(2, 4, parts)

    def cost(x, broken):
        return float(np.sum((1 + 30 * broken) / (0.05 + x)))

    def chance(x):
        return -np.expm1(-(((0.05 + x) / life) ** wear))

    def draw(x, rng):
        return cost(x, rng.binomial(machines, chance(x)) / machines)

    return parts, 200, lambda x: cost(x, chance(x)), draw


def track(seed):
    for make in (queues, inventory, maintenance):
        for repeat in range(3):
            dim, budget, mean, draw = make(np.random.default_rng([seed, repeat]))
            yield _problem(f"{make.__name__}-{repeat}", dim, budget, mean, draw)


def large(seed):
    """The same with 10 or 12 parameters, and 50 evaluations for each."""
    for make, size in ((queues, 10), (inventory, 12), (maintenance, 10)):
        for repeat in range(2):
            dim, _, mean, draw = make(np.random.default_rng([seed, repeat]), size)
            yield _problem(f"{make.__name__}-{repeat}", dim, 50 * dim, mean, draw)


def _problem(name, dim, budget, mean, draw):
    best = minimize(mean, np.full(dim, 0.2), bounds=[(0, 1)] * dim, tol=1e-13).fun
    return Problem(dim, mean, best, budget, draw, 4, name)
