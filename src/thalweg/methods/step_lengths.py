"""What steps along each parameter say of its scale.

A step whose effect is out of all proportion to the others' is tried again at another length.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from thalweg.space.domain import Domain

ODD = 300.0  # a step is of the wrong size if its effect is this far from the usual one
FAINT, HUGE = 1e-5, 3.0  # of the first value: the usual effect lies between these
VISIBLE = 5.0  # noise levels, which a difference of two values seldom reaches by chance
LONGEST_CHANGE = 1e4  # of a step's length, from one try to the next
CAUTIOUS_CHANGE = 30.0  # at first, where only noise may hide the effect; and the narrowest bracket
MOST_TRIES, MOST_IN_VAIN = 7, 5  # along one parameter; and while none has had an effect
OPEN = 10.0  # search units: in a narrower range, no step can be much too short

Probe = tuple[float, float]  # a step along one parameter, and the rise; infinite if it failed


def open_axes(domain: Domain) -> np.ndarray:
    """The parameters whose bounds do not give their scale."""
    return (domain.upper - domain.lower > OPEN) & ~domain.categorical & (domain.period == 0)


@dataclass(frozen=True)
class Effects:
    """A step should change the value by about `aim`, and does nothing if by less than `low`."""

    low: float
    aim: float
    noise: float

    @classmethod
    def of(cls, probes: list[list[Probe]], size: float, noise: float) -> Self:
        """`size` is that of the first value."""
        floor = max(FAINT * size, VISIBLE * noise)
        effects = np.array([abs(tries[0][1]) for tries in probes if tries])
        effects = effects[(effects > floor) & (effects < math.inf)]
        usual = float(np.exp(np.median(np.log(effects)))) if len(effects) else ODD * FAINT * size
        aim = max(min(usual, HUGE * size or usual), 2 * floor)
        return cls(max(aim / ODD, floor), aim, noise)

    @property
    def loud(self) -> bool:
        """Whether noise can hide the effect of a step that is of the right size."""
        return self.aim < CAUTIOUS_CHANGE * VISIBLE * self.noise

    def fair(self, tries: list[Probe]) -> list[Probe]:
        return [probe for probe in tries if abs(probe[1]) > self.low and probe[1] <= ODD * self.aim]

    def judge(self, tries: list[Probe]) -> tuple[float, float]:
        """The step to try next, or 0; and the right length, as far as it is known."""
        first, shrinking = abs(tries[0][0]), tries[0][1] > self.low
        short = max((t for t in tries if abs(t[1]) <= self.low), key=_length, default=None)
        long = min((t for t in tries if t[1] > ODD * self.aim), key=_length, default=None)
        if (
            shrinking
            and len(tries) > 1
            and -tries[1][1] * first > 0.3 * tries[0][1] * _length(tries[1])
        ):
            return 0.0, first  # it is a slope, and no wall
        if fair := self.fair(tries):
            return 0.0, self._length_from(fair[-1], short, first, shrinking)
        if short and long:
            middle = math.sqrt(_length(short) * _length(long))
            apart = _length(long) > CAUTIOUS_CHANGE * _length(short)
            return -math.copysign(middle, long[0]) * apart, middle
        if long:
            return -long[0] * max(math.sqrt(self.aim / long[1]), 1 / LONGEST_CHANGE), _length(long)
        assert short
        step, rise = short
        growth = self.aim / abs(rise) if rise else math.inf
        growth = min(CAUTIOUS_CHANGE ** len(tries) if self.loud else growth, LONGEST_CHANGE)
        return step * growth * (-1 if rise > 0 else 1) * (len(tries) < MOST_IN_VAIN), first

    def _length_from(
        self, fair: Probe, short: Probe | None, first: float, shrinking: bool
    ) -> float:
        length, rise = _length(fair), fair[1]
        if shrinking:
            return min(length * max(self.aim / abs(rise), 1), first)
        if rise > 0 and short:  # it may have gone past the minimum, of a kink or a bowl
            slope = max(abs(short[1]), self.noise, 1e-10 * self.low) / _length(short)
            length *= min(1, (self.aim / rise) ** 0.75, slope * length / rise)
        return max(length, first)


def step_lengths(
    domain: Domain, best: np.ndarray, probes: list[list[Probe]], effects: Effects, free: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The step from `best` to try next along each parameter, or 0; and a factor on its scale.

    Only the steps of the `free` ones may grow. Each of these is (d,).
    """
    wanted, factors = np.zeros(domain.dim), np.ones(domain.dim)
    for axis, tries in enumerate(probes):
        if not tries or domain.period[axis]:
            continue
        first, rise = tries[0]
        too_long = rise > ODD * effects.aim and not domain.discrete[axis]
        # Under loud noise a tiny start is suspect, and gets no longer a step than a start of 0.
        longest = 1 / domain.transform.unit[axis] if effects.loud and not too_long else math.inf
        suspect = not effects.loud or (domain.guessed[axis] and longest > OPEN * abs(first))
        if too_long or (abs(rise) <= effects.low and free[axis] and suspect):
            step, length = effects.judge(tries)
            if abs(step) > longest:
                reached = max(map(_length, tries)) > longest / 2
                step, length = (0.0 if reached else math.copysign(longest, step)), longest
            # Half the room at most: a wall is no place to measure a scale.
            room = domain.upper[axis] - best[axis] if step > 0 else best[axis] - domain.lower[axis]
            wanted[axis] = math.copysign(min(abs(step), room / 2), step) * (len(tries) < MOST_TRIES)
            factors[axis] = 2.0 ** round(math.log2(length / abs(first)))
    return wanted, factors


def _length(probe: Probe) -> float:
    return abs(probe[0])
