"""Finite differences, with steps fitted to the function rather than to the units of x.

Each stencil estimates its own truncation and rounding errors, and its step is changed until
they are small. Callers keep the steps, so that at the next point the first try usually does.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import norm

# First steps, as shares of |x|: near the best for a function that varies on the scale of x.
SLOPE_STEP, CURVATURE_STEP = 3e-6, 1e-4
# Relative errors that are good enough to keep a step, as powers of the precision of the values.
SLOPE_ERROR_POWER, CURVATURE_ERROR_POWER = 0.5, 0.38
# Ten changes by this factor reach thirteen orders of magnitude either way.
STEP_FACTOR, MAX_REFITS, MAX_REVERSED = 20.0, 10, 4
# A five-point stencil's step changes by up to the first factor at a time, and the second in all.
MAX_CHANGE, MAX_RANGE, MAX_BRACKETS = 100.0, 1e15, 20
MAX_EXTRAPOLATIONS = 5
# Noise hardly ever looks this smooth.
CERTAIN = 1e-7
# Curvature under this share of the slope, over one step, hardly matters to Newton's method.
NEGLIGIBLE_BEND = 1e-4
# A slope with this error at its best step is noise or a higher power, and counts as zero.
SPURIOUS = 0.03
# The same for a curvature. Otherwise x³ + x⁴ would seem to have a minimum at 0.
VOID = 0.25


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


def representable(offsets: np.ndarray, x: np.ndarray) -> np.ndarray:
    """The offsets as they are really taken, once added to x and rounded."""
    rounded = np.sign(offsets) * ((np.abs(x) + np.abs(offsets)) - np.abs(x))
    return np.where(rounded == 0, offsets, rounded)


def slope_along(
    F: Callable[[np.ndarray], np.ndarray],
    x: np.ndarray,
    Fx: np.ndarray,
    direction: np.ndarray,
    step: float,
    precision: float,
    good: float = 0.0,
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

    return fit(measure, step, max(good, precision**SLOPE_ERROR_POWER))


def jacobian(
    F: Callable[[np.ndarray], np.ndarray],
    x: np.ndarray,
    Fx: np.ndarray,
    steps: np.ndarray,
    precision: float,
) -> np.ndarray:
    """The (m, d) Jacobian of F, from 2d calls or more. `steps` is updated in place.

    A column that no step can measure is zero, and so is an entry that is lost in rounding.
    """
    columns = np.empty((len(x), len(Fx)))
    for i, axis in enumerate(np.eye(len(x))):
        steps[i], column, truncation, _, _ = slope_along(F, x, Fx, axis, steps[i], precision)
        columns[i] = column * (truncation < SPURIOUS)
        columns[i, np.abs(column) * steps[i] < precision * np.abs(Fx)] = 0.0
    return columns.T


class Differences(NamedTuple):
    """The central differences of a function over `step` along a line, and their errors.

    `first` is corrected to fourth order. `noise` is the error of one value. `truncation` and
    `rounding` are shares of the second difference, or on a straight slope of a little of the first.
    """

    step: float
    first: float
    second: float
    third: float
    fourth: float
    noise: float
    truncation: float
    rounding: float

    @property
    def error(self) -> float:
        return self.truncation + self.rounding

    @property
    def bend(self) -> float:
        """The second difference, corrected to fourth order."""
        return self.second - self.fourth / 12

    @property
    def signal(self) -> float:
        return abs(self.second) + NEGLIGIBLE_BEND * abs(self.first)


def five_points(
    rise: Callable[[int], float], step: float, noise: float, origin: float
) -> Differences:
    """From the rises at ±1 and ±2 steps, about a point that lies `origin` along the line."""
    a, b, c, d = map(rise, (-2, -1, 1, 2))
    third, fourth = (d - a) / 2 - (c - b), a + d - 4 * (b + c)
    if not math.isfinite(fourth):
        return Differences(step, 0.0, 0.0, 0.0, 0.0, noise, math.inf, 0.0)
    first = (c - b) / 2 - third / 6
    noise += abs(first) * math.ulp(1.0) * origin / step
    found = Differences(step, first, b + c, third, fourth, noise, 0.0, 1.0)
    if not (signal := max(found.signal, noise, abs(third) / 8, abs(fourth) / 16)):
        return found
    odd, even = (max(abs(term) - 8 * noise, 0.0) / signal for term in (third, fourth))
    return found._replace(truncation=odd * odd / 2 + even / 4, rounding=noise / signal)


def fit_five_points(
    measure: Callable[[float], Differences], step: float, good: float
) -> Differences:
    """Differences with an error under `good`, or else with about the least that any step gives."""
    best = found = measure(step)
    short, long = None, math.inf
    for _ in range(MAX_BRACKETS):
        truncation, rounding = found.truncation, found.rounding
        if found.error <= good or (
            found.error < 0.1 and rounding / 10 < truncation < 10 * rounding
        ):
            break
        # Truncation grows with the square of the step, and rounding falls with it.
        aim = max(good / 3, math.sqrt(truncation * rounding) if truncation < 1 else 0.0)
        if rounding > truncation:
            short = found
            factor = MAX_CHANGE if rounding >= 1 else min(max(math.sqrt(rounding / aim), 2), 10)
        else:
            long, factor = found.step, min(max(math.sqrt(aim / truncation), 1 / MAX_CHANGE), 0.5)
        least, wanted = short.step if short else 0.0, found.step * factor
        if long < 2.5 * least or not step / MAX_RANGE < wanted < step * MAX_RANGE:
            break
        before, found = found, measure(wanted if least < wanted < long else math.sqrt(least * long))
        if found.step == before.step:
            break
        for other in filter(None, (short, best)):
            found = _held_against(found, other)
        best = min(best, found, key=lambda each: each.error)
    return _extrapolated(measure, best) if best.error > 10 * good and long < math.inf else best


def _extrapolated(measure: Callable[[float], Differences], best: Differences) -> Differences:
    """Longer differences, if they agree once their fourth-order terms are taken out.

    Along a valley that bends these terms are large, and almost all of the truncation.
    """
    found = best
    for _ in range(MAX_EXTRAPOLATIONS):
        longer = measure(3 * found.step)
        if not found.bend or not math.isfinite(longer.error):
            break
        change = _disagreement(found, longer) / abs(found.bend)
        judged = found._replace(truncation=change / 3, rounding=found.noise / abs(found.bend))
        if change < VOID and judged.error < best.error:
            best = judged
        elif change > 10 * judged.rounding:
            break
        found = longer
    return best


def _disagreement(found: Differences, other: Differences) -> float:
    """How far the slope or the curvature of `other` would change the differences of `found`."""
    ratio = found.step / other.step
    return max(abs(found.first - other.first * ratio), abs(found.bend - other.bend * ratio**2))


def _held_against(found: Differences, other: Differences) -> Differences:
    """Differences can look exact and not be: from afar a wiggly function is a parabola, and so, by
    luck, are a few stairs of a rounded one. Then they contradict those over another step."""
    if not other.error < 0.1 and (other.step > found.step or other.truncation):
        return found
    ratio = found.step / other.step
    allowed = 4 * (other.noise + other.truncation * other.signal) * max(ratio, ratio**2)
    excess = _disagreement(found, other) - allowed - 4 * found.noise
    size = max(found.signal, other.signal * ratio**2, abs(found.first))
    return (
        found._replace(truncation=max(found.truncation, min(excess / size, 1.0))) if size else found
    )


def noise_level(values: np.ndarray) -> float:
    """The standard deviation of noise in a dozen evenly spaced values, from high differences.

    It is 0 where these keep their sign, as a smooth function's do, or one jump explains them.
    """
    fourth = np.diff(values, 4)
    signs = np.sign(fourth[fourth != 0])
    erratic = np.isfinite(fourth).all() and (signs[1:] * signs[:-1] < 0).sum() >= 3
    if not erratic or np.sort(np.abs(fourth))[-5] < 0.02 * np.abs(fourth).max():
        return 0.0
    return float(norm(fourth) / math.sqrt(len(fourth) * math.comb(8, 4)))


def along(
    f: Callable[[np.ndarray], float],
    x: np.ndarray,
    fx: float,
    direction: np.ndarray,
    step: float,
    noise: float,
    good: float,
    blur: float = 0.0,
) -> Differences:
    """Fitted differences along `direction`. `blur` is a curvature too slight to be measured."""
    moved = direction != 0
    origin = float(np.abs(x[moved] / direction[moved]).min())

    def measure(step: float) -> Differences:
        step = _exact(step, origin)
        offset = representable(step * direction, x)
        return five_points(lambda k: f(x + k * offset) - fx, step, noise + blur * step**2, origin)

    return fit_five_points(measure, step, good)


def gradient_and_bends(
    f: Callable[[np.ndarray], float],
    x: np.ndarray,
    fx: float,
    steps: np.ndarray,
    noise: float,
    good: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The gradient, and the second differences over `steps`, which is updated in place.

    It takes 4d calls or more.
    """
    gradient, bends = np.empty(len(x)), np.empty(len(x))
    for i in range(len(x)):
        found = along(f, x, fx, np.eye(1, len(x), i)[0], float(steps[i]), noise, good)
        steps[i], gradient[i] = found.step, found.first / found.step
        bends[i] = found.second * (found.error < VOID)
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
