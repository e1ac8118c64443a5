"""A campaign's surrogate, and the models of earlier campaigns that it builds on.

Today's result is a multiple of what each earlier campaign expects, plus a process of its own. The
multiples are coefficients like any other, so a misleading campaign loses its say as results come.
"""

import copy
import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from thalweg.base.arrays import blocks
from thalweg.gp.stepwise import Ascent
from thalweg.space.domain import Domain
from thalweg.surrogate.campaign.evidence import Evidence
from thalweg.surrogate.campaign.prior import CampaignPrior
from thalweg.surrogate.hyperparameters import GLOBAL_NOISY, LENGTH, RELEVANCE, Hyperparameters
from thalweg.surrogate.inputs import InputTransform
from thalweg.surrogate.model import BLOCK, WARP_EVIDENCE, Surrogate
from thalweg.surrogate.related import Related
from thalweg.surrogate.samples import Samples, best_and_drawn
from thalweg.surrogate.targets import Targets
from thalweg.surrogate.training import TrainingData

MOST_FITTED, MOST_KEPT = 300, 1600  # results: for the hyperparameters, and in the model
FIRST_STEPS, STEPS = 25, 3  # of a first fit; of a later one, with another for each new result
SETTLING = 10  # further updates, for limits
LEAST_FITTED = 3  # results, below which the hyperparameters stay at their centres
# Errors have heavier tails than a process expects. With these, two hold 93% of suggestions.
WIDER, FEW_RESULTS = 1.25, 6
TRUSTING = -3.0  # the log of the variance of earlier campaigns' coefficient, for a first plate
LOGARITHM = 2  # the warp that tells good results apart, and makes poor ones alike
# The nats that speak for each warp beforehand. A screen gains from that one, true or not.
SEEKING, NEUTRAL, PLAIN = {LOGARITHM: 0.0}, {0: 0.0, LOGARITHM: -WARP_EVIDENCE}, {0: 0.0}


