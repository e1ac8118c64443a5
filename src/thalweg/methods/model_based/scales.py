"""Learns each parameter's scale: from the first steps along it, and whether a log scale fits."""

import math
from dataclasses import replace

import numpy as np

from thalweg.space.domain import Domain
from thalweg.space.rescaling import Rescaling, Scales, could_be_log
from thalweg.surrogate.fitting import fit
from thalweg.surrogate.hyperparameters import GLOBAL_EXACT, Hyperparameters
from thalweg.surrogate.samples import Samples, merge
from thalweg.surrogate.targets import Targets
from thalweg.surrogate.training import TrainingData

ODD = 300.0  # a step is of the wrong size if its effect is this far from the others'
FAINT, HUGE = 1e-5, 1e3  # or this share of the first value
LONGEST_CHANGE = 1e4  # of a step's length, from one try to the next
MOST_TRIES = 4  # along one parameter
LOW_SHARE = 0.1  # of its range, within which the best point must lie for a log scale to matter
LOG_EVIDENCE = 5.0  # nats by which a log scale must fit better
MOST_COMPARED, STEPS = 100, 12  # samples, and steps of a fit, in that comparison

Probe = tuple[float, float]  # a step along one parameter, and by how much the value rose


def axis_probes(samples: Samples) -> list[list[Probe]]:
    """For each parameter in turn, the samples that differ from an earlier one in it alone.

    Of steps of one length, only the first counts.
    """
    probes: list[list[Probe]] = [[] for _ in samples.points.T]
    for row in range(1, len(samples)):
        differs = samples.points[:row] != samples.points[row]
        if len(bases := np.flatnonzero(differs.sum(1) == 1)):
            base = bases[samples.values[bases].argmin()]
            axis = differs[base].argmax()
            step = samples.points[row, axis] - samples.points[base, axis]
            if not any(math.isclose(abs(step), abs(known)) for known, _ in probes[axis]):
                probes[axis].append(
                    (float(step), float(samples.values[row] - samples.values[base]))
                )
    return probes


class AxisScales:
    """What the steps along each axis say of its scale.

    A step whose effect is out of all proportion is tried again at another length.

    Attributes
    ----------
    wanted
        (d,): the step to try next along each parameter; 0 where its scale is settled.
    factors
        (d,), on the length of the first step.
    """

    def __init__(self, data: TrainingData, best: np.ndarray) -> None:
        # With the values that look like penalties, as a step that is far too long gives those.
        domain, samples = data.domain, merge(data.seen, data.seen.complete)
        probes, size = axis_probes(samples), abs(samples.values[0])
        effects = np.array([abs(tries[0][1]) for tries in probes if tries and tries[0][1]])
        usual = float(np.exp(np.median(np.log(effects)))) if len(effects) else 0.0
        self._usual = usual
        self._low = max(usual / ODD, FAINT * size, 3 * data.noise.size)
        self._high = min(ODD * usual, HUGE * size or math.inf)
        self.wanted, self.factors = np.zeros(domain.dim), np.ones(domain.dim)
        for axis, tries in enumerate(probes):
            if not tries or domain.categorical[axis] or domain.period[axis]:
                continue
            (first, rise), length = tries[0], abs(tries[0][0])
            if rise > self._high and not domain.discrete[axis]:
                wanted, length = self._shorter(tries)
            elif abs(rise) <= self._low and domain.upper[axis] - domain.lower[axis] > 10:
                wanted, length = self._longer(tries)
            else:
                continue
            # Half the room at most: a wall is no place to measure a scale.
            room = (
                domain.upper[axis] - best[axis] if wanted > 0 else best[axis] - domain.lower[axis]
            )
            wanted = math.copysign(min(abs(wanted), room / 2), wanted)
            self.wanted[axis] = wanted if len(tries) < MOST_TRIES else 0
            self.factors[axis] = 2.0 ** round(math.log2(length / abs(first)))

    def _shorter(self, tries: list[Probe]) -> tuple[float, float]:
        """The next step, and the right length as far as is known."""
        (first, first_rise), (step, rise) = tries[0], tries[-1]
        if len(tries) > 1 and abs(rise) > 0.3 * first_rise * abs(step / first):
            return 0, abs(first)  # it is a slope, and no wall
        aim = min(self._usual, self._high / ODD)
        if rise <= self._high:  # with a far smaller effect, the first step had met a cliff
            return 0, min(abs(step) * max(aim / (abs(rise) or aim * 1e-30), 1), abs(first))
        return -step * max(math.sqrt(aim / rise), 1 / LONGEST_CHANGE), abs(step)

    def _longer(self, tries: list[Probe]) -> tuple[float, float]:
        (step, rise), aim = tries[-1], max(self._usual, ODD * self._low)
        if abs(rise) <= self._low:
            growth = min(aim / abs(rise), LONGEST_CHANGE) if rise else LONGEST_CHANGE
            return step * growth * (-1 if rise > 0 else 1), abs(tries[0][0])
        if rise > self._usual:  # it has gone past the minimum
            return 0, max(abs(step) * math.sqrt(self._usual / rise), abs(tries[0][0]))
        return 0, abs(step)


def with_log_scales(outer: Domain, data: TrainingData, scales: Scales, best: np.ndarray) -> Scales:
    """These scales, with a logarithmic one wherever a model then fits clearly better.

    `data` and `best` are in the outer coordinates.
    """
    t = outer.transform
    low = t.to_user(best) - t.low < LOW_SHARE * (t.high - t.low)
    doubtful = np.flatnonzero(could_be_log(outer) & low & ~scales.log)
    samples = data.samples.some(MOST_COMPARED)
    if not len(doubtful) or np.ptp(samples.values) == 0:
        return scales

    def evidence(tried: Scales) -> float:
        rescaling = Rescaling(outer, tried)
        points = rescaling.inward(samples.points)
        centre = np.where(outer.categorical, points[0], points.mean(0))
        targets = Targets(rescaling.inner, GLOBAL_EXACT, replace(samples, points=points), centre, 0)
        return fit(targets, Hyperparameters.initial(outer, GLOBAL_EXACT), STEPS).model.evidence

    highest = evidence(scales)
    for axis in doubtful:
        tried = replace(scales, log=scales.log | (np.arange(outer.dim) == axis))
        if (score := evidence(tried)) > highest + LOG_EVIDENCE:
            scales, highest = tried, score
    return scales
