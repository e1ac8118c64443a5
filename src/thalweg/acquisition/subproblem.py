"""The subproblem of sequential quadratic programming, on the joint model's curved mean.

Shapes: d parameters and m constraints.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from thalweg.acquisition.maximise import SmoothConstraint, maximise
from thalweg.surrogate.joint import JointModel
from thalweg.surrogate.model import Surrogate

ITERATIONS, TOLERANCE = 30, 1e-8  # 1e-6 costs a tenth more evaluations, and 1e-12 saves none
FLAT = 0.01  # of its value: the least that a constraint is taken to change by within the ball
# In radii:
CLEARANCE = 1e-10  # from a boundary that is known exactly, against rounding
ACTIVE = 1e-4  # within which a step rests on a boundary
UNMET = 0.01  # the share of a violation that, if left, shows the boundary to be out of reach
NORMAL = 0.8  # of the radius goes toward the constraints, and the rest lowers the objective

Outputs = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


class SubproblemSolution(NamedTuple):
    """
    Attributes
    ----------
    multipliers
        (m,): what a unit more of each constraint would gain there.
    rates
        (m,): what the multipliers would be if each constraint alone opposed the objective.
    reached
        If not, it only comes nearer to the constraints, and the multipliers weigh their misses.
    """

    point: np.ndarray
    multipliers: np.ndarray
    rates: np.ndarray
    reached: bool = True


@dataclass(frozen=True)
class ConstrainedDescent:
    """Scores minus the first of the `outputs`, where the others are at most their `limits`."""

    model: Surrogate
    outputs: Outputs
    limits: np.ndarray
    others: Sequence[SmoothConstraint]

    @property
    def constraints(self) -> Sequence[SmoothConstraint]:
        return [self, *self.others]

    def with_gradient(self, u: np.ndarray) -> tuple[float, np.ndarray]:
        values, gradients = self.outputs(u)
        return -float(values[0]), -gradients[0]

    def excess_with_gradient(self, u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values, gradients = self.outputs(u)
        return values[1:] - self.limits, gradients[1:]


class Restoration(ConstrainedDescent):
    """Scores minus the sum of squares by which the limits are missed."""

    @property
    def constraints(self) -> Sequence[SmoothConstraint]:
        return self.others

    def with_gradient(self, u: np.ndarray) -> tuple[float, np.ndarray]:
        excess, gradients = self.excess_with_gradient(u)
        excess = np.maximum(excess, 0)
        return -float(excess @ excess) / 2, -excess @ gradients


def solve(
    model: JointModel,
    radius: float,
    margin: float,
    feasible: bool,
    others: Sequence[SmoothConstraint],
) -> SubproblemSolution:
    """The least objective in the ball, with the constraints met by `margin` standard deviations.

    Where the centre is not `feasible` and they are out of reach, it takes the composite step of
    Byrd and Omojokun: first toward them, and then downhill at no greater violation.
    """
    centre, surrogate = model.centre, model.surrogate
    axes = np.eye(len(centre))[:, ~model.domain.categorical] @ surrogate.inputs.inverse_metric
    values, gradients = model.with_gradient(centre)
    slopes = radius * np.hypot.reduce(gradients @ axes, axis=1, initial=0)
    units = np.hypot(slopes, values)
    units = np.where(units > 0, units, 1)
    rates = units[0] / np.maximum(slopes, FLAT * units)[1:]

    @lru_cache(maxsize=2)
    def cached(u: bytes) -> tuple[np.ndarray, np.ndarray]:
        values, gradients = model.with_gradient(np.frombuffer(u))
        return values / units, gradients / units[:, None]

    def outputs(u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return cached(u.tobytes())

    def best(
        kind: type[ConstrainedDescent], start: np.ndarray, limits: np.ndarray, reach: float = 1
    ) -> np.ndarray:
        acquisition = kind(surrogate, outputs, limits, others)
        return maximise(acquisition, start, centre, reach * radius, ITERATIONS, TOLERANCE)

    clearance = CLEARANCE + 1e-15 * (1 + abs(centre).max()) / radius
    point, limits = centre, np.where(slopes[1:] > 0, -clearance, CLEARANCE)  # a constant 0 is met
    if not feasible:
        point = best(Restoration, centre, limits, NORMAL)
        before, left = np.maximum([(values / units)[1:], outputs(point)[0][1:]] - limits, 0)
        if left.sum() > UNMET * before.sum():
            weights = (before + left) / (before + left).max() * units[0] / units[1:]
            return SubproblemSolution(
                best(ConstrainedDescent, point, limits + left), weights, rates, reached=False
            )
    point = best(ConstrainedDescent, point, limits)
    if margin:
        inside = limits - margin * (model.std(point) / units)[1:]
        moved = best(ConstrainedDescent, point, inside)
        if (outputs(moved)[0][1:] <= (inside + limits) / 2 + CLEARANCE).all():
            point, limits = moved, inside
    values, gradients = outputs(point)
    multipliers = _multipliers(model, point, gradients, values[1:] > limits - ACTIVE, axes)
    return SubproblemSolution(point, multipliers * units[0] / units[1:], rates)


def _multipliers(
    model: JointModel, point: np.ndarray, J: np.ndarray, active: np.ndarray, axes: np.ndarray
) -> np.ndarray:
    """Those that best balance the objective's gradient, with the bounds' help."""
    domain, multipliers = model.domain, np.zeros(len(active))
    if not active.any():
        return multipliers
    floors, ceilings = (
        (abs(point - edge) < 1e-9) | domain.discrete for edge in (domain.lower, domain.upper)
    )
    normals = np.vstack([J[1:][active] @ axes, -axes[floors], axes[ceilings]])
    multipliers[active] = nnls(normals.T, -J[0] @ axes)[0][: active.sum()]
    return multipliers
