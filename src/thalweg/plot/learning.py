"""Learning curves: what each trial reported on its way."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from thalweg.base.trial import Trial
from thalweg.plot import canvas
from thalweg.plot.canvas import ANSWER, CROSS, FAILED, MODEL, STAR, dots
from thalweg.plot.findings import Findings, Source
from thalweg.plot.marks import PARTIAL
from thalweg.running import learning_curves as endings
from thalweg.running.learning_curves import ending

MOST_CURVES, MOST_POINTS = 1000, 150  # of each ending, and along one curve
LOG_RATIO = 8  # of the highest loss to the lowest, from which a linear axis hides the finish
EARLY = 1 / 20  # of the steps: where most trials end before it, the steps get a log axis
COARSE = "at a coarser level"
LOOKS: dict[str, dict[str, Any]] = {
    COARSE: {"color": "#b9a88c", "zorder": 1},
    endings.STOPPED: {"color": PARTIAL, "zorder": 1.1},
    endings.FAILED: {"color": FAILED, "zorder": 1.2},
    endings.RUNNING: {"color": "#2e8b57", "zorder": 1.4, "linestyle": "--"},
    endings.FINISHED: {"color": MODEL, "zorder": 1.3},
}


def curves(source: Source, *, ax: Axes | None = None) -> Figure:
    """What each trial reported at each step, with the best one marked at its best step.

    A dot ends a curve that was stopped early, and a cross one that failed or turned NaN.
    """
    run = Findings.of(source)
    if not (learning := run.learning).trials:
        raise ValueError("no trial has reported values on its way")
    figure, ax = canvas.single(ax, canvas.WIDTH, 3.8)
    kinds = np.array([COARSE if run.coarse[t.id] else ending(t) for t in learning.trials])
    chosen = {name: run.some(kinds == name, MOST_CURVES).tolist() for name in LOOKS}
    lines = {name: [_line(learning.trials[i]) for i in own] for name, own in chosen.items()}
    best = None if learning.best is None else _line(learning.best, learning.peak)
    _lay_out(ax, [line for own in lines.values() for line in own], best, learning.maximize)
    for name, own in lines.items():
        _draw(ax, own, name, [learning.trials[i] for i in chosen[name]], learning.maximize)
    if learning.best is not None and best is not None and (peak := learning.peak) is not None:
        ax.plot(*best.T, color="white", lw=4, zorder=3)
        ax.plot(*best.T, color=ANSWER, lw=2, zorder=3, label=f"trial {learning.best.id}")
        step = f"{'best' if learning.best.best_step is not None else 'ends'} at step {peak[0]:g}"
        ax.plot(*peak, ls="", label=step, zorder=4, clip_on=False, **STAR)
    ax.set(xlabel="step", ylabel=f"{canvas.plain(run.objective)}, as reported")
    ax.grid(axis="y", color=canvas.FAINT)
    canvas.legend(figure, [ax])
    return figure


def _line(trial: Trial, peak: tuple[float, float] | None = None) -> np.ndarray:
    """Its steps and values, (m, 2), with NaN for gaps. A long one is thinned."""
    line = np.array(trial.reports, float)
    line[~np.isfinite(line)] = np.nan
    if len(line) > MOST_POINTS:
        spaced = [f(1, len(line), MOST_POINTS // 2) for f in (np.linspace, np.geomspace)]
        kept = np.isin(np.arange(1, len(line) + 1), np.round(spaced))
        line = line[kept | (line[:, 0] == (peak or [np.nan])[0])]
    return line[line[:, 0].argsort(kind="stable")]


def _lay_out(ax: Axes, lines: list[np.ndarray], best: np.ndarray | None, maximize: bool) -> None:
    """From where curves usually begin to where the good ones end, whatever spikes there are."""
    steps = np.array([line[[0, -1], 0] for line in lines])
    first, last = steps.min(), steps.max()
    if first >= 0 and np.median(steps[:, 1] - first) < EARLY * (last - first) and last > 1 / EARLY:
        unit = steps[steps > 0].min()
        ax.set_xscale("symlog", linthresh=unit, linscale=0.3)
        ax.set_xticks([0, *10.0 ** np.arange(math.ceil(math.log10(unit)), math.log10(last) + 1)])
        ax.xaxis.set_major_formatter("{x:,.10g}")
        ax.set_xlim(first - unit / 8, 1.15 * last)
    else:
        ax.xaxis.set_major_locator(MaxNLocator(9, integer=last >= 2, steps=[1, 2, 5, 10]))
        ax.set_xlim(canvas.padded(first, last, 0.02))
    sign = -1 if maximize else 1
    if not (losses := [own for line in lines if len(own := sign * _finite(line))]):
        return
    # A curve's three lowest values have a middle one that is no lone spike.
    lowest = np.array([np.sort(own)[min(1, (len(own) - 1) // 2)] for own in losses])
    low = canvas.usual_range(lowest)[0]
    high = max(np.median([own[0] for own in losses]), np.quantile(lowest, 0.8, method="lower"))
    if best is not None and len(own := sign * _finite(best)):
        low, high = min(low, own.min()), max(high, np.median(own))
    if not maximize and 0 < LOG_RATIO * low < high:
        ax.set_yscale("log")
        ax.set_ylim(*(ends := np.exp(canvas.padded(*np.log([low, high])))))
        canvas.log_ticks(ax.yaxis, *ends)
    else:
        ax.set_ylim(*sorted(sign * end for end in canvas.padded(low, high)))


def _finite(line: np.ndarray) -> np.ndarray:
    return line[np.isfinite(line[:, 1]), 1]


def _draw(
    ax: Axes, lines: list[np.ndarray], name: str, trials: list[Trial], maximize: bool
) -> None:
    if not (count := len(lines)):
        return
    look, (low, high) = LOOKS[name], ax.get_ylim()
    # Values like 1e300 overflow the drawing, and a log axis has no place for negative ones.
    reach = (low / 1e3, high * 1e3) if ax.get_yscale() == "log" else canvas.padded(low, high, 1e3)
    segments = [np.column_stack([line[:, 0], line[:, 1].clip(*reach)]) for line in lines]
    fading = {
        "linewidths": np.interp(count, [10, 300], [1.2, 0.6]),
        "alpha": min(2.2 / count**0.4, 0.9),
    }
    drawn = LineCollection(segments, rasterized=count > canvas.MOST_VECTOR / 3, **look, **fading)
    ax.add_collection(drawn, autolim=False)
    ax.plot([], [], color=look["color"], ls=look.get("linestyle", "-"), label=f"{name} ({count:,})")
    ends = np.array([line[np.isfinite(line[:, 1]).cumsum().argmax()] for line in lines])
    heights = np.nan_to_num(ends[:, 1], nan=low if maximize else high).clip(low, high)
    broken = np.array([np.isnan(line[-1, 1]) for line in lines]) | (name == endings.FAILED)
    ended = ~broken & (heights == ends[:, 1])
    ended &= [t.stopped or len(t.reports) == 1 for t in trials]
    canvas.off_scale(ax, *ends[~broken].T)
    size = np.interp(count, [10, 300], [4, 2.5])
    dots(ax, ends[ended, 0], heights[ended], color=look["color"], ms=size, clip_on=False)
    dots(ax, ends[broken, 0], heights[broken], "failed or NaN", clip_on=False, **CROSS)
