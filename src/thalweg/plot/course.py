"""Plots of what a run did, which need no model."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from thalweg.base.multiobjective.kinds import Limit
from thalweg.base.result import with_error
from thalweg.plot import canvas, wishes
from thalweg.plot.canvas import ANSWER, CROSS, INFEASIBLE, MODEL, TRIAL, dots, hollow, plain
from thalweg.plot.findings import Findings, Source
from thalweg.plot.marks import PARTIAL, Course, unusual

MOST_PATHS, MOST_ANSWERS, MOST_CONSTRAINTS = 12, 30, 12
# Values that span more get a log axis where only the lowest matter: χ², or with unfinished trials.
STEEP_RATIO = 3
STRETCHES, LEAST_STRETCH = 40, 8  # of the run, and the trials in each, for the typical value


def progress(source: Source, *, goal: str | int | None = None, ax: Axes | None = None) -> Figure:
    """Each trial's value, the best so far, and the value expected at the answer.

    Failures, pending trials and values off the scale are marked along the edge. Where trials have
    costs, they are drawn against what had been spent.

    Parameters
    ----------
    source
        `Findings`, or whatever those take; so for each plot of a run.
    goal
        Of a run with goals, the name or position of one. Left out, the first to optimise.
    ax
        Where to draw. Left out, on a new pyplot figure.
    """
    run = Findings.of(source, goal)
    figure, ax = canvas.single(ax, canvas.WIDTH, 3.4)
    course = Course.of(run, by_cost=True)
    inside = _value_axis(ax, run) if run.valued.any() else run.valued
    for marked, label, look in [(run.plain, run.noun, {}), *unusual(run)]:
        course.mark(ax, run.values, inside & marked, label, **look)
    if not run.paired:
        _trends(ax, run, course)
    course.off_scale(ax, run.values, inside)
    wishes.draw(ax, "y", run.kind)
    for marked, label, look in (
        (run.failed, "failed", CROSS),
        (run.pending, "pending", hollow(TRIAL)),
    ):
        canvas.on_edge(ax, course.at[course.some(marked)], not run.maximize, label, **look)
    course.lay_out(ax)
    course.shade_plates(ax)
    ax.set_ylabel("advantage of plus" if run.paired else wishes.label(run.objective, run.kind))
    ax.grid(axis="y", color=canvas.FAINT)
    canvas.legend(figure, [ax])
    return figure


def _value_axis(ax: Axes, run: Findings) -> np.ndarray:
    """Set the limits, which always hold the best value, and return which trials lie within."""
    values = run.values[run.valued]
    whole = run.values[run.measured] if run.measured.any() else values
    answer = [run.result.fun] if np.isfinite(run.result.fun) and not run.paired else []
    needed = np.array([_best_so_far(run, whole)[-1], *answer])
    ratio = STEEP_RATIO if run.calibration or len(whole) < len(values) else canvas.LOG_RATIO
    if (
        not (run.maximize or wishes.marks(run.kind))
        and needed.min() > 0
        and np.quantile(values, 0.9) > ratio * needed.min()
    ):
        logs = np.log(np.append(values[values > 0], needed.min()))
        top = (
            canvas.usual_range(logs)[1] if len(whole) < len(values) else logs.max()
        )  # some diverge
        low, high = np.exp(canvas.padded(logs.min(), top))
        ax.set_yscale("log")
        canvas.log_ticks(ax.yaxis, low, high)
    else:
        # The start of a run is a small share of it, but is what its progress is measured from.
        start = canvas.usual_range(values[: 4 * LEAST_STRETCH])
        ends = np.concatenate(
            [canvas.usual_range(values), canvas.usual_range(whole), start, needed]
        )
        low, high = canvas.padded(*wishes.reaching(run.kind, ends.min(), ends.max()))
    ax.set_ylim(low, high)
    return (run.values >= low) & (run.values <= high)


def _best_so_far(run: Findings, values: np.ndarray) -> np.ndarray:
    losses = wishes.losses(run.kind, values)
    records = np.arange(len(values)) * (losses == np.minimum.accumulate(losses))
    return values[np.maximum.accumulate(records)]


def _trends(ax: Axes, run: Findings, course: Course) -> None:
    good, result = run.contending, run.result
    ids, values, noisy = course.at[good], run.values[good], result.noise > 0
    if len(ids) and not isinstance(run.kind, Limit):
        best = _best_so_far(run, values)
        steps = np.flatnonzero(np.diff(best, prepend=np.nan) != 0)
        x, y = np.append(ids[steps], course.at[-1]), np.append(best[steps], best[-1])
        label = "best measurement" if noisy else "best so far"
        ax.step(x, y, where="post", color=MODEL, lw=1 if noisy else 2, label=label)
    # A search has no typical value along a front, or where it probes a simulator's slopes.
    settles = not (run.calibration or (run.goals and len(run.goals.optimised) > 1))
    if noisy and settles and (count := min(len(ids) // LEAST_STRETCH, STRETCHES)) > 3:
        spaced = np.geomspace if course.log else np.linspace
        cuts = np.unique(spaced(len(ids) ** 0.5, len(ids), count)[:-1].astype(int))
        medians = ([np.median(part) for part in np.split(v, cuts)] for v in (ids, values))
        ax.plot(*medians, color=canvas.INK, lw=1.8, label="running median")
    if np.isfinite(result.fun) and len(ids):
        ax.axhline(result.fun, color=ANSWER, lw=1.3, ls="--", label="expected at the answer")
        if 0 < (reach := canvas.BAND * result.fun_err) < np.inf:
            ax.axhspan(result.fun - reach, result.fun + reach, color=ANSWER, alpha=0.15, lw=0)


def paths(
    source: Source, parameters: Sequence[str | int] | None = None, *, figure: Figure | None = None
) -> Figure:
    """The values that each parameter took, trial by trial: flat ends mean that it has settled.

    `parameters` are names or indices; left out, the 12 that matter most. An empty `figure` is
    resized and drawn on, in place of a new pyplot one.
    """
    run = Findings.of(source)
    columns = run.columns(run.leading(MOST_PATHS) if parameters is None else parameters)
    ticks = max(min(len(run.scales[j].options), canvas.MOST_TICKS) for j in columns)
    figure, axes = canvas.panels(figure, len(columns), max(1.8, 0.5 + 0.15 * ticks), 3)
    course, bad = Course.of(run), run.bad[run.drawn]
    at = course.at[run.drawn]
    for ax, j in zip(axes, columns, strict=True):
        values = (scale := run.axis(j)).placed(run.points[:, j])
        good, failed = (marked & ~np.isnan(values) for marked in (~bad, bad))
        dots(ax, at[good], values[good], "middle of a pair" if run.paired else run.noun)
        dots(ax, at[failed], values[failed], run.bad_label, **CROSS)
        if not math.isnan(run.x[j]):
            ax.axhline(scale.placed(run.x[j]), color=ANSWER, lw=1.3, ls="--", label="answer")
        canvas.lay_out(ax, "y", scale)
        course.lay_out(ax, 4)
        ax.set_ylabel(canvas.axis_label(scale, 20))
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
    course, partial = Course.of(run), run.stopped | run.coarse
    for ax, k in zip(axes, np.sort(often), strict=True):
        name, kind, values = limits[k]
        ends = [*canvas.usual_range(values[np.isfinite(values)]), *wishes.marks(kind)]
        ax.set_ylim(canvas.padded(min(ends), max(ends)))
        inside = (values >= min(ends)) & (values <= max(ends))
        course.mark(ax, values, inside & ~partial & ~broken[k], "met")
        course.mark(ax, values, inside & ~partial & broken[k], "broken", **hollow(INFEASIBLE))
        course.mark(ax, values, inside & partial, "stopped or coarse", **hollow(PARTIAL))
        course.off_scale(ax, values, inside)
        wishes.draw(ax, "y", kind)
        ax.set_ylabel(wishes.label(name, kind, 20))
        course.lay_out(ax, 4 if len(axes) > 1 else 9)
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
        ax.text(0.5, line + 0.16, plain(scale.condition, 50), ha="center", va="top", size="x-small")
        ax.text(1.04, line, plain(answer_text(run, j)), va="center")
    ax.set_yticks(range(len(columns)), [plain(run.scales[j].name) for j in columns])
    ax.set(xticks=[], xlim=(-0.03, 1.03), ylim=(len(columns) - 0.4, -0.5))
    ax.tick_params(length=0, labelsize="medium")
    ax.spines[:].set_visible(False)
    return figure


def answer_text(run: Findings, j: int) -> str:
    scale, value, error = run.scales[j], float(run.x[j]), float(run.x_err[j])
    if math.isnan(value):
        return "not used"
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
