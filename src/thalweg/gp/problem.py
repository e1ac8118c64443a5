"""What a fit has to find: which hyperparameters are free, where to start, and their evidence."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from thalweg.base.arrays import to_numpy
from thalweg.gp.data import Data
from thalweg.gp.evidence import Evaluation, LaplaceEvidence, RegressionEvidence
from thalweg.gp.kernels.base import Kernel, Unset, spread
from thalweg.gp.means import Basis, Mean, mean_values
from thalweg.gp.priors import Layout, Priors

if TYPE_CHECKING:
    from thalweg.gp.process import GaussianProcess

MOST_POINTS = 3000  # used to learn hyperparameters; more cost much and hardly move them
TYPICAL_NOISE = 0.1  # as a share of the spread of the values
ENOUGH_PER_INPUT = 4  # points; with fewer, long lengthscales overfit held-out data
DETAIL = 0.1  # the lengthscale and amplitude of a part that starts as fine detail, as shares
START_RATIO = 3.0  # between the lengthscales of two starts: about the width of a basin


class HyperparameterFit:
    """A fit, whose unknowns are the logs of the kernel's hyperparameters and then of the noise."""

    def __init__(
        self, process: "GaussianProcess", data: Data, priors: Priors, fixed: Collection[str]
    ) -> None:
        self.process, self.data = process, data.subset(MOST_POINTS)
        X, y = to_numpy(self.data.X).astype(float), to_numpy(self.data.y).astype(float)
        latent = process.likelihood.guess(y) if process.likelihood else y
        self.basis: Basis | None = None
        self.offset: Mean = process.mean
        if process.mean is None or isinstance(process.mean, str):
            self.basis = Basis(process.mean, X, float(latent[0] + np.mean(latent - latent[0])))
            self.offset = self.basis.level
        residuals = latent - to_numpy(mean_values(self.offset, self.data.X))
        # With nothing to explain, the evidence would grow without bound as the variance fell.
        self.informative = bool(residuals.any())
        scale = self._scale(y, residuals)
        self.kernel = process.kernel.typical(X, residuals, scale**2)
        noise = np.array(TYPICAL_NOISE * scale)
        self.layout = Layout(self.kernel.hyperparameters | {"noise": noise}, priors, self._upward())
        self._hold(fixed)

    def starts(self) -> list[list[np.ndarray]]:
        """Groups of starting points. The best of each group is worth a search of its own.

        The first has typical values, with little noise and with much, and with lengthscales down
        to the points' spacing. Then come the values given, and each part of the kernel in turn as
        fine detail on top of the others.
        """
        if not self.informative:
            return [[self.given]]
        n, d = self.data.X.shape
        lengths, variances, noise = (
            self.free & (self.layout.kinds == kind) for kind in ("lengthscale", "variance", "noise")
        )
        shortenings = np.arange(0, math.log(n) / d + 0.5, math.log(START_RATIO))
        quiet = [self.centre - shortening * lengths for shortening in shortenings]
        louder = noise * math.log(0.5**0.5 / TYPICAL_NOISE) + variances * math.log(0.5)
        groups = [quiet + [logs + louder for logs in quiet] if noise.any() else quiet]
        if not np.array_equal(self.given, self.centre):
            groups.append([self.given])
        if np.count_nonzero(variances) > 1:
            finer = math.log(DETAIL) * (lengths + 2 * variances)
            owners = self.layout.owners
            groups += [
                [self.centre + finer * (owners == part)] for part in np.unique(owners[lengths])
            ]
        return groups

    def resumed(self, values: Mapping[str, Any]) -> np.ndarray:
        usable = {key: value for key, value in values.items() if key != "noise" or np.any(value)}
        return np.where(self.free, self.layout.vector(usable, self.given), self.centre)

    def evidence(self, size: int) -> Callable[[np.ndarray], Evaluation]:
        """The evidence of `size` of the points, as a function of the unknowns."""
        data, likelihood = self.data.subset(size), self.process.likelihood
        terms = data, mean_values(self.offset, data.X), self.basis(data.X) if self.basis else None
        evaluate = LaplaceEvidence(*terms, likelihood) if likelihood else RegressionEvidence(*terms)
        return lambda logs: evaluate(*self._model(logs))

    def solution(self, logs: np.ndarray, coefficients: np.ndarray) -> "GaussianProcess":
        kernel, noise = self._model(logs)
        mean = self.basis.trend(coefficients) if self.basis else self.process.mean
        noise = noise if self.free[-1] else self.process.noise
        return replace(self.process, kernel=kernel, noise=noise, mean=mean)

    def _scale(self, y: np.ndarray, residuals: np.ndarray) -> float:
        """How much the latent function may be expected to vary."""
        variance = float(np.mean(residuals**2))
        if likelihood := self.process.likelihood:
            # Labels and small counts can hide as much again as their own noise.
            return math.sqrt(variance + np.mean(likelihood.noise_variance(y)))
        known_noise = math.hypot(self.data.err.max(), self.process.shared_noise)
        return math.sqrt(variance) or known_noise or float(spread(y))

    def _upward(self) -> dict[str, float]:
        """With enough points, let an input be found irrelevant, or the function very smooth."""
        n, d = self.data.X.shape
        factor = min(1.0, (ENOUGH_PER_INPUT * d / n) ** 3)
        # Labels that can be separated would drive the variance up without end.
        return {"lengthscale": factor, "variance": 1.0 if self.process.likelihood else factor}

    def _hold(self, fixed: Collection[str]) -> None:
        """Set `free`, and the vectors `centre` and `given`, which agree on what is not free."""
        layout, settings = self.layout, self.process.kernel.settings()
        learns_noise = self.process.noise is None and not self.process.likelihood
        if learns_noise and "noise" in fixed:
            raise ValueError("to fix the noise, give it: GaussianProcess(kernel, noise=...)")
        self.free = ~layout.mask(fixed if learns_noise else [*fixed, "noise"])
        self.centre = np.where(self.free, layout.centre, layout.vector(settings, layout.centre))
        given = {name: value for name, value in settings.items() if not isinstance(value, Unset)}
        self.given = layout.vector(given, self.centre)

    def _model(self, logs: np.ndarray) -> tuple[Kernel, float]:
        *values, noise = self.layout.values(logs)
        kernel = self.kernel.with_hyperparameters(values)
        return kernel, noise if self.free[-1] else self.process.shared_noise
