"""Prints the learning curves at a few steps."""

import math
import textwrap

import numpy as np

from thalweg import Result
from thalweg.base.result import PRINTED_WIDTH
from thalweg.cli.output import print_table
from thalweg.cli.terminal import echo
from thalweg.running.learning_curves import LearningCurves

MOST_STEPS = 7  # columns, closer together at the start, where trials are stopped


def print_curves(result: Result) -> None:
    """Nothing, where no trial has reported."""
    if not (learning := LearningCurves.of(result)).trials:
        return
    curves = [np.array(sorted(trial.reports)) for trial in learning.trials]
    leading = (
        curves[learning.trials.index(learning.best)] if learning.best else max(curves, key=len)
    )
    spaced = np.geomspace(1, len(leading), MOST_STEPS).round().astype(int) - 1
    peak = [learning.peak[0]] if learning.peak else []
    peaks = learning.best is not None and learning.best.best_step is not None
    steps = np.union1d(leading[spaced, 0], peak)
    table = [["step"], ["trials that got there"], ["their median"]]
    table += [[f"trial {learning.best.id}, the best"]] if learning.best else []
    for step in steps.tolist():
        there = [_at(curve, step) for curve in curves if curve[0, 0] <= step <= curve[-1, 0]]
        finite = [value for value in there if math.isfinite(value)] or [math.nan]
        own = f"{_at(leading, step):.4g}" + " (its best)" * (step in peak and peaks)
        cells = [f"{step:.12g}", str(len(there)), f"{np.median(finite):.4g}", own]
        for row, cell in zip(table, cells, strict=False):
            row.append(cell)
    echo("\n" + textwrap.fill(f"Learning curves: {learning.summary()}", PRINTED_WIDTH))
    print_table(table)


def _at(curve: np.ndarray, step: float) -> float:
    """Its latest report by then."""
    return float(curve[curve[:, 0].searchsorted(step, "right") - 1, 1])
