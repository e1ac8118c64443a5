"""The plots that apply to a run or a fit, as pictures for the page."""

import base64
import io
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from thalweg import plot
from thalweg.base.multiobjective.kinds import Limit
from thalweg.plot import canvas, estimates, landscape, pairs, tradeoffs
from thalweg.plot.choices import numeric_notes
from thalweg.plot.findings import Findings
from thalweg.plot.fitted import MOST_ESTIMATES, Fitted

RASTER_DPI, SCREEN_DPI = 170, 96  # for clouds of points; and CSS's
MOST_CONTOURED = 3  # goals to optimise; contours are the heaviest pictures
MOST_ELLIPSES = 3  # parameters; the correlations of more are a table

Drawn: TypeAlias = Iterator[tuple[str, Figure]]


class Picture(NamedTuple):
    """`traces` has an SVG path over each trade-off that it shows, in pixels like its size."""

    url: str
    width: int
    height: int
    traces: list[str]


def pictures_of(run: Findings | None, fitted: Fitted | None) -> dict[str, Picture]:
    """By name. Those of one among several goals end in its position, as in "slices_2"."""
    parts = [_of_run(run, modelled=not fitted)] if run else []
    parts += [_of_fit(fitted)] if fitted else []
    return {name: _picture(figure) for part in parts for name, figure in part}


def views_of(run: Findings) -> dict[str, Findings]:
    """Each goal that has plots of its own, by the end of their names."""
    if not run.goals or len(run.goals.names) < 2:
        return {"": run}
    return {f"_{j}": run.for_goal(j) for j in run.leading_goals()}


def _of_run(run: Findings, modelled: bool) -> Drawn:
    """A calibration is not `modelled`: its posterior says more than a model of χ² would."""
    if any(np.isfinite(values).any() for *_, values in run.limits):
        yield "constraints", plot.constraints(run, figure=Figure())
    if run.free and len(run.drawn):
        yield "paths", plot.paths(run, figure=Figure())
    if run.learning.trials:
        yield "curves", _on_axes(plot.curves, run, (canvas.WIDTH, 3.8))
    if numeric_notes(run) and not run.paired:
        yield "notes", plot.notes(run, figure=Figure())
    views = views_of(run)
    for suffix, view in views.items():
        if run.trials and not (suffix and isinstance(view.kind, Limit)):
            yield f"progress{suffix}", _on_axes(plot.progress, view, (canvas.WIDTH, 3.2))
        if modelled and not view.why_no_model:
            yield from ((name + suffix, figure) for name, figure in _of_model(view))
    if len(views) > 1:
        yield from _of_goals(run)


def _of_model(run: Findings) -> Drawn:
    size = landscape.importance_size(run)
    if run.options:
        yield "options", plot.options(run, figure=Figure())
    yield "slices", plot.slices(run, figure=Figure())
    if run.free > 1:
        yield "importance", _on_axes(plot.importance, run, size)
    if len(run.model.held_out.values):
        yield "predictions", _on_axes(plot.predictions, run, size)
    optimised = run.goals.optimised if run.goals else [run.column]
    if run.column in optimised and len(optimised) <= MOST_CONTOURED and pairs.pairs_of(run):
        yield "contours", plot.contours(run, figure=Figure())


def _of_goals(run: Findings) -> Drawn:
    whole, shown = run.with_goals(), tradeoffs.ShownFront.of(run)
    if tradeoffs.pairs_of(run, shown):
        yield "front", plot.front(run, figure=Figure())
    known = np.isfinite(shown.values[:, run.leading_goals()]).all(0).sum()
    if len(whole.front) > 1 and len(whole.goals.optimised) > 2 and known > 1:
        yield "parallel", _on_axes(plot.parallel, run, (canvas.WIDTH, 4))
    if len(whole.goals.optimised) > 1 and whole.front and whole.front.hypervolume > 0:
        yield "hypervolume", _on_axes(plot.hypervolume, run, (canvas.WIDTH, 2.4))
    if run.free > 1 and not all(view.why_no_model for view in views_of(run).values()):
        yield "effects", _on_axes(plot.effects, run, landscape.effects_size(run))


def _of_fit(fitted: Fitted) -> Drawn:
    if fitted.has_observations:
        yield "fit", plot.fit(fitted, figure=Figure())
    if fitted.series:
        yield "residuals", plot.residuals(fitted, figure=Figure())
    if not fitted.varied:
        return
    size = estimates.intervals_size(min(len(fitted.varied), MOST_ESTIMATES))
    yield "intervals", _on_axes(plot.intervals, fitted, size)
    if (count := len(columns := estimates.correlated(fitted))) > MOST_ELLIPSES:
        size = estimates.correlations_size(count)
        yield "correlations", _on_axes(plot.correlations, fitted, size)
    elif count > 1:
        yield "ellipses", plot.laplace(fitted, parameters=columns, figure=Figure())


def _on_axes(draw: Callable[..., Figure], source: Any, size: tuple[float, float]) -> Figure:
    return draw(source, ax=canvas.prepared(Figure(), *size).subplots())


def _picture(figure: Figure) -> Picture:
    file = io.BytesIO()
    figure.savefig(file, format="svg", dpi=RASTER_DPI, metadata={"Date": None})
    url = "data:image/svg+xml;base64," + base64.b64encode(file.getvalue()).decode()
    width, height = (round(side * SCREEN_DPI) for side in figure.get_size_inches())
    return Picture(url, width, height, _traces(figure, width, height))


def _traces(figure: Figure, width: int, height: int) -> list[str]:
    """Once the figure is laid out: a trade-off's line, or its dot in each panel."""
    parts = []
    for ax in figure.axes:
        for artist in (a for a in ax.get_children() if a.get_label() == tradeoffs.FRONT):
            joined = isinstance(artist, LineCollection)
            data = np.array(artist.get_segments() if joined else artist.get_xydata()[:, None])  # type: ignore[attr-defined]
            shares = (ax.transData - figure.transFigure).transform(data.reshape(-1, 2))
            pixels = (shares * [width, -height] + [0, height]).reshape(data.shape)
            corners = (" ".join(f"{x:.1f},{y:.1f}" for x, y in own) for own in pixels.tolist())
            parts.append([f"M{text}" + "h.01" * (not joined) for text in corners])
    return ["".join(own) for own in zip(*parts, strict=True)]
