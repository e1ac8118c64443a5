"""Stochastic approximation: gradients from differences, and steps whose gains fade."""

from thalweg.methods.spsa.settings import FDSA, SPSA

__all__ = ["FDSA", "SPSA"]
