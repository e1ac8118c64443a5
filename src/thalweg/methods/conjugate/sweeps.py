"""Sweeps of orthogonal perturbations, which tolerate noise and roughness.

A pair of probes and the value between them give a slope and a curvature, and so a Newton step along
their direction. On a sphere, d orthogonal steps end at the minimum. Elsewhere the net move of the
last two sweeps points along the valley, and a step along it makes them conjugate (parallel
tangents). A sweep is taken in blocks, so that the search moves long before it has a whole gradient.
"""

import math
import statistics
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from thalweg.maths import draws
from thalweg.maths.perturbation import mirrored, orthogonal_rows, tail_average
from thalweg.methods.box import WIDEST, Box
from thalweg.methods.differences import DifferenceScale, central_differences
from thalweg.methods.round_state import Round

BLOCK = 0.6  # pairs per √d: larger blocks overshoot where a few directions hold all the curvature
CLEAR_BEND = (
    15.0  # at first, probes stay wide enough to lie so many noise levels above their centre
)
FADE = (
    1 / 3
)  # the power of the sweeps by which that falls: the width goes as the classical n^(-1/6)
TRUST = 1.2  # a sweep moves each parameter by at most about this many widths
WIDTH_RATE = 0.7  # the share of the way to its wanted size that the width goes in a sweep
NOISY_GAIN = 0.5  # in noise, steps start at this share of Newton's and fade with the budget
LAST_GAIN = 0.02  # and never quite stop, since more may be asked for
AVERAGE_POWER = 4.0  # the mean is mostly of the last quarter of the iterates
CAUTION_RATE, LEAST_CAUTION = 0.15, 0.1  # faster or further, and ripples would stop the search
MEMORY = 40  # blocks or pairs over which noisy curvatures and slopes are pooled
REPEAT_EVERY, BLUR_RATE = 12, 0.1  # pairs between repeats, and the weight of the newest repeat
LOUDER = 0.8  # probes are widest where their noise is about this many times √2 that of the centre
PINNED = 0.4  # the factor per sweep by which probes narrow against a bound
WIDENING, STRAIGHT = 2.3, 0.3  # a narrow start widens so much while bends are this share of rises


class Reading(NamedTuple):
    """What a round found: for each pair its rise, and how far its mean lay above the centre."""

    rises: list[float]
    bends: list[float]
    centre: float

    @classmethod
    def of(cls, round_: Round) -> Self:
        paired = 2 * len(round_.data["offsets"])
        probes, centres = round_.values[:paired], round_.values[paired:]
        centre = sum(centres) / len(centres)
        bends = [a / 2 + b / 2 - centre for a, b in zip(probes[0::2], probes[1::2], strict=True)]
        return cls(central_differences(probes), bends, centre)

    def means(self) -> tuple[float, float]:
        return sum(self.rises) / len(self.rises), sum(self.bends) / len(self.bends)


