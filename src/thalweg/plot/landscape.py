"""Plots of the model of a run's values."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from thalweg.plot import canvas, wishes
from thalweg.plot.canvas import BAND, CROSS, MODEL, STAR, TRIAL, dots, plain
from thalweg.plot.findings import Findings, Source
from thalweg.plot.marks import Look, unusual
from thalweg.plot.scales import Scale, rounded

MOST_SLICES, MOST_BARS, SLICE_POINTS = 12, 20, 80
BEYOND = 0.5  # of the measured values' range: how far outside it predictions are shown
NEGLIGIBLE = 0.01  # of a goal's largest effect
NEAR = 0.1  # of the other parameters' ranges: trials this close to a slice should lie on it


def slices(
    source: Source,
    parameters: Sequence[str | int] | None = None,
    *,
    goal: str | int | None = None,
    figure: Figure | None = None,
) -> Figure:
    """The model along each parameter, with its 95% band, while the others stay at the answer.

    A parameter that is inactive there is drawn through the best trial that has it.
    `parameters` are names or indices; left out, the 12 that matter most. An empty `figure` is
    resized and drawn on, in place of a new pyplot one. `goal` is as for `progress`.
    """
    run = Findings.of(source, goal)
    model = run.model
    ends: list[ArrayLike] = []
    columns = run.columns(run.leading(MOST_SLICES) if parameters is None else parameters)
    tall = any(len(run.scales[j].options) > 4 or run.scales[j].condition for j in columns)
    figure, axes = canvas.panels(figure, len(columns), 2.6 if tall else 2.3, sharey=True)
    expected = model.predict(run.centre()[None])[0]
    for ax, j in zip(axes, columns, strict=True):
        scale, values, centre = run.axis(j), run.values[run.drawn], run.centre([j])
        grid, tried = scale.grid(SLICE_POINTS), scale.placed(run.points[:, j])
        mean, std = model.through(centre, {j: grid})
        _curve(ax, scale, scale.placed(grid) if scale.options else grid, mean, BAND * std)
        active, near = ~np.isnan(tried), _near_slice(run, centre, j)
        measured, usual = run.measured[run.drawn] & active, run.plain[run.drawn]
        kinds: list[tuple[np.ndarray, str, Look]] = [
            (usual & ~near, f"other {run.noun}", {"color": "#c3ccd4", "zorder": 0.8}),
            (usual & near, f"{run.noun} near the slice", {"zorder": 1.5}),
            *((own[run.drawn], name, look | {"zorder": 0.9}) for own, name, look in unusual(run)),
        ]
        for chosen, label, look in kinds:
            dots(ax, tried[chosen & active], values[chosen & active], label, **look)
        bad = run.bad[run.drawn] & active
        canvas.on_edge(ax, tried[bad], not run.maximize, run.bad_label, **CROSS)
        if not math.isnan(run.x[j]):
            at = scale.placed(run.x[j])
            ax.plot(at, expected, ls="", label="answer", zorder=4, clip_on=False, **STAR)
        canvas.lay_out(ax, "x", scale)
        # Among many trials, those far from the slices need not all be in view.
        shown = values[measured & (near | (len(values) <= canvas.MOST_VECTOR))]
        ends += [capped(run, mean - std), capped(run, mean + std)]
        ends += [canvas.usual_range(shown)] if len(shown) else []
    heights = np.ma.masked_invalid(np.hstack([*ends, expected]))
    axes[0].set_ylim(canvas.padded(*wishes.reaching(run.kind, heights.min(), heights.max())))
    for ax in axes:
        wishes.draw(ax, "y", run.kind)
    figure.supylabel(plain(run.objective), size="medium")
    canvas.legend(figure, axes)
    return figure


def capped(run: Findings, predicted: np.ndarray) -> np.ndarray:
    """Far beyond the measured values the model only guesses, and would squash all that is known."""
    values = run.model.values
    return predicted.clip(*canvas.padded(values.min(), values.max(), BEYOND))


def _near_slice(run: Findings, centre: np.ndarray, along: int) -> np.ndarray:
    """Which drawn trials are close to the centre in all the other parameters that matter."""
    squares, effects = np.zeros(len(run.points)), run.model.effects
    for j in np.flatnonzero((effects > 0) & (np.arange(len(effects)) != along)).tolist():
        scale = run.scales[j]
        gap = abs(scale.to_unit(scale.placed(run.points[:, j])) - scale.to_unit(centre[j]))
        gap = gap > 0 if scale.options else np.minimum(gap, 1 - gap) if scale.periodic else gap
        squares += (np.nan_to_num(gap) * effects[j] / effects.max()) ** 2
    return squares <= NEAR**2


def _curve(ax: Axes, scale: Scale, grid: np.ndarray, mean: np.ndarray, reach: np.ndarray) -> None:
    if scale.levels is None:
        ax.plot(grid, mean, color=MODEL, lw=1.8, label="model")
        band = mean - reach, mean + reach
        if reach.any():
            ax.fill_between(grid, *band, color=MODEL, alpha=0.18, lw=0, label="95% band")
        return
    width = min(7, 70 / len(grid))
    ax.vlines(grid, mean - reach, mean + reach, color=MODEL, alpha=0.25, lw=width)
    line = "" if scale.options else "-"
    ax.plot(
        grid, mean, color=MODEL, ls=line, lw=1, marker="_", ms=1.6 * width, mew=2, label="model"
    )


def importance(source: Source, *, goal: str | int | None = None, ax: Axes | None = None) -> Figure:
    """How much each parameter moves the objective, in the objective's units; the leading 20.

    A bar is the standard deviation of the model's mean as that parameter alone varies over its
    range, averaged over settings of the others: the root of Sobol's total effect. Two marks show
    it in models of separate halves of the trials: where they are far apart, it is not yet known.
    """
    run = Findings.of(source, goal)
    effects = run.model.effects
    columns = sorted(run.leading(MOST_BARS), key=lambda j: -effects[j])
    figure, ax = canvas.single(ax, *importance_size(run))
    lines, halves = np.arange(len(columns)), run.model.effects_by_half[:, columns]
    ax.barh(lines, effects[columns], height=0.62, color=MODEL, label=f"all {run.noun}s")
    look = {"marker": "d", "ms": 5, "alpha": 1, "color": canvas.INK, "mec": "white", "mew": 0.6}
    dots(ax, halves.ravel(), np.tile(lines, len(halves)), f"each half of the {run.noun}s", **look)
    ends = np.vstack([effects[columns], halves]).max(0)
    for line, j in enumerate(columns):
        ax.text(
            1,
            line,
            rounded(effects[j]),
            va="center",
            ha="right",
            size="small",
            transform=ax.get_yaxis_transform(),
        )
    ax.set_yticks(range(len(columns)), canvas.labels([run.scales[j].name for j in columns], 28))
    spare = max(5 - len(columns), 0) / 2  # so that one or two bars are not as thick as a wall
    ax.set(ylim=(len(columns) - 0.4 + spare, -0.6 - spare), xlim=(0, 1.2 * ends.max() or 1))
    ax.set_xlabel(f"effect on {plain(run.objective)}")
    ax.tick_params(axis="y", length=0, labelsize="medium")
    ax.locator_params(axis="x", nbins=5)
    canvas.legend(figure, [ax])
    return figure


def effects(source: Source, *, ax: Axes | None = None) -> Figure:
    """Of a run with goals, the `importance` of the 12 leading parameters to each of them.

    A number is in its goal's units, and its shade is its share of that goal's largest.
    """
    run = Findings.of(source)
    views = [run.for_goal(j) for j in run.leading_goals()]
    views = [view for view in views if not view.why_no_model] or views
    table = np.array([view.model.effects for view in views])
    shares = table / np.maximum(table.max(1, keepdims=True), np.finfo(float).tiny)
    shown = run.leading(len(run.scales))
    free = [j for j in np.argsort(-shares.max(0), kind="stable").tolist() if j in shown]
    columns = sorted(free[:MOST_SLICES])
    figure, ax = canvas.single(ax, *effects_size(run))
    texts = [
        [rounded(effect) if share > NEGLIGIBLE else "·" for effect, share in zip(*row, strict=True)]
        for row in zip(table[:, columns], shares[:, columns], strict=True)
    ]
    names = [view.objective for view in views], [run.scales[j].name for j in columns]
    canvas.heatmap(ax, shares[:, columns], texts, *names, cmap="Blues", vmin=0, vmax=1.25)
    return figure


def effects_size(run: Findings) -> tuple[float, float]:
    across = min(run.free, MOST_SLICES)
    return min(2 + 1.2 * across, canvas.WIDTH), 0.7 + 0.36 * len(run.leading_goals())


def importance_size(run: Findings) -> tuple[float, float]:
    return canvas.WIDTH / 2, max(3.4, 0.8 + 0.21 * len(run.leading(MOST_BARS)))


def predictions(source: Source, *, goal: str | int | None = None, ax: Axes | None = None) -> Figure:
    """Measured values against those predicted by a model that had not seen them.

    Points near the diagonal mean that the other plots of the model can be trusted. A bar is the
    95% band of the expected value, without the noise of a measurement.
    """
    run = Findings.of(source, goal)
    values, mean, std = test = run.model.held_out
    if not len(values):
        why = (
            "it is a formula"
            if run.model.computed
            else "too few different points have a whole result"
        )
        raise ValueError(f"the model cannot be tested, since {why}")
    figure, ax = canvas.single(ax, canvas.WIDTH / 2, 3.4)
    if len(values) <= canvas.MOST_VECTOR:
        ax.hlines(values, mean - BAND * std, mean + BAND * std, color=MODEL, alpha=0.2, lw=1)
    dots(ax, mean, values, color=MODEL)
    both = np.hstack([canvas.usual_range(values), canvas.usual_range(mean)])
    ends = canvas.padded(both.min(), both.max())
    ax.plot(ends, ends, color=TRIAL, lw=1, ls="--", zorder=1)
    name = plain(run.objective)
    ax.set(xlim=ends, ylim=ends, xlabel=f"predicted {name}", ylabel=f"measured {name}")
    ax.locator_params(nbins=5)
    score = "" if math.isnan(test.explained) else f"R² = {test.explained:.2f} on "
    hidden = ((np.fmin(values, mean) < ends[0]) | (np.fmax(values, mean) > ends[1])).sum()
    beyond = f", {hidden} off the scale" if hidden else ""
    ax.set_title(f"{score}{len(values):,} unseen {run.noun}s{beyond}", loc="right", size="small")
    return figure
