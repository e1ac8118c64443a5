"""Profile intervals: how far one parameter can go while all the others are fitted again."""

import math
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from thalweg.newton.fits.gaussian import Gaussian
from thalweg.newton.fits.parameters import Parameters


class Mode(NamedTuple):
    """The place and the value of the least negative log density, and any Gaussian found there."""

    x: np.ndarray
    value: float
    gaussian: Gaussian | None = None


Refit = Callable[[np.ndarray, np.ndarray, np.ndarray], Mode]
"""(start, low, high) → the mode within those bounds."""

REFIT_STEPS = 200
# An end is found to this share of its distance from the mode.
PRECISION = 1e-4
# A stride aims this far beyond the end, so as to bracket it, and is at most so many times the last.
OVERSHOOT, GROWTH = 1.02, 3.0
# A profile that is still low after so many strides, 3²⁰ standard errors out, has no end.
MAX_STRIDES = 20
# The first stride of a parameter that has no standard error, as a share of its size.
BLIND_STRIDE = 1e-3
# A fall of the negative log density by this much shows a better fit than the one reported.
BETTER = 0.05


class Interval(NamedTuple):
    """The ends of an interval, or of a band."""

    low: float | np.ndarray
    high: float | np.ndarray


class ProfileLikelihood:
    """The profile of parameter `i` through the mode `x`, where the covariance is RᵀR."""

    def __init__(
        self, refit: Refit, parameters: Parameters, x: np.ndarray, i: int, root: np.ndarray
    ) -> None:
        self.refit, self.parameters, self.x, self.i = refit, parameters, x, i
        covariances = root[:, i] @ root
        self.stride = math.sqrt(covariances[i]) or BLIND_STRIDE * (abs(x[i]) or 1.0)
        self.tangent = covariances / (covariances[i] or 1.0)
        self.least = refit(x, x, x).value
        self.floor = {float(x[i]): Mode(x, self.least)}

    def interval(self, score: float) -> Interval:
        """Where the negative log density has risen by score²/2."""
        ends = Interval(self._end(-1, score), self._end(1, score))
        best = min(self.floor.values(), key=lambda point: point.value)
        if best.value < self.least - BETTER:
            warnings.warn(
                f"the profile met a better fit, at {best.x}: fit again from there", stacklevel=3
            )
        return ends

    def _end(self, sign: int, score: float) -> float:
        centre, low, high = self.x[self.i], self.parameters.low, self.parameters.high
        inner, distance = centre, self.stride * min(score, 1.0)
        for _ in range(MAX_STRIDES):
            outer = min(max(centre + sign * distance, low[self.i]), high[self.i])
            if (reached := self.score(outer)) >= score:
                return self._cross(inner, outer, score)
            if outer in (low[self.i], high[self.i]):
                break
            inner = outer
            distance *= min(OVERSHOOT * score / reached, GROWTH) if reached else GROWTH
        return float((low if sign < 0 else high)[self.i])

    def _cross(self, inner: float, outer: float, score: float) -> float:
        centre = self.x[self.i]
        places = {t - centre: t for t in (inner, outer)}  # exactly, for they have been fitted

        def excess(offset: float) -> float:
            return min(self.score(places.get(offset, centre + offset)) - score, score)

        offset = brentq(excess, *places, xtol=math.ulp(centre), rtol=PRECISION, disp=False)
        return float(centre + offset)

    def score(self, t: float) -> float:
        """√(2 × the rise of the profile), which is nearly straight in t."""
        rise = (self.floor.get(t) or self.fit(t)).value - self.least
        return math.sqrt(2 * max(rise, 0.0)) if math.isfinite(rise) else math.inf

    def fit(self, t: float) -> Mode:
        """The mode with the parameter held at t."""
        low, high = self.parameters.low.copy(), self.parameters.high.copy()
        low[self.i] = high[self.i] = t
        if t == self.x[self.i]:
            return self.refit(self.x, low, high)
        if t not in self.floor:
            starts = [np.clip(guess, low, high) for guess in self._guesses(t)]
            values = [self.refit(start, start, start).value for start in starts]
            start = starts[np.nan_to_num(values, nan=math.inf).argmin()]
            self.floor[t] = self.refit(start, low, high)
        return self.floor[t]

    def _guesses(self, t: float) -> list[np.ndarray]:
        """From the nearest point on the way from the mode: straight on, and as it is."""
        centre = self.x[self.i]
        inner = [s for s in self.floor if 0 <= (s - centre) / (t - centre) < 1]
        inner = [s for s in inner if s == centre or math.isfinite(self.floor[s].value)]
        near, *others = sorted(inner, key=lambda s: abs(s - t))
        x, tangent = self.floor[near].x, self.tangent
        if others:
            tangent = (x - self.floor[others[0]].x) / (near - others[0])
        return [x + (t - near) * tangent, x]
