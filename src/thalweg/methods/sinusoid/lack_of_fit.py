"""Tests whether the objective is a sinusoid along each angle.

Three values fix a sinusoid, so a fourth can contradict it. Misfits raise a suspicion, and then a
lack-of-fit test decides: it repeats the four points, since the noise there may be far from that at
the search's own point, where a circuit can even be exact.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from thalweg.methods.box import Box

# Where other harmonics differ most from the first, and a whole turn further, to test the period.
SPARE_OFFSETS = 2.6 * math.pi, 2.9 * math.pi
ALLOWANCE, ALARM = 2.0, 9.0  # of a cumulative sum of squared misfits, in units of their variance
FALSE_REFUTAL = 1e-3  # the level of the lack-of-fit test
INCONCLUSIVE = 6.0  # a test whose squared misfit is so many variances is made again
TOLERATED = 0.1  # of the amplitude: an exact objective's smaller misfits are left to the descent
SURPRISE = 7.0  # noise levels: a predicted level is off by about two of them
TEST_SIZE = 8  # four points twice
ON_SEAM = 0.25  # the share of the angles that a test of their period moves


def offsets_for(spare: float) -> np.ndarray:
    """The four points of a test, in radians."""
    return np.array([spare, math.pi / 2, -math.pi / 2, 0.0])


def contrast(spare: float) -> np.ndarray:
    """Weights of unit length for the values at those points, under which every sinusoid is 0."""
    cos, sin = math.cos(spare), math.sin(spare)
    weights = np.array([1, (cos - 1 - sin) / 2, (cos - 1 + sin) / 2, -cos])
    return weights / math.sqrt(weights @ weights)


def spare_offsets(rng: np.random.Generator, count: int) -> np.ndarray:
    return rng.uniform(*SPARE_OFFSETS, count) * rng.choice([-1, 1], count)


@dataclass
class Suspect:
    """Four points that are to be tested, (4, d), and weights under which their values sum to 0."""

    points: np.ndarray
    weights: np.ndarray

    @classmethod
    def seam(cls, box: Box, period: np.ndarray) -> Self:
        """Two pairs of points a turn apart in some angles, of those with a `period` above 0.

        Between its bounds a bowl can pass for a sinusoid, but it differs at the two ends.
        """
        able, points = np.flatnonzero(period), np.tile(box.start, (4, 1))
        for pair in (points[:2], points[2:]):
            moved = box.rng.choice(able, math.ceil(ON_SEAM * len(able)), replace=False)
            pair[:, moved] = box.lower[moved] + np.outer([0, 1], period[moved])
        return cls(box.clip(points), np.array([0.5, -0.5, 0.5, -0.5]))


@dataclass
class LackOfFit:
    """The evidence so far.

    Attributes
    ----------
    suspicion
        The cumulative sum.
    misfit, fits
        The mean square of all misfits, and their number.
    lack, tests
        The sum of the squared misfits of the tests, and their number.
    scatter, freedom
        The sum of squares of their repeats, and its degrees of freedom.
    """

    suspect: Suspect | None = None
    suspicion: float = 0.0
    misfit: float = 0.0
    fits: int = 0
    lack: float = 0.0
    tests: int = 0
    scatter: float = 0.0
    freedom: int = 0
    refuted: bool = False

    def _variance(self, noise: float) -> float:
        return max(noise**2, self.scatter / (self.freedom or 1))

    def doubts(self, values: np.ndarray, spare: float, noise: float, amplitude: float) -> bool:
        """Take the values at the four points. Returns whether they call for a test."""
        if not np.isfinite(values).all():
            return bool(np.isinf(values).any())
        square = float(contrast(spare) @ (values - values[0])) ** 2
        self.fits += 1
        self.misfit += (square - self.misfit) / self.fits
        variance = self._variance(noise) or _tolerated(values, amplitude)
        self.suspicion = max(self.suspicion + square / variance - ALLOWANCE, 0.0)
        return self.suspicion > ALARM

    def surprised(self, error: float, noise: float, amplitude: float) -> bool:
        """Whether a level missed its prediction by so much that some angle may be no sinusoid."""
        spread = math.sqrt(max(self._variance(noise), self.misfit))
        return abs(error) > max(SURPRISE * spread, TOLERATED * amplitude) > 0

    def test(self, values: np.ndarray, suspect: Suspect, noise: float, amplitude: float) -> None:
        """Take the values at the four points, over and over: NaN if missing, infinite if failed."""
        values = np.append(values, [math.nan] * (-len(values) % 4)).reshape(-1, 4)
        self.suspicion, known = 0.0, np.isfinite(values)
        if not (counts := known.sum(0)).all():
            # A sinusoid has a value everywhere. But where a repeat works, failures are by chance.
            failures = np.isinf(values).sum(0)
            self.refuted |= bool(failures.max() > 1 and not (failures * counts).any())
            return
        means = np.mean(values, axis=0, where=known)
        self.scatter += float(np.sum((values - means) ** 2, where=known))
        self.freedom += int(counts.sum()) - len(counts)
        weights = suspect.weights
        square = float((weights @ (means - means[0])) ** 2 / (weights**2 @ (1 / counts)))
        self.lack, self.tests = self.lack + square, self.tests + 1
        if not (variance := self._variance(noise)):
            self.refuted |= self.lack / self.tests > _tolerated(means, amplitude)
        elif self.freedom:
            ratio = self.lack / self.tests / variance
            self.refuted |= bool(special.fdtrc(self.tests, self.freedom, ratio) < FALSE_REFUTAL)
            self.suspect = suspect if square > INCONCLUSIVE * variance else self.suspect


def _tolerated(values: np.ndarray, amplitude: float) -> float:
    """The square of a misfit that does not count without noise. Single precision rounds by 1e-7."""
    size = max(amplitude, float(np.ptp(values)) / 2)
    return max(TOLERATED * size, 1e-6 * float(abs(values).max()), 1e-100) ** 2
