"""Contours of the model over pairs of parameters."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.figure import Figure

from thalweg.plot import canvas, wishes
from thalweg.plot.canvas import CROSS, INFEASIBLE, STAR, dots, hollow, plain
from thalweg.plot.findings import Findings, Source
from thalweg.plot.landscape import SLICE_POINTS, capped
from thalweg.plot.scales import Scale

MOST_PAIRED, CONTOUR_POINTS, CONTOUR_BANDS = 4, 32, 12
DOUBTFUL = 0.15  # of the colours' range: a standard deviation above it hides the shape
VEIL = "#dcdfe3c0"


def contours(
    source: Source,
    parameters: Sequence[str | int] | None = None,
    *,
    goal: str | int | None = None,
    figure: Figure | None = None,
) -> Figure:
    """The model over each pair of parameters, while the others stay at the answer.

    `parameters` are names or indices; left out, the 4 that matter most. Darker is better, and the
    levels are closer near the best. Grey covers what the model is unsure of. A `goal` with a
    target or a range is drawn as the distance from its middle.
    """
    run = Findings.of(source, goal)
    model = run.model
    if not (centres := pairs_of(run, parameters)):
        raise ValueError("contours need two free parameters that are active together")
    pairs = list(centres)
    figure, axes = canvas.panels(figure, len(pairs), 2.7 if len(pairs) > 3 else 2.4, 3)
    grids = [_grid([run.axis(j) for j in pair]) for pair in pairs]
    predicted = [
        model.through(centres[pair], dict(zip(pair, grid, strict=True)))
        for pair, grid in zip(pairs, grids, strict=True)
    ]
    ideal, title = wishes.ideal(run.kind), plain(run.objective)
    predicted = [(capped(run, mean), std) for mean, std in predicted]
    if ideal is not None:
        predicted = [(abs(mean - ideal), std) for mean, std in predicted]
        title += f": distance from {ideal:g}"
    heights = np.hstack([mean[np.isfinite(mean)] for mean, _ in predicted])
    levels = _levels(heights if len(heights) else model.values, run.maximize, ideal is None)
    shades = colormaps["GnBu"](np.linspace(0.92, 0.02, len(levels) - 1))[
        :: -1 if run.maximize else 1
    ]
    for ax, pair, grid, (mean, std) in zip(axes, pairs, grids, predicted, strict=True):
        scales = [run.axis(j) for j in pair]
        colours = _paint(ax, scales, grid, mean, levels, shades)
        if (doubt := np.nan_to_num(std) / (DOUBTFUL * np.ptp(levels))).max() > 1:
            _paint(ax, scales, grid, doubt.clip(0.1, 1.9), np.arange(3), ["none", VEIL])
            ax.fill([], [], color=VEIL, lw=0, label="little known")
        _overlay(ax, run, pair)
    bar = figure.colorbar(colours, ax=axes, aspect=30, pad=0.02)
    bar.set_label(title)
    bar.set_ticks(levels[::2].tolist(), labels=canvas.distinct(levels[::2]))
    bar.ax.tick_params(which="both", length=0, labelsize="small")
    bar.outline.set_linewidth(0)
    canvas.legend(figure, axes)
    return figure


def pairs_of(
    run: Findings, parameters: Sequence[str | int] | None = None
) -> dict[tuple[int, int], np.ndarray]:
    """Those that can be active together, each with the point that it is drawn through."""
    if parameters is None:  # those that the answer has come first
        effects = run.model.effects
        ranked = sorted(run.leading(len(effects)), key=lambda j: (np.isnan(run.x[j]), -effects[j]))
        parameters = sorted(ranked[:MOST_PAIRED])
    pairs = combinations(dict.fromkeys(run.columns(parameters)), 2)
    return {pair: run.centre(pair) for pair in pairs if len(run.having(pair))}


def _paint(
    ax: Axes,
    scales: list[Scale],
    grid: Sequence[np.ndarray],
    heights: np.ndarray,
    levels: np.ndarray,
    shades: Any,
) -> ScalarMappable:
    """Filled contours, or cells where a parameter has only a few values."""
    cmap, norm = ListedColormap(shades), BoundaryNorm(levels, len(shades))
    if all(scale.levels is None for scale in scales):
        ax.contourf(*grid, heights, levels, cmap=cmap, norm=norm)
    else:
        edges = _edges(scales[0], grid[0][0]), _edges(scales[1], grid[1][:, 0])
        ax.pcolormesh(*edges, heights, rasterized=True, cmap=cmap, norm=norm)
    return ScalarMappable(norm, cmap)


def _grid(scales: list[Scale]) -> Sequence[np.ndarray]:
    smooth = all(scale.levels is None for scale in scales)
    return np.meshgrid(*(s.grid(CONTOUR_POINTS if smooth else SLICE_POINTS) for s in scales))


def _levels(values: np.ndarray, maximize: bool, bowl: bool) -> np.ndarray:
    """Quadratically spaced from the best, so that a `bowl` has evenly spaced rings."""
    low, high = canvas.padded(values.min(), values.max(), 1e-6)
    shares = np.linspace(0, 1, CONTOUR_BANDS + 1) ** (1 + bowl)
    return low + (high - low) * (1 - shares[::-1] if maximize else shares)


def _edges(scale: Scale, grid: np.ndarray) -> np.ndarray:
    """Of the cells about the grid's points."""
    centres = scale.straight(scale.placed(grid) if scale.options else grid)
    half = np.ptp(centres) / max(len(centres) - 1, 1) / 2 or 0.5
    edges = np.hstack([centres[0] - half, (centres[1:] + centres[:-1]) / 2, centres[-1] + half])
    return np.exp(edges) if scale.log else edges


def _overlay(ax: Axes, run: Findings, pair: tuple[int, ...]) -> None:
    scales = [run.axis(j) for j in pair]
    x, y = (s.placed(run.points[:, j]) for s, j in zip(scales, pair, strict=True))
    for marked, label, look in (
        (
            run.measured & ~run.infeasible,
            run.noun,
            {"color": canvas.INK, "mec": "white", "mew": 0.3},
        ),
        (run.measured & run.infeasible, run.infeasible_label, hollow(INFEASIBLE)),
        (run.valued & ~run.measured, "stopped or coarse", hollow(canvas.INK) | {"mew": 0.5}),
        (run.bad, run.bad_label, CROSS),
        (run.pending, "pending", hollow(canvas.ANSWER)),
    ):
        chosen = np.flatnonzero(marked[run.drawn] & ~np.isnan(x + y))
        chosen = chosen[:: 1 + len(run.drawn) // canvas.MOST_VECTOR]
        dots(ax, x[chosen], y[chosen], label, **look)
    if not np.isnan(
        answer := [s.placed(run.x[j]) for s, j in zip(scales, pair, strict=True)]
    ).any():
        ax.plot(*answer, ls="", label="answer", clip_on=False, zorder=4, **STAR)
    for side, scale in zip("xy", scales, strict=True):
        canvas.lay_out(ax, side, scale, margin=0)
