"""The damped Newton step for a dense Hessian, which may be indefinite or singular."""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from thalweg.base.linalg import try_cholesky

# Eigenvalues below this share of the largest are lost in the rounding of the eigensolver.
FLAT = 1e-15
# A step may exceed its radius by this share: the root of the secular equation is not worth more.
RADIUS_SLACK = 1e-3


class NewtonStep(NamedTuple):
    """A step downhill, and what was learned about the Hessian on the way.

    Attributes
    ----------
    step : (d,) array
    curvatures, axes : (d,) and (d, d) arrays, or None
        The Hessian's eigenvalues, ascending, and its eigenvectors as columns. None where the
        Hessian was positive definite and the step fitted its radius, so that they were not needed.
    """

    step: np.ndarray
    curvatures: np.ndarray | None = None
    axes: np.ndarray | None = None


def newton_step(
    gradient: np.ndarray, hessian: np.ndarray, *, damping: float = 0.0, radius: float = math.inf
) -> NewtonStep:
    """The step −(|H| + μI)⁻¹g, with the least μ ≥ `damping` that keeps it within `radius`.

    |H| has the eigenvectors of H and the magnitudes of its eigenvalues. So this is Newton's step
    where H is positive definite, and elsewhere it leads away from saddles and maxima. Unless H is
    positive definite and μ = 0 the step depends on units: give the parameters like scales first.

    Parameters
    ----------
    gradient : (d,) array
    hessian : (d, d) array
        Symmetric and finite.
    damping
        In the units of the Hessian. For a noisy Hessian, about the size of its noise.
    radius
        The greatest Euclidean length of the step.
    """
    step = definite_step(gradient, hessian)
    if step is not None and damping:
        step = definite_step(gradient, hessian + damping * np.eye(len(step)))
    if step is not None and step @ step <= radius * radius:
        return NewtonStep(step)
    curvatures, axes, failed = lapack.dsyevd(hessian)
    if failed:
        raise np.linalg.LinAlgError("the Hessian is not finite")
    stiffness = np.abs(curvatures) + damping
    stiffness = np.maximum(stiffness, FLAT * stiffness.max() or 1.0)
    force = -gradient @ axes
    return NewtonStep(axes @ (force / within(radius, force, stiffness)), curvatures, axes)


def definite_step(gradient: np.ndarray, hessian: np.ndarray) -> np.ndarray | None:
    """−H⁻¹g, or None unless H is finite and positive definite."""
    lower = try_cholesky(hessian, hessian.diagonal())
    return None if lower is None else lapack.dpotrs(lower, -gradient, lower=1)[0]


def within(
    radius: float, force: np.ndarray, stiffness: np.ndarray, slack: float = RADIUS_SLACK
) -> np.ndarray:
    """stiffness + μ, with the least μ that keeps the step force / (stiffness + μ) within `radius`.

    It is found by Newton's method on 1/length, which is concave in μ.
    """
    step = force / stiffness
    while (length := math.sqrt(step.dot(step))) > radius * (1 + slack):
        unit = step / length
        stiffness = stiffness + (length / radius - 1) / unit.dot(unit / stiffness)
        step = force / stiffness
    return stiffness
