"""Small models of the jobs that people bring."""

from collections.abc import Iterator

import numpy as np

from benchmarks.problems.ising import ising_vqe
from benchmarks.problems.problem import Problem


def engine_match(seed: int, dim: int = 8, games: int = 100) -> Problem:
    """Share of games lost by a game engine whose strength peaks somewhere in the cube."""
    rng = np.random.default_rng(seed)
    peak = rng.uniform(0.2, 0.8, dim)
    mixing = np.eye(dim) + 0.3 * rng.standard_normal((dim, dim))
    elo = np.geomspace(30, 600, dim)

    def mean(x: np.ndarray) -> float:
        return float(1 / (1 + 10 ** (-(elo @ (mixing @ (x - peak)) ** 2) / 400)))

    def draw(x: np.ndarray, rng: np.random.Generator) -> float:
        return rng.binomial(games, mean(x)) / games

    return Problem(dim, mean, 0.5, 400, draw, name="match")


def robust_fit(seed: int, dim: int = 7) -> Problem:
    """Median absolute residual of a linear fit, a quarter of the rows being wrong: all kinks."""
    rng = np.random.default_rng(seed)
    rows = rng.standard_normal((60, dim)) @ (np.eye(dim) + 0.4 * rng.standard_normal((dim, dim)))
    y = rows @ rng.uniform(0.2, 0.8, dim) + 3 * rng.standard_normal(60) * (np.arange(60) < 15)
    return Problem(dim, lambda x: np.median(abs(rows @ x - y)), budget=400, name="median-fit")


def error_count(seed: int, dim: int = 10) -> Problem:
    """Misclassified points of a linear rule: piecewise constant, its gradient zero everywhere."""
    rng = np.random.default_rng(seed)
    points = rng.standard_normal((2000, dim)) * np.geomspace(0.3, 3, dim)
    labels = points @ rng.uniform(-0.3, 0.3, dim) > 0.3
    errors = lambda x: float(np.sum((points @ (x - 0.5) > 0.3) != labels))  # noqa: E731
    return Problem(dim, errors, budget=400, max_digits=3, name="error-count")


def epidemic(seed: int) -> Problem:
    """Fit four rates of an SEIR model to case counts; each run of it counts with Poisson noise."""

    def cases(x: np.ndarray) -> np.ndarray:
        contact, onset, recovery, first = np.array([0.2, 0.1, 0.05, 5]) * [6, 8, 8, 40] ** x
        s, e, i, daily = 1e4, first, 0.0, []
        for _ in range(60):
            infected, ill = s * -np.expm1(-contact * i / 1e4), onset * e
            s, e, i = s - infected, e + infected - ill, i + ill - recovery * i
            daily.append(ill)
        return np.array(daily)

    seen = cases(np.random.default_rng(seed).uniform(0.25, 0.75, 4))

    def mean(x: np.ndarray) -> float:
        expected = cases(x)
        return float(np.mean((expected - seen) ** 2 + expected))

    def draw(x: np.ndarray, rng: np.random.Generator) -> float:
        return float(np.mean((rng.poisson(cases(x)) - seen) ** 2))

    # The Poisson term moves the minimum slightly below its value at the true rates.
    return Problem(4, mean, float(seen.mean()) - 0.25, 200, draw, max_digits=4, name="epidemic")


def track(seed: int) -> Iterator[Problem]:
    for make in (ising_vqe, engine_match, robust_fit, error_count, epidemic):
        for repeat in range(3):
            problem = make(10 * seed + repeat)
            problem.name += f"-{repeat}"
            yield problem
