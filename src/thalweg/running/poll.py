"""The steps that put a supposed minimum to the test: of many sizes, along every parameter.

A poll is a generator. It yields moves and is sent by how much each raised the value, NaN where it
failed. Being a function of those rises alone, it is resumed by playing it again.
"""

import math
from collections.abc import Generator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from thalweg.base.domain import FIRST_STEP
from thalweg.space.domain import Domain

RATIO, NOISY_RATIO = 32, 4  # of one step's size to the next; noise hides what a coarse ladder gains
STRETCHES = 4, 12  # of a step that gains a little, which lie between the rungs
TOWERING = 300  # times the least visible rise, above which there is no need for the finer ladder
FARTHEST = 1e6  # first steps, or units of the user's: a parameter with no effect so far has none
MOST_E_FOLDS = 30  # the same on a log scale
FINEST, FINEST_OF_ZERO = 1e-13, 1e-30  # steps, as shares of the parameter's size and of its unit
SHARE = 0.25  # of the allowed gain: a ladder finds only a part of what there is
KINKED = 1.4  # the power of the step below which a rise is not a parabola's
DIFFERENCE = 0.01  # of the radius about a kink, for a gradient there
BALANCED = 0.03  # gradients cancel once a mixture of them is this short


@dataclass
class PollMove:
    """The centre, with these parameters set to these values."""

    axes: list[int]
    to: list[float]

    @classmethod
    def onto(cls, point: np.ndarray) -> "PollMove":
        return cls(list(range(len(point))), point.tolist())

    def made(self, centre: np.ndarray) -> np.ndarray:
        point = centre.copy()
        point[self.axes] = self.to
        return point


Finding = TypeVar("Finding")
Steps = Generator[list[PollMove], list[float], Finding]
Line = dict[float, float]  # the rise at each step along one parameter


