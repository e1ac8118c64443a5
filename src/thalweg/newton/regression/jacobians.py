"""The Jacobian of residuals: given, by forward differences, or by central ones that are fitted."""

import math
from collections.abc import Sequence

import numpy as np

from thalweg.newton.iteration import EPS, ROUNDINGS, Breakdown
from thalweg.newton.regression.linearisation import Linearisation
from thalweg.newton.regression.residuals import ResidualFunction, ResidualIterate

# A forward difference is taken again, up to so many times, if its step is wrong by the factor.
RETRIES, WRONG = 6, 300.0
# Its step is chosen anew once the column's length has changed by this factor, beside the rounding.
DRIFT = 4.0
# Its error from rounding is at most the precision to this power, which is five digits, and its step
# at most this share of the parameter's size or of 1.
VISIBLE, LONGEST = 0.32, 0.1
# Central differences are tried at these shares of a parameter's size, and on up to 1.
LADDER = 10.0 ** np.arange(-13, 0)
# The first is at least this many times the step that rounding hides.
SHORTEST = 1e5
# With no two that agree to this share, there is no slope.
VOID = 0.1
# A given Jacobian that is off by less than this share is as good as right.
SLIGHT = 1e-3
# Once they agree this many times worse than they did, longer ones are not tried.
PAST_BEST = 1e3
# Residuals that tend to zero with the parameters show no scale. They count as this share of their
# first size: any more would hide the answer from a start of 1 in SI units.
VANISHED = 1e-50


