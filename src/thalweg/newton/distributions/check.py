"""The verdict on weights whose derivatives cannot vouch for them, by the search over vectors.

The weights are p = s²/Σs², with the largest s held at 1. Any s is allowed, and a minimum on the
boundary of the simplex is an ordinary one at s = 0.
"""

import numpy as np

from thalweg.newton.distributions.fisher import TINY
from thalweg.newton.iteration import Point, Termination
from thalweg.newton.vectors.checked_search import CheckedSearch
from thalweg.newton.vectors.objective import SmoothObjective


def check_weights(
    objective: SmoothObjective, end: Termination[Point], first: float, tol: float, max_iter: int
) -> Termination[Point]:
    """Go on from `end` until a minimum is shown. `first` is the value at the start."""
    while True:
        k, nit = int(end.point.x.argmax()), end.nit
        end = _holding(objective, k, end, first, tol, max_iter)
        # Should the weight that was held be bound for zero, the others run off.
        if end.success or end.point.x.argmax() == k or not nit < end.nit < max_iter:
            return end


def _holding(
    objective: SmoothObjective,
    k: int,
    end: Termination[Point],
    first: float,
    tol: float,
    max_iter: int,
) -> Termination[Point]:
    def weights(x: np.ndarray) -> np.ndarray:
        squares = np.insert(x * x, k, 1.0)
        return np.maximum(squares / squares.sum(), TINY)

    def jac(x: np.ndarray) -> np.ndarray:
        gradient = objective.given_gradient(p := weights(x))
        return 2 * x * p[k] * np.delete(gradient - p @ gradient, k)

    roots = np.sqrt(np.delete(end.point.x, k) / end.point.x[k])
    # Equal weights stand for the start, since they give each s a size of 1.
    free = SmoothObjective(
        lambda x: objective.value(weights(x)),
        np.ones(len(roots)),
        (),
        None,
        objective.jac and jac,
        None,
    )
    free.precision, search = objective.precision, CheckedSearch(free, tol)
    search.values.append(first)
    found = search.run(free.point(roots), max_iter, end.nit)
    return found._replace(point=Point(weights(found.point.x), found.point.value))
