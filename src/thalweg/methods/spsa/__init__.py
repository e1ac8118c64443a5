"""Stochastic approximation: gradients from differences, and steps whose gains fade."""

from thalweg.methods.spsa.gradients import minimize_from_gradients
from thalweg.methods.spsa.settings import FDSA, SPSA, SecondOrderSPSA

__all__ = ["FDSA", "SPSA", "SecondOrderSPSA", "minimize_from_gradients"]
