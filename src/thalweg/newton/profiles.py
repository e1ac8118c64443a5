"""What a function does along one line through the end of a minimisation, from its values alone.

Lengths are shares of the point's own size and rises are multiples of the function's rounding, so
no finding depends on units or on an offset.
"""

import math
from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from thalweg.newton.iteration import EPS, Point

# A walk starts at this share of the point's size, and its strides grow by the factor.
FIRST_STRIDE, GROWTH = 1e-4, 3.0
# A rise of up to this many roundings is the foot of a wall.
FAINT = 10.0
MAX_BISECTIONS = 60
# Heights on a wall are compared that differ by this factor. Where it rises as a power p from its
# foot, their spacing grows by 16^(1/p), which is 2 for a quartic; on a tail it hardly grows.
RUNG, POWER_SPACING = 16.0, 1.8


class Ending(Enum):
    """What a walk from the point meets first."""

    LOWER = auto()
    WALL = auto()
    JUMP = auto()
    UNDEFINED = auto()
    NOTHING = auto()


class Side(NamedTuple):
    """How a walk ended, at what signed distance, and the point there."""

    ending: Ending
    distance: float
    point: Point


class Profile:
    """The points `at` signed distances from `centre`, between `shortest` and `longest`.

    A change of up to `rounding` means nothing. `landmarks` are distances that no walk skips.
    """

    def __init__(
        self,
        centre: Point,
        at: Callable[[float], Point],
        rounding: float,
        shortest: float,
        longest: float,
        landmarks: tuple[float, ...] = (),
    ) -> None:
        self.centre, self.at, self.rounding = centre, at, rounding
        self.shortest, self.longest, self.landmarks = shortest, longest, landmarks
        self.points = {0.0: centre}

    def rise(self, distance: float) -> float:
        """Infinite where the function is not finite."""
        if distance not in self.points:
            self.points[distance] = self.at(distance)
        value = self.points[distance].value
        return value - self.centre.value if math.isfinite(value) else math.inf

    def walk(self, sign: int) -> Side:
        """Go on for as long as the function is level, and then close in on where that ends."""
        level, far = 0.0, sign * max(FIRST_STRIDE, self.shortest)
        while abs(self.rise(far)) <= self.rounding:
            if abs(far) >= self.longest:
                return self._side(Ending.NOTHING, far)
            between = [mark for mark in self.landmarks if 1 < mark / far < GROWTH]
            level, far = far, min(between, key=abs, default=GROWTH * far)
        faint = max(FAINT * self.rounding, EPS**2 * self.rise(far))
        for _ in range(MAX_BISECTIONS):
            if self.rise(far) < 0:
                return self._follow_fall(far)
            if math.inf > faint >= self.rise(far) and level:
                return self._side(Ending.WALL, far)
            if not level:
                nearer = abs(far) / (1e3 if self.rise(far) > 1e12 * faint else 10)
                middle = sign * max(nearer, self.shortest)
            else:
                middle = (level + far) / 2 if far / level < 10 else sign * math.sqrt(level * far)
            if middle in (level, far):
                break
            if abs(self.rise(middle)) <= self.rounding:
                level = middle
            else:
                far, faint = middle, faint if faint < math.inf else FAINT * self.rounding
        if self.rise(far) == math.inf:
            return self._side(Ending.UNDEFINED, far)
        return self._side(Ending.JUMP if level else Ending.WALL, far)

    def _side(self, ending: Ending, distance: float) -> Side:
        return Side(ending, distance, self.points[distance])

    def _follow_fall(self, distance: float) -> Side:
        while abs(distance) < self.longest and self.rise(GROWTH * distance) < self.rise(distance):
            distance *= GROWTH
        return self._side(Ending.LOWER, min(self.points, key=self.rise))

    def power(self, distance: float) -> float:
        """The p of a floor like |t|ᵖ, between `distance` and twice as far."""
        near, far = (self.rise(k * distance) + self.rise(-k * distance) for k in (1, 2))
        return math.log2(far / near) if 0 < near < far < math.inf else 0.0

    def deviation(self) -> np.ndarray:
        """On a parabola, the change of x that raises it by ½."""
        both = [t for t in self.points if t > 0 and -t in self.points]
        both = [t for t in both if 0 < self.rise(t) + self.rise(-t) < math.inf]
        t = min(both, key=lambda t: abs(self.rise(t) - RUNG * FAINT * self.rounding))
        chord = self.points[t].x - self.points[-t].x
        return chord / (2 * math.sqrt(self.rise(t) + self.rise(-t)))

    def farthest_low(self) -> Point:
        """The farthest point on the floor, or else the lowest beside it."""
        others = [t for t in self.points if t]
        low = [t for t in others if self.rise(t) <= FAINT * self.rounding]
        return self.points[max(low, key=abs) if low else min(others, key=self.rise)]

    def is_tail(self, side: Side) -> bool:
        """Whether the function only seems to start rising there, as exp(t) or 1/t does."""
        distances = [side.distance]
        for mark in (mark for mark in self.landmarks if mark / side.distance > 1):
            self.rise(mark)  # a tail may belong to a narrow bump
        for _ in range(2):
            if (higher := self._climb(distances[-1], RUNG * self.rise(distances[-1]))) is None:
                # A stray value is no wall.
                highest = max(self.rise(t) for t in self.points if t / side.distance >= 1)
                return side.ending is Ending.WALL and highest > FAINT * self.rounding
            if self.rise(higher) > RUNG**2 * self.rise(distances[-1]):
                return False
            distances.append(higher)
        t, height = distances, [math.log(self.rise(distance)) for distance in distances]
        below, above = ((t[i + 1] - t[i]) / (height[i + 1] - height[i]) for i in (0, 1))
        return above / below < POWER_SPACING

    def _climb(self, low: float, height: float) -> float | None:
        """A distance beyond `low` at which the rise is about `height`, or jumps past it."""
        beyond = [t for t in self.points if t / low > 1 and self.rise(t) > height]
        high = min(beyond, key=abs, default=None)
        for _ in range(MAX_BISECTIONS):
            middle = 2 * low if high is None else (low + high) / 2
            if height / 1.5 < self.rise(middle) < 1.5 * height:
                return middle
            if abs(middle) > GROWTH * self.longest or middle in (low, high):
                break
            low, high = (middle, high) if self.rise(middle) < height else (low, middle)
        return high
