"""Who chooses the wells of a plate: the first design, earlier campaigns, or a search's models."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from thalweg.methods.plates.choosing import Judge, Plate, noise_check
from thalweg.methods.plates.hunch import Hunch, has_hunch
from thalweg.methods.protocol import Task
from thalweg.space.restrictions import Restrictions
from thalweg.surrogate.training import TrainingData


class Opening(NamedTuple):
    """How far a first design of this `size` has got, and whether its results are `varied`."""

    size: int
    results: int
    underway: int
    varied: bool

    @property
    def lacking(self) -> int:
        return max(self.size - self.results - self.underway, 0)

    @property
    def too_little(self) -> bool:
        """Whether there is nothing yet for a model to go by."""
        return not self.varied or 2 * self.results < self.size


class Filled(NamedTuple):
    """The points, the reason for each, and the judge that chose the first `judged` of them."""

    points: np.ndarray
    reasons: list[str]
    judge: Judge | None
    judged: int


def filled(
    task: Task,
    trials: TrainingData,
    opening: Opening,
    restrictions: Restrictions,
    wells: int,
    repeat: Callable[[], np.ndarray | None],
    fitted: Callable[[], Judge],
) -> Filled:
    """`repeat` gives any point that the search wants measured again, and `fitted` its models."""
    check = noise_check(restrictions, repeat)
    count = wells - len(check)
    spread = count if opening.too_little else min(opening.lacking, count)
    judge: Judge | None = None
    if opening.too_little and has_hunch(task, trials):
        judge, spread = Hunch(task, trials), 0
    elif spread < count:
        judge = fitted()
    plate = Plate(restrictions, trials, task.start, opening.size, task.rng)
    return Filled(*plate.chosen(judge, count, spread, check), judge, count - spread)
