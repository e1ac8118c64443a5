"""Learning hyperparameters: the most promising of a few starts, then L-BFGS.

Large data sets are first fitted on subsets, where a step is far cheaper. Each hands its optimum
and its curvature on to the next.
"""

import math
from collections.abc import Mapping
from itertools import chain
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from thalweg.base.linalg import square_root, threads_for
from thalweg.gp.evidence import Evaluation
from thalweg.gp.problem import HyperparameterFit

LEAST_SUBSET = 100  # points, below which a step costs little more than its overhead
SHRINKAGE = 3  # from one subset to the next smaller, whose steps cost about a twentieth
PERIOD_STEP = 0.02  # a first step in log period: the evidence has many narrow peaks there
REACH = 14.0  # e-folds, about six decades, that a fit may go from the centre of a prior
# A search ends when two iterations gain less than this many nats, or this many for each point.
TOLERANCE, TOLERANCE_PER_POINT = 1e-2, 1e-4
# Curvature is kept from more steps than by default, and a line search lost in rounding ends sooner.
LBFGS_OPTIONS = {"ftol": 0, "gtol": TOLERANCE, "maxcor": 30, "maxls": 8}


def learn(
    problem: HyperparameterFit, start: Mapping[str, Any] | None, max_iterations: int
) -> tuple[np.ndarray, np.ndarray]:
    """The logs of the most probable hyperparameters, and the coefficients of the trend."""
    groups = problem.starts() if start is None else [[problem.resumed(start)]]
    sizes = [problem.data.size]
    while start is None and sizes[0] >= SHRINKAGE * LEAST_SUBSET:
        sizes.insert(0, sizes[0] // SHRINKAGE)
    climbs = (Climb(problem, sizes[0], starts, max_iterations) for starts in groups)
    climb = max(climbs, key=lambda climb: climb.score)
    for size in sizes[1:]:
        # Structure too fine for the last subset may show in this one, so all starts compete again.
        climb = Climb(problem, size, [*chain(*groups), climb.logs], max_iterations, climb.steps)
    return climb.logs, climb.coefficients


class Climb:
    """A search on `size` of the points, from the best of the `starts`.

    `logs` is the best point seen, and the columns of `steps` are directions in which the curvature
    there is about 1. The `steps` passed in are those of the last start, on a smaller subset.
    """

    def __init__(
        self,
        problem: HyperparameterFit,
        size: int,
        starts: list[np.ndarray],
        max_iterations: int,
        steps: np.ndarray | None = None,
    ) -> None:
        self.evidence, self.layout, self.score = problem.evidence(size), problem.layout, -math.inf
        self.latest: tuple[np.ndarray, Evaluation] | None = None
        sizes = np.where(self.layout.kinds == "period", PERIOD_STEP, 1.0)
        self.steps = np.diag(sizes)[:, problem.free]
        with threads_for(size**3):
            for logs in starts:
                self._evaluate(logs)
            if self.score == -math.inf:
                raise ValueError("the evidence is not finite: y is too large for its precision")
            if steps is not None and self.logs is starts[-1]:
                self.steps = steps / math.sqrt(SHRINKAGE)
            if max_iterations and problem.informative and problem.free.any():
                self._ascend(max_iterations, max(TOLERANCE, TOLERANCE_PER_POINT * size))

    def _ascend(self, max_iterations: int, tolerance: float) -> None:
        origin, steps, centre, scores = self.logs, self.steps, self.layout.centre, [-math.inf] * 2
        low, high = np.minimum(centre - REACH, origin), np.maximum(centre + REACH, origin)

        def loss(move: np.ndarray) -> tuple[float, np.ndarray]:
            wanted = origin + steps @ move
            logs = np.minimum(np.maximum(wanted, low), high)
            evaluation = self._evaluate(logs)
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
        self.steps = steps @ square_root(result.hess_inv.todense())

    def _evaluate(self, logs: np.ndarray) -> Evaluation:
        if self.latest is not None and np.array_equal(logs, self.latest[0]):
            return self.latest[1]
        self.latest = None  # it holds several (n, n) matrices
        evaluation = self.evidence(logs)
        self.latest = logs, evaluation
        score = evaluation.log_evidence + self.layout.log_prior(logs)[0]
        if score > self.score:
            self.score, self.logs, self.coefficients = score, logs, evaluation.coefficients
        return evaluation
