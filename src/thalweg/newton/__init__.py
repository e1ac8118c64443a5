"""Newton's method on vectors, functions and distributions."""

from thalweg.newton.calls import NewtonDetails
from thalweg.newton.distributions.density import DensityResult, minimize_density
from thalweg.newton.distributions.simplex import SimplexResult, minimize_simplex
from thalweg.newton.functions.function import Function
from thalweg.newton.functions.functionals import FunctionalResult, minimize_functional
from thalweg.newton.functions.operators import solve_operator
from thalweg.newton.functions.resolution import FunctionResult, Kantorovich
from thalweg.newton.regression.squares import least_squares
from thalweg.newton.vectors.minima import minimize
from thalweg.newton.vectors.roots import root

__all__ = [
    "DensityResult",
    "Function",
    "FunctionResult",
    "FunctionalResult",
    "Kantorovich",
    "NewtonDetails",
    "SimplexResult",
    "least_squares",
    "minimize",
    "minimize_density",
    "minimize_functional",
    "minimize_simplex",
    "root",
    "solve_operator",
]
