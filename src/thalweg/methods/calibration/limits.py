"""The constraints as the posterior meets them: known ones exactly, measured ones by their mean."""

import numpy as np
from scipy.optimize import minimize

from thalweg.acquisition.least_squares import LeastSquares
from thalweg.gp.universal import UniversalPosterior

HAIR = 1e-6  # standard errors by which a refit may miss a boundary
OPTIONS = {"maxiter": 60, "ftol": 1e-9}


class Limits:
    """About the answer `point`, which is taken to meet them. Points are in search coordinates.

    `errors`, (d,), are those of the parameters, and `unit` is the misfit that counts as χ² = 1.
    """

    def __init__(
        self, misfit: LeastSquares, point: np.ndarray, errors: np.ndarray, unit: float
    ) -> None:
        self.misfit, self.point, self.errors, self.unit = misfit, point, errors, unit
        emulator = misfit.emulator
        self.domain, self._inputs, measured = (
            emulator.domain,
            emulator.inputs,
            emulator.samples.constraints,
        )
        measured = measured[:, np.isfinite(measured).all(0)]
        self.any = self.domain.region is not None or bool(measured.size)
        self._mean = (
            UniversalPosterior(emulator.model.factorisation, measured) if measured.size else None
        )
        self._ceiling = np.zeros(measured.shape[1])
        self._ceiling = np.maximum(self._excess(point[None])[0], 0)

    def holding(self, U: np.ndarray) -> np.ndarray:
        """Which of the points meet them all."""
        inside = np.asarray((self._excess(U) <= 0).all(1))
        if self.domain.region is not None:
            inside[inside] = self.domain.region.holding(U[inside])
        return inside

    def nearly_hold(self, u: np.ndarray) -> bool:
        region, slack = self.domain.region, HAIR * self.errors
        measured = (self._excess(u[None])[0] <= abs(self._slopes(u)) @ slack).all()
        return bool(measured and (region is None or region.within(u, slack)))

    def within(self, root: np.ndarray) -> bool:
        """Whether the boundary of an inequality cuts the ellipsoid with the covariance RᵀR."""
        room, slopes = -self._excess(self.point[None])[0], self._slopes(self.point)
        if (region := self.domain.region) is not None:
            values, sided = region.values(self.point), ~region.equality
            room = np.append(room, np.minimum(values - region.low, region.high - values)[sided])
            slopes = np.vstack([slopes, region.jacobian(self.point)[sided]])
        return bool((room < np.linalg.norm(slopes @ root.T, axis=1)).any())

    def refitted(self, start: np.ndarray, moving: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        """The least misfit within them, by the `moving` parameters; or the nearest miss."""
        misfit, region, (lower, upper) = self.misfit, self.domain.region, bounds
        first, _, jacobian = misfit.linearised(start)
        rows = np.vstack([jacobian / self.unit**0.5, np.diag(0.01 / self.errors)])[:, moving]
        axes = np.eye(len(start))[:, moving] @ np.linalg.inv(np.linalg.qr(rows, mode="r"))
        normals = np.vstack([self._slopes(start) @ axes, axes, axes])
        lengths = np.linalg.norm(normals, axis=1)
        kept = (lengths > 0) & np.isfinite(np.r_[self._ceiling, lower, upper])

        def half_chi2(v: np.ndarray) -> tuple[float, np.ndarray]:
            value, residuals, jacobian = misfit.linearised(start + axes @ v)
            return (value - first) / self.unit / 2, residuals @ jacobian @ axes / self.unit

        def room(v: np.ndarray) -> np.ndarray:
            u = start + axes @ v
            return np.r_[-self._excess(u[None])[0], u - lower, upper - u][kept] / lengths[kept]

        def slopes(v: np.ndarray) -> np.ndarray:
            measured = -self._slopes(start + axes @ v) @ axes
            return np.vstack([measured, axes, -axes])[kept] / lengths[kept, None]

        walls = [{"type": "ineq", "fun": room, "jac": slopes}] * bool(kept.any())
        walls += [] if region is None else region.for_slsqp(start, axes, 0.0)
        origin = np.zeros(axes.shape[1])
        v = minimize(
            half_chi2, origin, jac=True, method="SLSQP", constraints=walls, options=OPTIONS
        ).x
        return np.asarray(np.clip(start + axes @ np.nan_to_num(v), lower, upper))

    def _excess(self, U: np.ndarray) -> np.ndarray:
        """Of the measured constraints, (n, m)."""
        if self._mean is None:
            return np.empty((len(U), 0))
        return np.asarray(self._mean.mean(self._inputs(U)) - self._ceiling)

    def _slopes(self, u: np.ndarray) -> np.ndarray:
        if self._mean is None:
            return np.empty((0, len(u)))
        return self._inputs.pull_back(u, self._mean.mean_gradient(self._inputs(u[None]))[0])
