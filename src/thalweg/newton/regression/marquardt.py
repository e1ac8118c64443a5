"""Levenberg–Marquardt moves for the damped iteration.

Numbers that come one to a parameter are kept in lists, where NumPy's overhead would be most of a
small fit's time.
"""

import math
from operator import mul

from thalweg.newton.iteration import EPS, ROUNDINGS, Move, Point, Termination, iterate
from thalweg.newton.regression.jacobians import Jacobians
from thalweg.newton.regression.linearisation import Linearisation
from thalweg.newton.regression.region import Approaches, RegionStep, StepRegion
from thalweg.newton.regression.residuals import ResidualIterate

# The last step, which is taken, is at most so many standard errors long, and leaves the second.
# Those of so many observations will do: with a million, that leaves a thousandth of their own.
LAST_STEP, LEFT, ENOUGH = 1e-3, 1e-5, 100
# The first region, as a share of the start's own length. Bolder steps leap on to plateaus.
FIRST_RADIUS = 0.3
# The shares of the promised fall below which the region shrinks, and above which it grows.
POOR, GOOD = 0.25, 0.75
# A step that keeps under the first share of its promise is bent, if that may add the second, by a
# correction of up to the third share of its length.
SHORT, WORTHWHILE, BENT = 0.5, 0.1, 0.5


class Marquardt:
    """After a run, `model` is the last linearisation, and `centre` the point where it was made."""

    model: Linearisation
    centre: ResidualIterate

    def __init__(
        self, jacobians: Jacobians, path: list[Point], boldness: float = FIRST_RADIUS
    ) -> None:
        self.jacobians, self.residuals, self.path = jacobians, jacobians.residuals, path
        self.weights, self.boldness = [0.0] * len(jacobians.start), boldness
        self.radius, self.last = 0.0, math.inf
        # The length of each step tried, and the share of its promise that it kept, by its value.
        self.tried: dict[float, tuple[float, float]] = {}
        self.approaches = Approaches(self.residuals) if self.residuals.bounded else None

    def run(
        self, start: ResidualIterate, max_iter: int, nit: int = 0
    ) -> Termination[ResidualIterate]:
        return iterate(self.linearise, start, LAST_STEP, max_iter, nit)

    def linearise(self, point: ResidualIterate) -> Move[ResidualIterate]:
        self.path.append(Point(point.x, point.value))
        model = self.model = self.jacobians.at(point)
        self.centre, deviation, noise = point, point.deviation, self.jacobians.noise
        room = self.approaches.at(point.x) if self.approaches else None
        region = StepRegion(model, self._scales(point), room)
        whole = region.step(math.inf)
        radius = min(self._radius(region) or math.inf, whole.length)
        first = region.step(radius) if radius < whole.length else whole
        rounding = ROUNDINGS * (EPS * point.value + noise * (deviation + noise))

        def attempt(damping: float) -> tuple[ResidualIterate, float]:
            if damping > 1 and first is whole:
                step = region.measure(damping * whole.delta, whole.inverse)
            else:
                step = first if damping == 1 else region.step(damping * radius)
            reached = self._try(region, step, rounding)
            return reached, reached.value

        may_end = not region.approaching
        longest = 2 if first is whole else 2 * whole.length / radius
        felt = whole.change > 2 * noise and deviation > 0
        unit = max(deviation, math.sqrt(2 * point.value / ENOUGH))
        size = self._size(whole.change / unit) if felt else 0.0
        return Move(attempt, point.value, first.slope, size, rounding, False, longest, may_end)

    def _size(self, length: float) -> float:
        """Of a step of this many standard errors, allowing for the steps that would follow."""
        rate, self.last = min(length / self.last or 1.0, 1.0), length or math.inf
        return length * max(1.0, rate * LAST_STEP / LEFT)

    def _scales(self, point: ResidualIterate) -> list[float]:
        """The longest that each column has been, as Moré has it, but no less than what holds a
        parameter of slight effect to moves of about its own size."""
        floor, jacobians = math.sqrt(2 * point.value), self.jacobians
        self.weights = list(map(max, self.weights, self.model.weights))
        return [
            (floor / span if start and floor > weight * span else weight) or 1.0
            for weight, span, start in zip(
                self.weights, jacobians.spans, jacobians.start, strict=True
            )
        ]

    def _radius(self, region: StepRegion) -> float:
        tried, self.tried = self.tried, {}
        if not tried:
            size = math.hypot(*map(mul, region.scales, self.centre.x.tolist()))
            self.radius = self.boldness * max(size, math.sqrt(2 * self.centre.value))
        else:
            length, gain = tried[self.centre.value]
            if gain > GOOD:
                self.radius = 2 * length if len(tried) > 1 else max(self.radius, 2 * length)
            else:
                self.radius = length if gain > POOR else length / 2
        return self.radius

    def _try(self, region: StepRegion, step: RegionStep, rounding: float) -> ResidualIterate:
        """The end of the step, or if that disappoints, the end of one that bends as it showed."""
        centre, reached = self.centre, self.residuals.within(self.centre.x + step.delta)
        promised = -step.slope - step.change * step.change / 2
        if promised > rounding and -math.inf < centre.value - reached.value < SHORT * promised:
            slopes = self.model.slopes
            force = slopes.dot(reached.residual - centre.residual - step.delta.dot(slopes))
            correction = region.respond(step, force)
            left = reached.residual + correction.dot(slopes)
            hope = min(reached.value - WORTHWHILE * promised, centre.value)
            if region.length(correction) < BENT * step.length and left.dot(left) / 2 < hope:
                bent = self.residuals.within(reached.x + correction)
                reached = bent if bent.value < reached.value else reached
        gain = (centre.value - reached.value) / promised if promised > rounding else 1.0
        self.tried[reached.value] = step.length, gain
        return reached
