"""The result of `laplace`, `least_squares` and `curve_fit`, and the posterior of a calibration."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from thalweg.base.result import MAX_PRINTED_PARAMETERS, Result, with_error
from thalweg.base.sigma import real_array
from thalweg.newton.calls import Callback
from thalweg.newton.fits.curve import Curve, model_input
from thalweg.newton.fits.gaussian import Gaussian
from thalweg.newton.fits.intervals import BETTER, Interval, ProfileLikelihood, Refit
from thalweg.newton.fits.parameters import Parameters
from thalweg.newton.fits.propagation import Uncertain, deviations
from thalweg.newton.fits.sampling import Sampler

if TYPE_CHECKING:
    import pandas as pd

CHANGED = (
    "the function no longer gives the value that it gave in the fit, so it has no profile: take "
    "intervals before the data that it uses are changed"
)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Fit(Result):
    """Fitted parameters, and what the data say of their errors.

    ``fit["rate"]`` is one parameter's value and standard error.

    Attributes
    ----------
    mean, std : arrays shaped like x0
        The mode and the standard errors, which are also `x` and `x_err`. An error is NaN at a
        bound or where no mode was found, infinite along a flat direction, and 0 if fixed.
    cov, correlation : (d, d) arrays
        With parameters at a bound, the others' entries are for holding those where they are.
    at_bound, flat : arrays of bool, shaped like x0
        The parameters that lie at a bound, and those that a flat direction moves.
    undetermined
        The changes of the parameters that the data hardly notice, each as a dict by name: the flat
        directions, and those in which the errors span the bounds.
    chi2, dof
        The sum of the squared residuals, each over its σ if that was given, and the number of
        observations less that of the parameters fitted. NaN and 0 from `laplace`.
    sigma_estimated
        Whether the size of σ comes from the residuals. Intervals then follow Student's t.
    poor
        Whether the model misses the data by so much that the errors mean nothing.
    log_evidence
        From `laplace`, the logarithm of the Gaussian's estimate of ∫exp(−f), if that is finite.
    curve
        From `curve_fit`, the `model` and the data: `x`, `y`, `sigma` and `residuals`. From
        `least_squares`, the last two.
    """

    at_bound: np.ndarray
    flat: np.ndarray
    undetermined: tuple[dict[str, float], ...] = ()
    chi2: float = math.nan
    dof: int = 0
    sigma_estimated: bool = False
    poor: bool = False
    log_evidence: float = math.nan
    curve: Curve | None = None
    _parameters: Parameters
    _gaussian: Gaussian | None
    _refit: Refit | None = None
    _least: float = math.nan
    _draws: np.ndarray | None = None
    _intervals: Callable[[int, float], tuple[float, float]] | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return self._parameters.names

    @property
    def mean(self) -> np.ndarray:
        return self.x

    @property
    def std(self) -> np.ndarray:
        return self.x_err

    @property
    def correlation(self) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            return self.cov / np.outer(self.std, self.std)

    @property
    def reduced_chi2(self) -> float:
        """χ² for each degree of freedom: near 1 if the model and σ are right."""
        return self.chi2 / self.dof if self.dof > 0 else math.nan

    @property
    def p_value(self) -> float:
        """The chance of so high a χ², were the model and σ right. NaN if σ was estimated."""
        testable = self.dof > 0 and not self.sigma_estimated
        return float(special.chdtrc(self.dof, self.chi2)) if testable else math.nan

    def __getitem__(self, name: str) -> Uncertain:
        if not isinstance(name, str):
            raise TypeError("a fit is indexed by name: its arrays are fit.x, fit.std and fit.cov")
        i = self._parameters.index(name)
        return Uncertain(float(self.x.flat[i]), float(self.std.flat[i]))

    def frame(self) -> "pd.DataFrame":
        """The parameters as rows, with the columns `value` and `std`."""
        import pandas as pd

        return pd.DataFrame({"value": self.x.ravel(), "std": self.std.ravel()}, list(self.names))

    def interval(
        self, parameter: str | int, level: float = 0.95, *, profile: bool = True
    ) -> Interval:
        """The range of one parameter that the data allow, with confidence `level`.

        It is a profile interval: the others are fitted again at each value, so it may be lopsided.
        An end that the data do not fix is the bound, or infinite. Without `profile` it is the
        Gaussian's, within the bounds, which takes no further calls.
        """
        i, score, x = self._parameters.index(parameter), self._score(level), self.x.ravel()
        if self._intervals is not None and profile:
            return Interval(*map(float, self._intervals(i, level)))
        if self._draws is not None:
            return Interval(*np.quantile(self._draws[:, i], [0.5 - level / 2, 0.5 + level / 2]))
        root, std = self._spread().root, float(self.std.flat[i])
        if self._refit is None or std == 0 or not profile:
            ends = x[i] + score * std * np.array([-1, 1])
            return Interval(*ends.clip(self._parameters.low[i], self._parameters.high[i]).tolist())
        if self._has_changed():
            raise ValueError(CHANGED)
        with np.errstate(all="ignore"):
            return ProfileLikelihood(self._refit, self._parameters, x, i, root).interval(score)

    def propagate(self, g: Callback, *, full_cov: bool = False) -> Uncertain:
        """The value of `g` at the fit, and its standard error to first order.

        Parameters
        ----------
        g
            A number or an array, from some parameters by name (``lambda rate: 1 / rate``), from
            all of them in order, or from one argument like `x0`.
        full_cov
            Give the covariance of the flat entries in place of their errors.
        """
        call, x = self._parameters.caller(g), self.x.ravel()
        value = real_array(call(x), "the result of g").copy()

        def flat(x: np.ndarray) -> np.ndarray:
            return real_array(call(x), "the result of g").flatten()

        with np.errstate(all="ignore"):
            if self._draws is None:
                rows = deviations(flat, x, value.ravel(), self._spread())
            else:
                rows = np.array([flat(draw) for draw in self._draws])
                rows = (rows - rows.mean(axis=0)) / math.sqrt(len(rows) - 1)
            std = rows.T @ rows if full_cov else np.hypot.reduce(rows).reshape(value.shape)
        return Uncertain(value[()], std[()])

    def predict(self, x: Any = None) -> Uncertain:
        """The fitted curve at `x`, or at its own data, and its standard error."""
        if (curve := self.curve) is None or (model := curve.model) is None:
            raise ValueError("only a fit from curve_fit has a curve: use propagate")
        inputs = curve.x if x is None else model_input(x)
        return self.propagate(lambda *p: model(inputs, *p))

    def band(self, x: Any = None, level: float = 0.95, *, prediction: bool = False) -> Interval:
        """The range that holds the true curve at each `x`, with confidence `level`.

        With `prediction`, it holds a new observation instead.
        """
        score, (value, std) = self._score(level), self.predict(x)
        if prediction and self.curve:
            std = np.hypot(std, self.curve.scatter(x is None))
        return Interval(value - score * std, value + score * std)

    def sample(self, n: int, rng: int | np.random.Generator | None = None) -> np.ndarray:
        """`n` draws of the parameters, (n, *x0.shape).

        They come from the Gaussian, which bounds do not truncate. A few are tried on the density.
        If those miss it, the draws follow its valley, and any that still miss it are replaced.
        """
        generator, x = np.random.default_rng(rng), self.x.ravel()
        if self._draws is not None:
            return generator.choice(self._draws, n).reshape(n, *self.x.shape)
        if not np.isfinite(self.std).all():
            raise ValueError(f"there is no Gaussian to sample from: {self.message}")
        refit = None if not self._refit or self._has_changed() else self._refit
        sampler = Sampler(self._parameters, x, self._spread().root, refit)
        with np.errstate(all="ignore"):
            return sampler.draw(n, generator).reshape(n, *self.x.shape)

    def table(self) -> list[tuple[str, str]]:
        first, *rest = super().table()
        if self.dof > 0 and not self.sigma_estimated:
            freedom = f"{self.dof:,} degrees of freedom, p = {self.p_value:.2g}"
            return [first, ("reduced χ²", f"{self.reduced_chi2:.4g} with {freedom}"), *rest]
        if math.isfinite(self.log_evidence):
            return [first, ("log evidence", f"{self.log_evidence:.8g}"), *rest]
        return [first, *rest]

    def _parameter_rows(self) -> list[tuple[str, str]]:
        shown = zip(self.names[:MAX_PRINTED_PARAMETERS], self.x.flat, self.std.flat, strict=False)
        rows = [(str(name), with_error(float(x), std)) for name, x, std in shown]
        return rows + super()._parameter_rows()[len(rows) :]

    def _spread(self) -> Gaussian:
        if self._gaussian is None:
            raise ValueError(f"the fit has no errors: {self.message}")
        return self._gaussian

    def _has_changed(self) -> bool:
        """Whether the function now gives another value at the mode, as a closure in a loop does."""
        assert self._refit is not None
        x = self.x.ravel()
        return not (
            abs(self._refit(x, x, x).value - self._least) <= BETTER or math.isnan(self._least)
        )

    def _score(self, level: float) -> float:
        """The number of standard errors on each side that hold the share `level`."""
        if not 0 < level < 1:
            raise ValueError(f"level is a probability between 0 and 1, not {level}")
        tail = 0.5 + level / 2
        estimated = self.sigma_estimated and self.dof > 0
        return float(special.stdtrit(self.dof, tail) if estimated else special.ndtri(tail))
