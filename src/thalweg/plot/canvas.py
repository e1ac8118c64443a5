"""The look that the plots share: figures, colours, labels and axes."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from thalweg.plot.scales import Scale

MODEL, ANSWER, FAILED, INFEASIBLE = "#1f6f9f", "#e07b00", "#c0392b", "#8e5ea2"
TRIAL, INK, FAINT = "#51606d", "#26323c", "#e3e8ec"
BAND = 1.96  # standard deviations in a 95% band
WIDTH, COLUMNS = 10.0, 4  # inches, and the panels that share them
LONGEST_LABEL, MOST_TICKS = 28, 12
MOST_VECTOR = 300  # markers; more are stored as a picture, which keeps an SVG or a PDF light
FENCE = 2  # times the width of the middle 80%, beyond which a value would squash the rest


def plain(text: object, longest: int = LONGEST_LABEL) -> str:
    """A label on one short line, which Matplotlib does not read as a formula."""
    line = "".join(c if c.isprintable() else " " for c in str(text))
    if len(line) > longest:  # names often differ only in their ends
        line = line[: longest // 2] + "…" + line[-((longest - 1) // 2) :]
    return line.replace("$", r"\$")


def prepared(figure: Figure | None, width: float, height: float) -> Figure:
    """A new pyplot figure, or the given one, at this size."""
    if figure is None:
        import matplotlib.pyplot as plt  # only here, since it starts a window system

        figure = plt.figure()
    figure.set_size_inches(width, height)
    figure.set_layout_engine("constrained", wspace=0.05, hspace=0.04)
    return figure


def single(ax: Axes | None, width: float, height: float) -> tuple[Figure, Axes]:
    ax = prepared(None, width, height).subplots() if ax is None else ax
    figure = ax.get_figure(root=True)
    assert figure is not None
    return figure, styled(ax)


def panels(
    figure: Figure | None,
    count: int,
    height: float,
    most_across: int = COLUMNS,
    sharey: bool = False,
) -> tuple[Figure, list[Axes]]:
    """`count` panels of this height, in rows that are as full as can be."""
    down = math.ceil(count / most_across)
    across = math.ceil(count / down)
    width, height = (
        (6.5, 1.4 * height) if count == 1 else (WIDTH, height * (1.2 if down == 1 else 1))
    )
    figure = prepared(figure, width, down * height + 0.4)
    axes = figure.subplots(down, across, squeeze=False, sharey=sharey).ravel().tolist()
    for spare in axes[count:]:
        spare.remove()
    return figure, [styled(ax) for ax in axes[:count]]


def styled(ax: Axes) -> Axes:
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color("#aab4bc")
    ax.tick_params(which="both", color="#aab4bc", labelsize="small")
    ax.ticklabel_format(scilimits=(-3, 6))
    ax.set_axisbelow(True)
    return ax


def legend(figure: Figure, axes: list[Axes]) -> None:
    """One line above the panels, with each label once."""
    entries = {
        label: handle
        for ax in axes
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    across = min(len(entries), int(figure.get_figwidth() / 1.25))
    look: dict[str, Any] = {"frameon": False, "fontsize": "small", "ncols": max(across, 1)}
    look |= {"handletextpad": 0.5, "columnspacing": 1.4, "borderaxespad": 0.2}
    if len(axes) == 1:
        key = axes[0].legend(
            entries.values(), entries, loc="lower right", bbox_to_anchor=(1, 1), **look
        )
    else:
        key = figure.legend(entries.values(), entries, loc="outside upper right", **look)
    for line in key.get_lines():  # markers of large clouds are too faint to see alone
        line.set(alpha=1, markersize=min(max(line.get_markersize(), 5), 11))


def dots(ax: Axes, x: Any, y: Any, label: str | None = None, **look: Any) -> None:
    """Markers that get smaller and fainter as they get more."""
    if count := len(x):
        size, alpha = np.interp(math.log10(count), [1.3, 3.5], [5, 2]), min(1, 4 / count**0.33)
        look = {"marker": "o", "color": TRIAL, "ms": size, "mew": 0, "alpha": alpha} | look
        ax.plot(x, y, ls="", label=label, rasterized=count > MOST_VECTOR, **look)


def hollow(colour: str) -> dict[str, Any]:
    return {"color": colour, "mfc": "none", "mew": 0.9}


CROSS: dict[str, Any] = {"marker": "x", "color": FAILED, "mew": 1.1}
STAR: dict[str, Any] = {"marker": "*", "color": ANSWER, "mec": "white", "mew": 0.7, "ms": 14}


def on_edge(ax: Axes, x: np.ndarray, top: bool, label: str, **look: Any) -> None:
    """Markers for trials that have no height on this axis."""
    y = np.full(len(x), 0.975 if top else 0.025)
    dots(ax, x, y, label, transform=ax.get_xaxis_transform(), **look)


def off_scale(ax: Axes, x: np.ndarray, y: np.ndarray) -> None:
    """Arrowheads for those of the points that lie above or below the axes."""
    low, high = ax.get_ylim()
    on_edge(ax, x[y > high], True, "off the scale", marker="^", color=FAILED)
    on_edge(ax, x[y < low], False, "off the scale", marker="v", color=FAILED)


def usual_range(values: np.ndarray) -> tuple[float, float]:
    """The ends of the values, without those so far out that the rest could not be told apart."""
    low, high = np.quantile(values, [0.1, 0.9])
    reach = FENCE * (high - low) or math.inf
    usual = values[(values >= low - reach) & (values <= high + reach)]
    return usual.min(), usual.max()


def padded(low: float, high: float, share: float = 0.07) -> tuple[float, float]:
    margin = share * (high - low) if high - low > 1e-13 * abs(high) else abs(high) / 10 or 1
    return low - margin, high + margin


def log_ticks(axis: Axis, low: float, high: float) -> None:
    decades = math.log10(high / low)
    steps = LogLocator(subs=(1, 2, 5)) if decades < 2 else LogLocator(numticks=6)
    axis.set_major_locator(MaxNLocator(4) if decades < 0.8 else steps)
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.10g}"))
    axis.set_minor_formatter(NullFormatter())
    axis.minorticks_off()


def lay_out(ax: Axes, side: str, scale: Scale, margin: float = 0.03) -> None:
    """Make the "x" or "y" axis that of a parameter."""
    axis, levels = getattr(ax, f"{side}axis"), scale.levels
    low, high = scale.straight(np.array([scale.low, scale.high if levels is None else levels[-1]]))
    ends = np.array(padded(low, high, margin if levels is None else 0.5 / max(len(levels) - 1, 1)))
    settings: dict[str, Any] = {"scale": "log", "lim": np.exp(ends)} if scale.log else {"lim": ends}
    settings["label"] = plain(scale.name)
    for name, value in settings.items():
        getattr(ax, f"set_{side}{name}")(value)
    if scale.options:
        ticks = range(0, len(scale.options), math.ceil(len(scale.options) / MOST_TICKS))
        labels = [plain(scale.options[i], 14) for i in ticks]
        crowded = side == "x" and max(map(len, labels)) * len(labels) > 24
        turn = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
        axis.set_ticks(ticks, labels, **turn)
    elif scale.log:
        log_ticks(axis, scale.low, scale.high)
    else:
        whole = bool(scale.step and scale.step % 1 == 0 and scale.low % 1 == 0)
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10], integer=whole))
