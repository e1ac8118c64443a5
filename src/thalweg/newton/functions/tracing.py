"""Fréchet derivatives, by recording what the user's formula does to its unknowns.

A formula is a graph of pointwise functions and linear maps. Its Jacobian is a sum of a few
matrices, the `JacobianBlock`s, each with its rows scaled by a vector, so that pointwise work stays
on vectors. Nothing is differentiated until it is asked for.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import count, product
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from thalweg.newton.functions.partials import COMPARISONS, PARTIALS, STRAIGHT

_serials = count()


@dataclass(eq=False)
class JacobianBlock:
    """The Jacobian of an unknown or of a linear map, and its order of derivative in each unknown.

    `matrix` holds the `columns` that are not zero, out of `width`.
    """

    matrix: np.ndarray
    columns: slice
    width: int
    orders: dict[int, int]


class Leaf(NamedTuple):
    """An unknown, or a derivative of one. `source` makes the block for each order."""

    source: Callable[[int], Any]
    order: int = 0


class Pointwise(NamedTuple):
    function: Any
    arguments: tuple


class Mapped(NamedTuple):
    """The product of `matrices()` with `parent`, which adds `order` derivatives if local."""

    parent: "Traced"
    matrices: Callable[[], tuple[np.ndarray, ...]]
    order: int | None = None


Origin = Leaf | Pointwise | Mapped | None


class Traced(NDArrayOperatorsMixin):
    """A number or a vector, with its `origin`: None if it does not depend on the unknowns."""

    def __init__(self, values: Any, origin: Origin) -> None:
        self.values, self.origin, self.serial = values, origin, next(_serials)

    def __array_ufunc__(self, ufunc: Any, method: str, *arguments: Any, **options: Any) -> Any:
        # `a += b` names a as the output. Making a new object is right for that too.
        if method != "__call__" or options.keys() - {"out"}:
            raise TypeError(f"{ufunc.__name__}.{method} is not pointwise: use .integral() for sums")
        return apply(ufunc, arguments)

    def __array_function__(self, function: Any, _: Any, arguments: tuple, options: Any) -> Any:
        if function is np.where and len(arguments) == 3:
            return apply(function, arguments)
        if function is np.sum and len(arguments) == 1 and not options:
            return self.sum()
        if function is np.clip and len(arguments) == 3:
            return np.minimum(np.maximum(*arguments[:2]), arguments[2])
        if any(map(varies, arguments)):
            raise TypeError(f"the derivative of {function.__name__} is not known")
        return function(*map(_plain, arguments), **{k: _plain(v) for k, v in options.items()})

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        if self.origin is None:
            return np.array(self.values, dtype)
        # Boxed, so that np.array([u(0), u(1)]) is a list by another name.
        box = np.empty((), object)
        box[()] = self
        return box

    def __float__(self) -> NoReturn:
        raise TypeError(
            "a function of the unknown cannot become a plain number or array: use NumPy's "
            "pointwise functions (np.exp, not math.exp) and .integral()"
        )

    def sum(self) -> "Traced":
        """The sum of values at several points, as in a misfit to data."""
        ones = np.ones((1, np.size(self.values)))
        return Traced(np.sum(self.values), Mapped(self, lambda: (ones,)))

    def derived(self, function: Any, arguments: tuple) -> Any:
        """`function` of the arguments, of which this is the one that sets the result's kind."""
        return Traced(*evaluate(function, arguments))

    @property
    def rank(self) -> tuple[int, int]:
        """The argument of the highest rank sets the kind of a result."""
        return 0, 0

    @cached_property
    def terms(self) -> dict[Any, Any]:
        """The Jacobian, as the factor by which each JacobianBlock's rows are scaled."""
        origin, terms = self.origin, dict[Any, Any]()
        if isinstance(origin, Leaf):
            return {origin.source(origin.order): 1.0}
        if isinstance(origin, Mapped):
            return {_mapped_source(origin): 1.0}
        for argument, partial in self.partials:
            for source, factor in argument.terms.items():
                term = partial * factor
                terms[source] = terms[source] + term if source in terms else term
        return terms

    @cached_property
    def partials(self) -> list[tuple["Traced", Any]]:
        """Each argument that varies, with this pointwise result's derivative in it."""
        if not isinstance(self.origin, Pointwise):
            return []
        function, arguments = self.origin
        values = [a.values if isinstance(a, Traced) else a for a in arguments]
        pairs = zip(arguments, PARTIALS[function], strict=True)
        return [(a, rule(self.values, *values)) for a, rule in pairs if varies(a)]

    @property
    def orders(self) -> dict[int, int]:
        """The highest derivative of each unknown that this depends on."""
        orders: dict[int, int] = {}
        for source in self.terms:
            for unknown, order in source.orders.items():
                orders[unknown] = max(order, orders.get(unknown, 0))
        return orders

    def add_jacobian(self, rows: np.ndarray) -> np.ndarray:
        for source, factor in self.terms.items():
            scale = factor[:, None] if getattr(factor, "ndim", 0) else factor
            rows[:, source.columns] += scale * source.matrix
        return rows

    def jacobian(self, width: int) -> np.ndarray:
        return self.add_jacobian(np.zeros((np.size(self.values), width)))


