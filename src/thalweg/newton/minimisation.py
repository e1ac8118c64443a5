"""Minimisation in any space: Newton steps in local coordinates, and no stopping at saddles."""

import contextlib
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from thalweg.base.result import Status
from thalweg.newton.directions import Direction, way_down
from thalweg.newton.iteration import (
    EPS,
    ROUNDINGS,
    SUFFICIENT,
    Breakdown,
    Move,
    Point,
    Termination,
    iterate,
)

# A function has no minimum if it is this low this far out, or so low that its square overflows.
BOTTOMLESS, ABYSS = 1e50, 1e150
# A value that has fallen to this share of the first is zero for every purpose.
VANISHED = 1e-20


class Chart(NamedTuple):
    """Newton's step in coordinates centred on a point, and the point that any step leads to."""

    newton: Direction
    slope: float
    reach: Callable[[np.ndarray], Point]


def require_bounded(point: Point) -> None:
    if point.value < -BOTTOMLESS and (point.value < -ABYSS or np.abs(point.x).max() > BOTTOMLESS):
        raise Breakdown("the function seems to fall without bound")


class MinimumSearch(ABC):
    """A subclass supplies the space: its charts, and its measure of a step."""

    latest: Chart

    def __init__(self, tol: float) -> None:
        self.tol, self.values = tol, list[float]()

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
        while True:
            end = iterate(self.linearise, start, self.tol, max_iter, nit)
            if end.status not in (Status.CONVERGED, Status.STALLED):
                return end
            try:
                with np.errstate(all="ignore"):
                    lower, singular = self._look_around(end.point)
            except Breakdown as reason:
                return end._replace(status=Status.STALLED, message=str(reason))
            if lower is None:
                note = "; the Hessian is singular, so the minimum may not be unique"
                return end._replace(message=end.message + note * singular * end.success)
            start, nit = lower, end.nit

    def linearise(self, point: Point) -> Move[Point]:
        value = point.value
        require_bounded(point)
        newton, slope, reach = self.latest = self.chart(point)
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

        return Move(attempt, value, slope, size, rounding, blurred, may_end=newton.solved)

    def _vanished(self, value: float) -> bool:
        return bool(self.values) and 0 < value <= VANISHED * self.values[0]

    def _look_ahead(self, point: Point, goal: float) -> Point:
        """After a step that climbs, one more, if that ends below `goal`.

        In a curved valley the first runs up the wall and the second comes down far along the
        floor. This saves a third of the Hessians on standard problems.
        """
        if math.isfinite(point.value):
            with contextlib.suppress(Breakdown):
                newton, _, reach = self.chart(point)
                if (beyond := reach(newton.step)).value < goal:
                    return beyond
        return point

    def _look_around(self, point: Point) -> tuple[Point | None, bool]:
        """A lower point off a saddle, and whether the last Hessian had doubtful directions."""
        newton, _, reach = self.latest
        if newton.doubtful is None or not len(directions := newton.doubtful()):
            return None, False
        value = point.value
        longest = max(self.extent(point, newton), math.sqrt(abs(value))) or 1.0
        rounding = value if self._vanished(value) else self.rounding(value)
        step = way_down(lambda s: reach(s).value - value, newton, directions, longest, rounding)
        return None if step is None else reach(step), True
