"""A scalar objective's gradient and Hessian, from the best source that the user has given."""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse.linalg import LinearOperator

from thalweg.maths import stencils
from thalweg.newton.calls import Callback, Calls
from thalweg.newton.iteration import ROUNDINGS, Point
from thalweg.newton.vectors.autodiff import Autodiff, differentiate
from thalweg.newton.vectors.differences import Products

# Beyond this many unknowns, a dense matrix is formed only if the user supplies it.
MAX_DENSE = 500
# Noise is sought at these shares of the point: the first two, a third for the jumps of an adaptive
# solver, which differences would trip on, and more while the values repeat.
SPACINGS = (1e-11, 1e-8, 1e-5, 1e-4, 1e-3, 1e-2)
FAINT_NOISE, SLIGHT_NOISE = 1e-7, 1e-5
# Twelve values give the noise to within a factor of two or so.
SURPRISE = 5.0
# It is not measured again until the value has changed by this many roundings.
SAME_LEVEL = 100.0
# The least of many noisy values lies several deviations below the highest.
NOISE_MARGIN = 10.0


class SmoothObjective(Calls):
    """The function and its derivatives. Neither is called outside the bounds, if there are any.

    `noise` is the standard deviation of any noise that has been found in the values.
    """

    def __init__(
        self,
        f: Callback,
        x0: ArrayLike,
        args: tuple,
        autodiff: Autodiff | None,
        jac: Callback | None,
        hess: Callback | None,
        hessp: Callback | None = None,
        name: str = "x0",
    ) -> None:
        super().__init__(f, x0, args, name)
        for label, given in (("jac", jac), ("hess", hess), ("hessp", hessp)):
            if given is not None and not callable(given):
                raise TypeError(f"{label} must be a function or None, not {given!r}")
        self.source = "given" if hess or hessp else "differenced"
        if autodiff is not None:
            automatic, self.source = differentiate(f, autodiff, args), autodiff
            self.f, jac = automatic.f, jac or automatic.jac
            if not (hess or hessp):
                small = self.size <= MAX_DENSE
                hess, hessp = (automatic.hess, None) if small else (None, automatic.hessp)
        if not (jac or hess or hessp) and self.size > MAX_DENSE:
            raise ValueError(
                f"a Hessian of {self.size:,} parameters takes {self.size**2:,} calls to "
                f"difference: above {MAX_DENSE} parameters, pass jac or autodiff"
            )
        self.jac, self.hess, self.hessp = jac, hess, hessp
        self.start_at(self.x0)
        self.set_bounds(np.full(self.size, -math.inf), np.full(self.size, math.inf))

    def start_at(self, x0: np.ndarray) -> None:
        """Takes its scales from x0, and forgets any noise."""
        self.x0, self.steps = x0, stencils.first_steps(x0, stencils.CURVATURE_STEP)
        self.products, self.noise = Products(self.given_gradient), 0.0
        self.measured_at = math.nan

    def set_bounds(self, low: np.ndarray, high: np.ndarray) -> None:
        self.low, self.high, self.bounded = low, high, bool(np.isfinite([low, high]).any())

    def outside(self, x: np.ndarray) -> bool:
        return self.bounded and int(np.count_nonzero((self.low <= x) & (x <= self.high))) < len(x)

    def value(self, x: np.ndarray) -> float:
        return math.inf if self.outside(x) else super().value(x)

    def point(self, x: np.ndarray) -> Point:
        return Point(x, self.value(x))

    def start(self) -> Point:
        with np.errstate(all="ignore"):
            return self.point(self.x0)

    @property
    def good(self) -> float:
        """The relative error of a differenced curvature that needs no other step."""
        return self.precision**stencils.CURVATURE_ERROR_POWER

    def noise_at(self, value: float) -> float:
        """The error of a value."""
        return max(self.precision * abs(value), self.noise)

    def rounding(self, value: float) -> float:
        """The change of a value that means nothing."""
        return max(ROUNDINGS * self.precision * abs(value), NOISE_MARGIN * self.noise)

    def measure_noise(self, point: Point, spans: np.ndarray) -> bool:
        """Whether the values are far noisier than was thought, as an adaptive solver's are, or
        far less so. `spans` holds the size of each parameter."""
        if abs(point.value - self.measured_at) <= SAME_LEVEL * self.rounding(point.value):
            return False
        self.measured_at = point.value
        x, found, bend, resolved = point.x, 0.0, 0.0, False
        signs = np.random.default_rng(0).uniform(-1, 1, len(x))
        inward = np.where(self.high - x < x - self.low, -1.0, 1.0)
        signs = inward * abs(signs) if self.bounded else signs
        stride = signs * np.minimum(spans, self.high - self.low)
        for spacing in SPACINGS:
            values = np.array([self.value(x + k * spacing * stride) for k in range(1, 13)])
            level, bends = stencils.noise_level(values), np.diff(values, 2) / spacing**2
            # Where nearer values were smooth, only slight noise is more likely than a feature. And
            # rounding grows with the values, so what is seen far up a slope says little of here.
            slight = FAINT_NOISE * np.ptp(values) < level < SLIGHT_NOISE * abs(point.value)
            if not resolved or (slight and np.abs(bends).max() > bend / 2):
                found = max(found, level)
            resolved, bend = (
                resolved or len(set(values)) == len(values),
                max(bends.min(), -bends.max()),
            )
            if resolved and spacing >= SPACINGS[1 if self.jac else 2]:
                break
        before, self.noise = self.noise_at(point.value), found
        return not before / SURPRISE <= self.noise_at(point.value) <= before * SURPRISE

    def given_gradient(self, x: np.ndarray) -> np.ndarray:
        assert self.jac is not None
        return x * math.nan if self.outside(x) else self.vector("jac", self.jac, x)

    def dense_hessian(self, x: np.ndarray) -> np.ndarray:
        assert self.hess is not None
        hessian = self.matrix("hess", self.hess, x)
        return hessian if isinstance(hessian, np.ndarray) else hessian @ np.eye(len(x))

    def gradient(self, x: np.ndarray, value: float) -> np.ndarray:
        if self.jac:
            return self.given_gradient(x)
        noise = self.noise_at(value)
        return stencils.gradient_and_bends(self.value, x, value, self.steps, noise, self.good)[0]

    def hessian(self, x: np.ndarray, gradient: np.ndarray) -> Any:
        """The given array, sparse array or LinearOperator, or else products with the Hessian."""
        if self.hess:
            return self.matrix("hess", self.hess, x)
        product = (
            partial(self.vector, "hessp", self.hessp, x)
            if self.hessp
            else self.products.at(x, gradient, self.precision)
        )
        return LinearOperator((self.size, self.size), product, dtype=float)
