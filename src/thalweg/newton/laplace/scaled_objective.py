"""A negative log density in units in which quasi-Newton steps can work, and its widths."""

import math
from collections.abc import Callable
from functools import cache, partial

import numpy as np

from thalweg.maths import stencils
from thalweg.newton.iteration import Point
from thalweg.newton.linear import require_finite
from thalweg.newton.vectors.objective import SmoothObjective

# Differences span this many standard deviations: far above rounding, and still quadratic.
REACH = 0.02
# In widths: the step of a one-sided difference, and the room without which a bound counts as met.
FORWARD, AT_BOUND = 1e-4, 1e-3
# The first guess of a width, as a share of the start.
FIRST_WIDTH = 0.1
# A width needs only a second difference that is clear of rounding and still local.
LEAST_BEND, MOST_BEND = 1e-3, 1e4
MAX_TRIES, MAX_GROWTH = 24, 1e3
# The unit is at least this many times the rounding of a value.
LEAST_UNIT = 1e8


class ScaledObjective:
    """f / `unit`, where a function that varies by less than 1 is taken in units of its variation.

    A standard deviation of so small a function reaches far beyond where it is a parabola.
    `metric` is the latest estimate of the Hessian, and `widths` holds each parameter's standard
    deviation with the others held still. `slopes` are those at the `start`, NaN at a bound.
    """

    def __init__(self, objective: SmoothObjective, start: Point) -> None:
        self.objective, self.low, self.high = objective, objective.low, objective.high
        self.widths = stencils.first_steps(start.x, FIRST_WIDTH)
        lines = {i: self._line(start, i) for i in np.flatnonzero(self.low < self.high).tolist()}
        share = REACH * FIRST_WIDTH
        ends = np.array(
            [[rise(k * REACH * self.widths[i]) for k in (1, -1)] for i, rise in lines.items()]
        ).reshape(-1, 2)
        variation = np.nansum(np.abs(ends @ [1, 1]) / share**2 + np.abs(ends @ [1, -1]) / share)
        least = LEAST_UNIT * objective.noise_at(start.value)
        # A power of two, so that dividing by it is exact.
        self.unit = 2.0 ** math.floor(math.log2(min(max(variation, least) or 1.0, 1.0)))
        self.start = Point(start.x, start.value / self.unit)
        self.slopes = np.full(len(start.x), math.nan)
        for i, rise in lines.items():
            self._fit_width(i, lambda distance, rise=rise: rise(distance) / self.unit)  # type: ignore[misc]
        self.metric = np.diag(self.widths**-2)

    def _line(self, start: Point, i: int) -> Callable[[float], float]:
        """The rise along parameter i, from a centre that lies inside any bound."""
        axis, inward = (
            np.eye(1, len(start.x), i)[0],
            int(start.x[i] == self.low[i]) - int(start.x[i] == self.high[i]),
        )

        @cache
        def rise(distance: float) -> float:
            return distance and self.objective.value(start.x + distance * axis) - start.value

        return partial(_centred_inside, rise, inward) if inward else rise

    def _fit_width(self, i: int, rise: Callable[[float], float]) -> None:
        noise, origin = self.noise(self.start.value), self.start.x[i]
        wanted = max(REACH**2, math.sqrt(1e3 * noise), 300 * noise)
        least, longest = (
            max(LEAST_BEND * wanted, 100 * noise),
            stencils.MAX_RANGE * (abs(origin) or 1.0),
        )
        length = _fit_length(rise, REACH * self.widths[i], least, MOST_BEND * wanted, longest)
        signal = _signal(rise, length)
        self.widths[i] = length / math.sqrt(signal if 0 < signal < math.inf else least)
        if self.low[i] < origin < self.high[i]:
            self.slopes[i] = (rise(length) - rise(-length)) / (2 * length)

    def value(self, x: np.ndarray) -> float:
        return self.objective.value(x) / self.unit

    def noise(self, value: float) -> float:
        return self.objective.precision * abs(value)

    def reach(self, point: Point, step: np.ndarray) -> Point:
        x = np.minimum(np.maximum(point.x + step, self.low), self.high)
        return point if (x == point.x).all() else Point(x, self.value(x))

    def sides(self, x: np.ndarray) -> np.ndarray:
        """−1 at the lower bound, +1 at the upper one, and otherwise 0."""
        near = AT_BOUND * np.minimum(self.widths, self.high - self.low)
        return np.where(x - self.low <= near, -1, np.where(self.high - x <= near, 1, 0))

    def adopt(self, metric: np.ndarray) -> None:
        require_finite(metric, "Hessian")
        self.metric, diagonal = metric, np.abs(metric.diagonal())
        self.widths = np.where(diagonal > 0, diagonal**-0.5, self.widths)

    def gradient(self, point: Point) -> np.ndarray:
        """The user's gradient, or else one-sided differences where the slopes are not known."""
        if self.objective.jac:
            return self.objective.given_gradient(point.x) / self.unit
        x, share = point.x, max(FORWARD, 4 * math.sqrt(self.noise(point.value)))
        steps = np.maximum(share * self.widths, 4 * np.spacing(np.abs(x)))
        if self.objective.bounded:
            steps = np.minimum(steps, np.maximum(self.high - x, x - self.low) / 2)
        slopes = self.slopes.tolist() if point is self.start else [math.nan] * len(x)
        for i, step in enumerate(steps.tolist()):
            slopes[i] = self._slope(point, i, step) if math.isnan(slopes[i]) else slopes[i]
        return np.array(slopes)

    def _slope(self, point: Point, i: int, step: float) -> float:
        for signed in (step, -step) if step else ():
            x = point.x.copy()
            x[i] += signed
            if math.isfinite(rise := self.value(x) - point.value):
                # The known curvature takes out the first-order error.
                return rise and rise / (x[i] - point.x[i]) - signed / self.widths[i] ** 2 / 2
        return math.nan if step else 0.0


def _centred_inside(rise: Callable[[float], float], inward: int, distance: float) -> float:
    """The rise over `distance`, from a centre that far inside a bound."""
    return rise(inward * (abs(distance) + distance)) - rise(inward * abs(distance))


def _signal(rise: Callable[[float], float], length: float) -> float:
    """The size of the second difference, or on a straight slope a small share of the first."""
    ahead, behind = rise(length), rise(-length)
    return abs(ahead + behind) + stencils.NEGLIGIBLE_BEND * abs(ahead - behind)


def _fit_length(
    rise: Callable[[float], float], length: float, least: float, most: float, longest: float
) -> float:
    """A length with a second difference between `least` and `most`, or else the nearest found."""
    short, long, target = 0.0, math.inf, math.sqrt(least) * math.sqrt(most)
    for _ in range(MAX_TRIES):
        seen = _signal(rise, length)
        if least <= seen <= most or (seen < least and length >= min(longest, long / 4)):
            return length
        short, long = (length, long) if seen < least else (short, length)
        factor = 0.1 if not math.isfinite(seen) else math.sqrt(target / seen) if seen else math.inf
        length = min(length * min(max(factor, 1 / MAX_GROWTH), MAX_GROWTH), longest)
        if not short < length < long:
            length = math.sqrt(short * long) if short else long / MAX_GROWTH
    return short or length
