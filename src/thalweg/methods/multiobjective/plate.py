"""The models of the goals as the judge of a whole plate."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from thalweg.acquisition.batch import Forecast
from thalweg.base.multiobjective.goals import undominated
from thalweg.methods.multiobjective.step import WIDE_EVERY, HypervolumeStep, Standing
from thalweg.methods.plates import reasons
from thalweg.space.restrictions import Restrictions
from thalweg.surrogate.constraints import log_chance
from thalweg.surrogate.goal_models import GoalModel, Learned

RESCORED = 200  # of the best points after each choice: the others' scores can only have fallen


class Listed:
    """A goal's model at the points U, which it is then asked about by their rows."""

    def __init__(self, model: GoalModel, U: np.ndarray) -> None:
        self.model, self.unit, self.to_z = model, model.unit, model.to_z
        self._forecast = Forecast(model.model, U) if isinstance(model, Learned) else None
        forecast = self._forecast
        self._mean, self._std = (forecast.mean, forecast.std) if forecast else model.predict(U)

    def predict(self, U: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._mean[U], self._std[U]

    def expected(self, U: np.ndarray, doubt: float = 0.0) -> np.ndarray:
        z = self._mean[U] + doubt * self._std[U]
        return self._forecast.model.to_values(z) if self._forecast else z

    def fantasised(self, U: np.ndarray) -> Self:
        """In place."""
        for row in U.tolist() if self._forecast else ():
            assert self._forecast is not None
            self._forecast.take(row)
            self._std = self._forecast.std
        return self


class HypervolumeBatch:
    """A point that is taken joins the front, where it is expected to."""

    def __init__(self, step: HypervolumeStep, standing: Standing, U: np.ndarray) -> None:
        self.step, self.points, self.count = step, U, len(step.data.trials.taken)
        self.standing = replace(standing, models=[Listed(model, U) for model in standing.models])
        self._chance, self._known = log_chance(step.failure, U), np.full(len(U), np.inf)

    def scores(self, rows: np.ndarray) -> np.ndarray:
        """Those that cannot be the best are not worked out again."""
        wide, known = not self.count % WIDE_EVERY, self._known[rows]
        scores = np.full(len(rows), -np.inf)
        due = np.argsort(-known)[: None if wide or np.isinf(known).any() else RESCORED]
        due = due[:: 1 + (len(due) - 1) // (2 * RESCORED)] if np.isfinite(known).all() else due
        gain = replace(self.step.gain(self.standing, wide)[0], failure=())
        scores[due] = gain(rows[due]) + self._chance[rows[due]]
        if not wide:
            self._known[rows[due]] = scores[due]
        return scores

    def take(self, row: int) -> None:
        rows, models = np.array([row]), self.standing.models
        expected = np.column_stack([model.fantasised(rows).expected(rows) for model in models])
        self.standing = self.standing.joined(self.points[rows], expected)
        self.count += 1


@dataclass(frozen=True)
class HypervolumeJudge:
    step: HypervolumeStep
    restrictions: Restrictions

    @cached_property
    def standing(self) -> Standing:
        """Under fixed values, the front is what the trials so far would give with those."""
        standing = self.step.standing()
        if not self.restrictions.fixes:
            return standing
        points = self.restrictions.today(standing.points)
        levels = np.column_stack([model.expected(points) for model in standing.models])
        return replace(standing, points=points, levels=levels)

    @cached_property
    def leaders(self) -> np.ndarray:
        return self.step.gain(self.standing, wide=False)[1]

    @property
    def barred(self) -> np.ndarray:
        return self.step.barred

    def batch(self, U: np.ndarray) -> HypervolumeBatch:
        return HypervolumeBatch(self.step, self.standing, U)

    def prospects(self, U: np.ndarray) -> list[str]:
        step, goals = self.step, self.step.goals
        levels, models = step.levels[:, step.columns], [step.models[j] for j in step.columns]
        known = step.losses(levels)[step.data.allowed & (goals.violation(levels) == 0)]
        if not (len(known := known[np.isfinite(known).all(1)]) and goals.optimised):
            return [reasons.FEASIBLE] * len(U)
        expected = np.column_stack([model.expected(U) for model in models])
        beaten = (known[undominated(known)] <= step.losses(expected)[:, None]).all(2).any(1)
        good, unsure = reasons.BETTER, reasons.UNCERTAIN
        if len(goals.optimised) > 1:
            good, unsure = reasons.TRADE_OFF, reasons.MAYBE_TRADE_OFF
        doubtful = beaten | (goals.violation(expected) > 0)
        return [unsure if doubt else good for doubt in doubtful]
