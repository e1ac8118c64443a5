"""Each goal's expected values and their errors: at the points that were tried, and anywhere."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from thalweg.surrogate.error_bars import replicates_error, widening
from thalweg.surrogate.goal_data import GoalData
from thalweg.surrogate.prediction import Predictor

CHOSEN = 1.4  # a factor on errors: a point is on the front where the models happen to err downward


class GoalPredictor:
    """Values are signed. A goal's model is fitted only once it is needed.

    `computed` gives the formulas' values at points, (c, k).
    """

    def __init__(self, data: GoalData, computed: Callable[[np.ndarray], np.ndarray]) -> None:
        self.data, self._computed = data, computed
        self._predictors: dict[int, list[Predictor]] = {}

    def predict(
        self, U: np.ndarray, columns: Sequence[int], context: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The means and errors of these goals at U, (c, d); NaN for one that has no values."""
        data, (mean, err) = self.data, np.full((2, len(U), len(columns)), np.nan)
        context = np.zeros((len(U), data.samples.context.shape[1])) if context is None else context
        for i, j in enumerate(columns if len(U) else ()):
            if j in data.goals.formulas and not context.any():
                mean[:, i], err[:, i] = self._computed(U)[:, j], 0
            elif len(data.columns[j].samples) and data.domain.dim:
                means, errs = np.swapaxes([p.predict(U, context) for p in self._models(j)], 0, 1)
                mean[:, i], err[:, i] = means.mean(0), np.hypot(errs.max(0), means.std(0))
        return np.maximum(mean, data.floors[list(columns)]), err

    def _models(self, j: int) -> list[Predictor]:
        """A warp also says how noise varies with the value, which few results cannot settle. So
        under noise a model without one has an equal say."""
        if j not in self._predictors:
            column = self.data.columns[j]
            self._predictors[j] = [first := Predictor(column)]
            if first.model.warp and column.noise.size and not column.campaign:
                self._predictors[j].append(Predictor(column, warped=False))
        return self._predictors[j]

    @cached_property
    def at_samples(self) -> tuple[np.ndarray, np.ndarray]:
        """Of every goal at each point that was tried, both (n, k)."""
        both = [self._at_samples(j) for j in range(len(self.data.columns))]
        mean, err = np.transpose(both, (1, 2, 0))
        return mean, err

    def at(self, point: np.ndarray, columns: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """Of these goals at one point, which may have been tried."""
        if not len(rows := np.flatnonzero(self.data.samples.at(point))):
            mean, err = self.predict(point[None], columns)
            return mean[0], err[0]
        both = [[part[rows[0]] for part in self._at_samples(j)] for j in columns]
        mean, err = np.reshape(both, (-1, 2)).T
        return mean, err

    def _at_samples(self, j: int) -> tuple[np.ndarray, np.ndarray]:
        """As measured where that is exact, or there is too little for a model."""
        data, column = self.data, self.data.columns[j]
        noise, own, samples = column.noise, column.samples, data.samples
        mean, err = data.measured[:, j].copy(), np.full(len(samples), np.nan)
        if noise.size:
            spread = replicates_error(noise.size, 1, np.inf if noise.stated else noise.repeats)
            err[data.rows[j]] = np.sqrt(
                np.where(own.variance > 0, own.variance, spread**2 / own.counts)
            )
        elif noise.known:
            err[data.rows[j]] = max(noise.hidden(own.values), data.jumps[j])
        modelled = np.isnan(mean)
        enough = column.tells_noise_from_trend and not column.exact
        if (enough or column.adjusted) and data.domain.dim:
            modelled[:] = True
        context = samples.context[modelled] * data.trials.context_unit
        expected, doubt = self.predict(samples.points[modelled], [j], context)
        doubt = doubt[:, 0] * (1 if column.campaign else CHOSEN * widening(len(own) - 1))
        # A model of a rough function can know less of a point than its own measurements do.
        surer = ~(doubt > CHOSEN * err[modelled]) | column.adjusted
        mean[modelled] = np.where(surer, expected[:, 0], mean[modelled])
        err[modelled] = np.where(surer, doubt, CHOSEN * err[modelled])
        return mean, err
