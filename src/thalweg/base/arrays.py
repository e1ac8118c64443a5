"""The few things that code on the array API needs in order to serve NumPy and tensors alike."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import wraps
from typing import Any, TypeAlias, TypeVar, cast

import array_api_compat
import numpy as np

Array: TypeAlias = Any
"""An array of any back end. Code that needs NumPy says ``np.ndarray``."""

_Function = TypeVar("_Function", bound=Callable[..., Any])
AUTOCAST_DEVICES = ("cpu", "cuda", "mps", "xpu")


def namespace(array: Array) -> Any:
    """The array API functions for `array`. NumPy conforms as it is, and is faster unwrapped."""
    return np if isinstance(array, np.ndarray) else array_api_compat.array_namespace(array)


def is_tensor(value: object) -> bool:
    """Whether `value` is an array of a back end other than NumPy."""
    if isinstance(value, np.ndarray | np.generic):
        return False
    return array_api_compat.is_array_api_obj(value)


def to_numpy(array: Array) -> np.ndarray:
    """Anything array-like on the host, without gradients. Lists may hold tensors.

    Precisions that NumPy lacks, such as bfloat16, become float32, which holds them exactly.
    """
    if array_api_compat.is_torch_array(array):
        array = array.detach().cpu()
        torch = namespace(array)
        if array.is_floating_point() and array.dtype not in (torch.float16, torch.float64):
            array = array.float()
    try:
        array = np.asarray(array)
    except (TypeError, RuntimeError):
        if not isinstance(array, list | tuple):
            raise
        return np.asarray(list(map(to_numpy, array)))
    foreign = array.dtype.kind == "V" and np.can_cast(array.dtype, np.float32)  # as JAX's are
    return array.astype(np.float32) if foreign else array


def float_dtype(tensor: Array) -> Any:
    """The tensor's own, or for whole numbers the widest that its device has.

    That is single precision on Apple's GPUs, and for JAX by default.
    """
    xp = namespace(tensor)
    if xp.isdtype(tensor.dtype, "real floating"):
        return tensor.dtype
    known = xp.__array_namespace_info__().dtypes(device=tensor.device, kind="real floating")
    return known.get("float64", known["float32"])


def for_computing(tensor: Array | None) -> Array | None:
    """A tensor as thalweg computes with it on its device, or None where NumPy must do instead.

    Only PyTorch's serve, since JAX's cannot be changed in place. Half precision would lose small
    steps and has no factorisations, so it is raised to single.
    """
    if tensor is None or not array_api_compat.is_torch_array(tensor):
        return None
    tensor = tensor.detach().to(float_dtype(tensor))
    return tensor.float() if tensor.itemsize < 4 else tensor


def epsilon(values: Array) -> float:
    """The relative rounding of floats as they were given, before `to_numpy` widened any."""
    if isinstance(values, list | tuple):
        return max(map(epsilon, values), default=0.0)
    array = values if is_tensor(values) else np.asarray(values)
    xp = namespace(array)
    return float(xp.finfo(array.dtype).eps) if xp.isdtype(array.dtype, "real floating") else 0.0


def without_autocast(function: _Function) -> _Function:
    """Keeps a caller's `torch.autocast` from rounding the function's products to half precision."""

    @wraps(function)
    def exact(*args: Any, **keywords: Any) -> Any:
        if (torch := sys.modules.get("torch")) is None:
            return function(*args, **keywords)
        with ExitStack() as stack:
            for device in filter(torch.amp.is_autocast_available, AUTOCAST_DEVICES):
                if torch.is_autocast_enabled(device):
                    stack.enter_context(torch.autocast(device, enabled=False))
            return function(*args, **keywords)

    return cast(_Function, exact)


def like(values: Array, template: Array) -> Array:
    """`values` with the back end, device and precision of `template`."""
    if isinstance(template, np.ndarray):
        return np.asarray(values, template.dtype)
    if isinstance(values, np.ndarray):
        values = values.copy()  # PyTorch takes neither reversed nor read-only arrays
    return namespace(template).asarray(values, dtype=template.dtype, device=template.device)


def floating(values: Array) -> Array:
    """Real numbers as a NumPy array of doubles. PyTorch's stay tensors: see `for_computing`."""
    if is_tensor(values) and array_api_compat.is_torch_array(values):
        if values.is_complex():
            raise TypeError(f"the values are {values.dtype}")
        return for_computing(values)
    array = to_numpy(values)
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
