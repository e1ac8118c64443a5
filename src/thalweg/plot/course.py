"""Plots of what a run did, which need no model."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from thalweg.base.multiobjective.kinds import Limit
from thalweg.base.result import with_error
from thalweg.plot import canvas, wishes
from thalweg.plot.canvas import ANSWER, CROSS, INFEASIBLE, MODEL, TRIAL, dots, hollow, plain
from thalweg.plot.findings import MOST_DRAWN, Findings, Source

MOST_PATHS, MOST_ANSWERS, MOST_CONSTRAINTS = 12, 30, 12
MISFIT_RATIO = 3  # a χ² that spans more gets a log axis: only its lowest values matter
STRETCHES, LEAST_STRETCH = 40, 8  # of the run, and the trials in each, for the typical value


def progress(source: Source, *, goal: str | int | None = None, ax: Axes | None = None) -> Figure:
    """Each trial's value, the best so far, and the value expected at the answer.

    Failures, pending trials and values off the scale are marked along the edge.

    Parameters
    ----------
    source
        A `Result`, an `Optimizer`, the path of a study, or `Findings`; so for each plot of a run.
    goal
        Of a run with goals, the name or position of one. Left out, the first to optimise.
    ax
        Where to draw. Left out, on a new pyplot figure.
    """
    run = Findings.of(source, goal)
    figure, ax = canvas.single(ax, canvas.WIDTH, 3.4)
    inside = _value_axis(ax, run) if run.measured.any() else run.measured
    _mark(ax, run, run.values, inside & ~run.infeasible, "comparison" if run.paired else "trial")
    _mark(ax, run, run.values, inside & run.infeasible, "infeasible", **hollow(INFEASIBLE))
    if not run.paired:
        _trends(ax, run)
    shown = run.some(np.isfinite(run.values) & ~inside, MOST_DRAWN, early=_long(run))
    canvas.off_scale(ax, shown, run.values[shown])
    wishes.draw(ax, "y", run.kind)
    worse = not run.maximize
    for marked, label, look in (
        (run.failed, "failed", CROSS),
        (run.pending, "pending", hollow(TRIAL)),
    ):
        canvas.on_edge(ax, run.some(marked, MOST_DRAWN, early=_long(run)), worse, label, **look)
    trial_axis(ax, run)
    ax.set_ylabel("advantage of plus" if run.paired else wishes.label(run.objective, run.kind))
    ax.grid(axis="y", color=canvas.FAINT)
    canvas.legend(figure, [ax])
    return figure


def _long(run: Findings) -> bool:
    """Whether the trials get a log axis, on which the start of the run can still be seen."""
    return len(run.trials) > MOST_DRAWN and not run.paired


def _mark(
    ax: Axes, run: Findings, heights: np.ndarray, marked: np.ndarray, label: str, **look: object
) -> None:
    chosen = run.some(marked, 2 * MOST_DRAWN, early=_long(run))
    dots(ax, chosen, heights[chosen], label, **look)


def _value_axis(ax: Axes, run: Findings) -> np.ndarray:
    """Set the limits, which always hold the best value, and return which trials lie within."""
    values = run.values[run.measured]
    answer = [run.result.fun] if np.isfinite(run.result.fun) and not run.paired else []
    needed = np.array([_best_so_far(run, values)[-1], *answer])
    ratio = MISFIT_RATIO if run.calibration else canvas.LOG_RATIO
    if (
        not (run.maximize or wishes.marks(run.kind))
        and needed.min() > 0
        and np.quantile(values, 0.9) > ratio * needed.min()
    ):
        low, high = np.exp(canvas.padded(*np.log([needed.min(), values.max()])))
        ax.set_yscale("log")
        canvas.log_ticks(ax.yaxis, low, high)
    else:
        # The start of a run is a small share of it, but is what its progress is measured from.
        start = canvas.usual_range(values[: 4 * LEAST_STRETCH])
        ends = np.concatenate([canvas.usual_range(values), start, needed])
        low, high = canvas.padded(*wishes.reaching(run.kind, ends.min(), ends.max()))
    ax.set_ylim(low, high)
    return (run.values >= low) & (run.values <= high)


def _best_so_far(run: Findings, values: np.ndarray) -> np.ndarray:
    losses = wishes.losses(run.kind, values)
    records = np.arange(len(values)) * (losses == np.minimum.accumulate(losses))
    return values[np.maximum.accumulate(records)]


def _trends(ax: Axes, run: Findings) -> None:
    good, result = run.measured & ~run.infeasible, run.result
    ids, values, noisy = np.flatnonzero(good), run.values[good], result.noise > 0
    if len(ids) and not isinstance(run.kind, Limit):
        best = _best_so_far(run, values)
        steps = np.flatnonzero(np.diff(best, prepend=np.nan) != 0)
        x, y = np.append(ids[steps], len(run.trials) - 1), np.append(best[steps], best[-1])
        label = "best measurement" if noisy else "best so far"
        ax.step(x, y, where="post", color=MODEL, lw=1 if noisy else 2, label=label)
    # A search has no typical value along a front, or where it probes a simulator's slopes.
    settles = not (run.calibration or (run.goals and len(run.goals.optimised) > 1))
    if noisy and settles and (count := min(len(ids) // LEAST_STRETCH, STRETCHES)) > 3:
        spaced = np.geomspace if _long(run) else np.linspace
        cuts = np.unique(spaced(len(ids) ** 0.5, len(ids), count)[:-1].astype(int))
        medians = ([np.median(part) for part in np.split(v, cuts)] for v in (ids, values))
        ax.plot(*medians, color=canvas.INK, lw=1.8, label="running median")
    if np.isfinite(result.fun) and len(ids):
        ax.axhline(result.fun, color=ANSWER, lw=1.3, ls="--", label="expected at the answer")
        if 0 < (reach := canvas.BAND * result.fun_err) < np.inf:
            ax.axhspan(result.fun - reach, result.fun + reach, color=ANSWER, alpha=0.15, lw=0)


def trial_axis(ax: Axes, run: Findings, ticks: int = 9) -> None:
    last = max(len(run.trials) - 1, 1)
    if _long(run):
        ax.set_xscale("symlog", linthresh=10, linscale=0.5)
        ax.set_xticks([0, *10 ** np.arange(1, math.log10(last + 2), 1 if ticks > 4 else 2)])
        ax.set_xlim(-1, 1.2 * last)
    else:
        ax.xaxis.set_major_locator(MaxNLocator(ticks, integer=True, steps=[1, 2, 5, 10]))
        ax.set_xlim(canvas.padded(0, last, 0.02))
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    ax.set_xlabel("comparison" if run.paired else "trial")


def paths(
    source: Source, parameters: Sequence[str | int] | None = None, *, figure: Figure | None = None
) -> Figure:
    """The values that each parameter took, trial by trial: flat ends mean that it has settled.

    `parameters` are names or indices; left out, the 12 that matter most. An empty `figure` is
    resized and drawn on, in place of a new pyplot one.
    """
    run = Findings.of(source)
    columns = run.columns(run.leading(MOST_PATHS) if parameters is None else parameters)
    figure, axes = canvas.panels(figure, len(columns), 1.8, 3)
    ids, bad = run.drawn, run.bad[run.drawn]
    for ax, j in zip(axes, columns, strict=True):
        values = run.scales[j].wrapped(run.points[:, j])
        dots(ax, ids[~bad], values[~bad], "middle of a pair" if run.paired else "trial")
        dots(ax, ids[bad], values[bad], run.bad_label, **CROSS)
        ax.axhline(run.x[j], color=ANSWER, lw=1.3, ls="--", label="answer")
        canvas.lay_out(ax, "y", run.scales[j])
        trial_axis(ax, run, 4)
        ax.set_ylabel(plain(run.scales[j].name, 20))
        ax.set_xlabel(ax.get_xlabel() if ax in axes[-3:] else "")
    canvas.legend(figure, axes)
    return figure


def constraints(source: Source, *, figure: Figure | None = None) -> Figure:
    """Each limit and measured constraint, trial by trial, up to the 12 broken most often."""
    run = Findings.of(source)
    if not (limits := [own for own in run.limits if np.isfinite(own[2]).any()]):
        raise ValueError("this run has no measured constraints or limits")
    broken = np.array([kind.excess(kind.sign * values) > 0 for _, kind, values in limits])
    often = np.argsort(-broken.sum(1), kind="stable")[:MOST_CONSTRAINTS]
    figure, axes = canvas.panels(figure, len(often), 1.9, 3)
    for ax, k in zip(axes, np.sort(often), strict=True):
        name, kind, values = limits[k]
        ends = [*canvas.usual_range(values[np.isfinite(values)]), *wishes.marks(kind)]
        ax.set_ylim(canvas.padded(min(ends), max(ends)))
        inside = (values >= min(ends)) & (values <= max(ends))
        _mark(ax, run, values, inside & ~broken[k], "met")
        _mark(ax, run, values, inside & broken[k], "broken", **hollow(INFEASIBLE))
        shown = run.some(np.isfinite(values) & ~inside, MOST_DRAWN)
        canvas.off_scale(ax, shown, values[shown])
        wishes.draw(ax, "y", kind)
        ax.set_ylabel(wishes.label(name, kind, 20))
        trial_axis(ax, run, 4 if len(axes) > 1 else 9)
    canvas.legend(figure, axes)
    return figure


def answer(
    source: Source, parameters: Sequence[str | int] | None = None, *, ax: Axes | None = None
) -> Figure:
    """Where the answer lies in each parameter's range, with a bar of one standard error.

    `parameters` are names or indices; left out, the 30 that matter most.
    """
    run = Findings.of(source)
    columns = run.columns(run.leading(MOST_ANSWERS) if parameters is None else parameters)
    figure, ax = canvas.single(ax, 7, 0.6 + 0.42 * len(columns))
    for line, j in enumerate(columns):
        scale = run.scales[j]
        ax.plot([0, 1], [line, line], color=canvas.FAINT, lw=5, solid_capstyle="round")
        for stretch in error_bar(run, j):
            ax.plot(stretch, [line, line], color=MODEL, lw=5, solid_capstyle="butt")
        ax.plot(scale.to_unit(run.x[j]), line, "|", color=ANSWER, mew=2, ms=13)
        for end, value, align in ((0, scale.low, "left"), (1, scale.high, "right")):
            text = "" if scale.options else f"{value:.4g}"
            ax.text(end, line + 0.16, text, ha=align, va="top", size="x-small", color=TRIAL)
        ax.text(1.04, line, plain(answer_text(run, j)), va="center")
    ax.set_yticks(range(len(columns)), [plain(run.scales[j].name) for j in columns])
    ax.set(xticks=[], xlim=(-0.03, 1.03), ylim=(len(columns) - 0.4, -0.5))
    ax.tick_params(length=0, labelsize="medium")
    ax.spines[:].set_visible(False)
    return figure


def answer_text(run: Findings, j: int) -> str:
    scale, value, error = run.scales[j], float(run.x[j]), float(run.x_err[j])
    if not 0 < error < np.inf:
        return scale.text(value)
    return with_error(scale.text(value) if scale.step else value, error)


def error_bar(run: Findings, j: int) -> list[tuple[float, float]]:
    """The stretches of a parameter's scale, from 0 to 1, within a standard error of the answer."""
    scale, value, error = run.scales[j], run.x[j], run.x_err[j]
    if not (error > 0 and scale.free):
        return []
    width = scale.straight(scale.high) - scale.straight(scale.low)
    centre, reach = scale.to_unit(value), (error / value if scale.log else error) / width
    turns = (-1, 0, 1) if scale.periodic else (0,)
    ends = [(max(centre + turn - reach, 0), min(centre + turn + reach, 1)) for turn in turns]
    return [(start, stop) for start, stop in ends if start < stop]
