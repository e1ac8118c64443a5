"""Progress on standard error: a live panel in a terminal, and plain lines in a log."""

import math
import sys
import time
from collections import deque
from datetime import timedelta
from typing import Any

from thalweg import CalibrationResult, GoalsResult, Optimizer, Trial, TrialState
from thalweg.base.result import with_error
from thalweg.cli.terminal import inform, printable

ESTIMATE_SHARE = 0.02  # of the run's time, at most, goes to the best so far
PANEL_SECONDS, LOG_SECONDS = 0.5, 10.0  # between estimates, at least
SHOWN_PARAMETERS, SHOWN_FAILURES = 8, 3


class Display:
    """The `monitor` of a run. It shows nothing itself."""

    interval = math.inf

    def __init__(self) -> None:
        self.budget = self.done = self.done_before = self.failed = self.running = 0
        self.stopped, self.cost, self.cost_before = 0, 0.0, 0.0
        self.max_cost: float | None = None
        self.best: list[tuple[str, str]] = []
        self.began = time.monotonic()
        self._next_estimate = self.began + self.interval

    def __call__(self, trial: Trial, optimizer: Optimizer) -> None:
        if not self.budget:
            self._begin(optimizer)
        if trial.state is TrialState.PENDING:
            self.running += 1
            return
        self.running, self.done = self.running - 1, self.done + 1
        self.stopped += trial.stopped
        if self.max_cost is not None:
            self.cost = optimizer.cost
        if trial.error is not None:
            self.failed += 1
            reason = trial.error.removeprefix("ProgramFailed: ").partition("\n")[0]
            self.failure(f"Trial {trial.id} failed: {reason}")
        elif (start := time.monotonic()) >= self._next_estimate:
            self._estimate(optimizer)
            spent = time.monotonic() - start
            self._next_estimate = start + max(spent / ESTIMATE_SHARE, self.interval)
            self.progress()

    def _begin(self, optimizer: Optimizer) -> None:
        states = [trial.state for trial in optimizer.history][:: 1 + optimizer.paired]
        self.budget, self.failed = optimizer.budget, states.count(TrialState.FAILED)
        self.done = self.done_before = len(states) - states.count(TrialState.PENDING)
        self.stopped, self.max_cost = sum(t.stopped for t in optimizer.history), optimizer.max_cost
        self.cost = self.cost_before = 0.0 if self.max_cost is None else optimizer.cost

    def _estimate(self, optimizer: Optimizer) -> None:
        result = optimizer.result()
        self.done = result.nfev  # other runs may share the study
        shown = list(result.x.items())[:SHOWN_PARAMETERS]
        if isinstance(result, GoalsResult):
            goals = zip(result.goals.names, result.goals.kinds, strict=True)
            values = [(f"{n} ({kind})", result.values[n], result.errors[n]) for n, kind in goals]
        else:
            best = "best (highest)" if optimizer.maximize else "best (lowest)"
            label = "misfit" if isinstance(result, CalibrationResult) else best
            values = [(label, result.fun, result.fun_err)]
        self.best = [(label, with_error(v, err)) for label, v, err in values if math.isfinite(v)]
        if isinstance(result, GoalsResult) and len(result.goals.optimised) > 1:
            self.best.append(("trade-offs", str(len(result.front))))
        if result.best_step is not None:
            self.best.append(("at step", f"{result.best_step:.12g}"))
        self.best += [(name, f"{v:.5g}" if isinstance(v, float) else str(v)) for name, v in shown]
        self.best += [("…", f"{len(result.x) - len(shown)} more")] * (len(result.x) > len(shown))

    @property
    def extent(self) -> tuple[float, float, float]:
        """Where this run began, is now, and will end: in cost if that is limited, or in trials."""
        if self.max_cost is None:
            return self.done_before, self.done, self.budget
        return self.cost_before, self.cost, self.max_cost

    @property
    def headline(self) -> str:
        elapsed, (before, now, end) = time.monotonic() - self.began, self.extent
        parts = [f"{self.done}/{self.budget} done"]
        if self.max_cost is not None:
            parts = [f"{self.done} done", f"cost {now:.6g}/{end:.6g}"]
        parts.append(f"{self.running} running")
        parts += [f"{self.stopped} stopped early"] * bool(self.stopped)
        parts += [f"{self.failed} failed"] * bool(self.failed)
        parts.append(f"{timedelta(seconds=round(elapsed))} spent")
        if now > before:
            left = elapsed / (now - before) * max(end - now, 0)
            parts.append(f"{timedelta(seconds=round(left))} left")
        return ", ".join(parts)

    def failure(self, line: str) -> None:
        """Called for each failed trial."""

    def progress(self) -> None:
        """Called when `best` is new."""

    def close(self) -> None:
        """Called before the answer is printed."""


class Log(Display):
    interval = LOG_SECONDS

    def failure(self, line: str) -> None:
        inform(line)

    def progress(self) -> None:
        inform(f"{self.headline}; " + ", ".join(map(" ".join, self.best)))


class Panel(Display):
    interval = PANEL_SECONDS

    def __init__(self) -> None:
        from rich.console import Console
        from rich.live import Live

        super().__init__()
        self._failures: deque[str] = deque(maxlen=SHOWN_FAILURES)
        self._live = Live(console=Console(stderr=True), transient=True, get_renderable=self._draw)
        self._live.start()

    def failure(self, line: str) -> None:
        self._failures.append(printable(line))

    def _draw(self) -> Any:
        from rich.console import Group
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        top, best = Table.grid(padding=(0, 2)), Table.grid(padding=(0, 2))
        _, now, end = self.extent
        top.add_row(ProgressBar(end or None, now, width=16), Text(self.headline))
        for label, text in self.best:
            best.add_row(Text(printable(label), "bold"), Text(printable(text)))
        failures = [
            Text(f, "red", no_wrap=True, overflow="ellipsis") for f in self._failures.copy()
        ]
        return Group(top, best, *failures)

    def close(self) -> None:
        self._live.stop()


def open_display(quiet: bool) -> Display:
    return Display() if quiet else Panel() if sys.stderr.isatty() else Log()