class Jacobians:
    """Linearises the residuals by `jac`, or else from d calls.

    `spans` holds each parameter's size and journey, and `noise` is the length of the residuals'
    error.
    """

    def __init__(self, residuals: ResidualFunction) -> None:
        self.residuals, self.start = residuals, residuals.x0.tolist()
        self.rows = np.empty((len(self.start) + 1, residuals.sigma.size))
        self.spans = [abs(x) or 1.0 for x in self.start]
        self.steps = [math.sqrt(residuals.precision) * span for span in self.spans]
        self.aims, self.noise, self.first = [0.0] * len(self.start), 0.0, 0.0

    def at(self, point: ResidualIterate) -> Linearisation:
        residuals, x, self.rows[-1] = self.residuals, point.x.tolist(), point.residual
        if residuals.jac:
            self.rows[:-1] = residuals.given_slopes(point.x)
            model = self._linearise(point, x, residuals.precision)
        else:
            model = self._forward(point, x)
        if not model.finite:
            raise Breakdown("the Jacobian is not finite")
        return model

    def _linearise(self, point: ResidualIterate, x: list[float], error: float) -> Linearisation:
        model, residuals, spans, terms = Linearisation(self.rows, error), self.residuals, [], []
        for now, start, weight in zip(x, self.start, model.weights, strict=True):
            spans.append(abs(now) + abs(now - start) or 1.0)
            terms.append(abs(now) * weight if model.finite else 0.0)
        terms.sort()
        self.spans, length = spans, math.sqrt(2 * point.value)
        self.first = self.first or length
        # Rounding goes with the model's largest term. But a date is far larger than its effect.
        term = max(terms[(len(x) - 1) // 2], min(terms[-1], self.first))
        self.noise = residuals.precision * max(
            residuals.size or VANISHED * self.first, length, term
        )
        return model

    def _forward(self, point: ResidualIterate, x: list[float]) -> Linearisation:
        residuals, steps, aims = self.residuals, self.steps, self.aims
        whole = len(residuals.observed) == len(point.residual)
        waiting: Sequence[int] = range(len(x))
        for _ in range(RETRIES):
            for i in waiting:
                moved, origin = point.x.copy(), x[i]
                if (end := origin + steps[i]) == origin or residuals.bounded:
                    end = self._end(i, origin)
                moved[i] = end
                row = self.rows[i]
                np.subtract(residuals(moved, row if whole else None), point.residual, row)
                row /= end - origin
            model = self._linearise(point, x, math.sqrt(residuals.precision))
            waiting = [
                i
                for i, weight in enumerate(model.weights)
                if not self.noise < aims[i] * weight < DRIFT * DRIFT * self.noise
                and not self._refit(i, x[i], weight)
            ]
            if not waiting:
                break
        return model

    def _refit(self, i: int, origin: float, weight: float) -> bool:
        """Sets the next step of a column of this length. True if the last was near enough."""
        step, span, precision = self.steps[i], self.spans[i], self.residuals.precision
        if not weight < math.inf:
            self.steps[i] = -step if step > 0 else -step / WRONG
            return False
        wanted = abs(step) * (1 if weight else WRONG * WRONG)
        if hidden := weight and self.noise / weight:
            # Midway, in logarithm, between a step that rounding hides and one that bends.
            wanted = math.sqrt(hidden * min(hidden / precision, span))
            wanted, self.aims[i] = max(wanted, hidden / precision**VISIBLE), DRIFT * hidden
        wanted = max(min(wanted, LONGEST * max(span, 1)), 4 * math.ulp(origin))
        self.steps[i] = math.copysign(wanted, step)
        return wanted / WRONG < abs(step) < wanted * WRONG

    def _end(self, i: int, origin: float) -> float:
        residuals, step = self.residuals, self.steps[i]
        if origin + step == origin:
            step = 4 * math.ulp(origin)
        if residuals.bounded and not residuals.low[i] <= origin + step <= residuals.high[i]:
            ends = np.clip([origin + step, origin - step], residuals.low[i], residuals.high[i])
            return max(ends.tolist(), key=lambda end: abs(end - origin))
        return origin + step


class FittedJacobians(Jacobians):
    """From 2d calls, with the steps that gave the most consistent slopes at `point`.

    They cope with noise and with single precision. `error` is the worst relative error of a column.
    """

    def __init__(self, before: Jacobians, point: ResidualIterate) -> None:
        super().__init__(before.residuals)
        self.aims, self.noise, self.first = before.aims, before.noise, before.first
        self.fitted_at = point
        steps, errors, shares = np.transpose([self._fit(point, i) for i in range(len(point.x))])
        self.steps, real = np.where(shares < VOID, steps, 0.0).tolist(), shares < VOID
        self.error = shares[real].max(initial=EPS)
        # A linear parameter gets a vast step, whose own rounding is no noise at the point.
        noises = (steps * errors * (shares > ROUNDINGS**2 * EPS))[real]
        self.measured_noise = float(np.median(noises)) if real.any() else 0.0

    def at(self, point: ResidualIterate) -> Linearisation:
        self.rows[-1] = point.residual
        for i, step in enumerate(self.steps if point is not self.fitted_at else ()):
            self.rows[i] = self._central(point, i, step) if step else 0.0
        self.fitted_at, model = point, self._linearise(point, point.x.tolist(), self.error / 3)
        self.noise = max(self.noise, self.measured_noise)
        if not model.finite:
            raise Breakdown("the Jacobian is not finite")
        return model

    def denies(self, given: np.ndarray) -> bool:
        """Whether the `given` slopes at the first point are not those that were found."""
        found = self.rows[:-1]
        misses, lengths = np.linalg.norm([given - found, found], axis=2)
        return bool(((misses > max(SLIGHT, 10 * self.error) * lengths) & (lengths > 0)).any())

    def _fit(self, point: ResidualIterate, i: int) -> tuple[float, float, float]:
        """A step, and the absolute and relative errors of its slope, which goes into `rows`."""
        origin, room = point.x[i], self.residuals.high[i] - self.residuals.low[i]
        span = min(abs(origin) + abs(origin - self.start[i]) or 1.0, room)
        steps = np.append(span * LADDER, LADDER[(span < LADDER) & (room / 4 > LADDER)])
        best, shorter = (span, 0.0, VOID), None
        shortest = max(8 * math.ulp(origin), min(SHORTEST * self.aims[i], EPS**0.5 * span))
        for step in steps[steps > shortest]:
            slope = self._central(point, i, step)
            if shorter is not None and 0 < (weight := np.linalg.norm(slope)) < math.inf:
                error = max(float(np.linalg.norm(slope - shorter)), self.noise / step)
                if error < best[2] * weight:
                    # Between the two, neither noise nor truncation is at its worst.
                    best = step / 3, error, error / weight
                elif error > PAST_BEST * best[2] * weight:
                    break
            shorter = slope
        self.rows[i] = self._central(point, i, best[0]) if best[2] < VOID else 0.0
        return best

    def _central(self, point: ResidualIterate, i: int, step: float) -> np.ndarray:
        """To second order, from one side if a bound leaves no room on the other."""
        origin, low, high = point.x[i], self.residuals.low[i], self.residuals.high[i]
        ahead, behind = point.x.copy(), point.x.copy()
        ahead[i] += -2 * step if origin + step > high else step
        behind[i] += 2 * step if origin - step < low else -step
        a, b = ahead[i] - origin, behind[i] - origin
        first, second = (self.residuals(x) - point.residual for x in (ahead, behind))
        return (first * (b / a) - second * (a / b)) / (b - a)
