"""The 24 BBOB functions, with and without noise."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from benchmarks.problems.problem import NAMED_PROBES, Problem, quantile
from thalweg import Real


def bbob(number: int, dim: int, budget: int, seed: int, max_digits: float = 6.0) -> Problem:
    import ioh

    f, name = ioh.get_problem(number, seed, dim, ioh.ProblemClass.BBOB), f"f{number}-d{dim}"
    return Problem(dim, lambda x: f(10 * x - 5), f.optimum.y, budget, None, max_digits, name)


def with_noise(p: Problem, kind: str, level: float) -> Problem:
    """`even`: Gaussian, the same everywhere. `wild`: heavy-tailed, larger far from the optimum."""
    floor = level * p.typical_gap

    def draw(x: np.ndarray, rng: np.random.Generator) -> float:
        y = p.mean(x)
        if kind == "even":
            return y + floor * rng.standard_normal()
        return y + (floor + 0.2 * (y - p.best)) * rng.standard_t(3)

    return replace(p, name=f"{p.name}-{kind}", draw=draw)


def expensive(seed: int) -> Iterator[Problem]:
    """Few evaluations, no noise: where Bayesian optimisation is at home."""
    for dim, budget in ((3, 60), (6, 120)):
        for number in range(1, 25):
            yield bbob(number, dim, budget, seed)


def moderate(seed: int) -> Iterator[Problem]:
    """100 evaluations per parameter, no noise: model-based and evolutionary solvers."""
    for dim in (4, 10):
        for number in range(1, 25):
            yield bbob(number, dim, 100 * dim, seed, max_digits=10)


def noisy(seed: int) -> Iterator[Problem]:
    for dim, budget in ((3, 200), (8, 400)):
        for number in (1, 6, 7, 8, 10, 13, 14, 15, 17, 21):
            yield with_noise(bbob(number, dim, budget, seed), "even", 0.05)
            yield with_noise(bbob(number, dim, budget, seed), "wild", 0.005)


def wide(seed: int) -> Iterator[Problem]:
    """Many parameters and noise: where SPSA and evolution strategies are at home."""
    for dim, budget in ((40, 2000), (200, 10000)):
        for number in (1, 2, 6, 7, 8, 10, 13, 14, 17):
            yield with_noise(bbob(number, dim, budget, seed), "even", 0.01)


def continuous(seed: int) -> Iterator[Problem]:
    """`expensive`, started and scored as the problems with named parameters are."""
    rng = np.random.default_rng(seed)
    for p in expensive(seed):
        start = np.array([quantile(Real(0, 1), share) for share in p.random_point(rng)])
        yield replace(p, start=start, probes=NAMED_PROBES)
