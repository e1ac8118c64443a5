"""What the trials say, whichever search made them: one class for each kind of goal."""

from dataclasses import replace

import numpy as np

from thalweg.base.arrays import Array, to_numpy
from thalweg.base.calibration.misfit import Misfit
from thalweg.base.memo import Memo
from thalweg.base.multiobjective.goals import Goals
from thalweg.base.result import Result
from thalweg.base.trial import Trial
from thalweg.methods.calibration.assessment import Assessment
from thalweg.methods.multiobjective.answer import Answer
from thalweg.methods.protocol import Estimate, Task
from thalweg.running.calibration_result import calibrated
from thalweg.running.goal_result import predicted, with_goals
from thalweg.running.ledger import Ledger
from thalweg.surrogate.observations import Observations
from thalweg.surrogate.prediction import MAX_PARAMETERS, Predictor
from thalweg.surrogate.training import TrainingData


class Analysis:
    """Of a run with one value. Its models are kept until the next result."""

    def __init__(self, task: Task, ledger: Ledger) -> None:
        self.task, self.ledger = task, ledger
        self._predictor = Memo[Predictor]()

    def revised(self, claim: Estimate) -> Estimate:
        """A search's estimate, with whatever the goal's own model knows better."""
        return claim

    def completed(self, result: Result, estimate: Estimate, by_goals: bool) -> Result:
        """As the goal's own kind of result. `by_goals` says that `answer` made the estimate."""
        return result

    def columns(self) -> list[TrainingData]:
        """Of each measured goal, the lead first."""
        return [self.task.training_data()]

    def to_beat(self, trial: Trial) -> float | None:
        """Among trade-offs, the loss in the first goal below which this trial would be one."""
        return None

    def answer(self) -> Answer:
        """Here the loss is the only goal, and the measured constraints are its limits."""
        task = self.task

        def observations() -> Observations:
            seen = task.observations()
            columns = {"outputs": seen.values, "output_errors": seen.errors}
            columns |= {"output_censored": seen.censored}
            return replace(seen, **{name: column[:, None] for name, column in columns.items()})

        noise = None if task.noise is None else [task.noise]
        return Answer(replace(task, observations=observations), Goals.read(["min"], noise))

    def predictor(self) -> Predictor:
        """The surrogate of all the losses so far."""
        task, count = self.task, self.ledger.successes
        if task.paired:
            raise ValueError(
                "predict needs values, but this run has only comparisons, which do not say how good"
                " any point is; result() gives its answer"
            )
        if not 0 < task.domain.dim <= MAX_PARAMETERS:
            raise ValueError(
                f"predict takes 1 to {MAX_PARAMETERS} free parameters, not {task.domain.dim}"
            )
        if not count:
            raise ValueError("there is nothing to predict from: no trial has a value yet")
        return self._predictor.get(count, lambda: Predictor(task.training_data()))

    def predict(self, rows: np.ndarray, goal: str | int | None) -> tuple[np.ndarray, np.ndarray]:
        """The expected values at the rows, (m, p), and their standard errors."""
        if goal is not None:
            raise ValueError(f"there is no goal {goal!r}: the run was not given goals")
        space = self.ledger.space
        mean, std = self.predictor().predict(space.encode(rows), space.context(rows))
        return self.task.goal.to_values(mean), std


class GoalsAnalysis(Analysis):
    def __init__(self, task: Task, ledger: Ledger, goals: Goals) -> None:
        super().__init__(task, ledger)
        self.goals, self._answer = goals, Memo[Answer]()

    def answer(self) -> Answer:
        return self._answer.get(self.ledger.told, lambda: Answer(self.task, self.goals))

    def completed(self, result: Result, estimate: Estimate, by_goals: bool) -> Result:
        space = self.ledger.space
        return with_goals(result, estimate, self.answer(), self.goals, space, not by_goals)

    def columns(self) -> list[TrainingData]:
        order = dict.fromkeys([self.goals.lead, *range(len(self.goals.names))])
        return [self.answer().data.columns[j] for j in order if j not in self.goals.formulas]

    def to_beat(self, trial: Trial) -> float | None:
        if len(self.goals.optimised) < 2:
            return None
        return self.answer().to_beat(self.ledger.space.encode(to_numpy(trial.row)[None])[0])

    def predict(self, rows: np.ndarray, goal: str | int | None) -> tuple[np.ndarray, np.ndarray]:
        goal = 0 if goal is None and len(self.goals.names) == 1 else goal
        return predicted(self.answer(), self.goals, self.ledger.space, rows, goal)


class CalibrationAnalysis(Analysis):
    def __init__(self, task: Task, ledger: Ledger, misfit: Misfit) -> None:
        super().__init__(task, ledger)
        self.misfit, self._assessment = misfit, Memo[Assessment]()

    def revised(self, claim: Estimate) -> Estimate:
        assessment = self._assessed(claim.point)
        return claim if assessment is None else assessment.revised(claim)

    def completed(self, result: Result, estimate: Estimate, by_goals: bool) -> Result:
        ledger, assessment = self.ledger, self._assessed(estimate.point)
        return calibrated(result, self.misfit, ledger.space, ledger.width, assessment)

    def _assessed(self, point: Array) -> Assessment | None:
        """What the simulator's runs say of this point, once there are any."""
        if not self.ledger.successes:
            return None
        at = to_numpy(point)
        return self._assessment.get(
            (self.ledger.told, at.tobytes()),
            lambda: Assessment(self.task.training_data(), self.misfit, at),
        )


def analysis_of(task: Task, ledger: Ledger) -> Analysis:
    if isinstance(task.goal, Misfit):
        return CalibrationAnalysis(task, ledger, task.goal)
    if isinstance(task.goal, Goals):
        return GoalsAnalysis(task, ledger, task.goal)
    return Analysis(task, ledger)
