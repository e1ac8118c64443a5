"""The function `laplace`, and its result."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import Bounds

from thalweg.base.result import Result, Status
from thalweg.newton.calls import Callback, check_limits
from thalweg.newton.laplace.covariance import spread
from thalweg.newton.laplace.mode import DRIFT, ModeSearch
from thalweg.newton.vectors.autodiff import Autodiff
from thalweg.newton.vectors.objective import MAX_DENSE, SmoothObjective
from thalweg.newton.verdict import FAULTS, Floor
from thalweg.space.parameters import Real

# A bound within this many standard errors cuts off over 2% of the Gaussian.
NEAR_BOUND = 2.0
# Errors of the curvature beyond this share earn a warning.
ROUGH = 0.01
NO_CURVATURE = "no positive curvature could be measured: the function is too noisy or not smooth"
FOUND = "found the mode, and the Hessian there is positive definite"
MAX_NAMED = 6
MAX_PARAMETERS = 4 * MAX_DENSE


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class LaplaceFit(Result):
    """The Gaussian N(`mean`, `cov`) that approximates a density.

    Attributes
    ----------
    mean, std : arrays shaped like x0
        The mode and the standard errors, which are also `x` and `x_err`. An error is NaN at a
        bound or where no mode was found, infinite along a flat direction, and 0 if fixed.
    cov, correlation : (d, d) arrays
        With parameters at a bound, the others' entries are for holding those where they are.
    log_evidence
        The logarithm of the Gaussian's estimate of ∫exp(−f). NaN unless every error is finite.
    at_bound, flat : arrays of bool, shaped like x0
        The parameters that lie at a bound, and those that a flat direction moves.
    """

    log_evidence: float
    at_bound: np.ndarray
    flat: np.ndarray
    _root: np.ndarray

    @property
    def mean(self) -> np.ndarray:
        return self.x

    @property
    def std(self) -> np.ndarray:
        return self.x_err

    @property
    def correlation(self) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            return self.cov / np.outer(self.std, self.std)

    def sample(self, n: int, rng: int | np.random.Generator | None = None) -> np.ndarray:
        """`n` draws from the Gaussian, (n, *x0.shape). Bounds do not truncate them."""
        if not np.isfinite(self.std).all():
            raise ValueError(f"there is no Gaussian to sample from: {self.message}")
        draws = np.random.default_rng(rng).standard_normal((n, len(self._root))) @ self._root
        return self.mean + draws.reshape(n, *self.mean.shape)

    def table(self) -> list[tuple[str, str]]:
        rows = super().table()
        return [rows[0], ("log evidence", f"{self.log_evidence:.8g}"), *rows[1:]]


def laplace(
    f: Callback,
    x0: ArrayLike,
    jac: Callback | None = None,
    hess: Callback | None = None,
    bounds: Any = None,
    *,
    args: tuple = (),
    autodiff: Autodiff | None = None,
    max_iter: int = 500,
) -> LaplaceFit:
    """Find the mode of exp(−f), and the Gaussian that has the same curvature there.

    Parameters
    ----------
    f
        ``f(x, *args)``, a negative log likelihood or log posterior: half of a χ², not all of it.
    x0
        The start, of any shape, with d entries.
    jac, hess
        The gradient and the (d, d) Hessian, called like `f`. Left out, they are differenced.
    bounds
        A (low, high) pair for each parameter, with None for no limit, or a SciPy ``Bounds``.
        `f` is never called outside them. Equal limits fix a parameter.
    autodiff
        "jax" or "torch": `f` is written for that library, which supplies the derivatives.
    """
    check_limits(DRIFT, max_iter)
    objective = SmoothObjective(f, x0, args, autodiff, jac, hess)
    if objective.size > MAX_PARAMETERS:
        raise ValueError(
            f"laplace takes up to {MAX_PARAMETERS:,} parameters, not {objective.size:,}"
        )
    low, high = _limits(bounds, objective.x0)
    objective.set_bounds(low, high)
    search = ModeSearch(objective)
    end = search.find(max_iter)
    (x, value), report = end.point, objective.report(end)
    at_bound, flat = ((x == low) | (x == high)) & (low < high), np.zeros(len(x), bool)
    root, cov = np.empty((0, len(x))), np.full((len(x), len(x)), math.nan)
    # Beside a tail, the other parameters keep the errors that they have in its limit.
    if found := (end.success or end.message == FAULTS[Floor.TAIL]) and spread(search):
        (root, flat, error), cov = found, found.root.T @ found.root
        near = np.minimum(x - low, high - x) < NEAR_BOUND * np.sqrt(cov.diagonal())
        remarks = _remarks(at_bound, flat, near & ~flat, error)
        report["message"] = "; ".join(remarks if end.success else [end.message, *remarks]) or FOUND
    elif end.success:
        report |= {"status": Status.STALLED, "message": NO_CURVATURE}
    cov[at_bound | flat] = cov[:, at_bound | flat] = math.nan
    cov[flat, flat] = math.inf
    return LaplaceFit(
        x=x.reshape(objective.shape),
        fun=value,
        x_err=np.sqrt(cov.diagonal()).reshape(objective.shape),
        cov=cov,
        log_evidence=_log_volume(root[:, low < high]) - value
        if np.isfinite(cov).all()
        else math.nan,
        at_bound=at_bound.reshape(objective.shape),
        flat=flat.reshape(objective.shape),
        _root=root,
        method=f"Laplace, {objective.source} Hessian",
        **report,
    )


def _limits(bounds: Any, x0: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if bounds is None:
        bounds = Bounds()
    if isinstance(bounds, Bounds):
        bounds = np.column_stack(np.broadcast_arrays(bounds.lb, bounds.ub, x0)[:2])
    entries = [(b.low, b.high) if isinstance(b, Real) else b for b in bounds]
    pairs = np.atleast_2d(np.array(entries, dtype=float))
    if pairs.shape != (len(x0), 2):
        raise ValueError(f"bounds must be {len(x0)} (low, high) pair(s), one for each parameter")
    low, high = np.where(np.isnan(pairs), [-math.inf, math.inf], pairs).T
    for i in np.flatnonzero((x0 < low) | (x0 > high)):
        fault = "are reversed" if low[i] > high[i] else f"leave out x0[{i}] = {x0[i]}"
        raise ValueError(f"the bounds of x[{i}], ({low[i]}, {high[i]}), {fault}")
    return low, high


def _log_volume(root: np.ndarray) -> float:
    """log ∫exp(−½ xᵀHx), where H⁻¹ = RᵀR."""
    return float(np.linalg.slogdet(root)[1] + len(root) * math.log(2 * math.pi) / 2)


def _remarks(at_bound: np.ndarray, flat: np.ndarray, near: np.ndarray, error: float) -> list[str]:
    notes = {
        "at a bound, with no error, and held there for the others' errors": at_bound,
        "along a direction that is flat, or not a smooth parabola, so with no finite error": flat,
        f"within {NEAR_BOUND:g} standard errors of a bound, which the Gaussian ignores": near,
    }
    parts = [f"{_names(which)}: {note}" for note, which in notes.items() if which.any()]
    if error > ROUGH:
        parts.append(f"the function is rough, so the errors may be off by {error:.0%}")
    return parts


def _names(which: np.ndarray) -> str:
    names = [f"x[{i}]" for i in np.flatnonzero(which)]
    more = f" and {len(names) - MAX_NAMED} more" if len(names) > MAX_NAMED else ""
    return ", ".join(names[:MAX_NAMED]) + more
