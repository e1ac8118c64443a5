"""One run's reports, as losses."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np


class Curve(NamedTuple):
    """`steps` rise, and `losses` are infinite where a report was not finite.

    `stopped` says that the run was ended early, and would have gone on by itself.
    """

    steps: np.ndarray
    losses: np.ndarray
    stopped: bool = False

    @classmethod
    def of(
        cls, reports: Iterable[tuple[float, float]], maximize: bool = False, stopped: bool = False
    ) -> Self:
        """From (step, value) pairs in any order. Of several at one step, the last counts."""
        steps, values = np.array(sorted(dict(reports).items()), float).reshape(-1, 2).T
        losses = np.where(np.isfinite(values), -values if maximize else values, np.inf)
        return cls(steps, losses, stopped)

    def best_by(self, step: float) -> float:
        """The least loss up to this step; infinite if there is none."""
        return float(self.losses[self.steps <= step].min(initial=np.inf))
