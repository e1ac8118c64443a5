"""Nonlinear least squares: Levenberg–Marquardt steps on the damped iteration, and curve fits."""
