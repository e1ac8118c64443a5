"""Quasi-Newton descent on one-sided differences, for a smooth objective with little or no noise.

A gradient takes d evaluations, and the first one d more for the diagonal of the Hessian. Limited-
memory BFGS makes the directions conjugate. Asked for more while it waits for values, it repeats the
probes that are missing, so that a lost one holds nothing up.
"""

import math
import statistics
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from thalweg.methods.box import WIDEST, Box
from thalweg.methods.round_state import Round, RoundState

WIDTH_PER_STRIDE = 1e-4  # so that a difference's bias is small beside the softest slopes
LEAST_STRIDE = 1e-11  # shorter steps are lost in the rounding of x
MOST_STEPS, LEAST_STEPS, MEMORY_NUMBERS = 200, 5, 2**16  # that BFGS remembers; fewer for large d
OPTIMISM = 3.0  # unexplored directions are softer than those along which the gradient changed
RECENT_STEPS = 5  # as many as BFGS always remembers
LINE_ROUNDS = 8  # enough to shorten a step ten million times
LINE_PRECISION = 0.4  # a step within this share of the best one loses little
DESCENT_ROOM = 5  # evaluations per parameter, below which descent cannot pay for its first gradient
SURE_SHARE = 1e-3  # of the tolerance: BFGS knows little of the directions that it has not tried
TRUSTED_STEPS = 3  # that must have borne the model out, before its promise is believed


