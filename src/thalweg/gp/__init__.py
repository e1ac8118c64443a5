"""Gaussian processes: regression, classification and counts."""

from thalweg.gp.kernels import (
    RBF,
    Categorical,
    Constant,
    Gram,
    Kernel,
    Linear,
    Matern,
    Periodic,
    Quadratic,
    RationalQuadratic,
)
from thalweg.gp.likelihoods import Bernoulli, Likelihood, Poisson
from thalweg.gp.means import Trend
from thalweg.gp.posterior import Posterior
from thalweg.gp.priors import LogNormal
from thalweg.gp.process import GaussianProcess

__all__ = [
    "RBF",
    "Bernoulli",
    "Categorical",
    "Constant",
    "GaussianProcess",
    "Gram",
    "Kernel",
    "Likelihood",
    "Linear",
    "LogNormal",
    "Matern",
    "Periodic",
    "Poisson",
    "Posterior",
    "Quadratic",
    "RationalQuadratic",
    "Trend",
]