@dataclass
class Sweeps:
    """Arrays are (d,). Along a direction whose entries are about 1, f ≈ slope·t + curvature·t².

    Attributes
    ----------
    origins
        Where the last two sweeps began.
    stage
        The next round: a "block" of the sweep, the "line" after it, or toward the "middle".
    order, flips, cursor
        This sweep's directions, and how many have been drawn.
    width, scales, freedom
        Their product is the size of a perturbation. The last is small where a bound holds.
    widen_to
        After a narrow start, the width to grow to while the function looks straight; else 0.
    push
        This sweep's steps, before they were clipped.
    curvatures, curvature, broad
        Recent curvatures, their median, and that of the first sweep.
    slope, blur
        The root mean square of recent slopes, and of their noise. A pair is repeated now and then
        to find that, since the noise at the probes can be far from that at their centre.
    unrepeated, repeats
        The pairs since the last such repeat, and how many there have been.
    caution, promise
        A factor on the steps; and to judge it, [value, promised gain, number of the next probe].
    """

    point: np.ndarray
    average: np.ndarray
    origins: list[np.ndarray]
    stage: str
    order: np.ndarray
    flips: np.ndarray
    scales: np.ndarray
    freedom: np.ndarray
    push: np.ndarray
    cursor: int = 0
    width: float = WIDEST
    widen_to: float = 0.0
    rises: DifferenceScale = field(default_factory=DifferenceScale)
    curvatures: list[float] = field(default_factory=list)
    curvature: float = 0.0
    broad: float = 0.0
    slope: float = 0.0
    blur: float = 0.0
    unrepeated: int = 0
    repeats: int = 0
    caution: float = 1.0
    promise: list[float] = field(default_factory=list)
    count: int = 0
    moves: int = 0

    @classmethod
    def starting(cls, point: np.ndarray, stage: str) -> Self:
        ones = np.ones(len(point))
        return cls(point, point, [point], stage, np.arange(len(point)), ones, ones, ones, 0 * ones)

    def go_to(self, point: np.ndarray) -> None:
        self.point = self.average = point
        self.origins, self.promise = [point], []

    def recommendation(self, noise: float) -> np.ndarray:
        """The point while slopes stand clear of the noise, and then more and more the average."""
        if not noise or not self.slope:
            return self.point
        return self.point + self._noise_share(noise) ** 2 * (self.average - self.point)

    def _noise_share(self, noise: float) -> float:
        """How much of the slopes' mean square is noise."""
        blur = max(noise / math.sqrt(2) / self.width, self.blur)
        return min(blur / self.slope, 1.0) ** 2

    def size(self, noisy: bool) -> int:
        dim = len(self.point)
        if self.stage == "block":
            fresh = min(max(round(BLOCK * dim**0.5), 1), dim - self.cursor)
            return 2 * (fresh + (noisy and self.unrepeated >= REPEAT_EVERY)) + 1
        return 3 * (max(round(dim**0.5 / 3), 1) if noisy and self.stage == "line" else 1)

    def draw(self, size: int, box: Box, noisy: bool) -> Round:
        """Pairs of probes, and then their centre once or more."""
        kind, centre, pairs, self.stage = self.stage, self.point, size // 3, "block"
        if kind == "middle":
            centre = (box.domain.middle + self.point) / 2
            offsets = np.tile(centre - self.point, (pairs, 1))
        elif kind == "line":
            offsets = np.tile(self._valley(box), (pairs, 1))
        else:
            pairs = (size - 1) // 2
            repeat = noisy and self.unrepeated >= REPEAT_EVERY and pairs > 1
            self.unrepeated = 0 if repeat else self.unrepeated + pairs
            offsets = self._next_directions(pairs - repeat, box) * self._widths(box)
            if repeat:
                kind, offsets = "repeating", np.concatenate([offsets[:1], offsets])
        points = np.empty((size, len(centre)))
        points[: 2 * pairs] = mirrored(box.dithered(centre, pairs), offsets)
        points[2 * pairs :] = box.dithered(centre, size - 2 * pairs)
        return Round(kind, points, {"offsets": offsets, "centre": centre, "width": self.width})

    def _widths(self, box: Box) -> np.ndarray:
        widths = box.inside(self.point, self.width * self.scales)
        return box.across_grid(self.point, widths * self.freedom)

    def _valley(self, box: Box) -> np.ndarray:
        """The net move of the last two sweeps, as long as any other perturbation."""
        path = (self.point - self.origins[0]) / self.scales
        self.origins = [self.origins[-1], self.point]
        offset = self._widths(box) * path / (math.sqrt(path @ path / len(path)) or 1.0)
        return offset / max(abs(offset).max() / (2.5 * WIDEST), 1.0)

    def _next_directions(self, count: int, box: Box) -> np.ndarray:
        dim = len(self.point)
        if not self.cursor:
            self.order = box.rng.permutation(dim)
            self.flips = draws.signs(box.rng, (dim,), self.point)
            self._pin(box)
        directions = orthogonal_rows(self.order, self.flips, self.cursor, count)
        self.cursor += count
        if self.cursor >= dim:
            self.cursor, self.count, self.stage = 0, self.count + 1, "line"
        return directions

    def _pin(self, box: Box) -> None:
        """Perturb less where a bound holds: that slope never fades, and would hide the others."""
        widths = self.width * self.scales * self.freedom
        room = np.where(self.push < 0, self.point - box.lower, box.upper - self.point)
        pinned = (room < widths / 2) & (abs(self.push) > widths / 10)
        self.freedom = np.clip(self.freedom * np.where(pinned, PINNED, 1.5), 1e-9, 1)
        self.push = 0 * self.push

    def learn(self, round_: Round, box: Box, noise: float, progress: float) -> None:
        """`progress` is the share of the budget that is used."""
        if not len(round_.data["offsets"]):
            return
        reading = Reading.of(round_)
        self._judge_last_step(reading.centre, round_.first, noise)
        if round_.kind == "middle":
            self._toward_middle(round_, *reading.means(), box, noise)
        elif round_.kind == "line":
            self._along_line(round_, *reading.means(), box, noise)
        else:
            self._note_curvature(reading.bends, round_.data["width"], noise)
            self._along_block(round_, reading, box, noise, progress)
            self._widen(reading, round_.data["width"], noise)
            self.width = max(self.width, box.coarseness)

    def _widen(self, reading: Reading, width: float, noise: float) -> None:
        blur = 2 * noise * math.sqrt(len(reading.bends))
        straight = math.hypot(*reading.bends) < STRAIGHT * math.hypot(*reading.rises) + blur
        self.widen_to *= straight and width < self.widen_to
        self.width = max(self.width, min(WIDENING * width, self.widen_to))

    def _judge_last_step(self, centre: float, first: int, noise: float) -> None:
        """Take shorter steps while they gain under half of what they promised."""
        before, gain, due = self.promise or (0.0, 0.0, 0)
        if due == first and 0 < gain < math.inf and not math.isnan(centre - before):
            shortfall = max(-1, min((centre - before) / gain + 0.5, 2))
            weight = (gain / math.hypot(gain, 4 * noise)) ** 2
            change = math.exp(-CAUTION_RATE * weight * shortfall)
            self.caution = max(LEAST_CAUTION, min(self.caution * change, 1.0))
        self.promise = []

    def _toward_middle(
        self, round_: Round, rise: float, bend: float, box: Box, noise: float
    ) -> None:
        """With many parameters, the middle of the box is nearer than an arbitrary start."""
        if rise < -noise / 2:
            reach = min(-rise / (2 * bend), 1.2) if 0 < bend < math.inf else 1.0
            self.go_to(box.clip(round_.data["centre"] + reach * round_.data["offsets"][0]))

    def _along_line(self, round_: Round, rise: float, bend: float, box: Box, noise: float) -> None:
        if rise and math.isfinite(rise + bend):
            offsets = round_.data["offsets"]
            err = noise / math.sqrt(2 * len(offsets))  # of the rise; the bend's is √3 times it
            trust = TRUST * box.licence(self.point)
            stiffness = max(2 * (max(bend, 0) + math.sqrt(3) * err), abs(rise) / trust)
            belief = (rise / math.hypot(rise, err)) ** 2
            self._move(-belief * rise / stiffness * offsets[0], box)

    def _note_curvature(self, bends: list[float], width: float, noise: float) -> None:
        """In many dimensions all random directions curve alike, so they share one estimate."""
        if known := [bend for bend in bends if math.isfinite(bend)]:
            blur = noise / max(self.curvature * width**2, noise / 10) if noise else 0.0
            kept = int(min(3 + (8 * blur) ** 2, MEMORY))
            self.curvatures = [*self.curvatures, statistics.median(known) / width**2][-kept:]
            self.curvature = max(statistics.median_low(self.curvatures), 0.0)
            if not self.count:
                self.broad = max(self.broad, self.curvature)

    def _along_block(
        self, round_: Round, reading: Reading, box: Box, noise: float, progress: float
    ) -> None:
        width, dim, pairs = round_.data["width"], len(self.point), len(reading.rises)
        slopes = np.array(self.rises.standardised([rise / width for rise in reading.rises]))
        failed = math.inf in round_.values
        if not slopes.any():
            self.width = min((0.7 if failed else 1.3) * self.width, WIDEST)
            return
        unit, size = self.rises.typical or 1.0, math.sqrt(slopes @ slopes / pairs)
        if round_.kind == "repeating":
            self.repeats += 1
            blur = unit * abs(slopes[0] - slopes[1]) / math.sqrt(2)
            self.blur = _faded(self.blur, blur, max(1 / self.repeats, BLUR_RATE))
            slopes[:2] /= 2
        rate = min(max(pairs / MEMORY, pairs / dim / 2), 1.0) if self.slope else 1.0
        self.slope = _faded(self.slope, unit * size, rate)
        bend = self.curvature * width**2 + noise / math.sqrt(len(self.curvatures) or 1)
        trust = TRUST * box.licence(self.point)
        newton = 1 / max(2 * bend / width / unit, math.sqrt(dim) / trust)  # widths per unit slope
        signal = 1 - self._noise_share(noise)
        gain = max(signal, NOISY_GAIN * (1 - progress) + LAST_GAIN) * min(dim / pairs, 1)
        self._move(-self.caution * gain * newton * slopes @ round_.data["offsets"], box)
        promised = self.caution * gain * newton * signal * pairs * size**2 * unit * width / 2
        self.promise = [reading.centre, promised, round_.first + len(round_.values)]
        self._resize(self.caution * width * newton * size * math.sqrt(dim), pairs, noise, failed)

    def _resize(self, distance: float, pairs: int, noise: float, failed: bool) -> None:
        """Steer the width to the `distance` that a sweep moves, or to what the noise needs."""
        if noise:
            bend = CLEAR_BEND * noise / (1 + self.count) ** FADE  # as averaging leaves only bias
            clear = math.sqrt(bend / self.curvature) if self.curvature else WIDEST
            if self.repeats > 2:  # noise may grow with the value, and so with the width
                clear = min(clear, math.sqrt(LOUDER * noise * self.width / (self.blur + 1e-300)))
            distance = max(distance, clear)
        ratio = max(0.1, min(distance / self.width, 0.5 if failed else 4))
        change = ratio ** (WIDTH_RATE * min(pairs / len(self.point), 0.5))
        self.width = min(self.width * change, WIDEST)

    def _move(self, step: np.ndarray, box: Box) -> None:
        self.point, self.push = box.clip(self.point + step), self.push + step
        self.moves += 1
        self.average = tail_average(self.average, self.point, self.moves, AVERAGE_POWER)


def _faded(old: float, new: float, rate: float) -> float:
    """A running root mean square."""
    return math.hypot(math.sqrt(1 - rate) * old, math.sqrt(rate) * new)
