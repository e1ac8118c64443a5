"""The progress bar of a long run."""

import sys
import time

from thalweg.base.result import with_error
from thalweg.running.run import Run

QUIET_SECONDS = 1.0  # a shorter run shows nothing, unless the bar is asked for
ESTIMATE_SHARE = 0.02  # of the run's time, at most, goes to the estimate that the bar shows


class ProgressBar:
    """Shown in a terminal or a notebook, or wherever `show` is True."""

    def __init__(self, run: Run, show: bool | None) -> None:
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        self.shown = watched if show is None else show
        self._run, self._next_estimate = run, 0.0
        if self.shown:
            from tqdm import tqdm

            self._bar = tqdm(
                total=run.tariff.limit or run.budget,
                initial=self._finished,
                unit="eval" if run.tariff.limit is None else "cost",
                unit_scale=run.tariff.limit is not None,
                delay=0 if show else QUIET_SECONDS,
                dynamic_ncols=True,
            )

    @property
    def _finished(self) -> float:
        """By any run on the study."""
        ledger = self._run.ledger
        if (limit := self._run.tariff.limit) is not None:
            return min(ledger.costs.spent, limit)
        under_way = sum(not trial.added for trial in ledger.pending.values())
        return (ledger.asked - under_way) // (1 + self._run.paired)

    def advance(self) -> None:
        drawn = self.shown and self._bar.update(self._finished - self._bar.n)
        if drawn and not self._run.paired and (start := time.monotonic()) >= self._next_estimate:
            estimate = self._run.estimate()
            value = self._run.goal.to_values(float(estimate.value))
            self._bar.set_postfix_str(f"fun = {with_error(value, estimate.value_err)}")
            self._next_estimate = start + (time.monotonic() - start) / ESTIMATE_SHARE

    def close(self) -> None:
        if self.shown:
            self._bar.close()
