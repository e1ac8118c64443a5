"""The point to recommend, and an honest value for it."""

import math
from dataclasses import replace

import numpy as np

from thalweg.methods.bayesian.outlook import Outlook
from thalweg.methods.model import Model, Tuning
from thalweg.methods.protocol import Estimate
from thalweg.methods.surrogate import Results

ITERATIONS = 25
TREND_EVIDENCE = 5.0  # nats over white noise; the fit's freedom buys a few on pure noise
NO_ERROR_BARS = "No x_err: bo's model is too coarse near x; gp-newton gives one."


def answer(results: Results, tunings: dict[str, Tuning]) -> Estimate:
    """The best measured point or, under noise, the one that is surest to be good."""
    samples, row = results.samples, results.leader(allowed=True)
    assert row is not None
    unsure = results.task.noise is None and not samples.repeats and not results.noise
    estimate = Estimate(
        point=samples.points[row],
        value=samples.values[row],
        value_err=math.nan if unsure else results.noise / math.sqrt(samples.counts[row]),
        noise=results.noise,
        steps=0,
        trial=int(samples.ids[row]),
        feasible=not samples.violation[row],
        notes=(NO_ERROR_BARS,),
    )
    if len(samples) > 1 and np.ptp(samples.values) == 0:
        return replace(estimate, notes=("No trend was found: every value is the same.",))
    if not results.noise or len(samples) < 3:
        return estimate
    model = Outlook(results, tunings, ITERATIONS).model
    near = model.samples
    mean, std = model.predict(near.points)
    order = np.lexsort((mean + std, near.violation))
    row = next(i for i in order if results.domain.allows(near.points[i]))
    return replace(
        estimate,
        point=near.points[row],
        trial=int(near.ids[row]),
        feasible=not near.violation[row],
        value=float(model.to_values(mean[row])),
        value_err=std[row] / model.slopes[row],
        noise=model.noise / model.slopes[row],
        notes=(NO_ERROR_BARS,) if _shows_trend(model) else ("No trend was found above the noise.",),
    )


def _shows_trend(model: Model) -> bool:
    z, counts = model.z, model.samples.counts
    variance = counts @ (z - np.average(z, weights=counts)) ** 2
    residual = counts @ (z - model.belief.leave_one_out()[0]) ** 2
    return bool(len(z) / 2 * np.log((variance + 1e-300) / (residual + 1e-300)) > TREND_EVIDENCE)
