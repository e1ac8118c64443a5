"""Covariance functions with analytic derivatives, on the array API.

Shapes: A is (n, d), B is (m, d), and both k(A, B) and the weights W are (n, m). Derivatives are
those of the scalar Σᵢⱼ Wᵢⱼ k(aᵢ, bⱼ), which costs O(nmd) and never forms an (n, m, d) array.
Only `Kernel.derivatives`, which serves Hessians, forms one.
"""

from thalweg.gp.kernels.base import Constant, Derivatives, Gram, Kernel, Product, Sum
from thalweg.gp.kernels.categorical import Categorical
from thalweg.gp.kernels.periodic import Periodic
from thalweg.gp.kernels.polynomial import Linear, Quadratic
from thalweg.gp.kernels.stationary import RBF, Matern, RationalQuadratic, Stationary

__all__ = [
    "RBF",
    "Categorical",
    "Constant",
    "Derivatives",
    "Gram",
    "Kernel",
    "Linear",
    "Matern",
    "Periodic",
    "Product",
    "Quadratic",
    "RationalQuadratic",
    "Stationary",
    "Sum",
]