def varies(value: Any) -> bool:
    return isinstance(value, Traced) and value.origin is not None


def require_number(value: Any) -> Traced:
    if not varies(value) or np.ndim(value.values):
        raise TypeError(
            f"J must return one number that depends on the unknown, such as an .integral(), "
            f"not {value!r}"
        )
    return value


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(_plain, value))
    return np.asarray(value) if isinstance(value, Traced) else value


def apply(function: Any, arguments: tuple) -> Any:
    leader = None
    for argument in arguments:
        if isinstance(argument, Traced) and (leader is None or argument.rank > leader.rank):
            leader = argument
    assert leader is not None
    result = leader.derived(function, arguments)
    return result.values if function in COMPARISONS else result


def evaluate(function: Any, arguments: tuple) -> tuple[Any, Origin]:
    values = function(*[a.values if isinstance(a, Traced) else a for a in arguments])
    if values.dtype.kind == "c":
        raise TypeError("functions must be real: write a complex equation as a system of two")
    if function in COMPARISONS or not any(map(varies, arguments)):
        return values, None
    if values.ndim > 1:
        raise ValueError("the unknown was combined with a matrix: use .integral(kernel)")
    if function not in PARTIALS:
        raise TypeError(f"the derivative of {function.__name__} is not known")
    return values, Pointwise(function, arguments)


def _mapped_source(mapped: Mapped) -> JacobianBlock:
    parent, inner = mapped.parent, next(iter(mapped.parent.terms))
    first, *rest = mapped.matrices()
    for matrix in rest:
        first = first @ matrix
    shift = mapped.order
    orders = {i: 0 if shift is None else order + shift for i, order in parent.orders.items()}
    if isinstance(parent.origin, Leaf):
        return JacobianBlock(first @ inner.matrix, inner.columns, inner.width, orders)
    return JacobianBlock(first @ parent.jacobian(inner.width), slice(None), inner.width, orders)


def ancestors(results: Iterable[Traced]) -> list[Traced]:
    """Everything that varies and leads to `results`, latest first."""
    found, waiting = {}, list(results)
    while waiting:
        if varies(node := waiting.pop()) and node.serial not in found:
            found[node.serial], origin = node, node.origin
            if isinstance(origin, Pointwise):
                waiting.extend(origin.arguments)
            elif isinstance(origin, Mapped):
                waiting.append(origin.parent)
    return [found[serial] for serial in sorted(found, reverse=True)]


def hessian(result: Traced, width: int) -> tuple[np.ndarray, float]:
    """The Hessian of a number, and the size of the largest sum that rounding could disturb it by.

    Each pointwise function adds JₐᵀWJ_b for each pair of its arguments, where W is its second
    derivative times the derivative of `result` in it, which a backward pass finds.
    """
    influences: dict[int, Any] = defaultdict(float, {result.serial: 1.0})
    pairs: dict[tuple[JacobianBlock, JacobianBlock], Any] = defaultdict(float)
    magnitude = 0.0
    for node in ancestors([result]):
        influence = influences.pop(node.serial)
        magnitude = max(magnitude, float(np.abs(influence * node.values).sum()))
        if isinstance(node.origin, Mapped):
            row = np.broadcast_to(influence, np.size(node.values))
            for matrix in node.origin.matrices():
                row = row @ matrix
            influences[node.origin.parent.serial] += row.reshape(
                np.shape(node.origin.parent.values)
            )
        for argument, partial in node.partials:
            share = np.broadcast_to(influence * partial, np.shape(node.values))
            share = share if np.ndim(argument.values) else share.sum()
            influences[argument.serial] = influences[argument.serial] + share
        for a, b, bend in _second_partials(node):
            for (left, p), (right, q) in product(a.terms.items(), b.terms.items()):
                pairs[left, right] = pairs[left, right] + influence * bend * p * q
    return _assemble(pairs, width), magnitude


def _second_partials(node: Traced) -> Iterable[tuple[Traced, Traced, Any]]:
    if not isinstance(node.origin, Pointwise) or node.origin.function in STRAIGHT:
        return
    function, arguments = node.origin
    fresh = [
        Traced(a.values, Leaf(int, i)) if varies(a) else getattr(a, "values", a)
        for i, a in enumerate(arguments)
    ]
    result = function(*fresh)
    for argument, rule in zip(arguments, PARTIALS[function], strict=True):
        if varies(argument) and varies(partial := rule(result, *fresh)):
            for i, bend in partial.terms.items():
                yield argument, arguments[i], np.broadcast_to(bend, np.shape(node.values))


def _assemble(pairs: dict[tuple[JacobianBlock, JacobianBlock], Any], width: int) -> np.ndarray:
    total = np.zeros((width, width))
    for (left, right), weight in pairs.items():
        weighted = np.reshape(weight, (-1, 1)) * right.matrix
        if len(left.matrix) == 1:
            weighted = weighted.sum(axis=0, keepdims=True)
        total[left.columns, right.columns] += left.matrix.T @ weighted
    return (total + total.T) / 2
