"""The goal of a calibration: the least χ² between a simulator's mean outputs and observations.

Shapes: k outputs, of which m are observed, and p parameters with a prior. The *residuals* are the
m differences, whitened by σ, and then the p whitened offsets from the prior's mean.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from thalweg.base.arrays import Array, to_numpy
from thalweg.base.calibration.layout import Layout, numbers
from thalweg.base.calibration.losses import LOSSES, weighted_square
from thalweg.base.calibration.outputs import SimulatorOutputs
from thalweg.base.calibration.priors import GaussianPrior
from thalweg.base.errors import ObjectiveError
from thalweg.base.goal import Goal
from thalweg.base.outcome import Outcome
from thalweg.base.sigma import Sigma, by_label

MAX_OUTPUTS = 1_000_000  # a run keeps every one of every trial
LARGEST = 1e100  # of a residual, so that sums of squares stay finite
LARGEST_EXPONENT = 200.0


@dataclass(frozen=True, eq=False, kw_only=True)
class Misfit(Goal):
    """
    Attributes
    ----------
    observed, sigma, noise
        As arrays, in the order of the `reader`'s layout. `noise` is that of one run's outputs.
    robust
        The name of the loss.
    parameters
        How many there are.
    """

    reader: SimulatorOutputs
    observed: np.ndarray
    sigma: np.ndarray | None
    noise: np.ndarray | None
    prior: GaussianPrior | None
    robust: str
    parameters: int
    _errors: dict[int, Sigma] = field(default_factory=dict)

    @classmethod
    def read(
        cls, observed: Any, sigma: Any, noise: Any, prior: Any, loss: str, names: Sequence[str]
    ) -> Self:
        """Checks the user's keywords, for parameters with these names."""
        if not isinstance(loss, str) or loss not in LOSSES:
            raise ValueError(f"loss must be one of {list(LOSSES)}, not {loss!r}")
        layout, values = Layout.of(observed)
        if values.size > MAX_OUTPUTS:
            raise ValueError(f"observed takes at most {MAX_OUTPUTS:,} numbers, not {values.size:,}")
        sigma = None if sigma is None else _sigma(sigma, observed, layout, values)
        if not values.ndim and sigma is not None and sigma.ndim:
            square = sigma.ndim == 2 and sigma.shape[0] == sigma.shape[1]
            layout, values = Layout.of(np.full(sigma.shape[square:], values))
        errors = Sigma(sigma, values if values.ndim else values[None])
        needed = errors.present.reshape(values.shape)
        return cls(
            reader=SimulatorOutputs(layout.labels, layout=layout, needed=needed),
            observed=values,
            sigma=sigma,
            noise=_noise(noise, layout, needed),
            prior=None if prior is None else GaussianPrior.read(prior, list(names)),
            robust=loss,
            parameters=len(names),
            _errors={errors.observed.size: errors},
        )

    @property
    def curved(self) -> None:
        return None

    @property
    def outputs(self) -> SimulatorOutputs:
        return self.reader

    @property
    def label(self) -> str:
        """What its value is called."""
        squares = "sum of squares" if self.sigma is None else "χ²"
        return squares if self.robust == "linear" else f"{self.robust} loss"

    def keywords(self) -> tuple[dict[str, Any], dict[str, str]]:
        keywords = {
            "observed": self.reader.layout.saved(self.observed),
            "sigma": self.sigma,
            "prior": self.prior and self.prior.saved(),
            "loss": self.robust,
        }
        return keywords | ({} if self.noise is None else {"noise": self.noise}), {}

    def errors(self, count: int) -> Sigma:
        """Those of the observations of `count` outputs."""
        if count not in self._errors:
            if self.observed.ndim or count > MAX_OUTPUTS:
                most = (
                    f"{self.observed.size:,}" if self.observed.ndim else f"at most {MAX_OUTPUTS:,}"
                )
                raise ObjectiveError(f"a trial has {count:,} outputs, for {most} observations")
            self._errors[count] = Sigma(self.sigma, np.full(count, self.observed))
        return self._errors[count]

    def modelled_count(self, count: int) -> int:
        return count and self.errors(count).size + self.priors

    @property
    def priors(self) -> int:
        return 0 if self.prior is None else len(self.prior.indices)

    @np.errstate(over="ignore", invalid="ignore")
    def modelled(self, outcome: Outcome, row: Array) -> tuple[np.ndarray, Any]:
        """The residuals, and their stated errors."""
        errors = self.errors(len(outcome.values))
        residuals = errors.residuals(np.asarray(outcome.values).clip(-(LARGEST**2), LARGEST**2))
        if self.prior is not None:
            residuals = np.append(residuals, self.prior.residuals(to_numpy(row)))
        stated: Any = outcome.errors if len(outcome.errors) else self.noise
        if stated is not None:
            stated = np.broadcast_to(np.ravel(stated), errors.present.shape)[errors.present]
            stated = np.append(stated / errors.std, np.zeros(self.priors))
        return residuals.clip(-LARGEST, LARGEST), math.nan if stated is None else stated

    def completed(self, outcome: Outcome, trial: Any) -> Outcome:
        if outcome.error is not None:
            return outcome
        residuals, stated = self.modelled(outcome, trial.row)
        value, factors = self.weighed(residuals)
        err = math.nan
        if np.isfinite(stated).any():
            squares = np.nan_to_num(factors * stated) ** 2
            err = math.sqrt(squares @ (4 * (factors * residuals) ** 2 + 2 * squares))
        return replace(outcome, summary=(float(value), err))

    def loss(self, outcome: Outcome) -> float:
        return outcome.value

    def weighed(self, residuals: np.ndarray) -> tuple[Any, np.ndarray]:
        """The loss of residuals r, (..., m + p), and factors f such that its gradient is 2f²r.

        Where σ is unknown, the loss is the likelihood at the likeliest σ, as a sum of squares.
        """
        if self.robust == "linear" and (self.sigma is not None or self.prior is None):
            return np.vecdot(residuals, residuals), np.ones(residuals.shape)
        loss, (data, offsets) = LOSSES[self.robust], self.parted(residuals)
        freedom = self.freedom(data.shape[-1])
        variance = loss.variance(data, freedom) if self.sigma is None else np.ones(1)
        z = data / np.sqrt(variance)
        value = loss.terms(z).sum(-1) + np.vecdot(offsets, offsets)
        weights = np.concatenate([loss.weights(z) / variance, np.ones(offsets.shape)], axis=-1)
        if self.sigma is None:
            unit = variance[..., 0] * np.exp(np.minimum(value / freedom - 1, LARGEST_EXPONENT))
            value, weights = freedom * unit, weights * unit[..., None]
        return value, np.sqrt(weights)

    def variance(self, residuals: np.ndarray) -> float:
        """Of the observations' whitened errors: 1, or else as these residuals show it."""
        if self.sigma is not None:
            return 1.0
        data = self.parted(residuals)[0]
        return float(LOSSES[self.robust].variance(data, self.freedom(len(data)))[0])

    def parted(self, residuals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Those of the data, and of the prior, along the last axis."""
        count = residuals.shape[-1] - self.priors
        return residuals[..., :count], residuals[..., count:]

    @property
    def least_repeats(self) -> int:
        return 2

    def pooled(self, losses: np.ndarray, outputs: np.ndarray) -> float:
        """By the jackknife: noise adds to the loss of any finite mean."""
        if (count := len(losses)) < 2 or not np.ptp(losses):
            return float(losses[0])
        total = outputs.sum(0)
        others = self.weighed((total - outputs) / (count - 1))[0].mean()
        return float(count * self.weighed(total / count)[0] - (count - 1) * others)

    def freedom(self, count: int) -> float:
        """The loss of a fit to so many observations, where σ is 1."""
        return max(count - self.parameters, 1) * weighted_square(self.robust)


def _sigma(sigma: Any, observed: Any, layout: Layout, values: np.ndarray) -> np.ndarray:
    """As an array that broadcasts to the observations, or their covariance."""
    if not hasattr(sigma, "keys"):
        return numbers(sigma, "sigma")
    if getattr(sigma, "ndim", 0) == 2 and values.ndim == 1 and sigma.shape[1] > 1:
        return numbers(by_label(by_label(sigma, observed, "sigma").T, observed, "sigma"), "sigma")
    if not values.ndim:
        raise ValueError("sigma has labels, so observed needs them too")
    return layout.aligned(sigma, "sigma", ~np.isnan(values), spread=True).copy()


def _noise(noise: Any, layout: Layout, needed: np.ndarray) -> np.ndarray | None:
    """None unless it is given, and not 0."""
    if noise is None:
        return None
    if layout.shape:
        sizes = np.where(needed, layout.aligned(noise, "noise", needed, spread=True), 0)
    elif (sizes := numbers(noise, "noise")).ndim:
        raise ValueError("noise is given for each output, so observed must be too")
    if not ((sizes >= 0) & (sizes < np.inf)).all():
        raise ValueError(f"noise must be finite and at least 0, not {sizes.min()}")
    return sizes if sizes.any() else None
