"""The one gateway to the user's function and its derivatives: shapes, counts and failures."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.linalg import LinearOperator

from thalweg.base.arrays import to_numpy
from thalweg.base.errors import ObjectiveError
from thalweg.newton.iteration import EPS, Termination

Callback = Callable[..., Any]


@dataclass(frozen=True)
class NewtonDetails:
    """The calls of the first and second derivatives, and the calls of the function that failed.

    A product with a Jacobian counts in `njev`, and one with a Hessian in `nhev`.
    """

    njev: int
    nhev: int
    failures: int


def check_limits(tol: float, max_iter: int) -> None:
    if not 0 < tol < 1:
        raise ValueError(f"tol is relative and must lie between 0 and 1, not {tol}")
    if max_iter < 1:
        raise ValueError(f"max_iter must be at least 1, not {max_iter}")


def start_array(x0: ArrayLike, name: str = "x0") -> np.ndarray:
    start = to_numpy(x0)
    if start.dtype.kind not in "fiub" or not start.size:
        raise ValueError(f"{name} must hold one or more real numbers, not {x0!r}")
    if not np.isfinite(start).all():
        raise ValueError(f"{name}[{np.flatnonzero(~np.isfinite(start))[0]}] is not finite")
    return start


class Calls:
    """Calls user code with its own copy of x, shaped like x0, and returns flat float arrays.

    Once the function has returned a value, or if it is known to work and so `forgiving` is set, an
    exception from it counts as a value of NaN.
    `precision` follows the type that it returns, so that single precision gets longer differences.
    """

    def __init__(self, f: Callback, x0: ArrayLike, args: tuple = (), name: str = "x0") -> None:
        start = start_array(x0, name)
        self.f, self.args, self.shape = f, args, start.shape or (1,)
        self.x0, self.size = start.astype(float).ravel(), start.size
        self.nfev = self.njev = self.nhev = self.failures = 0
        self.precision, self.forgiving = EPS, False
        self.last_error: Exception | None = None

    def value(self, x: np.ndarray) -> float:
        value = self._evaluate(x, math.nan)
        if not isinstance(value, float):
            value = self._numbers(value, 1, "the function").item()
        self.failures += not math.isfinite(value)
        return float(value)

    def residual(self, x: np.ndarray) -> np.ndarray:
        residual = self._evaluate(x, np.broadcast_to(math.nan, self.size))
        residual = self._numbers(residual, self.size, "the function")
        self.failures += not np.isfinite(residual).all()
        return residual

    def vector(self, name: str, derivative: Callback, *points: np.ndarray) -> np.ndarray:
        """A gradient, or a product with a derivative."""
        return self._numbers(self._derive(name, derivative, *points), self.size, name)

    def matrix(self, name: str, derivative: Callback, x: np.ndarray) -> Any:
        """A (d, d) array, sparse array or LinearOperator."""
        matrix, shape = self._derive(name, derivative, x), (self.size, self.size)
        if isinstance(matrix, np.ndarray) or not (
            sparse.issparse(matrix) or isinstance(matrix, LinearOperator)
        ):
            return self._numbers(matrix, self.size**2, name).reshape(shape)
        if matrix.shape != shape:
            raise ValueError(f"{name} must return the shape {shape}, not {matrix.shape}")
        return sparse.csc_array(matrix, dtype=float) if sparse.issparse(matrix) else matrix

    def report(self, end: Termination[Any]) -> dict[str, Any]:
        return report(end, self)

    def _evaluate(self, x: np.ndarray, failed: Any) -> Any:
        self.nfev += 1
        try:
            return self.f(x.reshape(self.shape).copy(), *self.args)
        except Exception as error:
            if self.nfev == 1 and not self.forgiving:
                raise
            self.last_error = error
            return failed

    def _derive(self, name: str, derivative: Callback, *points: np.ndarray) -> Any:
        if name.startswith("hess"):
            self.nhev += 1
        else:
            self.njev += 1
        return derivative(*[x.reshape(self.shape).copy() for x in points], *self.args)

    def _numbers(self, returned: Any, size: int, name: str) -> np.ndarray:
        array = returned if type(returned) is np.ndarray else to_numpy(returned)
        if array.dtype.kind not in "fiu":
            raise ObjectiveError(f"{name} must return real numbers, not {returned!r}")
        if array.size != size:
            raise ObjectiveError(f"{name} must return {size} number(s), not {array.shape}")
        if array.itemsize < 8 and array.dtype.kind == "f":
            self.precision = float(np.finfo(array.dtype).eps)
        return array.astype(float).ravel()


def report(end: Termination[Any], calls: Any) -> dict[str, Any]:
    """The fields of a Result that say how the run went, from a gateway's counts."""
    message = end.message
    if calls.last_error is not None and not end.success:
        message += f" (the function last raised {calls.last_error!r})"
    details = NewtonDetails(calls.njev, calls.nhev, calls.failures)
    counts = {"nfev": calls.nfev, "nit": end.nit, "details": details}
    return {"status": end.status, "message": message, **counts}
