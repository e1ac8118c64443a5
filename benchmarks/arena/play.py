"""One solver on one problem."""

import contextlib
import time
import zlib
from functools import partial

import numpy as np
from solvers import SOLVERS


class BudgetSpent(BaseException):
    """Stops a solver that goes on past its budget."""


class Meter:
    """The objective as a solver sees it: counted, timed, and cut off at the budget."""

    def __init__(self, problem, limit, rng):
        self.problem, self.limit, self.rng = problem, limit, rng
        self.count, self.seconds = 0, 0.0
        self.lowest, self.lowest_x = np.inf, np.full(problem.dim, 0.5)

    def __call__(self, x):
        if self.count >= self.limit:
            raise BudgetSpent
        start = time.process_time()
        x = np.clip(np.asarray(x, float).ravel(), 0, 1)
        y = float(self.problem.draw(x, self.rng) if self.problem.draw else self.problem.mean(x))
        self.count += 1
        if y < self.lowest:
            self.lowest, self.lowest_x = y, x
        self.seconds += time.process_time() - start
        return y


def play(solver, problem, seed, share):
    """The digits gained, the evaluations made and the solver's own milliseconds for each.

    `solver` is a name in SOLVERS, or "thalweg:" and the name of a method.
    """
    name, _, method = solver.partition(":")
    solve = partial(SOLVERS[name], method=method) if method else SOLVERS[name]
    rng = np.random.default_rng([seed, zlib.crc32(problem.name.encode())])
    x0 = rng.uniform(0.1, 0.9, problem.dim)
    budget, noisy = round(share * problem.budget), problem.draw is not None
    # Under noise a solver may finish its last generation, since its answer comes only then.
    f = Meter(problem, round(1.1 * budget) if noisy else budget, rng)
    start, answer = time.process_time(), None
    with contextlib.suppress(BudgetSpent):
        answer = solve(f, x0, budget, noisy, seed)
    overhead = time.process_time() - start - f.seconds
    on_its_word = answer is not None and (noisy or name == "thalweg")
    x = np.ravel(answer) if on_its_word else f.lowest_x
    return problem.digits(x), f.count, 1e3 * overhead / f.count
