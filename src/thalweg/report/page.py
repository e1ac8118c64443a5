"""Puts the plots and the tables on a page."""

import os
import re
import warnings
from datetime import datetime
from pathlib import Path

import jinja2
import matplotlib.style

import thalweg
from thalweg.newton.fits import Fit
from thalweg.plot import canvas
from thalweg.plot.choices import MOST_PARAMETERS
from thalweg.plot.findings import Findings, Source
from thalweg.plot.fitted import MOST_ESTIMATES, MOST_SERIES, Fitted
from thalweg.plot.landscape import MOST_BARS, MOST_SLICES
from thalweg.plot.sources import opened
from thalweg.plot.wishes import wish
from thalweg.report import fit_tables, goal_tables, listings, tables
from thalweg.report.pictures import pictures_of, views_of
from thalweg.running.calibration_result import CalibrationResult

DOCTYPE, FOOTER = b"<!doctype html>", re.compile(rb"Made by thalweg \S+ on [^<]*</footer>")
# Text stays text in the SVG, so the browser's fonts supply the letters that Matplotlib's lack.
STYLE = {"svg.fonttype": "none", "svg.hashsalt": "thalweg", "font.size": 9.5}
STYLE |= dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), canvas.INK)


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
        Whatever `plot.Findings` takes, or those. The result may be a `Fit` of `curve_fit`,
        `least_squares` or `laplace`.
    path
        An existing file is replaced only if it is a report, so a study, a spreadsheet or another
        page that is given by mistake is safe.
    title
        Left out, the study's file name, or the goal.
    objective
        What the page calls the objective. Goals have their own names.
    """
    path = Path(path)
    if path.is_file() and path.stat().st_size and not _is_report(path):
        raise FileExistsError(f"{path} exists and is not a report: give another name, or delete it")
    run: Findings | None = None
    if not isinstance(source, Fit):
        run = source if isinstance(source, Findings) else Findings(source, objective)
    fitted = None if run and not isinstance(run.whole, CalibrationResult) else Fitted(run or source)
    if title is None and isinstance(source, str | os.PathLike):
        title = Path(source).name
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        pictures = pictures_of(run, fitted)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("thalweg.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        lstrip_blocks=True,
    )
    environment.filters |= {"count": "{:,}".format, "wish": wish}
    heading, goal = tables.headings(run, fitted)
    result = run.whole if run else opened(source)[0]
    page = environment.get_template("page.html").render(
        title=title or heading,
        goal=goal,
        result=result,
        facts=tables.facts(run, fitted),
        run=run,
        fitted=fitted,
        pictures=pictures,
        views_of=views_of,
        trial=run and run.noun,
        sheet=run and run.sheet,
        tables=tables,
        listings=listings,
        goal_tables=goal_tables,
        fit_tables=fit_tables,
        most_slices=MOST_SLICES,
        most_bars=MOST_BARS,
        most_choices=MOST_PARAMETERS,
        most_series=MOST_SERIES,
        most_estimates=MOST_ESTIMATES,
        version=thalweg.__version__,
        now=datetime.now().astimezone(),
    )
    path.write_text(page, encoding="utf-8", errors="replace")
    return path


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(DOCTYPE)) == DOCTYPE and FOOTER.search(file.read()) is not None
