"""Learning hyperparameters: the most promising of a few starts, then L-BFGS.

Large data sets are first fitted on subsets, where a step is far cheaper. Each hands its optimum
and its curvature on to the next. Where some points lie far from the rest, each other reading of
which points set the scale is probed, and searched if it does better.
"""

import math
from collections.abc import Collection, Iterator, Mapping
from itertools import chain
from typing import Any

import numpy as np
from scipy.optimize import LbfgsInvHessProduct, OptimizeResult, minimize

from thalweg.base.arrays import to_numpy
from thalweg.base.linalg import square_root, threads_for
from thalweg.gp.clusters import MOST, readings
from thalweg.gp.data import Data
from thalweg.gp.evidence import Evaluation
from thalweg.gp.model import Model
from thalweg.gp.priors import Priors
from thalweg.gp.problem import HyperparameterFit

MOST_POINTS = 3000  # used to learn hyperparameters; more cost much and hardly move them
LEAST_SUBSET = 100  # points, below which a step costs little more than its overhead
SHRINKAGE = 3  # from one subset to the next smaller, whose steps cost about a twentieth
PROMISING = 1.0  # nats by which another reading must lead, before any search, to be given one
PLAINLY_FAR = 1e-3  # the span of most points, as a share of the span of all
PERIOD_STEP = 0.02  # a first step in log period: the evidence has many narrow peaks there
REACH = 14.0  # e-folds, about six decades, that a fit may go from the centre of a prior
# A search ends when two iterations gain less than this many nats, or this many for each point.
TOLERANCE, TOLERANCE_PER_POINT = 1e-2, 1e-4
# Curvature is kept from more steps than by default, and a line search lost in rounding ends sooner.
LBFGS_OPTIONS = {"ftol": 0, "gtol": TOLERANCE, "maxcor": 30, "maxls": 8}


def learn(
    process: Model,
    data: Data,
    priors: Priors,
    fixed: Collection[str],
    start: Mapping[str, Any] | None,
    max_iterations: int,
) -> tuple[Model, HyperparameterFit[Model]]:
    """The process with the most probable hyperparameters and trend, and the fit that found it."""
    data = data.subset(MOST_POINTS)
    best = HyperparameterFit(process, data, priors, fixed)
    climb = _search(best, best.starts(start), start is None, max_iterations)
    for fit in _other_readings(process, data, priors, fixed):
        groups = fit.starts(start)
        probe = Climb(fit, data, [*groups[0], *fit.rescaled(climb.logs, best.centre)], 0)
        if probe.score > climb.score + PROMISING or _beyond_a_probe(fit):
            groups[0].append(probe.logs)
            other = _search(fit, groups, start is None, max_iterations)
            best, climb = (fit, other) if other.score > climb.score else (best, climb)
    return best.solution(climb.logs, climb.coefficients), best


def _other_readings(
    process: Model, data: Data, priors: Priors, fixed: Collection[str]
) -> Iterator[HyperparameterFit[Model]]:
    """A fit for each way to take scales from only some of the points. Most data have none."""
    for near in readings(to_numpy(data.X).astype(float)):
        yield (fit := HyperparameterFit(process, data, priors, fixed, near))
        tamed = HyperparameterFit(process, data, priors, fixed, near, tamed=True)
        if not np.array_equal(tamed.centre, fit.centre):
            yield tamed


def _beyond_a_probe(fit: HyperparameterFit) -> bool:
    """Whether it needs a search anyway: a few points are plainly astray, or phases are to match."""
    astray = fit.near.size >= MOST * fit.data.size and fit.fineness < PLAINLY_FAR
    return astray or bool(fit.aliases(fit.centre))


def _search(
    fit: HyperparameterFit, groups: list[list[np.ndarray]], in_stages: bool, max_iterations: int
) -> "Climb":
    stages, size = [fit.data], fit.near.size
    while in_stages and size >= SHRINKAGE * LEAST_SUBSET:
        size //= SHRINKAGE
        stages.insert(0, fit.near.subset(size))
    if in_stages and fit.near is not fit.data and len(stages) == 1:
        stages.insert(0, fit.near)  # a far point's phase makes the evidence rough in a period
    climbs = (Climb(fit, stages[0], starts, max_iterations) for starts in groups)
    climb = max(climbs, key=lambda climb: climb.score)
    for stage in stages[1:]:
        # Structure too fine for the last subset may show in this one, so all starts compete again.
        aliases = fit.aliases(climb.logs) if stage is fit.data else []
        starts = [*chain(*groups), *aliases, climb.logs]
        climb = Climb(fit, stage, starts, max_iterations, None if aliases else climb.steps)
    return climb


class Climb:
    """A search on some of the `data`, from the best of the `starts`.

    `logs` is the best point seen, and the columns of `steps` are directions in which the curvature
    there is about 1. The `steps` passed in are those of the last start, on a smaller subset.
    """

    def __init__(
        self,
        fit: HyperparameterFit,
        data: Data,
        starts: list[np.ndarray],
        max_iterations: int,
        steps: np.ndarray | None = None,
    ) -> None:
        self.evidence, self.layout, self.score = fit.evidence(data), fit.layout, -math.inf
        self.latest: tuple[np.ndarray, Evaluation] | None = None
        period_step = PERIOD_STEP * (fit.fineness if data is fit.data else 1.0)
        sizes = np.where(self.layout.kinds == "period", period_step, 1.0)
        self.first_steps = np.diag(sizes)[:, fit.free]
        self.inverse_curvature: LbfgsInvHessProduct | None = None
        with threads_for(data.size**3):
            for logs in starts:
                self._evaluate(logs)
            if self.score == -math.inf:
                raise ValueError("the evidence is not finite: y is too large for its precision")
            if steps is not None and self.logs is starts[-1]:
                self.first_steps = steps / math.sqrt(SHRINKAGE)
            if max_iterations and fit.informative and fit.free.any():
                self._ascend(max_iterations, max(TOLERANCE, TOLERANCE_PER_POINT * data.size))
        self.latest = None

    @property
    def steps(self) -> np.ndarray:
        if self.inverse_curvature is None:
            return self.first_steps
        return self.first_steps @ square_root(self.inverse_curvature.todense())

    def _ascend(self, max_iterations: int, tolerance: float) -> None:
        origin, steps, centre = self.logs, self.first_steps, self.layout.centre
        scores = [-math.inf] * 2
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
        self.inverse_curvature = result.hess_inv

    def _evaluate(self, logs: np.ndarray) -> Evaluation:
        if self.latest is not None and (logs == self.latest[0]).all():
            return self.latest[1]
        self.latest = None  # it holds several (n, n) matrices
        evaluation = self.evidence(logs)
        self.latest = logs, evaluation
        score = evaluation.log_evidence + self.layout.log_prior(logs)[0]
        if score > self.score:
            self.score, self.logs, self.coefficients = score, logs, evaluation.coefficients
        return evaluation
