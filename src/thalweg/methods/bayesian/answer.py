"""The point to recommend, and an honest value for it."""

import math
from dataclasses import replace

import numpy as np

from thalweg.maths.student import widening
from thalweg.methods.bayesian.outlook import Outlook
from thalweg.methods.model import Model, Tuning
from thalweg.methods.protocol import Estimate
from thalweg.methods.results import Results
from thalweg.methods.samples import Samples

ITERATIONS = 10  # of a last fit
TREND_EVIDENCE = 5.0  # nats over white noise; the fit's freedom buys a few on pure noise
# The model's own error bar holds the truth in four runs of five: its hyperparameters are fitted,
# and a minimum is where it is least smooth. So its word on a point is doubted by this factor,
OVERCONFIDENCE = 1.5
UNSEEN_DETAIL = 0.2  # and by this many noise levels, for features that the noise hides
NO_ERROR_BARS = "No x_err: bo's model is too coarse near x; gp-newton gives one."


def answer(results: Results, tunings: dict[str, Tuning], row: int) -> Estimate:
    """The best measured point, which is `row`, or under noise, the one surest to be good."""
    samples = results.samples
    estimate = _measured(results, samples, row)
    if len(samples) > 1 and np.ptp(samples.values) == 0:
        return replace(estimate, notes=("No trend was found: every value is the same.",))
    if not (results.noise or results.constraints_noisy) or len(samples) < 3:
        return estimate
    outlook = Outlook(results, tunings, ITERATIONS)
    surest = outlook.surest()
    if surest is None:
        return estimate
    if results.noise:
        return _under_noise(results, outlook.model, surest)
    return _measured(results, outlook.model.samples, surest)


def _measured(results: Results, samples: Samples, row: int) -> Estimate:
    """A point by its own measurements alone."""
    unsure = not results.noise_known and not results.samples.repeats
    return Estimate(
        point=samples.points[row],
        value=samples.values[row],
        value_err=math.nan if unsure else _cautious(results) / math.sqrt(samples.counts[row]),
        noise=results.noise,
        steps=0,
        trial=int(samples.ids[row]),
        feasible=not samples.violation[row],
        notes=(NO_ERROR_BARS,),
    )


def _cautious(results: Results) -> float:
    """The noise, widened by Student's factor where only a few repeats show it."""
    if results.noise_known or not results.noise:
        return results.noise
    return results.noise * widening(results.samples.repeats)


def _under_noise(results: Results, model: Model, row: int) -> Estimate:
    """Weighs the measurements at a point against what all the other points say of it."""
    near, slope = model.samples, model.slopes[row]
    count, unexplained = near.counts[row], model.unexplained / slope
    if model.stated[row]:
        noise = math.sqrt(near.variance[row] * count)
        cautious = noise if results.noise_known else _cautious(results)
    else:
        # The repeats are all near the best points; the model's figure is for the whole domain.
        noise, cautious = min(unexplained, _cautious(results)), max(unexplained, _cautious(results))
    means, stds = model.belief.leave_one_out()
    own = model.targets.known[row] + model.unexplained**2 / count
    doubt = math.hypot(
        OVERCONFIDENCE * math.sqrt(max(stds[row] ** 2 - own, 0)) / slope,
        UNSEEN_DETAIL * cautious,
        unexplained * model.stated[row],
    )
    error = cautious / math.sqrt(count)
    weight = (doubt / math.hypot(doubt, error)) ** 2
    trend = _beats_a_constant(model, means)
    return replace(
        _measured(results, near, row),
        value=weight * near.values[row] + (1 - weight) * float(model.to_values(means[row])),
        value_err=math.sqrt(weight) * error,
        noise=noise,
        notes=(NO_ERROR_BARS if trend else "No trend was found above the noise.",),
    )


def _beats_a_constant(model: Model, held_out: np.ndarray) -> bool:
    z, counts = model.z, model.samples.counts
    variance = counts @ (z - np.average(z, weights=counts)) ** 2
    return bool(
        len(z) / 2 * np.log(variance / (counts @ (z - held_out) ** 2 + 1e-300)) > TREND_EVIDENCE
    )
