"""Gains as the user gives them, and the calibration of those that are left out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from thalweg.maths.perturbation import Schedule
from thalweg.methods.box import WIDEST
from thalweg.methods.differences import RECENT_DIFFERENCES

STABILITY_SHARE = 0.1  # the usual A, as a share of the planned steps
FIRST_REACH = 0.25  # the guess at each parameter's distance from the minimum, in box widths
ADAPTATION = 0.15  # faster, and the reach wanders by chance
WIDTH_PER_REACH = 1.0  # probes as far away as the minimum see past ripples on the way
LEAST_REACH, MOST_REACH = 1e-14, 1e6


class Gains(NamedTuple):
    """In the user's units; None where left out."""

    a: float | Sequence[float] | None
    c: float | Sequence[float] | None
    A: float | None
    alpha: float
    gamma: float
    c_end: float | Sequence[float] | None
    r_end: float | Sequence[float] | None

    @property
    def sets_step(self) -> bool:
        return self.a is not None or self.r_end is not None

    def resolved(
        self, steps: int, unit: np.ndarray
    ) -> tuple[np.ndarray | None, np.ndarray | None, Schedule]:
        """a and c in search coordinates, each (d,) or None, and their schedule."""
        A = STABILITY_SHARE * steps if self.A is None else self.A
        schedule = Schedule(A, self.alpha, self.gamma)
        a, c, c_end, r_end = (self._each(name, unit) for name in ("a", "c", "c_end", "r_end"))
        if c_end is not None:
            c = c_end / schedule.width(steps)
            if r_end is not None:  # twice, since this form of the step has no ½
                a = 2 * r_end * c_end**2 / schedule.step(steps)
        return None if a is None else a / unit**2, None if c is None else c / unit, schedule

    def _each(self, name: str, unit: np.ndarray) -> np.ndarray | None:
        if (given := getattr(self, name)) is None:
            return None
        if np.ndim(given) and len(given) != len(unit):
            raise ValueError(
                f"{name} has {len(given)} values, for {len(unit)} parameters that are not fixed"
            )
        return np.broadcast_to(given, unit.shape)


def schedule_notes(schedule: Schedule) -> tuple[str, ...]:
    if schedule.converges:
        return ()
    return ("The gains do not meet the conditions for convergence: γ > 0, α ≤ 1 and α − γ > ½.",)


@dataclass
class Calibration:
    """Running estimates that stand in for a and c.

    Attributes
    ----------
    reach
        How far each parameter seems to be from the minimum, which sets the length of a step. It
        grows while steps agree with the path so far, and shrinks while they undo it.
    clear
        The width at which differences stand clear of the noise.
    """

    reach: float = FIRST_REACH
    clear: float = WIDEST

    def adapt(self, agreement: float, share: float) -> None:
        """`agreement` is standard normal for a random walk; `share` is pairs per parameter."""
        change = ADAPTATION * math.sqrt(share) * _within(-3.0, agreement, 3.0)
        self.reach = _within(LEAST_REACH, self.reach * math.exp(change), MOST_REACH)

    def steer(self, faint: bool, pairs: int) -> None:
        """Widen the perturbation if differences drown in noise or vanish, and else narrow it."""
        change = _within(0.0, pairs / RECENT_DIFFERENCES, 0.5)
        wanted = self.clear * math.exp(change if faint else -change)
        self.clear = _within(LEAST_REACH, wanted, WIDEST)

    def back_off(self) -> None:
        """Every probe of a round failed."""
        self.reach, self.clear = max(0.9 * self.reach, LEAST_REACH), 0.7 * self.clear

    def width(self, fading: float) -> float:
        return _within(self.clear, WIDTH_PER_REACH * self.reach * fading, WIDEST)


def _within(low: float, value: float, high: float) -> float:
    """Several times quicker than `min` and `max`."""
    return high if value > high else value if value > low else low
