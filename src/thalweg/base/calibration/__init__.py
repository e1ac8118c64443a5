"""The goal of a calibration: observations, priors, and the misfit of a simulator against them."""
