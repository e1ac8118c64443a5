"""The answer of a run, and how it prints."""

import html
import math
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np

from thalweg.base.arrays import to_numpy
from thalweg.base.goal import Goal
from thalweg.base.trial import History

MAX_PRINTED_PARAMETERS = 12
PRINTED_WIDTH = 88
# From these correlations up.
LIKENESS = {0.7: "much alike", 0.3: "somewhat alike", -0.3: "no likeness seen", -2: "opposite"}


class Status(StrEnum):
    """Why a run ended. Only the first three are a `success`."""

    CONVERGED = "converged"
    TARGET_REACHED = "target reached"
    EXHAUSTED = "every point tried"
    RUNNING = "running"
    IDLE = "no trial under way"
    BUDGET_SPENT = "budget spent"
    COST_SPENT = "cost spent"
    TIME_SPENT = "time spent"
    STOPPED = "stopped by the callback"
    INTERRUPTED = "interrupted"
    INFEASIBLE = "no feasible point"
    STALLED = "stalled"
    FAILED = "failed"


class Problem(NamedTuple):
    """What was searched, so that a `Result` can be plotted on its own."""

    declared: Any  # a `space.declaration.Declaration`, from the layer above
    goal: Goal


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Result:
    """The recommended point, and how far to trust it.

    Attributes
    ----------
    x, fun
        The recommended point and the expected value there, never just the luckiest sample.
    fun_err
        The standard error of `fun`: 0 without noise, NaN while nothing is known.
    x_err, cov
        The standard errors, shaped like `x`, and the covariance of where the nearby minimum lies.
        None, with the reason in `message`, where the data do not support them.
    noise
        The standard deviation of one measurement near `x`.
    best_step
        Where trials report as they go: the step at which `x` is best.
    nfev, nit
        The numbers of finished evaluations and of the method's steps.
    cost
        What the trials have cost, where there is a `max_cost`, a `Fidelity` or `steps`.
    method
        What ran, and why.
    details
        What is particular to the method.
    related
        By name, how like this campaign each earlier one has proved: a correlation, from −1 to 1.
    plates
        By plate, the shift that its results seem to share. `fun` is for a plate without any.
    problem
        The parameters and the goal of a search; None from `newton` and `laplace`.
    """

    x: Any
    fun: Any
    status: Status
    message: str
    method: str
    nfev: int
    nit: int
    fun_err: float = 0.0
    x_err: Any = None
    cov: Any = None
    noise: float = 0.0
    best_step: float | None = None
    cost: float | None = None
    details: Any = None
    history: History = field(default_factory=History)
    related: Mapping[str, float] = field(default_factory=dict)
    plates: Mapping[int | str, float] = field(default_factory=dict)
    # For plots, which fit the run's kind of model again: the `related` tables of a campaign.
    _campaign: Mapping[str, Any] | None = None
    problem: Problem | None = None

    @property
    def success(self) -> bool:
        """Whether the run met its goal. A spent budget has an answer too, but is no success."""
        return self.status in (Status.CONVERGED, Status.TARGET_REACHED, Status.EXHAUSTED)

    def table(self) -> list[tuple[str, str]]:
        """The labelled rows that are printed."""
        rows = [("fun", with_error(self.fun, self.fun_err)), *self._parameter_rows()]
        if self.best_step is not None:
            rows.append(("best_step", f"{self.best_step:.12g}"))
        if self.noise > 0:
            rows.append(("noise", f"{self.noise:.2g}"))
        rows.append(("nfev", str(self.nfev)))
        if self.cost is not None:
            rows.append(("cost", f"{self.cost:.6g}"))
            if stopped := sum(trial.stopped for trial in self.history):
                rows.append(("stopped", f"{stopped} of the trials, before their last step"))
        rows += [("method", self.method), ("status", str(self.status))]
        return [*rows, ("message", self.message)]

    def _parameter_rows(self) -> list[tuple[str, str]]:
        if isinstance(self.x, Mapping):
            count, errors = len(self.x), self.x_err or {}
            shown = list(self.x.items())[:MAX_PRINTED_PARAMETERS]
            rows = [(name, with_error(value, errors.get(name))) for name, value in shown]
        else:
            x = to_numpy(self.x).ravel()
            count, errors = len(x), None if self.x_err is None else to_numpy(self.x_err).ravel()
            rows = [
                (f"x[{i}]", with_error(x[i].item(), None if errors is None else errors[i]))
                for i in range(min(count, MAX_PRINTED_PARAMETERS))
            ]
        return rows + [("...", f"{count - len(rows):,} more")] * (count > len(rows))

    def __repr__(self) -> str:
        rows = self.table()
        margin = max(len(label) for label, _ in rows) + 2
        return "\n".join(
            textwrap.fill(
                label.ljust(margin) + text, PRINTED_WIDTH + margin, subsequent_indent=" " * margin
            )
            for label, text in rows
        )

    def _repr_html_(self) -> str:
        row = '<tr><th>{}</th><td style="text-align:left">{}</td></tr>'
        cells = (row.format(html.escape(label), html.escape(text)) for label, text in self.table())
        return f"<table>{''.join(cells)}</table>"


def likeness(correlation: float) -> list[str]:
    """One of a result's `related`, as a number and in words."""
    if math.isnan(correlation):
        return ["", "too early to say"]
    return [f"{correlation:.2f}", next(t for least, t in LIKENESS.items() if correlation >= least)]


def with_error(value: Any, error: float | None) -> str:
    """`value ± error`, with as many digits as two digits of the error justify."""
    if isinstance(value, np.ndarray):
        return np.array2string(value, precision=3, threshold=6)
    if not isinstance(value, float):
        return f"{value} ± {error:.2g}" if error and math.isfinite(error) else str(value)
    if not error or not math.isfinite(error) or not math.isfinite(value):
        return f"{value:.8g}"
    error = float(f"{error:.2g}")
    digits = 2 + math.floor(math.log10(abs(value) or error)) - math.floor(math.log10(error))
    shown = f"{value:#.{min(max(digits, 1), 17)}g}".rstrip(".")
    if 99.5 <= error < 1e5 and abs(value) < 1e7:  # "g" would turn to exponents
        return f"{float(shown):.0f} ± {float(f'{error:.2g}'):.0f}"
    return f"{shown} ± {error:#.2g}".rstrip(".")
