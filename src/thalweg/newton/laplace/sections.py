"""A negative log density along one line, examined on the scale of its own standard deviation."""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from thalweg.maths import stencils

# Differences span this many standard deviations: far above rounding, and still quadratic.
REACH = 0.02
# Within this factor, a second difference is as large as was meant.
CLOSE = 10.0
MAX_TRIES, MAX_GROWTH = 24, 1e3
# The relative error of a curvature that needs no other step, and that beyond which it is void.
GOOD, VOID = 1e-4, 0.1
# A curvature that falls to this share on a closer look belongs to a higher power than the square.
HOLLOW = 0.1


class Section(NamedTuple):
    """Differences over `step` along a line.

    Attributes
    ----------
    first, second
        The central differences.
    skew
        The relative change of the curvature over one standard deviation.
    error
        The relative error of `second`.
    flat
        Whether the function neither falls along the line nor rises as a parabola.
    """

    step: float
    first: float
    second: float
    skew: float
    error: float
    flat: bool


def wanted_bend(noise: float) -> float:
    """The second difference to aim at, for values that are wrong by `noise`."""
    return max(REACH**2, math.sqrt(1e3 * noise), 300 * noise)


def signal(rise: Callable[[float], float], length: float) -> float:
    """The size of the second difference, or on a straight slope a small share of the first."""
    ahead, behind = rise(length), rise(-length)
    return abs(ahead + behind) + stencils.NEGLIGIBLE_BEND * abs(ahead - behind)


def fit_length(
    rise: Callable[[float], float], length: float, least: float, most: float, longest: float
) -> float:
    """A length with a second difference between `least` and `most`, or else the nearest found."""
    short, long, target = 0.0, math.inf, math.sqrt(least * most)
    for _ in range(MAX_TRIES):
        seen = signal(rise, length)
        if least <= seen <= most or (seen < least and length >= min(longest, long / 4)):
            return length
        short, long = (length, long) if seen < least else (short, length)
        factor = 0.1 if not math.isfinite(seen) else math.sqrt(target / seen) if seen else math.inf
        length = min(length * min(max(factor, 1 / MAX_GROWTH), MAX_GROWTH), longest)
        if not short < length < long:
            length = math.sqrt(short * long)
    return short or length


def examine(rise: Callable[[float], float], noise: float, widest: float) -> Section:
    """`rise` takes a distance, in guessed standard deviations, to the change of the function.

    The line is flat if the true standard deviation is over `widest` times the guess.
    """
    rise, wanted = cache(rise), wanted_bend(noise)
    longest = math.sqrt(wanted) * widest
    length = fit_length(rise, math.sqrt(wanted), wanted / CLOSE, wanted * CLOSE, longest)

    def measure(step: float) -> stencils.Probe:
        differences = _, second, _, fourth = stencils.five_points(rise, step)
        if not math.isfinite(fourth) or abs(second) > 100 * max(wanted, 1):
            return stencils.Probe(step, differences, math.inf, 0.0)
        if abs(second) <= noise:
            return stencils.Probe(step, differences, 0.0, 1.0, 0.0)
        truncation = max(abs(fourth) - 8 * noise, 0.0) / abs(4 * second)
        return stencils.Probe(step, differences, truncation, noise / abs(second), abs(second))

    ahead, behind = rise(length), rise(-length)
    level = min(ahead, behind) > -0.01 * wanted
    wide = measure(length / 2)
    if level and length >= longest and ahead + behind < wanted / CLOSE:
        return Section(wide.step, 0.0, wide.found[1], 0.0, math.inf, True)
    probe = stencils.fit(measure, wide.step, GOOD)
    first, second, third, _ = probe.found
    hollow = second / probe.step**2 < HOLLOW * (ahead + behind) / length**2
    if level and (hollow or probe.error > VOID):
        return Section(wide.step, 0.0, wide.found[1], 0.0, math.inf, True)
    skew = abs(third) / abs(second) ** 1.5 if second else 0.0
    return Section(probe.step, first, second, skew, probe.error, False)
