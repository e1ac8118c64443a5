"""The trials that reported as they went, sorted by how they ended."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from thalweg.base.result import Result
from thalweg.base.trial import Trial, TrialState

FINISHED, STOPPED, FAILED, RUNNING = ENDINGS = "finished", "stopped early", "failed", "running"


class LearningCurves(NamedTuple):
    """`best` is the answer's trial or, if that was not run, the best that finished."""

    trials: list[Trial]
    maximize: bool
    best: Trial | None

    @classmethod
    def of(cls, result: Result) -> Self:
        trials = [trial for trial in result.history if trial.reports]
        maximize = result.problem is not None and result.problem.goal.maximize
        valued = (t for t in trials if t.state is TrialState.COMPLETE and math.isfinite(t.value))

        def rank(trial: Trial) -> tuple[bool, bool, float]:
            return not _same(trial.x, result.x), trial.stopped, (1 - 2 * maximize) * trial.value

        return cls(trials, maximize, min(valued, key=rank, default=None))

    @property
    def peak(self) -> tuple[float, float] | None:
        """The best report of the `best`; or its last, if its value is something else."""
        if self.best is None:
            return None
        finite = [report for report in self.best.reports if math.isfinite(report.value)]
        if self.best.best_step is None:
            return finite[-1] if finite else None
        return (max if self.maximize else min)(finite, key=lambda report: report.value)

    def summary(self) -> str:
        """Such as "12 finished, 30 stopped early. Together they took 41% of the steps of …"."""
        counts = Counter(map(ending, self.trials))
        text = ", ".join(f"{counts[name]:,} {name}" for name in ENDINGS if counts[name]) + "."
        whole = [t.reports[-1].step for t in self.trials if ending(t) == FINISHED]
        if counts[STOPPED] and whole:
            ended = [t.reports[-1].step for t in self.trials if ending(t) != RUNNING]
            # Steps are counted from 0 as often as from 1.
            first = min(min(t.reports[0].step for t in self.trials) - 1, 0)
            share = (np.mean(ended) - first) / (np.mean(whole) - first)
            text += f" That took {share:.0%} of the steps of running each to the end." * int(
                share < 1
            )
        return text


def ending(trial: Trial) -> str:
    if trial.state in (TrialState.PENDING, TrialState.FAILED):
        return RUNNING if trial.state is TrialState.PENDING else FAILED
    return STOPPED if trial.stopped else FINISHED


def _same(x: Any, other: Any) -> bool:
    return x == other if isinstance(x, Mapping) else np.array_equal(x, other)
