"""Plots of the model of a run's values."""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from thalweg.plot import canvas
from thalweg.plot.canvas import BAND, CROSS, INFEASIBLE, MODEL, STAR, TRIAL, dots, hollow, plain
from thalweg.plot.findings import Findings, Source
from thalweg.plot.scales import Scale, rounded

MOST_SLICES, MOST_BARS, MOST_PAIRED = 12, 20, 4
SLICE_POINTS, CONTOUR_POINTS, CONTOUR_BANDS = 80, 28, 12
BEYOND = 0.5  # of the measured values' range: how far outside it predictions are shown
NEAR = 0.1  # of the other parameters' ranges: trials this close to a slice should lie on it


def slices(
    source: Source, parameters: Sequence[str | int] | None = None, *, figure: Figure | None = None
) -> Figure:
    """The model along each parameter, with its 95% band, while the others stay at the answer.

    `parameters` are names or indices; left out, the 12 that matter most. An empty `figure` is
    resized and drawn on, in place of a new pyplot one.
    """
    run = Findings.of(source)
    model = run.model
    ends: list[ArrayLike] = []
    columns = run.columns(run.leading(MOST_SLICES) if parameters is None else parameters)
    figure, axes = canvas.panels(figure, len(columns), 2.3, sharey=True)
    expected = model.predict(run.x[None])[0]
    for ax, j, near in zip(axes, columns, _near_slices(run, columns), strict=True):
        scale, values = run.scales[j], run.values[run.drawn]
        grid, tried = scale.grid(SLICE_POINTS), scale.wrapped(run.points[:, j])
        mean, std = model.through(run.x, {j: grid})
        _curve(ax, scale, grid, mean, BAND * std)
        measured, infeasible = run.measured[run.drawn], run.infeasible[run.drawn]
        for chosen, label, look in (
            (measured & ~infeasible & ~near, "other trial", {"color": "#c3ccd4", "zorder": 0.8}),
            (measured & ~infeasible & near, "trial near the slice", {"zorder": 1.5}),
            (measured & infeasible, "infeasible", hollow(INFEASIBLE) | {"zorder": 0.9}),
        ):
            dots(ax, tried[chosen], values[chosen], label, **look)
        canvas.on_edge(ax, tried[run.bad[run.drawn]], run.sign > 0, run.bad_label, **CROSS)
        ax.plot(run.x[j], expected, ls="", label="answer", zorder=4, clip_on=False, **STAR)
        canvas.lay_out(ax, "x", scale)
        # Among many trials, those far from the slices need not all be in view.
        shown = values[measured & (near | (len(values) <= canvas.MOST_VECTOR))]
        ends += [_capped(run, mean - std), _capped(run, mean + std)]
        ends += [canvas.usual_range(shown)] if len(shown) else []
    heights = np.hstack([*ends, expected])
    axes[0].set_ylim(canvas.padded(heights.min(), heights.max()))
    figure.supylabel(plain(run.objective), size="medium")
    canvas.legend(figure, axes)
    return figure


def _capped(run: Findings, predicted: np.ndarray) -> np.ndarray:
    """Far beyond the measured values the model only guesses, and would squash all that is known."""
    values = run.model.values
    return predicted.clip(*canvas.padded(values.min(), values.max(), BEYOND))


def _near_slices(run: Findings, columns: list[int]) -> list[np.ndarray]:
    """For each column, which drawn trials are close to the answer in all the others that matter."""
    gaps = np.zeros(run.points.shape)
    for j, scale in enumerate(run.scales):
        gap = abs(scale.to_unit(scale.wrapped(run.points[:, j])) - scale.to_unit(run.x[j]))
        gaps[:, j] = (
            gap > 0 if scale.options else np.minimum(gap, 1 - gap) if scale.periodic else gap
        )
    effects = run.model.effects
    squares = (gaps * effects / (effects.max() or 1)) ** 2
    return [squares.sum(1) - squares[:, j] <= NEAR**2 for j in columns]


def _curve(ax: Axes, scale: Scale, grid: np.ndarray, mean: np.ndarray, reach: np.ndarray) -> None:
    if scale.levels is None:
        ax.plot(grid, mean, color=MODEL, lw=1.8, label="model")
        band = mean - reach, mean + reach
        ax.fill_between(grid, *band, color=MODEL, alpha=0.18, lw=0, label="95% band")
        return
    ax.vlines(grid, mean - reach, mean + reach, color=MODEL, alpha=0.25, lw=7)
    line = "" if scale.options else "-"
    ax.plot(grid, mean, color=MODEL, ls=line, lw=1, marker="_", ms=11, mew=2, label="model")


def importance(source: Source, *, ax: Axes | None = None) -> Figure:
    """How much each parameter moves the objective, in the objective's units; the leading 20.

    A bar is the standard deviation of the model's mean as that parameter alone varies over its
    range, averaged over settings of the others: the root of Sobol's total effect. Two marks show
    it in models of separate halves of the trials: where they are far apart, it is not yet known.
    """
    run = Findings.of(source)
    effects = run.model.effects
    columns = sorted(run.leading(MOST_BARS), key=lambda j: -effects[j])
    figure, ax = canvas.single(ax, *importance_size(run))
    lines, halves = np.arange(len(columns)), run.model.effects_by_half[:, columns]
    ax.barh(lines, effects[columns], height=0.62, color=MODEL, label="all trials")
    look = {"marker": "d", "ms": 5, "alpha": 1, "color": canvas.INK, "mec": "white", "mew": 0.6}
    dots(ax, halves.ravel(), np.tile(lines, len(halves)), "each half of the trials", **look)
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
    ax.set_yticks(range(len(columns)), [plain(run.scales[j].name) for j in columns])
    spare = max(5 - len(columns), 0) / 2  # so that one or two bars are not as thick as a wall
    ax.set(ylim=(len(columns) - 0.4 + spare, -0.6 - spare), xlim=(0, 1.2 * ends.max() or 1))
    ax.set_xlabel(f"effect on {plain(run.objective)}")
    ax.tick_params(axis="y", length=0, labelsize="medium")
    ax.locator_params(axis="x", nbins=5)
    canvas.legend(figure, [ax])
    return figure


