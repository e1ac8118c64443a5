"""The trials as they stand at one moment, as training data."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from thalweg.base.goal import ranking
from thalweg.space.domain import Domain
from thalweg.surrogate.noise import Noise, doubt_of, look_rounded
from thalweg.surrogate.observations import Observations
from thalweg.surrogate.related import MAX_PARAMETERS, Campaign
from thalweg.surrogate.samples import Samples, merge, penalised, places
from thalweg.surrogate.trend import Drift, Residuals, drift_of, shows_trend

SPARE_RESULTS = 4  # beyond one a parameter, before a model can tell noise from trend
RESULTS_PER_REPEAT = 8  # in a campaign, where each experiment is dear


class TrainingData:
    """`stated` is the noise that the user gave, and `rough` whether a model has found roughness.

    Attributes
    ----------
    bad
        Which trials failed, or returned a penalty in place of a value.
    samples
        The others. Their `variance` is known wherever the user or the objective stated it.
    drift
        Where there is any, the values in `seen` and `samples` are as they would be now.
    context_unit
        (c,), in which the samples' context spans 1.
    taken, waiting
        Every point so far, and those that have no result yet.
    adjusted
        Whether some values are not to be taken as they stand: limits, or from several plates.
    campaign
        If a global model is to be a campaign's, as it is for those too.
    """

    def __init__(
        self,
        domain: Domain,
        seen: Observations,
        stated: float | None,
        rough: bool = False,
        campaign: Campaign | None = None,
    ) -> None:
        self.domain, self.stated, self.rough = domain, stated, rough
        self.context_unit = np.ones(seen.context.shape[1])
        if seen.context.any():
            spans = seen.context.max(0, initial=0) - seen.context.min(0, initial=0)
            self.context_unit = np.where(spans > 0, spans, 1)
            seen = replace(seen, context=seen.context / self.context_unit)
        self.seen, self.bad = seen, seen.failed | penalised(seen.values)
        samples, self.drift = merge(seen, usable := seen.complete & ~self.bad), Drift()
        plated = bool(seen.plates.any() and len(np.unique(seen.plates[usable])) > 1)
        self.adjusted = plated or bool(seen.censored.any())
        self.campaign = campaign or (Campaign() if self.adjusted else None)
        self.campaign = self.campaign if 0 < domain.dim <= MAX_PARAMETERS else None
        if samples.repeats > 1 and samples.scatter.any() and not plated:
            ids = np.flatnonzero(usable)
            group = np.unique(places(seen, ids), return_inverse=True)[1]
            self.drift = drift_of(ids, seen.values[ids], group)
        if self.drift.slope:
            ages = np.arange(len(usable))[::-1]
            self.seen = seen = replace(seen, values=seen.values + self.drift.slope * ages)
            samples = merge(seen, usable)
        self.samples = self._with_stated(samples)
        current = seen.current
        self.taken, self.waiting = seen.points[current], seen.points[current & seen.pending]
        self._proposed = 0

    def _with_stated(self, samples: Samples) -> Samples:
        if not self.stated:
            return samples
        given = np.where(samples.variance > 0, samples.variance, self.stated**2 / samples.counts)
        return replace(samples, variance=given)

    @cached_property
    def wells(self) -> tuple[Samples, np.ndarray, np.ndarray]:
        """Samples in which only plain values on one plate are merged; their plates and sides."""
        seen, count = self.seen, len(self.samples)
        if not self.adjusted:
            return self.samples, np.zeros(count, int), np.zeros(count)
        apart = [seen.context, seen.plates, (seen.censored != 0) * (1 + np.arange(len(self.bad)))]
        wells = merge(replace(seen, context=np.column_stack(apart)), seen.complete & ~self.bad)
        wells = self._with_stated(replace(wells, context=wells.context[:, :-2]))
        return wells, seen.plates[wells.ids], seen.censored[wells.ids]

    @property
    def tells_noise_from_trend(self) -> bool:
        """Whether there are enough results for a model to."""
        return len(self.samples) >= self.domain.dim + SPARE_RESULTS

    @property
    def repeats_taken(self) -> int:
        """With those that are under way, or have failed."""
        return len(self.taken) - len(np.unique(self.taken, axis=0))

    @property
    def spares_repeat(self) -> bool:
        """Whether one may go to learning the noise. A campaign's model gets by without."""
        repeats = self.repeats_taken if self.campaign else -1
        return len(self.samples) >= min(RESULTS_PER_REPEAT * (repeats + 1), self.domain.size)

    @property
    def failed(self) -> np.ndarray:
        """The points that were `bad` with the fixed parameters as they are today."""
        return np.asarray(self.seen.points[self.bad & self.seen.current])

    def barred(self, noisy: bool) -> np.ndarray:
        """The points that are not to be proposed again. Under noise, repeats are of use."""
        return np.vstack([self.waiting, self.failed]) if noisy else self.taken

    @property
    def limited(self) -> np.ndarray:
        """The points whose result was a limit. Trying them again would not lessen the doubt."""
        return np.asarray(self.seen.points[(self.seen.censored != 0) & self.seen.current])

    @property
    def exact(self) -> bool:
        """Whether a measurement is known to have no noise. Equal limits are no sign of that."""
        return self.noise.known and not self.noise.size and (self.noise.stated or not self.adjusted)

    @cached_property
    def noise(self) -> Noise:
        """As stated, or as repeats show it."""
        samples, repeats = self.samples, self.samples.repeats
        variances = (samples.variance * samples.counts)[samples.variance > 0]
        if len(variances) or self.stated is not None:
            size = float(np.sqrt(np.median(variances))) if len(variances) else 0.0
            return Noise(size, repeats, stated=True)
        if scatter := samples.scatter.sum():
            return Noise(float(np.sqrt(scatter / repeats)), repeats)
        grid = len(self.taken) >= self.domain.size
        values = _without_expected_ties(samples)
        doubt = doubt_of(values, grid=grid, rough=self.rough)
        return Noise(0.0, repeats, doubt=doubt, rounded=not grid and look_rounded(samples.values))

    @property
    def varies(self) -> bool:
        """Whether most values differ by far more than repeats do."""
        values, repeats = self.samples.values, self.samples.repeats
        if not (repeats and self.noise.size):
            return False
        spread = np.subtract(*np.quantile(values, [0.75, 0.25])) / 1.35 / self.noise.size
        noise = Residuals(repeats, repeats)
        between = Residuals(len(values) - 1, (len(values) - 1) * min(spread, 1e100) ** 2)
        return spread > 3 and shows_trend(noise.squares + between.squares, noise, between)

    @property
    def loudness(self) -> float:
        """Of the noise. Any in a measured constraint counts, as the best points lie on its edge."""
        if self.noisy_constraints.any():
            return np.inf
        return self.noise.loudness(self.samples.values, self.domain.dim)

    @cached_property
    def noisy_constraints(self) -> np.ndarray:
        """Which of the measured constraints differ between repeats, (m,)."""
        return np.asarray(self.samples.constraint_scatter.any(0))

    def take(self, point: np.ndarray) -> None:
        """Note a point that is being proposed."""
        self.taken = np.concatenate([self.taken, point[None, :]])
        self.waiting = np.concatenate([self.waiting, point[None, :]])
        self._proposed += 1

    def underway_since(self, first: int) -> int:
        return int(self.seen.pending[first:].sum()) + self._proposed

    def best(self, samples: Samples) -> int | None:
        """The best allowed sample by its own values; the newest, so as to drift on plateaus."""
        return self.first_allowed(samples, ranking(samples.values, samples.violation, newest=True))

    def first_allowed(self, samples: Samples, order: np.ndarray) -> int | None:
        """The first of these rows that could be proposed today."""
        order = order[~samples.context[order].any(1)] if samples.context.size else order
        return next((int(i) for i in order if self.domain.allows(samples.points[i])), None)

    def failure_labels(self) -> Samples:
        """The share of failures at each point."""
        seen = self.seen
        unstated, none = np.full(len(self.bad), np.nan), seen.constraints[:, :0]
        labels = replace(seen, values=1.0 * self.bad, errors=unstated, constraints=none)
        return merge(replace(labels, doubt=0 * seen.doubt), seen.complete | seen.failed)


def _without_expected_ties(samples: Samples) -> np.ndarray:
    """The values. Under measured constraints the objective often depends on only a few parameters,
    so a tie between points that agree in one is no sign of noise."""
    if not samples.constraints.size:
        return samples.values
    order = np.argsort(samples.values, kind="stable")
    values, points = samples.values[order], samples.points[order]
    expected = (np.diff(values) == 0) & (np.diff(points, axis=0) == 0).any(1)
    return np.asarray(values[np.append(True, ~expected)])
