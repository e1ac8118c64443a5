"""Finite differences, with steps fitted to the function rather than to the units of x.

Each stencil estimates its own truncation and rounding errors, and `fit` changes its step until
they are small. Callers keep the steps, so that at the next point the first try usually does.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

# First steps, as shares of |x|: near the best for a function that varies on the scale of x.
SLOPE_STEP, CURVATURE_STEP = 3e-6, 1e-4
# Relative errors that are good enough to keep a step, as powers of the precision of the values.
SLOPE_ERROR_POWER, CURVATURE_ERROR_POWER = 0.5, 0.38
# Ten changes by this factor reach thirteen orders of magnitude either way.
STEP_FACTOR, MAX_REFITS, MAX_REVERSED = 20.0, 10, 4
# Noise hardly ever looks this smooth.
CERTAIN = 1e-7
# Curvature under this share of the slope, over one step, hardly matters to Newton's method.
NEGLIGIBLE_BEND = 1e-4
# A difference with this error at its best step is noise or a higher power, and counts as zero.
# Otherwise x³ + x⁴ would seem to have a minimum at 0.
SPURIOUS = 0.03


class Probe(NamedTuple):
    """What a stencil found with one step, its relative errors, and the size of its difference."""

    step: float
    found: Any
    truncation: float
    rounding: float
    signal: float = math.inf

    @property
    def error(self) -> float:
        return self.truncation + self.rounding


def fit(measure: Callable[[float], Probe], step: float, good: float) -> Probe:
    """The first probe with an error under `good`, or else the best of those tried."""
    first = best = measure(step)
    factor = STEP_FACTOR if first.rounding > first.truncation else 1 / STEP_FACTOR
    # Noise that the values do not show looks like truncation, so the other way gets a turn too.
    for change, tries in ((factor, MAX_REFITS), (1 / factor, MAX_REVERSED)):
        probe = first
        for _ in range(tries):
            if best.error <= good:
                return best
            before, probe = probe, measure(probe.step * change)
            if probe.error < best.error / 2 and _is_real(probe, before, measure):
                best = probe
            elif probe.error > STEP_FACTOR * best.error:
                break
    return _doubted(best, measure) if best is first and best.error > good else best


def _doubted(probe: Probe, measure: Callable[[float], Probe]) -> Probe:
    """Among many probes of noise one looks smooth by chance, but then its neighbours do not."""
    others = [measure(probe.step * share).truncation for share in (0.8, 0.6)]
    return probe._replace(truncation=max(probe.truncation, *others))


def _is_real(probe: Probe, before: Probe, measure: Callable[[float], Probe]) -> bool:
    """Whether a better-looking probe is more than luck: true differences grow with the step."""
    short, long = sorted((probe, before), key=lambda each: each.step)
    if not long.signal <= 3 * short.signal:
        return probe.error < CERTAIN or _doubted(probe, measure).error < before.error
    return False


def first_steps(x: np.ndarray, share: float) -> np.ndarray:
    return share * np.where(x == 0, 1.0, np.abs(x))


def _exact(step: float, origin: float) -> float:
    """The nearest step that can be added to `origin` without rounding."""
    return max((abs(origin) + step) - abs(origin), 2 * math.ulp(origin))


def slope_along(
    F: Callable[[np.ndarray], np.ndarray],
    x: np.ndarray,
    Fx: np.ndarray,
    direction: np.ndarray,
    step: float,
    precision: float,
) -> Probe:
    """The derivative of a vector function along `direction`, to second order, from two calls.

    The stencil (−h, 2h) is lopsided so that the bend of an odd function shows too.
    """
    origin = float(np.abs(x * direction).max() / np.abs(direction).max() ** 2)

    def measure(step: float) -> Probe:
        step = _exact(step, origin)
        ahead, behind = F(x + 2 * step * direction) - Fx, F(x - step * direction) - Fx
        change, bend = (ahead - 4 * behind) / 6, np.abs(ahead + 2 * behind) / 3
        size = np.abs(change)
        if not math.isfinite(largest := size.max()):
            return Probe(step, change, math.inf, 0.0)
        if largest == 0:
            return Probe(step, change, 0.0, 1.0, 0.0)
        noise = precision * np.abs(Fx)
        rounding = (noise[size > 0] / size[size > 0]).min() + precision * origin / step
        truncation = (max((bend - 4 * noise).max(), 0.0) / largest) ** 2
        return Probe(step, change / step, truncation, rounding, largest)

    return fit(measure, step, precision**SLOPE_ERROR_POWER)


def jacobian(
    F: Callable[[np.ndarray], np.ndarray],
    x: np.ndarray,
    Fx: np.ndarray,
    steps: np.ndarray,
    precision: float,
) -> np.ndarray:
    """The (m, d) Jacobian of F, from 2d calls or more. `steps` is updated in place.

    A column that no step can measure is zero.
    """
    columns = np.empty((len(x), len(Fx)))
    for i, axis in enumerate(np.eye(len(x))):
        steps[i], column, truncation, _, _ = slope_along(F, x, Fx, axis, steps[i], precision)
        columns[i] = column * (truncation < SPURIOUS)
    return columns.T


def five_points(rise: Callable[[float], float], step: float) -> tuple[float, float, float, float]:
    """The first to fourth central differences, from the rises at ±step and ±2·step.

    The first is corrected to fourth order.
    """
    a, b, c, d = rise(-2 * step), rise(-step), rise(step), rise(2 * step)
    third = (d - a) / 2 - (c - b)
    return (c - b) / 2 - third / 6, b + c, third, a + d - 4 * (b + c)


def noise_level(rise: Callable[[float], float], step: float) -> float:
    """The standard deviation of noise in the values, from high differences of 12 in a row.

    It is 0 where these keep their sign, as a smooth function's do.
    """
    fourth = np.diff([rise(k * step) for k in range(1, 13)], 4)
    erratic = np.isfinite(fourth).all() and (fourth[1:] * fourth[:-1] < 0).sum() >= 3
    return math.sqrt(np.mean(fourth**2) / math.comb(8, 4)) if erratic else 0.0


def _along_axis(
    f: Callable[[np.ndarray], float], x: np.ndarray, fx: float, i: int, precision: float
) -> Callable[[float], Probe]:
    """Probes that find the slope along axis i to fourth order, and the second difference."""
    origin = float(x[i])

    def rise(offset: float) -> float:
        moved = x.copy()
        moved[i] += offset
        return f(moved) - fx

    def measure(step: float) -> Probe:
        step = _exact(step, origin)
        first, second, third, fourth = five_points(rise, step)
        found = first / step, second
        if not math.isfinite(fourth):
            return Probe(step, found, math.inf, 0.0)
        if (signal := abs(second) + NEGLIGIBLE_BEND * abs(first)) == 0:
            return Probe(step, found, 0.0, 1.0, 0.0)
        noise = precision * (abs(fx) + abs(first * origin / step))
        third, fourth = (max(abs(term) - 8 * noise, 0.0) / signal for term in (third, fourth))
        return Probe(step, found, third * third + fourth, min(noise / signal, 1.0), signal)

    return measure


def gradient_and_bends(
    f: Callable[[np.ndarray], float], x: np.ndarray, fx: float, steps: np.ndarray, precision: float
) -> tuple[np.ndarray, np.ndarray]:
    """The gradient, and the second differences over `steps`, which is updated in place.

    It takes 4d calls or more.
    """
    gradient, bends, good = np.empty(len(x)), np.empty(len(x)), precision**CURVATURE_ERROR_POWER
    for i in range(len(x)):
        probe = fit(_along_axis(f, x, fx, i, precision), float(steps[i]), good)
        steps[i], (gradient[i], bends[i]) = probe.step, probe.found
        bends[i] *= probe.truncation < SPURIOUS
    return gradient, bends


def second_differences(
    f: Callable[[np.ndarray], float],
    x: np.ndarray,
    fx: float,
    offsets: np.ndarray,
    bends: np.ndarray,
) -> np.ndarray:
    """SHSᵀ for the rows of S = `offsets`, given its diagonal `bends`, from d(d − 1) calls."""
    matrix = np.diag(bends)
    for i in range(len(offsets)):
        for j in range(i):
            both = offsets[i] + offsets[j]
            bend = (f(x + both) - fx) + (f(x - both) - fx)
            matrix[i, j] = matrix[j, i] = (bend - bends[i] - bends[j]) / 2
    return matrix


def gradient_and_hessian(
    f: Callable[[np.ndarray], float], x: np.ndarray, fx: float, steps: np.ndarray, precision: float
) -> tuple[np.ndarray, np.ndarray]:
    """Both from values alone, in d² + 3d calls or more. `steps` is updated in place."""
    gradient, bends = gradient_and_bends(f, x, fx, steps, precision)
    return gradient, second_differences(f, x, fx, np.diag(steps), bends) / np.outer(steps, steps)
