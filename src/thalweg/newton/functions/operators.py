"""Newton–Kantorovich: differential and integral equations whose unknown is a function."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from thalweg.base.result import Status
from thalweg.newton.calls import Callback
from thalweg.newton.functions import resolution
from thalweg.newton.functions.chebyshev import tail
from thalweg.newton.functions.collocation import Collocation, find_structure
from thalweg.newton.functions.function import Function
from thalweg.newton.functions.resolution import (
    ADVICE,
    AIM,
    SIZES,
    TOLERABLE,
    FunctionResult,
    Refinement,
    lengths,
)
from thalweg.newton.functions.unknowns import Formulation, listed
from thalweg.newton.functions.viscosity import settle, steepen
from thalweg.newton.iteration import EPS

Levels = Callable[[int], Collocation]

# Continuation may take this many steps for each that Newton's method is allowed.
PATH_STEPS = 10
SOLVED_ALREADY = (
    "the start solves the problem already; the derivative is singular there, so there may be other "
    "solutions beside it"
)
SYMMETRIC = (
    "found by continuation; symmetry alone holds its layer in place, so the slightest change of "
    "the data may move it"
)
SLIDING = (
    "this solves the equations to rounding, but so does the same function with its layer moved: "
    "add a condition that fixes the layer's place"
)
TOO_STEEP = (
    "not resolved: the solutions of smoother problems grow too steep to follow, so this one blows "
    f"up or has a thin layer; {ADVICE}"
)


def solve_operator(
    F: Callback,
    domain: Sequence[float],
    conditions: Callback | None = None,
    u0: Any = None,
    *,
    tol: float | None = None,
    max_iter: int = 60,
    max_size: int = resolution.MAX_SIZE,
) -> FunctionResult:
    """Solve F(u) = 0 for a function u on an interval. The result's `fun` is its `residual`.

    Parameters
    ----------
    F
        Takes a `Function` for each unknown, and returns a function for each that is to vanish.
    domain
        (a, b), with any points between at which the data or the solution are not smooth.
    conditions
        Takes the same unknowns, and returns a list of numbers that are to vanish: as many as the
        orders of the equations add up to.
    u0
        The start: a number or a function of x, or a list of them for a system. Left out, it is
        a polynomial of low degree that meets the conditions.
    tol
        The largest error, relative to the solution's largest value. Left out, the aim is 1e-13,
        and 1e-6 counts as success where the solution is not smooth enough for more.
    max_iter
        The most Newton steps on one grid.
    max_size
        The most Chebyshev coefficients, over all unknowns and pieces.
    """
    formulation = Formulation(F, domain, conditions, u0)
    with np.errstate(all="ignore"):
        level = cache(partial(Collocation, formulation, find_structure(formulation)))
        refinement = Refinement(formulation, level, tol, max_size)
        fields = refinement.run(max_iter)[1]
        if fields["status"] is not Status.CONVERGED:
            fields = _try_harder(refinement, level, fields, max_iter) | {"nfev": formulation.nfev}
    return FunctionResult(fun=fields["residual"], method="Newton–Kantorovich", **fields)


def _try_harder(
    refinement: Refinement, level: Levels, failure: dict[str, Any], max_iter: int
) -> dict[str, Any]:
    """Newton's method fails at a solution with a singular derivative, and far from a steep one."""
    sizes, lost = refinement.sizes, refinement.lost
    for size in (n for n in sizes if n >= refinement.first):
        if _is_resolved(start := level(size).start()):
            break
    start = start * (np.abs(start) > EPS * lengths(start)[:, None, None])
    if solved := _if_solved(refinement, level, start, SOLVED_ALREADY):
        return solved
    if not np.isfinite(first := np.abs(level(size).residual(start.ravel())).max()):
        return failure
    series, too_steep = steepen(level, sizes, start, PATH_STEPS * max_iter)
    if series is None:
        return (
            failure | {"status": Status.STALLED, "message": TOO_STEEP}
            if lost and too_steep
            else failure
        )
    fields = refinement.run(max_iter, series)[1]
    if fields["status"] is Status.CONVERGED:
        return fields | {"message": fields["message"] + "; found by continuation"}
    for settled in settle(level, sizes, series):
        solved = (
            _if_solved(refinement, level, settled, SYMMETRIC) if _is_resolved(settled) else None
        )
        # At a resonance, a function is so large that the data are lost in its rounding.
        if solved and solved["residual"] < TOLERABLE * first:
            held = all(map(_is_symmetric, listed(solved["x"])))
            return solved if held else solved | {"status": Status.STALLED, "message": SLIDING}
    return failure if refinement.lost else fields


def _is_resolved(series: np.ndarray) -> bool:
    return bool((tail(series).max(axis=1) <= AIM * lengths(series)).all())


def _is_symmetric(u: Function) -> bool:
    """Whether it is even or odd about the middle of its domain, but for a constant."""
    values = u(np.linspace(u.domain[0], u.domain[-1], 2 * len(u.values)))
    lopsided = min(np.ptp(values - values[::-1]), np.ptp(values + values[::-1]))
    return bool(lopsided <= TOLERABLE * np.abs(values).max())


def _if_solved(
    refinement: Refinement, level: Levels, series: np.ndarray, message: str
) -> dict[str, Any] | None:
    """The fields of a success, if a finer grid finds no residual but rounding."""
    finer = max(refinement.inspection, SIZES[SIZES.index(series.shape[-1]) + 1])
    if (residual := level(finer).residual_if_solved(series)) is None:
        return None
    return refinement.fields(series, Status.CONVERGED, message, None) | {"residual": residual}
