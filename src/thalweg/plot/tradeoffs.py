"""Plots of a run with several goals: its front, and how that grew."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from thalweg.base.multiobjective.front import Tradeoff
from thalweg.base.multiobjective.goals import Goals
from thalweg.base.multiobjective.kinds import Limit
from thalweg.plot import canvas, wishes
from thalweg.plot.canvas import ANSWER, INFEASIBLE, MODEL, STAR, TRIAL, dots, hollow
from thalweg.plot.findings import MOST_DRAWN, Findings, Source
from thalweg.plot.marks import Course
from thalweg.plot.scales import Scale
from thalweg.plot.sources import as_numbers
from thalweg.space.parameters import Real

MOST_TRADEOFFS, MOST_PAIRS = 500, 6
MOST_BARRED = 100  # trade-offs; the error bars of more merge into a smear, so only some get one
VOLUME_STEPS = 100  # each takes long with many goals, and more would not show
AROUND = 1.5  # times the front's extent: trials further from it are left out of view
FRONT = "front"  # the label of the artists that hold the trade-offs, in their order


class ShownFront(NamedTuple):
    """The m trade-offs that are drawn, with their `values` and `errors`, (m, k).

    Of a large front they are an even sample, with the `answer` and the best in each goal.
    """

    points: list[Tradeoff]
    values: np.ndarray
    errors: np.ndarray
    answer: int | None

    @classmethod
    def of(cls, run: Findings) -> Self:
        whole = run.with_goals()
        front, kinds = whole.front, whole.goals.kinds
        if not front:
            return cls([], front.values, front.errors, None)
        answer = np.nansum(abs(front.values - as_numbers(whole.values)), axis=1).argmin()
        rows = np.arange(len(front))
        if len(rows) > MOST_TRADEOFFS:
            best = [wishes.losses(*own).argmin() for own in zip(kinds, front.values.T, strict=True)]
            even = np.linspace(0, len(rows) - 1, MOST_TRADEOFFS - len(best) - 1).astype(int)
            rows = np.unique([*even, *best, answer])
        points, place = [front[i] for i in rows.tolist()], int(rows.searchsorted(answer))
        return cls(points, front.values[rows], front.errors[rows], place)


def front(
    source: Source, goals: Sequence[str | int] | None = None, *, figure: Figure | None = None
) -> Figure:
    """The best trade-offs between pairs of goals, with one standard error, among the trials.

    Each pair of the `goals`, given by name or position, gets a panel. Left out, up to 6 pairs are
    drawn: of the goals to optimise those that conflict most, and each limit against the first.
    """
    run = Findings.of(source)
    whole, shown = run.with_goals(), ShownFront.of(run)
    chosen = pairs_of(run, shown) if goals is None else [*combinations(run.goal_columns(goals), 2)]
    if not chosen:
        raise ValueError("a front needs two goals that have been measured")
    figure, axes = canvas.panels(figure, len(chosen), 3.0 if len(chosen) < 4 else 2.9, 3)
    answer, good = as_numbers(whole.values), ~run.infeasible
    for ax, pair in zip(axes, map(list, chosen), strict=True):
        both = np.all([run.for_goal(j).measured for j in pair], axis=0)
        for side, j in zip("xy", pair, strict=True):
            canvas.lay_out(
                ax,
                side,
                _scale(run, shown, j),
                0.06,
                room=2 if len(chosen) < 3 or side == "y" else 1,
            )
            getattr(ax, f"set_{side}label")(
                wishes.label(whole.goals.names[j], whole.goals.kinds[j])
            )
            wishes.draw(ax, side, whole.goals.kinds[j])
        x, y = run.outcomes[:, pair].T
        limit = np.any([run.for_goal(j).censored for j in pair], axis=0)
        for marked, label, look in (
            (good & ~limit, run.noun, {"color": "#b3bec7"}),
            (good & limit, "only a limit is known", hollow(TRIAL) | {"marker": "d"}),
            (~good, run.infeasible_label, hollow(INFEASIBLE)),
        ):
            some = run.some(both & marked, MOST_DRAWN)
            dots(ax, x[some], y[some], label, zorder=1, **look)
        _tradeoffs(ax, whole.goals, shown, pair)
        balanced = "balanced answer" if len(shown.points) > 1 else "answer"
        ax.plot(
            *answer[pair], ls="", zorder=4, label=balanced if shown.points else "nearest", **STAR
        )
        low, high = np.transpose([ax.get_xlim(), ax.get_ylim()])
        measured = run.outcomes[both][:, pair]
        if hidden := ((measured < low) | (measured > high)).any(1).sum():
            note = f"{hidden:,} {run.noun}{'s' * int(hidden > 1)} out of view"
            ax.text(1, 0.01, note, ha="right", size="x-small", color=TRIAL, transform=ax.transAxes)
        ax.grid(color=canvas.FAINT, lw=0.6)
    canvas.legend(figure, axes)
    return figure


def pairs_of(run: Findings, shown: ShownFront) -> list[tuple[int, int]]:
    """The goals across and up in each panel."""
    goals = run.with_goals().goals
    measured = [j for j in run.leading_goals() if run.for_goal(j).measured.any()]
    optimised = [j for j in measured if j in goals.optimised]
    traded = [(b, a) for a, b in combinations(optimised, 2)]
    limited = [(j, measured[0]) for j in measured[1:] if j in goals.limits]
    room = MOST_PAIRS - min(len(limited), MOST_PAIRS // 3)
    if len(traded) > room and len(shown.points) > 2:
        losses = {j: wishes.losses(goals.kinds[j], shown.values[:, j]) for j in optimised}
        ranks = {j: own.argsort().argsort() for j, own in losses.items()}
        # The products of two rankings add up to the least where one is the other's reverse.
        traded.sort(key=lambda pair: ranks[pair[0]] @ ranks[pair[1]])
    return (traded[:room] + limited)[:MOST_PAIRS]


def _scale(run: Findings, shown: ShownFront, j: int, trials: bool = True) -> Scale:
    """Of a goal: all the front and the answer, and the `trials` near them."""
    one = run.for_goal(j)
    values, errors = shown.values[:, j], np.nan_to_num(shown.errors[:, j])
    own = np.hstack([values - errors, values + errors, one.result.fun])
    own, tried = own[np.isfinite(own)], one.values[one.measured]
    low, high = (own.min(), own.max()) if len(own) else canvas.usual_range(tried)
    log = len(own) > 0 and canvas.suits_log(own)
    if trials and len(tried):
        wide = len(values) > 2 and np.ptp(values) > 0 and j in run.with_goals().goals.optimised
        reach = AROUND * (high - low) if wide else math.inf
        least, most = canvas.usual_range(tried) if not log else (low / 3, 3 * high)
        near = tried[(tried >= max(least, low - reach)) & (tried <= min(most, high + reach))]
        low, high = near.min(initial=low), near.max(initial=high)
    low, high = wishes.reaching(one.kind, low, high)
    return Scale(one.objective, Real(), low, high, log=bool(log and low > 0))


def _tradeoffs(ax: Axes, goals: Goals, shown: ShownFront, pair: list[int]) -> None:
    values, errors = shown.values[:, pair], np.nan_to_num(shown.errors[:, pair])
    kinds = [goals.kinds[j] for j in pair]
    if set(pair) == set(goals.optimised) and all(wishes.ideal(kind) is None for kind in kinds):
        # The edge of what can be had: between two trade-offs, only the worse of each is known.
        x, y = values[wishes.losses(kinds[0], values[:, 0]).argsort()].T
        ax.step(x, y, where="post", color=MODEL, lw=1, alpha=0.5)
    if errors.any():
        some = slice(None, None, math.ceil(len(values) / MOST_BARRED))
        (x, y), (across, up) = values[some].T, errors[some].T
        ax.errorbar(x, y, up, across, "none", ecolor=MODEL, lw=0.9, label="one standard error")
    size = np.interp(len(values), [20, 300], [5.5, 3])
    dots(ax, values[:, 0], values[:, 1], FRONT, color=MODEL, alpha=1, ms=size)


def parallel(
    source: Source, goals: Sequence[str | int] | None = None, *, ax: Axes | None = None
) -> Figure:
    """Parallel coordinates: each trade-off of the front is a line across an axis for each goal.

    Up is better, unless a goal has a target or a range. Lines that cross show a conflict, and
    their colour follows the first axis. `goals` are names or positions; left out, the first 12.
    """
    run = Findings.of(source)
    whole, shown = run.with_goals(), ShownFront.of(run)
    if shown.answer is None:
        raise ValueError("there is no front to draw: no trial meets the limits")
    columns = run.leading_goals() if goals is None else run.goal_columns(goals)
    if len(columns := [j for j in columns if np.isfinite(shown.values[:, j]).all()]) < 2:
        raise ValueError("parallel coordinates need two goals that have been measured")
    figure, ax = canvas.single(ax, canvas.WIDTH, 4)
    heights = np.column_stack([_axis(ax, run, shown, j, at) for at, j in enumerate(columns)])
    across, count = np.arange(len(columns)), len(heights)
    lines = LineCollection(
        [np.column_stack([across, own]) for own in heights],
        colors=colormaps["viridis"](0.8 * (1 - heights[:, 0].clip(0, 1))),
        linewidths=np.interp(count, [10, 200], [1.5, 0.7]),
        alpha=min(2.5 / count**0.4, 0.85),
        label=FRONT,
    )
    ax.add_collection(lines)
    ax.plot(heights[shown.answer], color="white", lw=5, zorder=3)
    ax.plot(heights[shown.answer], color=ANSWER, lw=2.6, zorder=3, label="balanced answer")
    width = int(115 / len(columns))
    names = [
        f"{canvas.wrapped(whole.goals.names[j], width, 3)}\n"
        + canvas.wrapped(f"({wishes.wish(whole.goals.kinds[j])})", width, 3)
        for j in columns
    ]
    ax.set_xticks(across, names)
    ax.set(yticks=[], ylim=(-0.1, 1.1), xlim=(-0.4, len(columns) - 0.6))
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    canvas.legend(figure, [ax])
    return figure


def _axis(ax: Axes, run: Findings, shown: ShownFront, j: int, at: int) -> np.ndarray:
    """Draw a goal's axis, and return the heights of the trade-offs on it, from 0 to 1."""
    scale, kind = _scale(run, shown, j, trials=False), run.for_goal(j).kind
    flipped = kind.sign > 0 and wishes.ideal(kind) is None

    def height(values: np.ndarray) -> np.ndarray:
        shares = scale.to_unit(values) + 0.5 * (not scale.free)
        return 1 - shares if flipped else shares

    ax.plot([at, at], [0, 1], color=TRIAL, lw=1, zorder=2.5)
    ends = np.array([scale.low, scale.high])
    texts = canvas.distinct(ends, 3) if scale.free else [f"{scale.low:.4g}"] * 2
    for y, text in zip((1.06, -0.06) if flipped else (-0.06, 1.06), texts, strict=True):
        ax.text(at, y, text + " (log)" * scale.log, ha="center", va="center", size="small")
    colour, name = (INFEASIBLE, "limit") if isinstance(kind, Limit) else (canvas.INK, "target")
    marks = np.array([mark for mark in wishes.marks(kind) if scale.low <= mark <= scale.high])
    look = {"marker": "_", "ms": 16, "mew": 2, "alpha": 1, "color": colour, "zorder": 4}
    dots(ax, np.full(len(marks), at), height(marks), name, **look)
    value, error = shown.values[shown.answer, j], shown.errors[shown.answer, j]
    if error > 0:
        bar = height(np.array([value - error, value + error]))
        ax.plot([at, at], bar, color=ANSWER, lw=5, alpha=0.6, zorder=3, solid_capstyle="butt")
    return height(shown.values[:, j])


