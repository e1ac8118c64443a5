"""Scores listed points while a batch is chosen among them. Each is taken to turn out as expected.

Shapes: m listed points, of which k have been taken.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Protocol

import numpy as np

from thalweg.acquisition.constrained import TOLERANCE, ConstrainedAcquisition
from thalweg.acquisition.improvement import Improvement
from thalweg.surrogate.constraints import log_chance, total_excess
from thalweg.surrogate.model import Surrogate

JITTER = 1e-10  # of a point's first variance: what is left below that is rounding
RULED_OUT = 1e30  # times its excess, off the score of a point that has to meet a constraint


class Batch(Protocol):
    def scores(self, rows: np.ndarray) -> np.ndarray:
        """Of these listed points, given those taken so far. The highest is taken next."""

    def take(self, row: int) -> None: ...


class Forecast:
    """A model's mean and standard deviation at the points U, (m, d).

    A point that is taken leaves the mean as it is, and changes the covariance by rank one, in
    O(m(n + k)) for n samples. So nothing is factorised again.
    """

    def __init__(self, model: Surrogate, U: np.ndarray) -> None:
        self.model, self.points = model, U
        self.mean, self.std = model.predict(U)
        self._variance, self._factors = self.std**2, np.empty((0, len(U)))
        self._least, self._count = JITTER * self._variance, 0

    @cached_property
    def _covariances(self) -> Callable[[int], np.ndarray]:
        return self.model.covariances(self.points)

    def take(self, row: int) -> None:
        if self._count == len(self._factors):
            self._factors = np.vstack([self._factors, np.empty((self._count + 8, len(self.mean)))])
        earlier = self._factors[: self._count]
        column = self._covariances(row) - earlier[:, row] @ earlier
        noise = self.model.noise_variance(self.mean[[row]])[0]
        factor = column / np.sqrt(self._variance[row] + noise + self._least[row])
        # Rounding must not let a point explain more of another than there is.
        self._factors[self._count] = factor = factor.clip(-self.std, self.std)
        self._variance = np.maximum(self._variance - factor**2, self._least)
        self.std, self._count = np.sqrt(self._variance), self._count + 1


class ImprovementBatch:
    """For one objective. A point that is likely to be feasible raises the value to beat."""

    def __init__(self, acquisition: ConstrainedAcquisition, U: np.ndarray) -> None:
        assert isinstance(acquisition.criterion, Improvement)
        self.criterion, self.forecast = acquisition.criterion, Forecast(acquisition.model, U)
        self._chance = self._handicap = log_chance(acquisition.constraints, U)
        if acquisition.constraints and not acquisition.weighed:
            excess = total_excess(acquisition.constraints, U)
            self._handicap = -RULED_OUT * excess * (excess > TOLERANCE)

    def scores(self, rows: np.ndarray) -> np.ndarray:
        forecast = self.forecast
        scores = self.criterion(forecast.mean[rows], forecast.std[rows])[0]
        return np.asarray(scores + self._handicap[rows])

    def take(self, row: int) -> None:
        self.forecast.take(row)
        best, expected = self.criterion.best, float(self.forecast.mean[row])
        if self._chance[row] > np.log(0.5) and (best is None or expected < best):
            self.criterion = replace(self.criterion, best=expected)
