"""The least misfit of an emulator's mean, within a ball, the bounds and all constraints."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from thalweg.acquisition.maximise import maximise
from thalweg.base.calibration.misfit import Misfit
from thalweg.base.goal import ranking
from thalweg.maths.step import newton_step
from thalweg.newton.iteration import EPS, ROUNDINGS, Move, Point, iterate
from thalweg.surrogate.constraints import OutcomeConstraint, total_excess
from thalweg.surrogate.emulator import Emulator
from thalweg.surrogate.model import Surrogate

TOLERANCE, ITERATIONS = 3e-3, 12  # of a step, as a share of the way from the centre
ASCENT = 40, 1e-9  # iterations and tolerance, where constraints are in the way
UNMET = 1e-6  # of a constraint, in its model's units


@dataclass(frozen=True)
class LeastSquares:
    """The goal's loss of the emulator's mean. Balls are in the emulator's metric."""

    emulator: Emulator
    goal: Misfit
    constraints: Sequence[OutcomeConstraint] = ()

    @property
    def model(self) -> Surrogate:
        return self.emulator.model

    def losses(self, U: np.ndarray) -> np.ndarray:
        return np.asarray(self.goal.weighed(self.emulator.mean(U))[0])

    def linearised(self, u: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The loss, whose gradient is 2Jᵀr; the weighted residuals r; and their Jacobian J."""
        residuals = self.emulator.mean(u[None])[0]
        value, factors = self.goal.weighed(residuals)
        return value, factors * residuals, factors[:, None] * self.emulator.jacobian(u)

    def with_gradient(self, u: np.ndarray) -> tuple[float, np.ndarray]:
        value, residuals, jacobian = self.linearised(u)
        return -value, -2 * residuals @ jacobian

    def ranked(self, U: np.ndarray) -> np.ndarray:
        """The points from best to worst."""
        return U[ranking(self.losses(U), np.maximum(total_excess(self.constraints, U), UNMET))]

    def minimum(self, centre: np.ndarray, radius: float, limits: np.ndarray) -> np.ndarray:
        """Descend within `limits`, (2, d), round what is discrete, and let the rest adapt to that.

        Choices stay as they are.
        """
        domain = self.emulator.domain
        point = domain.snap(self.descended(centre, centre, radius, limits, ~domain.categorical))
        if (domain.discrete & ~domain.categorical).any():
            point = self.descended(point, centre, radius, limits, ~domain.discrete)
        if self.allows(point):
            return point
        start = point if domain.region is None and not self.allows(centre) else centre
        return maximise(self, start, centre, radius, *ASCENT)

    def allows(self, u: np.ndarray) -> bool:
        region = self.emulator.domain.region
        return (region is None or region.holds(u)) and not total_excess(self.constraints, u[None])[
            0
        ]

    def descended(
        self,
        start: np.ndarray,
        centre: np.ndarray,
        radius: float,
        limits: np.ndarray,
        moving: np.ndarray,
        precision: tuple[float, int] = (TOLERANCE, ITERATIONS),
    ) -> np.ndarray:
        """Gauss–Newton steps on the curved mean, by the `moving` parameters and whatever the
        constraints say."""
        domain, metric, (lower, upper) = self.emulator.domain, self.emulator.inputs.metric, limits
        start = centre + domain.offsets(start, centre)

        @lru_cache
        def axes(free: bytes) -> np.ndarray:
            """In which the ball is round, for these parameters."""
            columns = metric[:, np.frombuffer(free, bool)[~domain.categorical]]
            return np.linalg.inv(np.linalg.qr(columns, mode="r"))

        def linearise(point: Point) -> Move[Point]:
            u, (_, residuals, jacobian) = point.x, self.linearised(point.x)
            gradient, step = 2 * residuals @ jacobian, np.zeros(len(u))
            free = moving & ~np.where(gradient > 0, u <= lower, u >= upper)
            while free.any():
                to_round, gone = axes(free.tobytes()), (u - centre)[free]
                J, r = jacobian[:, free] @ to_round, residuals - jacobian[:, free] @ gone
                unit = abs(J).max() or 1.0
                J, r = J / unit, r / unit
                step[free] = to_round @ newton_step(r @ J, J.T @ J, radius=radius).step - gone
                if not (blocked := free & np.where(step < 0, u <= lower, u >= upper)).any():
                    break
                free, step = free & ~blocked, np.zeros(len(u))

            def attempt(damping: float) -> tuple[Point, float]:
                reached = np.clip(u + damping * step, lower, upper)
                value = float(self.losses(reached[None])[0])
                return Point(reached, value), value

            size = np.linalg.norm(step) / (np.linalg.norm(u + step - centre) + 1e-300)
            slope = min(float(gradient @ step), 0.0)
            size, rounding = min(float(size), 1.0) * (slope < 0), ROUNDINGS * EPS * point.value
            return Move(attempt, point.value, slope, size, rounding, longest=1.0)

        return iterate(linearise, Point(start, self.losses(start[None])[0]), *precision).point.x
