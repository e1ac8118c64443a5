"""Newton's method on vectors, functions and distributions."""

from thalweg.newton.minima import minimize
from thalweg.newton.roots import root

__all__ = ["minimize", "root"]
