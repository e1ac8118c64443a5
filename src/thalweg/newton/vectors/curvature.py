"""A dense Hessian by differences along conjugate axes.

Along the parameters' own axes, the small errors of large curvatures bury the slight curvature of a
narrow valley. So the axes are turned until the Hessian is nearly diagonal in them.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import qr

from thalweg.maths import stencils
from thalweg.newton.iteration import EPS, ROUNDINGS, Point
from thalweg.newton.linear import require_finite
from thalweg.newton.vectors.objective import SmoothObjective

# The axes are turned if correlations magnify errors by the first factor, to beyond the second.
MAGNIFICATION, HARMLESS = 30.0, 1e-3
# Slighter correlations are turned away only where they would leave this error.
ROUGH = 0.05
MAX_TURNS = 6
# Steps for the gradient are shortened by up to this factor to match the softest.
UNEVEN = 1e4
# A curvature under this share of those that cancel in it is the rounding of the axis itself.
CANCELLED = 1e-23
# A gradient that changes by less than this share over its step is that of a straight slope.
STRAIGHT = 1e-9


class TaylorModel(NamedTuple):
    """The derivatives at a point, in coordinates y that move x by y @ offsets.

    Attributes
    ----------
    offsets : (k, d) array
    gradient, hessian : (k,) and (k, k) arrays
    errors : (k,) array
        The relative error of each diagonal entry.
    skews : (k,) array
        Its relative change over a step that raises the function by ½, or None if not measured.
    void : (m, d) array
        The other directions, along which no step could measure a slope or a curvature.
    weights : (d,) array
        The roots of the curvatures along the parameters' own axes.
    """

    offsets: np.ndarray
    gradient: np.ndarray
    hessian: np.ndarray
    errors: np.ndarray
    skews: np.ndarray | None
    void: np.ndarray
    weights: np.ndarray

    def principal_axes(self) -> tuple[np.ndarray, np.ndarray]:
        """Conjugate directions, as rows, and their curvatures: 1 for uncorrelated offsets."""
        sizes = np.sqrt(np.abs(self.hessian.diagonal()))
        sizes[sizes == 0] = sizes.max(initial=0.0) or 1.0
        curvatures, axes = np.linalg.eigh(self.hessian / sizes / sizes[:, None])
        return axes.T / sizes @ self.offsets, curvatures

    @classmethod
    def of_matrix(cls, hessian: np.ndarray, free: np.ndarray) -> "TaylorModel":
        """A Hessian that is known, for the `free` parameters."""
        offsets, zeros = np.eye(len(free))[free], np.zeros(free.sum())
        weights = np.sqrt(np.abs(hessian.diagonal())) * free
        return cls(
            offsets, zeros, hessian[np.ix_(free, free)], zeros + EPS, None, offsets[:0], weights
        )

    def conjugate_axes(self, spans: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """Every direction, as rows; their curvatures, 1 where clearly positive and else 0; and the
        relative error of those."""
        rows, curvatures = self.principal_axes()
        error = self.errors.max(initial=0.0)
        clear = curvatures * stencils.VOID > error
        rows /= np.sqrt(np.maximum(np.abs(curvatures), error))[:, None]
        rows, turn = triangular(rows, 1 / spans if clear.all() else self.weights)
        firm = (turn[~clear] ** 2).sum(axis=0) < HARMLESS
        curvatures, error = 1.0 * firm, error / curvatures[clear].min(initial=1.0)
        return (
            np.concatenate([triangular(self.void, 1 / spans)[0], rows]),
            np.concatenate([np.zeros(len(self.void)), curvatures]),
            error,
        )

    def restricted(self, kept: np.ndarray) -> "TaylorModel":
        """With the other offsets void."""
        skews = None if self.skews is None else self.skews[kept]
        return TaylorModel(
            self.offsets[kept],
            self.gradient[kept],
            self.hessian[np.ix_(kept, kept)],
            self.errors[kept],
            skews,
            np.concatenate([self.void, self.offsets[~kept]]),
            self.weights,
        )


def triangular(rows: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Conjugate directions of equal curvature, turned so that each moves as few parameters as it
    can, and the rotation. One parameter with an odd shape then spoils no other."""
    if not len(rows):
        return rows, np.eye(0)
    weights = np.where(weights > 0, weights, 1.0)
    turn, upper, order = qr(rows * weights, mode="economic", pivoting=True)
    upper[np.abs(upper) < EPS * np.abs(upper).max(axis=1, keepdims=True)] = 0.0
    return upper[:, np.argsort(order)] / weights, turn


