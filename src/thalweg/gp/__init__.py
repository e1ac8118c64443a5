"""Gaussian processes: regression, classification and counts."""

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
from thalweg.gp.means import Trend
from thalweg.gp.posterior import Posterior
from thalweg.gp.priors import LogNormal
from thalweg.gp.process import GaussianProcess

__all__ = [
    "RBF",
    "Categorical",
    "Constant",
    "GaussianProcess",
    "Kernel",
    "Linear",
    "LogNormal",
    "Matern",
    "Periodic",
    "Posterior",
    "Quadratic",
    "RationalQuadratic",
    "Trend",
]
