"""Mean functions: what the process is expected to be, before any data and far from it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from thalweg.base.arrays import Array, like, namespace, to_numpy, zeros
from thalweg.gp.inputs import as_values
from thalweg.gp.kernels.base import spread

Mean: TypeAlias = float | str | Callable[[Array], Array] | None


@dataclass(frozen=True)
class Trend:
    """The mean function level + slope · (x − centre)."""

    level: float = 0.0
    slope: float | np.ndarray = 0.0
    centre: float | np.ndarray = 0.0

    def __call__(self, X: Array) -> Array:
        if not np.any(self.slope):
            return zeros(X.shape[:1], X) + self.level
        return self.level + namespace(X).vecdot(X - like(self.centre, X), self.gradient(X))

    def gradient(self, X: Array) -> Array:
        return zeros(X.shape, X) + like(self.slope, X)

    def hessian(self, X: Array) -> Array:
        return zeros((*X.shape, X.shape[1]), X)


class Basis:
    """The trends that `fit` chooses among, as q scaled functions: 1, and perhaps each input."""

    def __init__(self, mean: str | None, X: np.ndarray, level: float) -> None:
        self.level = level
        self.linear, self.centre, self.scale = mean == "linear", X.mean(axis=0), spread(X)
        if self.linear and len(X) <= X.shape[1] + 1:
            raise ValueError(f'mean="linear" needs more than {X.shape[1] + 1} points, not {len(X)}')

    def __call__(self, X: Array) -> Array:
        """The functions at X, (n, q)."""
        ones = zeros((X.shape[0], 1), X) + 1
        if not self.linear:
            return ones
        return namespace(X).concat([ones, (X - like(self.centre, X)) / like(self.scale, X)], axis=1)

    def trend(self, coefficients: np.ndarray) -> Trend:
        """`level` plus this combination of the functions."""
        level = self.level + float(coefficients[0])
        if not self.linear:
            return Trend(level)
        return Trend(level, coefficients[1:] / self.scale, self.centre)


def mean_values(mean: Mean, X: Array) -> Array:
    """The values at X, (n,), or one number for all, of a mean that is not to be learned."""
    if isinstance(mean, Trend):
        return mean(X) if np.any(mean.slope) else mean.level
    if callable(mean):
        return as_values(mean(X), X, "the mean function's result")
    return float(mean or 0.0)


def mean_derivative(mean: Mean, name: str, X: Array) -> Array:
    """The mean function's "gradient", (n, d), or "hessian", (n, d, d); 0 for a constant."""
    if not callable(mean):
        return 0.0
    if not hasattr(mean, name):
        raise TypeError(f"for this derivative, the mean function needs a method {name}(X)")
    return like(getattr(mean, name)(X), X)


def least_squares(columns: Array, values: Array) -> np.ndarray:
    """The coefficients, (q,), of the combination of a few columns that is nearest to the values."""
    normal, projected = to_numpy(columns.T @ columns), to_numpy(columns.T @ values)
    return projected / normal[0] if len(normal) == 1 else np.linalg.lstsq(normal, projected)[0]
