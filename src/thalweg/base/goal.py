"""What a run is after. Nothing else knows signs, or which of two outcomes is better.

A search minimises *losses*. A goal turns outcomes into them, and them back into the user's values.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from thalweg.base.outcome import Outcome
from thalweg.base.outputs import ONE_VALUE, Outputs

Numbers = TypeVar("Numbers", float, np.ndarray)


@dataclass(frozen=True)
class Goal:
    """To minimise or maximise one value, with every measured constraint at most 0.

    Under `paired`, a value says by how much a trial beat the other half of its pair.
    """

    maximize: bool = False
    paired: bool = False
    names: tuple[str, ...] = ()  # of the values, where each is a goal

    @property
    def outputs(self) -> Outputs:
        return ONE_VALUE

    @property
    def curved(self) -> int | None:
        """The position of the value that a trial's reports are of, if any can have a curve."""
        return None if self.paired else 0

    def keywords(self) -> tuple[dict[str, Any], dict[str, str]]:
        """For a study: the user's keywords as plain data, and by keyword what those leave out."""
        return {"maximize": self.maximize}, {}

    def modelled(self, outcome: Outcome, row: Any) -> tuple[Any, Any]:
        """Of several outputs: what a model is fitted to for each, and the stated errors of that."""
        return outcome.values, outcome.errors if len(outcome.errors) else math.nan

    def modelled_count(self, count: int) -> int:
        """How many numbers that is, for so many values."""
        return count

    @property
    def least_repeats(self) -> int:
        """Of a noisy measurement, for `pooled` to be right on average."""
        return 1

    def pooled(self, losses: np.ndarray, outputs: np.ndarray) -> float:
        """The loss at a point, from repeats with these losses, (n,), and modelled outputs."""
        return float(losses.mean())

    @property
    def limit_count(self) -> int:
        """How many constraints it adds to the measured ones."""
        return 0

    @property
    def scalar(self) -> bool:
        """Whether a search for the least loss, under the `constraints`, serves it."""
        return True

    def is_scalar_in(self, outcome: Outcome) -> bool:
        """Whether the loss and the `constraints` of this outcome are all that a search needs."""
        return True

    def completed(self, outcome: Outcome, trial: Any) -> Outcome:
        """With the values that follow from the trial's parameters."""
        return outcome

    def constraints(self, outcome: Outcome) -> Sequence[float]:
        """The measured ones, and then the goal's own limits."""
        return outcome.constraints

    @cached_property
    def _sign(self) -> float:
        return -1.0 if self.maximize else 1.0

    @cached_property
    def _weight(self) -> float:
        return -0.5 if self.paired else self._sign  # the halves' losses differ by the advantage

    def loss(self, outcome: Outcome) -> float:
        """NaN for an outcome without a value."""
        values = outcome.values
        return self._weight * values[0] if len(values) else math.nan

    def loss_err(self, outcome: Outcome) -> float | None:
        """The stated standard error of the loss."""
        return outcome.err

    def sides(self, outcome: Outcome) -> tuple[int, np.ndarray]:
        """Of an outcome with limits: on which side of its limit the loss is, and each output."""
        sides = self._sign * np.array(outcome.details.censored)
        return int(sides[0]), sides

    @staticmethod
    def reversed(comparison: Outcome) -> Outcome:
        """The same comparison as the other half of the pair sees it. It is paid for once."""
        return replace(comparison, values=tuple(-value for value in comparison.values), cost=None)

    def to_losses(self, values: Numbers) -> Numbers:
        return self._sign * values

    def to_values(self, losses: Numbers) -> Numbers:
        return self._sign * losses

    def meets(self, loss: float, target: float) -> bool:
        """Whether the loss is at least as good as the user's `target`."""
        return bool(loss <= self.to_losses(target))

    @property
    def verb(self) -> str:
        return "maximize" if self.maximize else "minimize"

    @property
    def extremum(self) -> str:
        return "maximum" if self.maximize else "minimum"


def infeasible(constraints: np.ndarray) -> np.ndarray:
    """Which rows of measured constraints, (n, m), break one. NaN breaks nothing."""
    return np.asarray((constraints > 0).any(1))


def violation(constraints: np.ndarray) -> np.ndarray:
    """By how much each row, (n, m), breaks the constraints, each on its own scale; (n,)."""
    if not constraints.size:
        return np.zeros(len(constraints))
    size = np.median(abs(constraints), axis=0)
    return (np.maximum(constraints, 0) / np.where(size > 0, size, 1)).sum(1)


def ranking(losses: np.ndarray, *violations: np.ndarray, newest: bool = False) -> np.ndarray:
    """The rows from best to worst: by each of the `violations` in turn, then by their losses.

    Of equals the first comes first, or under `newest` the last.
    """
    ties = [-np.arange(len(losses))] * newest
    return np.lexsort((*ties, losses, *reversed(violations)))
