"""Plots of what the data say of a fit's parameters."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from thalweg.plot import canvas
from thalweg.plot.canvas import ANSWER, BAND, MODEL, TRIAL, plain
from thalweg.plot.fitted import MOST_ESTIMATES, FitSource, Fitted, ShownParameter

REACH = 4.0  # standard errors; an interval that goes further ends in an arrow


def intervals(
    source: FitSource, parameters: Sequence[str | int] | None = None, *, ax: Axes | None = None
) -> Figure:
    """Each parameter's 95% interval and standard error, on a scale of that error.

    The intervals are profiles, so the model or the density is called again. A fit so large that
    this would take more than a few seconds gets the Gaussian's, and the legend says so.

    Parameters
    ----------
    source
        The result of `curve_fit`, `least_squares` or `laplace`; or a calibration's result,
        `Optimizer` or study.
    parameters
        Names or indices; left out, the first 20 that are not fixed.
    """
    fitted = Fitted.of(source)
    estimates = [fitted.estimate(j) for j in fitted.columns(parameters, fitted.varied)]
    figure, ax = canvas.single(ax, *intervals_size(len(estimates)))
    for z in (-BAND, 0, BAND):
        ax.axvline(z, color=canvas.FAINT, lw=1, zorder=0)
    for line, estimate in enumerate(estimates):
        _interval(ax, line, estimate, "95% interval" if fitted.profiled else "95% of the Gaussian")
        text = f"{estimate}, {estimate.remark}" if estimate.remark else str(estimate)
        ax.text(1.01, line, text, va="center", transform=ax.get_yaxis_transform())
    ax.set_yticks(range(len(estimates)), [plain(estimate.name) for estimate in estimates])
    ax.set(xlim=(-1.45 * REACH, 1.45 * REACH), ylim=(len(estimates) - 0.4, -0.6))
    ax.set(xticks=np.arange(-REACH, REACH + 1, 2), xlabel="standard errors from the estimate")
    ax.tick_params(axis="y", length=0, labelsize="medium")
    ax.spines["left"].set_visible(False)
    canvas.legend(figure, [ax])
    return figure


def intervals_size(count: int) -> tuple[float, float]:
    return canvas.WIDTH, 1 + 0.34 * count


def _interval(ax: Axes, line: int, estimate: ShownParameter, name: str) -> None:
    offsets = np.array([estimate.low, estimate.high]) - estimate.value
    if usual := 0 < estimate.std < math.inf:
        ends = offsets / estimate.std
        look: dict[str, Any] = {"lw": 7, "solid_capstyle": "butt", "label": "one standard error"}
        ax.plot(np.clip([-1, 1], *ends), [line] * 2, color=MODEL, zorder=2.5, **look)
    else:  # with no error to measure it by, it fills the line
        ends = offsets * REACH / (abs(offsets[np.isfinite(offsets)]).max(initial=0) or 1)
    shown = ends.clip(-REACH, REACH)
    name = name if usual else f"{name}, not to scale"
    ax.plot(shown, [line] * 2, color=MODEL, lw=1.8, ls="-" if usual else ":", label=name)
    ax.plot(0, line, "|", color=ANSWER, mew=2, ms=13, zorder=3)
    for side, end, at, text in zip((-1, 1), ends, shown, estimate.ends(), strict=True):
        if abs(end) > 1.001 * REACH:
            ax.plot(at, line, "<" if side < 0 else ">", color=MODEL, ms=6)
        if text:
            look = {"ha": "right" if side < 0 else "left", "va": "center", "size": "small"}
            ax.text(at + 0.15 * side, line, text, color=TRIAL, **look)


def correlations(
    source: FitSource, parameters: Sequence[str | int] | None = None, *, ax: Axes | None = None
) -> Figure:
    """The correlation of each pair of parameters. Near ±1, one can make up for the other.

    It takes what `intervals` does. Of more than 20 parameters, the most correlated are drawn.
    """
    fitted = Fitted.of(source)
    fit, columns = fitted.with_errors(), fitted.columns(parameters, correlated(fitted))
    if len(columns) < 2:
        raise ValueError("correlations need two parameters with a finite error")
    figure, ax = canvas.single(ax, *correlations_size(len(columns)))
    table = fit.correlation[np.ix_(columns[1:], columns[:-1])]
    table[np.triu_indices(len(table), 1)] = np.nan
    texts, names = [[*map(correlation_text, row)] for row in table], [fit.names[j] for j in columns]
    canvas.heatmap(ax, table, texts, names[1:], names[:-1], cmap="RdBu", vmin=-1.2, vmax=1.2)
    return figure


def correlations_size(count: int) -> tuple[float, float]:
    return min(2.5 + 0.8 * count, canvas.WIDTH), 1 + 0.32 * count


def correlated(fitted: Fitted) -> list[int]:
    """The parameters with a finite error, or of many, those with the strongest correlations."""
    fit = fitted.with_errors()
    known = np.array([j for j in fitted.varied if np.isfinite(fit.std.flat[j])], int)
    strongest = abs(fit.correlation[np.ix_(known, known)] - np.eye(len(known))).max(0, initial=0)
    return np.sort(known[np.argsort(-strongest, kind="stable")[:MOST_ESTIMATES]]).tolist()


def correlation_text(value: float) -> str:
    """With the digits that tell it from ±1, up to four."""
    places = next((n for n in (2, 3) if abs(round(value, n)) < 1), 4)
    return f"{round(value, places) + 0:.{places}f}".replace("-", "−")
