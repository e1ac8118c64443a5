"""The few things that code on the array API needs in order to serve NumPy and tensors alike."""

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


def to_numpy(array: Array) -> np.ndarray:
    if array_api_compat.is_torch_array(array):
        array = array.detach().cpu()
    return np.asarray(array)


def like(values: Array, template: Array) -> Array:
    """`values` with the back end, device and precision of `template`."""
    return namespace(template).asarray(values, dtype=template.dtype, device=template.device)
