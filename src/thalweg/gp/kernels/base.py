"""What every kernel provides, and the ways to combine kernels."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, ClassVar, NamedTuple

import numpy as np

from thalweg.base.arrays import Array, identity, namespace, zeros
from thalweg.base.buffers import full, plus, times
from thalweg.gp.inputs import as_points


class Unset(float):
    """A value that was left out: it counts as the number it is, until `fit` chooses one."""


UNSET = Unset(1.0)


class Gram(NamedTuple):
    """k(A, B), with functions of W that reuse the work done for it."""

    matrix: Array
    parameter_gradient: Callable[[Array], np.ndarray]  # by the logs of the hyperparameters
    input_gradient: Callable[[Array], Array]  # by A, (n, d)


class Derivatives(NamedTuple):
    """The derivatives of k(aᵢ, bⱼ) by aᵢ."""

    jacobian: Array  # (n, m, d)
    hessian: Callable[[Array], Array]  # summed over j with the weights W, (n, d, d)


class Kernel(ABC):
    """A covariance function. Combine kernels with ``+``, ``*`` and `on`.

    A new kernel is a frozen dataclass with `gram` and a `variance` field, whose positive
    hyperparameters are named in `LEARNED` in the order of `Gram.parameter_gradient`.
    """

    LEARNED: ClassVar[tuple[str, ...]] = ("variance",)

    @abstractmethod
    def gram(self, A: Array, B: Array) -> Gram: ...

    def diagonal(self, A: Array) -> Array:
        """k(aᵢ, aᵢ), (n,). Kernels for which this is not `variance` override it."""
        return zeros(A.shape[:1], A) + vars(self)["variance"]

    def diagonal_gradient(self, A: Array) -> Array:
        """The gradient of k(aᵢ, aᵢ) by aᵢ, (n, d), or 0 where it is constant."""
        return 0.0

    def derivatives(self, A: Array, B: Array) -> Derivatives:
        """Unless a kernel overrides it, only the Jacobian, a point of B at a time."""

        def hessian(W: Array) -> Array:
            raise NotImplementedError(f"{type(self).__name__} has no second derivatives")

        ones = zeros((A.shape[0], 1), A) + 1
        columns = [self.gram(A, point[None, :]).input_gradient(ones) for point in B]
        return Derivatives(namespace(A).stack(columns, axis=1), hessian)

    def typical(self, X: np.ndarray, y: np.ndarray, variance: float) -> "Kernel":
        """This kernel with hyperparameters on the scale of the data: the centre of their prior."""
        return self.updated(variance=variance)

    def tamed(self, near: np.ndarray, X: np.ndarray) -> "Kernel":
        """With each part varying as much over all of X as it did over the `near` points."""
        before, after = self.diagonal(near).mean(), self.diagonal(X).mean()
        grows = after > 2 * before > 0
        return self.updated(variance=vars(self)["variance"] * before / after) if grows else self

    def check(self, dimension: int) -> None:
        """Raise ValueError unless the hyperparameters suit points with `dimension` inputs."""
        for name, value in self.hyperparameters.items():
            label = f"{type(self).__name__}'s {name}"
            if not np.all(np.isfinite(value) & (value > 0)):
                raise ValueError(f"{label} must be positive and finite, not {value}")
            if value.ndim and name not in ("lengthscale", "period"):
                raise ValueError(f"{label} must be one number, not {value}")
            if value.shape not in ((), (dimension,)):
                raise ValueError(f"{label} has shape {value.shape}, for {dimension} inputs")

    @property
    def hyperparameters(self) -> dict[str, np.ndarray]:
        """By name. In a sum or product, "1.variance" is that of the second kernel from the left."""
        return {name: np.array(value, dtype=float) for name, value in self.settings().items()}

    def settings(self) -> dict[str, Any]:
        """The hyperparameters as they were given, so that an `Unset` one can be told apart."""
        parts = self.parts()
        return {
            f"{index}.{name}" if len(parts) > 1 else name: getattr(part, name)
            for index, part in enumerate(parts)
            for name in part.LEARNED
        }

    def with_hyperparameters(self, values: Iterable[Any]) -> "Kernel":
        """A copy with other values, given in the order of `hyperparameters`."""
        return self._refilled(iter(values))

    def parts(self) -> list["Kernel"]:
        """The simple kernels that this one is made of, from left to right."""
        return [self]

    def updated(self, **changes: Any) -> "Kernel":
        return replace(self, **changes)  # type: ignore[type-var]

    def on(self, columns: int | Iterable[int]) -> "Kernel":
        """This kernel, seeing only some columns of the inputs."""
        return OnColumns(self, list(columns) if isinstance(columns, Iterable) else [columns])

    def _refilled(self, values: Iterator[Any]) -> "Kernel":
        return self.updated(**{name: next(values) for name in self.LEARNED})

    def __call__(self, A: Array, B: Array | None = None) -> Array:
        """k(A, B), (n, m), for points (n, d) and (m, d). B defaults to A."""
        A = as_points(A)
        return self.gram(A, A if B is None else as_points(B, A)).matrix

    def __add__(self, other: "Kernel") -> "Kernel":
        return Sum(self, other) if isinstance(other, Kernel) else NotImplemented

    def __mul__(self, other: "Kernel | float") -> "Kernel":
        factor = Constant(float(other)) if isinstance(other, Real) else other
        return Product(self, factor) if isinstance(factor, Kernel) else NotImplemented

    __rmul__ = __mul__


@dataclass(frozen=True)
class Constant(Kernel):
    """k = variance: an unknown offset."""

    variance: float = UNSET

    def gram(self, A: Array, B: Array) -> Gram:
        K = full((A.shape[0], B.shape[0]), self.variance, A)
        return Gram(K, lambda W: np.array([inner(W, K)]), lambda W: zeros(A.shape, A))

    def derivatives(self, A: Array, B: Array) -> Derivatives:
        return flat_derivatives(A, B)


@dataclass(frozen=True)
class Combination(Kernel):
    left: Kernel
    right: Kernel

    def check(self, dimension: int) -> None:
        self.left.check(dimension)
        self.right.check(dimension)

    def parts(self) -> list[Kernel]:
        return self.left.parts() + self.right.parts()

    def tamed(self, near: np.ndarray, X: np.ndarray) -> Kernel:
        return type(self)(self.left.tamed(near, X), self.right.tamed(near, X))

    def _refilled(self, values: Iterator[Any]) -> Kernel:
        return type(self)(self.left._refilled(values), self.right._refilled(values))


class Sum(Combination):
    def gram(self, A: Array, B: Array) -> Gram:
        left, right = self.left.gram(A, B), self.right.gram(A, B)
        return Gram(
            plus(left.matrix, right.matrix),
            lambda W: np.concatenate([left.parameter_gradient(W), right.parameter_gradient(W)]),
            lambda W: left.input_gradient(W) + right.input_gradient(W),
        )

    def diagonal(self, A: Array) -> Array:
        return self.left.diagonal(A) + self.right.diagonal(A)

    def diagonal_gradient(self, A: Array) -> Array:
        return self.left.diagonal_gradient(A) + self.right.diagonal_gradient(A)

    def derivatives(self, A: Array, B: Array) -> Derivatives:
        left, right = self.left.derivatives(A, B), self.right.derivatives(A, B)
        jacobian = left.jacobian + right.jacobian
        return Derivatives(jacobian, lambda W: left.hessian(W) + right.hessian(W))

    def typical(self, X: np.ndarray, y: np.ndarray, variance: float) -> Kernel:
        return Sum(self.left.typical(X, y, variance / 2), self.right.typical(X, y, variance / 2))

    def __repr__(self) -> str:
        return f"({self.left!r} + {self.right!r})"


class Product(Combination):
    def gram(self, A: Array, B: Array) -> Gram:
        left, right = self.left.gram(A, B), self.right.gram(A, B)
        pairs = ((left, right.matrix), (right, left.matrix))
        return Gram(
            times(left.matrix, right.matrix),
            lambda W: np.concatenate([gram.parameter_gradient(times(W, K)) for gram, K in pairs]),
            lambda W: sum(gram.input_gradient(times(W, K)) for gram, K in pairs),
        )

    def diagonal(self, A: Array) -> Array:
        return self.left.diagonal(A) * self.right.diagonal(A)

    def diagonal_gradient(self, A: Array) -> Array:
        pairs = ((self.left, self.right), (self.right, self.left))
        return sum(one.diagonal_gradient(A) * other.diagonal(A)[:, None] for one, other in pairs)

    def derivatives(self, A: Array, B: Array) -> Derivatives:
        left, right = self.left.derivatives(A, B), self.right.derivatives(A, B)
        L, R = self.left.gram(A, B).matrix, self.right.gram(A, B).matrix

        def hessian(W: Array) -> Array:
            cross = outer_sum(W, left.jacobian, right.jacobian)
            return left.hessian(W * R) + right.hessian(W * L) + cross + cross.mT

        return Derivatives(left.jacobian * R[..., None] + right.jacobian * L[..., None], hessian)

    def typical(self, X: np.ndarray, y: np.ndarray, variance: float) -> Kernel:
        return Product(self.left.typical(X, y, variance), self.right.typical(X, y, 1.0))

    def __repr__(self) -> str:
        return f"{self.left!r} * {self.right!r}"


@dataclass(frozen=True)
class OnColumns(Kernel):
    kernel: Kernel
    columns: Sequence[int]

    def gram(self, A: Array, B: Array) -> Gram:
        gram = self.kernel.gram(A[:, self.columns], B[:, self.columns])
        return gram._replace(input_gradient=lambda W: gram.input_gradient(W) @ self._selector(A))

    def diagonal(self, A: Array) -> Array:
        return self.kernel.diagonal(A[:, self.columns])

    def diagonal_gradient(self, A: Array) -> Array:
        seen = A[:, self.columns]
        return (zeros(seen.shape, A) + self.kernel.diagonal_gradient(seen)) @ self._selector(A)

    def derivatives(self, A: Array, B: Array) -> Derivatives:
        seen, P = self.kernel.derivatives(A[:, self.columns], B[:, self.columns]), self._selector(A)
        return Derivatives(seen.jacobian @ P, lambda W: P.T @ seen.hessian(W) @ P)

    def typical(self, X: np.ndarray, y: np.ndarray, variance: float) -> Kernel:
        return OnColumns(self.kernel.typical(X[:, self.columns], y, variance), self.columns)

    def tamed(self, near: np.ndarray, X: np.ndarray) -> Kernel:
        return OnColumns(self.kernel.tamed(near[:, self.columns], X[:, self.columns]), self.columns)

    def check(self, dimension: int) -> None:
        valid = [
            c
            for c in self.columns
            if np.issubdtype(type(c), np.integer) and -dimension <= c < dimension
        ]
        if not valid or len(valid) < len(self.columns):
            raise ValueError(f"on({self.columns}) needs column numbers from 0 to {dimension - 1}")
        self.kernel.check(len(self.columns))

    def parts(self) -> list[Kernel]:
        return self.kernel.parts()

    def _refilled(self, values: Iterator[Any]) -> Kernel:
        return OnColumns(self.kernel._refilled(values), self.columns)

    def _selector(self, A: Array) -> Array:
        return identity(A.shape[1], A)[self.columns, :]

    def __repr__(self) -> str:
        return f"{self.kernel!r}.on({self.columns})"


def inner(W: Array, K: Array) -> float:
    """Σᵢⱼ Wᵢⱼ Kᵢⱼ."""
    return float(W.reshape(-1) @ K.reshape(-1))


def outer_sum(W: Array, P: Array, Q: Array) -> Array:
    """Σⱼ Wᵢⱼ pᵢⱼ qᵢⱼᵀ, (n, d, d), for P and Q of shape (n, m, d)."""
    return (W[..., None] * P).mT @ Q


def flat_derivatives(A: Array, B: Array) -> Derivatives:
    n, d = A.shape
    return Derivatives(zeros((n, B.shape[0], d), A), lambda W: zeros((n, d, d), A))


def tied(gradient: np.ndarray, setting: Any) -> np.ndarray:
    """The gradient by one value for each input, summed if the inputs share one `setting`."""
    return gradient if np.ndim(setting) else gradient.sum(keepdims=True)


def shaped(typical: np.ndarray, setting: Any) -> Any:
    """One typical value for each input, unless the user gave one `setting` for all of them."""
    if np.ndim(setting) or isinstance(setting, Unset):
        return typical
    return float(np.sqrt(np.mean(typical**2)))


def spread(X: np.ndarray) -> np.ndarray:
    """The standard deviation of each column; for a constant one, its size, or else 1."""
    deviation = np.std(X - X[0], axis=0)
    return np.where(deviation > 0, deviation, np.where(X[0] != 0, np.abs(X[0]), 1.0))
