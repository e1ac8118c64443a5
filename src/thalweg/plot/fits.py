"""Plots of a Gaussian process and of a Laplace fit."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from thalweg.base.arrays import to_numpy
from thalweg.base.result import with_error
from thalweg.gp.posterior import Posterior
from thalweg.newton.fits import Fit
from thalweg.plot import canvas
from thalweg.plot.canvas import BAND, MODEL, TRIAL, dots, plain
from thalweg.plot.estimates import correlation_text
from thalweg.plot.fitted import FitSource, Fitted, remark_on
from thalweg.plot.sources import positions

CURVE_POINTS, MAP_POINTS = 400, 60
MOST_INPUTS, MOST_IN_CORNER = 12, 6
MASSES = 0.95, 0.68  # of the ellipses
REACH = 3.3  # standard errors shown on each side of the mode


def posterior(
    fit: Posterior,
    bounds: Sequence[float] | Sequence[Sequence[float]] | None = None,
    *,
    samples: int = 0,
    rng: int | np.random.Generator | None = 0,
    figure: Figure | None = None,
) -> Figure:
    """A Gaussian process with its data.

    One input gives the mean and its 95% band. Two give maps of the mean and the standard deviation.
    More give a slice through the median of the data for each of the first 12. For labels and
    counts, the curves are the probability and the rate.

    Parameters
    ----------
    bounds
        The ``(low, high)`` to show, for each input or for all. Left out, a little beyond the data.
    samples
        How many random functions to draw over the curves, with `rng`.
    """
    X, y = to_numpy(fit.X), to_numpy(fit.y)
    if y.ndim == 2:
        raise ValueError(f"a plot shows one output, not {y.shape[1]}: fit the column to be shown")
    count = X.shape[1]
    ends = np.array([canvas.padded(column.min(), column.max()) for column in X.T])
    if bounds is not None:
        if np.shape(bounds) not in ((2,), (count, 2)):
            raise ValueError(f"bounds must be one (low, high), or one for each of {count} inputs")
        ends[:] = bounds
    names = fit.names or (["x"] if count == 1 else [f"x[{j}]" for j in range(count)])
    if count == 2:
        figure, axes = canvas.panels(figure, 2, 3.2)
        _maps(figure, axes, fit, ends, names)
        return figure
    figure, axes = canvas.panels(figure, min(count, MOST_INPUTS), 2.3, sharey=True)
    generator = np.random.default_rng(rng)
    for j, ax in enumerate(axes):
        queries = np.tile(np.median(X, axis=0), (CURVE_POINTS, 1))
        queries[:, j] = grid = np.linspace(ends[j, 0], ends[j, 1], CURVE_POINTS)
        mean, std = (to_numpy(part) for part in fit.predict(queries))
        low, high = (_observed(fit, mean + side * BAND * std) for side in (-1, 1))
        ax.plot(grid, to_numpy(fit.expected(queries)), color=MODEL, lw=1.8, label="mean")
        ax.fill_between(grid, low, high, color=MODEL, alpha=0.18, lw=0, label="95% band")
        for draw in to_numpy(fit.sample(queries, samples, generator)) if samples else ():
            ax.plot(grid, _observed(fit, draw), color=MODEL, lw=0.6, alpha=0.6, label="sample")
        dots(ax, X[:, j], y, "data", color=TRIAL if count == 1 else "#c3ccd4", zorder=1.5)
        ax.set(xlabel=plain(names[j]), xlim=ends[j])
    canvas.legend(figure, axes)
    return figure


def _observed(fit: Posterior, latent: np.ndarray) -> np.ndarray:
    """The mean measurement, were the latent function known."""
    likelihood = fit.prior.likelihood
    return likelihood.moments(latent, np.zeros_like(latent))[0] if likelihood else latent


def _maps(
    figure: Figure, axes: list[Axes], fit: Posterior, ends: np.ndarray, names: Sequence[str]
) -> None:
    grid = np.meshgrid(*np.linspace(ends[:, 0], ends[:, 1], MAP_POINTS).T)
    queries = np.column_stack([part.ravel() for part in grid])
    latent = " of the latent function" if fit.prior.likelihood else ""
    layers = (
        ("mean", fit.expected(queries), "viridis"),
        (f"standard deviation{latent}", fit.predict(queries)[1], "Purples"),
    )
    for ax, (title, heights, colours) in zip(axes, layers, strict=True):
        painted = ax.contourf(*grid, to_numpy(heights).reshape(grid[0].shape), 12, cmap=colours)
        figure.colorbar(painted, ax=ax).ax.tick_params(labelsize="small")
        dots(ax, *to_numpy(fit.X).T, color=canvas.INK, mec="white", mew=0.5)
        ax.set(xlabel=plain(names[0]), ylabel=plain(names[1]), xlim=ends[0], ylim=ends[1])
        ax.set_title(title, loc="left", size="medium")


def laplace(
    fit: FitSource,
    names: Sequence[str] | None = None,
    *,
    parameters: Sequence[str | int] | None = None,
    figure: Figure | None = None,
) -> Figure:
    """Each parameter's Gaussian, and for each pair the ellipses that hold 68% and 95%.

    A parameter that is fixed, at a bound or along a flat direction is said to be so.

    Parameters
    ----------
    fit
        Any that `intervals` takes.
    names
        One for each of the fit's parameters, in place of its own.
    parameters
        The names or indices of those to show; left out, the first 6.
    """
    if (found := Fitted.of(fit).fit) is None:
        raise ValueError("the calibration has no posterior yet: there have been too few runs")
    mean, std = found.mean.ravel(), found.std.ravel()
    names = found.names if names is None else names
    if len(names) != len(mean):
        raise ValueError(f"there are {len(names)} names for {len(mean)} parameters")
    first = range(min(len(mean), MOST_IN_CORNER))
    shown = positions(first if parameters is None else parameters, names, "parameter")
    side = max(1.7 * len(shown) + 0.8, 4)
    figure = canvas.prepared(figure, side, side * (0.75 if len(shown) == 1 else 1))
    cells, known = figure.add_gridspec(len(shown), len(shown)), (std > 0) & np.isfinite(std)
    for row, i in enumerate(shown):
        for column, j in enumerate(shown[: row + 1]):
            ax = canvas.styled(figure.add_subplot(cells[row, column]))
            ax.locator_params(nbins=3)
            for axis, k in (("x", j), ("y", i)):
                ends = mean[k] + REACH * std[k] * np.array([-1, 1]) if known[k] else (0, 1)
                ax.set(**{f"{axis}lim": ends, f"{axis}label": plain(names[k], 20)})
                if not known[k]:
                    ax.set(**{f"{axis}ticks": []})
            if row == column:
                _marginal(ax, found, j, plain(names[j], 20))
            elif known[i] and known[j]:
                _ellipses(ax, mean[[j, i]], std[[j, i]], found.correlation[i, j])
            ax.label_outer()
    return figure


def _marginal(ax: Axes, fit: Fit, j: int, name: str) -> None:
    mean, std = float(fit.mean.flat[j]), float(fit.std.flat[j])
    ax.set(yticks=[], ylabel="", ylim=(0, 1.08))
    ax.spines["left"].set_visible(False)
    ax.set_title(f"{name}\n{with_error(mean, std)}", size="small")
    if not 0 < std < math.inf:
        reason = remark_on(fit, j)
        ax.text(0.5, 0.5, reason, ha="center", va="center", color=TRIAL, transform=ax.transAxes)
        return
    z = np.linspace(-REACH, REACH, 199)
    x, density = mean + std * z, np.exp(-(z**2) / 2)
    ax.plot(x, density, color=MODEL)
    for reach in (BAND, 1):
        ax.fill_between(x, density, where=abs(z) <= reach, color=MODEL, alpha=0.22, lw=0)


def _ellipses(ax: Axes, mean: np.ndarray, std: np.ndarray, correlation: float) -> None:
    # (cos t, cos(t + φ)) is the contour at distance 1 of unit normals with correlation cos φ.
    turn = np.linspace(0, 2 * np.pi, 121)[:, None]
    unit = np.cos(turn + np.array([0, np.arccos(np.clip(correlation, -1, 1))]))
    for mass in MASSES:
        outline = mean + std * unit * math.sqrt(-2 * math.log(1 - mass))
        ax.fill(*outline.T, facecolor=(MODEL, 0.22), edgecolor=MODEL, lw=0.8)
    ax.plot(*mean, "+", color=canvas.INK)
    x, side = (0.97, "right") if correlation < 0 else (0.03, "left")
    text = f"ρ = {correlation_text(correlation)}"
    ax.text(x, 0.99, text, ha=side, va="top", transform=ax.transAxes, size="x-small", color=TRIAL)
