"""Gaussian processes."""

from thalweg.gp.kernels import RBF, Kernel, Matern, Quadratic

__all__ = ["RBF", "Kernel", "Matern", "Quadratic"]