@dataclass
class LBFGS:
    """Arrays are (d,) unless they have one entry per probe.

    Attributes
    ----------
    stage
        "diagonal" for the first gradient, "gradient", "line" or "stalled".
    epoch, cursor
        Counts the stages, so that late values are known; and the probes drawn in this one.
    shifts, heights
        Probe i moves parameter i mod d by its shift. Heights are NaN until known.
    steps, changes
        Of the point and of the gradient. The last step has no change until the next gradient.
    strides
        The largest entries of recent steps.
    reach, tried
        The multiple of `direction` to try next, and [reach, value] of those tried.
    promise, trusted
        The gain that the model expects, and how many steps in a row have borne it out.
    """

    point: np.ndarray
    shifts: np.ndarray
    heights: np.ndarray
    curvatures: np.ndarray
    gradient: np.ndarray
    direction: np.ndarray
    strides: list[float]
    value: float = math.nan
    stage: str = "diagonal"
    epoch: int = 0
    cursor: int = 0
    steps: list[np.ndarray] = field(default_factory=list)
    changes: list[np.ndarray] = field(default_factory=list)
    reach: float = 1.0
    tried: list[list[float]] = field(default_factory=list)
    promise: float = math.inf
    trusted: int = 0

    @classmethod
    def starting(cls, point: np.ndarray, width: float, box: Box) -> Self:
        """Plans two probes on each axis, both on one side near a bound, and one at the point."""
        inward = np.where(point + width <= box.upper, width, -width)
        two_sided = box.clip(point - inward) == point - inward
        shifts = np.concatenate([inward, np.where(two_sided, -inward, 2 * inward), [0.0]])
        unknown = np.zeros(len(point))
        return cls(point, shifts, np.nan * shifts, unknown, unknown, unknown, [width])

    def usual_curvature(self) -> float:
        """A median second derivative: on the axes at first, and later along recent steps."""
        if not self.epoch:
            return 0.0
        if len(self.changes) < RECENT_STEPS:
            return 0.0 if self.steps else float(np.median(self.curvatures))
        recent = list(zip(self.steps, self.changes, strict=False))[-RECENT_STEPS:]
        return statistics.median(abs(float(s @ y)) / float(s @ s) for s, y in recent)

    def leaves_under(self, gain: float) -> bool:
        """Whether the model has earned trust, and sees less than this left."""
        return self.trusted >= TRUSTED_STEPS and 0 <= self.promise < gain

    def size(self) -> int:
        return 1 if self.stage == "line" else max(len(self.shifts) - self.cursor, 1)

    def draw(self, size: int, box: Box) -> Round:
        ranks, self.cursor = self.cursor + np.arange(size), self.cursor + size
        if self.stage == "line":  # more probes than one fan out to either side
            reaches = self.reach * 1.5 ** ((ranks + 1) // 2 % 12 * (-1.0) ** ranks)
            points = box.clip(self.point + reaches[:, None] * self.direction)
            return Round("descent", points, {"epoch": self.epoch, "reaches": reaches})
        missing = np.flatnonzero(np.isnan(self.heights))
        index = np.where(ranks < len(self.shifts), ranks, missing[ranks % len(missing)])
        points = np.tile(self.point, (size, 1))
        points[np.arange(size), index % len(self.point)] += self.shifts[index]
        return Round("descent", points, {"epoch": self.epoch, "index": index})

    def learn(self, round_: Round, box: Box, noise: float) -> None:
        if round_.data["epoch"] != self.epoch:
            return
        values = np.array(round_.values)
        told = ~np.isnan(values)
        if self.stage == "line":
            self.tried += np.column_stack([round_.data["reaches"], values])[told].tolist()
            return self._search_line(float(values[told].min(initial=math.inf)), box, noise)
        self.heights[round_.data["index"][told]] = values[told]
        if not np.isnan(self.heights).any():
            with np.errstate(all="ignore"):  # failed probes are infinite
                first = self.stage == "diagonal"
                gradient = self._first_gradient() if first else self._next_gradient()
                self.gradient = np.where(np.isfinite(gradient), gradient, 0.0)
            self._aim(box)

    def _first_gradient(self) -> np.ndarray:
        self.value, shifts = float(self.heights[-1]), self.shifts[:-1].reshape(2, -1)
        slopes = (self.heights[:-1].reshape(2, -1) - self.value) / shifts
        curvatures = 2 * (slopes[0] - slopes[1]) / (shifts[0] - shifts[1])
        gradient = slopes[0] - curvatures * shifts[0] / 2
        usable = (curvatures > 0) & np.isfinite(curvatures)
        curvatures[~usable] = np.median(curvatures[usable]) if usable.any() else 0.0
        # Where it hardly curves, Newton's step would leave the neighbourhood.
        curvatures = np.fmax(curvatures, abs(gradient) / WIDEST).clip(1e-100, 1e100)
        self.curvatures = curvatures.clip(min=1e-12 * curvatures.max())
        return gradient

    def _next_gradient(self) -> np.ndarray:
        gradient = (self.heights - self.value) / self.shifts - self.curvatures * self.shifts / 2
        change = np.where(np.isfinite(gradient), gradient - self.gradient, 0.0)
        kept = max(min(MEMORY_NUMBERS // len(gradient), MOST_STEPS), LEAST_STEPS)
        self.steps, self.changes = self.steps[-kept:], [*self.changes, change][-kept:]
        return gradient

    def _aim(self, box: Box) -> None:
        """Set the quasi-Newton direction in the parameters that no bound holds."""
        free = np.where(self.gradient > 0, self.point > box.lower, self.point < box.upper)
        steps, changes = (np.reshape(v, (-1, len(free))) * free for v in (self.steps, self.changes))
        with np.errstate(all="ignore"):  # what overflows is no step
            self.direction = -inverse_hessian(self.gradient * free, steps, changes, self.curvatures)
            self.promise = -float(self.direction @ self.gradient) / 2
        self._begin("line" if 0 < self.promise < math.inf else "stalled")
        longest = max(10 * self.strides[-1], WIDEST)
        self.reach, self.tried = longest / max(float(abs(self.direction).max()), longest), []

    def _begin(self, stage: str) -> None:
        self.stage, self.epoch, self.cursor = stage, self.epoch + 1, 0

    def _search_line(self, newest: float, box: Box, noise: float) -> None:
        """Try the minimum of a parabola through the best probe, or the shortest if none gained."""
        reach, low = min(self.tried, key=lambda row: row[1])
        if not (gained := low < self.value):
            reach, low = min(self.tried)
        excess = (low - self.value) / reach + 2 * self.promise
        factor = max(0.1, min(self.promise / excess if excess > 0 else math.inf, 4))
        untried = all(abs(factor * reach / other - 1) > LINE_PRECISION for other, _ in self.tried)
        patient = len(self.tried) < LINE_ROUNDS * max(self.cursor, 1) and reach > 1e-30
        if patient and (not gained or (untried and newest <= low)):
            self.reach, self.cursor = factor * reach, 0
        elif gained:
            self._accept(reach, low, box, noise)
        elif self.steps:
            self.steps, self.changes = [], []
            self._aim(box)
        else:
            self._begin("stalled")

    def _accept(self, reach: float, value: float, box: Box, noise: float) -> None:
        point, blur = box.clip(self.point + reach * self.direction), max(noise, 1e-15 * abs(value))
        self.steps.append(point - self.point)
        stride = float(abs(self.steps[-1]).max())
        moving = self.value - value > 3 * blur and stride > LEAST_STRIDE
        self._begin("gradient" if moving else "stalled")
        self.point, self.value, self.strides = point, value, [*self.strides, stride][-10:]
        self.trusted = self.trusted + 1 if 0.1 < reach < 3 else 0
        balanced = 2 * math.sqrt(blur) / np.sqrt(self.curvatures)  # bias and noise are equal there
        width = np.maximum(balanced, max(WIDTH_PER_STRIDE * stride, 1e-12)).clip(max=WIDEST / 10)
        self.shifts = np.where(point + width <= box.upper, width, -width)
        self.heights = np.nan * self.shifts


@dataclass(kw_only=True)
class DescentState(RoundState):
    """Of a search that has spells of descent. `descent` is set while one runs."""

    descent: LBFGS | None = None
    descent_steps: int = 0

    def descend(self, round_: Round, box: Box, noise: float) -> LBFGS | None:
        """Give the descent its round, and return it. None if it has ended in the meantime."""
        if (descent := self.descent) is not None:
            before = descent.point
            descent.learn(round_, box, noise)
            self.descent_steps += descent.point is not before
        return descent


def inverse_hessian(
    vector: np.ndarray, steps: np.ndarray, changes: np.ndarray, diagonal: np.ndarray
) -> np.ndarray:
    """H⁻¹v by limited-memory BFGS, from steps and their changes of gradient, both (m, d)."""
    products = np.einsum("ij,ij->i", steps, changes)
    steps, changes, products = (rows[products > 0] for rows in (steps, changes, products))
    weights = []
    for step, change, product in zip(steps[::-1], changes[::-1], products[::-1], strict=True):
        weights.append(step @ vector / product)
        vector = vector - weights[-1] * change
    vector = vector / diagonal
    if len(steps):
        vector *= OPTIMISM * products[-1] / (changes[-1] @ (changes[-1] / diagonal))
    for step, change, product in zip(steps, changes, products, strict=True):
        vector = vector + (weights.pop() - change @ vector / product) * step
    return vector
