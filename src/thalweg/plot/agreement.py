"""Plots of how well a calibration or a curve fit agrees with its data."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from thalweg.plot import canvas
from thalweg.plot.canvas import BAND, FAILED, INK, MODEL, MOST_VECTOR, TRIAL, cloud, plain
from thalweg.plot.fitted import FitSource, Fitted
from thalweg.plot.scales import Scale
from thalweg.plot.series import Series
from thalweg.space.parameters import Real

LEAST_JOINED = 8  # numbered outputs; fewer are seldom a curve
LEAST_COUNTED, BINS = 20, 40  # of the histogram
STRETCHES, LEAST_STRETCH = 40, 12  # along a curve, and the residuals in each, for the local mean
LEAST_REACH = 3.0  # σ, that the residuals' axis shows on each side


def fit(
    source: FitSource, curves: Sequence[str | int] | None = None, *, figure: Figure | None = None
) -> Figure:
    """The observations with their σ, and the fit with the 95% band of the true curve.

    A model of several inputs is drawn as the observed against the fitted values.

    Parameters
    ----------
    source
        The result of `curve_fit`; or a calibration's result, `Optimizer` or study.
    curves
        Names or positions of the observations' columns. Left out, the 12 that fit worst.
    """
    fitted = Fitted.of(source)
    chosen = fitted.chosen_series(curves)
    if not fitted.has_observations:
        raise ValueError("least_squares sees no observations: draw its `residuals`")
    figure, axes = _panels(figure, len(chosen), 2.5)
    band = "95% band, if the model were right" if fitted.poor else "95% band"
    for ax, series in zip(axes, chosen, strict=True):
        line, few = series.line(), len(series.rows) <= MOST_VECTOR
        _along(ax, series, len(axes))
        canvas.lay_out(ax, "y", _heights(series, line, few), margin=0.07)
        _fit_line(ax, series, line, band)
        if barred := few and series.scaled:
            ends = series.observed - series.sigma, series.observed + series.sigma
            ax.vlines(series.at, *ends, color=TRIAL, lw=0.8, alpha=0.6, zorder=1.6)
        look = {"alpha": 0.9, "color": INK, "zorder": 2.5} if few else {"zorder": 1.2}
        cloud(ax, series.at, series.observed, "observed ± σ" if barred else "observed", **look)
        missing = series.missing[:: 1 + len(series.missing) // MOST_VECTOR]
        canvas.on_edge(ax, missing, False, "missing", marker="|", mew=1, ms=6, color=FAILED)
    canvas.legend(figure, axes)
    return figure


def _panels(figure: Figure | None, count: int, height: float) -> tuple[Figure, list[Axes]]:
    figure, axes = canvas.panels(
        figure, count, height * (0.8 if count > 6 else 1), 3 + (count > 12)
    )
    figure.set_figwidth(canvas.WIDTH)
    return figure, axes


def _along(ax: Axes, series: Series, panels: int) -> None:
    places = series.places
    if places.kind == "label":
        scale = Scale(places.name, Real(), 0, len(places.at) - 1, step=1, options=(*places.labels,))
    else:
        everywhere = np.append(series.at[[0, -1]], [] if series.log else series.missing)
        ends, step = (everywhere.min(), everywhere.max()), 1 if places.kind == "position" else None
        scale = Scale(places.name, Real(), *ends, log=series.log, step=step)
    canvas.lay_out(ax, "x", scale, room=3 if panels == 1 else 1)
    if places.kind == "date":
        ticks = dates.AutoDateLocator(minticks=3, maxticks=10 if panels == 1 else 6)
        ax.xaxis.set(major_locator=ticks, major_formatter=dates.ConciseDateFormatter(ticks))


def _heights(series: Series, line: np.ndarray, few: bool) -> Scale:
    """All the data and the fit, and as much of the band as does not squash them."""
    reach = series.sigma if few and series.scaled else 0
    own = np.hstack([series.observed - reach, series.observed + reach, line[1]])
    low, high = own.min(), own.max()
    log = low > 0 and canvas.suits_log(series.observed)
    band = line[2:][np.isfinite(line[2:])].clip(*canvas.padded(low, high, 0.3))
    if not log:
        low, high = band.min(initial=low), band.max(initial=high)
    name = series.name or "observed"
    return Scale(name, Real(), low, high, log=bool(log))


def _fit_line(ax: Axes, series: Series, line: np.ndarray, band: str) -> None:
    at, fitted, low, high = line
    known = np.isfinite(low) & np.isfinite(high)
    kind = series.places.kind
    if kind in ("number", "date") or (kind == "position" and len(at) >= LEAST_JOINED):
        gaps = np.unique(at.searchsorted(series.missing[~np.isin(series.missing, at)]))
        if len(at) != len(series.rows):  # it comes from the model, which fills the gaps
            gaps = gaps[:0]
        elif len(gaps):
            ax.plot(at, fitted, color=MODEL, lw=1.2, ls=":")
        at, fitted, low, high = np.insert(line, gaps, np.nan, axis=1)
        ax.plot(at, fitted, color=MODEL, lw=1.6, label="fit")
        if known.any():
            look: dict[str, Any] = {"color": MODEL, "alpha": 0.22, "lw": 0, "zorder": 1.4}
            ax.fill_between(at, low, high, label=band, **look)
        return
    width = float(np.clip(150 / len(at), 2, 9))
    if kind == "fitted":
        ax.plot(at, fitted, color=MODEL, lw=1.2, label="fit")
    else:
        ax.plot(at, fitted, "_", color=MODEL, ms=1.8 * width, mew=2, label="fit")
    if known.any() and len(at) <= MOST_VECTOR:
        ax.vlines(*line[[0, 2, 3]][:, known], color=MODEL, alpha=0.25, lw=width, label=band)


def residuals(
    source: FitSource, curves: Sequence[str | int] | None = None, *, figure: Figure | None = None
) -> Figure:
    """(observed − fitted) / σ along each curve, and all of them against a normal distribution.

    If the model and σ are right, they show no pattern and 95% lie in the shade. It takes what
    `fit` does, and the result of `least_squares`.
    """
    fitted = Fitted.of(source)
    chosen = fitted.chosen_series(curves)
    scaled = all(series.scaled for series in fitted.series)
    every = np.concatenate([s.residuals for s in (fitted.series if curves is None else chosen)])
    counted = scaled and len(every) >= LEAST_COUNTED
    figure, axes = _panels(figure, len(chosen) + counted, 2.0)
    if counted and len(chosen) == 1:
        axes[0].get_gridspec().set_width_ratios([5, 2])  # type: ignore[union-attr]
    for ax, series in zip(axes, chosen, strict=False):
        own = series.residuals
        _along(ax, series, len(chosen))
        least = LEAST_REACH * series.scaled
        ax.set_ylim(canvas.padded(own.min(initial=-least), own.max(initial=least)))
        ax.axhline(0, color=MODEL, lw=1)
        if series.scaled:
            ax.axhspan(-BAND, BAND, color=MODEL, alpha=0.1, lw=0, label="95% expected")
        cloud(ax, series.at, own, "residual", **{"color": INK} if len(own) <= MOST_VECTOR else {})
        if series.places.kind != "label" and (count := len(own) // LEAST_STRETCH) >= LEAST_JOINED:
            parts = (np.array_split(values, min(count, STRETCHES)) for values in (series.at, own))
            means = ([part.mean() for part in values] for values in parts)
            ax.plot(*means, color=canvas.ANSWER, lw=1.6, label="local mean", zorder=3)
        unit = "residual / σ" if series.scaled else "residual"
        ax.set_ylabel(f"{plain(series.name, 20)}\n{unit}".strip())
    if counted:
        _histogram(axes[-1], every)
    canvas.legend(figure, axes)
    return figure


def _histogram(ax: Axes, values: np.ndarray) -> None:
    reach = max(1.2 * float(np.quantile(abs(values), 0.95)), LEAST_REACH + 1)
    bins = min(2 * math.ceil(1.5 * len(values) ** (1 / 3) + 2), BINS)
    counts, edges = np.histogram(values, bins, (-reach, reach))
    ax.stairs(counts, edges, fill=True, color="#b3bec7")
    z = np.linspace(-LEAST_REACH - 1, LEAST_REACH + 1, 101)
    expected = len(values) * (edges[1] - edges[0]) * np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)
    ax.plot(z, expected, color=MODEL, lw=1.4, ls="--", label="normal")
    top = min(max(counts.max(), expected.max()), 2 * counts.max())
    ax.set(xlabel="all residuals / σ", yticks=[], xlim=(-reach, reach), ylim=(0, 1.1 * top))
    ax.spines["left"].set_visible(False)
    if beyond := len(values) - counts.sum():
        ax.set_xlabel(f"{ax.get_xlabel()} ({beyond:,} off the scale)")