class CampaignInputs(InputTransform):
    """The features as they are, then what each earlier campaign expects, then a code of the plate,
    which is 0 for the average plate."""

    def __init__(self, targets: Targets, earlier: list["Forerunner"], plates: np.ndarray) -> None:
        self.encoding, self.earlier, self.spread = targets.encoding, earlier, 1.0
        self.plates = np.unique(plates) if np.ptp(plates) else plates[:0]
        self.samples = self(targets.samples.points, targets.samples.context)
        if count := len(self.plates):
            self.samples[:, -count:] = (plates[:, None] == self.plates) - 1 / count

    def __call__(self, U: np.ndarray, context: np.ndarray | None = None) -> np.ndarray:
        expected = (forerunner(U) for forerunner in self.earlier)
        average = np.zeros((len(U), len(self.plates)))
        return np.column_stack([self.encoding(U, context), *expected, average])

    def pull_back(self, u: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        size = len(self.encoding.parameter)
        pulled = self.encoding.pull_back(u, gradient[..., :size])
        for j, forerunner in enumerate(self.earlier, size):
            pulled = pulled + gradient[..., j, None] * forerunner.gradient(u)
        return pulled


class CampaignSurrogate(Surrogate):
    """Its `samples` have a row for each point on each plate, and one for each limit."""

    inputs: CampaignInputs

    def __init__(
        self, evidence: Evidence, inputs: CampaignInputs, learned: Hyperparameters
    ) -> None:
        self.targets = targets = evidence.targets
        self.domain, self.prior, self.samples = targets.domain, targets.prior, targets.samples
        self.posterior = self.exact = evidence.posterior
        self.kernel, self.nugget = self.exact.kernel, evidence.nugget
        self.warp, self.offset, self.z = (
            evidence.warp,
            evidence.offset,
            targets.warped[evidence.warp],
        )
        self._even, self._growing, self._floor, self._typical_level = evidence.noise, 0.0, 0.0, 1.0
        self._counts = self.samples.counts
        # The rates in the form in which searches read any surrogate's lengthscales.
        parameter, logs = inputs.encoding.parameter, learned.ascent.logs.copy()
        rates, size = vars(self.kernel)["rates"][: len(parameter)], len(logs[RELEVANCE])
        largest = np.full(size, 1e-12)
        np.maximum.at(largest, parameter, rates)
        logs[LENGTH], logs[RELEVANCE] = 0, np.log(largest) / 2
        self.learned = replace(learned, ascent=replace(learned.ascent, logs=logs), spread=1.0)
        self.inputs, inputs.metric = inputs, self.learned.numeric_metric(self.domain)

    @cached_property
    def fitted(self) -> np.ndarray:
        """On the average plate."""
        V = self.inputs.samples.copy()
        V[:, V.shape[1] - len(self.inputs.plates) :] = 0
        return np.asarray(self.exact.mean(V) + self.offset)

    @property
    def widening(self) -> float:
        """A factor on its errors, since few results leave the hyperparameters in doubt too."""
        return WIDER * math.sqrt(1 + FEW_RESULTS / len(self.samples))

    def shifts(self) -> dict[int, float]:
        """By the plates' numbers, in the units of the values. The model must not be warped."""
        shifts = self._shifts * self.targets.unit
        return dict(zip(self.inputs.plates.tolist(), shifts.tolist(), strict=True))

    @property
    def _shifts(self) -> np.ndarray:
        first = self.inputs.samples.shape[1] - len(self.inputs.plates)
        variances = vars(self.kernel)["slopes"][first:]
        return np.asarray(variances * (self.exact.weights @ self.inputs.samples[:, first:]))

    @cached_property
    def confounding(self) -> float:
        """The doubt in z from shifts that may be the effect of what changes only between plates.

        A fit gives such a difference wholly to the one or the other, on next to no evidence.
        """
        if not (count := len(self.inputs.plates)):
            return 0.0
        U, plate = self.samples.points, self.inputs.samples[:, -count:].argmax(1)
        first = U[np.unique(plate, return_index=True)[1]]
        shared = ((first[plate] == U).all(0) & (np.ptp(U, axis=0) > 0)).sum()
        return float(self._shifts.std() * math.sqrt(min(shared / (count - 1), 1)))

    def likeness(self) -> dict[str, float]:
        """The correlation it expects with each earlier campaign, where that one has results."""
        found = {}
        for forerunner in self.inputs.earlier:
            U = self.domain.snap(forerunner.model.samples.some(MOST_FITTED).points)
            (mean, cov), theirs = self.joint(U), forerunner(U)
            variances = (mean.var() + cov.diagonal().mean() - cov.mean()) * theirs.var()
            shared = np.mean((mean - mean.mean()) * theirs)
            found[forerunner.name] = float(shared / np.sqrt(variances)) if variances > 0 else 0.0
        return found


@dataclass(frozen=True)
class Forerunner:
    """What an earlier campaign expects, in standard deviations of its results. Results that follow
    no pattern leave that near 0 everywhere."""

    name: str
    model: CampaignSurrogate
    known: np.ndarray

    def __call__(self, U: np.ndarray) -> np.ndarray:
        means = [self.model.mean(U[rows] * self.known) for rows in blocks(len(U), BLOCK // 8)]
        return np.asarray((np.concatenate([[], *means]) - self.model.offset) / self.model.z.std())

    def gradient(self, u: np.ndarray) -> np.ndarray:
        slope = self.model.mean_with_gradient(u * self.known)[1]
        return np.asarray(slope * self.known / self.model.z.std())


def forerunner(related: Related, column: int, domain: Domain) -> Forerunner | None:
    """Fitted once. None where the campaign's results in that column are missing, or all equal."""
    if column not in related.models:
        domain, seen = copy.copy(domain), related.seen
        domain.descriptors = related.descriptors
        seen = replace(
            seen, values=seen.outputs[:, column], censored=seen.output_censored[:, column]
        )
        data, related.models[column] = TrainingData(domain, seen, None), None
        if len(data.samples) > 1 and np.ptp(data.samples.values):
            model = fit_campaign(data, None, SEEKING)
            related.models[column] = Forerunner(related.name, model, related.known)
    return related.models[column]


def fit_campaign(
    data: TrainingData, learned: Hyperparameters | None, odds: dict[int, float]
) -> CampaignSurrogate:
    """The model of the data, going on from what is `learned`. `odds` are those of the warps."""
    domain, (samples, plates, sides) = data.domain, data.wells
    if not len(samples):
        samples, plates, sides = _unmeasured(domain, samples), np.zeros(1), np.zeros(1)
    kept = best_and_drawn(samples.values, MOST_KEPT)
    samples, plates, sides = samples[kept], plates[kept], sides[kept]
    related, column = data.campaign or ((), 0)
    earlier = [found for each in related if (found := forerunner(each, column, domain))]
    targets = Targets(domain, GLOBAL_NOISY, samples, domain.snap(domain.middle), data.noise.size)
    inputs = CampaignInputs(targets, earlier, plates)
    prior = CampaignPrior(targets.encoding, targets.features, len(earlier), len(inputs.plates))
    ascents = (each.model.learned.campaign for each in earlier)
    hyperprior = prior.hyperprior([ascent.logs for ascent in ascents if ascent])
    if odds is SEEKING and (len(inputs.plates) or domain.size == np.inf):
        odds = NEUTRAL  # a shift adds to the plain values, and a smooth peak would be made sharp
    exact = data.exact
    learned = learned or Hyperparameters.initial(domain, GLOBAL_NOISY)
    ascent, steps = learned.campaign, min(STEPS + abs(len(samples) - learned.learned), FIRST_STEPS)
    if ascent is None:
        ascent, steps = Ascent.starting(hyperprior), FIRST_STEPS
    if not samples.counts.any():  # doubt would spend the second well where they expect the worst
        ascent = ascent.moved(slice(prior.relevances.stop, None), TRUSTING)
    rows = best_and_drawn(samples.values, MOST_FITTED)
    evidence = Evidence(prior, targets, rows, inputs.samples, sides, odds, exact)
    for _ in range(steps * (len(samples) >= LEAST_FITTED)):
        evidence.update(ascent.logs)
        ascent = ascent.stepped(evidence.gradient(), hyperprior)
    if len(rows) < len(samples):
        rows, odds = np.arange(len(samples)), {evidence.warp: 0.0}
        evidence = Evidence(prior, targets, rows, inputs.samples, sides, odds, exact)
    for _ in range(1 + SETTLING * bool(sides.any())):
        evidence.update(ascent.logs)
    return CampaignSurrogate(evidence, inputs, replace(learned, campaign=ascent, learned=len(rows)))


def _unmeasured(domain: Domain, like: Samples) -> Samples:
    """One sample that counts for nothing, so that a model can speak before any result."""
    parts = {name: np.zeros((1, *getattr(like, name).shape[1:])) for name in like.__match_args__}
    return Samples(**parts | {"points": domain.snap(domain.middle)[None]})
