"""Where a run will end, given where it is: a regression on the runs that went further.

At each rung two Gaussian processes are weighed by their evidence: one in which a curve so far tells
where it will end, and one in which only its point does, as where slow starters win. They are fitted
from the last rung back, so that a run that was stopped later on teaches through its own forecast.

z is a loss above the best, on a scale that is linear nearby and logarithmic far off.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, stdtr

from thalweg.base.linalg import cholesky, distances
from thalweg.surrogate.curves.rungs import Rungs, Runs

# These were fitted by their likelihood to curves of networks, of boosted trees and of made-up
# shapes. The gain still to come is a sum of terms: the room that extrapolation leaves, and in
# proportion to the way that is left, 1, the last fall, the lag behind the leader, and the height.
GAINS = np.array([0.15, 0.13, 2.03, 0.15, -0.02])  # their usual weights
GAIN_DOUBTS = np.array([0.2, 0.6, 1.2, 1.5, 0.2])  # between problems, and wider than fitted
SPREADS = np.array([0.1, 0.14, 0.1, 0.06, 0.07])  # how they vary between runs
LEFT_POWER, HIGHEST, BELOW = 1.2, 4.0, 0.5  # the last is how far the room reaches below the best
HEIGHT_LENGTH, FALL_LENGTH, POINT_LENGTH = 0.65, 0.125, 0.23
# In spreads: a slope across the points; and what no two runs share, with points and without.
TREND, OWN, UNPLACED = 2.0, 0.25, 0.4
FREEDOM, TAILS = 5.8, 5.0  # of the amplitude's prior, and the most that a forecast has
UNIT = 0.25  # the quantile of the gaps at later rungs that is 1 in z: many runs never learn
# The other model, and its log odds at the last rung and their rise to the first. They are above
# what the likelihood asks for, since a winner that is stopped costs far more than a few steps.
BLIND_MEAN, BLIND_DOUBT, BLIND_LAG, BLIND_TREND, BLIND_SPREAD = 0.5, 0.3, 0.5, 0.8, 0.2
BLIND_ODDS, EARLY_ODDS = -1.0, 1.5
TEMPERING = 0.5  # of the evidence, as neither model is the truth


class _Prior(NamedTuple):
    """Of the final z of n runs at one rung.

    It is `mean`, plus standard normal multiples of the `linear` terms, plus `spread` times a
    process in which runs are alike if their `shape` or their `points` are.
    """

    mean: np.ndarray
    linear: np.ndarray
    spread: np.ndarray
    shape: np.ndarray
    points: np.ndarray

    def covariance(self, other: Self) -> np.ndarray:
        apart = distances(self.shape, other.shape)
        alike = (1 + apart) * np.exp(-apart)
        if self.points.shape[1]:
            alike += np.exp(-(distances(self.points, other.points) ** 2))
        alike *= np.outer(self.spread, other.spread)
        return np.asarray(self.linear @ other.linear.T + alike)

    @property
    def own(self) -> np.ndarray:
        """The variance that no other run shares."""
        return ((OWN if self.points.shape[1] else UNPLACED) * self.spread) ** 2

    @property
    def variance(self) -> np.ndarray:
        processes = 2 if self.points.shape[1] else 1
        return np.asarray((self.linear**2).sum(1) + processes * self.spread**2 + self.own)


class _Regression:
    """Of the final z, known to within these `variances`. Its amplitude is integrated out."""

    def __init__(self, prior: _Prior, finals: np.ndarray, variances: np.ndarray) -> None:
        self.prior = prior
        self.factor = cholesky(prior.covariance(prior), prior.own + variances)
        self.white = self.factor.whiten(finals - prior.mean)
        count, squares = FREEDOM + len(finals), FREEDOM + self.white @ self.white
        # A forecast in place of a final value holds little surprise, and counts as little.
        self.amplitude = squares / (count - variances @ self.factor.inverse.diagonal())
        self.evidence = -(self.factor.log_det + count * np.log(squares)) / 2

    def __call__(self, prior: _Prior) -> tuple[np.ndarray, np.ndarray]:
        """The centres and the scales of Student's distribution."""
        shared = self.factor.whiten(self.prior.covariance(prior))
        variance = np.maximum(prior.variance - (shared**2).sum(0), 1e-12)
        return prior.mean + self.white @ shared, np.sqrt(self.amplitude * variance)


