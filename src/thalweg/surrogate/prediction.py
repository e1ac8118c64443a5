"""The surrogate on all the results and the whole domain, whichever method gathered them."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from thalweg.base.arrays import blocks
from thalweg.base.linalg import one_thread
from thalweg.surrogate.campaign.model import NEUTRAL, PLAIN, fit_campaign
from thalweg.surrogate.error_bars import model_expectation
from thalweg.surrogate.fitting import fit
from thalweg.surrogate.hyperparameters import EVEN, PRIORS, Hyperparameters
from thalweg.surrogate.model import BLOCK, Surrogate
from thalweg.surrogate.models import middle_of
from thalweg.surrogate.samples import Samples
from thalweg.surrogate.targets import Targets
from thalweg.surrogate.training import TrainingData
from thalweg.surrogate.windows import MOST_POINTS, thinned

MAX_PARAMETERS = 1000  # runs with more do not keep all their points
MOST_FITTED = 400  # points that hyperparameters are learned from; more hardly move them
# Each of these keeps the work to a second or two:
MOST_EXACT = 2500  # points
MOST_SPARSE_FEATURES = 12  # with more, so few inducing points know less than MOST_EXACT points do
NOISE_LEVELS = np.array([-12.0, -9, -7, -5.5, -4, -3, -2])  # logs of its share of the variance
PLAUSIBLE = 1.0  # nats
STEPS = 40  # of a fit
CUBIC = 0.25  # of a factor's effect: as much as a parabola has, once its axis is a log scale


class Predictor:
    """Predicts the loss at points in search coordinates. Unless `warped`, noise must be known."""

    def __init__(self, data: TrainingData, warped: bool = True) -> None:
        self.data = data
        self.model: Surrogate
        if data.campaign:
            with one_thread():
                self.model = fit_campaign(data, None, NEUTRAL if warped else PLAIN)
        else:
            self.model = self._general(warped)

    def _general(self, warped: bool) -> Surrogate:
        data, samples = self.data, self.data.samples
        # Where nothing says whether there is noise, a fit that starts without does not find it.
        regimes = (data.noise.size > 0,) if data.noise.known else (False, True)
        fitted = (thinned(samples) if regimes == (False,) else samples).some(MOST_FITTED)
        with one_thread():
            models = [_fitted(data, fitted, noisy, warped) for noisy in regimes]
            model = models[0] if data.noise.known else _noisiest(max(models, key=_fitness))
        if len(samples) > MOST_EXACT and model.targets.features.shape[1] <= MOST_SPARSE_FEATURES:
            model = model.conditioned_on(samples.some(MOST_POINTS), sparse=True)
        elif len(samples) > len(fitted):
            model = model.conditioned_on(samples.some(MOST_EXACT), sparse=False)
        if np.ptp(samples.values) == 0:  # which gives no scale, but is no proof of a constant
            model.posterior.amplitude = 1.0
        return model

    def predict(self, U: np.ndarray, context: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The expected loss at U, (m, d), in the `context`, (m, c), and its error; each (m,)."""
        answer, context = np.empty((2, len(U))), context / self.data.context_unit
        for rows in blocks(len(U), BLOCK):
            answer[:, rows] = model_expectation(self.model, U[rows], context[rows])
            answer[1, rows] = np.maximum(answer[1, rows], self._untested_bend(U[rows]))
            bias = self.bias(U[rows], answer[0, rows], context[rows])
            answer[1, rows] = np.hypot(answer[1, rows], bias)
        return answer[0], answer[1]

    def bias(
        self, U: np.ndarray, mean: np.ndarray | None = None, context: np.ndarray | None = None
    ) -> np.ndarray:
        """The part of the error at U that comes of forecasts, and is one for all points; (m,).

        `mean` is the expected loss there, if the caller has it already.
        """
        if self._misled is None:
            return np.zeros(len(U))
        mean = model_expectation(self.model, U, context)[0] if mean is None else mean
        return np.asarray(model_expectation(self._misled, U, context)[0] - mean)

    @cached_property
    def _misled(self) -> Surrogate | None:
        """The model if stopped runs would all have ended higher, since forecasts err together."""
        samples = self.data.samples
        if not (shift := self.data.seen.leeway[samples.ids]).any():
            return None
        with one_thread():
            shifted = replace(samples, values=samples.values + shift).some(MOST_EXACT)
            return self.model.conditioned_on(shifted, sparse=False)

    def _untested_bend(self, U: np.ndarray) -> np.ndarray:
        """A parabola fits any three levels, so its fit is no sign that it holds off them; (m,)."""
        samples, variance = self.data.samples, np.zeros(len(U))
        for j in () if self.data.campaign else np.flatnonzero(~self.data.domain.categorical):
            levels, group = np.unique(samples.points[:, j], return_inverse=True)
            if len(levels) == 3:
                effect = np.ptp(np.bincount(group, samples.values) / np.bincount(group))
                cubic = np.prod(2 * (U[:, [j]] - levels) / np.ptp(levels), axis=1)
                variance += (CUBIC * effect * cubic) ** 2 * self.data.domain.active(U)[:, j]
        return np.sqrt(variance)

    @property
    def noise(self) -> float:
        """Of one measurement: the model's misfit and its doubt at the samples add up to it."""
        samples = self.model.samples
        mean, std = model_expectation(self.model, samples.points, samples.context)
        return float(np.sqrt(np.mean((mean - samples.values) ** 2 + std**2)))


def _fitted(data: TrainingData, samples: Samples, noisy: bool, warped: bool) -> Surrogate:
    prior = replace(PRIORS[False, noisy], pessimistic=False, warped=warped)
    centre = middle_of(data, samples, samples.points[0])
    targets = Targets(data.domain, prior, samples, centre, data.noise.size)
    return fit(targets, Hyperparameters.initial(data.domain, prior), STEPS).model


def _noisiest(best: Surrogate) -> Surrogate:
    """The model with the most noise that is about as likely. Few points can rule out little."""
    model, top, learned = best, best.evidence, best.learned
    plain = replace(PRIORS[False, True], pessimistic=False)
    limits = plain.lowest, plain.highest
    for level in NOISE_LEVELS[learned.ascent.logs[EVEN] < NOISE_LEVELS].tolist():
        lowest, highest = ((*row[:EVEN], level, *row[EVEN + 1 :]) for row in limits)
        held = replace(plain, lowest=lowest, highest=highest)
        targets = Targets(best.domain, held, best.samples, best.targets.centre, 0)
        tried, learned = fit(targets, replace(learned, ascent=learned.ascent.moved(EVEN, level)), 5)
        if tried.evidence < top - PLAUSIBLE:
            break
        model, top = tried, max(top, tried.evidence)
    return model


def _fitness(model: Surrogate) -> float:
    logs = model.learned.ascent.logs
    return model.evidence + model.prior.hyperprior(len(logs)).log_density(logs)
