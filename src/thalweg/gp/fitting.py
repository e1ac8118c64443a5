"""Learning hyperparameters: the most promising of a few starts, then L-BFGS.

Large data sets are first fitted on subsets, where a step is far cheaper.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from thalweg.base.arrays import to_numpy
from thalweg.base.linalg import threads_for
from thalweg.gp.data import Data
from thalweg.gp.evidence import Evaluation, Regression
from thalweg.gp.kernels.base import Unset, spread
from thalweg.gp.means import Basis, mean_values
from thalweg.gp.priors import REACH, Layout, Priors

if TYPE_CHECKING:
    from thalweg.gp.process import GaussianProcess

MOST_POINTS = 3000  # used to learn hyperparameters; more cost much and hardly move them
LEAST_SUBSET = 100  # points, below which a step costs little more than its overhead
SHRINKAGE = 3  # from one subset to the next smaller, whose steps cost about a twentieth
TYPICAL_NOISE = 0.1  # as a share of the spread of the values
PERIOD_STEP = 0.02  # a first step in log period: the evidence has many narrow peaks there
TOLERANCE = 1e-2  # nats gained over two iterations; differences under 1 mean little


def learn(
    process: "GaussianProcess",
    data: Data,
    priors: Priors,
    fixed: Collection[str],
    start: Mapping[str, Any] | None,
    max_iterations: int,
) -> "GaussianProcess":
    """The process with the most probable hyperparameters."""
    search = Search(process, data.subset(MOST_POINTS), priors, fixed)
    starts = search.starts() if start is None else [search.resumed(start)]
    sizes = [search.data.size]
    while start is None and sizes[0] >= SHRINKAGE * LEAST_SUBSET:
        sizes.insert(0, sizes[0] // SHRINKAGE)
    best: list[np.ndarray] = []
    for size in sizes:
        climb = Climb(search, search.data.subset(size))
        with threads_for(size**3):
            # Structure too fine for the last subset may show in this one, so all starts compete.
            climb.run(best + starts, max_iterations if search.informative else 0)
        best = [climb.logs]
    return search.process_at(climb.logs, climb.coefficients)


class Search:
    """A fit's hyperparameters, as the logs of the kernel's values and then of the noise."""

    def __init__(
        self, process: "GaussianProcess", data: Data, priors: Priors, fixed: Collection[str]
    ) -> None:
        self.process, self.basis, self.offset = process, None, 0.0
        X = to_numpy(data.X).astype(float)
        if process.mean is None or isinstance(process.mean, str):
            self.basis = Basis(process.mean, X)
            self.offset = float(data.y[0] + (data.y - data.y[0]).mean())
        self.data = data._replace(
            y=data.y - (self.offset if self.basis else mean_values(process.mean, data.X))
        )
        y = to_numpy(self.data.y).astype(float)
        self.informative = bool(y.any())
        scale = (
            math.sqrt(np.mean(y * y))
            or float(data.err.max())
            or process.shared_noise
            or float(spread(to_numpy(data.y)))
        )
        self.kernel = process.kernel.typical(X, y, scale**2)
        noise = np.array(TYPICAL_NOISE * scale)
        self.layout = layout = Layout(self.kernel.hyperparameters | {"noise": noise}, priors)
        settings = process.kernel.settings()
        given = {name: value for name, value in settings.items() if not isinstance(value, Unset)}
        if process.noise is None and "noise" in fixed:
            raise ValueError("to fix the noise, give it: GaussianProcess(kernel, noise=...)")
        self.free = ~layout.mask([*fixed, *([] if process.noise is None else ["noise"])])
        self.centre = np.where(self.free, layout.centre, layout.vector(settings, layout.centre))
        self.given = [layout.vector(given, self.centre)] if given else []

    def starts(self) -> list[np.ndarray]:
        """The values given, and typical ones with lengthscales down to the points' spacing."""
        n, d = self.data.X.shape
        lengths = self.free & (self.layout.kinds == "lengthscale")
        shorter = np.arange(0, math.log(n) / d + 0.5, math.log(3)) if self.informative else [0.0]
        return self.given + [self.centre - step * lengths for step in shorter]

    def resumed(self, values: Mapping[str, Any]) -> np.ndarray:
        usable = {key: value for key, value in values.items() if key != "noise" or np.any(value)}
        logs = self.layout.vector(usable, [*self.given, self.centre][0])
        return np.where(self.free, logs, self.centre)

    def model(self, logs: np.ndarray) -> tuple[Any, float]:
        *values, noise = self.layout.values(logs)
        return self.kernel.with_hyperparameters(values), noise if self.free[
            -1
        ] else self.process.shared_noise

    def process_at(self, logs: np.ndarray, coefficients: np.ndarray) -> "GaussianProcess":
        kernel, noise = self.model(logs)
        mean = self.basis.trend(coefficients, self.offset) if self.basis else self.process.mean
        return replace(
            self.process,
            kernel=kernel,
            noise=noise if self.free[-1] else self.process.noise,
            mean=mean,
        )


class Climb:
    """The search on one set of data. It keeps the best point that it has seen."""

    def __init__(self, search: Search, data: Data) -> None:
        self.search, self.evidence = search, Regression(data, search.basis)
        self.score, self.logs, self.coefficients = -math.inf, search.centre, np.empty(0)

    def run(self, starts: list[np.ndarray], max_iterations: int) -> None:
        layout, free = self.search.layout, self.search.free
        if len(starts) > 1 or not (max_iterations and free.any()):
            for logs in starts:
                self.evaluate(logs)
            starts = [self.logs]
        if not (max_iterations and free.any()):
            return
        origin, scores = starts[0], [-math.inf] * 2
        steps = np.diag(np.where(layout.kinds == "period", PERIOD_STEP, 1.0))[:, free]
        low, high = (
            np.minimum(layout.centre - REACH, origin),
            np.maximum(layout.centre + REACH, origin),
        )

        def loss(move: np.ndarray) -> tuple[float, np.ndarray]:
            wanted = origin + steps @ move
            logs = np.minimum(np.maximum(wanted, low), high)
            evaluation = self.evaluate(logs)
            log_prior, pull = layout.log_prior(wanted)
            gradient = evaluation.gradient() * (logs == wanted) + pull
            return -evaluation.log_evidence - log_prior, -gradient @ steps

        def stop_when_level(intermediate_result: OptimizeResult) -> None:
            scores.append(self.score)
            if scores[-1] - scores[-3] < TOLERANCE:
                raise StopIteration

        options = {
            "maxiter": max_iterations,
            "ftol": 0,
            "gtol": TOLERANCE,
            "maxcor": 30,
            "maxls": 8,
        }
        minimize(
            loss,
            np.zeros(free.sum()),
            jac=True,
            method="L-BFGS-B",
            callback=stop_when_level,
            options=options,
        )

    def evaluate(self, logs: np.ndarray) -> Evaluation:
        evaluation = self.evidence(*self.search.model(logs))
        score = evaluation.log_evidence + self.search.layout.log_prior(logs)[0]
        if score > self.score:
            self.score, self.logs, self.coefficients = score, logs, evaluation.coefficients
        return evaluation
