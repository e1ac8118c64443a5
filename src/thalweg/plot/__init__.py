"""Matplotlib plots of a run, of a Gaussian process and of a Laplace fit."""

from thalweg.plot.course import answer, constraints, paths, progress
from thalweg.plot.findings import Findings
from thalweg.plot.fits import laplace, posterior
from thalweg.plot.landscape import importance, predictions, slices
from thalweg.plot.pairs import contours

__all__ = [
    "Findings",
    "answer",
    "constraints",
    "contours",
    "importance",
    "laplace",
    "paths",
    "posterior",
    "predictions",
    "progress",
    "slices",
]
