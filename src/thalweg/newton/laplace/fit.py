"""The function `laplace`."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from thalweg.base.result import Status
from thalweg.newton.calls import Callback, check_limits
from thalweg.newton.fits import Fit, Parameters, fit_at
from thalweg.newton.fits.intervals import REFIT_STEPS, Mode, Refit
from thalweg.newton.laplace.covariance import spread
from thalweg.newton.laplace.mode import DRIFT, ModeSearch, find_mode
from thalweg.newton.vectors.autodiff import Autodiff
from thalweg.newton.vectors.objective import MAX_DENSE, SmoothObjective
from thalweg.newton.verdict import FAULTS, Floor

# Errors of the curvature beyond this share earn a warning.
ROUGH = 0.01
NO_CURVATURE = "no positive curvature could be measured: the function is too noisy or not smooth"
FOUND = "found the mode, and the Hessian there is positive definite"
MAX_PARAMETERS = 4 * MAX_DENSE


def laplace(
    f: Callback,
    x0: Any,
    jac: Callback | None = None,
    hess: Callback | None = None,
    bounds: Any = None,
    *,
    names: Sequence[str] | None = None,
    fixed: Any = None,
    args: tuple = (),
    autodiff: Autodiff | None = None,
    max_iter: int = 500,
) -> Fit:
    """Find the mode of exp(−f), and the Gaussian that has the same curvature there.

    Parameters
    ----------
    f
        ``f(x, *args)``, a negative log likelihood or log posterior: half of a χ², not all of it.
    x0
        The start: an array of any shape with d entries, or a dict of d numbers. Callbacks get the
        same, or if their arguments have the parameters' names, a number for each.
    jac, hess
        The gradient and the (d, d) Hessian, called like `f`. Left out, they are differenced.
    bounds
        A (low, high) pair for each parameter, with None for no limit; a dict of pairs by name; or
        a SciPy ``Bounds``. `f` is never called outside them. Equal limits fix a parameter.
    names
        One for each parameter, unless `x0` has them.
    fixed
        The names or indices of parameters that stay at their start, or a dict of their values.
    autodiff
        "jax" or "torch": `f` is written for that library, which supplies the derivatives.
    """
    check_limits(DRIFT, max_iter)
    parameters = Parameters(x0, names, bounds, fixed)
    f, jac, hess = (parameters.on_arrays(each, args) for each in (f, jac, hess))
    start, low, high = parameters.x0.reshape(parameters.shape), parameters.low, parameters.high
    objective = SmoothObjective(f, start, args, autodiff, jac, hess)
    if objective.size > MAX_PARAMETERS:
        raise ValueError(
            f"laplace takes up to {MAX_PARAMETERS:,} parameters, not {objective.size:,}"
        )
    objective.set_bounds(low, high)
    search, end = find_mode(objective, max_iter)
    (x, value), report, gaussian = end.point, objective.report(end), None
    # Beside a tail, the other parameters keep the errors that they have in its limit.
    if found := (end.success or end.message == FAULTS[Floor.TAIL]) and spread(search):
        gaussian, error = found
        report["message"] = FOUND if end.success else end.message
        if error > ROUGH:
            report["remarks"] = [f"the function is rough, so the errors may be off by {error:.0%}"]
        if len(gaussian.root) == np.count_nonzero(low < high):
            report["log_evidence"] = _log_volume(gaussian.root[:, low < high]) - value
    elif end.success:
        report |= {"status": Status.STALLED, "message": NO_CURVATURE}
    refit = _density_refit(objective)
    method = f"Laplace, {objective.source} Hessian"
    return fit_at(
        parameters, x, gaussian, fun=value, method=method, refit=refit, least=value, **report
    )


def _density_refit(fitted: SmoothObjective) -> Refit:
    """Fits again, for profiles."""
    f, jac, hess, args, shape = fitted.f, fitted.jac, fitted.hess, fitted.args, fitted.shape

    def refit(start: np.ndarray, low: np.ndarray, high: np.ndarray) -> Mode:
        objective = SmoothObjective(f, start.reshape(shape), args, None, jac, hess)
        objective.set_bounds(low, high)
        objective.forgiving = True
        if (low == high).all():
            return Mode(*objective.start())
        search = ModeSearch(objective)
        end = search.find(REFIT_STEPS)
        found = spread(search) if end.success else None
        return Mode(*end.point, found and found[0])

    return refit


def _log_volume(root: np.ndarray) -> float:
    """log ∫exp(−½ xᵀHx), where H⁻¹ = RᵀR."""
    return float(np.linalg.slogdet(root)[1] + len(root) * math.log(2 * math.pi) / 2)
