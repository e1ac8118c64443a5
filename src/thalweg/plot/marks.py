"""How each kind of trial is marked, and the axis along which trials follow each other."""

import math
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from thalweg.plot import canvas
from thalweg.plot.canvas import INFEASIBLE, INK, TRIAL, dots, hollow, plain
from thalweg.plot.findings import MOST_DRAWN, Findings

PARTIAL = "#9aa7b1"
MOST_PLATES, MOST_NAMED = 40, 12  # stretches that are shaded, and labelled
Look = dict[str, Any]


def unusual(run: Findings) -> Iterator[tuple[np.ndarray, str, Look]]:
    """Each kind of trial that has a value but is not `run.plain`: its mask, label and look."""
    whole = run.measured & ~run.infeasible
    yield run.measured & run.infeasible, run.infeasible_label, hollow(INFEASIBLE)
    yield whole & (run.censored < 0), "less than this", hollow(INK) | {"marker": "v"}
    yield whole & (run.censored > 0), "more than this", hollow(INK) | {"marker": "^"}
    yield run.valued & run.stopped & ~run.coarse, "stopped early", hollow(PARTIAL)
    for level in np.unique(run.levels[run.valued & run.coarse]).astype(int).tolist():
        scale = run.scales[run.fidelity or 0]
        look = hollow(PARTIAL) | {"marker": "sDpPh"[level % 5]}
        yield run.valued & (run.levels == level), plain(f"{scale.name} = {scale.text(level)}"), look


class Course(NamedTuple):
    """Where each trial lies along an axis, (n,). On a `log` one, a long run's start can be seen."""

    run: Findings
    at: np.ndarray
    label: str
    log: bool

    @classmethod
    def of(cls, run: Findings, by_cost: bool = False) -> "Course":
        """In the order of the trials or, `by_cost` and if they have any, of what has been spent."""
        log = len(run.trials) > MOST_DRAWN and not run.paired
        if run.sheet:
            return cls(run, np.array(run.sheet.rows), "row of the sheet", False)
        if by_cost and run.costs:
            return cls(run, run.costs[0].cumsum(), f"{run.costs[1]} so far", log)
        return cls(run, np.arange(len(run.trials)), run.noun, log)

    def some(self, marked: np.ndarray, most: int = MOST_DRAWN) -> np.ndarray:
        return self.run.some(marked, most, early=self.log)

    def mark(
        self, ax: Axes, heights: np.ndarray, marked: np.ndarray, label: str, **look: Any
    ) -> None:
        chosen = self.some(marked, 2 * MOST_DRAWN)
        dots(ax, self.at[chosen], heights[chosen], label, **look)

    def off_scale(self, ax: Axes, heights: np.ndarray, inside: np.ndarray) -> None:
        chosen = self.some(np.isfinite(heights) & ~inside)
        canvas.off_scale(ax, self.at[chosen], heights[chosen])

    def lay_out(self, ax: Axes, ticks: int = 9) -> None:
        first = self.at.min() if self.run.sheet else 0
        last = max(self.at.max(initial=0), first) or 1
        if self.log:
            unit = 10.0 ** math.floor(math.log10(last / len(self.at)) + 0.5)
            ax.set_xscale("symlog", linthresh=10 * unit, linscale=0.5)
            decades = np.arange(1, math.log10(last / unit + 2), 1 if ticks > 4 else 2)
            ax.set_xticks([0, *unit * 10**decades])
            ax.set_xlim(-unit, 1.2 * last)
        else:
            whole = not (self.at % 1).any()
            ax.xaxis.set_major_locator(MaxNLocator(ticks, integer=whole, steps=[1, 2, 5, 10]))
            ax.set_xlim(canvas.padded(first, last, 0.02))
        ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value + 0:,.10g}"))
        ax.set_xlabel(self.label)

    def shade_plates(self, ax: Axes) -> None:
        """Every other stretch of trials that share a plate."""
        stretches = [(p, len(list(own))) for p, own in groupby(t.plate for t in self.run.trials)]
        if not 1 < len(stretches) <= MOST_PLATES:
            return
        low, high = ax.get_xlim()
        edges = np.hstack([low, (self.at[1:] + self.at[:-1]) / 2, high])
        edges = edges[np.cumsum([0, *(count for _, count in stretches)])]
        for k, (plate, _) in enumerate(stretches):
            if k % 2:
                ax.axvspan(edges[k], edges[k + 1], color=TRIAL, alpha=0.07, lw=0)
            if plate is not None and (edges[k + 1] - edges[k]) * MOST_NAMED >= high - low:
                name = plain(f"plate {plate}" if len(str(plate)) < 4 else plate, 12)
                place: Look = {"transform": ax.get_xaxis_transform(), "ha": "center"}
                worse = 0.06 if self.run.maximize else 0.91
                ax.text(edges[k : k + 2].mean(), worse, name, size="x-small", color=TRIAL, **place)
