"""The gateway to a model that is fitted: its whitened residuals, as a function of what may move."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import blas

from thalweg.base.arrays import to_numpy
from thalweg.base.errors import ObjectiveError
from thalweg.base.sigma import Sigma, real_array
from thalweg.newton.calls import Callback
from thalweg.newton.fits.gaussian import Gaussian
from thalweg.newton.iteration import EPS

Vector = np.ndarray
DOUBLE = np.dtype(float)


class ResidualIterate(NamedTuple):
    """A point, half its sum of squares, and its residuals."""

    x: Vector
    value: float
    residual: Vector

    @property
    def deviation(self) -> float:
        """The change of the residuals that counts as one standard error."""
        return math.sqrt(2 * self.value / len(self.residual))


class ResidualFunction:
    """`predict(x)` against the observations of `sigma`, for the parameters that are not fixed.

    `predict` takes all the parameters, flat, and leaves them as they are. It has been called once
    already, so an exception from it counts as a failure. `jac` gives its (n, d) Jacobian.
    `size` is the length of the whitened observations, to which rounding is relative.
    """

    nfev = njev = nhev = failures = 0
    precision = EPS
    last_error: Exception | None = None
    movable: Vector | None = None

    def __init__(
        self,
        predict: Callback,
        jac: Callback | None,
        sigma: Sigma,
        x0: Vector,
        limits: tuple[Vector, Vector],
    ) -> None:
        self.predict, self.jac, self.sigma = predict, jac, sigma
        self.observed, self.template, (low, high) = sigma.observed.ravel(), x0, limits
        self.bounded = max(low.tolist()) > -math.inf or min(high.tolist()) < math.inf
        if self.bounded and not (movable := low < high).all():
            self.movable, x0, low, high = movable, x0[movable], low[movable], high[movable]
        white = sigma.whiten(self.observed)
        self.x0, self.low, self.high, self.size = x0, low, high, blas.dnrm2(white)

    def __call__(self, x: Vector, scratch: Vector | None = None) -> Vector:
        """The residuals, which may be written into the n numbers of `scratch`."""
        self.nfev += 1
        try:
            predicted = self.predict(x if self.movable is None else self.expand(x))
        except ObjectiveError:
            raise
        except Exception as error:
            self.last_error, predicted = error, self.observed * math.nan
        return self.sigma.whiten(np.subtract(predicted, self.observed, scratch))

    def iterate(self, x: Vector, residual: Vector) -> ResidualIterate:
        value = float(residual.dot(residual)) / 2
        self.failures += not value < math.inf
        return ResidualIterate(x, value, residual)

    def within(self, x: Vector) -> ResidualIterate:
        """At the nearest point to x that the bounds allow."""
        x = x.clip(self.low, self.high) if self.bounded else x
        return self.iterate(x, self(x))

    def free_at(self, x: Vector) -> Vector:
        return (self.low < x) & (x < self.high)

    def has_room(self, x: Vector, step: Vector) -> bool:
        """Whether x ± step lies within the bounds."""
        return bool(((self.low <= x - abs(step)) & (x + abs(step) <= self.high)).all())

    def given_slopes(self, x: Vector) -> Vector:
        """The whitened Jacobian's transpose, (d, m)."""
        assert self.jac is not None
        self.njev += 1
        slopes = self.jac(self.expand(x)).T
        return self.sigma.whiten(slopes if self.movable is None else slopes[self.movable])

    def expand(self, x: Vector) -> Vector:
        """All the parameters, from those that may move."""
        if self.movable is None:
            return x
        full = self.template.copy()
        full[self.movable] = x
        return full

    def widen(self, gaussian: Gaussian, scale: float) -> Gaussian:
        """The Gaussian of all the parameters, with σ multiplied by `scale`."""
        if self.movable is None:
            return Gaussian(gaussian.root * scale, gaussian.loose)
        embedding = np.eye(len(self.movable))[self.movable]
        return Gaussian(gaussian.root @ embedding * scale, gaussian.loose @ embedding)


def flat_output(returned: Any, shape: tuple[int, ...], name: str) -> Vector:
    """What user code gave for an array of this `shape`, as flat floats."""
    if type(returned) is np.ndarray and returned.shape == shape and returned.dtype is DOUBLE:
        return returned.ravel()
    try:
        if returned is None:
            raise ValueError(f"{name} returned None")
        values = real_array(returned, f"what {name} returns")
    except ValueError as error:
        raise ObjectiveError(str(error)) from None
    if values.ndim and values.squeeze().shape != tuple(n for n in shape if n != 1):
        raise ObjectiveError(f"{name} must return the shape {shape}, not {values.shape}")
    return values.ravel() if values.ndim else np.full(math.prod(shape), values)


def matrix_output(returned: Any, n: int, d: int) -> np.ndarray:
    matrix = returned.toarray() if hasattr(returned, "toarray") else to_numpy(returned)
    if matrix.ndim > 2 and matrix.size == n * d:
        matrix = matrix.reshape(n, d)
    return flat_output(matrix, (n, d), "jac").reshape(n, d)
