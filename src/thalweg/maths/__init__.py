"""Distributions, difference stencils and the damped Newton step."""
