"""Plays one solver on one problem, and compares the scores of two."""

import contextlib
import time
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from benchmarks.peers.solvers import SOLVERS
from benchmarks.problems.problem import Problem, generator
from benchmarks.tables import Row
from thalweg import Measurement

TIE = 0.01  # digits


class BudgetSpent(BaseException):
    """Stops a solver that goes on past its budget."""


class Meter:
    """The objective as a solver sees it: counted, timed, and cut off at the budget."""

    def __init__(self, problem: Problem, limit: int, rng: np.random.Generator) -> None:
        self.problem, self.limit, self.rng = problem, limit, rng
        self.count, self.seconds = 0, 0.0
        self.best_so_far: list = []  # the best point after each evaluation
        self._record = (np.inf, np.inf)  # its violation and its value

    def __call__(self, x: Any) -> float | Measurement:
        if self.count >= self.limit:
            raise BudgetSpent
        start, x = time.process_time(), self.problem.admit(x)
        value, constraints = self.problem.measure(x, self.rng)
        rank = (max([0, *constraints]), value)
        self.best_so_far.append(
            x if rank < self._record or not self.count else self.best_so_far[-1]
        )
        self._record, self.count = min(self._record, rank), self.count + 1
        self.seconds += time.process_time() - start
        return Measurement(value, constraints=constraints) if constraints else value


@dataclass
class Run:
    answer: Any
    digits: float
    ms: float  # the solver's own CPU time for each evaluation
    meter: Meter


def play(solver: str, problem: Problem, seed: int, share: float = 1.0, **options: Any) -> Run:
    """`solver` is a name in SOLVERS, or "thalweg:" and the name of a method."""
    name, _, method = solver.partition(":")
    if name not in SOLVERS:
        raise ValueError(f"there is no solver {name!r}: use one of {', '.join(SOLVERS)}")
    options |= {"method": method} if method else {}
    rng = generator(seed, problem.name)
    x0 = rng.uniform(0.1, 0.9, problem.space) if problem.start is None else problem.start
    budget, noisy = round(share * problem.budget), problem.draw is not None
    # Under noise a solver may finish its last generation, since its answer comes only then.
    f = Meter(problem, round(1.1 * budget) if noisy else budget, rng)
    start, answer = time.process_time(), None
    with contextlib.suppress(BudgetSpent):
        answer = SOLVERS[name](f, x0, budget, noisy, seed, **options)
    overhead = time.process_time() - start - f.seconds
    on_its_word = answer is not None and (noisy or name == "thalweg")
    x = problem.admit(answer) if on_its_word else f.best_so_far[-1]
    return Run(x, problem.digits(x), 1e3 * overhead / f.count, f)


@cache
def warm_up(solver: str) -> None:
    """Play a tiny problem, so that imports are not timed."""
    play(solver, Problem(2, lambda x: x @ x, budget=15), seed=1)


def lead(ours: ArrayLike, theirs: ArrayLike) -> Row:
    """The mean difference of paired scores, its standard error, and the pairs won and lost."""
    leads = np.ravel(ours) - np.ravel(theirs)
    error = leads.std() / max(len(leads) - 1, 1) ** 0.5
    counts = {"won": sum(leads > TIE), "lost": sum(leads < -TIE)}
    return {"lead": f"{leads.mean():+.3f}", "±": f"{error:.3f}"} | counts
