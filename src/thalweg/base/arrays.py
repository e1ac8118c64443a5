"""The few things that code on the array API needs in order to serve NumPy and tensors alike."""

from numbers import Real
from typing import Any, TypeAlias

import array_api_compat
import numpy as np

Array: TypeAlias = Any
"""An array of any back end. Code that needs NumPy says ``np.ndarray``."""


def namespace(array: Array) -> Any:
    """The array API functions for `array`. NumPy conforms as it is, and is faster unwrapped."""
    return np if isinstance(array, np.ndarray) else array_api_compat.array_namespace(array)


def is_tensor(value: object) -> bool:
    """Whether `value` is an array of a back end other than NumPy."""
    if isinstance(value, np.ndarray | np.generic):
        return False
    return array_api_compat.is_array_api_obj(value)


def is_missing(value: Any) -> bool:
    """None, NaN or pandas' NA."""
    if isinstance(value, Real):
        return bool(value != value)
    return value is None or type(value).__name__ == "NAType"


def holds_many(value: Any) -> bool:
    return (
        hasattr(value, "keys") or isinstance(value, tuple | list) or getattr(value, "ndim", 0) > 0
    )


def to_numpy(array: Array) -> np.ndarray:
    if array_api_compat.is_torch_array(array):
        array = array.detach().cpu()
    return np.asarray(array)


def like(values: Array, template: Array) -> Array:
    """`values` with the back end, device and precision of `template`."""
    if isinstance(template, np.ndarray):
        return np.asarray(values, template.dtype)
    if isinstance(values, np.ndarray):
        values = values.copy()  # PyTorch takes neither reversed nor read-only arrays
    return namespace(template).asarray(values, dtype=template.dtype, device=template.device)


def floating(values: Array) -> Array:
    """Real numbers as a NumPy array of doubles. A tensor keeps its device and any float dtype."""
    if is_tensor(values) and array_api_compat.is_torch_array(values):
        if values.is_complex():
            raise TypeError(f"the values are {values.dtype}")
        return values.detach() if values.is_floating_point() else values.double()
    array = np.asarray(values)
    if array.dtype.kind in "cmM":  # NumPy would drop an imaginary part, or the unit of a date
        raise TypeError(f"the values are {array.dtype}")
    array = array.astype(float, copy=False)
    return np.where(np.ma.getmask(values), np.nan, array) if np.ma.isMA(values) else array


def copied(array: Array) -> Array:
    return namespace(array).asarray(array, copy=True)


def zeros(shape: tuple[int, ...], template: Array) -> Array:
    return namespace(template).zeros(shape, dtype=template.dtype, device=template.device)


def identity(size: int, template: Array) -> Array:
    return namespace(template).eye(size, dtype=template.dtype, device=template.device)


def row_sums(matrix: Array) -> Array:
    """Sums over the last axis. NumPy's `sum` function costs more than this on small arrays."""
    return matrix.sum(-1)


def blocks(rows: int, size: int) -> list[slice]:
    """Slices of at most `size` rows that cover them all."""
    return [slice(start, start + size) for start in range(0, rows, size)]
