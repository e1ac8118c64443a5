"""Choosing the number of Chebyshev coefficients, and estimating the error that is left."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from thalweg.base.result import Result, Status
from thalweg.newton.calls import check_limits
from thalweg.newton.functions.chebyshev import resized, tail
from thalweg.newton.functions.function import Solution
from thalweg.newton.functions.unknowns import Formulation
from thalweg.newton.iteration import EPS, Breakdown, Termination

SIZES = (16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024, 1536, 2048, 3072)
# Without a `tol`, the first error is the aim and the second still counts as success.
AIM, TOLERABLE = 1e-13, 1e-6
# The most coefficients in all: the check of such a solution factorises a matrix of 1,536 rows.
MAX_SIZE = 1024
# Fewer nodes than this save no time, which then goes on Python rather than on matrices.
FIRST = 32
# A coarse series foretells the size that is needed only this far ahead.
MAX_GROWTH = 3.0
# A series whose tail is above this share is no better a start than u0.
UNRESOLVED = 1e-2
# Newton's method may fail on a coarse grid for no other reason, so it is tried again up to the
# first size, and up to the second if it ended at a function that the grid could not resolve.
SECOND_CHANCE, LAST_CHANCE = 128, 512
# Features of the data that fall between the nodes are looked for on this many.
INSPECTED = 512
# A series that falls by less than this over its second half belongs to a function with a kink.
SLOW = 1e-3
# The Lipschitz constant is measured over this share of the solution.
NUDGE = 1e-4
ADVICE = "put any kinks, jumps and thin layers in the domain as breaks, or raise max_size"
NOT_ISOLATED = (
    "the derivative is singular at this solution, so there are others beside it or it is a double "
    "one: is a condition missing?"
)


class Kantorovich(NamedTuple):
    """Kantorovich's test, in a norm that bounds the largest value.

    Attributes
    ----------
    eta
        The length of Newton's step, on a finer grid than the solution's.
    omega
        An estimate of the Lipschitz constant of F′(u)⁻¹F′.
    """

    eta: float
    omega: float

    @property
    def h(self) -> float:
        return self.eta * self.omega

    @property
    def radius(self) -> float:
        """A solution lies within (1 − √(1 − 2h))/ω. Infinite where h > ½ and the test is silent."""
        return 2 * self.eta / (1 + math.sqrt(1 - 2 * self.h)) if self.h <= 0.5 else math.inf


class FinerView(NamedTuple):
    """A solution as a finer grid sees it: Newton's step there, and the largest residual."""

    step: np.ndarray
    kantorovich: Kantorovich
    residual: float


class Level(Protocol):
    """A problem with a fixed number of coefficients. Series are (count, pieces, size)."""

    def solve(self, series: np.ndarray, tol: float, max_iter: int) -> Termination[np.ndarray]: ...

    def assess(self, series: np.ndarray, scale: float) -> FinerView: ...

    def overlooks(self, series: np.ndarray, dense: Any) -> bool:
        """Whether the much finer level `dense` shows something that this one does not."""


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class FunctionResult(Result):
    """A solution that is a function.

    Attributes
    ----------
    u
        The function, or a tuple of them for a system. It is also `x`.
    residual
        The largest residual of the equations and conditions, between the solver's nodes.
    error
        An estimate of the largest error of `u`: `kantorovich.radius`. It is no proof.
    size
        The number of Chebyshev coefficients of each function on each piece.
    """

    residual: float
    error: float
    kantorovich: Kantorovich | None
    size: int

    @property
    def u(self) -> Any:
        return self.x

    def _parameter_rows(self) -> list[tuple[str, str]]:
        return [("u", repr(self.u)), ("error", f"{self.error:.2g}")]


def lengths(series: np.ndarray) -> np.ndarray:
    """A bound on each function's largest value."""
    return np.abs(series).sum(axis=2).max(axis=1)


def scales(series: np.ndarray, tol: float, least: float = 0.0) -> np.ndarray:
    """The size to measure each function against: rounding in the largest one blurs the rest."""
    own = lengths(series)
    return np.maximum(own, max(own.max(), least) * min(10 * EPS / tol, 1.0) or 1.0)


def kantorovich(
    correction: Callable[[np.ndarray], np.ndarray],
    series: np.ndarray,
    directions: list[np.ndarray],
    scale: float,
) -> tuple[np.ndarray, Kantorovich]:
    """Newton's step and the test, given x → −F′(u)⁻¹F(x) and directions in which to measure ω."""
    shape, x = series.shape, series.ravel()

    def length(v: np.ndarray) -> float:
        return float(lengths(v.reshape(shape)).max())

    step, size, omega = correction(x), NUDGE * scale, 0.0
    for direction in directions:
        if length(direction):
            nudge = direction * (size / length(direction))
            bend = 2 * length(correction(x + nudge) + nudge - step) / size**2
            omega = max(omega, bend if math.isfinite(bend) else 0.0)
    return step.reshape(shape), Kantorovich(length(step), omega)


