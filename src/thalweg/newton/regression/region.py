"""The best step for linearised residuals, within a trust region and the bounds."""

import math
from operator import mul
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from thalweg.maths.step import FLAT, within
from thalweg.newton.iteration import EPS
from thalweg.newton.regression.linearisation import Linearisation
from thalweg.newton.regression.residuals import ResidualFunction

# A step goes only this share of the way to a bound, until so many in a row have made for it. On a
# bound such as a height of 0, the other parameters may have no effect and so no way back.
APPROACH, APPROACHES = 0.9, 2
# The radius is only a guess, so a step may exceed it by this share.
SLACK = 0.1


class RegionStep(NamedTuple):
    """A step δ, its scaled length, ‖Jδ‖ and gᵀδ.

    `inverse` is S with δ = −SᵀSg for the parameters that are free; None for Gauss–Newton's own.
    """

    delta: np.ndarray
    length: float
    change: float
    slope: float
    inverse: np.ndarray | None


class Room(NamedTuple):
    """How far each parameter is from its bounds, and the share of that which a step may take."""

    below: np.ndarray
    above: np.ndarray
    share: np.ndarray


class Approaches:
    """Counts the steps in a row that each parameter has made for a bound."""

    def __init__(self, residuals: ResidualFunction) -> None:
        self.residuals = residuals
        self.gap = self.counts = np.zeros(len(residuals.x0))

    def at(self, x: np.ndarray) -> Room:
        below, above = self.residuals.low - x, self.residuals.high - x
        before, self.gap = self.gap, np.minimum(-below, above)
        self.counts = (self.counts + 1) * (self.gap < 2 * (1 - APPROACH) * before)
        return Room(below, above, np.where(self.counts < APPROACHES, APPROACH, 1 + 4 * EPS))


class StepRegion:
    """The steps from one point, whose length is ‖scales × δ‖.

    It is `approaching` once one of them has stopped short of a bound.
    """

    approaching = False

    def __init__(self, model: Linearisation, scales: list[float], room: Room | None) -> None:
        self.model, self.scales, self.room = model, scales, room
        self.factors: dict[bytes | None, tuple[np.ndarray, np.ndarray]] = {}

    def length(self, delta: np.ndarray) -> float:
        return math.hypot(*map(mul, self.scales, delta.tolist()))

    def measure(self, delta: np.ndarray, inverse: np.ndarray | None) -> RegionStep:
        change = self.model.R.dot(delta).tolist()
        slope = sum(map(mul, change, self.model.q.tolist()))
        return RegionStep(delta, self.length(delta), math.hypot(*change), slope, inverse)

    def step(self, radius: float) -> RegionStep:
        model = self.model
        if model.regular and radius == math.inf:
            delta, change = -lapack.dtrtrs(model.R, model.q)[0], math.hypot(*model.q.tolist())
            step = RegionStep(delta, self.length(delta), change, -change * change, None)
        else:
            step = self.measure(*self._damped(model.q.dot(model.R), radius, None))
        return step if self.room is None else self._bounded(step, radius, self.room)

    def respond(self, step: RegionStep, force: np.ndarray) -> np.ndarray:
        """How the step would change, were `force` added to the gradient."""
        if step.inverse is None:
            return -lapack.dpotrs(self.model.R, force)[0]
        return -step.inverse.dot(force).dot(step.inverse)

    def _bounded(self, step: RegionStep, radius: float, room: Room) -> RegionStep:
        """Parameters that would cross a bound stop there, and the others are solved for again."""
        delta, inverse = step.delta, step.inverse
        if not ((delta < room.below) | (delta > room.above)).any():
            return step
        R, q, taken = self.model.R, self.model.q, np.zeros(len(delta))
        held = np.where(q.dot(R) > 0, room.below, room.above) == 0
        if held.any():
            delta, inverse = self._damped(q.dot(R), radius, held)
        while (crossing := ~held & ((delta < room.below) | (delta > room.above))).any():
            taken[crossing] = (room.share * delta.clip(room.below, room.above))[crossing]
            self.approaching |= bool(taken[room.share < 1].any())
            held |= crossing
            delta, inverse = self._damped((q + R.dot(taken)).dot(R), radius, held)
        return self.measure(delta + taken, inverse)

    def _damped(
        self, gradient: np.ndarray, radius: float, held: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        if (key := None if held is None else held.tobytes()) not in self.factors:
            units = np.reciprocal(self.scales) if held is None else ~held / self.scales
            _, strengths, axes, _ = lapack.dgesvd(self.model.R * units)
            rank = sum(strength > FLAT * strengths[0] for strength in strengths.tolist())
            self.factors[key] = axes[:rank] * units, strengths[:rank] ** 2
        axes, stiffness = self.factors[key]
        inverse = axes / np.sqrt(within(radius, axes.dot(gradient), stiffness, SLACK))[:, None]
        return -inverse.dot(gradient).dot(inverse), inverse
