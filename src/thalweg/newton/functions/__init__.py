"""Equations and functionals whose unknown is a function on an interval."""
