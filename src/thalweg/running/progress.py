"""The progress bar of a long run."""

import sys
import time

from tqdm import tqdm

from thalweg.base.result import with_error
from thalweg.running.optimizer import Optimizer

QUIET_SECONDS = 1.0  # a shorter run shows nothing, unless the bar is asked for
ESTIMATE_SHARE = 0.02  # of the run's time, at most, goes to the estimate that the bar shows


class Progress:
    """Shown in a terminal or a notebook, or wherever `show` is True."""

    def __init__(self, optimizer: Optimizer, show: bool | None) -> None:
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        self._optimizer, self._next_estimate = optimizer, 0.0
        self._bar = tqdm(
            total=optimizer.budget,
            unit="eval",
            delay=0 if show else QUIET_SECONDS,
            disable=not (watched if show is None else show),
            dynamic_ncols=True,
        )

    def advance(self, count: int) -> None:
        if self._bar.update(count) and (start := time.monotonic()) >= self._next_estimate:
            result = self._optimizer.result()
            self._bar.set_postfix_str(f"fun = {with_error(result.fun, result.fun_err)}")
            self._next_estimate = start + (time.monotonic() - start) / ESTIMATE_SHARE

    def close(self) -> None:
        self._bar.close()
