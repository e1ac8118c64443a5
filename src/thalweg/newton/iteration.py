"""The damped Newton iteration, which knows neither its space nor its linear solve.

At each point a problem offers a `Move`: a path along Newton's step, and a merit that falls along
it. `iterate` chooses how far to follow the path, and when to stop. `descend` is the short way in
for minimising over an array with a linear solve of one's own.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from thalweg.base.result import Status

P = TypeVar("P")

EPS = float(np.finfo(float).eps)
# A sum of many terms is wrong by several roundings, so smaller changes of a value mean nothing.
ROUNDINGS = 16
# Armijo's share of the promised fall that a step must deliver.
SUFFICIENT = 1e-4
# A quadratic falls by half its slope, a quartic by 0.60 and an exponential by 0.63. Beyond this
# share Newton's step is too short, and a longer one is tried.
UNDERSHOT = 0.58
# A failing step shorter than this share of the point is put down to noise in the merit: values
# with a relative error of 1e-12 locate their minimum no better.
NOISE_LIMITED = 1e-6
MAX_DAMPING = 2.0**60
ROUNDING_LIMITED = "converged as far as rounding allows"
NOT_FINITE = "the way on leads to where the function is not finite"
NO_PROGRESS = (
    "no step along Newton's direction makes progress: the function is noisy or not smooth here, or "
    "a derivative is wrong"
)


class Breakdown(Exception):
    """No step can be formed. The iteration ends as a failure, with this reason."""


@dataclass(slots=True)
class Move(Generic[P]):
    """The way on from one point.

    Attributes
    ----------
    attempt
        Takes a damping t, 1 for the whole step, to the point reached and its merit.
    merit, slope
        The merit at t = 0, and its rate of change with t.
    size
        The length of the whole step relative to the point, which `tol` is compared with.
    rounding
        The change of merit that means nothing.
    blurred
        Whether the step is so short that, should it fail, the cause is noise in the merit.
    longest
        The greatest damping that may be tried.
    may_end
        False where a short step is no sign of a solution, as at a saddle.
    """

    attempt: Callable[[float], tuple[P, float]]
    merit: float
    slope: float
    size: float
    rounding: float = 0.0
    blurred: bool = False
    longest: float = MAX_DAMPING
    may_end: bool = True


class Termination(NamedTuple, Generic[P]):
    """Where the iteration ended, and why."""

    point: P
    status: Status
    message: str
    nit: int

    @property
    def success(self) -> bool:
        return self.status is Status.CONVERGED


class Point(NamedTuple):
    """A point of a minimisation, and the value there."""

    x: np.ndarray
    value: float


def iterate(
    linearise: Callable[[P], Move[P]], start: P, tol: float, max_iter: int, spent: int = 0
) -> Termination[P]:
    """Follow the moves that `linearise` offers, until one is shorter than `tol`.

    `linearise` may raise `Breakdown`. Overflow and invalid operations are silent meanwhile: a
    merit that is not finite only shortens the step. `spent` counts the steps of earlier runs.
    """
    point, last_slope = start, -math.inf
    with np.errstate(all="ignore"):
        for nit in range(spent + 1, max_iter + 1):
            try:
                move = linearise(point)
                if not math.isfinite(move.slope + move.size):
                    raise Breakdown("the Newton step is not finite")
            except Breakdown as reason:
                return Termination(point, Status.FAILED, str(reason), nit - 1)
            reached, merit, damping = _search(move, tol)
            if reached is None:
                return Termination(point, *_explain_stall(move, merit, tol), nit)
            point = reached
            if move.may_end and move.size * max(damping, 1.0) <= tol:
                return Termination(point, Status.CONVERGED, "the Newton step is negligible", nit)
            if move.may_end and -last_slope / 2 <= -move.slope <= move.rounding:
                return Termination(point, Status.CONVERGED, ROUNDING_LIMITED, nit)
            last_slope = move.slope
    message = f"not converged after max_iter={max_iter} steps"
    return Termination(point, Status.BUDGET_SPENT, message, max_iter)


def _search(move: Move[P], tol: float) -> tuple[P | None, float, float]:
    """The point, merit and damping of an acceptable step. No point if there is none."""
    damping, too_short = 1.0, tol if move.may_end and move.size <= tol else EPS
    while True:
        point, merit = move.attempt(damping)
        fall, promised = move.merit - merit, -move.slope * damping
        if math.isfinite(merit):
            if damping == 1 and fall > UNDERSHOT * promised + move.rounding:
                return _extend(move, point, merit)
            if fall > SUFFICIENT * promised or max(-move.slope, -fall) <= move.rounding:
                return point, merit, damping
            if fall == 0 and damping < 1:
                return None, merit, 0.0
            # The minimum of the parabola through what is known, kept from the ends.
            damping *= min(max(promised / (2 * (promised - fall) or 1.0), 0.1), 0.5)
        else:
            damping *= 0.25
        if damping * move.size <= too_short:
            return None, merit, 0.0


def _extend(move: Move[P], point: P, merit: float) -> tuple[P, float, float]:
    """Double the step for as long as the merit falls."""
    damping = 1.0
    while 2 * damping <= move.longest:
        further, lower = move.attempt(2 * damping)
        if not -math.inf < lower < merit - move.rounding:
            break
        point, merit, damping = further, lower, 2 * damping
    return point, merit, damping


def _explain_stall(move: Move[P], nearest_merit: float, tol: float) -> tuple[Status, str]:
    if move.may_end and move.size <= tol:
        return Status.CONVERGED, "the Newton step is negligible"
    if not math.isfinite(nearest_merit):
        return Status.STALLED, NOT_FINITE
    if move.may_end and (move.blurred or -move.slope <= move.rounding):
        return Status.CONVERGED, ROUNDING_LIMITED
    return Status.STALLED, NO_PROGRESS


def descend(
    value: Callable[[np.ndarray], float],
    solve: Callable[[np.ndarray], tuple[np.ndarray, float]],
    x0: np.ndarray,
    *,
    tol: float = 1e-8,
    max_iter: int = 100,
) -> Termination[Point]:
    """Minimise a convex `value` from `x0`, with the caller's own linear solve.

    Parameters
    ----------
    value
        x → the objective, or NaN or infinity where there is none.
    solve
        x → (step, slope): Newton's step −H⁻¹g, shaped like x, and the objective's derivative
        gᵀstep along it. It is called once a step, at points that `value` has accepted.
    tol
        The iteration ends after a step whose largest entry is below this share of the largest
        entry of x. That step is taken, so the error left is of the order of tol².
    """

    def linearise(point: Point) -> Move[Point]:
        step, slope = solve(point.x)

        def attempt(damping: float) -> tuple[Point, float]:
            x = point.x + damping * step
            reached = Point(x, float(value(x)))
            return reached, reached.value

        longest = float(np.abs(step).max())
        size = longest and longest / max(float(np.abs(point.x).max()), longest)
        rounding = ROUNDINGS * EPS * abs(point.value)
        return Move(attempt, point.value, float(slope), size, rounding, size <= NOISE_LIMITED)

    return iterate(linearise, Point(x0, float(value(x0))), tol, max_iter)
