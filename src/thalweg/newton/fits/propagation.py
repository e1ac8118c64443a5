"""The error of a function of fitted parameters, to first order."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from thalweg.base.result import with_error
from thalweg.maths import stencils
from thalweg.newton.fits.gaussian import Gaussian
from thalweg.newton.iteration import EPS

# The first step, in standard deviations.
FIRST_STEP = 1e-4
# A function is level along a flat direction if its parameters' effects cancel to this share.
CANCELLED = 1e-4


class Uncertain(NamedTuple):
    """A number or an array, and its standard error."""

    value: Any
    std: Any

    def __str__(self) -> str:
        return repr(self) if np.ndim(self.value) else with_error(self.value, self.std)


def deviations(
    g: Callable[[np.ndarray], np.ndarray], x: np.ndarray, value: np.ndarray, gaussian: Gaussian
) -> np.ndarray:
    """D, (k, n), such that DᵀD is the covariance of the n entries of g, which are `value` at x.

    The slopes are taken along the axes of the covariance, so correlations magnify no error. A
    column is infinite if a flat direction changes its entry.
    """
    good = np.isfinite(value)

    def slope(direction: np.ndarray, step: float) -> np.ndarray:
        found = np.full(len(value), math.nan)
        if good.any() and direction.any():
            probe = stencils.slope_along(lambda y: g(y)[good], x, value[good], direction, step, EPS)
            found[good] = probe.found if probe.truncation < math.inf else math.nan
        return found if direction.any() else 0 * value

    rows = np.array([0 * value, *(slope(axis, FIRST_STEP) for axis in gaussian.root)])
    steps = stencils.first_steps(x, stencils.SLOPE_STEP)
    for direction in gaussian.loose:
        moved = np.flatnonzero(direction).tolist()
        effects = [direction[i] * slope(np.eye(1, len(x), i)[0], steps[i]) for i in moved]
        rows[0, np.abs(sum(effects)) > CANCELLED * np.abs(effects).sum(axis=0)] = math.inf
    return rows
