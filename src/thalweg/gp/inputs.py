"""Users' data, made into arrays of one back end and checked."""

import math

import numpy as np

from thalweg.base.arrays import Array, floating, like, namespace, to_numpy


def as_points(points: Array, known: Array | None = None, name: str = "X") -> Array:
    """Points as an (n, d) array, with the back end and the d of the `known` points if given.

    A flat array is n points of one input, unless the known points have more: then it is one point.
    """
    array = _numbers(points, known, name)
    if array.ndim < 2:
        array = array.reshape((-1, 1) if known is None or known.shape[1] == 1 else (1, -1))
    if array.ndim > 2 or array.shape[1] == 0:
        raise ValueError(f"{name} must have shape (points, inputs), not {tuple(array.shape)}")
    if known is not None and array.shape[1] != known.shape[1]:
        raise ValueError(f"{name} has {array.shape[1]} inputs, but the model has {known.shape[1]}")
    return array


def header(points: Array) -> list | None:
    """The names of a table's columns; None for a plain array."""
    return list(points.columns) if hasattr(points, "columns") else None


def matched(points: Array, names: list | None) -> Array:
    """A table's columns in the order of `names`. Anything else is taken by position."""
    if names is None or (present := header(points)) is None:
        return points
    if missing := [name for name in names if name not in present]:
        raise ValueError(f"the table lacks the columns {missing}, which the model was given")
    return points[names]


def as_values(values: Array, points: Array, name: str = "y") -> Array:
    """One finite number for each of the points, (n,)."""
    array, n = _numbers(values, points, name), points.shape[0]
    if tuple(array.shape) not in ((n,), (n, 1)) and not (n == 1 and array.ndim == 0):
        raise ValueError(f"{name} has shape {tuple(array.shape)}, but there are {n} points")
    return finite(array.reshape(n), name)


def as_outputs(
    values: Array, points: Array, outputs: tuple[int, ...] | None = None, name: str = "y"
) -> Array:
    """Finite values, (n,) or (n, k) with k > 1, whose shape ends in `outputs` if that is given.

    One column counts as a flat array, and where k outputs are expected, one point's may be flat.
    """
    array, n = _numbers(values, points, name), points.shape[0]
    if outputs and n == 1 and array.ndim == 1:
        array = array[None, :]
    many = array.ndim == 2 and array.shape[0] == n and array.shape[1] > 1
    array = finite(array, name) if many else as_values(array, points, name)
    if outputs is not None and tuple(array.shape[1:]) != outputs:
        found, expected = math.prod(array.shape[1:]), math.prod(outputs)
        raise ValueError(f"{name} has {found} outputs, but the model has {expected}")
    return array


def as_deviations(values: Array, points: Array, name: str) -> Array:
    """One standard deviation for each of the points, (n,), from one for all or one each."""
    array = _numbers(values, points, name)
    if array.ndim == 2 and array.shape[1] > 1:
        raise ValueError(
            f"{name} has shape {tuple(array.shape)}, but outputs share one factorisation, and so "
            "one value for each point. For an error of each output's own, give noise=1 and its "
            "square as the amplitude, or model the outputs one at a time"
        )
    if array.ndim == 0:
        array = namespace(array).broadcast_to(array, points.shape[:1])
    array = as_values(array, points, name)
    if (array < 0).any():
        raise ValueError(f"{name} is a standard deviation, and cannot be negative")
    return array


def finite(array: Array, name: str) -> Array:
    good = namespace(array).isfinite(array)
    if not good.all():
        raise ValueError(f"{name} has NaN or infinity in row {np.argwhere(~to_numpy(good))[0, 0]}")
    return array


def _numbers(values: Array, template: Array | None, name: str) -> Array:
    try:
        array = floating(values)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of real numbers: {error}") from None
    if template is None:
        return array
    return like(to_numpy(array) if isinstance(template, np.ndarray) else array, template)
