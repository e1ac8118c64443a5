"""Laplace's approximation: a Gaussian at the mode, with the inverse Hessian as its covariance."""

from thalweg.newton.laplace.fit import laplace

__all__ = ["laplace"]
