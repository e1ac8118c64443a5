"""Minimisation in any space: Newton steps in local coordinates, and no stopping at saddles."""

import contextlib
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from thalweg.base.result import Status
from thalweg.newton.directions import Direction
from thalweg.newton.iteration import (
    EPS,
    ROUNDING_LIMITED,
    ROUNDINGS,
    SUFFICIENT,
    Breakdown,
    Move,
    Point,
    Termination,
    iterate,
)
from thalweg.newton.verdict import Axis, Inspection, Verdict

# A function has no minimum if it is this low this far out, or so low that its square overflows.
BOTTOMLESS, ABYSS = 1e50, 1e150
# A value that has fallen to this share of the first is zero for every purpose.
VANISHED = 1e-20
# Exact derivatives lead on where the values are lost in rounding, and are followed so many steps.
BLIND_STEPS = 12
# A search that is sent on from so many ends is crawling down a slope that Newton's step misses.
MAX_RESTARTS = 40
# Doubtful axes of an exact Hessian that are walked, down to this multiple of the Newton step.
PROBED_AXES, PROBE_MARGIN = 4, 100.0
CRAWLING = (
    "the function goes on falling where Newton's step shows no way down: it may have no minimum, "
    "or be too ill-conditioned, or a derivative is wrong"
)


class Chart(NamedTuple):
    """Newton's step in coordinates centred on a point, and the point that any step leads to.

    `model` is whatever else the space will need for its verdict.
    """

    newton: Direction
    slope: float
    reach: Callable[[np.ndarray], Point]
    model: Any = None


def require_bounded(point: Point) -> None:
    if point.value < -BOTTOMLESS and (point.value < -ABYSS or np.abs(point.x).max() > BOTTOMLESS):
        raise Breakdown("the function seems to fall without bound")


class MinimumSearch(ABC):
    """A subclass supplies the space: its charts, and its measure of a step."""

    latest: Chart
    exact_gradient, max_restarts = True, MAX_RESTARTS

    def __init__(self, tol: float) -> None:
        self.tol, self.values = tol, list[float]()
        self.blind = 0

    @abstractmethod
    def chart(self, point: Point) -> Chart: ...

    @abstractmethod
    def measure(self, point: Point, newton: Direction) -> tuple[float, bool]:
        """The `size` and `blurred` of the move."""

    @abstractmethod
    def extent(self, point: Point, newton: Direction) -> float:
        """The weighted length of a step as large as the point itself."""

    def rounding(self, value: float) -> float:
        return ROUNDINGS * EPS * abs(value)

    def run(self, start: Point, max_iter: int, nit: int = 0) -> Termination[Point]:
        """Iterate, and again from any lower point that is found beside the end."""
        if not math.isfinite(start.value):
            return Termination(
                start, Status.FAILED, f"the function is {start.value} at the start", 0
            )
        for _ in range(self.max_restarts):
            self.blind = 0
            end = iterate(self.linearise, start, self.tol, max_iter, nit)
            if end.status not in (Status.CONVERGED, Status.STALLED):
                return end
            with np.errstate(all="ignore"):
                onward, fault, remark = self.judge(end)
            if onward is None and fault:
                return end._replace(status=Status.STALLED, message=fault)
            if onward is None:
                message = end.message if end.success else ROUNDING_LIMITED
                message += f"; {remark}" * bool(remark)
                return end._replace(status=Status.CONVERGED, message=message)
            start, nit = onward, end.nit
        return Termination(start, Status.STALLED, CRAWLING, nit)

    def judge(self, end: Termination[Point]) -> Verdict:
        """The verdict where the Hessian is exact, so that only its doubtful axes need a look."""
        (newton, slope, reach, _), point = self.latest, end.point
        length = max(self.extent(point, newton), math.sqrt(abs(point.value))) or 1.0
        directions = newton.doubtful() if newton.doubtful else np.empty((0, 0))
        # The chart is centred on the point before the last step, whose fall is no discovery.
        rounding = self.rounding(point.value) + (abs(slope) if end.success else 0.0)
        shortest = PROBE_MARGIN * np.abs(newton.step * newton.weights).max(initial=0) / length
        axes = [Axis(length * d, shortest=min(max(shortest, 1e-12), 1.0)) for d in directions]
        complete = len(axes) == len(newton.step)
        verdict = Inspection(
            point, axes[:PROBED_AXES], complete, reach, rounding, abs(slope)
        ).judge()
        return verdict if end.success else verdict._replace(fault=end.message)

    def linearise(self, point: Point) -> Move[Point]:
        value = point.value
        require_bounded(point)
        newton, slope, reach, _ = self.latest = self.chart(point)
        (size, blurred), rounding = self.measure(point, newton), self.rounding(value)
        if blurred and self._vanished(value) and value > self.values[-1] / 2:
            size = 0.0  # errors in a singular Hessian would make the steps creep on for ever
        blurred = blurred or (self._vanished(value) and self._vanished(-slope))
        self.values.append(value)
        bold = newton.doubtful is None and size * size > self.tol and -slope > rounding

        def attempt(damping: float) -> tuple[Point, float]:
            reached = reach(newton.step if damping == 1 else damping * newton.step)
            if bold and damping == 1 and (goal := value + SUFFICIENT * slope) < reached.value:
                reached = self._look_ahead(reached, goal)
            return reached, reached.value

        self.blind += -slope <= rounding
        settled = blurred or size <= self.tol or self.blind > BLIND_STEPS or not self.exact_gradient
        return Move(
            attempt, value, slope, size, rounding, blurred, may_end=newton.solved and settled
        )

    def _vanished(self, value: float) -> bool:
        return bool(self.values) and 0 < value <= VANISHED * self.values[0]

    def _look_ahead(self, point: Point, goal: float) -> Point:
        """After a step that climbs, one more, if that ends below `goal`.

        In a curved valley the first runs up the wall and the second comes down far along the
        floor. This saves a third of the Hessians on standard problems.
        """
        if math.isfinite(point.value):
            with contextlib.suppress(Breakdown):
                newton, _, reach, _ = self.chart(point)
                if (beyond := reach(newton.step)).value < goal:
                    return beyond
        return point
