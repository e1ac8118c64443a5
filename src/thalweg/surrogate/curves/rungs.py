"""The steps at which runs are compared, a constant factor apart."""

from typing import NamedTuple, Self

import numpy as np

from thalweg.surrogate.curves.curve import Curve, ages

RATIO = 1.5  # between rungs; a run is then stopped at most a third later than it might have been
EARLIEST = 0.03  # of a full run: to stop sooner would save next to nothing more
LARGEST = 1e150  # losses are cut here, so that their differences stay finite


class Rungs:
    """The `grid` of a full run's steps, in r stretches that each end at a rung.

    Attributes
    ----------
    steps, shares
        (r,): the rungs, and those as shares of the run.
    ahead
        (r,): how many times its last fall a curve has yet to fall, if it is straight in the root
        of the step.
    left
        (r,): the share of the way that is left, in logs of the step.
    """

    def __init__(self, grid: np.ndarray) -> None:
        self.grid, age = grid, ages(grid)
        wanted = age[-1] / RATIO ** np.arange(int(-np.log(EARLIEST) / np.log(RATIO)) + 2)
        ends = np.unique(abs(age[:, None] - wanted).argmin(0))
        self._starts, self._counts = np.append(0, ends[:-1] + 1), np.diff(ends, prepend=-1)
        self.steps, self.shares = grid[ends], age[ends] / age[-1]
        roots = self._means(age**0.5)
        self.ahead = (age[-1] ** 0.5 - roots) / np.diff(roots, prepend=0)
        self.left = np.minimum(np.log(self.shares) / np.log(EARLIEST), 1.2)

    def reached(self, step: float) -> int:
        """The last rung by this step. Rung 0 has no slope yet, and so stands for none too."""
        return max(int(self.steps.searchsorted(step, "right")) - 1, 0)

    def levels(self, curve: Curve) -> np.ndarray:
        """The mean loss of each stretch, (r,). Beyond its end, the curve stays as it was."""
        steps, losses, _ = curve.finite()
        return self._means(np.interp(self.grid, steps, losses.clip(-LARGEST, LARGEST)))

    def _means(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(np.add.reduceat(values, self._starts) / self._counts)


class Runs(NamedTuple):
    """
    Attributes
    ----------
    levels, points
        (n, r) and (n, f).
    lowest, reached, ended
        (n,): the least loss so far, the last rung, and whether that loss is final.
    """

    levels: np.ndarray
    points: np.ndarray
    lowest: np.ndarray
    reached: np.ndarray
    ended: np.ndarray

    def at(self, rows: np.ndarray) -> Self:
        return type(self)(*(column[rows] for column in self))
