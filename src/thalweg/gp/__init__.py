"""Gaussian processes."""

from thalweg.gp.kernels import (
    RBF,
    Categorical,
    Constant,
    Kernel,
    Linear,
    Matern,
    Periodic,
    Quadratic,
    RationalQuadratic,
)

__all__ = [
    "RBF",
    "Categorical",
    "Constant",
    "Kernel",
    "Linear",
    "Matern",
    "Periodic",
    "Quadratic",
    "RationalQuadratic",
]
