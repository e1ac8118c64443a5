"""Puts the plots and the tables on a page."""

import base64
import io
import os
import warnings
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

import jinja2
import matplotlib.style
from matplotlib.figure import Figure

import thalweg
from thalweg import plot
from thalweg.plot import canvas
from thalweg.plot.findings import Findings, Source
from thalweg.plot.landscape import MOST_BARS, MOST_SLICES, importance_size
from thalweg.report import tables

# Text stays text in the SVG, so the browser's fonts supply the letters that Matplotlib's lack.
STYLE = {"svg.fonttype": "none", "svg.hashsalt": "thalweg", "font.size": 9.5}
STYLE |= dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), canvas.INK)
RASTER_DPI = 170  # for clouds of points
# Below these, the reader is told to doubt the model: R² on unseen trials, and `Model.agreement`.
POOR_FIT, POOR_AGREEMENT = 0.3, 0.5


def write_report(
    source: Source,
    path: str | os.PathLike[str],
    *,
    title: str | None = None,
    objective: str = "objective",
) -> Path:
    """Write one HTML page, which needs no other file and no network, and return its path.

    Parameters
    ----------
    source
        A `Result`, an `Optimizer`, or the path of a study, which may still be running.
    path
        An existing file is replaced only if it is named like a page, so a study or a spreadsheet
        that is given by mistake is safe.
    title
        Left out, the study's file name, or the goal.
    objective
        What the page calls the objective.
    """
    path = Path(path)
    if path.is_file() and path.stat().st_size and path.suffix.lower() not in (".html", ".htm"):
        raise FileExistsError(f"{path} exists and is not a page; give a name that ends in .html")
    run = source if isinstance(source, Findings) else Findings(source, objective)
    if title is None and isinstance(source, str | os.PathLike):
        title = Path(source).name
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        pictures = _pictures(run)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("thalweg.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        lstrip_blocks=True,
    )
    environment.filters["count"] = "{:,}".format
    page = environment.get_template("page.html").render(
        title=title or tables.goal(run),
        run=run,
        tables=tables,
        pictures=pictures,
        doubtful="predictions" in pictures and run.model.held_out.explained < POOR_FIT,
        unsettled="importance" in pictures and run.model.agreement < POOR_AGREEMENT,
        free=sum(scale.free for scale in run.scales),
        most_slices=MOST_SLICES,
        most_bars=MOST_BARS,
        version=thalweg.__version__,
        now=datetime.now().astimezone(),
    )
    path.write_text(page, encoding="utf-8", errors="replace")
    return path


def _pictures(run: Findings) -> dict[str, str]:
    """Those that this run can have, by name, as data URLs."""
    free, drawn = sum(scale.free for scale in run.scales), {}
    if run.trials:
        drawn["progress"] = _on_axes(plot.progress, run, (canvas.WIDTH, 3.2))
    if run.constraints.size:
        drawn["constraints"] = plot.constraints(run, figure=Figure())
    if free and len(run.drawn):
        drawn["paths"] = plot.paths(run, figure=Figure())
    if not run.why_no_model:
        drawn["slices"] = plot.slices(run, figure=Figure())
        if free > 1:
            drawn["importance"] = _on_axes(plot.importance, run, importance_size(run))
            drawn["contours"] = plot.contours(run, figure=Figure())
        if len(run.model.held_out.values):
            drawn["predictions"] = _on_axes(plot.predictions, run, importance_size(run))
    return {name: _data_url(figure) for name, figure in drawn.items()}


def _on_axes(draw: Callable[..., Figure], run: Findings, size: tuple[float, float]) -> Figure:
    return draw(run, ax=canvas.prepared(Figure(), *size).subplots())


def _data_url(figure: Figure) -> str:
    file = io.BytesIO()
    figure.savefig(file, format="svg", dpi=RASTER_DPI, metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(file.getvalue()).decode()
