"""The effect of each option, and what else was measured."""

from collections.abc import Sequence
from numbers import Real

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import offset_copy

from thalweg.plot import canvas, marks
from thalweg.plot.canvas import BAND, INK, MODEL, TRIAL, dots, plain
from thalweg.plot.findings import MOST_DRAWN, Findings, Source
from thalweg.plot.sources import positions
from thalweg.running.effects import OptionEffect, extremes

MOST_PARAMETERS, MOST_OPTIONS = 8, 16  # and of each, the options
MOST_LINES, LONGEST_NAME = 16, 60  # in one column, and the characters of a name there
MOST_NOTES, LEAST_NOTED = 8, 3  # panels, and the numbers in each


def options(
    source: Source,
    parameters: Sequence[str | int] | None = None,
    *,
    goal: str | int | None = None,
    figure: Figure | None = None,
) -> Figure:
    """The `option_effects` with their errors, and how often each option was tried.

    `parameters` are names or indices; left out, the 8 whose options differ most. Of over 16
    options, the best 12 and the worst 4 are drawn. `goal` is as for `progress`.
    """
    run = Findings.of(source, goal)
    if not (groups := run.options):
        why = run.why_no_model or "it has no Choice, and no Levels that are few enough"
        raise ValueError(f"this run has no effects of options to draw: {why}")
    if parameters is None:
        spread = sorted(groups, key=lambda name: -np.ptp([own.effect for own in groups[name]]))
        names = [name for name in groups if name in spread[:MOST_PARAMETERS]]
    else:
        asked = [run.scales[j].name for j in run.columns(parameters)]
        names = [[*groups][k] for k in positions(asked, [*groups], "parameter with options")]
    lines = np.cumsum([min(len(groups[name]), MOST_OPTIONS + 1) + 1.5 for name in names])
    longest = max(len(str(own.option)) for name in names for own in groups[name])
    beside = len(names) > 1 and int(lines[-1]) > MOST_LINES * (
        1 if longest < LONGEST_NAME / 2 else 3
    )
    cut = 1 + int(abs(lines[:-1] - lines[-1] / 2).argmin()) if beside else len(names)
    height = max(lines[cut - 1], lines[-1] - lines[cut - 1])
    figure = canvas.prepared(figure, canvas.WIDTH, 0.9 + 0.2 * height)
    axes = figure.subplots(1, 1 + beside, sharex=True, squeeze=False)[0].tolist()
    for ax, own in zip(axes, (names[:cut], names[cut:]), strict=False):
        _column(canvas.styled(ax), run, own, LONGEST_NAME // (1 + beside))
        ax.set(ylim=(height - 0.7, -0.7), xlabel=f"effect on {plain(run.objective)}")
    canvas.legend(figure, axes)
    return figure


def _column(ax: Axes, run: Findings, names: list[str], longest: int) -> None:
    across, line, ticks = ax.get_yaxis_transform(), 0.0, dict[float, str]()
    left, right = (offset_copy(across, ax.figure, x, units="points") for x in (-4, 6))  # type: ignore[arg-type]
    ax.axvline(0, color=TRIAL, lw=0.8)
    for name in names:
        scale, every = run.scales[[*run.parameters].index(name)], run.options[name]
        ax.text(
            0, line, plain(name, longest), transform=left, ha="right", va="center", weight="bold"
        )
        ax.text(0.01, line, plain(scale.condition, 50), transform=across, va="center", size="small")
        ax.text(1, line, "tried", transform=right, va="center", size="small", color=TRIAL)
        shown = extremes(every, MOST_OPTIONS)
        gap = next((k for k, own in enumerate(shown) if own is not every[k]), len(shown))
        at = line + 1 + np.arange(len(shown)) + (np.arange(len(shown)) >= gap)
        texts = [own.option if scale.options else f"{own.option:g}" for own in shown]
        ticks |= zip(at, canvas.labels(texts, longest), strict=True)
        if gap < len(shown):
            ticks[line + 1 + gap] = f"({len(every) - len(shown):,} more)"
        _bars(ax, at, shown)
        for y, own in zip(at, shown, strict=True):
            ax.text(
                1, y, f"{own.tried:,}×", transform=right, va="center", size="small", color=TRIAL
            )
        line = at[-1] + 1.5
    ax.set_yticks([*ticks], [*ticks.values()])
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.grid(axis="y", color=canvas.FAINT, lw=0.5)
    ax.locator_params(axis="x", nbins=6)


def _bars(ax: Axes, at: np.ndarray, shown: list[OptionEffect]) -> None:
    effect, error, tried = np.transpose([(own.effect, own.error, own.tried) for own in shown])
    if error.any():
        ax.hlines(
            at, effect - error, effect + error, MODEL, lw=4, alpha=0.4, label="one standard error"
        )
        ax.hlines(at, effect - BAND * error, effect + BAND * error, MODEL, lw=1, label="95%")
    look = {"ms": 5.5, "alpha": 1, "color": INK, "mew": 1}
    dots(ax, effect[tried > 0], at[tried > 0], "effect", **look)
    dots(ax, effect[tried == 0], at[tried == 0], "never tried", mfc="white", **look)


def notes(source: Source, *, goal: str | int | None = None, figure: Figure | None = None) -> Figure:
    """The objective against each of the trials' notes that is a number; the first 8.

    Those of a spreadsheet are its other columns. `goal` is as for `progress`.
    """
    run = Findings.of(source, goal)
    if not (columns := numeric_notes(run)):
        raise ValueError("the trials have no notes that are numbers and vary")
    figure, axes = canvas.panels(figure, len(columns), 2.2, sharey=True)
    for ax, (name, noted) in zip(axes, columns.items(), strict=True):
        for marked, label, look in [(run.plain, run.noun, {}), *marks.unusual(run)]:
            chosen = run.some(marked & np.isfinite(noted), MOST_DRAWN)
            dots(ax, noted[chosen], run.values[chosen], label, **look)
        ax.set_xlabel(plain(name))
        ax.locator_params(axis="x", nbins=5)
    axes[0].set_ylim(canvas.padded(*canvas.usual_range(run.values[run.valued])))
    figure.supylabel(plain(run.objective), size="medium")
    canvas.legend(figure, axes)
    return figure


def numeric_notes(run: Findings) -> dict[str, np.ndarray]:
    """By name, (n,), with NaN where a trial lacks one. A mere count of the trials is left out."""
    columns: dict[str, np.ndarray] = {}
    for i in np.flatnonzero(run.valued).tolist():
        own = run.sheet.numbers[i] if run.sheet else run.trials[i].outcome.notes or {}
        for name, note in own.items():
            if isinstance(note, Real) and not isinstance(note, bool):
                if name not in columns:
                    columns[name] = np.full(len(run.trials), np.nan)
                columns[name][i] = note

    def tells(noted: np.ndarray) -> bool:
        at = np.flatnonzero(np.isfinite(noted))
        return len(at) >= LEAST_NOTED and np.ptp(noted[at]) > 0 and np.ptp(noted[at] - at) > 0

    return dict([item for item in columns.items() if tells(item[1])][:MOST_NOTES])
