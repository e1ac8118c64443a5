"""Learning hyperparameters: the most promising of a few starts, then L-BFGS.

Large data sets are first fitted on subsets, where a step is far cheaper. Each hands its optimum
and its curvature on to the next.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from thalweg.base.linalg import square_root, threads_for
from thalweg.gp.evidence import Evaluation
from thalweg.gp.priors import Layout
from thalweg.gp.problem import Problem

LEAST_SUBSET = 100  # points, below which a step costs little more than its overhead
SHRINKAGE = 3  # from one subset to the next smaller, whose steps cost about a twentieth
PERIOD_STEP = 0.02  # a first step in log period: the evidence has many narrow peaks there
REACH = 14.0  # e-folds, about six decades, that a fit may go from the centre of a prior
# A search ends when two iterations gain less than this many nats, or this many for each point.
TOLERANCE, TOLERANCE_PER_POINT = 1e-2, 1e-4
# Curvature is kept from more steps than by default, and a line search lost in rounding ends sooner.
LBFGS_OPTIONS = {"ftol": 0, "gtol": TOLERANCE, "maxcor": 30, "maxls": 8}


def learn(
    problem: Problem, start: Mapping[str, Any] | None, max_iterations: int
) -> tuple[np.ndarray, np.ndarray]:
    """The logs of the most probable hyperparameters, and the coefficients of the trend."""
    starts = problem.starts() if start is None else [problem.resumed(start)]
    sizes = [problem.data.size]
    while start is None and sizes[0] >= SHRINKAGE * LEAST_SUBSET:
        sizes.insert(0, sizes[0] // SHRINKAGE)
    plain = np.diag(np.where(problem.layout.kinds == "period", PERIOD_STEP, 1.0))[:, problem.free]
    searching = max_iterations > 0 and problem.informative and problem.free.any()
    handed_on: list[np.ndarray] = []
    steps = plain
    for size in sizes:
        climb = Climb(problem.evidence(size), problem.layout)
        with threads_for(size**3):
            # Structure too fine for the last subset may show in this one, so all starts compete.
            climb.choose(handed_on + starts)
            if searching:
                steps = steps if handed_on and climb.logs is handed_on[0] else plain
                tolerance = max(TOLERANCE, TOLERANCE_PER_POINT * size)
                steps = climb.ascend(steps, max_iterations, tolerance) / math.sqrt(SHRINKAGE)
        handed_on = [climb.logs]
    return climb.logs, climb.best.coefficients


class Climb:
    """The search on one set of data. `logs` is the best point seen, and `best` its evaluation."""

    logs: np.ndarray
    best: Evaluation

    def __init__(self, evidence: Callable[[np.ndarray], Evaluation], layout: Layout) -> None:
        self.evidence, self.layout, self.score = evidence, layout, -math.inf

    def choose(self, starts: list[np.ndarray]) -> None:
        for logs in starts:
            self._evaluate(logs)
        if self.score == -math.inf:
            raise ValueError(
                "the evidence is not finite: y is too large or small for its precision"
            )

    def ascend(self, steps: np.ndarray, max_iterations: int, tolerance: float) -> np.ndarray:
        """Climb along the columns of `steps`. Returns steps in which the curvature is about 1."""
        origin, centre, scores = self.logs, self.layout.centre, [-math.inf] * 2
        low, high = np.minimum(centre - REACH, origin), np.maximum(centre + REACH, origin)

        def loss(move: np.ndarray) -> tuple[float, np.ndarray]:
            wanted = origin + steps @ move
            logs = np.minimum(np.maximum(wanted, low), high)
            evaluation = self._evaluate(logs) if move.any() else self.best
            log_prior, pull = self.layout.log_prior(wanted)
            gradient = evaluation.gradient() * (logs == wanted) + pull
            return -evaluation.log_evidence - log_prior, -gradient @ steps

        def stop_when_level(intermediate_result: OptimizeResult) -> None:
            scores.append(self.score)
            if scores[-1] - scores[-3] < tolerance:
                raise StopIteration

        options, zero = LBFGS_OPTIONS | {"maxiter": max_iterations}, np.zeros(steps.shape[1])
        result = minimize(
            loss, zero, jac=True, method="L-BFGS-B", callback=stop_when_level, options=options
        )
        return steps @ square_root(result.hess_inv.todense())

    def _evaluate(self, logs: np.ndarray) -> Evaluation:
        evaluation = self.evidence(logs)
        score = evaluation.log_evidence + self.layout.log_prior(logs)[0]
        if score > self.score:
            self.score, self.logs, self.best = score, logs, evaluation
        return evaluation
