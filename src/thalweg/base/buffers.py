"""Memory for large temporaries, used again once nothing refers to it.

The C library hands large blocks back to the system when they are freed, and the next array faults
them in page by page. That can double the time of a likelihood at a few hundred points.

An array holds a lease on its block for as long as it or any view of it lives. So a result that is
kept is never overwritten, and threads never share a block.
"""

import math
from collections import deque
from typing import Any

import numpy as np

from thalweg.base.arrays import Array, namespace, zeros

LEAST_ENTRIES = 2**13  # 64 kB: the C library keeps smaller blocks itself
MOST_ENTRIES = 2**20  # 8 MB: NumPy asks for huge pages for these, which are cheap to fault in
MOST_IDLE = 24  # blocks: with fewer, a search that keeps several posteriors drops and remakes them

Block = tuple[np.ndarray, tuple[int, bool]]  # the memory, and its address for the array interface
_idle: deque[Block] = deque(maxlen=MOST_IDLE)  # a deque's appends and pops are atomic


class _Lease:
    __slots__ = ("__array_interface__", "block", "home")

    def __init__(self, block: Block, shape: tuple[int, ...]) -> None:
        self.block, self.home = block, _idle  # at exit, the module's names may be gone first
        self.__array_interface__ = {"shape": shape, "typestr": "f8", "data": block[1], "version": 3}

    def __del__(self) -> None:
        self.home.append(self.block)


def empty(shape: tuple[int, ...]) -> np.ndarray:
    """As `numpy.empty`: doubles, in C order."""
    entries = math.prod(shape)
    if not LEAST_ENTRIES <= entries <= MOST_ENTRIES:
        return np.empty(shape)
    return np.asarray(_Lease(_take(entries), shape))


def spare(template: Array) -> Any:
    """An `out` for a result like `template`; None where it is as quick to let the function
    allocate, and for tensors, whose library has a cache of its own."""
    large = type(template) is np.ndarray and template.size >= LEAST_ENTRIES
    return empty(template.shape) if large and template.dtype == float else None


def copy(A: np.ndarray) -> np.ndarray:
    """A in doubles and in C order, to be overwritten."""
    if A.size < LEAST_ENTRIES:
        return np.array(A, dtype=float, order="C")
    result = empty(A.shape)
    result[...] = A
    return result


def full(shape: tuple[int, ...], value: float, template: Array) -> Array:
    """An array of `value`, on the back end of `template`."""
    result = empty(shape) if isinstance(template, np.ndarray) else zeros(shape, template)
    result[...] = value
    return result


def times(A: Array, B: Array) -> Array:
    """A * B, in a buffer if the two have one shape."""
    if type(A) is np.ndarray and A.size >= LEAST_ENTRIES and A.shape == B.shape:
        return np.multiply(A, B, out=spare(A))
    return A * B


def plus(A: Array, B: Array) -> Array:
    """A + B, likewise."""
    if type(A) is np.ndarray and A.size >= LEAST_ENTRIES and A.shape == B.shape:
        return np.add(A, B, out=spare(A))
    return A + B


def outer(a: Array, b: Array) -> Array:
    if isinstance(a, np.ndarray):
        return np.multiply(a[:, None], b, out=empty((len(a), len(b))))
    return a[:, None] * b


def exp(A: Array) -> Array:
    return namespace(A).exp(A, out=spare(A))


def matmul(A: Array, B: Array) -> Array:
    """A @ B, for two matrices."""
    if isinstance(A, np.ndarray) and len(A) * B.shape[1] >= LEAST_ENTRIES:
        return np.matmul(A, B, out=empty((len(A), B.shape[1])))
    return A @ B


def _take(entries: int) -> Block:
    """The latest idle block that fits, or a new one with room for a matrix that is growing."""
    size = 1 << (entries - 1).bit_length()
    for _ in range(len(_idle)):
        try:
            block = _idle.pop()
        except IndexError:  # another thread took the last
            break
        if size <= block[0].size <= 2 * size:
            return block
        _idle.appendleft(block)
    memory = np.empty(size)
    return memory, memory.__array_interface__["data"]
