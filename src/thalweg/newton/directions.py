"""Directions for a minimisation: Newton's step, and the axes along which to check its end."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from thalweg.maths.step import definite_step, newton_step
from thalweg.newton import linear
from thalweg.newton.iteration import Breakdown

# With the Hessian's diagonal scaled to one, smaller eigenvalues may be errors of differencing.
DOUBTFUL = 1e-6


class Direction(NamedTuple):
    """A step downhill.

    `weights` put the parameters in like units. `doubtful` gives, as rows, the directions whose
    curvature is not clearly positive, the most negative first; it may be costly.
    """

    step: np.ndarray
    weights: Any
    doubtful: Callable[[], np.ndarray] | None = None
    solved: bool = True


def dense_direction(gradient: np.ndarray, hessian: np.ndarray) -> Direction:
    """The damped Newton step, in units that give the Hessian a unit diagonal."""
    if not math.isfinite(gradient.sum()):
        raise Breakdown("the gradient is not finite")
    if (step := definite_step(gradient, hessian)) is not None:
        return Direction(step, np.sqrt(hessian.diagonal()))
    linear.require_finite(hessian, "Hessian")
    weights = _equilibrate(np.abs(hessian))
    step, curvatures, axes = newton_step(gradient / weights, hessian / weights / weights[:, None])
    if curvatures is None or axes is None:
        return Direction(step / weights, weights)
    return Direction(step / weights, weights, lambda: axes.T[curvatures <= DOUBTFUL] / weights)


def _equilibrate(size: np.ndarray) -> np.ndarray:
    """Weights w with |H_ij| ≤ w_i w_j, which are √H_ii if H is nearly positive definite."""
    weights = np.sqrt(size.diagonal())
    weights = weights * np.sqrt((size / weights / weights[:, None]).max(axis=0))
    if np.isfinite(weights).all():
        return weights
    weights = np.sqrt(size.max(axis=0))
    return np.where(weights > 0, weights, weights.max() or 1.0)


def large_direction(
    gradient: np.ndarray, hessian: Any, rtol: float, preconditioner: linear.Linear | None
) -> Direction:
    """The step for a sparse or matrix-free Hessian."""
    linear.require_finite(gradient, "gradient")
    weights: Any = 1.0
    if hasattr(hessian, "diagonal"):
        linear.require_finite(hessian, "Hessian")
        diagonal = np.abs(hessian.diagonal())
        diagonal[diagonal == 0] = diagonal.max() or 1.0
        weights = np.sqrt(diagonal)
        if preconditioner is None and (solve := linear.factorise_definite(hessian)):
            return Direction(solve(-gradient), weights)
        preconditioner = preconditioner or (lambda v: v / diagonal)
    step, solved, bent = linear.conjugate_gradients(hessian.dot, -gradient, rtol, preconditioner)
    if bent is not None:
        step = step - bent * (gradient @ bent) / (abs(bent @ hessian.dot(bent)) or bent @ bent)

    def doubtful() -> np.ndarray:
        # Conjugate gradients cannot finish a random system without meeting negative curvature.
        b = np.random.default_rng(0).standard_normal(len(step)) * weights
        rtol = 0.01 / math.sqrt(len(b))
        found = linear.conjugate_gradients(hessian.dot, b, rtol, preconditioner).bent
        return np.empty((0, len(b))) if found is None else found[None] / abs(found * weights).max()

    return Direction(step, weights, doubtful, solved or bent is not None)
