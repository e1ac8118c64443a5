"""Minima over probability vectors."""

import math
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from thalweg.base.result import Result, Status
from thalweg.maths import stencils
from thalweg.newton.calls import Callback, check_limits
from thalweg.newton.distributions import fisher
from thalweg.newton.distributions.check import check_weights
from thalweg.newton.iteration import Point, Termination
from thalweg.newton.vectors.autodiff import Autodiff
from thalweg.newton.vectors.objective import MAX_DENSE, SmoothObjective

# Newton's method holds several dense matrices of this order: 200 MB each, and seconds a step.
MAX_NEWTON_WEIGHTS = 5000
# No weight starts below this share of the mean, so that each can grow.
SEED = 1e-3
# A Hessian is kept while it gives the change of the gradient to within this share, or the root
# of the step if that is less, so that the convergence stays superlinear.
STALE = 0.2


class SimplexMethod(NamedTuple):
    kind: type[fisher.SimplexSearch]
    name: str
    max_iter: int


METHODS = {
    "newton": SimplexMethod(fisher.SimplexSearch, "Fisher–Rao Newton", 500),
    "natural": SimplexMethod(fisher.NaturalSearch, "natural gradient", 20_000),
}


def iteration_limit(method: str, max_iter: int | None) -> int:
    if method not in METHODS:
        raise ValueError(f'method must be "newton" or "natural", not {method!r}')
    return METHODS[method].max_iter if max_iter is None else max_iter


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class SimplexResult(Result):
    """`x` is the probability vector.

    Attributes
    ----------
    gap
        E[g] − min g for the gradient g. If J is convex, `fun` is within this of the least value.
    """

    gap: float

    def table(self) -> list[tuple[str, str]]:
        rows = super().table()
        return [rows[0], ("gap", f"{self.gap:.2g}"), *rows[1:]]


def minimize_simplex(
    J: Callback,
    p0: ArrayLike,
    jac: Callback | None = None,
    hess: Callback | None = None,
    method: Literal["newton", "natural"] = "newton",
    *,
    args: tuple = (),
    autodiff: Autodiff | None = None,
    tol: float = 1e-9,
    max_iter: int | None = None,
) -> SimplexResult:
    """Minimise J(p) over weights that are not negative and add up to one.

    Parameters
    ----------
    J
        ``J(p, *args)``, a number. It is called only on the simplex.
    p0
        The start, with d entries. It is normalised.
    jac, hess
        The ordinary gradient and (d, d) Hessian of J, as if p were free. Left out, they are
        differenced.
    method
        "newton", which converges quadratically, or "natural", which needs no Hessian.
    autodiff
        "jax" or "torch": `J` is written for that library, which supplies the derivatives.
    tol
        The iteration ends after a step of this length in the Fisher–Rao metric.
    max_iter
        Left out, 500 for "newton" and 20,000 for "natural".
    """
    max_iter = iteration_limit(method, max_iter)
    kind, name, _ = METHODS[method]
    check_limits(tol, max_iter)
    objective = SmoothObjective(J, p0, args, autodiff, jac, hess, name="p0")
    _check(objective, method)
    p = fisher.interior(objective.x0, SEED)
    sphere = OnSphere(objective, p, curved=method == "newton")
    with np.errstate(all="ignore"):
        end = Termination(objective.point(p), Status.CONVERGED, "there is only one weight", 0)
        if len(p) > 1:
            search, first = kind(objective.value, sphere.derivatives, tol), end.point.value
            end = search.run(end.point, max_iter)
            if _needs_check(end, objective, method):
                end = check_weights(objective, end, first, tol, max_iter)
        sphere.curved, (p, value) = False, end.point
        gradient = sphere.derivatives(end.point)[0] if math.isfinite(value) else p * math.nan
    return SimplexResult(
        x=p.reshape(objective.shape),
        fun=value,
        gap=float(p @ gradient - gradient.min()),
        method=name,
        **objective.report(end),
    )


def _needs_check(end: Termination[Point], objective: SmoothObjective, method: str) -> bool:
    """Differences may be noise, and slopes alone cannot tell a minimum from a plateau."""
    if end.status is not Status.CONVERGED:
        return end.status is Status.STALLED
    return not objective.jac or (method == "natural" and objective.size <= MAX_DENSE)


def _check(objective: SmoothObjective, method: str) -> None:
    if objective.x0.min() < 0 or not objective.x0.any():
        raise ValueError("p0 must have a positive weight, and no negative one")
    if objective.hess and not objective.jac:
        raise ValueError("hess needs jac too")
    if method == "newton" and objective.size > MAX_NEWTON_WEIGHTS:
        raise ValueError(f'above {MAX_NEWTON_WEIGHTS:,} weights, use method="natural"')


class OnSphere:
    """Derivatives for the search. Differences are taken in s = √p, which has no boundary."""

    def __init__(self, objective: SmoothObjective, p: np.ndarray, curved: bool) -> None:
        self.objective, self.curved = objective, curved
        self.last: tuple[np.ndarray, np.ndarray, np.ndarray] | None = None
        share = stencils.SLOPE_STEP if objective.jac else stencils.CURVATURE_STEP
        self.steps = stencils.first_steps(np.sqrt(p), share)

    def derivatives(self, point: Point) -> tuple[np.ndarray, Any]:
        (p, _), objective = point, self.objective
        if not objective.jac:
            return self._from_values(point)
        gradient = objective.given_gradient(p)
        if not self.curved:
            return gradient, None
        r, s = gradient - p @ gradient, np.sqrt(p)
        if objective.hess:
            return gradient, fisher.sphere_hessian(p, r, self._given_hessian(p, gradient))
        rough = stencils.jacobian(self._slope, s, 2 * s * r, self.steps, objective.precision)
        return gradient, (rough + rough.T) / 8

    def _given_hessian(self, p: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """The last Hessian, so long as it foretells the gradient: many steps only find zeros."""
        if self.last is not None:
            before, slope, hessian = self.last
            change = gradient - slope
            allowed = min(STALE**2, math.dist(np.sqrt(p), np.sqrt(before)))
            if p @ (change - hessian @ (p - before)) ** 2 < allowed * (p @ change**2):
                self.last = p, gradient, hessian
                return hessian
        self.last = p, gradient, self.objective.dense_hessian(p)
        return self.last[2]

    def _value(self, s: np.ndarray) -> float:
        return self.objective.value(s * s / (s @ s))

    def _slope(self, s: np.ndarray) -> np.ndarray:
        gradient = self.objective.given_gradient(p := s * s / (s @ s))
        return 2 * s * (gradient - p @ gradient) / (s @ s)

    def _from_values(self, point: Point) -> tuple[np.ndarray, Any]:
        s, steps, value = np.sqrt(point.x), self.steps, point.value
        slopes, bends = stencils.gradient_and_bends(
            self._value, s, value, steps, self.objective.noise_at(value), self.objective.good
        )
        # Near s = 0 the function is r s², so its bend gives r when its slope is lost in rounding.
        r = np.where(s > steps / 100, slopes / (2 * s), bends / (2 * steps**2))
        if not self.curved:
            return r, None
        matrix = stencils.second_differences(self._value, s, value, np.diag(steps), bends)
        return r, matrix / np.outer(2 * steps, 2 * steps)
