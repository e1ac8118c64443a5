"""Trials that report as they go: when to stop one, and what it was worth."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from thalweg.base.arrays import to_numpy
from thalweg.base.errors import ObjectiveError
from thalweg.base.goal import Goal
from thalweg.base.outcome import Outcome
from thalweg.base.trial import Trial, TrialState
from thalweg.methods.protocol import Estimate
from thalweg.space.encoding import Encoding
from thalweg.space.space import Space
from thalweg.surrogate.curves import Curve, EarlyStopping
from thalweg.surrogate.curves.stopping import Outlook
from thalweg.surrogate.observations import Observations
from thalweg.surrogate.warps import typical

LUCK = 2.0  # times the error of one smoothed curve, since the answer is the lowest of many
CUT_SHORT = "The run at x was stopped at step {:.12g}, and might have got better."
NOT_THE_FIRST = (
    'with steps, reports are of the first goal to optimise, which must be "min" or "max" and have'
    " no formula: put that goal first"
)
NOT_FOR_OUTPUTS = "a calibration compares whole runs, so it has no curve, and takes no steps"
JAGGED = "The curves are noisy, so fun is read off a smoothed one; the best report at x was {:.6g}."


class Curves:
    """Those of a ledger's trials. `steps` is the last step of a full run, where the user gave it.

    A trial's value is its best report, unless it was told another: a value *of its own*. With
    goals, that is the value of the first one to optimise.
    """

    def __init__(self, steps: int | None, goal: Goal, space: Space) -> None:
        if steps is not None and goal.curved is None:
            raise ValueError(NOT_THE_FIRST if goal.names else NOT_FOR_OUTPUTS)
        self.steps, self.goal, self.space = steps, goal, space
        self.trials: dict[int, Trial] = {}  # those that have a curve and a value
        self._going: dict[int, bool] = {}  # the last word to each trial that is under way
        self._start()

    def _start(self) -> None:
        self._stopping, self._unread = EarlyStopping(), list(self.trials.values())
        self._own: dict[int, float] = {}  # the losses of the trials with a value of their own
        self._line = 1.0, 0.0  # the slope and the offset from the losses of curves to those
        self._outlook: Outlook | None = None
        self._constrained = False

    def take(self, trial: Trial) -> None:
        """A finished trial that has reports."""
        usable = trial.state is TrialState.COMPLETE and trial.row is not None
        if usable and self.goal.curved is not None and self._curve(trial).finite().steps.size:
            self.trials[trial.id], self._outlook = trial, None
            self._unread.append(trial)

    def forget(self, trial: int) -> None:
        if self.trials.pop(trial, None):
            self._start()

    def go_on(
        self, trial: Trial, ended: bool, spared: bool, to_beat: Callable[[Trial], float | None]
    ) -> bool:
        """After its latest report, unless the run has `ended`. If `spared`, it is wanted whole.

        `to_beat` gives the loss that would make it worth having, where that is not the best.
        """
        step, value = trial.reports[-1]
        earlier = trial.reports[-2].step if len(trial.reports) > 1 else -math.inf
        going, last = self._going.get(trial.id, True), self.steps or math.inf
        if ended or step >= last or self.goal.curved is None:
            going = not ended and step <= last
        elif not (going and math.isfinite(value)) or self._read().due(earlier, step):
            stopping, curve, (point, current) = self._read(), self._curve(trial), self._place(trial)
            # That a repeat's reports are the same says nothing of its constraints or other goals.
            spared |= not current or (self._constrained and bool(stopping.at(point)))
            slope, offset = self._line
            if curve.lost:
                going = stopping.go_on(curve, point)
            elif spared or slope <= 0 or (bar := to_beat(trial)) == math.inf:
                going = True
            else:
                bar = None if bar is None else (bar - offset) / slope
                going = stopping.go_on(curve, point, bar)
        self._going[trial.id] = going = bool(going)
        return going

    def completed(self, trial: Trial, outcome: Outcome, goal: Goal) -> Outcome:
        """With what the reports say: the value if it has none, its step, and if it was stopped."""
        reports, valueless = trial.reports or outcome.reports, not len(outcome.values)
        # Where another process heard the reports, only their number can tell.
        halted = not self._going.pop(trial.id, self.steps is None)
        if outcome.error is not None or not (reports or valueless):
            return outcome
        if not reports:
            return replace(outcome, error="it ended without a report or a value")
        if (column := goal.curved) is None:
            if valueless:
                raise ObjectiveError("reports give one value, so this goal needs its values told")
            return outcome
        curve = Curve.of(reports, goal.maximize)
        short = curve.steps[-1] < (self.steps or math.inf) - (curve.steps[0] == 0)
        halted &= not outcome.reports  # one that brings its own reports knows if it was stopped
        stopped = bool(short and (halted or outcome.details.stopped))
        loss = float(curve.losses.min()) if math.isnan(own := goal.loss(outcome)) else own
        if not math.isfinite(loss):
            return replace(outcome, error=f"the value was {reports[-1].value}")
        step = min(curve.steps[curve.losses == loss].tolist(), default=None)
        details = outcome.details._replace(stopped=stopped, best_step=step)
        values = list(outcome.values) or [math.nan] * max(len(goal.names), 1)
        values[column] = goal.to_values(loss)
        return replace(outcome, values=tuple(values), details=details)

    def revised(self, seen: Observations) -> Observations:
        """With jagged curves smoothed, and for stopped trials, where they would have ended."""
        outlook, ids = self._foreseen(), np.fromiter(self._stopping.runs, int)
        columns = [column.copy() for column in (seen.values, seen.stopped, seen.doubt, seen.leeway)]
        known = seen.complete[ids]
        for column, own in zip(columns, outlook, strict=True):
            column[ids[known]] = own[known]
        values, stopped, doubt, leeway = columns
        # A forecast is no repeat of a measurement, nor of another forecast.
        values[superseded := self._stopping.superseded], stopped[superseded] = np.nan, True
        seen = replace(seen, values=values, stopped=stopped, doubt=doubt, leeway=leeway)
        return self._with_outputs(seen) if self.goal.names else seen

    def _with_outputs(self, seen: Observations) -> Observations:
        """For the models of each goal, to which the jitter of a curve is an error."""
        outputs, errors, column = seen.outputs.copy(), seen.output_errors.copy(), self.goal.curved
        outputs[:, column], outputs[self._stopping.superseded] = seen.values, np.nan
        for key, run in self._stopping.runs.items():
            if run.lowest.err and key not in self._own:
                errors[key, column] = np.fmax(errors[key, column], LUCK * run.lowest.err)
        return replace(seen, outputs=outputs, output_errors=errors)

    def loss(self, trial: Trial) -> float:
        """Of a finished trial, for a search that reads no observations."""
        runs = self._read().runs
        if (known := runs.get(trial.id)) is None:
            return self.goal.loss(trial.outcome)
        if known.ended:
            return self._own.get(trial.id, known.lowest.loss)
        return float(self._foreseen().losses[list(runs).index(trial.id)])

    def explained(self, found: Estimate) -> tuple[Estimate, float | None]:
        """The answer with what its curves add, and the step at which it is best."""
        stopping, notes, err = self._read(), list(found.notes), found.value_err
        point = self._features(to_numpy(found.point), np.zeros(self._fixed))
        keys = stopping.nearest(point) if found.trial is None else stopping.at(point)
        if keys and found.trial is not None and not (run := stopping.runs[keys[0]]).ended:
            notes.append(CUT_SHORT.format(run.curve.steps[-1]))
        step = self.trials[keys[0]].best_step if keys else None
        if keys and keys[0] not in self._own:
            lowest = sorted(stopping.runs[key].lowest for key in keys)
            step, jitter = lowest[len(keys) // 2].step, max(each.err for each in lowest)
            err = max(err, LUCK * jitter / math.sqrt(len(keys) if found.noise else 1))
            if jitter and stopping.at(point):
                best = min(stopping.runs[key].curve.losses.min() for key in keys)
                notes.append(JAGGED.format(self.goal.to_values(best)))
        return replace(found, value_err=err, notes=tuple(notes)), step

    def _foreseen(self) -> Outlook:
        if self._outlook is None:
            self._outlook = self._as_told(self._read().outlook())
        return self._outlook

    def _as_told(self, outlook: Outlook) -> Outlook:
        """On the scale of the values, where trials have their own."""
        if not self._own:
            return outlook
        runs, (slope, offset) = self._stopping.runs, self._line
        told = np.array([self._own.get(key, run.lowest.loss) for key, run in runs.items()])
        rivals = np.where([run.rival for run in runs.values()], told, np.inf)
        forecast = np.array([not run.ended for run in runs.values()]) & (told != rivals.min())
        expected = slope * outlook.losses + offset
        # Between the best and its own value, a forecast cannot pass for the answer.
        expected = np.where(expected > rivals.min(), expected, told)
        doubt = np.where(outlook.doubt > 0, outlook.doubt, 1.0) * forecast
        leeway = abs(slope) * outlook.leeway * forecast
        return Outlook(np.where(forecast, expected, told), forecast, doubt, leeway)

    def _read(self) -> EarlyStopping:
        stopping, unread, self._unread = self._stopping, self._unread, []
        for trial in unread:
            (point, current), curve = self._place(trial), self._curve(trial)
            rival = current and all(each <= 0 for each in self.goal.constraints(trial.outcome))
            self._constrained |= bool(trial.constraints) or trial.outcome.many
            if (original := stopping.learn(trial.id, curve, point, rival)) in self._own:
                self._own[trial.id] = self._own[original]
            elif original is None and self.goal.loss(trial.outcome) != curve.losses.min():
                self._own[trial.id] = self.goal.loss(trial.outcome)
        if unread and self._own:
            self._line = self._fitted_line()
        return stopping

    def _fitted_line(self) -> tuple[float, float]:
        """The reports may be on another scale than the values, or even run against them."""
        ended = {key: run.lowest.loss for key, run in self._stopping.runs.items() if run.ended}
        pairs = [(loss, self._own.get(key, loss)) for key, loss in ended.items()]
        reported, told = np.reshape(pairs or [(0, 0)], (-1, 2)).T
        if not np.ptp(reported):
            return 0.0, float(told.mean())
        # By ranks and typical gaps, since a run that diverged would decide a fit by least squares.
        agreement = np.cov(reported.argsort().argsort(), told.argsort().argsort())[0, 1]
        slope = np.sign(agreement) * typical(told - told.min()) / typical(reported - reported.min())
        return float(slope), float(told.min() - slope * reported[told.argmin()])

    def _curve(self, trial: Trial) -> Curve:
        return Curve.of(trial.reports, self.goal.maximize, trial.stopped)

    def _place(self, trial: Trial) -> tuple[np.ndarray, bool]:
        """Its features, and whether it could be proposed today, at the last level."""
        space, row = self.space, to_numpy(trial.row)[None]
        point, context = space.encode(row)[0], space.context(row)[0]
        return self._features(point, context), not context.any() and space.domain.allows(point)

    def _features(self, point: np.ndarray, context: np.ndarray) -> np.ndarray:
        return np.append(self._encoding(point[None])[0], np.tanh(context)) + 0.0

    @cached_property
    def _encoding(self) -> Encoding:
        dim = (domain := self.space.domain).dim
        return Encoding(domain, np.zeros(dim), np.empty((0, dim)), np.empty((0, self._fixed)), True)

    @property
    def _fixed(self) -> int:
        return len(self.space.domain.fixed_choices)
