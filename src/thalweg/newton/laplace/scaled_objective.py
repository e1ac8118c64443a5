"""A negative log density within bounds, and what has been learned of its scales."""

import math
from collections.abc import Callable
from functools import cache, partial

import numpy as np

from thalweg.maths import stencils
from thalweg.newton.iteration import Point
from thalweg.newton.laplace import sections
from thalweg.newton.linear import require_finite
from thalweg.newton.vectors.objective import SmoothObjective

# In widths: the step of a one-sided difference, and the room without which a bound counts as met.
FORWARD, AT_BOUND = 1e-4, 1e-3
# The first guess of a width, as a share of the start.
FIRST_WIDTH = 0.1
# A parameter that has no effect over this multiple of its size has none.
MAX_RANGE = 1e15
# A width needs only a second difference that is clear of rounding and still local.
LEAST_BEND, MOST_BEND = 1e-3, 1e4


class ScaledObjective:
    """`metric` is the latest estimate of the Hessian.

    `widths` holds each parameter's standard deviation with the others held still, and `roughness`
    any noise that has been found in the values.
    """

    def __init__(self, objective: SmoothObjective, low: np.ndarray, high: np.ndarray) -> None:
        self.objective, self.low, self.high = objective, low, high
        self.widths = stencils.first_steps(objective.x0, FIRST_WIDTH)
        self.metric, self.roughness = np.diag(self.widths**-2), 0.0

    def value(self, x: np.ndarray) -> float:
        inside = ((self.low <= x) & (x <= self.high)).all()
        return self.objective.value(x) if inside else math.inf

    def noise(self, value: float) -> float:
        return max(self.objective.precision * abs(value), self.roughness)

    def learn_roughness(self, point: Point) -> bool:
        """Whether the values are far noisier than was thought, as an adaptive solver's are."""
        inward = np.where(self.high - point.x < point.x - self.low, -1, 1) * (self.low < self.high)
        rise = partial(self.rise, point, inward * np.minimum(self.widths, self.high - self.low))
        found = stencils.noise_level(rise, sections.REACH / 10)
        if surprised := found > 10 * self.noise(point.value):
            # Widths that were fitted to the noise are far too small.
            self.roughness, self.widths = (
                found,
                stencils.first_steps(self.objective.x0, FIRST_WIDTH),
            )
        return surprised

    def rise(self, point: Point, direction: np.ndarray, distance: float) -> float:
        return self.value(point.x + distance * direction) - point.value if distance else 0.0

    def reach(self, point: Point, step: np.ndarray) -> Point:
        x = np.clip(point.x + step, self.low, self.high)
        return point if (x == point.x).all() else self.objective.point(x)

    def sides(self, x: np.ndarray) -> np.ndarray:
        """−1 at the lower bound, +1 at the upper one, and otherwise 0."""
        near = AT_BOUND * np.minimum(self.widths, self.high - self.low)
        return np.where(x - self.low <= near, -1, np.where(self.high - x <= near, 1, 0))

    def adopt(self, metric: np.ndarray) -> None:
        require_finite(metric, "Hessian")
        self.metric, diagonal = metric, np.abs(metric.diagonal())
        self.widths = np.where(diagonal > 0, diagonal**-0.5, self.widths)

    def fit_widths(self, point: Point) -> np.ndarray:
        """Measure `widths` afresh, and return the slopes that come with them, NaN at a bound."""
        slopes, wanted = (
            np.full(len(point.x), math.nan),
            sections.wanted_bend(self.noise(point.value)),
        )
        bends = max(LEAST_BEND * wanted, 100 * self.noise(point.value)), MOST_BEND * wanted
        inward = (point.x == self.low).astype(int) - (point.x == self.high)
        for i in np.flatnonzero(self.low < self.high).tolist():
            along = cache(partial(self.rise, point, np.eye(1, len(point.x), i)[0]))
            rise = partial(_centred_inside, along, inward[i]) if inward[i] else along
            longest = MAX_RANGE * (abs(self.objective.x0[i]) or 1.0)
            length = sections.fit_length(rise, sections.REACH * self.widths[i], *bends, longest)
            signal = sections.signal(rise, length)
            self.widths[i] = length / math.sqrt(signal if 0 < signal < math.inf else bends[0])
            if not inward[i]:
                slopes[i] = (rise(length) - rise(-length)) / (2 * length)
        return slopes

    def gradient(self, point: Point, known: np.ndarray) -> np.ndarray:
        """The user's gradient, or else `known` with its NaNs replaced by one-sided differences."""
        if self.objective.jac:
            return self.objective.given_gradient(point.x)
        slopes = [self._slope(point, i) if math.isnan(g) else g for i, g in enumerate(known)]
        return np.array(slopes)

    def _slope(self, point: Point, i: int) -> float:
        room = max(self.high[i] - point.x[i], point.x[i] - self.low[i])
        share = max(FORWARD, 4 * math.sqrt(self.noise(point.value)))
        step = min(max(share * self.widths[i], 4 * math.ulp(point.x[i])), room / 2)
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
