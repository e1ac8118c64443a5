"""The data and the model of a curve fit, as its bands and plots need them."""

import math
from typing import Any

import numpy as np
from scipy import special
from scipy.linalg import blas

from thalweg.base.sigma import Sigma, real_array
from thalweg.newton.calls import Callback

# Neighbouring residuals correlated this much make the errors too small by √3. Among m of them
# that are independent, a correlation over 3.1/√m comes once in a thousand fits.
CORRELATED, CHANCE = 0.5, 3.1
# A residual strays if it is so many times the scatter of the others, and that is so unlikely.
STRAY, UNLIKELY = 5.0, 1e-4


class Curve:
    """What was fitted.

    Attributes
    ----------
    model, x
        The model, and `xdata` as it was given to the model. From `least_squares` both are None,
        and the function's values count as a fit to observations of 0.
    labels
        The name of `ydata`, or those of its columns, if it has any.
    y, sigma, residuals : arrays shaped like ydata
        The observations; their standard deviations, as given or estimated; and the observations
        less the fit. The last two are NaN where an observation was left out.
    """

    def __init__(
        self,
        model: Callback | None,
        x: Any,
        errors: Sigma,
        white: np.ndarray,
        scale: float,
        labels: Any = (),
    ) -> None:
        self.model, self.x, self.y = model, x, errors.observed
        self.labels = labels
        self._errors, self._white, self._scale = errors, white, scale

    @property
    def sigma(self) -> np.ndarray:
        return self._shaped(self._scale * self._errors.std)

    @property
    def residuals(self) -> np.ndarray:
        return self._shaped(-self._errors.colour(self._white))

    def _shaped(self, values: np.ndarray) -> np.ndarray:
        full = np.full(self.y.size, math.nan)
        full[self._errors.present] = values
        return full.reshape(self.y.shape)

    def scatter(self, own: bool) -> np.ndarray | float:
        """The σ of a new observation: at the fit's `own` x, or anywhere."""
        if not np.ptp(std := self._errors.std):
            return self._scale * std[0]
        if not own:
            raise ValueError("sigma varies, so a new observation's is known only at the fit's x")
        return self.sigma

    def stray(self, dof: int) -> list[str]:
        """A remark on an observation that is far worse than the others, if there is one."""
        white = self._white
        worst = float(white[i := blas.idamax(white)]) ** 2
        others = max(float(white.dot(white)) - worst, 0.0) / (dof - 1)
        if not worst > STRAY**2 * others > 0:
            return []
        if (
            2 * len(white) * special.stdtr(dof - 1, -(score := math.sqrt(worst / others)))
            > UNLIKELY
        ):
            return []
        place = self._errors.place(np.arange(self.y.size)[self._errors.present][i])
        return [f"observation {place} misses by {score:.0f} times the scatter of the others"]

    def pattern(self) -> str:
        """Why the residuals are not noise, or nothing. With σ estimated, χ² cannot tell."""
        x, white = np.asarray(self.x) if hasattr(self.x, "dtype") else None, self._white
        if x is None or x.shape != self.y.shape or x.ndim != 1 or x.dtype.kind not in "iufM":
            return ""
        x = x if len(x) == len(white) else x[self._errors.present]
        if np.count_nonzero(x[1:] < x[:-1]):
            white = white[x.argsort()]
        return trend(white)


def trend(residuals: np.ndarray) -> str:
    """Why these residuals, in their order along a curve, are not noise; or nothing."""
    correlation = residuals[1:].dot(residuals[:-1]) / residuals.dot(residuals)
    if correlation < max(CORRELATED, CHANCE / math.sqrt(len(residuals))):
        return ""
    return (
        f"neighbouring residuals are correlated by {correlation:.2f}: the model misses a "
        "trend, or sigma should be a covariance"
    )


def model_input(x: Any) -> Any:
    """Lists and arrays of numbers as floats, and all else as it is."""
    if not isinstance(x, list | tuple | range | np.ndarray):
        return x
    try:
        return real_array(x, "xdata") if np.asarray(x).dtype.kind in "iufO" else x
    except ValueError:
        return x
