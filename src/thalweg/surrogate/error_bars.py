"""Standard errors of expected values: one estimator from replicates, and one from a model."""

import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy import special
from scipy.spatial.distance import cdist

from thalweg.surrogate.campaign.model import CampaignSurrogate
from thalweg.surrogate.model import Surrogate

SKEW_ALLOWANCE = 1.12  # Student's bars are too short for small samples of skewed noise
# Past this quantile of the gaps between samples, errors grow by DOUBT for each radius of the data.
WIDE_GAP, DOUBT, MOST_DOUBT = 0.8, 2.5, 10.0  # two errors then hold the truth nine times in ten
# A point that was chosen for looking low is where the model happens to err downward.
OPTIMISM = 2.0  # a factor on its variance
# The model's own bias there is like the error of a mean of n / misfit measurements.
MISFIT, MISFIT_PER_PARAMETER = 2.0, 1.5
HOPE = 0.5  # of a gain that no measurement has shown: this much is not counted, and is in doubt
NODES, WEIGHTS = hermegauss(7)  # for averages over a normal distribution
WEIGHTS /= WEIGHTS.sum()


class Mean(NamedTuple):
    value: float
    err: float


def widening(freedom: float) -> float:
    """The factor by which two standard errors hold 95%, given the noise's degrees of freedom."""
    return float(special.stdtrit(max(freedom, 1), special.ndtr(2))) / 2


def replicates_error(noise: float, count: float, freedom: float) -> float:
    """Of the mean of `count` measurements. `freedom` is infinite for noise that is known."""
    allowance = SKEW_ALLOWANCE * widening(freedom) if freedom < math.inf else 1.0
    return allowance * noise / math.sqrt(count)


def model_expectation(
    model: Surrogate, U: np.ndarray, context: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The expected values at the points U, (m, d), and their standard errors; each (m,)."""
    mean, std = model.predict(U, context)
    if isinstance(model, CampaignSurrogate):
        std = np.hypot(std, model.confounding)
    if model.warp:
        # Under a warp, noise moves the expected value. Roughness of an exact objective does not.
        jitter = np.sqrt(model.noise_variance(mean) * model.prior.noisy)[:, None, None]
        z = mean[:, None] + std[:, None] * NODES
        expected = model.to_values(z[..., None] + jitter * NODES) @ WEIGHTS
        mean = expected @ WEIGHTS
        err = np.sqrt((expected - mean[:, None]) ** 2 @ WEIGHTS)
    else:
        mean, err = model.to_values(mean), std * model.targets.unit
    if isinstance(model, CampaignSurrogate):
        return mean, err * model.widening
    return mean, err * _extrapolation(model, U, context)


def expectation_where_chosen(model: Surrogate, point: np.ndarray, noise: float, count: int) -> Mean:
    """The same at a point that a model of `count` measurements with this noise has found best."""
    (mean,), (err,) = model_expectation(model, point[None, :])
    misfit = MISFIT + MISFIT_PER_PARAMETER * len(point)
    return Mean(float(mean), math.sqrt(OPTIMISM * err**2 + misfit * noise**2 / count))


def unmeasured(model: Surrogate, point: np.ndarray, modelled: Mean) -> Mean:
    """What a model promises beyond its best sample is only a hope, until it has been measured."""
    best, there = model.to_values(np.append(model.fitted.min(), model.mean(point[None, :])))
    hope = HOPE * max(float(best - there), 0.0)
    return Mean(modelled.value + hope, math.hypot(modelled.err, hope))


def combined(modelled: Mean, measured: Mean) -> Mean:
    """Where the two disagree by more than chance allows, it is the model that is wrong."""
    difference = measured.value - modelled.value
    doubt = max(modelled.err**2, difference**2 - measured.err**2)
    share = doubt / (doubt + measured.err**2) if doubt else 0.0
    return Mean(modelled.value + share * difference, math.sqrt(share) * measured.err)


def _extrapolation(model: Surrogate, U: np.ndarray, context: np.ndarray | None) -> np.ndarray:
    """A factor on the error, (m,): the fit was never tested over gaps wider than the samples'."""
    seen = model.targets.features
    gap = np.quantile(np.sort(cdist(seen, seen))[:, min(1, len(seen) - 1)], WIDE_GAP)
    beyond = np.maximum(cdist(model.inputs.encoding(U, context), seen).min(1) - gap, 0)
    radius = np.sqrt(seen.var(0).sum()) or np.inf
    return np.hypot(1, np.minimum(DOUBT * beyond / radius, MOST_DOUBT))
