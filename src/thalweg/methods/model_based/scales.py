"""Learns each parameter's scale: from the first steps along it, and whether a log scale fits."""

import math
from dataclasses import replace

import numpy as np

from thalweg.methods.spreading import among
from thalweg.methods.step_lengths import FAINT, ODD, Effects, Probe, open_axes, step_lengths
from thalweg.space.domain import Domain
from thalweg.space.rescaling import Rescaling, Scales, could_be_log, could_be_mild
from thalweg.surrogate.fitting import fit
from thalweg.surrogate.hyperparameters import PRIORS, Hyperparameters
from thalweg.surrogate.noise import ENOUGH_REPEATS, FEW_VALUES
from thalweg.surrogate.observations import Observations
from thalweg.surrogate.targets import Targets
from thalweg.surrogate.training import TrainingData
from thalweg.surrogate.warps import typical

STEEP = 1e8  # times the outputs' usual squared change: such a step has surely hit a wall
LOW_SHARE = 0.1  # of its range, within which the best point must lie for a log scale to matter
LOG_EVIDENCE = 5.0  # nats by which a log scale must fit better
MILD_SHARE, MILD_EVIDENCE = 0.45, 3.0  # the same for a mild one, and the best quarter's mean
FEWEST, MOST_COMPARED, STEPS = 14, 100, 12  # samples, and steps of a fit, in that comparison


def axis_probes(seen: Observations, by_outputs: bool = False) -> list[list[Probe]]:
    """For each parameter in turn, the trials that differ from an earlier one in it alone.

    Of steps of one length, only the first counts. Values that look like penalties count too, as a
    step that is far too long gives those. `by_outputs`, the rise is their squared change.
    """
    done = seen.complete | seen.failed
    points, values = seen.points[done], np.where(seen.failed, np.inf, seen.values)[done]
    probes: list[list[Probe]] = [[] for _ in points.T]
    for row in range(1, len(points)):
        differs = points[:row] != points[row]
        bases = np.flatnonzero((differs.sum(1) == 1) & (values[:row] < np.inf))
        if len(bases) and differs.any(1).all():
            base = bases[values[bases].argmin()]
            axis = differs[base].argmax()
            step = points[row, axis] - points[base, axis]
            rise = values[row] - values[base]
            if by_outputs and rise < np.inf:
                rise = np.sum(np.subtract(*seen.outputs[np.flatnonzero(done)[[row, base]]]) ** 2)
            if not any(math.isclose(abs(step), abs(known)) for known, _ in probes[axis]):
                probes[axis].append((float(step), float(rise)))
    return probes


def axis_scales(data: TrainingData, best: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The points to try before the scales are settled, (n, d), and factors on them, (d,)."""
    domain, noise, seen = data.domain, data.noise, data.seen
    probes, free = axis_probes(seen), open_axes(domain) & ~_felt_by_constraints(data)
    if free.any() and noise.repeats < ENOUGH_REPEATS and noise.wants_repeat(data.samples.values, 0):
        # Noise would pass for an effect. These repeats are needed soon in any case.
        return best[None, :], np.ones(domain.dim)
    if noise.size and len(np.unique(seen.values)) <= FEW_VALUES:
        free = np.zeros_like(free)  # no single game can show that a step matters
    effects = Effects.of(probes, abs(seen.values[seen.complete][0]), noise.size)
    return _to_try(data, best, *step_lengths(domain, best, probes, effects, free))


def output_scales(data: TrainingData, best: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same for a calibration. A short step gives a slope as well, so none is tried longer."""
    domain, seen = data.domain, data.seen
    probes = axis_probes(seen, by_outputs=True)
    rises = np.array([tries[0][1] if tries else np.nan for tries in probes])
    # Only a start at 0 says nothing of the scale. Elsewhere, an odd effect is the simulator's own.
    blind = domain.transform.origin == 0
    usual = Effects.of(probes, seen.values[seen.complete][0], 0.0).aim or 1.0
    usual = rises[~blind & (rises < STEEP * usual)].max(initial=usual)
    ratios = rises / usual
    probes = [tries if blind[i] or ratios[i] > STEEP else [] for i, tries in enumerate(probes)]
    none = np.zeros(domain.dim, bool)
    wanted, factors = step_lengths(domain, best, probes, Effects(0.0, usual, 0.0), none)
    short = blind & open_axes(domain) & (ratios > STEEP**-2) & (ratios < ODD**-1.5)
    factors[short] = 2.0 ** np.floor(-np.log2(ratios[short]) / 2)
    return _to_try(data, best, wanted, factors)


def _to_try(
    data: TrainingData, best: np.ndarray, wanted: np.ndarray, factors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    domain = data.domain
    moved = domain.snap(best + np.diag(wanted))[wanted != 0]
    return moved[[not among(point, data.taken) for point in moved]], factors


def _felt_by_constraints(data: TrainingData) -> np.ndarray:
    """Whether each parameter's first step was long enough to move an exact measured constraint."""
    seen, constraints = data.seen, data.seen.constraints[:, ~data.noisy_constraints]
    if not constraints.size or not seen.complete.any():
        return np.zeros(data.domain.dim, bool)
    # In unrelated proportions, so that opposite limits on one quantity do not cancel.
    weights = np.cos(np.arange(constraints.shape[1]))
    sizes = [typical(abs(column)) for column in constraints[seen.complete].T]
    probes = axis_probes(replace(seen, values=constraints / sizes @ weights))
    return np.array([bool(tries) and FAINT < abs(tries[0][1]) < math.inf for tries in probes])


def with_log_scales(outer: Domain, data: TrainingData, scales: Scales, best: np.ndarray) -> Scales:
    """These scales, with a logarithmic one wherever a model then fits clearly better.

    `data` and `best` are in the outer coordinates.
    """
    t, samples, noisy = outer.transform, data.samples.some(MOST_COMPARED), data.noise.size > 0
    low = t.to_user(best) - t.low < LOW_SHARE * (t.high - t.low)
    doubtful = could_be_log(outer) & low & (scales.mild | ~scales.log)
    # Noise hides what one parameter does, so those that may have a wall below are tried together.
    good = samples.points[samples.values <= np.quantile(samples.values, 0.25)].mean(0)
    lowish = good - outer.box[0] < MILD_SHARE * np.ptp(outer.box, axis=0)
    walled = could_be_mild(outer) & lowish & ~scales.log & (noisy and len(samples) >= FEWEST)
    if not (doubtful | walled).any() or np.ptp(samples.values) == 0:
        return scales

    def evidence(tried: Scales) -> float:
        rescaling, prior = Rescaling(outer, tried), PRIORS[False, noisy]
        points = rescaling.inward(samples.points)
        centre = np.where(outer.categorical, points[0], points.mean(0))
        moved = replace(samples, points=points)
        targets = Targets(rescaling.inner, prior, moved, centre, data.noise.size)
        return fit(targets, Hyperparameters.initial(outer, prior), STEPS).model.evidence

    highest = evidence(scales)
    for axes in [walled] * bool(walled.any()) + list(np.eye(outer.dim, dtype=bool)[doubtful]):
        mild = scales.mild | axes if axes is walled else scales.mild & ~axes
        tried = replace(scales, log=scales.log | axes, mild=mild)
        needed = MILD_EVIDENCE if axes is walled else LOG_EVIDENCE
        if (score := evidence(tried)) > highest + needed:
            scales, highest = tried, score
    return scales
