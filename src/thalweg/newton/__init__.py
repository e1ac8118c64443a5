"""Newton's method on vectors, functions and distributions."""

from thalweg.newton.calls import NewtonDetails
from thalweg.newton.density import DensityResult, minimize_density
from thalweg.newton.function import Function
from thalweg.newton.functionals import FunctionalResult, minimize_functional
from thalweg.newton.minima import minimize
from thalweg.newton.operators import solve_operator
from thalweg.newton.resolution import FunctionResult, Kantorovich
from thalweg.newton.roots import root
from thalweg.newton.simplex import SimplexResult, minimize_simplex

__all__ = [
    "DensityResult",
    "Function",
    "FunctionResult",
    "FunctionalResult",
    "Kantorovich",
    "NewtonDetails",
    "SimplexResult",
    "minimize",
    "minimize_density",
    "minimize_functional",
    "minimize_simplex",
    "root",
    "solve_operator",
]