def next_size(series: np.ndarray, scale: np.ndarray, aim: float) -> int:
    """The size at which the tail should be under `aim`, if its logarithm goes on as a parabola.

    That is straight for most functions, and bends down for a boundary layer. The last quarter of
    the series is left out, since it bears the error of the coarse grid.
    """
    size = series.shape[-1]
    a, b, c = np.log([tail_share(series[..., : k * size // 4], scale) for k in (1, 2, 3)])
    for n in (n for n in SIZES if n > size):
        t = 4 * (n / size) - 3.5
        if n >= MAX_GROWTH * size or c + (c - b) * t + min(a - 2 * b + c, 0) * t * t / 2 < math.log(
            aim
        ):
            return n
    return SIZES[-1]


def tail_share(series: np.ndarray, scale: np.ndarray) -> float:
    return float((tail(series).max(axis=1) / scale).max())


class Refinement:
    """Solves on finer and finer grids, until one finer still finds no fault with the answer.

    `lost` says whether Newton's method itself failed on the last grid.
    """

    def __init__(
        self,
        formulation: Formulation,
        level: Callable[[int], Level],
        tol: float | None,
        max_size: int,
    ) -> None:
        self.formulation, self.level, self.max_size = formulation, level, max_size
        self.aim, self.tolerable = (AIM, TOLERABLE) if tol is None else (tol, tol)
        pieces = len(formulation.breaks) - 1
        self.sizes = [n for n in SIZES[:-1] if n * pieces * formulation.count <= max_size]
        if not self.sizes:
            least = SIZES[0] * pieces * formulation.count
            raise ValueError(f"so many pieces and functions need a max_size of at least {least}")
        self.first = max(n for n in self.sizes if n == SIZES[0] or n * pieces <= FIRST)
        self.inspection = next((n for n in SIZES if n * pieces >= INSPECTED), 0)
        # The size of u0 gives a scale to a solution that is zero.
        self.least = float(lengths(formulation.start(SIZES[0])).max()) if formulation.u0 else 0.0
        self.nit, self.lost = 0, False

    def run(
        self, max_iter: int, start: np.ndarray | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """The series, and the fields of a FunctionResult. `start` stands in for u0."""
        check_limits(self.aim, max_iter)
        with np.errstate(all="ignore"):
            series, status, message, found = self._refine(max_iter, start)
        return series, self.fields(series, status, message, found)

    def fields(
        self, series: np.ndarray, status: Status, message: str, found: FinerView | None
    ) -> dict[str, Any]:
        functions = tuple(Solution.from_series(self.formulation.breaks, s) for s in series)
        return {
            "x": functions[0] if len(functions) == 1 else functions,
            "status": status,
            "message": message,
            "nfev": self.formulation.nfev,
            "nit": self.nit,
            "size": series.shape[-1],
            "residual": found.residual if found else math.nan,
            "error": found.kantorovich.radius if found else math.inf,
            "kantorovich": found.kantorovich if found else None,
        }

    def _refine(
        self, max_iter: int, warm: np.ndarray | None
    ) -> tuple[np.ndarray, Status, str, FinerView | None]:
        size, series, last_error = self.first if warm is None else warm.shape[-1], None, math.nan
        while True:
            series = warm if series is None else series
            start = self.formulation.start(size) if series is None else resized(series, size)
            # The last step is taken, and gains the missing digits.
            end = self.level(size).solve(start, self.aim**0.75, max_iter)
            series, finest = end.point, size == self.sizes[-1]
            self.nit, self.lost = self.nit + end.nit, not end.success
            scale = scales(series, self.aim, self.least)
            share = tail_share(series, scale)
            if not end.success:
                if finest or size >= (LAST_CHANCE if share > UNRESOLVED**2 else SECOND_CHANCE):
                    return series, end.status, end.message, self._assess(series)[0]
                size, series = min(2 * size, self.sizes[-1]), None
                continue
            if finest or share <= 10 * self.aim:
                found, overlooked = self._assess(series)
                error = _relative_error(found, scale)
                floored = last_error / 1.3 < error <= self.aim ** (2 / 3)
                if error == last_error == math.inf and share <= 10 * self.aim:
                    return series, Status.STALLED, NOT_ISOLATED, found
                if finest or (not overlooked and (error <= self.aim or floored)):
                    return series, *self._verdict(math.inf if overlooked else error, size), found
                last_error = error
            size = min(next_size(series, scale, 10 * self.aim), self.sizes[-1])
            series = series if share <= UNRESOLVED else None

    def _assess(self, series: np.ndarray) -> tuple[FinerView | None, bool]:
        """What a finer grid finds, and whether even that one misses something."""
        own, scale = series.shape[-1], max(lengths(series).max(), self.least) or 1.0
        sizes = [size := SIZES[SIZES.index(own) + 1]]
        if tail(series).max() > max(SLOW * tail(series[..., : own // 2]).max(), 10 * EPS * scale):
            sizes.append(2 * round(0.6 * own))  # across a jump, two grids can agree by chance
        try:
            every = [self.level(n).assess(resized(series, n), scale) for n in sizes]
        except Breakdown:
            return None, False
        found = max(every, key=lambda assessment: assessment.kantorovich.eta)
        if size >= self.inspection:
            return found, False
        return found, self.level(size).overlooks(resized(series, size), self.level(self.inspection))

    def _verdict(self, error: float, size: int) -> tuple[Status, str]:
        reached = f"{size} Chebyshev coefficients give a relative error of {error:.1g}"
        if error <= self.tolerable:
            return Status.CONVERGED, reached
        if size < self.sizes[-1]:
            return Status.STALLED, f"{reached}, and rounding allows no better"
        return Status.STALLED, f"not resolved: {reached}; {ADVICE}"


def _relative_error(found: FinerView | None, scale: np.ndarray) -> float:
    if found is None or not found.kantorovich.h <= 0.5:
        return math.inf
    return float((lengths(found.step) / scale).max())
