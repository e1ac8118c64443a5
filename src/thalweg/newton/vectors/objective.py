"""A scalar objective's gradient and Hessian, from the best source that the user has given."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse.linalg import LinearOperator

from thalweg.maths import stencils
from thalweg.newton.calls import Callback, Calls
from thalweg.newton.iteration import Point
from thalweg.newton.vectors.autodiff import Autodiff, differentiate
from thalweg.newton.vectors.differences import Products

# Beyond this many unknowns, a dense matrix is formed only if the user supplies it.
MAX_DENSE = 500


class SmoothObjective(Calls):
    """The function, with `derivatives` that fall back on differences."""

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
        share = stencils.SLOPE_STEP if jac else stencils.CURVATURE_STEP
        self.steps = stencils.first_steps(self.x0, share)
        self.products = Products(self.given_gradient)

    def point(self, x: np.ndarray) -> Point:
        return Point(x, self.value(x))

    def start(self) -> Point:
        with np.errstate(all="ignore"):
            return self.point(self.x0)

    def given_gradient(self, x: np.ndarray) -> np.ndarray:
        assert self.jac is not None
        return self.vector("jac", self.jac, x)

    def dense_hessian(self, x: np.ndarray) -> np.ndarray:
        assert self.hess is not None
        hessian = self.matrix("hess", self.hess, x)
        return hessian if isinstance(hessian, np.ndarray) else hessian @ np.eye(len(x))

    def gradient(self, x: np.ndarray, value: float) -> np.ndarray:
        if self.jac:
            return self.given_gradient(x)
        return stencils.gradient_and_bends(self.value, x, value, self.steps, self.precision)[0]

    def derivatives(self, x: np.ndarray, value: float) -> tuple[np.ndarray, Any]:
        """The gradient, and the Hessian as an array, a sparse array or a LinearOperator."""
        if not (self.jac or self.hess or self.hessp):
            return stencils.gradient_and_hessian(self.value, x, value, self.steps, self.precision)
        gradient = self.gradient(x, value)
        if self.hess:
            return gradient, self.matrix("hess", self.hess, x)
        if not self.hessp and self.size <= MAX_DENSE:
            rough = stencils.jacobian(self.given_gradient, x, gradient, self.steps, self.precision)
            return gradient, (rough + rough.T) / 2
        product = (
            partial(self.vector, "hessp", self.hessp, x)
            if self.hessp
            else self.products.at(x, gradient, self.precision)
        )
        return gradient, LinearOperator((self.size, self.size), product, dtype=float)
