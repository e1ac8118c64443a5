"""Minima over probability vectors and densities."""
