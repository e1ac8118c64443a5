"""The trials of a run with goals, as training data for each goal."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from thalweg.base.multiobjective.goals import Goals
from thalweg.base.multiobjective.kinds import Match
from thalweg.space.domain import Domain
from thalweg.surrogate.anomalies import RawTrials
from thalweg.surrogate.noise import LARGEST
from thalweg.surrogate.observations import Observations
from thalweg.surrogate.related import Campaign
from thalweg.surrogate.samples import penalised, places
from thalweg.surrogate.training import TrainingData

AT_FLOOR = 0.02  # of a goal's range: a number so little better than a limit is at that limit


class GoalData:
    """Shapes: n distinct points, and k goals, among which measured constraints count as limits.

    Attributes
    ----------
    trials, samples
        All the trials and their distinct points, whichever goals were measured. The values are 0.
    columns
        For each goal, the trials that measured it, with its signed values.
    """

    def __init__(
        self, domain: Domain, goals: Goals, seen: Observations, campaign: Campaign | None = None
    ) -> None:
        self.domain, (self.goals, outputs, errors) = domain, goal_columns(goals, seen)
        failed = seen.failed | np.any([penalised(column) for column in outputs.T], axis=0)
        outputs[failed] = np.nan
        self._missing = np.isnan(outputs)
        # The run's own arrays change as it goes on.
        bare = Observations.blank(len(failed), 0, 0, 0)
        bare = replace(bare, points=seen.points.copy(), context=seen.context.copy())
        values, pending = np.where(self._missing.all(1), np.nan, 0), seen.pending.copy()
        every = replace(bare, values=values, pending=pending, failed=failed)
        every = replace(every, stopped=seen.stopped.copy())
        self.trials = TrainingData(domain, every, None, campaign=campaign and Campaign())
        self.samples = self.trials.samples
        sides, self.columns = np.zeros(outputs.shape), list[TrainingData]()
        sides[:, : seen.outputs.shape[1]] = seen.output_censored
        for j, noise in enumerate(self.goals.noises):
            own = replace(bare, values=outputs[:, j], errors=errors[:, j], censored=sides[:, j])
            if j == goals.curved:
                doubt, leeway = seen.doubt.copy(), seen.leeway.copy()
                own = replace(own, stopped=every.stopped, doubt=doubt, leeway=leeway)
            if j not in goals.formulas:
                own = replace(own, plates=seen.plates.copy())
            related = campaign.related if campaign and j < len(goals.kinds) else ()
            self.columns.append(
                TrainingData(domain, own, noise, campaign=campaign and Campaign(related, j))
            )

    @cached_property
    def rows(self) -> list[np.ndarray]:
        """For each goal, where its samples are among all."""
        return [self.rows_of(data.samples.ids) for data in self.columns]

    def rows_of(self, ids: np.ndarray) -> np.ndarray:
        """Where these trials, which have values, are among the samples."""
        order = np.argsort(keys := places(self.trials.seen, self.samples.ids))
        return order[np.searchsorted(keys[order], places(self.trials.seen, ids))]

    @cached_property
    def measured(self) -> np.ndarray:
        """The mean signed value of each goal at each point, (n, k); NaN where there is none."""
        table = np.full((len(self.samples), len(self.columns)), np.nan)
        for j, (rows, data) in enumerate(zip(self.rows, self.columns, strict=True)):
            table[rows, j] = data.samples.values
        return table

    @cached_property
    def farthest(self) -> np.ndarray:
        """The same, with each result that is only a limit as far beyond that as it could be."""
        table = self.measured.copy()
        for j, data in enumerate(self.columns):
            ids = np.flatnonzero(data.seen.complete & (data.seen.censored != 0))
            table[self.rows_of(ids), j] = data.seen.censored[ids] * LARGEST
        return table

    @cached_property
    def floors(self) -> np.ndarray:
        """For each goal, the signed value beyond which nothing is a gain, (k,); −∞ where none is.

        That is a limit such as "not detected", if no number is clearly better. A model goes on
        falling past it, and would trade the other goals for gains that nobody can measure.
        """
        floors, optimised = np.full(len(self.columns), -np.inf), self.goals.optimised
        for j, kind in optimised.items() if len(optimised) > 1 else ():
            seen = self.columns[j].seen
            values, below = seen.values[seen.complete], seen.censored[seen.complete] < 0
            if below.any() and not isinstance(kind, Match):
                near = values[below].min() - values.min() <= AT_FLOOR * np.ptp(values)
                floors[j] = values.min() if near else -np.inf
        return floors

    @cached_property
    def jumps(self) -> list[float]:
        """By how much each goal's exact values differ between points that are almost the same."""
        histories = (RawTrials(column) for column in self.columns)
        return [own.jump if own.jump and own.matters(own.jump) else 0.0 for own in histories]

    @cached_property
    def allowed(self) -> np.ndarray:
        """Which points could be proposed today, (n,); but not those that have only a forecast."""
        allowed = self.domain.allowing(self.samples.points) & ~self.samples.context.any(1)
        shown = allowed & ~self.trials.seen.stopped[self.samples.ids]
        return np.asarray(shown if shown.any() else allowed)

    @cached_property
    def setbacks(self) -> TrainingData | None:
        """The trials, with those as failed that lack a goal which earlier ones had, if any do.

        Where a goal cannot be measured its model stays in doubt, which would draw the search.
        """
        seen = self.trials.seen
        lacking = (self._missing & (np.cumsum(~self._missing, axis=0) > 0)).any(1) & seen.complete
        lacking &= ~seen.stopped  # which never got as far as measuring it
        if not lacking.any():
            return None
        return TrainingData(self.domain, replace(seen, failed=seen.failed | lacking), None)


def goal_columns(goals: Goals, seen: Observations) -> tuple[Goals, np.ndarray, np.ndarray]:
    """The goals with the measured constraints, and new arrays of their signed values and errors."""
    constraints = seen.constraints[:, : seen.constraints.shape[1] - goals.limit_count]
    outputs, errors = seen.outputs, seen.output_errors
    if not outputs.shape[1]:  # no trial has succeeded
        outputs = errors = np.full((len(outputs), len(goals.kinds)), np.nan)
    goals = goals.with_constraints(constraints.shape[1]) if constraints.shape[1] else goals
    return goals, np.hstack([outputs, constraints]), np.hstack([errors, np.nan * constraints])