class Forecast(NamedTuple):
    """Of the final z of n runs: a mixture of two Student distributions. `centres` are (2, n)."""

    weights: np.ndarray
    centres: np.ndarray
    scales: np.ndarray

    @property
    def mean(self) -> np.ndarray:
        return np.asarray(self.weights @ self.centres)

    @property
    def variance(self) -> np.ndarray:
        return np.asarray(self.weights @ (self.scales**2 + (self.centres - self.mean) ** 2))

    def chance_below(self, z: float) -> np.ndarray:
        return np.asarray(self.weights @ stdtr(TAILS, (z - self.centres) / self.scales))


class Forecaster:
    """Fitted to `runs`, of which one at least has ended. `best` is the loss to beat."""

    def __init__(self, rungs: Rungs, runs: Runs, best: float) -> None:
        self.rungs, self.runs, self.best = rungs, runs, best
        gaps = abs(runs.levels[:, len(rungs.steps) // 2 :] - best)
        self.unit = np.quantile(gaps[gaps > 0], UNIT, method="lower") if gaps.any() else 1.0
        leader = np.where(runs.ended, runs.lowest, np.inf).argmin()
        self._leader = self.z(np.minimum.accumulate(runs.levels[leader]))
        self._centre = runs.points[leader]
        self._fits: dict[int, list[_Regression]] = {}
        self._finals, self._variances = self.z(runs.lowest), np.zeros(len(runs.lowest))
        for rung in np.unique(runs.reached[~runs.ended])[::-1].tolist():
            here = ~runs.ended & (runs.reached == rung)
            forecast = self(runs.levels[here], runs.points[here], rung)
            self._finals[here] = np.minimum(forecast.mean, self._finals[here])
            self._variances[here] = forecast.variance

    def z(self, losses: np.ndarray) -> np.ndarray:
        return np.asarray(np.arcsinh((losses - self.best) / self.unit))

    def losses(self, z: np.ndarray) -> np.ndarray:
        return np.asarray(self.best + self.unit * np.sinh(z))

    def __call__(self, levels: np.ndarray, points: np.ndarray, rung: int) -> Forecast:
        """For runs with these levels, (n, r), of which those up to the rung count."""
        if rung not in self._fits:
            further = self.runs.ended | (self.runs.reached > rung)
            priors = self._priors(self.runs.levels[further], self.runs.points[further], rung)
            known = self._finals[further], self._variances[further]
            self._fits[rung] = [_Regression(prior, *known) for prior in priors]
        telling, blind = fits = self._fits[rung]
        odds = BLIND_ODDS + EARLY_ODDS * self.rungs.left[rung]
        odds += TEMPERING * (blind.evidence - telling.evidence)
        pairs = zip(fits, self._priors(levels, points, rung), strict=True)
        centres, scales = np.array([fit(prior) for fit, prior in pairs]).swapaxes(0, 1)
        return Forecast(expit([-odds, odds]), centres, scales)

    def if_lag_lasts(self, levels: np.ndarray, rung: int) -> np.ndarray:
        """The final losses of runs that stay as far behind the leader as they are at the rung."""
        return np.asarray(
            self.best + levels[:, : rung + 1].min(1) - self.losses(self._leader[rung])
        )

    def _priors(self, levels: np.ndarray, points: np.ndarray, rung: int) -> list[_Prior]:
        now, before = levels[:, rung], levels[:, max(rung - 1, 0)]
        hoped = now - (before - now) * self.rungs.ahead[rung]
        least, now, before, hoped = self.z(
            np.array([levels[:, : rung + 1].min(1), now, before, hoped])
        )
        room = np.maximum(least - np.maximum(hoped, np.minimum(least, 0) - BELOW), 0)
        # Even at the end, a stretch's mean is not quite the lowest point.
        left, ones = (self.rungs.left[rung] + 0.02) ** LEFT_POWER, np.ones(len(room))
        fall, lag = np.tanh(before - now), np.tanh(least - self._leader[rung])
        terms = np.array([room, *left * np.array([ones, fall, lag, least.clip(-HIGHEST, HIGHEST)])])
        spread = np.sqrt(SPREADS**2 @ terms**2)
        offsets = (points - self._centre) / max(points.shape[1], 1) ** 0.5
        alike = np.array([least / HEIGHT_LENGTH, fall / FALL_LENGTH]).T, offsets / POINT_LENGTH
        telling = np.hstack([terms.T * GAIN_DOUBTS, TREND * spread[:, None] * offsets])
        blind = np.column_stack([BLIND_DOUBT * ones, BLIND_LAG * lag, BLIND_TREND * offsets])
        return [
            _Prior(least - GAINS @ terms, telling, spread, *alike),
            _Prior(BLIND_MEAN * ones, blind, BLIND_SPREAD * ones, *alike),
        ]