def hypervolume(source: Source, *, ax: Axes | None = None) -> Figure:
    """The front's hypervolume after each trial, as a share of today's.

    That is the volume of the outcomes that the front beats, up to `front.reference`. While it
    still rises, more trials are likely to find better trade-offs.
    """
    run = Findings.of(source)
    volumes = run.with_goals().hypervolumes(VOLUME_STEPS)
    if not volumes.any():
        raise ValueError("the front has no hypervolume: no trial within the limits and reference")
    figure, ax = canvas.single(ax, canvas.WIDTH, 2.4)
    steps = np.append(np.flatnonzero(np.diff(volumes, prepend=-1)), len(volumes) - 1)
    shares = 100 * volumes[steps] / volumes[-1]
    at = (course := Course.of(run, by_cost=True)).at[steps]
    label = "what the best trade-offs cover" if run.sheet else "hypervolume"
    ax.step(at, shares, where="post", color=MODEL, lw=2, label=label)
    ax.fill_between(at, shares, step="post", color=MODEL, alpha=0.1, lw=0)
    course.lay_out(ax)
    ax.set(ylim=(0, 105), ylabel=f"% of {volumes[-1]:.4g}")
    ax.grid(axis="y", color=canvas.FAINT)
    canvas.legend(figure, [ax])
    return figure