def importance_size(run: Findings) -> tuple[float, float]:
    return canvas.WIDTH / 2, max(3.4, 0.8 + 0.21 * len(run.leading(MOST_BARS)))


def contours(
    source: Source, parameters: Sequence[str | int] | None = None, *, figure: Figure | None = None
) -> Figure:
    """The model over each pair of parameters, while the others stay at the answer.

    `parameters` are names or indices; left out, the 4 that matter most. Darker is better, and the
    levels are closer near the best.
    """
    run = Findings.of(source)
    model = run.model
    columns = run.columns(run.leading(MOST_PAIRED) if parameters is None else parameters)
    if not (pairs := list(combinations(dict.fromkeys(columns), 2))):
        raise ValueError("contours need two free parameters; `slices` draws one")
    figure, axes = canvas.panels(figure, len(pairs), 2.7 if len(pairs) > 3 else 2.4, 3)
    grids = [_grid([run.scales[j] for j in pair]) for pair in pairs]
    means = [
        _capped(run, model.through(run.x, dict(zip(pair, grid, strict=True)))[0])
        for pair, grid in zip(pairs, grids, strict=True)
    ]
    levels = _levels(np.concatenate([mean.ravel() for mean in means]), run.sign)
    shades = colormaps["GnBu"](np.linspace(0.92, 0.02, len(levels) - 1))[:: run.sign]
    cmap, norm = ListedColormap(shades), BoundaryNorm(levels, len(shades))
    for ax, pair, grid, mean in zip(axes, pairs, grids, means, strict=True):
        if all(run.scales[j].levels is None for j in pair):
            ax.contourf(*grid, mean, levels, cmap=cmap, norm=norm)
        else:
            edges = (
                _edges(run.scales[pair[0]], grid[0][0]),
                _edges(run.scales[pair[1]], grid[1][:, 0]),
            )
            ax.pcolormesh(*edges, mean, rasterized=True, cmap=cmap, norm=norm)
        _overlay(ax, run, pair)
    bar = figure.colorbar(ScalarMappable(norm, cmap), ax=axes, aspect=30, pad=0.02)
    bar.set_label(plain(run.objective))
    bar.set_ticks(levels[::2].tolist(), labels=_distinct(levels[::2]))
    bar.ax.tick_params(which="both", length=0, labelsize="small")
    bar.outline.set_linewidth(0)
    canvas.legend(figure, axes)
    return figure


def _grid(scales: list[Scale]) -> Sequence[np.ndarray]:
    smooth = all(scale.levels is None for scale in scales)
    return np.meshgrid(*(s.grid(CONTOUR_POINTS if smooth else SLICE_POINTS) for s in scales))


def _distinct(levels: np.ndarray) -> list[str]:
    """With just the digits that tell the closest two apart."""
    places = -math.floor(math.log10(np.diff(levels).min() or 1) - 0.3)
    return [f"{round(level, places) + 0:.12g}" for level in levels.tolist()]


def _levels(values: np.ndarray, sign: int) -> np.ndarray:
    """Quadratically spaced from the best, so that a bowl has evenly spaced rings."""
    low, high = canvas.padded(values.min(), values.max(), 1e-6)
    shares = np.linspace(0, 1, CONTOUR_BANDS + 1) ** 2
    return low + (high - low) * (shares if sign > 0 else 1 - shares[::-1])


def _edges(scale: Scale, grid: np.ndarray) -> np.ndarray:
    """Of the cells about the grid's points."""
    centres = scale.straight(grid)
    half = np.ptp(centres) / max(len(centres) - 1, 1) / 2 or 0.5
    edges = np.hstack([centres[0] - half, (centres[1:] + centres[:-1]) / 2, centres[-1] + half])
    return np.exp(edges) if scale.log else edges


def _overlay(ax: Axes, run: Findings, pair: tuple[int, ...]) -> None:
    x, y = (run.scales[j].wrapped(run.points[:, j]) for j in pair)
    for marked, label, look in (
        (
            run.measured & ~run.infeasible,
            "trial",
            {"color": canvas.INK, "mec": "white", "mew": 0.3},
        ),
        (run.measured & run.infeasible, "infeasible", hollow(INFEASIBLE)),
        (run.bad, run.bad_label, CROSS),
        (run.pending, "pending", hollow(canvas.ANSWER)),
    ):
        chosen = np.flatnonzero(marked[run.drawn])
        chosen = chosen[:: 1 + len(run.drawn) // canvas.MOST_VECTOR]
        dots(ax, x[chosen], y[chosen], label, **look)
    ax.plot(*run.x[list(pair)], ls="", label="answer", clip_on=False, zorder=4, **STAR)
    for side, j in zip("xy", pair, strict=True):
        canvas.lay_out(ax, side, run.scales[j], margin=0)


def predictions(source: Source, *, ax: Axes | None = None) -> Figure:
    """Measured values against those predicted by a model that had not seen them.

    Points near the diagonal mean that the other plots of the model can be trusted. A bar is the
    95% band of the expected value, without the noise of a measurement.
    """
    run = Findings.of(source)
    values, mean, std = test = run.model.held_out
    if not len(values):
        raise ValueError("the model cannot be tested, since every trial is at the same point")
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
    ax.set_title(f"{score}{len(values):,} unseen trials{beyond}", loc="left", size="small")
    return figure