class Stencil:
    """Differences of the values, or of `jac`, along the rows of `offsets`, which it keeps fitted.

    `good` is the error at which a step is kept. The differences are taken again, along turned
    axes, while correlations would magnify their errors beyond `tolerable`.
    """

    def __init__(
        self, objective: SmoothObjective, offsets: np.ndarray, good: float, tolerable: float
    ) -> None:
        self.objective, self.offsets, self.good, self.tolerable = (
            objective,
            offsets,
            good,
            tolerable,
        )
        self.weights, self.rough = np.zeros(objective.size), False

    def measure(self, point: Point, spans: np.ndarray) -> TaylorModel:
        """Sets `rough` if some axis was less smooth than the known noise explains."""
        gradient = self.objective.given_gradient(point.x) if self.objective.jac else None
        if gradient is not None:
            require_finite(gradient, "gradient")
        for _ in range(MAX_TURNS):
            found = self._of_values(point) if gradient is None else self._of_jac(point.x, gradient)
            self.weights = found.weights
            if len(found.offsets) < 2:
                break
            axes, curvatures = found.principal_axes()
            error, least = max(found.errors.max(), 100 * EPS), np.abs(curvatures).min()
            if least > 0.5 or error < least * (ROUGH if least * MAGNIFICATION > 1 else HARMLESS):
                break
            bend = (np.min if gradient is None else np.max)(np.abs(found.hessian.diagonal()))
            axes *= np.sqrt(bend / np.maximum(np.abs(curvatures), min(error, 0.01)))[:, None]
            if not (np.isfinite(axes).all() and bend):
                break
            longest = np.maximum(
                spans * (1e-2 if gradient is None else 1e-4), np.abs(found.offsets).max(axis=0)
            )
            axes = triangular(axes, found.weights)[0]
            excess = np.maximum(np.abs(axes / longest).max(axis=1), 1.0)[:, None]
            # Changes of the gradient are judged together, so there they must stay of like size.
            axes /= excess if gradient is None else np.minimum(excess.max(), UNEVEN * excess)
            self.offsets = np.concatenate([axes, found.void])
            if error < self.tolerable * least:
                break
        return found

    def _of_values(self, point: Point) -> TaylorModel:
        (x, value), objective = point, self.objective
        noise = max(objective.noise_at(value), 3 * objective.noise)
        noise += float(np.sum((EPS * x * self.weights) ** 2))
        good, blurs = max(self.good, objective.good), CANCELLED * self._stiffness()
        lines = [
            stencils.along(objective.value, x, value, offset, 1.0, noise, good, blur)
            for offset, blur in zip(self.offsets, blurs, strict=True)
        ]
        steps, first, second, third, fourth, noises, _, _ = np.array(lines).reshape(-1, 8).T
        errors = np.array([line.error for line in lines])
        self.rough = bool((errors > 10 * good).any())
        kept = errors < stencils.VOID
        self.offsets = self.offsets.copy()
        self.offsets[kept] = stencils.representable(self.offsets[kept] * steps[kept, None], x)
        hessian = np.zeros((len(kept),) * 2)
        hessian[np.ix_(kept, kept)] = stencils.second_differences(
            objective.value, x, value, self.offsets[kept], second[kept]
        )
        # On a straight slope the step is held to a multiple of the stencil's.
        least = stencils.NEGLIGIBLE_BEND * np.abs(first)
        np.fill_diagonal(hessian, np.where(np.abs(second) > least, second - fourth / 12, least))
        size = np.abs(hessian.diagonal())
        # In a valley that bends, the fourth difference along it shows how the walls change it.
        skews = np.maximum(np.abs(third) / size**0.5, np.sqrt(np.abs(fourth) + noises)) / size
        skews[np.abs(second) <= least] = np.inf
        found = self._quadratic(first, hessian, errors, skews, kept)
        # Where the function is linear in each parameter, no axis shows that the steps are too long
        # for the mixed differences.
        spare = np.sqrt(good * np.abs(second) / noises) / 100
        reach = 100 * np.nan_to_num(np.abs(self.offsets / x)).max(axis=1, initial=0.0)
        self.offsets = self.offsets / np.where(kept, np.fmin(spare, reach).clip(1, 10), 1)[:, None]
        return found

    def _of_jac(self, x: np.ndarray, gradient: np.ndarray) -> TaylorModel:
        offsets, objective = self.offsets, self.objective
        slopes, good = offsets @ gradient, max(self.good, objective.good)

        def projected(moved: np.ndarray) -> np.ndarray:
            return offsets @ objective.given_gradient(moved)

        lines = [
            stencils.slope_along(projected, x, slopes, offset, 1.0, objective.precision, good)
            for offset in offsets
        ]
        measured = np.array([line.truncation < stencils.SPURIOUS for line in lines], bool)
        steps = np.where(measured & [line.signal > 0 for line in lines], [p.step for p in lines], 1)
        rough = np.reshape([line.found for line in lines], (len(lines),) * 2) * steps
        rough = np.where(measured[:, None], rough * steps[:, None], 0.0)
        self.offsets, hessian = offsets * steps[:, None], (rough + rough.T) / 2
        sizes = np.sqrt(np.abs(hessian.diagonal()))
        unequal = np.abs(rough - rough.T) / np.outer(sizes, sizes)
        # Of two axes that disagree, the one on which more cancels is at fault.
        cancelling = np.nan_to_num(self._stiffness() / sizes**2)
        unequal = np.nan_to_num(unequal, posinf=0.0) * (cancelling[:, None] >= cancelling)
        errors = unequal.max(axis=1, initial=0.0).clip(1e-10, 1.0)
        # Along an axis on which the parameters cancel, rounding alone is left of their slopes.
        mixed = np.count_nonzero(offsets, axis=1) > 1
        blur = mixed * ROUNDINGS * objective.precision * (np.abs(self.offsets) @ np.abs(gradient))
        blur += CANCELLED * self._stiffness()
        kept = (np.abs(slopes * steps) > blur) | (measured & (sizes**2 > blur))
        kept |= ~mixed & hessian.any(axis=1)
        straight = sizes**2 < STRAIGHT * np.abs(slopes * steps)
        hessian[straight, straight] = STRAIGHT * np.abs(slopes * steps)[straight]
        return self._quadratic(slopes * steps, hessian, errors, None, kept)

    def _stiffness(self) -> np.ndarray:
        """The curvatures that must cancel along each offset that moves several parameters."""
        return ((self.offsets * self.weights) ** 2).sum(axis=1) * ((self.offsets != 0).sum(1) > 1)

    def _quadratic(
        self,
        gradient: np.ndarray,
        hessian: np.ndarray,
        errors: np.ndarray,
        skews: np.ndarray | None,
        kept: np.ndarray,
    ) -> TaylorModel:
        hessian[~np.isfinite(hessian)] = 0.0  # a corner of the stencil may lie beyond the domain
        offsets, weights = self.offsets, np.zeros(self.objective.size)
        if (moved := offsets.any(axis=0)).any():
            units = np.abs(offsets[:, moved]).max(axis=0)
            duals = np.linalg.inv(offsets[:, moved] / units)
            duals *= np.sqrt(kept * abs(hessian.diagonal()))
            weights[moved] = np.linalg.norm(duals, axis=1) / units
        return TaylorModel(
            offsets, gradient, hessian, errors, skews, offsets[:0], weights
        ).restricted(kept)
