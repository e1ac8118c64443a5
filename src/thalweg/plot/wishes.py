"""What is wanted of a goal, in words and as marks on its axis."""

import math

import numpy as np
from matplotlib.axes import Axes

from thalweg.base.multiobjective.kinds import Between, Kind, Limit, Match
from thalweg.plot.canvas import INFEASIBLE, INK, LONGEST_LABEL, plain

NEAR = 2.0  # times the values' range: a limit or a target further off would squash them


def wish(kind: Kind) -> str:
    if isinstance(kind, Match):
        return f"target {kind.target:g}"
    if isinstance(kind, Limit):
        return str(kind)
    return "higher is better" if kind.sign < 0 else "lower is better"


def label(name: str, kind: Kind, longest: int = LONGEST_LABEL) -> str:
    return f"{plain(name, longest)}\n({wish(kind)})"


def ideal(kind: Kind) -> float | None:
    """The best value, unless that is as low or as high as can be."""
    if isinstance(kind, Between):
        return (kind.low + kind.high) / 2
    return kind.target if isinstance(kind, Match) else None


def losses(kind: Kind, values: np.ndarray) -> np.ndarray:
    """Lower for better values, also of a limit."""
    return kind.sign * values if (best := ideal(kind)) is None else abs(values - best)


def allowed(kind: Limit) -> list[float]:
    """The lowest and the highest value that meet it."""
    return sorted(kind.sign * end for end in kind.allowed)


def marks(kind: Kind) -> list[float]:
    """Its target, or the ends of its limit."""
    if isinstance(kind, Limit):
        return [end for end in allowed(kind) if math.isfinite(end)]
    return [kind.target] if isinstance(kind, Match) else []


def reaching(kind: Kind, low: float, high: float) -> tuple[float, float]:
    """The range of some values, widened to the `marks` that are near."""
    reach = NEAR * (high - low) or math.inf
    ends = [low, high, *(mark for mark in marks(kind) if low - reach <= mark <= high + reach)]
    return min(ends), max(ends)


def draw(ax: Axes, side: str, kind: Kind) -> None:
    """On the "x" or "y" axis, whose limits are set: a target's line, or shade beyond a limit."""
    line, span = (ax.axvline, ax.axvspan) if side == "x" else (ax.axhline, ax.axhspan)
    low, high = getattr(ax, f"get_{side}lim")()
    if isinstance(kind, Limit):
        least, most = allowed(kind)
        for start, stop in ((low, min(least, high)), (max(most, low), high)):
            if start < stop:
                span(start, stop, color=INFEASIBLE, alpha=0.07, lw=0)
    for mark in (mark for mark in marks(kind) if low <= mark <= high):
        if isinstance(kind, Limit):
            line(mark, color=INFEASIBLE, lw=1, label="limit", zorder=1.2)
        else:
            line(mark, color=INK, lw=1, ls=":", label="target", zorder=1.2)
    getattr(ax, f"set_{side}lim")(low, high)
