"""Least-mean-squares estimates of a Hessian from noisy measurements of it: Spall's feedback form.

Each update is the least symmetric change that explains a measurement, times a `rate` from 0 to 1.
Regressing on what the estimate already explains removes the cross-talk of a plain average.
"""

import numpy as np


def from_second_difference(
    hessian: np.ndarray, left: np.ndarray, right: np.ndarray, residual: float, rate: float
) -> np.ndarray:
    """The estimate, (d, d), after leftᵀH right was measured `residual` above its prediction."""
    product = np.outer(left, right)
    size = (left @ left) * (right @ right) + (left @ right) ** 2
    return hessian + rate * residual / size * (product + product.T)


def from_product(
    hessian: np.ndarray, direction: np.ndarray, residual: np.ndarray, rate: float
) -> np.ndarray:
    """The estimate after H·direction was measured `residual`, (d,), above its prediction."""
    dual = direction / (direction @ direction)
    product = np.outer(residual - (residual @ direction) / 2 * dual, dual)
    return hessian + rate * (product + product.T)
