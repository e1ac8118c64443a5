"""What a campaign's results say of its hyperparameters, with limits taken as limits.

A limit stands as a value with extra variance, both set by expectation propagation.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.special import erfcx

from thalweg.gp.exact import Factorisation
from thalweg.surrogate.campaign.kernel import TrendPosterior
from thalweg.surrogate.campaign.prior import NOISE, CampaignPrior
from thalweg.surrogate.model import UNSTATED_SHARE
from thalweg.surrogate.targets import Targets
from thalweg.surrogate.warps import evidences

JITTER = 1e-9  # of the amplitude
STATED_REPEATS = 30.0  # that the stated errors count like, all together
DAMPING = 0.6  # of each change to a limit's stand-in: all of them change at once
FIRST_DOUBT = 10.0  # a limit starts out saying little, or neighbours would hold each other there
FEW_LIMITS = 0.1  # of the results
SUREST = 4.0  # standard deviations on the right side, beyond which a limit tells nothing more


class Evidence:
    """Each `update` factorises once, and brings the warp, the limits and the amplitude along.

    Parameters
    ----------
    rows, V, sides
        Which of the targets it is given; and for all, their coordinates and sides of a limit.
    odds
        For each warp that may be chosen, the nats that speak for it beforehand.
    exact
        Whether measurements are known to have no noise.
    """

    def __init__(
        self,
        prior: CampaignPrior,
        targets: Targets,
        rows: np.ndarray,
        V: np.ndarray,
        sides: np.ndarray,
        odds: dict[int, float],
        exact: bool,
    ) -> None:
        self.prior, self.targets, self.rows, self.V = prior, targets, rows, V[rows]
        self._odds = odds if len(targets.warped) > 1 else {0: 0.0}
        self._exact, self._counts = exact, targets.samples.counts[rows]
        self._limits = np.flatnonzero(sides[rows])
        self._sides = sides[rows][self._limits]
        self._doubt = FIRST_DOUBT * abs(sides[rows])  # the limits' extra variance
        self._unearned = 0.0  # the degrees of freedom that limits do not give to the amplitude
        self._updates = 0
        self._use(max(self._odds, key=self._odds.__getitem__))

    def _use(self, warp: int) -> None:
        targets, rows = self.targets, self.rows
        z, scale = targets.warped[warp, rows], np.exp(2 * targets.log_slopes[warp, rows])
        self.warp, self.offset = warp, float(z.mean())
        self._y, self._edges = z - self.offset, z[self._limits] - self.offset
        stated, self._shares = targets.stated[rows] * scale, np.ones(len(rows))
        if (known := stated > 0).any():
            relative = stated[known] / np.median(stated[known])
            self._shares[known] = UNSTATED_SHARE + (1 - UNSTATED_SHARE) * relative
        # What repeats and stated errors say of the noise, as a sum of squares and its freedom.
        scatter = (np.sqrt(targets.samples.scatter[rows]) / targets.unit) ** 2 * scale
        weights = STATED_REPEATS * known / max(known.sum(), 1)
        self._squares = float(((scatter + weights * stated) / self._shares).sum())
        self._repeats = float((self._counts - 1 + weights).sum()) * (self._squares > 0)

    def update(self, logs: np.ndarray) -> None:
        kernel, n = self.prior.kernel(logs), len(self.rows)
        self.noise = 0.0 if self._exact else math.exp(logs[NOISE])
        self.nugget = self.noise * self._shares / np.maximum(self._counts, 1) + JITTER
        self.nugget[self._counts == 0] = 1 / JITTER
        if len(self._limits) and self._updates:
            self._propagate()
        doubt = self._doubt + self.targets.samples.doubt[self.rows]
        self._solved = solved = Factorisation(kernel, self.V, self.nugget + doubt)
        # Warps are judged at face value, which many limits would falsify.
        few = not self._updates and len(self._limits) <= FEW_LIMITS * n
        if len(self._odds) > 1 and (few or not len(self._limits)):
            self._choose_warp()
        self._updates += 1
        # The trend is in amplitudes, so the likeliest 1/√amplitude solves a quadratic.
        y, trend = solved.factor.whiten(np.column_stack([self._y, self.V @ kernel.trend])).T
        misfit, agreement = y @ y + self._squares / (self.noise or 1), y @ trend
        freedom = max(n - 1 - self._unearned, 1) + self._repeats
        root = agreement + math.sqrt(agreement**2 + 4 * misfit * freedom)
        size = 2 * misfit / root if misfit > 1e-20 else 1.0  # equal values give no scale
        kernel = replace(kernel, trend=size * kernel.trend)
        scaled = Factorisation(kernel, self.V, solved.noise_variance, solved.factor)
        self.posterior: TrendPosterior = TrendPosterior(scaled, self._y.copy(), size**2)

    def gradient(self) -> np.ndarray:
        """Of the log evidence at the last update."""
        W, amplitude = self.posterior.sensitivity, self.posterior.amplitude
        by_repeats = (self._squares / (amplitude * (self.noise or 1)) - self._repeats) / 2
        by_noise = W.diagonal() @ (self.nugget - JITTER) + by_repeats
        return self.prior.gradient(self._solved.gram.parameter_gradient(W), by_noise)

    def _choose_warp(self) -> None:
        warps = np.array(list(self._odds))[:, None]
        z, log_slopes = (
            a[warps, self.rows] for a in (self.targets.warped, self.targets.log_slopes)
        )
        white = self._solved.factor.whiten((z - z.mean(1, keepdims=True)).T)
        scores = evidences(log_slopes, (white * white).sum(0)) + list(self._odds.values())
        if (best := int(warps[scores.argmax(), 0])) != self.warp:
            self._use(best)

    def _propagate(self) -> None:
        """Match the moments of what the others expect of each limited value, cut at its limit."""
        posterior, i, sides = self.posterior, self._limits, self._sides
        size, precisions = math.sqrt(posterior.amplitude), posterior.precisions()[i]
        weights = posterior.weights[i]
        self._unearned = float(self._doubt[i] @ (precisions - (weights / size) ** 2))
        mean = self._y[i] - weights / precisions
        variance = np.maximum(1 / precisions - self._doubt[i], JITTER)
        std = size * np.sqrt(variance)
        room = np.clip(sides * (mean - self._edges) / std, -1e3, SUREST)
        hazard = math.sqrt(2 / math.pi) / erfcx(-room / math.sqrt(2))
        doubt = variance * np.maximum(1 / (hazard * (room + hazard)) - 1, 1e-6)
        value = mean + sides * std / (room + hazard)
        # Damped in precision, as the variance may leap by orders of magnitude.
        old, new = (1 - DAMPING) / self._doubt[i], DAMPING / doubt
        self._y[i], self._doubt[i] = (old * self._y[i] + new * value) / (old + new), 1 / (old + new)