@dataclass
class Poll:
    """
    Attributes
    ----------
    allowed
        What may be left to gain.
    blur
        The least difference that is neither noise nor rounding.
    repeats
        How often each point is measured.
    """

    centre: np.ndarray
    allowed: float
    blur: float
    noisy: bool
    repeats: int

    def steps(self, domain: Domain, constrained: bool) -> Steps[bool]:
        """Returns whether the centre is a minimum."""
        if domain.pool is not None:
            rivals = list(map(PollMove.onto, domain.pool.neighbours(self.centre)))
            rises = np.array((yield rivals) if rivals else [])
            beaten = (rises < -max(self.allowed, self.blur)).any()
            if beaten or domain.listed.all():
                return bool(not beaten and (rises > self.blur).any())
        lines = yield from _together([self._line(domain, axis) for axis in range(domain.dim)])
        best = {axis: min(line, key=line.__getitem__) for axis, line in enumerate(lines) if line}
        gaining = [axis for axis, step in best.items() if lines[axis][step] < -self.blur]
        if -sum(lines[axis][best[axis]] for axis in gaining) > SHARE * self.allowed:
            if len(gaining) > 1:
                yield [
                    PollMove(gaining, [float(self.centre[axis] + best[axis]) for axis in gaining])
                ]
            return False
        if not any(rise > self.blur for line in lines for rise in line.values()):
            return False  # a plateau
        if self.noisy or constrained:
            return True
        radii, kinked = np.array([self._radius(line) for line in lines]).T
        room = np.minimum(self.centre - domain.lower, domain.upper - self.centre)
        axes = np.flatnonzero((radii > 0) & (room > 2 * radii) & ~domain.discrete)
        if len(axes) < 2 or not kinked[axes].any():
            return True
        return (yield from self._between_axes(axes, radii[axes]))

    def _line(self, domain: Domain, axis: int) -> Steps[Line]:
        """Longer steps until each side rises, then shorter ones until neither can gain."""
        here, line = float(self.centre[axis]), Line()
        room = {-1: here - domain.lower[axis], 1: domain.upper[axis] - here}

        def tried(steps: list[float]) -> Steps[list[float]]:
            rises = yield [PollMove([axis], [here + step]) for step in steps]
            line.update((s, rise) for s, rise in zip(steps, rises, strict=True) if rise == rise)
            return rises

        if domain.listed[axis] or not domain.active(self.centre)[axis]:
            return line
        if domain.categorical[axis]:
            yield from tried([float(k) for k in range(-round(room[-1]), round(room[1]) + 1) if k])
            return line
        finest, farthest = self._extent(domain, axis)
        visible = max(self.allowed / (2 * domain.dim), self.blur)
        size, sides = max(FIRST_STEP, finest), [-1, 1]
        while True:
            rises = yield from tried([side * size for side in sides])
            sides = [
                s for s, r in zip(sides, rises, strict=True) if r <= visible and room[s] > size
            ]
            if not sides or size >= farthest:
                break
            size = min(size * RATIO, farthest)
        while size > finest and min(line.values(), default=0) >= -max(self.allowed, self.blur):
            effect = max((abs(rise) for rise in rises if rise == rise), default=math.inf)
            if effect <= visible and size <= max(room.values()):
                break
            ratio = NOISY_RATIO if self.noisy and effect < TOWERING * visible else RATIO
            size = max(size / ratio, finest)
            rises = yield from tried([-size, size])
            if any(rise != rise for rise in rises) and size < FIRST_STEP / RATIO**4:
                break  # the centre lies at the edge of where the objective works
        # Toward a kink, a step shows only its own share of what there is to gain.
        step = min(line, key=line.__getitem__, default=0.0)
        if not self.noisy and -self.allowed < line.get(step, 0) < -self.blur:
            longer = [k * step for k in STRETCHES if k * -line[step] > SHARE * self.allowed]
            if longer := [s for s in longer if abs(s) <= room[1 if s > 0 else -1]]:
                yield from tried(longer)
        return line

    def _extent(self, domain: Domain, axis: int) -> tuple[float, float]:
        """The shortest and the longest step that mean anything."""
        t, centre = domain.transform, self.centre
        unit, magnitude = t.unit[axis], abs(t.to_user(centre) / t.slope(centre))[axis]
        finest = max(domain.spacing(centre)[axis], FINEST * magnitude, FINEST_OF_ZERO)
        farthest = MOST_E_FOLDS / unit if t.log[axis] else FARTHEST * max(FIRST_STEP, 1 / unit)
        return float(finest), float(domain.period[axis] / 2 or farthest)

    def _radius(self, line: Line) -> tuple[float, bool]:
        """The step whose rise is the allowed gain, or 0, and whether the line has a kink."""
        both = sorted((s, line[s] + line[-s]) for s in line if s > 0 and -s in line)
        rungs = np.log([rung for rung in both if rung[1] > self.blur][:3]).reshape(-1, 2)
        if len(rungs) < 2 or (np.diff(rungs[:, 1]) <= 0).any():
            return 0.0, False
        (sizes, rises), level = rungs.T, math.log(self.allowed)
        powers = np.diff(rises) / np.diff(sizes)
        radius = np.interp(level, rises, sizes) + min(level - rises[0], 0) / max(powers[0], 1)
        return math.exp(radius), bool(powers.min() < KINKED)

    def _between_axes(self, axes: np.ndarray, radii: np.ndarray) -> Steps[bool]:
        """A ridge can lead down where no axis does, so sample gradients about the kink.

        The shortest mixture of those so far points to the next, until it vanishes (Wolfe, 1975).
        """
        from scipy.optimize import nnls  # slow to import, and only needed here

        def moves(offsets: np.ndarray) -> list[PollMove]:
            return [
                PollMove(axes.tolist(), (self.centre[axes] + radii * v).tolist()) for v in offsets
            ]

        count, gradients = len(axes), np.empty((0, len(axes)))
        offset = np.cos(np.arange(1, count + 1))  # along no axis and no diagonal
        for _ in range(3 * count):
            offset, last = offset / np.linalg.norm(offset), 0.0
            while (rise := (yield moves(offset[None]))[0]) < last - self.blur:
                offset, last = 4 * offset, rise
                if last < -FARTHEST * self.allowed:
                    break
            if last < -SHARE * self.allowed:
                return False
            nearby = yield moves(offset + DIFFERENCE * np.eye(count))
            if not np.isfinite(gradient := (np.array(nearby) - rise) / self.allowed).all():
                break
            gradients = np.vstack([gradients, gradient / (np.linalg.norm(gradient) or 1)])
            system = np.vstack([gradients.T, np.ones(len(gradients))])
            weights = nnls(system, np.eye(count + 1)[-1])[0]
            offset = -weights @ gradients / weights.sum()
            if np.linalg.norm(offset) < BALANCED:
                break
        return True


def _together(lines: list[Steps[Line]]) -> Steps[list[Line]]:
    """Run them side by side, so that a round has a step along every parameter."""
    found: list[Line] = [{} for _ in lines]
    firsts = (next(line, None) for line in lines)
    asking = {number: moves for number, moves in enumerate(firsts) if moves is not None}
    while asking:
        rises = iter((yield [move for moves in asking.values() for move in moves]))
        for number, moves in list(asking.items()):
            try:
                asking[number] = lines[number].send([next(rises) for _ in moves])
            except StopIteration as end:
                found[number] = end.value
                del asking[number]
    return found
