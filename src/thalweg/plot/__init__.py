"""Matplotlib plots of a run, of its goals, of a fit to data and of a Gaussian process."""

from thalweg.plot.agreement import fit, residuals
from thalweg.plot.choices import notes, options
from thalweg.plot.course import answer, constraints, paths, progress
from thalweg.plot.estimates import correlations, intervals
from thalweg.plot.findings import Findings
from thalweg.plot.fits import laplace, posterior
from thalweg.plot.landscape import effects, importance, predictions, slices
from thalweg.plot.learning import curves
from thalweg.plot.pairs import contours
from thalweg.plot.tradeoffs import front, hypervolume, parallel

__all__ = [
    "Findings",
    "answer",
    "constraints",
    "contours",
    "correlations",
    "curves",
    "effects",
    "fit",
    "front",
    "hypervolume",
    "importance",
    "intervals",
    "laplace",
    "notes",
    "options",
    "parallel",
    "paths",
    "posterior",
    "predictions",
    "progress",
    "residuals",
    "slices",
]
