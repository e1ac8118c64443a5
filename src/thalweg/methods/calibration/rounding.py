"""Outputs that have been rounded, to some decimals, some digits or single precision.

Their misfit is a staircase. Near a minimum its lowest step is a lucky one, and no gain that is
smaller than the steps is real. Where they are coarse, they are smoothed like noise.
"""

import math
from typing import NamedTuple

import numpy as np

from thalweg.base.calibration.misfit import Misfit
from thalweg.base.goal import Goal
from thalweg.surrogate.training import TrainingData

RUNS, FEWEST_RUNS = 20, 4  # that are looked at: all of their outputs must be on one grid
OUTPUTS = 60  # that stand for all
DIGITS = np.arange(10)[:, None, None]  # with more, an output counts as not rounded
COARSE = 0.02  # of σ: from here on, a descent on the staircase stalls short of the minimum
FAINT = 1e-10  # of the misfit: a descent stops before it could feel such a dent
LUCK = 3.0  # dents: a difference between misfits that rounding may well make
SLACK = 8 * np.finfo(float).eps  # of an output or its observation, which a residual has lost


class Rounding(NamedTuple):
    """The standard deviations that it gives the misfit of the best run, and a typical residual."""

    dent: float = 0.0
    error: float = 0.0
    coarse: bool = False

    def note(self, goal: Misfit) -> str:
        return f"The outputs are rounded, which moves the {goal.label} by about {self.dent:.2g}."


def rounding_in(data: TrainingData, goal: Goal) -> Rounding:
    samples = data.samples
    if not isinstance(goal, Misfit) or len(samples) < FEWEST_RUNS:
        return Rounding()
    # At round parameters, or by a discrete one, outputs may be round without having been rounded.
    best, discrete = samples.values.argmin(), samples.points[:, data.domain.discrete]
    alike = np.flatnonzero((discrete == discrete[best]).all(1) & ~samples.context.any(1))
    picked = samples[alike[:: -1 - len(alike) // RUNS]]
    x = data.domain.transform.to_user(picked.points)
    fine = (abs(x - _to_grid(x, _decades(x) * 1e-7)) > 1e-11 * abs(x)).any(1)
    if fine.sum() < FEWEST_RUNS:
        return Rounding()
    residuals = data.seen.outputs[[*picked.ids[fine], samples.ids[best]]]
    count = residuals.shape[1] - goal.priors
    errors = goal.errors(goal.observed.size if goal.observed.ndim else count)
    some = slice(None, None, 1 + count // OUTPUTS)
    observed = errors.observed.ravel()[errors.present][some]
    # Most simulators round nothing, which two runs show.
    for rows in (residuals[[0, -2]], residuals):
        outputs = observed + errors.colour(goal.parted(rows)[0])[:, some]
        if not (steps := _steps(outputs, observed)).any():
            return Rounding()
    value, factors = goal.weighed(residuals[-1])
    factors, own = factors[:count][some], residuals[-1, :count][some]
    white = (steps / errors.std[some]) ** 2 / 12
    variances, squares = factors**2 * white, (factors * own) ** 2
    dent = math.sqrt(errors.size * np.mean(variances * (4 * squares + 2 * variances)))
    coarse = white.mean() > COARSE**2 * goal.variance(residuals[-1])
    error = math.sqrt(variances.mean())
    return Rounding(dent, error, bool(coarse)) if dent > FAINT * value else Rounding()


def _steps(outputs: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """For each column, the spacing of the coarsest grid that holds it, about its last value."""
    slack = SLACK * np.maximum(abs(outputs), abs(observed))
    binary = 2.0 ** (np.frexp(outputs)[1] - 24)
    fixed, floating = np.ones_like(outputs) / 10.0**DIGITS, _decades(outputs) / 10.0 ** DIGITS[1:]
    grids = np.concatenate([binary[None], fixed, floating])
    holds = (abs(outputs - _to_grid(outputs, grids)) <= slack).all(1)
    # A constant is on any grid, and a grid as fine as the slack holds anything.
    holds &= (np.ptp(outputs, axis=0) > slack.max(0)) & (grids[:, -1] > 1e3 * slack[-1])
    return np.asarray((grids[:, -1] * holds).max(0))


def _decades(values: np.ndarray) -> np.ndarray:
    return np.asarray(10.0 ** np.floor(np.log10(np.maximum(abs(values), 1e-200))))


def _to_grid(values: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    return np.asarray(np.round(values / spacing) * spacing)
