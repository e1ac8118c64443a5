"""Whether an iteration has ended at a minimum, or at a root. Success is decided here.

A short Newton step proves nothing: it is short on a plateau, far along a valley, and wherever the
Hessian is wrong. So the function must rise on both sides along each axis of the Hessian, as the
parabola that the Hessian foretells. Along any other axis its profile is walked.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

import numpy as np

from thalweg.newton.iteration import EPS, NOT_FINITE, Point
from thalweg.newton.profiles import Ending, Profile, Side

# A parabola is checked where it has risen by this many roundings, and this many Newton steps away.
CLEAR, STEPS_AWAY = 30.0, 30.0
# That is at least this share of the point's size. It is tried with these margins, for the rounding
# may be underrated.
NEAREST, MARGINS = 1e-9, (100.0, 1.0, 1e4)
# What is found may differ from what the Hessian foretells by this factor.
AGREEMENT = 1.5
# Floors that rise as a power between these are parabolas, and below them kinks.
KINKED, HIGHER = 1.4, 2.6
# A tail is no side of a minimum if the other side is this many times further off.
LOPSIDED = 100.0
# So many mixtures of the doubtful axes are walked too: x·y·z falls along no axis.
MIXTURES = 4
# A jump of under this share of the function's range may be rounding.
STAIR = 1e-6
# A root is probed at these shares of its size, until each equation has answered.
ROOT_REACHES = (1e-6, -1e-6, 1e-4)
# A short step also comes of a steep Jacobian, as at a cusp: a root must cut the residual too.
RESIDUAL_SHARE = 1e-3
TINY = float(np.finfo(float).tiny)


class Floor(Enum):
    """The shape of the function along an axis."""

    PARABOLA = auto()  # the one that the Hessian foretells
    BOWL = auto()  # another parabola
    TROUGH = auto()  # a higher power, or level for a stretch
    KINK = auto()
    LEVEL = auto()
    TAIL = auto()
    EDGE = auto()


FAULTS = {
    Floor.TAIL: "the function only levels off, as on a plateau or far along a valley: there is no "
    "minimum here",
    Floor.EDGE: NOT_FINITE,
}
FLAT = "the function is flat here, so there is no slope to follow"
KINKS = "the function has kinks here in several directions, so a minimum cannot be shown"
NO_ROOT = (
    "no step reduces the residual, which is {:.2g}: there may be no root nearby, or the function "
    "is not smooth, or a derivative is wrong"
)
ROUNDED_AWAY = "the function only tends to zero, and is rounded to it: there is no root here"
SINGULAR = "the Hessian is singular, so the minimum may not be unique"


@dataclass
class Axis:
    """A line through the point, in the coordinates of a chart.

    Attributes
    ----------
    step
        A step along it that is as large as the point. Distances are multiples of this.
    curvature
        The second derivative that the Hessian foretells, or 0.
    floor
        The shape, once it is known.
    shortest, longest, landmarks
        As for a `Profile`.
    relax
        Takes a distance and the point there to the lowest that the other axes lead to, so that a
        walk follows a valley that bends.
    suspect
        Whether it may not be conjugate to the others, so that only a walk can confirm it.
    ran_away
        Whether the search may have run off to infinity along it. So far out the function is mostly
        rounding, and nothing but a parabola in its profile is believed.
    across, deviation
        After a walk: its `farthest_low` point, and on a bowl its `deviation`.
    """

    step: np.ndarray
    curvature: float = 0.0
    floor: Floor | None = None
    shortest: float = 1e-12
    longest: float = 1.0
    landmarks: tuple[float, ...] = ()
    relax: Callable[[float, Point], Point] | None = None
    suspect: bool = False
    ran_away: bool = False
    across: Point | None = None
    deviation: np.ndarray | None = None


class Verdict(NamedTuple):
    """A point to go on from, or else why no minimum was shown, or else a remark on the minimum."""

    onward: Point | None = None
    fault: str = ""
    remark: str = ""


@dataclass
class Inspection:
    """The surroundings of `point`.

    Attributes
    ----------
    axes
        Those that are to be looked at.
    complete
        Whether they stand for every direction, so that the function is flat if all are level.
    reach
        Takes a step to the point that it leads to.
    rounding
        The change of the function that means nothing.
    decrement
        gᵀH⁻¹g, twice the fall that the last Newton step promised.
    height
        The range of the function: its fall so far, or its rise over the point's own size.
    gradient
        Takes a step to the exact gradient there, if that can be had.
    horizon
        Where the walk along a tail ended.
    """

    point: Point
    axes: list[Axis]
    complete: bool
    reach: Callable[[np.ndarray], Point]
    rounding: float
    decrement: float
    height: float = 0.0
    gradient: Callable[[np.ndarray], np.ndarray] | None = None
    horizon: Point | None = field(default=None, init=False)

    def confirm_parabolas(self) -> bool:
        """Mark the axes that bear out the Hessian, for two calls each. True if all do."""
        for axis in self.axes:
            doubtful = axis.floor is None and not axis.suspect
            if doubtful and axis.curvature > 0 and self._is_parabola(axis):
                axis.floor = Floor.PARABOLA
        return all(axis.floor for axis in self.axes)

    def _is_parabola(self, axis: Axis) -> bool:
        beyond_step = STEPS_AWAY * math.sqrt(self.decrement / axis.curvature)
        least = max(beyond_step, math.sqrt(2 * CLEAR * self.rounding / axis.curvature))
        for t in (max(least, NEAREST) * margin for margin in MARGINS):
            rises = [self.reach(k * t * axis.step).value - self.point.value for k in (1, -1)]
            if min(rises) < -self.rounding:
                return False
            if _agree(rises, axis.curvature * t * t / 2):
                return True
        if self.gradient is None:
            return False
        # Slopes still show a parabola where a large offset hides it in the values.
        t = max(beyond_step, NEAREST * MARGINS[0])
        slopes = [k * self.gradient(k * t * axis.step) @ axis.step for k in (1, -1)]
        return _agree(slopes, axis.curvature * t)

    def judge(self) -> Verdict:
        """Walk the axes that are not marked yet, and mark them."""
        doubtful, widths = [axis for axis in self.axes if axis.floor is None], []
        for axis in doubtful:
            profile, sides = self._profile(axis), []
            for sign in (1, -1):
                sides.append(profile.walk(sign))
                if sides[-1].ending is Ending.LOWER:
                    return Verdict(sides[-1].point)
            axis.floor = self._floor(axis, profile, sides)
            if axis.ran_away and axis.floor is not Floor.PARABOLA:
                axis.floor = Floor.TAIL
            lowest = min(profile.points, key=profile.rise)
            if profile.rise(lowest) < -self.rounding:
                return Verdict(profile.points[lowest])
            axis.across = profile.farthest_low()
            axis.deviation = profile.deviation() if axis.floor is Floor.BOWL else None
            widths.append(axis.step)
        if len(widths) > 1:
            for mixture in np.random.default_rng(0).standard_normal((MIXTURES, len(widths))):
                shortest = max(axis.shortest for axis in doubtful)
                if lower := self.way_down(Axis(mixture @ widths, shortest=shortest), (1, -1)):
                    return Verdict(lower)
        return _summary([axis.floor for axis in self.axes], self.complete)

    def way_down(self, axis: Axis, signs: tuple[int, ...]) -> Point | None:
        """A lower point that a walk along the axis comes to before any higher one."""
        sides = map(self._profile(axis).walk, signs)
        return next((side.point for side in sides if side.ending is Ending.LOWER), None)

    def _profile(self, axis: Axis) -> Profile:
        limits = axis.shortest, axis.longest, axis.landmarks
        return Profile(self.point, partial(self._along, axis), self.rounding, *limits)

    def _along(self, axis: Axis, distance: float) -> Point:
        reached = self.reach(distance * axis.step)
        return axis.relax(distance, reached) if axis.relax else reached

    def _is_slight(self, side: Side) -> bool:
        """Whether the function starts to rise gently there. A slight jump may be the first stair of
        a tail that was rounded, as log(1 + exp(t)) is."""
        stair = side.point.value - self.point.value < STAIR * self.height
        return side.ending is Ending.WALL or (side.ending is Ending.JUMP and stair)

    def _floor(self, axis: Axis, profile: Profile, sides: list[Side]) -> Floor:
        near, far = sorted(sides, key=lambda s: (s.ending is not Ending.WALL, abs(s.distance)))
        walled = near.ending is Ending.WALL and abs(far.distance) <= LOPSIDED * abs(near.distance)
        if walled and far.ending is Ending.UNDEFINED:
            return Floor.EDGE
        if walled and far.ending is Ending.WALL:
            t = 2 * abs(far.distance)
            if (power := profile.power(t)) < KINKED:
                return Floor.KINK
            mean = (profile.rise(t) + profile.rise(-t)) / 2
            foretold = _agree([mean], axis.curvature * t * t / 2)
            return Floor.TROUGH if power > HIGHER else Floor.PARABOLA if foretold else Floor.BOWL
        if any(profile.is_tail(side) for side in sides if self._is_slight(side)):
            self.horizon = max(sides, key=lambda side: side.ending is Ending.NOTHING).point
            return Floor.TAIL
        if walled and far.ending is Ending.JUMP:
            return Floor.KINK
        rises = {Ending.WALL, Ending.JUMP} & {near.ending, far.ending}
        return Floor.TROUGH if rises else Floor.LEVEL


def judge_root(
    F: Callable[[np.ndarray], np.ndarray],
    x: np.ndarray,
    residual: np.ndarray,
    scales: np.ndarray,
    first: np.ndarray,
) -> str:
    """Why x is no root, or nothing. `scales` holds the size of each unknown.

    Each equation must change by more than its residual over a short step, whatever its own scale,
    and by far more unless it has fallen far from its `first` value. One that is zero on a whole
    side must not be so because a tail has been rounded away.
    """
    rng, waiting = np.random.default_rng(0), np.ones(len(x), bool)
    left = np.abs(residual)
    least = np.where(left <= RESIDUAL_SHARE * np.abs(first), left, left / RESIDUAL_SHARE)
    for share in ROOT_REACHES:
        step = scales * rng.uniform(0.5, 1, len(x)) * rng.choice([-1, 1], len(x))
        answered = np.abs(F(x + share * step) - residual) > least
        if (zero := waiting & answered & (left == 0)).any():
            answered[zero] = F(x - share * step)[zero] != 0
        waiting &= ~answered
        if not waiting.any():
            return ""
    if residual[waiting].any():
        return NO_ROOT.format(left.max())

    def at(distance: float) -> Point:
        return Point(x + distance * step, np.abs(F(x + distance * step)[waiting]).max())

    profile = Profile(Point(x, 0.0), at, TINY, EPS, 1e3)
    sides = [
        side for side in map(profile.walk, (1, -1)) if side.ending in (Ending.WALL, Ending.JUMP)
    ]
    tails = [profile.is_tail(side) for side in sides]
    return ROUNDED_AWAY * any(tails)


def _agree(found: list[float], foretold: float) -> bool:
    return all(foretold / AGREEMENT < each < foretold * AGREEMENT for each in found)


def _summary(floors: list[Floor | None], complete: bool) -> Verdict:
    for floor, fault in FAULTS.items():
        if floor in floors:
            return Verdict(fault=fault)
    if complete and set(floors) == {Floor.LEVEL}:
        return Verdict(fault=FLAT)
    # A ridge that runs between the axes looks like a kink along each, and may lead further down.
    if floors.count(Floor.KINK) > 1:
        return Verdict(fault=KINKS)
    return Verdict(remark=SINGULAR * (Floor.LEVEL in floors or Floor.TROUGH in floors))
