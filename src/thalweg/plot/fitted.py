"""A fit as the plots see it: its observations as curves, and its parameters' intervals."""

import math
import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from thalweg.base.result import with_error
from thalweg.newton.fits import Fit
from thalweg.newton.fits.curve import trend
from thalweg.newton.fits.intervals import Interval
from thalweg.plot.findings import Findings, Source
from thalweg.plot.scales import number
from thalweg.plot.series import SAME, Series, of_calibration, of_curve
from thalweg.plot.sources import opened, positions
from thalweg.running.calibration_result import CalibrationResult

FitSource: TypeAlias = "Source | Fitted"

MOST_SERIES, MOST_ESTIMATES = 12, 20
# Profiles fit again some ten times for each parameter. They take a few seconds where the fit's
# calls × parameters × observations reach this; a call costs as much as 1,000 observations.
MOST_PROFILED, CALL = 2e7, 1000
EMULATED_CALLS = 10  # for each parameter, in place of a calibration's runs


class ShownParameter(NamedTuple):
    """A parameter, the ends of its 95% interval or NaN, and why it has no plain error."""

    name: str
    value: float
    std: float
    low: float
    high: float
    remark: str

    def ends(self) -> list[str]:
        """To two digits of the distance from the value to the nearer."""
        gaps = [g for g in (self.value - self.low, self.high - self.value) if 0 < g < math.inf]
        places = 1 - math.floor(math.log10(min(gaps))) if gaps else 12

        def text(end: float) -> str:
            if not math.isfinite(end):
                return "" if math.isnan(end) else f"{end}".replace("inf", "∞")
            if places < 7 and (places >= 0 or abs(end) < 1e6):
                return f"{round(end, places) + 0:.{max(places, 0)}f}"
            digits = places + 1 + math.floor(math.log10(abs(end) or 1))
            return f"{round(end, places) + 0:.{min(max(digits, 1), 15)}g}"

        return [text(self.low), text(self.high)]

    def __str__(self) -> str:
        known = 0 < self.std < math.inf
        return with_error(self.value, self.std) if known else number(self.value)


class Fitted:
    """Of a `Fit`, or of a calibration as any source of a run.

    Attributes
    ----------
    fit
        None for a calibration that has no posterior yet.
    cautions
        What went wrong with the profiles that have been made.
    """

    def __init__(self, source: Source) -> None:
        self.result = result = source.whole if isinstance(source, Findings) else opened(source)[0]
        if not isinstance(result, Fit | CalibrationResult):
            raise ValueError(
                "this is no fit: give the result of calibrate, curve_fit, least_squares or laplace"
            )
        self.fit = result if isinstance(result, Fit) else result.posterior
        self.cautions: dict[str, None] = {}
        self._estimates: dict[int, ShownParameter] = {}

    @classmethod
    def of(cls, source: FitSource) -> Self:
        return source if isinstance(source, cls) else cls(source)  # type: ignore[arg-type]

    @cached_property
    def series(self) -> list[Series]:
        """Those that have an observation and a fit to it."""
        result, fit = self.result, self.fit
        if isinstance(result, CalibrationResult):
            found = list(of_calibration(result))
        else:
            found = list(of_curve(fit, fit.curve)) if fit and fit.curve else []
        return [series for series in found if len(series.rows)]

    @property
    def has_observations(self) -> bool:
        """`least_squares` sees only residuals."""
        return bool(self.series) and self.series[0].band is not None

    def chosen_series(self, names: Sequence[str | int] | str | None) -> list[Series]:
        """By name or position. Left out, all, or of more than 12 those that fit worst."""
        if not self.series:
            raise ValueError(
                "there are no residuals to draw: those need curve_fit, least_squares, or the whole"
                " result of a calibration in which a run has succeeded"
            )
        if names is None:
            misses = np.array([np.mean(series.residuals**2) for series in self.series])
            return [self.series[j] for j in np.sort(np.argsort(-misses)[:MOST_SERIES])]
        known = [series.name for series in self.series]
        return [self.series[j] for j in positions(names, known, "curve")]

    @cached_property
    def pattern(self) -> str:
        """Why the residuals are not noise, where σ is estimated and so χ² cannot tell."""
        if self.fit is None or not self.fit.sigma_estimated or not self.has_observations:
            return ""
        for series in self.chosen_series(None):
            missed = abs(series.observed - series.fitted).max() > SAME * np.ptp(series.observed)
            if missed and series.places.kind != "label" and (found := trend(series.residuals)):
                return f"in {series.name}, {found}" if len(self.series) > 1 else found
        return ""

    @property
    def poor(self) -> bool:
        return self.fit is not None and bool(self.fit.poor or self.pattern)

    def with_errors(self) -> Fit:
        if self.fit is None or not self.varied:
            why = "there have been too few runs" if self.fit is None else self.fit.message
            raise ValueError(f"the fit has no errors to draw: {why}")
        return self.fit

    @cached_property
    def varied(self) -> list[int]:
        """The parameters that are not fixed; none if the fit has no errors."""
        if (fit := self.fit) is None or (np.isnan(fit.std) & ~fit.at_bound).any():
            return []
        return np.flatnonzero(fit.std.ravel() != 0).tolist()

    def columns(self, names: Sequence[str | int] | str | None, among: list[int]) -> list[int]:
        """The positions of these parameters. Left out, the first 20 of those `among`."""
        known = self.with_errors().names
        return among[:MOST_ESTIMATES] if names is None else positions(names, known, "parameter")

    @cached_property
    def profiled(self) -> bool:
        """Whether it is small enough for profile intervals. Otherwise they are the Gaussian's."""
        fit, count = self.with_errors(), len(self.varied)
        calls = fit.nfev if self.result is fit else EMULATED_CALLS * count
        return count <= MOST_ESTIMATES and calls * count * (fit.dof + CALL) <= MOST_PROFILED

    def estimate(self, j: int) -> ShownParameter:
        if j not in self._estimates:
            fit, low, high = self.fit, math.nan, math.nan
            assert fit is not None
            if (std := float(fit.std.flat[j])) != 0 and self.varied:
                low, high = map(float, self._interval(fit, j))
            name, value = str(fit.names[j]), float(fit.x.flat[j])
            self._estimates[j] = ShownParameter(name, value, std, low, high, remark_on(fit, j))
        return self._estimates[j]

    def _interval(self, fit: Fit, j: int) -> Interval:
        with warnings.catch_warnings(record=True, action="always") as caught:
            try:
                ends = fit.interval(j, profile=self.profiled)
            except Exception as error:  # the user's function, at values that it was not made for
                ends = fit.interval(j, profile=False)
                self.cautions[f"it failed ({error}), so the Gaussian's interval is shown"] = None
        self.cautions |= {str(w.message): None for w in caught if w.category is UserWarning}
        return ends


def remark_on(fit: Fit, j: int) -> str:
    """Why a parameter has no plain error, or nothing."""
    reasons = {
        "at a bound": fit.at_bound.flat[j],
        "not determined": fit.flat.flat[j],
        "hardly determined": any(fit.names[j] in change for change in fit.undetermined),
        "fixed": fit.std.flat[j] == 0,
        "no error found": not np.isfinite(fit.std.flat[j]),
    }
    return next((reason for reason, holds in reasons.items() if holds), "")
