"""Derivatives from JAX or PyTorch, in double precision and behind NumPy's interface."""

import importlib
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from thalweg.base.extras import needs
from thalweg.newton.calls import Callback

Autodiff = Literal["jax", "torch"]


class Differentiated(NamedTuple):
    """A function, its Jacobian and Hessian, and their products with a vector."""

    f: Callback
    jac: Callback
    hess: Callback
    jvp: Callback
    hessp: Callback


def differentiate(f: Callback, library: Autodiff, args: tuple) -> Differentiated:
    """`f(x, *args)`, written for `library`, and its derivatives. They ignore further arguments."""
    if library not in ("jax", "torch"):
        raise ValueError(f'autodiff must be "jax" or "torch", not {library!r}')
    with needs(library):
        module = importlib.import_module(library)
    transforms, wrap = (module, _from_jax) if library == "jax" else (module.func, _from_torch)

    def bound(x: Any) -> Any:
        return f(x, *args)

    def product(function: Callback) -> Callback:
        return lambda x, v: transforms.jvp(function, (x,), (v,))[1]

    jac = transforms.jacrev(bound)
    return Differentiated(
        wrap(module, bound, 1),
        wrap(module, jac, 1),
        wrap(module, transforms.jacfwd(jac), 1),
        wrap(module, product(bound), 2),
        wrap(module, product(jac), 2),
    )


def _from_jax(jax: Any, function: Callback, arity: int) -> Callable[..., np.ndarray]:
    compiled = jax.jit(function)

    def call(*arrays: np.ndarray) -> np.ndarray:
        with jax.enable_x64(True):
            return np.asarray(compiled(*arrays[:arity]))

    return call


def _from_torch(torch: Any, function: Callback, arity: int) -> Callable[..., np.ndarray]:
    return lambda *arrays: function(*map(torch.from_numpy, arrays[:arity])).numpy(force=True)
