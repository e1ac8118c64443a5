"""The result of a calibration."""

import math
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from thalweg.base.calibration.layout import Layout, text
from thalweg.base.calibration.misfit import Misfit
from thalweg.base.linalg import one_thread
from thalweg.base.result import Result
from thalweg.methods.calibration.assessment import Assessment
from thalweg.methods.calibration.posterior import FOUND, ParameterPosterior
from thalweg.newton.fits import Fit
from thalweg.space.space import Space

if TYPE_CHECKING:
    import pandas as pd

ARRAYS = ("observed", "sigma", "fitted", "fitted_err", "band", "output_noise", "residuals")


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class CalibrationResult(Result):
    """A `Result` whose `fun` is the χ² of the simulator's mean at `x`, with the prior's term.

    `x_err` and `cov` are the posterior's, and `noise` is that of one run's χ². The arrays below are
    shaped like the observations, and NaN where one is missing.

    Attributes
    ----------
    observed, sigma
        The observations and their standard deviations, as given or as estimated.
    fitted, fitted_err
        The simulator's mean outputs at `x`, and their standard errors, which are 0 if it is exact.
    band
        The standard error of the true outputs: `fitted_err`, with the doubt about the parameters.
    output_noise
        The standard deviation of one run's outputs.
    residuals
        (observed − fitted) / sigma.
    """

    observed: np.ndarray
    sigma: np.ndarray
    fitted: np.ndarray
    fitted_err: np.ndarray
    band: np.ndarray
    output_noise: np.ndarray
    residuals: np.ndarray
    _layout: Layout
    _fit: Fit | None
    _posterior: ParameterPosterior | None

    @cached_property
    def posterior(self) -> Fit | None:
        """What the data say of the parameters. None until two points have been run."""
        if self._fit is None or self._posterior is None or self.x_err is None:
            return self._fit
        with one_thread():
            return replace(self._fit, _draws=self._posterior.draws())

    def to_frame(self) -> "pd.DataFrame":
        """A row for each observation, with those arrays as columns.

        `series` is its column's name in a frame or a dict, or "", and `at` its row's label or
        its position.
        """
        import pandas as pd

        places = self._layout.places
        labels = {
            "series": ["" if name is None else text(name) for name, _ in places],
            "at": [row for _, row in places],
        }
        return pd.DataFrame(labels | {name: getattr(self, name).ravel() for name in ARRAYS})

    def table(self) -> list[tuple[str, str]]:
        first, *rest = super().table()
        if (posterior := self._fit) is None:
            return [first, *rest]
        if posterior.sigma_estimated:
            return [first, ("sigma", f"{np.nanmax(self.sigma):.3g}, estimated"), *rest]
        return [first, *(row for row in posterior.table() if "χ²" in row[0]), *rest]


def calibrated(
    result: Result, goal: Misfit, space: Space, count: int, assessment: Assessment | None
) -> CalibrationResult:
    """`count` is the number of outputs, where a run has shown it."""
    errors = goal.errors(count or goal.observed.size)
    layout = goal.reader.layout if goal.observed.ndim else Layout(errors.observed.shape)
    own: dict[str, Any] = {field.name: getattr(result, field.name) for field in fields(Result)}
    found, scale = np.full((4, errors.size), np.nan), 1.0 if errors.known else math.nan
    fit, posterior = None, None

    def spread(root: np.ndarray) -> np.ndarray:
        return np.asarray(np.linalg.norm(errors.colour(goal.parted(root)[0]), axis=0))

    if assessment is not None:
        with one_thread():
            found[0] = errors.colour(goal.parted(assessment.residuals)[0])
            if assessment.domain.dim and len(assessment.data.samples) > 1:
                posterior = ParameterPosterior(assessment, space, result.fun, result.fun_err)
                fit = posterior.fit(result)
                emulator, scale = assessment.misfit.emulator, math.sqrt(posterior.variance)
                moved = posterior.gaussian.root @ emulator.jacobian(assessment.point).T
                found[1] = spread(assessment.errors)
                found[2] = np.maximum(spread(moved), found[1])
                found[3] = spread(emulator.noise) * assessment.noisy
        own |= _with_errors(result, space, fit)
    arrays = np.full((6, len(errors.present)), np.nan)
    with np.errstate(invalid="ignore", divide="ignore"):
        arrays[:, errors.present] = *found, scale * errors.std, -found[0] / (scale * errors.std)
    offsets, fitted_err, band, noise, sigma, residuals = arrays.reshape(6, *layout.shape)
    return CalibrationResult(
        **own,
        observed=errors.observed.copy(),
        sigma=sigma,
        fitted=errors.observed + offsets,
        fitted_err=fitted_err,
        band=band,
        output_noise=noise,
        residuals=residuals,
        _layout=layout,
        _fit=fit,
        _posterior=posterior,
    )


def _with_errors(result: Result, space: Space, fit: Fit | None) -> dict[str, Any]:
    if fit is None or np.isnan(fit.std).all():
        why = "too few evaluations" if fit is None else fit.message
        return {"x_err": None, "cov": None, "message": f"{result.message} No x_err: {why}."}
    x_err = fit.std if space.names is None else space.named_errors(fit.std, space.read(result.x))
    remarks = "" if fit.message == FOUND else f" Posterior: {fit.message}."
    return {"x_err": x_err, "cov": fit.cov, "message": result.message + remarks}
