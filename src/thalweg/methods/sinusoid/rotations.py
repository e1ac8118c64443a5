"""Sweeps that turn each angle toward the minimum of its sinusoid. Angles are in radians.

A turn by t changes the value by curvature·(1 − cos t) + slope·sin t. Probes a quarter turn to
either side give both numbers, given the level between them, and the sinusoid then predicts the next
level. Turning past the minimum (successive over-relaxation) speeds the search along valleys.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from thalweg.maths.perturbation import tail_average

OVERSHOOT = 0.8  # the share by which turns come to pass the minimum; below 1, each still gains
DAMPING = 0.35  # noise levels added to each curvature for each sweep, so that flat angles settle
AVERAGE_POWER = 12.0  # the mean is mostly of the last tenth of the iterates
LEVEL_EVERY = 8  # turns, after which a predicted level is measured again
LEVEL_DOUBT = 0.3  # or once turns that were made together may have moved it by so many amplitudes
NUDGE = 0.1  # off a point where the slope is exactly 0, which may be a saddle
# Turns that are made together undo one another, so they are shorter and carry momentum instead.
CROWDING, MOMENTUM = 2.0, 0.7  # when all angles turn together
MARGIN = 1.5  # on the excess that is measured, which understates that of the stiffest direction
FORGET = 0.3  # of that excess, for each sweep


@dataclass
class Rotations:
    """Arrays are (d,).

    Attributes
    ----------
    last
        Each angle's last turn.
    drawn, turns
        How many angles have been probed, and how many turned.
    predicted, correction
        The sum of the changes that the sinusoids predict, and what makes that the level.
    level
        As last measured.
    unmeasured, together
        Since the level was measured: the turns, and Σ curvature·(1 − cos t) of those that did not
        know of one another.
    excess, weight
        Fading sums, whose ratio says by how much more than that such turns raise the level.
    amplitude
        The mean over about a sweep.
    """

    point: np.ndarray
    average: np.ndarray
    last: np.ndarray
    drawn: int = 0
    turns: int = 0
    predicted: float = 0.0
    correction: float = math.nan
    level: float = math.nan
    unmeasured: int = 0
    together: float = 0.0
    excess: float = 0.0
    weight: float = 0.0
    amplitude: float = 0.0

    @classmethod
    def starting(cls, point: np.ndarray) -> Self:
        return cls(point, point, np.zeros(len(point)))

    def go_to(self, point: np.ndarray) -> None:
        self.point, self.average, self.last = point, point, 0 * point
        self.forget_level()

    def forget_level(self) -> None:
        self.correction = math.nan

    def order(self, anywhere: np.ndarray) -> float:
        """How many angles a term of the objective has on average, from values at random points.

        A term with k angles adds to the curvature along each, but only once to the depth of the
        minimum below the mean. NaN if unknown.
        """
        depth = float(anywhere.mean()) - self.level if len(anywhere) else math.nan
        return len(self.point) * self.amplitude / (depth or math.nan)

    @property
    def sweeps(self) -> float:
        return self.turns / len(self.point)

    def needs_level(self, strict: bool = False) -> bool:
        doubtful = self.together > (0 if strict else LEVEL_DOUBT * self.amplitude)
        return doubtful or self.unmeasured >= LEVEL_EVERY or math.isnan(self.correction)

    def next_angles(self, count: int) -> np.ndarray:
        self.drawn, self.unmeasured = self.drawn + count, self.unmeasured + count
        return np.arange(self.drawn - count, self.drawn) % len(self.point)

    def expect_level(self) -> float:
        """Note that the level is being measured. Returns `together` as it was."""
        together, self.together, self.unmeasured = self.together, 0.0, 0
        return together

    def take_level(
        self, values: np.ndarray, predicted: float, together: float, noise: float
    ) -> None:
        """Take measurements of a level, and `predicted` and `together` as they were for it."""
        if not len(known := values[np.isfinite(values)]):
            return self.forget_level()
        self.level = float(known.mean())
        correction = self.level - predicted
        if together and not math.isnan(self.correction):
            kept = math.exp(-FORGET * min(LEVEL_EVERY / len(self.point), 1))
            blur = math.hypot(together, noise)
            self.excess = (
                kept * self.excess + (correction - self.correction) / blur * together / blur
            )
            self.weight = kept * self.weight + 1
        self.correction = correction

    def turn(
        self, angles: np.ndarray, pairs: np.ndarray, level: float, noise: float, missed: int
    ) -> None:
        """Turn the angles, (m,), by the values, (m, 2), a quarter turn ahead and behind.

        `missed` is how many others have turned since they were drawn.
        """
        dim, sweeps, point = len(self.point), self.sweeps, self.point.copy()
        share = min(max(len(angles) - 1 + missed, 0) / dim, 1)
        coupling = 1 + max(MARGIN * self.excess / (self.weight or 1), CROWDING * share)
        ramp = sweeps / (sweeps + 1)
        gain = (1 + OVERSHOOT * ramp * (sweeps >= 1)) / coupling  # at first there is no valley
        momentum = MOMENTUM * share * ramp
        for angle, (ahead, behind) in zip(angles.tolist(), pairs.tolist(), strict=True):
            slope, curvature = (ahead - behind) / 2, (ahead + behind) / 2 - level
            stiffness = curvature + DAMPING * sweeps * noise
            own = gain if stiffness > 0 else min(gain, 1)
            turn = momentum * self.last[angle] - own * math.atan2(slope, stiffness)
            if sweeps < 1 and abs(slope) <= 1e-9 * abs(curvature):
                turn += NUDGE * math.cos(angle)
            point[angle] += turn
            self.last[angle] = turn if abs(turn) < 1 else 0.0
            bend = curvature * (1 - math.cos(turn))
            # The slope's noise also chose the turn, which makes the prediction too low.
            luck = min(own * noise**2 / 2 / (math.hypot(slope, stiffness) or 1), noise)
            self.predicted += bend + slope * math.sin(turn) + luck
            self.together += abs(bend) if share else 0
            self.turns += 1
            amplitude = math.hypot(slope, curvature)
            self.amplitude += (amplitude - self.amplitude) / min(self.turns, dim)
        self.point = point
        count = max(self.turns // max(len(angles), 1), 1)
        self.average = tail_average(self.average, point, count, AVERAGE_POWER)
