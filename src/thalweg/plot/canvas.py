"""The look that the plots share: figures, colours, labels and axes."""

import math
import textwrap
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from thalweg.plot.scales import Scale

MODEL, ANSWER, FAILED, INFEASIBLE = "#1f6f9f", "#e07b00", "#c0392b", "#8e5ea2"
TRIAL, INK, FAINT = "#51606d", "#26323c", "#e3e8ec"
BAND = 1.96  # standard deviations in a 95% band
WIDTH, COLUMNS = 10.0, 4  # inches, and the panels that share them
LONGEST_LABEL, MOST_TICKS = 28, 12
LEAST_GAP = 0.12  # of an axis, between uneven levels that each get a tick
MOST_VECTOR = 300  # markers; more are stored as a picture, which keeps an SVG or a PDF light
MOST_DOTS, CELLS_PER_INCH = 20_000, 55  # of a `cloud`
LOG_RATIO = 100  # positive values that span more than this get a log axis
FENCE = 2  # times the width of the middle 80%, beyond which a value would squash the rest


def plain(text: object, longest: int = LONGEST_LABEL) -> str:
    """A label on one short line, which Matplotlib does not read as a formula."""
    line = "".join(c if c.isprintable() else " " for c in str(text))
    if len(line) > longest:  # names often differ only in their ends
        line = line[: longest // 2] + "…" + line[-((longest - 1) // 2) :]
    return line.replace("$", r"\$")


def labels(names: Sequence[object], longest: int) -> list[str]:
    """`plain` ones that differ: names that would look alike lose the start that they share."""
    texts = list(map(str, names))
    short = [plain(text, longest) for text in texts]
    for label in {label for label in short if short.count(label) > 1}:
        alike = [i for i, other in enumerate(short) if other == label]
        columns = zip(*(texts[i] for i in alike), strict=False)
        shared = len([*takewhile(lambda letters: len(set(letters)) == 1, columns)])
        for i in alike if len(texts[alike[0]]) > longest else ():
            rest = texts[i][max(shared - longest // 4, 0) :]
            short[i] = plain(f"…{rest[: longest - 2]}" + "…" * (len(rest) > longest - 2), longest)
    return short


def wrapped(text: object, width: int, lines: int) -> str:
    """A `plain` label on a few lines. It is cut short if they do not hold it."""
    line = " ".join(str(text).split())
    parts = textwrap.wrap(line, width)
    if len(parts) > lines:
        parts[lines - 1 :] = ["…" + line[1 - width :]]
    return "\n".join(plain(part, width) for part in parts)


def distinct(values: np.ndarray, digits: int = 0) -> list[str]:
    """Rising numbers, with the digits that tell the closest two apart, and at least `digits`."""
    places = -math.floor(math.log10(np.diff(values).min() or 1) - 0.3)
    more = (digits - 1 - math.floor(math.log10(abs(v))) if v and digits else places for v in values)
    pairs = zip(values.tolist(), more, strict=True)
    return [f"{round(value, max(places, own)) + 0:.12g}" for value, own in pairs]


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


def cloud(ax: Axes, x: np.ndarray, y: np.ndarray, label: str, **look: Any) -> None:
    """`dots`, once the limits are set. Very many become a map of their density that omits none."""
    if len(x) <= MOST_DOTS:
        dots(ax, x, y, label, **look)
        return
    across, up = (np.array(ax.bbox.size) / ax.figure.dpi * CELLS_PER_INCH).astype(int)
    shares = (ax.transScale + ax.transLimits).transform(np.column_stack([x, y]))
    cells = (shares.clip(0, 1 - 1e-9) * [across, up]).astype(int) @ [1, across]
    counts = np.bincount(cells, minlength=across * up).reshape(up, across)
    image = np.tile(to_rgba(TRIAL), (up, across, 1))
    image[..., 3] = (counts > 0) * (0.35 + 0.55 * np.sqrt(counts / counts.max()))
    place = {"extent": (0, 1, 0, 1), "transform": ax.transAxes, "origin": "lower", "aspect": "auto"}
    ax.imshow(image, interpolation="none", zorder=1.2, **place)  # type: ignore[arg-type]
    lonely = counts.ravel()[cells] == 1  # which a cell is too small to show
    dots(ax, x[lonely], y[lonely], ms=1.8, alpha=0.7, zorder=1.2)
    ax.plot([], [], "o", color=TRIAL, mew=0, label=label)


def hollow(colour: str) -> dict[str, Any]:
    return {"color": colour, "mfc": "none", "mew": 0.9}


TURNED: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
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


def heatmap(
    ax: Axes,
    values: np.ndarray,
    texts: Sequence[Sequence[str]],
    rows: Sequence[str],
    columns: Sequence[str],
    **colours: Any,
) -> None:
    """A table of `texts` whose cells are shaded by their `values`; NaN leaves one blank."""
    mesh = ax.pcolormesh(values, edgecolor="white", lw=2, **colours)
    size = "small" if len(columns) <= MOST_TICKS else "x-small"
    for i, j in np.argwhere(~np.isnan(values)).tolist():
        ink = "white" if np.mean(mesh.to_rgba(values[i, j])[:3]) < 0.6 else INK
        ax.text(j + 0.5, i + 0.5, texts[i][j], ha="center", va="center", size=size, color=ink)
    width = int(11 * (ax.figure.bbox.width / ax.figure.dpi - 2) / len(columns))
    crowded = width < 10 and max(len(str(name)) for name in columns) > width
    names = [plain(name, 20) if crowded else wrapped(name, width, 2) for name in columns]
    ax.set_xticks(np.arange(len(columns)) + 0.5, names, **TURNED if crowded else {})
    ax.set_yticks(np.arange(len(rows)) + 0.5, [plain(name) for name in rows])
    ax.set_ylim(len(rows), 0)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)


def usual_range(values: np.ndarray) -> tuple[float, float]:
    """The ends of the values, without those so far out that the rest could not be told apart."""
    low, high = np.quantile(values, [0.1, 0.9])
    reach = FENCE * (high - low) or math.inf
    usual = values[(values >= low - reach) & (values <= high + reach)]
    return usual.min(), usual.max()


def suits_log(values: np.ndarray) -> bool:
    """Whether they span decades, and most would huddle at the foot of a linear axis."""
    low, high = values.min(), values.max()
    return bool(0 < LOG_RATIO * low < high and np.median(values) < high / 10)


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


def axis_label(scale: Scale, longest: int = LONGEST_LABEL) -> str:
    """With its condition, and how many of its options are shown."""
    some = f"best {len(scale.values)} of {len(scale.options):,}" * bool(
        scale.options and scale.values
    )
    remark = ", ".join(filter(None, [scale.condition, some]))
    return plain(scale.name, longest) + f"\n{wrapped(f'({remark})', longest, 2)}" * bool(remark)


def lay_out(ax: Axes, side: str, scale: Scale, margin: float = 0.03, room: int = 1) -> None:
    """Make the "x" or "y" axis that of a parameter. It is `room` times as long as is usual."""
    axis, levels = getattr(ax, f"{side}axis"), scale.levels
    reach = np.array([scale.low, scale.high]) if levels is None else scale.placed(levels[[0, -1]])
    margin = margin if levels is None else 0.5 / max(len(levels) - 1, 1)
    low, high = scale.straight(reach)
    ends = np.array(padded(low, high, margin))
    settings: dict[str, Any] = {"scale": "log", "lim": np.exp(ends)} if scale.log else {"lim": ends}
    settings["label"] = axis_label(scale)
    for name, value in settings.items():
        getattr(ax, f"set_{side}{name}")(value)
    if scale.options and levels is not None:
        levels = levels[:: math.ceil(len(levels) / MOST_TICKS / room)]
        texts = labels([scale.text(level) for level in levels], 11 + 3 * room)
        crowded = side == "x" and max(map(len, texts)) * len(texts) > 24 * room**1.5
        axis.set_ticks(scale.placed(levels), texts, **TURNED if crowded else {})
    elif scale.values and levels is not None and np.diff(scale.to_unit(levels)).min() > LEAST_GAP:
        axis.set_ticks(levels, [f"{level:.4g}" for level in levels])
        axis.minorticks_off()
    elif scale.log:
        log_ticks(axis, scale.low, scale.high)
    else:
        whole = bool(scale.step and scale.step % 1 == 0 and scale.low % 1 == 0)
        axis.set_major_locator(MaxNLocator(3 + 2 * room, steps=[1, 2, 2.5, 5, 10], integer=whole))
