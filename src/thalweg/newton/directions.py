"""Directions for a minimisation: Newton's step where there is one, and ways off a saddle."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from thalweg.maths.step import definite_step, newton_step
from thalweg.newton import linear
from thalweg.newton.iteration import Breakdown

# With the Hessian's diagonal scaled to one, smaller eigenvalues may be errors of differencing.
DOUBTFUL = 1e-6
# Flat axes tried one by one, and as many random mixtures of them: x·y·z falls along no axis.
PROBED_AXES = 4
# Probes shrink tenfold until they are within this factor of the Newton step, which has vanished.
PROBE_SHARES, PROBE_MARGIN = 10.0 ** np.arange(0, -13, -1), 100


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


def way_down(
    change: Callable[[np.ndarray], float],
    newton: Direction,
    directions: np.ndarray,
    longest: float,
    rounding: float,
) -> np.ndarray | None:
    """Where Newton's step has vanished, a step along `directions` that lowers the function.

    `change` takes a step to the rise of the function. Raises Breakdown on a plateau.
    """
    lengths = longest * PROBE_SHARES
    margin = PROBE_MARGIN * np.abs(newton.step * newton.weights).max()
    lengths = lengths[: max((lengths > margin).sum(), 1)]
    for direction in _mixtures(directions):
        level = len(directions) == len(direction)
        for length in lengths:
            if -math.inf < (rise := change(length * direction)) < -rounding:
                return length * direction
            level = level and rise <= rounding
        if level:
            raise Breakdown("the function is flat here, so there is no slope to follow")
    return None


def _mixtures(directions: np.ndarray) -> Iterator[np.ndarray]:
    count = len(directions)
    mixed = np.random.default_rng(0).standard_normal((PROBED_AXES * (count > 1), count))
    for direction in (*directions[:PROBED_AXES], *(mixed @ directions)):
        yield direction
        yield -direction
