"""The function `least_squares`, and the way from residuals to a `Fit` that `curve_fit` shares."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import blas

from thalweg.base.arrays import to_numpy
from thalweg.base.sigma import Sigma, by_label
from thalweg.newton.calls import Callback, check_limits, report
from thalweg.newton.fits import Fit, Parameters, fit_at
from thalweg.newton.fits.curve import Curve
from thalweg.newton.fits.parameters import either_bounds
from thalweg.newton.iteration import EPS
from thalweg.newton.regression.residuals import ResidualFunction, flat_output, matrix_output
from thalweg.newton.regression.search import SquaresSearch, squares_refit

# Errors of the errors beyond this share earn a warning.
ROUGH = 0.01
NO_FREEDOM = "with no more observations than parameters, the errors need sigma"
WRONG_JAC = "jac disagrees with the function, so differences were used"
# The Jacobian may hold so many numbers, 4 GB.
MAX_ENTRIES = 5 * 10**8
# Beyond this size or its inverse, the squares of residuals and slopes leave the range of floats.
EXTREME = 1e100


def least_squares(
    residuals: Callback,
    x0: Any,
    jac: Callback | None = None,
    bounds: Any = None,
    *,
    sigma: Any = None,
    absolute_sigma: bool = True,
    names: Sequence[str] | None = None,
    fixed: Any = None,
    args: tuple = (),
    max_iter: int = 1000,
) -> Fit:
    """Find the least sum of squares, and the errors of its parameters.

    Parameters
    ----------
    residuals
        ``residuals(x, *args)``, an array of n numbers. Where it is not finite, or raises, the step
        is shortened.
    x0
        The start: an array of any shape with d entries, or a dict of d numbers. Callbacks get the
        same, or if their arguments have the parameters' names, a number for each.
    jac
        ``jac(x, *args)``, the (n, d) Jacobian. Left out, it is found by differences.
    sigma
        The errors of the residuals, as for `curve_fit`. Pass 1 if they are divided by their errors
        already. Left out, one σ for all is estimated.
    bounds, absolute_sigma, fixed
        As for `curve_fit`.
    names
        One for each parameter, unless `x0` has them.
    """
    parameters = Parameters(x0, names, either_bounds(bounds, x0), fixed)
    f, df = (parameters.on_arrays(each, args) for each in (residuals, jac))
    with np.errstate(all="ignore"):
        first = f(parameters.x0.reshape(parameters.shape).copy(), *args)
    shape = to_numpy(first).shape

    def predict(x: np.ndarray) -> np.ndarray:
        return flat_output(f(x.reshape(parameters.shape).copy(), *args), shape, "residuals")

    def slopes(x: np.ndarray) -> np.ndarray:
        matrix = df(x.reshape(parameters.shape).copy(), *args)
        return matrix_output(matrix, math.prod(shape), len(x))

    errors = Sigma(by_label(sigma, first, "sigma"), np.zeros(shape), "residuals")
    start = flat_output(first, shape, "residuals")
    gateway = ResidualFunction(predict, jac and slopes, errors, parameters.x0, parameters.limits)
    precision, curve = precision_of(first), partial(Curve, None, None, errors)
    return fit_squares(gateway, parameters, start, precision, absolute_sigma, max_iter, curve)


def precision_of(returned: Any) -> float:
    dtype = to_numpy(returned).dtype
    return float(np.finfo(dtype).eps) if dtype.kind == "f" and dtype.itemsize < 8 else EPS


def fit_squares(
    residuals: ResidualFunction,
    parameters: Parameters,
    first: np.ndarray,
    precision: float,
    absolute_sigma: bool,
    max_iter: int,
    curve: Callback,
) -> Fit:
    """From the `first` prediction, at the start.

    `curve` takes the whitened residuals and the factor of σ to the `Curve` that the fit keeps.
    """
    check_limits(EPS, max_iter)
    sigma, residuals.precision, residuals.nfev = residuals.sigma, precision, 1
    if sigma.size * len(residuals.x0) > MAX_ENTRIES:
        raise ValueError(f"observations × parameters may be up to {MAX_ENTRIES:,}")
    search = SquaresSearch(residuals, max_iter)
    with np.errstate(all="ignore"):
        start = residuals.iterate(residuals.x0, sigma.residuals(first))
        size = residuals.size or blas.dnrm2(start.residual)
        if 0 < size < 1 / EXTREME or residuals.size > EXTREME:
            raise ValueError(f"numbers of about {size:.0e} cannot be squared: change their units")
        end = search.run(start)
    gaussian, chi2, remarks = search.gaussian, 2 * end.point.value, []
    dof = sigma.size - (len(residuals.x0) if gaussian is None else len(gaussian.root))
    estimated = not (sigma.known and absolute_sigma)
    scale = (math.sqrt(chi2 / dof) if dof > 0 else math.nan) if estimated else 1.0
    if gaussian is not None and math.isnan(scale):
        gaussian, remarks = None, [f"{end.message}; {NO_FREEDOM}"]
    if gaussian is not None:
        gaussian = residuals.widen(gaussian, scale)
        if search.error > ROUGH:
            remarks.append(f"the model is rough, so the errors may be off by {search.error:.0%}")
    remarks += [WRONG_JAC] * search.wrong_jac
    kept: Curve = curve(end.point.residual, scale)
    unexplained = gaussian is not None and estimated and not search.is_exact(end.point)
    if gaussian is not None and dof > 1 and (unexplained or not estimated):
        remarks += kept.stray(dof)
    return fit_at(
        parameters,
        residuals.expand(end.point.x),
        gaussian,
        fun=chi2,
        chi2=chi2,
        dof=dof,
        sigma_estimated=estimated,
        noise=0.0 if sigma.known or not scale > 0 else scale,
        poor=kept.pattern() if unexplained else "",
        remarks=remarks,
        refit=squares_refit(residuals, scale),
        least=chi2 / 2 / scale / scale if scale else 0.0,
        curve=kept,
        method=f"Levenberg–Marquardt, {'given' if residuals.jac else 'differenced'} Jacobian",
        **report(end, residuals),
    )
