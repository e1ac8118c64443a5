"""Mean functions: what the process is expected to be, before any data and far from it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from thalweg.base.arrays import Array, like, namespace, to_numpy, zeros
from thalweg.gp.inputs import as_outputs

Mean: TypeAlias = float | np.ndarray | str | Callable[[Array], Array] | None


@dataclass(frozen=True)
class Trend:
    """The mean function level + slope · (x − centre).

    For k outputs, `level` may be (k,) and `slope` (k, d).
    """

    level: float | np.ndarray = 0.0
    slope: float | np.ndarray = 0.0
    centre: float | np.ndarray = 0.0

    def __call__(self, X: Array) -> Array:
        offsets, level = X - like(self.centre, X), like(self.level, X)
        if np.ndim(self.slope) == 2:
            return level + offsets @ like(self.slope, X).T
        rise = namespace(X).vecdot(offsets, self.gradient(X))
        return level + (rise[:, None] if level.ndim else rise)

    def gradient(self, X: Array) -> Array:
        slope = like(self.slope, X)
        return zeros((X.shape[0], *slope.shape[:-1], X.shape[1]), X) + slope

    def hessian(self, X: Array) -> Array:
        return zeros((*X.shape, X.shape[1]), X)


class Basis:
    """The trends that `fit` chooses among, as q scaled functions: 1, and perhaps each input."""

    def __init__(
        self, mean: str | None, centre: np.ndarray, scale: np.ndarray, level: Array
    ) -> None:
        self.level = level
        self.linear, self.centre, self.scale = mean == "linear", centre, scale

    def __call__(self, X: Array) -> Array:
        """The functions at X, (n, q)."""
        ones = zeros((X.shape[0], 1), X) + 1
        if not self.linear:
            return ones
        return namespace(X).concat([ones, (X - like(self.centre, X)) / like(self.scale, X)], axis=1)

    def trend(self, coefficients: np.ndarray) -> Trend:
        """`level` plus this combination of the functions, (q,) or (q, k)."""
        level = self.level + coefficients[0]
        level = level if level.ndim else float(level)
        if not self.linear:
            return Trend(level)
        return Trend(level, coefficients[1:].T / self.scale, self.centre)


def average(y: np.ndarray) -> Array:
    """The mean of each output, which is exact if its values are all equal."""
    return y[0] + np.mean(y - y[0], axis=0)


def mean_values(mean: Mean, X: Array, outputs: tuple[int, ...] = ()) -> Array:
    """The values at X of a mean that is not to be learned. They broadcast to (n, *outputs)."""
    if isinstance(mean, Trend) and not np.any(mean.slope):
        mean = mean.level
    if callable(mean):
        values = as_outputs(mean(X), X, name="the mean function's result")
        if values.ndim == 1:
            return values[:, None] if outputs else values
        return as_outputs(values, X, outputs, "the mean function's result")
    return 0.0 if mean is None else for_each_output(mean, X, outputs, "mean")


def for_each_output(setting: Array, X: Array, outputs: tuple[int, ...], name: str) -> Array:
    """One number for all outputs, or an array of one each with the back end of X."""
    values = to_numpy(setting)
    if values.size == 1:
        return float(values.item())
    if values.shape != outputs:
        raise ValueError(f"{name} is for {values.size} outputs, but y has {math.prod(outputs)}")
    return like(values, X)


def mean_derivative(mean: Mean, order: int, X: Array, outputs: tuple[int, ...]) -> Array:
    """The mean function's gradient or Hessian, to be added to an array (n, *outputs, d[, d])."""
    if not callable(mean):
        return 0.0
    if not hasattr(mean, name := "gradient" if order == 1 else "hessian"):
        raise TypeError(f"for this derivative, the mean function needs a method {name}(X)")
    derivative = like(getattr(mean, name)(X), X)
    return derivative[:, None] if outputs and derivative.ndim == 1 + order else derivative


def least_squares(columns: Array, values: Array) -> np.ndarray:
    """The coefficients, (q,) or (q, k), of the combination of a few columns nearest the values."""
    if columns.shape[1] == 1:
        return to_numpy(columns.T @ values) / to_numpy(columns.T @ columns)[0]
    # Not by the normal equations: one far row makes the columns all but parallel.
    return np.linalg.lstsq(to_numpy(columns), to_numpy(values))[0]
