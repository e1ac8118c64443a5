"""Trials that report as they go: when to stop one, and what it was worth."""

import math
from dataclasses import replace

from thalweg.base.errors import ObjectiveError
from thalweg.base.goal import Goal
from thalweg.base.outcome import Outcome
from thalweg.base.outputs import ONE_VALUE
from thalweg.base.trial import Trial
from thalweg.running.ledger import Ledger
from thalweg.surrogate.curves import Curve, EarlyStopping


class Curves:
    """`steps` is the last step of a full run, where the user gave it."""

    def __init__(self, steps: int | None, goal: Goal) -> None:
        if steps is not None and goal.outputs is not ONE_VALUE:
            raise ValueError(
                "steps needs one value to minimize or maximize: with goals or observed values, no"
                " single curve says whether a trial is worth going on with"
            )
        self.steps, self.stopping = steps, EarlyStopping(steps)
        self._going: dict[int, bool] = {}  # the last word to each trial that is under way

    def go_on(self, trial: Trial, ledger: Ledger, ended: bool) -> bool:
        """After the trial's latest report. `ended` says that the whole run has been."""
        going, goal = not ended, ledger.goal
        if going and goal.outputs is ONE_VALUE and not goal.paired:
            for t in ledger.trials:
                if t.reports and t.finished is not None and t.id not in self.stopping.curves:
                    self.stopping.learn(t.id, Curve.of(t.reports, goal.maximize, t.stopped))
            curve = Curve.of(trial.reports, goal.maximize)
            last = self.steps or math.inf
            step = curve.steps[-1]
            going = step == last or (step < last and self.stopping.go_on(curve))
        self._going[trial.id] = going = bool(going)
        return going

    def completed(self, trial: Trial, outcome: Outcome, goal: Goal) -> Outcome:
        """With what the reports say: the value if it has none, its step, and if it was stopped."""
        reports, valueless = trial.reports or outcome.reports, not len(outcome.values)
        if outcome.error is not None or not (reports or valueless):
            return outcome
        if not reports:
            return replace(outcome, error="it ended without a report or a value")
        if goal.outputs is not ONE_VALUE or goal.paired:
            if valueless:
                raise ObjectiveError("reports give one value, so this goal needs its values told")
            return outcome
        curve = Curve.of(reports, goal.maximize)
        short = curve.steps[-1] < (self.steps or math.inf)
        # Where another process heard the reports, only their number can tell.
        halted = not self._going.pop(trial.id, self.steps is None)
        halted &= not outcome.reports  # one that brings its own reports knows if it was stopped
        stopped = bool(short and (halted or outcome.details.stopped))
        details = outcome.details._replace(stopped=stopped)
        best = int(curve.losses.argmin())
        value = goal.to_values(float(curve.losses[best]))
        if not valueless:
            matches = [step for step, reported in reports if reported == outcome.value]
            return replace(outcome, details=details._replace(best_step=min(matches, default=None)))
        if not math.isfinite(value):
            return replace(outcome, error=f"the value was {reports[-1].value}")
        details = details._replace(best_step=float(curve.steps[best]))
        return replace(outcome, values=(value,), details=details)
