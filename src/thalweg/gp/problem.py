"""What a fit has to find: which hyperparameters are free, where to start, and their evidence."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any, Generic

import numpy as np

from thalweg.base.arrays import Array, like, namespace, to_numpy
from thalweg.gp.data import Data
from thalweg.gp.evidence import Evaluation, LaplaceEvidence, RegressionEvidence
from thalweg.gp.kernels.base import Kernel, Unset, spread
from thalweg.gp.means import Basis, Mean, average, least_squares, mean_values
from thalweg.gp.model import Model
from thalweg.gp.outputs import independent_share, leading_component, standardised, telling
from thalweg.gp.priors import HyperparameterLayout, Priors

TYPICAL_NOISE = 0.1  # as a share of the spread of the values
ENOUGH_PER_INPUT = 4  # points; with fewer, long lengthscales overfit held-out data
DETAIL = 0.1  # the lengthscale and amplitude of a part that starts as fine detail, as shares
ALIASES = 32  # periods tried: one is then within a few hundredths of a cycle at the far points
START_RATIO = 3.0  # between the lengthscales of two starts: about the width of a basin


class HyperparameterFit(Generic[Model]):
    """A fit, whose unknowns are the logs of the kernel's hyperparameters and then of the noise.

    Priors and starts take their scales from the rows that are `near`, a mask, or else from all.
    A polynomial that fits those rows would be vast at the others, unless it is `tamed`.
    """

    def __init__(
        self,
        process: Model,
        data: Data,
        priors: Priors,
        fixed: Collection[str],
        near: np.ndarray | None = None,
        *,
        tamed: bool = False,
    ) -> None:
        self.process, self.data, self.amplitude = process, data, process._amplitude(data)
        self.near = data if near is None else data.rows(np.flatnonzero(near))
        X, y = to_numpy(self.near.X).astype(float), to_numpy(self.near.y).astype(float)
        everywhere = X if near is None else to_numpy(data.X).astype(float)
        latent = process.likelihood.guess(y) if process.likelihood else y
        self.basis: Basis | None = None
        self.offset: Mean = process.mean
        if process.mean is None or isinstance(process.mean, str):
            self.basis = Basis(process.mean, X.mean(axis=0), spread(everywhere), average(latent))
            self.offset = self.basis.level
            if self.basis.linear and data.size <= (least := X.shape[1] + 1):
                raise ValueError(f'mean="linear" needs more than {least} points, not {data.size}')
        residuals = latent - to_numpy(self._terms(self.near)[0])
        residuals = standardised(residuals, self._known_amplitude())
        self.worth = 1.0  # of the outputs, as independent ones
        if data.outputs:
            chosen, share = self._sample(self.near)
            y, residuals = y[:, 0], leading_component(residuals[:, chosen])
            self.worth = len(chosen) * share
        # With nothing to explain, the evidence would grow without bound as the variance fell.
        self.informative = bool(residuals.any())
        scale = self._scale(y, residuals)
        self.kernel = process.kernel.typical(X, residuals, scale**2)
        self.kernel = self.kernel.tamed(X, everywhere) if tamed else self.kernel
        noise = np.array(TYPICAL_NOISE * scale)
        self.layout = HyperparameterLayout(
            self.kernel.hyperparameters | {"noise": noise}, priors, self._upward()
        )
        self._hold(fixed)

    @property
    def learned(self) -> float:
        """How many hyperparameters each output's values have to pay for."""
        return int(self.free.sum()) / self.worth + (self.amplitude is None and self.worth > 1)

    @property
    def fineness(self) -> float:
        """The change of a period that all the points show, as a share of what the near ones do."""
        if self.near is self.data:
            return 1.0
        near, whole = (
            np.ptp(to_numpy(data.X).astype(float), axis=0) for data in (self.near, self.data)
        )
        return np.min(near[near > 0] / whole[near > 0], initial=1.0)

    def starts(self, earlier: Mapping[str, Any] | None = None) -> list[list[np.ndarray]]:
        """Groups of starting points. The best of each group is worth a search of its own.

        The first has typical values, with little noise and with much, and with lengthscales down
        to the points' spacing. Then come the values given, and each part of the kernel in turn as
        fine detail on top of the others. `earlier` values take the place of them all.
        """
        if earlier is not None:
            return [[self._resumed(earlier)]]
        if not self.informative:
            return [[self.given]]
        n, d = self.near.X.shape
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

    def aliases(self, logs: np.ndarray) -> list[np.ndarray]:
        """Periods that are much the same at the near points, with other phases at the far ones."""
        periods = self.free & (self.layout.kinds == "period")
        if self.near is self.data or not periods.any():
            return []
        shifts = np.random.default_rng(0).uniform(-0.5, 0.5, (ALIASES, len(logs)))
        return list(logs + self.fineness * periods * shifts)

    def rescaled(self, logs: np.ndarray, centre: np.ndarray) -> list[np.ndarray]:
        """The optimum of a fit with another `centre`: as it is, then on this one's scales.

        They run from a little finer to far coarser, as for an input of little effect.
        """
        logs = np.where(self.free, logs, self.centre)
        moved = self.free & (np.abs(centre - self.centre) > 1)
        coarser = math.log(START_RATIO) * (self.layout.kinds == "lengthscale")
        return [logs, *(np.where(moved, self.centre + k * coarser, logs) for k in range(-1, 3))]

    def evidence(self, data: Data) -> Callable[[np.ndarray], Evaluation]:
        """The evidence of some of the data, as a function of the unknowns."""
        (offset, columns), amplitude, weight = self._terms(data), self.amplitude, 1.0
        if data.outputs:
            chosen, weight = self._sample(data)
            data, offset = data._replace(y=(data.y - offset)[:, chosen]), 0.0
            if amplitude is not None and np.ndim(amplitude):
                amplitude = amplitude[chosen]
        evaluate = (
            LaplaceEvidence(data, offset, columns, self.process.likelihood)
            if self.process.likelihood
            else RegressionEvidence(data, offset, columns, amplitude, weight)
        )
        return lambda logs: evaluate(*self._model(logs))

    def solution(self, logs: np.ndarray, coefficients: np.ndarray) -> Model:
        (kernel, noise), process = self._model(logs), self.process
        if self.basis and self.data.outputs:  # the search saw only a sample of them
            evidence = RegressionEvidence(self.data, *self._terms(self.data))
            coefficients = evidence(kernel, noise).coefficients
        return replace(
            process,
            kernel=kernel,
            noise=noise if self.free[-1] else process.noise,
            mean=self.basis.trend(coefficients) if self.basis else process.mean,
            amplitude="learned" if self.amplitude is None else process.amplitude,
        )

    def _resumed(self, values: Mapping[str, Any]) -> np.ndarray:
        usable = {key: value for key, value in values.items() if key != "noise" or np.any(value)}
        return np.where(self.free, self.layout.vector(usable, self.given), self.centre)

    def _terms(self, data: Data) -> tuple[Array, Array | None]:
        """The known part of the mean, and the functions of which the rest is made."""
        offset = mean_values(self.offset, data.X, data.outputs)
        return offset, self.basis(data.X) if self.basis else None

    def _known_amplitude(self) -> np.ndarray | None:
        return None if self.amplitude is None else to_numpy(self.amplitude)

    def _sample(self, data: Data) -> tuple[np.ndarray, float]:
        """Which of many outputs to learn from, and the weight of each."""
        (offset, columns), amplitude = self._terms(data), self._known_amplitude()
        residuals = data.y - offset
        if columns is not None:
            residuals = residuals - columns @ like(least_squares(columns, residuals), residuals)
        residuals, precision = (
            to_numpy(residuals).astype(float),
            namespace(data.y).finfo(data.y.dtype).eps,
        )
        chosen = telling(residuals, precision * np.abs(to_numpy(data.y)).max(axis=0), amplitude)
        return chosen, independent_share(standardised(residuals, amplitude)[:, chosen])

    def _scale(self, y: np.ndarray, residuals: np.ndarray) -> float:
        """How much the latent function may be expected to vary."""
        variance = float(np.mean(residuals**2))
        if likelihood := self.process.likelihood:
            # Labels and small counts can hide as much again as their own noise.
            return math.sqrt(variance + np.mean(likelihood.noise_variance(y)))
        if self.amplitude is None:
            return 1.0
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
